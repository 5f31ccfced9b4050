//! Lends the person's login to a run, without its refresh tokens.
//!
//! A refresh token works only once, so a run that used one would log the person out. Logins are
//! therefore copied in one direction only: the person's own client renews theirs, and the run gets
//! a fresh copy.

mod renewal;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_clients::wake::{Login, LoginStore, keychain};
use drawbridge_model::{RunFailure, RunFault, Timestamp};
use drawbridge_platform::{read_without_link, replace_cache};
use serde_json::Value;
use tokio::task::JoinHandle;
use zeroize::Zeroizing;

use self::renewal::Renewal;
use super::prepared_run::PreparedRun;

/// A run's copy of the person's login, which is kept up to date during the run.
pub struct LentLogin {
    store: LoginStore,
    /// `None` if the run pays by other means, such as an API key.
    renewal: Option<Renewal>,
    renewing: Option<JoinHandle<()>>,
    copy: PathBuf,
    expiry: Option<u64>,
}

const MAX_LOGIN_BYTES: u64 = 1024 * 1024;
const REFRESH_TOKEN_FIELDS: [&str; 2] = ["refreshToken", "refresh_token"];
/// How close to its expiry a token must be before renewal is tried. The clients renew a token only
/// in its last five minutes.
const RENEW_WITHIN_SECONDS: u64 = 4 * 60;
/// How often the run's copy is updated. Claude Code gives up two seconds after its token is first
/// refused.
const COPY_INTERVAL: Duration = Duration::from_millis(500);

impl LentLogin {
    /// `None` if the person has no such login.
    pub fn new(
        Login { store, renewal }: Login,
        prepared: &PreparedRun,
    ) -> io::Result<Option<Self>> {
        let (Some(original), Some(name)) = (read_login(&store), store.file.file_name()) else {
            return Ok(None);
        };
        let expiry = (store.expiry)(&original);
        let copy = prepared
            .confinement
            .state
            .write_client_file(&name.to_string_lossy(), copy_for_run(&store, original))?;
        let renewal = renewal.map(|command| Renewal::new(prepared, command));
        Ok(Some(Self { store, renewal, renewing: None, copy, expiry }))
    }

    /// Waits until a token that is about to expire has been renewed, or that has failed.
    pub async fn prepare(&mut self) {
        self.renew_if_due();
        if let Some(renewing) = self.renewing.take() {
            let _ = renewing.await;
            self.update_copy().await;
        }
    }

    pub async fn keep_fresh_during(
        &mut self,
        run: impl Future<Output = Result<String, RunFailure>>,
    ) -> Result<String, RunFailure> {
        let keep_fresh = async {
            loop {
                tokio::time::sleep(COPY_INTERVAL).await;
                self.update_copy().await;
                self.renew_if_due();
            }
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            never = keep_fresh => never,
        };
        outcome.map_err(|failure| self.explain(failure))
    }

    /// Adds advice to a login failure if the token has expired, or is about to.
    fn explain(&self, failure: RunFailure) -> RunFailure {
        if failure.fault != RunFault::Login || !self.is_renewal_due() {
            return failure;
        }
        RunFault::Login.because(format!(
            "Your agent's login has expired, and it could not be renewed. Start the agent yourself \
             once, and log in if it asks. {}",
            failure.detail
        ))
    }

    fn is_renewal_due(&self) -> bool {
        self.renewal.is_some() && expires_soon(self.expiry)
    }

    /// Starts a renewal if one is due and none is running. It is a separate tokio task, so that
    /// stopping the run does not interrupt it.
    fn renew_if_due(&mut self) {
        if self.is_renewal_due() && self.renewing.as_ref().is_none_or(JoinHandle::is_finished) {
            let renewal = self.renewal.clone().map(|renewal| renewal.run(self.store.clone()));
            self.renewing = renewal.map(tokio::spawn);
        }
    }

    async fn update_copy(&mut self) {
        let Some(original) = read_login_async(&self.store).await else { return };
        self.expiry = (self.store.expiry)(&original);
        let content = copy_for_run(&self.store, original);
        let present = read_without_link(&self.copy, MAX_LOGIN_BYTES).map(Zeroizing::new);
        if !present.is_ok_and(|present| present == content)
            && let Err(error) = replace_cache(&self.copy, &content)
        {
            tracing::debug!("Cannot pass the login to a run: {error}");
        }
    }
}

/// Reads the person's login from the keychain or the file. `None` if there is none or it is
/// incomplete, as when the client is in the middle of writing it.
fn read_login(store: &LoginStore) -> Option<Value> {
    let in_keychain = store.keychain_item.as_deref().and_then(keychain::read);
    let content = in_keychain.or_else(|| read_file(&store.file))?;
    serde_json::from_slice(&content).ok().filter(Value::is_object)
}

async fn read_login_async(store: &LoginStore) -> Option<Value> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || read_login(&store)).await.ok()?
}

fn copy_for_run(store: &LoginStore, mut login: Value) -> Zeroizing<Vec<u8>> {
    blank_refresh_tokens(&mut login);
    (store.mark_as_lent)(&mut login);
    Zeroizing::new(login.to_string().into_bytes())
}

fn read_file(path: &Path) -> Option<Zeroizing<Vec<u8>>> {
    read_without_link(&dunce::canonicalize(path).ok()?, MAX_LOGIN_BYTES).ok().map(Zeroizing::new)
}

fn expires_soon(expiry: Option<u64>) -> bool {
    expiry.is_some_and(|expiry| expiry <= Timestamp::now().millis() / 1000 + RENEW_WITHIN_SECONDS)
}

/// Empties the refresh tokens at any depth, because the file also has the logins of MCP servers.
/// The fields stay, because some clients require them.
fn blank_refresh_tokens(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_refresh_tokens),
        Value::Object(fields) => {
            for (name, field) in fields {
                match REFRESH_TOKEN_FIELDS.contains(&name.as_str()) {
                    true => *field = "".into(),
                    false => blank_refresh_tokens(field),
                }
            }
        }
        _ => {}
    }
}
