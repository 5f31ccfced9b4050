//! The vault: an encrypted database, and an audit log whose last line is recorded in it.

mod audit;
pub mod backup;
mod load;
mod seal;
pub mod search;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod unlock;

pub use audit::{AuditCheck, AuditEvent, AuditReport};
use audit::{AuditLog, ChainEnd};
use drawbridge_model::{Bytes, Digest, Identity, Problem, Timestamp};
use drawbridge_platform::{Home, commit_priority};
use load::loaded;
pub use load::{FromVault, Load};
use seal::Sealer;
pub use seal::{DataKey, NewKey, Passphrase, WrappedKey};
use serde::{Deserialize, Serialize};
pub use store::Cursor;
use store::{Changes, Store};
pub use table::{Batch, Durable, Rekey, Row, Table};
use unlock::KeySlot;
pub use unlock::{PasskeySecret, PrfInputId, UnlockKey};
use zeroize::Zeroizing;

/// The table whose one record holds everything that decides what is allowed, such as passkeys,
/// peers and rules.
pub const AUTHORITY: &str = "authority";
/// The id of the record in a table that has only one.
pub const ONLY: &str = "only";
const SECRETS: &str = "secrets";
const HEAD: &str = "head";

pub struct Vault {
    store: Store,
    key: DataKey,
    sealer: Sealer,
    audit: AuditLog,
    head: VaultHead,
    secrets: Secrets,
}

/// How much to read at once. Reading stops after the record that exceeds `bytes`.
#[derive(Clone, Copy)]
pub struct ReadLimit {
    pub records: usize,
    pub bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("That is not the passphrase. Nothing was changed; try again.")]
    WrongPassphrase,
    #[error("That passkey does not open the vault. Sign in with the passphrase.")]
    WrongPasskey,
    #[error(
        "The vault is damaged: {0}. Nothing was overwritten. Restore the data folder from a backup."
    )]
    Damaged(String),
    #[error("The vault was written by a newer Drawbridge. Update Drawbridge.")]
    NewerFormat,
    #[error(
        "The vault is missing or older than audit.jsonl, so an earlier copy may have been put \
         back. Restore both from one backup. To continue anyway, move audit.jsonl out of the data \
         folder. Then check your computers and rules on the page, and start a new log there."
    )]
    BehindAuditLog,
    #[error("The vault cannot be read or written: {0}. Check the free space and permissions.")]
    Database(rusqlite::Error),
    #[error(
        "The data folder cannot be read or written: {0}. Check the free space and permissions."
    )]
    Io(#[from] std::io::Error),
}

/// Ties the end of the audit log to the current authority record.
#[derive(Clone, Default, Serialize, Deserialize)]
struct VaultHead {
    chain: ChainEnd,
    authority: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Secrets {
    identity_seed: Zeroizing<Bytes<32>>,
    audit_key: Zeroizing<Bytes<32>>,
}

impl Vault {
    /// Creates a vault with a new identity, atomically.
    pub fn create(home: &Home, key: NewKey) -> Result<Self, VaultError> {
        if home.audit_log().metadata().is_ok_and(|log| log.len() > 0) {
            return Err(VaultError::BehindAuditLog);
        }
        let NewKey { key, wrapped } = key;
        let random = || Zeroizing::new(Bytes::random());
        let mut batch = Batch::default();
        batch.put(SECRETS, ONLY, &Secrets { identity_seed: random(), audit_key: random() });
        batch.put(HEAD, ONLY, &VaultHead::default());
        Store::create(&home.vault(), &wrapped, &batch.seal(&key.sealer()))?;
        Self::open_with(home, key)
    }

    /// Reads the vault and changes nothing. Call [`Self::recover`] before the first commit.
    pub fn open(home: &Home, passphrase: &Passphrase) -> Result<Self, VaultError> {
        let store = Store::open(&home.vault())?;
        let key = store.wrapped_key()?.unlock(passphrase)?;
        Self::unlocked(home, store, key)
    }

