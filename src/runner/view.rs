//! Which paths exist for a run. Each system's sandbox enforces this in its own terms.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Default)]
pub struct View {
    /// Paths with no links in them, parents first. The nearest one above a file decides.
    pub places: BTreeMap<PathBuf, Right>,
    /// The links by which some of those places are named, and what each holds.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The one socket that the run may call.
    pub socket: Option<PathBuf>,
}

const MAX_LINKS: usize = 40;

impl View {
    pub fn right_at(&self, path: &Path) -> Option<Right> {
        path.ancestors().find_map(|place| self.places.get(place)).copied()
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.right_at(path), Some(Right::Read | Right::Write))
    }

    pub fn set(&mut self, real: &Path, right: Right) {
        self.places.insert(real.to_owned(), right);
    }

    /// Takes away no right to write, and does not undo a place that was hidden by name.
    pub fn show(&mut self, real: &Path) {
        if self.right_at(real) != Some(Right::Write) {
            self.places.entry(real.to_owned()).or_insert(Right::Read);
        }
    }

    /// Keeps `path` working as a name, and returns what it leads to.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = dunce::canonicalize(path).ok().filter(|_| path.is_absolute())?;
        self.links.extend(links_in(path));
        Some(real)
    }
}

/// Each link that is passed on the way to `path`, by its real place, with what it holds.
pub fn links_in(path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let (mut links, mut paths) = (Vec::new(), vec![path.to_owned()]);
    while links.len() < MAX_LINKS
        && let Some(path) = paths.pop()
    {
        for step in path.ancestors() {
            if let Ok(target) = fs::read_link(step)
                && let (Some(parent), Some(name)) = (step.parent(), step.file_name())
                && let Ok(parent) = dunce::canonicalize(parent)
            {
                paths.push(parent.join(&target));
                links.push((parent.join(name), target));
            }
        }
    }
    links
}
