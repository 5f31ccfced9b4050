//! The command-line tools of clouds, platforms and services, which [`verbs`] can read.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{Arg, Stream};
use super::super::{Access, Class, among, hosts};
use super::{Call, Change, asks_help, databases, read_files, shells, verbs};

/// First words that touch only the tool's own settings, or a copy that runs on this computer.
const LOCAL: &str = "config configure auth login logout completion plugin plugins extension \
    extensions components context alias init new dev local emulators emulators:start \
    emulators:exec serve build help version link unlink docs telemetry generate gen bicep use \
    switch profile synth";

/// Programs, the class of their changes, and more first words that are local.
const TOOLS: &[(&str, Class, &str)] = &[
    (
        "gcloud az doctl hcloud linode-cli vultr-cli scw oci ibmcloud aliyun openstack civo exo yc",
        Class::InfraMutation,
        "",
    ),
    (
        "eksctl kops kubeadm talosctl clusterctl rosa argocd argo flux istioctl linkerd velero \
         helmfile",
        Class::InfraMutation,
        "repo",
    ),
    (
        "skaffold kapp tkn kn nomad consul vault boundary govc pvesh qm pct virsh ceph rbd rancher",
        Class::InfraMutation,
        "agent server",
    ),
    (
        "heroku fly flyctl vercel netlify ntl railway render firebase wrangler amplify eb cf dokku \
         kamal",
        Class::InfraMutation,
        "",
    ),
    (
        "cdk cdktf sam serverless sls sst copilot azd swa cap salt knife cli53 flarectl databricks",
        Class::InfraMutation,
        "package",
    ),
    (
        "juju koyeb cloudflared calicoctl cilium crossplane ecs-cli aws-nuke cloud-nuke certbot",
        Class::InfraMutation,
        "",
    ),
    ("gsutil s3cmd s4cmd s5cmd mc rclone azcopy b2", Class::InfraMutation, "mount"),
    ("supabase", Class::DbWrite, "start stop status migration test"),
    ("bq pscale turso neonctl neon atlas hasura convex", Class::DbWrite, ""),
    ("gh glab tea", Class::ApiWrite, "copilot"),
    (
        "stripe twilio sentry-cli jira linear slack shopify contentful sanity auth0 okta pd \
         datadog-ci",
        Class::ApiWrite,
        "",
    ),
    (
        "sf sfdx eas fastlane doppler op huggingface-cli hf kaggle wandb algolia circleci jfrog jf \
         oras crane",
        Class::ApiWrite,
        "cache",
    ),
];
const FILES: &str = "--file --filename --template-file --template-body --input --source \
    --cli-input-json --body-file";
const VALUED: &str = "-C -R -a -g -n -m -t -b -X -f -F -H -q --repo --app --project --profile \
    --region --zone --subscription --resource-group --name --output --query --endpoint-url --title \
    --body --message --notes --description --method --field --raw-field --header --jq --command \
    --sql --url --uri --exclude --include --namespace --color --ca-bundle --cli-read-timeout \
    --cli-connect-timeout --cli-binary-format";
const SQL_VERBS: &str = "query shell execute execute-sql pg:psql psql execute-statement \
    start-query-execution";
const DRY_RUN: &str = "--dry-run --dryrun --dry_run --what-if --validate-only --noop \
    --no-execute-changeset --generate-cli-skeleton";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let program = call.program;
    let (mut class, local) = match program {
        "aws" => (Class::InfraMutation, ""),
        _ => TOOLS
            .iter()
            .find(|(programs, ..)| among(program, programs))
            .map(|(_, class, local)| (*class, *local))?,
    };
    let is_storage = among(program, "gsutil s3cmd s4cmd s5cmd mc rclone azcopy b2");
    let options = Options::whole(
        call.args,
        &if is_storage { "--exclude --include".into() } else { format!("{VALUED} {FILES}") },
    );
    let (first, second) = (options.word(0), options.word(1));
    if first == "auth" && among(second, "token print-access-token") && call.saved.is_some() {
        reader.flag(Class::CredentialsRead, "It saves a login's token in a file.".into());
    }
    let endpoint = options
        .value("--endpoint-url")
        .map(|url| url.text.clone())
        .or(reader.setting("AWS_ENDPOINT_URL"));
    let is_local =
        endpoint.is_some_and(|url| reader.is_local(hosts::host(&url))) || options.is_on("--local");
    // In these, `auth`, `config` and `upgrade` are the server's.
    let is_setting =
        among(first, LOCAL) && !among(program, "virsh salt cap kubeadm vault consul talosctl");
    if asks_help(&options)
        || is_local
        || is_setting
        || among(first, "update upgrade") && second.is_empty()
        || among(first, local)
        || first == "account" && second == "set"
    {
        return Some(call.output());
    }
    reader.contact(program);
    let scope =
        ["--profile --project --subscription -a --app -R --repo", "--region -g --resource-group"]
            .map(|names| options.value(names));
    let scope: Vec<_> = reader
        .setting("AWS_PROFILE")
        .into_iter()
        .chain(scope.into_iter().flatten().map(|name| name.text.clone()))
        .collect();
    let target = if scope.is_empty() {
        reader.here(program)
    } else {
        format!("{program}:{}", scope.join("/"))
    };
    let mut files: Vec<_> =
        options.values(FILES).map(|file| file.with(file.trim_start_matches("file://"))).collect();
    files.extend(call.args.iter().filter_map(|arg| Some(arg.with(arg.strip_prefix("file://")?))));

    if let Some(command) = options
        .value("--command -C")
        .filter(|_| options.operands.iter().any(|word| word.text == "ssh"))
    {
        return Some(shells::elsewhere(reader, &target, false, |reader| {
            reader.script(command, call.input)
        }));
    }
    let speaks_sql =
        options.operands.iter().take(3).any(|word| {
            among(word, SQL_VERBS) || word.text == "sql" && !among(program, "az gcloud")
        });
    let values = call.args.iter().map(|arg| {
        arg.strip_prefix("--")
            .and_then(|flag| flag.split_once('='))
            .map_or(&**arg, |(_, value)| value)
    });
    let statements: Vec<_> = values.filter(|text| speaks_sql && text.contains(' ')).collect();
    let is_fed = match call.input {
        Stream::Text(text) => databases::writes(text),
        input => !matches!(input, Stream::Empty),
    };
    let words = if speaks_sql
        && (is_fed
            || !files.is_empty()
            || options.has("--replace")
            || statements.iter().any(|text| databases::writes(text)))
    {
        class = Class::DbWrite;
        Some(
            options
                .operands
                .iter()
                .take_while(|word| !word.contains(' '))
                .take(2)
                .cloned()
                .collect(),
        )
    } else if !statements.is_empty() {
        None
    } else if is_storage || among(first, "s3 storage") && among(second, "cp sync mv rsync") {
        storage(reader, call, &options, &mut files)
    } else {
        changes(call, &options)
    };
    let Some(words) = words else {
        if options.operands.iter().take(4).any(|word| word.text == "api" || verbs::reads(word)) {
            reader.snapshot(&target, call.saved);
        }
        return Some(call.output());
    };
    if among(first, "dynamodb") || first.starts_with("pg:") || first.starts_with("firestore") {
        class = Class::DbWrite;
    }
    let dry_run = if among(program, "rclone gsutil") && first != "cp" && second != "cp" {
        &format!("{DRY_RUN} -n")
    } else {
        DRY_RUN
    };
    let rehearsal = reader.rehearsal(program, &options.spelled(dry_run), call.input);
    if options.is_on(dry_run) {
        reader.rehearsed(rehearsal);
    } else {
        Change { class, action: call.action(&words), target, rehearsal, files: &files }
            .raise(reader, call.input);
    }
    Some(Stream::unknown())
}

