//! A peer's shared folders, and the resolution of paths inside them.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use drawbridge_model::{FileSource, Problem};
use drawbridge_platform::typed_path;
use drawbridge_platform::typed_path::unquoted;
use serde::Serialize;

use super::categories::{drawbridge_home_of, is_history};

/// The projects that one peer may read.
#[derive(Clone, Default)]
pub struct SharedFolders(pub Vec<SharedFolder>);

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct SharedFolder {
    /// The name that the peer knows it by.
    pub name: String,
    /// An absolute path with its symbolic links resolved.
    pub path: String,
}

/// Resolves a folder that the person typed.
pub fn resolve_folder(typed: &str) -> Result<String, Problem> {
    let typed = typed.trim();
    let bad = |cause: &str| Problem::BadFolder(typed.to_owned(), cause.to_owned());
    let path = full_path(typed).ok_or_else(|| bad("it is not a full path"))?;
    let real = real_path(&path).map_err(|error| bad(&error.kind().to_string()))?;
    if !path.is_dir() {
        Err(bad("it is not a folder"))
    } else if drawbridge_home_of(Path::new(&real)).is_some() {
        Err(bad("it is Drawbridge's data folder, or is inside it"))
    } else {
        Ok(real)
    }
}

impl SharedFolders {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|folder| Path::new(&folder.path))
    }

    /// Resolves a peer's path. Returns `None` both if it does not exist and if it is outside the
    /// shared folders.
    pub fn locate(&self, asked: &str) -> Option<FileSource> {
        let tidied = unquoted(asked).replace('\\', "/");
        [asked, &tidied].into_iter().find_map(|asked| {
            let asked = Path::new(asked);
            let from_name = asked.strip_prefix(".").unwrap_or(asked);
            let by_name = self.0.iter().find_map(|SharedFolder { name, path }| {
                let found = shared_source(path, from_name.strip_prefix(name).ok()?)?;
                let is_whole = from_name == Path::new(name);
                Some(if is_whole { FileSource { name: name.clone(), ..found } } else { found })
            });
            by_name.or_else(|| self.0.iter().find_map(|folder| shared_source(&folder.path, asked)))
        })
    }

    /// Resolves a path from the person or their own agent: any absolute path, or else one inside
    /// the shared folders.
    pub fn locate_own(&self, typed: &str) -> Result<FileSource, Problem> {
        let Some(path) = full_path(typed) else {
            return self.locate(typed).ok_or(Problem::NoSuchFile);
        };
        let real = PathBuf::from(real_path(&path).map_err(|_| Problem::NoSuchFile)?);
        let home = drawbridge_home_of(&real);
        // Received files and a task's work can be forwarded, which needs a touch. Nothing else in
        // the data folder can.
        let can_be_sent =
            |home: &Path| ["received", "runs"].iter().any(|part| real.starts_with(home.join(part)));
        if home.is_some_and(|home| !can_be_sent(home)) {
            return Err(Problem::InDrawbridgeHome);
        }
        let shared = self.paths().find(|folder| real.starts_with(folder));
        let shared = shared.filter(|_| home.is_none());
        let found = shared
            .or(real.parent())
            .and_then(|base| source_within(base.to_str()?, real.strip_prefix(base).ok()?));
        let source = found.ok_or(Problem::NoSuchFile)?;
        let name = path.file_name().map_or(source.name.clone(), |_| last_name(&path));
        Ok(FileSource { name, shared: shared.is_some(), ..source })
    }
}

/// Like `source_within`, but refuses the data folder, which is never shared even if a shared folder
/// contains it.
pub(super) fn shared_source(base: &str, path: &Path) -> Option<FileSource> {
    source_within(base, path).filter(|found| drawbridge_home_of(&found.path()).is_none())
}

/// Resolves `path` inside the folder `base`. `None` if it leads outside, or is not a file or
/// folder.
pub(super) fn source_within(base: &str, path: &Path) -> Option<FileSource> {
    let folder = open_base(base).ok()?;
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let inside = folder.canonicalize(path).ok()?;
    let kind = folder.metadata(&inside).ok()?.file_type();
    let name = match path.file_name() {
        Some(_) => last_name(path),
        None => last_name(&Path::new(base).join(&inside)),
    };
    let inside = inside.into_os_string().into_string().ok()?;
    (kind.is_file() || kind.is_dir()).then(|| FileSource {
        base: base.to_owned(),
        inside,
        name,
        shared: true,
    })
}

pub(super) fn is_in_history(source: &FileSource) -> bool {
    source.path().ancestors().any(|path| is_history(path, true))
}

/// Whether a folder that was resolved earlier is still there, and is reached by no link.
pub fn is_real_folder(folder: &str) -> bool {
    open_base(folder).is_ok()
}

/// Like [`is_real_folder`], but the folder must also be outside the data folder.
pub fn is_shareable(folder: &str) -> bool {
    shared_source(folder, Path::new("")).is_some()
}

/// Opens a folder that was resolved earlier. Fails if it has been replaced by a symbolic link,
/// whose target was never shared.
pub(super) fn open_base(base: &str) -> io::Result<Dir> {
    let folder = Dir::open_ambient_dir(base, ambient_authority())?;
    if real_path(Path::new(base))? == base {
        Ok(folder)
    } else {
        Err(io::ErrorKind::NotFound.into())
    }
}

pub(super) fn real_path(path: &Path) -> io::Result<String> {
    let real = dunce::canonicalize(path)?.into_os_string();
    real.into_string().map_err(|_| io::ErrorKind::InvalidFilename.into())
}

pub(super) fn last_name(path: &Path) -> String {
    path.file_name().map_or("root".into(), |name| name.to_string_lossy()).into_owned()
}

fn full_path(typed: &str) -> Option<PathBuf> {
    typed_path::read(typed).ok().filter(|path| path.is_absolute())
}
