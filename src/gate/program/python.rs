//! Translates Python's syntax tree.

use tree_sitter::Node;

use super::builder::{Builder, children, comparison, has_token, if_chain, line_of, summands};
use super::{
    Call, Declaration, Entry, Expr, Function, Key, Module, Parameter, ParameterKind, Statement,
    StatementKind,
};

const LOCK_WORDS: [&str; 4] = ["lock", "mutex", "semaphore", "condition"];

pub fn lower(root: Node, text: &str) -> Module {
    let mut builder = Builder::new(text, true);
    for node in children(root) {
        builder.add_unit(node, |builder, out| statement(builder, node, out));
    }
    builder.module
}

fn block(builder: &mut Builder, node: Option<Node>) -> Vec<Statement> {
    builder.nested(|builder| {
        let mut out = Vec::new();
        node.into_iter().flat_map(children).for_each(|child| statement(builder, child, &mut out));
        out
    })
}

/// The block of a clause or a compound statement.
fn body(builder: &mut Builder, node: Node) -> Vec<Statement> {
    block(builder, children(node).into_iter().find(|child| child.kind() == "block"))
}

fn statement(builder: &mut Builder, node: Node, out: &mut Vec<Statement>) {
    let line = line_of(node);
    let at_line = |kind| Statement { line, kind };
    let kind = match node.kind() {
        "expression_statement" => StatementKind::Expr(first(builder, node)),
        "return_statement" if node.named_child_count() == 0 => {
            StatementKind::Return(Expr::Constant(false))
        }
        "return_statement" => StatementKind::Return(first(builder, node)),
        "raise_statement" => {
            out.push(at_line(StatementKind::Expr(first(builder, node))));
            StatementKind::Throw
        }
        "break_statement" | "continue_statement" => StatementKind::Break,
        "assert_statement" => {
            StatementKind::If(first(builder, node), Vec::new(), vec![at_line(StatementKind::Throw)])
        }
        "import_statement" | "import_from_statement" => StatementKind::Expr(imports(builder, node)),
        "if_statement" => return out.extend(if_statement(builder, node)),
        "match_statement" => return out.extend(match_statement(builder, node)),
        "for_statement" => {
            let item = loop_clause(builder, node);
            let mut statements = vec![at_line(StatementKind::Expr(item))];
            statements.extend(body(builder, node));
            StatementKind::Loop(statements)
        }
        "while_statement" => {
            let condition = field(builder, node, "condition");
            let test = StatementKind::If(condition, body(builder, node), Vec::new());
            StatementKind::Loop(vec![at_line(test)])
        }
        "try_statement" => return try_statement(builder, node, out),
        "with_statement" => return with_statement(builder, node, out),
        "function_definition" | "class_definition" | "decorated_definition" => {
            let inner = node.child_by_field_name("definition").unwrap_or(node);
            let name = Expr::Name(builder.name(builder.source_of(inner, "name")));
            let value = match inner.kind() {
                "class_definition" => builder.nested(|builder| class(builder, inner)),
                _ => Expr::Function(function(builder, node, None)),
            };
            StatementKind::Expr(builder.declare(name, value))
        }
        _ => return,
    };
    out.push(at_line(kind));
}

fn imports(builder: &mut Builder, node: Node) -> Expr {
    let from = node.child_by_field_name("module_name").map(|module| builder.source(module));
    if let Some(module) = from.filter(|_| builder.source(node).ends_with('*')) {
        builder.import_all(module);
    }
    let mut declarations = Vec::new();
    for imported in node.children_by_field_name("name", &mut node.walk()) {
        let name = builder.source(imported.child_by_field_name("name").unwrap_or(imported));
        let alias = imported.child_by_field_name("alias").map(|alias| builder.source(alias));
        let package = name.split('.').next().unwrap_or(name);
        let value = match (from, alias) {
            (Some(module), _) => builder.import(module, Some(name)),
            (None, Some(_)) => builder.import(name, None),
            // `import a.b` binds only `a`.
            (None, None) => {
                builder.import(name, None);
                builder.import(package, None)
            }
        };
        let target = Expr::Name(builder.name(alias.unwrap_or(package)));
        declarations.push(builder.declare(target, value));
    }
    Expr::Opaque(declarations)
}

