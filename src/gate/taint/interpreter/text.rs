//! Building text, and what a test or a replacement proves about it.

use super::Interpreter;
use super::calls::Arguments;
use super::methods::is_resolved;
use super::objects::Object;
use super::value::{CHECKED_HOLE, HOLE, Shape, TAINTED_HOLE, Value, add_taints};
use crate::taint::kinds::Kinds;

pub const MAX_TEXT_BYTES: usize = 600;
/// Marks a script's regular expression that has the flag `g`.
const GLOBAL_FLAG: &str = "(?g)";

impl Interpreter<'_> {
    /// The result of `+`, on text or on lists.
    pub(super) fn sum(&mut self, parts: &[Value]) -> Value {
        if !parts.first().and_then(|first| self.object_of(first)).is_some_and(|first| first.is_list)
        {
            return self.concatenated(parts);
        }
        let mut list = Object::list();
        parts.iter().for_each(|part| self.copy_into(&mut list, part));
        self.new_object(list)
    }

    pub(super) fn concatenated(&self, parts: &[Value]) -> Value {
        let (mut text, mut taints) = (String::new(), Vec::new());
        for part in parts {
            let mut whole = Value::tainted(Shape::Unknown, self.contents(part));
            if whole.is_tainted() && fixes_host(&text) {
                whole = whole.without(Kinds::URL);
            }
            let hole = match whole.taints[..] {
                [] => HOLE,
                _ if whole.is_tainted() => TAINTED_HOLE,
                _ => CHECKED_HOLE,
            };
            text.push_str(if text.len() < MAX_TEXT_BYTES {
                part.text().unwrap_or(hole)
            } else {
                ""
            });
            add_taints(&mut taints, whole.taints);
        }
        Value::tainted(Shape::Text(text.into()), taints)
    }

    pub(super) fn joined(&mut self, list: &Value, separator: &Value) -> Value {
        let (mut parts, mut rest) = (Vec::new(), list.taints.clone());
        if let Some(object) = self.object_of(list) {
            let fields = object.fields.iter().filter(|_| object.is_list);
            parts.extend(fields.flat_map(|(_, item)| [item.clone(), separator.clone()]));
            add_taints(
                &mut rest,
                if object.is_list { &object.unnamed } else { &object.keys }.clone(),
            );
        }
        parts.extend(
            (parts.is_empty() || !rest.is_empty()).then(|| Value::tainted(Shape::Unknown, rest)),
        );
        self.concatenated(&parts)
    }

    /// Python's `template % values`.
    pub(super) fn with_percents(&mut self, template: &Value, values: &Value) -> Value {
        let arguments = match self.object_of(values) {
            Some(object) if object.is_list => {
                Arguments::of(object.fields.iter().map(|(_, item)| item.clone()))
            }
            _ => Arguments::of([values.clone()]),
        };
        self.fill_template(template, &arguments, '%', |after| {
            let end =
                after.find(|letter: char| letter.is_ascii_alphabetic() || "%(".contains(letter))?;
            let conversion = after[end..].chars().next()?;
            (conversion != '%')
                .then(|| ("", "diouxXeEfFgG".contains(conversion), &after[end + 1..]))
        })
    }

    /// Python's `template.format(...)`.
    pub(super) fn with_braces(&mut self, template: &Value, arguments: &Arguments) -> Value {
        self.fill_template(template, arguments, '{', |after| {
            let (field, rest) = after.split_once('}')?;
            let (name, format) = field.split_once(':').unwrap_or((field, ""));
            (!name.contains(' ')).then(|| (name, format.ends_with(['d', 'f']), rest))
        })
    }

    /// Substitutes the arguments for a template's placeholders. `placeholder` gets the text after
    /// `opener`, and returns the placeholder's name, whether it is for a number, and the text after
    /// it.
    fn fill_template(
        &self,
        template: &Value,
        arguments: &Arguments,
        opener: char,
        placeholder: fn(&str) -> Option<(&str, bool, &str)>,
    ) -> Value {
        let text = |text: &str| Value::from(Shape::Text(text.into()));
        let mut parts = vec![Value::tainted(Shape::Text("".into()), template.taints.clone())];
        let (mut rest, mut unused) = (template.text().unwrap_or(HOLE), arguments.clone());
        let mut positions = 0..;
        while let Some((before, after)) = rest.split_once(opener) {
            parts.push(text(before));
            rest = after.trim_start_matches(opener);
            let Some((name, is_number, after)) = placeholder(after) else { continue };
            let position = if name.is_empty() { positions.next() } else { name.parse().ok() };
            let value = match position {
                Some(position) => unused.positional.get_mut(position),
                None => {
                    unused.named.iter_mut().find(|(key, _)| &**key == name).map(|(_, value)| value)
                }
            };
            parts.push(
                value
                    .map(std::mem::take)
                    .unwrap_or_default()
                    .without(Kinds::ALL.only_if(is_number)),
            );
            rest = after;
        }
        parts.push(text(rest));
        // Only the start of a long template is known, so an argument may belong further on.
        parts.extend(unused.all().filter(|value| !self.contents(value).is_empty()).cloned());
        self.concatenated(&parts)
    }

    /// The result of `item in whole`.
    pub(super) fn membership(&mut self, item: &Value, whole: &Value) -> Value {
        let is_parent = whole.taints.iter().any(|taint| taint.origin.ends_with(".parents"));
        let if_true = match is_parent {
            true => whole.checked_for(Kinds::PATH.only_if(is_resolved(whole))),
            false => item.checked_for(Kinds::ALL.only_if(!whole.is_tainted())),
        };
        let is_separator = matches!(item.path(), "os.sep" | "os.path.sep" | "path.sep");
        let absent = match item.literal() {
            Some(".." | "/") => Kinds::PATH,
            Some("<") => Kinds::HTML,
            Some("//") => Kinds::REDIRECT,
            _ => Kinds::PATH.only_if(is_separator),
        };
        let mut if_false = whole.checked_for(absent);
        // A test of each part of a path covers the path.
        for taint in whole.taints.iter().filter(|_| absent == Kinds::PATH) {
            let path = [".split", ".parts"].iter().find_map(|part| taint.origin.strip_suffix(part));
            path.into_iter().for_each(|path| if_false.add(path.into(), absent));
        }
        Value::implying(if_false, if_true)
    }
}

