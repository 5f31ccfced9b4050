//! Programs that run the command that they are given.

use super::super::analyser::Analyser;
use super::super::in_list;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, Stream};
use super::{ProgramCall, run, shells};

/// Programs, their flags that take a value, and how many operands stand before the command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    (
        "sudo doas pkexec run0",
        "-u -g -h -p -C -D -R -r -t -T -U --user --group --chdir --prompt",
        0,
    ),
    ("env cross-env", "-u -C -S -P --unset --chdir --split-string", 0),
    ("command builtin nohup busybox toybox noglob nocorrect setsid unbuffer chronic shx", "", 0),
    ("torsocks proxychains proxychains4 fakeroot eatmydata catchsegv winpty valgrind", "-f", 0),
    ("exec", "-a", 0),
    ("time gtime", "-f -o --format --output", 0),
    ("nice ionice stdbuf caffeinate", "-n -c -i -o -e -t -w --adjustment --class", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("flock", "-w -E --timeout", 1),
    ("taskset chrt chroot gosu su-exec setuidgid faketime", "", 1),
    ("strace ltrace", "-e -o -p -s -u -E", 0),
    ("sshpass", "-p -f -d -P", 0),
    ("unshare nsenter systemd-run firejail xvfb-run wsl", "-t -u -d -E --target --unit", 0),
    ("npx pnpx bunx uvx", "-p -c --package --call --from --with --python", 0),
    ("dotenv env-cmd", "-e -f -v", 0),
];
/// Programs that run a command after one of these words.
const RUNNERS: &[(&str, &str)] = &[
    ("uv poetry pipenv pdm hatch rye pipx conda mamba micromamba pixi devbox", "run"),
    ("doppler op infisical dotenvx foreman railway", "run"),
    ("bundle rbenv pyenv asdf mise composer", "exec"),
    ("npm pnpm yarn bun", "exec dlx x"),
];
const RUNNER_VALUE_FLAGS: &str = "-n -p -e -f -c -C -F -w --name --with --python --project \
    --directory --package --env-file --extra --group --filter --prefix --workspace --config \
    --environment --service --cwd --dir";
/// Tools that a package manager runs from the project's own packages without an `exec` subcommand.
const PACKAGED: &str = "prisma knex sequelize sequelize-cli typeorm drizzle-kit rimraf wrangler \
    vercel netlify cdk sst serverless sls firebase supabase lerna changeset semantic-release";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, .. } = *call;
    if in_list(program, "xargs gxargs parallel") {
        return Some(xargs(analyser, call));
    }
    if let Some((_, value_flags, skip)) =
        WRAPPERS.iter().find(|(programs, ..)| in_list(program, programs))
    {
        return Some(wrapper(analyser, call, value_flags, *skip));
    }
    if program == "aws-vault" && args.first()?.text == "exec" {
        let (profile, rest) =
            ParsedOptions::leading(&args[1..], "-d --duration --region").1.split_first()?;
        return Some(analyser.in_subshell(|analyser| {
            analyser.set("AWS_PROFILE", vec![profile.clone()]);
            call.run(analyser, ParsedOptions::leading(rest, "").1)
        }));
    }
    let (_, verbs) = RUNNERS.iter().find(|(programs, _)| in_list(program, programs))?;
    let (_, words) = ParsedOptions::leading(args, RUNNER_VALUE_FLAGS);
    let (verb, rest) = words.split_first()?;
    let command = match ParsedOptions::leading(rest, RUNNER_VALUE_FLAGS).1 {
        _ if in_list(verb, PACKAGED) => words,
        command if in_list(verb, verbs) => command,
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

fn wrapper(analyser: &mut Analyser, call: &ProgramCall, value_flags: &str, skip: usize) -> Stream {
    let program = call.program;
    let (options, rest) = ParsedOptions::leading(call.args, value_flags);
    let mut rest = rest.get(skip..).unwrap_or_default();
    match program {
        "command" if options.has("-v -V") => {
            return Stream::text(rest.first().map_or("", |name| name));
        }
        "sudo" if options.has("-l --list") => return Stream::unknown(),
        // These run in the shell itself, where a `cd` lasts.
        "command" | "builtin" | "time" => return call.run(analyser, rest),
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

/// `prisma@5` is `prisma`.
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
    let value_flags = "-I -J -n -P -L -d -a -E -s -j -N -S --max-args --max-procs --delimiter \
        --arg-file --jobs --colsep";
    let (options, command) = ParsedOptions::leading(call.args, value_flags);
    let mut items = match options.value("-a --arg-file") {
        Some(file) => analyser.content(file, call.input).items(),
        None => call.input.items(),
    };
    super::read_files(analyser, options.value("-a --arg-file"));
    let usual = options.has("-i --replace").then_some("{}");
    let slot = options.value("-I -J --replace").map(|slot| slot.text.as_str()).or(usual);
    if call.program != "parallel" {
        return match command {
            [] => call.input.clone(),
            _ => for_each(analyser, command, slot.filter(|slot| !slot.is_empty()), &items),
        };
    }
    let end = command.iter().position(|word| word.starts_with(":::")).unwrap_or(command.len());
    if let [mark, given @ ..] = &command[end..] {
        items = if mark.text == ":::" { given.to_vec() } else { vec![Arg::many()] };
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
    let text = if text.contains('{') { text } else { text + " {}" };
    for_each(analyser, &["sh", "-c", &text].map(Arg::new), Some("{}"), &items)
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
