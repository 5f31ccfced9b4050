//! How names get their values.

use tree_sitter::Node;

use super::expressions::MAX_NAME_BYTES;
use super::kinds::{Family, Field, Kind};
use super::value::{Risk, Value, split_last};
use super::walk::{Part, Walk, in_field};
use super::{origins, rules};

impl<'a> Walk<'a> {
    pub fn enter_scope(&mut self, node: Node<'a>, kind: Kind) {
        // A function of the file's own hides an API of the same name. A method does not.
        if kind == Kind::Function
            && !self.parent().is_in_class
            && let Some(name) = node.child_by_field_name("name")
            && self.vocabulary.kind(name) == Kind::Identifier
        {
            self.scopes.declare(self.source(name), Risk::Unknown.into(), node.start_byte());
        }
        self.scopes.enter();
    }

    /// For the names that a body needs before the node that holds it is finished.
    pub fn bind_early(&mut self, this: &Part<'a>, siblings: &[Part<'a>]) {
        match (this.kind, self.parent().kind, siblings) {
            (Kind::Import, ..) => self.import(this.node),
            (Kind::Parameters, Kind::Function, _) => self.unpack(this.node, Risk::Unknown.into()),
            (Kind::Identifier, ..) if this.field == Field::Parameter => {
                self.unpack(this.node, Risk::Unknown.into());
            }
            (_, Kind::Unpacking, [.., target]) if this.field == Field::Value => {
                self.unpack(target.node, this.value.risk.into());
            }
            // Python's `as`.
            (_, Kind::Unpacking, [source]) if self.family == Family::Python => {
                self.unpack(this.node, source.value.clone());
            }
            _ => {}
        }
    }

    pub fn assignment(&mut self, this: &Part<'a>, parts: &[Part<'a>]) -> Value {
        let Some(target) = parts.first() else { return Value::default() };
        let mut value =
            in_field(parts, Field::Value).map(|it| it.value.clone()).unwrap_or_default();
        let name = self.source(target.node);
        if matches!(target.kind, Kind::Member | Kind::Subscript) {
            let (owner, key) = split_last(target.value.path());
            // Once assigned, a member has its value's path.
            let key = if target.kind == Kind::Member { split_last(name).1 } else { key };
            // Both its name and its origin may tell what the owner is.
            let owner = [self.as_name(target.node).unwrap_or_default(), " ", owner].concat();
            self.report(this.node, rules::of_setting(&owner, key, &value));
        }
        if this.kind == Kind::Append {
            value = target.value.plus(&value);
        }
        match (this.kind, target.kind) {
            (Kind::Declaration, _) => {
                self.unpack(target.node, self.typed(this.node, value.clone()))
            }
            (_, Kind::Identifier | Kind::Member) => self.assign(target.node, value.clone()),
            (_, Kind::Subscript) => self.store_in(target.node, &value),
            _ => self.unpack(target.node, value.clone()),
        }
        value
    }

    /// Does nothing unless the node is a name.
    pub fn assign(&mut self, target: Node<'a>, value: Value) {
        if let Some(name) = self.as_name(target) {
            self.scopes.assign(name, value, self.parent().branch);
        }
    }

    /// The code has tested it, perhaps well.
    pub fn vet(&mut self, node: Node<'a>, value: &Value) {
        if let (Some(name), true) = (self.as_name(node), value.risk > Risk::Vetted) {
            self.scopes.declare(name, value.clone().vetted(), node.start_byte());
        }
    }

    /// An empty buffer that is lent out comes back filled.
    pub fn reference(&mut self, node: Node<'a>, parts: &[Part<'a>]) -> Value {
        let Some(lent) = parts.last() else { return Value::default() };
        if self.source(node).starts_with("&mut ") && lent.value.as_part().is_empty() {
            self.assign(lent.node, Risk::Unknown.into());
        }
        lent.value.clone()
    }

    fn as_name(&self, node: Node) -> Option<&'a str> {
        let is_name = matches!(self.vocabulary.kind(node), Kind::Identifier | Kind::Member);
        Some(self.source(node)).filter(|name| is_name && name.len() <= MAX_NAME_BYTES)
    }

    fn store_in(&mut self, subscript: Node<'a>, value: &Value) {
        if let Some(table) = subscript.child(0)
            && let Some(held) = self.as_name(table).and_then(|name| self.scopes.get(name))
            && held.risk == Risk::Fixed
            && value.risk > Risk::Fixed
        {
            self.assign(table, Risk::Vetted.into());
        }
    }

    /// Declares every name in a pattern or a list of parameters.
    fn unpack(&mut self, pattern: Node<'a>, value: Value) {
        let (mut pending, mut cursor) = (vec![(pattern, value)], pattern.walk());
        while let Some((node, value)) = pending.pop() {
            let (name, at) = (self.source(node), node.start_byte());
            match self.vocabulary.kind(node) {
                Kind::Identifier => self.scopes.declare(name, value, at),
                Kind::Shorthand => self.scopes.declare(name, origins::member(&value, name), at),
                Kind::Pair => {
                    let [key, inner] = ["key", "value"].map(|it| node.child_by_field_name(it));
                    let member = origins::member(&value, key.map_or("", |it| self.source(it)));
                    pending.extend(inner.map(|it| (it, member)));
                }
                Kind::Other | Kind::Parameters | Kind::Tuple | Kind::List => {
                    let mut value = self.typed(node, value);
                    value.sketch = None;
                    cursor.reset(node);
                    let mut has_child = cursor.goto_first_child();
                    while has_child {
                        if !matches!(self.vocabulary.field(&cursor), Field::Type | Field::Value) {
                            pending.push((cursor.node(), value.clone()));
                        }
                        has_child = cursor.goto_next_sibling();
                    }
                }
                _ => {}
            }
        }
    }

    fn typed(&self, node: Node, value: Value) -> Value {
        let annotation = node.child_by_field_name("type").map_or("", |it| self.source(it));
        match (origins::is_plain_type(annotation.trim_start_matches([':', ' ', '&'])), self.family)
        {
            (false, _) => value,
            (true, Family::Rust) => Value { risk: Risk::Fixed, ..value },
            // Nothing enforces it at run time.
            (true, _) => value.vetted(),
        }
    }
}
