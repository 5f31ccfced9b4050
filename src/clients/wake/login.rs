//! Describes a subscription login, so that the runner can lend it to a run.

use std::path::PathBuf;

use serde_json::Value;

use super::Variables;

pub struct Login {
    pub store: LoginStore,
    /// `None` if the run pays in another way, such as with an API key.
    pub renewal: Option<RenewalCommand>,
}

/// Where a client keeps the person's login, and how to read it.
#[derive(Clone)]
pub struct LoginStore {
    /// The run gets its copy under the same file name.
    pub file: PathBuf,
    /// An item in the macOS keychain. If it exists, it is used instead of the file.
    pub keychain_item: Option<String>,
    /// When the access token expires, in seconds since 1970. `None` if it cannot be renewed.
    pub expiry: fn(&Value) -> Option<u64>,
    /// Changes the run's copy so that the client does not try to renew it. The runner has already
    /// emptied every field called `refreshToken` or `refresh_token`.
    pub mark_as_lent: fn(&mut Value),
}

/// Starts the person's own client so that it renews the login. It must do nothing else, and must
/// keep running until its standard input closes.
pub struct RenewalCommand {
    pub arguments: Vec<String>,
    pub variables: Variables,
    pub input: &'static str,
}
