//! The files that a task made and an ignore rule matches, in groups that a person can take in.
//!
//! A copy starts with no ignored file, so all that it has in the end are the task's.

use std::collections::BTreeMap;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use drawbridge_model::IgnoredFiles;
use drawbridge_model::limits::MAX_PATCH_FILES;

use super::disk;
use super::names::is_too_deep;
use super::path::{TreePath, os_name};
use super::scope::WorktreeScope;
use super::walk::Ignored;

pub struct Group {
    rule: String,
    members: Vec<Ignored>,
}

/// A rule that matches more, such as `__pycache__/` or `*.o`, gets one row for them all.
const MAX_ROWS_PER_RULE: usize = 3;
const FILES_NAMED: usize = 5;
/// Of one group, since a task can make any number of empty folders.
const MAX_FOLDERS_ENTERED: usize = 10 * MAX_PATCH_FILES;
const GENERATED_ENDINGS: [&str; 7] =
    ["node_modules", "__pycache__", ".pyc", ".egg-info", ".gradle", ".coverage", ".eslintcache"];
/// Cargo, pytest, mypy and Ruff mark their folders with the first, and Python environments with the second.
const GENERATED_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub fn groups(mut ignored: Vec<Ignored>, scope: &WorktreeScope) -> Vec<Group> {
    ignored.sort_by(|one, other| one.path.cmp(&other.path));
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    for member in ignored {
        let own = scope.rule_against(&member.path, member.is_folder);
        let above = || member.path.above().find_map(|folder| scope.rule_against(&folder, true));
        by_rule.entry(own.or_else(above).unwrap_or_default()).or_default().push(member);
    }
    let groups = by_rule.iter().flat_map(|(rule, members)| {
        let size = if members.len() > MAX_ROWS_PER_RULE { members.len() } else { 1 };
        members.chunks(size).map(|members| Group { rule: (*rule).into(), members: members.into() })
    });
    groups.collect()
}

/// Those that look written come first, and among them the smallest.
pub fn describe(groups: &[Group], root: &Dir) -> Vec<IgnoredFiles> {
    let rows = groups.iter().map(|group| group.describe(root));
    let mut rows: Vec<_> = rows.filter(|row| row.files > 0).collect();
    rows.sort_by_key(|row| (row.is_generated, row.files));
    rows
}

impl Group {
    pub fn name(&self) -> String {
        let Ignored { path, is_folder } = &self.members[0];
        format!("{path}{}", if *is_folder { "/" } else { "" })
    }

    pub fn include_in(self, scope: &mut WorktreeScope) {
        let rule = self.rule;
        scope.included.extend(self.members.into_iter().map(|member| (member.path, rule.clone())));
    }

    fn describe(&self, root: &Dir) -> IgnoredFiles {
        let (mut files, mut first_files, mut entered) = (0, Vec::new(), 0);
        let mut pending: Vec<_> = self.members.iter().rev().cloned().collect();
        while files <= MAX_PATCH_FILES
            && entered < MAX_FOLDERS_ENTERED
            && let Some(Ignored { path, is_folder }) = pending.pop()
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
            is_generated: self.members.iter().all(|member| is_generated(root, &member.path)),
        }
    }
}

/// Last first.
fn entries(root: &Dir, path: &TreePath) -> Option<Vec<Ignored>> {
    if is_too_deep(path) {
        return None;
    }
    let parent = disk::open_parent(root, path).ok()?;
    let entries = parent.open_dir_nofollow(os_name(path.name()).ok()?).ok()?.entries().ok()?;
    let entries = entries.flatten().take(MAX_PATCH_FILES + 1).map(|entry| Ignored {
        path: path.join(entry.file_name().as_encoded_bytes()),
        is_folder: entry.file_type().is_ok_and(|kind| kind.is_dir()),
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|one, other| other.path.cmp(&one.path));
    Some(entries)
}

fn is_generated(root: &Dir, path: &TreePath) -> bool {
    let has = |marker: &&str| disk::metadata(root, &path.join(marker.as_bytes())).is_ok();
    GENERATED_ENDINGS.iter().any(|ending| path.0.ends_with(ending.as_bytes()))
        || GENERATED_MARKERS.iter().any(has)
}
