//! Reads the members of a zip in the order in which they are stored (PKWARE's APPNOTE, section
//! 4.3).
//!
//! Zip crates are not used. They seek to the directory at the end, which would need a copy of each
//! nested zip and would miss a member that the directory no longer lists. The `zip` crate's
//! streaming reader refuses a member whose size follows its data.

use std::io::{self, BufRead, Read};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use memchr::memmem;

use super::compression::{Compression, Decompressor};
use super::input::PeekReader;
use super::workbook::Workbook;
use super::{Extent, FileScan, ScreenFinding, Unchecked};

const MEMBER: &[u8] = b"PK\x03\x04";
/// Follows a member whose checksum and size were not known when its header was written.
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
pub(super) const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";
pub(super) const END: &[u8] = b"PK\x05\x06";
/// Enough to recognise any record.
const RECORD_START_BYTES: usize = 12;
const ZIP64_FIELD: u64 = 1;

const STORED: u64 = 0;
const DEFLATE: u64 = 8;
const BZIP2: u64 = 12;
const ZSTD: u64 = 93;
const XZ: u64 = 95;

struct LocalHeader {
    name: Vec<u8>,
    is_encrypted: bool,
    method: u64,
    /// `None` if a descriptor follows.
    checksum: Option<u64>,
    stored_bytes: Option<u64>,
}

/// Reads the input up to the first record for which `is_end` is true. `is_end` is given the
/// record's bytes and its offset.
struct UntilRecord<'a, 'input> {
    input: &'a mut PeekReader<'input>,
    is_end: fn(&[u8], u64) -> bool,
    passed: u64,
    /// How many of the buffered bytes are known to come before the end.
    ready: usize,
}

impl FileScan<'_> {
    pub(super) fn read_zip(&mut self, extent: Extent, input: &mut PeekReader) -> io::Result<()> {
        let outer = self.workbook.replace(Workbook::default());
        let read = self.read_records(extent, input);
        let workbook = std::mem::replace(&mut self.workbook, outer);
        self.read_workbook(workbook.unwrap_or_default());
        read
    }

    fn read_records(&mut self, extent: Extent, input: &mut PeekReader) -> io::Result<()> {
        let is_record: fn(&[u8], u64) -> bool =
            |bytes, _| [MEMBER, DIRECTORY_ENTRY, END].iter().any(|kind| bytes.starts_with(kind));
        let mut members = 0_usize;
        let mut listed = 0_usize;
        let mut has_ended = false;
        loop {
            // Screen whatever comes before the next record, such as a signature, a comment or
            // another archive.
            self.read_with(&mut UntilRecord::new(input, is_record), Self::read_plain);
            match input.peek(4).get(..4) {
                Some(MEMBER) => {
                    let header = LocalHeader::read(input)?;
                    let is_file = !header.name.ends_with(b"/");
                    self.in_member(&header.name, is_file, |this, name| {
                        let read = this.read_zip_member(&header, input, name);
                        read.unwrap_or_else(|error| this.fail(error));
                    })?;
                    members += 1;
                    has_ended = false;
                }
                Some(DIRECTORY_ENTRY) => {
                    let entry = read_bytes(input, 46)?;
                    read_bytes(input, number(&entry[28..30]) + number(&entry[30..32]))?;
                    listed += 1;
                }
                // More members are listed than were seen, so one with a damaged header was skipped.
                Some(_) if listed > members => return Err(Unchecked::Damaged.into()),
                Some(_) if extent == Extent::ToFirstEnd => return read_bytes(input, 22).map(drop),
                // A zip that was appended to can still contain its earlier directory.
                Some(_) => (has_ended, listed) = (read_bytes(input, 22).is_ok(), 0),
                None if has_ended => return Ok(()),
                None => return Err(Unchecked::Damaged.into()),
            }
        }
    }

    fn read_zip_member(
        &mut self,
        header: &LocalHeader,
        input: &mut PeekReader,
        name: &str,
    ) -> io::Result<()> {
        let is_own_descriptor: fn(&[u8], u64) -> bool = |bytes, passed| {
            bytes.starts_with(DESCRIPTOR) && bytes.get(8..12) == Some(&passed.to_le_bytes()[..4])
        };
        let mut stored: Box<dyn BufRead> = match header.stored_bytes {
            Some(length) => Box::new(input.take(length)),
            // Deflate marks its own end.
            None if header.method == DEFLATE && !header.is_encrypted => Box::new(&mut *input),
            None => Box::new(UntilRecord::new(input, is_own_descriptor)),
        };
        let budget = self.budget;
        let decompressed = |compression, stored| {
            Decompressor::new(compression, Extent::WholeInput, stored, budget)
                .map(|content| budget.expanded(content))
        };
        let content: Box<dyn Read> = match header.method {
            _ if header.is_encrypted => return self.skip_member(&mut stored, Unchecked::Encrypted),
            _ if header.stored_bytes == Some(0) => Box::new(stored),
            STORED => Box::new(stored),
            DEFLATE => Box::new(budget.expanded(DeflateDecoder::new(stored))),
            BZIP2 => Box::new(decompressed(Compression::Bzip2, stored)?),
            XZ => Box::new(decompressed(Compression::Xz, stored)?),
            ZSTD => Box::new(decompressed(Compression::Zstd, stored)?),
            _ => {
                let cause = Unchecked::Format("a zip member with a rare kind of compression");
                return self.skip_member(&mut stored, cause);
            }
        };
        let actual = {
            let mut content = CrcReader::new(content);
            self.read_content(&mut content, name);
            content.crc().sum()
        };
        let stated = header.checksum.or_else(|| {
            let descriptor = input.peek(8);
            descriptor.strip_prefix(DESCRIPTOR).unwrap_or(descriptor).get(..4).map(number)
        });
        if stated == Some(actual.into()) { Ok(()) } else { Err(Unchecked::Damaged.into()) }
    }

    fn skip_member(&mut self, stored: &mut dyn Read, cause: Unchecked) -> io::Result<()> {
        self.report(ScreenFinding::Unchecked(cause));
        io::copy(stored, &mut io::sink()).map(drop)
    }
}

