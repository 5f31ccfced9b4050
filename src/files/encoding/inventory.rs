//! The inventory, in which the receiver tells the sender which content it already has.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{BlockHash, BlockSize};

/// The largest inventory. It has room for the ranges of any transfer, and for [`MAX_BLOCKS`]
/// blocks.
pub const MAX_INVENTORY_BYTES: usize = 8 * 1024 * 1024;
pub(super) const MAX_BLOCKS: usize = 400_000;

/// An encoded inventory. It can be made only from an [`super::EarlierCopy`], so it describes
/// nothing but what the same peer has sent.
pub struct Inventory(Vec<u8>);

/// An inventory as the sender sees it.
pub struct ReceivedInventory {
    pub(super) block_size: BlockSize,
    /// The byte ranges of the content that the receiver already has, in reverse order.
    pub(super) unchanged: Vec<Range<u64>>,
    pub(super) blocks: HashMap<BlockHash, u32>,
}

impl Inventory {
    pub(super) fn new(
        block_size: BlockSize,
        unchanged: &[Range<u64>],
        blocks: impl Iterator<Item = BlockHash>,
    ) -> Self {
        let mut bytes = vec![block_size.exponent()];
        bytes.extend((unchanged.len() as u32).to_be_bytes());
        let offsets = unchanged.iter().flat_map(|range| [range.start, range.end]);
        bytes.extend(offsets.flat_map(u64::to_be_bytes));
        bytes.extend(blocks.flatten());
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl ReceivedInventory {
    /// The ranges are not validated. The sender uses a range only to skip content, so a nonsensical
    /// one cannot make it send anything extra.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&exponent, rest) = bytes.split_first()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (numbers, []) = rest.as_chunks::<8>() else { return None };
        let offset_count = (u32::from_be_bytes(*count) as usize).checked_mul(2)?;
        let (offsets, hashes) = numbers.split_at_checked(offset_count)?;
        let ranges = offsets.as_chunks().0.iter().rev();
        let ranges = ranges.map(|&[start, end]| u64::from_be_bytes(start)..u64::from_be_bytes(end));
        Some(Self {
            block_size: BlockSize::from_exponent(exponent)?,
            unchanged: ranges.collect(),
            blocks: hashes.iter().copied().take(MAX_BLOCKS).zip(0..).collect(),
        })
    }
}
