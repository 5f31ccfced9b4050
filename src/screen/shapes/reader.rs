//! Finds the secrets in a stream of any length, through a window of fixed size.

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::dfa::DFA;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cues::{Cues, MAX_CUE_BYTES};
use super::{AHEAD, BEHIND, Confidence, Hit, Pass};
use crate::screen::Screen;
use crate::screen::table::Rule;

/// How far the window moves. With what is kept on both sides, it fits a core's cache.
const STEP: usize = 128 * 1024;
const KEPT: usize = MAX_CUE_BYTES + BEHIND;

static CUES: LazyLock<Cues<DFA>> = LazyLock::new(|| Cues::fast(Screen::HoldsSecret));

/// Keeps its buffers from one stream to the next.
pub struct SecretReader {
    window: Box<[u8]>,
    decoding: Box<[u8]>,
}

/// Says where a secret is, and not what.
#[derive(Clone, Copy)]
pub struct Secret {
    pub rule: &'static Rule,
    pub line: usize,
    pub confidence: Confidence,
}

impl Default for SecretReader {
    fn default() -> Self {
        with_step(STEP)
    }
}

pub fn with_step(step: usize) -> SecretReader {
    SecretReader { window: vec![0; KEPT + step + AHEAD].into(), decoding: vec![0; 8 * 1024].into() }
}

impl SecretReader {
    pub fn read(&mut self, source: impl Read, mut found: impl FnMut(Secret)) -> io::Result<()> {
        let mut source = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .build_with_buffer(source, &mut self.decoding[..])?;
        let mut pass = Pass::new(false);
        let mut last = None::<(Hit, usize)>;
        let mut report = |(hit, line): (Hit, usize)| {
            found(Secret { rule: hit.rule, line, confidence: hit.confidence });
        };
        let (mut offset, mut searched, mut filled) = (0, 0, 0);
        let mut nulls = Nulls::default();
        let mut lines = Lines { position: 0, line: 1 };
        loop {
            filled = nulls.fill(&mut source, &mut self.window, filled)?;
            let (window, is_last) = (&self.window[..filled], filled < self.window.len());
            let limit = if is_last { filled } else { filled - AHEAD };
            pass.search(window, offset, CUES.find(window, searched..limit), |hit| {
                if !last.as_mut().is_some_and(|(last, _)| last.absorb(&hit)) {
                    let line = lines.move_to(window, hit.range.start - offset);
                    last.replace((hit, line)).map(&mut report);
                }
            });
            if is_last {
                last.map(report);
                return Ok(());
            }
            let dropped = limit - KEPT;
            lines = Lines { line: lines.move_to(window, dropped), position: 0 };
            self.window.copy_within(dropped.., 0);
            (offset, searched, filled) = (offset + dropped, KEPT, filled - dropped);
        }
    }
}

/// The line at one position of the window.
struct Lines {
    position: usize,
    line: usize,
}

impl Lines {
    fn move_to(&mut self, window: &[u8], position: usize) -> usize {
        let count = |from: usize, to: usize| memchr::memchr_iter(b'\n', &window[from..to]).count();
        match position.checked_sub(self.position) {
            Some(_) => self.line += count(self.position, position),
            None => self.line -= count(position, self.position),
        }
        self.position = position;
        self.line
    }
}

/// Null bytes part the strings of a binary file, but stand after each letter in UTF-16 that has no
/// byte-order mark. So a null becomes a space, unless another came just before it.
#[derive(Default)]
struct Nulls {
    bytes_since: usize,
}

impl Nulls {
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
                Ok(count) => filled += self.remove(&mut window[filled..filled + count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    /// Says how many bytes are left.
    fn remove(&mut self, bytes: &mut [u8]) -> usize {
        let first = memchr::memchr(0, bytes).unwrap_or(bytes.len());
        let mut kept = first;
        self.bytes_since += first;
        for at in first..bytes.len() {
            let is_null = bytes[at] == 0;
            bytes[kept] = if is_null { b' ' } else { bytes[at] };
            kept += usize::from(!is_null || self.bytes_since > 1);
            self.bytes_since = if is_null { 0 } else { self.bytes_since + 1 };
        }
        kept
    }
}
