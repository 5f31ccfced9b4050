//! What a woken run was approved for. The sandbox enforces the same, so no touch could release what
//! lies outside: it is denied, with a reason that the agent can act on.

use std::path::{Path, PathBuf};

use super::policy::Access;
use super::{Finding, Verdict};

/// Every path is full, with no links in it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub work: PathBuf,
    /// The folder that `work` is or is a copy of. Its sensors apply.
    pub project: Option<PathBuf>,
    pub writes: bool,
    /// The run's own home and temporary folders.
    pub scratch: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub whole_computer: bool,
    /// Only what lies in `work`, `scratch` or a readable folder below one of these shows through.
    pub hidden: Vec<PathBuf>,
    pub commands: bool,
    pub internet: bool,
    pub all_tools: bool,
}

const ADVICE: &str = "Do without it, and say so in your answer. Only your person can widen what a run \
    may do.";

impl Scope {
    /// The reason never gives the resolved path, which would tell where a link outside leads.
    pub(super) fn judge_file(&self, path: &Path, access: Access, named: &str) -> Option<Finding> {
        let reason = match access {
            Access::Read if !self.may_read(path) => "It reads outside the folders of this run.",
            Access::Read => return None,
            _ if self.is_own(path) || self.is_scratch(path) => return None,
            _ if self.writes => "It writes outside the working folder.",
            _ => "It writes, and this run may only read.",
        };
        Some(outside("paths", reason, named))
    }

    pub(super) fn judge_command(&self) -> Option<Finding> {
        (!self.commands).then(|| outside("commands", "This run may not run commands.", ""))
    }

    pub(super) fn judge_contact(&self, named: &str) -> Option<Finding> {
        (!self.internet).then(|| outside("network", "This run may not use the internet.", named))
    }

    pub(super) fn judge_server(&self) -> Option<Finding> {
        (!self.all_tools).then(|| outside("tools", "This run may not use other MCP servers.", ""))
    }

    /// Whether it is a file of the project that the run may change.
    pub(super) fn is_own(&self, path: &Path) -> bool {
        self.writes && path.starts_with(&self.work)
    }

    /// Where a file of the working folder stands in the project.
    pub(super) fn in_project(&self, path: &Path) -> PathBuf {
        match (&self.project, path.strip_prefix(&self.work)) {
            (Some(project), Ok(relative)) => project.join(relative),
            _ => path.to_owned(),
        }
    }

    /// The sandbox has temporary folders of its own, but shows a shared folder that lies in one.
    fn is_scratch(&self, path: &Path) -> bool {
        let others = self.readable.iter().chain(&self.hidden).chain([&self.work]);
        let scratch = nearest(&self.scratch, path);
        scratch.is_some() && scratch > nearest(others, path)
    }

    fn may_read(&self, path: &Path) -> bool {
        let shown = self.readable.iter().chain(&self.scratch).chain([&self.work]);
        match (nearest(shown, path), nearest(&self.hidden, path)) {
            (None, None) => self.whole_computer,
            (shown, hidden) => shown > hidden,
        }
    }
}

fn nearest<'a>(folders: impl IntoIterator<Item = &'a PathBuf>, path: &Path) -> Option<&'a PathBuf> {
    folders.into_iter().filter(|folder| path.starts_with(folder)).max()
}

fn outside(name: &str, reason: &str, named: &str) -> Finding {
    let finding = Finding::new(format!("scope.{name}"), Verdict::Deny, reason);
    Finding { advice: ADVICE.to_owned(), excerpt: named.to_owned(), ..finding }
}
