//! The sender's side: turns the approved content into records.

use std::ops::Range;

use drawbridge_model::TransferFault;

use super::compression::Compressor;
use super::{ReceivedInventory, RecordKind};
use crate::ContentReader;
use crate::content_reader::FULL_PIECE_BYTES;
use crate::disk::sender_fault;

pub struct ContentEncoder {
    reader: ContentReader,
    inventory: Option<ReceivedInventory>,
    /// The offset of the next byte to read.
    position: u64,
    /// What has been read of the current file, and is not yet cut into blocks.
    pending: Vec<u8>,
    compressor: Compressor,
}

/// A batch of records, which is empty at the end of the content.
#[derive(Default)]
pub struct EncodedPiece {
    /// The content that has to be sent, since the receiver lacks it.
    content: Vec<u8>,
    /// The bytes of all records but the plain ones.
    encoded: Vec<u8>,
    records: Vec<(RecordKind, Range<usize>)>,
}

/// A stretch of the content.
enum Part {
    Sent(Range<usize>),
    Unchanged(u64),
    Blocks(Range<u32>),
}

impl ContentEncoder {
    /// `reader` must start at `from`.
    pub fn new(reader: ContentReader, from: u64, inventory: Option<ReceivedInventory>) -> Self {
        let (pending, compressor) = Default::default();
        Self { reader, inventory, position: from, pending, compressor }
    }

    /// Reuses the memory of `piece`. With no `level`, nothing is compressed.
    pub fn next_piece(
        &mut self,
        mut piece: EncodedPiece,
        level: Option<i32>,
    ) -> Result<EncodedPiece, TransferFault> {
        piece.encoded.clear();
        piece.records.clear();
        for part in self.read(&mut piece.content)? {
            let start = piece.encoded.len();
            let kind = match (part, level) {
                (Part::Sent(range), None) => {
                    piece.records.push((RecordKind::Plain, range));
                    continue;
                }
                (Part::Sent(range), Some(level)) => {
                    let content = &piece.content[range];
                    let compressed = self.compressor.compress(content, level, &mut piece.encoded);
                    compressed.map_err(sender_fault)?;
                    RecordKind::Compressed
                }
                (Part::Unchanged(length), _) => {
                    piece.encoded.extend(length.to_be_bytes());
                    RecordKind::Unchanged
                }
                (Part::Blocks(Range { start, end }), _) => {
                    piece.encoded.extend([start, end - start].map(u32::to_be_bytes).as_flattened());
                    RecordKind::Blocks
                }
            };
            piece.records.push((kind, start..piece.encoded.len()));
        }
        Ok(piece)
    }

    /// Fills `content` with the bytes that must be sent.
    fn read(&mut self, content: &mut Vec<u8>) -> Result<Vec<Part>, TransferFault> {
        let Some(inventory) = &mut self.inventory else {
            *content = self.reader.next_piece(std::mem::take(content))?;
            return Ok(Vec::from_iter(
                (!content.is_empty()).then_some(Part::Sent(0..content.len())),
            ));
        };
        content.clear();
        let (mut parts, mut bytes_read) = (Vec::new(), 0);
        while bytes_read < FULL_PIECE_BYTES || parts.is_empty() {
            let starts_here = |range: &mut Range<u64>| range.start == self.position;
            if self.reader.is_between_files()
                && let Some(range) = inventory.unchanged.pop_if(starts_here)
            {
                let length = range.end.saturating_sub(range.start);
                self.reader.skip(length);
                self.position += length;
                parts.push(Part::Unchanged(length));
            }
            let left_over = self.pending.len();
            if !self.reader.append_chunk(&mut self.pending)? {
                break;
            }
            bytes_read += self.pending.len() - left_over;
            self.position = self.position.saturating_add((self.pending.len() - left_over) as u64);
            let ends_file = self.reader.is_between_files();
            inventory.block_size.take_blocks(&mut self.pending, ends_file, |block, hash| {
                match (inventory.blocks.get(&hash), parts.last_mut()) {
                    (Some(&number), Some(Part::Blocks(run))) if run.end == number => run.end += 1,
                    (Some(&number), _) => parts.push(Part::Blocks(number..number + 1)),
                    (None, last) => {
                        content.extend_from_slice(block);
                        match last {
                            Some(Part::Sent(range)) => range.end = content.len(),
                            _ => parts.push(Part::Sent(content.len() - block.len()..content.len())),
                        }
                    }
                }
            });
        }
        Ok(parts)
    }
}

impl EncodedPiece {
    pub fn records(&self) -> impl Iterator<Item = (RecordKind, &[u8])> {
        self.records.iter().map(|(kind, range)| {
            let bytes = if *kind == RecordKind::Plain { &self.content } else { &self.encoded };
            (*kind, &bytes[range.clone()])
        })
    }

    /// How much content this piece sends, before compression.
    pub fn content_bytes(&self) -> usize {
        self.content.len()
    }
}
