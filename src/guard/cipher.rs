//! Encrypts the guard's copies of files, any of which may hold a secret.
//!
//! The hook has no passphrase, so the key is in a file. That file is in Drawbridge's private
//! folder, which is never shared, which no run can see, and which the guard keeps agents from
//! reading.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use drawbridge_model::Bytes;
use drawbridge_platform::{create_private_folder, read_regular};
use zeroize::Zeroizing;

/// Holds the path of the key file, which is created on first use.
#[derive(Clone)]
pub struct FileCipher(pub PathBuf);

const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;
/// How many bytes encryption adds: the nonce and the authentication tag.
pub const OVERHEAD_BYTES: u64 = NONCE_BYTES as u64 + 16;

impl FileCipher {
    pub fn encrypt(&self, content: &[u8]) -> io::Result<Vec<u8>> {
        if !self.0.exists() {
            self.make_key()?;
        }
        let nonce = Bytes::<NONCE_BYTES>::random().0;
        let encrypted = self.load_key()?.encrypt(&XNonce::from(nonce), content);
        Ok([&nonce[..], &encrypted.map_err(|_| ErrorKind::FileTooLarge)?].concat())
    }

    /// Returns `None` if the data is damaged, or the key is gone.
    pub fn decrypt(&self, encrypted: &[u8]) -> Option<Vec<u8>> {
        let (nonce, encrypted) = encrypted.split_first_chunk::<NONCE_BYTES>()?;
        self.load_key().ok()?.decrypt(&XNonce::from(*nonce), encrypted).ok()
    }

    fn load_key(&self) -> io::Result<XChaCha20Poly1305> {
        let key = Zeroizing::new(read_regular(&self.0, KEY_BYTES as u64)?);
        XChaCha20Poly1305::new_from_slice(&key)
            .map_err(|_| io::Error::other(format!("{} is damaged; delete it", self.0.display())))
    }

    /// Creates the key file. If several hooks do this at once, the first key to be saved is kept.
    fn make_key(&self) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(Path::new("."));
        create_private_folder(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&Zeroizing::new(Bytes::<KEY_BYTES>::random()).0)?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(&self.0) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => Ok(()),
        }
    }
}
