//! Programs that run the command that they are given.

use super::super::analyser::Analyser;
use super::super::in_list;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, Stream};
use super::{ProgramCall, run, shells};

/// GNU parallel's placeholders. Each stands for an item, or for a part of its path.
const PARALLEL_SLOTS: [&str; 7] = ["{.}", "{/}", "{//}", "{/.}", "{1}", "{2}", "{3}"];
const RUNNER_VALUE_FLAGS: &str = "-n -p -e -f -c -C -F -w --name --with --python --project \
    --directory --package --env-file --extra --group --filter --prefix --workspace --config \
    --environment --service --cwd --dir";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, .. } = *call;
    if in_list(program, "xargs gxargs parallel") {
        return Some(xargs(analyser, call));
    }
    if let Some(skip) = call.row.wraps {
        return Some(wrapper(analyser, call, skip));
    }
    if program == "aws-vault" && args.first()?.text == "exec" {
        let (profile, rest) =
            ParsedOptions::leading(&args[1..], "-d --duration --region").1.split_first()?;
        return Some(analyser.in_subshell(|analyser| {
            analyser.set("AWS_PROFILE", vec![profile.clone()]);
            call.run(analyser, ParsedOptions::leading(rest, "").1)
        }));
    }
    if call.row.runs_after.is_empty() {
        return None;
    }
    let (_, words) = ParsedOptions::leading(args, RUNNER_VALUE_FLAGS);
    let (verb, rest) = words.split_first()?;
    let command = match ParsedOptions::leading(rest, RUNNER_VALUE_FLAGS).1 {
        _ if in_list(verb, call.row.runs_packages) => words,
        command if in_list(verb, call.row.runs_after) => command,
        _ => return None,
    };
    if verb.text == "dlx" {
        analyser.record_contact(program);
    }
    let command = unversioned(
        command
            .iter()
            .skip_while(|word| program == "mise" && (word.contains('@') || word.text == "--")),
    );
    Some(
        analyser.in_subshell(|analyser| analyser.may_fail(|analyser| call.run(analyser, &command))),
    )
}

/// Analyses the command that follows a wrapper's flags and `skip` operands.
fn wrapper(analyser: &mut Analyser, call: &ProgramCall, skip: usize) -> Stream {
    let program = call.program;
    // What follows `env -S TEXT` belongs to that text's command.
    let text_end = call.args.iter().position(|arg| program == "env" && arg.starts_with("-S"));
    let text_end = text_end.map(|index| index + if call.args[index].len() == 2 { 2 } else { 1 });
    let (own, after) = call.args.split_at(text_end.unwrap_or(usize::MAX).min(call.args.len()));
    let (options, rest) = ParsedOptions::leading(own, call.row.value_flags);
    let rest = &[rest, after].concat();
    let mut rest = rest.get(skip..).unwrap_or_default();
    match program {
        "command" if options.has("-v -V") => {
            return Stream::text(rest.first().map_or("", |name| name));
        }
        "sudo" if options.has("-l --list") => return Stream::unknown(),
        // These wrappers run in the shell itself, where a `cd` lasts.
        "command" | "builtin" | "time" => return call.run(analyser, rest),
        // These options run the command in another folder.
        "sudo" if options.has("-i --login -R") => analyser.changes.assume_any(),
        "npx" if options.has("-w --workspace --workspaces") => analyser.changes.assume_any(),
        "exec" => analyser.may_fake_success |= !rest.is_empty(),
        _ => {}
    }
    let keeps_status = in_list(program, "sudo doas env nice timeout");
    analyser.in_subshell(|analyser| {
        if let Some(folder) =
            options.value(if program == "env" { "-C --chdir" } else { "-D --chdir" })
        {
            analyser.enter(folder);
        }
        while let [first, after @ ..] = rest {
            match first.split_once('=') {
                Some((name, value)) if !name.contains('/') && !name.is_empty() => {
                    analyser.set(name, vec![first.with(value)])
                }
                // As in `env $(cat .env) npm start`.
                None if program == "env"
                    && !first.is_known()
                    && !after.is_empty()
                    && !after[0].starts_with('-') =>
                {
                    analyser.may_fake_success = true
                }
                None if in_list(first, "- --") || program == "dotenv" && first.text == "run" => {}
                _ => break,
            }
            rest = after;
        }
        analyser.must_succeed_if(keeps_status, |analyser| match (program, rest) {
            ("env", _) if let Some(text) = options.value("-S --split-string") => {
                analyser.set("@", rest.to_vec());
                analyser.script(&format!("{} \"$@\"", text.text), call.input)
            }
            ("npx", _) if let Some(text) = options.value("-c --call") => {
                analyser.script(text, call.input)
            }
            ("flock", [flag, text, ..]) if in_list(flag, "-c --command") => {
                analyser.script(text, call.input)
            }
            ("sudo", []) if options.has("-s -i") => shells::follow(analyser, call.input),
            ("sudo", [text]) if options.has("-s -i") => analyser.script(text, call.input),
            ("npx" | "pnpx" | "bunx" | "uvx", _) => call.run(analyser, &unversioned(rest.iter())),
            _ => call.run(analyser, rest),
        })
    })
}

