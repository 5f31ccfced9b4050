//! Which calls and settings are faults, and what to say of them.

mod deserialise;
mod eval;
mod shell;
mod sql;
mod tls;

use std::ops::Range;

pub use self::shell::of_program;
pub use self::tls::of_setting;
use super::kinds::Family;
use super::value::Value;
use super::walk::Part;
use crate::Severity;
use crate::tree::Mark;

pub struct Call<'p, 'a> {
    pub family: Family,
    pub path: &'p str,
    /// The path up to its last dot.
    pub owner: &'p str,
    pub name: &'p str,
    pub arguments: &'p [Part<'a>],
}

pub struct Fault {
    rule: &'static Rule,
    grade: Grade,
    message: String,
}

struct Rule {
    id: &'static str,
    cwe: u16,
    python: &'static str,
    script: &'static str,
    rust: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    /// Warns.
    Doubtful,
    /// Blocks.
    Textbook,
}

pub fn of_call(call: &Call) -> Option<Fault> {
    let rules = [eval::of_call, shell::of_call, sql::of_call, deserialise::of_call, tls::of_call];
    rules.iter().find_map(|rule| rule(call))
}

impl Call<'_, '_> {
    /// The first argument, whether or not it has a keyword.
    pub fn first(&self) -> Option<&Value> {
        self.arguments.first().map(|it| &it.value)
    }

    fn positional(&self, index: usize) -> Option<&Value> {
        self.arguments.get(index).filter(|it| it.key.is_none()).map(|it| &it.value)
    }

    fn keyword(&self, key: &str) -> Option<&Value> {
        self.arguments.iter().find(|it| it.key == Some(key)).map(|it| &it.value)
    }
}

impl Rule {
    fn fault(&'static self, grade: Grade, message: impl Into<String>) -> Option<Fault> {
        Some(Fault { rule: self, grade, message: message.into() })
    }
}

impl Fault {
    pub fn mark(self, family: Family, range: Range<usize>, is_opted_in: bool) -> Mark {
        let Self { rule, grade, message } = self;
        // An `--insecure` option leaves the choice with whoever runs the program.
        let is_optional = is_opted_in && rule.id == tls::RULE.id;
        let (severity, confidence) = match grade {
            Grade::Textbook if !is_optional => (Severity::High, 0.9),
            _ => (Severity::Medium, 0.65),
        };
        let remediation = match family {
            Family::Python => rule.python,
            Family::Script => rule.script,
            Family::Rust => rule.rust,
        };
        let (rule_id, cwe) = (rule.id, Some(rule.cwe));
        Mark { rule_id, cwe, severity, confidence, range, message, remediation }
    }
}
