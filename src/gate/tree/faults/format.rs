//! Fills the placeholders of `%`, `str.format` and `format!` into a sketch.

use super::value::{MAX_SKETCH_BYTES, Risk, Value};
use super::walk::Part;

pub type Argument<'a> = (Option<&'a str>, Value);

pub fn arguments<'a>(parts: &[Part<'a>]) -> Vec<Argument<'a>> {
    parts.iter().map(|it| (it.key, it.value.clone())).collect()
}

pub fn with_percents(template: &Value, arguments: &[Argument]) -> Value {
    let mut filled = Filled::new(template, arguments);
    let (mut rest, mut positions) = (template.sketch(), arguments.iter());
    while let Some((before, after)) = rest.split_once('%') {
        filled.sketch.push_str(before);
        let named = after.strip_prefix('(').and_then(|it| it.split_once(')'));
        let flagged = named.map_or(after, |(_, it)| it);
        let mut tail = flagged.trim_start_matches(|it| "0123456789.-+#".contains(it)).chars();
        match tail.next() {
            Some('%') | None => filled.sketch.push('%'),
            Some(conversion) => {
                let argument = positions.next().filter(|_| named.is_none()).map(|it| &it.1);
                let is_number = "diouxXeEfFgG".contains(conversion);
                filled.insert(if is_number { Some(Value::default()) } else { argument.cloned() });
            }
        }
        rest = tail.as_str();
    }
    filled.finish(rest)
}

/// `captured` gives the value of a name that is no argument.
pub fn with_braces(
    template: &Value,
    arguments: &[Argument],
    captured: impl Fn(&str) -> Option<Value>,
) -> Value {
    let mut filled = Filled::new(template, arguments);
    let (mut rest, mut positions) = (template.sketch(), arguments.iter());
    while let Some((before, after)) = rest.split_once('{') {
        filled.sketch.push_str(before);
        if let Some(tail) = after.strip_prefix('{') {
            filled.sketch.push('{');
            rest = tail;
            continue;
        }
        let (field, tail) = after.split_once('}').unwrap_or((after, ""));
        let name = field.split([':', '!', '.', '[']).next().unwrap_or_default();
        let argument = match name.parse::<usize>() {
            Ok(index) => arguments.get(index),
            Err(_) if name.is_empty() => positions.next(),
            Err(_) => arguments.iter().find(|it| it.0 == Some(name)),
        };
        filled.insert(argument.map(|it| it.1.clone()).or_else(|| captured(name)));
        rest = tail;
    }
    filled.finish(rest)
}

struct Filled {
    sketch: String,
    risk: Risk,
    /// Stands in for an argument that cannot be told from the others.
    any_argument: Risk,
    is_known: bool,
}

impl Filled {
    fn new(template: &Value, arguments: &[Argument]) -> Self {
        Self {
            sketch: String::new(),
            risk: template.risk,
            any_argument: Risk::of_all(arguments.iter().map(|it| &it.1)),
            is_known: template.sketch.is_some(),
        }
    }

    fn insert(&mut self, value: Option<Value>) {
        let value = value.unwrap_or(self.any_argument.into());
        self.risk = self.risk.max(value.risk);
        if self.sketch.len() < MAX_SKETCH_BYTES {
            self.sketch.push_str(value.as_part());
        }
    }

    fn finish(self, rest: &str) -> Value {
        match self.is_known {
            true => Value::sketched(self.risk, &(self.sketch + rest)),
            false => self.risk.max(self.any_argument).into(),
        }
    }
}
