//! Finds the secrets in a stream of any length, through a window of fixed size.

use std::io::{self, Read};
use std::ops::Range;

use arrayvec::ArrayString;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cues::MAX_CUE_BYTES;
use super::values::is_generated;
use super::{AHEAD, Confidence, Hit, ShapeScan};
use crate::colours::ColourFilter;
use crate::table::ScreenRule;
use crate::{REMOVED, Screen, TextPosition};

/// How far the window moves. With what is kept on both sides, it fits a core's cache.
const STEP: usize = 128 * 1024;
/// How much of the text already searched stays in the window. The headings of a table, and the line
/// above them, may start this far before their cue.
const KEPT: usize = 2 * MAX_CUE_BYTES + AHEAD + 512;
const NULL_BLOCK_BYTES: usize = 16;
/// How much of a line is shown before a secret and after it, and of how many lines in a stream.
const SHOWN_BEFORE_BYTES: usize = 80;
const SHOWN_AFTER_BYTES: usize = 40;
const MAX_SHOWN_LINES: usize = 1000;

pub type MaskedLine = ArrayString<192>;

/// Finds the secrets in streams, and keeps its buffers from one stream to the next.
pub struct SecretReader {
    window: Box<[u8]>,
    decoding: Box<[u8]>,
    is_for_few_texts: bool,
    pub(crate) shows_lines: bool,
}

/// Says where a secret is, but not its value.
#[derive(Clone, Copy)]
pub struct Secret {
    pub rule: &'static ScreenRule,
    pub line: usize,
    pub column: usize,
    pub confidence: Confidence,
    /// A hash that tells one secret from another, but is too short to confirm a guess.
    pub tag: u16,
    /// `None` for a file that is secret by its name.
    pub(crate) value_hash: Option<blake3::Hash>,
    /// The line without the secret, if the reader shows lines.
    pub(crate) masked_line: Option<MaskedLine>,
}

impl Default for SecretReader {
    fn default() -> Self {
        with_step(STEP)
    }
}

/// A reader whose window moves by `step` bytes at a time.
pub fn with_step(step: usize) -> SecretReader {
    let (window, decoding) = (vec![0; KEPT + step + AHEAD].into(), vec![0; 8 * 1024].into());
    SecretReader { window, decoding, is_for_few_texts: false, shows_lines: false }
}

impl SecretReader {
    /// A reader that does not use the fast automaton for a text that fits in one window, because
    /// building it would take longer than it saves.
    pub fn for_few_texts() -> Self {
        Self { is_for_few_texts: true, ..Self::default() }
    }

    pub fn read(&mut self, source: impl Read, mut found: impl FnMut(Secret)) -> io::Result<()> {
        let mut source = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build_with_buffer(source, &mut self.decoding[..])?;
        let mut pass = ShapeScan::new(Screen::HoldsSecret, false);
        let mut last = None::<(Hit, Secret)>;
        // A later hit that overlaps the first can change its rule.
        let mut report = |(hit, secret): (Hit, Secret)| {
            found(Secret { rule: hit.rule, confidence: hit.confidence, ..secret });
        };
        let mut lines_to_show = if self.shows_lines { 0..MAX_SHOWN_LINES } else { 0..0 };
        let (mut offset, mut searched, mut filled) = (0, 0, 0);
        let mut filters = Filters::default();
        let mut place = TextPosition::default();
        loop {
            filled = filters.fill(&mut source, &mut self.window, filled)?;
            let (window, is_last) = (&self.window[..filled], filled < self.window.len());
            let limit = if is_last { filled } else { filled - AHEAD };
            pass.is_fast = !(self.is_for_few_texts && is_last && offset == 0);
            for hit in pass.search(window, offset, searched..limit) {
                if !last.as_mut().is_some_and(|(last, ..)| last.absorb(&hit)) {
                    // A long row of a table may have started in an earlier window.
                    let [start, end] =
                        [hit.range.start, hit.range.end].map(|at| at.saturating_sub(offset));
                    place = place.moved_to(window, start);
                    let range = start..end.min(filled);
                    let hash = hash_of(&window[range.clone()]);
                    let secret = Secret {
                        rule: hit.rule,
                        line: place.line,
                        column: place.column,
                        confidence: hit.confidence,
                        tag: u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]]),
                        value_hash: Some(hash),
                        masked_line: lines_to_show.next().map(|_| masked_line(window, range)),
                    };
                    last.replace((hit, secret)).map(&mut report);
                }
            }
            if is_last {
                last.map(report);
                return Ok(());
            }
            let dropped = limit - KEPT;
            place = TextPosition { position: 0, ..place.moved_to(window, dropped) };
            self.window.copy_within(dropped.., 0);
            (offset, searched, filled) = (offset + dropped, KEPT, filled - dropped);
        }
    }
}

