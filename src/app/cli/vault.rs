//! `backup`, `restore` and `rotate-identity`, which open the vault with the passphrase.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use drawbridge_exchange::{Exchange, Setup, account};
use drawbridge_model::{Name, PublicKey, Timestamp};
use drawbridge_platform::{Home, HomeLock, Profile, typed_path};
use drawbridge_store::backup::Backup;
use drawbridge_store::{Vault, backup};

use super::launch::login_name;
use super::process::protect_memory;
use super::{DEFAULT_PORT, passphrase, say};
use crate::control::start_command;

#[derive(Args)]
pub struct BackupOptions {
    /// The file to write [default: drawbridge-DATE.backup in this folder]
    file: Option<PathBuf>,
    #[command(flatten)]
    passphrase: passphrase::PassphraseSource,
}

#[derive(Args)]
pub struct RestoreOptions {
    /// The file that `drawbridge backup` wrote
    file: PathBuf,
    #[command(flatten)]
    passphrase: passphrase::PassphraseSource,
}

pub fn backup(home: &Home, options: BackupOptions) -> anyhow::Result<()> {
    protect_memory()?;
    ensure_set_up(home)?;
    let default_name = format!("drawbridge-{}.backup", &Timestamp::now().to_string()[..10]);
    let typed = options.file.unwrap_or(".".into());
    let path = std::path::absolute(typed_path::read(&typed)?)?;
    let is_folder =
        typed_path::unquoted(&typed.to_string_lossy()).ends_with(std::path::is_separator);
    let path = if is_folder || path.is_dir() { path.join(default_name) } else { path };
    let shown = path.display();
    ensure!(!path.exists(), "{shown} already exists. Name another file, or delete that one.");
    let cannot_write = || format!("Cannot write {shown}");
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path));
    let mut draft = draft.with_context(cannot_write)?;
    backup::write(&options.passphrase.open_vault(home)?, home, &mut draft)?;
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist_noclobber(&path).with_context(cannot_write)?;
    say!("Wrote {shown}, encrypted with your current passphrase.");
    say!(
        "It contains this computer's key, so keep it as safe as the computer. Received files are \
         not in it."
    );
    Ok(())
}

pub fn restore(home: &Home, options: RestoreOptions) -> anyhow::Result<()> {
    protect_memory()?;
    let backup = Backup::open(&typed_path::read(&options.file)?)?;
    let _lock = lock_stopped_home(home)?;
    ensure!(
        !home.vault().try_exists()?,
        "{} already contains a vault, so nothing was changed. Move that folder away, or name \
         another with --home.",
        home.path().display()
    );
    let key = options.passphrase.unlock(|passphrase| backup.unlock(passphrase))?;
    let staged = backup.unpack(&key, home)?;
    let vault = Vault::open_with(&staged.home, key)?;
    let public_key = vault.identity().public_key();
    let mut exchange = open_exchange(vault, &staged.home)?;
    exchange.transact(account::after_restore)?;
    let name = exchange.state().own_name().clone();
    drop(exchange);
    staged.move_to(home)?;
    save_profile(home, name.clone(), public_key)?;
    say!(
        "Restored {name}. Stop Drawbridge on the old computer permanently, because both now have \
         the same key."
    );
    say!("Now run: {}", start_command(home));
    say!(
        "It stays paused until you touch a passkey or use the recovery code. Check your rules \
         first."
    );
    Ok(())
}

pub fn rotate_identity(home: &Home, source: passphrase::PassphraseSource) -> anyhow::Result<()> {
    protect_memory()?;
    ensure_set_up(home)?;
    let _lock = lock_stopped_home(home)?;
    let exchange = open_exchange(source.open_vault(home)?, home)?;
    let (name, key) = (exchange.state().own_name().clone(), account::data_key(exchange.state()));
    let peers = account::rotate_identity(exchange)?;
    let public_key = Vault::open_with(home, key)?.identity().public_key();
    save_profile(home, name, public_key)?;
    say!("This computer's new key is {public_key}");
    match peers.iter().map(Name::as_str).collect::<Vec<_>>().join(", ").as_str() {
        "" => {
            say!("No computer was paired, so none must pair again. Earlier invites no longer work.")
        }
        names => say!(
            "These computers must pair again: {names}. They still trust the old key, so ask each \
             person to unpair it first."
        ),
    }
    say!("A relay must allow the new key. Earlier backups contain the old one.");
    Ok(())
}

/// Takes the data folder's lock, and fails if the node is running.
pub fn lock_stopped_home(home: &Home) -> anyhow::Result<HomeLock> {
    home.lock()?.context(
        "Drawbridge is running. Stop it first, with Ctrl-C in its window or `drawbridge service \
         remove`.",
    )
}

pub fn ensure_set_up(home: &Home) -> anyhow::Result<()> {
    let start = start_command(home);
    ensure!(
        home.vault().try_exists()?,
        "Drawbridge is not set up yet. First run: {start} --name NAME"
    );
    Ok(())
}

/// Opens the exchange with the person's own limits, since the defaults could shorten History.
fn open_exchange(vault: Vault, home: &Home) -> anyhow::Result<Exchange> {
    let setup =
        Setup { limits: home.settings()?.limits, ..Setup::unserved(home.clone(), login_name()) };
    Exchange::open(vault, setup, Timestamp::now())
}

fn save_profile(home: &Home, name: Name, public_key: PublicKey) -> std::io::Result<()> {
    let ports = home.profile().map(|profile| (profile.page_port, profile.link_port));
    let (page_port, link_port) = ports.unwrap_or((DEFAULT_PORT, DEFAULT_PORT));
    home.save_profile(&Profile { name, public_key, page_port, link_port })
}
