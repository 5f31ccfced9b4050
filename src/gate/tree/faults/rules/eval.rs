//! Text that is run as code.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::{Family, NodeKind};
use crate::tree::faults::value::Taint;
use crate::tree::faults::walk::values;

static RULE: Rule = Rule {
    id: "code.eval",
    cwe: 95,
    python: "Parse the text instead of running it: json.loads, ast.literal_eval, int or float. To \
        choose a function by name, look it up in a dict of the allowed ones.",
    script: "Parse the text instead of running it: JSON.parse or Number. To choose a function by \
        name, look it up in a Map of the allowed ones. Give a timer a function, not a string.",
    rust: "",
    go: "",
};

pub fn of_call(call: &Call) -> Option<Fault> {
    let taint = match (call.family, call.path) {
        (Family::Python, "eval" | "exec")
        | (Family::Script, "eval" | "vm.Script" | "vm.compileFunction" | "vm.runInContext")
        | (Family::Script, "vm.runInNewContext" | "vm.runInThisContext") => call.first()?.taint,
        (Family::Script, "Function") => Taint::of_all(values(call.arguments)),
        (Family::Script, "setTimeout" | "setInterval") => {
            let is_text = |kind| matches!(kind, NodeKind::String | NodeKind::Binary);
            let code = call.arguments.first().filter(|argument| is_text(argument.kind))?;
            code.value.skeleton.as_ref().map(|_| code.value.taint)?
        }
        _ => return None,
    };
    let api = call.path;
    match taint {
        Taint::Fixed => None,
        Taint::Input => {
            RULE.fault(Certainty::Certain, format!("`{api}` runs outside input as code."))
        }
        _ => RULE
            .fault(Certainty::Possible, format!("`{api}` runs text that is not constant as code.")),
    }
}
