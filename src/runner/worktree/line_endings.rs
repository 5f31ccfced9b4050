//! Git can give a working file CRLF line endings where the commit has LF. Copies and patches have
//! the commit's.

use super::patch::binary::is_binary;

/// Whether `working` looks like a conversion of something with the line endings of `committed`.
pub fn was_converted(committed: &[u8], working: &[u8]) -> bool {
    memchr::memmem::find(committed, b"\r\n").is_none() && is_crlf(working)
}

/// Whether this is text in which every line ending is CRLF.
pub fn is_crlf(text: &[u8]) -> bool {
    let mut ends = memchr::memchr_iter(b'\n', text).peekable();
    ends.peek().is_some() && ends.all(|end| text[..end].ends_with(b"\r")) && !is_binary(text)
}

pub fn to_lf(text: &[u8]) -> Vec<u8> {
    with_ending(text, b"\n")
}

pub fn to_crlf(text: &[u8]) -> Vec<u8> {
    with_ending(text, b"\r\n")
}

fn with_ending(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let content = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n"));
        converted.extend_from_slice(content.unwrap_or(line));
        converted.extend_from_slice(content.map_or(&[], |_| ending));
    }
    converted
}
