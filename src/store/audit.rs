//! `audit.jsonl`: one line an event, each chained to the last by a keyed MAC.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use drawbridge_model::{Bytes, Digest, Name, RequestId, Timestamp};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::VaultError;

/// What happened. The log is readable without the passphrase, so this never holds message text.
#[derive(Clone, Debug, Serialize)]
pub struct AuditEvent {
    event: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<RequestId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditReport {
    pub intact: bool,
    /// How many lines were found to be sound.
    pub entries: u64,
    pub message: String,
}

/// Kept in the vault, since a chain alone cannot show that its tail was cut.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainEnd {
    pub(super) lines: u64,
    commits: u64,
    mac: Option<Digest>,
}

#[derive(Clone)]
pub struct AuditLog {
    path: PathBuf,
    key: Zeroizing<Bytes<32>>,
}

/// The log as of one moment. A long one takes a while to read, which need hold up no commit.
pub struct AuditCheck {
    log: AuditLog,
    end: ChainEnd,
    lines: Box<dyn BufRead + Send>,
}

/// Lines that are taken back on drop, unless their commit succeeds.
pub struct Uncommitted {
    file: Option<File>,
    length_before: u64,
}

#[derive(Serialize)]
struct Line<'a> {
    n: u64,
    commit: u64,
    at: String,
    #[serde(flatten)]
    event: &'a AuditEvent,
}

enum Finding {
    Intact,
    /// One commit's lines follow the end, from this byte on: what a crash leaves.
    Unfinished {
        from: u64,
    },
    AheadOfVault,
    Altered {
        line: u64,
    },
    Cut {
        lines_left: u64,
    },
}

const MAX_LINE_BYTES: u64 = 4096;
const MAC_FIELD: &str = ",\"mac\":\"";
const MAC_DIGITS: usize = 64;
const LINE_END: &str = "\"}\n";

impl AuditEvent {
    pub fn new(event: &'static str) -> Self {
        Self { event, peer: None, id: None, detail: None }
    }

    pub fn peer(self, peer: &Name) -> Self {
        Self { peer: Some(peer.clone()), ..self }
    }

    pub fn id(self, id: RequestId) -> Self {
        Self { id: Some(id), ..self }
    }

    pub fn detail(self, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }
}

impl AuditLog {
    pub fn new(path: PathBuf, key: Zeroizing<Bytes<32>>) -> Self {
        Self { path, key }
    }

    /// Syncs the events to disk and moves `end` past them.
    pub fn append(
        &self,
        end: &mut ChainEnd,
        events: &[AuditEvent],
        now: Timestamp,
    ) -> io::Result<Option<Uncommitted>> {
        if events.is_empty() {
            return Ok(None);
        }
        end.commits += 1;
        let mut text = String::new();
        for event in events {
            end.lines += 1;
            let line = Line { n: end.lines, commit: end.commits, at: now.to_string(), event };
            let json = serde_json::to_string(&line)?;
            let body = json.strip_suffix('}').expect("a line is an object");
            let mac = self.mac(end.mac, body.as_bytes());
            end.mac = Some(mac);
            text += &format!("{body}{MAC_FIELD}{mac}{LINE_END}");
        }
        // Opened each time, so that lines never go to a file that has been moved or replaced.
        // Windows could not cut the lines off again through a handle that appends.
        let mut file =
            File::options().create(true).write(true).append(cfg!(unix)).open(&self.path)?;
        let length_before = io::Seek::seek(&mut file, io::SeekFrom::End(0))?;
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_data());
        let lines = Uncommitted { file: Some(file), length_before };
        written.map(|()| Some(lines))
    }

    /// Keeps a broken log as evidence, under another name.
    pub fn set_aside(&self, now: Timestamp) -> io::Result<()> {
        set_aside(&self.path, now)
    }

    pub fn check(&self, end: &ChainEnd) -> io::Result<AuditCheck> {
        let lines: Box<dyn BufRead + Send> = match File::open(&self.path) {
            Ok(file) => Box::new(BufReader::new(file.metadata().map(|it| file.take(it.len()))?)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Box::new(io::empty()),
            Err(error) => return Err(error),
        };
        Ok(AuditCheck { log: self.clone(), end: end.clone(), lines })
    }

    pub fn recover(&self, end: &ChainEnd) -> Result<AuditReport, VaultError> {
        match self.check(end)?.read()? {
            Finding::AheadOfVault => Err(VaultError::BehindAuditLog),
            Finding::Unfinished { from } => {
                File::options().write(true).open(&self.path)?.set_len(from)?;
                Ok(Finding::Intact.report(end))
            }
            finding => Ok(finding.report(end)),
        }
    }

    fn mac(&self, previous: Option<Digest>, body: &[u8]) -> Digest {
        Digest::keyed(&self.key.0, &[&previous.unwrap_or(Bytes([0; 32])).0, body])
    }

    /// The end of the chain after `line`, if that is the very line that follows `seen`. Parsing
    /// costs as much as the MAC, so commits are counted only from the line that `last` ends on.
    fn follow(&self, seen: &ChainEnd, line: &[u8], last: &ChainEnd) -> Option<ChainEnd> {
        #[derive(Deserialize)]
        struct Numbered {
            commit: u64,
        }
        let (rest, digits) =
            line.strip_suffix(LINE_END.as_bytes())?.split_last_chunk::<MAC_DIGITS>()?;
        let mac = self.mac(seen.mac, rest.strip_suffix(MAC_FIELD.as_bytes())?);
        let mut next = ChainEnd { lines: seen.lines + 1, commits: 0, mac: Some(mac) };
        if next.lines >= last.lines {
            next.commits = serde_json::from_slice::<Numbered>(line).ok()?.commit;
        }
        (HEXLOWER.encode_mut_str(&mac.0, &mut [0; MAC_DIGITS]).as_bytes() == digits).then_some(next)
    }
}

