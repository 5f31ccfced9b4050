//! Hides secrets and version history from a run.

mod search;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tokio_util::sync::CancellationToken;

pub use self::search::{HideReason, SEARCH_TIME_LIMIT, SecretSearch};
use super::threads::in_parallel;
use super::view::{FilesystemView, Permission};

#[derive(Default)]
pub struct Secrets {
    /// Files and folders, with links resolved.
    pub paths: BTreeSet<PathBuf>,
    /// The folders among `paths` that are hidden entirely, only because they contain so many
    /// paths to hide.
    pub crowded: Vec<PathBuf>,
}

/// Above this many hidden paths, crowded folders are hidden whole. Each hidden path is a mount, and
/// bubblewrap's time grows with the square of their number: 0.3 s for 500.
const MAX_HIDDEN_SINGLY: usize = 500;
const MAX_HIDDEN: usize = 1200;
const MIN_SECRETS_IN_CROWDED_FOLDER: usize = 10;
/// The sandbox replaces each of these with its own.
const NOT_SEARCHED: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

impl Secrets {
    /// Finds the secrets in `folders` and in the known secret places of `home`, as far as `view`
    /// shows them. A path in `wanted` stays visible. This blocks the thread.
    pub fn find(
        view: &FilesystemView,
        home: &Path,
        folders: &[&Path],
        wanted: &[PathBuf],
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let wanted: Vec<_> = wanted.iter().flat_map(dunce::canonicalize).collect();
        let is_wanted = |path: &Path| wanted.iter().any(|wanted| wanted == path);
        let skips = |folder: &Path| {
            view.permissions.get(folder) == Some(&Permission::Hidden)
                || view.sources.contains_key(folder)
                || NOT_SEARCHED.iter().any(|name| folder == Path::new(name))
        };
        let found = SecretSearch::new(stop).in_home(home, is_wanted).in_folders(folders, skips)?;
        let is_in_secret = |folder: &&Path| {
            folder.ancestors().any(|above| found.get(above) == Some(&HideReason::Secret))
        };
        let within = folders.iter().copied().filter(is_in_secret);
        let paths = (found.keys().map(PathBuf::as_path).chain(within))
            .filter(|path| view.shows(path) && !view.is_replaced(path) && !is_wanted(path));
        let mut secrets = Self { paths: paths.map(Path::to_owned).collect(), crowded: Vec::new() };
        secrets.fit_in_sandbox(folders, "secret files and repositories")?;
        Ok(secrets)
    }

    /// Adds more paths to hide, and drops any that a hidden folder now covers.
    pub fn add(&mut self, paths: Vec<PathBuf>, view: &FilesystemView) {
        self.paths.extend(paths);
        let is_named = |path: &Path| view.permissions.contains_key(path);
        let is_covered = |path: &Path| {
            let mut above = path.ancestors().skip(1);
            let nearest = above.find(|folder| self.paths.contains(*folder) || is_named(folder));
            !is_named(path) && nearest.is_some_and(|folder| self.paths.contains(folder))
        };
        self.paths = self.paths.iter().filter(|path| !is_covered(path)).cloned().collect();
    }

    /// Hides crowded folders below `roots` whole, and fails if there are still too many paths to
    /// hide. `kinds` describes the paths in the error message.
    pub fn fit_in_sandbox(&mut self, roots: &[&Path], kinds: &str) -> anyhow::Result<()> {
        self.hide_crowded_folders(roots);
        ensure!(
            self.paths.len() <= MAX_HIDDEN,
            "its folders contain {} {kinds}, and the sandbox can hide at most {MAX_HIDDEN}. Choose \
             smaller folders",
            self.paths.len()
        );
        Ok(())
    }

    /// Finds the secrets in a project's dependency or build folder. Installed packages and Cargo's
    /// output are not listed: they are most of the files, and a package needs its own certificates.
    /// Only the usual names at their top are tried. This blocks the thread.
    pub fn in_dependencies(folder: &Path, stop: CancellationToken) -> anyhow::Result<Vec<PathBuf>> {
        let packages = RefCell::new(Vec::new());
        let skips = |folder: &Path| {
            let is_skipped = is_installed_code(folder);
            packages.borrow_mut().extend(is_skipped.then(|| folder.to_owned()));
            is_skipped
        };
        let found = SecretSearch::new(stop).in_folders(&[folder], skips)?;
        let found = found.into_keys().filter(|path| path.starts_with(folder));
        Ok(found.chain(secrets_at_top(&packages.take())).collect())
    }

    pub fn hide_in(&self, view: &mut FilesystemView) {
        for path in self.paths.iter().filter(|path| path.symlink_metadata().is_ok()) {
            view.set(path, Permission::Hidden);
            // Make each writable parent a mount point. It then cannot be renamed, which would
            // uncover the secret.
            let above = path.ancestors().skip(1);
            let writable =
                above.filter(|folder| view.permission_at(folder) == Some(Permission::Write));
            for folder in writable.collect::<Vec<_>>() {
                view.set(folder, Permission::Write);
            }
        }
    }

    /// Hides whole folders until few enough paths are left, starting with the fullest. An example
    /// is a folder with a certificate for each customer.
    fn hide_crowded_folders(&mut self, roots: &[&Path]) {
        let mut counts = BTreeMap::<PathBuf, usize>::new();
        for folder in self.paths.iter().filter_map(|path| path.parent()) {
            *counts.entry(folder.to_owned()).or_default() += 1;
        }
        counts.retain(|folder, count| {
            *count >= MIN_SECRETS_IN_CROWDED_FOLDER
                && roots.iter().any(|top| folder.starts_with(top))
                && !roots.iter().any(|top| top.starts_with(folder))
        });
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        for (folder, _) in counts {
            if self.paths.len() <= MAX_HIDDEN_SINGLY {
                break;
            }
            if !self.crowded.iter().any(|hidden| folder.starts_with(hidden)) {
                self.paths.retain(|path| !path.starts_with(&folder));
                self.paths.insert(folder.clone());
                self.crowded.push(folder);
            }
        }
    }
}

/// Finds the `.env` and `.env.local` files at the top of each package. It works in parallel,
/// because a task waits for this and there can be thousands of packages.
fn secrets_at_top(packages: &[PathBuf]) -> Vec<PathBuf> {
    let find = |packages: &[PathBuf]| {
        let files = packages.iter().flat_map(|top| [top.join(".env"), top.join(".env.local")]);
        Vec::from_iter(files.filter(|file| file.is_file()))
    };
    in_parallel(packages, find).concat()
}

fn is_installed_code(folder: &Path) -> bool {
    let Some(parent) = folder.parent() else { return false };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_scoped =
        parent.file_name().is_some_and(|scope| scope.as_encoded_bytes().starts_with(b"@"));
    let is_package = match parent.ends_with("node_modules") {
        true => name == ".pnpm" || !name.starts_with(['.', '@']),
        false => is_scoped && parent.parent().is_some_and(|above| above.ends_with("node_modules")),
    };
    let is_cargo_output = || {
        ["build", "deps", "incremental", ".fingerprint"].contains(&&*name)
            && parent.join(".cargo-lock").exists()
    };
    is_package || parent.ends_with("site-packages") || is_cargo_output()
}
