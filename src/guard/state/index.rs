//! Reads git's index, as gitformat-index(5) describes it, and compares it with the files.
//!
//! `git status` would do, except that it runs the repository's filters on files that may have
//! changed, skips those marked as unchanged, and takes twice as long.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::time::UNIX_EPOCH;

use cap_std::fs::{Dir, Metadata};
use drawbridge_platform::open_regular;

use super::super::policy::is_absent;

const MAX_BYTES: u64 = 256 * 1024 * 1024;
/// The fields before an entry's hash.
const STAT_BYTES: usize = 40;
const ENTRIES_PER_THREAD: usize = 2_000;
const MAX_THREADS: usize = 8;
const FILE_TYPE: u32 = 0o170000;
const LINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

/// Seconds and nanoseconds, cut to 32 bits as git cuts them.
type Time = (u32, u32);

pub struct Index {
    data: Vec<u8>,
    names: String,
    /// Sorted by name.
    entries: Vec<Entry>,
    hash_bytes: usize,
    written: Time,
}

struct Entry {
    offset: usize,
    name: Range<usize>,
    has_conflict: bool,
}

enum FileState {
    /// As in the index, or missing.
    Kept,
    Modified,
    Unsure,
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
        let ((names, entries), hash_bytes) = parse(20).or_else(|| parse(32))?;
        Some(Self { data, names, entries, hash_bytes, written })
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.entries.len()).collect()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| self.names[entry.name.clone()].cmp(name)).ok()
    }

    pub fn name(&self, entry: usize) -> &str {
        &self.names[self.entries[entry].name.clone()]
    }

    /// In hexadecimal.
    pub fn hash(&self, entry: usize) -> String {
        let bytes = &self.data[self.entries[entry].offset + STAT_BYTES..][..self.hash_bytes];
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn is_submodule(&self, entry: usize) -> bool {
        self.field(entry, 6) & FILE_TYPE == SUBMODULE
    }

    /// The entries whose files are modified, and those whose content must be compared to tell.
    pub fn compare(&self, top: &Path, entries: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let threads = match entries.len() / ENTRIES_PER_THREAD {
            0 | 1 => return self.compare_part(top, entries),
            wanted => wanted
                .min(MAX_THREADS)
                .min(std::thread::available_parallelism().map_or(1, usize::from)),
        };
        std::thread::scope(|scope| {
            let mut parts = entries.chunks(entries.len().div_ceil(threads));
            let own = parts.next().unwrap_or_default();
            let others =
                Vec::from_iter(parts.map(|part| scope.spawn(|| self.compare_part(top, part))));
            let (mut modified, mut unsure) = self.compare_part(top, own);
            for other in others {
                let part = other.join().expect("the guard holds the action if it crashes");
                modified.extend(part.0);
                unsure.extend(part.1);
            }
            (modified, unsure)
        })
    }

    fn compare_part(&self, top: &Path, entries: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let (mut modified, mut unsure) = (Vec::new(), Vec::new());
        let split =
            |entry: usize| self.name(entry).rsplit_once('/').unwrap_or(("", self.name(entry)));
        // Looking a name up in an open folder is faster than looking up its whole path.
        for siblings in entries.chunk_by(|first, second| split(*first).0 == split(*second).0) {
            let path = top.join(split(siblings[0]).0);
            let folder = Dir::open_ambient_dir(&path, cap_std::ambient_authority());
            for &entry in siblings {
                let state = match &folder {
                    _ if self.entries[entry].has_conflict => FileState::Modified,
                    Ok(folder) => match folder.symlink_metadata(split(entry).1) {
                        Ok(metadata) => self.state(entry, &metadata),
                        Err(error) if is_absent(error.kind()) => FileState::Kept,
                        Err(_) => FileState::Modified,
                    },
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => FileState::Kept,
                    Err(_) => FileState::Modified,
                };
                match state {
                    FileState::Kept => {}
                    FileState::Modified => modified.push(entry),
                    FileState::Unsure => unsure.push(entry),
                }
            }
        }
        (modified, unsure)
    }

    fn state(&self, entry: usize, file: &Metadata) -> FileState {
        let field = |number| self.field(entry, number);
        let (modified_at, size) = ((field(2), field(3)), field(9));
        let is_as_recorded = file.modified().is_ok_and(|at| time_of(at.into_std()) == modified_at)
            && file.len() as u32 == size
            && status_changed_at(file).is_none_or(|at| at == (field(0), field(1)));
        match field(6) & FILE_TYPE {
            SUBMODULE if file.is_dir() => FileState::Kept,
            LINK if is_as_recorded => FileState::Kept,
            SUBMODULE | LINK => FileState::Modified,
            _ if !file.is_file() => FileState::Modified,
            // A file that was written as late as the index may have changed within the same tick.
            _ if is_as_recorded && modified_at < self.written => FileState::Kept,
            // Git records a size of 0 for a file that it has not compared.
            _ if file.len() as u32 == size || size == 0 => FileState::Unsure,
            _ => FileState::Modified,
        }
    }

    fn field(&self, entry: usize, number: usize) -> u32 {
        number_at(&self.data, self.entries[entry].offset + 4 * number).unwrap_or_default()
    }
}

fn parse(data: &[u8], hash_bytes: usize) -> Option<(String, Vec<Entry>)> {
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
    while position + hash_bytes < data.len() {
        // An extension that starts with a capital letter is optional.
        data.get(position).filter(|first| first.is_ascii_uppercase())?;
        position += 8 + number_at(data, position + 4)? as usize;
    }
    let names = String::from_utf8(names).ok().filter(|_| position + hash_bytes == data.len())?;
    entries.iter().all(|entry| names.is_char_boundary(entry.name.start)).then_some((names, entries))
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

fn time_of(time: std::time::SystemTime) -> Time {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    (since.as_secs() as u32, since.subsec_nanos())
}

#[cfg(unix)]
fn status_changed_at(file: &Metadata) -> Option<Time> {
    use cap_std::fs::MetadataExt;
    Some((file.ctime() as u32, file.ctime_nsec() as u32))
}

#[cfg(not(unix))]
fn status_changed_at(_: &Metadata) -> Option<Time> {
    None
}