impl AuditCheck {
    /// `after_crash` excuses the lines of one unfinished commit, which a running node never has.
    pub fn run(mut self, after_crash: bool) -> Result<AuditReport, VaultError> {
        Ok(match self.read()? {
            Finding::Unfinished { .. } if after_crash => Finding::Intact,
            finding => finding,
        }
        .report(&self.end))
    }

    fn read(&mut self) -> io::Result<Finding> {
        let Self { log, end, lines: reader } = self;
        let (mut seen, mut line) = (ChainEnd::default(), Vec::new());
        let (mut committed_bytes, mut beyond_end) = (0, false);
        loop {
            line.clear();
            if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            beyond_end = seen.lines >= end.lines;
            if beyond_end && !line.ends_with(b"\n") && reader.fill_buf()?.is_empty() {
                break;
            }
            let altered = Finding::Altered { line: seen.lines + 1 };
            match log.follow(&seen, &line, end) {
                Some(next) if next.lines != end.lines || next == *end => seen = next,
                _ => return Ok(altered),
            }
            if !beyond_end {
                committed_bytes += line.len() as u64;
            }
        }
        Ok(if seen.lines < end.lines {
            Finding::Cut { lines_left: seen.lines }
        } else if seen.commits > end.commits + 1 {
            Finding::AheadOfVault
        } else if beyond_end {
            Finding::Unfinished { from: committed_bytes }
        } else {
            Finding::Intact
        })
    }
}

pub(super) fn set_aside(log: &Path, now: Timestamp) -> io::Result<()> {
    match std::fs::rename(log, log.with_file_name(format!("audit-broken-{}.jsonl", now.millis()))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed,
    }
}

impl Finding {
    fn report(self, end: &ChainEnd) -> AuditReport {
        let total = end.lines;
        let (entries, fault) = match self {
            Self::Intact => {
                let message = format!("The audit log is intact: {total} entries.");
                return AuditReport { intact: true, entries: total, message };
            }
            Self::Unfinished { .. } | Self::AheadOfVault => {
                (total, format!("it goes on past line {total}, where the vault says that it ends"))
            }
            Self::Altered { line } => {
                (line - 1, format!("line {line} was edited, added or removed"))
            }
            Self::Cut { lines_left } => {
                (lines_left, format!("its end was cut off, leaving {lines_left} of {total} lines"))
            }
        };
        let message = format!(
            "The audit log is not intact: {fault}. Check your computers, rules and History on the \
             page, and find out what changed audit.jsonl. Then start a new log on the page."
        );
        AuditReport { intact: false, entries, message }
    }
}

impl Uncommitted {
    pub fn keep(mut self) {
        self.file = None;
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.file.as_ref().map(|file| file.set_len(self.length_before)) {
            tracing::error!("Could not take back audit lines of a failed change: {error}");
        }
    }
}
