//! Files that a task created and that match an ignore rule, grouped so that the person can include
//! them in the patch.
//!
//! Apart from the dependencies that the node provides, which are never listed, a copy starts with
//! no ignored files. So any that it has at the end were created by the task.

use std::collections::BTreeMap;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use drawbridge_model::IgnoredFiles;
use drawbridge_model::limits::MAX_PATCH_FILES;

use super::dependencies::is_generated_folder;
use super::disk;
use super::names::is_too_deep;
use super::path::{TreePath, os_name};
use super::scope::WorktreeScope;
use super::walk::IgnoredPath;

pub struct IgnoredGroup {
    rule: String,
    members: Vec<IgnoredPath>,
}

/// A rule that matches more paths than this, such as `__pycache__/` or `*.o`, gets one row for all
/// of them.
const MAX_ROWS_PER_RULE: usize = 3;
/// How many of a group's files are listed by name.
const FILES_NAMED: usize = 5;
/// How many folders are entered to count one group's files. A task can create any number of empty
/// folders.
const MAX_FOLDERS_ENTERED: usize = 10 * MAX_PATCH_FILES;
const GENERATED_ENDINGS: [&str; 4] = [".pyc", ".gradle", ".coverage", ".eslintcache"];

pub fn groups(mut ignored: Vec<IgnoredPath>, scope: &WorktreeScope) -> Vec<IgnoredGroup> {
    ignored.sort_by(|one, other| one.path.cmp(&other.path));
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for member in ignored {
        let own = scope.ignoring_rule(&member.path, member.is_folder);
        let ancestors =
            || member.path.ancestors().find_map(|folder| scope.ignoring_rule(&folder, true));
        by_rule.entry(own.or_else(ancestors).unwrap_or_default()).or_default().push(member);
    }
    let groups = by_rule.iter().flat_map(|(rule, members)| {
        let size = if members.len() > MAX_ROWS_PER_RULE { members.len() } else { 1 };
        members
            .chunks(size)
            .map(|members| IgnoredGroup { rule: (*rule).into(), members: members.into() })
    });
    groups.collect()
}

/// Summarises each group that has files. Groups that do not look generated come first, and smaller
/// groups come before larger ones.
pub fn describe(groups: &[IgnoredGroup], root: &Dir) -> Vec<IgnoredFiles> {
    let rows = groups.iter().map(|group| group.describe(root));
    let mut rows: Vec<_> = rows.filter(|row| row.files > 0).collect();
    rows.sort_by_key(|row| (row.is_generated, row.files));
    rows
}

impl IgnoredGroup {
    pub fn name(&self) -> String {
        let IgnoredPath { path, is_folder } = &self.members[0];
        format!("{path}{}", if *is_folder { "/" } else { "" })
    }

    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.members.iter().map(|member| &member.path)
    }

    pub fn is_generated(&self, root: &Dir) -> bool {
        self.paths().all(|path| is_generated(root, path))
    }

    pub fn include_in(self, scope: &mut WorktreeScope) {
        let rule = self.rule;
        scope.included.extend(self.members.into_iter().map(|member| (member.path, rule.clone())));
    }

    fn describe(&self, root: &Dir) -> IgnoredFiles {
        let mut files = 0;
        let mut first_files = Vec::new();
        let mut entered = 0;
        let mut pending: Vec<_> = self.members.iter().rev().cloned().collect();
        while files <= MAX_PATCH_FILES
            && entered < MAX_FOLDERS_ENTERED
            && let Some(IgnoredPath { path, is_folder }) = pending.pop()
        {
            // A folder that cannot be entered counts as a file, so that it is named.
            if let Some(inside) = is_folder.then(|| entries(root, &path)).flatten() {
                entered += 1;
                pending.extend(inside);
                continue;
            }
            files += 1;
            if first_files.len() < FILES_NAMED {
                first_files.push(path.to_string());
            }
        }
        IgnoredFiles {
            path: self.name(),
            rule: self.rule.clone(),
            other_paths: self.members.len() - 1,
            files,
            first_files,
            is_generated: self.is_generated(root),
        }
    }
}

/// Returns a folder's entries in reverse order, ready to be pushed on a stack.
fn entries(root: &Dir, path: &TreePath) -> Option<Vec<IgnoredPath>> {
    if is_too_deep(path) {
        return None;
    }
    let parent = disk::open_parent(root, path).ok()?;
    let entries = parent.open_dir_nofollow(os_name(path.name()).ok()?).ok()?.entries().ok()?;
    let entries = entries.flatten().take(MAX_PATCH_FILES + 1).map(|entry| IgnoredPath {
        path: path.join(entry.file_name().as_encoded_bytes()),
        is_folder: entry.file_type().is_ok_and(|kind| kind.is_dir()),
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|one, other| other.path.cmp(&one.path));
    Some(entries)
}

fn is_generated(root: &Dir, path: &TreePath) -> bool {
    GENERATED_ENDINGS.iter().any(|ending| path.0.ends_with(ending.as_bytes()))
        || is_generated_folder(root, path)
}
