//! Translates imports and exports, of both ES modules and CommonJS.

use tree_sitter::Node;

use super::expressions::named_field;
use super::statement;
use crate::program::builder::{Builder, children, has_token, line_of};
use crate::program::{DEFAULT_EXPORT, EXPORT, Expr, Statement, StatementKind};

pub fn import(builder: &mut Builder, node: Node) -> Expr {
    let Some(clause) = node.named_child(0) else { return Expr::Unknown };
    let from = source(builder, node).or(source(builder, clause)).unwrap_or_default();
    let mut names = Vec::new();
    for part in children(clause) {
        match part.kind() {
            "identifier" => names.push((builder.source(part), Some("default"))),
            "namespace_import" => {
                names.extend(part.named_child(0).map(|name| (builder.source(name), None)));
            }
            "named_imports" => names.extend(children(part).into_iter().map(|specifier| {
                let (name, alias) = name_and_alias(builder, specifier);
                (alias, Some(name))
            })),
            _ => {}
        }
    }
    let declarations = names.into_iter().map(|(local, member)| {
        let (target, value) = (Expr::Name(builder.name(local)), builder.import(from, member));
        builder.declare(target, value)
    });
    Expr::Opaque(declarations.collect())
}

pub fn export(builder: &mut Builder, node: Node, out: &mut Vec<Statement>) {
    let from = source(builder, node);
    let mut exports = Vec::new();
    if let Some(declaration) = node.child_by_field_name("declaration") {
        let is_default = has_token(node, "default");
        for declared in [declaration].into_iter().chain(children(declaration)) {
            if declared == declaration || declared.kind() == "variable_declarator" {
                let name =
                    Some(builder.source_of(declared, "name")).filter(|name| !name.is_empty());
                exports.extend(name.map(|name| {
                    (if is_default { "default" } else { name }, Expr::Name(builder.name(name)))
                }));
            }
        }
        statement(builder, declaration, out);
    } else if node.child_by_field_name("value").is_some() {
        exports.push(("default", named_field(builder, node, "value", "default")));
    } else if let Some(from) = from.filter(|_| has_token(node, "*")) {
        builder.import_all(from);
    }
    for part in children(node) {
        match (part.kind(), from) {
            ("namespace_export", Some(from)) => {
                let name = part.named_child(0).map_or("", |name| builder.source(name));
                exports.push((name, builder.import(from, None)));
            }
            ("export_clause", _) => {
                for specifier in children(part) {
                    let (name, alias) = name_and_alias(builder, specifier);
                    exports.push(match from {
                        Some(from) => (alias, builder.import(from, Some(name))),
                        None => (alias, Expr::Name(builder.mention(name))),
                    });
                }
            }
            _ => {}
        }
    }
    for (name, value) in exports {
        let kind = StatementKind::Expr(builder.declare(exported(name), value));
        out.push(Statement { line: line_of(node), kind });
    }
}

/// The variable for `module.exports`, `module.exports.a` or `exports.a`.
pub fn common_js_export(owner: &Expr, name: &str) -> Option<Expr> {
    match (owner, name) {
        (Expr::Name(owner), "exports") if &**owner == "module" => Some(exported("default")),
        (Expr::Name(owner), _) if matches!(&**owner, "exports" | DEFAULT_EXPORT) => {
            Some(exported(name))
        }
        _ => None,
    }
}

pub fn unquoted(literal: &str) -> &str {
    literal.trim_matches(['"', '\'', '`'])
}

fn exported(name: &str) -> Expr {
    Expr::Name([EXPORT, name].concat().into())
}

fn source<'a>(builder: &Builder<'a>, node: Node) -> Option<&'a str> {
    Some(unquoted(builder.source(node.child_by_field_name("source")?)))
}

fn name_and_alias<'a>(builder: &Builder<'a>, specifier: Node) -> (&'a str, &'a str) {
    let name = builder.source_of(specifier, "name");
    (name, specifier.child_by_field_name("alias").map_or(name, |alias| builder.source(alias)))
}
