//! Finds obviously risky calls in code that is given on the command line. Indirect calls are not
//! detected.

use drawbridge_platform::links::slashed;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::shell::unescaped;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, RiskClass, hosts, in_list, is_write_statement};
use super::deletion::{self, DeleteDepth};
use super::unknown::WRAPPED_PROGRAMS;
use super::{ProgramCall, files, http, report_change, run, shells};

/// How much of a call's arguments is looked at.
const MAX_CALL_BYTES: usize = 400;
/// The methods that change or delete many database records at once.
const MASS_WRITES: &str = "delete_all destroy_all update_all drop_all deleteMany dropDatabase \
    delete_many drop_database flushall flushdb";

enum CodeToken<'c> {
    Name(&'c str),
    Text(&'c str),
    Punctuation(char),
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let language = call
        .program
        .trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    let (inline, value_flags) = match language {
        "python" | "pypy" | "py" => ("-c", "-c -m -W -X"),
        "node" | "nodejs" | "tsx" | "ts-node" => {
            ("-e -p --eval --print", "-e -p -r --eval --print --require --import")
        }
        "perl" | "ruby" => ("-e -E", "-e -E -I -M -r"),
        "php" => ("-r", "-r -d -S -t"),
        "bun" if call.args.first()?.text == "-e" => ("-e", "-e"),
        "deno" if call.args.first()?.text == "eval" => {
            analyse_code(analyser, call.args.last()?);
            return Some(Stream::unknown());
        }
        _ => return None,
    };
    // The arguments after `-m module` belong to the module.
    if let Some(index) =
        call.args.iter().take_while(|arg| arg.starts_with('-')).position(|arg| arg.text == "-m")
    {
        return Some(analyser.may_fail(|analyser| call.run(analyser, &call.args[index + 1..])));
    }
    let (options, rest) = ParsedOptions::leading(call.args, value_flags);
    options.values(inline).for_each(|text| analyse_code(analyser, text));
    for text in options.values("-p --print") {
        analyse_code(analyser, &format!("print({})", text.text));
    }
    if options.has(inline) {
        if in_list(language, "perl ruby") && options.has("-p -n -i") {
            super::read_files(analyser, rest);
            let added = files::added_by(options.value(inline).map_or("", |script| script));
            for file in rest.iter().filter(|_| options.has("-i")) {
                analyser.use_file(file, FileAccess::Write);
                analyser.check_tests(file, &added);
            }
        }
        return Some(Stream::unknown());
    }
    let content = match rest.first() {
        Some(script)
            if in_list(script.rsplit('/').next()?, "manage.py artisan console rails rake") =>
        {
            return Some(call.run(analyser, rest));
        }
        Some(script) => {
            analyser.use_file(script, FileAccess::Read);
            analyser.content(script, call.input)
        }
        None => call.input.clone(),
    };
    match content {
        Stream::Text(text) if rest.first().is_none_or(|script| script.text == "-") => {
            analyse_code(analyser, &text)
        }
        Stream::Unknown(_) => analyser.unknown_code("an interpreter runs code that is not known"),
        _ => {}
    }
    Some(Stream::unknown())
}

/// Analyses code in any of the supported languages.
pub fn analyse_code(analyser: &mut Analyser, text: &str) {
    let tokens = tokens(text);
    analyse_shell_operators(analyser, text, &tokens);
    for (index, token) in tokens.iter().enumerate() {
        let CodeToken::Name(path) = token else { continue };
        let name = path.rsplit('.').next().unwrap_or_default();
        let after = &tokens[index + 1..];
        // As in PHP's `User::truncate()`. After a dot, it is more likely a file's method.
        let empties_table =
            *path == "truncate" && mentions(analyser, text, "::truncate( ->truncate(");
        if empties_table
            || in_list(name, MASS_WRITES)
            || *path == ".delete" && mentions(analyser, text, ".objects.")
        {
            report_change(
                analyser,
                RiskClass::DbWrite,
                name.into(),
                analyser.folder_target("database"),
            );
        } else if name == "rm_rf" && matches!(after.first(), Some(CodeToken::Name(_))) {
            analyse_call(analyser, path, name, &after[..1], text);
        } else if name == "array_map" && matches!(after.get(1), Some(CodeToken::Text("unlink")))
            || name == "unlink"
                && matches!(
                    after.first(),
                    Some(CodeToken::Name("glob") | CodeToken::Punctuation('<'))
                )
        {
            deletion::delete(analyser, &[Arg::many()], DeleteDepth::Files, None);
        } else if matches!(after.first(), Some(CodeToken::Punctuation('(') | CodeToken::Text(_)))
            && analyser.spend(64)
        {
            analyse_call(analyser, path, name, arguments(after), text);
        }
    }
}

/// Finds the commands that a language runs with an operator: Ruby's, Perl's and PHP's backticks, and
/// awk's pipes.
fn analyse_shell_operators(analyser: &mut Analyser, code: &str, tokens: &[CodeToken]) {
    let mut commands = Vec::new();
    if has_shell_operators(analyser) {
        commands.extend(code.split('`').skip(1).step_by(2));
        for (start, end) in [("%x(", ')'), ("%x{", '}'), ("qx(", ')'), ("qx{", '}'), ("qx/", '/')] {
            commands.extend(code.split(start).skip(1).filter_map(|rest| rest.split(end).next()));
        }
    }
    commands.extend(tokens.windows(3).filter_map(|three| match three {
        [
            CodeToken::Text(command),
            CodeToken::Punctuation('|'),
            CodeToken::Name("getline") | CodeToken::Text("sh" | "bash" | "/bin/sh"),
        ] => Some(*command),
        _ => None,
    }));
    // A backtick is more often part of some text, so only a risky program counts.
    for command in commands {
        if command.split_once(' ').is_some_and(|(program, _)| in_list(program, WRAPPED_PROGRAMS)) {
            shells::run_detached(analyser, command);
        }
    }
}

fn has_shell_operators(analyser: &Analyser) -> bool {
    ["ruby", "perl", "php"].iter().any(|language| analyser.program.starts_with(language))
}

/// Analyses one call in `code`. `path` is the function's dotted name, and `name` is its last part.
fn analyse_call(
    analyser: &mut Analyser,
    path: &str,
    name: &str,
    arguments: &[CodeToken],
    code: &str,
) {
    let texts: Vec<_> = arguments
        .iter()
        .filter_map(|token| if let CodeToken::Text(text) = token { Some(*text) } else { None })
        .collect();
    let names = |list: &str| {
        arguments.iter().any(|token| match token {
            CodeToken::Name(path) => path.split('.').any(|name| in_list(name, list)),
            _ => false,
        })
    };
    let first = texts.first().copied().unwrap_or_default();
    let home = slashed(analyser.context.home);
    let file = match first.strip_prefix('~') {
        Some(rest) => format!("{home}{rest}"),
        None if first == "os" && names("homedir") => home.to_string(),
        None if first == "HOME" => format!("{home}/{}", texts[1..].join("/")),
        None if names("home homedir HOME") => format!("{home}/{}", texts.join("/")),
        None if matches!(
            arguments,
            [CodeToken::Text(_), ..]
                | [CodeToken::Name(_), CodeToken::Punctuation('('), CodeToken::Text(_), ..]
        ) =>
        {
            first.into()
        }
        None => UNKNOWN.into(),
    };
    let file = [Arg::new(file)];
    match name {
        "rmtree" | "rm_rf" | "rm_r" | "remove_tree" | "remove_dir" | "remove_entry" | "rimraf"
        | "removeSync" | "emptyDirSync" => {
            deletion::delete(analyser, &file, DeleteDepth::Folders, None);
        }
        "rmSync" | "rmdirSync" | "rm" | "remove" | "unlink" | "unlinkSync" => {
            if names("recursive") {
                deletion::delete(analyser, &file, DeleteDepth::Folders, None);
            } else if name != "remove" || path == "os.remove" {
                let lists = mentions(analyser, code, "glob listdir os.walk readdir iterdir");
                let many = [Arg::many()];
                deletion::delete(
                    analyser,
                    if lists && !file[0].is_known() { &many } else { &file },
                    DeleteDepth::Files,
                    None,
                );
            }
        }
        _ if name == "renameSync"
            || in_list(path, "os.rename os.replace shutil.move File.rename") =>
        {
            analyser.use_file(&file[0], FileAccess::Delete);
        }
        "system" | "popen" | "exec" | "execSync" | "shell_exec" | "passthru" | "getoutput"
        | "run" | "call" | "check_call" | "check_output" | "Popen" | "spawn" | "spawnSync"
        | "execFileSync"
            if !in_list(name, "run call exec")
                || path.starts_with("subprocess")
                || path == "exec" && has_shell_operators(analyser)
                || name == "exec" && mentions(analyser, code, "child_process") =>
        {
            match (arguments, &texts[..]) {
                (
                    [
                        CodeToken::Text(_),
                        CodeToken::Punctuation(','),
                        CodeToken::Text(_) | CodeToken::Punctuation('['),
                        ..,
                    ]
                    | [CodeToken::Punctuation('['), CodeToken::Text(_), ..],
                    _,
                ) => {
                    let words: Vec<_> = texts.iter().map(|text| Arg::new(*text)).collect();
                    analyser.in_subshell(|analyser| {
                        analyser.may_fail(|analyser| run(analyser, &words, &Stream::Empty, None))
                    });
                }
                ([CodeToken::Text(_), ..], _) => {
                    shells::run_detached(analyser, &concatenated(arguments))
                }
                _ => {}
            }
        }
        "open" | "Path" | "readFileSync" | "readFile" | "read" | "file_get_contents"
        | "writeFileSync" | "writeFile" | "appendFileSync"
            if file[0].is_known()
                && !first.contains("://")
                && (name != "read" || path == "File.read") =>
        {
            let mode =
                texts.get(1).is_some_and(|mode| mode.len() < 4 && mode.contains(['w', 'a', '+']));
            let writes = mode
                || name.starts_with("write")
                || name.starts_with("append")
                || name == "Path"
                    && mentions(analyser, code, &format!("{first}').write_ {first}\").write_"));
            let keeps_content = name.starts_with("append") || mode && !texts[1].contains('w');
            match writes {
                true if !keeps_content => analyser.overwrite(&file[0]),
                true => analyser.use_file(&file[0], FileAccess::Write),
                false => analyser.use_file(&file[0], FileAccess::Read),
            }
        }
        "execute" | "executescript" | "executemany" | "query"
            if first.contains(' ')
                && is_write_statement(first)
                && !mentions(analyser, code, ":memory: localhost 127.0.0.1") =>
        {
            report_change(
                analyser,
                RiskClass::DbWrite,
                values::display_text(path),
                analyser.folder_target("database"),
            );
        }
        "print" | "pprint" | "log" | "puts" | "p" | "var_dump" => {
            check_printed(analyser, arguments, &texts);
        }
        "post" | "put" | "patch" | "delete"
            if !first.contains("://")
                && in_list(path.split('.').next().unwrap_or_default(), "requests httpx axios")
                && !mentions(analyser, code, "localhost 127.0.0.1") =>
        {
            http::write(
                analyser,
                values::display_text(path),
                &UNKNOWN.to_string(),
                &[],
                &Stream::Empty,
            );
        }
        _ if first.starts_with("http")
            && first.contains("://")
            && in_list(name, "get post put patch delete fetch urlopen Request request") =>
        {
            let is_write = |word: &str| in_list(&word.to_lowercase(), "post put patch delete");
            analyser.record_contact(hosts::host(first));
            if is_write(name) || texts.iter().any(|text| is_write(text)) {
                http::write(analyser, values::display_text(path), first, &[], &Stream::Empty);
            }
        }
        _ => {}
    }
}

/// Reports a secret that is printed directly, as by `print(os.environ["KEY"])`.
fn check_printed(analyser: &mut Analyser, arguments: &[CodeToken], texts: &[&str]) {
    let Some(CodeToken::Name(path)) = arguments.first() else { return };
    let mut parts = path.split('.');
    let words = if parts.any(|part| in_list(part, "environ env getenv ENV")) {
        let name = parts.next().filter(|name| *name != "get").or(texts.first().copied());
        ["printenv"].into_iter().chain(name).map(Arg::new).collect()
    } else if path.split('.').any(|part| in_list(part, "open Path readFileSync require read")) {
        ["cat"].into_iter().chain(texts.iter().copied().take(2)).map(Arg::new).collect()
    } else {
        Vec::new()
    };
    let before = analyser.analysis.files.len();
    let output = run(analyser, &words, &Stream::Empty, None);
    analyser.analysis.files.truncate(before);
    analyser.report_printed(&output);
}

fn mentions(analyser: &mut Analyser, code: &str, words: &str) -> bool {
    analyser.spend(code.len() / 8) && words.split(' ').any(|word| code.contains(word))
}

/// The text of the first argument, with a placeholder for each part that is not a string.
fn concatenated(arguments: &[CodeToken]) -> String {
    let first = arguments.iter().take_while(|token| !matches!(token, CodeToken::Punctuation(',')));
    let parts = first.map(|token| match token {
        CodeToken::Text(text) => unescaped(text),
        CodeToken::Name(name) if *name != "." => UNKNOWN.into(),
        _ => String::new(),
    });
    parts.collect()
}

/// The tokens inside the brackets that `after` starts with, or else its first token, which is a
/// string.
fn arguments<'t, 'c>(after: &'t [CodeToken<'c>]) -> &'t [CodeToken<'c>] {
    let [CodeToken::Punctuation('('), inside @ ..] = after else { return &after[..1] };
    let mut depth = 1;
    let mut bytes = 0;
    let end = inside.iter().position(|token| {
        match token {
            CodeToken::Punctuation('(') => depth += 1,
            CodeToken::Punctuation(')') => depth -= 1,
            _ => {}
        }
        let is_full = bytes > MAX_CALL_BYTES;
        bytes += if let CodeToken::Text(text) | CodeToken::Name(text) = token {
            text.len() + 8
        } else {
            8
        };
        depth == 0 || is_full
    });
    &inside[..end.unwrap_or(inside.len())]
}

