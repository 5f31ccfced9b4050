//! Keeps a file of hooks out of git. The hooks name a path on this computer, and on any other they
//! block every action.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, ensure};
use drawbridge_platform::links::slashed;
use drawbridge_platform::resolve;

/// A file, which need not exist, in a repository's working tree.
pub struct RepositoryFile {
    top: PathBuf,
    /// Relative to `top`.
    name: PathBuf,
}

/// Marks the lines that `guard init` added, to tell them from the person's own.
const COMMENT: &str = "# Added by drawbridge guard init";

impl RepositoryFile {
    /// Returns `None` if the file is in no repository. A symbolic link counts as its target.
    pub fn find(file: &Path) -> anyhow::Result<Option<Self>> {
        let file = resolve(file);
        let Some(folder) = file.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Ok(None);
        };
        let output = git(folder, &["rev-parse", "--show-toplevel"])?;
        if String::from_utf8_lossy(&output.stderr).contains("not a git repository") {
            return Ok(None);
        }
        let top = resolve(Path::new(&stdout_of(output)?));
        Ok(file.strip_prefix(&top).ok().map(|name| Self { name: name.into(), top: top.clone() }))
    }

    pub fn is_tracked(&self) -> anyhow::Result<bool> {
        let arguments = ["--literal-pathspecs", "ls-files", "--", &slashed(&self.name)];
        Ok(!stdout_of(git(&self.top, &arguments)?)?.is_empty())
    }

    /// The same file in the main worktree, if this one is a linked worktree.
    pub fn in_main_worktree(&self) -> anyhow::Result<Option<PathBuf>> {
        let [own, common] =
            ["--git-dir", "--git-common-dir"].map(|option| self.rev_parse_path(&[option]));
        let common = common?;
        if own? == common {
            return Ok(None);
        }
        ensure!(common.ends_with(".git"), "its repository has no main worktree");
        Ok(Some(common.with_file_name(&self.name)))
    }

    /// Adds the file to the repository's exclude file, and returns that file's path. Returns `None`
    /// if git already ignored the file.
    pub fn exclude(&self) -> anyhow::Result<Option<PathBuf>> {
        if self.is_ignored()? {
            return Ok(None);
        }
        let (list, before) = self.exclusions()?;
        let line_break: &[u8] =
            if before.is_empty() || before.ends_with(b"\n") { b"" } else { b"\n" };
        fs::create_dir_all(list.parent().unwrap_or(&list))?;
        fs::write(&list, [&before, line_break, self.lines().as_bytes()].concat())?;
        if !self.is_ignored()? {
            fs::write(&list, before)?;
            anyhow::bail!("a .gitignore rule that begins with ! keeps git from ignoring it");
        }
        Ok(Some(list))
    }

    /// Undoes [`Self::exclude`]. All worktrees share the exclude file, so the line stays if
    /// `must_stay_excluded` is true for this file in any of them.
    pub fn include_unless(&self, must_stay_excluded: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        let (list, mut content) = self.exclusions()?;
        let lines = self.lines();
        let Some(start) = memchr::memmem::find(&content, lines.as_bytes()) else { return Ok(()) };
        let worktrees = stdout_of(git(&self.top, &["worktree", "list", "--porcelain"])?)?;
        let mut worktree_roots =
            worktrees.lines().filter_map(|line| line.strip_prefix("worktree "));
        if !worktree_roots.any(|top| must_stay_excluded(&Path::new(top).join(&self.name))) {
            content.drain(start..start + lines.len());
            fs::write(list, content)?;
        }
        Ok(())
    }

    fn is_ignored(&self) -> anyhow::Result<bool> {
        let name = format!("./{}", slashed(&self.name));
        Ok(git(&self.top, &["check-ignore", "--quiet", "--", &name])?.status.success())
    }

    /// The repository's own list of ignored files, which is never committed, and its content.
    fn exclusions(&self) -> anyhow::Result<(PathBuf, Vec<u8>)> {
        let list = self.rev_parse_path(&["--git-path", "info/exclude"])?;
        match fs::read(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((list, Vec::new())),
            content => Ok((list, content?)),
        }
    }

    /// The path that `git rev-parse` prints for these options.
    fn rev_parse_path(&self, options: &[&str]) -> anyhow::Result<PathBuf> {
        let named = stdout_of(git(&self.top, &[&["rev-parse"], options].concat())?)?;
        Ok(resolve(&self.top.join(named)))
    }

    /// The lines that list this file in the exclude file.
    fn lines(&self) -> String {
        let mut pattern = String::new();
        for letter in slashed(&self.name).chars() {
            pattern.extend("\\*?[".contains(letter).then_some('\\').into_iter().chain([letter]));
        }
        format!("{COMMENT}\n/{pattern}\n")
    }
}

fn git(folder: &Path, arguments: &[&str]) -> anyhow::Result<Output> {
    let mut git = Command::new("git");
    // The repository's settings could name a program to run as its file monitor.
    git.arg("-C").arg(folder).args(["-c", "core.fsmonitor="]).args(arguments).env("LC_ALL", "C");
    git.output().context("git could not be started")
}

fn stdout_of(Output { status, stdout, stderr }: Output) -> anyhow::Result<String> {
    ensure!(status.success(), "git failed: {}", String::from_utf8_lossy(&stderr).trim());
    Ok(String::from_utf8(stdout)?.trim_end_matches('\n').to_owned())
}
