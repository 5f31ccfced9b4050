//! Certificate checks that are switched off.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::value::{Value, mentions, split_last};

pub static RULE: Rule = Rule {
    id: "code.tls",
    cwe: 295,
    python: "Leave the checks on. To trust a private authority, pass its certificate: \
        verify=\"ca.pem\", or ssl.create_default_context(cafile=\"ca.pem\").",
    script: "Leave the checks on. To trust a private authority, pass its certificate in the `ca` \
        option, or name its file in NODE_EXTRA_CA_CERTS.",
    rust: "Leave the checks on. To trust a private authority, add its certificate, as with \
        add_root_certificate.",
    go: "Leave the checks on. To trust a private authority, add its certificate to RootCAs.",
};

const CLIENT_WORDS: [&str; 5] = ["requests", "httpx", "aiohttp", "session", "client"];
const NODE_SWITCH: &str = "NODE_TLS_REJECT_UNAUTHORIZED";

pub fn of_call(call: &Call) -> Option<Fault> {
    let is_off = match call.name {
        "_create_unverified_context" => true,
        "danger_accept_invalid_certs"
        | "danger_accept_invalid_hostnames"
        | "disable_verification"
        | "tls_danger_accept_invalid_certs"
        | "tls_danger_accept_invalid_hostnames" => call.first()?.is_true(),
        "ssl_verify_peer" | "ssl_verify_host" => call.first()?.is_false(),
        "set_verify" => {
            call.first()?.path().ends_with("SslVerifyMode.NONE")
                || call.first()?.path().ends_with("VERIFY_NONE")
        }
        _ => false,
    };
    is_off.then(|| switched_off(call.name, Certainty::Certain)).flatten()
}

pub fn of_setting(owner: &str, key: &str, value: &Value) -> Option<Fault> {
    let last_name = || split_last(value.path()).1;
    let certainty = match key {
        "rejectUnauthorized" | "strictSSL" | "verify_ssl" | "verify_certs" | "ssl_verify"
            if value.is_false() =>
        {
            Certainty::Certain
        }
        "InsecureSkipVerify" if value.is_true() => Certainty::Certain,
        NODE_SWITCH | "PYTHONHTTPSVERIFY" if value.skeleton() == "0" || value.path() == "0" => {
            Certainty::Certain
        }
        "verify_mode" | "cert_reqs" | "ssl_cert_reqs"
            if last_name() == "CERT_NONE"
                || (value.skeleton() == "CERT_NONE" && value.path.is_none()) =>
        {
            // A server that asks for no client certificate is ordinary.
            if mentions(owner, &["server"]) { Certainty::Possible } else { Certainty::Certain }
        }
        "_create_default_https_context" if last_name() == "_create_unverified_context" => {
            Certainty::Certain
        }
        // Many things besides certificates are verified.
        "verify" if value.path() == "False" && is_http_client(owner) => Certainty::Certain,
        "ssl" if value.path() == "False" && owner.starts_with("aiohttp.") => Certainty::Certain,
        "check_hostname" if value.path() == "False" => Certainty::Possible,
        _ => return None,
    };
    switched_off(key, certainty)
}

fn is_http_client(path: &str) -> bool {
    let is_request = matches!(split_last(path).1, "get" | "post" | "put" | "patch" | "request");
    is_request || mentions(path, &CLIENT_WORDS)
}

fn switched_off(api: &str, certainty: Certainty) -> Option<Fault> {
    RULE.fault(certainty, format!("`{api}` switches off a check of the peer's TLS certificate."))
}
