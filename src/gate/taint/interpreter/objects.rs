//! Objects, lists and classes, and reading and writing their members.

use super::Interpreter;
use super::routes::REQUEST;
use super::value::{Checks, Closure, Definition, Shape, Taint, Value, add_taints};
use crate::program::{Declaration, Name};
use crate::taint::catalogue::Effect;
use crate::taint::kinds::Kinds;

#[derive(Clone, Default)]
pub struct Object {
    pub is_list: bool,
    /// Whether the fields are those of a schema, such as one of Zod's.
    pub is_schema: bool,
    pub class: Option<Definition>,
    /// Whether its constructor has yet to run. That is put off until a field is needed.
    pub is_unbuilt: bool,
    /// A list's fields are named `0`, `1` and so on, or `*` for an item at any position.
    pub fields: Vec<(Name, Value)>,
    /// Input that was copied in whole, or stored under a key that is not known.
    pub unnamed: Vec<Taint>,
    /// Input among the keys.
    pub keys: Vec<Taint>,
}

const MAX_FIELDS: usize = 96;
const MAX_BASES: usize = 6;
const CONTENT_DEPTH: usize = 3;
/// The members of an input value that contain none of its text.
const HARMLESS_MEMBERS: [&str; 5] = ["length", "size", "port", "scheme", "protocol"];

impl Object {
    pub fn list() -> Self {
        Self { is_list: true, ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|(known, _)| &**known == name).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: Name, value: Value) {
        match self.fields.iter().position(|(known, _)| *known == name) {
            Some(at) => self.fields[at].1 = value,
            None if self.fields.len() < MAX_FIELDS => self.fields.push((name, value)),
            None => add_taints(&mut self.unnamed, value.taints),
        }
    }

    pub fn push(&mut self, value: Value) {
        self.set(self.fields.len().to_string().into(), value);
    }

    /// A list of any length, whose items are all like this one.
    pub fn of_any_length(item: Value) -> Self {
        Self { fields: vec![("*".into(), item)], ..Self::list() }
    }

    pub fn emptied(&self) -> Self {
        Self {
            fields: Vec::new(),
            unnamed: Vec::new(),
            keys: Vec::new(),
            class: self.class.clone(),
            ..*self
        }
    }

    pub fn add_unnamed_of(&mut self, other: &Self, checks: &Checks) {
        let checked =
            |taints: &[Taint]| Value::tainted(Shape::Unknown, taints.into()).after_checks(checks);
        add_taints(&mut self.unnamed, checked(&other.unnamed).taints);
        add_taints(&mut self.keys, checked(&other.keys).taints);
    }
}

