//! Reads git's index, as gitformat-index(5) describes it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use drawbridge_platform::open_regular;

use super::file_status::{FileKind, FileStatus, Time, time_of};

const MAX_BYTES: u64 = 256 * 1024 * 1024;
/// The fields before an entry's hash.
const STAT_BYTES: usize = 40;
const FILE_TYPE: u32 = 0o170000;
const LINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

pub struct Index {
    data: Vec<u8>,
    contents: Contents,
    hash_bytes: usize,
    pub written: Time,
}

struct Contents {
    names: String,
    /// Sorted by name.
    entries: Vec<Entry>,
    /// Where the cache of trees starts.
    trees: Option<usize>,
}

struct Entry {
    offset: usize,
    name: Range<usize>,
    has_conflict: bool,
}

impl Index {
    /// `None` also for a split or a sparse index, which does not list every file.
    pub fn read(path: &Path) -> Option<Self> {
        let file = open_regular(path).ok()?;
        let metadata = file.metadata().ok().filter(|metadata| metadata.len() <= MAX_BYTES)?;
        let mut data = Vec::with_capacity(metadata.len() as usize + 1);
        file.take(MAX_BYTES).read_to_end(&mut data).ok()?;
        let written = time_of(metadata.modified().ok()?);
        let parse = |hash_bytes| Some((parse(&data, hash_bytes)?, hash_bytes));
        let (contents, hash_bytes) = parse(20).or_else(|| parse(32))?;
        Some(Self { data, contents, hash_bytes, written })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.contents.entries.len()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let Contents { names, entries, .. } = &self.contents;
        entries.binary_search_by(|entry| names[entry.name.clone()].cmp(name)).ok()
    }

    pub fn name(&self, entry: usize) -> &str {
        &self.contents.names[self.contents.entries[entry].name.clone()]
    }

    pub fn hash(&self, entry: usize) -> String {
        hexadecimal(
            &self.data[self.contents.entries[entry].offset + STAT_BYTES..][..self.hash_bytes],
        )
    }

    /// The hash of the tree that a commit would have, if git has noted it since the last change.
    pub fn tree(&self) -> Option<String> {
        let root = self.data.get(self.contents.trees?..)?.strip_prefix(b"\0")?;
        let start = memchr::memchr(b'\n', root).filter(|_| !root.starts_with(b"-"))? + 1;
        root.get(start..start + self.hash_bytes).map(hexadecimal)
    }

    pub fn has_conflict(&self, entry: usize) -> bool {
        self.contents.entries[entry].has_conflict
    }

    /// What git saw when it last compared the file.
    pub fn status(&self, entry: usize) -> FileStatus {
        let offset = self.contents.entries[entry].offset;
        let field = |number: usize| number_at(&self.data, offset + 4 * number).unwrap_or_default();
        FileStatus {
            kind: match field(6) & FILE_TYPE {
                SUBMODULE => FileKind::Folder,
                LINK => FileKind::Link,
                _ => FileKind::File,
            },
            size: field(9),
            modified: (field(2), field(3)),
            status_changed: Some((field(0), field(1))),
        }
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn parse(data: &[u8], hash_bytes: usize) -> Option<Contents> {
    let version = number_at(data, 4).filter(|version| (2..=4).contains(version))?;
    let count = number_at(data, 8).filter(|_| data.starts_with(b"DIRC"))? as usize;
    let mut entries = Vec::with_capacity(count.min(data.len() / STAT_BYTES));
    let mut names = Vec::with_capacity(data.len() / 2);
    let mut previous = 0..0;
    let mut position = 12;
    for _ in 0..count {
        let offset = position;
        position += STAT_BYTES + hash_bytes;
        let flags = u16::from_be_bytes(*data.get(position..)?.first_chunk()?);
        position += if flags & 0x4000 == 0 { 2 } else { 4 };
        let start = names.len();
        if version == 4 {
            let kept = previous.len().checked_sub(variable_number(data, &mut position)?)?;
            names.extend_from_within(previous.start..previous.start + kept);
        }
        let rest = data.get(position..)?;
        let length = memchr::memchr(0, rest)?;
        names.extend_from_slice(&rest[..length]);
        position += length + 1;
        if version < 4 {
            position = offset + (position - offset).next_multiple_of(8);
        }
        previous = start..names.len();
        if usize::from(flags & 0xfff) != previous.len()
            || previous.is_empty()
            || names.len() as u64 > MAX_BYTES
        {
            return None;
        }
        entries.push(Entry { offset, name: previous.clone(), has_conflict: flags & 0x3000 != 0 });
    }
    let mut trees = None;
    while position + hash_bytes < data.len() {
        // An extension that starts with a capital letter is optional.
        data.get(position).filter(|first| first.is_ascii_uppercase())?;
        trees = trees.or(data[position..].starts_with(b"TREE").then_some(position + 8));
        position += 8 + number_at(data, position + 4)? as usize;
    }
    let names = String::from_utf8(names).ok().filter(|_| position + hash_bytes == data.len())?;
    let is_text = entries.iter().all(|entry| names.is_char_boundary(entry.name.start));
    is_text.then_some(Contents { names, entries, trees })
}

fn number_at(data: &[u8], position: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*data.get(position..)?.first_chunk()?))
}

fn variable_number(data: &[u8], position: &mut usize) -> Option<usize> {
    let mut number = 0_usize;
    loop {
        let byte = *data.get(*position)?;
        *position += 1;
        number = number.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}
