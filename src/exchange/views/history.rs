//! History, as the signed-in person sees and searches it.

use std::cell::LazyCell;

use drawbridge_checkpoint::{Peer, TaskPatch};
use drawbridge_files::FilesOverview;
use drawbridge_model::limits::MAX_QUERY_BYTES;
use drawbridge_model::{
    Name, Problem, RecordedDecision, RequestId, RequestState, SourceCheck, Sources, TaskReceipt,
    Text, Timestamp,
};
use drawbridge_screen::Flag;
use drawbridge_store::ReadLimit;
use drawbridge_store::search::folded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::relay_change::RelayChange;
use crate::requests::archive::{Bookmark, HistoryItem};
use crate::requests::files::FilesView;
use crate::requests::request::Request;
use crate::requests::task::RemarkView;
use crate::requests::thread::TurnView;
use crate::requests::wording::Situation;
use crate::requests::{Direction, Kind, archive, attachments, files, thread};
use crate::runs::RunView;
use crate::views::PersonView;

const HISTORY_PAGE: usize = 30;
/// How much of History one step of a search reads, which takes about a millisecond.
const READ_AT_ONCE: ReadLimit = ReadLimit { records: 256, bytes: 512 * 1024 };
const PREVIEW_CHARS: usize = 160;

/// An item matches if it holds every word of `q`, and was with the computer named `peer`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HistoryFilter {
    pub q: String,
    pub peer: String,
}

#[derive(Serialize, JsonSchema)]
pub struct HistoryPage {
    pub items: Vec<HistoryRow>,
    pub next_offset: Option<usize>,
    /// Where the next step of the search starts. `None` once the page is full or History has ended.
    #[serde(skip)]
    search_from: Option<Bookmark>,
}

/// What every list says of an item.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    pub id: RequestId,
    pub kind: Kind,
    pub direction: Direction,
    pub peer: Name,
    pub state: RequestState,
    pub message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct HistoryRow {
    #[serde(flatten)]
    summary: Summary,
    created: Timestamp,
    updated: Timestamp,
    preview: Option<String>,
    flagged: bool,
    open: bool,
    is_follow_up: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct HistoryDetail {
    #[serde(flatten)]
    row: HistoryRow,
    #[serde(flatten)]
    details: HistoryDetails,
}

/// Each kind of request fills in its own part, and leaves the rest empty.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct HistoryDetails {
    pub question: Option<Text>,
    pub answer: Option<Text>,
    pub sources: Sources,
    pub source_checks: Vec<SourceCheck>,
    flags: Vec<Flag>,
    #[serde(flatten)]
    pub about_files: FilesView,
    about_task: Option<RequestId>,
    /// The name of the project that the request was about.
    project: Option<String>,
    base: Option<Text>,
    attachments: Vec<FilesOverview>,
    /// The requests before this one in its thread, oldest first.
    earlier: Vec<TurnView>,
    followed_by: Option<RequestId>,
    /// Where the patch of this computer's task was saved.
    pub received_patch: Option<String>,
    // The remarks made during this task. Follow-ups are in `earlier`.
    pub thread: Vec<RemarkView>,
    runs: Vec<RunView>,
    pub receipt: Option<TaskReceipt>,
    pub patch: Option<TaskPatch>,
    pub warning: Option<String>,
    /// The results of a search of a brain.
    pub decisions: Option<Vec<RecordedDecision>>,
    denial_note: Option<Text>,
}

/// Rules out most stored items without parsing their JSON, which is most of a search's cost.
struct Prefilter(Vec<String>);

impl Summary {
    pub(super) fn of_request(situation: Situation, request: &Request) -> Self {
        Self {
            id: request.id,
            kind: request.kind(),
            direction: request.direction,
            peer: request.peer_name.clone(),
            state: request.state(),
            message: situation.sentence(request),
        }
    }

    pub(super) fn of_relay_change(change: &RelayChange) -> Self {
        Self {
            id: change.id,
            kind: Kind::Relay,
            direction: Direction::Outgoing,
            peer: change.own_name.clone(),
            state: change.stage().default_state(),
            message: change.sentence().to_owned(),
        }
    }
}

impl Prefilter {
    /// Keeps only the words that need no escaping in JSON.
    fn new(words: &str, peer: &str) -> Self {
        let is_escaped = |character: char| matches!(character, '"' | '\\' | ..' ');
        let words = words.split_whitespace().chain([peer.trim()]);
        let plain = words.filter(|word| !word.is_empty() && !word.contains(is_escaped));
        Self(plain.map(folded).collect())
    }

    /// Drops the words that occur in the name of a renamed peer, because a stored item has the name
    /// that its peer had at the time.
    fn except_for_renamed(mut self, peers: &[Peer]) -> Self {
        for peer in peers.iter().filter(|peer| peer.was_renamed()) {
            self.0.retain(|word| !folded(peer.name.as_str()).contains(word));
        }
        self
    }

    fn passes(&self, json: &[u8]) -> bool {
        let text = LazyCell::new(|| folded(&String::from_utf8_lossy(json)));
        // A folder's file names are stored outside its request's JSON, so such a request always passes.
        self.0.iter().all(|word| text.contains(word)) || text.contains(r#""is_folder":true"#)
    }
}

impl HistoryPage {
    pub fn at(offset: usize) -> Self {
        Self { items: Vec::new(), next_offset: None, search_from: Some(Bookmark::at(offset)) }
    }

