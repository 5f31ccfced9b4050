//! A table of decisions, with one search index for each computer. The indexes reflect only
//! committed changes.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use drawbridge_model::{PublicKey, RecordedDecision};

use super::index::Index;
use crate::{Batch, Durable, Row, Table, Vault, VaultError};

pub trait IndexedRow: Row<Key: Hash> + crate::Load {
    /// The peer whose decision this is, or `None` for this computer.
    fn owner(&self) -> Option<PublicKey>;
    fn recorded(&self) -> &RecordedDecision;
}

pub struct IndexedTable<R: IndexedRow> {
    rows: Table<R>,
    indexes: HashMap<Option<PublicKey>, Index<R::Key>>,
    changed: Vec<(Option<PublicKey>, R::Key)>,
}

/// How many decisions one computer has, and their size, as of the last commit.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub count: usize,
    pub bytes: usize,
}

impl<R: IndexedRow> IndexedTable<R> {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        let rows = Table::<R>::load(vault)?;
        let owners: HashSet<_> = rows.iter().map(R::owner).collect();
        let mut table = Self { rows, indexes: HashMap::new(), changed: Vec::new() };
        owners.into_iter().for_each(|owner| table.rebuild(owner));
        Ok(table)
    }

    pub fn get(&self, key: R::Key) -> Option<&R> {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.rows.iter()
    }

    pub fn insert(&mut self, row: R) {
        self.changed.push((row.owner(), row.key()));
        self.rows.insert(row);
    }

    pub fn remove(&mut self, key: R::Key) -> Option<R> {
        let row = self.rows.remove(key)?;
        self.changed.push((row.owner(), key));
        Some(row)
    }

    pub fn remove_all_of(&mut self, owner: PublicKey) {
        for key in self.rows.keys_where(|row| row.owner() == Some(owner)) {
            self.remove(key);
        }
    }

    pub fn usage(&self, owner: Option<PublicKey>) -> Usage {
        self.indexes.get(&owner).map(Index::usage).unwrap_or_default()
    }

    pub fn total_bytes(&self) -> usize {
        self.indexes.values().map(|index| index.usage().bytes).sum()
    }

    /// Returns the best matches first.
    pub fn search(&self, owner: Option<PublicKey>, query: &str) -> impl Iterator<Item = &R> {
        self.ranked(owner, query, |_| true)
    }

    /// Searches this computer's decisions as if only the `allowed` ones existed.
    pub fn search_among(
        &self,
        query: &str,
        allowed: impl Fn(&R) -> bool,
    ) -> impl Iterator<Item = &R> {
        self.ranked(None, query, move |key| self.rows.get(key).is_some_and(&allowed))
    }

    fn ranked(
        &self,
        owner: Option<PublicKey>,
        query: &str,
        allowed: impl Fn(R::Key) -> bool,
    ) -> impl Iterator<Item = &R> {
        let keys = self.indexes.get(&owner).map(|index| index.search(query, allowed));
        keys.into_iter().flatten().filter_map(|key| self.rows.get(key))
    }

    fn rebuild(&mut self, owner: Option<PublicKey>) {
        let mut rows: Vec<_> = self.rows.iter().filter(|row| row.owner() == owner).collect();
        rows.sort_by_key(|row| row.recorded().updated);
        let mut index = Index::default();
        rows.into_iter().for_each(|row| index.add(row.key(), &row.recorded().content));
        self.indexes.insert(owner, index);
    }
}

impl<R: IndexedRow> Durable for IndexedTable<R> {
    fn stage(&self, batch: &mut Batch) {
        self.rows.stage(batch);
    }

    fn finish_commit(&mut self, committed: bool) {
        self.rows.finish_commit(committed);
        let mut owners = HashSet::new();
        for (owner, key) in std::mem::take(&mut self.changed).into_iter().filter(|_| committed) {
            let index = self.indexes.entry(owner).or_default();
            match self.rows.get(key) {
                Some(row) => index.add(key, &row.recorded().content),
                None => index.remove(key),
            }
            owners.insert(owner);
        }
        for owner in owners {
            if self.indexes[&owner].is_mostly_removed() {
                self.rebuild(owner);
            }
        }
    }
}
