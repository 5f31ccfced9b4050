//! Which names each file defines, imports and uses. The index only chooses the files to parse, so
//! it keeps a hash of each name and none of the code.
//!
//! A file that has not been parsed yet is listed by all of its words, which is many times quicker
//! and misses nothing. No write therefore waits for the parser.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use drawbridge_platform::{create_private_folder, replace_cache};

use super::listing::{Listed, list};
use super::resolve::imported_paths;
use super::{Project, ProjectFile, lock};
use crate::program::hash_of;
use crate::{CacheKey, Language};

/// Where a project's index is kept.
#[derive(Clone, Default)]
pub enum IndexStore {
    /// The index lasts as long as the gate.
    #[default]
    None,
    /// One file for each project. `start_build` gets a project's path, and must start
    /// [`Projects::build_index`](super::Projects::build_index) in the background.
    Folder { folder: PathBuf, start_build: Arc<dyn Fn(&Path) + Send + Sync> },
    /// Like `Folder`, but an existing index is only read, and none is written.
    ReadOnly { folder: PathBuf },
    /// The index is kept in memory. This is for a woken run, whose gate must not depend on a file
    /// that an agent could write.
    Memory(Arc<Mutex<Vec<u8>>>),
}

/// What a file does with a name.
#[derive(Clone, Copy)]
pub enum Role {
    Defines = 1,
    /// The name is one of the file's [`imported_paths`].
    Imports,
    Uses,
}

pub struct Index {
    entries: Vec<Entry>,
    /// Whether time ran out before every file was listed and read.
    pub is_partial: bool,
    lookups: AtomicUsize,
    /// Each key with the number of its entry, sorted. Only a scan makes enough look-ups to need it.
    inverted: OnceLock<Vec<(u32, u32)>>,
}

struct Entry {
    file: Listed,
    content_hash: u64,
    is_parsed: bool,
    /// The file's keys, sorted. If the file is parsed, each key is the hash of a name plus its
    /// role.
    keys: Vec<u32>,
}

/// The first bytes of a stored index. They must change whenever the records or their meaning do.
const FORMAT: &[u8] = b"drawbridge index 1\n";
/// The most changed code that is parsed while a write waits.
const MAX_PARSED_AT_ONCE_BYTES: u64 = 48 * 1024;
const REFRESH_TIME: Duration = Duration::from_millis(1_500);
const BUILD_TIME: Duration = Duration::from_secs(600);
const PARSE_TIME: Duration = Duration::from_secs(5);
const LOOKUPS_BEFORE_INVERTING: usize = 200;
const MAX_THREADS: usize = 4;
const MAX_STORED_PROJECTS: usize = 32;

impl Index {
    pub fn refreshed(project: &Project) -> Self {
        let is_scan = !project.scanned.is_empty();
        let deadline = Instant::now() + if is_scan { BUILD_TIME } else { REFRESH_TIME };
        let (mut entries, is_complete, mut is_changed) = current_entries(project, deadline);
        let unparsed = entries.iter().filter(|entry| !entry.is_parsed);
        match (unparsed.map(|entry| entry.file.size + 1).sum(), &project.store) {
            (0, _) | (_, IndexStore::None | IndexStore::ReadOnly { .. }) => {}
            (..=MAX_PARSED_AT_ONCE_BYTES, _) => {
                entries.iter_mut().for_each(|entry| entry.parse(project));
                is_changed = true;
            }
            (_, IndexStore::Memory(_)) => {}
            (_, IndexStore::Folder { start_build, .. }) => {
                // Save first, because the background build starts from the stored index.
                if std::mem::take(&mut is_changed) {
                    save(project, &entries).ok();
                }
                start_build(&project.root);
            }
        }
        if is_changed {
            // Without a stored index, the next edit only takes longer.
            save(project, &entries).ok();
        }
        let (lookups, inverted) = Default::default();
        Self { entries, is_partial: !is_complete, lookups, inverted }
    }

