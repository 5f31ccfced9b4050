//! Parses YAML into a tree with line numbers, so that one wrong value does not invalidate the rest.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Spanned, UserMessageFormatter};

pub type YamlNode = Spanned<YamlValue>;

pub enum YamlValue {
    Null,
    Text(String),
    /// A number or a boolean. Its original spelling is not kept.
    Scalar,
    List(Vec<YamlNode>),
    Map(Vec<(Spanned<String>, YamlNode)>),
}

pub struct SyntaxError {
    pub line: u64,
    pub cause: String,
}

pub fn parse(text: &str) -> Result<YamlNode, SyntaxError> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&UserMessageFormatter);
        SyntaxError {
            line: error.location().map_or(1, |location| location.line().max(1)),
            cause: message.split(" at line ").next().unwrap_or_default().to_owned(),
        }
    })
}

pub fn line<T>(node: &Spanned<T>) -> u64 {
    node.referenced.line().max(1)
}

/// The items of the outermost list, each with the number of lines before it. They are found by
/// their dashes, so this works where the whole cannot be parsed.
pub fn items(text: &str) -> Vec<(u64, String)> {
    let dash = |line: &str| {
        let rest = line.trim_start_matches(' ');
        (rest.starts_with("- ") || rest == "-").then(|| line.len() - rest.len())
    };
    let starts_entry = |line: &&str| line.contains(':');
    let first = text.lines().filter(starts_entry).find_map(dash);
    let Some(depth) = first.or_else(|| text.lines().find_map(dash)) else { return Vec::new() };
    let mut items: Vec<(u64, String)> = Vec::new();
    let mut is_inside = false;
    for (before, line) in (0..).zip(text.lines()) {
        if dash(line).is_some_and(|indent| indent <= depth) {
            items.push((before, String::new()));
            is_inside = true;
        } else if line.starts_with("sensors:") || line.starts_with("---") {
            is_inside = false;
        }
        if is_inside && let Some((_, item)) = items.last_mut() {
            item.extend([line, "\n"]);
        }
    }
    items
}

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = YamlValue;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or keys with values")
    }

    fn visit_unit<E>(self) -> Result<YamlValue, E> {
        Ok(YamlValue::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<YamlValue, E> {
        Ok(YamlValue::Text(text.to_owned()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar)
    }

    fn visit_i64<E>(self, _: i64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar)
    }

    fn visit_u64<E>(self, _: u64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar)
    }

    fn visit_f64<E>(self, _: f64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<YamlValue, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(YamlValue::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<YamlValue, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(YamlValue::Map)
    }
}
