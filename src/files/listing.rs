//! Lists and searches shared folders.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use drawbridge_model::limits::{MAX_ENTRIES, MAX_LISTED, MAX_LISTING_BYTES, MAX_PATH_BYTES};
use drawbridge_model::{FileSource, Listing, ListingEntry, Timestamp, is_dependency_folder};
use drawbridge_screen::Flag;

use super::categories::{is_drawbridge_home, is_history, is_log, secret_places};
use super::ignore_rules::IgnoreRules;
use super::pattern::Pattern;
use super::{SharedFolder, SharedFolders};
use crate::shares::{is_in_history, open_base, shared_source};

/// The most names that the search for logs looks at in ignored folders, which are often huge.
const MAX_IGNORED_ENTRIES: usize = 50_000;

#[derive(Default)]
pub struct ListingQuery<'a> {
    /// If this is `None`, every shared folder is listed.
    pub path: Option<&'a str>,
    /// With a pattern, all matches below `path` are listed. Without one, only its direct contents
    /// are.
    pub pattern: Option<&'a str>,
    pub offset: usize,
    /// This is set only for listings that the person sees, never for a peer.
    pub include_ignored: bool,
}

struct ListingSearch<'a> {
    pattern: Option<Pattern>,
    /// Breadth-first queues for the project's own folders, its dependencies and its ignored
    /// folders. Each is emptied before the next, so the project's own files are found however large
    /// the others are.
    queues: [VecDeque<QueuedFolder<'a>>; 3],
    matches: Vec<Match<'a>>,
    /// The folders that hold secrets. Not even the names in them are listed.
    secret_places: Vec<PathBuf>,
    visited: usize,
    visited_ignored: usize,
    flags: Vec<Flag>,
}

/// A shared folder, and its name for the peer.
struct Share<'a> {
    name: &'a str,
    path: &'a Path,
    handle: Dir,
}

#[derive(Clone)]
struct QueuedFolder<'a> {
    share: &'a Share<'a>,
    inside: PathBuf,
    rules: IgnoreRules,
    is_dependency: bool,
    /// The ignored folder to show in the listing if this folder turns out to hold a log.
    listed_as: Option<PathBuf>,
}

struct Match<'a> {
    is_dependency: bool,
    shown: String,
    share: &'a Share<'a>,
    inside: PathBuf,
}

/// Returns one page, sorted by path with dependencies last. Any flags say why the person must
/// review it.
pub fn list(shares: &SharedFolders, query: &ListingQuery) -> (Listing, Vec<Flag>) {
    let path = query.path.filter(|path| !matches!(path.trim(), "" | "." | "./" | "/"));
    let starts: Vec<_> = match path {
        Some(path) => Vec::from_iter(shares.locate(path).filter(|found| !is_in_history(found))),
        None => shares
            .0
            .iter()
            .filter_map(|folder| shared_source(&folder.path, Path::new("")))
            .collect(),
    };
    let opened = starts.iter().filter_map(|start| {
        let SharedFolder { name, path } =
            shares.0.iter().find(|folder| folder.path == start.base)?;
        Some((start, Share { name, path: Path::new(path), handle: open_base(&start.base).ok()? }))
    });
    let opened: Vec<_> = opened.collect();
    let mut search = ListingSearch::new(query.pattern);
    let mut is_visible = false;
    for (start, share) in &opened {
        let rules = match query.pattern {
            _ if query.include_ignored => IgnoreRules::Nothing,
            Some(_) => IgnoreRules::of(start),
            None => IgnoreRules::of_one_level(start),
        };
        is_visible |= search.start_at(share, start, rules);
    }
    let is_complete = search.run();
    // An ignored folder with no log in it looks like one that is missing.
    let found = path.is_none() || is_visible || !search.matches.is_empty();
    let listing = page(search.matches, query.offset);
    (Listing { found, more: listing.more || !is_complete, ..listing }, search.flags)
}

impl<'a> ListingSearch<'a> {
    fn new(pattern: Option<&str>) -> Self {
        let pattern = pattern.map(Pattern::new);
        let mut secret_places = secret_places();
        secret_places.sort_unstable();
        Self {
            pattern,
            queues: Default::default(),
            matches: Vec::new(),
            secret_places,
            visited: 0,
            visited_ignored: 0,
            flags: Vec::new(),
        }
    }

    /// Starts the search at a file or folder, and returns whether that is visible regardless of its
    /// contents.
    fn start_at(&mut self, share: &'a Share<'a>, start: &FileSource, rules: IgnoreRules) -> bool {
        let path = start.path();
        let is_top = start.inside == ".";
        let inside = if is_top { PathBuf::new() } else { PathBuf::from(&start.inside) };
        let folder = QueuedFolder { share, inside, rules, is_dependency: false, listed_as: None };
        if self.secret_places.iter().any(|place| path.starts_with(place)) {
            return false;
        } else if path.is_file() {
            self.flag_unreadable_rules(&folder.rules);
            let is_visible = !folder.rules.ignores(&path, false) || is_log(&path);
            if is_visible {
                self.add_if_matching(&folder, &folder.inside);
            }
            return is_visible;
        } else if is_top {
            self.add_if_matching(&folder, Path::new(""));
        }
        let is_visible = !matches!(folder.rules, IgnoreRules::Everything);
        self.queues[0].push_back(folder);
        is_visible
    }

