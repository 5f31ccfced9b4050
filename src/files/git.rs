//! Asks git which files belong to a repository. Only git knows all the sources of its ignore rules,
//! and which files are tracked despite them.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use drawbridge_model::limits::{MAX_ENTRIES, MAX_IGNORE_FILE_BYTES};
use drawbridge_platform::links::{IGNORES_CASE, slashed};
use drawbridge_platform::read_regular;
use unicode_normalization::UnicodeNormalization;

const MAX_OUTPUT_BYTES: u64 = 256 * 1024 * 1024;
/// This many paths fit on a command line, even on Windows.
const MAX_PATHSPECS: usize = 50;
pub const TIME_LIMIT: Duration = Duration::from_secs(60);
const SHA256_CONFIG: &str =
    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";

/// A repository's tracked files, and the untracked ones that no rule ignores.
pub struct GitFiles {
    top: PathBuf,
    paths: BTreeSet<String>,
}

/// A repository that a task may have written to, and whose configuration git must therefore not
/// read.
pub struct UntrustedRepository {
    /// The folder with the working tree's index.
    git_dir: PathBuf,
    /// The folder that all the repository's working trees share, which has its configuration.
    common_dir: PathBuf,
}

/// Whether `folder` is the top of a working tree. As in git, a `.git` folder does not count unless
/// it has what every repository has.
pub fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file()
        || ["HEAD", "objects"].iter().all(|name| git.join(name).symlink_metadata().is_ok())
}

pub fn is_ignored(top: &Path, path: &Path) -> io::Result<bool> {
    let mut command = git_in(top, Path::new(".git"));
    match run(command.args(["check-ignore", "--quiet", "--"]).arg(path), TIME_LIMIT)?.0.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        _ => Err(refused()),
    }
}

/// The id of the current commit of the repository that a file is in, and the file's content in that
/// commit.
pub fn file_at_head(file: &Path) -> Option<(String, Option<Vec<u8>>)> {
    let top = file.ancestors().skip(1).find(|folder| is_repository(folder))?;
    let output_of = |arguments: &[&str]| {
        let (status, output) =
            run(git_in(top, Path::new(".git")).args(arguments), TIME_LIMIT).ok()?;
        status.success().then_some(output)
    };
    let commit = String::from_utf8(output_of(&["rev-parse", "--verify", "HEAD"])?).ok()?;
    let object = format!("{}:{}", commit.trim(), slashed(file.strip_prefix(top).ok()?));
    Some((commit.trim().to_owned(), output_of(&["cat-file", "blob", &object])))
}

impl GitFiles {
    /// Lists only the files at or below `within`. A nested repository counts as one file.
    pub fn list(top: &Path, within: &[impl AsRef<Path>]) -> io::Result<Self> {
        let paths = ls_files(top, &["--cached", "--others"], within)?;
        Ok(Self { top: top.to_owned(), paths })
    }

    /// Lists only the files that are needed to tell whether git ignores the direct contents of
    /// `folder`, and the targets of the links among them. A subfolder with a tracked file is not
    /// searched, which spares git nearly all its work.
    pub fn list_one_level(top: &Path, folder: &Path) -> io::Result<Self> {
        let is_nested = folder != top && is_repository(folder);
        let Some(entries) = folder.read_dir().ok().filter(|_| !is_nested) else {
            return Self::list(top, &[folder]);
        };
        let mut files =
            Self { top: top.to_owned(), paths: ls_files(top, &["--cached"], &[folder])? };
        let entries = entries.flatten().filter(|entry| entry.file_name() != ".git");
        let paths = entries.flat_map(|entry| {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let target = is_link.then(|| dunce::canonicalize(entry.path()).ok()).flatten();
            target.filter(|target| target.starts_with(folder)).into_iter().chain([entry.path()])
        });
        let untracked = paths.filter(|path| !files.contains(path)).take(MAX_PATHSPECS + 1);
        let untracked = Vec::from_iter(untracked);
        if untracked.len() > MAX_PATHSPECS {
            files.paths.extend(ls_files(top, &["--others"], &[folder])?);
        } else if !untracked.is_empty() {
            files.paths.extend(ls_files(top, &["--others"], &untracked)?);
        }
        Ok(files)
    }

    /// Whether git lists the path, or anything below it.
    pub fn contains(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.top) else { return false };
        let inside = comparable(&slashed(inside));
        self.paths.contains(&inside) || {
            let folder = inside + "/";
            self.paths
                .range::<String, _>(&folder..)
                .next()
                .is_some_and(|path| path.starts_with(&folder))
        }
    }
}

impl UntrustedRepository {
    pub fn at(top: &Path) -> Self {
        // In a submodule or a linked working tree, `.git` is a file that names the real folder.
        let dot_git = top.join(".git");
        let git_dir = path_in_file(&dot_git, "gitdir:").map_or(dot_git, |named| top.join(named));
        let common_dir = path_in_file(&git_dir.join("commondir"), "").unwrap_or_default();
        Self { common_dir: git_dir.join(common_dir), git_dir }
    }

