//! How names get their values.

use tree_sitter::Node;

use super::expressions::MAX_NAME_BYTES;
use super::kinds::{Family, Field, NodeKind};
use super::value::{Taint, Value, split_last};
use super::walk::{Analyzer, EvaluatedNode, in_field};
use super::{origins, rules};

impl<'a> Analyzer<'a> {
    pub fn enter_scope(&mut self, node: Node<'a>, kind: NodeKind) {
        // A function defined in the file shadows an API of the same name. A method does not.
        if kind == NodeKind::Function
            && !self.parent().is_in_class
            && let Some(name) = node.child_by_field_name("name")
            && self.kind_table.kind(name) == NodeKind::Identifier
        {
            self.scopes.declare(self.source(name), Taint::Unknown.into(), node.start_byte());
        }
        self.scopes.enter();
    }

    /// Binds the names that a body uses, such as parameters, before the enclosing node is finished.
    pub fn bind_early(&mut self, this: &EvaluatedNode<'a>, siblings: &[EvaluatedNode<'a>]) {
        match (this.kind, self.parent().kind, siblings) {
            (NodeKind::Import, ..) => self.import(this.node),
            (NodeKind::Parameters, NodeKind::Function, _) => {
                self.unpack(this.node, Taint::Unknown.into())
            }
            (NodeKind::Identifier, ..) if this.field == Field::Parameter => {
                self.unpack(this.node, Taint::Unknown.into());
            }
            (_, NodeKind::Unpacking, [.., target]) if this.field == Field::Value => {
                self.unpack(target.node, this.value.taint.into());
            }
            // Python's `as`.
            (_, NodeKind::Unpacking, [source]) if self.family == Family::Python => {
                self.unpack(this.node, source.value.clone());
            }
            _ => {}
        }
    }

    pub fn assignment(&mut self, this: &EvaluatedNode<'a>, parts: &[EvaluatedNode<'a>]) -> Value {
        let Some(target) = parts.first() else { return Value::default() };
        let mut value =
            in_field(parts, Field::Value).map(|part| part.value.clone()).unwrap_or_default();
        let name = self.source(target.node);
        if matches!(target.kind, NodeKind::Member | NodeKind::Subscript) {
            let (owner, key) = split_last(target.value.path());
            // Once assigned, a member has its value's path.
            let key = if target.kind == NodeKind::Member { split_last(name).1 } else { key };
            // Both the owner's variable name and its origin may show what kind of object it is.
            let owner = [self.as_name(target.node).unwrap_or_default(), " ", owner].concat();
            self.report(this.node, rules::of_setting(&owner, key, &value, ""));
        }
        let operator = || this.node.child_by_field_name("operator").map(|sign| sign.kind());
        if this.kind == NodeKind::Append || self.family == Family::Go && operator() == Some("+=") {
            value = target.value.plus(&value);
        }
        match (this.kind, target.kind) {
            (NodeKind::Declaration, _) => {
                self.unpack(target.node, self.typed(this.node, value.clone()))
            }
            (_, NodeKind::Identifier | NodeKind::Member) => self.assign(target.node, value.clone()),
            (_, NodeKind::Subscript) => self.store_in(target.node, &value),
            _ => self.unpack(target.node, value.clone()),
        }
        value
    }

    /// Assigns to `target` if it is a name, and otherwise does nothing.
    pub fn assign(&mut self, target: Node<'a>, value: Value) {
        if let Some(name) = self.as_name(target) {
            self.scopes.assign(name, value, self.parent().branch);
        }
    }

    /// Records that the code has tested this value. Whether the test is adequate is unknown.
    pub fn mark_checked(&mut self, node: Node<'a>, value: &Value) {
        if let (Some(name), true) = (self.as_name(node), value.taint > Taint::Checked) {
            self.scopes.declare(name, value.clone().checked(), node.start_byte());
        }
    }

    /// Evaluates a borrow. An empty buffer that is borrowed mutably is assumed to come back filled.
    pub fn reference(&mut self, node: Node<'a>, parts: &[EvaluatedNode<'a>]) -> Value {
        let Some(borrowed) = parts.last() else { return Value::default() };
        if self.source(node).starts_with("&mut ") && borrowed.value.as_part().is_empty() {
            self.assign(borrowed.node, Taint::Unknown.into());
        }
        borrowed.value.clone()
    }

    fn as_name(&self, node: Node) -> Option<&'a str> {
        let is_name = matches!(self.kind_table.kind(node), NodeKind::Identifier | NodeKind::Member);
        Some(self.source(node)).filter(|name| is_name && name.len() <= MAX_NAME_BYTES)
    }

    /// Handles `table[key] = value`. A constant table that is given any other value counts as only
    /// checked from then on.
    fn store_in(&mut self, subscript: Node<'a>, value: &Value) {
        if let Some(table) = subscript.child(0)
            && let Some(held) = self.as_name(table).and_then(|name| self.scopes.get(name))
            && held.taint == Taint::Fixed
            && value.taint > Taint::Fixed
        {
            self.assign(table, Taint::Checked.into());
        }
    }

    /// Declares every name in a pattern or a list of parameters.
    fn unpack(&mut self, pattern: Node<'a>, value: Value) {
        let mut pending = vec![(pattern, value)];
        let mut cursor = pattern.walk();
        while let Some((node, value)) = pending.pop() {
            let name = self.source(node);
            let at = node.start_byte();
            match self.kind_table.kind(node) {
                NodeKind::Identifier => self.scopes.declare(name, value, at),
                NodeKind::Shorthand => self.scopes.declare(name, origins::member(&value, name), at),
                NodeKind::Pair => {
                    let [key, inner] =
                        ["key", "value"].map(|field_name| node.child_by_field_name(field_name));
                    let member =
                        origins::member(&value, key.map_or("", |key_node| self.source(key_node)));
                    pending.extend(inner.map(|inner_node| (inner_node, member)));
                }
                NodeKind::Other | NodeKind::Parameters | NodeKind::Tuple | NodeKind::List => {
                    let mut value = self.typed(node, value);
                    value.skeleton = None;
                    cursor.reset(node);
                    let mut has_child = cursor.goto_first_child();
                    while has_child {
                        if !matches!(self.kind_table.field(&cursor), Field::Type | Field::Value) {
                            pending.push((cursor.node(), value.clone()));
                        }
                        has_child = cursor.goto_next_sibling();
                    }
                }
                _ => {}
            }
        }
    }

    /// Lowers a value's taint if the node declares a type, such as a number, that cannot carry an
    /// injection.
    fn typed(&self, node: Node, value: Value) -> Value {
        let annotation =
            node.child_by_field_name("type").map_or("", |annotation| self.source(annotation));
        match (origins::is_plain_type(annotation.trim_start_matches([':', ' ', '&'])), self.family)
        {
            (false, _) => value,
            (true, Family::Rust | Family::Go) => Value { taint: Taint::Fixed, ..value },
            // In other languages, nothing enforces the annotation at run time.
            (true, _) => value.checked(),
        }
    }
}
