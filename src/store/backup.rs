//! A backup: one encrypted file with the vault, the audit log and the settings. `docs/storage.md`
//! describes the format.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use chacha20poly1305::aead::{AeadInOut, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use drawbridge_model::Bytes;
use drawbridge_platform::{Home, create_private_folder};
use serde::{Deserialize, Serialize};

use super::{DataKey, Passphrase, Vault, VaultError, WrappedKey};

const MAGIC: &str = "drawbridge-backup ";
const FORMAT: &str = "1\n";
const MAX_HEADER_BYTES: u64 = 1024;
/// The size limit, which exists because a backup is encrypted in one piece, in memory.
const MAX_BACKUP_BYTES: u64 = 2_000_000_000;

/// A backup whose header has been read.
pub struct Backup {
    header: Header,
    header_bytes: Vec<u8>,
    rest: BufReader<File>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    key: WrappedKey,
    nonce: Bytes<24>,
}

/// A temporary data folder inside another's private folder. It is deleted on drop.
pub struct StagingHome {
    pub home: Home,
    _folder: tempfile::TempDir,
}

/// Writes a backup. The node may be running meanwhile.
pub fn write(vault: &Vault, home: &Home, mut output: impl Write) -> anyhow::Result<()> {
    let staged = StagingHome::inside(home)?;
    vault.store.copy_to(&staged.home.vault())?;
    let copy = Vault::open_with(&staged.home, vault.data_key())?;
    let (end, key) = (copy.head.chain.clone(), copy.wrapped_key()?);
    drop(copy);
    // The log is written before the vault, so it has at least the copy's lines.
    vault.audit.copy_to(&end, &staged.home.audit_log())?;
    home.settings()?;
    fs::copy(home.settings_file(), staged.home.settings_file())?;

    let mut archive = tar::Builder::new(Vec::new());
    for (name, path) in parts(&staged.home) {
        ensure!(
            archive.get_ref().len() as u64 + path.metadata()?.len() < MAX_BACKUP_BYTES,
            "The backup would be too large (limit: {}). Stop Drawbridge and copy its data folder instead.",
            drawbridge_model::Size(MAX_BACKUP_BYTES)
        );
        archive.append_path_with_name(path, name)?;
    }
    let mut content = archive.into_inner()?;
    let header = Header { key, nonce: Bytes::random() };
    let header_text = format!("{MAGIC}{FORMAT}{}\n", serde_json::to_string(&header)?);
    cipher(&vault.key)
        .encrypt_in_place(&XNonce::from(header.nonce.0), header_text.as_bytes(), &mut content)
        .expect("a backup is under 256 GiB");
    output.write_all(header_text.as_bytes())?;
    Ok(output.write_all(&content)?)
}

impl Backup {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path).with_context(|| format!("Cannot read {}", path.display()))?;
        let is_too_large = file.metadata()?.len() > 2 * MAX_BACKUP_BYTES;
        let mut rest = BufReader::new(file);
        let mut header_bytes = Vec::new();
        let mut start = rest.by_ref().take(MAX_HEADER_BYTES);
        let read = start.read_until(b'\n', &mut header_bytes);
        let first_line = read.with_context(|| format!("Cannot read {}", path.display()))?;
        match header_bytes.strip_prefix(MAGIC.as_bytes()) {
            Some(format) if format == FORMAT.as_bytes() && !is_too_large => {}
            Some(format) if format.ends_with(b"\r\n") || is_too_large => bail!(damaged()),
            Some(_) => bail!("That backup was made by a newer Drawbridge. Update Drawbridge."),
            None => bail!("{} is not a backup. `drawbridge backup` makes one.", path.display()),
        }
        start.read_until(b'\n', &mut header_bytes)?;
        let header = serde_json::from_slice(&header_bytes[first_line..]).map_err(|_| damaged())?;
        Ok(Self { header, header_bytes, rest })
    }

    pub fn unlock(&self, passphrase: &Passphrase) -> Result<DataKey, VaultError> {
        self.header.key.unlock(passphrase)
    }

    pub fn unpack(mut self, key: &DataKey, inside: &Home) -> anyhow::Result<StagingHome> {
        let mut content = Vec::new();
        self.rest.read_to_end(&mut content)?;
        cipher(key)
            .decrypt_in_place(&XNonce::from(self.header.nonce.0), &self.header_bytes, &mut content)
            .map_err(|_| damaged())?;
        let staged = StagingHome::inside(inside)?;
        for entry in tar::Archive::new(content.as_slice()).entries()? {
            let mut entry = entry?;
            let mut known = parts(&staged.home).into_iter();
            if let Some((_, path)) = known.find(|(name, _)| *entry.path_bytes() == *name.as_bytes())
            {
                let mut file = File::create(path)?;
                std::io::copy(&mut entry, &mut file)?;
                file.sync_all()?;
            }
        }
        Ok(staged)
    }
}

impl StagingHome {
    fn inside(home: &Home) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir_in(home.private())?;
        let home = Home::at(folder.path())?;
        create_private_folder(&home.private())?;
        Ok(Self { home, _folder: folder })
    }

    /// Moves the restored files into `home`. The vault must be closed, and `home` must have none.
    /// The vault is moved last, so that an interrupted restore can be repeated.
    pub fn move_to(self, home: &Home) -> anyhow::Result<()> {
        fs::rename(self.home.settings_file(), home.settings_file())?;
        super::audit::set_aside(&home.audit_log(), drawbridge_model::Timestamp::now())?;
        fs::rename(self.home.audit_log(), home.audit_log())?;
        // Otherwise, SQLite would replay another vault's journal into this one.
        for journal in ["db-wal", "db-shm"] {
            fs::remove_file(home.vault().with_extension(journal)).ok();
        }
        Ok(fs::rename(self.home.vault(), home.vault())?)
    }
}

fn parts(home: &Home) -> [(&'static str, std::path::PathBuf); 3] {
    [
        ("vault.db", home.vault()),
        ("audit.jsonl", home.audit_log()),
        ("settings.json", home.settings_file()),
    ]
}

fn cipher(key: &DataKey) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&key.for_backups().0.into())
}

fn damaged() -> anyhow::Error {
    anyhow!(
        "The backup is damaged: part of it is missing or changed. Copy it again, as a binary file."
    )
}
