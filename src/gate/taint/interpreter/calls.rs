//! Calls of the project's own functions and classes.

use super::branches::Exit;
use super::names::Scope;
use super::objects::Object;
use super::value::{Checks, Closure, Definition, Shape, Value, add_taints};
use super::{Frame, Interpreter};
use crate::program::{Call, Entry, Expr, Key, Name, Parameter, ParameterKind};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Name, Value)>,
    /// Input that is spread over the remaining parameters, as in `f(**body)`.
    pub spread: Value,
}

const MAX_CALL_DEPTH: usize = 14;
/// The most calls in a row that are followed without input among their arguments. Such a call
/// matters only if it returns input, or an object that later receives input.
const MAX_CALLS_WITHOUT_INPUT: usize = 3;

impl Arguments {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: positional.into_iter().collect(), ..Self::default() }
    }

    pub fn at(&self, position: usize) -> Value {
        self.positional.get(position).cloned().unwrap_or_default()
    }

    pub fn named(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(known, _)| &**known == name).map(|(_, value)| value)
    }

    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.positional
            .iter()
            .chain(self.named.iter().map(|(_, value)| value))
            .chain([&self.spread])
    }
}

impl Interpreter<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Value {
        if self.is_unrelated_route(call) {
            return Value::default();
        }
        let (receiver, callee) = match &call.callee {
            Expr::Name(name) if &**name == "super" => (None, self.base_class_member("constructor")),
            Expr::Member(owner, name, _) if is_super(owner) => (None, self.base_class_member(name)),
            Expr::Member(owner, name, _) => {
                if matches!(&**name, "append" | "push") {
                    self.note_non_empty(owner);
                }
                let flows = self.found.flows.len();
                let receiver = self.evaluate(owner);
                // `Markup(text).striptags()` only borrows a method, and sends nothing.
                if matches!(&**name, "striptags" | "unescape") {
                    self.found.flows.truncate(flows);
                }
                self.frame.line = call.line;
                let callee = self.member(&receiver, name);
                (Some(receiver), callee)
            }
            callee => (None, self.evaluate(callee)),
        };
        let checks = self.path.checks.clone();
        let arguments = self.arguments(&call.arguments);
        self.frame.line = call.line;
        let callee = match &callee.shape {
            Shape::Module(module) => self.member_of_module(module, "default"),
            Shape::Object(_) if self.is_python() => self.member(&callee, "__call__"),
            _ => callee,
        };
        self.note_use(&callee, Some(call));
        if callee.is_callable() {
            return self.call_value(&callee, arguments);
        }
        let name = call.callee.last_name();
        if self.register_route(receiver.as_ref(), &callee, name, &arguments) {
            // The validators among its arguments apply to this route alone.
            self.path.checks = checks;
            return receiver.unwrap_or_default();
        }
        self.call_library(receiver.as_ref(), &callee, name, arguments)
    }

    pub(super) fn arguments(&mut self, entries: &[Entry]) -> Arguments {
        let mut arguments = Arguments::default();
        for Entry { key, value } in entries {
            let value = self.evaluate(value);
            match (key, self.object_of(&value)) {
                (Key::Named(name), _) => arguments.named.push((name.clone(), value)),
                (Key::Spread, Some(Object { is_list, fields, unnamed, .. })) => {
                    add_taints(&mut arguments.spread.taints, unnamed.clone());
                    match is_list {
                        true => {
                            arguments.positional.extend(fields.iter().map(|(_, item)| item.clone()))
                        }
                        false => arguments.named.extend(fields.clone()),
                    }
                }
                (Key::Spread, None) => add_taints(&mut arguments.spread.taints, value.taints),
                _ => arguments.positional.push(value),
            }
        }
        arguments
    }

    fn base_class_member(&mut self, name: &str) -> Value {
        let Some(method) = self.frame.function.clone() else { return Value::default() };
        let function = method.function();
        let receiver = function.parameters.first().filter(|_| function.takes_receiver);
        let receiver = receiver.map_or("this".into(), |first| first.declaration.name.clone());
        let receiver = self.look_up(&receiver).shape;
        let class = function.class.map(|class| method.with_index(class));
        class.and_then(|class| self.inherited(&class, name, &receiver, 4)).unwrap_or_default()
    }

    /// Calls a function or a class of the project. For any other value it does nothing.
    pub(super) fn call_value(&mut self, callee: &Value, arguments: Arguments) -> Value {
        match &callee.shape {
            Shape::Class(class)
                if arguments.all().count() == 1 && !arguments.spread.is_tainted() =>
            {
                self.unbuilt_instance(class.clone())
            }
            Shape::Class(class) => self.construct(class, arguments),
            Shape::Functions(functions) => match &functions[..] {
                [only] => self.call_function(only, arguments),
                several => {
                    let outcomes = several.iter().map(|function| {
                        self.branch(&Checks::default(), |this| {
                            this.call_function(function, arguments.clone())
                        })
                    });
                    let outcomes = outcomes.collect();
                    self.join(outcomes)
                }
            },
            _ => Value::default(),
        }
    }

    pub(super) fn construct(&mut self, class: &Definition, arguments: Arguments) -> Value {
        let instance = self.new_object(Object { class: Some(class.clone()), ..Object::default() });
        self.build(&instance, class, arguments);
        instance
    }

    /// Runs the class's constructor on `instance`, or fills its fields if it has none.
    pub(super) fn build(&mut self, instance: &Value, class: &Definition, arguments: Arguments) {
        let name = if self.is_python() { "__init__" } else { "constructor" };
        match self.method(class, name, &instance.shape) {
            Some(constructor) => _ = self.call_value(&constructor, arguments),
            None => self.fill_fields(instance, class, arguments),
        }
    }

    fn call_function(&mut self, closure: &Closure, arguments: Arguments) -> Value {
        let returns = self.returns_of(closure, arguments);
        let result = self.merge(returns);
        self.with_flow_step(result)
    }

    /// Runs a function, and returns each value that it may return, with the checks on the way to
    /// it.
    pub(super) fn returns_of(
        &mut self,
        closure: &Closure,
        arguments: Arguments,
    ) -> Vec<(Value, Checks)> {
        let Closure { definition, receiver } = closure;
        let (function, id) = (definition.function(), definition.id());
        let receiver = receiver.clone().map(Value::from);
        let may_see_input = function.is_nested
            || arguments.all().chain(&receiver).any(|value| self.is_of_interest(value));
        let calls_without_input =
            if may_see_input { 0 } else { self.frame.calls_without_input + 1 };
        let is_first = self.stack.is_empty() && !self.is_looking_up;
        let is_pointless = calls_without_input > MAX_CALLS_WITHOUT_INPUT
            || !may_see_input && self.uninteresting_functions.contains(&id);
        let is_too_deep = self.stack.len() >= MAX_CALL_DEPTH || self.stack.contains(&id);
        // Renew the step limit, so that one costly call cannot hide a flow through the next call.
        if may_see_input && self.stack.len() <= 2 && !self.is_looking_up {
            self.renew_steps();
        }
        if is_too_deep || !is_first && (is_pointless || self.steps >= self.step_limit) {
            return Vec::new();
        }
        if may_see_input {
            self.called.insert(id);
        }
        if !self.stack.is_empty() || !self.is_guessing {
            self.has_caller.insert(id);
        }
        let arguments = Arguments {
            positional: arguments
                .positional
                .into_iter()
                .map(|value| self.with_flow_step(value))
                .collect(),
            named: arguments
                .named
                .into_iter()
                .map(|(name, value)| (name, self.with_flow_step(value)))
                .collect(),
            spread: self.with_flow_step(arguments.spread),
        };
        self.scopes.push(Scope { outer: Some(definition.scope), ..Scope::default() });
        let frame = Frame {
            file: definition.file.clone(),
            function: Some(definition.clone()),
            scope: self.scopes.len() - 1,
            line: function.lines.start,
            calls_without_input,
            returns: Vec::new(),
            entry: self.frame.entry.clone(),
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let (earlier_exit, earlier_checks) = (self.path.exit.take(), self.path.checks.clone());
        self.stack.push(id);
        self.bind_parameters(definition, receiver, arguments);
        self.block(&function.body);
        self.stack.pop();
        let mut returns = std::mem::replace(&mut self.frame, caller).returns;
        if std::mem::replace(&mut self.path.exit, earlier_exit) != Some(Exit::Function) {
            returns.push((Shape::Constant(false).into(), self.path.checks.clone()));
        }
        self.path.checks = earlier_checks;
        self.continue_after(&returns);
        // A method that only raises an error is likely to be abstract.
        if returns.is_empty() && function.class.is_none() && self.watched.is_empty() {
            self.path.exit = Some(Exit::Function);
        }
        let is_uninteresting = |(value, _): &(Value, _)| {
            value.taints.is_empty()
                && (matches!(value.shape, Shape::Unknown) || value.path().starts_with('?'))
        };
        if !may_see_input
            && calls_without_input == 1
            && !returns.is_empty()
            && returns.iter().all(is_uninteresting)
        {
            self.uninteresting_functions.insert(id);
        }
        returns
    }

    /// Whether a value is or contains input or a framework's object, such as the request, or is a
    /// function.
    fn is_of_interest(&self, value: &Value) -> bool {
        let is_input_or_request = |value: &Value| {
            value.is_tainted() || value.path().starts_with('<') || value.path() == "flask.request"
        };
        let contains_input = |object: &Object| {
            let mut fields = object.fields.iter();
            fields.any(|(_, field)| is_input_or_request(field)) || !self.contents(value).is_empty()
        };
        is_input_or_request(value)
            || matches!(value.shape, Shape::Functions(_))
            || self.object_of(value).is_some_and(contains_input)
    }

    fn bind_parameters(
        &mut self,
        definition: &Definition,
        receiver: Option<Value>,
        arguments: Arguments,
    ) {
        let function = definition.function();
        let Arguments { mut positional, mut named, spread } = arguments;
        match receiver.clone() {
            Some(this) if function.takes_receiver => positional.insert(0, this),
            Some(this) => self.set_variable(self.frame.scope, "this".into(), this),
            None => {}
        }
        let mut positional = positional.into_iter();
        for Parameter { declaration, pattern, kind, is_field, .. } in &function.parameters {
            let unnamed = spread.taints.clone();
            let keyword = named.iter().position(|(name, _)| *name == declaration.name);
            let given = match kind {
                ParameterKind::Rest => {
                    let mut list = Object { unnamed, ..Object::list() };
                    positional.by_ref().for_each(|value| list.push(value));
                    Some(self.new_object(list))
                }
                ParameterKind::KeywordRest => {
                    let (fields, keys) = (std::mem::take(&mut named), spread.part("keys").taints);
                    Some(self.new_object(Object { fields, unnamed, keys, ..Object::default() }))
                }
                _ => (keyword.map(|at| named.swap_remove(at).1))
                    .or_else(|| positional.next())
                    .or_else(|| spread.is_tainted().then(|| spread.part(&declaration.name))),
            };
            let is_known = |value: &Value| {
                declaration.class.is_none()
                    || !value.taints.is_empty()
                    || !matches!(value.shape, Shape::Unknown) && !value.path().starts_with('?')
            };
            let value = match (given, &declaration.default) {
                (Some(value), _) if is_known(&value) => value,
                (None, Some(default)) if declaration.class.is_none() => self.evaluate(default),
                _ => self.declared_value(definition, declaration),
            };
            if let Some(this) = receiver.as_ref().filter(|_| *is_field) {
                self.set_member(this, &declaration.name, value.clone());
            }
            self.assign(pattern, value, true);
        }
    }

    /// Follows input into a method of an object whose class is not known, if the project has only
    /// one method of that name.
    pub(super) fn call_by_name(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        const MIN_DISTINCTIVE_BYTES: usize = 6;
        if name.len() < MIN_DISTINCTIVE_BYTES
            || !arguments.all().any(|value| self.is_of_interest(value))
        {
            return None;
        }
        let files = self.view.definers(name).into_iter().filter_map(|file| self.view.file(&file));
        let mut found = Vec::new();
        for file in files.filter(|file| file.module.is_python == self.is_python()) {
            let functions = file.module.functions.iter().enumerate();
            let namesakes = functions.filter(|(_, function)| {
                &*function.name == name && (function.class.is_some() || !file.module.is_python)
            });
            found.extend(namesakes.map(|(index, _)| (file.clone(), index)));
        }
        let [(file, index)] = <[_; 1]>::try_from(found).ok()?;
        let definition = Definition { scope: self.scope_of(&file), file, index };
        let method = self.with_instance(definition);
        Some(self.call_value(&method, arguments.clone()))
    }

    /// Binds a method to a new object of its class.
    pub(super) fn with_instance(&mut self, function: Definition) -> Value {
        let class = function.function().class.map(|class| function.with_index(class));
        let instance = class.map(|class| self.unbuilt_instance(class).shape);
        function.bound_to(instance)
    }
}

fn is_super(owner: &Expr) -> bool {
    let owner = if let Expr::Call(call) = owner { &call.callee } else { owner };
    matches!(owner, Expr::Name(name) if &**name == "super")
}