    /// The files in which the name may have this role, in order.
    pub fn files(&self, role: Role, name: &str) -> Vec<&str> {
        let word = hash_of(name);
        let key_in = |entry: &Entry| if entry.is_parsed { key(role, word) } else { word };
        if self.lookups.fetch_add(1, Ordering::Relaxed) < LOOKUPS_BEFORE_INVERTING {
            let has_key = |entry: &&Entry| entry.keys.binary_search(&key_in(entry)).is_ok();
            return self.entries.iter().filter(has_key).map(|entry| &*entry.file.name).collect();
        }
        let inverted = self.inverted.get_or_init(|| {
            let numbered = self.entries.iter().zip(0..);
            let pairs =
                numbered.flat_map(|(entry, at)| entry.keys.iter().map(move |key| (*key, at)));
            let mut pairs = Vec::from_iter(pairs);
            pairs.sort_unstable();
            pairs
        });
        let with = |wanted: u32| {
            let from = &inverted[inverted.partition_point(|(key, _)| *key < wanted)..];
            let entries = from.iter().take_while(move |(key, _)| *key == wanted);
            let entries = entries.map(|(_, at)| &self.entries[*at as usize]);
            entries.filter(move |entry| key_in(entry) == wanted).map(|entry| &*entry.file.name)
        };
        let mut files = Vec::from_iter(with(word).chain(with(key(role, word))));
        files.sort_unstable();
        files
    }
}

pub fn build(project: &Project) -> io::Result<Option<usize>> {
    let IndexStore::Folder { folder, .. } = &project.store else { return Ok(None) };
    create_private_folder(folder)?;
    let lock = File::create(file_of(folder, project).with_extension("lock"))?;
    if lock.try_lock().is_err() {
        return Ok(None);
    }
    let (mut entries, ..) = current_entries(project, Instant::now() + BUILD_TIME);
    in_parallel(&mut entries, |entry| entry.parse(project));
    save(project, &entries).map(|()| Some(entries.len()))
}

/// The stored entries, brought up to date. Also says whether every file has one, and whether any
/// changed.
fn current_entries(project: &Project, deadline: Instant) -> (Vec<Entry>, bool, bool) {
    if project.folder.is_none() {
        return (Vec::new(), true, false);
    }
    let ((files, is_complete), stored) = std::thread::scope(|scope| {
        let stored = scope.spawn(|| load(project));
        (
            list(&project.root, deadline, Language::is_analysed_across_files),
            stored.join().unwrap_or_default(),
        )
    });
    let (mut entries, mut stale) = (Vec::with_capacity(files.len()), Vec::new());
    let stored_count = stored.len();
    // Both lists are sorted by name.
    let mut stored = stored.into_iter().peekable();
    for file in files {
        while stored.next_if(|old| old.file.name < file.name).is_some() {}
        match stored.next_if(|old| old.file.name == file.name) {
            Some(old) if (old.file.size, old.file.changed_at) == (file.size, file.changed_at) => {
                entries.push(old);
            }
            Some(old) => stale.push((Entry { file, ..old }, false)),
            None => {
                stale
                    .push((Entry { file, content_hash: 0, is_parsed: false, keys: vec![] }, false));
            }
        }
    }
    let is_changed = !stale.is_empty() || entries.len() != stored_count;
    in_parallel(&mut stale, |(entry, is_read)| {
        *is_read = Instant::now() < deadline;
        if *is_read {
            entry.read(project);
        }
    });
    let is_complete = is_complete && stale.iter().all(|(_, is_read)| *is_read);
    entries.extend(stale.into_iter().filter_map(|(entry, is_read)| is_read.then_some(entry)));
    entries.sort_by(|a, b| a.file.name.cmp(&b.file.name));
    (entries, is_complete, is_changed)
}

impl Entry {
    fn read(&mut self, project: &Project) {
        let text = project.read(&self.file.name).unwrap_or_default();
        let content_hash = u64::from_le_bytes(CacheKey::default().and(&text).start());
        if content_hash != self.content_hash {
            let keys = sorted(words(&text).map(hash_of).collect());
            (self.content_hash, self.is_parsed, self.keys) = (content_hash, false, keys);
        }
    }

    fn parse(&mut self, project: &Project) {
        if !self.is_parsed {
            let (name, deadline) = (&self.file.name, Instant::now() + PARSE_TIME);
            let file = project.read(name).and_then(|text| project.parse(name, text, deadline));
            self.keys = file.map(|file| keys_of(&file)).unwrap_or_default();
            self.is_parsed = true;
        }
    }
}

fn keys_of(file: &ProjectFile) -> Vec<u32> {
    let module = &file.module;
    let defined = module.functions.iter().map(|function| &*function.name);
    let used = module.units.iter().flat_map(|unit| &unit.mentions);
    let keys = (defined.map(|name| key(Role::Defines, hash_of(name))))
        .chain(imported_paths(file).map(|path| key(Role::Imports, hash_of(&path))))
        .chain(used.map(|word| key(Role::Uses, *word)));
    sorted(keys.collect())
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_break = |letter: char| {
        letter.is_ascii() && !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '$')
    };
    text.split(is_break).filter(|word| !word.is_empty())
}

