//! In-memory tables whose changes are either committed to disk or rolled back.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;
use zeroize::Zeroizing;

use super::seal::Sealer;
use super::store::{Change, Changes};
use super::{AuditEvent, NewKey, UnlockKey, Vault, VaultError};

pub trait Row: Clone + Serialize {
    type Key: Ord + Copy + Display;
    const TABLE: &'static str;

    fn key(&self) -> Self::Key;
}

/// State whose changes since the last commit can be written out or undone.
pub trait Durable {
    /// Adds the changes to the batch that is about to be committed.
    fn stage(&self, batch: &mut Batch);
    /// Keeps the changes if they were committed, and undoes them if not.
    fn finish_commit(&mut self, committed: bool);
}

pub struct Table<R: Row> {
    rows: BTreeMap<R::Key, R>,
    /// What each changed key held at the last commit.
    undo: BTreeMap<R::Key, Option<R>>,
}

/// Record changes and audit events that are committed together.
#[derive(Default)]
pub struct Batch {
    changes: Vec<Change<Zeroizing<Vec<u8>>>>,
    events: Vec<AuditEvent>,
    pub(super) restarts_log: bool,
    pub(super) rekey: Option<Rekey>,
    pub(super) unlock_keys: Option<Vec<UnlockKey>>,
}

/// A key that a commit replaces.
#[derive(Clone)]
pub enum Rekey {
    /// Replaces the data key. Every record is re-encrypted, so that the old passphrase opens only
    /// old copies.
    DataKey(NewKey),
    Identity,
}

impl<R: Row> Table<R> {
    pub fn load(vault: &Vault) -> Result<Self, VaultError>
    where
        R: crate::Load,
    {
        Ok(Self::of_stored_rows(vault.newest(&[R::TABLE], 0, usize::MAX)?))
    }

    /// Builds a table from rows that the caller has read from the vault.
    pub fn of_stored_rows(rows: Vec<R>) -> Self {
        let rows = rows.into_iter().map(|row| (row.key(), row)).collect();
        Self { rows, undo: BTreeMap::new() }
    }

    pub fn get(&self, key: R::Key) -> Option<&R> {
        self.rows.get(&key)
    }

    /// Whether a row has changed since the last commit.
    pub fn has_changes(&self) -> bool {
        !self.undo.is_empty()
    }

    /// Iterates over the rows in key order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &R> {
        self.rows.values()
    }

    pub fn keys_where(&self, wanted: impl Fn(&R) -> bool) -> Vec<R::Key> {
        self.iter().filter(|row| wanted(row)).map(Row::key).collect()
    }

    pub fn get_mut(&mut self, key: R::Key) -> Option<&mut R> {
        let row = self.rows.get_mut(&key)?;
        self.undo.entry(key).or_insert_with(|| Some(row.clone()));
        Some(row)
    }

    pub fn insert(&mut self, row: R) {
        let key = row.key();
        let before = self.rows.insert(key, row);
        self.undo.entry(key).or_insert(before);
    }

    pub fn remove(&mut self, key: R::Key) -> Option<R> {
        let row = self.rows.remove(&key)?;
        self.undo.entry(key).or_insert_with(|| Some(row.clone()));
        Some(row)
    }
}

impl<R: Row> Durable for Table<R> {
    fn stage(&self, batch: &mut Batch) {
        for key in self.undo.keys() {
            match self.rows.get(key) {
                Some(row) => _ = batch.put(R::TABLE, key, row),
                None => batch.changes.push(Change::Delete { table: R::TABLE, id: key.to_string() }),
            }
        }
    }

    fn finish_commit(&mut self, committed: bool) {
        let undo = std::mem::take(&mut self.undo);
        if committed {
            return;
        }
        for (key, before) in undo {
            match before {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
    }
}

impl Batch {
    /// Returns the record's size in bytes.
    pub fn put(&mut self, table: &'static str, id: impl Display, record: &impl Serialize) -> usize {
        let content = Zeroizing::new(serde_json::to_vec(record).expect("records serialise"));
        let bytes = content.len();
        self.changes.push(Change::Put { table, id: id.to_string(), content });
        bytes
    }

    /// Deletes all but the table's newest `count` records.
    pub fn keep_newest(&mut self, table: &'static str, count: usize) {
        self.changes.push(Change::KeepNewest { table, count });
    }

    /// Deletes the table's oldest records, until the rest fit in `bytes`.
    pub fn keep_bytes(&mut self, table: &'static str, bytes: usize) {
        self.changes.push(Change::KeepBytes { table, bytes });
    }

    /// Sets the audit log aside, so that this batch's events begin a new one.
    pub fn restart_log(&mut self) {
        self.restarts_log = true;
    }

    pub fn rekey(&mut self, rekey: Rekey) {
        self.rekey = Some(rekey);
    }

    /// From this commit on, exactly these passkeys open the vault.
    pub fn set_unlock_keys(&mut self, keys: Vec<UnlockKey>) {
        self.unlock_keys = Some(keys);
    }

    pub fn log(&mut self, event: AuditEvent) {
        self.events.push(event);
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.events.is_empty()
    }

    pub(super) fn events(&self) -> &[AuditEvent] {
        &self.events
    }

    pub(super) fn seal(&self, sealer: &Sealer) -> Changes {
        let sealed = self.changes.iter().map(|change| match *change {
            Change::Put { table, ref id, ref content } => {
                Change::Put { table, id: id.clone(), content: sealer.seal(table, id, content) }
            }
            Change::Delete { table, ref id } => Change::Delete { table, id: id.clone() },
            Change::KeepBytes { table, bytes } => Change::KeepBytes { table, bytes },
            Change::KeepNewest { table, count } => Change::KeepNewest { table, count },
        });
        Changes { records: sealed.collect(), key_slots: None }
    }
}
