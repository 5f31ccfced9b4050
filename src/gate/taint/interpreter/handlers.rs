//! Recognises a handler of requests by its name and parameters, where no route is seen to call it.

use super::Interpreter;
use super::calls::Arguments;
use super::routes::{
    CONTEXT, NEXT, REQUEST, RESPONSE, VIEW_METHODS, has_route_form, is_route_decorator,
};
use super::value::{Definition, Shape, Value};
use crate::program::{Declaration, Expr, Function, Parameter, StatementKind, Unit};
use crate::project::ProjectFile;
use crate::taint::catalogue::words;

/// The qualified name that stands for the props of a Next.js page, or the route's parameters.
const PROPS: &str = "<props>";
/// Libraries whose input can be read from anywhere.
const GLOBAL_SOURCES: [&str; 4] = ["flask", "quart", "next/", "react-router"];
const ROUTING_NAMES: [&str; 15] = [
    "request",
    "req",
    "app",
    "router",
    "Router",
    "routes",
    "server",
    "api",
    "Hono",
    "re_path",
    "as_view",
    "views",
    "add_url_rule",
    "add_api_route",
    "add_resource",
];

/// Whether the function looks as if a framework calls it, whether or not a route names it.
pub fn may_handle_requests(file: &ProjectFile, function: &Function) -> bool {
    let parameters = function.own_parameters();
    let is_method_of_view = function.class.is_some() && VIEW_METHODS.contains(&&*function.name);
    match file.module.is_python {
        true => {
            is_method_of_view
                || parameters.iter().any(|found| is_python_request(&found.declaration))
        }
        false => !script_roles(file, function).is_empty(),
    }
}

/// For each unit, whether running it may read input or register a route.
pub fn units_with_input(file: &ProjectFile) -> Vec<bool> {
    let has_global_source = file
        .module
        .imports
        .iter()
        .any(|(module, _)| GLOBAL_SOURCES.iter().any(|library| module.starts_with(library)));
    let may_start =
        |unit: &Unit| has_global_source || ROUTING_NAMES.iter().any(|name| unit.mentions(name));
    let mut units = Vec::from_iter(file.module.units.iter().map(may_start));
    // Routes are usually registered by calls at the top level.
    for (unit, may_start) in file.module.units.iter().zip(&mut units) {
        let is_route = |part: &Expr| matches!(part, Expr::Call(call) if has_route_form(call));
        *may_start |= unit
            .statements
            .iter()
            .any(|found| matches!(&found.kind, StatementKind::Expr(value) if value.any(&is_route)));
    }
    for function in &file.module.functions {
        let is_context = |found: &Parameter| matches!(&*found.declaration.name, "c" | "ctx");
        units[function.unit] |= function.is_server_action
            || function.decorators.iter().any(is_route_decorator)
            || function.parameters.iter().any(|found| found.declaration.text.starts_with('@'))
            || function.parameters.first().is_some_and(is_context)
                && file.module.units[function.unit].mentions("get")
            || may_handle_requests(file, function);
    }
    units
}

impl Interpreter<'_> {
    /// Runs a function that nothing was seen to call.
    pub(super) fn call_with_guessed_arguments(&mut self, definition: Definition) {
        let arguments = self.guessed_arguments(&definition);
        if let Shape::Functions(functions) = self.with_instance(definition).shape {
            self.run_from_outside(&functions[0], arguments, false);
        }
    }

    /// Guesses the arguments from the function's name and parameters.
    pub(super) fn guessed_arguments(&mut self, definition: &Definition) -> Arguments {
        let (file, function) = (&definition.file, definition.function());
        let roles = if file.module.is_python { Vec::new() } else { script_roles(file, function) };
        let is_view = file.module.is_python && is_unrouted_view(file, function);
        let parameters =
            function.own_parameters().iter().take_while(|found| found.kind == Default::default());
        let values = parameters.enumerate().map(|(at, parameter)| {
            let declared = &parameter.declaration;
            let is_id = declared.name.ends_with("id") || &*declared.name == "pk";
            let is_decorated = ["@Query(", "@Param(", "@Body(", "@Headers("]
                .iter()
                .any(|start| declared.text.starts_with(start));
            match roles.get(at) {
                _ if file.module.is_python && is_python_request(declared) => {
                    Value::external("", REQUEST)
                }
                _ if is_view && !is_id || is_decorated || function.is_server_action => {
                    match self.catalogue().restricts(&declared.text) {
                        true => Value::default(),
                        false => self.parameter_input(definition, &declared.name),
                    }
                }
                Some(role) => Value::external("", role),
                None => Value::default(),
            }
        });
        Arguments::of(Vec::from_iter(values))
    }
}

pub fn is_python_request(parameter: &Declaration) -> bool {
    let class = parameter.class.as_ref().map(Expr::last_name);
    class.map_or(&*parameter.name == "request", |class| {
        matches!(class, "Request" | "HttpRequest" | "WSGIRequest")
    })
}

/// Whether this looks like a Django view whose route was not found. Such a view takes its
/// parameters after the request from the URL.
fn is_unrouted_view(file: &ProjectFile, function: &Function) -> bool {
    let is_used = || file.module.units.iter().any(|unit| unit.mentions(&function.name));
    function.own_parameters().first().is_some_and(|first| is_python_request(&first.declaration))
        && match function.class {
            Some(_) => function.is_named_after_verb(),
            None => {
                file.name.ends_with("views.py")
                    && !function.is_nested
                    && !function.name.starts_with('_')
                    && !is_used()
            }
        }
}

/// What each parameter of a script's handler stands for. Empty if it does not look like one.
fn script_roles(file: &ProjectFile, function: &Function) -> Vec<&'static str> {
    let parameter = |at: usize| function.parameters.get(at).map(|found| &found.declaration);
    let name = |at| parameter(at).map_or("", |found| found.name.trim_start_matches('_'));
    let has_type = |at, types: &[&str]| {
        parameter(at).is_some_and(|found| words(&found.text).any(|word| types.contains(&word)))
    };
    let is_response =
        matches!(name(1), "res" | "response" | "reply" | "resp") || has_type(1, &["Response"]);
    let stem = file.name.rsplit('/').next().and_then(|name| name.split('.').next());
    let is_page = matches!(stem, Some("page" | "layout"))
        && !function.is_nested
        && (function.name.starts_with(char::is_uppercase)
            || matches!(&*function.name, "default" | "generateMetadata"));
    let is_verb = function.is_named_after_verb() && function.name.starts_with(char::is_uppercase);
    let is_middleware =
        matches!(stem, Some("middleware" | "proxy")) && stem == Some(&function.name);
    match name(0) {
        _ if is_verb || is_middleware => vec![REQUEST, PROPS],
        _ if &*function.name == "getServerSideProps" => vec![CONTEXT],
        _ if is_page => vec![PROPS],
        "c" | "ctx" | "context"
            if file.module.units[function.unit].mentions("req") || name(0) == "ctx" =>
        {
            vec![CONTEXT, NEXT]
        }
        "req" => vec![REQUEST, RESPONSE, NEXT],
        "request" | "" if is_response => vec![REQUEST, RESPONSE, NEXT],
        _ if has_type(0, &["NextRequest", "NextApiRequest", "FastifyRequest"]) => {
            vec![REQUEST, RESPONSE]
        }
        _ => Vec::new(),
    }
}
