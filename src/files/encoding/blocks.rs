//! Cuts a file into blocks at places that its content chooses, so that an insertion changes only the
//! blocks around it.

use fastcdc::v2020::FastCDC;

/// The hash of a block. It is short, because a list of them is sent. A collision only makes the
/// transfer start again without reuse, since every file is checked against its SHA-256.
pub type BlockHash = [u8; 8];

/// The average length of a block.
#[derive(Clone, Copy)]
pub struct BlockSize(usize);

const MIN_EXPONENT: u32 = 10;
const MAX_EXPONENT: u32 = 18;

impl BlockSize {
    /// Chooses about the square root of the total size, which balances the length of the list of
    /// blocks against what each change costs.
    pub fn for_total(bytes: u64) -> Self {
        Self(1 << bytes.isqrt().max(1).ilog2().clamp(MIN_EXPONENT, MAX_EXPONENT))
    }

    pub fn from_exponent(exponent: u8) -> Option<Self> {
        (MIN_EXPONENT..=MAX_EXPONENT).contains(&exponent.into()).then(|| Self(1 << exponent))
    }

    pub fn exponent(self) -> u8 {
        self.0.ilog2() as u8
    }

    /// Visits and removes the blocks at the start of `pending`. Unless the file ends there, enough is
    /// left over for the next cut not to depend on how the file was read.
    pub fn take_blocks(
        self,
        pending: &mut Vec<u8>,
        ends_file: bool,
        mut visit: impl FnMut(&[u8], BlockHash),
    ) {
        let longest = self.0 * 4;
        let cutter = FastCDC::new(pending, self.0 / 4, self.0, longest);
        let mut start = 0;
        while pending.len() - start >= if ends_file { 1 } else { longest } {
            let (_, end) = cutter.cut(start, pending.len() - start);
            let block = &pending[start..end];
            let hash = blake3::hash(block);
            visit(block, *hash.as_bytes().first_chunk().expect("a hash has 32 bytes"));
            start = end;
        }
        pending.drain(..start);
    }
}
