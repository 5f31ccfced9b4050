//! Packs the recent history of one folder, without the files and secrets that a task must not see.
//!
//! A commit keeps its id unless something was removed from it or from an earlier one.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::io::ErrorKind::{FileTooLarge, NotFound};
use std::path::Path;

use data_encoding::HEXLOWER;
use drawbridge_screen::{secrets_in, without};

use super::objects::{Objects, damaged};
use super::old_files::OldFiles;
use super::{Process, Repository, text_of};
use crate::worktree::path::{TreePath, os_name};

const MAX_COMMITS: usize = 200;
const MAX_OBJECT_BYTES: u64 = 64_000_000;

struct History<'a> {
    repository: &'a Repository,
    objects: Objects,
    old_files: OldFiles,
    /// The files of the newest commit, which the task sees anyway.
    current_files: HashMap<TreePath, String>,
    folder: &'a TreePath,
    is_withheld: &'a dyn Fn(&TreePath, bool) -> bool,
    /// Each tree that was filtered, and the result unless that is empty.
    trees: HashMap<(TreePath, String), Option<String>>,
    /// The commits whose files are all in `packed`, each with its content and its filtered tree.
    commits: HashMap<String, (Vec<u8>, String)>,
    /// The parents of each commit, except the commits at which the history ends.
    parents: HashMap<String, Vec<String>>,
    /// The id of each commit in the new history, by its original id.
    new_ids: HashMap<String, String>,
    /// The objects that go into the pack.
    packed: HashSet<String>,
    /// The objects of the commit that is being filtered.
    pending: Vec<String>,
    /// The content of the new `shallow` file: the commits whose parents were cut off.
    shallow: String,
}

struct TreeEntry<'a> {
    mode: &'a [u8],
    name: &'a [u8],
    id: &'a [u8],
}

/// Fills `destination` with the files `pack-*`, `index` and `shallow` of a repository whose top is
/// `folder`, and returns the id that `tip` has there. `is_withheld` takes a path inside `folder`, and
/// whether that is a link.
pub fn write_history(
    repository: &Repository,
    tip: &str,
    folder: &TreePath,
    is_withheld: &dyn Fn(&TreePath, bool) -> bool,
    destination: &Path,
) -> io::Result<String> {
    let mut history = History {
        repository,
        objects: Objects::contents(repository)?,
        old_files: OldFiles::default(),
        current_files: HashMap::new(),
        folder,
        is_withheld,
        trees: HashMap::new(),
        commits: HashMap::new(),
        parents: HashMap::new(),
        new_ids: HashMap::new(),
        packed: HashSet::new(),
        pending: Vec::new(),
        shallow: String::new(),
    };
    let tip = history.select(tip)?;
    let head = history.rewrite(&tip)?;

    let mut read_tree = repository.git(&["read-tree", &head]);
    let index = Process::start(read_tree.env("GIT_INDEX_FILE", destination.join("index")))?;
    // Git reuses the deltas that it has, if their bases are packed too, and looks for no others.
    let mut pack = repository.git(&["pack-objects", "--quiet", "--window=0", "--compression=1"]);
    Process::start(pack.arg("--delta-base-offset").arg(destination.join("pack")))?
        .finish(|input| history.packed.iter().try_for_each(|id| writeln!(input, "{id}")))?;
    index.finish(|_| Ok(()))?;
    fs::write(destination.join("shallow"), history.shallow)?;
    Ok(head)
}

