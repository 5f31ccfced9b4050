//! Finds the files that copying a folder or unpacking an archive would overwrite, although the
//! command does not name them.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use drawbridge_screen::{ArchiveListing, ArchiveMember, list_archive};

use super::analyser::Analyser;
use super::globs::Exclusions;
use super::values::Arg;
use super::{FileAccess, Location, path_risk, paths};
use crate::changes::MAX_ORIGINALS;
use crate::removals::irreplaceable;

/// How much each listed file counts against `listing_bytes_left`.
const ENTRY_BYTES: u64 = 2 * 1024;

/// Which members of an archive are unpacked, and where.
pub struct Unpacking<'a> {
    /// `None` if it is piped in.
    pub archive: Option<&'a Arg>,
    pub folder: &'a Arg,
    /// The members that are named. If there are none, all are unpacked.
    pub wanted: &'a [Arg],
    pub exclusions: Exclusions,
    /// How many folders are dropped from the start of each name. `None` for all of them.
    pub stripped: Option<usize>,
}

impl Analyser<'_> {
    /// Records what is overwritten when `source` is copied to `copy`. `source` is `None` if it is on
    /// another computer. For a glob, the last part of `copy` stands for the name of each match.
    pub fn note_copy(&mut self, source: Option<&Arg>, copy: &Arg, exclusions: &Exclusions) {
        let copy = self.locate(copy);
        if copy.rest.len() > 1 || !self.may_lose_files_in(&copy) {
            return;
        }
        let sources = source.and_then(|source| self.locate(source).expand(self.context));
        let sources = sources.unwrap_or_default();
        let mut replaced = Vec::new();
        let mut is_complete = !sources.is_empty();
        for source in &sources {
            let name = source.file_name().filter(|_| !copy.rest.is_empty());
            let copy = name.map_or(copy.path.clone(), |name| copy.path.join(name));
            is_complete &= self.find_replaced(source, &copy, exclusions, &mut replaced).is_some();
        }
        self.note_replaced(&copy, replaced, is_complete);
    }

    pub fn note_unpacking(&mut self, unpacking: &Unpacking) {
        let folder = self.locate(unpacking.folder);
        if !folder.rest.is_empty() || !self.may_lose_files_in(&folder) {
            return;
        }
        let archives = unpacking.archive.and_then(|file| self.locate(file).expand(self.context));
        let archives = archives.unwrap_or_default();
        let mut replaced = Vec::new();
        let mut is_complete = !archives.is_empty();
        for archive in &archives {
            let listing = match self.context.open(&self.context.followed(archive)) {
                Some(file) => list_archive(file, &mut self.listing_bytes_left),
                None => ArchiveListing::default(),
            };
            is_complete &= listing.is_complete;
            for member in &listing.members {
                let Some(name) = unpacking.name_of(member) else { continue };
                is_complete &= self.spend_on_listing(ENTRY_BYTES);
                let path = folder.path.join(name);
                if self.listing_bytes_left > 0 && self.differs(&path, member) {
                    replaced.push(path);
                }
            }
        }
        self.note_replaced(&folder, replaced, is_complete);
    }

    /// Whether overwritten files in this folder need to be looked for. They do not inside a script,
    /// because what a script writes is not the agent's own edit.
    fn may_lose_files_in(&self, folder: &Location) -> bool {
        folder.is_certain
            && !self.is_in_script()
            && !self.context.is_in_copy()
            && self.context.may_open(&folder.path)
            && folder.path.is_dir()
            && !path_risk::is_always_disposable(folder, self.context)
    }

    /// Adds to `replaced` each file at `copy` that copying `source` would change. Returns `None` if
    /// not all of the source could be listed.
    fn find_replaced(
        &mut self,
        source: &Path,
        copy: &Path,
        exclusions: &Exclusions,
        replaced: &mut Vec<PathBuf>,
    ) -> Option<()> {
        let mut entries = walkdir::WalkDir::new(source).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.ok().filter(|_| self.spend_on_listing(ENTRY_BYTES))?;
            let below = entry.path().strip_prefix(source).ok()?;
            let path = paths::tidied(&copy.join(below));
            let is_reached = path.exists() && !exclusions.covers(below);
            if entry.file_type().is_dir() {
                if !is_reached {
                    entries.skip_current_dir();
                }
            } else if is_reached && self.is_same(entry.path(), &path) != Some(true) {
                replaced.push(path);
            }
        }
        Some(())
    }

    fn is_same(&mut self, one: &Path, other: &Path) -> Option<bool> {
        let (first, second) = (one.metadata().ok()?, other.metadata().ok()?);
        Some(first.len() == second.len() && self.checksum(one)? == self.checksum(other)?)
    }

    /// Whether an existing file differs from the member that would replace it. If it does not, as
    /// when the same archive is unpacked again, nothing is lost.
    fn differs(&mut self, path: &Path, member: &ArchiveMember) -> bool {
        path.metadata().is_ok_and(|file| {
            let modified = file.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
            // tar sets times in whole seconds, so even an edit in the same second changes the time.
            let is_as_unpacked = member.modified.map(std::time::Duration::from_secs) == modified;
            file.len() != member.size
                || match member.crc32 {
                    None => !is_as_unpacked,
                    stated => self.checksum(path) != stated,
                }
        })
    }

    fn checksum(&mut self, path: &Path) -> Option<u32> {
        let file = self.context.open(path)?;
        let length = file.metadata().ok()?.len();
        self.listing_bytes_left = self.listing_bytes_left.checked_sub(length)?;
        let mut content = flate2::CrcReader::new(file.take(length));
        io::copy(&mut content, &mut io::sink()).ok()?;
        Some(content.crc().sum())
    }

    fn spend_on_listing(&mut self, bytes: u64) -> bool {
        self.listing_bytes_left = self.listing_bytes_left.saturating_sub(bytes);
        self.listing_bytes_left > 0
    }

    /// Records the overwritten files, but only those that git cannot restore, because the number of
    /// snapshots is limited. It stops at one file over that limit, which is enough to hold the
    /// command.
    fn note_replaced(&mut self, target: &Location, replaced: Vec<PathBuf>, is_complete: bool) {
        let mut risks =
            replaced.iter().filter_map(|file| self.protected.risk(file, FileAccess::Write));
        if let Some((class, description)) = risks.next() {
            self.add_unprovable_risk(class, description);
        }
        let replaced = replaced.iter().map(|file| self.context.followed(file)).collect();
        for file in irreplaceable(replaced, self.context).iter().take(MAX_ORIGINALS + 1) {
            self.overwrite(&Arg::new(paths::slashed(file)));
        }
        if !is_complete {
            let work = irreplaceable(self.uncommitted.files_at(target, self.context), self.context);
            self.analysis.at_risk.extend(work.into_iter().take(MAX_ORIGINALS + 1));
        }
    }
}

impl Unpacking<'_> {
    /// The member's path below the folder, or `None` if it is not unpacked.
    fn name_of(&self, member: &ArchiveMember) -> Option<PathBuf> {
        let plain = |name: &str| -> PathBuf {
            let parts = Path::new(name).components();
            parts.filter(|part| matches!(part, Component::Normal(_))).collect()
        };
        let name = plain(&member.name);
        let is_named = |wanted: &Arg| {
            wanted.contains(['*', '?', '['])
                || !wanted.is_known()
                || name.starts_with(plain(wanted))
        };
        if !self.wanted.is_empty() && !self.wanted.iter().any(is_named)
            || self.exclusions.covers(&name)
        {
            return None;
        }
        // A leading `./` counts as a folder.
        let parts = Vec::from_iter(member.name.split('/').filter(|part| !part.is_empty()));
        let kept = parts.get(self.stripped.unwrap_or(parts.len().saturating_sub(1))..)?;
        Some(plain(&kept.join("/"))).filter(|name| name.file_name().is_some())
    }
}
