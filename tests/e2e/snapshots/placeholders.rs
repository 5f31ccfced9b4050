//! Replaces what differs from one run to the next: ids, keys, hashes, times, ports and paths.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Fields that are random, or that depend on timing.
const VARYING_FIELDS: &[&str] = &[
    "age_seconds",
    "bytes_per_second",
    "commit",
    "copy_age_seconds",
    "counter",
    "cred",
    "number",
    "seconds_left",
    "tcp_port",
    "version",
];
/// Any larger number is a time in milliseconds.
const LARGEST_COUNT: u64 = 1_000_000_000_000;

static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "<date>"),
        (r"(localhost|127\.0\.0\.1):\d+", "$1:<port>"),
        (r"drb1(-\w{8})+", "<invite>"),
        (r"\d{5}( \d{5}){11}", "<safety number>"),
    ];
    patterns.map(|(pattern, with)| (Regex::new(pattern).unwrap(), with)).into()
});
static HEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b([0-9a-f]{8}|[0-9a-f]{16,})\b").unwrap());

#[derive(Default)]
pub struct Placeholders {
    named: Vec<(String, String)>,
    /// Numbered as they are first seen.
    ids: Vec<String>,
}

impl Placeholders {
    pub fn name(&mut self, text: &str, name: &str) {
        self.named.push((text.to_owned(), format!("<{name}>")));
    }

    pub fn in_text(&mut self, text: &str) -> String {
        let text =
            self.named.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
        let text = PATTERNS
            .iter()
            .fold(text, |text, (pattern, with)| pattern.replace_all(&text, *with).into_owned());
        let placeholder = |found: &Captures| match found[0].len() {
            20 => {
                let known = self.ids.iter().position(|id| *id == found[0]);
                self.ids.extend(known.is_none().then(|| found[0].to_owned()));
                format!("<id {}>", known.map_or(self.ids.len(), |index| index + 1))
            }
            digits => format!("<{} bytes>", digits / 2),
        };
        HEX.replace_all(text.as_str(), placeholder).into_owned()
    }

    pub fn apply(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.in_text(text),
            Value::Number(number) if number.as_u64() > Some(LARGEST_COUNT) => {
                *value = "<time>".into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => {
                // A patch's file is named after its task, whose id is random.
                if fields.contains_key("part_of")
                    && let Some(summary) = fields.get_mut("summary")
                {
                    summary["digest"] = "<digest>".into();
                }
                let is_summary = fields.contains_key("largest");
                for (name, mut field) in std::mem::take(fields) {
                    // A hash of the test's own content is the same each time.
                    let is_fixed = name.ends_with("sha256") || (is_summary && name == "digest");
                    if VARYING_FIELDS.contains(&name.as_str()) && !field.is_null() {
                        field = format!("<{name}>").into();
                    } else if !is_fixed {
                        self.apply(&mut field);
                    }
                    fields.insert(self.in_text(&name), field);
                }
            }
            _ => {}
        }
    }
}
