//! What the commands so far in a line may have changed. The disk, as the guard sees it before the
//! line runs, says nothing about those things.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::analyser::Analyser;
use super::file_use::Location;
use super::path_risk;
use super::values::Arg;
use crate::moved_folders::{self, MovedFolder};

#[derive(Default)]
pub struct EarlierChanges {
    /// Any file may have been written.
    pub files: bool,
    /// Files may have been removed.
    pub removals: bool,
    /// Any of git's branches or tags may have moved.
    pub refs: bool,
    pub deleted_branches: Vec<String>,
    /// The branch that was last checked out, and in which folder.
    pub branch: Option<(Rc<Path>, String)>,
    pub has_fetched: bool,
    pub has_committed: bool,
    pub has_added_worktree: bool,
    /// Where files that are worth keeping have been moved to.
    moved_to: Vec<PathBuf>,
    /// New links to files that are worth keeping.
    links: Vec<PathBuf>,
    /// The same as `moved_to`, for the folders that earlier command lines have moved.
    moved_earlier: OnceCell<Vec<MovedFolder>>,
}

impl EarlierChanges {
    /// Assumes from here on that any file and any git ref may have changed.
    pub fn assume_any(&mut self) {
        (self.files, self.refs) = (true, true);
    }

    /// Whether removing what is at this location could remove a moved file that is worth keeping.
    pub fn has_moved_into(&self, location: &Location) -> bool {
        let Location { path, rest, .. } = location;
        let goes_through = |link: &PathBuf| {
            path.starts_with(link) && (path != link || !rest.is_empty() || location.follows_link)
        };
        self.moved_to.iter().any(|moved| location.may_contain(moved) || path.starts_with(moved))
            || self.links.iter().any(goes_through)
    }
}

impl Analyser<'_> {
    /// Whether this line or an earlier one has moved files that are worth keeping to this location.
    pub fn has_moved_work(&self, location: &Location) -> bool {
        let load = || moved_folders::load(self.context.data_folder);
        let is_included = |moved: &MovedFolder| {
            !location.is_recursive_glob() && location.may_contain(&moved.destination)
        };
        self.changes.has_moved_into(location)
            || location.is_certain
                && self.context.scope.is_none()
                && self.changes.moved_earlier.get_or_init(load).iter().any(is_included)
    }

    /// Whether the location is build output or the like, and has no uncommitted work in it.
    pub fn is_build_output(&mut self, location: &Location) -> bool {
        !self.changes.has_moved_into(location)
            && self.uncommitted.is_build_output(location, self.context)
    }

    /// Whether the location is in a temporary folder, and this line has moved nothing worth keeping
    /// there.
    pub fn is_scratch(&self, location: &Location) -> bool {
        location.is_certain
            && path_risk::is_scratch(location, self.context)
            && !self.changes.has_moved_into(location)
    }

    pub fn note_move(&mut self, source: &Arg, destination: &Arg) {
        let source = self.locate_link(source);
        let destination = self.locate_link(destination);
        // A script that moves files and removes them has nearly always made them itself.
        let is_made_by_script = self.is_in_script() && !self.context.on_host(&source.path).exists();
        let is_worth_keeping =
            self.has_moved_work(&source) || !is_made_by_script && !self.is_build_output(&source);
        if self.spend(self.changes.moved_to.len()) && is_worth_keeping && destination.is_certain {
            self.changes.moved_to.retain(|moved| *moved != source.pattern());
            if self.context.scope.is_none()
                && source.rest.is_empty()
                && path_risk::is_disposable(&destination, self.context)
            {
                self.analysis
                    .moved_aside
                    .extend(MovedFolder::before_move(&source.path, &destination.path));
            }
            self.changes.moved_to.push(destination.path);
        }
    }

    pub fn note_link(&mut self, target: &Arg, link: &Arg) {
        let target = self.locate(target);
        let link = self.locate_link(link).exact_path();
        if !self.is_build_output(&target) {
            self.changes.links.extend(link);
        }
    }
}
