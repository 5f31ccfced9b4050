use std::fmt;
use std::str::FromStr;

use data_encoding::HEXLOWER_PERMISSIVE;

/// An Ed25519 public key: a relay's, or a computer's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("A key is 64 hexadecimal digits, as `drawbridge id` prints it.")]
pub struct KeyError;

/// The characters that chat programs, shells and word processors put around a pasted word.
pub(crate) fn is_quote_or_space(character: char) -> bool {
    character.is_whitespace() || "\"'`<>‘’“”„«»\u{200b}\u{feff}".contains(character)
}

/// Decodes 64 hexadecimal digits.
pub fn from_hex(hex: &str) -> Option<[u8; 32]> {
    let mut bytes = [0; 32];
    (hex.len() == 64 && HEXLOWER_PERMISSIVE.decode_mut(hex.as_bytes(), &mut bytes).is_ok())
        .then_some(bytes)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEXLOWER_PERMISSIVE.encode_write(&self.0, f)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        from_hex(text.trim_matches(is_quote_or_space)).map(Self).ok_or(KeyError)
    }
}
