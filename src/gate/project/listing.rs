//! Lists a project's own code files. It follows no link, and reads no ignore file, since an agent
//! could use one to hide code.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use drawbridge_model::is_dependency_folder;

use crate::Language;

pub struct Listed {
    pub name: String,
    pub size: u64,
    /// When the file last changed, in nanoseconds since 1970.
    pub changed_at: u64,
}

const GENERATED_FOLDERS: [&str; 7] =
    ["__pycache__", "dist", "build", "target", "coverage", "vendor", "bower_components"];
const LISTING_TIME: Duration = Duration::from_secs(1);

/// The relative paths of the code files that were written at or after `time`, as far as they can
/// be listed in a second.
pub fn changed_since(root: &Path, time: SystemTime) -> Vec<PathBuf> {
    let (files, _) = list(root, Instant::now() + LISTING_TIME, |_| true);
    let changed = files.iter().filter(|file| file.changed_at >= nanoseconds(time));
    changed.map(|file| file.name.split('/').collect()).collect()
}

/// Returns the files sorted by name, and whether the list is complete.
pub fn list(
    root: &Path,
    deadline: Instant,
    is_wanted: fn(Language) -> bool,
) -> (Vec<Listed>, bool) {
    // These folders contain projects, but are not projects themselves.
    let shared = [std::env::home_dir().unwrap_or_default(), std::env::temp_dir()];
    let is_shared = shared.iter().any(|folder| folder.starts_with(root));
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    while Instant::now() < deadline
        && let Some(folder) = folders.pop()
    {
        let known = (files.len(), folders.len());
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            if name == "pyvenv.cfg" && !folder.is_empty() {
                files.truncate(known.0);
                folders.truncate(known.1);
                break;
            } else if name.starts_with('.') {
            } else if kind.is_dir() {
                let is_generated =
                    GENERATED_FOLDERS.contains(&&*name) || is_dependency_folder(name.as_ref());
                folders.extend((!is_shared && !is_generated).then(|| format!("{folder}{name}/")));
            } else if kind.is_file()
                && Language::of(Path::new(&name)).is_some_and(is_wanted)
                && let Ok(metadata) = entry.metadata()
            {
                let name = [&*folder, &name].concat();
                files.push(Listed {
                    name,
                    size: metadata.len(),
                    changed_at: changed_at(&metadata),
                });
            }
        }
    }
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    (files, folders.is_empty())
}

/// Returns when the file last changed. `cp -p` and `mv` keep a file's modification time, but not
/// its status change time.
#[cfg(unix)]
fn changed_at(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let seconds = metadata.ctime().cast_unsigned();
    seconds.wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec().cast_unsigned())
}

#[cfg(not(unix))]
fn changed_at(metadata: &Metadata) -> u64 {
    metadata.modified().map_or(0, nanoseconds)
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
