//! The methods of strings, collections, paths and promises.

use super::Interpreter;
use super::calls::Arguments;
use super::expressions::PATH_OBJECT;
use super::library::every_or_some;
use super::objects::Object;
use super::text::{affix_test, pattern_test, replacement_removes};
use super::value::{Checks, Shape, Value, add_taints};
use crate::taint::kinds::Kinds;

/// These methods change text so little that validating their result also validates the original.
const CHECK_PRESERVING_METHODS: [&str; 22] = [
    "strip",
    "lstrip",
    "rstrip",
    "lower",
    "upper",
    "casefold",
    "encode",
    "decode",
    "trim",
    "trimStart",
    "trimEnd",
    "toLowerCase",
    "toUpperCase",
    "toString",
    "normalize",
    "copy",
    "geturl",
    "as_posix",
    "absolute",
    "expanduser",
    "with_suffix",
    "valueOf",
];
const CHARACTER_TESTS: [&str; 6] =
    ["isdigit", "isalnum", "isalpha", "isidentifier", "isnumeric", "isdecimal"];
/// These methods return a result that contains none of the text.
const HARMLESS_METHODS: [&str; 12] = [
    "count",
    "exists",
    "is_file",
    "is_dir",
    "is_absolute",
    "hex",
    "hexdigest",
    "toFixed",
    "charCodeAt",
    "localeCompare",
    "stat",
    "translate",
];