impl Interpreter<'_> {
    pub(super) fn new_object(&mut self, object: Object) -> Value {
        self.objects.push(object);
        Shape::Object(self.objects.len() - 1).into()
    }

    pub(super) fn new_list(&mut self, items: impl IntoIterator<Item = Value>) -> Value {
        let mut list = Object::list();
        items.into_iter().for_each(|item| list.push(item));
        self.new_object(list)
    }

    pub(super) fn object_of(&self, value: &Value) -> Option<&Object> {
        if let Shape::Object(object) = value.shape { self.objects.get(object) } else { None }
    }

    /// Copies another collection's content, as `...a` and `update` do.
    pub(super) fn copy_into(&mut self, target: &mut Object, source: &Value) {
        add_taints(&mut target.unnamed, source.taints.clone());
        add_taints(&mut target.keys, source.part("keys").taints);
        if let Shape::Module(module) = &source.shape {
            for (name, value) in self.exports(module) {
                match &*name {
                    "default" if self.object_of(&value).is_some() => self.copy_into(target, &value),
                    _ => target.set(name, value),
                }
            }
        }
        if let Some(source) = self.object_of(source) {
            target.add_unnamed_of(source, &self.path.checks);
            for (name, value) in source.fields.clone() {
                if target.is_list && (&*name != "*" || !target.fields.is_empty()) {
                    target.push(value)
                } else {
                    target.set(name, value)
                }
            }
        }
    }

    pub(super) fn member(&mut self, owner: &Value, name: &str) -> Value {
        let found = match &owner.shape {
            Shape::Object(_) if name == "length" => Some(owner.negated().negated()),
            Shape::Module(module) => Some(self.member_of_module(module, name)),
            Shape::Class(class) => self.class_member(class, name, &owner.shape, MAX_BASES),
            Shape::Object(object) => self.object_member(*object, name),
            Shape::External(_) if name == "default" => Some(owner.clone()),
            Shape::External(path) if owner.taints.is_empty() => {
                Some(self.external_member(path, name))
            }
            _ => None,
        };
        let value = match found {
            Some(value) => value,
            None if owner.taints.is_empty() => Value::external("?", name),
            None => self.input_member(owner, name),
        };
        value.after_checks(&self.path.checks)
    }

    fn external_member(&self, owner: &str, name: &str) -> Value {
        let member = Value::external(owner, name);
        let source = self.catalogue().effects(member.path()).find_map(|effect| match effect {
            Effect::Source(kinds) => Some(kinds),
            _ => None,
        });
        match (self.stored.get(member.path()), source) {
            (Some(stored), _) => stored.clone(),
            (_, Some(Kinds::ALL)) => self.input(member.path(), Kinds::ALL, Shape::Input),
            (_, Some(kinds)) => self.input(member.path(), kinds, Shape::Unknown),
            _ => member,
        }
    }

    fn input_member(&self, owner: &Value, name: &str) -> Value {
        let part = owner.part(name);
        let stored = part.taints.first().and_then(|taint| self.stored.get(&taint.origin));
        match (name, stored) {
            (_, Some(stored)) => stored.clone(),
            _ if HARMLESS_MEMBERS.contains(&name) => part.without(Kinds::ALL),
            ("host" | "Host", _) if part.taints.iter().all(is_header) => {
                part.without(Kinds::URL | Kinds::HTML)
            }
            ("1", _) if part.taints.iter().all(|taint| taint.origin.ends_with(".splitext.1")) => {
                part.without(Kinds::PATH)
            }
            ("href", _) => owner.clone(),
            ("name" | "stem" | "suffix", _) if !owner.path().is_empty() => {
                part.without(Kinds::PATH)
            }
            ("parent", _) => Value { shape: owner.shape.clone(), ..part },
            ("is_private" | "is_loopback", _) => {
                Value::implying(owner.checked_for(Kinds::SSRF), Checks::default())
            }
            ("is_global", _) => Value::implying(Checks::default(), owner.checked_for(Kinds::SSRF)),
            _ => part,
        }
    }

    fn object_member(&mut self, object: usize, name: &str) -> Option<Value> {
        let this = Shape::Object(object);
        match self.objects[object].get(name).cloned() {
            // A field that starts out false may have been given a value by some method since.
            Some(Value { shape: Shape::Constant(false), .. }) => return None,
            Some(Value { shape: Shape::Functions(functions), .. }) if !self.is_python() => {
                let bound = functions.iter().cloned().map(|Closure { definition, receiver }| {
                    Closure { definition, receiver: receiver.or(Some(this.clone())) }
                });
                return Some(Shape::Functions(bound.collect()).into());
            }
            Some(value) => return Some(value),
            None => {}
        }
        let Object { class, unnamed, is_list, .. } = &self.objects[object];
        let (class, is_list) = (class.clone(), *is_list);
        let unnamed = Value::tainted(Shape::Input, unnamed.clone());
        let declared =
            class.as_ref().and_then(|class| self.class_member(class, name, &this, MAX_BASES));
        match declared {
            Some(method @ Value { shape: Shape::Functions(_), .. }) => {
                Some(self.through_getter(method))
            }
            // Django's forms and serialisers keep their fields in these attributes.
            _ if class.is_some() && matches!(name, "cleaned_data" | "validated_data") => {
                Some(this.into())
            }
            _ if is_list && name.starts_with(|first: char| first.is_ascii_digit()) => {
                Some(self.item(&this.into()))
            }
            _ if is_list => None,
            _ if let Some(class) =
                class.as_ref().filter(|_| std::mem::take(&mut self.objects[object].is_unbuilt)) =>
            {
                self.build(&this.into(), class, Default::default());
                self.object_member(object, name)
            }
            _ if !unnamed.taints.is_empty() => Some(self.input_member(&unnamed, name)),
            Some(field) => {
                self.objects[object].set(name.into(), field.clone());
                Some(field)
            }
            None => (class.is_some() && name == "request").then(|| Value::external("", REQUEST)),
        }
    }

    fn through_getter(&mut self, method: Value) -> Value {
        match &method.shape {
            Shape::Functions(functions) if functions[0].definition.function().is_getter => {
                self.call_value(&method, Default::default())
            }
            _ => method,
        }
    }

    pub(super) fn class_member(
        &mut self,
        class: &Definition,
        name: &str,
        receiver: &Shape,
        bases_left: usize,
    ) -> Option<Value> {
        let mut methods = class.class().methods.iter().map(|&method| class.with_index(method));
        if let Some(method) = methods.find(|method| &*method.function().name == name) {
            return Some(method.bound_to(Some(receiver.clone())));
        }
        if let Some(field) = class.class().fields.iter().find(|field| &*field.name == name) {
            return Some(self.declared_value(class, field));
        }
        self.inherited(class, name, receiver, bases_left.checked_sub(1)?)
    }

    pub(super) fn inherited(
        &mut self,
        class: &Definition,
        name: &str,
        receiver: &Shape,
        bases_left: usize,
    ) -> Option<Value> {
        self.bases(class).iter().find_map(|base| match &base.shape {
            Shape::Class(base) => self.class_member(base, name, receiver, bases_left),
            _ => None,
        })
    }

    pub(super) fn method(
        &mut self,
        class: &Definition,
        name: &str,
        receiver: &Shape,
    ) -> Option<Value> {
        self.class_member(class, name, receiver, MAX_BASES).filter(Value::is_callable)
    }

    pub(super) fn bases(&mut self, class: &Definition) -> Vec<Value> {
        self.at_top_of(&class.file, class.scope, |this| {
            class.class().bases.iter().map(|base| this.evaluate(base)).collect()
        })
    }

    /// The value of a field or a parameter that nothing has assigned to, from its default or type.
    pub(super) fn declared_value(&mut self, owner: &Definition, declared: &Declaration) -> Value {
        self.at_top_of(&owner.file, owner.scope, |this| {
            let default = declared.default.as_ref().map(|default| this.evaluate(default));
            let has_type = declared.class.is_some();
            let default = default.filter(|value| match value.shape {
                Shape::Unknown | Shape::Constant(_) | Shape::External(_) => !has_type,
                _ => true,
            });
            default.unwrap_or_else(|| this.instance_of_type(declared))
        })
    }

    /// A new instance of a class, whose constructor is not run until a field is needed.
    pub(super) fn unbuilt_instance(&mut self, class: Definition) -> Value {
        self.new_object(Object { class: Some(class), is_unbuilt: true, ..Object::default() })
    }

    fn instance_of_type(&mut self, declared: &Declaration) -> Value {
        match declared.class.as_ref().map(|class| self.evaluate(class).shape) {
            Some(Shape::Class(class)) => self.unbuilt_instance(class),
            Some(Shape::External(path)) if path.contains('.') && !path.starts_with('?') => {
                Value::external("", &[&path, "()"].concat())
            }
            _ => Value::external("?", &declared.name),
        }
    }

    /// The value under a key that is not known, or any one item.
    pub(super) fn item(&mut self, collection: &Value) -> Value {
        let Some(object) = self.object_of(collection) else {
            return Value::tainted(Shape::Unknown, collection.taints.clone());
        };
        let mut items = Vec::from_iter(object.fields.iter().map(|(_, value)| value.clone()));
        for taints in [&object.unnamed, &collection.taints] {
            items.extend(
                (!taints.is_empty()).then(|| Value::tainted(Shape::Unknown, taints.clone())),
            );
        }
        Value { implied_checks: None, ..self.either(items) }.after_checks(&self.path.checks)
    }

    pub(super) fn keys(&mut self, collection: &Value) -> Value {
        let mut keys = collection.part("keys");
        add_taints(
            &mut keys.taints,
            self.object_of(collection).into_iter().flat_map(|found| found.keys.clone()),
        );
        keys.after_checks(&self.path.checks)
    }

    /// All the input in a value, as when it is turned into text.
    pub(super) fn contents(&self, value: &Value) -> Vec<Taint> {
        let (mut taints, mut level) = (Vec::new(), vec![value]);
        for _ in 0..=CONTENT_DEPTH {
            let objects = Vec::from_iter(level.iter().filter_map(|value| self.object_of(value)));
            add_taints(&mut taints, level.iter().flat_map(|value| value.taints.iter().cloned()));
            add_taints(
                &mut taints,
                objects.iter().flat_map(|object| object.unnamed.iter().cloned()),
            );
            let fields = objects.iter().flat_map(|object| &object.fields).take(4 * MAX_FIELDS);
            level = fields.map(|(_, value)| value).collect();
        }
        Value::tainted(Shape::Unknown, taints).after_checks(&self.path.checks).taints
    }

    pub(super) fn set_member(&mut self, owner: &Value, name: &str, value: Value) {
        if let Shape::Object(object) = owner.shape {
            // In a branch, the earlier value may survive.
            let earlier =
                self.objects[object].get(name).filter(|_| object < self.path.older_than_branch.1);
            let value = self.either(earlier.cloned().into_iter().chain([value]));
            return self.objects[object].set(name.into(), value);
        }
        let member =
            Value::external(if owner.path().is_empty() { "?" } else { owner.path() }, name);
        self.check_assignment(member.path(), &value);
        if let Some(taint) = owner.part(name).taints.pop() {
            self.stored.insert(taint.origin, value);
        } else if let Shape::External(path) = member.shape
            && !path.starts_with('?')
        {
            self.stored.insert(path, value);
        }
    }
}

/// Whether the input is a request header. This matters for `Host`, which another site cannot
/// choose, because a browser sends the host that it connects to.
fn is_header(taint: &Taint) -> bool {
    let owner = taint.origin.rsplit('.').nth(1);
    matches!(owner, Some("headers" | "header" | "get"))
}
