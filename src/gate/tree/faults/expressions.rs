//! The value of a node, from those of its parts.

use super::kinds::{Family, Field, Kind};
use super::value::{Risk, Value};
use super::walk::{Part, Walk, in_field, values};
use super::{format, origins, rules};

/// The path of an object with `shell: true`.
pub const SHELL_OPTIONS: &str = "{shell}";
/// A longer expression is not looked up as a name, as `self.query` is.
pub const MAX_NAME_BYTES: usize = 64;

impl<'a> Walk<'a> {
    /// `siblings` are those before it.
    pub fn evaluate(
        &mut self,
        this: &Part<'a>,
        parts: &[Part<'a>],
        siblings: &[Part<'a>],
    ) -> Value {
        let source = || self.source(this.node);
        let value_of = |part: Option<&Part>| part.map(|it| it.value.clone()).unwrap_or_default();
        match this.kind {
            // The name of a member or a key is no variable.
            Kind::Identifier if self.parent().kind == Kind::Member && !siblings.is_empty() => {
                Value::default()
            }
            Kind::Identifier | Kind::Shorthand => self.look_up(source()),
            Kind::Constant => Value::default().named(&[source()]),
            Kind::Fragment => Value::literal(source()),
            Kind::Escape if source().ends_with(['\'', '"']) => Value::literal(source()),
            Kind::Escape => Value::literal(" "),
            Kind::String => Value::strung(values(parts), None),
            Kind::Member => self.member(this, parts),
            Kind::Subscript => subscript(parts),
            Kind::Call => self.call(this.node, parts),
            Kind::List | Kind::Tuple => Value::list(values(parts)),
            Kind::Comprehension => Value::list(values(parts).take(1)),
            Kind::Object => object(parts),
            Kind::Pair => self.pair(this, value_of(parts.last())),
            Kind::Binary => self.binary(parts),
            Kind::Comparison => self.comparison(parts),
            Kind::First => value_of(parts.first()),
            Kind::Last | Kind::Block | Kind::Macro => value_of(parts.last()),
            Kind::Reference => self.reference(this.node, parts),
            Kind::Choice | Kind::If => self.choice(this.kind, parts),
            Kind::Declaration | Kind::Assignment | Kind::Append => self.assignment(this, parts),
            Kind::Function | Kind::Class => {
                self.scopes.leave();
                Value { path: None, ..value_of(parts.last()) }
            }
            Kind::TokenTree => self.token_tree(parts, siblings),
            _ => Risk::of_all(values(parts)).into(),
        }
    }

    pub fn look_up(&self, name: &str) -> Value {
        let mut value = match self.scopes.get(name) {
            Some(value) if value.path.is_some() => value.clone(),
            Some(value) => value.clone().named(&[".", name]),
            None => origins::free_name(name),
        };
        if value.risk == Risk::Unknown && origins::says_input(name) {
            value.risk = Risk::Input;
        }
        value
    }

    fn member(&self, this: &Part, parts: &[Part]) -> Value {
        let [owner, .., name] = parts else { return Risk::Unknown.into() };
        let member = origins::member(&owner.value, self.source(name.node));
        let source = self.source(this.node);
        match (source.len() <= MAX_NAME_BYTES).then(|| self.scopes.get(source)).flatten() {
            Some(assigned) if assigned.path.is_some() => assigned.clone(),
            Some(assigned) => Value { path: member.path, ..assigned.clone() },
            // A method's call needs the text of its owner.
            None if this.field == Field::Callee || self.parent().field == Field::Callee => {
                Value { sketch: owner.value.sketch.clone(), ..member }
            }
            None => member,
        }
    }

    fn pair(&mut self, this: &Part, value: Value) -> Value {
        // A keyword argument is judged with its call.
        if let (Some(key), false) = (this.key, this.field == Field::Arguments) {
            self.report(this.node, rules::of_setting("", key, &value));
        }
        value
    }

    fn binary(&mut self, parts: &[Part<'a>]) -> Value {
        let operator = in_field(parts, Field::Operator).map_or("", |it| self.source(it.node));
        let [left, _, right @ ..] = parts else { return Value::default() };
        let right_value = || match right {
            [only] => only.value.clone(),
            _ => Value::list(values(right)),
        };
        match (operator, self.family) {
            ("+", _) => left.value.plus(&right_value()),
            ("%", Family::Python) => format::with_percents(&left.value, &format::arguments(right)),
            ("*", Family::Python) if left.value.sketch.is_some() => left.value.clone(),
            // It joins paths.
            ("/", Family::Python) => Risk::of_all(values(parts)).into(),
            ("or" | "||" | "??", _) => left.value.clone().or(right_value()),
            ("and" | "&&", _) => right_value(),
            ("in", _) => self.comparison(parts),
            _ => Value::default(),
        }
    }

    fn comparison(&mut self, parts: &[Part<'a>]) -> Value {
        if let [tested, operator, _] = parts
            && matches!(self.source(operator.node), "in" | "not in")
        {
            self.vet(tested.node, &tested.value);
        }
        Value::default()
    }

    fn choice(&self, kind: Kind, parts: &[Part]) -> Value {
        let is_condition = |index, part: &Part| match (self.family, kind) {
            (Family::Python, Kind::Choice) => index == 1,
            _ => part.field == Field::Condition,
        };
        let options = parts.iter().enumerate().filter(|&(index, it)| !is_condition(index, it));
        options.map(|(_, it)| it.value.clone()).reduce(Value::or).unwrap_or_default()
    }
}

/// Whoever picks from a table gets only what the table holds.
fn subscript(parts: &[Part]) -> Value {
    match parts {
        [owner, key] if key.kind == Kind::String => {
            origins::member(&owner.value, key.value.sketch())
        }
        _ => Risk::of_all(values(parts).take(1)).into(),
    }
}

fn object(parts: &[Part]) -> Value {
    let entry = |keys: &[&str]| parts.iter().find(|it| it.key.is_some_and(|it| keys.contains(&it)));
    let sketch = entry(&["text", "sql", "query"]).and_then(|it| it.value.sketch.clone());
    let has_shell =
        entry(&["shell"]).is_some_and(|it| it.value.is_true() || it.value.sketch.is_some());
    Value {
        risk: Risk::of_all(values(parts)),
        sketch,
        path: has_shell.then(|| SHELL_OPTIONS.into()),
    }
}
