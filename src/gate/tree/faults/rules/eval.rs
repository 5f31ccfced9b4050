//! Text that is run as code.

use super::{Call, Fault, Grade, Rule};
use crate::tree::faults::kinds::{Family, Kind};
use crate::tree::faults::value::Risk;
use crate::tree::faults::walk::values;

static RULE: Rule = Rule {
    id: "code.eval",
    cwe: 95,
    python: "Parse the text instead of running it: json.loads, ast.literal_eval, int or float. To \
        choose a function by name, look it up in a dict of the allowed ones.",
    script: "Parse the text instead of running it: JSON.parse or Number. To choose a function by \
        name, look it up in a Map of the allowed ones. Give a timer a function, not a string.",
    rust: "",
};

pub fn of_call(call: &Call) -> Option<Fault> {
    let risk = match (call.family, call.path) {
        (Family::Python, "eval" | "exec")
        | (Family::Script, "eval" | "vm.Script" | "vm.compileFunction" | "vm.runInContext")
        | (Family::Script, "vm.runInNewContext" | "vm.runInThisContext") => call.first()?.risk,
        (Family::Script, "Function") => Risk::of_all(values(call.arguments)),
        (Family::Script, "setTimeout" | "setInterval") => {
            let is_text = |kind| matches!(kind, Kind::String | Kind::Binary);
            let code = call.arguments.first().filter(|it| is_text(it.kind))?;
            code.value.sketch.as_ref().map(|_| code.value.risk)?
        }
        _ => return None,
    };
    let api = call.path;
    match risk {
        Risk::Fixed => None,
        Risk::Input => RULE.fault(Grade::Textbook, format!("`{api}` runs outside input as code.")),
        _ => {
            RULE.fault(Grade::Doubtful, format!("`{api}` runs text that is not constant as code."))
        }
    }
}
