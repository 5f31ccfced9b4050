//! Passwords that are hashed with a fast hash, which makes guessing them cheap.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{Taint, mentions, split_last};

static RULE: Rule = Rule {
    id: "code.hash",
    cwe: 916,
    python: "Use a hash that is made for passwords, with a random salt: argon2, bcrypt or \
        hashlib.scrypt.",
    script: "Use a hash that is made for passwords, with a random salt: argon2, bcrypt or \
        crypto.scrypt.",
    rust: "Use a hash that is made for passwords, with a random salt, such as the argon2 crate.",
    go: "Use a hash that is made for passwords: bcrypt, scrypt or argon2 from golang.org/x/crypto.",
};

const FAST_HASHES: [&str; 8] =
    ["md4", "md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3"];
const MAX_CALL_BYTES: usize = 300;

pub fn of_call(call: &Call) -> Option<Fault> {
    let algorithm = match (call.family, call.owner, call.name) {
        _ if call.source.len() > MAX_CALL_BYTES => return None,
        (Family::Python, "hashlib", "new") => call.first()?.skeleton(),
        (Family::Python, "hashlib", name) | (Family::Script, "", name @ ("md5" | "sha1")) => name,
        (Family::Script, owner, "update") if owner.ends_with("createHash()") => call.source,
        (Family::Go, package, name) if name.starts_with("Sum") => package,
        (Family::Rust, owner, "digest" | "compute") => split_last(owner).1,
        _ => return None,
    };
    let hashed = call.source.rsplit_once("update(").map_or(call.source, |(_, hashed)| hashed);
    // A token for resetting a password is random, so any hash will do.
    let is_password = mentions(hashed, &["password", "passwd"])
        && !mentions(hashed, &["token", "reset", "hash)", "usedforsecurity"])
        && call.arguments.iter().any(|argument| argument.value.taint > Taint::Fixed);
    // This rule only warns, since a protocol or another service often dictates the hash.
    let message = "A password is hashed with a fast hash, so it is cheap to guess.";
    (is_password && mentions(algorithm, &FAST_HASHES))
        .then(|| RULE.fault(Certainty::Possible, message))
        .flatten()
}