    pub fn is_done(&self) -> bool {
        self.search_from.is_none()
    }
}

impl PersonView<'_> {
    /// Reads only a few more items, so that a long search delays nothing else. Call it until the page
    /// [is done](HistoryPage::is_done).
    pub fn fill_history(
        self,
        mut page: HistoryPage,
        filter: &HistoryFilter,
    ) -> Result<HistoryPage, Problem> {
        if filter.q.len() > MAX_QUERY_BYTES {
            return Err(Problem::BadQuery);
        }
        let Some(from) = page.search_from else { return Ok(page) };
        let words = folded(&filter.q);
        let prefilter = Prefilter::new(&words, &filter.peer);
        let prefilter = prefilter.except_for_renamed(self.state().checkpoint.peers());
        let (items, next) =
            archive::list(self.state(), from, READ_AT_ONCE, |json| prefilter.passes(json))?;
        page.search_from = (!items.is_empty()).then_some(next);
        for (index, item) in items.iter().enumerate() {
            let Some(item) = item.as_ref().filter(|item| self.matches(item, &words, &filter.peer))
            else {
                continue;
            };
            if page.items.len() == HISTORY_PAGE {
                page.next_offset = Some(from.offset + index);
                page.search_from = None;
                break;
            }
            page.items.push(self.history_row(item));
        }
        Ok(page)
    }

    pub fn history_detail(self, id: RequestId) -> Result<HistoryDetail, Problem> {
        let item = archive::find_item(self.state(), id)?.ok_or(Problem::UnknownRequest)?;
        let details = match &item {
            HistoryItem::Request(request) => self.details_of(request),
            HistoryItem::RelayChange(change) => {
                HistoryDetails { question: change.description.clone(), ..HistoryDetails::default() }
            }
        };
        Ok(HistoryDetail { row: self.history_row(&item), details })
    }

    fn details_of(self, request: &Request) -> HistoryDetails {
        let body = request.body();
        let run_view = |run| RunView::of(self.state(), &self.exchange.agent_jobs, request.id, run);
        let state = self.state();
        let context = &request.context;
        let own_project = context.project.and_then(|id| state.checkpoint.project(id));
        let asked_project =
            || context.details.project.as_ref().map(|name| name.as_str().to_owned());
        let offers =
            attachments::offers_of(request).filter_map(|id| archive::find(state, id).ok()?);
        let offers = offers.filter(|offer| offer.body().attached_to() == Some(request.id));
        let mut details = HistoryDetails {
            project: own_project.map(|project| project.name.clone()).or_else(asked_project),
            base: context.details.base.clone(),
            attachments: offers.filter_map(|offer| files::overview_of(&offer)).collect(),
            earlier: thread::turns_before(state, request),
            followed_by: context.followed_by,
            question: body.text().cloned(),
            flags: request.flags.clone(),
            about_task: body.related_task(),
            runs: request.runs.iter().map(run_view).collect(),
            denial_note: request.denial_note.clone(),
            ..HistoryDetails::default()
        };
        body.show_in_history(request, self.state(), &mut details);
        details
    }

    fn history_row(self, item: &HistoryItem) -> HistoryRow {
        let preview = |title: &str| title.trim().chars().take(PREVIEW_CHARS).collect();
        match item {
            HistoryItem::Request(request) => HistoryRow {
                summary: Summary::of_request(self.situation(), request),
                created: request.created,
                updated: request.updated,
                preview: request.body().title().map(preview),
                flagged: !request.flags.is_empty(),
                open: request.is_open(),
                is_follow_up: request.context.details.follow_up.is_some(),
            },
            HistoryItem::RelayChange(change) => HistoryRow {
                summary: Summary::of_relay_change(change),
                created: change.created,
                updated: change.updated,
                preview: change.description.as_ref().map(Text::as_str).map(preview),
                flagged: false,
                open: change.ending.is_none(),
                is_follow_up: false,
            },
        }
    }

    /// Whether the item has all of `words`, which are already folded, and was with `peer`, if one
    /// is named.
    fn matches(self, item: &HistoryItem, words: &str, peer: &str) -> bool {
        let (name, request, own_text) = match item {
            HistoryItem::Request(request) => {
                (&request.peer_name, Some(request), &request.denial_note)
            }
            HistoryItem::RelayChange(change) => (&change.own_name, None, &change.description),
        };
        // A thread is listed once, under its latest request. A search finds the earlier ones too.
        let is_part_of_later = request.is_some_and(|request| request.context.followed_by.is_some());
        if (!peer.is_empty() && !name.matches(peer))
            || (is_part_of_later && words.trim().is_empty())
        {
            return false;
        }
        let texts = LazyCell::new(|| {
            let in_body = request.into_iter().flat_map(|request| request.body().searchable_texts());
            let others = own_text.iter().map(Text::as_str).chain([name.as_str()]);
            in_body.chain(others).map(folded).collect::<Vec<_>>()
        });
        let stored = LazyCell::new(|| {
            request
                .map(|request| request.body().stored_search_text(request, self.state()))
                .unwrap_or_default()
        });
        words
            .split_whitespace()
            .all(|word| texts.iter().any(|text| text.contains(word)) || stored.contains(word))
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn the_prefilter_passes_every_word_that_a_text_holds(
        text in "([a-cA-C \"\\\\/\n\u{1}éÉßİﬁ＂＼한글हिंदी]|e\u{301}){1,30}",
        start in 0..30usize,
        length in 1..8usize,
    ) {
        let words: String = folded(&text).chars().skip(start).take(length).collect();
        let json = serde_json::json!({ "peer_name": "Sam", "question": text }).to_string();
        assert!(Prefilter::new(&words, " sAM").passes(json.as_bytes()));
        assert!(!Prefilter::new(&format!("{words} zeppelin"), "").passes(json.as_bytes()));
    }
}
