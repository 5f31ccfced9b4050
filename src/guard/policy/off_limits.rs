//! The files that the code gate and its engines must not read.

use std::path::{Path, PathBuf};

use super::paths::{credential_paths, file_risk, followed};
use super::{ActionContext, FileAccess};

/// The system folders that must not be read. /usr is not listed, because libraries are installed
/// there.
const SYSTEM: &str = "/etc /proc /sys /dev /boot /private/etc /var/db /private/var/db C:\\Windows";

/// Why a resolved path must not be read, or `None` if it may be. Files in the current repository
/// may be read.
pub fn off_limits(path: &Path, context: ActionContext) -> Option<&'static str> {
    let system = SYSTEM.split(' ').map(Path::new).find(|folder| path.starts_with(folder));
    if let Some(system) = system.filter(|_| !path.starts_with("/dev/shm")) {
        let mut below = context
            .cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(system) && *folder != system);
        return (!below.any(|folder| {
            path.starts_with(folder) && context.on_host(&folder.join(".git")).exists()
        }))
        .then_some("it is in a system folder outside the project");
    }
    file_risk(path, FileAccess::Read, context)?;
    let belongs_to_project = path.starts_with(context.cwd)
        && !context.home.starts_with(context.cwd)
        && !path.starts_with(context.data_folder)
        && !credential_places(context.home).iter().any(|location| path.starts_with(location))
        && file_risk(&context.cwd.join("file"), FileAccess::Read, context).is_none();
    (!belongs_to_project).then_some("credentials are kept there, outside the project")
}

/// The credential files and folders that exist in a home folder, with links resolved.
pub fn credential_places(home: &Path) -> Vec<PathBuf> {
    let places = credential_paths().map(|path| home.join(path));
    places.filter(|location| location.exists()).map(|location| followed(&location)).collect()
}
