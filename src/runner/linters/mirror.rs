//! A stand-in for a project, in which some files have other content. The rest are links.
//!
//! So an engine can judge a file that is not written yet, or no longer there, among its neighbours.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use drawbridge_gate::SourceFile;
use tempfile::TempDir;

pub struct Shadow {
    project: PathBuf,
    /// It holds only `top`, so a program that starts here finds nothing of the project's.
    pub outside: PathBuf,
    pub top: PathBuf,
    pub scratch: PathBuf,
    _folder: TempDir,
}

const MAX_LINKS: usize = 20_000;
const MAX_OPENINGS: usize = 100;

impl Shadow {
    pub fn new(project: &Path, sources: &[&SourceFile]) -> io::Result<Self> {
        // Pyright passes over whatever lies in a folder whose name begins with a dot.
        let folder = TempDir::with_prefix("drawbridge-")?;
        // The changed files are copied into it, and may hold secrets.
        drawbridge_platform::create_private_folder(folder.path())?;
        let real = dunce::canonicalize(folder.path())?;
        let (outside, scratch) = (real.join("shadow"), real.join("scratch"));
        let (top, project) = (outside.join("project"), project.to_owned());
        let shadow = Self { project, outside, top, scratch, _folder: folder };
        [&shadow.top, &shadow.scratch].into_iter().try_for_each(fs::create_dir_all)?;

        // All that is real comes first, so that nothing is ever written through a link.
        let mut folders = BTreeSet::new();
        for source in sources {
            let relative = source.path.strip_prefix(&shadow.project).map_err(io::Error::other)?;
            let file = shadow.top.join(relative);
            fs::create_dir_all(file.parent().unwrap_or(&file))?;
            fs::write(file, &source.text)?;
            folders.extend(relative.ancestors().skip(1));
        }
        shadow.link_the_rest(folders).map(|()| shadow)
    }

    pub fn path_of(&self, in_project: &Path) -> PathBuf {
        self.top.join(in_project.strip_prefix(&self.project).unwrap_or(Path::new("")))
    }

    /// Code is loaded from there, so that a mere draft never runs.
    pub fn original_of(&self, in_shadow: &Path) -> Option<PathBuf> {
        Some(self.project.join(in_shadow.strip_prefix(&self.top).ok()?)).filter(|it| it.exists())
    }

    /// A settings file of the project, unless a link leads out of that.
    pub fn settings_in(&self, in_shadow: &Path) -> Option<serde_json::Value> {
        let saved = drawbridge_guard::read_file(&self.original_of(in_shadow)?, Some(&self.project));
        let saved = saved.ok()??;
        // The parser is recursive, and an agent may have written the file.
        let openings = saved.iter().filter(|byte| b"[{".contains(byte)).count();
        (openings <= MAX_OPENINGS).then(|| drawbridge_model::parse_settings(&saved).ok())?
    }

    /// The first of the names in the nearest folder, from a real one up to the top.
    pub fn find(&self, from: &Path, names: &[&str]) -> Option<PathBuf> {
        let folders = from.ancestors().take_while(|folder| folder.starts_with(&self.top));
        let mut paths = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    /// Takes the place of a file of the project with that name, and never writes through to it.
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
                return Err(io::Error::other("over 20,000 files lie beside or above it"));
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

/// It takes Developer Mode.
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
    let shadow = Shadow::new(project.path(), &[&source]).unwrap();
    let mode = shadow.outside.parent().unwrap().metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}
