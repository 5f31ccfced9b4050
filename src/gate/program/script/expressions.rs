//! Translates expressions, patterns and JSX.

use tree_sitter::Node;

use super::modules::{common_js_export, unquoted};
use super::{class, function, is_function};
use crate::program::builder::{Builder, children, comparison, line_of, summands};
use crate::program::{Call, ContentType, EXPORT, Entry, Expr, Key};

/// Translates the node's child in the field `name`.
pub fn field(builder: &mut Builder, node: Node, name: &str) -> Expr {
    node.child_by_field_name(name).map(|child| expression(builder, child)).unwrap_or_default()
}

/// Like [`field`], but gives `name` to a function in the field. At the top level the function may
/// be wrapped, as in `wrap(() => {})`.
pub fn named_field(builder: &mut Builder, node: Node, field_name: &str, name: &str) -> Expr {
    let is_named =
        builder.is_at_top() || node.child_by_field_name(field_name).is_some_and(is_function);
    builder.next_name = is_named.then(|| name.trim_start_matches(EXPORT).into());
    let value = field(builder, node, field_name);
    builder.next_name = None;
    value
}

/// Translates the node's first child.
pub fn first(builder: &mut Builder, node: Node) -> Expr {
    children(node).first().map(|child| expression(builder, *child)).unwrap_or_default()
}

fn all(builder: &mut Builder, nodes: Vec<Node>) -> Vec<Expr> {
    nodes.into_iter().map(|node| expression(builder, node)).collect()
}

fn operands(builder: &mut Builder, node: Node) -> Box<[Expr; 2]> {
    Box::new([field(builder, node, "left"), field(builder, node, "right")])
}

pub fn expression(builder: &mut Builder, node: Node) -> Expr {
    builder.nested(|builder| match node.kind() {
        "identifier" | "this" | "super" => Expr::Name(builder.mention(builder.source(node))),
        "true" => Expr::Constant(true),
        "false" | "null" | "undefined" => Expr::Constant(false),
        "number" | "enum_declaration" | "jsx_text" | "jsx_closing_element" => Expr::Unknown,
        "string" => {
            let literal = builder.source(node);
            builder.text(literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default())
        }
        "regex" => {
            // Without the flag `g`, a replacement changes only the first match.
            let is_global = builder.source_of(node, "flags").contains('g');
            let flag = if is_global { "(?g)" } else { "" };
            Expr::Text([flag, builder.source_of(node, "pattern")].concat().into())
        }
        "template_string" => template(builder, node),
        "member_expression" => {
            let owner = field(builder, node, "object");
            let name = builder.mention(builder.source_of(node, "property"));
            let line = node.end_position().row + 1;
            common_js_export(&owner, &name).unwrap_or(Expr::Member(owner.into(), name, line))
        }
        "subscript_expression" => {
            let key = match builder.source_of(node, "index") {
                digit @ ("0" | "1" | "2" | "3") => Expr::Text(builder.name(digit)),
                _ => field(builder, node, "index"),
            };
            Expr::Index(Box::new([field(builder, node, "object"), key]))
        }
        "call_expression" | "new_expression" => call(builder, node),
        "array" | "array_pattern" => Expr::List(entries(builder, node)),
        "object" | "object_pattern" => Expr::Object(entries(builder, node)),
        "assignment_pattern" => field(builder, node, "left"),
        "binary_expression" => match builder.source_of(node, "operator") {
            "+" => Expr::Concat(all(builder, summands(node))),
            "&&" => Expr::And(operands(builder, node)),
            "||" | "??" => Expr::Or(operands(builder, node)),
            operator => {
                let [left, right] = *operands(builder, node);
                comparison(left, operator, right, builder.source_of(node, "right"))
            }
        },
        "unary_expression" if builder.source_of(node, "operator") == "!" => {
            first(builder, node).negated()
        }
        "ternary_expression" => {
            let names = ["condition", "consequence", "alternative"];
            Expr::Choice(Box::new(names.map(|name| field(builder, node, name))))
        }
        "assignment_expression" => {
            let target = field(builder, node, "left");
            let value = named_field(builder, node, "right", target.last_name());
            builder.assign(target, value)
        }
        "augmented_assignment_expression" | "update_expression" => {
            let value = match builder.source_of(node, "operator") {
                "+=" => Expr::Concat(Vec::from(*operands(builder, node))),
                "||=" | "??=" => Expr::Or(operands(builder, node)),
                _ => Expr::Opaque(all(builder, children(node))),
            };
            let target = first(builder, node);
            builder.assign(target, value)
        }
        "parenthesized_expression"
        | "as_expression"
        | "satisfies_expression"
        | "non_null_expression"
        | "jsx_expression" => first(builder, node),
        "type_assertion" | "sequence_expression" => {
            all(builder, children(node)).pop().unwrap_or_default()
        }
        "await_expression" => Expr::Await(first(builder, node).into()),
        "arrow_function"
        | "function_expression"
        | "function_declaration"
        | "generator_function"
        | "generator_function_declaration" => Expr::Function(function(builder, node, None)),
        "class" | "class_declaration" | "abstract_class_declaration" => class(builder, node),
        "jsx_opening_element" | "jsx_self_closing_element" => element(builder, node),
        _ => Expr::Opaque(all(builder, children(node))),
    })
}

