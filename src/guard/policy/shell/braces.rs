//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::super::limits::{MAX_BRACE_WORDS, MAX_PATH_BYTES};
use super::words::WordPart;

/// A longer sequence is cut short, because its other items would be judged in the same way.
const MAX_SEQUENCE: usize = 26;

/// One unquoted character of a word, or a whole part of any other kind.
#[derive(Clone, Copy)]
pub enum Atom<'w> {
    Bare(char),
    Other(&'w WordPart),
}

pub fn atoms(parts: &[WordPart]) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    for part in parts {
        match part {
            WordPart::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            _ => atoms.push(Atom::Other(part)),
        }
    }
    atoms
}

/// The words that a word's braces expand to. `None` if there are too many words, or `spend` refuses
/// the work.
pub fn expand<'w>(
    word: Vec<Atom<'w>>,
    mut spend: impl FnMut(usize) -> bool,
) -> Option<Vec<Vec<Atom<'w>>>> {
    let mut pending = vec![word];
    let mut done = Vec::new();
    while let Some(word) = pending.pop() {
        let Some((start, end, choices)) = group(&word) else {
            done.push(word);
            continue;
        };
        let count = done.len() + pending.len() + choices.len();
        if count > MAX_BRACE_WORDS
            || word.len() > MAX_PATH_BYTES
            || !spend(word.len() * choices.len())
        {
            return None;
        }
        let with = |choice: &Vec<_>| [&word[..start], choice, &word[end + 1..]].concat();
        pending.extend(choices.iter().rev().map(with));
    }
    Some(done)
}

/// Finds the first brace group that closes. Returns the positions of its braces, and its
/// alternatives.
fn group<'w>(word: &[Atom<'w>]) -> Option<(usize, usize, Vec<Vec<Atom<'w>>>)> {
    let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
    for (index, atom) in word.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Bare('{'), _) => open.push((index, Vec::new())),
            (Atom::Bare(','), Some((_, commas))) => commas.push(index),
            (Atom::Bare('}'), Some(_)) => {
                let (start, commas) = open.pop()?;
                if !commas.is_empty() {
                    let edges = [&[start], &commas[..], &[index]].concat();
                    let choices = edges.windows(2).map(|edge| word[edge[0] + 1..edge[1]].to_vec());
                    return Some((start, index, choices.collect()));
                }
                if let Some(items) = sequence(&word[start + 1..index]) {
                    let choices = items.iter().map(|item| item.chars().map(Atom::Bare).collect());
                    return Some((start, index, choices.collect()));
                }
            }
            _ => {}
        }
    }
    None
}

fn sequence(inside: &[Atom]) -> Option<Vec<String>> {
    let text = inside.iter().take(48).map(|atom| match atom {
        Atom::Bare(character) => Some(*character),
        Atom::Other(_) => None,
    });
    let text: String = text.collect::<Option<_>>()?;
    let mut ends = text.split("..");
    let from = ends.next()?;
    let to = ends.next()?;
    if let (Ok(a), Ok(b)) = (from.parse::<i64>(), to.parse::<i64>()) {
        let width = if from.starts_with('0') { from.len() } else { 0 };
        let numbers = (a.min(b)..=a.max(b)).take(MAX_SEQUENCE);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let letter = |end: &str| end.parse().ok().filter(char::is_ascii_alphabetic);
    let a = letter(from)?;
    let b = letter(to)?;
    Some((a.min(b)..=a.max(b)).map(String::from).collect())
}
