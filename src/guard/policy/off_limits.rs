//! What the code gate and its engines do not read.

use std::path::{Path, PathBuf};

use super::paths::{credential_paths, file_risk, followed};
use super::{Access, Surroundings};

/// Not /usr, where libraries are installed.
const SYSTEM: &str = "/etc /proc /sys /dev /boot /private/etc /var/db /private/var/db C:\\Windows";

/// Why not, for a resolved path. What lies in the repository at hand may be read.
pub fn off_limits(path: &Path, at: Surroundings) -> Option<&'static str> {
    let system = SYSTEM.split(' ').map(Path::new).find(|folder| path.starts_with(folder));
    if let Some(system) = system.filter(|_| !path.starts_with("/dev/shm")) {
        let mut below = at.cwd.ancestors().take_while(|it| it.starts_with(system) && *it != system);
        return (!below.any(|it| path.starts_with(it) && it.join(".git").exists()))
            .then_some("it lies in a system folder outside the project");
    }
    file_risk(path, Access::Read, at)?;
    let is_projects = path.starts_with(at.cwd)
        && !at.home.starts_with(at.cwd)
        && !path.starts_with(at.drawbridge)
        && !credential_places(at.home).iter().any(|place| path.starts_with(place))
        && file_risk(&at.cwd.join("file"), Access::Read, at).is_none();
    (!is_projects).then_some("credentials are kept there, outside the project")
}

/// Those that exist in a home folder, with no links in their paths.
pub fn credential_places(home: &Path) -> Vec<PathBuf> {
    let places = credential_paths().map(|path| home.join(path));
    places.filter(|place| place.exists()).map(|place| followed(&place)).collect()
}
