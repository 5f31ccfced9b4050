//! What a copy is made without, though git would list it.
//!
//! Neither the task's copy nor the one that it is compared with holds such a file, so the task
//! cannot read it, and it does not count as deleted.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::names;
use super::path::TreePath;
use super::scope::{Withheld, WorktreeScope};
use super::walk::{Kind, Listing};
use crate::{Reason, Search};

/// Takes them out of the listing of `folder`, and notes them in the scope.
pub fn take_out(
    folder: &Path,
    listing: &mut Listing,
    scope: &mut WorktreeScope,
) -> anyhow::Result<()> {
    let folder = dunce::canonicalize(folder)?;
    let is_not_copied = |inner: &Path| {
        TreePath::within(&folder, inner).is_some_and(|path| !has_entries(listing, &path))
    };
    let mut search = Search::new(CancellationToken::new());
    if let Some(home) = std::env::home_dir() {
        search = search.in_home(&home, |_| false);
    }
    for (path, reason) in search.in_folders(&[&folder], is_not_copied)? {
        let Some(path) = TreePath::within(&folder, &path) else { continue };
        anyhow::ensure!(!path.0.is_empty(), "It lies in a place that holds secrets");
        if listing.contains_key(&path) || has_entries(listing, &path) {
            scope.withheld.insert(path, reason.into());
        }
    }
    for path in listing.keys().filter(|path| listing[path].kind == Kind::Closed) {
        let why = if names::is_too_deep(path) { Withheld::TooDeep } else { Withheld::Unreadable };
        if !scope.withholds(path) {
            scope.withheld.insert(path.clone(), why);
        }
    }
    listing.retain(|path, _| !scope.withholds(path));
    Ok(())
}

fn has_entries(listing: &Listing, folder: &TreePath) -> bool {
    listing.range(folder.below()).next().is_some()
}

impl From<Reason> for Withheld {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Secret => Self::Secret,
            Reason::History => Self::History,
            Reason::Unreadable => Self::Unreadable,
        }
    }
}
