//! Computes the value of a node from the values of its parts.

use super::kinds::{Family, Field, NodeKind};
use super::value::{Taint, Value};
use super::walk::{Analyzer, EvaluatedNode, in_field, values};
use super::{format, origins, rules};

/// The [`Value::path`] that marks an object with `shell: true`.
pub const SHELL_OPTIONS: &str = "{shell}";
/// The longest member expression, such as `self.query`, that is looked up as a name.
pub const MAX_NAME_BYTES: usize = 64;

impl<'a> Analyzer<'a> {
    /// Computes a node's value. `parts` are its evaluated children, and `siblings` the nodes before
    /// it.
    pub fn evaluate(
        &mut self,
        this: &EvaluatedNode<'a>,
        parts: &[EvaluatedNode<'a>],
        siblings: &[EvaluatedNode<'a>],
    ) -> Value {
        let source = || self.source(this.node);
        let value_of =
            |part: Option<&EvaluatedNode>| part.map(|part| part.value.clone()).unwrap_or_default();
        match this.kind {
            // The name of a member or a key is not a variable.
            NodeKind::Identifier
                if self.parent().kind == NodeKind::Member && !siblings.is_empty() =>
            {
                Value::default()
            }
            NodeKind::Identifier | NodeKind::Shorthand => self.look_up(source()),
            NodeKind::Constant => Value::default().named(&[source()]),
            NodeKind::Fragment => Value::literal(source()),
            NodeKind::Escape if source().ends_with(['\'', '"']) => Value::literal(source()),
            NodeKind::Escape => Value::literal(" "),
            NodeKind::String => Value::concatenated(values(parts), None),
            NodeKind::Member => self.member(this, parts),
            NodeKind::Subscript => subscript(parts),
            NodeKind::Call => self.call(this.node, parts),
            NodeKind::List | NodeKind::Tuple => Value::list(values(parts)),
            NodeKind::Comprehension => Value::list(values(parts).take(1)),
            NodeKind::Object => object(parts),
            NodeKind::Pair => self.pair(this, value_of(parts.last())),
            NodeKind::Binary => self.binary(parts),
            NodeKind::Comparison => self.comparison(parts),
            NodeKind::First => value_of(parts.first()),
            NodeKind::Last | NodeKind::Block | NodeKind::Macro => value_of(parts.last()),
            NodeKind::Reference => self.reference(this.node, parts),
            NodeKind::Choice | NodeKind::If => self.choice(this.kind, parts),
            NodeKind::Declaration | NodeKind::Assignment | NodeKind::Append => {
                self.assignment(this, parts)
            }
            NodeKind::Function | NodeKind::Class => {
                self.scopes.leave();
                Value { path: None, ..value_of(parts.last()) }
            }
            NodeKind::TokenTree => self.token_tree(parts, siblings),
            _ => Taint::of_all(values(parts)).into(),
        }
    }

    pub fn look_up(&self, name: &str) -> Value {
        let mut value = match self.scopes.get(name) {
            Some(value) if value.path.is_some() => value.clone(),
            Some(value) => value.clone().named(&[".", name]),
            None => origins::unbound_name(name),
        };
        if value.taint == Taint::Unknown && origins::name_suggests_input(name) {
            value.taint = Taint::Input;
        }
        value
    }

    fn member(&self, this: &EvaluatedNode, parts: &[EvaluatedNode]) -> Value {
        let [owner, .., name] = parts else { return Taint::Unknown.into() };
        let member = origins::member(&owner.value, self.source(name.node));
        let source = self.source(this.node);
        match (source.len() <= MAX_NAME_BYTES).then(|| self.scopes.get(source)).flatten() {
            Some(assigned) if assigned.path.is_some() => assigned.clone(),
            Some(assigned) => Value { path: member.path, ..assigned.clone() },
            // A method call needs the text of its receiver.
            None if this.field == Field::Callee || self.parent().field == Field::Callee => {
                Value { skeleton: owner.value.skeleton.clone(), ..member }
            }
            None => member,
        }
    }

    fn pair(&mut self, this: &EvaluatedNode, value: Value) -> Value {
        // A keyword argument is judged with its call.
        if let (Some(key), false) = (this.key, this.field == Field::Arguments) {
            self.report(this.node, rules::of_setting("", key, &value, self.source(this.node)));
        }
        value
    }

    fn binary(&mut self, parts: &[EvaluatedNode<'a>]) -> Value {
        let operator = in_field(parts, Field::Operator).map_or("", |part| self.source(part.node));
        let [left, _, right @ ..] = parts else { return Value::default() };
        let right_value = || match right {
            [only] => only.value.clone(),
            _ => Value::list(values(right)),
        };
        match (operator, self.family) {
            ("+", _) => left.value.plus(&right_value()),
            ("%", Family::Python) => format::with_percents(&left.value, &format::arguments(right)),
            ("*", Family::Python) if left.value.skeleton.is_some() => left.value.clone(),
            // In Python, `/` also joins paths.
            ("/", Family::Python) => Taint::of_all(values(parts)).into(),
            ("or" | "||" | "??", _) => left.value.clone().or(right_value()),
            ("and" | "&&", _) => right_value(),
            ("in", _) => self.comparison(parts),
            _ => Value::default(),
        }
    }

    fn comparison(&mut self, parts: &[EvaluatedNode<'a>]) -> Value {
        if let [tested, operator, _] = parts
            && matches!(self.source(operator.node), "in" | "not in")
        {
            self.mark_checked(tested.node, &tested.value);
        }
        Value::default()
    }

    fn choice(&self, kind: NodeKind, parts: &[EvaluatedNode]) -> Value {
        let is_condition = |index, part: &EvaluatedNode| match (self.family, kind) {
            (Family::Python, NodeKind::Choice) => index == 1,
            _ => part.field == Field::Condition,
        };
        let options = parts.iter().enumerate().filter(|&(index, part)| !is_condition(index, part));
        options.map(|(_, part)| part.value.clone()).reduce(Value::or).unwrap_or_default()
    }
}

/// The value of `table[key]`. Only the table's taint matters, because whoever chooses the key can
/// get only what the table contains.
fn subscript(parts: &[EvaluatedNode]) -> Value {
    match parts {
        [owner, key] if key.kind == NodeKind::String => {
            origins::member(&owner.value, key.value.skeleton())
        }
        _ => Taint::of_all(values(parts).take(1)).into(),
    }
}

fn object(parts: &[EvaluatedNode]) -> Value {
    let entry =
        |keys: &[&str]| parts.iter().find(|part| part.key.is_some_and(|key| keys.contains(&key)));
    let skeleton = entry(&["text", "sql", "query"]).and_then(|part| part.value.skeleton.clone());
    let has_shell =
        entry(&["shell"]).is_some_and(|part| part.value.is_true() || part.value.skeleton.is_some());
    Value {
        taint: Taint::of_all(values(parts)),
        skeleton,
        path: has_shell.then(|| SHELL_OPTIONS.into()),
    }
}
