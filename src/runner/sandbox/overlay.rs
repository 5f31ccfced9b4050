//! Linux: overlays, through which a run writes in a folder without changing it.
//!
//! Bubblewrap has an option for this only since 0.11, which most distributions lack. So an outer
//! bubblewrap, which confines nothing, gives a script the right to mount them, and the script then
//! starts the real sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::bubblewrap;
use crate::view::{FilesystemView, Source};
use crate::worktree::remove;

/// The name of the overlay's mount point, inside a layer's folder.
pub const MERGED: &str = "merged";
const MOUNT_PATHS: [&str; 3] = ["/usr/bin/mount", "/bin/mount", "/run/current-system/sw/bin/mount"];

/// The script's arguments are the path of `mount`, then each folder with its layer, then `--` and a
/// command. No path is part of the options, where a comma or colon would split it. A folder that
/// has become a link is refused. Without `volatile`, the end of each run would flush the whole
/// disk.
const SCRIPT: &str = r#"mount=$1; shift
while [ "$1" != -- ]; do
  cd -P "$1" && [ "$PWD" = "$1" ] && exec 5<. && cd "$2" && "$mount" -n -i -t overlay \
    -o userxattr,volatile,lowerdir=hidden:/proc/self/fd/5,upperdir=upper,workdir=work overlay merged || exit 1
  shift 2
done
shift; cd / && exec "$@" 5<&-"#;

/// Makes the layer for a folder ready to be mounted, and keeps the changes of earlier turns.
/// `hidden` are paths in the folder that will not exist for the run.
pub fn prepare(folder: &Path, layer: &Path, hidden: &[PathBuf]) -> io::Result<()> {
    remove(&layer.join("hidden"))?;
    reset(layer)?;
    for name in ["hidden", "upper", MERGED] {
        fs::create_dir_all(layer.join(name))?;
    }
    for relative in hidden.iter().filter_map(|path| path.strip_prefix(folder).ok()) {
        let whiteout = layer.join("hidden").join(relative);
        fs::create_dir_all(whiteout.parent().unwrap_or(layer))?;
        mknodat(CWD, &whiteout, FileType::CharacterDevice, Mode::empty(), 0)?;
    }
    Ok(())
}

/// Whether all these folders can be mounted under their prepared layers. That needs Linux 5.11, and
/// a data folder on a local file system. This blocks the thread.
pub fn can_mount(overlays: &[(&Path, &Path)]) -> bool {
    let Some(bwrap) = bubblewrap::program() else { return false };
    let mut command = Command::new(bwrap);
    command.args(arguments(overlays)).args(["/bin/sh", "-c", ":"]).env_clear();
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    overlays.iter().for_each(|(_, layer)| _ = reset(layer));
    status.is_ok_and(|status| status.success())
}

/// What goes between `bwrap` and the real sandbox's arguments.
pub fn arguments_before(bwrap: &Path, view: &FilesystemView) -> Vec<OsString> {
    let overlays = view.sources.iter().filter_map(|(folder, source)| match source {
        Source::Overlay(layer) => Some((folder.as_path(), layer.as_path())),
        Source::Folder(_) => None,
    });
    let overlays: Vec<_> = overlays.collect();
    if overlays.is_empty() {
        return Vec::new();
    }
    // An error can be ignored here, because the mount then fails too.
    overlays.iter().for_each(|(_, layer)| _ = reset(layer));
    [arguments(&overlays), vec![bwrap.into()]].concat()
}

fn arguments(overlays: &[(&Path, &Path)]) -> Vec<OsString> {
    let outer = "--unshare-user --uid 0 --gid 0 --cap-add ALL --die-with-parent --dev-bind / / --";
    let mount = MOUNT_PATHS.into_iter().find(|path| Path::new(path).is_file());
    let script = ["/bin/sh", "-c", SCRIPT, "sh", mount.unwrap_or(MOUNT_PATHS[0])];
    let paths = overlays.iter().flat_map(|(folder, layer)| [folder, layer]).map(OsString::from);
    outer.split(' ').chain(script).map(OsString::from).chain(paths).chain(["--".into()]).collect()
}

/// Empties the overlay's working folder. A volatile overlay leaves a mark there, which prevents
/// another mount.
fn reset(layer: &Path) -> io::Result<()> {
    remove(&layer.join("work"))?;
    fs::create_dir_all(layer.join("work"))
}
