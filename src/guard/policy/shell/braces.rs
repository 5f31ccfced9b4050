//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::super::limits::{MAX_BRACE_WORDS, MAX_PATH_BYTES};
use super::words::Piece;

/// A longer sequence is cut short: the rest of it is more of the same.
const MAX_SEQUENCE: usize = 26;

#[derive(Clone, Copy)]
pub enum Atom<'w> {
    Bare(char),
    Other(&'w Piece),
}

pub fn atoms(pieces: &[Piece]) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            _ => atoms.push(Atom::Other(piece)),
        }
    }
    atoms
}

/// `None` if there are too many words, or `spend` refuses the work.
pub fn expand<'w>(
    word: Vec<Atom<'w>>,
    mut spend: impl FnMut(usize) -> bool,
) -> Option<Vec<Vec<Atom<'w>>>> {
    let (mut ahead, mut done) = (vec![word], Vec::new());
    while let Some(word) = ahead.pop() {
        let Some((start, end, choices)) = group(&word) else {
            done.push(word);
            continue;
        };
        let count = done.len() + ahead.len() + choices.len();
        if count > MAX_BRACE_WORDS
            || word.len() > MAX_PATH_BYTES
            || !spend(word.len() * choices.len())
        {
            return None;
        }
        let with = |choice: &Vec<_>| [&word[..start], choice, &word[end + 1..]].concat();
        ahead.extend(choices.iter().rev().map(with));
    }
    Some(done)
}

/// The first group to close: where its braces are, and what it stands for.
fn group<'w>(word: &[Atom<'w>]) -> Option<(usize, usize, Vec<Vec<Atom<'w>>>)> {
    let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
    for (at, atom) in word.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Bare('{'), _) => open.push((at, Vec::new())),
            (Atom::Bare(','), Some((_, commas))) => commas.push(at),
            (Atom::Bare('}'), Some(_)) => {
                let (start, commas) = open.pop()?;
                if !commas.is_empty() {
                    let edges = [&[start], &commas[..], &[at]].concat();
                    let choices = edges.windows(2).map(|edge| word[edge[0] + 1..edge[1]].to_vec());
                    return Some((start, at, choices.collect()));
                }
                if let Some(items) = sequence(&word[start + 1..at]) {
                    let choices = items.iter().map(|item| item.chars().map(Atom::Bare).collect());
                    return Some((start, at, choices.collect()));
                }
            }
            _ => {}
        }
    }
    None
}

fn sequence(inside: &[Atom]) -> Option<Vec<String>> {
    let text = inside.iter().take(48).map(|atom| match atom {
        Atom::Bare(c) => Some(*c),
        Atom::Other(_) => None,
    });
    let text: String = text.collect::<Option<_>>()?;
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    if let (Ok(a), Ok(b)) = (from.parse::<i64>(), to.parse::<i64>()) {
        let width = if from.starts_with('0') { from.len() } else { 0 };
        let numbers = (a.min(b)..=a.max(b)).take(MAX_SEQUENCE);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let letter = |end: &str| end.parse().ok().filter(char::is_ascii_alphabetic);
    let (a, b) = (letter(from)?, letter(to)?);
    Some((a.min(b)..=a.max(b)).map(String::from).collect())
}
