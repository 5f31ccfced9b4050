//! Looks at the real files and repository, to find out what a risky command would lose.
//!
//! A command passes only if it was positively seen to lose nothing. No code from the repository is
//! run, and git is never run for a woken agent, which could have written the repository's settings.

mod committed;
mod deletion;
mod file_status;
mod git;
mod index;
mod repository;
mod uncommitted;
mod working_tree;

use std::collections::BTreeSet;
use std::fmt::{self, Display};

pub use committed::{changed_since, committed_texts, printed_by_git, tracked_files};
pub use deletion::not_in_git;
pub use git::commits_lost_by_reset;
pub use uncommitted::UncommittedWork;

use super::policy::{ActionContext, GitStep, StateCheck};

const MAX_NAMED: usize = 3;

/// What the present state of the files and the repository means for a risky command.
pub enum Consequence {
    NothingLost,
    /// A push with a lease, to a branch that is not the default one.
    Routine,
    /// The command stays held. The text is a sentence on what would be lost, if that is known.
    Held(Option<String>),
}

/// The work that exists nowhere else.
#[derive(Default)]
struct LostWork {
    changed: BTreeSet<String>,
    untracked: BTreeSet<String>,
    commits: usize,
    has_history: bool,
    /// There is more than was counted.
    is_partial: bool,
}

pub fn consequence(check: &StateCheck, context: ActionContext) -> Consequence {
    let lost = match check {
        StateCheck::Deletion(locations) => deletion::lost_by(locations, context),
        _ if context.scope.is_some() => None,
        StateCheck::WorktreeRemoval(worktree) => deletion::lost_with_worktree(worktree, context),
        StateCheck::Git { folder, step: GitStep::PushWithLease { refspecs, switched_to } } => {
            return git::push_with_lease(folder, refspecs, switched_to.as_deref(), context);
        }
        StateCheck::Git { folder, step } => git::lost_by(folder, step, context),
    };
    match lost {
        Some(lost) if lost.is_empty() => Consequence::NothingLost,
        lost => Consequence::Held(lost.map(|lost| format!("It would lose {lost}."))),
    }
}

impl LostWork {
    fn is_empty(&self) -> bool {
        self.changed.is_empty()
            && self.untracked.is_empty()
            && self.commits == 0
            && !self.has_history
            && !self.is_partial
    }
}

impl Display for LostWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let files = |names: &BTreeSet<String>, kind: &str| {
            let some = Vec::from_iter(
                names.iter().take(MAX_NAMED).map(|name| name.replace(char::is_control, "?")),
            )
            .join(", ");
            let more = if names.len() > MAX_NAMED { ", …" } else { "" };
            (!names.is_empty())
                .then(|| format!("{} {kind} ({some}{more})", counted(names.len(), "file")))
        };
        let parts = [
            files(&self.changed, "with uncommitted changes"),
            files(&self.untracked, "that git does not track"),
            (self.commits > 0).then(|| {
                format!(
                    "{} that no other branch, tag or remote has",
                    counted(self.commits, "commit")
                )
            }),
            self.has_history.then(|| "a repository's history".into()),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        write!(f, "{}{}", if self.is_partial { "at least " } else { "" }, parts.join(" and "))
    }
}
