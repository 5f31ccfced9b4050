//! The command-line tools of clouds, platforms and services. Most follow the pattern that [`verbs`]
//! describes.

use super::super::analyser::Analyser;
use super::super::globs::Exclusions;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream, UNKNOWN};
use super::super::{RiskClass, hosts, in_list};
use super::deletion::{self, DeleteDepth};
use super::{
    LiveChange, ProgramCall, asks_help, databases, find, read_files, shells, teamwork, verbs,
};

/// First words that touch only the tool's own settings, or a copy that runs on this computer.
const LOCAL_COMMANDS: &str = "config configure auth login logout completion plugin plugins extension \
    extensions components context alias init new dev local emulators emulators:start \
    emulators:exec serve build help version link unlink docs telemetry generate gen bicep use \
    switch profile synth";

/// The flags whose value is a file that the command applies.
const FILE_FLAGS: &str = "--file --filename --template-file --template-body --input --source \
    --cli-input-json --body-file";
const VALUE_FLAGS: &str = "-C -R -a -g -n -m -t -b -X -f -F -H -q --repo --app --project --profile \
    --region --zone --subscription --resource-group --name --output --query --endpoint-url --title \
    --body --message --notes --description --method --field --raw-field --header --jq --command \
    --sql --url --uri --exclude --include --namespace --color --ca-bundle --cli-read-timeout \
    --cli-connect-timeout --cli-binary-format";
const SQL_VERBS: &str = "query shell execute execute-sql pg:psql psql execute-statement \
    start-query-execution";
const SYNC_DELETES: &str = "--delete --delete-removed --delete-destination --remove \
    --delete-unmatched-destination-objects";
const DRY_RUN: &str = "--dry-run --dryrun --dry_run --what-if --validate-only --noop \
    --no-execute-changeset --generate-cli-skeleton";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let program = call.program;
    let mut class: RiskClass = call.row.service.parse().ok()?;
    let is_storage = call.row.storage;
    let options = ParsedOptions::parse_long_flags(
        call.args,
        &if is_storage {
            "--exclude --include".into()
        } else {
            format!("{VALUE_FLAGS} {FILE_FLAGS}")
        },
    );
    let first = options.word(0);
    let second = options.word(1);
    if first == "auth" && in_list(second, "token print-access-token") && call.stdout_file.is_some()
    {
        analyser.add_unprovable_risk(
            RiskClass::CredentialsRead,
            "It saves a login's token in a file.".into(),
        );
    }
    let endpoint = options
        .value("--endpoint-url")
        .map(|url| url.text.clone())
        .or(analyser.assigned_variable("AWS_ENDPOINT_URL"));
    let is_local = endpoint.is_some_and(|url| analyser.is_local(hosts::host(&url)))
        || options.is_on("--local");
    // For these programs, `auth`, `config` and `upgrade` change the server.
    let is_setting = in_list(first, LOCAL_COMMANDS)
        && !in_list(program, "virsh salt cap kubeadm vault consul talosctl");
    if asks_help(&options)
        || is_local
        || is_setting
        || in_list(first, "update upgrade") && second.is_empty()
        || in_list(first, call.row.local)
        || first == "account" && second == "set"
    {
        return Some(call.output());
    }
    analyser.record_contact(program);
    if second == "checkout" {
        analyser.changes.branch = Some((analyser.shell.cwd.clone(), UNKNOWN.into()));
    }
    let account =
        ["--profile --project --subscription -a --app -R --repo", "--region -g --resource-group"]
            .map(|names| options.value(names));
    let account: Vec<_> = analyser
        .assigned_variable("AWS_PROFILE")
        .into_iter()
        .chain(account.into_iter().flatten().map(|name| name.text.clone()))
        .collect();
    let target = if account.is_empty() {
        analyser.folder_target(program)
    } else {
        format!("{program}:{}", account.join("/"))
    };
    let mut files: Vec<_> = options
        .values(FILE_FLAGS)
        .map(|file| file.with(file.trim_start_matches("file://")))
        .collect();
    files.extend(call.args.iter().filter_map(|arg| Some(arg.with(arg.strip_prefix("file://")?))));

    if let Some(command) = options
        .value("--command -C")
        .filter(|_| options.operands.iter().any(|word| word.text == "ssh"))
    {
        return Some(shells::run_remotely(analyser, &target, false, |analyser| {
            analyser.script(command, call.input)
        }));
    }
    let runs_sql = options.operands.iter().take(3).any(|word| {
        in_list(word, SQL_VERBS) || word.text == "sql" && !in_list(program, "az gcloud")
    });
    let values = call.args.iter().map(|arg| {
        arg.strip_prefix("--")
            .and_then(|flag| flag.split_once('='))
            .map_or(&**arg, |(_, value)| value)
    });
    let statements: Vec<_> = values.filter(|text| runs_sql && text.contains(' ')).collect();
    let input_may_write = match call.input {
        Stream::Text(text) => databases::writes(text),
        input => !matches!(input, Stream::Empty),
    };
    let words = if runs_sql
        && (input_may_write
            || !files.is_empty()
            || options.has("--replace")
            || statements.iter().any(|text| databases::writes(text)))
    {
        class = RiskClass::DbWrite;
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
    } else if is_storage || in_list(first, "s3 storage") && in_list(second, "cp sync mv rsync") {
        storage(analyser, call, &options, &mut files)
    } else {
        changes(call, &options)
    };
    let Some(words) = words else {
        if options.operands.iter().take(4).any(|word| word.text == "api" || verbs::reads(word)) {
            analyser.record_snapshot(&target, call.stdout_file);
        }
        return Some(call.output());
    };
    if in_list(first, "dynamodb") || first.starts_with("pg:") || first.starts_with("firestore") {
        class = RiskClass::DbWrite;
    }
    let dry_run = if in_list(program, "rclone gsutil") && first != "cp" && second != "cp" {
        &format!("{DRY_RUN} -n")
    } else {
        DRY_RUN
    };
    let dry_run_key = analyser.dry_run_key(program, &options.normalised(dry_run), call.input);
    if options.is_on(dry_run) {
        analyser.record_dry_run(dry_run_key);
    } else {
        let action = call.action(&words);
        let change = LiveChange { class, action, target, dry_run_key, files: &files };
        let mut risk = change.into_risk(analyser, call.input);
        teamwork::judge(analyser, call, &mut risk);
        analyser.push_risk(risk);
    }
    Some(Stream::unknown())
}

