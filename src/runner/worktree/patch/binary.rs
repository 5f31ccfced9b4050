//! Git's encoding of a binary file: zlib, then base 85 in lines that start with their length.

use diffy::binary::{BinaryBlock, BinaryBlockKind};
use drawbridge_model::limits::MAX_PATCH_BYTES;

pub const HEADING: &str = "GIT binary patch\n";

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Uses the same test as git: a NUL in the first 8000 bytes.
pub fn is_binary(content: &[u8]) -> bool {
    content.iter().take(8000).any(|&byte| byte == 0)
}

pub fn encode(content: &[u8], patch: &mut Vec<u8>) {
    patch.extend(format!("literal {}\n", content.len()).bytes());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(content, 1).chunks(LENGTHS.len()) {
        patch.push(LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let value = u32::from_be_bytes(word);
            patch.extend(
                (0..5).rev().map(|power| DIGITS[(value / 85_u32.pow(power) % 85) as usize]),
            );
        }
        patch.push(b'\n');
    }
    patch.push(b'\n');
}

/// Decodes a `literal` block. `None` if it is of another kind, too large or malformed. Diffy's own
/// decoder is not used, because it inflates without a limit and never returns on a truncated
/// stream.
pub fn decode(block: &BinaryBlock) -> Option<Vec<u8>> {
    if block.kind != BinaryBlockKind::Literal || block.data.size > MAX_PATCH_BYTES {
        return None;
    }
    let mut packed = Vec::new();
    for line in block.data.data.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let end = packed.len() + memchr::memchr(line[0], LENGTHS)? + 1;
        for group in line[1..].chunks(5) {
            let value = group.iter().try_fold(0_u32, |value, &digit| {
                value.checked_mul(85)?.checked_add(memchr::memchr(digit, DIGITS)? as u32)
            });
            packed.extend(value?.to_be_bytes());
        }
        packed.truncate(end);
    }
    let size = block.data.size as usize;
    let content =
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, size + 1).ok()?;
    (content.len() == size).then_some(content)
}
