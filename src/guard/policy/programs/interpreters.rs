//! The obvious calls in code that is given on the command line. Anything less direct is not seen.

use drawbridge_platform::links::slashed;

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::shell::unescaped;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{Access, Class, among, hosts, is_write_statement};
use super::deletion::{self, Reach};
use super::{Call, change, files, http, run, shells};

/// How much of a call's arguments is looked at.
const MAX_CALL_BYTES: usize = 400;
const MASS_WRITES: &str = "delete_all destroy_all update_all drop_all deleteMany dropDatabase \
    delete_many drop_database flushall flushdb";

enum Token<'c> {
    Name(&'c str),
    Text(&'c str),
    Mark(char),
}

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let language = call.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (inline, valued) = match language {
        "python" | "pypy" | "py" => ("-c", "-c -m -W -X"),
        "node" | "nodejs" | "tsx" | "ts-node" => {
            ("-e -p --eval --print", "-e -p -r --eval --print --require --import")
        }
        "perl" | "ruby" => ("-e -E", "-e -E -I -M -r"),
        "php" => ("-r", "-r -d -S -t"),
        "bun" if call.args.first()?.text == "-e" => ("-e", "-e"),
        "deno" if call.args.first()?.text == "eval" => {
            code(reader, call.args.last()?);
            return Some(Stream::unknown());
        }
        _ => return None,
    };
    // What follows `-m module` is the module's.
    if let Some(at) =
        call.args.iter().take_while(|arg| arg.starts_with('-')).position(|arg| arg.text == "-m")
    {
        return Some(reader.unchecked(|reader| call.run(reader, &call.args[at + 1..])));
    }
    let (options, rest) = Options::leading(call.args, valued);
    options.values(inline).for_each(|text| code(reader, text));
    if options.has(inline) {
        if among(language, "perl ruby") && options.has("-p -n -i") {
            super::read_files(reader, rest);
            let added = files::added_by(options.value(inline).map_or("", |script| script));
            for file in rest.iter().filter(|_| options.has("-i")) {
                reader.touch(file, Access::Write);
                reader.check_tests(file, &added);
            }
        }
        return Some(Stream::unknown());
    }
    let content = match rest.first() {
        Some(script)
            if among(script.rsplit('/').next()?, "manage.py artisan console rails rake") =>
        {
            return Some(call.run(reader, rest));
        }
        Some(script) => {
            reader.touch(script, Access::Read);
            reader.content(script, call.input)
        }
        None => call.input.clone(),
    };
    match content {
        Stream::Text(text) if rest.first().is_none_or(|script| script.text == "-") => {
            code(reader, &text)
        }
        Stream::Unknown(_) => reader.unreadable("an interpreter runs code that is not known"),
        _ => {}
    }
    Some(Stream::unknown())
}

/// Looks through code in any of the languages.
pub fn code(reader: &mut Reader, text: &str) {
    let tokens = tokens(text);
    for (at, token) in tokens.iter().enumerate() {
        let Token::Name(path) = token else { continue };
        let name = path.rsplit('.').next().unwrap_or_default();
        let after = &tokens[at + 1..];
        if among(name, MASS_WRITES) || *path == ".delete" && mentions(reader, text, ".objects.") {
            change(reader, Class::DbWrite, name.into(), reader.here("database"));
        } else if name == "rm_rf" && matches!(after.first(), Some(Token::Name(_))) {
            called(reader, path, name, &after[..1], text);
        } else if name == "array_map" && matches!(after.get(1), Some(Token::Text("unlink")))
            || name == "unlink"
                && matches!(after.first(), Some(Token::Name("glob") | Token::Mark('<')))
        {
            deletion::delete(reader, &[Arg::many()], Reach::Files, None);
        } else if matches!(after.first(), Some(Token::Mark('(') | Token::Text(_)))
            && reader.spend(64)
        {
            called(reader, path, name, arguments(after), text);
        }
    }
}

