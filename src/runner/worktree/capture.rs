//! Reads a task's base from the person's project: from a commit, or from the files on disk.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use cap_std::fs::Dir;
use drawbridge_files::UntrustedRepository;
use drawbridge_model::Timestamp;
use drawbridge_model::limits::{MAX_ENTRIES, MAX_PATCH_BYTES};

use super::base::{Base, Origin};
use super::disk::{self, Blob, Mode};
use super::git::{self, CommitFiles, Entry, Repository, UnknownBase};
use super::path::{TreePath, os_name};
use super::scope::{Withheld, WorktreeScope};
use super::snapshot::{self, Snapshot, SnapshotWriter};
use super::walk::{FileKind, Walk};
use super::{Worktree, dependencies, dot_git, line_endings, names, withheld};
use crate::threads::join;

/// The first bytes of a committed file that Git LFS or git-crypt converts on checkout. The working
/// file is then not uncommitted work, and may be a decrypted secret.
const FILTERED_STARTS: [&[u8]; 2] = [b"version https://git-lfs", b"\0GITCRYPT"];

struct Capture<'a> {
    root: &'a Path,
    store_folder: &'a Path,
    original: Dir,
    scope: WorktreeScope,
    writer: SnapshotWriter,
}

/// A commit, and what it has in the folder that is copied.
struct Source {
    repository: Repository,
    commit: String,
    prefix: TreePath,
    files: CommitFiles,
    is_head: bool,
}

/// Writes the snapshot, and returns the record of it, which is not saved yet.
pub fn capture(worktree: &Worktree) -> anyhow::Result<Base> {
    let (folder, store_folder) = (dunce::canonicalize(&worktree.folder)?, &worktree.store);
    let mut source = find_source(worktree, &folder)?;
    let root = match &source {
        Some(source) if worktree.whole_repository => source.repository.top.clone(),
        _ => folder.clone(),
    };
    let mut capture = Capture {
        root: &root,
        store_folder,
        original: worktree.open_original(&root)?,
        scope: WorktreeScope::default(),
        writer: SnapshotWriter::create(store_folder)?,
    };
    let mut uncommitted = Vec::new();
    let is_from_disk =
        source.as_ref().is_none_or(|source| source.is_head && worktree.include_uncommitted);
    match &mut source {
        None => capture.add_files_on_disk(None)?,
        Some(source) => {
            capture.load_outer_rules(source)?;
            if is_from_disk {
                capture.scope.set_tracked(source.files.files.keys().cloned());
                capture.add_files_on_disk(Some((source, &mut uncommitted)))?;
            } else {
                capture.add_commit(source)?;
            }
        }
    }
    let Capture { original, mut scope, writer, .. } = capture;
    let files = writer.finish()?;
    if let Some(source) = source.as_ref().filter(|_| !is_from_disk) {
        let excludes = UntrustedRepository::at(&source.repository.top).exclude_rules();
        let excludes = if source.prefix.0.is_empty() { excludes } else { Vec::new() };
        scope.load_snapshot_rules(&Snapshot::open(store_folder, &files)?, excludes)?;
    }
    scope.set_tracked(files.keys().cloned());
    scope.provided = dependencies::find(&original, &files, &scope);
    let origin = source.map(|Source { repository, commit, prefix, .. }| Origin {
        top: repository.top.clone(),
        prefix,
        commit,
        uncommitted,
        copied_at: Timestamp::now(),
    });
    Ok(Base { subfolder: folder.strip_prefix(&root)?.into(), root, origin, files, scope })
}

