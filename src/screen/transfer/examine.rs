//! The one pass over a file that hashes it and looks for secrets, so both see the same bytes.

use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc;

use drawbridge_model::{Bytes, Digest};
use ring::digest::{Context, SHA256};

use super::findings::{Finding, FindingCollector, HarmlessFindings};
use crate::{FileScreen, Flag, ScreenRule};

/// A file is hashed in chunks of this size. Each is checked against its hash just before it is
/// sent.
pub const CHUNK_BYTES: usize = 1024 * 1024;
const PREVIEW_BYTES: usize = 4096;
/// A file of this size is hashed on a thread of its own, beside the screen.
const LARGE_BYTES: u64 = 2 * CHUNK_BYTES as u64;
const QUEUED_READS: usize = 8;

/// What one pass over a file found. It is read-only outside this crate, so that a file's hash cannot
/// be separated from the findings about the same bytes.
pub struct ExaminedFile(FileFacts);

pub struct FileFacts {
    pub size: u64,
    pub sha256: Digest,
    pub chunks: Vec<Digest>,
    /// The first few findings that are not marked as harmless. Secrets come before what could not
    /// be checked.
    pub findings: Vec<Finding>,
    /// The first bytes, if they were wanted.
    pub start: Vec<u8>,
}

impl std::ops::Deref for ExaminedFile {
    type Target = FileFacts;

    fn deref(&self) -> &FileFacts {
        &self.0
    }
}

pub struct Examiner<'a> {
    screen: FileScreen,
    harmless: &'a HarmlessFindings,
}

struct Hashes {
    size: u64,
    whole: Context,
    chunk: blake3::Hasher,
    chunks: Vec<Digest>,
}

/// A reader that also passes everything it reads to a callback.
struct Tee<R, F>(R, F);

impl<'a> Examiner<'a> {
    pub fn new(harmless: &'a HarmlessFindings) -> Self {
        Self { screen: FileScreen::showing_lines(), harmless }
    }

    /// Reads the first `length` bytes, so that what is appended meanwhile is not part of the file.
    /// `by_path` is the rule that flags the file whatever it holds, if there is one.
    pub fn examine(
        &mut self,
        file: impl Read,
        length: u64,
        path: &Path,
        by_path: Option<&'static ScreenRule>,
        wants_start: bool,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> io::Result<ExaminedFile> {
        let mut file = file.take(length);
        let mut findings = FindingCollector::new(self.harmless, by_path);
        let (mut start, mut hashes) = (Vec::new(), Hashes::new());
        let mut read = |hash: &mut dyn FnMut(&[u8])| {
            let observe = |bytes: &[u8]| {
                if wants_start {
                    start.extend(&bytes[..bytes.len().min(PREVIEW_BYTES - start.len())]);
                }
                hash(bytes);
                if is_cancelled() { Err(io::Error::other("cancelled")) } else { Ok(()) }
            };
            self.screen
                .read(Tee(&mut file, observe), path, |found, member| findings.add(found, member))
        };
        if length < LARGE_BYTES {
            read(&mut |bytes| hashes.update(bytes))?;
        } else {
            std::thread::scope(|scope| {
                let (queue, reads) = mpsc::sync_channel::<Vec<u8>>(QUEUED_READS);
                scope.spawn(|| reads.into_iter().for_each(|bytes| hashes.update(&bytes)));
                read(&mut |bytes| queue.send(bytes.to_vec()).expect("hashing never panics"))
            })?;
        }
        let (size, sha256, chunks) = hashes.finish();
        let findings = findings.finish(sha256);
        Ok(ExaminedFile(FileFacts { size, sha256, chunks, findings, start }))
    }
}

impl ExaminedFile {
    /// The flag for a secret in the file, or else for a part of it that could not be checked.
    pub fn flag(&self) -> Option<Flag> {
        self.findings.first().map(Finding::flag)
    }

    /// `None` unless the file starts with text.
    pub fn preview(&self) -> Option<String> {
        let (text, ..) = encoding_rs::UTF_8.decode(&self.start);
        let strange = text.matches(char::REPLACEMENT_CHARACTER).count();
        let is_text = !text.is_empty() && !text.contains('\0') && strange <= 1 + text.len() / 20;
        is_text.then(|| text.trim_end_matches(char::REPLACEMENT_CHARACTER).to_owned())
    }
}

impl Hashes {
    fn new() -> Self {
        let (whole, chunk) = (Context::new(&SHA256), blake3::Hasher::new());
        Self { size: 0, whole, chunk, chunks: Vec::new() }
    }

    fn update(&mut self, mut bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.whole.update(bytes);
        while !bytes.is_empty() {
            let room = CHUNK_BYTES - self.chunk.count() as usize;
            let (part, rest) = bytes.split_at(room.min(bytes.len()));
            self.chunk.update(part);
            if part.len() == room {
                self.end_chunk();
            }
            bytes = rest;
        }
    }

    fn end_chunk(&mut self) {
        self.chunks.push(Bytes(self.chunk.finalize().into()));
        self.chunk.reset();
    }

    fn finish(mut self) -> (u64, Digest, Vec<Digest>) {
        if self.chunk.count() > 0 {
            self.end_chunk();
        }
        (self.size, self.whole.into(), self.chunks)
    }
}

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Tee<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        (self.1)(&buffer[..count]).map(|()| count)
    }
}

#[cfg(test)]
#[test]
fn an_archive_is_hashed_whole_and_says_where_its_secret_or_its_obstacle_is() {
    use crate::Unchecked;

    let examine = |start: &[u8]| {
        let content = [start, &[b' '; 200_000]].concat();
        let length = content.len() as u64;
        let examined = Examiner::new(&HarmlessFindings::new())
            .examine(&content[..], length, "file".as_ref(), None, false, &|| false)
            .unwrap();
        assert!(examined.chunks == [Bytes(blake3::hash(&content).into())]);
        let first = &examined.findings[0];
        (first.line, first.cause.err(), first.member.clone())
    };
    let sheet = examine(include_bytes!("../../../tests/fixtures/office/password-column.xlsx"));
    assert_eq!(sheet, (Some(39), None, Some("xl/worksheets/sheet1.xml".into())));
    let locked = examine(include_bytes!("../../../tests/fixtures/office/encrypted.ods"));
    assert_eq!(locked, (None, Some(Unchecked::Encrypted), Some("META-INF/manifest.xml".into())));
    assert_eq!(examine(b"\x1f\x8b\x08"), (None, Some(Unchecked::Damaged), None));
}
