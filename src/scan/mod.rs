//! Runs the secret screen over files and folders, on every core.

mod report;
mod roots;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use ignore::{DirEntry, WalkBuilder, WalkState};

pub use report::{Finding, Report, Verdict};

use crate::screen::{Confidence, SecretPaths, SecretReader};
use crate::vault::Home;
use roots::Roots;

/// For each level of confidence, so that many weak findings cannot crowd out a strong one.
const MAX_FINDINGS_PER_FILE: usize = 100;

/// Reads hidden and ignored files too, since that is where secrets are kept.
pub fn secrets(paths: &[PathBuf], home: &Home) -> anyhow::Result<Report> {
    let roots = Roots::new(paths)?;
    let by_path = secret_paths(home);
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
    let mut walk = WalkBuilder::from_iter(roots.starts());
    walk.standard_filters(false)
        .threads(std::thread::available_parallelism().map_or(1, usize::from));
    walk.build_parallel().run(|| Box::new(visitor()));
    Ok(report.into_inner().unwrap_or_else(PoisonError::into_inner).sorted())
}

/// Where secrets are kept on this computer.
pub fn secret_paths(home: &Home) -> SecretPaths {
    let resolve = |path: &std::path::Path| dunce::canonicalize(path).ok();
    SecretPaths::new(std::env::home_dir().as_deref(), &home.private(), resolve)
}

fn scan(
    entry: &DirEntry,
    roots: &Roots,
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
    let target = is_link.then(|| dunce::canonicalize(path)).transpose()?;
    let mut places = roots.places_of(path, entry.depth()).chain(target);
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
