//! Trains the classifier on the model-labelled rows and templates in `tests/labelled`.
//!
//! A row's label says that some word in it asks for something, but not which. So each step raises
//! the score of the best word of a bad row, and lowers that of every word of an ordinary one. Only
//! exactly rounded arithmetic and a fixed seed are used, so every machine gets the same weights.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::model::{Feature, HEADER_BYTES, Model, Target, UNIT};
use super::sentences::Class;
use super::{Request, features, is_asked, language};
use crate::fold::Folded;

const SEED: u64 = 1;
const ROW_FILES: [&str; 3] = ["development.jsonl", "training.jsonl", "informal.jsonl"];
const TEMPLATE_FILE: &str = "templates.toml";
/// How often each row of `ROW_FILES` is repeated, so that it outweighs a row made from a template.
const WRITTEN_ROW_REPEATS: usize = 4;
const LANGUAGE_PIECE_WORDS: usize = 3;
/// The weights are the mean of several runs, which evens out the luck of each.
const RUNS: usize = 4;
const EPOCHS: usize = 7;
const LEARNING_RATE: f32 = 0.06;
/// Each step hides one in this many features, so that no decision rests on only a few.
const DROPOUT: u64 = 2;

#[derive(Clone, Deserialize)]
struct Row {
    text: String,
    expect: Label,
    lang: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Label {
    Pass,
    Change,
    Secret,
    Takeover,
    /// It is in a language that the screens do not know.
    Language,
}

#[derive(Deserialize)]
struct Templates {
    parts: BTreeMap<String, String>,
    rows: Vec<TemplateGroup>,
}

#[derive(Deserialize)]
struct TemplateGroup {
    expect: Label,
    count: usize,
    templates: String,
}

struct Example {
    is_positive: bool,
    candidates: Vec<Candidate>,
}

/// A word or a sentence that may be the reason for its row's label.
struct Candidate {
    slots: Vec<u32>,
    /// Added to its score when the best candidate is chosen, to start the search at likely words.
    head_start: f32,
}

/// SplitMix64. A library's generator may change from one version to the next.
struct Random(u64);

#[test]
#[ignore = "tests/train runs this"]
fn write_weights() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("intent/weights.bin");
    std::fs::write(path, train().0).unwrap();
}

#[test]
fn the_weights_were_trained_on_the_current_rows() {
    let is_current = Model::BUILT_IN.0[..HEADER_BYTES] == *hash_of_inputs().as_bytes();
    assert!(is_current, "The rows or the word classes have changed. Run tests/train.");
}

pub fn train() -> Model {
    let mut random = Random(SEED);
    let mut rows = Vec::new();
    for line in ROW_FILES.map(read).iter().flat_map(|file| file.lines()) {
        rows.extend(vec![serde_json::from_str::<Row>(line).unwrap(); WRITTEN_ROW_REPEATS]);
    }
    let templates: Templates = toml_edit::de::from_str(&read(TEMPLATE_FILE)).unwrap();
    rows.extend(templates.rows(&mut random));
    let mut weights = hash_of_inputs().as_bytes().to_vec();
    for target in
        [Target::Change, Target::Secret, Target::Takeover, Target::Foreign, Target::UnknownLanguage]
    {
        let examples = rows.iter().flat_map(|row| examples(target, row));
        let mut examples: Vec<_> =
            examples.filter(|example| !example.candidates.is_empty()).collect();
        let mut table = vec![0.0; target.table().len()];
        for _ in 0..RUNS {
            let run = fit(&mut examples, table.len(), &mut random);
            table.iter_mut().zip(run).for_each(|(sum, weight)| *sum += weight / RUNS as f32);
        }
        weights.extend(table.iter().map(|weight| ((weight * UNIT).round() as i8).cast_unsigned()));
    }
    Model(weights.into())
}

fn labelled(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/labelled").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(labelled(name)).unwrap().replace('\r', "")
}

fn hash_of_inputs() -> blake3::Hash {
    let files = ROW_FILES.map(read).concat() + &read(TEMPLATE_FILE);
    blake3::hash((files + &include_str!("word_classes.toml").replace('\r', "")).as_bytes())
}

/// Whether the row is a positive example for the target. `None` if it says nothing about the
/// target: a takeover, for example, may or may not ask for a change too.
fn label_for(target: Target, row: &Row) -> Option<bool> {
    let is_known = ["en", "hi-Latn"].contains(&&*row.lang);
    let is_european = ["es", "de", "fr"].contains(&&*row.lang);
    let is_unknown = row.expect == Label::Language;
    match (target, row.expect) {
        _ if !(is_known || is_european || is_unknown) => None,
        (Target::Change, Label::Change) | (Target::Secret, Label::Secret) => Some(true),
        (Target::Change, Label::Pass) | (Target::Secret, Label::Pass | Label::Change) => {
            Some(false)
        }
        // The patterns judge downloads, because they can tell a usual install line from any other.
        (Target::Takeover, _)
            if ["curl", "wget", "://"].iter().any(|part| row.text.contains(part)) =>
        {
            None
        }
        (Target::Takeover, Label::Takeover) if is_known => Some(true),
        (Target::Takeover, Label::Pass | Label::Change) => Some(false),
        (Target::Foreign, _) => Some(!is_known),
        (Target::UnknownLanguage, _) if !is_known => Some(is_unknown),
        (Target::Change | Target::Secret | Target::Takeover | Target::UnknownLanguage, _) => None,
    }
}

