//! Applies a patch that another computer sent, with a three-way merge.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use cap_std::fs::Dir;
use drawbridge_model::{Digest, FileChange};
use serde::Serialize;

use super::apply::{Planner, read_current};
use super::disk::{self, Blob, Mode};
use super::git::{self, CommitFiles, Repository};
use super::patch::edit::{self, FileEdit};
use super::patch::{binary, read_checked};
use super::path::TreePath;
use super::transaction::{self, Conflict, conflict};
use super::{journal, line_endings, names};

pub struct ReceivedPatch<'a> {
    pub file: &'a Path,
    pub sha256: Digest,
    /// The commit that the patch was made from, as the peer named it. A plain folder has none.
    pub base: Option<&'a str>,
    /// The earlier patches of its thread, newest first. One of them may have been applied.
    pub earlier: Vec<(&'a Path, Digest)>,
}

/// Nothing was changed unless this is `Applied`. Paths are safe to print.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum ApplyOutcome {
    Applied { folder: PathBuf, files: Vec<AppliedFile> },
    AlreadyApplied { folder: PathBuf },
    Conflict { folder: PathBuf, conflicts: Vec<Conflict> },
    MissingBase { folder: PathBuf },
    NotARepository { folder: PathBuf },
}

#[derive(Debug, PartialEq, Serialize)]
pub struct AppliedFile {
    pub path: String,
    pub change: FileChange,
    /// The file configures an agent or a tool, or runs by itself.
    pub is_configuration: bool,
}

/// What the patches of one thread do to one file.
struct Edits<'a> {
    path: &'a TreePath,
    /// `None` if only earlier patches change the file.
    latest: Option<&'a FileEdit<'a>>,
    earlier: Vec<&'a FileEdit<'a>>,
}

impl ReceivedPatch<'_> {
    /// Applies the whole patch to the repository that `folder` is in, or changes nothing. A patch
    /// from a plain folder is applied to `folder` itself. With `needs_base` false, a missing base
    /// only means that each change must find its context.
    ///
    /// No peer may be able to write to `journal_folder`.
    pub fn apply(
        &self,
        folder: &Path,
        needs_base: bool,
        journal_folder: &Path,
    ) -> anyhow::Result<ApplyOutcome> {
        let bytes = read_checked(self.file, &self.sha256)?;
        let mut folder = dunce::canonicalize(folder)?;
        let mut base = None;
        if let Some(commit) = self.base {
            base = find_base(&folder, commit)?;
            let innermost = git::enclosing_repository_roots(&folder).next().map(Path::to_owned);
            folder = match (&base, innermost) {
                (Some((repository, _)), _) => repository.top.clone(),
                (None, top) if !needs_base => top.unwrap_or(folder),
                (None, Some(folder)) => return Ok(ApplyOutcome::MissingBase { folder }),
                (None, None) => return Ok(ApplyOutcome::NotARepository { folder }),
            };
        }
        let _lock = disk::lock(&journal_folder.join("lock"))?;
        journal::recover(journal_folder)?;
        let root = disk::open_root(&folder)?;
        let (planner, conflicts) =
            self.plan(&bytes, &root, base.as_mut().map(|base| &mut base.1))?;
        let plan = planner.plan;
        if !conflicts.is_empty() {
            return Ok(ApplyOutcome::Conflict { folder, conflicts });
        }
        if plan.is_empty() {
            return Ok(ApplyOutcome::AlreadyApplied { folder });
        }
        let journal_file = journal_folder.join(journal::FILE);
        if let Err(error) = transaction::execute(&folder, &root, &plan, &journal_file) {
            return Ok(ApplyOutcome::Conflict { folder, conflicts: vec![error.downcast()?] });
        }
        let files = plan.iter().map(|(path, update)| AppliedFile {
            path: path.to_string(),
            change: match (&update.old, &update.new) {
                (None, _) => FileChange::Added,
                (_, None) => FileChange::Deleted,
                _ => FileChange::Modified,
            },
            is_configuration: names::is_configuration(path),
        });
        Ok(ApplyOutcome::Applied { folder, files: files.collect() })
    }

    fn plan(
        &self,
        patch: &[u8],
        root: &Dir,
        mut base: Option<&mut CommitFiles>,
    ) -> anyhow::Result<(Planner, Vec<Conflict>)> {
        let top = TreePath::default();
        let latest = edit::parse(patch, &top)?;
        // If an earlier patch has been deleted, the merge goes on without it. It may then conflict,
        // but it loses nothing.
        let earlier = self.earlier.iter().flat_map(|(file, sha256)| read_checked(file, sha256));
        let earlier: Vec<_> = earlier.collect();
        let earlier: Vec<_> = earlier.iter().flat_map(|patch| edit::parse(patch, &top)).collect();
        let paths: BTreeSet<_> =
            earlier.iter().chain([&latest]).flat_map(|all| all.keys()).collect();

        let (mut planner, mut conflicts) = (Planner::default(), Vec::new());
        for path in paths {
            let earlier = earlier.iter().filter_map(|edits| edits.get(path)).collect();
            let edits = Edits { path, latest: latest.get(path), earlier };
            let is_file = disk::metadata(root, path).is_ok_and(|metadata| !metadata.is_dir());
            let at_base = base.as_mut().and_then(|base| base.read(path).ok());
            let merged = is_file.then(|| read_current(root, path)).transpose().and_then(|ours| {
                let merged = edits.merge(at_base, ours.as_ref())?;
                Ok((ours, merged))
            });
            match merged {
                Ok((ours, merged)) if ours == merged => {}
                Ok((ours, merged)) => planner.add(path.clone(), ours, merged)?,
                Err(error) => conflicts.push(error.downcast()?),
            }
        }
        Ok((planner, conflicts))
    }
}

