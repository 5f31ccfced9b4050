//! One conversation's folder. An earlier turn could write in it, so links in it are never followed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use drawbridge_clients::wake::StateFolders;
use drawbridge_platform::replace_cache;

pub struct ConversationState {
    /// The run sees only these subfolders, so it cannot change the runner's own files next to them.
    pub folders: StateFolders,
    pub root: PathBuf,
}

/// The subfolder that stores what a run writes through its overlays.
pub const LAYERS: &str = "layers";
/// Lists the files that were written for the client. They may contain keys, so they last for one
/// turn.
const CLIENT_FILE_LIST: &str = "given";

impl ConversationState {
    pub fn open(root: &Path) -> io::Result<Self> {
        create_private(root)?;
        let root = dunce::canonicalize(root)?;
        let folders = StateFolders::inside(&root);
        folders.all().into_iter().try_for_each(|folder| create_real_folder(folder))?;
        Ok(Self { folders, root })
    }

    /// Puts a file in the client's folder for this turn.
    pub fn write_client_file(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.folders.client.join(name);
        let mut list =
            File::options().create(true).append(true).open(self.root.join(CLIENT_FILE_LIST))?;
        writeln!(list, "{name}")?;
        let mut folder = self.folders.client.clone();
        for step in Path::new(name).parent().into_iter().flatten() {
            folder.push(step);
            create_real_folder(&folder)?;
        }
        replace_cache(&path, content.as_ref())?;
        Ok(path)
    }
}

impl Drop for ConversationState {
    fn drop(&mut self) {
        remove_client_files(&self.root);
    }
}

/// Makes `home/relative` lead to the person's own file, where a program will look for it.
#[cfg(unix)]
pub fn link_into(home: &Path, relative: &Path, target: &Path) -> io::Result<()> {
    let home = cap_std::fs::Dir::open_ambient_dir(home, cap_std::ambient_authority())?;
    home.create_dir_all(relative.parent().unwrap_or(relative))?;
    home.symlink_contents(target, relative)
}

#[cfg(not(unix))]
pub fn link_into(_home: &Path, _relative: &Path, _target: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Removes what commands have built, downloaded and cached. The conversation can still be resumed.
pub fn remove_command_files(root: &Path) -> io::Result<()> {
    let StateFolders { command_home, temporary, .. } = StateFolders::inside(root);
    [root.join(LAYERS), command_home, temporary]
        .iter()
        .try_for_each(|folder| crate::worktree::remove(folder))
}

pub fn remove_client_files(root: &Path) {
    let list = root.join(CLIENT_FILE_LIST);
    let client_folder = StateFolders::inside(root).client;
    if let Ok(folder) =
        cap_std::fs::Dir::open_ambient_dir(client_folder, cap_std::ambient_authority())
    {
        for name in fs::read_to_string(&list).unwrap_or_default().lines() {
            let _ = folder.remove_file(name);
        }
    }
    let _ = fs::remove_file(list);
}

/// Creates a private folder, and fails if a symbolic link is in its place.
fn create_real_folder(folder: &Path) -> io::Result<()> {
    create_private(folder)?;
    match folder.symlink_metadata()?.is_dir() {
        true => Ok(()),
        false => Err(io::Error::other("a folder was replaced by a link")),
    }
}

/// Creates a folder that only its owner can open. One that already exists keeps its mode, because
/// changing the mode would follow a link.
fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_left_behind_by_a_killed_node_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let state = ConversationState::open(folder.path()).unwrap();
        let given = state.write_client_file("auth.json", "{}").unwrap();
        std::mem::forget(state);
        assert!(given.exists());
        crate::clean_up_after_crash(folder.path());
        assert!(!given.exists());
    }
}
