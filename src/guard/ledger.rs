//! The decisions about the person's own agents: an append-only file for each conversation.
//!
//! Adding an entry does not read the ledger. A bookmark file next to it lets a summary read only
//! the new entries.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_model::{Bytes, ClientId, Digest, Timestamp};
use drawbridge_platform::{create_private_folder, replace_cache};
use serde::{Deserialize, Serialize};

use super::{Conversation, HoldOutcome, LedgerEntry, Verdict, VerdictCounts};

/// How long a conversation is kept after its last action.
pub(super) const RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// The bookmark is also saved after this many new bytes, for agents that never report the end of a
/// turn.
const BOOKMARK_INTERVAL_BYTES: u64 = 256 * 1024;

/// The most removed files that a bookmark lists.
const MAX_REMOVED: usize = 1_000;

pub struct Ledger(PathBuf);

/// A hash of the client's name for a conversation, which could be any text.
pub type LedgerId = Bytes<8>;

#[derive(Serialize, Deserialize)]
pub struct LedgerLine {
    pub client: ClientId,
    #[serde(flatten)]
    pub entry: LedgerEntry,
}

/// How far a conversation's file has been counted and reported, and the totals so far.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Bookmark {
    /// The byte offset at which reports begin.
    cleared: u64,
    /// The byte offset up to which `tally` has counted.
    counted: u64,
    tally: VerdictCounts,
    /// How many warned, held or denied actions the last summary reported.
    told: usize,
    /// The files that actions have set out to remove since the last summary.
    #[serde(default)]
    removed: BTreeSet<String>,
}

/// What the person is told at the end of a turn.
pub struct TurnSummary {
    /// The conversation's counts, if an action was warned about, held or denied in this turn.
    pub tally: Option<VerdictCounts>,
    /// The files that are gone, and that only their snapshots can bring back.
    pub removed: Vec<String>,
}

/// The fields of a [`LedgerEntry`] that counting needs.
#[derive(Deserialize)]
struct CountedFields {
    verdict: Verdict,
    outcome: Option<HoldOutcome>,
    #[serde(default)]
    removed: Vec<String>,
}

impl Ledger {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn id_of(session: &str) -> LedgerId {
        Bytes(*Digest::of(session.as_bytes()).0.first_chunk().expect("a digest is longer"))
    }

    pub fn append(&self, id: LedgerId, line: &LedgerLine) -> io::Result<()> {
        let open = || File::options().create(true).append(true).read(true).open(self.file(id));
        let mut file = open().or_else(|_| create_private_folder(&self.0).and_then(|()| open()))?;
        file.lock()?;
        // A full disk may have cut the last line short.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        let start = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{start}{}\n", serde_json::to_string(line)?).as_bytes())
    }

    /// What has happened since the last call.
    pub fn summarise_turn(&self, id: LedgerId) -> io::Result<TurnSummary> {
        let before = self.bookmark(id);
        let mut now = self.count_new_lines(id, before.clone())?;
        let mut removed = Vec::from_iter(std::mem::take(&mut now.removed));
        removed.retain(|file| Path::new(file).symlink_metadata().is_err());
        now.told = now.tally.noteworthy();
        if now != before {
            self.save(id, &now)?;
        }
        if before.counted == 0 {
            self.remove_old();
        }
        Ok(TurnSummary { tally: (now.told > before.told).then_some(now.tally), removed })
    }

    /// Makes later reports begin after the current last entry. No entry is deleted.
    pub fn clear(&self, id: LedgerId) -> io::Result<()> {
        let Bookmark { counted, .. } = self.count_new_lines(id, self.bookmark(id))?;
        self.save(id, &Bookmark { cleared: counted, counted, ..Bookmark::default() })
    }

    /// Passes each entry since the conversation was last cleared to `take`, oldest first.
    pub fn report(&self, id: LedgerId, mut take: impl FnMut(LedgerEntry)) -> io::Result<()> {
        let each = |line: &[u8]| serde_json::from_slice(line).into_iter().for_each(&mut take);
        self.each_line(id, self.bookmark(id).cleared, each).map(drop)
    }