/// The words that name the change, if there is one.
fn changes(call: &ProgramCall, options: &ParsedOptions) -> Option<Vec<Arg>> {
    let first = options.word(0);
    let second = options.word(1);
    let named = |count: usize| options.operands.iter().take(count).cloned().collect();
    let writes = match (call.program, first) {
        ("aws", _) => {
            let is_local = in_list(
                second,
                "update-kubeconfig login start-session start-query start-live-tail",
            ) || in_list(first, "sso sts");
            let wants_help = second.is_empty()
                || options.operands.last().is_some_and(|last| last.text == "help");
            !is_local && !wants_help && !verbs::reads(second)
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
            Some(method) => !in_list(&method.to_uppercase(), "GET HEAD"),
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

/// Analyses a command for cloud storage. Returns the words that name its change in the cloud, if it
/// makes one. A copy does so only if its destination is remote, or if it moves remote files.
fn storage(
    analyser: &mut Analyser,
    call: &ProgramCall,
    options: &ParsedOptions,
    files: &mut Vec<Arg>,
) -> Option<Vec<Arg>> {
    let copies = "cp copy copyto sync rsync mirror mv move moveto bisync";
    let Some(index) = options.operands.iter().take(2).position(|word| in_list(word, copies)) else {
        let removes = in_list(options.word(0), "rm rb purge delete deletefile rmdirs cleanup");
        return if removes {
            Some(options.operands[..1].into())
        } else {
            verbs::changes(call.args, "")
        };
    };
    let (destination, sources) = options.from(index + 1).split_last()?;
    let is_remote = |path: &Arg| {
        hosts::remote(path).is_some()
            || !path.is_known()
            || call.program == "mc" && !path.starts_with(['.', '/'])
    };
    files.extend(sources.iter().filter(|source| !is_remote(source)).cloned());
    read_files(analyser, &*files);
    let exclusions = Exclusions::new(options.values("--exclude"));
    files.iter().for_each(|file| analyser.read_folder(file, &exclusions));
    let moves = options.word(index).starts_with('m') && options.word(index) != "mirror";
    if is_remote(destination) || moves && sources.iter().any(is_remote) {
        return Some(options.operands[..=index].into());
    }
    analyser.overwrite(destination);
    let deletes = options.is_on(SYNC_DELETES)
        || call.program == "gsutil" && call.args.iter().any(|arg| in_list(arg, "-d -dr -rd"))
        || call.program == "rclone" && in_list(options.word(index), "sync bisync");
    if deletes && !options.is_on(&format!("{DRY_RUN} -n")) {
        let some_files = find::below(destination, &UNKNOWN.to_string());
        deletion::delete(analyser, &[some_files], DeleteDepth::Folders, None);
    }
    None
}