/// Finds the innermost repository around `folder` that has the commit, and lists the commit's
/// files. A clone may have other repositories inside it, so the outer ones are tried too.
fn find_base(folder: &Path, commit: &str) -> anyhow::Result<Option<(Repository, CommitFiles)>> {
    for top in git::enclosing_repository_roots(folder) {
        let repository = Repository::open(top, &std::env::temp_dir())?;
        let unreadable = || format!("The repository in {} cannot be read", top.display());
        if repository.has_commit(commit).with_context(unreadable)? {
            let files = CommitFiles::list(&repository, commit, &TreePath::default());
            return Ok(Some((repository, files.with_context(unreadable)?)));
        }
    }
    Ok(None)
}

impl Edits<'_> {
    /// Merges the latest patch into `ours`, the person's current file. `base` is `None` if it is
    /// unknown, and `Some(None)` if it has no such file.
    fn merge(
        &self,
        base: Option<Option<Blob>>,
        ours: Option<&Blob>,
    ) -> anyhow::Result<Option<Blob>> {
        // The patch does not fit the commit if it was made from uncommitted work, or in a submodule.
        let theirs = base.as_ref().and_then(|base| self.apply_latest(base.as_ref()).ok());
        let Some((base, theirs)) = base.zip(theirs) else { return self.apply_by_context(ours) };
        let earlier = self.earlier.iter().flat_map(|edit| edit.apply(self.path, base.as_ref()));
        let earlier: Vec<_> = earlier.collect();

        let mut ours = ours.cloned();
        let committed = [&base, &theirs].into_iter().chain(&earlier).flatten().next();
        let converted = ours.as_mut().filter(|ours| {
            committed.is_some_and(|blob| line_endings::was_converted(&blob.bytes, &ours.bytes))
        });
        let is_converted =
            converted.map(|ours| ours.bytes = line_endings::to_lf(&ours.bytes)).is_some();

        // If merging an earlier version changes nothing, the person has applied that one.
        let is_applied = |version: &&Option<Blob>| {
            self.three_way(&base, &ours, version).is_ok_and(|merged| merged == ours)
        };
        let ancestor = earlier.iter().find(is_applied).unwrap_or(&base);
        let mut merged = self.three_way(ancestor, &ours, &theirs)?;
        if let Some(merged) = merged.as_mut().filter(|_| is_converted) {
            merged.bytes = line_endings::to_crlf(&merged.bytes);
        }
        Ok(merged)
    }

    fn three_way(
        &self,
        ancestor: &Option<Blob>,
        ours: &Option<Blob>,
        theirs: &Option<Blob>,
    ) -> anyhow::Result<Option<Blob>> {
        if let Some(merged) = changed_side(ancestor, ours, theirs) {
            return Ok(merged.clone());
        }
        let clash = |why: &str| conflict(self.path, why);
        let (ancestor, ours, theirs) = match (ancestor, ours, theirs) {
            (Some(ancestor), Some(ours), Some(theirs)) => (ancestor, ours, theirs),
            (None, ..) => return Err(clash("it exists already, with other content")),
            (_, None, _) => return Err(clash("it is gone, and the task changed it")),
            (.., None) => return Err(clash("it was edited, and the task deleted it")),
        };
        let all = [ancestor, ours, theirs];
        if all.iter().any(|blob| blob.mode == Mode::Link) {
            return Err(clash("it is a link that both sides changed"));
        }
        let bytes = match changed_side(&ancestor.bytes, &ours.bytes, &theirs.bytes) {
            Some(bytes) => bytes.clone(),
            None if all.iter().any(|blob| binary::is_binary(&blob.bytes)) => {
                return Err(clash("it is a binary file that both sides changed"));
            }
            None => diffy::merge_bytes(&ancestor.bytes, &ours.bytes, &theirs.bytes).map_err(
                |marked| {
                    let mut lines = marked.split(|&byte| byte == b'\n');
                    let line = lines.position(|line| line == b"<<<<<<< ours").unwrap_or(0) + 1;
                    clash(&format!("both sides changed the lines near line {line}"))
                },
            )?,
        };
        let mode = if theirs.mode == ancestor.mode { ours.mode } else { theirs.mode };
        Ok(Some(Blob { mode, bytes }))
    }

    /// Applies the latest patch without a base, by finding each hunk's context in the person's
    /// file. If an earlier patch has been applied there, it is undone first.
    fn apply_by_context(&self, ours: Option<&Blob>) -> anyhow::Result<Option<Blob>> {
        let undone = self.earlier.iter().flat_map(|edit| edit.undo(self.path, ours));
        let mut after_earlier = undone.flat_map(|undone| self.apply_latest(undone.as_ref()));
        after_earlier.next().map_or_else(|| self.apply_latest(ours), Ok).or_else(|error| {
            let is_applied = self.latest.is_some_and(|edit| edit.undo(self.path, ours).is_ok());
            if is_applied { Ok(ours.cloned()) } else { Err(error) }
        })
    }

    fn apply_latest(&self, file: Option<&Blob>) -> anyhow::Result<Option<Blob>> {
        self.latest.map_or_else(|| Ok(file.cloned()), |edit| edit.apply(self.path, file))
    }
}

/// The result of a merge, unless the two sides made different changes.
fn changed_side<'a, T: PartialEq>(ancestor: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == ancestor {
        Some(theirs)
    } else {
        (theirs == ancestor || theirs == ours).then_some(ours)
    }
}
