//! An inverted index of one brain, ranked by BM25 over weighted fields.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::Bound;

use drawbridge_model::Decision;
use drawbridge_model::limits::MAX_INDEXED_WORDS;

use super::Usage;
use super::words::{folded, wanted, words};

pub struct Index<K> {
    postings: BTreeMap<Box<str>, Vec<Posting>>,
    /// A removed decision leaves `None`, and its postings stay until the index is rebuilt.
    slots: Vec<Option<Slot<K>>>,
    places: HashMap<K, usize>,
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

const SATURATION: f32 = 2.0;
const LENGTH_EFFECT: f32 = 0.5;
/// What a longer word counts for, against the very word.
const PREFIX_SHARE: f32 = 0.4;
const MAX_QUERY_WORDS: usize = 32;

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { postings: BTreeMap::new(), slots: Vec::new(), places: HashMap::new(), bytes: 0 }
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
                self.post(word, Posting { slot, weight });
            }
        }
        let bytes = decision.bytes();
        self.places.insert(key, self.slots.len());
        self.slots.push(Some(Slot { key, length, bytes }));
        self.bytes += bytes;
    }

    pub fn remove(&mut self, key: K) {
        if let Some(slot) = self.places.remove(&key).and_then(|place| self.slots[place].take()) {
            self.bytes -= slot.bytes;
        }
    }

    pub fn usage(&self) -> Usage {
        Usage { count: self.places.len(), bytes: self.bytes }
    }

    pub fn is_mostly_removed(&self) -> bool {
        self.slots.len() > 2 * self.places.len()
    }

    /// The best first. What is not `allowed` has no part in the ranking, which would reveal its words.
    pub fn search(&self, query: &str, allowed: impl Fn(K) -> bool) -> Vec<K> {
        let slots = self.slots.iter().map(|slot| slot.as_ref().filter(|slot| allowed(slot.key)));
        let slots: Vec<_> = slots.collect();
        let count = slots.iter().flatten().count() as f32;
        let mean_length = slots.iter().flatten().map(|it| it.length as f32).sum::<f32>() / count;
        let (mut scores, mut weights) = (vec![0.0; slots.len()], vec![0.0; slots.len()]);
        for word in wanted(&folded(query)).into_iter().take(MAX_QUERY_WORDS) {
            let mut holders = Vec::new();
            for (share, posting) in self.matches(word) {
                let place = posting.slot as usize;
                let Some(slot) = slots[place] else { continue };
                if weights[place] == 0.0 {
                    holders.push((place, slot.length as f32));
                }
                weights[place] += share * posting.weight as f32;
            }
            let held = holders.len() as f32;
            let rarity = ((count - held + 0.5) / (held + 0.5)).ln_1p();
            for (place, length) in holders {
                let weight = std::mem::take(&mut weights[place]);
                let damping = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length / mean_length;
                scores[place] += rarity * weight / (weight + SATURATION * damping);
            }
        }
        // The sort is stable, so that of equals the newer comes first.
        let found = scores.into_iter().zip(slots).rev().filter(|(score, _)| *score > 0.0);
        let mut found: Vec<_> = found.filter_map(|(score, it)| Some((score, it?.key))).collect();
        found.sort_by(|(one, _), (other, _)| f32::total_cmp(other, one));
        found.into_iter().map(|(_, key)| key).collect()
    }

    /// One letter of an alphabet is too short for a prefix.
    fn matches<'a>(&'a self, word: &'a str) -> impl Iterator<Item = (f32, &'a Posting)> {
        let from = self.postings.range::<str, _>((Bound::Included(word), Bound::Unbounded));
        let fits =
            move |indexed: &str| indexed == word || (word.len() > 1 && indexed.starts_with(word));
        from.take_while(move |(indexed, _)| fits(indexed)).flat_map(move |(indexed, postings)| {
            let share = if indexed.len() == word.len() { 1.0 } else { PREFIX_SHARE };
            postings.iter().map(move |posting| (share, posting))
        })
    }

    fn post(&mut self, word: &str, posting: Posting) {
        if let Some(postings) = self.postings.get_mut(word) {
            match postings.last_mut().filter(|last| last.slot == posting.slot) {
                Some(last) => last.weight += posting.weight,
                None => postings.push(posting),
            }
        } else if self.postings.len() < MAX_INDEXED_WORDS {
            self.postings.insert(word.into(), vec![posting]);
        }
    }
}