fn tokens(code: &str) -> Vec<CodeToken<'_>> {
    let mut tokens = Vec::new();
    let mut rest = code;
    let in_name = |character: char| character.is_alphanumeric() || "_.$".contains(character);
    while let Some(character) = rest.chars().next() {
        let length = if matches!(character, '\'' | '"' | '`') {
            let quote = if rest.starts_with("'''") || rest.starts_with("\"\"\"") {
                &rest[..3]
            } else {
                &rest[..1]
            };
            let inside = &rest[quote.len()..];
            let mut escaped = false;
            let end = inside.char_indices().find(|(index, character)| {
                let ends = !escaped && inside[*index..].starts_with(quote);
                escaped = !escaped && *character == '\\';
                ends
            });
            let end = end.map_or(inside.len(), |(index, _)| index);
            tokens.push(CodeToken::Text(&inside[..end]));
            (end + 2 * quote.len()).min(rest.len())
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            rest.find('\n').unwrap_or(rest.len())
        } else if in_name(character) {
            let length = rest.find(|character| !in_name(character)).unwrap_or(rest.len());
            // Python's `r"…"` is only a string.
            if !in_list(&rest[..length], "r b f") {
                tokens.push(CodeToken::Name(&rest[..length]));
            }
            length
        } else {
            if !character.is_whitespace() {
                tokens.push(CodeToken::Punctuation(character));
            }
            character.len_utf8()
        };
        rest = &rest[length..];
    }
    tokens
}
