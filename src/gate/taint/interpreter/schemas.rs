//! Input that passes through a declared shape: a Pydantic model, a Django form, or a schema of Zod,
//! Joi or express-validator. The fields that admit only harmless values count as checked.

use super::Interpreter;
use super::calls::Arguments;
use super::objects::Object;
use super::value::{Checks, Definition, Shape, Value, add_taints};
use crate::program::{Declaration, Expr};
use crate::taint::catalogue::words;
use crate::taint::kinds::Kinds;

const SCHEMA_LIBRARIES: [&str; 5] = ["zod", "joi", "@hapi/joi", "yup", "valibot"];
const PARSING_METHODS: [&str; 7] = [
    "parse",
    "parseAsync",
    "safeParse",
    "safeParseAsync",
    "validate",
    "validateAsync",
    "validateSync",
];
const MAX_NESTING: usize = 3;

impl Interpreter<'_> {
    pub(super) fn schema_call(
        &mut self,
        receiver: Option<&Value>,
        path: &str,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let first = arguments.at(0);
        let is_of_library = SCHEMA_LIBRARIES.contains(&path.split('.').next().unwrap_or(path));
        let receiver_object = receiver.and_then(|receiver| self.object_of(receiver));
        let is_schema = is_of_library || receiver_object.is_some_and(|object| object.is_schema);
        let instance_class = receiver_object.and_then(|object| object.class.clone());
        match (receiver.map(|receiver| &receiver.shape), &first.shape) {
            (Some(Shape::Class(class)), _)
                if matches!(name, "model_validate" | "model_validate_json" | "parse_obj") =>
            {
                Some(self.model_of(class, &first))
            }
            // Marshmallow's schemas read their input with `load`.
            (Some(_), _) if name == "load" && first.is_tainted() => {
                Some(self.model_of(&instance_class?, &first))
            }
            (_, &Shape::Object(object))
                if is_of_library && name.to_lowercase().ends_with("object") =>
            {
                self.objects[object].is_schema = true;
                Some(first)
            }
            _ if is_schema && PARSING_METHODS.contains(&name) => {
                self.check_against(receiver?, &first, MAX_NESTING);
                let valid = Value { implied_checks: None, ..first }.after_checks(&self.path.checks);
                let field = match name {
                    "safeParse" | "safeParseAsync" => "data",
                    "validate" => "value",
                    _ => return Some(valid),
                };
                Some(self.new_object(Object {
                    fields: vec![(field.into(), valid)],
                    ..Object::default()
                }))
            }
            _ if is_schema && !is_of_library => receiver.cloned(),
            _ if is_of_library && name == "array" => Some(first),
            _ if path.ends_with("Validator") && path.starts_with("@hono/") => {
                let valid = self.input("<context>.req.valid", Kinds::ALL, Shape::Input);
                self.check_against(&arguments.at(1), &valid.part(first.literal()?), MAX_NESTING);
                Some(Value::default())
            }
            _ if path == "hono/validator.validator" => {
                let target = self
                    .input("<context>.req.valid", Kinds::ALL, Shape::Input)
                    .part(first.literal()?);
                self.path.checks.extend(&target.checked_for(Kinds::ALL));
                Some(Value::default())
            }
            _ => self.validator_chain(path.strip_prefix("express-validator.")?, name, &first),
        }
    }

    /// Evaluates one call in a chain of express-validator, such as `param("id").isInt()`. The
    /// chain's qualified name carries the field's name from call to call.
    fn validator_chain(&mut self, chain: &str, name: &str, first: &Value) -> Option<Value> {
        let Some((place, rest)) = chain.split_once('(') else {
            return Some(Value::external(
                "express-validator",
                &format!("{chain}({})", first.literal()?),
            ));
        };
        let field = rest.split(')').next()?;
        for owner in ["params", "query", "body"] {
            if self.catalogue().restricts(name) && (place == "check" || owner.starts_with(place)) {
                let kinds = if name == "escape" { Kinds::HTML } else { Kinds::ALL };
                self.path.checks.add(format!("<request>.{owner}.{field}").into(), kinds);
            }
        }
        None
    }

    fn check_against(&mut self, schema: &Value, input: &Value, nesting_left: usize) {
        match self.object_of(schema).map(|object| object.fields.clone()) {
            Some(fields) if nesting_left > 0 => {
                for (name, field) in fields {
                    self.check_against(&field, &input.part(&name), nesting_left - 1);
                }
            }
            _ if schema.path().starts_with('?') || self.catalogue().restricts(schema.path()) => {
                self.path.checks.extend(&input.checked_for(Kinds::ALL));
            }
            _ => {}
        }
    }

    /// Fills an object whose class has no constructor of its own, such as a dataclass or a form.
    pub(super) fn fill_fields(
        &mut self,
        instance: &Value,
        class: &Definition,
        arguments: Arguments,
    ) {
        let Shape::Object(object) = instance.shape else { return };
        let is_whole = |value: &&Value| matches!(value.shape, Shape::Input);
        let is_form = class
            .class()
            .fields
            .first()
            .is_none_or(|first| first.class.is_none() && first.text.starts_with("  "));
        let whole = arguments.positional.first().or(arguments.named("data")).filter(is_whole);
        let mut input = arguments.spread.clone();
        if let Some(whole) = whole.filter(|_| is_form) {
            add_taints(&mut input.taints, whole.taints.clone());
        } else {
            let names = class.class().fields.iter().map(|field| field.name.clone());
            for (name, value) in names.zip(arguments.positional).chain(arguments.named) {
                let value = self.with_flow_step(value);
                self.objects[object].set(name, value);
            }
        }
        if input.is_tainted() {
            self.check_fields(class, &input, MAX_NESTING);
            self.objects[object].unnamed = self.with_flow_step(input).taints;
        }
    }

    pub(super) fn model_of(&mut self, class: &Definition, input: &Value) -> Value {
        self.check_fields(class, input, MAX_NESTING);
        let unnamed = input.taints.clone();
        self.new_object(Object { class: Some(class.clone()), unnamed, ..Object::default() })
    }

    fn check_fields(&mut self, class: &Definition, input: &Value, nesting_left: usize) {
        let Some(nesting_left) = nesting_left.checked_sub(1) else { return };
        let mut checks = Checks::default();
        for field in &class.class().fields {
            let part = input.part(&field.name);
            match self.declared_input(class, field) {
                _ if has_validator(class, &field.name) => {
                    checks.extend(&part.checked_for(Kinds::ALL))
                }
                DeclaredInput::Harmless => checks.extend(&part.checked_for(Kinds::ALL)),
                DeclaredInput::Model(inner) => self.check_fields(&inner, &part, nesting_left),
                DeclaredInput::Any => {}
            }
        }
        self.path.checks.extend(&checks);
        for base in self.bases(class) {
            if let Shape::Class(base) = &base.shape {
                self.check_fields(base, input, nesting_left);
            }
        }
    }

    pub(super) fn declared_input(
        &mut self,
        owner: &Definition,
        declared: &Declaration,
    ) -> DeclaredInput {
        // A word in a description, such as "date", restricts nothing.
        let code = Vec::from_iter(declared.text.split(['"', '\'']).step_by(2)).concat();
        if self.catalogue().restricts(&code) {
            return DeclaredInput::Harmless;
        }
        let class = declared.class.as_ref();
        let class = class
            .map(|class| self.at_top_of(&owner.file, owner.scope, |this| this.evaluate(class)));
        let is_text = |word| {
            matches!(word, "str" | "string" | "Any" | "Dict" | "UploadFile")
                || word.ends_with("Url")
                || word.ends_with("Str")
        };
        match class.map(|class| class.shape) {
            Some(Shape::Class(class)) => {
                let bases = self.bases(&class);
                match bases.iter().any(|base| self.catalogue().restricts(base.path())) {
                    true => DeclaredInput::Harmless,
                    false => DeclaredInput::Model(class),
                }
            }
            // An alias of a type, or a type from a library, may well be a restricted one.
            Some(_) if !words(&code).any(is_text) => DeclaredInput::Harmless,
            _ => DeclaredInput::Any,
        }
    }
}

/// What input a parameter's or a field's declaration admits.
pub enum DeclaredInput {
    Any,
    Harmless,
    Model(Definition),
}

/// Whether the class has a method that validates the field. Whether that is enough is not known.
fn has_validator(class: &Definition, field: &str) -> bool {
    let names_field = |part: &Expr| matches!(part, Expr::Text(text) if &**text == field);
    class.class().methods.iter().map(|&method| &class.file.module.functions[method]).any(|method| {
        let named =
            ["clean_", "validate_"].iter().find_map(|start| method.name.strip_prefix(start));
        named == Some(field)
            || method.decorators.iter().any(|decorator| decorator.any(&names_field))
    })
}
