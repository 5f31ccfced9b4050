//! Linux: the mounts that make up a view.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::Confined;
use crate::view::Right;

#[derive(Clone, Copy, PartialEq)]
pub enum Mount {
    Place(Right),
    /// Empty, writable, and gone with the run.
    Scratch,
    Processes,
    Devices,
}

pub struct Layout {
    /// Parents first, so that each mount covers part of an earlier one.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// The links to make where no mount shows them, and what each holds.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub has_rebuilt_folders: bool,
}

/// Short, for the sockets that clients put there, and never above a client's own folder.
pub const TEMPORARY: &str = "/run/tmp";
/// In all rebuilt folders together. Each entry is a mount, which takes time.
const MAX_REBUILT_ENTRIES: usize = 400;

impl Mount {
    pub fn is_shown(self) -> bool {
        matches!(self, Self::Place(Right::Read | Right::Write))
    }
}

impl Layout {
    pub fn of(confined: &Confined) -> Self {
        let (mounts, links) = (mounts(confined), confined.view.links.clone());
        let mut layout = Self { mounts, links, has_rebuilt_folders: false };
        layout.rebuild_folders_with_hidden_files();
        layout.links.retain(|link, _| {
            let around = mount_at(&layout.mounts, link);
            matches!(around, None | Some(Mount::Scratch | Mount::Place(Right::Hidden)))
        });
        layout
    }

    /// A mount over a file is lost when the person's editor or shell replaces that file. So a
    /// read-only folder is made anew from its other entries instead, outermost folders first.
    fn rebuild_folders_with_hidden_files(&mut self) {
        let mut hidden = BTreeMap::<(usize, PathBuf), Vec<PathBuf>>::new();
        for (path, mount) in &self.mounts {
            if *mount == Mount::Place(Right::Hidden)
                && !path.is_dir()
                && let Some(folder) = path.parent()
                && mount_at(&self.mounts, folder) == Some(Mount::Place(Right::Read))
            {
                let by_depth = (folder.components().count(), folder.to_owned());
                hidden.entry(by_depth).or_default().push(path.clone());
            }
        }
        let mut room = MAX_REBUILT_ENTRIES;
        for ((_, folder), files) in hidden {
            let Ok(entries) = fs::read_dir(&folder) else { continue };
            let entries = entries.flatten().map(|entry| entry.path());
            let others = entries.filter(|path| !self.mounts.contains_key(path));
            let others: Vec<_> = others.take(room + 1).collect();
            let Some(left) = room.checked_sub(others.len()) else { continue };
            room = left;
            others.into_iter().for_each(|path| self.show_entry(path));
            files.iter().for_each(|file| _ = self.mounts.remove(file));
            self.mounts.insert(folder, Mount::Place(Right::Hidden));
            self.has_rebuilt_folders = true;
        }
    }

    fn show_entry(&mut self, path: PathBuf) {
        if let Ok(target) = fs::read_link(&path) {
            self.links.insert(path, target);
        } else if path.is_dir() || path.is_file() {
            self.mounts.insert(path, Mount::Place(Right::Read));
        }
    }
}

fn mounts(confined: &Confined) -> BTreeMap<PathBuf, Mount> {
    let Confined { view, persons_home, .. } = confined;
    let mut mounts: BTreeMap<_, _> = (view.places.iter())
        .filter(|(path, _)| !path.starts_with("/proc") && !path.starts_with("/dev"))
        .map(|(path, right)| (path.clone(), Mount::Place(*right)))
        .collect();
    mounts.insert("/proc".into(), Mount::Processes);
    mounts.insert("/dev".into(), Mount::Devices);
    mounts.insert("/run".into(), Mount::Place(Right::Hidden));
    mounts.insert(TEMPORARY.into(), Mount::Scratch);
    mounts.entry("/tmp".into()).or_insert(Mount::Scratch);
    // So that a write to a home in /tmp fails, rather than seeming to work.
    if let Ok(home) = fs::canonicalize(persons_home)
        && mount_at(&mounts, &home) == Some(Mount::Scratch)
    {
        mounts.entry(home).or_insert(Mount::Place(Right::Hidden));
    }
    // A read-only mount does not stop a call to a socket.
    for socket in listening_sockets() {
        if mount_at(&mounts, &socket).is_some_and(Mount::is_shown) {
            mounts.insert(socket, Mount::Place(Right::Hidden));
        }
    }
    mounts.extend(view.socket.clone().map(|socket| (socket, Mount::Place(Right::Read))));
    mounts
}

fn mount_at(mounts: &BTreeMap<PathBuf, Mount>, path: &Path) -> Option<Mount> {
    path.ancestors().find_map(|place| mounts.get(place)).copied()
}

fn listening_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let paths = table.split(|&byte| byte == b'\n').filter_map(|row| {
        let start = memchr::memmem::find(row, b" /")? + 1;
        fs::canonicalize(std::ffi::OsStr::from_bytes(&row[start..])).ok()
    });
    paths.filter(|path| path.metadata().is_ok_and(|it| it.file_type().is_socket())).collect()
}
