//! The value that a call returns, and its effect on the method's receiver, which is called `owner`
//! here.

use tree_sitter::Node;

use super::kinds::{Family, Field, NodeKind};
use super::rules::{self, Call};
use super::value::{ITEM_END, Taint, Value, split_last};
use super::walk::{Analyzer, EvaluatedNode, values};
use super::{format, origins};

const MAX_SEPARATOR_BYTES: usize = 16;
/// The [`Value::path`] of a Rust `Command`. Its skeleton lists the program and its arguments.
const COMMAND: &str = "Command()";

impl<'a> Analyzer<'a> {
    pub fn call(&mut self, node: Node<'a>, parts: &[EvaluatedNode<'a>]) -> Value {
        let [callee, arguments @ ..] = parts else { return Value::default() };
        let (owner, name) = split_last(callee.value.path());
        if let ([template], Family::Script) = (arguments, self.family)
            && template.kind == NodeKind::String
            && template.node.end_byte() == node.end_byte()
        {
            // A tagged template receives its values separately from its text.
            return if owner == "String" { template.value.clone() } else { Value::default() };
        }
        let (path, source) = (callee.value.path(), self.source(node));
        let call = Call { family: self.family, path, owner, name, arguments, source };
        self.report(node, rules::of_call(&call));
        for argument in arguments.iter().filter(|argument| argument.field == Field::Arguments) {
            let fault =
                argument.key.and_then(|key| rules::of_setting(call.path, key, &argument.value, ""));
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

    /// Evaluates and checks a call that builds a Rust `Command`. Returns `None` for any other call.
    fn command(
        &mut self,
        node: Node<'a>,
        call: &Call,
        callee: &EvaluatedNode<'a>,
    ) -> Option<Value> {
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

    fn apply_effects(&mut self, call: &Call<'_, 'a>, callee: &EvaluatedNode<'a>) {
        let addition = match (call.name, call.first()) {
            ("append" | "push", Some(item))
                if self.family != Family::Rust || callee.value.is_list() =>
            {
                Value::list([item])
            }
            ("extend" | "push" | "push_str" | "add" | "update", Some(more)) => more.clone(),
            ("isdigit" | "isalnum" | "isalpha" | "isidentifier" | "isnumeric" | "isdecimal", _) => {
                let owner = Value::from(callee.value.taint);
                return owner_node(callee)
                    .into_iter()
                    .for_each(|node| self.mark_checked(node, &owner));
            }
            ("read_line", _) if callee.value.taint == Taint::Input => {
                let buffer = call
                    .arguments
                    .first()
                    .and_then(|argument| argument.node.child_by_field_name("value"));
                return buffer.into_iter().for_each(|node| self.assign(node, Taint::Input.into()));
            }
            (name, _) if is_test(name) => {
                for tested in call.arguments {
                    let borrowed =
                        (tested.kind == NodeKind::Reference).then(|| tested.node.named_child(0));
                    self.mark_checked(borrowed.flatten().unwrap_or(tested.node), &tested.value);
                }
                return;
            }
            _ => return,
        };
        // A receiver without a skeleton may be some other kind of object, so its value is left
        // unchanged.
        if let (Some(owner), true) = (owner_node(callee), callee.value.skeleton.is_some()) {
            self.assign(owner, callee.value.plus(&addition));
        }
    }
}

fn owner_node<'a>(callee: &EvaluatedNode<'a>) -> Option<Node<'a>> {
    (callee.kind == NodeKind::Member).then(|| callee.node.child(0)).flatten()
}

/// Whether a function of this name validates its arguments.
fn is_test(name: &str) -> bool {
    matches!(name, "includes" | "has" | "contains" | "test" | "match" | "fullmatch" | "is_match")
        || matches!(name, "isInteger" | "isNaN")
        || origins::of_helper(name) == Some(Taint::Checked)
}

/// The value that a call returns. `owner` has the taint and the skeleton of the method's receiver.
fn result(call: &Call, owner: &Value) -> Value {
    let first = || call.first().cloned().unwrap_or_default();
    let same = || Value { path: None, ..owner.clone() };
    let of_arguments = Taint::of_all(values(call.arguments));
    if let Some(taint) = origins::of_call(call.path) {
        return taint.into();
    }
    match (split_last(call.owner).1, call.name) {
        ("", "require" | "import" | "__import__") | ("importlib", "import_module") => {
            origins::module(first().skeleton())
        }
        (_, "promisify" | "__importDefault" | "__importStar") => first(),
        ("String" | "Vec", "new" | "with_capacity") => Value::literal(""),
        ("", "str" | "String" | "list" | "tuple" | "sorted" | "Some" | "Ok")
        | ("String", "from")
        | (_, "dedent" | "SQL" | "AssertSqlSafe") => Value { path: None, ..first() },
        (_, "text") if !call.arguments.is_empty() => Value { path: None, ..first() },
        ("path" | "ntpath" | "posixpath", _) | (_, "Path") => of_arguments.into(),
        ("util", "format") | ("fmt", "Sprintf") => format::with_percents(
            &first(),
            &format::arguments(call.arguments.get(1..).unwrap_or(&[])),
        ),
        ("strings", "Join") => {
            joined(&first(), &values(call.arguments).nth(1).cloned().unwrap_or_default())
        }
        ("strings", "TrimSpace" | "ToLower" | "ToUpper") => Value { path: None, ..first() },
        (_, "format") if call.family == Family::Python => {
            format::with_braces(owner, &format::arguments(call.arguments), |_| None)
        }
        (_, "join") if call.family == Family::Python => joined(&first(), owner),
        (_, "join") if owner.is_list() => joined(owner, &first()),
        (_, "join" | "concat") => owner.plus(&Value::concatenated(values(call.arguments), None)),
        (_, "map" | "fill") if call.family != Family::Python => Value::list([&first()]),
        (_, "parse") if call.family == Family::Rust => Value::default(),
        // The replacement may strip or escape whatever is dangerous.
        (_, "replace" | "replaceAll") if owner.skeleton.is_none() => same().checked(),
        (_, "replace" | "replaceAll") => Value { taint: owner.taint.max(of_arguments), ..same() },
        (_, name) if keeps_text(name) => same(),
        (_, name) if decodes(name) && of_arguments == Taint::Input => Taint::Input.into(),
        _ if owner.taint == Taint::Input => Taint::Input.into(),
        (_, "get" | "keys" | "values" | "items" | "split" | "display") => owner.taint.into(),
        _ => Taint::Unknown.into(),
    }
}

fn joined(list: &Value, separator: &Value) -> Value {
    let separator = Some(separator.skeleton()).filter(|text| text.len() <= MAX_SEPARATOR_BYTES);
    let items = list.as_part().trim_end_matches(ITEM_END);
    Value::from_skeleton(list.taint, &items.replace(ITEM_END, separator.unwrap_or(" ")))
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
