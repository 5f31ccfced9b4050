//! The paths that a scan was given, and where they really are.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Context;

use super::report::redacted;

/// The files and folders to scan, keyed by the path as it was given.
pub struct Roots<'a>(HashMap<&'a Path, Root>);

struct Root {
    /// The absolute path with its symbolic links unresolved, or `None` if that is the same as
    /// `resolved`.
    unresolved: Option<PathBuf>,
    resolved: PathBuf,
}

impl<'a> Roots<'a> {
    /// Leaves out any path that is inside another one.
    pub fn new(paths: &'a [PathBuf]) -> anyhow::Result<Self> {
        let mut roots = Vec::new();
        for path in paths {
            // The walker takes a bare "-" for standard input.
            let path = if path == "-" { Path::new("./-") } else { path };
            let root = Root::new(path)
                .with_context(|| format!("Cannot scan {}", redacted(path.display())));
            roots.push((path, root?));
        }
        roots.sort_by_key(|(_, root)| root.resolved.as_os_str().len());
        let mut covered = HashSet::new();
        roots.retain(|(_, Root { unresolved, resolved })| {
            unresolved.is_some()
                || !resolved.ancestors().any(|folder| covered.contains(folder))
                    && covered.insert(resolved.clone())
        });
        Ok(Self(roots.into_iter().collect()))
    }

    /// The paths as they were given, from which the walk starts.
    pub fn starts(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().copied()
    }

    /// The resolved paths that are folders.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.values().map(|root| root.resolved.as_path()).filter(|path| path.is_dir())
    }

    /// The resolved folder that was given and contains `path`. Returns `None` if `path` itself was
    /// given.
    pub fn root_folder_of(&self, path: &Path, depth: usize) -> Option<&PathBuf> {
        let root = self.0.get(path.ancestors().nth(depth)?).filter(|_| depth > 0)?;
        Some(&root.resolved)
    }

    /// The paths by which a file is judged: under its root's resolved path, and under the path
    /// through which that root was reached. `depth` is how far below the root the file is.
    pub fn paths_of(&self, path: &Path, depth: usize) -> impl Iterator<Item = PathBuf> {
        let given = path.ancestors().nth(depth).unwrap_or(path);
        let inside = path.strip_prefix(given).unwrap_or(path);
        let bases = self
            .0
            .get(given)
            .into_iter()
            .flat_map(|root| [&root.resolved].into_iter().chain(&root.unresolved));
        bases.map(move |base| if depth == 0 { base.clone() } else { base.join(inside) })
    }
}

impl Root {
    fn new(given: &Path) -> anyhow::Result<Self> {
        let kind = given.metadata()?;
        anyhow::ensure!(kind.is_file() || kind.is_dir(), "it is neither a file nor a folder");
        let (absolute, resolved) = (std::path::absolute(given)?, dunce::canonicalize(given)?);
        // `~/.ssh/../work` is not in `~/.ssh`.
        let unresolved =
            match absolute.ancestors().find(|ancestor| ancestor.ends_with(Component::ParentDir)) {
                Some(detour) => dunce::canonicalize(detour)?.join(absolute.strip_prefix(detour)?),
                None => absolute,
            };
        Ok(Self { unresolved: (unresolved != resolved).then_some(unresolved), resolved })
    }
}
