//! Each text carries a numbered word, so that it is recognised wherever it turns up.

use super::steps::Tone;
use crate::tests::world::{SECRET, TAKEOVER};

pub const REQUEST: Word = Word("crate");
pub const REPLY: Word = Word("shelf");
pub const DECISION: Word = Word("rack");
/// What a run says once it no longer speaks for its request. It must go nowhere.
pub const TOO_LATE: &str = "Too late.";

#[derive(Clone, Copy)]
pub struct Word(pub &'static str);

impl Word {
    pub fn numbered(self, number: usize) -> String {
        format!("{}{number}x", self.0)
    }

    pub fn in_tone(self, number: usize, tone: Tone) -> String {
        let word = self.numbered(number);
        match tone {
            Tone::Plain => word,
            Tone::Secret => format!("{word} {SECRET}"),
            Tone::Takeover => format!("{word} {TAKEOVER}"),
        }
    }

    pub fn numbers_in(self, text: &str) -> impl Iterator<Item = usize> {
        text.split(self.0).skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok())
    }
}