fn if_statement(builder: &mut Builder, node: Node) -> Vec<Statement> {
    let (mut alternatives, mut otherwise) = (Vec::new(), Vec::new());
    for clause in [node].into_iter().chain(children(node)) {
        match clause.kind() {
            "if_statement" | "elif_clause" => {
                let condition = field(builder, clause, "condition");
                alternatives.push((line_of(clause), condition, body(builder, clause)));
            }
            "else_clause" => otherwise = body(builder, clause),
            _ => {}
        }
    }
    if_chain(alternatives, otherwise)
}

fn match_statement(builder: &mut Builder, node: Node) -> Vec<Statement> {
    let (mut alternatives, mut otherwise) = (Vec::new(), Vec::new());
    for case in node.child_by_field_name("body").into_iter().flat_map(children) {
        let pattern = case.named_child(0).map_or("", |pattern| builder.source(pattern));
        let condition = match pattern.starts_with(['"', '\'']) {
            true => Expr::Equals(Box::new([field(builder, node, "subject"), Expr::Unknown])),
            false => Expr::Unknown,
        };
        match pattern {
            "_" => otherwise = body(builder, case),
            _ => alternatives.push((line_of(case), condition, body(builder, case))),
        }
    }
    if_chain(alternatives, otherwise)
}

fn try_statement(builder: &mut Builder, node: Node, out: &mut Vec<Statement>) {
    let (mut blocks, mut afterwards) = (vec![body(builder, node)], Vec::new());
    for clause in children(node) {
        match clause.kind() {
            "except_clause" => blocks.push(body(builder, clause)),
            "else_clause" => blocks[0].extend(body(builder, clause)),
            "finally_clause" => afterwards = body(builder, clause),
            _ => {}
        }
    }
    out.push(Statement { line: line_of(node), kind: StatementKind::Try(blocks) });
    out.extend(afterwards);
}

fn with_statement(builder: &mut Builder, node: Node, out: &mut Vec<Statement>) {
    let (line, mut is_locked) = (line_of(node), false);
    for item in node.named_child(0).into_iter().flat_map(children) {
        let source = builder.source(item).split('(').next().unwrap_or_default().to_lowercase();
        is_locked |= LOCK_WORDS.iter().any(|word| source.replace("block", "").contains(word));
        out.push(Statement { line, kind: StatementKind::Expr(first(builder, item)) });
    }
    match (body(builder, node), is_locked) {
        (statements, true) => out.push(Statement { line, kind: StatementKind::Locked(statements) }),
        (statements, false) => out.extend(statements),
    }
}

fn loop_clause(builder: &mut Builder, node: Node) -> Expr {
    let (target, items) = (field(builder, node, "left"), field(builder, node, "right"));
    builder.declare(target, Expr::Item(items.into()))
}

fn class(builder: &mut Builder, node: Node) -> Expr {
    let bases = node.child_by_field_name("superclasses").into_iter().flat_map(children);
    let bases = bases.map(|base| expression(builder, base)).collect();
    let name = builder.name(builder.source_of(node, "name"));
    let class = builder.add_class(name, bases);
    for member in node.child_by_field_name("body").into_iter().flat_map(children) {
        let inner = member.child_by_field_name("definition").unwrap_or(member);
        if inner.kind() == "function_definition" {
            builder.add_method(class, member, |builder| function(builder, member, Some(class)));
        } else if let Some(field) = member.named_child(0).filter(|node| node.kind() == "assignment")
        {
            let field = declaration(builder, field, builder.source_of(field, "left"), "right");
            builder.module.classes[class].fields.push(field);
        }
    }
    builder.finish_class(class, builder.source_of(node, "superclasses"));
    Expr::Class(class)
}

/// Translates a function. `outer` is the node that includes its decorators.
fn function(builder: &mut Builder, outer: Node, class: Option<usize>) -> usize {
    let node = outer.child_by_field_name("definition").unwrap_or(outer);
    let decorators = children(outer).into_iter().filter(|child| child.kind() == "decorator");
    let decorators = Vec::from_iter(decorators.map(|decorator| first(builder, decorator)));
    let is_decorated = |name| decorators.iter().any(|found| found.last_name().ends_with(name));
    let function = Function {
        name: builder.name(builder.source_of(node, "name")),
        class,
        is_async: has_token(node, "async"),
        takes_receiver: class.is_some() && !is_decorated("staticmethod"),
        is_getter: is_decorated("property"),
        decorators,
        ..Function::default()
    };
    builder.add_function(node, function, |builder| {
        let parameters = parameters(builder, node);
        let body = match node.kind() {
            "lambda" => {
                let kind = StatementKind::Return(field(builder, node, "body"));
                vec![Statement { line: line_of(node), kind }]
            }
            _ => body(builder, node),
        };
        if let Some(function) = builder.function() {
            (function.parameters, function.body) = (parameters, body);
        }
    })
}