impl Interpreter<'_> {
    /// Evaluates a method of a string, a collection, a path or a promise. Returns `None` for any
    /// other method, or if the receiver may be an object of some library, whose method of that name
    /// could do anything.
    pub(super) fn method_of_value(
        &mut self,
        receiver: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        (self.test_method(receiver, name, arguments))
            .or_else(|| self.function_method(receiver, name, arguments))
            .or_else(|| self.collection_method(receiver, name, arguments))
            .or_else(|| self.text_method(receiver, name, arguments))
    }

    /// Evaluates methods that test a value, such as `startswith`.
    fn test_method(
        &mut self,
        receiver: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let first = arguments.at(0);
        let if_true = |kinds| Value::implying(Checks::default(), receiver.checked_for(kinds));
        Some(match name {
            "includes" | "has" | "indexOf" | "hasOwnProperty" | "issuperset" => {
                self.membership(&first, receiver)
            }
            "issubset" => self.membership(receiver, &first),
            "difference" => self.membership(receiver, &first).negated(),
            "startswith" | "startsWith" | "endswith" | "endsWith" => {
                affix_test(receiver, &self.item_or_self(&first), name.starts_with("start"))
            }
            "match" | "search" if !self.is_python() => pattern_test(&first, receiver, name),
            "match" | "fullmatch" | "search" | "test" | "exec"
                if first.is_tainted() && !receiver.is_tainted() =>
            {
                let is_pattern = receiver.text().is_some() || !matches!(name, "search" | "exec");
                let method = if name == "match" { "start" } else { name };
                is_pattern.then(|| pattern_test(receiver, &first, method))?
            }
            _ if receiver.taints.is_empty() => return None,
            "find" if self.is_python() => self.membership(&first, receiver),
            "is_relative_to" => if_true(Kinds::PATH.only_if(is_resolved(receiver))),
            _ if CHARACTER_TESTS.contains(&name) => if_true(Kinds::ALL),
            _ => return None,
        })
    }

    fn item_or_self(&mut self, value: &Value) -> Value {
        if self.object_of(value).is_some() { self.item(value) } else { value.clone() }
    }

    /// Evaluates methods that are called on a function, such as `bind`, and methods that take a
    /// callback, such as `map`.
    fn function_method(
        &mut self,
        receiver: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let callback = arguments.at(0);
        if receiver.is_callable() {
            return Some(match name {
                "bind" | "as_view" => receiver.clone(),
                "call" => self.call_value(
                    receiver,
                    Arguments::of(arguments.positional.iter().skip(1).cloned()),
                ),
                // Celery runs a task with `delay`.
                "delay" => self.call_value(receiver, arguments.clone()),
                _ => return None,
            });
        }
        let mut call_with = |values: Vec<Value>| {
            self.run_conditionally(|this| {
                this.call_argument(&Arguments::of([callback.clone()].into_iter().chain(values)), 0)
            })
        };
        match name {
            "then" => return Some(call_with(vec![receiver.clone()])),
            "catch" | "finally" => return Some(receiver.clone()),
            "add_task" | "submit" if callback.is_callable() => {
                return Some(self.call_argument(arguments, 0));
            }
            "run_in_executor" => return Some(self.call_argument(arguments, 1)),
            "on" if receiver.path() == super::routes::REQUEST
                && callback.literal() == Some("data") =>
            {
                let chunk = self.input("<request>.body", Kinds::ALL, Shape::Unknown);
                return Some(self.run_conditionally(|this| {
                    this.call_value(&arguments.at(1), Arguments::of([chunk]))
                }));
            }
            "map" | "flatMap" | "forEach" | "filter" | "find" | "every" | "some" | "reduce" => {}
            _ => return None,
        }
        if !callback.is_callable() && callback.path().is_empty() {
            return None;
        }
        let item = self.item(receiver);
        let values = (name == "reduce").then(|| arguments.at(1)).into_iter().chain([item.clone()]);
        let passed = Arguments::of([callback].into_iter().chain(values));
        let result = self.run_conditionally(|this| this.call_argument(&passed, 0));
        let kept = item.after_checks(&result.checks_if(true).unwrap_or_default());
        Some(match name {
            "map" | "flatMap" => self.new_object(Object::of_any_length(result)),
            "filter" => Value {
                implied_checks: Some([result.checks_if(false), Some(Checks::default())].into()),
                ..self.new_object(Object::of_any_length(kept))
            },
            "find" => {
                Value { implied_checks: every_or_some(&result, false).implied_checks, ..kept }
            }
            "every" | "some" => every_or_some(&result, name == "every"),
            _ => result,
        })
    }

    fn collection_method(
        &mut self,
        receiver: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let (first, second) = (arguments.at(0), arguments.at(1));
        let object = if let Shape::Object(object) = receiver.shape { Some(object) } else { None };
        let is_partly_input = [super::routes::CONTEXT, "<request>.META"].contains(&receiver.path());
        // A leading `?` marks a value of unknown origin, which here may be a lookup table.
        let is_table = name == "get" && first.is_tainted() && receiver.path().starts_with('?');
        if object.is_none() && receiver.taints.is_empty() && !is_partly_input && !is_table {
            return None;
        }
        Some(match (name, object) {
            ("get" | "getlist" | "getAll" | "pop" | "getone", _)
                if !arguments.positional.is_empty() =>
            {
                // Flask converts the value with the function in `type`.
                if arguments.named("type").is_some_and(|convert| convert.path() != "str") {
                    return Some(self.index(receiver, &first).without(Kinds::ALL));
                }
                let found = self.index(receiver, &first);
                match arguments.positional.get(1).or(arguments.named("default")) {
                    Some(default) if default.is_tainted() || !found.is_tainted() => {
                        self.either([found, default.clone()])
                    }
                    _ => found,
                }
            }
            ("set" | "setdefault", _) => {
                self.set_item(receiver, &first, second.clone());
                second
            }
            _ if is_partly_input => return None,
            ("append" | "push" | "add" | "unshift" | "insert" | "write", Some(object)) => {
                for value in &arguments.positional {
                    let value = self.with_flow_step(value.clone());
                    self.objects[object].push(value);
                }
                Value::default()
            }
            ("extend" | "update", Some(object)) => {
                let mut changed = self.objects[object].clone();
                arguments.all().for_each(|more| self.copy_into(&mut changed, more));
                arguments
                    .named
                    .iter()
                    .for_each(|(key, value)| changed.set(key.clone(), value.clone()));
                self.objects[object] = changed;
                Value::default()
            }
            ("keys", _) => {
                let keys = self.keys(receiver);
                Value { implied_checks: receiver.implied_checks.clone(), ..self.new_list([keys]) }
            }
            ("values" | "items" | "entries", _) => {
                let value =
                    if object.is_some() { self.item(receiver) } else { receiver.part("values") };
                let key = self.keys(receiver);
                let item = if name == "values" { value } else { self.new_list([key, value]) };
                self.new_list([item])
            }
            ("pop" | "shift" | "at", Some(_)) => self.item(receiver),
            ("concat", Some(_)) => self.sum(&[receiver.clone(), first]),
            ("slice" | "sort" | "reverse" | "flat" | "copy", Some(_))
            | ("dict" | "to_dict" | "model_dump" | "toJSON", _) => receiver.clone(),
            _ => return None,
        })
    }

    fn text_method(
        &mut self,
        receiver: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let (first, second) = (arguments.at(0), arguments.at(1));
        let is_path = receiver.path() == PATH_OBJECT;
        let is_plain = receiver.path().is_empty() && self.object_of(receiver).is_none();
        let mut same = Value { implied_checks: None, ..receiver.clone() };
        Some(match name {
            "join" if self.is_python() && is_plain => self.joined(&first, receiver),
            "join" if !self.is_python() && receiver.path().is_empty() => {
                self.joined(receiver, &first)
            }
            "format" | "format_map" | "substitute" | "safe_substitute"
                if self.is_python() && (is_plain || receiver.path().starts_with('?')) =>
            {
                self.with_braces(receiver, arguments)
            }
            "sub" => {
                let removed = replacement_removes(receiver, true);
                Value::tainted(second.shape, second.taints).without(removed)
            }
            "replace" | "replaceAll" if is_plain || second.is_tainted() => {
                let replaces_all = self.is_python() || name == "replaceAll";
                let replaced = same.without(replacement_removes(&first, replaces_all));
                if second.is_tainted() { self.sum(&[replaced, second]) } else { replaced }
            }
            "concat" if is_plain => self.sum(&[&[same], &arguments.positional[..]].concat()),
            "joinpath" | "with_name" => {
                arguments.all().for_each(|part| add_taints(&mut same.taints, part.taints.clone()));
                Value { shape: Shape::External(PATH_OBJECT.into()), ..same }
            }
            "resolve" if is_path => {
                same.taints.iter_mut().for_each(|taint| taint.is_resolved = true);
                same
            }
            "relative_to" => {
                self.path.checks.extend(&same.checked_for(Kinds::PATH.only_if(is_resolved(&same))));
                same.after_checks(&self.path.checks)
            }
            _ if CHECK_PRESERVING_METHODS.contains(&name) && (is_plain || is_path) => same,
            _ if receiver.taints.is_empty() => return None,
            // A file's content is not controlled by whoever chose its path.
            _ if HARMLESS_METHODS.contains(&name) || is_path => Value::default(),
            // This is how code takes the extension or the last name of a path.
            "split" | "rsplit" | "rpartition" if matches!(first.literal(), Some("." | "/")) => {
                receiver.part(name).without(Kinds::PATH)
            }
            _ => {
                Value { shape: same.shape.clone(), ..receiver.part(name) }.with_unknown_truthiness()
            }
        })
    }
}

impl Value {
    /// Forgets whether the value is truthy, because a substring may be empty. What is known about
    /// the string's text is kept.
    fn with_unknown_truthiness(self) -> Self {
        let implied_checks = [Some(Checks::default()), Some(Checks::default())];
        let shape = if self.text().is_some() { self.shape } else { Shape::Unknown };
        Self { shape, taints: self.taints, implied_checks: Some(implied_checks.into()) }
    }
}

pub fn is_resolved(path: &Value) -> bool {
    path.taints.iter().all(|taint| taint.is_resolved)
}
