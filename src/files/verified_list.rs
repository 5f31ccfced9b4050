//! A long list in a plain file, which is either read back unchanged or not at all.
//!
//! An agent can write to the file at any time. So a first pass hashes every line, the caller checks
//! the result against the vault, and each line is checked again when it is used.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use drawbridge_model::Digest;
use drawbridge_model::limits::ENTRIES_PER_FRAME;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The longest line that is read. The writer ends a line long before this, even for files of the
/// largest size with all their chunk hashes.
const MAX_LINE_BYTES: u64 = 16 * 1024 * 1024;
const FULL_LINE_BYTES: usize = 256 * 1024;

pub struct VerifiedListWriter {
    file: File,
    line: Vec<u8>,
    items: usize,
    hashes: Vec<blake3::Hash>,
}

pub struct VerifiedList<T> {
    path: PathBuf,
    hashes: Vec<blake3::Hash>,
    item: PhantomData<T>,
}

/// An iterator that owns its file handle, so that a transfer can keep it for as long as it lasts.
pub struct VerifiedItems<T> {
    file: BufReader<File>,
    hashes: std::vec::IntoIter<blake3::Hash>,
    line: std::vec::IntoIter<T>,
}

impl VerifiedListWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::create(path)?, line: Vec::new(), items: 0, hashes: Vec::new() })
    }

    pub fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        self.line.push(if self.items == 0 { b'[' } else { b',' });
        serde_json::to_writer(&mut self.line, item)?;
        self.items += 1;
        if self.items == ENTRIES_PER_FRAME || self.line.len() >= FULL_LINE_BYTES {
            self.end_line()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Digest> {
        if self.items > 0 {
            self.end_line()?;
        }
        self.file.sync_data()?;
        Ok(digest(&self.hashes))
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.line.extend(b"]\n");
        self.hashes.push(blake3::hash(&self.line));
        self.file.write_all(&self.line)?;
        self.line.clear();
        self.items = 0;
        Ok(())
    }
}

impl<T: DeserializeOwned> VerifiedList<T> {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let mut hashes = Vec::new();
        while !file.fill_buf()?.is_empty() {
            hashes.push(blake3::hash(&read_line(&mut file)?));
        }
        Ok(Self { path: path.to_owned(), hashes, item: PhantomData })
    }

    pub fn digest(&self) -> Digest {
        digest(&self.hashes)
    }

    pub fn items(&self) -> io::Result<VerifiedItems<T>> {
        let file = BufReader::new(File::open(&self.path)?);
        Ok(VerifiedItems {
            file,
            hashes: self.hashes.clone().into_iter(),
            line: Default::default(),
        })
    }
}

impl<T: DeserializeOwned> VerifiedItems<T> {
    pub fn next(&mut self) -> io::Result<Option<T>> {
        while self.line.len() == 0
            && let Some(hash) = self.hashes.next()
        {
            let line = read_line(&mut self.file)?;
            if blake3::hash(&line) != hash {
                return Err(ErrorKind::InvalidData.into());
            }
            self.line = serde_json::from_slice::<Vec<T>>(&line)?.into_iter();
        }
        Ok(self.line.next())
    }
}

fn read_line(file: &mut BufReader<File>) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    file.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn digest(hashes: &[blake3::Hash]) -> Digest {
    Digest::of(&hashes.iter().flat_map(|hash| *hash.as_bytes()).collect::<Vec<_>>())
}