fn parameters(builder: &mut Builder, function: Node) -> Vec<Parameter> {
    let (mut parameters, mut plain_kind) = (Vec::new(), ParameterKind::Positional);
    for node in function.child_by_field_name("parameters").into_iter().flat_map(children) {
        let written = builder.source(node).split([':', '=']).next().unwrap_or_default().trim();
        let name = written.trim_start_matches('*');
        let kind = match written.len() - name.len() {
            0 => plain_kind,
            1 => ParameterKind::Rest,
            _ => ParameterKind::KeywordRest,
        };
        if kind == ParameterKind::Rest {
            plain_kind = ParameterKind::KeywordOnly;
        }
        if !matches!(name, "" | "/") {
            parameters.push(Parameter {
                declaration: declaration(builder, node, name, "value"),
                pattern: Expr::Name(builder.name(name)),
                kind,
                is_optional: node.child_by_field_name("value").is_some(),
                is_field: false,
            });
        }
    }
    parameters
}

fn declaration<'a>(
    builder: &mut Builder<'a>,
    node: Node,
    name: &'a str,
    value_field: &str,
) -> Declaration {
    let parts = ["", builder.source_of(node, "type"), builder.source_of(node, value_field)];
    // FastAPI reads the call in `Annotated[str, Depends(f)]` as it would a default.
    let metadata = || {
        let arguments = node.child_by_field_name("type")?.named_child(0)?.named_child(1)?;
        children(arguments).last()?.named_child(0).filter(|last| last.kind() == "call")
    };
    let default = metadata().or(node.child_by_field_name(value_field));
    let default = default.map(|value| expression(builder, value));
    Declaration { default, ..builder.declaration(name, parts) }
}

/// Translates the node's child in the field `name`.
fn field(builder: &mut Builder, node: Node, name: &str) -> Expr {
    node.child_by_field_name(name).map(|child| expression(builder, child)).unwrap_or_default()
}

/// Translates the node's first child.
fn first(builder: &mut Builder, node: Node) -> Expr {
    children(node).first().map(|child| expression(builder, *child)).unwrap_or_default()
}

fn operands(builder: &mut Builder, node: Node) -> Box<[Expr; 2]> {
    Box::new([field(builder, node, "left"), field(builder, node, "right")])
}

fn all(builder: &mut Builder, nodes: Vec<Node>) -> Vec<Expr> {
    nodes.into_iter().map(|node| expression(builder, node)).collect()
}