fn called(reader: &mut Reader, path: &str, name: &str, arguments: &[Token], code: &str) {
    let texts: Vec<_> = arguments
        .iter()
        .filter_map(|token| if let Token::Text(text) = token { Some(*text) } else { None })
        .collect();
    let names = |list: &str| {
        arguments.iter().any(|token| match token {
            Token::Name(path) => path.split('.').any(|name| among(name, list)),
            _ => false,
        })
    };
    let first = texts.first().copied().unwrap_or_default();
    let home = slashed(reader.at.home);
    let file = match first.strip_prefix('~') {
        Some(rest) => format!("{home}{rest}"),
        None if first == "os" && names("homedir") => home.to_string(),
        None if first == "HOME" => format!("{home}/{}", texts[1..].join("/")),
        None if names("home homedir HOME") => format!("{home}/{}", texts.join("/")),
        None if matches!(
            arguments,
            [Token::Text(_), ..] | [Token::Name(_), Token::Mark('('), Token::Text(_), ..]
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
            deletion::delete(reader, &file, Reach::Folders, None);
        }
        "rmSync" | "rmdirSync" | "rm" | "remove" | "unlink" | "unlinkSync" => {
            if names("recursive") {
                deletion::delete(reader, &file, Reach::Folders, None);
            } else if name != "remove" || path == "os.remove" {
                let lists = mentions(reader, code, "glob listdir os.walk readdir iterdir");
                let many = [Arg::many()];
                deletion::delete(
                    reader,
                    if lists && !file[0].is_known() { &many } else { &file },
                    Reach::Files,
                    None,
                );
            }
        }
        _ if name == "renameSync"
            || among(path, "os.rename os.replace shutil.move File.rename") =>
        {
            reader.touch(&file[0], Access::Delete);
        }
        "system" | "popen" | "exec" | "execSync" | "shell_exec" | "passthru" | "getoutput"
        | "run" | "call" | "check_call" | "check_output" | "Popen" | "spawn" | "spawnSync"
        | "execFileSync"
            if !among(name, "run call exec")
                || path.starts_with("subprocess")
                || name == "exec" && mentions(reader, code, "child_process") =>
        {
            match (arguments, &texts[..]) {
                (
                    [Token::Text(_), Token::Mark(','), Token::Text(_) | Token::Mark('['), ..]
                    | [Token::Mark('['), Token::Text(_), ..],
                    _,
                ) => {
                    let words: Vec<_> = texts.iter().map(|text| Arg::new(*text)).collect();
                    reader.apart(|reader| {
                        reader.unchecked(|reader| run(reader, &words, &Stream::Empty, None))
                    });
                }
                ([Token::Text(_), ..], _) => shells::detached(reader, &concatenated(arguments)),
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
                    && mentions(reader, code, &format!("{first}').write_ {first}\").write_"));
            reader.touch(&file[0], if writes { Access::Write } else { Access::Read });
        }
        "execute" | "executescript" | "executemany" | "query"
            if first.contains(' ')
                && is_write_statement(first)
                && !mentions(reader, code, ":memory: localhost 127.0.0.1") =>
        {
            change(reader, Class::DbWrite, values::shown(path), reader.here("database"));
        }
        "post" | "put" | "patch" | "delete"
            if !first.contains("://")
                && among(path.split('.').next().unwrap_or_default(), "requests httpx axios")
                && !mentions(reader, code, "localhost 127.0.0.1") =>
        {
            http::write(reader, values::shown(path), &UNKNOWN.to_string(), &[], &Stream::Empty);
        }
        _ if first.starts_with("http")
            && first.contains("://")
            && among(name, "get post put patch delete fetch urlopen Request request") =>
        {
            let is_write = |word: &str| among(&word.to_lowercase(), "post put patch delete");
            reader.contact(hosts::host(first));
            if is_write(name) || texts.iter().any(|text| is_write(text)) {
                http::write(reader, values::shown(path), first, &[], &Stream::Empty);
            }
        }
        _ => {}
    }
}

fn mentions(reader: &mut Reader, code: &str, words: &str) -> bool {
    reader.spend(code.len() / 8) && words.split(' ').any(|word| code.contains(word))
}

/// The first argument, where it is put together from strings and other things.
fn concatenated(arguments: &[Token]) -> String {
    let first = arguments.iter().take_while(|token| !matches!(token, Token::Mark(',')));
    let parts = first.map(|token| match token {
        Token::Text(text) => unescaped(text),
        Token::Name(name) if *name != "." => UNKNOWN.into(),
        _ => String::new(),
    });
    parts.collect()
}

/// What stands in the brackets that `after` starts with, or else the one string.
fn arguments<'t, 'c>(after: &'t [Token<'c>]) -> &'t [Token<'c>] {
    let [Token::Mark('('), inside @ ..] = after else { return &after[..1] };
    let (mut depth, mut bytes) = (1, 0);
    let end = inside.iter().position(|token| {
        match token {
            Token::Mark('(') => depth += 1,
            Token::Mark(')') => depth -= 1,
            _ => {}
        }
        let is_full = bytes > MAX_CALL_BYTES;
        bytes += if let Token::Text(text) | Token::Name(text) = token { text.len() + 8 } else { 8 };
        depth == 0 || is_full
    });
    &inside[..end.unwrap_or(inside.len())]
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = code;
    let in_name = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    while let Some(c) = rest.chars().next() {
        let length = if matches!(c, '\'' | '"' | '`') {
            let quote = if rest.starts_with("'''") || rest.starts_with("\"\"\"") {
                &rest[..3]
            } else {
                &rest[..1]
            };
            let (inside, mut escaped) = (&rest[quote.len()..], false);
            let end = inside.char_indices().find(|(at, c)| {
                let ends = !escaped && inside[*at..].starts_with(quote);
                escaped = !escaped && *c == '\\';
                ends
            });
            let end = end.map_or(inside.len(), |(at, _)| at);
            tokens.push(Token::Text(&inside[..end]));
            (end + 2 * quote.len()).min(rest.len())
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            rest.find('\n').unwrap_or(rest.len())
        } else if in_name(c) {
            let length = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
            // Python's `r"…"` is only a string.
            if !among(&rest[..length], "r b f") {
                tokens.push(Token::Name(&rest[..length]));
            }
            length
        } else {
            if !c.is_whitespace() {
                tokens.push(Token::Mark(c));
            }
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    tokens
}
