//! A fingerprint that changes when any file that an engine could have read changes.

use std::collections::HashSet;
use std::path::Path;

use drawbridge_gate::{CacheKey, SourceFile};
use drawbridge_model::is_dependency_folder;
use walkdir::WalkDir;

/// In a larger project, computing the fingerprint would take longer than the cache saves.
const MAX_ENTRIES: usize = 10_000;
/// The contents of installed packages are not fingerprinted, so cached results expire after this
/// long.
const LIFETIME_SECONDS: u64 = 600;

/// Fingerprints the sources' projects and the paths in `others`. The sources themselves are left
/// out, so that a file's result after one edit serves as the baseline of the next.
pub fn of<'a>(
    sources: &[&'a SourceFile],
    others: impl Iterator<Item = &'a Path>,
) -> Option<String> {
    let left_out: HashSet<_> = sources.iter().map(|source| source.path.as_path()).collect();
    let mut roots: Vec<_> =
        sources.iter().map(|source| source.project.as_path()).chain(others).collect();
    roots.sort();
    roots.dedup();
    let period = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs() / LIFETIME_SECONDS;
    let mut key = CacheKey::default().and(period.to_le_bytes());
    let mut count = 0;
    for top in roots {
        let mut walk = WalkDir::new(top).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.ok()?;
            count = Some(count + 1).filter(|count| *count <= MAX_ENTRIES)?;
            let (name, is_folder) = (entry.file_name(), entry.file_type().is_dir());
            let is_installed = is_folder && is_dependency_folder(name);
            if is_installed || is_folder && (name == ".git" || name == "target") {
                walk.skip_current_dir();
            }
            if is_installed || !is_folder && !left_out.contains(entry.path()) {
                let metadata = entry.metadata().ok()?;
                key = key.and(format!("{:?}", (entry.path(), metadata.len(), metadata.modified())));
            }
        }
    }
    Some(format!("{:?}", key.start::<16>()))
}
