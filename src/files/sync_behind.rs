//! Syncs a folder's files while more arrive. One sync of them all would hold up every question.

use std::io;
use std::path::Path;
use std::thread::{self, JoinHandle};

use super::disk::{BYTES_PER_ENTRY, sync_tree};

const SYNC_EVERY: u64 = 4 * 1024 * 1024;

#[derive(Default)]
pub struct SyncBehind {
    unsynced: u64,
    running: Option<JoinHandle<io::Result<()>>>,
}

impl SyncBehind {
    /// Never waits, since a sync also carries what other programs have written.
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

    /// A failure is reported to only one sync, so none may go unread.
    fn join(&mut self) -> io::Result<()> {
        self.running.take().map_or(Ok(()), |it| it.join().expect("syncing never panics"))
    }
}
