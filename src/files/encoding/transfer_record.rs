//! `private/earlier/`: the entries of the last transfer of each name from each peer, and where it was
//! saved.
//!
//! An agent can write to these files. If it could list a file of its own choice there, the hashes of
//! that file's blocks would leave with no approval. So this computer signs each list.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::{fs, io};

use drawbridge_model::{
    Digest, Identity, ManifestChecker, ManifestEntry, ManifestSummary, PublicKey, Signature,
};
use drawbridge_platform::Home;
use serde::{Deserialize, Serialize};

use crate::Workspace;
use crate::verified_list::VerifiedList;

/// For a transfer smaller than this, sending it again is quicker than comparing.
const MIN_BYTES: u64 = 64 * 1024;
const MAX_RECORDS_PER_PEER: usize = 100;

/// The record of one transfer that is arriving.
#[derive(Clone)]
pub struct TransferRecord {
    folder: PathBuf,
    own_key: PublicKey,
    peer: PublicKey,
    signature: Signature,
}

#[derive(Serialize, Deserialize)]
struct SignedRecord {
    path: String,
    signature: Signature,
}

impl TransferRecord {
    /// Returns `None` for a transfer that is too small to gain anything.
    pub fn new(
        home: &Home,
        identity: &Identity,
        peer: PublicKey,
        workspace: &Workspace,
        offered: ManifestSummary,
    ) -> Option<Self> {
        let entries = (offered.bytes >= MIN_BYTES).then(|| workspace.entries())?;
        let root: ManifestEntry =
            VerifiedList::open(&entries).ok()?.items().ok()?.next().ok()??;
        let name = Digest::of(root.name.as_bytes()).to_string();
        Some(Self {
            folder: home.earlier_transfers().join(peer.to_string()).join(&name[..32]),
            own_key: identity.public_key(),
            peer,
            signature: identity.sign(&to_sign(peer, offered)),
        })
    }

    /// Where the previous transfer of this name was saved, and its entries.
    pub(super) fn previous(&self) -> Option<(PathBuf, Vec<ManifestEntry>)> {
        let stored = drawbridge_platform::read_regular(&self.stored_file(), 64 * 1024).ok()?;
        let SignedRecord { path, signature } = serde_json::from_slice(&stored).ok()?;
        let mut items = VerifiedList::open(&self.entries_file()).ok()?.items().ok()?;
        let (mut entries, mut checker) = (Vec::new(), ManifestChecker::default());
        while let Some(entry) = items.next().ok()? {
            checker.add(&entry).ok()?;
            entries.push(entry);
        }
        let is_genuine = self.own_key.signed(&to_sign(self.peer, checker.summary()), &signature);
        is_genuine.then(|| (path.into(), entries))
    }

    /// Replaces the previous record. Nothing is synced, since a damaged record is only ignored.
    pub(crate) fn keep(&self, workspace: &Workspace, saved_at: &str) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        fs::rename(workspace.entries(), self.entries_file())?;
        let stored = SignedRecord { path: saved_at.to_owned(), signature: self.signature };
        fs::write(self.stored_file(), serde_json::to_vec(&stored)?)?;
        let mut records = Vec::from_iter(fs::read_dir(self.folder.with_file_name(""))?.flatten());
        records.sort_by_cached_key(|record| {
            Reverse(record.metadata().and_then(|folder| folder.modified()).ok())
        });
        let mut oldest = records.iter().skip(MAX_RECORDS_PER_PEER);
        oldest.try_for_each(|record| fs::remove_dir_all(record.path()))
    }

    fn entries_file(&self) -> PathBuf {
        self.folder.join("entries.jsonl")
    }

    fn stored_file(&self) -> PathBuf {
        self.folder.join("saved.json")
    }
}

fn to_sign(peer: PublicKey, summary: ManifestSummary) -> Vec<u8> {
    [b"drawbridge received files\n".as_slice(), &peer.0.0, &summary.digest.0].concat()
}
