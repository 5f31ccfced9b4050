//! The value of each kind of expression.

use super::Interpreter;
use super::objects::Object;
use super::value::{Checks, Definition, Shape, Value, add_taints};
use crate::program::{Entry, Expr, Key};
use crate::taint::kinds::Kinds;

/// A `pathlib.Path`, of any of its classes.
pub const PATH_OBJECT: &str = "pathlib.Path()";

impl Interpreter<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expr) -> Value {
        if !self.may_step() {
            return Value::default();
        }
        self.depth += 1;
        let value = self.value_of(expression);
        self.depth -= 1;
        if matches!(expression, Expr::Name(_) | Expr::Member(..) | Expr::Import(..)) {
            self.note_use(&value, None);
        }
        value
    }

    fn value_of(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Unknown => Value::default(),
            Expr::Constant(truth) => Shape::Constant(*truth).into(),
            Expr::Text(text) => Shape::Text(text.clone()).into(),
            Expr::Name(name) => self.look_up(name),
            Expr::Import(specifier, member) => {
                let module = self.import(&self.frame.file.clone(), specifier);
                member.as_ref().map_or(module.clone(), |name| self.member(&module, name))
            }
            Expr::Member(owner, name, line) => {
                let owner = self.evaluate(owner);
                self.frame.line = if *line > 0 { *line } else { self.frame.line };
                self.member(&owner, name)
            }
            Expr::Index(pair) => self.with_both(pair, |this, owner, key| this.index(&owner, &key)),
            Expr::Item(collection) => {
                let collection = self.evaluate(collection);
                match self.object_of(&collection).is_some_and(|object| !object.is_list) {
                    true => self.keys(&collection),
                    false => self.item(&collection),
                }
            }
            Expr::Call(call) => self.call(call),
            Expr::Concat(parts) => {
                let parts = Vec::from_iter(parts.iter().map(|part| self.evaluate(part)));
                self.sum(&parts)
            }
            Expr::Format(pair) => {
                self.with_both(pair, |this, text, values| this.with_percents(&text, &values))
            }
            Expr::PathJoin(pair) => self.with_both(pair, |_, mut left, right| {
                add_taints(&mut left.taints, right.taints);
                Value::tainted(Shape::External(PATH_OBJECT.into()), left.taints)
            }),
            Expr::List(entries) => self.collection(Object::list(), entries),
            Expr::Object(entries) => self.collection(Object::default(), entries),
            Expr::Comprehension(clauses, item) => self.comprehension(clauses, item),
            Expr::Function(index) => self.function(*index),
            Expr::Class(index) => {
                let class = self.definition(*index);
                for &method in class.class().methods.iter() {
                    self.define(class.with_index(method));
                }
                Shape::Class(class).into()
            }
            Expr::Not(inner) => self.evaluate(inner).negated(),
            Expr::And(pair) => self.short_circuit(pair, true),
            Expr::Or(pair) => self.short_circuit(pair, false),
            Expr::Equals(pair) => self.with_both(pair, |_, left, right| equality(&left, &right)),
            Expr::In(pair) => {
                self.with_both(pair, |this, item, whole| this.membership(&item, &whole))
            }
            Expr::Choice(parts) => self.choose(&parts[0], |this, truth, _| {
                this.evaluate(&parts[if truth { 1 } else { 2 }])
            }),
            Expr::Declare(pair) | Expr::Assign(pair) => {
                let line = self.frame.line;
                let value = self.evaluate(&pair[1]);
                self.frame.line = line;
                let value = self.with_flow_step(value);
                self.assign(&pair[0], value.clone(), matches!(expression, Expr::Declare(_)));
                value
            }
            Expr::Await(inner) => self.evaluate(inner),
            Expr::Opaque(parts) => {
                parts.iter().for_each(|part| _ = self.evaluate(part));
                Value::default()
            }
        }
    }

    fn with_both(
        &mut self,
        [left, right]: &[Expr; 2],
        combine: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        let (left, right) = (self.evaluate(left), self.evaluate(right));
        combine(self, left, right)
    }

    pub(super) fn definition(&self, index: usize) -> Definition {
        Definition { file: self.frame.file.clone(), index, scope: self.frame.scope }
    }

    /// Evaluates `and` or `or`. The right side runs only if the left has the truth value `goes_on`.
    fn short_circuit(&mut self, [left, right]: &[Expr; 2], goes_on: bool) -> Value {
        self.choose(left, |this, truth, left| match truth {
            _ if truth == goes_on => this.evaluate(right),
            false => Shape::Constant(false).into(),
            true => Value {
                implied_checks: Some([None, Some(Checks::default())].into()),
                ..left.clone()
            },
        })
    }

    /// Looks a key up in a table. An attacker who chooses the key can get only what the table
    /// holds.
    pub(super) fn index(&mut self, owner: &Value, key: &Value) -> Value {
        if let Some(name) = key.literal() {
            return self.member(owner, name);
        }
        let item = match &owner.shape {
            // A generic type, such as `Literal["a"]`.
            Shape::Class(_) => return owner.clone(),
            Shape::External(path) if path.starts_with("typing") => return owner.clone(),
            Shape::Object(_) => self.item(owner),
            _ => owner.part("item"),
        };
        match key.is_tainted() && !item.is_tainted() {
            true => Value {
                shape: item.shape,
                ..Value::implying(Checks::default(), key.checked_for(Kinds::ALL))
            },
            false => item,
        }
    }

    fn collection(&mut self, mut object: Object, entries: &[Entry]) -> Value {
        entries.iter().for_each(|entry| _ = self.add_entry(&mut object, entry));
        self.new_object(object)
    }

    fn add_entry(&mut self, object: &mut Object, Entry { key, value }: &Entry) -> Value {
        let value = self.evaluate(value);
        let value = self.with_flow_step(value);
        match key {
            Key::Position => object.push(value.clone()),
            Key::Named(name) => object.set(name.clone(), value.clone()),
            Key::Spread => self.copy_into(object, &value),
            Key::Computed(key) => {
                add_taints(&mut object.keys, self.evaluate(key).taints);
                add_taints(&mut object.unnamed, self.contents(&value));
            }
        }
        value
    }

    fn comprehension(&mut self, clauses: &[Expr], item: &Entry) -> Value {
        let outer = self.path.checks.clone();
        // If the result is empty, the condition was false for every item.
        let mut if_empty = Checks::default();
        for clause in clauses {
            let value = self.evaluate(clause);
            if !matches!(clause, Expr::Declare(_)) {
                if_empty = value.checks_if(false).unwrap_or_default();
                self.path.checks.extend(&value.checks_if(true).unwrap_or_default());
            }
        }
        let mut object = Object { is_list: matches!(item.key, Key::Position), ..Object::default() };
        let item = self.add_entry(&mut object, item);
        let object = if object.is_list { Object::of_any_length(item) } else { object };
        self.path.checks = outer;
        Value {
            shape: self.new_object(object).shape,
            ..Value::implying(if_empty, Checks::default())
        }
    }

    /// Records that the collection in a variable is not empty on this path. So if a list of errors
    /// is later found to be empty, this path was not taken.
    pub(super) fn note_non_empty(&mut self, collection: &Expr) {
        let Expr::Name(name) = collection else { return };
        let scope = self.scope_with(name);
        if let Some(value @ Value { shape: Shape::Object(_), .. }) =
            self.scopes[scope].variables.get(name)
            && scope == self.frame.scope
        {
            let filled = Value {
                implied_checks: Some([None, Some(Checks::default())].into()),
                ..value.clone()
            };
            self.set_variable(scope, name.clone(), filled);
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value, declares: bool) {
        match target {
            Expr::Name(name) => {
                let scope = if declares { self.frame.scope } else { self.scope_with(name) };
                // An object that a library made is best described by the name that it gets.
                let is_anonymous = value.taints.is_empty()
                    && (matches!(value.shape, Shape::Unknown) || value.path().starts_with('?'));
                let shape =
                    if is_anonymous { Value::external("?", name).shape } else { value.shape };
                self.set_variable(scope, name.clone(), Value { shape, ..value });
            }
            Expr::Member(owner, name, _) => {
                self.note_non_empty(owner);
                let owner = self.evaluate(owner);
                self.set_member(&owner, name, value);
            }
            Expr::Index(pair) => {
                self.note_non_empty(&pair[0]);
                let (owner, key) = (self.evaluate(&pair[0]), self.evaluate(&pair[1]));
                self.set_item(&owner, &key, value);
            }
            Expr::List(parts) | Expr::Object(parts) => {
                for (at, Entry { key, value: part }) in parts.iter().enumerate() {
                    let inner = match key {
                        Key::Named(name) => self.member(&value, name),
                        Key::Position => self.member(&value, &at.to_string()),
                        Key::Spread | Key::Computed(_) => value.clone(),
                    };
                    self.note_use(&inner, None);
                    self.assign(part, self.with_flow_step(inner), declares);
                }
            }
            _ => {}
        }
    }

    pub(super) fn set_item(&mut self, owner: &Value, key: &Value, value: Value) {
        match (key.literal(), &owner.shape) {
            (Some(name), _) => self.set_member(owner, name, value),
            (None, &Shape::Object(object)) => {
                let contents = self.contents(&value);
                add_taints(&mut self.objects[object].unnamed, contents);
                add_taints(&mut self.objects[object].keys, key.taints.clone());
            }
            _ => {}
        }
    }
}

/// Compares two values. A value that equals another is as safe as that other value.
fn equality(left: &Value, right: &Value) -> Value {
    match (&left.shape, &right.shape) {
        (_, Shape::Constant(true)) => left.negated().negated(),
        (_, Shape::Constant(false)) => {
            // A value that is not `None` may still be false.
            let is_not = left.checks_if(true).unwrap_or_default();
            let is_never = matches!(left.shape, Shape::Constant(false));
            Value {
                implied_checks: Some([(!is_never).then_some(is_not), left.checks_if(false)].into()),
                ..Value::default()
            }
        }
        _ => {
            let [of_left, of_right] = [(left, right), (right, left)]
                .map(|(one, other)| one.checked_for(Kinds::ALL - other.kinds()));
            Value::implying(Checks::default(), of_left.and(&of_right))
        }
    }
}
