//! When the oldest item in a peer's folder under `received/` arrived. The items' own times cannot
//! say, because a file keeps the sender's modification time.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drawbridge_model::{Name, Timestamp};
use drawbridge_platform::Home;

use super::local_names::safe;
use super::saving::received_from;

/// Returns a peer's folder, unless it has anything from before `named_at`, which may have come
/// from another computer of the same name.
pub fn received_since(home: &Home, peer: &Name, named_at: Timestamp) -> Option<PathBuf> {
    let folder = received_from(home, peer);
    // No file is given a time later than its arrival, so recent times are proof enough.
    let oldest =
        oldest_time(&folder).ok()?.map(|oldest| oldest.max(recorded_first_arrival(home, peer)));
    oldest.is_none_or(|oldest| oldest >= named_at).then_some(folder)
}

/// Stores when the oldest item in the peer's folder arrived. Call this before anything is added to
/// the folder.
pub fn record(home: &Home, peer: &Name) -> io::Result<()> {
    let folder = received_from(home, peer);
    fs::create_dir_all(&folder)?;
    let first = match oldest_time(&folder)? {
        None => Timestamp::now(),
        Some(oldest) if oldest > recorded_first_arrival(home, peer) => oldest,
        Some(_) => return Ok(()),
    };
    fs::create_dir_all(home.earlier_transfers())?;
    fs::write(file_for(home, peer), serde_json::to_vec(&first)?)
}

/// The start of 1970 if nothing is recorded.
fn recorded_first_arrival(home: &Home, peer: &Name) -> Timestamp {
    serde_json::from_slice(&fs::read(file_for(home, peer)).unwrap_or_default()).unwrap_or_default()
}

/// The earliest modification time in the folder, or `None` if it is empty.
fn oldest_time(folder: &Path) -> io::Result<Option<Timestamp>> {
    let times = fs::read_dir(folder)?.map(|entry| entry?.metadata()?.modified().map(Timestamp::of));
    Ok(times.collect::<io::Result<Vec<_>>>()?.into_iter().min())
}

fn file_for(home: &Home, peer: &Name) -> PathBuf {
    home.earlier_transfers().join(format!("{}.first.json", safe(peer.as_str())))
}

#[cfg(test)]
#[test]
fn an_old_file_counts_from_its_arrival_and_a_new_peer_of_that_name_does_not_get_it() {
    use std::time::{Duration, UNIX_EPOCH};
    let scratch = tempfile::tempdir().unwrap();
    let (home, peer) = (Home::at(scratch.path()).unwrap(), "bob".parse().unwrap());
    let paired_at = Timestamp::now();
    for name in ["first", "second"] {
        record(&home, &peer).unwrap();
        let file = fs::File::create(received_from(&home, &peer).join(name)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
        assert!(received_since(&home, &peer, paired_at).is_some());
    }
    assert!(received_since(&home, &peer, paired_at + Duration::from_secs(60)).is_none());
}
