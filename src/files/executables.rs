//! Makes received files executable again, on request. No file is executable when it arrives.

use std::path::Path;

use anyhow::Context;
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::disk::{make_executable, open_regular};

/// `list` names the files inside the folder `received`, one on each line. Without a list, `received`
/// is the file. Returns how many there were.
pub fn restore_executables(received: &Path, list: Option<&Path>) -> anyhow::Result<usize> {
    let cannot_read = |path: &Path| format!("Cannot read {}. Fetch it again", path.display());
    let (folder, names) = match list {
        Some(list) => (received, std::fs::read_to_string(list).with_context(|| cannot_read(list))?),
        None => {
            let name = received.file_name().unwrap_or_default().to_string_lossy();
            (received.parent().unwrap_or(received), name.into_owned())
        }
    };
    let opened = Dir::open_ambient_dir(folder, ambient_authority());
    let opened = opened.with_context(|| cannot_read(folder))?;
    let names = Vec::from_iter(names.lines().filter(|name| !name.is_empty()));
    for name in &names {
        open_regular(&opened, name.as_ref())
            .and_then(|(file, _)| make_executable(&file))
            .with_context(|| format!("Cannot make {} executable", folder.join(name).display()))?;
    }
    Ok(names.len())
}