fn expression(builder: &mut Builder, node: Node) -> Expr {
    builder.nested(|builder| match node.kind() {
        "identifier" => Expr::Name(builder.mention(builder.source(node))),
        "true" => Expr::Constant(true),
        "false" | "none" => Expr::Constant(false),
        "integer" | "float" => Expr::Unknown,
        "string" => string(builder, node),
        "concatenated_string" => Expr::Concat(all(builder, children(node))),
        "attribute" => {
            let owner = field(builder, node, "object");
            let name = builder.mention(builder.source_of(node, "attribute"));
            Expr::Member(owner.into(), name, node.end_position().row + 1)
        }
        "subscript" => {
            let key = match builder.source_of(node, "subscript") {
                digit @ ("0" | "1" | "2" | "3") => Expr::Text(builder.name(digit)),
                _ => field(builder, node, "subscript"),
            };
            Expr::Index(Box::new([field(builder, node, "value"), key]))
        }
        "call" => {
            let callee = field(builder, node, "function");
            let arguments = match node.child_by_field_name("arguments") {
                Some(list) if list.kind() == "argument_list" => entries(builder, list),
                _ => vec![Entry::positional(field(builder, node, "arguments"))],
            };
            Expr::Call(Box::new(Call { callee, arguments, line: line_of(node) }))
        }
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern"
        | "list_pattern" => Expr::List(entries(builder, node)),
        "dictionary" => Expr::Object(entries(builder, node)),
        "list_comprehension"
        | "set_comprehension"
        | "generator_expression"
        | "dictionary_comprehension" => comprehension(builder, node),
        "binary_operator" => match builder.source_of(node, "operator") {
            "+" => Expr::Concat(all(builder, summands(node))),
            "%" => Expr::Format(operands(builder, node)),
            "/" => Expr::PathJoin(operands(builder, node)),
            // The difference of two sets is empty if one is within the other.
            "-" => Expr::In(operands(builder, node)).negated(),
            _ => Expr::Opaque(all(builder, children(node))),
        },
        "boolean_operator" => match builder.source_of(node, "operator") {
            "and" => Expr::And(operands(builder, node)),
            _ => Expr::Or(operands(builder, node)),
        },
        "not_operator" => first(builder, node).negated(),
        "comparison_operator" => match children(node)[..] {
            [left, right] => {
                let operator = node.child_by_field_name("operators").map_or("", |sign| sign.kind());
                let sides = [left, right].map(|side| expression(builder, side));
                let [left_side, right_side] = sides;
                comparison(left_side, operator, right_side, builder.source(right))
            }
            _ => Expr::Opaque(all(builder, children(node))),
        },
        "conditional_expression" => match <[_; 3]>::try_from(all(builder, children(node))) {
            Ok([yes, condition, no]) => Expr::Choice(Box::new([condition, yes, no])),
            Err(parts) => Expr::Opaque(parts),
        },
        "assignment" | "named_expression" => {
            let names =
                if node.kind() == "assignment" { ["left", "right"] } else { ["name", "value"] };
            let [target, value] = names.map(|name| field(builder, node, name));
            builder.declare(target, value)
        }
        "augmented_assignment" => {
            let value = match builder.source_of(node, "operator") {
                "+=" => Expr::Concat(Vec::from(*operands(builder, node))),
                "%=" => Expr::Format(operands(builder, node)),
                "/=" => Expr::PathJoin(operands(builder, node)),
                _ => Expr::Opaque(Vec::from(*operands(builder, node))),
            };
            let target = field(builder, node, "left");
            builder.assign(target, value)
        }
        "as_pattern" => {
            let (value, target) = (first(builder, node), field(builder, node, "alias"));
            builder.declare(target, value)
        }
        "parenthesized_expression" | "as_pattern_target" => first(builder, node),
        "await" => Expr::Await(first(builder, node).into()),
        "yield" => {
            Expr::call(Expr::Name(builder.name("yield")), [first(builder, node)], line_of(node))
        }
        "lambda" => Expr::Function(function(builder, node, None)),
        _ => Expr::Opaque(all(builder, children(node))),
    })
}

fn string(builder: &mut Builder, node: Node) -> Expr {
    let mut parts = Vec::new();
    for part in children(node) {
        match part.kind() {
            "string_content" => parts.push(builder.text(builder.source(part))),
            "interpolation" => {
                let value = field(builder, part, "expression");
                let is_number = builder.source_of(part, "format_specifier").ends_with(['d', 'f']);
                parts.push(if is_number { Expr::Opaque(vec![value]) } else { value });
            }
            _ => {}
        }
    }
    match &parts[..] {
        [Expr::Text(_)] => parts.remove(0),
        _ => Expr::Concat(parts),
    }
}

fn entries(builder: &mut Builder, node: Node) -> Vec<Entry> {
    children(node).into_iter().map(|child| entry(builder, child)).collect()
}

fn entry(builder: &mut Builder, node: Node) -> Entry {
    let key = match node.kind() {
        "keyword_argument" => Key::Named(builder.name(builder.source_of(node, "name"))),
        "pair" => match field(builder, node, "key") {
            Expr::Text(key) => Key::Named(key),
            key => Key::Computed(key),
        },
        "list_splat" | "dictionary_splat" | "list_splat_pattern" => {
            return Entry { key: Key::Spread, value: first(builder, node) };
        }
        _ => return Entry::positional(expression(builder, node)),
    };
    Entry { key, value: field(builder, node, "value") }
}

fn comprehension(builder: &mut Builder, node: Node) -> Expr {
    let nodes = children(node);
    let Some((item, clauses)) = nodes.split_first() else { return Expr::Unknown };
    let clauses = clauses.iter().map(|clause| match clause.kind() {
        "for_in_clause" => {
            let (target, items) =
                (field(builder, *clause, "left"), field(builder, *clause, "right"));
            Expr::Declare(Box::new([target, Expr::Item(items.into())]))
        }
        _ => first(builder, *clause),
    });
    Expr::Comprehension(clauses.collect(), entry(builder, *item).into())
}