/// Whether nothing that follows this start of a URL can change its host.
fn fixes_host(start: &str) -> bool {
    let after_scheme = start.split_once("://").map(|(_, rest)| rest).or(start.strip_prefix("//"));
    match after_scheme {
        Some(rest) => rest.contains(['/', '?', '#']),
        None if start.starts_with(TAINTED_HOLE) => start.contains(['/', '?']),
        None => !matches!(start, "" | "/" | "http:" | "https:"),
    }
}

/// The result of `startswith` or `endswith`.
pub fn affix_test(subject: &Value, affix: &Value, is_start: bool) -> Value {
    let text = affix.text().unwrap_or(HOLE);
    let is_host = subject.taints.iter().all(|taint| {
        [".hostname", ".host", ".netloc"].iter().any(|part| taint.origin.ends_with(part))
    });
    let inside_folder = Kinds::PATH.only_if(is_resolved(subject));
    let (if_false, if_true) = match (is_start, text) {
        _ if affix.is_tainted() => (Kinds::NONE, Kinds::NONE),
        (true, _) if text.starts_with("//") => (Kinds::REDIRECT, Kinds::NONE),
        (true, _) if text.starts_with("..") => (inside_folder, Kinds::NONE),
        (true, "/") => (Kinds::NONE, Kinds::SSRF),
        (true, _) => {
            let is_fixed = fixes_host(text) && !text.trim_end_matches('s').ends_with("http");
            (Kinds::NONE, inside_folder | Kinds::URL.only_if(is_fixed && !is_host))
        }
        (false, _) => {
            (Kinds::NONE, Kinds::URL.only_if(is_host && (text.starts_with('.') || text == HOLE)))
        }
    };
    Value::implying(subject.checked_for(if_false), subject.checked_for(if_true))
}

