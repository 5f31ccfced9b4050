//! Reads the passphrase from the terminal or from standard input.

use std::io::{BufRead, IsTerminal, Read};

use anyhow::{Context, bail, ensure};
use clap::Args;
use drawbridge_model::limits::MAX_PASSPHRASE_BYTES;
use drawbridge_platform::Home;
use drawbridge_store::{Passphrase, Vault, VaultError};
use zeroize::Zeroizing;

use super::say;

#[derive(Args, Clone, Copy)]
pub struct PassphraseSource {
    /// Read the passphrase as one line of standard input, not from the terminal
    #[arg(long)]
    passphrase_stdin: bool,
}

const TRIES_AT_A_TERMINAL: usize = 3;

impl PassphraseSource {
    /// Creates the vault under a new passphrase. At a terminal it asks twice, because a mistyped
    /// passphrase could never open the vault again.
    pub fn create_vault(self, home: &Home) -> anyhow::Result<Vault> {
        if !self.passphrase_stdin && std::io::stdin().is_terminal() {
            say!(
                "Choose a passphrase. It encrypts this computer's keys and messages, and cannot be"
            );
            say!("recovered. Keep it from your agent.");
        }
        for _ in 0..TRIES_AT_A_TERMINAL {
            let passphrase = self.read("New passphrase: ")?;
            let fault = if let Err(problem) = passphrase.check() {
                problem.to_string()
            } else if !self.passphrase_stdin && passphrase != self.read("The same again: ")? {
                "The two did not match.".to_owned()
            } else {
                return Ok(Vault::create(home, drawbridge_store::NewKey::under(&passphrase))?);
            };
            ensure!(!self.passphrase_stdin, "{fault} Nothing was set up; try again.");
            say!("{fault}");
        }
        bail!("No passphrase was set. Run the command again.")
    }

    pub fn open_vault(self, home: &Home) -> anyhow::Result<Vault> {
        self.unlock(|passphrase| Vault::open(home, passphrase))
    }

    /// Reads the passphrase and calls `open` with it. At a terminal, a wrong one can be retyped.
    pub fn unlock<T>(
        self,
        open: impl Fn(&Passphrase) -> Result<T, VaultError>,
    ) -> anyhow::Result<T> {
        let mut tries = if self.passphrase_stdin { 1 } else { TRIES_AT_A_TERMINAL };
        loop {
            tries -= 1;
            match open(&self.read("Passphrase: ")?) {
                Err(wrong @ VaultError::WrongPassphrase) if tries > 0 => say!("{wrong}"),
                opened => return Ok(opened?),
            }
        }
    }

    fn read(self, prompt: &str) -> anyhow::Result<Passphrase> {
        let mut typed = Zeroizing::new(String::with_capacity(MAX_PASSPHRASE_BYTES));
        if self.passphrase_stdin {
            let mut input = std::io::stdin().lock().take(2 * MAX_PASSPHRASE_BYTES as u64);
            let read = input.read_line(&mut typed).context("Cannot read the passphrase")?;
            ensure!(read > 0, "Standard input was empty. Give the passphrase there, as one line.");
        } else {
            ensure!(
                std::io::stdin().is_terminal(),
                "This needs the passphrase, and there is no terminal to type it in. The person \
                 must run it in a terminal of their own; a script of theirs can use \
                 --passphrase-stdin."
            );
            *typed = rpassword::prompt_password(prompt).context("Cannot read the passphrase")?;
        }
        // PowerShell puts a byte order mark before what it pipes.
        let line = typed.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        ensure!(
            line.len() <= MAX_PASSPHRASE_BYTES,
            "The passphrase is too long (limit: {} KiB). Use a shorter one.",
            MAX_PASSPHRASE_BYTES / 1024
        );
        Ok(Passphrase::new(line))
    }
}