impl History<'_> {
    /// Takes commits, newest first, until a limit is reached or a partial clone lacks an object.
    /// Returns the newest one, which for a subfolder is the last that changed it.
    fn select(&mut self, tip: &str) -> io::Result<String> {
        let count = format!("--max-count={MAX_COMMITS}");
        let mut list = self.repository.git(&["rev-list", "--parents", &count, tip, "--"]);
        if !self.folder.0.is_empty() {
            list.arg(os_name(&self.folder.0)?);
        }
        let listed = text_of(&mut list)?;
        let tip = listed.split_whitespace().next().ok_or_else(damaged)?;
        self.filter_commit(tip)?;
        self.packed.extend(self.pending.drain(..));

        for (commit, parents) in listed.lines().filter_map(|line| line.split_once(' ')) {
            match parents.split(' ').try_for_each(|parent| self.filter_commit(parent)) {
                Err(error) if matches!(error.kind(), NotFound | FileTooLarge) => break,
                other => other?,
            }
            self.packed.extend(self.pending.drain(..));
            self.parents.insert(commit.to_owned(), parents.split(' ').map(Into::into).collect());
        }
        Ok(tip.to_owned())
    }

    fn filter_commit(&mut self, id: &str) -> io::Result<()> {
        if self.commits.contains_key(id) {
            return Ok(());
        }
        let content = self.objects.read(id, MAX_OBJECT_BYTES)?;
        let mut tree = headers(&content, "tree").pop();
        for name in self.folder.names().filter(|name| !name.is_empty()) {
            let Some(parent) = tree else { break };
            let content = self.objects.read(&parent, MAX_OBJECT_BYTES)?;
            let entries = self.entries(&content)?;
            let entry = entries.iter().find(|entry| entry.name == name && entry.is_tree());
            tree = entry.map(|entry| HEXLOWER.encode(entry.id));
        }
        let filtered = tree.map(|tree| self.filter_tree(TreePath::default(), tree)).transpose()?;
        let tree = match filtered.flatten() {
            Some(tree) => tree,
            None => self.repository.write_object("tree", b"")?,
        };
        self.add(tree.clone());
        self.commits.insert(id.to_owned(), (content, tree));
        Ok(())
    }

    /// Returns the id of the tree without withheld files and old secrets, or `None` if nothing is
    /// left of it.
    fn filter_tree(&mut self, path: TreePath, id: String) -> io::Result<Option<String>> {
        let key = (path, id);
        if let Some(known) = self.trees.get(&key) {
            return Ok(known.clone());
        }
        let content = self.objects.read(&key.1, MAX_OBJECT_BYTES)?;
        let mut filtered = Vec::with_capacity(content.len());
        for entry in self.entries(&content)? {
            let (path, id) = (key.0.join(entry.name), HEXLOWER.encode(entry.id));
            let id = if entry.is_tree() {
                // The check of each file's path refuses anything deeper.
                let is_too_deep = crate::worktree::names::is_too_deep(&path);
                if is_too_deep { None } else { self.filter_tree(path, id)? }
            } else if (self.is_withheld)(&path, entry.mode == b"120000") {
                None
            } else if entry.is_submodule() {
                Some(id)
            } else {
                self.filter_file(path, id)?
            };
            let Some(id) = id else { continue };
            let raw_id = HEXLOWER.decode(id.as_bytes()).map_err(|_| damaged())?;
            for part in [entry.mode, b" ", entry.name, b"\0", &raw_id] {
                filtered.extend_from_slice(part);
            }
            if !entry.is_submodule() {
                self.add(id);
            }
        }
        let result = match filtered {
            _ if filtered == content => Some(key.1.clone()),
            _ if filtered.is_empty() => None,
            _ => Some(self.repository.write_object("tree", &filtered)?),
        };
        self.trees.insert(key, result.clone());
        Ok(result)
    }

    fn filter_file(&mut self, path: TreePath, id: String) -> io::Result<Option<String>> {
        if self.commits.is_empty() {
            self.current_files.insert(path, id.clone());
        } else if !self.packed.contains(&id) {
            let current = self.current_files.get(&path).map(String::as_str);
            return self.old_files.screen(self.repository, &mut self.objects, &path, id, current);
        }
        Ok(Some(id))
    }

    /// Returns the commit's id in the new history.
    fn rewrite(&mut self, id: &str) -> io::Result<String> {
        if let Some(known) = self.new_ids.get(id) {
            return Ok(known.clone());
        }
        let (content, tree) = self.commits.remove(id).ok_or_else(damaged)?;
        let parents = self.parents.remove(id).unwrap_or_default();
        let parents: Vec<_> =
            parents.iter().map(|parent| self.rewrite(parent)).collect::<io::Result<_>>()?;
        let old_parents = headers(&content, "parent");
        let message = message_without_secrets(&content);
        let is_same = headers(&content, "tree") == [tree.as_str()]
            && content.ends_with(&message)
            && (parents.is_empty() || parents == old_parents);
        let new_id = if is_same {
            if parents != old_parents {
                self.shallow += &format!("{id}\n");
            }
            id.to_owned()
        } else {
            // A shallow clone's first commit seems to add the subfolder, even if its message is
            // about other parts of the repository.
            let may_describe_other_folders = !self.folder.0.is_empty()
                && parents.is_empty()
                && self.repository.shallow_commits().contains(id);
            let message: &[u8] =
                if may_describe_other_folders { b"\nEarlier history\n" } else { &message };
            let content = rewritten(&content, &tree, &parents, message);
            self.repository.write_object("commit", &content)?
        };
        self.packed.insert(new_id.clone());
        self.new_ids.insert(id.to_owned(), new_id.clone());
        Ok(new_id)
    }

    fn add(&mut self, id: String) {
        if !self.packed.contains(&id) {
            self.pending.push(id);
        }
    }

    fn entries<'a>(&self, mut tree: &'a [u8]) -> io::Result<Vec<TreeEntry<'a>>> {
        let id_bytes = if self.repository.uses_sha256 { 32 } else { 20 };
        let mut entries = Vec::new();
        while let Some(end) = memchr::memchr(0, tree) {
            let space = memchr::memchr(b' ', &tree[..end]).ok_or_else(damaged)?;
            let (id, rest) = tree[end + 1..].split_at_checked(id_bytes).ok_or_else(damaged)?;
            entries.push(TreeEntry { mode: &tree[..space], name: &tree[space + 1..end], id });
            tree = rest;
        }
        Ok(entries)
    }
}

