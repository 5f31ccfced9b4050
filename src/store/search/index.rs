//! An inverted index of one brain, ranked by BM25 over weighted fields.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::Bound;

use drawbridge_model::Decision;
use drawbridge_model::limits::MAX_INDEXED_WORDS;

use super::Usage;
use super::words::{folded, query_words, stem, words};

pub struct Index<K> {
    postings: BTreeMap<Box<str>, Vec<Posting>>,
    /// For each stem, the indexed words that have it and differ from it.
    inflections: HashMap<Box<str>, Vec<Box<str>>>,
    /// One slot for each decision that was added. A removed decision leaves `None`, and its
    /// postings stay until the index is rebuilt.
    slots: Vec<Option<Slot<K>>>,
    slot_of: HashMap<K, usize>,
    bytes: usize,
}

struct Posting {
    slot: u32,
    weight: u32,
}

struct Slot<K> {
    key: K,
    length: u32,
    bytes: usize,
}

const BM25_K1: f32 = 2.0;
const BM25_B: f32 = 0.5;
/// The weight of a prefix match, relative to an exact match.
const PREFIX_WEIGHT: f32 = 0.4;
/// The weight of a match with another form of the same word, relative to an exact match.
const STEM_WEIGHT: f32 = 0.7;
const MAX_QUERY_WORDS: usize = 32;

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self {
            postings: BTreeMap::new(),
            inflections: HashMap::new(),
            slots: Vec::new(),
            slot_of: HashMap::new(),
            bytes: 0,
        }
    }
}

impl<K: Copy + Eq + Hash> Index<K> {
    pub fn add(&mut self, key: K, decision: &Decision) {
        self.remove(key);
        let Decision { title, decision: what, why, alternatives, sources, tags } = decision;
        let rest = [why].into_iter().chain(alternatives).chain(sources).map(|text| (text, 1));
        let fields = [title].into_iter().chain(tags).map(|text| (text, 4)).chain([(what, 2)]);
        let (slot, mut length) = (self.slots.len() as u32, 0);
        for (text, weight) in fields.chain(rest) {
            for word in words(&folded(text.as_str())) {
                length += weight;
                self.add_posting(word, Posting { slot, weight });
            }
        }
        let bytes = decision.bytes();
        self.slot_of.insert(key, self.slots.len());
        self.slots.push(Some(Slot { key, length, bytes }));
        self.bytes += bytes;
    }

    pub fn remove(&mut self, key: K) {
        if let Some(slot) =
            self.slot_of.remove(&key).and_then(|slot_index| self.slots[slot_index].take())
        {
            self.bytes -= slot.bytes;
        }
    }

    pub fn usage(&self) -> Usage {
        Usage { count: self.slot_of.len(), bytes: self.bytes }
    }

    pub fn is_mostly_removed(&self) -> bool {
        self.slots.len() > 2 * self.slot_of.len()
    }

    /// Returns the best matches first. Decisions that are not `allowed` do not affect the ranking,
    /// which would otherwise reveal their words.
    pub fn search(&self, query: &str, allowed: impl Fn(K) -> bool) -> Vec<K> {
        let slots = self.slots.iter().map(|slot| slot.as_ref().filter(|slot| allowed(slot.key)));
        let slots: Vec<_> = slots.collect();
        let count = slots.iter().flatten().count() as f32;
        let mean_length =
            slots.iter().flatten().map(|slot| slot.length as f32).sum::<f32>() / count;
        let (mut scores, mut weights) = (vec![0.0; slots.len()], vec![0.0; slots.len()]);
        for word in query_words(&folded(query)).into_iter().take(MAX_QUERY_WORDS) {
            let mut matching = Vec::new();
            for (share, posting) in self.matches(word) {
                let slot_index = posting.slot as usize;
                let Some(slot) = slots[slot_index] else { continue };
                if weights[slot_index] == 0.0 {
                    matching.push((slot_index, slot.length as f32));
                }
                weights[slot_index] += share * posting.weight as f32;
            }
            let matching_count = matching.len() as f32;
            let idf = ((count - matching_count + 0.5) / (matching_count + 0.5)).ln_1p();
            for (slot_index, length) in matching {
                let weight = std::mem::take(&mut weights[slot_index]);
                let damping = 1.0 - BM25_B + BM25_B * length / mean_length;
                scores[slot_index] += idf * weight / (weight + BM25_K1 * damping);
            }
        }
        // The sort is stable, so the newer of two equal matches comes first.
        let found = scores.into_iter().zip(slots).rev().filter(|(score, _)| *score > 0.0);
        let mut found: Vec<_> =
            found.filter_map(|(score, slot)| Some((score, slot?.key))).collect();
        found.sort_by(|(one, _), (other, _)| f32::total_cmp(other, one));
        found.into_iter().map(|(_, key)| key).collect()
    }

    /// The postings of a word, of its other forms and of the words that start with it, each with
    /// the weight of that kind of match. A single ASCII letter is too short to match as a prefix.
    fn matches<'a>(&'a self, word: &'a str) -> impl Iterator<Item = (f32, &'a Posting)> {
        let own_stem = stem(word);
        let is_prefix_of = move |indexed: &str| word.len() > 1 && indexed.starts_with(word);
        let inflected = self.inflections.get(&*own_stem).into_iter().flatten().map(|form| &**form);
        let forms: Vec<_> = inflected.chain([&*own_stem]).filter(|&form| form != word).collect();
        let forms = forms.into_iter().filter_map(|form| self.postings.get_key_value(form));
        let mut found: BTreeMap<_, _> =
            forms.map(|(form, postings)| (&**form, (STEM_WEIGHT, postings))).collect();
        let from = self.postings.range::<str, _>((Bound::Included(word), Bound::Unbounded));
        for (indexed, postings) in
            from.take_while(|(indexed, _)| &***indexed == word || is_prefix_of(indexed))
        {
            let share = if indexed.len() == word.len() { 1.0 } else { PREFIX_WEIGHT };
            found.entry(indexed).or_insert((share, postings));
        }
        found
            .into_values()
            .flat_map(|(share, postings)| postings.iter().map(move |posting| (share, posting)))
    }

    fn add_posting(&mut self, word: &str, posting: Posting) {
        if let Some(postings) = self.postings.get_mut(word) {
            match postings.last_mut().filter(|last| last.slot == posting.slot) {
                Some(last) => last.weight += posting.weight,
                None => postings.push(posting),
            }
        } else if self.postings.len() < MAX_INDEXED_WORDS {
            self.postings.insert(word.into(), vec![posting]);
            let own_stem = stem(word);
            if own_stem != word {
                self.inflections.entry(own_stem.into()).or_default().push(word.into());
            }
        }
    }
}
