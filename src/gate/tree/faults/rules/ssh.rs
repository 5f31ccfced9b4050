//! SSH connections that accept any host key.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::value::{Value, mentions};

pub static RULE: Rule = Rule {
    id: "code.ssh",
    cwe: 295,
    python: "Load the known keys with load_system_host_keys() or load_host_keys(), and keep the \
        default policy, which rejects any other host.",
    script: "Make `hostVerifier` compare the key with the one that you expect.",
    rust: "",
    go: "Use knownhosts.New with a known_hosts file, or ssh.FixedHostKey.",
};

pub fn of_call(call: &Call) -> Option<Fault> {
    let is_unchecked = match (call.owner, call.name) {
        (_, "set_missing_host_key_policy") => {
            mentions(call.first()?.path(), &["autoaddpolicy", "warningpolicy"])
        }
        ("asyncssh", "connect") => call.keyword("known_hosts")?.path() == "None",
        ("ssh", "InsecureIgnoreHostKey") => true,
        _ => false,
    };
    is_unchecked.then(|| unchecked(call.name)).flatten()
}

/// Finds a `hostVerifier` that always returns true. `source` is the setting's code.
pub fn of_setting(key: &str, value: &Value, source: &str) -> Option<Fault> {
    let is_always_true = value.path.is_none() && source.ends_with("=> true");
    (key == "hostVerifier" && is_always_true).then(|| unchecked(key)).flatten()
}

fn unchecked(api: &str) -> Option<Fault> {
    RULE.fault(Certainty::Certain, format!("`{api}` accepts any server's SSH host key."))
}
