//! Writes the files of a large transfer in aligned blocks, bypassing the page cache where possible.
//! Going through the cache takes many times the CPU, and makes the vault's commits, such as that of
//! a question, wait for the files to be flushed.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use drawbridge_platform::commit_priority;
use memmap2::MmapMut;

use super::disk::bypass_cache;

/// A transfer has at least this many blocks, because a crash loses the block that is being filled
/// and the one that is being written.
const BLOCKS_PER_TRANSFER: u64 = 256;
const MIN_BLOCK_BYTES: u64 = 128 * 1024;
const MAX_BLOCK_BYTES: u64 = 4 * 1024 * 1024;
/// The file is synced after this many bytes. A commit of the vault flushes the device's own cache,
/// so no more may build up there.
const SYNC_EVERY: u64 = 8 * 1024 * 1024;
/// The largest single write. A commit of the vault also waits for any write that the device has
/// begun.
const MAX_WRITE_BYTES: usize = 1024 * 1024;
const HUGE_PAGE_BYTES: usize = 2 * 1024 * 1024;

/// Writes one file after another, filling one block while the previous one is being written.
pub struct BlockWriter {
    /// The size of a block, or zero if the transfer is too small to gain from writing in blocks.
    block_bytes: usize,
    filling: Option<Block>,
    writing: Option<JoinHandle<io::Result<Block>>>,
}

struct Block {
    memory: MmapMut,
    filled: usize,
}

impl BlockWriter {
    pub fn for_transfer_of(bytes: u64) -> Self {
        let block_bytes = match bytes / BLOCKS_PER_TRANSFER {
            ..MIN_BLOCK_BYTES => 0,
            share => 1 << share.min(MAX_BLOCK_BYTES).ilog2(),
        };
        Self { block_bytes, filling: None, writing: None }
    }

    /// Writes `bytes` at offset `at` of a file of `size` bytes. Everything is flushed after the
    /// file's last byte.
    pub fn write(
        &mut self,
        mut file: &File,
        mut bytes: &[u8],
        mut at: u64,
        size: u64,
    ) -> io::Result<()> {
        let block = self.block_bytes as u64;
        if block == 0 || size < block {
            return file.write_all(bytes);
        }
        while !bytes.is_empty() {
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min((block - at % block) as usize));
            let mut filling =
                self.filling.take().map_or_else(|| Block::new(self.block_bytes), Ok)?;
            filling.memory[filling.filled..][..part.len()].copy_from_slice(part);
            (filling.filled, at) = (filling.filled + part.len(), at + part.len() as u64);
            if at.is_multiple_of(block) || at == size {
                self.filling = self.wait_for_write()?;
                self.start_writing(file.try_clone()?, filling, at)?;
            } else {
                self.filling = Some(filling);
            }
        }
        if at == size
            && let Some(spare) = self.wait_for_write()?
        {
            self.filling = Some(spare);
        }
        Ok(())
    }

    fn start_writing(&mut self, file: File, full: Block, end: u64) -> io::Result<()> {
        let is_aligned = full.filled == self.block_bytes;
        self.writing = Some(thread::Builder::new().spawn(move || {
            write_block(&file, &full.memory[..full.filled], end, is_aligned)?;
            Ok(Block { filled: 0, ..full })
        })?);
        Ok(())
    }

    fn wait_for_write(&mut self) -> io::Result<Option<Block>> {
        self.writing.take().map(|thread| thread.join().expect("writing never panics")).transpose()
    }
}

/// Waits for the last write, so that the file can safely be removed or resumed.
impl Drop for BlockWriter {
    fn drop(&mut self) {
        self.wait_for_write().ok();
    }
}

impl Block {
    /// Uses a huge page, which a device can write several times as fast as scattered small pages.
    fn new(bytes: usize) -> io::Result<Self> {
        let memory = MmapMut::map_anon(bytes.max(HUGE_PAGE_BYTES))?;
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        Ok(Self { memory, filled: 0 })
    }
}

fn write_block(file: &File, bytes: &[u8], end: u64, is_aligned: bool) -> io::Result<()> {
    let (mut at, deadline) = (end - bytes.len() as u64, Instant::now() + commit_priority::MAX_WAIT);
    for part in bytes.chunks(MAX_WRITE_BYTES) {
        commit_priority::wait_for_commits(deadline);
        write_at(file, part, at, is_aligned)?;
        at += part.len() as u64;
    }
    if end.is_multiple_of(SYNC_EVERY) { file.sync_data() } else { Ok(()) }
}

fn write_at(mut file: &File, bytes: &[u8], at: u64, is_aligned: bool) -> io::Result<()> {
    bypass_cache(file, is_aligned);
    match file.write_all(bytes) {
        // The file system asks for a stricter alignment.
        Err(error) if is_aligned && error.kind() == ErrorKind::InvalidInput => {
            file.seek(SeekFrom::Start(at))?;
            write_at(file, bytes, at, false)
        }
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_written_whole_from_any_offset_and_little_is_held_back() {
        let content: Vec<u8> = (0..400_000u32).map(|index| (index % 251) as u8).collect();
        let mut block_writer = BlockWriter::for_transfer_of(MIN_BLOCK_BYTES * BLOCKS_PER_TRANSFER);
        for size in [100, 131_072, 262_144, 400_000] {
            for (from, step) in [(0, 65_518), (1, 999), (99, 400_000), (size - 1, 1)] {
                let mut file = tempfile::NamedTempFile::new().unwrap();
                file.write_all(&content[..from]).unwrap();
                for at in (from..size).step_by(step) {
                    let end = size.min(at + step);
                    block_writer
                        .write(file.as_file(), &content[at..end], at as u64, size as u64)
                        .unwrap();
                    assert!(
                        file.path().metadata().unwrap().len() + 2 * MIN_BLOCK_BYTES > end as u64
                    );
                }
                assert!(std::fs::read(file.path()).unwrap() == content[..size]);
            }
        }
    }

    #[test]
    fn the_largest_blocks_are_written_whole() {
        let content: Vec<u8> = (0..SYNC_EVERY + 5).map(|index| (index % 251) as u8).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        BlockWriter::for_transfer_of(u64::MAX)
            .write(file.as_file(), &content, 0, SYNC_EVERY + 5)
            .unwrap();
        assert!(std::fs::read(file.path()).unwrap() == content);
    }

    #[test]
    fn a_block_that_the_disk_refuses_fails_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read_only = File::open(file.path()).unwrap();
        let mut block_writer = BlockWriter::for_transfer_of(MIN_BLOCK_BYTES * BLOCKS_PER_TRANSFER);
        let content = vec![0; MIN_BLOCK_BYTES as usize];
        assert!(block_writer.write(&read_only, &content, 0, MIN_BLOCK_BYTES).is_err());
    }
}