    /// The same as [`Self::open`], with the data key instead of the passphrase.
    pub fn open_with(home: &Home, key: DataKey) -> Result<Self, VaultError> {
        Self::unlocked(home, Store::open(&home.vault())?, key)
    }

    fn unlocked(home: &Home, store: Store, key: DataKey) -> Result<Self, VaultError> {
        let sealer = key.sealer();
        let required = |table| {
            let missing = || VaultError::Damaged(format!("the {table} record is missing"));
            store.get(table, ONLY)?.ok_or_else(missing)
        };
        let secrets: Secrets = sealer.open(SECRETS, ONLY, &required(SECRETS)?)?;
        let head: VaultHead = sealer.open(HEAD, ONLY, &required(HEAD)?)?;
        if store.get(AUTHORITY, ONLY)?.map(|sealed| Digest::of(&sealed)) != head.authority {
            let cause = "the record of passkeys, peers and rules is not the latest one";
            return Err(VaultError::Damaged(cause.to_owned()));
        }
        let audit = AuditLog::new(home.audit_log(), secrets.audit_key.clone());
        Ok(Self { store, key, sealer, audit, head, secrets })
    }

    /// Refuses a damaged vault, removes log lines whose commit was interrupted by a crash, and
    /// reports on the rest of the log.
    pub fn recover(&mut self) -> Result<AuditReport, VaultError> {
        self.store.check_pages()?;
        self.audit.recover(&self.head.chain)
    }

    /// Prepares a check of the log as it is now, which can be run later.
    pub fn audit_check(&self) -> Result<AuditCheck, VaultError> {
        Ok(self.audit.check(&self.head.chain)?)
    }

    pub fn identity(&self) -> Identity {
        Identity::from_seed(&self.secrets.identity_seed)
    }

    pub fn wrapped_key(&self) -> Result<WrappedKey, VaultError> {
        self.store.wrapped_key()
    }

    pub fn data_key(&self) -> DataKey {
        self.key.clone()
    }

    pub fn get<T: Load>(&self, table: &str, id: &str) -> Result<Option<T>, VaultError> {
        let sealed = self.store.get(table, id)?;
        sealed.map(|sealed| self.sealer.open(table, id, &sealed).map(loaded)).transpose()
    }

    /// Up to `limit` records from these tables, most recently added first.
    pub fn newest<T: Load>(
        &self,
        tables: &[&str],
        offset: usize,
        limit: usize,
    ) -> Result<Vec<T>, VaultError> {
        let all = ReadLimit { records: limit, bytes: usize::MAX };
        let (records, _) = self.newest_filtered(tables, Cursor::at(offset), all, |_| true)?;
        Ok(records.into_iter().flatten().collect())
    }

    /// Like [`Self::newest`], but also returns a cursor for the next records. A record whose JSON
    /// fails `should_parse` is returned as `None`.
    pub fn newest_filtered<T: Load>(
        &self,
        tables: &[&str],
        from: Cursor,
        limit: ReadLimit,
        should_parse: impl Fn(&[u8]) -> bool,
    ) -> Result<(Vec<Option<T>>, Cursor), VaultError> {
        let mut records = Vec::new();
        let mut bytes = 0;
        let next = self.store.newest(tables, (from, limit.records), |table, id, sealed| {
            let json = self.sealer.open_json(table, id, sealed)?;
            records.push(should_parse(&json).then(|| seal::parse(&json).map(loaded)).transpose()?);
            bytes += json.len();
            Ok(bytes < limit.bytes)
        })?;
        Ok((records, next))
    }

    /// Commits the batch atomically and durably.
    pub fn commit(&mut self, batch: Batch, now: Timestamp) -> Result<(), VaultError> {
        let authority_before = self.head.authority;
        commit_priority::with_priority(|| self.write(batch, now))?;
        if self.head.authority != authority_before {
            // A vault that is one commit behind the log looks like a crash. After this second
            // commit, any copy from before the change is two behind, which `recover` refuses.
            let mut confirmation = Batch::default();
            confirmation.log(AuditEvent::new("authority_stored"));
            if let Err(error) = self.write(confirmation, now) {
                tracing::warn!("{error}");
            }
        }
        Ok(())
    }

