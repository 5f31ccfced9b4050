//! The enrolled passkeys and the hash of the recovery code, as the vault keeps them.

use std::collections::BTreeMap;

use drawbridge_model::limits::{MAX_PASSKEY_NAME_CHARS, MAX_PASSKEYS};
use drawbridge_model::{Bytes, Digest, Problem, PublicKey, Timestamp};
use drawbridge_store::{PasskeySecret, PrfInputId, UnlockKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use webauthn_rs::prelude::Passkey;

use super::{EnrolmentAuthority, RecoveryCode};

/// The hash of a passkey's credential id.
pub type PasskeyId = Digest;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passkeys {
    /// The WebAuthn user handle. It is random, because otherwise two nodes on one computer would
    /// overwrite each other's passkey for `localhost`.
    pub(super) user_id: Bytes<16>,
    pub(super) keys: Vec<Passkey>,
    #[serde(default)]
    labels: BTreeMap<PasskeyId, PasskeyLabel>,
    #[serde(default)]
    recovery: Option<Digest>,
    /// The person has yet to say that they have stored the code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    recovery_unconfirmed: bool,
    /// For each passkey that can sign in: the public key that the vault's data key is sealed to,
    /// and the input that its secret came from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unlock_keys: BTreeMap<PasskeyId, (PublicKey, PrfInputId)>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PasskeyLabel {
    pub id: PasskeyId,
    pub name: PasskeyName,
    pub added: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct PasskeyName(String);

impl Passkeys {
    pub fn none() -> Self {
        Self {
            user_id: Bytes::random(),
            keys: Vec::new(),
            labels: BTreeMap::new(),
            recovery: None,
            recovery_unconfirmed: false,
            unlock_keys: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn labels(&self) -> Vec<PasskeyLabel> {
        self.keys.iter().map(|key| self.label(id_of(key))).collect()
    }

    pub fn has_recovery_code(&self) -> bool {
        self.recovery.is_some()
    }

    /// Makes a new recovery code. The earlier code stops working.
    pub fn renew_recovery_code(&mut self) -> RecoveryCode {
        let code = RecoveryCode::random();
        (self.recovery, self.recovery_unconfirmed) = (Some(code.digest()), true);
        code
    }

    pub fn is_recovery_code_unconfirmed(&self) -> bool {
        self.recovery_unconfirmed
    }

    pub fn confirm_recovery_code(&mut self, code: &RecoveryCode) -> Result<(), Problem> {
        self.check_authority(&EnrolmentAuthority::Recovery(code.digest()))?;
        self.recovery_unconfirmed = false;
        Ok(())
    }

    pub fn check_room(&self) -> Result<(), Problem> {
        (self.keys.len() < MAX_PASSKEYS).then_some(()).ok_or(Problem::TooManyPasskeys)
    }

    pub fn check_known(&self, id: PasskeyId) -> Result<(), Problem> {
        self.keys.iter().any(|key| id_of(key) == id).then_some(()).ok_or(Problem::UnknownPasskey)
    }

    pub fn check_removable(&self, id: PasskeyId) -> Result<(), Problem> {
        self.check_known(id)?;
        self.keys.iter().any(|key| id_of(key) != id).then_some(()).ok_or(Problem::LastPasskey)
    }

    pub fn rename(&mut self, id: PasskeyId, name: PasskeyName) {
        self.labels.insert(id, PasskeyLabel { name, ..self.label(id) });
    }

    pub fn remove(&mut self, id: PasskeyId) {
        self.keys.retain(|key| id_of(key) != id);
        self.labels.remove(&id);
        self.unlock_keys.remove(&id);
    }

    /// The passkeys that can sign in and open the vault.
    pub(crate) fn unlocking(&self) -> impl Iterator<Item = PasskeyId> {
        self.unlock_keys.keys().copied()
    }

    pub(crate) fn unlock_keys(&self) -> Vec<UnlockKey> {
        let unlock_key = |key: &Passkey| {
            let &(public_key, input_id) = self.unlock_keys.get(&id_of(key))?;
            Some(UnlockKey { credential_id: key.cred_id().to_vec(), public_key, input_id })
        };
        self.keys.iter().filter_map(unlock_key).collect()
    }

    /// Lets the passkey unlock the vault with this secret. The caller has verified the passkey's
    /// signature that came with the secret. Each browser gets a different secret, and only the
    /// latest one unlocks.
    pub(crate) fn allow_unlocking(&mut self, id: PasskeyId, secret: &PasskeySecret) {
        self.unlock_keys.insert(id, (secret.public_key(), secret.input_id));
    }

    pub(crate) fn forget_unlock_keys(&mut self) {
        self.unlock_keys.clear();
    }

    pub(super) fn check_authority(&self, authority: &EnrolmentAuthority) -> Result<(), Problem> {
        match authority {
            EnrolmentAuthority::First if !self.is_empty() => Err(Problem::PasskeyExists),
            EnrolmentAuthority::Recovery(code) if self.recovery != Some(*code) => {
                Err(Problem::WrongRecoveryCode)
            }
            EnrolmentAuthority::Touch(_) => self.check_room(),
            EnrolmentAuthority::First | EnrolmentAuthority::Recovery(_) => Ok(()),
        }
    }

    pub(super) fn enrol(&mut self, key: Passkey, authority: &EnrolmentAuthority, now: Timestamp) {
        let id = id_of(&key);
        if matches!(authority, EnrolmentAuthority::Recovery(_)) {
            (self.keys, self.labels, self.recovery, self.unlock_keys) = Default::default();
        }
        self.remove(id);
        self.keys.push(key);
        self.labels.insert(id, PasskeyLabel { added: Some(now), ..self.label(id) });
        if let EnrolmentAuthority::Touch(name) = authority {
            self.rename(id, name.clone());
        }
    }

    pub(super) fn label(&self, id: PasskeyId) -> PasskeyLabel {
        let unnamed =
            || PasskeyLabel { id, name: PasskeyName("First passkey".to_owned()), added: None };
        self.labels.get(&id).cloned().unwrap_or_else(unnamed)
    }
}

impl TryFrom<String> for PasskeyName {
    type Error = Problem;

    fn try_from(typed: String) -> Result<Self, Problem> {
        let name = typed.trim();
        let fits = (1..=MAX_PASSKEY_NAME_CHARS).contains(&name.chars().count())
            && !name.contains(char::is_control);
        fits.then(|| Self(name.to_owned())).ok_or(Problem::BadPasskeyName)
    }
}

pub(super) fn id_of(key: &Passkey) -> PasskeyId {
    Digest::of(key.cred_id())
}
