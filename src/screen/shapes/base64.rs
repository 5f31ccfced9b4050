//! Finds Base64 that holds text, in either alphabet and over wrapped lines, and decodes it.

use std::ops::Range;

use data_encoding::BASE64_NOPAD;

/// Shorter text is ignored. Random bytes look like text for this long about once in two million
/// tries.
const MIN_TEXT_BYTES: usize = 15;
/// A probe looks for two groups of four symbols that could encode text, at four offsets in a row.
const PROBE_BYTES: usize = 11;
/// The shortest text has five groups, so one of the probes falls within it.
const PROBE_STEP: usize = 16;
/// A shorter line of Base64 is taken not to continue on the next line.
const MIN_WRAPPED_BYTES: usize = 32;
const MAX_INDENT_BYTES: usize = 64;
/// Appended to a block's symbols, so that its last group is complete at any offset.
const TRAILING_SYMBOLS: &[u8] = b"AAA";
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Bit `n` is set for a byte that cannot be the `n`-th of eight symbols that encode ASCII text.
static MISMATCH_MASKS: [u32; 256] = {
    let (mut masks, mut value) = ([0xff; 256], 0);
    while value < ALPHABET.len() {
        // The first three symbols of a group each hold the top bits of a byte.
        let first = !matches!(value, 2 | 3 | 8..32) as u32;
        let second = !matches!(value & 15, 0 | 2..8) as u32;
        let third = (value & 3 > 1) as u32;
        masks[ALPHABET[value] as usize] = (first | second << 1 | third << 2) * 0x11;
        value += 1;
    }
    masks[b'-' as usize] = masks[b'+' as usize];
    masks[b'_' as usize] = masks[b'/' as usize];
    masks
};

pub struct Base64Block {
    /// The block's range, including its padding and any line breaks.
    pub range: Range<usize>,
    /// The block's symbols, converted to the standard alphabet.
    symbols: Vec<u8>,
    /// For each run of symbols, how many come before it, and where in the text it starts.
    runs: Vec<(usize, usize)>,
}

/// The blocks that start within `fresh` and may contain text. They extend as far as `text` allows.
pub fn blocks(text: &[u8], fresh: Range<usize>) -> impl Iterator<Item = Base64Block> {
    let (mut position, mut floor) = (fresh.start, 0);
    std::iter::from_fn(move || {
        let probed = first_probed(text, position..fresh.end)?;
        // This symbol belongs to the two groups at each of the offsets.
        let block = Base64Block::around(text, floor, probed + 3);
        (position, floor) = (block.range.end, block.range.end);
        Some(block)
    })
}

