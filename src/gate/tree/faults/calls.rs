//! What a call gives, and what it does to its owner.

use tree_sitter::Node;

use super::kinds::{Family, Field, Kind};
use super::rules::{self, Call};
use super::value::{ITEM_END, Risk, Value, split_last};
use super::walk::{Part, Walk, values};
use super::{format, origins};

const MAX_SEPARATOR_BYTES: usize = 16;
/// The path of a Rust `Command`, whose sketch lists the program and its arguments.
const COMMAND: &str = "Command()";

impl<'a> Walk<'a> {
    pub fn call(&mut self, node: Node<'a>, parts: &[Part<'a>]) -> Value {
        let [callee, arguments @ ..] = parts else { return Value::default() };
        let (owner, name) = split_last(callee.value.path());
        if let ([template], Family::Script) = (arguments, self.family)
            && template.kind == Kind::String
            && template.node.end_byte() == node.end_byte()
        {
            // A tag is handed the values apart from the text.
            return if owner == "String" { template.value.clone() } else { Value::default() };
        }
        let call = Call { family: self.family, path: callee.value.path(), owner, name, arguments };
        self.report(node, rules::of_call(&call));
        for argument in arguments.iter().filter(|it| it.field == Field::Arguments) {
            let fault =
                argument.key.and_then(|key| rules::of_setting(call.path, key, &argument.value));
            self.report(argument.node, fault);
        }
        if let Some(command) = self.command(node, &call, callee) {
            return command;
        }
        self.apply_effects(&call, callee);
        match result(&call, &callee.value) {
            result if result.path.is_some() => result,
            result => result.named(&[call.path, "()"]),
        }
    }

    fn command(&mut self, node: Node<'a>, call: &Call, callee: &Part<'a>) -> Option<Value> {
        let listed = || match call.first() {
            Some(list) if list.is_list() => list.clone(),
            first => Value::list(first),
        };
        let command = match (call.owner, call.name) {
            (owner, "new") if split_last(owner).1 == "Command" => listed(),
            (COMMAND, "arg" | "args" | "raw_arg") => callee.value.plus(&listed()),
            (COMMAND, _) => callee.value.clone(),
            _ => return None,
        }
        .named(&[COMMAND]);
        if rules::of_program(&callee.value).is_none() {
            self.report(node, rules::of_program(&command));
        }
        if let Some(owner) = owner_node(callee) {
            self.assign(owner, command.clone());
        }
        Some(command)
    }

    fn apply_effects(&mut self, call: &Call<'_, 'a>, callee: &Part<'a>) {
        let addition = match (call.name, call.first()) {
            ("append" | "push", Some(item))
                if self.family != Family::Rust || callee.value.is_list() =>
            {
                Value::list([item])
            }
            ("extend" | "push" | "push_str" | "add" | "update", Some(more)) => more.clone(),
            ("isdigit" | "isalnum" | "isalpha" | "isidentifier" | "isnumeric" | "isdecimal", _) => {
                let owner = Value::from(callee.value.risk);
                return owner_node(callee).into_iter().for_each(|it| self.vet(it, &owner));
            }
            ("read_line", _) if callee.value.risk == Risk::Input => {
                let buffer =
                    call.arguments.first().and_then(|it| it.node.child_by_field_name("value"));
                return buffer.into_iter().for_each(|it| self.assign(it, Risk::Input.into()));
            }
            (name, _) if is_test(name) => {
                for tested in call.arguments {
                    let lent = (tested.kind == Kind::Reference).then(|| tested.node.named_child(0));
                    self.vet(lent.flatten().unwrap_or(tested.node), &tested.value);
                }
                return;
            }
            _ => return,
        };
        // Any other owner may be an object of some other kind, and keeps what it is.
        if let (Some(owner), true) = (owner_node(callee), callee.value.sketch.is_some()) {
            self.assign(owner, callee.value.plus(&addition));
        }
    }
}

fn owner_node<'a>(callee: &Part<'a>) -> Option<Node<'a>> {
    (callee.kind == Kind::Member).then(|| callee.node.child(0)).flatten()
}

