//! Finds text that is written in hexadecimal, as `xxd -p` and databases print it, and decodes it.

use std::ops::Range;

/// Shorter text is ignored. The digits of text this long always cover a whole probe, which is a
/// chunk that is tested before anything is decoded.
const MIN_TEXT_BYTES: usize = 16;
const PROBE_BYTES: usize = 16;

/// Calls `found` with each stretch of decoded text that starts within `fresh`, and a function that
/// maps a range of it back to the source.
pub fn for_each_text(
    text: &[u8],
    fresh: Range<usize>,
    mut found: impl FnMut(&[u8], &dyn Fn(Range<usize>) -> Range<usize>),
) {
    let (mut position, mut floor) = (fresh.start, 0);
    while position < fresh.end {
        let probes = text[position..].as_chunks::<PROBE_BYTES>().0.iter();
        let mut probes = probes.take((fresh.end - position).div_ceil(PROBE_BYTES));
        let Some(probe) = probes.position(could_be_text) else { return };
        let inside = position + probe * PROBE_BYTES;
        let before = text[floor..inside].iter().rev().take_while(|byte| is_in_block(byte)).count();
        let end = inside + text[inside..].iter().take_while(|byte| is_in_block(byte)).count();
        let digits =
            Vec::from_iter((inside - before..end).filter(|at| text[*at].is_ascii_hexdigit()));
        // The end of a word, or of an earlier window, may be attached to the front.
        for digits in [0, 1].map(|skipped| digits.get(skipped..).unwrap_or_default()) {
            let value = |at: usize| char::from(text[at]).to_digit(16).unwrap_or(0) as u8;
            let pairs = digits.as_chunks::<2>().0;
            let decoded =
                Vec::from_iter(pairs.iter().map(|&[high, low]| value(high) << 4 | value(low)));
            let mut start = 0;
            for part in
                decoded.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace())
            {
                if part.len() >= MIN_TEXT_BYTES {
                    found(part, &|own| {
                        pairs[start + own.start][0]..pairs[start + own.end - 1][1] + 1
                    });
                }
                start += part.len() + 1;
            }
        }
        (position, floor) = (end, end);
    }
}

/// Whether the digits could encode ASCII, in which every second digit is below 8. Few hashes pass
/// that test.
fn could_be_text(probe: &[u8; PROBE_BYTES]) -> bool {
    let is_low_from = |first: usize| {
        let digits = probe.iter().filter(|byte| byte.is_ascii_hexdigit());
        digits.skip(first).step_by(2).all(|digit| *digit < b'8')
    };
    probe.iter().fold(true, |all, byte| all & is_in_block(byte))
        && (is_low_from(0) || is_low_from(1))
}

fn is_in_block(byte: &u8) -> bool {
    byte.is_ascii_hexdigit() | (*byte == b'\n') | (*byte == b'\r')
}
