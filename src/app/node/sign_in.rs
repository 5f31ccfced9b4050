//! Signing in to the page with the passphrase or a passkey. That lets the person look and deny, not approve.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drawbridge_api::page::{FinishCeremony, SignInToken};
use drawbridge_checkpoint::passkey::{PublicKeyCredential, SignInAnswer};
use drawbridge_exchange::account;
use drawbridge_model::{Digest, Limits, Problem, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{PasskeySecret, Passphrase};

use super::Node;
use super::blocking::{blocking, joined};
use super::passkey_sign_in::PasskeySignIn;

/// The hash of each sign-in's token, and when it was issued. Comparing hashes reveals nothing about
/// the tokens.
pub type OpenSessions = VecDeque<(Digest, Timestamp)>;

pub struct SignIn {
    /// Held while a passphrase is checked, so that guesses cannot be made side by side.
    attempts: Arc<tokio::sync::Mutex<Attempts>>,
    sessions: Mutex<Sessions>,
    passkeys: PasskeySignIn,
}

/// Counts wrong passphrases in a row, and locks signing in for a while after too many.
pub struct Attempts {
    allowed: usize,
    lockout: Duration,
    wrong: usize,
    locked_at: Option<Timestamp>,
}

struct Sessions {
    lifetime: Duration,
    open: OpenSessions,
}

const MAX_SESSIONS: usize = 32;

impl SignIn {
    pub fn new(home: &Home, limits: &Limits) -> Self {
        Self {
            passkeys: PasskeySignIn::new(home.clone()),
            attempts: Arc::new(Attempts::new(limits).into()),
            sessions: Sessions::new(limits).into(),
        }
    }

    pub fn open_sessions(&self) -> OpenSessions {
        self.sessions().open.clone()
    }

    pub fn restore_sessions(&self, open: OpenSessions) {
        self.sessions().open = open;
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    pub async fn sign_in(&self, passphrase: Passphrase) -> Result<SignInToken, Problem> {
        self.check_passphrase(passphrase).await?;
        Ok(self.0.sign_in.sessions().open(Timestamp::now()))
    }

    pub fn passkey_sign_in(&self) -> &PasskeySignIn {
        &self.0.sign_in.passkeys
    }

    /// Works even during a lockout for wrong passphrases, since a signature cannot be guessed.
    pub async fn sign_in_with_passkey(
        &self,
        signed: FinishCeremony<PublicKeyCredential>,
    ) -> Result<SignInToken, Problem> {
        let (answer, secret) = self.passkey_sign_in().finish(signed)?;
        self.accept_passkey(answer, secret).await
    }

    /// Signs in with the passphrase or the passkey that has just opened the vault. `wrong` is the
    /// number of wrong passphrases that were tried first.
    pub(super) async fn sign_in_after_unlocking(
        &self,
        passkey: Option<SignInAnswer>,
        wrong: usize,
    ) -> Result<SignInToken, Problem> {
        if wrong > 0 {
            self.record_sign_in("wrong_passphrase").await;
        }
        if let Some(answer) = passkey {
            return self.accept_passkey(answer, None).await;
        }
        self.record_sign_in("accepted").await;
        Ok(self.0.sign_in.sessions().open(Timestamp::now()))
    }

    async fn accept_passkey(
        &self,
        answer: SignInAnswer,
        secret: Option<PasskeySecret>,
    ) -> Result<SignInToken, Problem> {
        self.transact(move |tx| account::sign_in_with_passkey(tx, &answer, secret.as_ref()))
            .await?;
        Ok(self.0.sign_in.sessions().open(Timestamp::now()))
    }

    pub fn is_signed_in(&self, token: &SignInToken) -> bool {
        self.0.sign_in.sessions().is_open(token, Timestamp::now())
    }

    pub fn sign_out(&self, token: &SignInToken) {
        self.0.sign_in.sessions().open.retain(|(hash, _)| *hash != Digest::of(&token.0));
    }

    pub(super) fn sign_out_all_but(&self, token: &SignInToken) {
        self.0.sign_in.sessions().open.retain(|(hash, _)| *hash == Digest::of(&token.0));
        self.send_to_engine(|engine| engine.exchange.note_change());
    }

    pub(super) async fn check_passphrase(&self, passphrase: Passphrase) -> Result<(), Problem> {
        let mut attempts = self.0.sign_in.attempts.clone().lock_owned().await;
        attempts.check(Timestamp::now())?;
        let (node, wrapped) = (self.clone(), self.read(account::wrapped_key).await?);
        // This runs in its own tokio task, so that hanging up does not keep a guess from being
        // counted.
        joined(tokio::spawn(async move {
            let key = blocking(move || wrapped.unlock(&passphrase)).await;
            attempts.record(key.is_ok(), Timestamp::now());
            node.record_sign_in(if key.is_ok() { "accepted" } else { "wrong_passphrase" }).await;
            Ok(key.map(drop)?)
        }))
        .await
    }

    /// Adds a sign-in attempt to the audit log. Errors are ignored, because with a full disk the
    /// person must still be able to sign in and see what is wrong.
    async fn record_sign_in(&self, outcome: &'static str) {
        self.transact(move |tx| account::record_sign_in(tx, outcome)).await.ok();
    }
}

impl Attempts {
    pub fn new(limits: &Limits) -> Self {
        let (allowed, lockout) =
            (limits.wrong_passphrases.count(), limits.lockout_seconds.duration());
        Self { allowed, lockout, wrong: 0, locked_at: None }
    }

    pub fn check(&self, now: Timestamp) -> Result<(), Problem> {
        match self.locked_at.filter(|&at| now.is_within(self.lockout, at)) {
            Some(at) => Err(Problem::LockedOut((at + self.lockout).since(now).as_secs().max(1))),
            None => Ok(()),
        }
    }

    pub fn record(&mut self, right: bool, now: Timestamp) {
        self.wrong = if right { 0 } else { self.wrong + 1 };
        if self.wrong >= self.allowed {
            (self.wrong, self.locked_at) = (0, Some(now));
        }
    }
}

impl Sessions {
    fn new(limits: &Limits) -> Self {
        Self { lifetime: limits.sign_in_seconds.duration(), open: VecDeque::new() }
    }

    fn open(&mut self, now: Timestamp) -> SignInToken {
        if self.open.len() == MAX_SESSIONS {
            self.open.pop_front();
        }
        let token = SignInToken::random();
        self.open.push_back((Digest::of(&token.0), now));
        token
    }

    fn is_open(&self, token: &SignInToken, now: Timestamp) -> bool {
        let wanted = Digest::of(&token.0);
        self.open.iter().any(|&(hash, since)| hash == wanted && now.is_within(self.lifetime, since))
    }
}

#[cfg(test)]
mod tests {
    use drawbridge_api::page::SignInToken;

    use super::*;

    fn at(seconds: u64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    #[test]
    fn five_wrong_passphrases_in_a_row_lock_sign_in_for_a_minute() {
        let mut attempts = Attempts::new(&Limits::default());
        for right in [false, false, false, false, true, false, false, false, false] {
            attempts.record(right, at(0));
            assert_eq!(attempts.check(at(0)), Ok(()));
        }
        attempts.record(false, at(0));
        assert_eq!(attempts.check(at(59)), Err(Problem::LockedOut(1)));
        assert_eq!(attempts.check(at(60)), Ok(()));
    }

    #[test]
    fn a_sign_in_lasts_twelve_hours() {
        let mut sessions = Sessions::new(&Limits::default());
        let token = sessions.open(at(0));
        assert!(sessions.is_open(&token, at(12 * 3600 - 1)));
        assert!(!sessions.is_open(&token, at(12 * 3600)));
        assert!(!sessions.is_open(&SignInToken::random(), at(0)));
    }
}
