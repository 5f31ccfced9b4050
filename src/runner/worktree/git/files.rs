//! The files of one commit.

use std::collections::BTreeMap;
use std::io::{self, Read};

use drawbridge_model::limits::MAX_PATCH_BYTES;

use super::objects::{Objects, damaged};
use super::{Process, Repository};
use crate::worktree::disk::{Blob, Mode};
use crate::worktree::path::{TreePath, os_name};

pub struct CommitFiles {
    pub files: BTreeMap<TreePath, Entry>,
    /// The commit id of each submodule.
    pub submodules: BTreeMap<TreePath, String>,
    objects: Objects,
}

pub struct Entry {
    pub mode: Mode,
    pub id: String,
}

impl CommitFiles {
    /// Lists what is inside `folder`, with paths relative to that folder.
    pub fn list(repository: &Repository, commit: &str, folder: &TreePath) -> io::Result<Self> {
        let mut command = repository.git(&["ls-tree", "-r", "-z", "--full-tree", commit, "--"]);
        if !folder.0.is_empty() {
            command.arg(os_name(&folder.0)?);
        }
        let listing = Process::start(&mut command)?;
        let objects = Objects::contents(repository)?;
        let (mut files, mut submodules) = (BTreeMap::new(), BTreeMap::new());
        for line in listing.finish(|_| Ok(()))?.split(|&byte| byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', line) else { continue };
            let Some(path) = TreePath(line[tab + 1..].into()).inside(folder) else { continue };
            let fields = String::from_utf8_lossy(&line[..tab]);
            let id = fields.rsplit(' ').next().ok_or_else(damaged)?.to_owned();
            let mode = match fields.split(' ').next() {
                Some("160000") => {
                    submodules.insert(path, id);
                    continue;
                }
                Some("120000") => Mode::Link,
                Some("100755") => Mode::Executable,
                _ => Mode::Plain,
            };
            files.insert(path, Entry { mode, id });
        }
        Ok(Self { files, submodules, objects })
    }

    /// `None` if the commit has no such file.
    pub fn read(&mut self, path: &TreePath) -> io::Result<Option<Blob>> {
        let Some(Entry { mode, id }) = self.files.get(path) else { return Ok(None) };
        Ok(Some(Blob { mode: *mode, bytes: self.objects.read(id, MAX_PATCH_BYTES)? }))
    }

    /// Visits the files for which `is_wanted` is true. The content is `None` if a partial clone
    /// lacks it.
    pub fn read_each(
        &self,
        repository: &Repository,
        is_wanted: impl Fn(&TreePath) -> bool,
        mut visit: impl FnMut(&TreePath, Mode, Option<io::Take<&mut dyn Read>>) -> io::Result<()>,
    ) -> io::Result<()> {
        let wanted: Vec<_> = self.files.iter().filter(|(path, _)| is_wanted(path)).collect();
        let ids: Vec<_> = wanted.iter().map(|(_, entry)| entry.id.as_str()).collect();
        repository.read_objects(&ids, |index, content| {
            visit(wanted[index].0, wanted[index].1.mode, content)
        })
    }

    pub fn is_in_submodule(&self, path: &TreePath) -> bool {
        !self.submodules.is_empty()
            && path.ancestors().any(|folder| self.submodules.contains_key(&folder))
    }
}