/// Hashes a secret without its white space, so that line endings make no difference.
fn hash_of(secret: &[u8]) -> blake3::Hash {
    let visible = secret.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    blake3::hash(&Vec::from_iter(visible))
}

/// The text around a secret on its line, with the secret removed. Anything nearby that is, or could
/// be part of, another secret is masked too.
fn masked_line(window: &[u8], Range { start, end }: Range<usize>) -> MaskedLine {
    let before = &window[start.saturating_sub(SHOWN_BEFORE_BYTES)..start];
    let after = &window[end..window.len().min(end + SHOWN_AFTER_BYTES)];
    let is_break = |byte: &u8| b"\r\n".contains(byte);
    let sides = [before.rsplit(is_break).next(), after.split(is_break).next()];
    let [before, after] = sides.map(|side| {
        let side = crate::without_secrets(&String::from_utf8_lossy(side.unwrap_or_default()));
        let is_separator = |c: char| !c.is_ascii_alphanumeric();
        let mask = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            let is_random = word.len() >= 8 && is_generated(word.as_bytes());
            if is_random { piece.replacen(word, "…", 1) } else { piece.to_owned() }
        };
        side.split_inclusive(is_separator).map(mask).collect::<String>()
    });
    let line = format!("{}{REMOVED}{}", before.trim_start(), after.trim_end());
    let mut shown = MaskedLine::new();
    shown.push_str(&line[..line.floor_char_boundary(shown.capacity())]);
    shown
}

/// Removes the bytes that would hide a secret from the patterns.
#[derive(Default)]
struct Filters {
    nulls: NullFilter,
    colours: ColourFilter,
}

impl Filters {
    /// Reads until the window is full or the stream ends.
    fn fill(
        &mut self,
        source: &mut impl Read,
        window: &mut [u8],
        mut filled: usize,
    ) -> io::Result<usize> {
        while filled < window.len() {
            match source.read(&mut window[filled..]) {
                Ok(0) => break,
                Ok(count) => {
                    let end = filled + self.nulls.remove(&mut window[filled..filled + count]);
                    filled = self.colours.remove(&mut window[..end], filled);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

/// Null bytes separate the strings of a binary file, but also follow each letter in UTF-16 without
/// a byte-order mark. So a null becomes a space, unless there was another in the previous two
/// bytes, in which case it is dropped.
#[derive(Default)]
struct NullFilter {
    /// How many bytes have passed since the last null.
    bytes_since: usize,
}

impl NullFilter {
    /// Returns how many bytes are left.
    fn remove(&mut self, bytes: &mut [u8]) -> usize {
        let first = memchr::memchr(0, bytes).unwrap_or(bytes.len());
        let mut kept = first;
        self.bytes_since += first;
        for start in (first..bytes.len()).step_by(NULL_BLOCK_BYTES) {
            // Compressed and random data have few nulls, so most of their blocks only need to be
            // moved.
            let block = bytes[start..].first_chunk::<NULL_BLOCK_BYTES>().copied();
            if let Some(block) = block
                .filter(|block| !block.iter().fold(false, |has_null, byte| has_null | (*byte == 0)))
            {
                bytes[kept..kept + NULL_BLOCK_BYTES].copy_from_slice(&block);
                kept += NULL_BLOCK_BYTES;
                self.bytes_since += NULL_BLOCK_BYTES;
                continue;
            }
            for at in start..bytes.len().min(start + NULL_BLOCK_BYTES) {
                let is_null = bytes[at] == 0;
                bytes[kept] = if is_null { b' ' } else { bytes[at] };
                kept += usize::from(!is_null || self.bytes_since > 1);
                self.bytes_since = if is_null { 0 } else { self.bytes_since + 1 };
            }
        }
        kept
    }
}
