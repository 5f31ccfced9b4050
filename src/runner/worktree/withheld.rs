//! Files that are left out of a copy although git would list them, such as secrets.
//!
//! Such a file is in neither the task's copy nor the base that it is compared with, so the task
//! cannot read it and it does not count as deleted.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::names;
use super::path::TreePath;
use super::scope::{Withheld, WorktreeScope};
use super::walk::{FileKind, TreeListing};
use crate::{HideReason, SecretSearch};

/// Removes such files from the listing of `folder`, and records them in the scope.
pub fn remove_from_listing(
    folder: &Path,
    listing: &mut TreeListing,
    scope: &mut WorktreeScope,
) -> anyhow::Result<()> {
    let folder = dunce::canonicalize(folder)?;
    let is_not_copied = |inner: &Path| {
        TreePath::within(&folder, inner).is_some_and(|path| !has_entries(listing, &path))
    };
    let mut search = SecretSearch::new(CancellationToken::new());
    if let Some(home) = std::env::home_dir() {
        search = search.in_home(&home, |_| false);
    }
    for (path, reason) in search.in_folders(&[&folder], is_not_copied)? {
        let Some(path) = TreePath::within(&folder, &path) else { continue };
        anyhow::ensure!(!path.0.is_empty(), "It is inside a known secret place");
        if listing.contains_key(&path) || has_entries(listing, &path) {
            scope.withheld.insert(path, reason.into());
        }
    }
    for path in listing.keys().filter(|path| listing[path].kind == FileKind::Closed) {
        let why = if names::is_too_deep(path) { Withheld::TooDeep } else { Withheld::Unreadable };
        if !scope.withholds(path) {
            scope.withheld.insert(path.clone(), why);
        }
    }
    listing.retain(|path, _| !scope.withholds(path));
    Ok(())
}

fn has_entries(listing: &TreeListing, folder: &TreePath) -> bool {
    listing.range(folder.descendants_range()).next().is_some()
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
