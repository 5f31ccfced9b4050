//! Calls of code outside the project, as the catalogue describes them.

use super::Interpreter;
use super::branches::Exit;
use super::calls::Arguments;
use super::expressions::PATH_OBJECT;
use super::objects::Object;
use super::routes::{NEXT, URL};
use super::value::{Checks, Shape, Value, add_taints};
use crate::taint::catalogue::{Effect, words};
use crate::taint::kinds::Kinds;

/// The name by which the catalogue refers to any tainted value, as the owner of a method.
const INPUT: &str = "<input>";

impl Interpreter<'_> {
    /// Evaluates a call of code outside the project. `name` is the last name in the callee's
    /// expression.
    pub(super) fn call_library(
        &mut self,
        receiver: Option<&Value>,
        callee: &Value,
        name: &str,
        arguments: Arguments,
    ) -> Value {
        let called = qualified(receiver, callee, name);
        let (path, mut result) = (called.path(), None);
        for effect in self.catalogue().effects(path) {
            match effect {
                Effect::Sink(sink) => self.check_call(sink, path, receiver, &arguments),
                _ if result.is_none() => result = self.apply(effect, path, &arguments),
                _ => {}
            }
        }
        let result = result
            .or_else(|| self.schema_call(receiver, path, name, &arguments))
            .or_else(|| self.standard_function(path, &arguments))
            .or_else(|| self.method_of_value(receiver?, name, &arguments));
        result.unwrap_or_else(|| self.unknown_call(path, name, receiver.is_some(), arguments))
    }

    fn apply(&mut self, effect: Effect, path: &str, arguments: &Arguments) -> Option<Value> {
        let first = arguments.all().next().cloned().unwrap_or_default();
        let name = path.rsplit('.').next().unwrap_or(path);
        let mut taints = Vec::new();
        arguments.all().for_each(|argument| add_taints(&mut taints, self.contents(argument)));
        let is_text = first.text().is_some() && !matches!(name, "join" | "resolve");
        let shape = if is_text { first.shape.clone() } else { Shape::Unknown };
        let mut passed = Value::tainted(shape, taints);
        Some(match effect {
            Effect::Source(kinds) => {
                let input = self.input(path, kinds, Shape::Input);
                let key = arguments.positional.iter().find_map(Value::literal);
                match (self.stored.get(path), key) {
                    (Some(stored), _) => stored.clone(),
                    (_, Some(key)) => self.member(&input, key),
                    _ => input,
                }
            }
            Effect::Pass if name == "URL" && is_own_url(&first) => Value::external("", URL),
            Effect::Pass if name == "parse" && is_own_url(&first) => Value::external("", URL),
            // Only the first argument is the URL.
            Effect::Pass if name == "Request" => {
                Value::tainted(passed.shape, self.contents(&first))
            }
            Effect::Pass if passed.taints.is_empty() || matches!(name, "freeze" | "all") => {
                Value { implied_checks: None, ..first }
            }
            Effect::Pass => passed,
            Effect::Part => passed.part(name).without(Kinds::PATH.only_if(name == "extname")),
            Effect::Render => self.concatenated(&[passed]),
            Effect::Parse => match first.shape {
                Shape::Object(_) if name != "URLSearchParams" => first,
                Shape::Object(_) => passed.without(Kinds::ALL),
                _ if passed.taints.is_empty() || !arguments.named.is_empty() => {
                    let is_list = !matches!(name, "dict" | "Map" | "loads" | "parse");
                    let mut object =
                        Object { is_list, fields: arguments.named.clone(), ..Object::default() };
                    object.unnamed = self.contents(&arguments.at(0));
                    self.new_object(object)
                }
                _ => Value { shape: Shape::Input, ..passed },
            },
            Effect::Resolve => {
                passed.taints.iter_mut().for_each(|taint| taint.is_resolved = true);
                passed
            }
            Effect::Pathlib => Value { shape: Shape::External(PATH_OBJECT.into()), ..passed },
            // JSON is not sent as HTML unless it is made part of a page.
            Effect::Clean(kinds) if matches!(name, "dumps" | "stringify") => {
                Value { shape: Shape::Input, ..passed.without(kinds) }
            }
            // With no `safe` characters, not even a slash gets through.
            Effect::Clean(_)
                if name == "quote"
                    && arguments.named("safe").and_then(Value::literal) == Some("") =>
            {
                Value::default()
            }
            Effect::Clean(kinds) => passed.without(kinds),
            Effect::Validate(kinds) => {
                self.path.checks.extend(&first.checked_for(kinds));
                Value::tainted(Shape::Unknown, first.taints).without(kinds)
            }
            Effect::Test(kinds) => Value::implying(Checks::default(), first.checked_for(kinds)),
            Effect::End => {
                self.path.exit = Some(Exit::Function).filter(|_| self.watched.is_empty());
                Value::default()
            }
            Effect::Sink(_) | Effect::Route => return None,
        })
    }

    /// Evaluates the built-in and standard functions whose effect the catalogue cannot express.
    fn standard_function(&mut self, path: &str, arguments: &Arguments) -> Option<Value> {
        let (first, second) = (arguments.at(0), arguments.at(1));
        Some(match path {
            NEXT if arguments.positional.is_empty() => {
                let checks = self.path.checks.clone();
                self.checks_at_next =
                    self.checks_at_next.take().into_iter().chain([checks]).reduce(Checks::common);
                Value::default()
            }
            "yield" => {
                let items = self.new_list([first]);
                self.frame.returns.push((items, self.path.checks.clone()));
                Value::default()
            }
            "bool" | "Boolean" | "len" => first.negated().negated(),
            "Number" | "parseInt" | "parseFloat" | "Number.parseInt" | "Number.parseFloat" => {
                Value::tainted(Shape::Unknown, first.taints).without(Kinds::ALL)
            }
            "isNaN" | "Number.isNaN" => {
                Value::implying(first.checked_for(Kinds::ALL), Checks::default())
            }
            "all" | "any" => {
                let item = self
                    .object_of(&first)
                    .and_then(|list| list.get("*").or(list.get("0")))
                    .cloned();
                every_or_some(&item.unwrap_or_default(), path == "all")
            }
            "getattr" => self.index(&first, &second),
            "Object.hasOwn" | "Object.prototype.hasOwnProperty.call" | "hasattr" => {
                self.membership(&second, &first)
            }
            "Object.keys" => self.method_of_value(&first, "keys", arguments)?,
            "Object.values" => self.method_of_value(&first, "values", arguments)?,
            "Object.entries" => self.method_of_value(&first, "items", arguments)?,
            "Object.assign" => {
                self.method_of_value(&first, "update", arguments);
                first
            }
            "enumerate" | "zip" => {
                let items = Vec::from_iter(arguments.positional.iter().map(|list| self.item(list)));
                let count = (path == "enumerate").then(Value::default);
                let tuple = self.new_list(count.into_iter().chain(items));
                self.new_list([tuple])
            }
            "map" | "filter" => self.method_of_value(&second, path, &Arguments::of([first]))?,
            "Promise" => {
                // What the executor passes to `resolve` is stored under this name.
                const RESOLVE: &str = "<resolve>";
                self.run_conditionally(|this| {
                    this.call_value(&first, Arguments::of([Value::external("", RESOLVE)]))
                });
                self.stored.remove(RESOLVE).unwrap_or_default()
            }
            "<resolve>" => {
                self.stored.insert(path.into(), first);
                Value::default()
            }
            "re.match" | "re.fullmatch" | "re.search" | "re.sub" => {
                let rest = Arguments::of(arguments.positional.iter().skip(1).cloned());
                self.method_of_value(&first, &path["re.".len()..], &rest)?
            }
            "util.format" => {
                let values = self.new_list(arguments.positional.iter().skip(1).cloned());
                self.with_percents(&first, &values)
            }
            "asyncio.to_thread"
            | "starlette.concurrency.run_in_threadpool"
            | "fastapi.concurrency.run_in_threadpool" => self.call_argument(arguments, 0),
            "threading.Thread" | "multiprocessing.Process" => {
                let values = self.object_of(arguments.named("args")?)?.fields.iter();
                let values = Arguments::of(values.map(|(_, value)| value.clone()));
                self.call_value(arguments.named("target")?, values)
            }
            _ => return None,
        })
    }

    /// Calls the argument at `position` with the arguments after it.
    pub(super) fn call_argument(&mut self, arguments: &Arguments, position: usize) -> Value {
        let positional = arguments.positional.iter().skip(position + 1).cloned().collect();
        let rest = Arguments { positional, ..arguments.clone() };
        let function = arguments.at(position);
        match function.is_callable() {
            true => self.call_value(&function, rest),
            false => self.call_library(None, &function, "", rest),
        }
    }

    fn unknown_call(
        &mut self,
        path: &str,
        name: &str,
        is_method: bool,
        arguments: Arguments,
    ) -> Value {
        let is_of_unknown_object = is_method && (path.starts_with('?') || path.starts_with('<'));
        let is_listed = self.catalogue().effects(path).next().is_some();
        if is_of_unknown_object
            && !is_listed
            && !path.starts_with("<response>")
            && let Some(result) = self.call_by_name(name, &arguments)
        {
            return result;
        }
        let first = arguments.at(0);
        if matches!(first.shape, Shape::Functions(_)) && !is_method {
            // A wrapper, such as `asyncHandler` or `cache`.
            if !matches!(name, "setTimeout" | "setImmediate" | "useEffect") {
                return first;
            }
        }
        for callback in arguments.all() {
            if let Shape::Functions(functions) = &callback.shape
                && functions[0].definition.function().is_nested
                && !self.is_looking_up
            {
                let guessed = self.guessed_arguments(&functions[0].definition);
                self.run_conditionally(|this| this.call_value(callback, guessed));
            }
        }
        if first.is_tainted() && is_named_as_test(name) {
            return Value::implying(Checks::default(), first.checked_for(Kinds::ALL));
        }
        let call = if arguments.named("autoescape").is_some() { "(autoescape)" } else { "()" };
        Value::external("", &[path, call].concat())
    }
}

