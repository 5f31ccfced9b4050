//! The receiver's side: turns one pipe's records back into content, and writes that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use drawbridge_model::TransferFault;
use zstd::stream::raw::{Decoder, Operation};

use super::compression::decompressor;
use super::earlier_copy::Stretch;
use super::{EarlierCopy, RecordKind};
use crate::Assembly;
use crate::disk::receiver_fault;

const BUFFER_BYTES: usize = 256 * 1024;

/// Decodes records into an assembly. Nothing can expand beyond what was offered, because the
/// assembly refuses one byte more.
pub struct ContentDecoder {
    assembly: Assembly,
    earlier: Option<Arc<EarlierCopy>>,
    decompressor: Option<Decoder<'static>>,
    buffer: Vec<u8>,
    /// The earlier file that was read last, by its number.
    open_file: Option<(usize, File)>,
}

/// A callback that takes the bytes written so far, and says whether to go on. It is needed because
/// one short record can stand for gigabytes.
type Progress<'a> = &'a mut dyn FnMut(u64) -> bool;

impl ContentDecoder {
    pub fn new(assembly: Assembly, earlier: Option<Arc<EarlierCopy>>) -> Self {
        Self { assembly, earlier, decompressor: None, buffer: Vec::new(), open_file: None }
    }

    pub fn into_assembly(self) -> Assembly {
        self.assembly
    }

    pub fn write(
        &mut self,
        kind: RecordKind,
        bytes: &[u8],
        progress: Progress,
    ) -> Result<(), TransferFault> {
        let earlier = self.earlier.clone();
        let stretches = match (kind, &earlier, <[u8; 8]>::try_from(bytes)) {
            (RecordKind::Plain, ..) => return write_to(&mut self.assembly, bytes, progress),
            (RecordKind::Compressed, ..) => return self.decompress(bytes, progress),
            (RecordKind::Unchanged, Some(earlier), Ok(length)) => {
                earlier.unchanged_at(self.assembly.written(), u64::from_be_bytes(length))
            }
            (RecordKind::Blocks, Some(earlier), Ok([a, b, c, d, count @ ..])) => {
                earlier.blocks(u32::from_be_bytes([a, b, c, d]), u32::from_be_bytes(count))
            }
            (RecordKind::Unchanged | RecordKind::Blocks, ..) => None,
        };
        let (Some(earlier), Some(stretches)) = (earlier, stretches) else {
            return Err(TransferFault::Damaged);
        };
        stretches.into_iter().try_for_each(|stretch| self.copy(&earlier, stretch, progress))
    }

    fn decompress(&mut self, mut bytes: &[u8], progress: Progress) -> Result<(), TransferFault> {
        let decompressor = match &mut self.decompressor {
            Some(decompressor) => decompressor,
            none => none.insert(decompressor().map_err(receiver_fault)?),
        };
        self.buffer.resize(BUFFER_BYTES, 0);
        loop {
            let status = decompressor.run_on_buffers(bytes, &mut self.buffer);
            let status = status.map_err(|_| TransferFault::Damaged)?;
            write_to(&mut self.assembly, &self.buffer[..status.bytes_written], progress)?;
            bytes = &bytes[status.bytes_read..];
            if bytes.is_empty() && status.bytes_written < BUFFER_BYTES {
                return Ok(());
            }
        }
    }

    /// Writes a stretch of an earlier file. If that file has gone or shrunk, the transfer counts as
    /// damaged, after which nothing is reused.
    fn copy(
        &mut self,
        earlier: &EarlierCopy,
        Stretch { file: number, mut range }: Stretch,
        progress: Progress,
    ) -> Result<(), TransferFault> {
        let damaged = |_| TransferFault::Damaged;
        let (_, file) = match &mut self.open_file {
            Some(open) if open.0 == number => open,
            other => other.insert((number, earlier.open(number).map_err(damaged)?)),
        };
        file.seek(SeekFrom::Start(range.start)).map_err(damaged)?;
        self.buffer.resize(BUFFER_BYTES, 0);
        while !range.is_empty() {
            let length = (range.end - range.start).min(BUFFER_BYTES as u64);
            let buffer = &mut self.buffer[..length as usize];
            file.read_exact(buffer).map_err(damaged)?;
            write_to(&mut self.assembly, buffer, progress)?;
            range.start += length;
        }
        Ok(())
    }
}

fn write_to(
    assembly: &mut Assembly,
    bytes: &[u8],
    progress: Progress,
) -> Result<(), TransferFault> {
    assembly.write(bytes)?;
    // A caller that stops the decoding ignores which fault is returned.
    progress(assembly.written()).then_some(()).ok_or(TransferFault::Unwritable)
}
