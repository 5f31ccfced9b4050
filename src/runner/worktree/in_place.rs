//! A task that works in the project's folder itself: each turn is compared with a snapshot.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use drawbridge_model::limits::MAX_ENTRIES;
use drawbridge_model::{Digest, FileChange, TaskChanges, Timestamp};
use serde::{Deserialize, Serialize};

use super::changes::BudgetedHasher;
use super::path::TreePath;
use super::scope::WorktreeScope;
use super::walk::{self, TreeListing, Walk};
use super::{Worktree, disk};
use crate::worktree::changes::list_changes;

/// The coarsest timestamp resolution of any file system. Two writes within one tick leave the same
/// stamp.
const TICK_SECONDS: i64 = 2;

#[derive(Default, Serialize, Deserialize)]
struct ChangeLog {
    scope: WorktreeScope,
    /// The snapshot taken when the current turn began. It is `None` between turns.
    snapshot: Option<Snapshot>,
    changed: BTreeMap<TreePath, (FileChange, Option<Digest>)>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    listing: TreeListing,
    /// The hashes of files that were written so recently that another write might not change their
    /// stamps.
    hashes: BTreeMap<TreePath, Digest>,
}

pub fn begin(worktree: &Worktree) -> anyhow::Result<()> {
    let earlier = close_open_turn(worktree)?;
    let load_rules_from = earlier.is_none().then_some(worktree.folder.as_path());
    let mut change_log = earlier.unwrap_or_default();
    let root = worktree.open_folder()?;
    let now = (Timestamp::now().millis() / 1000).cast_signed();
    let listing = Walk { scope: &mut change_log.scope, load_rules_from, in_place: true }.run(&root);
    let listing = listing.context("The project's folder cannot be watched for changes")?;
    let mut hasher = BudgetedHasher::new(&root);
    let fresh = listing.iter().filter(|(_, entry)| entry.stamp.seconds >= now - TICK_SECONDS);
    let hashes = fresh.filter_map(|(path, entry)| Some((path.clone(), hasher.hash(path, entry)?)));
    change_log.snapshot = Some(Snapshot { hashes: hashes.collect(), listing });
    Ok(disk::save(&change_log_file(worktree), &change_log)?)
}

pub fn end_turn(worktree: &Worktree) -> anyhow::Result<()> {
    close_open_turn(worktree).map(drop)
}

pub fn survey(worktree: &Worktree) -> anyhow::Result<TaskChanges> {
    let changed = close_open_turn(worktree)?.unwrap_or_default().changed;
    Ok(list_changes(changed.iter().map(|(path, &(change, hash))| (path, change, hash))))
}

/// Records the changes of any turn that is still open. Returns `None` if the task never began.
fn close_open_turn(worktree: &Worktree) -> anyhow::Result<Option<ChangeLog>> {
    let Some(mut change_log) = disk::load::<ChangeLog>(&change_log_file(worktree))? else {
        return Ok(None);
    };
    if let Some(snapshot) = change_log.snapshot.take() {
        change_log
            .compare(worktree, &snapshot)
            .context("What the task changed cannot be listed")?;
        disk::save(&change_log_file(worktree), &change_log)?;
    }
    Ok(Some(change_log))
}

impl ChangeLog {
    fn compare(&mut self, worktree: &Worktree, before: &Snapshot) -> anyhow::Result<()> {
        let root = worktree.open_folder()?;
        let after =
            Walk { scope: &mut self.scope, load_rules_from: None, in_place: true }.run(&root)?;
        let mut hasher = BudgetedHasher::new(&root);
        for (path, entry) in &after {
            let (old, old_hash) = (before.listing.get(path), before.hashes.get(path));
            if old == Some(entry) && old_hash.is_none() {
                continue;
            }
            let hash = hasher.hash(path, entry);
            match old {
                None => {
                    self.record(path, walk::change_for_new_path(&before.listing, path, entry), hash)
                }
                Some(old)
                    if old.kind == entry.kind
                        && hash.is_some_and(|new_hash| Some(&new_hash) == old_hash) => {}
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

fn change_log_file(worktree: &Worktree) -> PathBuf {
    worktree.store.join("ledger.json")
}
