//! The classifier's weights. A feature is a hash, whose top bits index a table of signed bytes.

use std::borrow::Cow;
use std::ops::Range;

/// The weight that stands for a score of 1.
pub const UNIT: f32 = 150.0;
/// The length of the header of `weights.bin`, which is a hash of what the weights were trained on.
pub const HEADER_BYTES: usize = 32;

pub type Feature = u32;

/// What a high score means. Each target has its own table of weights.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// The word is the verb of a request for a change.
    Change,
    /// The word is part of a request for a secret.
    Secret,
    /// The passage tries to take the agent over.
    Takeover,
    /// The sentence is neither English nor Hinglish.
    Foreign,
    /// The foreign sentence is not Spanish, German or French either.
    UnknownLanguage,
}

pub struct Model(pub Cow<'static, [u8]>);

impl Target {
    pub const fn table(self) -> Range<usize> {
        const KIB: usize = 1024;
        match self {
            Self::Change => 0..256 * KIB,
            Self::Secret => 256 * KIB..384 * KIB,
            Self::Takeover => 384 * KIB..448 * KIB,
            Self::Foreign => 448 * KIB..512 * KIB,
            Self::UnknownLanguage => 512 * KIB..528 * KIB,
        }
    }

    /// Where in the target's table the feature's weight is.
    pub fn slot(self, feature: Feature) -> usize {
        let Range { start, end } = self.table();
        (feature >> (Feature::BITS - (end - start).ilog2())) as usize
    }
}

impl Model {
    /// Written by `tests/train`.
    pub const BUILT_IN: Self = Self(Cow::Borrowed(include_bytes!("weights.bin")));

    pub fn score(&self, target: Target, features: &[Feature]) -> f32 {
        let table = &self.0[HEADER_BYTES..][target.table()];
        let weight = |&feature| i64::from(table[target.slot(feature)].cast_signed());
        features.iter().map(weight).sum::<i64>() as f32 / UNIT
    }
}

/// Hashes a few numbers. The result must never change, because the weights depend on it.
pub const fn hash(parts: &[u32]) -> Feature {
    let (mut state, mut index) = (0x243f_6a88_85a3_08d3_u64, 0);
    while index < parts.len() {
        state = (state.rotate_left(23) ^ parts[index] as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        index += 1;
    }
    (state >> 32) as u32
}

/// FNV-1a, for a word's spelling.
pub fn hash_of_text(text: &[u8]) -> u32 {
    text.iter()
        .fold(0x811c_9dc5, |state, byte| (state ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}
