//! Programs that run the command that they are given.

use super::super::among;
use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, Stream};
use super::{Call, run, shells};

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
const RUNNER_VALUED: &str = "-n -p -e -f -c -C -F -w --name --with --python --project --directory \
    --package --env-file --extra --group --filter --prefix --workspace --config --environment \
    --service --cwd --dir";
/// Tools that a package manager runs from a project's own packages without being told `exec`.
const PACKAGED: &str = "prisma knex sequelize sequelize-cli typeorm drizzle-kit rimraf wrangler \
    vercel netlify cdk sst serverless sls firebase supabase lerna changeset semantic-release";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, .. } = *call;
    if among(program, "xargs gxargs parallel") {
        return Some(xargs(reader, call));
    }
    if let Some((_, valued, skip)) = WRAPPERS.iter().find(|(programs, ..)| among(program, programs))
    {
        return Some(wrapper(reader, call, valued, *skip));
    }
    if program == "aws-vault" && args.first()?.text == "exec" {
        let (profile, rest) =
            Options::leading(&args[1..], "-d --duration --region").1.split_first()?;
        return Some(reader.apart(|reader| {
            reader.set("AWS_PROFILE", vec![profile.clone()]);
            call.run(reader, Options::leading(rest, "").1)
        }));
    }
    let (_, verbs) = RUNNERS.iter().find(|(programs, _)| among(program, programs))?;
    let (_, words) = Options::leading(args, RUNNER_VALUED);
    let (verb, rest) = words.split_first()?;
    let command = match Options::leading(rest, RUNNER_VALUED).1 {
        _ if among(verb, PACKAGED) => words,
        command if among(verb, verbs) => command,
        _ => return None,
    };
    if verb.text == "dlx" {
        reader.contact(program);
    }
    let command = unversioned(
        command
            .iter()
            .skip_while(|word| program == "mise" && (word.contains('@') || word.text == "--")),
    );
    Some(reader.apart(|reader| reader.unchecked(|reader| call.run(reader, &command))))
}

fn wrapper(reader: &mut Reader, call: &Call, valued: &str, skip: usize) -> Stream {
    let program = call.program;
    let (options, rest) = Options::leading(call.args, valued);
    let mut rest = rest.get(skip..).unwrap_or_default();
    match program {
        "command" if options.has("-v -V") => {
            return Stream::text(rest.first().map_or("", |name| name));
        }
        "sudo" if options.has("-l --list") => return Stream::unknown(),
        // These run in the shell itself, where a `cd` lasts.
        "command" | "builtin" | "time" => return call.run(reader, rest),
        "exec" => reader.doubtful |= !rest.is_empty(),
        _ => {}
    }
    let keeps_status = among(program, "sudo doas env nice timeout");
    reader.apart(|reader| {
        if let Some(folder) =
            options.value(if program == "env" { "-C --chdir" } else { "-D --chdir" })
        {
            reader.enter(folder);
        }
        while let [first, after @ ..] = rest {
            match first.split_once('=') {
                Some((name, value)) if !name.contains('/') && !name.is_empty() => {
                    reader.set(name, vec![first.with(value)])
                }
                // As in `env $(cat .env) npm start`.
                None if program == "env"
                    && !first.is_known()
                    && !after.is_empty()
                    && !after[0].starts_with('-') =>
                {
                    reader.doubtful = true
                }
                None if among(first, "- --") || program == "dotenv" && first.text == "run" => {}
                _ => break,
            }
            rest = after;
        }
        reader.checked_if(keeps_status, |reader| match (program, rest) {
            ("env", _) if let Some(text) = options.value("-S --split-string") => {
                reader.set("@", rest.to_vec());
                reader.script(&format!("{} \"$@\"", text.text), call.input)
            }
            ("npx", _) if let Some(text) = options.value("-c --call") => {
                reader.script(text, call.input)
            }
            ("flock", [flag, text, ..]) if among(flag, "-c --command") => {
                reader.script(text, call.input)
            }
            ("sudo", []) if options.has("-s -i") => shells::follow(reader, call.input),
            ("sudo", [text]) if options.has("-s -i") => reader.script(text, call.input),
            ("npx" | "pnpx" | "bunx" | "uvx", _) => call.run(reader, &unversioned(rest.iter())),
            _ => call.run(reader, rest),
        })
    })
}

/// `prisma@5` is `prisma`.
fn unversioned<'a>(words: impl Iterator<Item = &'a Arg>) -> Vec<Arg> {
    let mut words: Vec<_> = words.cloned().collect();
    if let Some(first) = words.first_mut()
        && let Some(at @ 1..) = first.rfind('@')
    {
        first.text.truncate(at);
    }
    words
}

fn xargs(reader: &mut Reader, call: &Call) -> Stream {
    let valued = "-I -J -n -P -L -d -a -E -s -j -N -S --max-args --max-procs --delimiter \
        --arg-file --jobs --colsep";
    let (options, command) = Options::leading(call.args, valued);
    let mut items = match options.value("-a --arg-file") {
        Some(file) => reader.content(file, call.input).items(),
        None => call.input.items(),
    };
    super::read_files(reader, options.value("-a --arg-file"));
    let usual = options.has("-i --replace").then_some("{}");
    let slot = options.value("-I -J --replace").map(|slot| slot.text.as_str()).or(usual);
    if call.program != "parallel" {
        return match command {
            [] => call.input.clone(),
            _ => for_each(reader, command, slot.filter(|slot| !slot.is_empty()), &items),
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
        return reader
            .apart(|reader| reader.unchecked(|reader| shells::follow(reader, call.input)));
    }
    let text = if text.contains('{') { text } else { text + " {}" };
    for_each(reader, &["sh", "-c", &text].map(Arg::new), Some("{}"), &items)
}

/// Runs a command with `items` in place of `slot`, or else at its end.
pub fn for_each(reader: &mut Reader, command: &[Arg], slot: Option<&str>, items: &[Arg]) -> Stream {
    let once = |reader: &mut Reader, words: &[Arg]| {
        reader.apart(|reader| reader.unchecked(|reader| run(reader, words, &Stream::Empty, None)))
    };
    let Some(slot) = slot else { return once(reader, &[command, items].concat()) };
    let slots: usize = command.iter().map(|word| word.matches(slot).count()).sum();
    let mut output = Stream::Empty;
    for item in items {
        if !reader.spend(values::size(command) + slots * item.len()) {
            break;
        }
        let fill = |word: &Arg| Arg {
            text: word.replace(slot, item),
            glob: word.glob || item.glob && word.contains(slot),
        };
        let printed = once(reader, &command.iter().map(fill).collect::<Vec<_>>());
        output = reader.concatenated(output, printed);
    }
    output
}
