//! The challenges for signing in with a passkey, for a locked node and a running one alike.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drawbridge_api::page::FinishCeremony;
use drawbridge_checkpoint::passkey::{
    PublicKeyCredential, SignInAnswer, SignInCeremonies, SignInChallenge,
};
use drawbridge_model::{Problem, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{PasskeySecret, Vault};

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

    pub async fn is_possible(&self) -> bool {
        self.credential_ids().await.is_ok_and(|ids| !ids.is_empty())
    }

    pub async fn start(&self) -> Result<SignInChallenge, Problem> {
        let ids = self.credential_ids().await?;
        self.ceremonies().start(&ids, Timestamp::now())
    }

    /// Ends the ceremony, and returns an answer that has yet to be verified.
    pub(super) fn finish(
        &self,
        FinishCeremony { ceremony, credential, secret }: FinishCeremony<PublicKeyCredential>,
    ) -> Result<(SignInAnswer, Option<PasskeySecret>), Problem> {
        Ok((self.ceremonies().finish(ceremony, credential, Timestamp::now())?, secret))
    }

    async fn credential_ids(&self) -> Result<Vec<Vec<u8>>, Problem> {
        let home = self.home.clone();
        Ok(blocking(move || Vault::unlocking_credentials(&home)).await?)
    }

    fn ceremonies(&self) -> MutexGuard<'_, SignInCeremonies> {
        self.ceremonies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
