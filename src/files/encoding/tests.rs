use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_model::{Bytes, Identity, TransferFault};

use super::*;
use crate::tests::Disk;
use crate::{ContentReader, Workspace};

struct Fetched {
    path: PathBuf,
    /// In both directions.
    bytes: usize,
    inventory: Vec<u8>,
}

fn identity(seed: u8) -> Identity {
    Identity::from_seed(&Bytes([seed; 32]))
}

fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    bytes
}

/// Fetches `work` from the peer with that seed. Each pipe is cut after `records_per_pipe`.
fn fetch(disk: &Disk, peer: u8, records_per_pipe: usize) -> Result<Fetched, TransferFault> {
    let offer = disk.offer("work");
    let (workspace, summary): (Workspace, _) =
        (disk.accept(&offer), offer.prepared.screened.summary());
    let peer = identity(peer).public_key();
    let record = TransferRecord::new(&disk.home, &identity(0), peer, &workspace, summary);
    let earlier =
        record.as_ref().and_then(|record| EarlierCopy::find(record, &workspace, &|| false));
    let earlier = earlier.map(Arc::new);
    let (mut assembly, mut bytes, mut inventory) = (offer.resume(&workspace), 0, Vec::new());
    while assembly.written() < summary.bytes {
        let from = assembly.written();
        inventory =
            earlier.iter().flat_map(|copy| copy.inventory(from).as_bytes().to_vec()).collect();
        let reader = ContentReader::new(offer.plan()?, &offer.prepared.source, from)?;
        let mut encoder = ContentEncoder::new(reader, from, ReceivedInventory::parse(&inventory));
        let (mut decoder, mut records) = (ContentDecoder::new(assembly, earlier.clone()), 0);
        for level in [Some(1), Some(1), None, Some(3)].into_iter().cycle() {
            let piece = encoder.next_piece(EncodedPiece::default(), level)?;
            for (kind, record) in piece.records().take(records_per_pipe - records) {
                let mut parts = record.chunks(if kind.is_data() { 60_000 } else { record.len() });
                parts.try_for_each(|part| decoder.write(kind, part, &mut |_| true))?;
                (bytes, records) = (bytes + record.len(), records + 1);
            }
            if records == records_per_pipe || piece.records().next().is_none() {
                break;
            }
        }
        assembly = decoder.into_assembly();
    }
    let assembled = assembly.finish()?.with_record(record);
    let path = assembled.save(&disk.home, &"bob".parse().unwrap(), true)?.path.into();
    Ok(Fetched { path, bytes: bytes + inventory.len(), inventory })
}

fn assert_same(disk: &Disk, copy: &Path, names: &[(&str, &str)]) {
    for (sent, saved) in names {
        let original = fs::read(disk.root.join("work").join(sent)).unwrap();
        assert!(fs::read(copy.join(saved)).unwrap() == original, "{sent}");
    }
}

#[test]
fn only_what_differs_is_sent_again_wherever_the_pipes_are_cut() {
    let (log, moved, settings) = (noise(1, 3_000_000), noise(2, 500_000), noise(3, 100_000));
    for records_per_pipe in [usize::MAX, 1, 2] {
        let disk = Disk::with(&[
            ("work/a/empty", b""),
            ("work/a/log", &log),
            ("work/b", &moved),
            ("work/.vscode/settings", &settings),
        ]);
        assert!(fetch(&disk, 1, records_per_pipe).unwrap().bytes > 3_600_000);
        let grown = [&log[..1_000_000], b"inserted", &log[1_000_000..], &noise(4, 10_000)].concat();
        fs::write(disk.root.join("work/a/log"), grown).unwrap();
        fs::rename(disk.root.join("work/b"), disk.root.join("work/c")).unwrap();
        fs::write(disk.root.join("work/d"), "new").unwrap();

        let second = fetch(&disk, 1, records_per_pipe).unwrap();
        assert!(second.bytes < 60_000, "{} bytes", second.bytes);
        let renamed = (".vscode/settings", ".vscode.inert/settings");
        assert_same(&disk, &second.path, &[("a/log", "a/log"), ("c", "c"), ("d", "d"), renamed]);
        assert!(fetch(&disk, 1, records_per_pipe).unwrap().bytes < 100);
    }
}

#[test]
fn an_inventory_describes_only_what_that_peer_has_sent() {
    let disk = Disk::with(&[("work/a", &noise(1, 100_000))]);
    let change = |seed| fs::write(disk.root.join("work/a"), noise(seed, 100_000)).unwrap();
    fetch(&disk, 1, usize::MAX).unwrap();
    assert!(fetch(&disk, 2, usize::MAX).unwrap().inventory.is_empty(), "another peer");

    change(2);
    let edited = fetch(&disk, 1, usize::MAX).unwrap();
    assert!(!edited.inventory.is_empty());
    fs::write(edited.path.join("a"), noise(9, 100_000)).unwrap();
    change(3);
    assert!(fetch(&disk, 1, usize::MAX).unwrap().inventory.is_empty(), "an edited copy");

    let records =
        |peer| disk.home.earlier_transfers().join(identity(peer).public_key().to_string());
    fs::remove_dir_all(records(1)).unwrap();
    fs::rename(records(2), records(1)).unwrap();
    assert!(fetch(&disk, 1, usize::MAX).unwrap().inventory.is_empty(), "a planted record");
}

#[test]
fn any_inventory_is_refused_or_harmless() {
    let disk = Disk::with(&[("work/a", &noise(1, 5000)), ("work/b", &noise(2, 5000))]);
    let offer = disk.offer("work");
    assert!(ReceivedInventory::parse(&[10, 255, 255, 255, 255]).is_none());
    assert!(ReceivedInventory::parse(&[63, 0, 0, 0, 0]).is_none());
    for range in [[0, u64::MAX], [0, 0], [5000, 1], [0, 7], [9, 99], [5000, u64::MAX]] {
        let inventory = [&[10, 0, 0, 0, 1], range.map(u64::to_be_bytes).as_flattened()].concat();
        let reader = ContentReader::new(offer.plan().unwrap(), &offer.prepared.source, 0).unwrap();
        let mut encoder = ContentEncoder::new(reader, 0, ReceivedInventory::parse(&inventory));
        let mut next = || encoder.next_piece(EncodedPiece::default(), None).unwrap();
        assert!(next().content_bytes() <= 10_000 && next().records().next().is_none());
    }
}
