//! Checks that a backup really contains what is about to be destroyed. Every byte is compared.

mod archive;
mod content;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};

use content::{ComparisonBudget, FileContent};
use drawbridge_platform::resolve;

/// The files and links at the target, by absolute path.
type Originals = Vec<(PathBuf, FileContent)>;

/// Whether `copy`, made from `source`, now contains everything at `target`. The target is `source`
/// or a path inside it. `copy` is a file, a folder, the folder that either was copied into, or a
/// tar archive. Both results are a sentence without its full stop.
pub fn covers(source: &Path, copy: &Path, target: &Path) -> Result<String, String> {
    covers_within(source, copy, target, &ComparisonBudget::standard())
}

fn covers_within(
    source: &Path,
    copy: &Path,
    target: &Path,
    budget: &ComparisonBudget,
) -> Result<String, String> {
    let source = resolve(source);
    let copy = resolve(copy);
    let target = resolve(target);
    if !target.starts_with(&source) {
        return Err(format!("{} is not part of {}", target.display(), source.display()));
    }
    if copy.starts_with(&target) {
        return Err(lost_with(&copy, &target));
    }
    let kind = copy.metadata().map_err(|error| unreadable(&copy, &error))?;
    let originals = content::all_at(&target, budget)?;
    if originals.is_empty() {
        return Err(format!("{} contains no file to compare", target.display()));
    }
    let compare = |root: &Path| compare(&originals, &source, root, &target, budget);
    let inside = copy.join(source.file_name().unwrap_or_default());
    let place = if !kind.is_dir() {
        compare(&copy).or_else(|otherwise| match archive::members(&copy, budget)? {
            Some(members) => archive::compare(&originals, &source, &members, &copy).map(|()| copy),
            None if source.is_dir() => {
                Err(format!("{} is not a folder, nor a tar or tar.gz archive", copy.display()))
            }
            None => Err(otherwise),
        })
    } else if inside.symlink_metadata().is_ok() {
        compare(&inside).or_else(|reason| compare(&copy).map_err(|_| reason))
    } else {
        compare(&copy)
    }?;
    Ok(match originals.len() {
        1 => format!("1 file is in {}", place.display()),
        count => format!("{count} files are in {}", place.display()),
    })
}

/// Compares the originals with `root`, taken as the copy of `source`. Returns `root` if they are
/// equal.
fn compare(
    originals: &Originals,
    source: &Path,
    root: &Path,
    target: &Path,
    budget: &ComparisonBudget,
) -> Result<PathBuf, String> {
    let mut checked_folder = PathBuf::new();
    for (original, content) in originals {
        let below = original.strip_prefix(source).unwrap_or(original);
        let copy: PathBuf = root.components().chain(below.components()).collect();
        if copy.starts_with(target) {
            return Err(lost_with(&copy, target));
        }
        let folder = copy.parent().unwrap_or(root);
        if folder != checked_folder && resolve(folder) != folder {
            return Err(format!("{} is behind a link, so it is not a copy", copy.display()));
        }
        folder.clone_into(&mut checked_folder);
        if copy.symlink_metadata().is_err() {
            return Err(missing(original, root));
        }
        if is_same_file(original, &copy) {
            return Err(format!("{} is a hard link to the original, not a copy", copy.display()));
        }
        if content::at(&copy, budget)?.as_ref() != Some(content) {
            return Err(differs(original, root));
        }
    }
    Ok(root.to_owned())
}

#[cfg(unix)]
fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.symlink_metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a) == identity(b)
}

#[cfg(not(unix))]
fn is_same_file(_: &Path, _: &Path) -> bool {
    false
}

fn lost_with(copy: &Path, target: &Path) -> String {
    format!("{} would be lost with {}", copy.display(), target.display())
}

fn missing(original: &Path, copy: &Path) -> String {
    format!("{} is not in {}", original.display(), copy.display())
}

fn differs(original: &Path, copy: &Path) -> String {
    format!("{} differs from its copy in {}", original.display(), copy.display())
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    match error.kind() {
        std::io::ErrorKind::NotFound => format!("{} does not exist", path.display()),
        _ => format!("{} cannot be checked: {error}", path.display()),
    }
}
