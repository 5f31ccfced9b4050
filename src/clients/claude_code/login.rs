//! Claude Code's subscription login.

use drawbridge_model::Digest;
use serde_json::Value;
use zeroize::Zeroizing;

use super::launch::feature_switches;
use super::{CLIENT, FOLDER_VARIABLE};
use crate::non_empty_str;
use crate::wake::{Host, LoginStore, Provider, RenewalCommand, keychain, words};

pub const LOGIN_FILE: &str = ".credentials.json";

pub fn store(host: &Host) -> LoginStore {
    LoginStore {
        file: host.client_folder(&CLIENT.files).join(LOGIN_FILE),
        keychain_item: Some(keychain_item(host, "-credentials")),
        expiry,
        mark_as_lent: |_| {},
    }
}

/// A session with no tools, hooks or servers, which is never given a message.
pub fn renewal(provider: &Provider) -> RenewalCommand {
    let mut arguments = words(["-p", "--verbose", "--restricted", "--tools", ""]);
    arguments.extend(words(["--strict-mcp-config", "--no-session-persistence"]));
    arguments.extend(words(["--input-format", "stream-json", "--output-format", "stream-json"]));
    // The renewal session does not read the person's settings, which may name their proxy.
    let variables = provider.variables.clone().into_iter().chain(feature_switches()).collect();
    RenewalCommand { arguments, variables, input: "" }
}

pub fn api_key_in_keychain(host: &Host) -> Option<Zeroizing<Vec<u8>>> {
    keychain::read(&keychain_item(host, ""))
}

fn expiry(login: &Value) -> Option<u64> {
    let tokens = &login["claudeAiOauth"];
    let can_renew = non_empty_str(&tokens["refreshToken"]).is_some();
    tokens["expiresAt"].as_u64().filter(|_| can_renew).map(|millis| millis / 1000)
}

/// The name of one of Claude Code's keychain items. If the person has moved the settings folder,
/// the name ends in a hash of that folder.
fn keychain_item(host: &Host, kind: &str) -> String {
    let hash = host.variable(FOLDER_VARIABLE).map(|folder| Digest::of(folder.as_bytes()));
    let suffix = hash.map(|hash| format!("-{}", &hash.to_string()[..8]));
    format!("Claude Code{kind}{}", suffix.unwrap_or_default())
}
