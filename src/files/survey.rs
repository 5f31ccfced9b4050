//! Takes in the names of what a peer offers, before any content: checks, screens and sums them up.

use drawbridge_model::limits::ENTRIES_PER_FRAME;
use drawbridge_model::{ManifestChecker, ManifestEntry, ManifestSummary, TransferFault};
use drawbridge_screen as screen;
use drawbridge_screen::{Flag, Screen};

use super::disk::{check_room, receiver_fault};
use super::overview::Sketch;
use super::pinned::PinnedWriter;
use super::{FilesOverview, Workspace};

/// Screening takes up to 70 times the memory of its text, so paths are screened this much at a time.
const SCREENED_BYTES: usize = 64 * 1024;

pub struct ManifestDownload {
    offered: ManifestSummary,
    received: usize,
    tally: ManifestChecker,
    sketch: Sketch,
    workspace: Workspace,
    /// Dropped at the first flag, since an agent could read the file.
    kept: Option<PinnedWriter>,
    screens: &'static [Screen],
}

pub struct OfferedFiles {
    pub overview: FilesOverview,
    pub flags: Vec<Flag>,
    pub paths: String,
}

impl ManifestDownload {
    /// For the card. The names go to disk only if the offer was asked for, and none is flagged.
    pub fn to_judge(
        workspace: &Workspace,
        offered: ManifestSummary,
        asked: bool,
    ) -> Result<Self, TransferFault> {
        Self::new(workspace, offered, asked, &[Screen::Takeover])
    }

    /// Once the offer is cleared.
    pub fn to_keep(workspace: &Workspace, offered: ManifestSummary) -> Result<Self, TransferFault> {
        Self::new(workspace, offered, true, &[])
    }

    fn new(
        workspace: &Workspace,
        offered: ManifestSummary,
        keep: bool,
        screens: &'static [Screen],
    ) -> Result<Self, TransferFault> {
        workspace.create().map_err(receiver_fault)?;
        // Refusing an offer before its card would tell the sender how much of the disk is free.
        if keep {
            check_room(workspace.path(), offered.bytes, offered.entries)?;
        }
        let kept = keep.then(|| PinnedWriter::create(&workspace.entries()));
        let kept = kept.transpose().map_err(receiver_fault)?;
        let (tally, sketch, workspace) =
            (ManifestChecker::default(), Sketch::default(), workspace.clone());
        Ok(Self { offered, received: 0, tally, sketch, workspace, kept, screens })
    }

    pub fn add(&mut self, entries: &[ManifestEntry]) -> Result<(), TransferFault> {
        self.received += entries.len();
        if !(1..=ENTRIES_PER_FRAME).contains(&entries.len()) || self.received > self.offered.entries
        {
            return Err(TransferFault::Damaged);
        }
        let (mut paths, mut bytes) = (Vec::new(), 0);
        for entry in entries {
            let path = self.tally.add(entry)?;
            self.sketch.add(entry, path);
            let path = match entry.depth {
                0 => path.to_owned(),
                _ => format!("{}/{path}", self.sketch.overview.name),
            };
            bytes += path.len();
            paths.push(path);
            if bytes >= SCREENED_BYTES {
                self.screen(&std::mem::take(&mut paths))?;
                bytes = 0;
            }
        }
        self.screen(&paths)?;
        if let Some(kept) = &mut self.kept {
            entries.iter().try_for_each(|entry| kept.push(entry)).map_err(receiver_fault)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<OfferedFiles, TransferFault> {
        if self.tally.summary() != self.offered {
            return Err(TransferFault::Damaged);
        }
        self.kept.map(PinnedWriter::finish).transpose().map_err(receiver_fault)?;
        let paths = std::mem::take(&mut self.sketch.paths);
        let (overview, flags) = self.sketch.finish();
        Ok(OfferedFiles { overview, flags, paths })
    }

    fn screen(&mut self, paths: &[String]) -> Result<(), TransferFault> {
        for (index, flag) in screen::flags_in_names(self.screens, paths) {
            self.sketch.flag(&paths[index], flag, None, None);
            if self.kept.take().is_some() {
                std::fs::remove_file(self.workspace.entries()).map_err(receiver_fault)?;
            }
        }
        Ok(())
    }
}
