//! Which names and calls are sources of outside input, and which produce nothing that an outsider
//! controls.

use super::value::{Taint, Value, mentions, split_last};

const QUOTING_WORDS: [&str; 3] = ["quote", "escape", "sanitiz"];
const INPUT_WORDS: [&str; 8] =
    ["input", "data", "code", "expr", "cmd", "command", "supplied", "provided"];
const CHECKING_WORDS: [&str; 7] =
    ["valid", "safe", "check", "clean", "sanitis", "ident", "placeholder"];

/// The value of a name that the file has not bound.
pub fn unbound_name(name: &str) -> Value {
    let is_fixed = is_constant(name) || matches!(name, "__file__" | "__dirname" | "__filename");
    Value::from(if is_fixed { Taint::Fixed } else { Taint::Unknown }).named(&[name])
}

/// Matches names such as `user_input` or `untrustedData`. If nothing else is known about a value,
/// its name is believed.
pub fn name_suggests_input(name: &str) -> bool {
    let starts =
        |word: &str| name.get(..word.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(word));
    starts("untrusted") || starts("user") && mentions(name, &INPUT_WORDS)
}

pub fn module(name: &str) -> Value {
    let name = name.trim_matches(['"', '\'']);
    Value::from(Taint::Checked).named(&[name.strip_prefix("node:").unwrap_or(name)])
}

pub fn member(owner: &Value, name: &str) -> Value {
    let path = owner.path();
    let is_global = matches!(path, "builtins" | "window" | "globalThis" | "global");
    let taint = match (split_last(path).1, name) {
        (_, "default") => return owner.clone(),
        _ if is_global => return unbound_name(name),
        (_, "length") => Taint::Fixed,
        ("sys" | "process", "argv" | "stdin") | ("location", "hash" | "search" | "href") => {
            Taint::Input
        }
        ("os", "Args") | ("r" | "req", "URL" | "Form" | "PostForm" | "Header" | "Body") => {
            Taint::Input
        }
        ("request" | "req" | "ctx", _) if is_request_data(name) => Taint::Input,
        ("os", "environ") | ("process", "env") => Taint::Checked,
        ("sys" | "process", "executable" | "execPath" | "pid" | "platform") => Taint::Fixed,
        ("environ" | "env", _) => owner.taint,
        _ if is_constant(name) && owner.taint < Taint::Input => Taint::Fixed,
        _ => owner.taint,
    };
    Value::from(taint).named(&[path, ".", name])
}

/// The taint of a call's result, if it does not depend on the arguments.
pub fn of_call(path: &str) -> Option<Taint> {
    let (owner, name) = split_last(path);
    Some(match (split_last(owner).1, name) {
        (_, "input" | "raw_input" | "prompt") if path == name => Taint::Input,
        // A pipe or a channel has a `recv` too.
        (_, "recv") if mentions(owner, &["sock", "conn", "client"]) => Taint::Input,
        ("env", "args")
        | (_, "FormValue" | "PostFormValue" | "PathValue")
        | ("c" | "ctx", "Query" | "Param" | "PostForm" | "QueryParam")
        | ("io", "stdin")
        | (_, "recvfrom" | "urlopen")
        | ("requests" | "httpx", "get" | "post") => Taint::Input,
        (
            _,
            "int" | "float" | "bool" | "len" | "range" | "round" | "Number" | "BigInt" | "Boolean",
        )
        | (_, "parseInt" | "parseFloat" | "toFixed" | "hexdigest" | "isoformat" | "toISOString")
        | (_, "uuid4" | "UUID" | "randomUUID" | "Identifier" | "Literal" | "Placeholder")
        | ("Math" | "Date" | "time" | "random" | "Uuid" | "strconv", _)
        | ("shlex", "join")
        | ("pickle" | "marshal", "dumps") => Taint::Fixed,
        ("tempfile", _)
        | (_, "getenv" | "Getenv" | "getcwd" | "cwd" | "tmpdir" | "mkdtempSync" | "which")
        | (_, "strftime" | "repr" | "stringify" | "list2cmdline")
        | ("env", "var" | "temp_dir" | "current_dir")
        | ("environ", "get") => Taint::Checked,
        _ => return of_helper(name),
    })
}

/// The taint of the result of a function whose name says that it quotes or checks.
pub fn of_helper(name: &str) -> Option<Taint> {
    if name.starts_with("un") || name.starts_with("check_output") {
        None
    } else if mentions(name, &QUOTING_WORDS) {
        Some(Taint::Fixed)
    } else {
        mentions(name, &CHECKING_WORDS).then_some(Taint::Checked)
    }
}

/// Whether values of this type can contain no quote or command.
pub fn is_plain_type(name: &str) -> bool {
    matches!(name, "int" | "float" | "bool" | "number" | "boolean" | "bigint" | "Uuid" | "UUID")
        || matches!(
            (["int", "uint", "float", "i", "u", "f"].iter())
                .find_map(|start| name.strip_prefix(start)),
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
