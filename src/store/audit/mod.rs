//! `audit.jsonl`: one line per event, each chained to the previous one by a keyed MAC.

mod rotation;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use drawbridge_model::{Bytes, Digest, Name, RequestId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use self::rotation::{ChainStart, Rotation};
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditReport {
    pub intact: bool,
    /// How many lines were verified.
    pub entries: u64,
    pub message: String,
}

/// The end of the chain. It is kept in the vault, since a chain by itself cannot show that its end
/// was cut off.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainEnd {
    lines: u64,
    commits: u64,
    mac: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<ChainStart>,
}

#[derive(Clone)]
pub struct AuditLog {
    path: PathBuf,
    key: Zeroizing<Bytes<32>>,
    pub(super) rotation: Rotation,
}

/// A check of the log as it was at one moment. Reading a long log takes a while, and does not block
/// commits.
pub struct AuditCheck {
    log: AuditLog,
    end: ChainEnd,
    lines: Box<dyn BufRead + Send>,
    /// How many of the bytes come before the current file.
    rotated_bytes: u64,
}

/// Lines that are removed from the log on drop, unless their commit succeeds.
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

enum LogState {
    Intact,
    /// The lines of one commit follow the recorded end, from this byte on. A crash leaves this
    /// state.
    Unfinished {
        from: u64,
    },
    /// The log has more than one commit that the vault lacks, so the vault may be an older copy.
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

impl ChainEnd {
    fn dropped_lines(&self) -> u64 {
        self.start.map_or(0, |start| start.dropped_lines)
    }
}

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
        Self { path, key, rotation: Rotation::default() }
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
        if let Err(error) = self.rotation.rotate_if_full(&self.path, end) {
            tracing::warn!("The audit log cannot be rotated, and goes on growing: {error}");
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
        // The file is opened each time, so that lines never go to a file that has been moved or
        // replaced. On Windows it is not opened for appending, because such a handle could not
        // truncate it again.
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
        let (mut lines, mut rotated_bytes): (Box<dyn Read + Send>, _) = (Box::new(io::empty()), 0);
        for (_, path) in rotation::files(&self.path, end.dropped_lines())? {
            let file = File::open(path)?;
            rotated_bytes += file.metadata()?.len();
            lines = Box::new(lines.chain(file));
        }
        match File::open(&self.path) {
            Ok(file) => {
                let length = file.metadata()?.len();
                lines = Box::new(lines.chain(file.take(length)));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let lines = Box::new(BufReader::new(lines));
        Ok(AuditCheck { log: self.clone(), end: end.clone(), lines, rotated_bytes })
    }

    /// Writes the lines up to `end` as one file. The log may have grown since.
    pub fn copy_to(&self, end: &ChainEnd, destination: &Path) -> io::Result<()> {
        let (mut lines, mut line) = (self.check(end)?.lines, Vec::new());
        let mut copy = io::BufWriter::new(File::create(destination)?);
        for _ in end.dropped_lines()..end.lines {
            line.clear();
            lines.read_until(b'\n', &mut line)?;
            copy.write_all(&line)?;
        }
        copy.flush()
    }

    /// Checks the log at start-up, and removes the lines of a commit that a crash interrupted.
    pub fn recover(&self, end: &ChainEnd) -> Result<AuditReport, VaultError> {
        let mut check = self.check(end)?;
        match check.read()? {
            LogState::AheadOfVault => Err(VaultError::BehindAuditLog),
            LogState::Unfinished { from } => {
                let file = File::options().write(true).open(&self.path)?;
                file.set_len(from.saturating_sub(check.rotated_bytes))?;
                Ok(LogState::Intact.report(end))
            }
            finding => Ok(finding.report(end)),
        }
    }

    fn mac(&self, previous: Option<Digest>, body: &[u8]) -> Digest {
        Digest::keyed(&self.key.0, &[&previous.unwrap_or(Bytes([0; 32])).0, body])
    }

    /// If `line` is the valid successor of `seen`, returns the new end of the chain. Parsing costs
    /// as much as the MAC, so commit numbers are read only from the line at which `last` ends.
    fn follow(&self, seen: &ChainEnd, line: &[u8], last: &ChainEnd) -> Option<ChainEnd> {
        #[derive(Deserialize)]
        struct Numbered {
            commit: u64,
        }
        let (rest, digits) = split_mac(line)?;
        let mac = self.mac(seen.mac, rest.strip_suffix(MAC_FIELD.as_bytes())?);
        let mut next =
            ChainEnd { lines: seen.lines + 1, commits: 0, mac: Some(mac), start: last.start };
        if next.lines >= last.lines {
            next.commits = serde_json::from_slice::<Numbered>(line).ok()?.commit;
        }
        (HEXLOWER.encode_mut_str(&mac.0, &mut [0; MAC_DIGITS]).as_bytes() == digits).then_some(next)
    }
}

impl AuditCheck {
    /// Verifies the log. `after_crash` allows the lines of one unfinished commit, which a running
    /// node never has.
    pub fn run(mut self, after_crash: bool) -> Result<AuditReport, VaultError> {
        Ok(match self.read()? {
            LogState::Unfinished { .. } if after_crash => LogState::Intact,
            finding => finding,
        }
        .report(&self.end))
    }

    fn read(&mut self) -> io::Result<LogState> {
        let Self { log, end, lines: reader, .. } = self;
        let mac = end.start.map(|start| start.mac);
        let mut seen = ChainEnd { lines: end.dropped_lines(), mac, ..ChainEnd::default() };
        let mut line = Vec::new();
        let mut committed_bytes = 0;
        let mut beyond_end = false;
        loop {
            line.clear();
            if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            beyond_end = seen.lines >= end.lines;
            if beyond_end && !line.ends_with(b"\n") && reader.fill_buf()?.is_empty() {
                break;
            }
            let altered = LogState::Altered { line: seen.lines + 1 };
            match log.follow(&seen, &line, end) {
                Some(next) if next.lines != end.lines || next == *end => seen = next,
                _ => return Ok(altered),
            }
            if !beyond_end {
                committed_bytes += line.len() as u64;
            }
        }
        Ok(if seen.lines < end.lines {
            LogState::Cut { lines_left: seen.lines }
        } else if seen.commits > end.commits + 1 {
            LogState::AheadOfVault
        } else if beyond_end {
            LogState::Unfinished { from: committed_bytes }
        } else {
            LogState::Intact
        })
    }
}

/// Splits a line into the part before its MAC's digits, and those digits.
fn split_mac(line: &[u8]) -> Option<(&[u8], &[u8; MAC_DIGITS])> {
    line.strip_suffix(LINE_END.as_bytes())?.split_last_chunk()
}

pub(super) fn set_aside(log: &Path, now: Timestamp) -> io::Result<()> {
    let name = format!("audit-broken-{}", now.millis());
    for (last_line, path) in rotation::files(log, 0)? {
        std::fs::rename(path, log.with_file_name(format!("{name}-{last_line}.jsonl")))?;
    }
    match std::fs::rename(log, log.with_file_name(format!("{name}.jsonl"))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed,
    }
}

impl LogState {
    fn report(self, end: &ChainEnd) -> AuditReport {
        let total = end.lines;
        let (entries, fault) = match self {
            Self::Intact => {
                let entries = total - end.dropped_lines();
                let mut message = format!("The audit log is intact: {entries} entries.");
                if let dropped @ 1.. = end.dropped_lines() {
                    message += &format!(" The {dropped} before them were dropped as it grew.");
                }
                return AuditReport { intact: true, entries, message };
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
        AuditReport { intact: false, entries: entries - end.dropped_lines(), message }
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
            tracing::error!("Could not remove the audit lines of a failed change: {error}");
        }
    }
}
