//! Translates the syntax trees of JavaScript and TypeScript: statements, functions and classes.

mod expressions;
mod modules;

use tree_sitter::Node;

use self::expressions::{expression, field, first, named_field};
use super::builder::{Builder, children, has_token, if_chain, line_of};
use super::{
    Declaration, Expr, Function, Module, Parameter, ParameterKind, Statement, StatementKind,
};

pub fn lower(root: Node, text: &str) -> Module {
    let mut builder = Builder::new(text, false);
    for node in children(root) {
        builder.add_unit(node, |builder, out| statement(builder, node, out));
    }
    if has_use_server_directive(&builder, root) {
        let Module { functions, bindings, .. } = &mut builder.module;
        for function in functions.iter_mut().filter(|function| !function.is_nested) {
            let export = [super::EXPORT, &function.name].concat();
            function.is_server_action |= bindings.contains_key(&*export);
        }
    }
    builder.module
}

fn has_use_server_directive(builder: &Builder, block: Node) -> bool {
    let directive = children(block).first().map_or("", |first| builder.source(*first));
    directive.trim_matches(['"', '\'', ';']) == "use server"
}

fn block(builder: &mut Builder, node: Option<Node>) -> Vec<Statement> {
    let mut out = Vec::new();
    node.into_iter().for_each(|node| builder.nested(|builder| statement(builder, node, &mut out)));
    out
}

fn statement(builder: &mut Builder, node: Node, out: &mut Vec<Statement>) {
    let line = line_of(node);
    let at_line = |kind| Statement { line, kind };
    let part = |name| node.child_by_field_name(name);
    let kind = match node.kind() {
        "statement_block" | "else_clause" | "labeled_statement" => {
            let mut statements = children(node);
            // A function can be called above its declaration.
            statements.sort_by_key(|child| child.kind() != "function_declaration");
            return statements
                .into_iter()
                .for_each(|child| out.extend(block(builder, Some(child))));
        }
        "expression_statement" => StatementKind::Expr(first(builder, node)),
        "lexical_declaration" | "variable_declaration" => {
            for declarator in children(node) {
                let target = field(builder, declarator, "name");
                let value = named_field(builder, declarator, "value", target.last_name());
                let kind = StatementKind::Expr(builder.declare(target, value));
                out.push(Statement { line: line_of(declarator), kind });
            }
            return;
        }
        "function_declaration"
        | "generator_function_declaration"
        | "class_declaration"
        | "abstract_class_declaration"
        | "enum_declaration" => {
            let name = Expr::Name(builder.name(builder.source_of(node, "name")));
            let value = expression(builder, node);
            StatementKind::Expr(builder.declare(name, value))
        }
        "import_statement" => StatementKind::Expr(modules::import(builder, node)),
        "export_statement" => return modules::export(builder, node, out),
        "return_statement" if node.named_child_count() == 0 => {
            StatementKind::Return(Expr::Constant(false))
        }
        "return_statement" => StatementKind::Return(first(builder, node)),
        "throw_statement" => {
            out.push(at_line(StatementKind::Expr(first(builder, node))));
            StatementKind::Throw
        }
        "break_statement" | "continue_statement" => StatementKind::Break,
        "if_statement" => StatementKind::If(
            field(builder, node, "condition"),
            block(builder, part("consequence")),
            block(builder, part("alternative")),
        ),
        "switch_statement" => StatementKind::Loop(switch(builder, node)),
        "for_in_statement" => {
            let (target, items) = (field(builder, node, "left"), field(builder, node, "right"));
            let item = builder.declare(target, Expr::Item(items.into()));
            let mut statements = vec![at_line(StatementKind::Expr(item))];
            statements.extend(block(builder, part("body")));
            StatementKind::Loop(statements)
        }
        "for_statement" | "while_statement" | "do_statement" => {
            out.extend(block(builder, part("initializer")));
            let condition = Expr::Opaque(vec![field(builder, node, "condition")]);
            out.push(at_line(StatementKind::Expr(condition)));
            StatementKind::Loop(block(builder, part("body")))
        }
        "try_statement" => {
            let body_of = |name| part(name).and_then(|clause| clause.child_by_field_name("body"));
            let blocks = [part("body"), body_of("handler")].into_iter().flatten();
            let blocks = blocks.map(|body| block(builder, Some(body))).collect();
            out.push(at_line(StatementKind::Try(blocks)));
            return out.extend(block(builder, body_of("finalizer")));
        }
        _ => return,
    };
    out.push(at_line(kind));
}

