//! A temporary mirror of a project, in which some files have different content and the rest are
//! symbolic links to the originals.
//!
//! This lets an engine check a version of a file that is not on disk, in the context of its
//! project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use drawbridge_gate::SourceFile;
use tempfile::TempDir;

pub struct ProjectMirror {
    project: PathBuf,
    /// A folder that contains only `top`, so a program that starts here finds none of the project's
    /// configuration.
    pub outside: PathBuf,
    /// The mirror of the project's folder.
    pub top: PathBuf,
    pub scratch: PathBuf,
    _folder: TempDir,
}

const MAX_LINKS: usize = 20_000;
const MAX_BRACKETS: usize = 100;

impl ProjectMirror {
    pub fn new(project: &Path, sources: &[&SourceFile]) -> io::Result<Self> {
        // The name must not begin with a dot, because Pyright skips everything in such a folder.
        let folder = TempDir::with_prefix("drawbridge-")?;
        // The changed files are copied into this folder, and may hold secrets.
        drawbridge_platform::create_private_folder(folder.path())?;
        let real = dunce::canonicalize(folder.path())?;
        let (outside, scratch) = (real.join("shadow"), real.join("scratch"));
        let top = outside.join("project");
        let project = project.to_owned();
        let mirror = Self { project, outside, top, scratch, _folder: folder };
        [&mirror.top, &mirror.scratch].into_iter().try_for_each(fs::create_dir_all)?;

        // Write the real files before creating any links, so that nothing is ever written through a
        // link.
        let mut folders = BTreeSet::new();
        for source in sources {
            let relative = source.path.strip_prefix(&mirror.project).map_err(io::Error::other)?;
            let file = mirror.top.join(relative);
            fs::create_dir_all(file.parent().unwrap_or(&file))?;
            fs::write(file, &source.text)?;
            folders.extend(relative.ancestors().skip(1));
        }
        mirror.link_the_rest(folders).map(|()| mirror)
    }

    pub fn path_of(&self, in_project: &Path) -> PathBuf {
        self.top.join(in_project.strip_prefix(&self.project).unwrap_or(Path::new("")))
    }

    /// The project's own copy of a mirrored path. Code is loaded from there, so that an unapproved
    /// change never runs.
    pub fn original_of(&self, in_mirror: &Path) -> Option<PathBuf> {
        Some(self.project.join(in_mirror.strip_prefix(&self.top).ok()?))
            .filter(|path| path.exists())
    }

    /// Reads one of the project's settings files, unless a link leads out of the project.
    pub fn settings_in(&self, in_mirror: &Path) -> Option<serde_json::Value> {
        let saved = drawbridge_guard::read_file(&self.original_of(in_mirror)?, Some(&self.project));
        let saved = saved.ok()??;
        // Limit the nesting, because the parser is recursive and an agent may have written the
        // file.
        let brackets = saved.iter().filter(|byte| b"[{".contains(byte)).count();
        (brackets <= MAX_BRACKETS).then(|| drawbridge_model::parse_settings(&saved).ok())?
    }

    /// Finds the first of `names` in the nearest folder, searching from `from` up to the top.
    pub fn find(&self, from: &Path, names: &[&str]) -> Option<PathBuf> {
        let folders = from.ancestors().take_while(|folder| folder.starts_with(&self.top));
        let mut paths = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    /// Adds a file. It replaces any link of that name, and never writes through it to the project.
    pub fn add(&self, folder: &Path, name: &str, content: &str) -> io::Result<PathBuf> {
        let file = folder.join(name);
        drawbridge_platform::replace_cache(&file, content.as_bytes()).map(|()| file)
    }

    fn link_the_rest(&self, folders: BTreeSet<&Path>) -> io::Result<()> {
        // A folder of the project may be a link to one outside, whose names must not be listed.
        let Ok(project) = Dir::open_ambient_dir(&self.project, cap_std::ambient_authority()) else {
            return Ok(());
        };
        let names = folders.into_iter().flat_map(|folder| {
            let entries = project.read_dir(Path::new(".").join(folder)).into_iter().flatten();
            entries.flatten().map(move |entry| folder.join(entry.file_name()))
        });
        for (count, name) in names.filter(|name| !name.ends_with(".git")).enumerate() {
            if count == MAX_LINKS {
                return Err(io::Error::other(format!(
                    "its folder and the folders above it have over {MAX_LINKS} files"
                )));
            }
            match link(self.project.join(&name), self.top.join(&name)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

/// On Windows, creating a symbolic link needs Developer Mode.
#[cfg(windows)]
fn link(target: PathBuf, link: PathBuf) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

#[cfg(all(test, unix))]
#[test]
fn other_users_cannot_read_the_copies() {
    use std::os::unix::fs::PermissionsExt;

    let project = tempfile::tempdir().unwrap();
    let source = SourceFile::new(project.path(), &project.path().join("a.py"), String::new());
    let mirror = ProjectMirror::new(project.path(), &[&source]).unwrap();
    let mode = mirror.outside.parent().unwrap().metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}
