//! The kinds of file and folder that sharing treats differently from the rest.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use drawbridge_model::is_dependency_folder;
use drawbridge_platform::Home;
use drawbridge_screen::SecretPaths;
use regex::Regex;

pub const VERSION_CONTROL_FOLDERS: [&str; 7] =
    [".git", ".hg", ".svn", ".jj", ".sl", ".bzr", "_darcs"];

/// What log rotation appends: numbers or a date, and then perhaps a compression's extension.
const ROTATED: &str = r"([._-][0-9T:._-]*[0-9])?(\.(gz|bz2|xz|zst|old))?$";
static LOG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\.log|^nohup\.out)"));
static LOG_IN_LOG_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\.(txt|out|err|jsonl|ndjson)|^[^.]+)"));

/// Whether the file is a log, going by its name and its folder's. Logs get special treatment
/// because git ignores them almost everywhere, yet they are what teammates ask for most.
pub fn is_log(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    LOG.is_match(&name)
        || (file.parent().is_some_and(is_log_folder) && LOG_IN_LOG_FOLDER.is_match(&name))
}

pub fn is_log_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.eq_ignore_ascii_case("log") || name.eq_ignore_ascii_case("logs")
}

/// Whether the path is a version control system's own data, such as `.git`, which contains every
/// secret that was ever committed.
pub fn is_history(path: &Path, is_folder: bool) -> bool {
    let is_named =
        |name: &OsStr| VERSION_CONTROL_FOLDERS.iter().any(|known| name.eq_ignore_ascii_case(known));
    let is_bare_repository =
        || ["HEAD", "objects", "refs"].iter().all(|name| path.join(name).exists());
    path.file_name().is_some_and(is_named) || (is_folder && is_bare_repository())
}

/// A folder of installed packages or of build output, which has other people's test keys in it.
pub fn is_generated_folder(folder: &Path) -> bool {
    folder.file_name().is_some_and(is_dependency_folder)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| folder.join(marker).exists())
}

/// Whether this is a Drawbridge data folder. It is recognised by its contents, so that a copy, a
/// second node's folder and any other path to it count too.
pub fn is_drawbridge_home(folder: &Path) -> bool {
    ["private/vault.db", "guard/ledger"].iter().any(|inside| folder.join(inside).exists())
}

/// The Drawbridge data folder that `path` is, or is inside.
pub fn drawbridge_home_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_drawbridge_home(folder))
}

fn pattern(name: &str) -> Regex {
    Regex::new(&format!("(?i){name}{ROTATED}")).expect("the pattern is fixed, and tested")
}

#[cfg(test)]
#[test]
fn a_log_is_known_by_its_name_or_its_folder() {
    let logs = ["a.log", "A.LOG.1", "a.log.2.gz", "a.log-2026-01-31", "logs/app.txt", "log/syslog"];
    let others = ["a.logic", "a.log.env", "app.txt", "logs/dump.sql", "logs/.env", "catalog"];
    assert!(logs.iter().all(|path| is_log(Path::new(path))));
    assert!(!others.iter().any(|path| is_log(Path::new(path))));
}

/// The known secret places, below the real path of the home folder, which may be reached by a link.
pub(crate) fn secret_places() -> Vec<PathBuf> {
    let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    home.map(|home| drawbridge_screen::secret_places(&home)).unwrap_or_default()
}

/// Where secrets are kept on this computer.
pub fn secret_paths(home: &Home) -> SecretPaths {
    let resolve = |path: &Path| dunce::canonicalize(path).ok();
    SecretPaths::new(std::env::home_dir().as_deref(), &home.private(), resolve)
}
