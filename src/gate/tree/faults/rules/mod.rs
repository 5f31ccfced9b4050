//! Which calls and settings are faults, and what to say of them.

mod debug;
mod deserialise;
mod eval;
mod hash;
mod shell;
mod sql;
mod ssh;
mod tls;
mod xml;

use std::ops::Range;

pub use self::shell::of_program;
use super::kinds::Family;
use super::value::Value;
use super::walk::EvaluatedNode;
use crate::Severity;
use crate::tree::TreeFinding;

pub struct Call<'p, 'a> {
    pub family: Family,
    pub path: &'p str,
    /// The path up to its last dot.
    pub owner: &'p str,
    pub name: &'p str,
    pub arguments: &'p [EvaluatedNode<'a>],
    /// The code of the whole call.
    pub source: &'a str,
}

pub struct Fault {
    rule: &'static Rule,
    certainty: Certainty,
    message: String,
}

/// A rule's id and CWE, and its remediation for each family of languages.
struct Rule {
    id: &'static str,
    cwe: u16,
    python: &'static str,
    script: &'static str,
    rust: &'static str,
    go: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    /// Causes a warning.
    Possible,
    /// Blocks the change.
    Certain,
}

pub fn of_call(call: &Call) -> Option<Fault> {
    let rules = [
        eval::of_call,
        shell::of_call,
        sql::of_call,
        deserialise::of_call,
        tls::of_call,
        ssh::of_call,
        xml::of_call,
        hash::of_call,
        debug::of_call,
    ];
    rules.iter().find_map(|rule| rule(call))
}

/// Checks a keyword argument, a property or an assignment to a member. `owner` describes the
/// function that takes the setting or the object that has it, if any, and `source` is the setting's
/// code.
pub fn of_setting(owner: &str, key: &str, value: &Value, source: &str) -> Option<Fault> {
    (tls::of_setting(owner, key, value))
        .or_else(|| xml::of_setting(key, value))
        .or_else(|| ssh::of_setting(key, value, source))
}

impl Call<'_, '_> {
    /// The first argument, whether or not it has a keyword.
    pub fn first(&self) -> Option<&Value> {
        self.arguments.first().map(|argument| &argument.value)
    }

    fn positional(&self, index: usize) -> Option<&Value> {
        self.arguments
            .get(index)
            .filter(|argument| argument.key.is_none())
            .map(|argument| &argument.value)
    }

    fn keyword(&self, key: &str) -> Option<&Value> {
        self.arguments
            .iter()
            .find(|argument| argument.key == Some(key))
            .map(|argument| &argument.value)
    }
}

impl Rule {
    fn fault(&'static self, certainty: Certainty, message: impl Into<String>) -> Option<Fault> {
        Some(Fault { rule: self, certainty, message: message.into() })
    }
}

impl Fault {
    pub fn finding(self, family: Family, range: Range<usize>, is_opted_in: bool) -> TreeFinding {
        let Self { rule, certainty, message } = self;
        // An `--insecure` option leaves the choice with whoever runs the program.
        let is_optional = is_opted_in && [tls::RULE.id, ssh::RULE.id].contains(&rule.id);
        let (severity, confidence) = match certainty {
            Certainty::Certain if !is_optional => (Severity::High, 0.9),
            _ => (Severity::Medium, 0.65),
        };
        let remediation = match family {
            Family::Python => rule.python,
            Family::Script => rule.script,
            Family::Rust => rule.rust,
            Family::Go => rule.go,
        };
        TreeFinding {
            rule_id: rule.id,
            cwe: Some(rule.cwe),
            severity,
            confidence,
            range,
            message,
            remediation,
        }
    }
}
