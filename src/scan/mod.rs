//! Runs the secret screen over files and folders, on every core.

mod report;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use ignore::{DirEntry, WalkBuilder, WalkState};

pub use report::{Finding, Report, Verdict};

use crate::screen::{Confidence, SecretPaths, SecretReader};
use crate::vault::Home;

/// For each level of confidence, so that many weak findings cannot crowd out a strong one.
const MAX_FINDINGS_PER_FILE: usize = 100;

/// A path as it was given, and where it is.
struct Root<'a> {
    given: &'a Path,
    absolute: PathBuf,
    resolved: PathBuf,
}

/// Reads hidden and ignored files too, since that is where secrets are kept.
pub fn secrets(paths: &[PathBuf], home: &Home) -> anyhow::Result<Report> {
    let roots = paths.iter().map(|path| Root::new(path)).collect::<anyhow::Result<Vec<_>>>()?;
    let user_home = std::env::home_dir();
    let by_path =
        SecretPaths::new(user_home.as_deref(), &home.private(), |path| path.canonicalize().ok());
    let report = Mutex::new(Report::default());
    let visitor = || {
        let (roots, by_path, report) = (&roots, &by_path, &report);
        let mut reader = SecretReader::default();
        move |entry: Result<DirEntry, ignore::Error>| {
            let mut part = Report::default();
            match entry {
                Ok(entry) => {
                    if let Err(error) = scan(&entry, roots, by_path, &mut reader, &mut part) {
                        part.add_unread(format_args!("{}: {error}", entry.path().display()));
                    }
                }
                Err(error) => part.add_unread(error),
            }
            report.lock().unwrap_or_else(PoisonError::into_inner).absorb(part);
            WalkState::Continue
        }
    };
    // The walker takes a bare "-" for standard input.
    let starts = paths.iter().map(|path| if path == "-" { Path::new("./-") } else { path });
    let mut walk = WalkBuilder::from_iter(starts);
    walk.standard_filters(false)
        .threads(std::thread::available_parallelism().map_or(1, usize::from));
    walk.build_parallel().run(|| Box::new(visitor()));
    Ok(report.into_inner().unwrap_or_else(PoisonError::into_inner).sorted())
}

fn scan(
    entry: &DirEntry,
    roots: &[Root],
    by_path: &SecretPaths,
    reader: &mut SecretReader,
    report: &mut Report,
) -> io::Result<()> {
    let path = entry.path();
    // A link to a file is read. One to a folder is not followed, and a pipe would never end.
    let is_link = entry.path_is_symlink();
    if !(if is_link { path.is_file() } else { entry.file_type().is_some_and(|it| it.is_file()) }) {
        return Ok(());
    }
    let root = path.ancestors().nth(entry.depth()).unwrap_or(path);
    let places = roots.iter().find(|it| it.given == root).map(|root| root.places_of(path));
    let mut places =
        places.into_iter().flatten().chain(is_link.then(|| path.canonicalize()).transpose()?);
    if let Some(rule) = places.find_map(|place| by_path.rule_for(&place)) {
        report.add(Finding::new(path, 1, rule, Confidence::Likely));
    }
    let mut counts = [0; 3];
    reader.read(File::open(path)?, |secret| {
        let count = &mut counts[secret.confidence as usize];
        *count += 1;
        match *count <= MAX_FINDINGS_PER_FILE {
            true => report.add(Finding::new(path, secret.line, secret.rule, secret.confidence)),
            false => report.omitted += 1,
        }
    })?;
    report.files += 1;
    Ok(())
}

impl<'a> Root<'a> {
    fn new(given: &'a Path) -> anyhow::Result<Self> {
        let locate = || {
            let kind = fs::metadata(given)?;
            anyhow::ensure!(kind.is_file() || kind.is_dir(), "it is neither a file nor a folder");
            Ok(Self {
                given,
                absolute: std::path::absolute(given)?,
                resolved: given.canonicalize()?,
            })
        };
        locate().with_context(|| format!("Cannot scan {}", report::shown(given.display())))
    }

    /// A file counts by the name that it was reached by, and by where it really is.
    fn places_of(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let inside = path.strip_prefix(self.given).unwrap_or(path);
        let bases = [&self.resolved]
            .into_iter()
            .chain(Some(&self.absolute).filter(|it| **it != self.resolved));
        bases.map(move |base| if inside == "" { base.clone() } else { base.join(inside) })
    }
}
