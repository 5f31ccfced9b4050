//! The members of a tar archive.

use std::cell::Cell;
use std::io::{self, Read};

use super::input::{FnReader, PeekReader};
use super::{Extent, FileScan, Unchecked};

/// Limits the headers of one member, because the `tar` crate reads a long name and attributes into
/// memory, however long they claim to be.
const MAX_HEADER_BYTES: usize = 4 << 20;

impl FileScan<'_> {
    pub(super) fn read_tar(&mut self, extent: Extent, input: &mut PeekReader) -> io::Result<()> {
        let header_budget = Cell::new(MAX_HEADER_BYTES);
        let mut archive = tar::Archive::new(FnReader(|into: &mut [u8]| {
            let count = input.read(into)?;
            header_budget.set(header_budget.get().checked_sub(count).ok_or(Unchecked::TooLarge)?);
            Ok(count)
        }));
        // Zeros end an archive, but another may have been appended.
        archive.set_ignore_zeros(extent == Extent::WholeInput);
        for entry in archive.entries()? {
            let mut entry = entry?;
            header_budget.set(usize::MAX);
            let (kind, name) = (entry.header().entry_type(), entry.path_bytes().into_owned());
            self.in_member(&name, !kind.is_dir(), |this, name| {
                if let Some(target) = entry.link_name_bytes() {
                    this.find_secrets(&*target);
                }
                // The holes of a sparse file expand from nothing.
                match kind.is_gnu_sparse() {
                    true => this.read_content(&mut this.budget.expanded(&mut entry), name),
                    false => this.read_content(&mut entry, name),
                }
            })?;
            header_budget.set(MAX_HEADER_BYTES);
        }
        Ok(())
    }
}