    /// Writes the batch's events to the log, and then its records to the vault. Given that order, a
    /// log that is shorter than the vault expects must have been truncated.
    fn write(&mut self, mut batch: Batch, now: Timestamp) -> Result<(), VaultError> {
        let mut secrets = self.secrets.clone();
        if matches!(batch.rekey, Some(Rekey::Identity)) {
            secrets.identity_seed = Zeroizing::new(Bytes::random());
            batch.put(SECRETS, ONLY, &secrets);
        }
        let new_key = match &batch.rekey {
            Some(Rekey::DataKey(new)) => Some((new, new.key.sealer())),
            Some(Rekey::Identity) | None => None,
        };
        let sealer = new_key.as_ref().map_or(&self.sealer, |(_, sealer)| sealer);
        let reseal = |table: &str, id: &str, sealed: &[u8]| {
            Ok(sealer.seal(table, id, &self.sealer.open_json(table, id, sealed)?))
        };
        let mut changes = batch.seal(sealer);
        // The head contains the hash of the encrypted authority record, so that record is
        // re-encrypted here rather than with all the others.
        if new_key.is_some()
            && changes.digest_of(AUTHORITY).is_none()
            && let Some(sealed) = self.store.get(AUTHORITY, ONLY)?
        {
            changes.put(AUTHORITY, ONLY, reseal(AUTHORITY, ONLY, &sealed)?);
        }
        let has_removed_slot = self.update_key_slots(&batch, &mut changes)?;
        let mut head = self.head.clone();
        head.authority = changes.digest_of(AUTHORITY).or(head.authority);
        if batch.restarts_log {
            self.audit.set_aside(now)?;
            head.chain = ChainEnd::default();
        }
        let lines = self.audit.append(&mut head.chain, batch.events(), now)?;
        if lines.is_some() || head.authority != self.head.authority {
            let plain = serde_json::to_vec(&head).expect("the head serialises");
            changes.put(HEAD, ONLY, sealer.seal(HEAD, ONLY, &plain));
        }
        match &new_key {
            Some((new, _)) => self.store.apply_with_new_key(&new.wrapped, reseal, &changes)?,
            None => self.store.apply(&changes)?,
        }
        if let Some(lines) = lines {
            lines.keep();
        }
        if batch.rekey.is_some() || has_removed_slot {
            self.store.purge_old_pages();
        }
        if let Some((new, sealer)) = new_key {
            (self.key, self.sealer) = (new.key.clone(), sealer);
        }
        self.head = head;
        self.secrets = secrets;
        Ok(())
    }

    /// Seals the data key to the batch's passkeys. Returns whether a passkey loses its slot.
    fn update_key_slots(&self, batch: &Batch, changes: &mut Changes) -> Result<bool, VaultError> {
        let (key, is_new_key) = match &batch.rekey {
            Some(Rekey::DataKey(new)) => (&new.key, true),
            Some(Rekey::Identity) | None => (&self.key, false),
        };
        if batch.unlock_keys.is_none() && !is_new_key {
            return Ok(false);
        }
        // Any program can write to the slots, so only the batch decides which passkeys get the key.
        let wanted = batch.unlock_keys.clone().unwrap_or_default();
        let stored: Vec<_> = self.store.key_slots()?.into_iter().map(|slot| slot.owner).collect();
        let has_removed_slot = stored.iter().any(|owner| !wanted.contains(owner));
        if !stored.is_empty() || !wanted.is_empty() {
            let slots = wanted.into_iter().filter_map(|owner| KeySlot::seal(key, owner));
            changes.key_slots = Some(slots.collect());
        }
        Ok(has_removed_slot)
    }
}

impl From<VaultError> for Problem {
    fn from(error: VaultError) -> Self {
        match error {
            VaultError::WrongPassphrase => Self::WrongPassphrase,
            VaultError::WrongPasskey => Self::TouchRejected,
            other => Self::Storage(other.to_string()),
        }
    }
}
