//! A node that waits for its passphrase or a passkey. It has no key, so it links to nobody and
//! decides nothing.

use drawbridge_api::page::{FinishCeremony, SignInToken};
use drawbridge_checkpoint::passkey::{PublicKeyCredential, SignInAnswer};
use drawbridge_checkpoint::verify_unlock;
use drawbridge_model::{Limits, Problem, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{PasskeySecret, Passphrase, Vault, VaultError};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::Node;
use super::blocking::blocking;
use super::passkey_sign_in::PasskeySignIn;
use super::sign_in::Attempts;

/// The handle through which the page unlocks the node.
#[derive(Clone)]
pub struct UnlockHandle {
    pub passkeys: PasskeySignIn,
    guesses: mpsc::Sender<(Guess, TokenReply)>,
}

/// A locked node. It tries what the page submits until something opens the vault.
pub struct Lock {
    home: Home,
    /// The page's addresses, one of which a passkey must have signed for.
    origins: Vec<Url>,
    attempts: Attempts,
    wrong_passphrases: usize,
    guesses: mpsc::Receiver<(Guess, TokenReply)>,
}

/// The page's request that opened the vault. It is answered once the node has started, or failed
/// to.
pub struct PendingSignIn {
    reply: TokenReply,
    passkey: Option<SignInAnswer>,
    wrong_passphrases: usize,
}

/// One attempt to open the vault.
enum Guess {
    Passphrase(Passphrase),
    Passkey(Box<SignInAnswer>, PasskeySecret),
}

type TokenReply = oneshot::Sender<Result<SignInToken, Problem>>;

impl Lock {
    pub fn new(home: Home, origins: Vec<Url>, limits: &Limits) -> (Self, UnlockHandle) {
        let (sender, guesses) = mpsc::channel(1);
        let handle = UnlockHandle { passkeys: PasskeySignIn::new(home.clone()), guesses: sender };
        let attempts = Attempts::new(limits);
        (Self { home, origins, attempts, wrong_passphrases: 0, guesses }, handle)
    }

    /// Waits until a guess opens the vault. Guesses are tried one at a time, under the same limit
    /// as signing in.
    pub async fn opened(mut self) -> Result<(Vault, PendingSignIn), Problem> {
        while let Some((guess, reply)) = self.guesses.recv().await {
            let (opened, passkey) = match guess {
                Guess::Passphrase(passphrase) => (self.try_passphrase(passphrase).await, None),
                Guess::Passkey(answer, secret) => {
                    (self.try_passkey(&answer, &secret), Some(*answer))
                }
            };
            let wrong_passphrases = self.wrong_passphrases;
            match opened {
                Ok(vault) => {
                    return Ok((vault, PendingSignIn { reply, passkey, wrong_passphrases }));
                }
                Err(problem) => drop(reply.send(Err(problem))),
            }
        }
        Err(Problem::Stopped)
    }

    async fn try_passphrase(&mut self, passphrase: Passphrase) -> Result<Vault, Problem> {
        self.attempts.check(Timestamp::now())?;
        let home = self.home.clone();
        let opened = blocking(move || Vault::open(&home, &passphrase)).await;
        if matches!(opened, Err(VaultError::WrongPassphrase)) {
            self.attempts.record(false, Timestamp::now());
            self.wrong_passphrases += 1;
        }
        Ok(opened?)
    }

    fn try_passkey(&self, answer: &SignInAnswer, secret: &PasskeySecret) -> Result<Vault, Problem> {
        let vault = Vault::open_with_secret(&self.home, secret)?;
        verify_unlock(&vault, &Vec::from_iter(&self.origins), answer)?;
        Ok(vault)
    }
}

impl UnlockHandle {
    pub async fn unlock(&self, passphrase: Passphrase) -> Result<SignInToken, Problem> {
        self.submit(Guess::Passphrase(passphrase)).await
    }

    pub async fn unlock_with_passkey(
        &self,
        signed: FinishCeremony<PublicKeyCredential>,
    ) -> Result<SignInToken, Problem> {
        let (answer, secret) = self.passkeys.finish(signed)?;
        self.submit(Guess::Passkey(answer.into(), secret.ok_or(Problem::TouchRejected)?)).await
    }

    async fn submit(&self, guess: Guess) -> Result<SignInToken, Problem> {
        let (reply, token) = oneshot::channel();
        self.guesses.send((guess, reply)).await.map_err(|_| Problem::Stopped)?;
        token.await.map_err(|_| Problem::Stopped)?
    }
}

impl PendingSignIn {
    pub async fn sign_in(self, node: &Node) {
        let token = node.sign_in_after_unlocking(self.passkey, self.wrong_passphrases).await;
        self.reply.send(token).ok();
    }

    pub fn refuse(self, problem: Problem) {
        self.reply.send(Err(problem)).ok();
    }
}
