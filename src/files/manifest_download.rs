//! Receives the manifest of a peer's offer before any content, and checks, screens and summarises
//! it.

use drawbridge_model::limits::ENTRIES_PER_FRAME;
use drawbridge_model::{ManifestChecker, ManifestEntry, ManifestSummary, TransferFault};
use drawbridge_screen::transfer::{IncomingNames, ScreenedNames};

use super::disk::{check_room, receiver_fault};
use super::overview::OverviewBuilder;
use super::verified_list::VerifiedListWriter;
use super::{FilesOverview, Workspace};

pub struct ManifestDownload {
    offered: ManifestSummary,
    received: usize,
    checker: ManifestChecker,
    overview_builder: OverviewBuilder,
    workspace: Workspace,
    /// The copy of the manifest on disk. It is dropped at the first flag, since an agent could read
    /// the file.
    kept: Option<VerifiedListWriter>,
    names: IncomingNames,
    /// The offer was cleared, so its names are not screened again.
    is_cleared: bool,
}

pub struct OfferedFiles {
    pub overview: FilesOverview,
    pub screened: ScreenedNames,
    /// Every path, one a line, for History's search.
    pub paths: String,
}

impl ManifestDownload {
    /// Downloads the manifest for a card. It is written to disk only if the offer was asked for and
    /// no name is flagged.
    pub fn for_card(
        workspace: &Workspace,
        offered: ManifestSummary,
        asked: bool,
    ) -> Result<Self, TransferFault> {
        Self::new(workspace, offered, asked, false)
    }

    /// Downloads the manifest of an offer that has been cleared.
    pub fn for_saving(
        workspace: &Workspace,
        offered: ManifestSummary,
    ) -> Result<Self, TransferFault> {
        Self::new(workspace, offered, true, true)
    }

    fn new(
        workspace: &Workspace,
        offered: ManifestSummary,
        keep: bool,
        is_cleared: bool,
    ) -> Result<Self, TransferFault> {
        workspace.create().map_err(receiver_fault)?;
        // Refusing an offer before its card would tell the sender how much of the disk is free.
        if keep {
            check_room(workspace.path(), offered.bytes, offered.entries)?;
        }
        let kept = keep.then(|| VerifiedListWriter::create(&workspace.entries()));
        let kept = kept.transpose().map_err(receiver_fault)?;
        let (checker, overview_builder, workspace) =
            (ManifestChecker::default(), OverviewBuilder::default(), workspace.clone());
        Ok(Self {
            offered,
            received: 0,
            checker,
            overview_builder,
            workspace,
            kept,
            names: IncomingNames::default(),
            is_cleared,
        })
    }

    pub fn add(&mut self, entries: &[ManifestEntry]) -> Result<(), TransferFault> {
        self.received += entries.len();
        if !(1..=ENTRIES_PER_FRAME).contains(&entries.len()) || self.received > self.offered.entries
        {
            return Err(TransferFault::Damaged);
        }
        for entry in entries {
            let path = self.checker.add(entry)?;
            self.overview_builder.add(entry, path);
        }
        if !self.is_cleared {
            self.screen(entries)?;
        }
        if let Some(kept) = &mut self.kept {
            entries.iter().try_for_each(|entry| kept.push(entry)).map_err(receiver_fault)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<OfferedFiles, TransferFault> {
        if self.checker.summary() != self.offered {
            return Err(TransferFault::Damaged);
        }
        self.kept.map(VerifiedListWriter::finish).transpose().map_err(receiver_fault)?;
        let paths = std::mem::take(&mut self.overview_builder.paths);
        let (overview, _) = self.overview_builder.finish();
        Ok(OfferedFiles { overview, screened: self.names.finish(), paths })
    }

    fn screen(&mut self, entries: &[ManifestEntry]) -> Result<(), TransferFault> {
        for (path, flag) in self.names.add(entries)? {
            self.overview_builder.flag_name(&path, flag);
            if self.kept.take().is_some() {
                std::fs::remove_file(self.workspace.entries()).map_err(receiver_fault)?;
            }
        }
        Ok(())
    }
}
