//! Linux: the mounts that make up a view.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::SandboxSpec;
use crate::view::Permission;

#[derive(Clone, Copy, PartialEq)]
pub enum Mount {
    Host(Permission),
    /// Empty, writable, and gone with the run.
    Scratch,
    Processes,
    Devices,
}

pub struct MountLayout {
    /// Parents first, so that each mount covers part of an earlier one.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// The links to create because no mount shows them, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Whether any folder is mounted entry by entry, in order to leave out its hidden files.
    pub has_rebuilt_folders: bool,
}

/// The run's temporary folder inside the sandbox. The path is short, because clients put sockets
/// there, and it is never a parent of a client's own folder.
pub const TEMPORARY_FOLDER: &str = "/run/tmp";
/// The limit for all rebuilt folders together. Each entry is a mount, which takes time.
const MAX_REBUILT_ENTRIES: usize = 400;

impl Mount {
    pub fn is_shown(self) -> bool {
        matches!(self, Self::Host(Permission::Read | Permission::Write))
    }
}

impl MountLayout {
    pub fn of(spec: &SandboxSpec) -> Self {
        let mounts = mounts(spec);
        let links = spec.view.links.clone();
        let mut layout = Self { mounts, links, has_rebuilt_folders: false };
        layout.rebuild_folders_with_hidden_files();
        layout.links.retain(|link, _| {
            let around = mount_at(&layout.mounts, link);
            matches!(around, None | Some(Mount::Scratch | Mount::Host(Permission::Hidden)))
        });
        layout
    }

    /// A mount that hides a file disappears when the person's editor or shell replaces that file.
    /// So a read-only folder with hidden files is rebuilt from its other entries instead, outermost
    /// folders first.
    fn rebuild_folders_with_hidden_files(&mut self) {
        let mut hidden = BTreeMap::<(usize, PathBuf), Vec<PathBuf>>::new();
        for (path, mount) in &self.mounts {
            if *mount == Mount::Host(Permission::Hidden)
                && !path.is_dir()
                && let Some(folder) = path.parent()
                && mount_at(&self.mounts, folder) == Some(Mount::Host(Permission::Read))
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
            self.mounts.insert(folder, Mount::Host(Permission::Hidden));
            self.has_rebuilt_folders = true;
        }
    }

    fn show_entry(&mut self, path: PathBuf) {
        if let Ok(target) = fs::read_link(&path) {
            self.links.insert(path, target);
        } else if path.is_dir() || path.is_file() {
            self.mounts.insert(path, Mount::Host(Permission::Read));
        }
    }
}

fn mounts(spec: &SandboxSpec) -> BTreeMap<PathBuf, Mount> {
    let SandboxSpec { view, user_home, .. } = spec;
    let mut mounts: BTreeMap<_, _> = (view.permissions.iter())
        .filter(|(path, _)| !path.starts_with("/proc") && !path.starts_with("/dev"))
        .map(|(path, permission)| (path.clone(), Mount::Host(*permission)))
        .collect();
    mounts.insert("/proc".into(), Mount::Processes);
    mounts.insert("/dev".into(), Mount::Devices);
    mounts.insert("/run".into(), Mount::Host(Permission::Hidden));
    mounts.insert(TEMPORARY_FOLDER.into(), Mount::Scratch);
    mounts.entry("/tmp".into()).or_insert(Mount::Scratch);
    // This makes a write to a home folder inside /tmp fail, rather than seem to work.
    if let Ok(home) = fs::canonicalize(user_home)
        && mount_at(&mounts, &home) == Some(Mount::Scratch)
    {
        mounts.entry(home).or_insert(Mount::Host(Permission::Hidden));
    }
    // Hide sockets, because a read-only mount does not stop a program from connecting to one.
    for socket in listening_sockets() {
        if mount_at(&mounts, &socket).is_some_and(Mount::is_shown) {
            mounts.insert(socket, Mount::Host(Permission::Hidden));
        }
    }
    // A mount inside a task's copy or an overlay would show the person's own file there.
    mounts.retain(|path, _| view.sources.contains_key(path) || !view.is_replaced(path));
    mounts.extend(view.socket.clone().map(|socket| (socket, Mount::Host(Permission::Read))));
    mounts
}

fn mount_at(mounts: &BTreeMap<PathBuf, Mount>, path: &Path) -> Option<Mount> {
    path.ancestors().find_map(|ancestor| mounts.get(ancestor)).copied()
}

fn listening_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let paths = table.split(|&byte| byte == b'\n').filter_map(|row| {
        let start = memchr::memmem::find(row, b" /")? + 1;
        fs::canonicalize(std::ffi::OsStr::from_bytes(&row[start..])).ok()
    });
    paths
        .filter(|path| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()))
        .collect()
}
