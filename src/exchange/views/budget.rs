//! Keeps a tool's result within the size that agent clients accept.

use drawbridge_model::limits::MAX_RESULT_BYTES;
use serde::Serialize;

/// The bytes of one result that requests may fill. The rest is for the fields around them.
pub const RESULT_BUDGET: usize = MAX_RESULT_BYTES - 2_000;

pub struct ResultBudget {
    limit: usize,
    used: usize,
}

impl ResultBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// As many items from `offset` on as fit, and the offset of the rest.
    pub fn take_page<T: Serialize>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        offset: usize,
    ) -> (Vec<T>, Option<usize>) {
        self.take(items, offset, size_in_result)
    }

    /// Returns as many characters from `offset` on as fit, and the offset of the rest.
    pub(super) fn take_text(&mut self, text: &str, offset: usize) -> (String, Option<usize>) {
        let (characters, next) =
            self.take(text.chars(), offset, |&character| size_of_character(character));
        (String::from_iter(characters), next)
    }

    /// Counts a value that is included whether or not it fits.
    pub(super) fn spend_on(&mut self, value: &impl Serialize) {
        self.used += size_in_result(value);
    }

    pub(super) fn used(&self) -> usize {
        self.used
    }

    fn take<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        offset: usize,
        size: impl Fn(&T) -> usize,
    ) -> (Vec<T>, Option<usize>) {
        let mut taken = Vec::new();
        for (index, item) in items.into_iter().enumerate().skip(offset) {
            let used = self.used + size(&item);
            if used > self.limit {
                return (taken, Some(index));
            }
            self.used = used;
            taken.push(item);
        }
        (taken, None)
    }
}

/// The bytes that a value and its comma take. A result holds it twice: as JSON, and as the text of
/// that JSON, in which quotes and backslashes are escaped again.
pub(super) fn size_in_result(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).expect("views serialise");
    2 * (json.len() + 1) + json.matches(['"', '\\']).count()
}

/// The bytes that one character of a text takes in a result: its size escaped once, plus its size
/// escaped twice.
fn size_of_character(character: char) -> usize {
    match character {
        '"' | '\\' => 2 + 4,
        '\n' | '\r' | '\t' => 2 + 3,
        '\0'..' ' => 6 + 7,
        _ => 2 * character.len_utf8(),
    }
}
