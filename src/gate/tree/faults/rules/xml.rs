//! XML parsers that read the files and URLs that a document names.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{Taint, Value, mentions};

static RULE: Rule = Rule {
    id: "code.xml",
    cwe: 611,
    python: "Leave external entities off, and parse XML from outside with defusedxml.",
    script: "Leave `noent` off, so that entities are not expanded.",
    rust: "",
    go: "",
};

const PARSING_FUNCTIONS: [&str; 5] = ["parse", "parseString", "fromstring", "XML", "iterparse"];

pub fn of_call(call: &Call) -> Option<Fault> {
    if call.family != Family::Python {
        return None;
    }
    if call.name == "setFeature" {
        let is_on =
            mentions(call.first()?.path(), &["feature_external_"]) && call.positional(1)?.is_true();
        return is_on.then(|| entity_expansion_fault(call.name)).flatten();
    }
    let is_parser = ["xml.", "lxml."].iter().any(|library| call.path.starts_with(library));
    let has_own_parser = call.keyword("parser").or(call.positional(1)).is_some();
    let is_exposed = is_parser
        && PARSING_FUNCTIONS.contains(&call.name)
        && !has_own_parser
        && call.first()?.taint == Taint::Input;
    // Whether such a parser is exploitable depends on the versions of lxml and Expat.
    let message =
        || format!("`{}` reads XML from outside, whose entities may be hostile.", call.path);
    is_exposed.then(|| RULE.fault(Certainty::Possible, message())).flatten()
}

pub fn of_setting(key: &str, value: &Value) -> Option<Fault> {
    (matches!(key, "resolve_entities" | "noent") && value.is_true())
        .then(|| entity_expansion_fault(key))
        .flatten()
}

fn entity_expansion_fault(api: &str) -> Option<Fault> {
    let message = format!("`{api}` lets an XML document read files and URLs through its entities.");
    RULE.fault(Certainty::Certain, message)
}