/// The result of matching a regular expression. `method` is `fullmatch`, `start` for Python's
/// `match`, or anything else for a search.
pub fn pattern_test(pattern: &Value, subject: &Value, method: &str) -> Value {
    let text = pattern.text().unwrap_or("^$").trim_start_matches(GLOBAL_FLAG);
    let is_whole = method == "fullmatch";
    let from_start =
        is_whole || method == "start" || text.starts_with('^') || text.starts_with("\\A");
    let to_end = is_whole || text.ends_with('$') || text.ends_with("\\Z");
    let plain = text.trim_start_matches('^').replace('\\', "");
    let (if_false, if_true) = match from_start {
        true if to_end && !is_permissive(text) => {
            (Kinds::NONE, Kinds::ALL - Kinds::PATH.only_if(admits_dot_dot(text)))
        }
        true => {
            let is_local = plain.starts_with("/(?!") || plain.starts_with("/[^/");
            let host =
                plain.split_once("://").map(|(_, rest)| rest.split('/').next().unwrap_or(rest));
            let is_fixed =
                fixes_host(&plain) && host.is_some_and(|host| !host.contains(['*', '+', '^']));
            (Kinds::NONE, Kinds::URL.only_if(is_local || is_fixed))
        }
        false => (safe_kinds_without(text), Kinds::NONE),
    };
    let implied_checks = [if_false, if_true].map(|kinds| Some(subject.checked_for(kinds)));
    // The groups of a match have only what the pattern lets through.
    let groups = subject.part("match").without(Kinds::ALL.only_if(!is_permissive(text)));
    Value { implied_checks: Some(implied_checks.into()), ..groups }
}

/// Whether a pattern matches almost any character somewhere.
pub fn is_permissive(pattern: &str) -> bool {
    let unescaped = pattern.replace("\\.", "");
    [".*", ".+", ".{", "[^", "\\S"].iter().any(|sign| unescaped.contains(sign))
}

fn admits_dot_dot(pattern: &str) -> bool {
    let mut classes = pattern.split('[').skip(1).filter_map(|rest| rest.split(']').next());
    !pattern.contains("(?!") && classes.any(|class| class.contains('/') && class.contains('.'))
}

/// The sinks that text is safe for once it has nothing that the pattern matches.
fn safe_kinds_without(pattern: &str) -> Kinds {
    if pattern.starts_with("[^") || pattern.starts_with("\\W") || pattern.starts_with("\\D") {
        return Kinds::ALL - Kinds::PATH.only_if(admits_dot_dot(pattern));
    }
    let has_all = |signs: &str| signs.chars().all(|sign| pattern.contains(sign));
    let is_tag = pattern.split('<').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    let is_slash = matches!(pattern, "/" | "\\/") || pattern.starts_with('[') && has_all("/");
    Kinds::HTML.only_if(has_all("<") && !is_tag)
        | Kinds::SQL.only_if(has_all("'") || pattern == "\"" || pattern == "`")
        | Kinds::SHELL.only_if(pattern == "'" || has_all(";|&$`"))
        | Kinds::PATH.only_if(is_slash)
}

/// The sinks that text is safe for after the pattern has been replaced.
pub fn replacement_removes(pattern: &Value, replaces_all: bool) -> Kinds {
    // A pattern that is not known is likely to come from a table of escapes.
    let Some(text) = pattern.text() else { return Kinds::ALL };
    let global = text.strip_prefix(GLOBAL_FLAG).or(replaces_all.then_some(text));
    global.map_or(Kinds::NONE, safe_kinds_without)
}
