//! Infrastructure-as-code tools: Terraform, Pulumi and Ansible.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::secrets::MAX_FILE_BYTES;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream};
use super::super::{RiskClass, in_list};
use super::{LiveChange, ProgramCall, asks_help};

/// What a command does, and the words that it shares with its dry run.
struct ProvisionStep {
    writes: bool,
    is_dry_run: bool,
    words: Vec<String>,
    files: Vec<Arg>,
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let step = match call.program {
        "terraform" | "tofu" | "terragrunt" => terraform,
        "pulumi" => pulumi,
        "ansible" | "ansible-playbook" => ansible,
        _ => return None,
    };
    let mut output = Stream::unknown();
    analyser.in_subshell(|analyser| {
        let value_flags = "-var -var-file -target -out -state -replace -s -i -m -a -e -l -u -t \
            --stack --cwd --inventory --module-name --args --extra-vars --limit --user --tags \
            --file --connection -c";
        let options = ParsedOptions::parse_long_flags(call.args, value_flags);
        options.values("-chdir --cwd").for_each(|folder| analyser.enter(folder));
        if asks_help(&options) || options.has("-h") {
            return;
        }
        if call.program != "pulumi" && prints_sensitive_output(analyser, &options) {
            let description = "It prints a sensitive output. `terraform output` alone lists the \
                names. To use the value, pass it on, as in `TOKEN=$(…) program`.";
            output = Stream::Secret(analyser.unknown_secret(description.into()));
        }
        let stack = options.value("-s --stack -i --inventory").map(|stack| stack.text.clone());
        let stack = stack.or(analyser.assigned_variable("TF_WORKSPACE"));
        let stack = stack.map(|stack| format!(" ({stack})"));
        let target = analyser.folder_target(call.program) + &stack.unwrap_or_default();
        let Some(ProvisionStep { writes, is_dry_run, words, mut files }) =
            step(analyser, call, &options, &target)
        else {
            return;
        };
        analyser.record_contact(call.program);
        let dry_run_key = analyser.dry_run_key(call.program, &words, &Stream::Empty);
        if is_dry_run {
            analyser.record_dry_run(dry_run_key);
        } else if writes {
            files.push(Arg::new("."));
            let action = call.action(options.operands.get(..1).unwrap_or_default());
            LiveChange {
                class: RiskClass::InfraMutation,
                action,
                target,
                dry_run_key,
                files: &files,
            }
            .report(analyser, &Stream::Empty);
        }
    });
    Some(output)
}

/// Whether the command may print an output that is marked as sensitive. Terraform hides a sensitive
/// output only in its plain list of all outputs.
fn prints_sensitive_output(analyser: &mut Analyser, options: &ParsedOptions) -> bool {
    let is_json = options.has("-json --json");
    let wanted = match (options.word(0), options.word(1)) {
        ("output" | "show", "") if is_json => None,
        ("state", "pull") => None,
        ("output", name) if !name.is_empty() => Some(name),
        _ => return false,
    };
    let last_word = wanted.and_then(|name| name.rsplit(['_', '-']).next()).unwrap_or_default();
    if in_list(&last_word.to_lowercase(), "password passwd secret token credentials kubeconfig") {
        return true;
    }
    let files = analyser.locate(&Arg { text: "*.tf".into(), glob: true }).expand(analyser.context);
    let files = files.unwrap_or_default();
    let texts = files.iter().filter_map(|file| analyser.context.read_start(file, MAX_FILE_BYTES));
    texts.map(|text| drawbridge_gate::as_text(&text).replace([' ', '\t'], "")).any(|text| {
        let blocks = text.split("output\"").skip(1).filter_map(|block| block.split_once("\"{"));
        let mut blocks = blocks.filter(|(name, _)| {
            wanted.is_none_or(|wanted| wanted == *name || !values::is_known(wanted))
        });
        blocks.any(|(_, body)| {
            let mut own = body.lines().take_while(|line| !line.ends_with("\"{"));
            own.any(|line| line.starts_with("sensitive=true"))
        })
    })
}

