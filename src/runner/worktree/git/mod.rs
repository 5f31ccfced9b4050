//! Runs git on a person's repository without its configuration, hooks or remotes.
//!
//! Any of these can name a program, and a task that worked in place may have written them. So git
//! gets an empty repository of the node's own, which borrows the real one's objects and refs.

mod commit;
mod files;
mod history;
mod objects;
mod old_files;
mod process;
mod revision;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::Context;
use drawbridge_platform::read_regular;
use tempfile::TempDir;

pub use self::commit::{EMAIL, NAME};
pub use self::files::{CommitFiles, Entry};
pub use self::history::write_history;
use self::process::Process;
pub use self::revision::UnknownBase;

const MAX_METADATA_BYTES: u64 = 16 * 1024 * 1024;

pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The folder with the working tree's `HEAD`.
    git_dir: PathBuf,
    /// The folder that all the repository's working trees share.
    common_dir: PathBuf,
    pub uses_sha256: bool,
    /// The empty repository. Objects that git writes go here.
    scratch: TempDir,
}

/// The roots of the working trees that `folder` is in, innermost first.
pub fn enclosing_repository_roots(folder: &Path) -> impl Iterator<Item = &Path> {
    folder.ancestors().filter(|folder| is_repository_root(folder))
}

pub fn is_repository_root(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").is_file()
}

/// The start of a repository's configuration, without which git cannot read it.
pub fn format_config(uses_sha256: bool) -> &'static str {
    match uses_sha256 {
        true => "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        false => "[core]\n\trepositoryformatversion = 0\n",
    }
}

impl Repository {
    /// Keeps a temporary folder in `scratch_parent` until it is dropped.
    pub fn open(top: &Path, scratch_parent: &Path) -> anyhow::Result<Self> {
        // In a submodule or a linked working tree, `.git` is a file that names the real folder.
        let pointer = read_text(&top.join(".git"));
        let git_dir = top.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        let common_dir = git_dir.join(read_text(&git_dir.join("commondir")).trim());
        let common_dir = dunce::canonicalize(common_dir).with_context(|| {
            format!("{} names a repository that is gone", top.join(".git").display())
        })?;
        let config = read_text(&common_dir.join("config")).to_lowercase().replace([' ', '\t'], "");
        let repository = Self {
            top: top.to_owned(),
            git_dir,
            uses_sha256: config.lines().any(|line| line == "objectformat=sha256"),
            common_dir,
            scratch: tempfile::Builder::new().prefix("git-").tempdir_in(scratch_parent)?,
        };
        repository.fill_scratch()?;
        Ok(repository)
    }

    fn fill_scratch(&self) -> io::Result<()> {
        let scratch = self.scratch.path();
        for folder in ["objects/info", "objects/pack", "refs"] {
            fs::create_dir_all(scratch.join(folder))?;
        }
        let mut config = format_config(self.uses_sha256).to_owned();
        if self.common_dir.join("reftable").is_dir() {
            config += "[core]\nrepositoryformatversion = 1\n[extensions]\nrefstorage = reftable\n";
        }
        fs::write(scratch.join("config"), config)?;
        fs::write(scratch.join("HEAD"), "ref: refs/heads/none\n")?;
        let objects = self.common_dir.join("objects").into_os_string();
        fs::write(scratch.join("objects/info/alternates"), objects.as_encoded_bytes())?;
        match self.shallow_commits() {
            commits if commits.is_empty() => Ok(()),
            commits => fs::write(scratch.join("shallow"), commits),
        }
    }

    /// The commits at which a shallow clone's history ends, one on each line.
    fn shallow_commits(&self) -> String {
        read_text(&self.common_dir.join("shallow"))
    }

    /// A command that sees the repository's objects, but none of its refs.
    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        let kept = ["PATH", "SYSTEMROOT", "DEVELOPER_DIR"];
        command.env_clear();
        command.envs(kept.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("GIT_DIR", self.scratch.path()).env("GIT_COMMON_DIR", self.scratch.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ALLOW_PROTOCOL", "none");
        command.current_dir(self.scratch.path());
        command.args(["--no-replace-objects", "--literal-pathspecs"]).args(arguments);
        command
    }

    /// A command that also sees the refs. Git finds those through `GIT_DIR`, and its configuration
    /// and hooks through `GIT_COMMON_DIR`.
    fn git_with_refs(&self, arguments: &[&str]) -> Command {
        let mut command = self.git(arguments);
        command.env("GIT_DIR", &self.git_dir);
        command
    }
}

/// Runs a command to its end, and returns what it printed as text.
fn text_of(command: &mut Command) -> io::Result<String> {
    let output = Process::start(command)?.finish(|_| Ok(()))?;
    Ok(String::from_utf8_lossy(&output).trim().to_owned())
}

/// Reads one of git's metadata files. A file that cannot be read counts as empty.
fn read_text(file: &Path) -> String {
    String::from_utf8_lossy(&read_regular(file, MAX_METADATA_BYTES).unwrap_or_default()).into()
}