/// The result of `every` or `some`, from that of the test of one item.
pub fn every_or_some(test: &Value, is_every: bool) -> Value {
    // `ALLOWED.some(a => a === input)` proves something when true, and `parts.some(isBad)` when
    // false.
    let checks_if = |truth| test.checks_if(truth).unwrap_or_default();
    Value::implying(if is_every { Checks::default() } else { checks_if(false) }, checks_if(true))
}

/// An external value with the callee's qualified name, by which the catalogue is searched.
pub fn qualified(receiver: Option<&Value>, callee: &Value, name: &str) -> Value {
    let of_source = callee.taints.first().filter(|_| matches!(callee.shape, Shape::Input));
    match receiver.map(|receiver| (receiver, &receiver.shape)) {
        Some((_, Shape::External(owner))) => Value::external(owner, name),
        Some((receiver, _)) if !receiver.taints.is_empty() => Value::external(INPUT, name),
        _ if !callee.path().is_empty() => callee.clone(),
        Some(_) => Value::external("?", name),
        // An imported function that is a source, such as `cookies`.
        None => Value::external("", of_source.map_or("?", |taint| &taint.origin)),
    }
}

/// Whether it is the URL of the request itself, whose host the sender does not choose.
fn is_own_url(value: &Value) -> bool {
    matches!(&value.taints[..], [only] if only.origin.ends_with(".url") && (only.kinds & Kinds::URL).is_empty())
}

/// Whether the name is like `is_safe` or `isValid`. A test whose code cannot be seen is believed to
/// do what its name says.
fn is_named_as_test(name: &str) -> bool {
    let name = name.to_lowercase();
    words(&name).any(|word| {
        word.starts_with("is")
            && ["safe", "valid", "allowed"].iter().any(|sign| word.contains(sign))
    })
}
