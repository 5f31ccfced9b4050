use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use data_encoding::{Encoding, HEXLOWER_PERMISSIVE, Specification};
use ring::rand::{SecureRandom, SystemRandom};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zeroize::{Zeroize, Zeroizing};

/// A fixed number of bytes, written as hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Zeroize, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Bytes<const N: usize>(pub [u8; N]);

/// A SHA-256 hash or HMAC.
pub type Digest = Bytes<32>;

/// Crockford's alphabet in lower case, which forgives the letters that people mistake for digits.
pub static BASE32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = Specification::new();
    specification.symbols.push_str("0123456789abcdefghjkmnpqrstvwxyz");
    specification.translate.from.push_str("oil");
    specification.translate.to.push_str("011");
    specification.encoding().expect("the alphabet has 32 distinct symbols")
});

impl<const N: usize> Bytes<N> {
    pub fn random() -> Self {
        let mut bytes = [0; N];
        SystemRandom::new().fill(&mut bytes).expect("the operating system supplies random bytes");
        Self(bytes)
    }
}

impl Digest {
    pub fn of(data: &[u8]) -> Self {
        let hash = ring::digest::digest(&ring::digest::SHA256, data);
        Self(hash.as_ref().try_into().expect("SHA-256 yields 32 bytes"))
    }

    /// The HMAC-SHA-256 of the concatenated parts.
    pub fn keyed(key: &[u8], parts: &[&[u8]]) -> Self {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key);
        let mut mac = ring::hmac::Context::with_key(&key);
        parts.iter().for_each(|part| mac.update(part));
        Self(mac.sign().as_ref().try_into().expect("HMAC-SHA-256 yields 32 bytes"))
    }
}

impl From<ring::digest::Context> for Digest {
    fn from(sha256: ring::digest::Context) -> Self {
        Self(sha256.finish().as_ref().try_into().expect("SHA-256 yields 32 bytes"))
    }
}

impl<const N: usize> fmt::Display for Bytes<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEXLOWER_PERMISSIVE.encode_write(&self.0, f)
    }
}

impl<const N: usize> fmt::Debug for Bytes<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const N: usize> FromStr for Bytes<N> {
    type Err = String;

    fn from_str(hex: &str) -> Result<Self, String> {
        let mut bytes = [0; N];
        let decoded = hex.len() == 2 * N
            && HEXLOWER_PERMISSIVE.decode_mut(hex.as_bytes(), &mut bytes).is_ok();
        decoded.then_some(Self(bytes)).ok_or_else(|| format!("expected {} hex digits", 2 * N))
    }
}

impl<const N: usize> Serialize for Bytes<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Bytes<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Zeroizing::<String>::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
