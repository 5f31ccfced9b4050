//! Checks a backup that is a tar archive, plain or gzipped.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use drawbridge_platform::open_regular;
use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::content::{ComparisonBudget, FileContent};
use super::{Originals, differs, missing, unreadable};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The most bytes between one member's content and the next member's.
const MAX_HEADERS_BYTES: u64 = 1024 * 1024;
/// The most bytes in all the names and link targets of one archive.
const MAX_NAMES_BYTES: usize = 32 * 1024 * 1024;
const HEADER_BYTES: u64 = 512;
/// The most folders in one archive that are tried as the copy's root.
const MAX_PREFIXES: usize = 64;

/// The files that unpacking would produce. Of two members with the same name, the later one wins.
pub type Members = HashMap<PathBuf, FileContent>;

/// Returns `None` if the file is not a tar archive.
pub fn members(path: &Path, budget: &ComparisonBudget) -> Result<Option<Members>, String> {
    read(path, budget).map_err(|error| unreadable(path, &error))
}

/// Checks that the archive has a copy of each original. The copies may be inside any folder of the
/// archive, as long as it is the same folder for all.
pub fn compare(
    originals: &Originals,
    source: &Path,
    members: &Members,
    archive: &Path,
) -> Result<(), String> {
    let root = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
    let name = |original: &Path| original.strip_prefix(root).unwrap_or(original).to_owned();
    let Some((first, _)) = originals.first() else { return Ok(()) };
    let first_name = name(first);
    let candidates = members.keys().filter(|member| member.ends_with(&first_name));
    let depth = first_name.components().count();
    let mut prefixes: Vec<_> =
        candidates.filter_map(|member| member.ancestors().nth(depth)).collect();
    prefixes.sort_by_key(|prefix| (prefix.components().count(), *prefix));

    let mut reason = None;
    for prefix in prefixes.into_iter().take(MAX_PREFIXES) {
        let mismatch = originals.iter().find_map(|(original, content)| {
            match members.get(&prefix.join(name(original))) {
                None => Some(missing(original, archive)),
                Some(copy) => (copy != content).then(|| differs(original, archive)),
            }
        });
        let Some(mismatch) = mismatch else { return Ok(()) };
        reason.get_or_insert(mismatch);
    }
    Err(reason.unwrap_or_else(|| missing(first, archive)))
}

fn read(path: &Path, budget: &ComparisonBudget) -> io::Result<Option<Members>> {
    // The packed and unpacked streams have budgets of their own, or the members' content would be
    // counted twice.
    let packed = budget.clone();
    let unpacked = budget.clone();
    let mut file = BufReader::new(packed.meter(open_regular(path)?));
    let mut stream: Box<dyn Read> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(unpacked.meter(MultiGzDecoder::new(file))),
        false => Box::new(file),
    };
    let mut header = Vec::new();
    stream.by_ref().take(HEADER_BYTES).read_to_end(&mut header)?;
    if header.get(257..262) != Some(b"ustar") {
        return Ok(None);
    }
    // Limit the headers, because the library reads a member's name into memory however long it is.
    let headers = ComparisonBudget { bytes: MAX_HEADERS_BYTES.into(), ..budget.clone() };
    let mut archive = tar::Archive::new(headers.meter(header.as_slice().chain(stream)));
    let mut members = Members::new();
    let mut names = 0;
    for entry in archive.entries()? {
        budget.count_entry()?;
        let mut entry = entry?;
        headers.bytes.set(u64::MAX);
        let name = normalised_name(&entry.path()?);
        names += name.as_os_str().len() + entry.link_name_bytes().map_or(0, |link| link.len());
        if names > MAX_NAMES_BYTES {
            return Err(io::Error::other("its names are too long"));
        }
        let link = entry.link_name()?.map(|link| link.into_owned());
        let content = match entry.header().entry_type() {
            EntryType::Regular | EntryType::GNUSparse => Some(budget.hash(&mut entry)?),
            EntryType::Symlink => link.map(FileContent::Link),
            EntryType::Link => link.and_then(|link| members.get(&normalised_name(&link)).cloned()),
            _ => None,
        };
        match content {
            Some(content) => members.insert(name, content),
            None => members.remove(&name),
        };
        headers.bytes.set(MAX_HEADERS_BYTES);
    }
    headers.bytes.set(u64::MAX);
    // Read to the end, because gzip's checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(Some(members))
}

/// The name without a leading `/` or `./`.
fn normalised_name(name: &Path) -> PathBuf {
    name.components()
        .filter(|part| !matches!(part, Component::RootDir | Component::CurDir))
        .collect()
}
