//! File operations that differ between systems, and the conversion of I/O errors to transfer
//! faults.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_std::fs::{Dir, OpenOptions};
use drawbridge_model::limits::MIN_FREE_BYTES;
use drawbridge_model::{Side, Timestamp, TransferFault};

/// The most space that a file or folder takes beyond its content, on common file systems.
pub const BYTES_PER_ENTRY: u64 = 4096;

/// Returns the file and its length. A named pipe is refused without waiting for its writer.
pub fn open_regular(folder: &Dir, path: &Path) -> io::Result<(File, u64)> {
    let mut options = OpenOptions::new();
    options.read(true);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NONBLOCK.bits().cast_signed(),
    );
    let file = folder.open_with(path, &options)?.into_std();
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata.len()))
    } else {
        Err(ErrorKind::InvalidInput.into())
    }
}

#[cfg(unix)]
pub fn is_executable(file: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
pub fn is_executable(_: &Metadata) -> bool {
    false
}

/// Lets everyone who may read the file also run it.
#[cfg(unix)]
pub fn make_executable(file: &File) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = file.metadata()?.permissions().mode();
    file.set_permissions(PermissionsExt::from_mode(mode | ((mode & 0o444) >> 2)))
}

#[cfg(not(unix))]
pub fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}

/// When a file or folder was put where it is. Its modification time is the sender's.
pub fn arrival_time(metadata: &Metadata) -> io::Result<Timestamp> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let since_1970 =
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Ok(Timestamp::default() + since_1970)
    }
    #[cfg(not(unix))]
    metadata.created().map(Timestamp::of)
}

/// Sets the file's modification time, unless that time is in the future, which would confuse build
/// tools.
pub fn keep_modified_time(file: &File, modified: Option<Timestamp>) {
    if let Some(modified) = modified.filter(|&modified| modified < Timestamp::now()) {
        // Some file systems refuse very old times.
        file.set_modified(UNIX_EPOCH + Duration::from_millis(modified.millis())).ok();
    }
}

/// Fails if the file already exists. The new file has no execute permission.
pub fn create_downloaded(folder: &Dir, name: &str) -> io::Result<File> {
    let file = folder.open_with(name, OpenOptions::new().write(true).create_new(true))?.into_std();
    mark_downloaded(&file)?;
    Ok(file)
}

/// Marks the file as downloaded, so that Gatekeeper asks before it runs.
#[cfg(target_os = "macos")]
pub fn mark_downloaded(file: &File) -> io::Result<()> {
    let mark = format!("0081;{:x};Drawbridge;", Timestamp::now().millis() / 1000);
    let flags = rustix::fs::XattrFlags::empty();
    Ok(rustix::fs::fsetxattr(file, "com.apple.quarantine", mark.as_bytes(), flags)?)
}

/// Marks the file as downloaded, so that SmartScreen and Office distrust it. This uses the full
/// path, since a file called `c` would otherwise be read as a drive.
#[cfg(windows)]
pub fn mark_downloaded(file: &File) -> io::Result<()> {
    let mut stream = winx::file::get_file_path(file)?.into_os_string();
    stream.push(":Zone.Identifier");
    std::fs::write(stream, "[ZoneTransfer]\r\nZoneId=3\r\n")
}

#[cfg(not(any(target_os = "macos", windows)))]
pub fn mark_downloaded(_: &File) -> io::Result<()> {
    Ok(())
}

/// Asks for direct I/O, which some file systems refuse. While it is on, writes must be aligned.
#[cfg(target_os = "linux")]
pub fn bypass_cache(file: &File, bypass: bool) {
    use rustix::fs::OFlags;
    rustix::fs::fcntl_setfl(file, if bypass { OFlags::DIRECT } else { OFlags::empty() }).ok();
}

#[cfg(not(target_os = "linux"))]
pub fn bypass_cache(_: &File, _: bool) {}

/// Whether one call can sync a whole tree. Syncing each small file takes far longer than receiving
/// the file.
pub const CAN_SYNC_TREE: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
pub fn sync_tree(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?)?)
}

#[cfg(not(target_os = "linux"))]
pub fn sync_tree(path: &Path) -> io::Result<()> {
    sync_folder(path)
}

/// Syncs a folder's entries. This does nothing on Windows, which cannot open a folder as a file,
/// and journals its entries anyway.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// Fails unless `MIN_FREE_BYTES` would still be free after storing this much more.
pub fn check_room(path: &Path, bytes: u64, entries: usize) -> Result<(), TransferFault> {
    let needed = bytes.saturating_add(entries as u64 * BYTES_PER_ENTRY + MIN_FREE_BYTES);
    match fs4::available_space(path).map_err(receiver_fault)? {
        free if free < needed => Err(TransferFault::DiskFull { whose: Side::Receiver }),
        _ => Ok(()),
    }
}

pub fn receiver_fault(error: io::Error) -> TransferFault {
    fault(&error, Side::Receiver, TransferFault::Unwritable)
}

pub fn sender_fault(error: io::Error) -> TransferFault {
    fault(&error, Side::Sender, TransferFault::Unreadable)
}

fn fault(error: &io::Error, whose: Side, otherwise: TransferFault) -> TransferFault {
    // Log only the error's kind, because its text may contain a file name.
    tracing::warn!("A transfer failed on this computer's disk: {}", error.kind());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => TransferFault::DiskFull { whose },
        _ => otherwise,
    }
}

#[cfg(all(test, any(target_os = "macos", windows)))]
#[test]
fn a_received_file_is_marked_as_downloaded() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Dir::open_ambient_dir(scratch.path(), cap_std::ambient_authority()).unwrap();
    create_downloaded(&folder, "c").unwrap();
    let path = scratch.path().join("c");
    #[cfg(windows)]
    let mark = std::fs::read(format!("{}:Zone.Identifier", path.display())).unwrap();
    #[cfg(not(windows))]
    let mark = {
        let mut mark = vec![0; 64];
        rustix::fs::getxattr(path, "com.apple.quarantine", &mut mark[..]).unwrap();
        mark
    };
    let expected = if cfg!(windows) { "ZoneId=3" } else { "Drawbridge" };
    assert!(String::from_utf8_lossy(&mark).contains(expected));
}