/// Finds the commit that the task starts from. `None` for a plain folder, which is one outside any
/// repository. A folder also counts as plain if its repository has no commit, or nothing in that
/// folder.
fn find_source(worktree: &Worktree, folder: &Path) -> anyhow::Result<Option<Source>> {
    let no_source = |why: &str| match &worktree.base {
        None => Ok(None),
        Some(base) => bail!(UnknownBase(format!("The task asks to start from {base}, but {why}."))),
    };
    let Some(top) = git::enclosing_repository_roots(folder).next() else {
        return no_source("the project is not in a git repository");
    };
    let repository = Repository::open(top, &worktree.store)?;
    let head = repository.head()?;
    let commit = match (&worktree.base, &head) {
        (Some(base), _) => repository.resolve(base)?,
        (None, Some(head)) => head.clone(),
        // Copying the files on disk would include uncommitted work, which the person did not choose
        // to include.
        (None, None) if repository.has_branches() => bail!(UnknownBase(
            "The project's current branch has no commit yet. Switch to another, or have the task \
             name a base."
                .into()
        )),
        (None, None) => return Ok(None),
    };
    let mut prefix = TreePath::within(top, folder).unwrap_or_default();
    let mut files = CommitFiles::list(&repository, &commit, &prefix)?;
    if !prefix.0.is_empty() && files.files.is_empty() && files.submodules.is_empty() {
        return no_source("that commit has nothing in the project's folder");
    }
    if worktree.whole_repository && !prefix.0.is_empty() {
        prefix = TreePath::default();
        files = CommitFiles::list(&repository, &commit, &prefix)?;
    }
    Ok(Some(Source { is_head: head.as_ref() == Some(&commit), repository, commit, prefix, files }))
}

