//! Recognises a terminal's colour codes, which split a name from its value in a coloured log.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const ESCAPE: u8 = 0x1b;
/// How JSON spells the escape character, as in Docker's logs, without its last letter.
const JSON_ESCAPE_START: &str = r"\u001";
const MAX_PARAMETER_BYTES: usize = 64;
const MAX_CODE_BYTES: usize = MAX_PARAMETER_BYTES + 8;

/// The length of a leading code such as `ESC[1;31m`, or 0 if there is none. Programs also put
/// `ESC[K` and `ESC(B` next to their colours.
pub fn code_length(text: &[u8]) -> usize {
    let ([ESCAPE, rest @ ..] | [b'\\', b'u', b'0', b'0', b'1', b'b' | b'B', rest @ ..]) = text
    else {
        return 0;
    };
    let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b'9' | b';' | b':');
    let after = match rest {
        [b'(', b'B', after @ ..] => after,
        [b'[', rest @ ..] => {
            let count = rest.iter().take(MAX_PARAMETER_BYTES).take_while(is_parameter).count();
            let [b'm' | b'K', after @ ..] = &rest[count..] else { return 0 };
            after
        }
        _ => return 0,
    };
    text.len() - after.len()
}

/// A quick test of whether the text may contain a colour code.
pub fn may_be_in(text: &str) -> bool {
    text.contains(char::from(ESCAPE)) || text.contains(JSON_ESCAPE_START)
}

/// Drops the colour codes from a stream that arrives in parts.
#[derive(Default)]
pub struct ColourFilter {
    /// How many bytes at the end of the last part could start a code that the next part completes.
    undecided: usize,
}

impl ColourFilter {
    /// Removes the codes in place, and returns the new length. `bytes[..fresh]` is the output of
    /// earlier calls, and `bytes[fresh..]` is the new input.
    pub fn remove(&mut self, bytes: &mut [u8], fresh: usize) -> usize {
        static JSON_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(JSON_ESCAPE_START));
        let raw = |bytes: &[u8], from| Some(from + memchr::memchr(ESCAPE, &bytes[from..])?);
        let in_json = |bytes: &[u8], from| Some(from + JSON_ESCAPE.find(&bytes[from..])?);
        // `kept` is the write position, and `unmoved` is the read position.
        let (mut kept, mut unmoved) = (fresh - self.undecided, fresh - self.undecided);
        let (mut next_raw, mut next_in_json) = (raw(bytes, kept), in_json(bytes, kept));
        while let Some(start) = next_raw.into_iter().chain(next_in_json).min() {
            if let length @ 1.. = code_length(&bytes[start..]) {
                bytes.copy_within(unmoved..start, kept);
                (kept, unmoved) = (kept + start - unmoved, start + length);
            }
            match next_raw == Some(start) {
                true => next_raw = raw(bytes, start + 1),
                false => next_in_json = in_json(bytes, start + 1),
            }
        }
        let rest = bytes.len() - unmoved;
        if kept < unmoved {
            bytes.copy_within(unmoved.., kept);
        }
        self.undecided = rest.min(MAX_CODE_BYTES);
        kept + rest
    }
}
