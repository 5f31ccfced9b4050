//! The ignored folders and files that a project needs in order to build and run its tests.
//!
//! Only known kinds count, because any other ignored file may be private.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;
use drawbridge_clients::wake::TaskCopy;
use drawbridge_model::is_dependency_folder;
use drawbridge_model::limits::MAX_COPY_BYTES;
use walkdir::WalkDir;

use super::disk;
use super::path::TreePath;
use super::scope::WorktreeScope;
use super::snapshot::SnapshotIndex;

/// Only tools write to a folder with one of these names, or with one of these entries.
const GENERATED_FOLDERS: [&str; 3] = ["node_modules", "__pycache__", "*.egg-info"];
/// Cargo, pytest, mypy and Ruff mark their folders with the first of these files. The others mark
/// environments.
const GENERATED_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// Generated folders that a copy does not get. These caches are quick to rebuild, and a stale one
/// could be used instead of the task's code.
const CACHES: [&str; 2] = ["__pycache__", "*_cache"];

/// Dependency and build folders. They count as such only if git ignores them.
const FOLDERS: [&str; 23] = [
    ".build",
    ".dart_tool",
    ".gradle",
    ".next",
    ".nox",
    ".nuxt",
    ".pixi",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".yarn/cache",
    ".yarn/unplugged",
    "Pods",
    "__pypackages__",
    "_build",
    "bower_components",
    "build",
    "deps",
    "dist",
    "obj",
    "target",
    "vendor",
    "vendor/bundle",
];
/// More build folders, which count only if they are also beside a `package.json`.
const PACKAGE_FOLDERS: [&str; 2] = ["lib", "out"];
/// Lock files and build output that a copy needs, though git may ignore them.
const FILES: [&str; 14] = [
    "*.pyd",
    "*.so",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    "Cargo.lock",
    "Gemfile.lock",
    "_version.py",
    "composer.lock",
    "package-lock.json",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];

/// These are left out of a task's copy, because a build makes them again.
const COMPILED_FILES: [&str; 3] = ["*.class", "*.o", "*.pyc"];

/// Whether an ignored path in the project `top` is a dependency, a build's output or a cache.
pub fn is_build_product(top: &Path, ignored: &Path, is_folder: bool) -> bool {
    let Some(path) = TreePath::within(top, ignored) else { return false };
    if !is_folder {
        return is_one_of(&FILES, &path) || is_one_of(&COMPILED_FILES, &path);
    }
    is_one_of(&FOLDERS, &path)
        || is_one_of(&GENERATED_FOLDERS, &path)
        || is_one_of(&PACKAGE_FOLDERS, &path) && ignored.with_file_name("package.json").is_file()
        || GENERATED_MARKERS.iter().any(|marker| ignored.join(marker).exists())
}

pub fn is_generated_folder(root: &Dir, path: &TreePath) -> bool {
    let has = |marker: &&str| disk::metadata(root, &path.join(marker.as_bytes())).is_ok();
    is_one_of(&GENERATED_FOLDERS, path) || GENERATED_MARKERS.iter().any(has)
}

/// Finds the dependencies to provide to a copy. Looks only in the folders that the base has, so it
/// never enters a dependency.
pub fn find(original: &Dir, files: &SnapshotIndex, scope: &WorktreeScope) -> BTreeSet<TreePath> {
    let mut folders = BTreeSet::from([TreePath::default()]);
    for path in files.keys() {
        path.ancestors().find(|folder| !folders.insert(folder.clone()));
    }
    let mut found = BTreeSet::new();
    while let Some(folder) = folders.pop_first() {
        let Ok(entries) = disk::open_folder(original, &folder).and_then(|open| open.entries())
        else {
            continue;
        };
        let is_package = files.contains_key(&folder.join(b"package.json"));
        for entry in entries.flatten() {
            let path = folder.join(entry.file_name().as_encoded_bytes());
            let Ok(kind) = entry.file_type() else { continue };
            if scope.tracks(&path, true) || scope.withholds(&path) || path.name() == b".git" {
                continue;
            }
            let is_ignored = || {
                scope.ignores(&path, kind.is_dir())
                    || path.ancestors().any(|folder| scope.ignores(&folder, true))
            };
            let is_needed = if kind.is_dir() {
                let is_known =
                    is_one_of(&FOLDERS, &path) || is_package && is_one_of(&PACKAGE_FOLDERS, &path);
                is_known && is_ignored()
                    || is_generated_folder(original, &path) && !is_one_of(&CACHES, &path)
            } else {
                kind.is_file() && is_one_of(&FILES, &path) && is_ignored()
            };
            if is_needed {
                found.insert(path);
            } else if kind.is_dir() && is_one_of(&[".yarn", "vendor"], &path) {
                folders.insert(path);
            }
        }
    }
    found
}

/// Copies the files among `provided` that the copy lacks, and makes an empty folder for each of the
/// others. Returns the folders that are real folders on both sides.
pub fn prepare<'a>(
    original: &Dir,
    copy: &Dir,
    provided: &'a BTreeSet<TreePath>,
) -> io::Result<Vec<&'a TreePath>> {
    let mut folders = Vec::new();
    for path in provided {
        let prepared = if disk::is_folder(original, path) {
            disk::create_parent(copy, &path.join(b"entry")).map(|_| folders.push(path))
        } else {
            copy_file(original, copy, path)
        };
        // Any other failure means that the person or the task has put something else there.
        if let Err(error) = prepared
            && super::is_disk_full(&error)
        {
            return Err(error);
        }
    }
    Ok(folders)
}

/// The copy's build folders that, in the original project, have a file modified after `time`.
/// Installed packages are not built from the project's sources, so they do not count.
pub fn built_since(copy: &TaskCopy, time: SystemTime) -> Vec<PathBuf> {
    let is_installed = |folder: &Path| {
        folder.file_name().is_some_and(is_dependency_folder)
            || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
    };
    let has_newer_file = |folder: &Path| {
        let entries = WalkDir::new(folder).into_iter().flatten();
        let mut files = entries.filter(|entry| entry.file_type().is_file());
        files.any(|file| file.metadata().ok().and_then(|file| file.modified().ok()) > Some(time))
    };
    let built = copy.dependencies.iter().filter(|relative| {
        let folder = copy.original.join(relative);
        !is_installed(&folder) && has_newer_file(&folder)
    });
    built.cloned().collect()
}

fn copy_file(original: &Dir, copy: &Dir, path: &TreePath) -> io::Result<()> {
    let source = disk::open_file(original, path)?;
    let metadata = source.metadata()?;
    let permissions = disk::permissions(&disk::metadata(original, path)?) | 0o600;
    let mut file = disk::create_file(copy, path, permissions)?;
    io::copy(&mut source.take(MAX_COPY_BYTES), &mut file)?;
    // The copy must look older than the sources, or a build tool would not rebuild it.
    file.set_modified(metadata.modified()?)
}

/// A pattern matches whole names at the end of a path. With a leading `*`, it matches any suffix.
fn is_one_of(patterns: &[&str], path: &TreePath) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_prefix('*') {
        Some(ending) => path.0.ends_with(ending.as_bytes()),
        None => (path.0.strip_suffix(pattern.as_bytes()))
            .is_some_and(|rest| rest.is_empty() || rest.ends_with(b"/")),
    })
}
