//! Stops a run before it fills a disk, so that there is still room for its patch and its receipt.

use std::path::PathBuf;

use drawbridge_model::{RunFailure, RunFault};

use crate::view::{FilesystemView, Permission, Source};

/// The folders that a run writes in, each with the free bytes that its disk must keep.
pub struct DiskReserve(Vec<(PathBuf, u64)>);

/// The free space that a run must leave. On a disk that is already nearly full, a run may use half
/// of what is free.
const RESERVE_BYTES: u64 = 1024 * 1024 * 1024;

impl DiskReserve {
    pub fn of(view: &FilesystemView) -> Self {
        let writable = view.permissions.iter().filter(|(_, right)| **right == Permission::Write);
        let folders = writable.map(|(path, _)| match view.sources.get(path) {
            Some(Source::Folder(folder) | Source::Overlay(folder)) => folder,
            None => path,
        });
        let with_reserve = |folder: &PathBuf| {
            Some((folder.clone(), RESERVE_BYTES.min(fs4::available_space(folder).ok()? / 2)))
        };
        Self(folders.filter_map(with_reserve).collect())
    }

    pub fn exceeded_limit(&self) -> Option<RunFailure> {
        self.0.iter().find_map(|(folder, reserve)| {
            let free = fs4::available_space(folder).ok().filter(|free| free < reserve)?;
            Some(RunFault::DiskFull.because(format!(
                "The run was stopped because the disk has only {} MiB left. Free some space.",
                free / (1024 * 1024)
            )))
        })
    }
}