/// Translates a `switch` to a chain of `if`s. A case without statements counts as part of the next
/// one.
fn switch(builder: &mut Builder, node: Node) -> Vec<Statement> {
    let (mut alternatives, mut otherwise) = (Vec::new(), Vec::new());
    for case in node.child_by_field_name("body").into_iter().flat_map(children) {
        let statements = Vec::from_iter(case.children_by_field_name("body", &mut case.walk()));
        let mut body =
            Vec::from_iter(statements.into_iter().flat_map(|child| block(builder, Some(child))));
        if body.is_empty() {
            continue;
        }
        body.pop_if(|last| matches!(last.kind, StatementKind::Break));
        if case.kind() == "switch_default" {
            otherwise = body;
        } else {
            let sides = [field(builder, node, "value"), field(builder, case, "value")];
            alternatives.push((line_of(case), Expr::Equals(Box::new(sides)), body));
        }
    }
    if_chain(alternatives, otherwise)
}

fn is_function(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
}

fn function(builder: &mut Builder, node: Node, class: Option<usize>) -> usize {
    let body = node.child_by_field_name("body");
    let own_name = builder.name(builder.source_of(node, "name"));
    let function = Function {
        name: builder.next_name.take().filter(|_| own_name.is_empty()).unwrap_or(own_name),
        class,
        is_async: has_token(node, "async"),
        is_getter: has_token(node, "get"),
        is_server_action: body.is_some_and(|body| has_use_server_directive(builder, body)),
        ..Function::default()
    };
    builder.add_function(node, function, |builder| {
        let listed = node.child_by_field_name("parameters").into_iter().flat_map(children);
        let parameters = listed.chain(node.child_by_field_name("parameter"));
        let parameters = parameters.map(|node| parameter(builder, node)).collect();
        let body = match body {
            Some(value) if value.kind() != "statement_block" => {
                let kind = StatementKind::Return(expression(builder, value));
                vec![Statement { line: line_of(value), kind }]
            }
            _ => block(builder, body),
        };
        if let Some(function) = builder.function() {
            (function.parameters, function.body) = (parameters, body);
        }
    })
}

fn parameter(builder: &mut Builder, node: Node) -> Parameter {
    let part = |name| node.child_by_field_name(name);
    let pattern = part("pattern").or(part("left")).unwrap_or(node);
    let is_rest = pattern.kind() == "rest_pattern";
    let pattern = pattern.named_child(0).filter(|_| is_rest).unwrap_or(pattern);
    let name = if pattern.kind() == "identifier" { builder.source(pattern) } else { "" };
    let default = part("value").or(part("right"));
    let modifiers = builder.source(node).get(..pattern.start_byte() - node.start_byte());
    let is_field = |word| matches!(word, "private" | "public" | "protected" | "readonly");
    Parameter {
        declaration: declaration(builder, node, name, default),
        pattern: expression(builder, pattern),
        kind: if is_rest { ParameterKind::Rest } else { ParameterKind::Positional },
        is_optional: default.is_some() || node.kind() == "optional_parameter",
        is_field: modifiers.unwrap_or_default().split_whitespace().any(is_field),
    }
}

fn declaration<'a>(
    builder: &mut Builder<'a>,
    node: Node,
    name: &'a str,
    default: Option<Node>,
) -> Declaration {
    let [decorator, annotation] = ["decorator", "type"].map(|part| builder.source_of(node, part));
    let parts = [decorator, annotation, default.map_or("", |value| builder.source(value))];
    let default = default.map(|value| expression(builder, value));
    Declaration { default, ..builder.declaration(name, parts) }
}

fn class(builder: &mut Builder, node: Node) -> Expr {
    let heritage = children(node).into_iter().find(|child| child.kind() == "class_heritage");
    let base = heritage.and_then(|heritage| heritage.named_child(0));
    let base = base.filter(|base| base.kind() != "implements_clause");
    let base = base.map(|base| base.child_by_field_name("value").unwrap_or(base));
    let bases = Vec::from_iter(base.map(|base| expression(builder, base)));
    let name = builder.name(builder.source_of(node, "name"));
    let class = builder.add_class(name, bases);
    for member in node.child_by_field_name("body").into_iter().flat_map(children) {
        let name = member.child_by_field_name("name").or(member.child_by_field_name("property"));
        let Some(name) = name.map(|name| builder.source(name)) else { continue };
        let value = member.child_by_field_name("value");
        let is_method = member.kind() == "method_definition";
        match value.filter(|value| is_function(*value)).or(is_method.then_some(member)) {
            Some(method) => builder.add_method(class, member, |builder| {
                builder.next_name = Some(builder.name(name));
                function(builder, method, Some(class))
            }),
            None if member.kind().ends_with("field_definition") => {
                let field = declaration(builder, member, name, value);
                builder.module.classes[class].fields.push(field);
            }
            None => {}
        }
    }
    builder.finish_class(class, heritage.map_or("", |heritage| builder.source(heritage)));
    Expr::Class(class)
}
