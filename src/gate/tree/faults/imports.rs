//! Gives each imported name the path of what it stands for.

use tree_sitter::Node;

use super::kinds::Family;
use super::origins;
use super::value::{Value, split_last};
use super::walk::Analyzer;

/// The names that `from MODULE import *` imports and that some rule checks.
const WILDCARD_IMPORTS: [(&str, &[&str]); 3] = [
    ("os", &["system", "popen"]),
    ("subprocess", &["run", "call", "check_call", "check_output", "Popen", "getoutput"]),
    ("pickle", &["load", "loads"]),
];

impl<'a> Analyzer<'a> {
    pub fn import(&mut self, statement: Node<'a>) {
        let required = || statement.named_child(0)?.child_by_field_name("source");
        let from = match self.family {
            Family::Python => statement.child_by_field_name("module_name"),
            Family::Script => statement.child_by_field_name("source").or_else(required),
            Family::Rust | Family::Go => None,
        };
        let module = origins::module(from.map_or("", |source| self.source(source)));
        let mut pending = vec![(statement, module)];
        let mut cursor = statement.walk();
        while let Some((node, owner)) = pending.pop() {
            let field = |name| node.child_by_field_name(name);
            match node.kind() {
                _ if Some(node) == from => {}
                "aliased_import" | "import_specifier" | "use_as_clause" => {
                    let Some(name) = field("name").or(field("path")) else { continue };
                    let local = self.source(field("alias").unwrap_or(name));
                    self.scopes.declare(local, self.member_of(&owner, name), node.start_byte());
                }
                "identifier" if self.family == Family::Script => {
                    self.scopes.declare(self.source(node), owner, node.start_byte());
                }
                "identifier" | "dotted_name" | "scoped_identifier" => {
                    let name = self.source(field("name").unwrap_or(node));
                    self.scopes.declare(name, self.member_of(&owner, node), node.start_byte());
                }
                "scoped_use_list" => {
                    let owner =
                        field("path").map_or(owner.clone(), |path| self.member_of(&owner, path));
                    pending.extend(field("list").map(|list| (list, owner)));
                }
                "wildcard_import" => self.import_all(&owner, node.start_byte()),
                "use_wildcard" => {}
                _ => pending
                    .extend(node.named_children(&mut cursor).map(|child| (child, owner.clone()))),
            }
        }
    }

    fn import_all(&mut self, module: &Value, at: usize) {
        let known = WILDCARD_IMPORTS.iter().filter(|(name, _)| *name == module.path());
        for name in known.flat_map(|(_, names)| *names) {
            self.scopes.declare(name, origins::member(module, name), at);
        }
    }

    fn member_of(&self, owner: &Value, name: Node) -> Value {
        let name = self.source(name).replace("::", ".");
        match (owner.path(), split_last(&name)) {
            ("", _) => origins::module(&name),
            (_, ("", name)) => origins::member(owner, name),
            (_, (between, name)) => origins::member(&origins::member(owner, between), name),
        }
    }
}
