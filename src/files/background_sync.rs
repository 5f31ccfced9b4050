//! Syncs a folder's files in the background while more arrive. One sync of all of them at the end
//! would delay the vault's commits, and so every question.

use std::io;
use std::path::Path;
use std::thread::{self, JoinHandle};

use super::disk::{BYTES_PER_ENTRY, sync_tree};

const SYNC_EVERY: u64 = 4 * 1024 * 1024;

#[derive(Default)]
pub struct BackgroundSync {
    unsynced: u64,
    running: Option<JoinHandle<io::Result<()>>>,
}

impl BackgroundSync {
    /// Counts a finished file, and starts a sync once enough is unsynced. It never waits for a
    /// sync, which also has to flush what other programs have written.
    pub fn add_file(&mut self, size: u64, tree: &Path) -> io::Result<()> {
        self.unsynced += size + BYTES_PER_ENTRY;
        if self.unsynced >= SYNC_EVERY && self.running.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.join()?;
            let tree = tree.to_owned();
            self.running = Some(thread::Builder::new().spawn(move || sync_tree(&tree))?);
            self.unsynced = 0;
        }
        Ok(())
    }

    pub fn finish(&mut self, tree: &Path) -> io::Result<()> {
        self.join().and_then(|()| sync_tree(tree))
    }

    /// Waits for the running sync, and returns its result. The system reports a write failure to
    /// only one sync, so every result must be checked.
    fn join(&mut self) -> io::Result<()> {
        self.running.take().map_or(Ok(()), |thread| thread.join().expect("syncing never panics"))
    }
}
