//! Decides which files are ignored. In a repository git decides, and elsewhere the `.gitignore`
//! files do.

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

impl IgnoreRules {
    /// The rules for a folder's contents or, for a file, the rules that apply to the file itself.
    pub fn of(source: &FileSource) -> Self {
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
        let mut rules = Self::around(base, needed_below(0));
        for (depth, folder) in folders.iter().enumerate() {
            rules = match depth > 0 && rules.ignores(folder, true) {
                true => Self::Everything,
                false => rules.enter_for(folder, needed_below(depth + 1)),
            };
        }
        rules
    }

    /// Returns the rules that apply inside a subfolder which is not itself ignored.
    pub fn enter(&self, folder: &Path) -> Self {
        self.enter_for(folder, folder)
    }

    /// In a repository, a folder with no file that git lists counts as ignored.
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

    /// A shared folder may be inside a repository. If the repository ignores it, its rules do not
    /// apply, since the person chose to share the folder anyway.
    fn around(base: &Path, needed: &Path) -> Self {
        let top = base.ancestors().find(|folder| git::is_repository(folder));
        let Some(top) = top.filter(|&top| top != base) else { return Self::Plain(Vec::new()) };
        match git::is_ignored(top, base) {
            Ok(true) => Self::Plain(Vec::new()),
            Ok(false) => Self::from_git(top, needed),
            Err(error) => Self::Unknown(error.to_string().into()),
        }
    }

    fn enter_for(&self, folder: &Path, needed: &Path) -> Self {
        match self {
            Self::Git(_) | Self::Plain(_) if git::is_repository(folder) => {
                Self::from_git(folder, needed)
            }
            Self::Plain(outer) => match read_gitignore(folder) {
                Ok(own) => Self::Plain(outer.iter().cloned().chain(own.map(Rc::new)).collect()),
                Err(error) => Self::Unknown(format!("a .gitignore cannot be read: {error}").into()),
            },
            _ => self.clone(),
        }
    }

    fn from_git(top: &Path, needed: &Path) -> Self {
        match GitFiles::list(top, needed) {
            Ok(files) => Self::Git(files.into()),
            Err(error) => Self::Unknown(error.to_string().into()),
        }
    }
}

/// The outermost files and folders below `top` that git ignores. The list is empty outside a
/// repository, if git fails, or if git ignores `top` itself.
pub fn ignored_by_git(top: &Path) -> Vec<PathBuf> {
    let mut ignored = Vec::new();
    let mut folders = vec![(top.to_owned(), IgnoreRules::around(top, top))];
    while let Some((folder, outer)) = folders.pop() {
        let is_repository = git::is_repository(&folder);
        let rules = if is_repository { IgnoreRules::from_git(&folder, &folder) } else { outer };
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

/// As in git, a symbolic link is not followed, and a line that is not a valid pattern is skipped.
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
