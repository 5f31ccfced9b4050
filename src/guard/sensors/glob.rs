//! The globs of `on_file_change`. As in Python's `fnmatch`, `*` also matches a slash.

use std::path::Path;

use drawbridge_platform::links::IGNORES_CASE;
use globset::{Glob, GlobBuilder, GlobSet};

#[derive(Default)]
pub struct Globs(Vec<Glob>);

impl Globs {
    pub fn add(&mut self, written: &str) -> Result<(), String> {
        let glob = written.trim_start_matches("./");
        if glob.is_empty() || glob.starts_with(['!', '~']) || glob.split('/').any(|up| up == "..") {
            return Err("it has to name files in the project, or start with /".to_owned());
        }
        let all_below = if glob.ends_with('/') { "**" } else { "" };
        let glob =
            GlobBuilder::new(&format!("{glob}{all_below}")).case_insensitive(IGNORES_CASE).build();
        self.0.push(glob.map_err(|error| error.kind().to_string())?);
        Ok(())
    }

    pub fn matches(&self, root: &Path, path: &Path) -> bool {
        let relative = path.strip_prefix(root).ok();
        let rooted = relative.map(|relative| Path::new("/").join(relative));
        let name = relative.and_then(Path::file_name).map(Path::new);
        self.0.iter().any(|glob| {
            let written = glob.glob();
            let forms = if written.starts_with('/') {
                [rooted.as_deref(), Some(path)]
            } else if written.starts_with("*/") {
                // Sensorium matches against the absolute path, so its rule files use `*/` for the
                // project's folder.
                [relative.and(Some(path)), None]
            } else {
                [relative, name.filter(|_| !written.contains('/'))]
            };
            forms.into_iter().flatten().any(|form| is_match(glob, form))
        })
    }
}

/// Whether the glob matches. This avoids compiling it where possible. A `GlobSet` needs no regular
/// expression for a glob such as `*.py`.
fn is_match(glob: &Glob, path: &Path) -> bool {
    let ending = glob.glob().rsplit(['*', '?', ']', '}', '\\', '/']).next().unwrap_or_default();
    (IGNORES_CASE || path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
        && GlobSet::new([glob]).map_or(true, |set| set.is_match(path))
}
