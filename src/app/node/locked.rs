//! A node that waits for its passphrase. It has no key, so it links to nobody and decides nothing.

use drawbridge_api::page::SignInToken;
use drawbridge_model::{Limits, Problem, Timestamp};
use drawbridge_platform::Home;
use drawbridge_store::{Passphrase, Vault, VaultError};
use tokio::sync::{mpsc, oneshot};

use super::Node;
use super::blocking::blocking;
use super::sign_in::Attempts;

/// The page's end.
#[derive(Clone)]
pub struct UnlockHandle(mpsc::Sender<Guess>);

pub struct Lock {
    home: Home,
    attempts: Attempts,
    guesses: mpsc::Receiver<Guess>,
}

/// The person whose passphrase opened the vault, and who waits to be signed in.
pub struct Unlocker {
    reply: oneshot::Sender<Result<SignInToken, Problem>>,
    wrong_before: usize,
}

type Guess = (Passphrase, oneshot::Sender<Result<SignInToken, Problem>>);

impl Lock {
    pub fn new(home: Home, limits: &Limits) -> (Self, UnlockHandle) {
        let (sender, guesses) = mpsc::channel(1);
        (Self { home, attempts: Attempts::new(limits), guesses }, UnlockHandle(sender))
    }

    /// Takes guesses one at a time, under the same limit as signing in.
    pub async fn opened(mut self) -> Result<(Vault, Unlocker), Problem> {
        let mut wrong_before = 0;
        while let Some((passphrase, reply)) = self.guesses.recv().await {
            if let Err(problem) = self.attempts.check(Timestamp::now()) {
                reply.send(Err(problem)).ok();
                continue;
            }
            let home = self.home.clone();
            match blocking(move || Vault::open(&home, &passphrase)).await {
                Ok(vault) => return Ok((vault, Unlocker { reply, wrong_before })),
                Err(error) => {
                    if matches!(error, VaultError::WrongPassphrase) {
                        self.attempts.record(false, Timestamp::now());
                        wrong_before += 1;
                    }
                    reply.send(Err(error.into())).ok();
                }
            }
        }
        Err(Problem::Stopped)
    }
}

impl UnlockHandle {
    pub async fn unlock(&self, passphrase: Passphrase) -> Result<SignInToken, Problem> {
        let (reply, token) = oneshot::channel();
        self.0.send((passphrase, reply)).await.map_err(|_| Problem::Stopped)?;
        token.await.map_err(|_| Problem::Stopped)?
    }
}

impl Unlocker {
    pub async fn sign_in(self, node: &Node) {
        self.reply.send(Ok(node.sign_in_after_unlocking(self.wrong_before).await)).ok();
    }

    pub fn refuse(self, problem: Problem) {
        self.reply.send(Err(problem)).ok();
    }
}
