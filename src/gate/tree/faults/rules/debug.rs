//! Servers with a debugger, through which whoever reaches them can run code.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{Value, mentions};
use crate::tree::faults::walk::values;

static RULE: Rule = Rule {
    id: "code.debug",
    cwe: 489,
    python: "Leave debugging off in the code, and turn it on while you develop: flask run --debug.",
    script: "Open the inspector on 127.0.0.1 only, and reach it through an SSH tunnel.",
    rust: "",
    go: "",
};

pub fn of_call(call: &Call) -> Option<Fault> {
    let is_on = |key| call.keyword(key).is_some_and(Value::is_true);
    let is_public =
        || values(call.arguments).any(|value| matches!(value.skeleton(), "0.0.0.0" | "::"));
    let has_debugger = match (call.family, call.name) {
        (Family::Python, "run") => {
            is_on("debug") && mentions(call.owner, &["app", "flask", "socketio"])
        }
        (Family::Python, "run_simple") => is_on("use_debugger"),
        (Family::Python, "DebuggedApplication") => is_on("evalex"),
        (Family::Script, "open") => call.owner == "inspector" && is_public(),
        _ => false,
    };
    let (certainty, to_whom) = match has_debugger.then(is_public)? {
        true => (Certainty::Certain, "anyone on the network"),
        false => (Certainty::Possible, "anyone who reaches it"),
    };
    RULE.fault(
        certainty,
        format!("`{}` starts a debugger, in which {to_whom} can run code.", call.name),
    )
}
