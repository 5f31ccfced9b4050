//! Codex's subscription login.

use data_encoding::BASE64URL_NOPAD;
use serde_json::Value;

use super::CLIENT;
use super::launch::FEATURES_OFF;
use crate::str_or_empty;
use crate::wake::{Host, LoginStore, RenewalCommand, Variables, words};

pub const LOGIN_FILE: &str = "auth.json";
/// Asks Codex's app server who is logged in.
const READ_ACCOUNT: &str = r#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"drawbridge","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"account/read","params":{"refreshToken":false}}
"#;

pub fn store(host: &Host) -> LoginStore {
    let file = host.client_folder(&CLIENT.files).join(LOGIN_FILE);
    LoginStore { file, keychain_item: None, expiry, mark_as_lent }
}

pub fn renewal() -> RenewalCommand {
    let mut arguments = words(["app-server"]);
    arguments.extend(FEATURES_OFF.into_iter().flat_map(|feature| words(["--disable", feature])));
    RenewalCommand { arguments, variables: Variables::new(), input: READ_ACCOUNT }
}

fn is_subscription(login: &Value) -> bool {
    let is_implied = login["auth_mode"].is_null() && login["OPENAI_API_KEY"].is_null();
    login["tokens"].is_object() && (is_implied || login["auth_mode"] == "chatgpt")
}

/// Reads the expiry from the access token, which is a JSON Web Token.
fn expiry(login: &Value) -> Option<u64> {
    let claims = str_or_empty(&login["tokens"]["access_token"]).split('.').nth(1)?;
    let claims = BASE64URL_NOPAD.decode(claims.as_bytes()).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["exp"].as_u64().filter(|_| is_subscription(login))
}

/// Switches the login to a mode in which Codex never calls the token endpoint, and reads the file
/// again when a token is refused.
fn mark_as_lent(login: &mut Value) {
    if is_subscription(login) {
        login["auth_mode"] = "chatgptAuthTokens".into();
    }
}
