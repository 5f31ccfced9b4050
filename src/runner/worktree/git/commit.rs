//! Makes a commit from files, without a working tree or an index.

use std::io::{self, Read, Write};
use std::process::Command;

use anyhow::{Context, ensure};
use drawbridge_model::Timestamp;

use super::{Process, Repository, text_of};
use crate::worktree::disk::Mode;
use crate::worktree::path::TreePath;

/// The author's name for commits that are not the person's own, and for a person who has not given
/// git a name.
pub const NAME: &str = "Drawbridge";
pub const EMAIL: &str = "drawbridge@localhost";

/// Writes a commit's changes to `git fast-import`. Deletions must come first, since a folder may
/// take a file's place.
pub struct NewCommit<'a>(&'a mut dyn Write);

impl NewCommit<'_> {
    pub fn delete(&mut self, path: &TreePath) -> io::Result<()> {
        writeln!(self.0, "D {}", path.quoted(""))
    }

    pub fn write(
        &mut self,
        path: &TreePath,
        mode: Mode,
        mut content: io::Take<impl Read>,
    ) -> io::Result<()> {
        writeln!(
            self.0,
            "M {} inline {}\ndata {}",
            mode.octal(),
            path.quoted(""),
            content.limit()
        )?;
        io::copy(&mut content, self.0).and_then(|_| writeln!(self.0))
    }
}

impl Repository {
    /// Makes a commit that exists only while `self` does. The same arguments give the same id.
    pub fn commit_in_scratch(
        &self,
        parent: &str,
        (message, time): (&str, Timestamp),
        changes: impl FnOnce(&mut NewCommit) -> io::Result<()>,
    ) -> io::Result<String> {
        let committer = format!("{NAME} <{EMAIL}> {} +0000", time.millis() / 1000);
        import(&mut self.git(&[]), parent, &committer, message, changes)
    }

    /// Adds a commit and a new branch to the person's repository, and changes nothing else there.
    pub fn commit_to_new_branch(
        &self,
        branch: &str,
        parent: &str,
        message: &str,
        changes: impl FnOnce(&mut NewCommit) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let name = format!("refs/heads/{branch}");
        ensure!(
            branch != "HEAD" && text_of(&mut self.git(&["check-ref-format", &name])).is_ok(),
            "Git allows no branch called {branch}. Choose a name such as fix/flaky-test."
        );
        ensure!(
            self.look_up(&name)?.is_none(),
            "The branch {branch} exists already. Choose another name."
        );
        let committer = format!(
            "{} <{}> {} +0000",
            self.setting("user.name").as_deref().unwrap_or(NAME),
            self.setting("user.email").as_deref().unwrap_or(EMAIL),
            Timestamp::now().millis() / 1000
        );
        let mut command = self.git(&[]);
        command.env("GIT_OBJECT_DIRECTORY", self.common_dir.join("objects"));
        let commit = import(&mut command, parent, &committer, message, changes)?;
        // The empty old value makes this fail if the branch has appeared meanwhile.
        text_of(&mut self.git_with_refs(&["update-ref", &name, &commit, ""]))
            .with_context(|| format!("The branch {branch} could not be made"))
            .map(drop)
    }

    /// Looks up a git setting, in the repository and then in the person's global configuration. The
    /// files are read as data, so nothing in them takes effect.
    fn setting(&self, key: &str) -> Option<String> {
        let mut local = self.git(&["config", "--file"]);
        local.arg(self.common_dir.join("config")).args(["--get", key]);
        let mut global = self.git_with_refs(&["config", "--get", key]);
        let places = ["HOME", "USERPROFILE", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
        global.envs(places.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let value = text_of(&mut local).or_else(|_| text_of(&mut global)).ok()?;
        Some(value.replace(['<', '>', '\n'], "")).filter(|value| !value.is_empty())
    }
}

/// Makes a commit with `git fast-import`, and returns its id.
fn import(
    git: &mut Command,
    parent: &str,
    committer: &str,
    message: &str,
    changes: impl FnOnce(&mut NewCommit) -> io::Result<()>,
) -> io::Result<String> {
    let printed =
        Process::start(git.args(["fast-import", "--quiet", "--done"]))?.finish(|input| {
            writeln!(input, "commit refs/heads/new\nmark :1\ncommitter {committer}")?;
            writeln!(input, "data {}\n{message}\nfrom {parent}", message.len())?;
            changes(&mut NewCommit(input))?;
            // Resetting the ref keeps git from writing it.
            writeln!(input, "\nget-mark :1\nreset refs/heads/new\n\ndone")
        })?;
    Ok(String::from_utf8_lossy(&printed).trim().to_owned())
}
