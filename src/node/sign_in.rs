//! Signing in to the page with the passphrase. That lets the person look and deny, not approve.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Node;
use crate::model::{Bytes, Digest, Limits, Problem, Timestamp};
use crate::vault::{Passphrase, WrappedKey};

pub type Token = Bytes<32>;

pub struct SignIn {
    key: WrappedKey,
    /// Held while a passphrase is checked, so that guesses cannot be made side by side.
    attempts: Arc<tokio::sync::Mutex<Attempts>>,
    sessions: Mutex<Sessions>,
}

struct Attempts {
    allowed: usize,
    lockout: Duration,
    wrong: usize,
    locked_at: Option<Timestamp>,
}

/// Tokens are kept hashed, so that comparing them reveals nothing.
struct Sessions {
    lifetime: Duration,
    open: VecDeque<(Digest, Timestamp)>,
}

const MAX_SESSIONS: usize = 32;

impl SignIn {
    pub fn new(key: WrappedKey, limits: &Limits) -> Self {
        let attempts = Arc::new(Attempts::new(limits).into());
        Self { key, attempts, sessions: Sessions::new(limits).into() }
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    pub async fn sign_in(&self, passphrase: Passphrase) -> Result<Token, Problem> {
        let mut attempts = self.0.sign_in.attempts.clone().lock_owned().await;
        attempts.check(Timestamp::now())?;
        let node = self.clone();
        // A task of its own, so that hanging up does not keep a guess from being counted.
        let attempt = tokio::spawn(async move {
            let key = node.0.sign_in.key.clone();
            let right = tokio::task::spawn_blocking(move || key.accepts(&passphrase)).await;
            let right = right.unwrap_or(false);
            attempts.record(right, Timestamp::now());
            // With a full disk the person must still get in to see what is wrong.
            let outcome = if right { "accepted" } else { "wrong_passphrase" };
            node.run(move |exchange| exchange.record_sign_in(outcome)).await.ok();
            right
        });
        match attempt.await {
            Ok(true) => Ok(self.0.sign_in.sessions().open(Timestamp::now())),
            _ => Err(Problem::WrongPassphrase),
        }
    }

    pub fn is_signed_in(&self, token: &Token) -> bool {
        self.0.sign_in.sessions().is_open(token, Timestamp::now())
    }

    pub fn sign_out(&self, token: &Token) {
        self.0.sign_in.sessions().open.retain(|(hash, _)| *hash != Digest::of(&token.0));
    }
}

impl Attempts {
    fn new(limits: &Limits) -> Self {
        let (allowed, lockout) =
            (limits.wrong_passphrases.count(), limits.lockout_seconds.duration());
        Self { allowed, lockout, wrong: 0, locked_at: None }
    }

    fn check(&self, now: Timestamp) -> Result<(), Problem> {
        match self.locked_at.filter(|&at| now.is_within(self.lockout, at)) {
            Some(at) => Err(Problem::LockedOut((at + self.lockout).since(now).as_secs().max(1))),
            None => Ok(()),
        }
    }

    fn record(&mut self, right: bool, now: Timestamp) {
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

    fn open(&mut self, now: Timestamp) -> Token {
        if self.open.len() == MAX_SESSIONS {
            self.open.pop_front();
        }
        let token = Token::random();
        self.open.push_back((Digest::of(&token.0), now));
        token
    }

    fn is_open(&self, token: &Token, now: Timestamp) -> bool {
        let wanted = Digest::of(&token.0);
        self.open.iter().any(|&(hash, since)| hash == wanted && now.is_within(self.lifetime, since))
    }
}

#[cfg(test)]
mod tests {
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
        assert!(!sessions.is_open(&Token::random(), at(0)));
    }
}