    /// Visits the queued folders. Returns false if it gave up before seeing all the files that are
    /// not ignored.
    fn run(&mut self) -> bool {
        while let Some(folder) = self.queues.iter_mut().find_map(VecDeque::pop_front) {
            self.flag_unreadable_rules(&folder.rules);
            let is_ignored = matches!(folder.rules, IgnoreRules::Everything);
            let entries = folder.share.handle.read_dir(Path::new(".").join(&folder.inside));
            for entry in entries.into_iter().flatten().flatten() {
                *(if is_ignored { &mut self.visited_ignored } else { &mut self.visited }) += 1;
                if self.visited > MAX_ENTRIES {
                    return false;
                } else if self.visited_ignored > MAX_IGNORED_ENTRIES {
                    return true;
                }
                if let Ok(kind) = entry.file_type() {
                    self.visit(&folder, folder.inside.join(entry.file_name()), kind);
                }
            }
        }
        true
    }

    fn visit(&mut self, folder: &QueuedFolder<'a>, inside: PathBuf, kind: cap_std::fs::FileType) {
        let path = folder.share.path.join(&inside);
        let is_folder = kind.is_dir();
        if is_history(&path, is_folder)
            || (is_folder && is_drawbridge_home(&path))
            || self.secret_places.binary_search(&path).is_ok()
        {
            return;
        }
        let is_ignored = folder.rules.ignores(&path, is_folder);
        if kind.is_symlink() {
            // Check the link's target, because listing the link reveals the target's size and date.
            let target = shared_source(&folder.share.path.to_string_lossy(), &inside);
            if !is_ignored && target.is_some_and(|target| is_listed(&target, &folder.rules)) {
                self.add_if_matching(folder, &inside);
            }
        } else if !is_ignored && (is_folder || kind.is_file()) {
            self.add_if_matching(folder, &inside);
        } else if kind.is_file() && is_log(&path) {
            self.add_if_matching(folder, folder.listed_as.as_ref().unwrap_or(&inside));
        }
        let is_dependency =
            folder.is_dependency || path.file_name().is_some_and(is_dependency_folder);
        if !is_folder || (is_ignored && is_dependency) {
            return;
        }
        let (queue, rules, listed_as) = match (is_ignored, &self.pattern) {
            (false, None) => return,
            (false, Some(_)) => (usize::from(is_dependency), folder.rules.enter(&path), None),
            (true, Some(_)) => (2, IgnoreRules::Everything, None),
            (true, None) => {
                let listed = folder.listed_as.clone().unwrap_or_else(|| inside.clone());
                (2, IgnoreRules::Everything, Some(listed))
            }
        };
        let share = folder.share;
        self.queues[queue].push_back(QueuedFolder {
            share,
            inside,
            rules,
            is_dependency,
            listed_as,
        });
    }

    fn add_if_matching(&mut self, folder: &QueuedFolder<'a>, inside: &Path) {
        let QueuedFolder { share, is_dependency, .. } = *folder;
        let names = inside.iter().map(|name| name.to_str());
        let names: Option<Vec<_>> = [Some(share.name)].into_iter().chain(names).collect();
        let Some(shown) = names.map(|names| names.join("/")) else { return };
        if shown.len() <= MAX_PATH_BYTES
            && self.pattern.as_ref().is_none_or(|pattern| pattern.matches(&shown))
        {
            self.matches.push(Match { is_dependency, shown, share, inside: inside.to_owned() });
        }
    }

    fn flag_unreadable_rules(&mut self, rules: &IgnoreRules) {
        if self.flags.is_empty() {
            self.flags.extend(rules.flag());
        }
    }
}

fn is_listed(target: &FileSource, rules: &IgnoreRules) -> bool {
    let path = target.path();
    !is_in_history(target) && (!rules.ignores(&path, path.is_dir()) || is_log(&path))
}

fn page(mut matches: Vec<Match>, offset: usize) -> Listing {
    matches.sort_unstable_by(|a, b| (a.is_dependency, &a.shown).cmp(&(b.is_dependency, &b.shown)));
    matches.dedup_by(|a, b| a.shown == b.shown);
    let total = matches.len();
    let mut entries = Vec::new();
    let mut bytes = 0;
    for Match { shown, share, inside, .. } in matches.into_iter().skip(offset).take(MAX_LISTED) {
        bytes += shown.len();
        if bytes > MAX_LISTING_BYTES {
            break;
        }
        // A file that has just been deleted is still listed, or the next page would begin too
        // early.
        let metadata = share.handle.metadata(Path::new(".").join(inside)).ok();
        let size = metadata.as_ref().filter(|found| found.is_file()).map(|file| file.len());
        let modified = metadata.and_then(|metadata| metadata.modified().ok());
        let modified = modified.map(|time| Timestamp::of(time.into_std())).unwrap_or_default();
        entries.extend(shown.try_into().ok().map(|path| ListingEntry { path, size, modified }));
    }
    let more = offset.saturating_add(entries.len()) < total;
    Listing { entries, more, found: true, offset, total: Some(total) }
}
