//! Files that are left out of a copy although git would list them, such as secrets.
//!
//! Such a file is in neither the task's copy nor the base that it is compared with, so the task
//! cannot read it and it does not count as deleted.

use std::collections::BTreeSet;
use std::path::Path;

use drawbridge_files::VERSION_CONTROL_FOLDERS;
use drawbridge_screen::is_secret_by_name;
use tokio_util::sync::CancellationToken;

use super::names;
use super::path::{TreePath, os_name};
use super::scope::{Withheld, WorktreeScope};
use super::walk::{FileKind, TreeListing};
use crate::{HideReason, SecretSearch};

/// Returns why a file of a commit must be withheld, judging by its path alone, since it need not be
/// on disk. A link is never a secret, whatever its name, because it has no content.
pub fn by_name(root: &Path, path: &TreePath, is_link: bool) -> Option<Withheld> {
    let is_history =
        |name: &[u8]| VERSION_CONTROL_FOLDERS.iter().any(|known| known.as_bytes() == name);
    match os_name(&path.0) {
        _ if names::is_too_deep(path) => Some(Withheld::TooDeep),
        _ if path.folders().any(is_history) => Some(Withheld::History),
        Ok(name) if names::check(path, is_link).is_ok() => {
            (!is_link && is_secret_by_name(&root.join(name))).then_some(Withheld::Secret)
        }
        _ => Some(Withheld::Name),
    }
}

/// Records those of `paths` that the disk shows to be secret, such as the target of a link `.env`.
pub fn add_secrets_on_disk(
    root: &Path,
    paths: &BTreeSet<TreePath>,
    scope: &mut WorktreeScope,
) -> anyhow::Result<()> {
    let has_entries = |folder: &TreePath| paths.range(folder.descendants_range()).next().is_some();
    let is_not_copied =
        |inner: &Path| TreePath::within(root, inner).is_some_and(|path| !has_entries(&path));
    let mut search = SecretSearch::new(CancellationToken::new());
    if let Some(home) = std::env::home_dir() {
        search = search.in_home(&home, |_| false);
    }
    for (path, reason) in search.in_folders(&[root], is_not_copied)? {
        let Some(path) = TreePath::within(root, &path) else { continue };
        anyhow::ensure!(!path.0.is_empty(), "It is inside a known secret place");
        if paths.contains(&path) || has_entries(&path) {
            scope.withheld.insert(path, reason.into());
        }
    }
    Ok(())
}

/// Removes secret and unreadable paths from the listing of `root`, and records them in the scope as
/// withheld.
pub fn remove_from_listing(
    root: &Path,
    listing: &mut TreeListing,
    scope: &mut WorktreeScope,
) -> anyhow::Result<()> {
    add_secrets_on_disk(root, &listing.keys().cloned().collect(), scope)?;
    for path in listing.keys().filter(|path| listing[path].kind == FileKind::Closed) {
        let why = if names::is_too_deep(path) { Withheld::TooDeep } else { Withheld::Unreadable };
        if !scope.withholds(path) {
            scope.withheld.insert(path.clone(), why);
        }
    }
    listing.retain(|path, _| !scope.withholds(path));
    Ok(())
}

impl From<HideReason> for Withheld {
    fn from(reason: HideReason) -> Self {
        match reason {
            HideReason::Secret => Self::Secret,
            HideReason::History => Self::History,
            HideReason::Unreadable => Self::Unreadable,
        }
    }
}
