//! Paths on other computers, such as `\\host\share\file`. Merely looking one up makes Windows contact
//! that host and offer it the person's login. So the guard replaces such a path, before any look at the
//! disk, with a local one that cannot exist.

use std::path::{Path, PathBuf};

use super::ActionContext;

/// The folder below which the replacement paths are. Windows allows no file to have this name.
const STAND_IN_ROOT: &str = "/<network>";

/// The local path that replaces a network path. `None` for any other path, and for one on a share
/// that is already in use: the home folder's, or that of the folder in which the agent's client
/// started the guard.
pub fn stand_in(path: &Path, context: ActionContext) -> Option<PathBuf> {
    let parts = network_parts(&path.to_string_lossy(), cfg!(windows))?;
    let is_on_same_share = |folder: &Path| {
        let own = network_parts(&folder.to_string_lossy(), cfg!(windows));
        own.is_some_and(|own| is_same_share(&own, &parts))
    };
    let is_in_use = is_on_same_share(context.home)
        || std::env::current_dir().is_ok_and(|folder| is_on_same_share(&folder));
    let names = Vec::from_iter(parts.iter().map(String::as_str).filter(|part| *part != ".."));
    // With a colon, a part could be taken for a drive.
    (!is_in_use).then(|| format!("{STAND_IN_ROOT}/{}", names.join("/").replace(':', "")).into())
}

pub fn is_network_path(path: &str, context: ActionContext) -> bool {
    stand_in(Path::new(path), context).is_some()
}

pub fn is_stand_in(path: &Path) -> bool {
    path.iter().take(3).any(|part| *part == STAND_IN_ROOT[1..])
}

fn is_same_share(first: &[String], second: &[String]) -> bool {
    let share = |parts: &[String]| Some(parts.get(..2)?.join("/").to_lowercase());
    share(first).is_some_and(|first| share(second) == Some(first))
        && !second.iter().any(|part| part == "..")
}

/// The host, the share and the other parts of a path that may lead to another computer. Only on
/// Windows can a path that starts with `//` do so.
fn network_parts(path: &str, is_windows: bool) -> Option<Vec<String>> {
    let may_be = path.starts_with(r"\\") || is_windows && path.starts_with(['/', '\\']);
    let path = may_be.then(|| path.replace('\\', "/"))?;
    let parts = |rest: &str| {
        Vec::from_iter(rest.split('/').filter(|part| !part.is_empty()).map(str::to_owned))
    };
    let device = ["//?/", "//./", "/??/"].iter().find_map(|start| path.strip_prefix(start));
    let Some(device) = device else {
        return path.strip_prefix("//").map(parts).filter(|parts| !parts.is_empty());
    };
    let mut parts = parts(device);
    let first = parts.first()?.to_lowercase();
    if first == "unc" {
        parts.remove(0);
    }
    let is_disk = matches!(first.as_bytes(), [_, b':'])
        || first.starts_with("volume{")
        || first.starts_with("physicaldrive");
    (!is_disk || parts.iter().any(|part| part == "..")).then_some(parts)
}

#[cfg(test)]
#[test]
fn every_spelling_of_a_share_is_recognised() {
    for path in [
        r"\\host\share\a",
        "//host/share/a",
        r"/\host/share\a",
        r"\\?\UNC\host\share\a",
        "//./unc/host/share/a",
        r"\??\UNC\host\share\a",
    ] {
        assert_eq!(network_parts(path, true).unwrap(), ["host", "share", "a"], "{path}");
    }
    for path in [r"\\?\GLOBALROOT\Device\Mup\host\share", r"\\.\C:\..\UNC\host\share"] {
        assert!(network_parts(path, true).is_some(), "{path}");
    }
    for path in [r"C:\a", r"\a", "/c/a", "//", r"\\?\C:\a", r"\\.\PhysicalDrive0"] {
        assert_eq!(network_parts(path, true), None, "{path}");
    }
    assert_eq!(network_parts("//etc/passwd", false), None);
    let parts = |path| network_parts(path, true).unwrap();
    assert!(is_same_share(&parts(r"\\?\UNC\files\team\me"), &parts("//FILES/Team/a")));
    assert!(!is_same_share(&parts("//files/team"), &parts("//files@80/team")));
}
