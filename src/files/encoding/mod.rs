//! Sends fewer bytes: content is compressed, and what the receiver has from an earlier transfer is
//! not sent again. `docs/protocol.md` describes the records.
//!
//! The receiver finds its [`EarlierCopy`] and sends an [`Inventory`] of it. The sender's
//! [`ContentEncoder`] then turns the content into records, and the receiver's [`ContentDecoder`] turns
//! them back. Every file is still checked against its SHA-256, however its bytes arrived.

mod blocks;
mod compression;
mod decoder;
mod earlier_copy;
mod encoder;
mod inventory;
#[cfg(test)]
mod tests;
mod transfer_record;

pub use compression::{LevelChooser, compress_frame, decompress_frame};
pub use decoder::ContentDecoder;
pub use earlier_copy::EarlierCopy;
pub use encoder::{ContentEncoder, EncodedPiece};
pub use inventory::{Inventory, MAX_INVENTORY_BYTES, ReceivedInventory};
pub use transfer_record::TransferRecord;

/// What a record of content holds. The number is its first byte on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RecordKind {
    #[default]
    Plain = 3,
    /// The next bytes of the pipe's zstd stream.
    Compressed = 4,
    /// The length of the inventory's next range of unchanged files.
    Unchanged = 5,
    /// The number of a block in the inventory, and how many consecutive blocks to copy.
    Blocks = 6,
}

impl RecordKind {
    pub fn from_byte(byte: u8) -> Option<Self> {
        let kinds = [Self::Plain, Self::Compressed, Self::Unchanged, Self::Blocks];
        kinds.into_iter().find(|&kind| kind as u8 == byte)
    }

    /// Whether its bytes can be split between records, and count against the receiver's credit.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Plain | Self::Compressed)
    }
}
