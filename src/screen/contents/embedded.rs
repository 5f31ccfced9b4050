//! Finds archives and compressed streams inside other data: appended to an image, a program or a
//! script, or built into a program.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::compression::{BYTES_PER_STREAM, Compression, Decompressor};
use super::formats::{self, Format};
use super::input::PeekReader;
use super::limits::ExpansionBudget;
use super::{Extent, FileScan};

/// Matches the start of an archive or a compressed stream. Each pattern covers more of the header
/// than the signature, because any program that handles a format contains its signature.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?sx-u)
        PK\x03\x04 [\x00-\x3f] [\x00-\x14] .. [\x00\x01\x06\x08\x09\x0c\x0e\x5d\x5f\x62\x63] \x00
          .{16} (?: [^\x00] \x00 | . [\x01-\x03] ) .. [^\x00-\x1f]
        | ustar [\x00\x20]
        | \x1f\x8b\x08 [\x00-\x1f] .{4} [\x00\x02\x04] [\x00-\x13\xff]
        | BZh [1-9] 1AY&SY
        | \xfd7zXZ\x00\x00
        | \x28\xb5\x2f\xfd
        | 7z\xbc\xaf\x27\x1c\x00 [\x02-\x04] .{9} \x00{3} [^\x00] .{3} \x00{4}
        | Rar!\x1a\x07 (?: \x00 .. \x73 .. \x0d\x00 | \x01\x00 .{4} [\x03-\x7f] [\x01\x04] )
        | MSCF \x00{4} .{4} \x00{4} .{4} \x00{4} \x03\x01
        | hsqs .{24} \x04\x00\x00\x00
        | MEI\x0c\x0b\x0a\x0b\x0e .{12} \x00\x00 [\x00\x01] . (?: lib )? [Pp]ython
        | \xef\xbe\xad\xde NullsoftInst .{3} \x00";
    Regex::new(pattern).expect("tests compile it")
});
const TAR_SIGNATURE_OFFSET: usize = 257;
/// Every header is recognised within this many bytes of its start.
const HEADER_BYTES: usize = 512;
/// A stream is taken to be real once it has given this much content, or used this much input.
const TRIAL_CONTENT_BYTES: u64 = 4096;
const TRIAL_INPUT_BYTES: usize = 256 * 1024;

/// Reads the input up to the first archive or compressed stream.
struct UntilArchive<'a, 'input> {
    input: &'a mut PeekReader<'input>,
    budget: &'a ExpansionBudget,
    /// How many of the buffered bytes are known to come before the archive.
    ready: usize,
    found: Option<Format>,
}

impl FileScan<'_> {
    /// Screens the bytes as they are, and opens the archives among them.
    pub(super) fn read_plain(&mut self, input: &mut PeekReader) -> io::Result<()> {
        while !input.peek(1).is_empty() {
            let mut before = UntilArchive { input, budget: self.budget, ready: 0, found: None };
            self.find_secrets(&mut before);
            let Some(format) = before.found else { break };
            self.open(format, Extent::ToFirstEnd, input, "")?;
            // The end of a format that is not opened is unknown, so the search stops here.
            if matches!(format, Format::Unopened(_)) {
                break;
            }
        }
        Ok(())
    }
}

impl UntilArchive<'_, '_> {
    /// Sets `ready` to the number of bytes before the next header, and sets `found` if an archive
    /// starts right here.
    fn look_ahead(&mut self) {
        let bytes = self.input.peek(2 * HEADER_BYTES);
        let is_last = bytes.len() < 2 * HEADER_BYTES;
        let known = if is_last { bytes.len() } else { bytes.len() - HEADER_BYTES };
        let start = HEADER.find_iter(bytes).find_map(|header| match header.as_bytes()[0] {
            b'u' => header.start().checked_sub(TAR_SIGNATURE_OFFSET),
            _ => Some(header.start()),
        });
        self.ready = start.map_or(known, |start| start.min(known));
        if start == Some(0) {
            self.found = match formats::of(&bytes[..bytes.len().min(HEADER_BYTES)], "") {
                Format::Plain | Format::Office(_) => None,
                Format::Compressed(compression) if !self.decompresses(compression) => None,
                format => Some(format),
            };
            self.ready = usize::from(self.found.is_none());
        }
    }

    /// Whether the input really starts with a compressed stream. Nothing is consumed, so a false
    /// signature hides no data. Once the budget is spent this is always true, and opening the
    /// stream then reports the limit.
    fn decompresses(&mut self, compression: Compression) -> bool {
        let bytes = self.input.peek(TRIAL_INPUT_BYTES);
        let (mut rest, mut content) = (bytes, Vec::new());
        let read = Decompressor::new(compression, Extent::ToFirstEnd, &mut rest, self.budget)
            .and_then(|stream| stream.take(TRIAL_CONTENT_BYTES).read_to_end(&mut content));
        let is_over_budget =
            self.budget.spend(BYTES_PER_STREAM + bytes.len() - rest.len()).is_err();
        is_over_budget || read.is_ok() || rest.is_empty()
    }
}

impl Read for UntilArchive<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ready == 0 && self.found.is_none() {
            self.look_ahead();
        }
        let count = (&self.input.peek(self.ready)[..self.ready]).read(into)?;
        self.input.consume(count);
        self.ready -= count;
        Ok(count)
    }
}
