//! Finds what a file or folder holds, in tree order, honouring `.gitignore`.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Source;
use super::disk::open_regular;
use super::links::slashed;
use super::overview::{Sketch, Skip};
use crate::model::limits::{MAX_DEPTH, MAX_ENTRIES};
use crate::model::{Fault, SizeLimit};

const MAX_GITIGNORE_BYTES: u64 = 1024 * 1024;

pub struct Found {
    pub name: OsString,
    pub depth: u8,
    pub is_folder: bool,
}

pub struct Walk<'a> {
    pub include_ignored: bool,
    pub limit: SizeLimit,
    pub sketch: &'a mut Sketch,
}

struct Descent<'a> {
    walk: Walk<'a>,
    root: PathBuf,
    /// Outermost first.
    ignores: Vec<Gitignore>,
    found: Vec<Found>,
}

impl Walk<'_> {
    /// Reads no content, so that what is over a limit is refused quickly.
    pub fn run(self, source: &Source, base: &Dir) -> Result<Vec<Found>, Fault> {
        let metadata = base.metadata(&source.inside).map_err(|_| Fault::Unreadable)?;
        let root = Found { name: (&source.name).into(), depth: 0, is_folder: metadata.is_dir() };
        if !root.is_folder {
            return self.limit.check(metadata.len()).map(|()| vec![root]);
        }
        let path = source.path();
        let ignores = ignores_above(source);
        let mut descent = Descent { walk: self, root: path.clone(), ignores, found: vec![root] };
        let (folder, children) =
            open(base, source.inside.as_ref()).map_err(|_| Fault::Unreadable)?;
        descent.enter(&folder, children, &path, 1)?;
        Ok(descent.found)
    }
}

impl Descent<'_> {
    fn enter(
        &mut self,
        folder: &Dir,
        children: Vec<OsString>,
        path: &Path,
        depth: u8,
    ) -> Result<(), Fault> {
        if children.len() > MAX_ENTRIES {
            return Err(Fault::TooMany);
        }
        self.ignores.push(read_gitignore(folder, path));
        for name in children {
            let path = path.join(&name);
            if let Some(why) = self.visit(folder, name, &path, depth)? {
                let inside = path.strip_prefix(&self.root).unwrap_or(&path);
                self.walk.sketch.skip(&slashed(inside), why);
            }
        }
        self.ignores.pop();
        Ok(())
    }

    fn visit(
        &mut self,
        folder: &Dir,
        name: OsString,
        path: &Path,
        depth: u8,
    ) -> Result<Option<Skip>, Fault> {
        let Ok(metadata) = folder.symlink_metadata(&name) else {
            return Ok(Some(Skip::Unreadable));
        };
        let is_folder = metadata.is_dir();
        if !self.walk.include_ignored && (name == ".git" || self.is_ignored(path, is_folder)) {
            return Ok(Some(Skip::Ignored));
        }
        if !is_folder && !metadata.is_file() {
            return Ok(Some(if metadata.is_symlink() { Skip::Link } else { Skip::Special }));
        }
        if self.found.len() == MAX_ENTRIES || usize::from(depth) > MAX_DEPTH {
            return Err(Fault::TooMany);
        }
        if is_folder {
            let Ok((inner, children)) = open(folder, &name) else {
                return Ok(Some(Skip::Unreadable));
            };
            self.found.push(Found { name, depth, is_folder });
            self.enter(&inner, children, path, depth + 1)?;
        } else {
            self.walk.limit.check(metadata.len())?;
            self.found.push(Found { name, depth, is_folder });
        }
        Ok(None)
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.ignores.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn open(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<OsString>)> {
    let folder = parent.open_dir(name)?;
    let entries = folder.entries()?.take(MAX_ENTRIES + 1);
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok((folder, names))
}

/// Up to the top of the repository or, outside one, to the shared folder.
fn ignores_above(source: &Source) -> Vec<Gitignore> {
    let path = source.path();
    let repository = path.ancestors().find(|folder| folder.join(".git").exists());
    let top = repository.unwrap_or(if source.shared { source.base.as_ref() } else { &path });
    let above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let read = |path| {
        Dir::open_ambient_dir(path, ambient_authority()).map(|folder| read_gitignore(&folder, path))
    };
    let mut ignores: Vec<_> = above.flat_map(read).collect();
    ignores.reverse();
    ignores
}

/// Like git, passes over a line that is no pattern.
fn read_gitignore(folder: &Dir, path: &Path) -> Gitignore {
    let mut bytes = Vec::new();
    let read = open_regular(folder, Path::new(".gitignore"))
        .and_then(|(file, _)| file.take(MAX_GITIGNORE_BYTES).read_to_end(&mut bytes));
    if read.is_err() {
        return Gitignore::empty();
    }
    let mut rules = GitignoreBuilder::new(path);
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
        rules.add_line(None, line).ok();
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
