//! A cleared item as an agent is given it, cut to fit one tool result.

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_files::{Renamed, SavedFiles};
use drawbridge_model::wire::Message;
use drawbridge_model::{Digest, ListingEntry, RecordedDecision, Sources, Text};
use serde::Serialize;

use super::RequestView;
use super::task::Context;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Untrusted {
    Question { question: String },
    Answer { answer: String, sources: Sources },
    FileRequest { path: Text, reason: Option<Text> },
    Listing { files: Vec<ListedFile> },
    Files { note: Option<Text>, renamed: Vec<Renamed> },
    Task { task: String },
    TaskReply { task: Option<Text>, reply: String },
    TaskNotes { notes: Vec<Text> },
    TaskQuestion { notes: Vec<Text>, question: String },
    TaskResult { notes: Vec<Text>, summary: Option<String> },
    Decisions { decisions: Vec<RecordedDecision> },
    Denial { note: Text },
}

#[derive(Clone, Debug, Serialize)]
pub struct ListedFile {
    path: Text,
    is_folder: bool,
    size: Option<u64>,
    modified: String,
}

/// Where received files are. This computer chose the path, though from the sender's name for them.
#[derive(Clone, Debug, Serialize)]
pub struct Arrival {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<Digest>,
    /// Lists every rename, when there are too many for the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    renames_file: Option<String>,
}

/// The bytes of one result that are left, and how many were taken.
pub struct Room {
    budget: usize,
    pub used: usize,
}

impl RequestView {
    pub(super) fn hand_over(
        &mut self,
        cleared: Option<Cleared<ToAgent>>,
        (landed, Context { notes, task }): (Option<&SavedFiles>, Context),
        offset: usize,
        room: &mut Room,
    ) {
        let Some(message) = cleared.map(|cleared| cleared.into_item().message) else {
            self.untrusted_from_other_agent =
                (!notes.is_empty()).then_some(Untrusted::TaskNotes { notes });
            return;
        };
        self.add_receipt(&message, room);
        let mut text_from = |text: &Text, room: &mut Room| {
            let (part, next) = room.take_from(text.as_str().chars(), offset, |&it| width(it));
            self.next_offset = next;
            String::from_iter(part)
        };
        self.untrusted_from_other_agent = match (message, landed) {
            (Message::Task { text, .. }, _) => {
                Some(Untrusted::Task { task: text_from(&text, room) })
            }
            (Message::TaskReply { text, .. }, _) => {
                Some(Untrusted::TaskReply { task, reply: text_from(&text, room) })
            }
            (Message::TaskQuestion { text, .. }, _) => {
                Some(Untrusted::TaskQuestion { notes, question: text_from(&text, room) })
            }
            (Message::TaskResult { summary, .. }, _) => Some(Untrusted::TaskResult {
                notes,
                summary: summary.map(|it| text_from(&it, room)),
            }),
            (Message::Question { text, .. }, _) => {
                Some(Untrusted::Question { question: text_from(&text, room) })
            }
            (Message::Answer { text, sources, .. }, _) => {
                room.used += json_width(&sources);
                Some(Untrusted::Answer { answer: text_from(&text, room), sources })
            }
            (Message::FileRequest { path, reason, .. }, _) => {
                room.used += json_width(&(&path, &reason));
                Some(Untrusted::FileRequest { path, reason })
            }
            (Message::BrainResults { decisions, .. }, _) => {
                let (decisions, next) = room.page(decisions, offset);
                self.next_offset = next;
                Some(Untrusted::Decisions { decisions })
            }
            (Message::Progress { note: Some(note), .. }, _) => {
                room.used += json_width(&note);
                Some(Untrusted::Denial { note })
            }
            (Message::Listing { listing, .. }, _) => {
                // Offsets count from the start of the whole listing, of which this is one page.
                let (first, next_page) = (listing.offset, listing.next_offset());
                let entries = listing.entries.into_iter().map(Into::into);
                let (files, next) = room.page(entries, offset.saturating_sub(first));
                self.ends_a_page = next.is_none() && next_page.is_some();
                let next_page = next_page.filter(|&next_page| next_page > offset);
                self.next_offset = next.map(|next| first + next).or(next_page);
                Some(Untrusted::Listing { files })
            }
            (Message::Files { note, .. } | Message::Offer { note, .. }, Some(landed)) => {
                let SavedFiles { path, sha256, renamed, renames_file, .. } = landed.clone();
                self.arrival = Some(Arrival { path, sha256, renames_file });
                room.used += json_width(&(&self.arrival, &note));
                let (renamed, next) = room.page(renamed, offset);
                self.next_offset = next;
                (note.is_some() || !renamed.is_empty())
                    .then_some(Untrusted::Files { note, renamed })
            }
            _ => None,
        };
    }
}

impl From<ListingEntry> for ListedFile {
    fn from(ListingEntry { path, size, modified }: ListingEntry) -> Self {
        Self { path, is_folder: size.is_none(), size, modified: modified.to_string() }
    }
}

impl Room {
    pub fn of(budget: usize) -> Self {
        Self { budget, used: 0 }
    }

    /// As many items from `offset` on as fit, and the offset of the rest.
    pub fn page<T: Serialize>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        offset: usize,
    ) -> (Vec<T>, Option<usize>) {
        self.take_from(items, offset, json_width)
    }

    fn take_from<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        offset: usize,
        width: impl Fn(&T) -> usize,
    ) -> (Vec<T>, Option<usize>) {
        let mut taken = Vec::new();
        for (index, item) in items.into_iter().enumerate().skip(offset) {
            let used = self.used + width(&item);
            if used > self.budget {
                return (taken, Some(index));
            }
            self.used = used;
            taken.push(item);
        }
        (taken, None)
    }
}

/// The bytes of a result that a value and its comma take. A result holds it twice: as JSON, and as
/// the text of that JSON, which is escaped again.
pub(super) fn json_width(value: &impl Serialize) -> usize {
    let json = serde_json::to_string(value).expect("views serialise");
    2 * (json.len() + 1) + json.matches(['"', '\\']).count()
}

/// The same for one character of a text.
fn width(character: char) -> usize {
    match character {
        '"' | '\\' => 2 + 4,
        '\n' | '\r' | '\t' => 2 + 3,
        '\0'..' ' => 6 + 7,
        _ => 2 * character.len_utf8(),
    }
}
