//! Tools that make infrastructure match a description.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{Arg, MARKS, Stream};
use super::super::{Class, among};
use super::{Call, Change, asks_help};

/// What a command does, and what it shares with its rehearsal.
struct Step {
    writes: bool,
    is_rehearsal: bool,
    words: Vec<String>,
    files: Vec<Arg>,
}

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let step = match call.program {
        "terraform" | "tofu" | "terragrunt" => terraform,
        "pulumi" => pulumi,
        "ansible" | "ansible-playbook" => ansible,
        _ => return None,
    };
    reader.apart(|reader| {
        let valued = "-var -var-file -target -out -state -replace -s -i -m -a -e -l -u -t --stack \
            --cwd --inventory --module-name --args --extra-vars --limit --user --tags --file \
            --connection -c";
        let options = Options::whole(call.args, valued);
        options.values("-chdir --cwd").for_each(|folder| reader.enter(folder));
        if asks_help(&options) || options.has("-h") {
            return;
        }
        let stack = options.value("-s --stack -i --inventory").map(|stack| stack.text.clone());
        let stack = stack.or(reader.setting("TF_WORKSPACE")).map(|stack| format!(" ({stack})"));
        let target = reader.here(call.program) + &stack.unwrap_or_default();
        let Some(Step { writes, is_rehearsal, words, mut files }) =
            step(reader, call, &options, &target)
        else {
            return;
        };
        reader.contact(call.program);
        let rehearsal = reader.rehearsal(call.program, &words, &Stream::Empty);
        if is_rehearsal {
            reader.rehearsed(rehearsal);
        } else if writes {
            files.push(Arg::new("."));
            let action = call.action(options.operands.get(..1).unwrap_or_default());
            Change { class: Class::InfraMutation, action, target, rehearsal, files: &files }
                .raise(reader, &Stream::Empty);
        }
    });
    Some(Stream::unknown())
}

/// `None` for what stays on this computer.
fn terraform(reader: &mut Reader, call: &Call, options: &Options, target: &str) -> Option<Step> {
    let skip = usize::from(among(options.word(0), "run-all run"));
    let (verb, second) = (options.word(skip).trim_end_matches("-all"), options.word(skip + 1));
    if verb.is_empty() || among(verb, "fmt validate version graph console providers") {
        return None;
    }
    if verb == "state" && second == "pull" {
        reader.snapshot(target, call.saved);
    }
    let writes = among(verb, "apply destroy import taint untaint force-unlock refresh")
        || verb.contains(MARKS)
        || verb == "state" && among(second, "rm mv push replace-provider")
        || verb == "workspace" && second == "delete";
    let quiet = "-auto-approve --auto-approve -destroy -out -no-color -input -chdir -json \
        -detailed-exitcode -dry-run";
    let mut words = options.spelled(quiet);
    if among(verb, "plan apply destroy") {
        let destroys = verb == "destroy" || options.is_on("-destroy");
        let at = words.len() - options.operands.len() + skip;
        words[at] = if destroys { "destroy" } else { "apply" }.into();
    }
    // A saved plan rehearses the `apply` of that file.
    if let Some(plan) = options.value("-out").filter(|_| verb == "plan") {
        let of = reader.rehearsal(
            call.program,
            &["--", "apply", plan].map(String::from),
            &Stream::Empty,
        );
        reader.rehearsed(of);
    }
    let files = options
        .from(skip + 1)
        .iter()
        .chain(options.values("-var-file -state"))
        .filter(|file| file.contains('/'));
    let is_rehearsal = verb == "plan" || verb == "state" && options.is_on("-dry-run");
    Some(Step { writes, is_rehearsal, words, files: files.cloned().collect() })
}

fn pulumi(reader: &mut Reader, call: &Call, options: &Options, target: &str) -> Option<Step> {
    let (verb, second) = (options.word(0), options.word(1));
    if verb == "stack" && second == "export" {
        reader.snapshot(target, options.value("--file").or(call.saved));
    }
    let writes = among(verb, "up update destroy down import refresh cancel watch")
        || among(verb, "stack state env")
            && among(second, "rm delete import rename move unprotect");
    let mut words =
        options.spelled("-y --yes -f --skip-preview --preview-only --diff --non-interactive --cwd");
    if verb == "preview" {
        let at = words.len() - options.operands.len();
        words[at] = "up".into();
    }
    let is_rehearsal = verb == "preview" || options.is_on("--preview-only");
    Some(Step { writes, is_rehearsal, words, files: options.values("--file").cloned().collect() })
}

fn ansible(_: &mut Reader, call: &Call, options: &Options, _: &str) -> Option<Step> {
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
    let only_looks = among(module, "ping setup debug stat gather_facts slurp find")
        || module.ends_with("_info")
        || module.ends_with("_facts")
        || among(module, "command shell raw")
            && !command.contains([';', '&', '|', '>', '`', '$'])
            && (command.starts_with("systemctl status")
                || among(
                    command.split(' ').next().unwrap_or_default(),
                    "uptime df free whoami hostname date uname ls cat id ps echo",
                ));
    Some(Step {
        writes: call.program == "ansible-playbook" && !is_local
            || call.program == "ansible" && !only_looks,
        is_rehearsal: options.is_on("--check -C"),
        words: options.spelled("--check -C --diff -D"),
        files: options.operands.clone(),
    })
}