fn template(builder: &mut Builder, node: Node) -> Expr {
    let parts = children(node).into_iter().map(|part| match part.kind() {
        "template_substitution" => first(builder, part),
        _ => builder.text(builder.source(part)),
    });
    Expr::Concat(parts.collect())
}

fn call(builder: &mut Builder, node: Node) -> Expr {
    let part = |name| node.child_by_field_name(name);
    let Some(callee) = part("function").or(part("constructor")) else { return Expr::Unknown };
    let literal = part("arguments").and_then(|list| list.named_child(0));
    let literal = literal.filter(|first| first.kind() == "string");
    let literal = literal.map(|literal| unquoted(builder.source(literal)));
    if let ("require" | "import", Some(module)) = (builder.source(callee), literal) {
        return builder.import(module, None);
    }
    // In a chain of calls, each is on the line of its own name.
    let line = callee.end_position().row + 1;
    let is_raw_string = builder.source(callee) == "String.raw";
    let callee = expression(builder, callee);
    match (callee.last_name(), literal) {
        ("type", Some("html")) => builder.note_content_type(ContentType::Html),
        ("type", Some("text" | "txt" | "json")) => builder.note_content_type(ContentType::Other),
        _ => {}
    }
    let arguments = match part("arguments") {
        Some(tagged) if tagged.kind() == "template_string" => {
            // A template's tag receives the values apart from the text, so that it can escape them.
            let text = template(builder, tagged);
            return if is_raw_string { text } else { Expr::Opaque(vec![callee, text]) };
        }
        Some(list) => entries(builder, list),
        None => Vec::new(),
    };
    Expr::Call(Box::new(Call { callee, arguments, line }))
}

fn entries(builder: &mut Builder, node: Node) -> Vec<Entry> {
    children(node).into_iter().map(|child| entry(builder, child)).collect()
}

fn entry(builder: &mut Builder, node: Node) -> Entry {
    match node.kind() {
        "spread_element" | "rest_pattern" => {
            Entry { key: Key::Spread, value: first(builder, node) }
        }
        "shorthand_property_identifier"
        | "shorthand_property_identifier_pattern"
        | "object_assignment_pattern" => {
            let name = builder.source(node.child_by_field_name("left").unwrap_or(node));
            let name = builder.mention(name);
            Entry { key: Key::Named(name.clone()), value: Expr::Name(name) }
        }
        "pair" | "pair_pattern" => {
            let name = unquoted(builder.source_of(node, "key"));
            let key = match node.child_by_field_name("key").filter(|_| name.starts_with('[')) {
                Some(computed) => Key::Computed(first(builder, computed)),
                None if node.kind() == "pair" => Key::Named(builder.name(name)),
                None => Key::Named(builder.mention(name)),
            };
            Entry { key, value: named_field(builder, node, "value", name) }
        }
        "method_definition" => Entry {
            key: Key::Named(builder.name(builder.source_of(node, "name"))),
            value: Expr::Function(function(builder, node, None)),
        },
        _ => Entry::positional(expression(builder, node)),
    }
}

/// Translates a JSX tag. A component becomes a call with its properties. `dangerouslySetInnerHTML`,
/// the only property that React does not escape, becomes a call of that name.
fn element(builder: &mut Builder, node: Node) -> Expr {
    let mut properties = Vec::new();
    for attribute in node.children_by_field_name("attribute", &mut node.walk()) {
        properties.push(match children(attribute)[..] {
            [name, value] => {
                let (name, value) =
                    (builder.name(builder.source(name)), expression(builder, value));
                let value = match &*name {
                    "dangerouslySetInnerHTML" => {
                        Expr::call(Expr::Name(name.clone()), [value], line_of(attribute))
                    }
                    _ => value,
                };
                Entry { key: Key::Named(name), value }
            }
            [spread] if spread.kind() == "spread_element" => entry(builder, spread),
            _ => continue,
        });
    }
    let properties = Expr::Object(properties);
    Expr::Opaque(vec![match builder.source_of(node, "name").starts_with(char::is_uppercase) {
        true => Expr::call(field(builder, node, "name"), [properties], line_of(node)),
        false => properties,
    }])
}