    /// Reads the entries newest first, including the cleared ones. A damaged line is `None`.
    pub fn newest(
        &self,
        id: LedgerId,
        offset: usize,
        limit: usize,
    ) -> io::Result<Vec<Option<LedgerEntry>>> {
        let mut lines = VecDeque::new();
        self.each_line(id, 0, |line| {
            lines.push_front(line.to_vec());
            lines.truncate(offset.saturating_add(limit));
        })?;
        Ok(lines.iter().skip(offset).map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Lists the conversations, newest first.
    pub fn ids(&self) -> Vec<(Timestamp, LedgerId)> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let dated = entries.filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?;
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((Timestamp::of(metadata.modified().ok()?), id))
        });
        let mut ids: Vec<_> = dated.collect();
        ids.sort_unstable_by(|first, second| second.cmp(first));
        ids
    }

    /// Summarises a conversation. Its title is the folder in which it began.
    pub fn conversation(&self, id: LedgerId, updated: Timestamp) -> Option<Conversation> {
        let lines = BufReader::new(File::open(self.file(id)).ok()?).split(b'\n');
        let mut lines = lines.map_while(Result::ok);
        let LedgerLine { client, entry } =
            lines.find_map(|line| serde_json::from_slice(&line).ok())?;
        let before = self.bookmark(id);
        let now = self.count_new_lines(id, before.clone()).ok()?;
        if now.counted > before.counted + BOOKMARK_INTERVAL_BYTES {
            self.save(id, &now).ok();
        }
        Some(Conversation {
            id: id.to_string(),
            woken: false,
            client: drawbridge_clients::name_of(client),
            peer: None,
            request: None,
            title: entry.cwd,
            updated,
            tally: now.tally,
        })
    }

    pub fn file(&self, id: LedgerId) -> PathBuf {
        self.0.join(format!("{id}.jsonl"))
    }

    fn bookmark_file(&self, id: LedgerId) -> PathBuf {
        self.0.join(format!("{id}.bookmark"))
    }

    fn bookmark(&self, id: LedgerId) -> Bookmark {
        let saved = fs::read(self.bookmark_file(id)).unwrap_or_default();
        let size = self.file(id).metadata().map_or(0, |metadata| metadata.len());
        let saved = serde_json::from_slice::<Bookmark>(&saved).ok();
        saved.filter(|bookmark| bookmark.counted <= size).unwrap_or_default()
    }

    fn save(&self, id: LedgerId, bookmark: &Bookmark) -> io::Result<()> {
        replace_cache(&self.bookmark_file(id), &serde_json::to_vec(bookmark)?)
    }

    fn count_new_lines(&self, id: LedgerId, mut bookmark: Bookmark) -> io::Result<Bookmark> {
        bookmark.counted = self.each_line(id, bookmark.counted, |line| {
            if let Ok(CountedFields { verdict, outcome, removed }) = serde_json::from_slice(line) {
                bookmark.tally.count(verdict);
                bookmark.tally.count_outcome(outcome);
                let room = MAX_REMOVED.saturating_sub(bookmark.removed.len());
                bookmark.removed.extend(removed.into_iter().take(room));
            }
        })?;
        Ok(bookmark)
    }

    /// Passes each complete line from the byte offset `from` to `take`. Returns the offset after
    /// the last one.
    fn each_line(&self, id: LedgerId, from: u64, mut take: impl FnMut(&[u8])) -> io::Result<u64> {
        let path = self.file(id);
        if !path.is_file() {
            return Ok(0);
        }
        let file = File::open(path)?;
        // On Windows, a read fails while a writer has the lock.
        if cfg!(windows) {
            file.lock_shared()?;
        }
        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        let mut end = from;
        reader.seek(SeekFrom::Start(from))?;
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            take(&line);
            end += line.len() as u64;
            line.clear();
        }
        Ok(end)
    }

    fn remove_old(&self) {
        for (_, id) in
            self.ids().into_iter().filter(|(at, _)| Timestamp::now().since(*at) > RETENTION)
        {
            fs::remove_file(self.file(id)).ok();
            fs::remove_file(self.bookmark_file(id)).ok();
        }
    }
}
