//! Decides which of a copy's changes go into its patch, and what the person is warned about.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use cap_std::fs::Dir;
use drawbridge_model::limits::{MAX_PATCH_BYTES, MAX_PATCH_FILES, MAX_PATCH_NOTES};
use drawbridge_model::{Digest, FileChange, IgnoredFiles, Patch, PatchRevision, RewrittenFile};

use super::copy::Tree;
use super::disk::{self, Blob, Mode};
use super::links::Links;
use super::patch::PatchWriter;
use super::path::TreePath;
use super::scope::WorktreeScope;
use super::snapshot::Snapshot;
use super::walk::{FileKind, FileState, TreeListing};
use super::{links, names};

pub struct PatchBuilder<'a> {
    pub snapshot: &'a Snapshot<'a>,
    /// The snapshot's listing.
    pub base: &'a TreeListing,
    /// The copied folder's path in its repository.
    pub prefix: TreePath,
    pub work: &'a Tree,
    pub scope: &'a WorktreeScope,
    /// The person's folder, if ignored files are included.
    pub original: Option<Dir>,
}

const MAX_REWRITTEN_BYTES: usize = 48 * 1024 * 1024;

impl PatchBuilder<'_> {
    /// Returns the patch's description, its bytes, and the contents of the files that it writes. An
    /// error says, in whole sentences, why there is no patch.
    pub fn patch(
        &self,
        changed: &BTreeMap<TreePath, FileChange>,
        mut ignored: Vec<IgnoredFiles>,
        revision: Option<PatchRevision>,
    ) -> anyhow::Result<(Patch, Vec<u8>, Vec<RewrittenFile>)> {
        ensure!(
            changed.len() <= MAX_PATCH_FILES,
            "The task changed {} files, but the limit for a patch is {MAX_PATCH_FILES}.",
            changed.len()
        );
        let refusals = self.refusals(changed);
        let accepted: Vec<_> = changed.keys().filter(|path| !refusals.contains_key(path)).collect();
        let left_out = refusals.iter().map(|(path, why)| format!("{path} was left out: {why}."));
        let withheld = (self.scope.withheld.iter())
            .map(|(path, why)| format!("{path} was not in the task's copy: {}.", why.reason()));
        let mut refused = notes(left_out.chain(withheld));
        let needs_card = revision.is_some() || ignored.iter().any(|files| !files.is_generated);
        ensure!(
            !accepted.is_empty() || needs_card,
            "Nothing is left for a patch. {}",
            refused.join(" ")
        );
        if let Some(more @ 1..) = ignored.len().checked_sub(MAX_PATCH_NOTES) {
            refused.push(format!("{more} more ignored files and folders are not listed."));
            ignored.truncate(MAX_PATCH_NOTES);
        }

        let mut writer = PatchWriter::new();
        let mut rewritten = Vec::new();
        let mut rewritten_bytes = 0;
        for path in &accepted {
            let (old, new) = (self.snapshot.read(path)?, read(self.work, path)?);
            writer.add(&self.prefix.join(&path.0), old.as_ref(), new.as_ref())?;
            let Some(new) = new.filter(|new| new.mode != Mode::Link) else { continue };
            let contents = [old.map(|old| old.bytes).unwrap_or_default(), new.bytes];
            rewritten_bytes += contents[0].len() + contents[1].len();
            let name = String::from_utf8_lossy(&path.0).into_owned();
            let contents = (rewritten_bytes <= MAX_REWRITTEN_BYTES).then_some(contents);
            rewritten.push(RewrittenFile { name, contents });
        }
        let linked = &linked_configuration(self.snapshot, self.base)
            | &linked_configuration(&self.work.root, &self.work.listing);
        let configuration = accepted.iter().filter(|path| {
            names::is_configuration(path)
                || linked.contains(path)
                || path.ancestors().any(|folder| linked.contains(&folder))
        });
        let patch = Patch {
            base: None,
            sha256: Digest::of(&writer.bytes),
            bytes: writer.bytes.len() as u64,
            files: accepted.len(),
            added: writer.added,
            removed: writer.removed,
            configuration: notes(configuration.map(ToString::to_string)),
            refused,
            ignored,
            revision,
            blocked: false,
            apply_failure: None,
        };
        Ok((patch, writer.bytes, rewritten))
    }

    /// The changed paths that must be left out of the patch, each with the reason.
    fn refusals<'a>(
        &self,
        changed: &'a BTreeMap<TreePath, FileChange>,
    ) -> BTreeMap<&'a TreePath, &'static str> {
        let mut refusals: BTreeMap<_, _> =
            changed.keys().filter_map(|path| Some((path, self.check(path).err()?))).collect();
        let undeleted = refusals.keys().filter(|path| changed[path] == FileChange::Deleted);
        let undeleted: BTreeSet<_> = undeleted.map(|&path| path.clone()).collect();
        for path in changed.keys() {
            if undeleted.range(path.descendants_range()).next().is_some()
                || path.ancestors().any(|folder| undeleted.contains(&folder))
            {
                refusals.entry(path).or_insert("it takes the place of something that was left out");
            }
        }
        refusals
    }

    /// Checks that a change may go into the patch. An error is a clause that says why not.
    fn check(&self, path: &TreePath) -> Result<(), &'static str> {
        let (old, new) = (self.base.get(path), self.work.listing.get(path));
        names::check(path, new.is_some_and(|entry| entry.kind == FileKind::Blob(Mode::Link)))?;
        if self.scope.withholds(path)
            || self.scope.withheld.range(path.descendants_range()).next().is_some()
        {
            return Err("it would replace something that the task was not shown");
        }
        if let Some(original) = &self.original
            && old.is_none()
            && !self.scope.rules_lifted_at(path).is_empty()
            && disk::metadata(original, path).is_ok()
        {
            return Err("your folder has an ignored file of that name, which the task did not see");
        }
        match new.map(|entry| entry.kind) {
            None => {}
            Some(FileKind::Blob(Mode::Link)) => drop(links::resolve(&self.work.root, path)?),
            Some(FileKind::Blob(_)) => {
                let file = disk::open_file(&self.work.root, path);
                let metadata =
                    file.and_then(|file| file.metadata()).map_err(|_| "it cannot be read")?;
                if has_other_hard_links(&metadata) {
                    return Err("it is a hard link, maybe to a file outside the copy");
                }
            }
            Some(FileKind::Special) => return Err("it is not a file, a folder or a link"),
            Some(FileKind::Git | FileKind::Closed) => return Err("it cannot be read"),
        }
        match old.into_iter().chain(new).any(|entry| entry.bytes > MAX_PATCH_BYTES) {
            true => Err("it is too large for a patch"),
            false => Ok(()),
        }
    }
}