fn key(role: Role, word: u32) -> u32 {
    word.wrapping_add((role as u32).wrapping_mul(0x9e37_79b9))
}

fn sorted(mut keys: Vec<u32>) -> Vec<u32> {
    keys.sort_unstable();
    keys.dedup();
    keys.shrink_to_fit();
    keys
}

pub(super) fn in_parallel<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    const BATCH: usize = 16;
    // Translating a syntax tree is recursive.
    let thread = || std::thread::Builder::new().stack_size(crate::STACK_BYTES);
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if items.len() > BATCH { cores().min(MAX_THREADS) } else { 0 };
    let batches = Mutex::new(items.chunks_mut(BATCH));
    let next = || lock(&batches).next();
    let run = || std::iter::from_fn(next).flatten().for_each(&work);
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = thread().spawn_scoped(scope, run)));
    run();
}

fn file_of(folder: &Path, project: &Project) -> PathBuf {
    let name = CacheKey::default().and(project.root.as_os_str().as_encoded_bytes()).start();
    folder.join(format!("{:016x}", u64::from_le_bytes(name)))
}

/// Reads the stored index. A damaged index counts as an empty one.
fn load(project: &Project) -> Vec<Entry> {
    let entries = match &project.store {
        IndexStore::None => None,
        IndexStore::Memory(bytes) => decode(&lock(bytes)),
        IndexStore::Folder { folder, .. } | IndexStore::ReadOnly { folder } => {
            let bytes =
                drawbridge_platform::read_regular(&file_of(folder, project), u32::MAX.into());
            bytes.ok().and_then(|bytes| decode(&bytes))
        }
    };
    entries.unwrap_or_default()
}

fn save(project: &Project, entries: &[Entry]) -> io::Result<()> {
    match &project.store {
        IndexStore::None | IndexStore::ReadOnly { .. } => {}
        IndexStore::Memory(bytes) => *lock(bytes) = encode(entries),
        IndexStore::Folder { folder, .. } => {
            let (file, bytes) = (file_of(folder, project), encode(entries));
            // Renaming over a file would make ext4 flush the new one at once.
            if fs::remove_file(&file).is_err() {
                create_private_folder(folder)?;
                remove_oldest(folder)?;
            }
            replace_cache(&file, &bytes)?;
        }
    }
    Ok(())
}

fn remove_oldest(folder: &Path) -> io::Result<()> {
    let files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(files.filter(|file| file.extension().is_none()));
    files.sort_by_cached_key(|file| file.metadata().and_then(|found| found.modified()).ok());
    for file in files.iter().rev().skip(MAX_STORED_PROJECTS - 1) {
        fs::remove_file(file.with_extension("lock")).ok();
        fs::remove_file(file)?;
    }
    Ok(())
}

fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = FORMAT.to_vec();
    for Entry { file, content_hash, is_parsed, keys } in entries {
        let lengths = [file.name.len(), keys.len()].map(|length| length as u64);
        let fields = [file.size, file.changed_at, *content_hash, u64::from(*is_parsed)];
        bytes.extend(fields.into_iter().chain(lengths).flat_map(u64::to_le_bytes));
        bytes.extend(file.name.as_bytes());
        bytes.extend(keys.iter().flat_map(|key| key.to_le_bytes()));
    }
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<Entry>> {
    let (mut rest, mut entries) = (bytes.strip_prefix(FORMAT)?, Vec::new());
    while !rest.is_empty() {
        let fields = rest.split_off(..6 * size_of::<u64>())?.as_chunks().0.first_chunk()?;
        let [size, changed_at, content_hash, is_parsed, name_bytes, key_count] =
            fields.map(u64::from_le_bytes);
        let name = str::from_utf8(rest.split_off(..usize::try_from(name_bytes).ok()?)?).ok()?;
        let key_bytes = usize::try_from(key_count).ok()?.checked_mul(size_of::<u32>())?;
        let keys = rest.split_off(..key_bytes)?.as_chunks().0;
        let keys = keys.iter().copied().map(u32::from_le_bytes).collect();
        let file = Listed { name: name.to_owned(), size, changed_at };
        entries.push(Entry { file, content_hash, is_parsed: is_parsed == 1, keys });
    }
    Some(entries)
}
