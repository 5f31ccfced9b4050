//! History as the signed-in person sees and searches it.

use std::cell::LazyCell;

use drawbridge_checkpoint::TaskPatch;
use drawbridge_model::limits::MAX_QUERY_BYTES;
use drawbridge_model::{
    Name, Problem, RecordedDecision, RequestId, RequestState, Sources, TaskReceipt, Text, Timestamp,
};
use drawbridge_screen::Flag;
use drawbridge_store::ReadLimit;
use drawbridge_store::search::folded;
use serde::{Deserialize, Serialize};

use super::Exchange;
use super::files_view::FilesView;
use super::history::Bookmark;
use super::request::{Direction, Kind, Request};
use super::task::RemarkKind;
use super::waking::RunView;

const HISTORY_PAGE: usize = 30;
/// About a millisecond's work.
const READ_AT_ONCE: ReadLimit = ReadLimit { records: 256, bytes: 512 * 1024 };
const PREVIEW_CHARS: usize = 160;

/// A request matches if it holds every word, and was with the computer of that name.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HistoryFilter {
    pub q: String,
    pub peer: String,
}

#[derive(Serialize)]
pub struct HistoryPage {
    pub items: Vec<HistoryRow>,
    pub next_offset: Option<usize>,
    /// Where the search goes on, until the page is full or History ends.
    #[serde(skip)]
    unread: Option<Bookmark>,
}

#[derive(Serialize)]
pub struct HistoryRow {
    id: RequestId,
    kind: Kind,
    direction: Direction,
    peer: Name,
    state: RequestState,
    message: String,
    created: Timestamp,
    updated: Timestamp,
    preview: Option<String>,
    flagged: bool,
    open: bool,
}

#[derive(Serialize)]
pub struct HistoryDetail {
    #[serde(flatten)]
    row: HistoryRow,
    question: Option<Text>,
    answer: Option<Text>,
    sources: Sources,
    flags: Vec<Flag>,
    #[serde(flatten)]
    about_files: FilesView,
    about_task: Option<RequestId>,
    thread: Vec<RemarkView>,
    runs: Vec<RunView>,
    receipt: Option<TaskReceipt>,
    patch: Option<TaskPatch>,
    warning: Option<String>,
    /// For a search of a brain.
    decisions: Option<Vec<RecordedDecision>>,
    denial_note: Option<Text>,
}

#[derive(Serialize)]
struct RemarkView {
    at: Timestamp,
    kind: RemarkKind,
    text: Text,
}

/// Rules out most stored requests without parsing them, which is most of a search's cost.
struct Sieve(Vec<String>);

impl Sieve {
    /// Of the words that JSON would spell as they are.
    fn of(words: &str, peer: &str) -> Self {
        let is_escaped = |character: char| matches!(character, '"' | '\\' | ..' ');
        let words = words.split_whitespace().chain([peer.trim()]);
        let plain = words.filter(|word| !word.is_empty() && !word.contains(is_escaped));
        Self(plain.map(folded).collect())
    }

    fn passes(&self, json: &[u8]) -> bool {
        let text = LazyCell::new(|| folded(&String::from_utf8_lossy(json)));
        // The names in a folder are stored apart from its request.
        self.0.iter().all(|word| text.contains(word)) || text.contains(r#""is_folder":true"#)
    }
}

impl HistoryPage {
    pub fn at(offset: usize) -> Self {
        Self { items: Vec::new(), next_offset: None, unread: Some(Bookmark::at(offset)) }
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_none()
    }
}

impl Exchange {
    /// Reads only a few more requests, so that a long search holds up nothing else.
    pub fn fill_history(
        &self,
        mut page: HistoryPage,
        filter: &HistoryFilter,
    ) -> Result<HistoryPage, Problem> {
        if filter.q.len() > MAX_QUERY_BYTES {
            return Err(Problem::BadQuery);
        }
        let (Some(from), words) = (page.unread, folded(&filter.q)) else { return Ok(page) };
        let sieve = Sieve::of(&words, &filter.peer);
        let (requests, next) = self.requests_from(from, READ_AT_ONCE, |json| sieve.passes(json))?;
        page.unread = (!requests.is_empty()).then_some(next);
        for (index, request) in requests.iter().enumerate() {
            let Some(request) = request else { continue };
            if !(filter.peer.is_empty() || request.peer_name.matches(&filter.peer))
                || !request.holds(&words, || self.file_names_in(request))
            {
                continue;
            } else if page.items.len() == HISTORY_PAGE {
                (page.next_offset, page.unread) = (Some(from.offset + index), None);
                break;
            }
            page.items.push(self.history_row(request));
        }
        Ok(page)
    }