impl TreeEntry<'_> {
    /// Some old tools wrote the mode with a leading zero.
    fn is_tree(&self) -> bool {
        matches!(self.mode, b"40000" | b"040000")
    }

    /// Whether this is a submodule, whose commit is in another repository.
    fn is_submodule(&self) -> bool {
        self.mode == b"160000"
    }
}

fn header_lines(commit: &[u8]) -> impl Iterator<Item = &[u8]> {
    commit.split_inclusive(|&byte| byte == b'\n').take_while(|line| *line != b"\n")
}

fn headers(commit: &[u8], name: &str) -> Vec<String> {
    let values = header_lines(commit).filter_map(|line| line.strip_prefix(name.as_bytes()));
    let values = values.filter(|value| value.starts_with(b" "));
    values.map(|value| String::from_utf8_lossy(value).trim().to_owned()).collect()
}

/// A commit's message with its secrets masked, including the empty line before it.
fn message_without_secrets(commit: &[u8]) -> Vec<u8> {
    let message = &commit[header_lines(commit).map(<[u8]>::len).sum()..];
    let text = String::from_utf8_lossy(message);
    match secrets_in(&text) {
        secrets if secrets.is_empty() => message.to_vec(),
        secrets => without(&secrets, 0, &text).into_bytes(),
    }
}

/// Builds a commit object with a new tree, parents and message. Signatures are dropped, because
/// they would no longer be valid.
fn rewritten(commit: &[u8], tree: &str, parents: &[String], message: &[u8]) -> Vec<u8> {
    let mut content = format!("tree {tree}\n").into_bytes();
    parents.iter().for_each(|parent| content.extend(format!("parent {parent}\n").bytes()));
    let is_kept = |line: &&[u8]| {
        ["author ", "committer ", "encoding "].iter().any(|name| line.starts_with(name.as_bytes()))
    };
    content.extend(header_lines(commit).filter(is_kept).flatten());
    content.extend(message);
    content
}
