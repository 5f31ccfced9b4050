//! The vault's keys, and the encryption of its records.

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use drawbridge_model::limits::{MAX_PASSPHRASE_BYTES, MIN_PASSPHRASE_CHARS};
use drawbridge_model::{Bytes, Digest, Problem};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::VaultError;

/// A passphrase, normalised so that it matches however a keyboard composed its accents.
#[derive(PartialEq, Eq)]
pub struct Passphrase(Zeroizing<String>);

/// The vault's data key, sealed under the passphrase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrappedKey {
    salt: Bytes<16>,
    sealed: Bytes<{ NONCE_BYTES + 32 + TAG_BYTES }>,
}

/// The key that opens the vault without the passphrase. A process hands it only to the process that
/// replaces it.
#[derive(Clone, Serialize, Deserialize)]
pub struct DataKey(Zeroizing<Bytes<32>>);

/// A fresh data key for the vault, and the same sealed under a new passphrase.
#[derive(Clone)]
pub struct NewKey {
    pub(super) key: DataKey,
    pub(super) wrapped: WrappedKey,
}

/// Seals each record with AES-256-GCM, bound to its table and id.
pub(super) struct Sealer(Aes256Gcm);

const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;
/// The cost of scrypt. It is low in unit tests, which make hundreds of vaults. Tests of the binary
/// pay the real cost.
const SCRYPT_LOG_N: u8 = if cfg!(test) { 4 } else { 17 };

impl Passphrase {
    pub fn new(typed: &str) -> Self {
        Self(Zeroizing::new(typed.nfkc().collect()))
    }

    /// Checks the length of a new passphrase.
    pub fn check(&self) -> Result<(), Problem> {
        let fits =
            self.0.chars().count() >= MIN_PASSPHRASE_CHARS && self.0.len() <= MAX_PASSPHRASE_BYTES;
        fits.then_some(()).ok_or(Problem::BadPassphrase)
    }

    fn derive_key(&self, salt: &Bytes<16>) -> Sealer {
        let params = scrypt::Params::new(SCRYPT_LOG_N, 8, 1).expect("the parameters are valid");
        let mut key = Zeroizing::new([0; 32]);
        scrypt::scrypt(self.0.as_bytes(), &salt.0, &params, &mut *key).expect("32 bytes are valid");
        Sealer::new(&*key)
    }
}

impl WrappedKey {
    /// Decrypts the data key. This takes a few hundred milliseconds and 128 MiB, by design.
    pub fn unlock(&self, passphrase: &Passphrase) -> Result<DataKey, VaultError> {
        let key = passphrase.derive_key(&self.salt).open_bytes("key", "data", &self.sealed.0);
        key.and_then(|key| DataKey::from_bytes(&key)).ok_or(VaultError::WrongPassphrase)
    }
}

impl NewKey {
    /// Generates a data key and seals it under the passphrase. This is as slow as unlocking.
    pub fn under(passphrase: &Passphrase) -> Self {
        let key = DataKey(Zeroizing::new(Bytes::random()));
        Self { wrapped: key.wrap(passphrase), key }
    }
}

impl std::fmt::Debug for NewKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("NewKey")
    }
}

impl DataKey {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(Zeroizing::new(Bytes(bytes.try_into().ok()?))))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn wrap(&self, passphrase: &Passphrase) -> WrappedKey {
        let salt = Bytes::random();
        let sealed = passphrase.derive_key(&salt).seal("key", "data", &self.0.0);
        WrappedKey {
            salt,
            sealed: Bytes(sealed.try_into().expect("a sealed key has a fixed length")),
        }
    }

    pub(super) fn sealer(&self) -> Sealer {
        Sealer::new(&self.0.0)
    }

    pub(super) fn for_backups(&self) -> Zeroizing<Digest> {
        Zeroizing::new(Digest::keyed(&self.0.0, &[b"drawbridge backup"]))
    }
}

impl Sealer {
    fn new(key: &[u8]) -> Self {
        Self(Aes256Gcm::new_from_slice(key).expect("keys are 32 bytes"))
    }

    pub fn seal(&self, table: &str, id: &str, plain: &[u8]) -> Vec<u8> {
        let nonce = Bytes::<NONCE_BYTES>::random().0;
        let payload = Payload { msg: plain, aad: &associated_data(table, id) };
        let sealed =
            self.0.encrypt(&Nonce::from(nonce), payload).expect("records are under 64 GiB");
        [&nonce[..], &sealed].concat()
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        table: &str,
        id: &str,
        sealed: &[u8],
    ) -> Result<T, VaultError> {
        parse(&self.open_json(table, id, sealed)?)
    }

    pub fn open_json(
        &self,
        table: &str,
        id: &str,
        sealed: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, VaultError> {
        let damaged = || VaultError::Damaged(format!("a record in {table} does not open"));
        self.open_bytes(table, id, sealed).ok_or_else(damaged)
    }

    fn open_bytes(&self, table: &str, id: &str, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload { msg, aad: &associated_data(table, id) };
        self.0.decrypt(&Nonce::from(*nonce), payload).ok().map(Zeroizing::new)
    }
}

/// Parses a decrypted record. A record that decrypts is authentic, so if it does not parse, another
/// version must have written it.
pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, VaultError> {
    serde_json::from_slice(json).map_err(|_| VaultError::NewerFormat)
}

fn associated_data(table: &str, id: &str) -> Vec<u8> {
    [table, "/", id].concat().into_bytes()
}