/// The offset of the first probe in the range that could be encoded text.
fn first_probed(text: &[u8], Range { start, end }: Range<usize>) -> Option<usize> {
    let probes = end.checked_sub(start)?.div_ceil(PROBE_STEP);
    let (steps, rest) = text[start..].as_chunks::<PROBE_STEP>();
    let last = || probe(&std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    let found = steps[..probes.min(steps.len())].iter().position(probe);
    let found = found.or_else(|| (probes > steps.len() && last()).then_some(steps.len()));
    Some(start + found? * PROBE_STEP)
}

/// Whether the bytes contain eight symbols in a row that could encode ASCII text. This uses the
/// shift-or algorithm, which has no branches to mispredict.
#[inline]
fn probe(bytes: &[u8; PROBE_STEP]) -> bool {
    let step = |state: u32, byte: &u8| state << 1 | MISMATCH_MASKS[usize::from(*byte)];
    !bytes[..PROBE_BYTES].iter().fold(0, step) & 0xf << 7 != 0
}

impl Base64Block {
    /// The whole block that contains the offset `inside`. It starts no earlier than `floor`.
    fn around(text: &[u8], floor: usize, inside: usize) -> Self {
        let mut start = inside;
        while start > floor && (is_symbol(text[start - 1]) || text[start - 1..].starts_with(br"\/"))
        {
            start -= 1;
        }
        if matches!(text[..=start], [.., b'\\', b'n' | b'r' | b't']) {
            start += 1;
        }
        let mut line = start..start + run_length(&text[start..]);
        let mut symbols = Vec::new();
        let mut runs = Vec::new();
        loop {
            let mut position = line.start;
            for run in text[line.clone()].split(|byte| *byte == b'\\') {
                runs.push((symbols.len(), position));
                symbols.extend(run.iter().map(|byte| match byte {
                    b'-' => b'+',
                    b'_' => b'/',
                    _ => *byte,
                }));
                position += run.len() + 1;
            }
            match (line.len() >= MIN_WRAPPED_BYTES).then(|| next_line(text, line.end)).flatten() {
                Some(next) => line = next,
                None => break,
            }
        }
        symbols.extend(TRAILING_SYMBOLS);
        Self { range: start..line.end + padding(&text[line.end..]), symbols, runs }
    }

    /// Where in the text the symbol with this number is.
    fn position_of(&self, symbol: usize) -> usize {
        let (before, start) =
            self.runs[self.runs.partition_point(|(before, _)| *before <= symbol) - 1];
        start + symbol - before
    }

    /// Calls `found` with each stretch of decoded text, and a function that maps a range of it back
    /// to the source. A path or name may be attached to the front of the block, so the groups can
    /// start at any of four offsets.
    pub fn for_each_text(
        &self,
        mut found: impl FnMut(&[u8], &dyn Fn(Range<usize>) -> Range<usize>),
    ) {
        let count = self.symbols.len() - TRAILING_SYMBOLS.len();
        for offset in 0..4 {
            let length = count.saturating_sub(offset);
            if length * 3 / 4 < MIN_TEXT_BYTES {
                return;
            }
            let groups = &self.symbols[offset..][..length.next_multiple_of(4)];
            let decoded = BASE64_NOPAD.decode(groups).expect("these are whole groups of symbols");
            let (decoded, mut position) = (&decoded[..length * 3 / 4], 0);
            while let Some(text) = next_text(decoded, position) {
                let source = |byte: usize| self.position_of(offset + (text.start + byte) * 4 / 3);
                found(&decoded[text.clone()], &|part| source(part.start)..source(part.end));
                if text.len() == decoded.len() {
                    return;
                }
                position = text.end;
            }
        }
    }
}

/// Finds the next `MIN_TEXT_BYTES` of ASCII, and extends that range to the nearest control
/// characters.
fn next_text(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let is_control = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    let mut at = from;
    loop {
        // Such text must cover a whole 8-byte word, and random bytes seldom make an ASCII one.
        let word = bytes[at..].as_chunks::<8>().0.iter().position(|word| word.is_ascii())?;
        at += (word * 8).saturating_sub(7);
        let is_odd = |byte: &u8| !byte.is_ascii() || is_control(byte);
        let Some(odd) = bytes.get(at..at + MIN_TEXT_BYTES)?.iter().rposition(is_odd) else { break };
        at += odd + 1;
    }
    let start = bytes[from..at].iter().rposition(is_control).map_or(from, |odd| from + odd + 1);
    let end = bytes[at..].iter().position(is_control).map_or(bytes.len(), |odd| at + odd);
    Some(start..end)
}

/// The line after a break at `end`, real or escaped, if it is nothing but symbols.
fn next_line(text: &[u8], end: usize) -> Option<Range<usize>> {
    let breaks: [&[u8]; 6] = [b"\n", b"\r\n", br"\n", br"\r\n", b"\\\n", b"\\\r\n"];
    let rest = breaks.iter().find_map(|line_break| text[end..].strip_prefix(*line_break))?;
    let indent = rest.iter().take(MAX_INDENT_BYTES).take_while(|byte| b" \t".contains(byte));
    let start = text.len() - rest.len() + indent.count();
    let end = start + run_length(&text[start..]);
    let next = text.get(end + padding(&text[end..]));
    (start < end && next.is_none_or(|byte| b"\r\n\\\"'`<".contains(byte))).then_some(start..end)
}

/// The length of the leading Base64 symbols, including any slash that JSON has escaped.
fn run_length(text: &[u8]) -> usize {
    let is_end = |at: &usize| !is_symbol(text[*at]) && !text[*at..].starts_with(br"\/");
    (0..text.len()).find(is_end).unwrap_or(text.len())
}

fn padding(text: &[u8]) -> usize {
    text.iter().take(2).take_while(|byte| **byte == b'=').count()
}

fn is_symbol(byte: u8) -> bool {
    MISMATCH_MASKS[usize::from(byte)] != 0xff
}
