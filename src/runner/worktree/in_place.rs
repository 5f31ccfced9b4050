//! A task that works in the wake folder itself: each turn is compared with a snapshot.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use drawbridge_model::limits::MAX_ENTRIES;
use drawbridge_model::{Digest, FileChange, TaskChanges, Timestamp};
use serde::{Deserialize, Serialize};

use super::changes::Hasher;
use super::path::TreePath;
use super::scope::WorktreeScope;
use super::walk::{self, Listing, Walk};
use super::{Worktree, disk};
use crate::worktree::changes::list_changes;

/// The coarsest clock of a file system. Two writes within one tick leave the same stamp.
const TICK_SECONDS: i64 = 2;

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    scope: WorktreeScope,
    /// Taken when the open turn began.
    snapshot: Option<Snapshot>,
    changed: BTreeMap<TreePath, (FileChange, Option<Digest>)>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    listing: Listing,
    /// Of files written so lately that their stamps prove nothing.
    hashes: BTreeMap<TreePath, Digest>,
}

pub fn begin(place: &Worktree) -> anyhow::Result<()> {
    let earlier = settled(place)?;
    let learn_from = earlier.is_none().then_some(place.folder.as_path());
    let mut ledger = earlier.unwrap_or_default();
    let root = place.open_folder()?;
    let now = (Timestamp::now().millis() / 1000).cast_signed();
    let listing = Walk { scope: &mut ledger.scope, learn_from, in_place: true }.run(&root);
    let listing = listing.context("The wake folder cannot be watched for changes")?;
    let mut hasher = Hasher::new(&root);
    let fresh = listing.iter().filter(|(_, entry)| entry.to_stored.seconds >= now - TICK_SECONDS);
    let hashes = fresh.filter_map(|(path, entry)| Some((path.clone(), hasher.hash(path, entry)?)));
    ledger.snapshot = Some(Snapshot { hashes: hashes.collect(), listing });
    Ok(disk::save(&ledger_file(place), &ledger)?)
}

pub fn end_turn(place: &Worktree) -> anyhow::Result<()> {
    settled(place).map(drop)
}

pub fn survey(place: &Worktree) -> anyhow::Result<TaskChanges> {
    let changed = settled(place)?.unwrap_or_default().changed;
    Ok(list_changes(changed.iter().map(|(path, &(change, hash))| (path, change, hash))))
}

/// The ledger with no turn open, or `None` if the task never began.
fn settled(place: &Worktree) -> anyhow::Result<Option<Ledger>> {
    let Some(mut ledger) = disk::load::<Ledger>(&ledger_file(place))? else { return Ok(None) };
    if let Some(snapshot) = ledger.snapshot.take() {
        ledger.compare(place, &snapshot).context("What the task changed cannot be listed")?;
        disk::save(&ledger_file(place), &ledger)?;
    }
    Ok(Some(ledger))
}

impl Ledger {
    fn compare(&mut self, place: &Worktree, before: &Snapshot) -> anyhow::Result<()> {
        let root = place.open_folder()?;
        let after = Walk { scope: &mut self.scope, learn_from: None, in_place: true }.run(&root)?;
        let mut hasher = Hasher::new(&root);
        for (path, entry) in &after {
            let (old, old_hash) = (before.listing.get(path), before.hashes.get(path));
            if old == Some(entry) && old_hash.is_none() {
                continue;
            }
            let hash = hasher.hash(path, entry);
            match old {
                None => self.record(path, walk::arrival(&before.listing, path, entry), hash),
                Some(old)
                    if old.kind == entry.kind && hash.is_some_and(|it| Some(&it) == old_hash) => {}
                Some(_) => self.record(path, FileChange::Modified, hash),
            }
        }
        for path in walk::deleted(&before.listing, &after) {
            self.record(path, FileChange::Deleted, None);
        }
        ensure!(self.changed.len() <= MAX_ENTRIES, "More than {MAX_ENTRIES} files changed");
        Ok(())
    }

    fn record(&mut self, path: &TreePath, change: FileChange, hash: Option<Digest>) {
        let overall = match (self.changed.remove(path).map(|(earlier, _)| earlier), change) {
            (Some(FileChange::Added), FileChange::Deleted) => return,
            (Some(FileChange::Added), _) => FileChange::Added,
            (Some(_), FileChange::Added) => FileChange::Modified,
            _ => change,
        };
        self.changed.insert(path.clone(), (overall, hash));
    }
}

fn ledger_file(place: &Worktree) -> PathBuf {
    place.store.join("ledger.json")
}