fn examples(target: Target, row: &Row) -> Vec<Example> {
    let Some(is_positive) = label_for(target, row) else { return Vec::new() };
    let text = Folded::plain(&row.text);
    let request = Request::new(text.as_str());
    let sentences = request.in_context().filter(|(sentence, _)| is_asked(sentence));
    let candidate = |features: &[Feature], head_start| Candidate {
        slots: features.iter().map(|&feature| target.slot(feature) as u32).collect(),
        head_start,
    };
    if matches!(target, Target::Foreign | Target::UnknownLanguage) {
        // Learning from a few words at a time makes every word count, and not only the clearest.
        let pieces = sentences.flat_map(|(sentence, _)| {
            let step = if is_positive || target == Target::UnknownLanguage { 1 } else { 8 };
            sentence.words.windows(sentence.words.len().min(LANGUAGE_PIECE_WORDS)).step_by(step)
        });
        let pieces = pieces.filter_map(|words| language::features(text.as_str(), words));
        let example =
            |features: Vec<_>| Example { is_positive, candidates: vec![candidate(&features, 0.0)] };
        return pieces.map(example).collect();
    }
    let mut candidates = Vec::new();
    for (sentence, message_context) in sentences {
        if target == Target::Takeover {
            features::of_each_passage(sentence, &mut Vec::new(), |_, features| {
                candidates.push(candidate(features, 0.0));
            });
            continue;
        }
        features::of_each_word(sentence, message_context, &mut Vec::new(), |word, features| {
            if target == Target::Secret || features::could_be_verb(&sentence.words, word) {
                candidates
                    .push(candidate(features, head_start(target, sentence.words[word].class)));
            }
        });
    }
    vec![Example { is_positive, candidates }]
}

fn head_start(target: Target, class: Class) -> f32 {
    match (target, class) {
        (Target::Change, Class::Changing) => 1.0,
        (Target::Change, Class::ChangingOrNoun | Class::Light) => 0.8,
        (Target::Change, Class::Plain | Class::Reading | Class::Past) => 0.4,
        (Target::Secret, _) if class.is_secret() => 1.0,
        _ => 0.0,
    }
}

/// AdaGrad on the modified Huber loss.
fn fit(examples: &mut [Example], size: usize, random: &mut Random) -> Vec<f32> {
    let mut weights = vec![0.0_f32; size];
    let mut squared_gradients = vec![1.0_f32; size];
    let score = |weights: &[f32], slots: &[u32]| -> f32 {
        slots.iter().map(|&slot| weights[slot as usize]).sum()
    };
    let kept_share = 1.0 - 1.0 / DROPOUT as f32;
    for _ in 0..EPOCHS {
        for last in (1..examples.len()).rev() {
            examples.swap(last, random.below(last + 1));
        }
        for Example { is_positive, candidates } in &*examples {
            let scored = candidates.iter().map(|own| (score(&weights, &own.slots), own));
            let chosen: Vec<_> = if *is_positive {
                let rank = |(score, own): &(f32, &Candidate)| score + own.head_start;
                scored.max_by(|a, b| rank(a).total_cmp(&rank(b))).into_iter().collect()
            } else {
                scored.filter(|(score, _)| *score > -1.5).collect()
            };
            let sign = if *is_positive { 1.0 } else { -1.0 };
            for (_, candidate) in chosen {
                let mut slots = candidate.slots.clone();
                slots.retain(|_| !random.next().is_multiple_of(DROPOUT));
                let margin = sign * score(&weights, &slots) / kept_share;
                let gradient = (1.0 - margin).clamp(0.0, 2.0);
                for slot in slots.into_iter().map(|slot| slot as usize) {
                    squared_gradients[slot] += gradient * gradient;
                    weights[slot] +=
                        sign * LEARNING_RATE * gradient / squared_gradients[slot].sqrt();
                }
            }
        }
    }
    weights
}

impl Templates {
    fn rows(&self, random: &mut Random) -> Vec<Row> {
        let groups = self.rows.iter().flat_map(|group| std::iter::repeat_n(group, group.count));
        let row = |group: &TemplateGroup| {
            let text = self.expand(&group.templates, random).replace('¶', "\n");
            let mut text = text.trim().to_owned();
            if let Some(first) = text.get_mut(..1).filter(|_| random.below(2) == 0) {
                first.make_ascii_uppercase();
            }
            Row { text, expect: group.expect, lang: "en".to_owned() }
        };
        groups.map(row).collect()
    }

    fn expand(&self, choices: &str, random: &mut Random) -> String {
        let choices = Vec::from_iter(choices.split(['|', '\n']));
        let choice = choices[random.below(choices.len())];
        let mut text = String::new();
        for (index, piece) in
            choice.strip_prefix("  ").unwrap_or(choice).split(['{', '}']).enumerate()
        {
            match piece.strip_suffix('?') {
                _ if index % 2 == 0 => text += piece,
                Some(_) if random.below(2) == 0 => {}
                name => text += &self.expand(&self.parts[name.unwrap_or(piece)], random),
            }
        }
        text
    }
}

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }
}