    /// The paths of up to `MAX_ENTRIES` tracked files, as git spells them.
    pub fn tracked_files(&self, deadline: Instant) -> io::Result<Vec<Vec<u8>>> {
        if !self.git_dir.join("index").is_file() {
            return Ok(Vec::new());
        }
        let time_limit = deadline.checked_duration_since(Instant::now());
        let time_limit = time_limit.ok_or_else(|| io::Error::other("git took too long"))?;

        // Git finds a repository's configuration, hooks and objects in its common folder. Given an
        // empty one instead, it reads only `HEAD` and the index from the real repository.
        let empty = tempfile::tempdir()?;
        for name in ["objects", "refs"] {
            std::fs::create_dir(empty.path().join(name))?;
        }
        let config = if self.uses_sha256() { SHA256_CONFIG } else { "" };
        std::fs::write(empty.path().join("config"), config)?;

        let mut command = git_in(empty.path(), &std::path::absolute(&self.git_dir)?);
        command.env("GIT_COMMON_DIR", empty.path()).args(["ls-files", "-z", "--cached"]);
        let (status, output) = run(&mut command, time_limit)?;
        if !status.success() {
            return Err(refused());
        }
        let paths = output.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        Ok(paths.take(MAX_ENTRIES).map(<[u8]>::to_vec).collect())
    }

    /// The person's global ignore rules, followed by the repository's own, which override them.
    /// They are read without git, so that they apply even if git is missing.
    pub fn exclude_rules(&self) -> Vec<Vec<u8>> {
        let global = ignore::gitignore::gitconfig_excludes_path();
        let files = global.into_iter().chain([self.common_dir.join("info/exclude")]);
        files.filter_map(|file| read_regular(&file, MAX_IGNORE_FILE_BYTES).ok()).collect()
    }

    /// Whether the repository uses SHA-256. The index does not say which hash it uses, and git
    /// cannot read it without knowing.
    fn uses_sha256(&self) -> bool {
        let config = read_text(&self.common_dir.join("config")).unwrap_or_default();
        config.lines().filter_map(|line| line.split_once('=')).any(|(key, value)| {
            key.trim().eq_ignore_ascii_case("objectformat") && value.trim() == "sha256"
        })
    }
}

/// Runs `git ls-files`. `kinds` are the options that choose tracked or untracked files. Ignored
/// ones are left out.
fn ls_files(
    top: &Path,
    kinds: &[&str],
    within: &[impl AsRef<Path>],
) -> io::Result<BTreeSet<String>> {
    let mut command = git_in(top, Path::new(".git"));
    command.args(["--literal-pathspecs", "ls-files", "-z"]).args(kinds);
    command.args(["--exclude-standard", "--"]);
    let inside = within.iter().map(|path| path.as_ref().strip_prefix(top).ok());
    let inside = inside.map(|path| path.filter(|path| !path.as_os_str().is_empty()));
    // Without any path, git lists the whole repository.
    command.args(inside.collect::<Option<Vec<_>>>().unwrap_or_default());
    let (status, output) = run(&mut command, TIME_LIMIT)?;
    if !status.success() {
        return Err(refused());
    }
    let output = String::from_utf8_lossy(&output);
    Ok(output.split_terminator('\0').map(|path| comparable(path.trim_end_matches('/'))).collect())
}

fn path_in_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    Some(read_text(file)?.strip_prefix(prefix)?.trim().into())
}

fn read_text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_regular(file, MAX_IGNORE_FILE_BYTES).ok()?).into_owned())
}

/// Normalises a path for comparison. The index keeps a name as it was added, which on macOS and
/// Windows may differ from its current spelling.
fn comparable(path: &str) -> String {
    if IGNORES_CASE { path.nfc().flat_map(char::to_lowercase).collect() } else { path.to_owned() }
}

/// A git command that runs in `top`. A repository's configuration can name programs, and these
/// options keep a listing from starting any.
fn git_in(top: &Path, git_dir: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(top).arg("--git-dir").arg(git_dir);
    command.args(["--work-tree=.", "--no-optional-locks"]);
    command.args(["-c", "core.fsmonitor="]).env("GIT_ALLOW_PROTOCOL", "none");
    command.env_remove("GIT_INDEX_FILE").env_remove("GIT_COMMON_DIR");
    command
}

fn run(command: &mut Command, time_limit: Duration) -> io::Result<(ExitStatus, Vec<u8>)> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("git is not installed, or not on PATH"),
        _ => error,
    })?;
    let stdout = child.stdout.take();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = Vec::new();
        let mut stdout = stdout.expect("the output is piped").take(MAX_OUTPUT_BYTES);
        sender.send(stdout.read_to_end(&mut output).map(|_| output)).ok();
    });
    match receiver.recv_timeout(time_limit) {
        Ok(Ok(output)) if (output.len() as u64) < MAX_OUTPUT_BYTES => Ok((child.wait()?, output)),
        _ => {
            child.kill().and_then(|()| child.wait())?;
            Err(io::Error::other("git took too long, or listed too much"))
        }
    }
}

fn refused() -> io::Error {
    io::Error::other("git cannot read the repository; `git status` there shows why")
}
