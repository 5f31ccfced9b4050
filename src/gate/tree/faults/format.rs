//! Substitutes values for the placeholders of `%`, `str.format` and `format!` in a skeleton.

use super::value::{MAX_SKELETON_BYTES, Taint, Value};
use super::walk::EvaluatedNode;

pub type Argument<'a> = (Option<&'a str>, Value);

pub fn arguments<'a>(parts: &[EvaluatedNode<'a>]) -> Vec<Argument<'a>> {
    parts.iter().map(|part| (part.key, part.value.clone())).collect()
}

/// Fills a template that has `%` placeholders.
pub fn with_percents(template: &Value, arguments: &[Argument]) -> Value {
    let mut filler = TemplateFiller::new(template, arguments);
    let mut rest = template.skeleton();
    let mut positions = arguments.iter();
    while let Some((before, after)) = rest.split_once('%') {
        filler.skeleton.push_str(before);
        let named = after.strip_prefix('(').and_then(|text| text.split_once(')'));
        let flagged = named.map_or(after, |(_, after_name)| after_name);
        let mut tail =
            flagged.trim_start_matches(|character| "0123456789.-+#".contains(character)).chars();
        match tail.next() {
            Some('%') | None => filler.skeleton.push('%'),
            Some(conversion) => {
                let argument =
                    positions.next().filter(|_| named.is_none()).map(|argument| &argument.1);
                let is_number = "diouxXeEfFgG".contains(conversion);
                filler.insert(if is_number { Some(Value::default()) } else { argument.cloned() });
            }
        }
        rest = tail.as_str();
    }
    filler.finish(rest)
}

/// Fills a template that has `{}` placeholders. `captured` returns the value of a name that is not
/// an argument.
pub fn with_braces(
    template: &Value,
    arguments: &[Argument],
    captured: impl Fn(&str) -> Option<Value>,
) -> Value {
    let mut filler = TemplateFiller::new(template, arguments);
    let mut rest = template.skeleton();
    let mut positions = arguments.iter();
    while let Some((before, after)) = rest.split_once('{') {
        filler.skeleton.push_str(before);
        if let Some(tail) = after.strip_prefix('{') {
            filler.skeleton.push('{');
            rest = tail;
            continue;
        }
        let (field, tail) = after.split_once('}').unwrap_or((after, ""));
        let name = field.split([':', '!', '.', '[']).next().unwrap_or_default();
        let argument = match name.parse::<usize>() {
            Ok(index) => arguments.get(index),
            Err(_) if name.is_empty() => positions.next(),
            Err(_) => arguments.iter().find(|argument| argument.0 == Some(name)),
        };
        filler.insert(argument.map(|argument| argument.1.clone()).or_else(|| captured(name)));
        rest = tail;
    }
    filler.finish(rest)
}

struct TemplateFiller {
    skeleton: String,
    taint: Taint,
    /// The taint to assume when a placeholder cannot be matched to one argument.
    any_argument: Taint,
    /// Whether any of the template's text is known.
    is_known: bool,
}

impl TemplateFiller {
    fn new(template: &Value, arguments: &[Argument]) -> Self {
        Self {
            skeleton: String::new(),
            taint: template.taint,
            any_argument: Taint::of_all(arguments.iter().map(|argument| &argument.1)),
            is_known: template.skeleton.is_some(),
        }
    }

    fn insert(&mut self, value: Option<Value>) {
        let value = value.unwrap_or(self.any_argument.into());
        self.taint = self.taint.max(value.taint);
        if self.skeleton.len() < MAX_SKELETON_BYTES {
            self.skeleton.push_str(value.as_part());
        }
    }

    fn finish(self, rest: &str) -> Value {
        match self.is_known {
            true => Value::from_skeleton(self.taint, &(self.skeleton + rest)),
            false => self.taint.max(self.any_argument).into(),
        }
    }
}