/// The words that name the change, if there is one.
fn changes(call: &Call, options: &Options) -> Option<Vec<Arg>> {
    let (first, second) = (options.word(0), options.word(1));
    let named = |count: usize| options.operands.iter().take(count).cloned().collect();
    let writes = match (call.program, first) {
        ("aws", _) => {
            let is_local =
                among(second, "update-kubeconfig login start-session start-query start-live-tail")
                    || among(first, "sso sts");
            let asks = second.is_empty()
                || options.operands.last().is_some_and(|last| last.text == "help");
            !is_local && !asks && !verbs::reads(second)
        }
        ("gh" | "glab", "api") | ("az", "rest") => match options
            .value("-X -m --method")
            .map(|method| &**method)
            .or(call.args.iter().find_map(|arg| arg.strip_prefix("-X")))
        {
            _ if second == "graphql" => call
                .args
                .iter()
                .any(|arg| arg.contains("mutation") || arg.contains("=@") || arg.text == "--input"),
            Some(method) => !among(&method.to_uppercase(), "GET HEAD"),
            None => options.has("-f -F --field --raw-field --input"),
        },
        ("gh", "repo") if second == "set-default" => false,
        ("gh" | "glab", "run") if options.operands.len() == 1 => false,
        ("gh", "search") => false,
        ("vercel", "") => true,
        ("aws-nuke" | "cloud-nuke", _) => true,
        ("supabase", "db") if second == "reset" => options.has("--linked --db-url"),
        ("heroku", "run") => options
            .operands
            .iter()
            .skip(1)
            .any(|word| ["db:", "migrate", "flush"].iter().any(|part| word.contains(part))),
        ("heroku", "maintenance:on")
        | ("bq", "load" | "mk" | "cp")
        | ("fastlane", "deliver" | "release" | "beta") => true,
        ("salt", _) => {
            !second.is_empty()
                && !["test.", "grains.", "status.", "pillar."]
                    .iter()
                    .any(|start| second.starts_with(start))
        }
        _ => return verbs::changes(call.args, ""),
    };
    writes.then(|| named(2))
}

/// A copy writes to the cloud only if that is where it ends.
fn storage(
    reader: &mut Reader,
    call: &Call,
    options: &Options,
    files: &mut Vec<Arg>,
) -> Option<Vec<Arg>> {
    let copies = "cp copy copyto sync rsync mirror mv move moveto bisync";
    let Some(at) = options.operands.iter().take(2).position(|word| among(word, copies)) else {
        let removes = among(options.word(0), "rm rb purge delete deletefile rmdirs cleanup");
        return if removes {
            Some(options.operands[..1].into())
        } else {
            verbs::changes(call.args, "")
        };
    };
    let (destination, sources) = options.from(at + 1).split_last()?;
    let is_remote = |path: &Arg| {
        hosts::remote(path).is_some()
            || !path.is_known()
            || call.program == "mc" && !path.starts_with(['.', '/'])
    };
    files.extend(sources.iter().filter(|source| !is_remote(source)).cloned());
    read_files(reader, &*files);
    let moves = options.word(at).starts_with('m') && options.word(at) != "mirror";
    if is_remote(destination) || moves && sources.iter().any(is_remote) {
        return Some(options.operands[..=at].into());
    }
    reader.touch(destination, Access::Write);
    None
}
