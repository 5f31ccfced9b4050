//! Lists the files in a tar or zip archive, without screening them.

use std::io::{self, Read, Seek, SeekFrom};

use memchr::memmem;

use super::compression::Decompressor;
use super::formats::{self, Format};
use super::input::PeekReader;
use super::limits::{ExpansionBudget, ExpansionLimits};
use super::zip::{DIRECTORY_ENTRY, END, number};
use super::{Extent, Unchecked};

const END_BYTES: usize = 22;
const MAX_COMMENT_BYTES: u64 = 0xffff;
const DIRECTORY_ENTRY_BYTES: usize = 46;

#[derive(Default)]
pub struct ArchiveListing {
    /// Folders are left out.
    pub members: Vec<ArchiveMember>,
    /// False if the archive is damaged, over the limit or in another format.
    pub is_complete: bool,
}

pub struct ArchiveMember {
    pub name: String,
    pub size: u64,
    /// In seconds since 1970. Only tar gives an exact time.
    pub modified: Option<u64>,
    /// Only zip has one.
    pub crc32: Option<u32>,
}

/// Lists a tar, compressed tar or zip archive. The number of bytes read, after decompression, is
/// subtracted from `bytes_left`.
pub fn list_archive(mut file: impl Read + Seek, bytes_left: &mut u64) -> ArchiveListing {
    let mut members = Vec::new();
    let mut input = PeekReader::new(&mut file, None);
    let listed = match formats::of(input.head(), "") {
        Format::Tar => list_tar(input, bytes_left, &mut members),
        Format::Compressed(compression) => {
            let budget = ExpansionBudget::new(ExpansionLimits::default());
            Decompressor::new(compression, Extent::WholeInput, input, &budget)
                .and_then(|content| list_tar(content, bytes_left, &mut members))
        }
        _ => list_zip(file, bytes_left, &mut members),
    };
    ArchiveListing { members, is_complete: listed.is_ok() && *bytes_left > 0 }
}

fn list_tar(
    content: impl Read,
    bytes_left: &mut u64,
    members: &mut Vec<ArchiveMember>,
) -> io::Result<()> {
    let mut archive = tar::Archive::new(content.take(*bytes_left));
    let listed = archive.entries()?.try_for_each(|entry| {
        let entry = entry?;
        members.extend((!entry.header().entry_type().is_dir()).then(|| ArchiveMember {
            name: String::from_utf8_lossy(&entry.path_bytes()).into(),
            size: entry.size(),
            modified: entry.header().mtime().ok(),
            crc32: None,
        }));
        Ok(())
    });
    *bytes_left = archive.into_inner().limit();
    listed
}

/// Reads the directory at the end, as `unzip` does (PKWARE's APPNOTE, sections 4.3.12 and 4.3.16).
fn list_zip(
    mut file: impl Read + Seek,
    bytes_left: &mut u64,
    members: &mut Vec<ArchiveMember>,
) -> io::Result<()> {
    let length = file.seek(SeekFrom::End(0))?;
    let tail_start = length.saturating_sub(END_BYTES as u64 + MAX_COMMENT_BYTES);
    let mut read = |start: u64, count: u64| {
        *bytes_left = bytes_left.checked_sub(count).ok_or(Unchecked::TooLarge)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(count).read_to_end(&mut bytes).map(|_| bytes)
    };
    let tail = read(tail_start, length - tail_start)?;
    let end = memmem::rfind(&tail, END).and_then(|at| tail.get(at..at + END_BYTES));
    let end = end.ok_or(Unchecked::Damaged)?;
    let directory = read(number(&end[16..20]), number(&end[12..16]))?;
    let (mut rest, mut count) = (&directory[..], 0);
    while let Some((fixed, after)) = rest.split_at_checked(DIRECTORY_ENTRY_BYTES)
        && fixed.starts_with(DIRECTORY_ENTRY)
    {
        let [name, extra, comment] = [28, 30, 32].map(|at| number(&fixed[at..at + 2]) as usize);
        rest = after.get(name + extra + comment..).ok_or(Unchecked::Damaged)?;
        members.extend((!after[..name].ends_with(b"/")).then(|| ArchiveMember {
            name: String::from_utf8_lossy(&after[..name]).into(),
            size: number(&fixed[24..28]),
            modified: None,
            crc32: Some(number(&fixed[16..20]) as u32),
        }));
        count += 1;
    }
    if count == number(&end[10..12]) { Ok(()) } else { Err(Unchecked::Damaged.into()) }
}
