//! How frameworks call the project's code, and which arguments are input.

use std::sync::Arc;

use super::Interpreter;
use super::calls::Arguments;
use super::handlers::is_python_request;
use super::library::qualified;
use super::objects::Object;
use super::schemas::DeclaredInput;
use super::text::is_permissive;
use super::value::{Checks, Closure, Definition, Shape, Value};
use crate::program::{Call, ContentType, Expr, Function, Name};
use crate::taint::catalogue::Catalogue;
use crate::taint::kinds::Kinds;

/// This and the next four are the qualified names of the objects that a framework supplies, as the
/// catalogue writes them.
pub const REQUEST: &str = "<request>";
pub const CONTEXT: &str = "<context>";
pub const NEXT: &str = "<next>";
pub const URL: &str = "<url>";
pub const RESPONSE: &str = "<response>";

/// The methods that a class-based view's framework calls.
pub const VIEW_METHODS: [&str; 10] = [
    "get",
    "post",
    "put",
    "patch",
    "delete",
    "dispatch_request",
    "get_queryset",
    "get_object",
    "get_context_data",
    "get_redirect_url",
];
const MAX_DEPENDENCIES: usize = 4;

/// Whether a call looks like `path("...", view)` or `app.get("...", handler)`.
pub fn has_route_form(call: &Call) -> bool {
    matches!(&call.arguments[..], [first, _, ..] if matches!(first.value, Expr::Text(_)))
        && Catalogue::of(true).is_route(&["django.urls.", call.callee.last_name()].concat())
}

pub fn is_route_decorator(decorator: &Expr) -> bool {
    let callee = if let Expr::Call(call) = decorator { &call.callee } else { decorator };
    matches!(callee, Expr::Member(..))
        && Catalogue::of(true).is_route(&["?.", callee.last_name()].concat())
}

