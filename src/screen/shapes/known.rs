//! Finds the values of this computer's own secret files, whatever their shape.
//!
//! Only keyed fingerprints are kept, in memory, under a key that is made anew for each set. There is
//! one set for the whole process, so that no caller of the screens can forget to pass it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use drawbridge_model::Bytes;

use super::{Confidence, Hit, ShapeScan, names, values};
use crate::{Screen, table};

const RULE: &str = "secret.known_value";
/// The lengths of the values that are compared. A shorter value turns up in other text by chance.
/// Of a longer one, only the start is compared.
const VALUE_BYTES: Range<usize> = 8..1024;
/// The shortest random word that counts without a name that suggests a secret.
const MIN_UNNAMED_BYTES: usize = 16;
const FILTER_BITS: u32 = 18;

static CURRENT: RwLock<Option<Arc<KnownSecrets>>> = RwLock::new(None);

pub struct KnownSecrets {
    key: [u8; 32],
    multiplier: u64,
    /// One bit for each short hash of a value's first bytes, which rules out most offsets quickly.
    filter: Box<[u64]>,
    /// For each short hash, the lengths of the values that have it.
    lengths: HashMap<u32, BTreeSet<usize>>,
    fingerprints: BTreeSet<[u8; 32]>,
}

impl Default for KnownSecrets {
    fn default() -> Self {
        Self {
            key: Bytes::random().0,
            multiplier: u64::from_le_bytes(Bytes::random().0) | 1,
            filter: vec![0; (1 << FILTER_BITS) / 64].into(),
            lengths: HashMap::new(),
            fingerprints: BTreeSet::new(),
        }
    }
}

impl KnownSecrets {
    /// Adds the secret values in a file such as `.env`. Settings such as `localhost` are left out.
    pub fn add_file(&mut self, content: &[u8]) {
        let (text, ..) = encoding_rs::UTF_8.decode(content);
        let text = text.as_bytes();
        let mut scan = ShapeScan::new(Screen::HoldsSecret, true);
        scan.known = None;
        let by_shape = scan.search(text, 0, 0..text.len()).into_iter().map(|hit| &text[hit.range]);
        by_shape.filter(|value| !value.contains(&b'\n')).for_each(|value| self.add(value));
        for line in text.split(|byte| *byte == b'\n') {
            values_in(line.trim_ascii()).into_iter().for_each(|value| self.add(value));
        }
    }

    /// From now on, every check for secrets in this process also finds these, and no earlier ones.
    pub fn install(self) {
        let known = (!self.fingerprints.is_empty()).then(|| Arc::new(self));
        *CURRENT.write().unwrap_or_else(PoisonError::into_inner) = known;
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The values that start within `fresh`.
    pub(super) fn find(&self, text: &[u8], fresh: Range<usize>) -> Vec<Hit> {
        let mut hits = Vec::<Hit>::new();
        for (start, first) in fresh.clone().zip(text[fresh.start..].array_windows()) {
            let hash = self.short_hash(first);
            if self.filter[hash as usize / 64] >> (hash % 64) & 1 == 0
                || hits.last().is_some_and(|last| start < last.range.end)
            {
                continue;
            }
            let is_known = |value| self.fingerprints.contains(&self.fingerprint(value));
            let ends =
                self.lengths.get(&hash).into_iter().flatten().rev().map(|length| start + length);
            let end = ends.into_iter().find(|&end| text.get(start..end).is_some_and(is_known));
            let rule = || table::rule(RULE);
            hits.extend(end.map(|end| Hit {
                rule: rule(),
                range: start..end,
                confidence: Confidence::Certain,
            }));
        }
        hits
    }

    fn add(&mut self, value: &[u8]) {
        let Some(first) = value.first_chunk() else { return };
        let value = &value[..value.len().min(VALUE_BYTES.end)];
        let hash = self.short_hash(first);
        self.filter[hash as usize / 64] |= 1 << (hash % 64);
        self.lengths.entry(hash).or_default().insert(value.len());
        self.fingerprints.insert(self.fingerprint(value));
    }

    fn short_hash(&self, first: &[u8; VALUE_BYTES.start]) -> u32 {
        (u64::from_le_bytes(*first).wrapping_mul(self.multiplier) >> (u64::BITS - FILTER_BITS))
            as u32
    }

    fn fingerprint(&self, value: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&self.key, value).into()
    }
}

/// A setting's whole value if its name says that it is secret, and any random word in the line.
fn values_in(line: &[u8]) -> Vec<&[u8]> {
    let patterns = table::values();
    let setting = patterns.setting.regex().captures(line);
    let mut groups = setting.iter().flat_map(|groups| groups.iter().skip(1).flatten());
    let (name, value) = match (groups.next(), groups.next()) {
        (Some(name), Some(value)) => (name.as_bytes(), value.as_bytes()),
        _ => (&[][..], line),
    };
    let is_named = names::read(name).is_some_and(|name| values::is_worth_remembering(&name, value));
    if !is_named && patterns.public_setting.is_match(name) {
        return Vec::new();
    }
    let is_address = memchr::memmem::find(value, b"://").is_some();
    let words =
        value.split(|byte| !values::is_in_token(byte) || is_address && b"/=".contains(byte));
    let random = words.filter(|word| word.len() >= MIN_UNNAMED_BYTES && values::is_generated(word));
    random.chain(is_named.then_some(value)).collect()
}
