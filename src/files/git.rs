//! Asks git which files belong to a repository. Only git knows all the sources of its ignore rules,
//! and which files are tracked despite them.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use drawbridge_platform::links::{IGNORES_CASE, slashed};
use unicode_normalization::UnicodeNormalization;

const MAX_OUTPUT_BYTES: u64 = 256 * 1024 * 1024;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A repository's tracked files, and the untracked ones that no rule ignores.
pub struct GitFiles {
    top: PathBuf,
    paths: BTreeSet<String>,
}

/// Whether `folder` is the top of a working tree. As in git, a `.git` folder does not count unless
/// it has what every repository has.
pub fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file()
        || ["HEAD", "objects"].iter().all(|name| git.join(name).symlink_metadata().is_ok())
}

pub fn is_ignored(top: &Path, path: &Path) -> io::Result<bool> {
    let mut command = git_in(top);
    match run(command.args(["check-ignore", "--quiet", "--"]).arg(path))?.0.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        _ => Err(refused()),
    }
}

impl GitFiles {
    /// Lists only the files at or below `within`. A nested repository counts as one file.
    pub fn list(top: &Path, within: &Path) -> io::Result<Self> {
        let mut command = git_in(top);
        command.args(["--literal-pathspecs", "ls-files", "-z", "--cached", "--others"]);
        command.args(["--exclude-standard", "--"]);
        command.args(within.strip_prefix(top).ok().filter(|path| !path.as_os_str().is_empty()));
        let (status, output) = run(&mut command)?;
        if !status.success() {
            return Err(refused());
        }
        let output = String::from_utf8_lossy(&output);
        let paths =
            output.split_terminator('\0').map(|path| comparable(path.trim_end_matches('/')));
        Ok(Self { top: top.to_owned(), paths: paths.collect() })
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

/// Normalises a path for comparison. The index keeps a name as it was added, which on macOS and
/// Windows may differ from its current spelling.
fn comparable(path: &str) -> String {
    if IGNORES_CASE { path.nfc().flat_map(char::to_lowercase).collect() } else { path.to_owned() }
}

/// A repository's configuration can name programs. These options keep a listing from starting any.
fn git_in(top: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(top).args(["--git-dir=.git", "--work-tree=.", "--no-optional-locks"]);
    command.args(["-c", "core.fsmonitor="]).env("GIT_ALLOW_PROTOCOL", "none");
    command.env_remove("GIT_INDEX_FILE").env_remove("GIT_COMMON_DIR");
    command
}

fn run(command: &mut Command) -> io::Result<(ExitStatus, Vec<u8>)> {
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
    match receiver.recv_timeout(TIME_LIMIT) {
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