    pub fn history_detail(&self, id: RequestId) -> Result<HistoryDetail, Problem> {
        let request = self.find(id)?.ok_or(Problem::UnknownRequest)?;
        let (task, answer) = (request.task.as_deref(), request.answer.as_ref());
        let thread = task.into_iter().flat_map(|task| &task.thread);
        let thread =
            thread.map(|it| RemarkView { at: it.at, kind: it.kind, text: it.text.clone() });
        Ok(HistoryDetail {
            row: self.history_row(&request),
            question: request.question.clone(),
            answer: answer.map(|answer| answer.text.clone()),
            sources: answer.map(|answer| answer.sources.clone()).unwrap_or_default(),
            flags: request.flags.clone(),
            about_files: FilesView::of(&request, |_| Vec::new()),
            about_task: request.about,
            thread: thread.collect(),
            runs: self.run_views(&request),
            receipt: task.and_then(|task| task.receipt.clone()),
            patch: self.kept_patch(&request),
            warning: task.and_then(|task| task.warning.clone()),
            decisions: request.found.as_ref().map(|found| found.decisions.clone()),
            denial_note: request.denial_note.clone(),
        })
    }

    fn history_row(&self, request: &Request) -> HistoryRow {
        let about = request.file_name().or(request.what_was_asked().map(Text::as_str));
        HistoryRow {
            id: request.id,
            kind: request.kind,
            direction: request.direction,
            peer: request.peer_name.clone(),
            state: request.state(),
            message: self.sentence(request),
            created: request.created,
            updated: request.updated,
            preview: about.map(|text| text.trim().chars().take(PREVIEW_CHARS).collect()),
            flagged: !request.flags.is_empty(),
            open: request.is_open(),
        }
    }
}

impl Request {
    fn holds(&self, words: &str, file_names: impl FnOnce() -> String) -> bool {
        if words.trim().is_empty() {
            return true;
        }
        let answer =
            self.answer.iter().flat_map(|it| [&it.text].into_iter().chain(it.sources.iter()));
        let thread = self.task.iter().flat_map(|task| &task.thread).map(|remark| &remark.text);
        let found =
            self.found.iter().flat_map(|it| &it.decisions).flat_map(|it| it.content.texts());
        let said =
            self.question.iter().chain(answer).chain(thread).chain(found).chain(&self.denial_note);
        let about_files = self.asked().into_iter().chain(self.given()).flat_map(|it| it.texts());
        let names = self.file_name().into_iter().chain([self.peer_name.as_str()]);
        let texts: Vec<_> =
            said.map(Text::as_str).chain(about_files).chain(names).map(folded).collect();
        let file_names = LazyCell::new(file_names);
        let is_found =
            |word| texts.iter().any(|text| text.contains(word)) || file_names.contains(word);
        words.split_whitespace().all(is_found)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn the_sieve_passes_every_word_that_a_text_holds(
        text in "([a-cA-C \"\\\\/\n\u{1}éÉßİﬁ＂＼한글हिंदी]|e\u{301}){1,30}",
        start in 0..30usize,
        length in 1..8usize,
    ) {
        let words: String = folded(&text).chars().skip(start).take(length).collect();
        let json = serde_json::json!({ "peer_name": "Sam", "question": text }).to_string();
        assert!(Sieve::of(&words, " sAM").passes(json.as_bytes()));
        assert!(!Sieve::of(&format!("{words} zeppelin"), "").passes(json.as_bytes()));
    }
}
