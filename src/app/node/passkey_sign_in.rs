//! The challenges for signing in with a passkey, for a locked node and a running one alike.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drawbridge_api::page::{FinishCeremony, LockReply, SignInQuery};
use drawbridge_checkpoint::passkey::{
    PublicKeyCredential, SignInAnswer, SignInCeremonies, SignInChallenge,
};
use drawbridge_model::{Problem, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{PasskeySecret, UnlockKey, Vault};

use super::blocking::blocking;

#[derive(Clone)]
pub struct PasskeySignIn {
    home: Home,
    ceremonies: Arc<Mutex<SignInCeremonies>>,
}

impl PasskeySignIn {
    pub fn new(home: Home) -> Self {
        Self { home, ceremonies: Arc::default() }
    }

    /// Tells the sign-in screen whether the node is locked, and whether this browser can use a
    /// passkey.
    pub async fn lock_state(&self, locked: bool, browser: SignInQuery) -> LockReply {
        let keys = self.unlock_keys().await.unwrap_or_default();
        let takes_passkey = keys.iter().any(|key| can_sign_in(key, locked, browser));
        let passkey_is_for_another_browser = !takes_passkey && !keys.is_empty();
        LockReply { locked, takes_passkey, passkey_is_for_another_browser }
    }

    pub async fn start(
        &self,
        locked: bool,
        browser: SignInQuery,
    ) -> Result<SignInChallenge, Problem> {
        let keys = self.unlock_keys().await?.into_iter();
        let usable = keys.filter(|key| can_sign_in(key, locked, browser));
        let ids: Vec<_> = usable.map(|key| key.credential_id).collect();
        self.ceremonies().start(&ids, Timestamp::now())
    }

    /// Ends the ceremony, and returns an answer that has yet to be verified.
    pub(super) fn finish(
        &self,
        FinishCeremony { ceremony, credential, secret }: FinishCeremony<PublicKeyCredential>,
    ) -> Result<(SignInAnswer, Option<PasskeySecret>), Problem> {
        Ok((self.ceremonies().finish(ceremony, credential, Timestamp::now())?, secret))
    }

    async fn unlock_keys(&self) -> Result<Vec<UnlockKey>, Problem> {
        let home = self.home.clone();
        Ok(blocking(move || Vault::unlock_keys(&home)).await?)
    }

    fn ceremonies(&self) -> MutexGuard<'_, SignInCeremonies> {
        self.ceremonies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether this browser can sign in with the passkey. A locked node needs the passkey's secret,
/// which can be derived only in the browser where the passkey's key slot was made.
fn can_sign_in(key: &UnlockKey, locked: bool, browser: SignInQuery) -> bool {
    !locked || browser.input_id == Some(key.input_id)
}