impl Capture<'_> {
    /// Loads the ignore rules of the folders above the copied one, which apply inside it too.
    fn load_outer_rules(&mut self, source: &Source) -> anyhow::Result<()> {
        let top = &source.repository.top;
        for folder in source.prefix.ancestors() {
            let mut files = Vec::new();
            if folder.0.is_empty() {
                files = UntrustedRepository::at(top).exclude_rules();
            }
            let on_disk = disk::open_root(&top.join(os_name(&folder.0)?))?;
            files.extend(super::scope::read_rules(&on_disk, &folder)?);
            self.scope
                .add_outer_rules(source.prefix.inside(&folder).unwrap_or_default(), &files)?;
        }
        Ok(())
    }

    fn add_commit(&mut self, source: &Source) -> anyhow::Result<()> {
        let Source { repository, commit, prefix, files, .. } = source;
        let (top, mut submodules) = (TreePath::default(), Vec::new());
        self.open_submodules(&top, files, &mut submodules)?;
        let parts =
            submodules.iter().map(|(folder, repository, files)| (folder, repository, files));
        let parts: Vec<_> = parts.chain([(&top, repository, files)]).collect();
        let mut paths = BTreeSet::new();
        for (folder, _, files) in &parts {
            for (path, Entry { mode, .. }) in &files.files {
                let path = folder.join(&path.0);
                match withheld::by_name(self.root, &path, *mode == Mode::Link) {
                    Some(why) => _ = self.scope.withheld.insert(path, why),
                    None => _ = paths.insert(path),
                }
            }
        }
        ensure!(paths.len() <= MAX_ENTRIES, "The commit has more than {MAX_ENTRIES} files");
        withheld::add_secrets_on_disk(self.root, &paths, &mut self.scope)?;
        paths.retain(|path| !self.scope.withholds(path));

        let mode_of = |path: &TreePath| Some(files.files.get(paths.get(path)?)?.mode);
        let copied =
            dot_git::CopiedFiles { root: self.root, scope: &self.scope, mode_of: &mode_of };
        let (store_folder, writer) = (self.store_folder, &mut self.writer);
        let mut missing = Vec::new();
        // Reading the files keeps only one core busy, so the history is read meanwhile.
        let history = std::thread::scope(|scope| {
            let history = scope.spawn(|| {
                dot_git::store_history(repository, commit, prefix, &copied, store_folder)
            });
            for (folder, repository, files) in parts {
                let is_wanted = |path: &TreePath| paths.contains(&folder.join(&path.0));
                files.read_each(repository, is_wanted, |path, mode, content| {
                    let path = folder.join(&path.0);
                    let Some(content) = content else {
                        missing.push(path);
                        return Ok(());
                    };
                    writer.add(&path, mode, content)
                })?;
            }
            io::Result::Ok(join(history))
        })?;
        if missing.is_empty() {
            return history.map(drop);
        }
        // The stored history must omit these files too, so it is removed now and rebuilt later.
        self.scope.withheld.extend(missing.into_iter().map(|path| (path, Withheld::NotFetched)));
        Ok(dot_git::remove_history(store_folder)?)
    }

    /// Finds each submodule's files, at the commit that its parent records.
    fn open_submodules(
        &mut self,
        parent: &TreePath,
        commit: &CommitFiles,
        found: &mut Vec<(TreePath, Repository, CommitFiles)>,
    ) -> anyhow::Result<()> {
        for (path, id) in &commit.submodules {
            let path = parent.join(&path.0);
            let top = self.root.join(os_name(&path.0)?);
            let is_here = names::check(&path, false).is_ok()
                && disk::is_folder(&self.original, &path)
                && git::is_repository_root(&top);
            let repository =
                is_here.then(|| Repository::open(&top, self.store_folder).ok()).flatten();
            match repository {
                Some(repository) if repository.has_commit(id)? => {
                    let files = CommitFiles::list(&repository, id, &TreePath::default())?;
                    self.open_submodules(&path, &files, found)?;
                    found.push((path, repository, files));
                }
                _ => _ = self.scope.withheld.insert(path, Withheld::NotFetched),
            }
        }
        Ok(())
    }

    /// Adds the working files to the snapshot. With a source, this also lists the paths at which
    /// they differ from its commit.
    fn add_files_on_disk(
        &mut self,
        mut source: Option<(&mut Source, &mut Vec<TreePath>)>,
    ) -> anyhow::Result<()> {
        let scope = &mut self.scope;
        let walk = Walk { scope, load_rules_from: Some(self.root), in_place: false };
        let mut listing = walk.run(&self.original)?;
        withheld::remove_from_listing(self.root, &mut listing, &mut self.scope)?;
        let bytes = listing.values().map(|entry| entry.bytes).fold(0, u64::saturating_add);
        snapshot::check_size(bytes)?;

        for (path, entry) in &listing {
            let FileKind::Blob(mode) = entry.kind else { continue };
            // Creating a symbolic link on Windows needs a special privilege.
            if mode == Mode::Link && !cfg!(unix) {
                continue;
            }
            let mut replacement = None;
            if let Some((source, uncommitted)) = &mut source
                && !source.files.is_in_submodule(path)
            {
                let is_committed;
                (is_committed, replacement) = self.compare_with_commit(source, path, mode);
                uncommitted.extend((!is_committed).then(|| path.clone()));
            }
            let added = match replacement {
                Some(blob) => self.writer.add_blob(path, &blob).map(Ok),
                None => self.writer.add_from(&self.original, path, mode),
            };
            match added.with_context(|| format!("{path} could not be copied"))? {
                Ok(()) | Err(ErrorKind::NotFound) => {}
                Err(_) => _ = self.scope.withheld.insert(path.clone(), Withheld::Unreadable),
            }
        }
        if let Some((source, uncommitted)) = source {
            let is_deleted = |path: &&TreePath| {
                !self.writer.index.contains_key(path) && !self.scope.withholds(path)
            };
            uncommitted.extend(source.files.files.keys().filter(is_deleted).cloned());
        }
        Ok(())
    }

    /// Returns whether a working file matches the commit and, if git would convert the file, its
    /// converted content.
    fn compare_with_commit(
        &self,
        source: &mut Source,
        path: &TreePath,
        mode: Mode,
    ) -> (bool, Option<Blob>) {
        let Some(entry) = source.files.files.get(path) else { return (false, None) };
        let id_on_disk = || -> io::Result<_> {
            let file = disk::open_file(&self.original, path)?;
            let bytes = file.metadata()?.len();
            source.repository.id_of("blob", file.take(bytes))
        };
        if entry.mode == mode && id_on_disk().is_ok_and(|id| id == entry.id) {
            return (true, None);
        }
        let Ok(Some(committed)) = source.files.read(path) else { return (false, None) };
        if FILTERED_STARTS.iter().any(|start| committed.bytes.starts_with(start)) {
            return (true, Some(committed));
        }
        let Ok(mut blob) = disk::read_blob(&self.original, path, MAX_PATCH_BYTES) else {
            return (false, None);
        };
        if line_endings::was_converted(&committed.bytes, &blob.bytes) {
            blob.bytes = line_endings::to_lf(&blob.bytes);
        }
        if !cfg!(unix) && committed.mode != Mode::Link {
            blob.mode = committed.mode;
        }
        (blob == committed, Some(blob))
    }
}
