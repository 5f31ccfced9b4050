//! What a woken run was approved for. The sandbox enforces the same limits, so a touch could not
//! allow an action outside them. Such an action is denied, with a reason that the agent can act on.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use drawbridge_platform::links;

use super::policy::FileAccess;
use super::{Finding, Verdict};

/// All paths are absolute, with links resolved.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The working folder, by the path that the run sees.
    pub work_folder: PathBuf,
    /// Set if the working folder is a throwaway copy: where that copy is on this computer. The
    /// guard reads the copy, and does not hold deleting or resetting in it.
    pub copy_on_host: Option<PathBuf>,
    /// The project: either the working folder or the original of which that is a copy. Its
    /// sensors apply.
    pub project: Option<PathBuf>,
    /// Whether the run may change its working folder.
    pub writes: bool,
    /// The run's own home and temporary folders.
    pub scratch: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// Whether the run may also read outside the listed folders.
    pub whole_computer: bool,
    /// The run cannot read inside these, except for the folders that the fields above give it.
    pub hidden: Vec<PathBuf>,
    pub commands: bool,
    pub internet: bool,
    /// Whether the run may use MCP servers other than Drawbridge's.
    pub all_tools: bool,
}

/// The most links that are followed in one path. Linux has the same limit.
const MAX_LINKS: usize = 40;
const ADVICE: &str =
    "Do without it, and say so in your answer. Only your person can allow a run to do more.";

impl Scope {
    /// Denies a use of a file that is outside the scope. The reason never gives the resolved path,
    /// which would reveal where a link leads.
    pub(super) fn judge_file(
        &self,
        path: &Path,
        access: FileAccess,
        named: &str,
    ) -> Option<Finding> {
        let reason = match access {
            FileAccess::Read if !self.may_read(path) => "It reads outside the folders of this run.",
            FileAccess::Read => return None,
            _ if self.is_writable_project_path(path) || self.is_scratch(path) => return None,
            _ if self.writes => "It writes outside the working folder.",
            _ => "It writes, and this run may only read.",
        };
        Some(scope_denial("paths", reason, named))
    }

    pub(super) fn judge_command(&self) -> Option<Finding> {
        (!self.commands).then(|| scope_denial("commands", "This run may not run commands.", ""))
    }

    pub(super) fn judge_contact(&self, named: &str) -> Option<Finding> {
        (!self.internet)
            .then(|| scope_denial("network", "This run may not use the internet.", named))
    }

    pub(super) fn judge_server(&self) -> Option<Finding> {
        (!self.all_tools)
            .then(|| scope_denial("tools", "This run may not use other MCP servers.", ""))
    }

    /// Whether the path is in the working folder, and the run may write there.
    pub(super) fn is_writable_project_path(&self, path: &Path) -> bool {
        self.writes && path.starts_with(&self.work_folder)
    }

    /// Where this computer keeps what the run sees at `path`.
    pub(super) fn on_host<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        match (&self.copy_on_host, path.strip_prefix(&self.work_folder)) {
            (Some(copy), Ok(relative)) => copy.iter().chain(relative).collect::<PathBuf>().into(),
            _ => path.into(),
        }
    }

    /// Resolves links as the run would. The links in its working folder are those of the copy.
    pub(super) fn followed(&self, path: &Path) -> PathBuf {
        if self.copy_on_host.as_ref().is_none_or(|copy| *copy == self.work_folder) {
            return links::followed(path);
        }
        let mut resolved = PathBuf::new();
        let mut remaining: Vec<PathBuf> = path.iter().rev().map(PathBuf::from).collect();
        let mut links_left = MAX_LINKS;
        while let Some(part) = remaining.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => drop(resolved.pop()),
                Some(Component::CurDir) | None => {}
                Some(_) => resolved.push(part),
            }
            if links_left > 0
                && !links::is_stream(&resolved)
                && let Ok(target) = self.on_host(&resolved).read_link()
            {
                links_left -= 1;
                resolved.pop();
                remaining.extend(target.iter().rev().map(PathBuf::from));
            }
        }
        resolved
    }

    /// Maps a path in the working folder to the same path in the project.
    pub(super) fn in_project(&self, path: &Path) -> PathBuf {
        match (&self.project, path.strip_prefix(&self.work_folder)) {
            (Some(project), Ok(relative)) => project.join(relative),
            _ => path.to_owned(),
        }
    }

    /// Whether the path is in one of the run's own temporary folders. A shared folder inside `/tmp`
    /// is not, because the sandbox shows the real one there.
    fn is_scratch(&self, path: &Path) -> bool {
        let others = self.readable.iter().chain(&self.hidden).chain([&self.work_folder]);
        let scratch = nearest(&self.scratch, path);
        scratch.is_some() && scratch > nearest(others, path)
    }

    fn may_read(&self, path: &Path) -> bool {
        let shown = self.readable.iter().chain(&self.scratch).chain([&self.work_folder]);
        match (nearest(shown, path), nearest(&self.hidden, path)) {
            (None, None) => self.whole_computer,
            (shown, hidden) => shown > hidden,
        }
    }
}

/// The innermost of the folders that contain the path.
fn nearest<'a>(folders: impl IntoIterator<Item = &'a PathBuf>, path: &Path) -> Option<&'a PathBuf> {
    folders.into_iter().filter(|folder| path.starts_with(folder)).max()
}

fn scope_denial(name: &str, reason: &str, named: &str) -> Finding {
    let finding = Finding::new(format!("scope.{name}"), Verdict::Deny, reason);
    Finding { advice: ADVICE.to_owned(), excerpt: named.to_owned(), ..finding }
}
