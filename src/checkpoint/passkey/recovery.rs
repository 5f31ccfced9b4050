//! The recovery code, which is 160 random bits in Crockford's Base32. Together with the passphrase,
//! it lets the person replace lost passkeys.

use std::str::FromStr;

use drawbridge_model::{BASE32, Bytes, Digest, Problem};
use serde::{Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

pub struct RecoveryCode(Zeroizing<Bytes<20>>);

impl RecoveryCode {
    pub(super) fn random() -> Self {
        Self(Zeroizing::new(Bytes::random()))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.0.0)
    }
}

/// Accepts upper or lower case, any separators, and the letters that people mistake for 0 and 1.
impl FromStr for RecoveryCode {
    type Err = Problem;

    fn from_str(typed: &str) -> Result<Self, Problem> {
        let symbols = typed.nfkc().filter(|symbol| symbol.is_alphanumeric());
        let symbols =
            Zeroizing::new(symbols.map(|symbol| symbol.to_ascii_lowercase()).collect::<String>());
        let bytes = BASE32.decode(symbols.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(|bytes| Self(Zeroizing::new(Bytes(bytes)))).ok_or(Problem::BadRecoveryCode)
    }
}

impl Serialize for RecoveryCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut symbols = Zeroizing::new(BASE32.encode(&self.0.0));
        symbols.make_ascii_uppercase();
        let groups: Vec<_> = (0..symbols.len()).step_by(4).map(|at| &symbols[at..at + 4]).collect();
        serializer.serialize_str(&Zeroizing::new(groups.join("-")))
    }
}

#[cfg(test)]
#[test]
fn a_code_is_read_however_it_was_copied() {
    let clean = "0123-4567-89AB-CDEF-GHJK-MNPQ-RSTV-WXYZ";
    let read = |typed: &str| typed.parse().map(|code: RecoveryCode| serde_json::json!(code));
    for typed in [
        clean,
        "\u{feff} 0123 4567 89ab cdef\r\nghjk mnpq rstv wxyz.\n",
        "“Ol23–4567–89AB–CDEF–GHJK–MNPQ–RSTV–WXYZ”",
        "０１２３456789ABCDEFGHJKMNPQRSTVWXYZ",
    ] {
        assert_eq!(read(typed), Ok(clean.into()), "{typed}");
    }
    for typed in ["", &clean[5..], &format!("{clean}-0000-0000"), &clean.replace('Z', "é")] {
        assert_eq!(read(typed), Err(Problem::BadRecoveryCode), "{typed}");
    }
}
