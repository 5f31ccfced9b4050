//! Decides which files are ignored. In a repository git decides, and elsewhere the `.gitignore`
//! files do.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use drawbridge_model::FileSource;
use drawbridge_model::limits::MAX_IGNORE_FILE_BYTES;
use drawbridge_platform::read_regular;
use drawbridge_screen::{Flag, FlagKind};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::git::{self, GitFiles};

/// The rules for the direct contents of one folder.
#[derive(Clone)]
pub enum IgnoreRules {
    Git(Rc<GitFiles>),
    /// The `.gitignore` files outside a repository, outermost first.
    Plain(Vec<Rc<Gitignore>>),
    /// The folder itself is ignored.
    Everything,
    /// The person has asked for ignored files too.
    Nothing,
    /// The rules could not be read, for this reason. Whatever is found here needs a touch.
    Unknown(Rc<str>),
}

/// Given the top of a repository, lists the files that are needed to tell whether a path in it is
/// ignored.
type Lister<'a> = &'a dyn Fn(&Path, &Path) -> io::Result<Rc<GitFiles>>;

impl IgnoreRules {
    /// The rules for a folder's contents or, for a file, the rules that apply to the file itself.
    pub fn of(source: &FileSource) -> Self {
        Self::listed_by(&list_all, source)
    }

    /// Like [`Self::of`], but much faster in a large repository, because it covers only the
    /// folder's direct contents. Do not call [`Self::enter`] on the result.
    pub fn of_one_level(source: &FileSource) -> Self {
        let path = source.path();
        let list = |top: &Path, needed: &Path| match needed == path {
            true => GitFiles::list_one_level(top, needed).map(Rc::new),
            false => list_all(top, needed),
        };
        Self::listed_by(&list, source)
    }

    /// Like [`Self::of`] for each source, but git reads a repository's index only once for all the
    /// files that it lists.
    pub fn of_each(sources: &[&FileSource]) -> Vec<Self> {
        let paths = Vec::from_iter(sources.iter().map(|source| source.path()));
        let by_repository = RefCell::new(HashMap::new());
        let list = |top: &Path, needed: &Path| {
            let list_together = || {
                let inside = paths.iter().filter(|path| path.starts_with(top) && path.is_file());
                let inside = Vec::from_iter(inside);
                (inside.len() > 1).then(|| GitFiles::list(top, &inside).ok().map(Rc::new))?
            };
            let mut by_repository = by_repository.borrow_mut();
            match by_repository.entry(top.to_owned()).or_insert_with(list_together) {
                Some(files) if needed.is_file() && files.contains(needed) => Ok(files.clone()),
                _ => list_all(top, needed),
            }
        };
        sources.iter().map(|source| Self::listed_by(&list, source)).collect()
    }

    fn listed_by(list: Lister, source: &FileSource) -> Self {
        let base = Path::new(&source.base);
        let path = source.path();
        let mut folders: Vec<_> =
            path.ancestors().take_while(|folder| folder.starts_with(base)).collect();
        folders.retain(|folder| folder.is_dir());
        folders.reverse();
        // Listing one path of a large repository is much faster than listing all of it.
        let needed_below = |start: usize| {
            let inner = folders.iter().skip(start).find(|folder| git::is_repository(folder));
            inner.copied().unwrap_or(&path)
        };
        let mut rules = Self::of_enclosing_repository(list, base, needed_below(0));
        for (depth, folder) in folders.iter().enumerate() {
            rules = match depth > 0 && rules.ignores(folder, true) {
                true => Self::Everything,
                false => rules.enter_for(list, folder, needed_below(depth + 1)),
            };
        }
        rules
    }

    /// Returns the rules that apply inside a subfolder which is not itself ignored.
    pub fn enter(&self, folder: &Path) -> Self {
        self.enter_for(&list_all, folder, folder)
    }

    /// Whether the path is ignored. In a repository, a folder with no file that git lists counts as
    /// ignored.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        match self {
            Self::Git(files) => !files.contains(path),
            Self::Plain(files) => {
                let mut matches = files.iter().rev().map(|file| file.matched(path, is_folder));
                matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
            }
            Self::Everything => true,
            Self::Nothing | Self::Unknown(_) => false,
        }
    }

    /// Returns a flag if it is unknown which files are ignored.
    pub fn flag(&self) -> Option<Flag> {
        let Self::Unknown(cause) = self else { return None };
        let reason = format!("Ignored files may be among these, because {cause}.");
        Some(Flag::new(FlagKind::Caution, "files.ignore_rules_unread", reason))
    }

    /// The rules of the repository that the shared folder `base` is inside, if any. If the
    /// repository ignores the folder, its rules do not apply, since the person chose to share the
    /// folder anyway.
    fn of_enclosing_repository(list: Lister, base: &Path, needed: &Path) -> Self {
        let top = base.ancestors().find(|folder| git::is_repository(folder));
        let Some(top) = top.filter(|&top| top != base) else { return Self::Plain(Vec::new()) };
        match git::is_ignored(top, base) {
            Ok(true) => Self::Plain(Vec::new()),
            Ok(false) => Self::from_git(list, top, needed),
            Err(error) => Self::Unknown(error.to_string().into()),
        }
    }

    fn enter_for(&self, list: Lister, folder: &Path, needed: &Path) -> Self {
        match self {
            Self::Git(_) | Self::Plain(_) if git::is_repository(folder) => {
                Self::from_git(list, folder, needed)
            }
            Self::Plain(outer) => match read_gitignore(folder) {
                Ok(own) => Self::Plain(outer.iter().cloned().chain(own.map(Rc::new)).collect()),
                Err(error) => Self::Unknown(format!("a .gitignore cannot be read: {error}").into()),
            },
            _ => self.clone(),
        }
    }

    fn from_git(list: Lister, top: &Path, needed: &Path) -> Self {
        match list(top, needed) {
            Ok(files) => Self::Git(files),
            Err(error) => Self::Unknown(error.to_string().into()),
        }
    }
}

fn list_all(top: &Path, needed: &Path) -> io::Result<Rc<GitFiles>> {
    GitFiles::list(top, &[needed]).map(Rc::new)
}

/// The outermost files and folders below `top` that git ignores. The list is empty outside a
/// repository, if git fails, or if git ignores `top` itself.
pub fn ignored_by_git(top: &Path) -> Vec<PathBuf> {
    let mut ignored = Vec::new();
    let mut folders =
        vec![(top.to_owned(), IgnoreRules::of_enclosing_repository(&list_all, top, top))];
    while let Some((folder, outer)) = folders.pop() {
        let is_repository = git::is_repository(&folder);
        let rules =
            if is_repository { IgnoreRules::from_git(&list_all, &folder, &folder) } else { outer };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name() != ".git") {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if rules.ignores(&entry.path(), is_folder) {
                ignored.push(entry.path());
            } else if is_folder {
                folders.push((entry.path(), rules.clone()));
            }
        }
    }
    ignored
}

/// Reads the folder's `.gitignore`, if it has one. As in git, a symbolic link is not followed, and
/// a line that is not a valid pattern is skipped.
fn read_gitignore(folder: &Path) -> anyhow::Result<Option<Gitignore>> {
    let file = folder.join(".gitignore");
    if !file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Ok(None);
    }
    let mut rules = GitignoreBuilder::new(folder);
    for line in encoding_rs::UTF_8.decode(&read_regular(&file, MAX_IGNORE_FILE_BYTES)?).0.lines() {
        rules.add_line(None, line).ok();
    }
    Ok(Some(rules.build()?))
}