impl LocalHeader {
    fn read(input: &mut PeekReader) -> io::Result<Self> {
        let fixed = read_bytes(input, 30)?;
        let name = read_bytes(input, number(&fixed[26..28]))?;
        let extra = read_bytes(input, number(&fixed[28..30]))?;
        let (is_encrypted, has_descriptor) = (fixed[6] & 1 != 0, fixed[6] & 8 != 0);
        let stored_bytes = match number(&fixed[18..22]) {
            0xffff_ffff => zip64_stored_size(&extra),
            size => Some(size),
        };
        Ok(Self {
            name,
            is_encrypted,
            method: number(&fixed[8..10]),
            checksum: (!has_descriptor).then(|| number(&fixed[14..18])),
            stored_bytes: stored_bytes.filter(|size| *size > 0 || !has_descriptor),
        })
    }
}

/// The stored size from the Zip64 field, where it follows the expanded size.
fn zip64_stored_size(mut extra: &[u8]) -> Option<u64> {
    loop {
        let (head, rest) = extra.split_at_checked(4)?;
        let (field, rest) = rest.split_at_checked(number(&head[2..]) as usize)?;
        if number(&head[..2]) == ZIP64_FIELD {
            return field.get(8..16).map(number);
        }
        extra = rest;
    }
}

/// Reads exactly `count` bytes. The allocation is small, because `count` comes from 16-bit fields.
fn read_bytes(input: &mut PeekReader, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Decodes an unsigned little-endian integer.
pub(super) fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl<'a, 'input> UntilRecord<'a, 'input> {
    fn new(input: &'a mut PeekReader<'input>, is_end: fn(&[u8], u64) -> bool) -> Self {
        Self { input, is_end, passed: 0, ready: 0 }
    }
}

impl BufRead for UntilRecord<'_, '_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ready == 0 {
            let bytes = self.input.peek(RECORD_START_BYTES);
            // The last few bytes may be the start of a record, unless the input ends with them.
            let known =
                bytes.len().checked_sub(RECORD_START_BYTES).map_or(bytes.len(), |at| at + 1);
            let mut starts = memmem::find_iter(bytes, b"PK").take_while(|at| *at < known);
            let end = starts.find(|at| (self.is_end)(&bytes[*at..], self.passed + *at as u64));
            self.ready = end.unwrap_or(known);
        }
        Ok(&self.input.peek(self.ready)[..self.ready])
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
        self.ready -= count;
        self.passed += count as u64;
    }
}

impl Read for UntilRecord<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}