impl Interpreter<'_> {
    /// Whether a route can be skipped. In a file that merely uses the changed code, only the routes
    /// that lead to that code are run.
    pub(super) fn is_unrelated_route(&self, call: &Call) -> bool {
        let is_wanted = |part: &Expr| match part {
            Expr::Function(_) => true,
            _ => self.entries.names.contains(part.last_name()),
        };
        has_route_form(call)
            && self.frame.function.is_none()
            && !self.is_looking_up
            && !self.view.is_changed(&self.frame.file.name)
            && !call.arguments.iter().any(|argument| argument.value.any(&is_wanted))
    }

    /// Runs the handlers, if the call registers any.
    pub(super) fn register_route(
        &mut self,
        receiver: Option<&Value>,
        callee: &Value,
        name: &str,
        arguments: &Arguments,
    ) -> bool {
        let handlers = arguments.all().flat_map(|value| match self.object_of(value) {
            Some(list) if list.is_list => list.fields.iter().map(|(_, item)| item).collect(),
            _ => vec![value],
        });
        let handlers = Vec::from_iter(handlers.filter(|value| value.is_callable()).cloned());
        if handlers.is_empty() {
            return false;
        }
        let called = qualified(receiver, callee, name);
        let route = arguments.all().find_map(Value::text);
        let is_listed = self.catalogue().is_route(called.path());
        let has_route = match self.is_python() {
            true => {
                route.is_some()
                    && (name.starts_with("add_") || called.path().starts_with("django."))
            }
            false => {
                let is_chained = name == "use" || called.path().contains(".route()");
                let is_client = ["axios", "request", "supertest", "superagent"]
                    .iter()
                    .any(|client| called.path().starts_with(client));
                !is_client
                    && (is_chained || route.is_some_and(|route| route.starts_with(['/', '*'])))
            }
        };
        if is_listed && has_route && !self.is_looking_up {
            self.as_request(name == "use", |this| {
                for handler in &handlers {
                    match this.is_python() {
                        true => this.run_view(handler, route.unwrap_or_default(), called.path()),
                        false => this.run_handler(handler, called.path()),
                    }
                }
            });
        }
        is_listed && has_route
    }

    /// Interprets a request's handler in isolation from the code that registers it.
    fn as_request(&mut self, is_middleware: bool, run: impl FnOnce(&mut Self)) {
        let entry = (self.frame.file.clone(), self.frame.line);
        let outer =
            (std::mem::replace(&mut self.frame.entry, entry), std::mem::take(&mut self.stack));
        let was_guessing = std::mem::take(&mut self.is_guessing);
        self.begin_request();
        self.branch(&Checks::default(), |this| {
            run(this);
            if is_middleware {
                let checked = |(path, value): (&Name, &Value)| {
                    (path.clone(), value.clone().after_checks(&this.path.checks))
                };
                this.stored_by_middleware = this.stored.iter().map(checked).collect();
            }
            Value::default()
        });
        (self.frame.entry, self.stack) = outer;
        self.is_guessing = was_guessing;
    }

    fn run_handler(&mut self, handler: &Value, route_path: &str) {
        let Shape::Functions(functions) = &handler.shape else { return };
        let function = functions[0].definition.function();
        let first = function.parameters.first().map(|first| &*first.declaration.name);
        let is_context = route_path.starts_with("hono")
            || first.is_some_and(|name| matches!(name, "c" | "ctx" | "context"));
        let roles: &[&str] = match function.parameters.len() {
            _ if is_context => &[CONTEXT, NEXT],
            // Express passes the error first.
            4 => &["?", REQUEST, RESPONSE, NEXT],
            _ => &[REQUEST, RESPONSE, NEXT],
        };
        let before = self.path.checks.clone();
        self.checks_at_next = None;
        self.call_value(handler, Arguments::of(roles.iter().map(|role| Value::external("", role))));
        (self.path.checks, self.path.exit) = (self.checks_at_next.take().unwrap_or(before), None);
    }

    /// Defines a function, and runs it if a decorator makes it a route.
    pub(super) fn function(&mut self, index: usize) -> Value {
        let definition = self.definition(index);
        let plain = self.define(definition.clone());
        let decorators = &definition.function().decorators;
        let Some(last_route) =
            decorators.iter().rposition(is_route_decorator).filter(|_| !self.is_looking_up)
        else {
            return plain;
        };
        let routes =
            Vec::from_iter(decorators.iter().filter(|decorator| is_route_decorator(decorator)));
        let mut view = plain.clone();
        for decorator in decorators[last_route + 1..].iter().rev() {
            let decorator = self.evaluate(decorator);
            let wrapped = self.call_value(&decorator, Arguments::of([view.clone()]));
            view = if wrapped.is_callable() { wrapped } else { view };
        }
        for route in routes {
            let (callee, arguments) = match route {
                Expr::Call(call) => (&call.callee, self.arguments(&call.arguments)),
                bare => (bare, Arguments::default()),
            };
            let (framework, name) = (self.evaluate(callee), callee.last_name());
            let route = arguments.all().find_map(Value::text).unwrap_or_default();
            // `mock.patch` is not a route.
            if framework.path().contains("mock") {
                continue;
            }
            let is_html = arguments
                .named("response_class")
                .is_some_and(|class| class.path().ends_with("HTMLResponse"));
            self.frame.line = definition.function().lines.start;
            self.as_request(name == "before_request", |this| {
                this.run_python_function(&view, &definition, (route, framework.path()), is_html);
            });
        }
        plain
    }

    fn run_view(&mut self, view: &Value, route: &str, framework: &str) {
        match &view.shape {
            Shape::Functions(functions) => {
                self.run_python_function(view, &functions[0].definition, (route, framework), false);
            }
            Shape::Class(class) => {
                let instance = self.construct(class, Arguments::default());
                let fields = self.route_parameters(route, class);
                let parameters = self.new_object(Object { fields, ..Object::default() });
                self.set_member(&instance, "kwargs", parameters);
                for name in VIEW_METHODS {
                    if let Some(method) = self.method(class, name, &instance.shape) {
                        self.branch(&Checks::default(), |this| {
                            this.run_view(&method, route, framework);
                            Value::default()
                        });
                    }
                }
            }
            _ => {}
        }
    }

    /// Runs a view with the arguments that its framework would pass. `view` is the function that
    /// `definition` defines, with any decorators applied.
    fn run_python_function(
        &mut self,
        view: &Value,
        definition: &Definition,
        (route, framework): (&str, &str),
        is_html: bool,
    ) {
        let Shape::Functions(functions) = &view.shape else { return };
        let imports = |library| {
            definition.file.module.imports.iter().any(|(module, _)| module.starts_with(library))
        };
        let is_fastapi = ["fastapi", "ninja"].iter().any(|library| framework.starts_with(library))
            || framework.starts_with('?') && imports("fastapi");
        let is_flask =
            !is_fastapi && !framework.starts_with("django") && !framework.contains("add_resource");
        let mut arguments = Arguments::default();
        if is_fastapi {
            arguments.named = self.fastapi_arguments(definition, MAX_DEPENDENCIES);
        } else {
            arguments.named = self.route_parameters(route, definition);
            let first = definition.function().own_parameters().first();
            let takes_request =
                !is_flask || first.is_some_and(|first| is_python_request(&first.declaration));
            arguments
                .positional
                .extend(first.filter(|_| takes_request).map(|_| Value::external("", REQUEST)));
        }
        self.called.insert(definition.id());
        let is_page =
            (is_html || is_flask) && definition.function().content_type != Some(ContentType::Other);
        self.run_from_outside(&functions[0], arguments, is_page);
    }

    /// Runs a function as its framework would, so the call is not a step of a flow. With `is_page`,
    /// text that it returns is checked as HTML.
    pub(super) fn run_from_outside(
        &mut self,
        function: &Closure,
        arguments: Arguments,
        is_page: bool,
    ) {
        let here = (self.frame.file.clone(), self.frame.line);
        (self.frame.file, self.frame.line) =
            (function.definition.file.clone(), function.definition.function().lines.start);
        for (returned, _) in self.returns_of(function, arguments).iter().filter(|_| is_page) {
            self.check_page(returned);
        }
        (self.frame.file, self.frame.line) = here;
    }

    /// The input for each parameter of a route such as `/<int:id>/<name>` or `(?P<name>.+)`. `view`
    /// is a function or a class.
    fn route_parameters(&mut self, route: &str, view: &Definition) -> Vec<(Name, Value)> {
        let parts = route.split('<').skip(1).filter_map(|part| part.split_once('>'));
        let parameters = parts.map(|(inside, after)| {
            let (converter, name) = inside.rsplit_once(':').unwrap_or(("", inside));
            let accepts_any_text = match route.contains("(?P<") {
                true => is_permissive(after.split(')').next().unwrap_or(after)),
                false => matches!(converter, "" | "str" | "string" | "path"),
            };
            (
                name.into(),
                self.parameter_input(view, name).without(Kinds::ALL.only_if(!accepts_any_text)),
            )
        });
        parameters.collect()
    }

    /// Returns untrusted input for the parameter `name`. Its flow starts on the first line of
    /// `view` if `view` declares that parameter, and otherwise on the current line.
    pub(super) fn parameter_input(&mut self, view: &Definition, name: &str) -> Value {
        let function = view.file.module.functions.get(view.index);
        let declares_name = |function: &&Function| {
            function.parameters.iter().any(|found| &*found.declaration.name == name)
        };
        let Some(line) = function.filter(declares_name).map(|function| function.lines.start) else {
            return self.input(&["<route>.", name].concat(), Kinds::ALL, Shape::Unknown);
        };
        let here =
            (std::mem::replace(&mut self.frame.file, Arc::clone(&view.file)), self.frame.line);
        self.frame.line = line;
        let input = self.input(&["<route>.", name].concat(), Kinds::ALL, Shape::Unknown);
        (self.frame.file, self.frame.line) = here;
        input
    }

    /// The arguments that FastAPI gives a function, by its parameters' types.
    fn fastapi_arguments(
        &mut self,
        function: &Definition,
        dependencies_left: usize,
    ) -> Vec<(Name, Value)> {
        let mut arguments = Vec::new();
        for parameter in function.function().own_parameters() {
            let declared = &parameter.declaration;
            let value = match &declared.default {
                Some(Expr::Call(call))
                    if matches!(call.callee.last_name(), "Depends" | "Security") =>
                {
                    let named = call
                        .arguments
                        .first()
                        .map(|first| &first.value)
                        .or(declared.class.as_ref());
                    self.dependency(function, named, dependencies_left)
                }
                _ if is_python_request(declared) => Value::external("", REQUEST),
                _ => match self.declared_input(function, declared) {
                    DeclaredInput::Harmless if declared.class.is_some() => Value::default(),
                    DeclaredInput::Harmless => {
                        self.parameter_input(function, &declared.name).without(Kinds::ALL)
                    }
                    DeclaredInput::Any => self.parameter_input(function, &declared.name),
                    DeclaredInput::Model(class) => {
                        let body = self.parameter_input(function, &declared.name);
                        self.model_of(&class, &body)
                    }
                },
            };
            arguments.push((declared.name.clone(), value));
        }
        arguments
    }

    /// The value of FastAPI's `Depends(named)`. `left` is how many more levels of dependencies may
    /// be followed.
    fn dependency(&mut self, user: &Definition, named: Option<&Expr>, left: usize) -> Value {
        let (Some(named), Some(left)) = (named, left.checked_sub(1)) else {
            return Value::default();
        };
        let dependency = self.at_top_of(&user.file, user.scope, |this| this.evaluate(named));
        let function = match &dependency.shape {
            Shape::Class(class) => {
                self.method(class, "__init__", &Shape::Unknown).unwrap_or_default()
            }
            _ => dependency.clone(),
        };
        let named = match &function.shape {
            Shape::Functions(functions) => self.fastapi_arguments(&functions[0].definition, left),
            _ => Vec::new(),
        };
        let value = self.call_value(&dependency, Arguments { named, ..Arguments::default() });
        // If the dependency is a generator, FastAPI passes on the one item that it yields.
        let is_generator =
            self.object_of(&value).is_some_and(|object| object.is_list && object.fields.len() == 1);
        if is_generator { self.item(&value) } else { value }
    }
}