/// What a Terraform command does. `None` for one that only acts on this computer.
fn terraform(
    analyser: &mut Analyser,
    call: &ProgramCall,
    options: &ParsedOptions,
    target: &str,
) -> Option<ProvisionStep> {
    let skip = usize::from(in_list(options.word(0), "run-all run"));
    let verb = options.word(skip).trim_end_matches("-all");
    let second = options.word(skip + 1);
    if verb.is_empty() || in_list(verb, "fmt validate version graph console providers") {
        return None;
    }
    if verb == "state" && second == "pull" {
        analyser.record_snapshot(target, call.stdout_file);
    }
    let writes = in_list(verb, "apply destroy import taint untaint force-unlock refresh")
        || verb.contains(PLACEHOLDERS)
        || verb == "state" && in_list(second, "rm mv push replace-provider")
        || verb == "workspace" && second == "delete";
    let ignored_flags = "-auto-approve --auto-approve -destroy -out -no-color -input -chdir -json \
        -detailed-exitcode -dry-run";
    let mut words = options.normalised(ignored_flags);
    if in_list(verb, "plan apply destroy") {
        let destroys = verb == "destroy" || options.is_on("-destroy");
        let index = words.len() - options.operands.len() + skip;
        words[index] = if destroys { "destroy" } else { "apply" }.into();
    }
    // Saving a plan is the dry run for the `apply` of that file.
    if let Some(plan) = options.value("-out").filter(|_| verb == "plan") {
        let of = analyser.dry_run_key(
            call.program,
            &["--", "apply", plan].map(String::from),
            &Stream::Empty,
        );
        analyser.record_dry_run(of);
    }
    let files = options
        .from(skip + 1)
        .iter()
        .chain(options.values("-var-file -state"))
        .filter(|file| file.contains('/'));
    let is_dry_run = verb == "plan" || verb == "state" && options.is_on("-dry-run");
    Some(ProvisionStep { writes, is_dry_run, words, files: files.cloned().collect() })
}

fn pulumi(
    analyser: &mut Analyser,
    call: &ProgramCall,
    options: &ParsedOptions,
    target: &str,
) -> Option<ProvisionStep> {
    let verb = options.word(0);
    let second = options.word(1);
    if verb == "stack" && second == "export" {
        analyser.record_snapshot(target, options.value("--file").or(call.stdout_file));
    }
    let writes = in_list(verb, "up update destroy down import refresh cancel watch")
        || in_list(verb, "stack state env")
            && in_list(second, "rm delete import rename move unprotect");
    let mut words = options
        .normalised("-y --yes -f --skip-preview --preview-only --diff --non-interactive --cwd");
    if verb == "preview" {
        let index = words.len() - options.operands.len();
        words[index] = "up".into();
    }
    let is_dry_run = verb == "preview" || options.is_on("--preview-only");
    Some(ProvisionStep {
        writes,
        is_dry_run,
        words,
        files: options.values("--file").cloned().collect(),
    })
}

fn ansible(
    _: &mut Analyser,
    call: &ProgramCall,
    options: &ParsedOptions,
    _: &str,
) -> Option<ProvisionStep> {
    let is_local = options.value("-c --connection").is_some_and(|how| how.text == "local")
        || options.word(0) == "localhost";
    if options.operands.is_empty()
        || options.has("--syntax-check --list-hosts --list-tasks --list-tags")
    {
        return None;
    }
    let module = options
        .value("-m --module-name")
        .map_or("command", |module| module.rsplit('.').next().unwrap_or_default());
    let command = options.value("-a --args").map_or("", |command| command);
    let only_reads = in_list(module, "ping setup debug stat gather_facts slurp find")
        || module.ends_with("_info")
        || module.ends_with("_facts")
        || in_list(module, "command shell raw")
            && !command.contains([';', '&', '|', '>', '`', '$'])
            && (command.starts_with("systemctl status")
                || in_list(
                    command.split(' ').next().unwrap_or_default(),
                    "uptime df free whoami hostname date uname ls cat id ps echo",
                ));
    Some(ProvisionStep {
        writes: call.program == "ansible-playbook" && !is_local
            || call.program == "ansible" && !only_reads,
        is_dry_run: options.is_on("--check -C"),
        words: options.normalised("--check -C --diff -D"),
        files: options.operands.clone(),
    })
}
