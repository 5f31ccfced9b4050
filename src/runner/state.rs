//! One conversation's folder. An earlier turn could write in it, so no link in it is followed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use drawbridge_platform::replace_cache;

pub struct State {
    /// Stands in for the person's home.
    pub home: PathBuf,
    /// A preset's settings and its record of the conversation.
    pub client: PathBuf,
    pub temporary: PathBuf,
    /// The run is shown only the three above, so it cannot change the notes here.
    pub folder: PathBuf,
}

const CLIENT: &str = "client";
/// Names the files that were given. They may hold keys, so they last for one turn.
const GIVEN: &str = "given";

impl State {
    pub fn open(folder: &Path) -> io::Result<Self> {
        create_private(folder)?;
        let folder = dunce::canonicalize(folder)?;
        let [home, client, temporary] = parts(&folder);
        for part in [&home, &client, &temporary] {
            create_private(part)?;
            if !part.symlink_metadata()?.is_dir() {
                return Err(io::Error::other("a link has taken a folder's place"));
            }
        }
        Ok(Self { home, client, temporary, folder })
    }

    /// Puts a file in the client's folder for this turn.
    pub fn give(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.client.join(name);
        let mut given = File::options().create(true).append(true).open(self.folder.join(GIVEN))?;
        writeln!(given, "{name}")?;
        replace_cache(&path, content.as_ref())?;
        Ok(path)
    }

    /// Makes `~/relative` lead to the person's own file, where a program will look for it.
    #[cfg(unix)]
    pub fn link(&self, relative: &Path, target: &Path) -> io::Result<()> {
        let home = cap_std::fs::Dir::open_ambient_dir(&self.home, cap_std::ambient_authority())?;
        home.create_dir_all(relative.parent().unwrap_or(relative))?;
        home.symlink_contents(target, relative)
    }

    #[cfg(not(unix))]
    pub fn link(&self, _relative: &Path, _target: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        take_back_given(&self.folder);
    }
}

/// The home, the client's folder and the temporary one.
pub fn parts(folder: &Path) -> [PathBuf; 3] {
    ["home", CLIENT, "tmp"].map(|name| folder.join(name))
}

pub fn take_back_given(folder: &Path) {
    for name in fs::read_to_string(folder.join(GIVEN)).unwrap_or_default().lines() {
        let _ = fs::remove_file(folder.join(CLIENT).join(name));
    }
    let _ = fs::remove_file(folder.join(GIVEN));
}

/// The start of a plain file. A link or a pipe in its place is refused.
pub fn read_plain(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    let file = {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        File::from(rustix::fs::open(path, flags, Mode::empty())?)
    };
    #[cfg(not(unix))]
    let file = File::open(path)?;
    if !file.metadata()?.is_file() || path.is_symlink() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut content = Vec::new();
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// Unlike the home's own folders, one that exists keeps its mode: changing it would follow a link.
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
    fn keys_that_a_killed_node_had_given_are_taken_back() {
        let folder = tempfile::tempdir().unwrap();
        let state = State::open(folder.path()).unwrap();
        let given = state.give("auth.json", "{}").unwrap();
        std::mem::forget(state);
        assert!(given.exists());
        crate::tidy(folder.path());
        assert!(!given.exists());
    }
}