/// The targets of links such as `CLAUDE.md`. Changing a target also changes configuration.
fn linked_configuration(root: &dyn Links, listing: &TreeListing) -> BTreeSet<TreePath> {
    let is_link = |(path, entry): (&TreePath, &FileState)| {
        (entry.kind == FileKind::Blob(Mode::Link)).then(|| path.clone())
    };
    let links = listing.iter().filter_map(is_link);
    let mut pending: Vec<_> = links.filter(names::is_configuration).collect();
    let mut linked = BTreeSet::new();
    while let Some(link) = pending.pop() {
        for path in links::link_chain(root, &link) {
            if linked.insert(path.clone()) {
                pending.extend(listing.range(path.descendants_range()).filter_map(is_link));
            }
        }
    }
    linked
}

fn read(tree: &Tree, path: &TreePath) -> anyhow::Result<Option<Blob>> {
    let blob = tree.listing.get(path).map(|_| disk::read_blob(&tree.root, path, MAX_PATCH_BYTES));
    blob.transpose().ok().with_context(|| format!("{path} cannot be read."))
}

/// Returns the first `MAX_PATCH_NOTES` notes, followed by a count of the rest.
fn notes(mut all: impl Iterator<Item = String>) -> Vec<String> {
    let mut notes: Vec<_> = all.by_ref().take(MAX_PATCH_NOTES).collect();
    notes
        .extend(Some(all.count()).filter(|&rest| rest > 0).map(|rest| format!("And {rest} more.")));
    notes
}

#[cfg(unix)]
fn has_other_hard_links(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(metadata) > 1
}

#[cfg(not(unix))]
fn has_other_hard_links(_: &std::fs::Metadata) -> bool {
    false
}
