//! Formats that run code as they are read.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{Taint, Value, mentions, split_last};

static RULE: Rule = Rule {
    id: "code.deserialise",
    cwe: 502,
    python: "Use a format that holds only data: json.loads, or yaml.safe_load for YAML. Unpickle \
        only what this program wrote and nobody else can change.",
    script: "Use a format that holds only data: JSON.parse, and then check the result's shape.",
    rust: "",
    go: "",
};

pub fn of_call(call: &Call) -> Option<Fault> {
    let taint = call.first().map(|data| data.taint).filter(|&level| level > Taint::Fixed)?;
    let is_unsafe = match (call.family, call.owner, call.name) {
        (Family::Python, "yaml", _) => return of_yaml(call, taint),
        (Family::Python, "pickle" | "cPickle" | "_pickle" | "dill" | "cloudpickle", name) => {
            matches!(name, "load" | "loads" | "Unpickler")
        }
        (Family::Python, "marshal" | "joblib", "load" | "loads")
        | (Family::Python, "jsonpickle", "decode" | "loads")
        | (Family::Python, "pandas", "read_pickle")
        | (Family::Script, "node-serialize", "unserialize")
        | (Family::Script, "serialize-to-js", "deserialize")
        | (Family::Script, "funcster", "deepDeserialize") => true,
        (Family::Python, "numpy", "load") => {
            call.keyword("allow_pickle").is_some_and(Value::is_true)
        }
        (Family::Python, "torch", "load") => {
            call.keyword("weights_only").is_some_and(Value::is_false)
        }
        _ => false,
    };
    is_unsafe.then(|| of_data(call.path, taint)).flatten()
}

fn of_data(api: &str, taint: Taint) -> Option<Fault> {
    match taint {
        Taint::Input => RULE
            .fault(Certainty::Certain, format!("`{api}` reads outside input, which can run code.")),
        _ => RULE
            .fault(Certainty::Possible, format!("`{api}` can run code hidden in what it reads.")),
    }
}

/// Checks a call that loads YAML. Unlike pickle, YAML has a safe loader that reads the same files,
/// so using the unsafe one blocks.
fn of_yaml(call: &Call, taint: Taint) -> Option<Fault> {
    let given = call.keyword("Loader").or(call.positional(1));
    let loader = match call.name {
        "unsafe_load" | "unsafe_load_all" => "UnsafeLoader",
        "full_load" | "full_load_all" => "FullLoader",
        "load" | "load_all" => given.map_or("Loader", |value| split_last(value.path()).1),
        _ => return None,
    };
    let is_yamls_own = given.is_none_or(|value| value.path().starts_with("yaml."));
    match loader {
        "Loader" | "CLoader" | "UnsafeLoader" | "CUnsafeLoader" if is_yamls_own => {
            let message = format!("`{}` without a safe loader can run code.", call.path);
            RULE.fault(Certainty::Certain, message)
        }
        _ if mentions(loader, &["safe", "base"]) => None,
        "FullLoader" | "CFullLoader" => of_data(call.path, taint),
        _ => of_data(call.path, taint.min(Taint::Unknown)),
    }
}
