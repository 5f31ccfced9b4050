//! The paths that a scan was given, and where they really are.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Context;

use super::report::shown;

/// By the path as it was given.
pub struct Roots<'a>(HashMap<&'a Path, Root>);

struct Root {
    /// Still has the names of links. `None` if that makes no difference.
    spelled: Option<PathBuf>,
    resolved: PathBuf,
}

impl<'a> Roots<'a> {
    /// Leaves out a path that another one covers.
    pub fn new(paths: &'a [PathBuf]) -> anyhow::Result<Self> {
        let mut roots = Vec::new();
        for path in paths {
            // The walker takes a bare "-" for standard input.
            let path = if path == "-" { Path::new("./-") } else { path };
            let root =
                Root::new(path).with_context(|| format!("Cannot scan {}", shown(path.display())));
            roots.push((path, root?));
        }
        roots.sort_by_key(|(_, root)| root.resolved.as_os_str().len());
        let mut covered = HashSet::new();
        roots.retain(|(_, Root { spelled, resolved })| {
            spelled.is_some()
                || !resolved.ancestors().any(|it| covered.contains(it))
                    && covered.insert(resolved.clone())
        });
        Ok(Self(roots.into_iter().collect()))
    }

    pub fn starts(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().copied()
    }

    /// The folder that was given, resolved. A file that was given has none.
    pub fn folder_above(&self, path: &Path, depth: usize) -> Option<&PathBuf> {
        let root = self.0.get(path.ancestors().nth(depth)?).filter(|_| depth > 0)?;
        Some(&root.resolved)
    }

    /// A file counts by the name that it was reached by, and by where it really is.
    pub fn places_of(&self, path: &Path, depth: usize) -> impl Iterator<Item = PathBuf> {
        let given = path.ancestors().nth(depth).unwrap_or(path);
        let inside = path.strip_prefix(given).unwrap_or(path);
        let bases = self
            .0
            .get(given)
            .into_iter()
            .flat_map(|it| [&it.resolved].into_iter().chain(&it.spelled));
        bases.map(move |base| if depth == 0 { base.clone() } else { base.join(inside) })
    }
}

impl Root {
    fn new(given: &Path) -> anyhow::Result<Self> {
        let kind = given.metadata()?;
        anyhow::ensure!(kind.is_file() || kind.is_dir(), "it is neither a file nor a folder");
        let (absolute, resolved) = (std::path::absolute(given)?, dunce::canonicalize(given)?);
        // `~/.ssh/../work` is not in `~/.ssh`.
        let spelled = match absolute.ancestors().find(|it| it.ends_with(Component::ParentDir)) {
            Some(detour) => dunce::canonicalize(detour)?.join(absolute.strip_prefix(detour)?),
            None => absolute,
        };
        Ok(Self { spelled: (spelled != resolved).then_some(spelled), resolved })
    }
}