fn is_test(name: &str) -> bool {
    matches!(name, "includes" | "has" | "contains" | "test" | "match" | "fullmatch" | "is_match")
        || matches!(name, "isInteger" | "isNaN")
        || origins::of_helper(name) == Some(Risk::Vetted)
}

/// `owner` has the risk and the sketch of a method's owner.
fn result(call: &Call, owner: &Value) -> Value {
    let first = || call.first().cloned().unwrap_or_default();
    let same = || Value { path: None, ..owner.clone() };
    let of_arguments = Risk::of_all(values(call.arguments));
    if let Some(risk) = origins::of_call(call.path) {
        return risk.into();
    }
    match (split_last(call.owner).1, call.name) {
        ("", "require" | "import" | "__import__") | ("importlib", "import_module") => {
            origins::module(first().sketch())
        }
        (_, "promisify" | "__importDefault" | "__importStar") => first(),
        ("String" | "Vec", "new" | "with_capacity") => Value::literal(""),
        ("", "str" | "String" | "list" | "tuple" | "sorted" | "Some" | "Ok")
        | ("String", "from")
        | (_, "dedent" | "SQL" | "AssertSqlSafe") => Value { path: None, ..first() },
        (_, "text") if !call.arguments.is_empty() => Value { path: None, ..first() },
        ("path" | "ntpath" | "posixpath", _) | (_, "Path") => of_arguments.into(),
        ("util", "format") => format::with_percents(
            &first(),
            &format::arguments(call.arguments.get(1..).unwrap_or(&[])),
        ),
        (_, "format") if call.family == Family::Python => {
            format::with_braces(owner, &format::arguments(call.arguments), |_| None)
        }
        (_, "join") if call.family == Family::Python => joined(&first(), owner),
        (_, "join") if owner.is_list() => joined(owner, &first()),
        (_, "join" | "concat") => owner.plus(&Value::strung(values(call.arguments), None)),
        (_, "map" | "fill") if call.family != Family::Python => Value::list([&first()]),
        (_, "parse") if call.family == Family::Rust => Value::default(),
        // Perhaps it strips or escapes what is dangerous.
        (_, "replace" | "replaceAll") if owner.sketch.is_none() => same().vetted(),
        (_, "replace" | "replaceAll") => Value { risk: owner.risk.max(of_arguments), ..same() },
        (_, name) if keeps_text(name) => same(),
        (_, name) if decodes(name) && of_arguments == Risk::Input => Risk::Input.into(),
        _ if owner.risk == Risk::Input => Risk::Input.into(),
        (_, "get" | "keys" | "values" | "items" | "split" | "display") => owner.risk.into(),
        _ => Risk::Unknown.into(),
    }
}

fn joined(list: &Value, separator: &Value) -> Value {
    let separator = Some(separator.sketch()).filter(|it| it.len() <= MAX_SEPARATOR_BYTES);
    let items = list.as_part().trim_end_matches(ITEM_END);
    Value::sketched(list.risk, &items.replace(ITEM_END, separator.unwrap_or(" ")))
}

fn keeps_text(name: &str) -> bool {
    matches!(name, "strip" | "lstrip" | "rstrip" | "lower" | "upper" | "encode" | "decode" | "trim")
        || matches!(
            name,
            "toString" | "toLowerCase" | "toUpperCase" | "repeat" | "slice" | "filter"
        )
        || matches!(
            name,
            "to_string" | "to_owned" | "into" | "as_str" | "as_ref" | "clone" | "iter"
        )
        || matches!(name, "unwrap" | "expect" | "collect" | "trim_end" | "trim_end_matches")
}

fn decodes(name: &str) -> bool {
    matches!(
        name,
        "b64decode" | "urlsafe_b64decode" | "unquote" | "decompress" | "BytesIO" | "loads"
    ) || matches!(name, "atob" | "decodeURIComponent" | "decodeURI" | "URLSearchParams" | "parse")
        || matches!(name, "from" | "bytes" | "fromhex" | "compile")
}
