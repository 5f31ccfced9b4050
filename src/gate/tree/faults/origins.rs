//! Which names and calls give input, and which give nothing that an outsider controls.

use super::value::{Risk, Value, mentions, split_last};

const QUOTING_WORDS: [&str; 3] = ["quote", "escape", "sanitiz"];
const INPUT_WORDS: [&str; 8] =
    ["input", "data", "code", "expr", "cmd", "command", "supplied", "provided"];
const CHECKING_WORDS: [&str; 7] =
    ["valid", "safe", "check", "clean", "sanitis", "ident", "placeholder"];

/// One that the file has not bound.
pub fn free_name(name: &str) -> Value {
    let is_fixed = is_constant(name) || matches!(name, "__file__" | "__dirname" | "__filename");
    Value::from(if is_fixed { Risk::Fixed } else { Risk::Unknown }).named(&[name])
}

/// Such as `user_input` or `untrustedData`. Where nothing else is known, the name is believed.
pub fn says_input(name: &str) -> bool {
    let starts =
        |word: &str| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    starts("untrusted") || starts("user") && mentions(name, &INPUT_WORDS)
}

pub fn module(name: &str) -> Value {
    let name = name.trim_matches(['"', '\'']);
    Value::from(Risk::Vetted).named(&[name.strip_prefix("node:").unwrap_or(name)])
}

pub fn member(owner: &Value, name: &str) -> Value {
    let path = owner.path();
    let is_global = matches!(path, "builtins" | "window" | "globalThis" | "global");
    let risk = match (split_last(path).1, name) {
        (_, "default") => return owner.clone(),
        _ if is_global => return free_name(name),
        (_, "length") => Risk::Fixed,
        ("sys" | "process", "argv" | "stdin") | ("location", "hash" | "search" | "href") => {
            Risk::Input
        }
        ("request" | "req" | "ctx", _) if is_request_data(name) => Risk::Input,
        ("os", "environ") | ("process", "env") => Risk::Vetted,
        ("sys" | "process", "executable" | "execPath" | "pid" | "platform") => Risk::Fixed,
        ("environ" | "env", _) => owner.risk,
        _ if is_constant(name) && owner.risk < Risk::Input => Risk::Fixed,
        _ => owner.risk,
    };
    Value::from(risk).named(&[path, ".", name])
}

/// Of a call's result, where it does not depend on the arguments.
pub fn of_call(path: &str) -> Option<Risk> {
    let (owner, name) = split_last(path);
    Some(match (split_last(owner).1, name) {
        (_, "input" | "raw_input" | "prompt") if path == name => Risk::Input,
        // A pipe or a channel has a `recv` too.
        (_, "recv") if mentions(owner, &["sock", "conn", "client"]) => Risk::Input,
        ("env", "args")
        | ("io", "stdin")
        | (_, "recvfrom" | "urlopen")
        | ("requests" | "httpx", "get" | "post") => Risk::Input,
        (
            _,
            "int" | "float" | "bool" | "len" | "range" | "round" | "Number" | "BigInt" | "Boolean",
        )
        | (_, "parseInt" | "parseFloat" | "toFixed" | "hexdigest" | "isoformat" | "toISOString")
        | (_, "uuid4" | "UUID" | "randomUUID" | "Identifier" | "Literal" | "Placeholder")
        | ("Math" | "Date" | "time" | "random" | "Uuid", _)
        | ("shlex", "join")
        | ("pickle" | "marshal", "dumps") => Risk::Fixed,
        ("tempfile", _)
        | (_, "getenv" | "getcwd" | "cwd" | "tmpdir" | "mkdtempSync" | "which")
        | (_, "strftime" | "repr" | "stringify" | "list2cmdline")
        | ("env", "var" | "temp_dir" | "current_dir")
        | ("environ", "get") => Risk::Vetted,
        _ => return of_helper(name),
    })
}

/// Of the result of a function whose name says that it quotes or checks.
pub fn of_helper(name: &str) -> Option<Risk> {
    if name.starts_with("un") || name.starts_with("check_output") {
        None
    } else if mentions(name, &QUOTING_WORDS) {
        Some(Risk::Fixed)
    } else {
        mentions(name, &CHECKING_WORDS).then_some(Risk::Vetted)
    }
}

/// A type whose text can hold no quote or command.
pub fn is_plain_type(name: &str) -> bool {
    matches!(name, "int" | "float" | "bool" | "number" | "boolean" | "bigint" | "Uuid" | "UUID")
        || matches!(
            name.strip_prefix(['i', 'u', 'f']),
            Some("8" | "16" | "32" | "64" | "128" | "size")
        )
}

fn is_request_data(name: &str) -> bool {
    matches!(name, "args" | "form" | "values" | "json" | "get_json" | "data" | "get_data" | "GET")
        || matches!(name, "POST" | "FILES" | "COOKIES" | "files" | "cookies" | "headers" | "body")
        || matches!(name, "query" | "params" | "query_params" | "path_params" | "payload")
}

fn is_constant(name: &str) -> bool {
    name.len() > 1
        && name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}
