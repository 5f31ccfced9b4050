//! Opening the vault with a passkey instead of the passphrase.
//!
//! A passkey with WebAuthn's PRF extension gives the same secret for the same input. The input is
//! random and never leaves the page's own storage, because any page on `localhost` that knew it
//! could ask the passkey for the secret. The secret is the seed of a key pair, and the data key is
//! sealed to its public half. The secret itself is stored nowhere, not even in the vault:
//! otherwise, anyone who had opened an old copy of the vault could also unseal the new data key
//! after the passphrase is changed.

use drawbridge_model::{Bytes, Digest, Identity, PublicKey};
use drawbridge_platform::Home;
use serde::Deserialize;
use snow::Builder;
use zeroize::Zeroizing;

use super::store::Store;
use super::{DataKey, Vault, VaultError};

const PATTERN: &str = "Noise_N_25519_ChaChaPoly_SHA256";
const PURPOSE: &[u8] = b"drawbridge unlock";
/// The size of a sealed slot: an ephemeral key, the data key and a tag.
const SEALED_BYTES: usize = 32 + 32 + 16;

/// A random name for one browser's PRF input. It reveals nothing about that input.
pub type PrfInputId = Bytes<16>;

/// What a passkey's PRF extension gave at a touch.
#[derive(Clone, Deserialize)]
pub struct PasskeySecret {
    output: Zeroizing<Bytes<32>>,
    pub input_id: PrfInputId,
}

/// A passkey that may open the vault.
#[derive(Clone, PartialEq, Eq)]
pub struct UnlockKey {
    pub credential_id: Vec<u8>,
    pub public_key: PublicKey,
    /// Only the browser that has this input can get the matching secret.
    pub input_id: PrfInputId,
}

/// The data key, sealed to one passkey. It is stored outside the encrypted records.
pub(super) struct KeySlot {
    pub owner: UnlockKey,
    pub sealed: Vec<u8>,
}

impl PasskeySecret {
    pub fn public_key(&self) -> PublicKey {
        self.key_pair().public_key()
    }

    fn key_pair(&self) -> Identity {
        Identity::from_seed(&Zeroizing::new(Digest::keyed(&self.output.0, &[PURPOSE])))
    }
}

impl Vault {
    /// The passkeys that can open the vault. This works while the vault is locked.
    pub fn unlock_keys(home: &Home) -> Result<Vec<UnlockKey>, VaultError> {
        let slots = Store::open(&home.vault())?.key_slots()?;
        Ok(slots.into_iter().map(|slot| slot.owner).collect())
    }

    /// The same as [`Self::open`], with a passkey's secret instead of the passphrase.
    pub fn open_with_secret(home: &Home, secret: &PasskeySecret) -> Result<Self, VaultError> {
        let store = Store::open(&home.vault())?;
        let key = store.key_slots()?.iter().find_map(|slot| slot.open(secret));
        Self::unlocked(home, store, key.ok_or(VaultError::WrongPasskey)?)
    }
}

impl KeySlot {
    /// Seals the data key to a passkey. Returns `None` if its public key is not a valid one.
    pub fn seal(key: &DataKey, owner: UnlockKey) -> Option<Self> {
        let recipient = owner.public_key.to_x25519()?;
        let mut handshake =
            builder()?.remote_public_key(&recipient).ok()?.build_initiator().ok()?;
        let mut sealed = vec![0; SEALED_BYTES];
        handshake.write_message(key.as_bytes(), &mut sealed).ok()?;
        Some(Self { owner, sealed })
    }

    fn open(&self, secret: &PasskeySecret) -> Option<DataKey> {
        let private_key = secret.key_pair().x25519_secret();
        let builder = builder()?.local_private_key(&*private_key).ok()?;
        let mut key = Zeroizing::new([0; SEALED_BYTES]);
        let length = builder.build_responder().ok()?.read_message(&self.sealed, &mut *key).ok()?;
        DataKey::from_bytes(&key[..length])
    }
}

fn builder() -> Option<Builder<'static>> {
    Builder::new(PATTERN.parse().ok()?).prologue(PURPOSE).ok()
}
