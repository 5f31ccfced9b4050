//! A project as it is before or after a change.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::index::words;
use super::listing::Walk;
use super::resolve::{Aliases, imported_paths, paths_to};
use super::{Project, ProjectFile, Role};
use crate::{EngineFailure, Language, SourceFile};

pub struct View {
    pub deadline: Instant,
    pub(super) project: Arc<Project>,
    /// The changed files, which hide those on disk. `None` is a file that does not exist.
    pub(super) changed: BTreeMap<String, Option<Arc<ProjectFile>>>,
    /// The aliases that apply in each folder.
    pub(super) aliases: RefCell<HashMap<String, Rc<Aliases>>>,
    /// Keeps one copy of each file, so that files can be compared by address.
    loaded: RefCell<HashMap<String, Option<Arc<ProjectFile>>>>,
}

/// If more files than this define or use a name, the name alone does not show that they mean the
/// same thing.
const MAX_FILES_PER_NAME: usize = 8;
/// The search for the users of a common name ends after `MAX_UNRELATED` files that do not import
/// it, or `MAX_USERS` files that do.
const MAX_UNRELATED: usize = 24;
const MAX_USERS: usize = 30;

impl View {
    pub fn new(project: Arc<Project>, deadline: Instant) -> Self {
        let (changed, aliases, loaded) = Default::default();
        Self { deadline, project, changed, aliases, loaded }
    }

    /// Sets a changed file's content, or with `None` removes the file.
    pub fn put(&mut self, name: String, source: Option<&SourceFile>) -> Result<(), EngineFailure> {
        let module = source.map(|source| source.tree_hits(self.deadline)).transpose()?;
        let file = module.and_then(|parsed| parsed.module.clone()).zip(source);
        let file = file.map(|(module, SourceFile { project, path, text, .. })| {
            let source = SourceFile::new(project, path, text.clone());
            Arc::new(ProjectFile { name: name.clone(), module, source })
        });
        self.changed.insert(name, file);
        Ok(())
    }

    pub fn file(&self, name: &str) -> Option<Arc<ProjectFile>> {
        if let Some(changed) = self.changed.get(name) {
            return changed.clone();
        }
        let load = || self.project.file(name, self.deadline);
        self.loaded.borrow_mut().entry(name.to_owned()).or_insert_with(load).clone()
    }

    pub fn is_changed(&self, name: &str) -> bool {
        self.changed.contains_key(name)
    }

    /// Whether the same scan reviews this file separately.
    pub fn is_scanned_separately(&self, name: &str) -> bool {
        self.project.scanned.contains(name) && !self.changed.contains_key(name)
    }

    /// Whether a scan reviews every file of the project.
    pub fn is_all_scanned(&self) -> bool {
        let Project { scanned, root, is_all_scanned, .. } = &*self.project;
        !scanned.is_empty()
            && *is_all_scanned.get_or_init(|| {
                let mut files =
                    Walk::new(root, self.deadline, Language::is_analysed_across_files).flatten();
                files.all(|file| scanned.contains(&file.name))
            })
    }

    /// The files that may define a function of this name, if there are only a few.
    pub fn definers(&self, name: &str) -> Vec<String> {
        let files = self.with_changed(self.project.index().files(Role::Defines, name));
        if files.len() > MAX_FILES_PER_NAME + self.changed.len() { Vec::new() } else { files }
    }

    /// The files that may use `name` from `file`, nearest first. `class` is the class of a method.
    pub fn users(&self, file: &str, name: &str, class: Option<&str>) -> Vec<String> {
        let index = self.project.index();
        let is_default = name == "default";
        let mut paths = paths_to(file);
        if !is_default {
            // The folder's index file may re-export the name.
            paths.extend(paths_to(file.rsplit_once('/').map_or("", |(folder, _)| folder)));
        }
        let related = || {
            // A file that is not parsed yet is listed by its words.
            let last_words = paths.iter().filter_map(|path| words(path).last());
            let keys = BTreeSet::from_iter(paths.iter().map(String::as_str).chain(last_words));
            let importers = keys.into_iter().flat_map(|key| index.files(Role::Imports, key));
            let of_class = class.into_iter().flat_map(|class| index.files(Role::Uses, class));
            BTreeSet::from_iter(importers.chain(of_class))
        };
        let mut files = match is_default {
            true => Vec::from_iter(related()),
            false => index.files(Role::Uses, name),
        };
        let common_prefix_len =
            |user: &str| user.bytes().zip(file.bytes()).take_while(|(a, b)| a == b).count();
        files.sort_by_cached_key(|user| Reverse(common_prefix_len(user)));
        let is_distinctive = || name.len() > 8 && index.files(Role::Defines, name).len() <= 1;
        if files.len() > MAX_FILES_PER_NAME && !is_distinctive() {
            let (related, mut unrelated, mut kept) = (related(), 0, 0);
            let is_related = |user: Arc<ProjectFile>| {
                let mentions = |class| user.module.units.iter().any(|unit| unit.mentions(class));
                imported_paths(&user).any(|path| paths.contains(&path))
                    || class.is_some_and(mentions)
            };
            files.retain(|user| {
                if *user == file
                    || !related.contains(user)
                    || unrelated == MAX_UNRELATED
                    || kept == MAX_USERS
                {
                    return *user == file;
                }
                let is_kept = self.file(user).is_some_and(is_related);
                *(if is_kept { &mut kept } else { &mut unrelated }) += 1;
                is_kept
            });
        }
        self.with_changed(files)
    }

    /// Adds every changed file to the index's results, because the index knows those files only as
    /// they are on disk.
    fn with_changed(&self, indexed: Vec<&str>) -> Vec<String> {
        let others = indexed.into_iter().filter(|name| !self.changed.contains_key(*name));
        self.changed.keys().cloned().chain(others.map(str::to_owned)).collect()
    }
}
