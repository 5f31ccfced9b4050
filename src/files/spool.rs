//! Writes the files of a large transfer in aligned blocks, past the page cache where that is
//! possible. Through the cache they take many times the CPU, and a question's sync waits for them.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};

use super::disk::bypass_cache;

/// A crash loses the block that is being filled, so it is no more than this share of a transfer.
const BLOCKS_PER_TRANSFER: u64 = 256;
const LEAST_BLOCK: u64 = 64 * 1024;
const GREATEST_BLOCK: u64 = 1024 * 1024;
const MEMORY_ALIGNMENT: usize = 4096;

/// Serves one file after another.
pub struct Spool {
    /// Zero if the transfer is too small to gain anything.
    block: usize,
    memory: Vec<u8>,
    filled: usize,
}

impl Spool {
    pub fn for_transfer_of(bytes: u64) -> Self {
        let block = match bytes / BLOCKS_PER_TRANSFER {
            ..LEAST_BLOCK => 0,
            share => 1 << share.min(GREATEST_BLOCK).ilog2(),
        };
        Self { block, memory: vec![0; block + MEMORY_ALIGNMENT], filled: 0 }
    }

    /// `bytes` belong `at` that offset of a file of `size`. Nothing is held back after its last.
    pub fn write(
        &mut self,
        mut file: &File,
        mut bytes: &[u8],
        mut at: u64,
        size: u64,
    ) -> io::Result<()> {
        let block = self.block as u64;
        if block == 0 || size < block {
            return file.write_all(bytes);
        }
        let start = self.memory.as_ptr().align_offset(MEMORY_ALIGNMENT);
        let memory = &mut self.memory[start..];
        while !bytes.is_empty() {
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min((block - at % block) as usize));
            memory[self.filled..][..part.len()].copy_from_slice(part);
            (self.filled, at) = (self.filled + part.len(), at + part.len() as u64);
            if at.is_multiple_of(block) || at == size {
                let full = &memory[..std::mem::take(&mut self.filled)];
                write_ending_at(file, full, at, full.len() == self.block)?;
            }
        }
        Ok(())
    }
}

fn write_ending_at(mut file: &File, bytes: &[u8], end: u64, is_aligned: bool) -> io::Result<()> {
    bypass_cache(file, is_aligned);
    match file.write_all(bytes) {
        // The file system asks for a stricter alignment.
        Err(error) if is_aligned && error.kind() == ErrorKind::InvalidInput => {
            file.seek(SeekFrom::Start(end - bytes.len() as u64))?;
            write_ending_at(file, bytes, end, false)
        }
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_written_whole_from_any_offset_and_little_is_held_back() {
        let content: Vec<u8> = (0..200_000u32).map(|index| (index % 251) as u8).collect();
        let mut spool = Spool::for_transfer_of(LEAST_BLOCK * BLOCKS_PER_TRANSFER);
        for size in [100, 65_536, 131_072, 200_000] {
            for (from, step) in [(0, 65_518), (1, 999), (99, 200_000), (size - 1, 1)] {
                let mut file = tempfile::NamedTempFile::new().unwrap();
                file.write_all(&content[..from]).unwrap();
                for at in (from..size).step_by(step) {
                    let end = size.min(at + step);
                    spool.write(file.as_file(), &content[at..end], at as u64, size as u64).unwrap();
                    assert!(file.path().metadata().unwrap().len() + LEAST_BLOCK > end as u64);
                }
                assert!(std::fs::read(file.path()).unwrap() == content[..size]);
            }
        }
    }
}