/// The words without a version on the first, so that `prisma@5` becomes `prisma`.
fn unversioned<'a>(words: impl Iterator<Item = &'a Arg>) -> Vec<Arg> {
    let mut words: Vec<_> = words.cloned().collect();
    if let Some(first) = words.first_mut()
        && let Some(index @ 1..) = first.rfind('@')
    {
        first.text.truncate(index);
    }
    words
}

fn xargs(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let (options, command) = ParsedOptions::leading(call.args, call.row.value_flags);
    // These programs have too many long flags to list, so the first word may be one's value.
    let last_flag = call.args[..call.args.len() - command.len()].last();
    if let [_, rest @ ..] = command
        && last_flag
            .is_some_and(|flag| flag.len() > 2 && flag.starts_with("--") && !flag.contains('='))
        && rest
            .first()
            .is_some_and(|word| word.starts_with(char::is_alphabetic) && !word.contains('/'))
        && analyser.spend(values::size(call.args))
    {
        for_items(analyser, call, &options, rest);
    }
    for_items(analyser, call, &options, command)
}

fn for_items(
    analyser: &mut Analyser,
    call: &ProgramCall,
    options: &ParsedOptions,
    command: &[Arg],
) -> Stream {
    let input = match options.value("-a --arg-file") {
        Some(file) => analyser.content(file, call.input),
        None => call.input.clone(),
    };
    super::read_files(analyser, options.value("-a --arg-file"));
    let usual = options.has("-i --replace").then_some("{}");
    let slot = options.value("-I -J --replace").map(|slot| slot.text.as_str()).or(usual);
    let slot = slot.map(|slot| if slot.is_empty() { "{}" } else { slot });
    if call.program != "parallel" {
        // What follows a shell's `-c` is meant as one command, however it would be split.
        let takes_lines = options.has("-I -i --replace -0 --null -d --delimiter")
            || command.last().is_some_and(|last| in_list(last, "-c -lc -ec"));
        let items = if takes_lines { input.lines() } else { input.items() };
        return match command {
            [] => input,
            _ => for_each(analyser, command, slot, &items),
        };
    }
    let mut items = input.lines();
    let end = command.iter().position(|word| word.starts_with(":::")).unwrap_or(command.len());
    if let [mark, given @ ..] = &command[end..] {
        items = match given {
            // With no command, one word from each list makes the command.
            _ if end == 0 && given.iter().any(|word| word.text == ":::") => {
                let words = given.iter().filter(|word| word.text != ":::");
                [given, &[Arg::new(values::joined(words))]].concat()
            }
            [_, ..] if mark.text == ":::" => given.to_vec(),
            [] if end == 0 => Vec::new(),
            _ => vec![Arg::many()],
        };
    }
    let text = values::joined(&command[..end]);
    if options.has("--dry-run --dryrun") {
        return Stream::unknown();
    }
    if text.is_empty() && end == command.len() {
        return analyser.in_subshell(|analyser| {
            analyser.may_fail(|analyser| shells::follow(analyser, call.input))
        });
    }
    let slot = slot.unwrap_or("{}");
    let mut words = command[..end].to_vec();
    for word in &mut words {
        word.text =
            PARALLEL_SLOTS.iter().fold(word.text.clone(), |text, other| text.replace(other, slot));
    }
    if !words.iter().any(|word| word.contains(slot)) {
        words.push(Arg::new(slot));
    }
    // Whether the words keep their quotes depends on flags and versions, so both ways are analysed.
    if words.len() > 2 && words.iter().any(|word| in_list(word, "-c -lc -ec")) {
        for_each(analyser, &words, Some(slot), &items);
    }
    for_each(analyser, &["sh", "-c", &values::joined(&words)].map(Arg::new), Some(slot), &items)
}

/// Runs a command with `items` in place of `slot`, or else at its end.
pub fn for_each(
    analyser: &mut Analyser,
    command: &[Arg],
    slot: Option<&str>,
    items: &[Arg],
) -> Stream {
    let once = |analyser: &mut Analyser, words: &[Arg]| {
        analyser.in_subshell(|analyser| {
            analyser.may_fail(|analyser| run(analyser, words, &Stream::Empty, None))
        })
    };
    let Some(slot) = slot else { return once(analyser, &[command, items].concat()) };
    let slots: usize = command.iter().map(|word| word.matches(slot).count()).sum();
    let mut output = Stream::Empty;
    for item in items {
        if !analyser.spend(values::size(command) + slots * item.len()) {
            break;
        }
        let fill = |word: &Arg| Arg {
            text: word.replace(slot, item),
            glob: word.glob || item.glob && word.contains(slot),
        };
        let printed = once(analyser, &command.iter().map(fill).collect::<Vec<_>>());
        output = analyser.concatenated(output, printed);
    }
    output
}
