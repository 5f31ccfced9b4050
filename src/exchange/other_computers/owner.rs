//! The side whose cards they are. It lists them, and answers the approver's calls about them.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use drawbridge_checkpoint::other_computers::{
    ApproverMessage, CardCall, CardList, CardPart, ListedCard,
};
use drawbridge_checkpoint::passkey::CeremonyId;
use drawbridge_checkpoint::{Action, Card, Subject};
use drawbridge_model::{Problem, Project, ProjectId, PublicKey, RequestId, Text, Timestamp};
use drawbridge_store::AuditEvent;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{MAX_LISTED_CARDS, MAX_OPEN_CALLS, MAX_RESULT_BYTES};
use crate::requests::{files, typed_reply};
use crate::{Exchange, PipeId, State, approvals};

/// The size of one part of a result. JSON at most doubles when it is quoted again, so a part fits
/// in a frame.
const PART_BYTES: usize = 512 * 1024;
/// How long the rest of a result is kept for an approver that does not ask for it.
const RESULT_KEPT: Duration = Duration::from_secs(60);
/// The same limit as for a request body in the page's own API.
const MAX_ACTION_BYTES: usize = 64 * 1024;

/// The call that a result belongs to.
#[derive(Clone, Copy)]
pub struct PendingResult {
    pub(super) peer: PublicKey,
    pub(super) pipe: PipeId,
    pub(super) number: u64,
}

/// What a call needs from the disk, which only the node can read.
pub enum DiskRead {
    Patch(RequestId),
    Folders(Vec<ProjectId>),
}

#[derive(Default)]
pub(super) struct OwnerSide {
    listed: Option<CardList>,
    results: HashMap<u64, OpenResult>,
    /// The patches whose diff the approver has read. It may ask how applying one went.
    read_patches: VecDeque<RequestId>,
}

struct OpenResult {
    /// `None` while the node reads the disk.
    json: Option<String>,
    sent_bytes: usize,
    last_asked: Timestamp,
}

enum Answer {
    Now(Value),
    FromDisk(DiskRead),
}

/// What the approver can approve with a touch, besides an [`Action`].
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Typed {
    Reply { id: RequestId, text: String },
}

impl OwnerSide {
    /// Returns the list of cards, if it has changed.
    pub fn poll(&mut self, state: &State, serves: bool) -> Option<ApproverMessage> {
        if !serves {
            *self = Self::default();
            return None;
        }
        self.results.retain(|_, result| state.now.is_within(RESULT_KEPT, result.last_asked));
        let list = card_list(state);
        if self.listed.as_ref() == Some(&list) {
            return None;
        }
        self.listed = Some(list.clone());
        Some(ApproverMessage::Cards(list))
    }

    pub fn list_again(&mut self) {
        self.listed = None;
    }

    pub fn next_part(&mut self, number: u64, now: Timestamp) -> Option<ApproverMessage> {
        let result = self.results.get_mut(&number)?;
        let rest = &result.json.as_ref()?[result.sent_bytes..];
        let text = rest[..rest.floor_char_boundary(PART_BYTES)].to_owned();
        let last = text.len() == rest.len();
        result.sent_bytes += text.len();
        result.last_asked = now;
        if last {
            self.results.remove(&number);
        }
        Some(ApproverMessage::Part { number, text, last })
    }
}

impl Exchange {
    /// Starts sending a call's `result`, which is JSON, to the approver. Nothing is sent if the
    /// link or the consent has ended meanwhile.
    pub fn finish_card_call(&mut self, pending: PendingResult, result: Result<String, Problem>) {
        let PendingResult { peer, pipe, number } = pending;
        let session = self.other_computers.0.get_mut(&peer).filter(|session| session.pipe == pipe);
        let Some(session) = session else { return };
        let serving = &mut session.as_owner;
        let Some(open) = serving.results.remove(&number) else { return };
        let message = match result.and_then(check_size) {
            Ok(json) => {
                let open = OpenResult { json: Some(json), sent_bytes: 0, ..open };
                serving.results.insert(number, open);
                serving.next_part(number, self.store.now)
            }
            Err(problem) => Some(ApproverMessage::Refusal { number, message: problem.to_string() }),
        };
        session.to_send.extend(message);
    }

    /// Answers a call, or returns what the node must read from the disk first. The caller has
    /// checked that the peer is this computer's approver.
    pub(super) fn answer_call(
        &mut self,
        pending: PendingResult,
        call: CardCall,
    ) -> Option<(PendingResult, DiskRead)> {
        let PendingResult { peer, pipe, number } = pending;
        let session = self.other_computers.session_on(pipe, peer);
        let results = &mut session.as_owner.results;
        if results.len() >= MAX_OPEN_CALLS || results.contains_key(&number) {
            let message = "Too many calls are open. Try again.".to_owned();
            session.to_send.push(ApproverMessage::Refusal { number, message });
            return None;
        }
        results
            .insert(number, OpenResult { json: None, sent_bytes: 0, last_asked: self.store.now });
        match self.carry_out_call(pending, call) {
            Ok(Answer::FromDisk(read)) => return Some((pending, read)),
            Ok(Answer::Now(result)) => self.finish_card_call(pending, Ok(result.to_string())),
            Err(problem) => self.finish_card_call(pending, Err(problem)),
        }
        None
    }

    fn carry_out_call(&mut self, from: PendingResult, call: CardCall) -> Result<Answer, Problem> {
        let peer = from.peer;
        let result = match call {
            CardCall::Read { id, what } => return self.read_for_approver(from, id, what),
            CardCall::Deny { id } => {
                card_open_to_approver(self.state(), id)?;
                let message = self.deny(id)?;
                let name = self.state().checkpoint.name_of(peer);
                let event = AuditEvent::new("approver_denied").peer(&name).id(id);
                self.store.change(|tx| tx.checkpoint.log(event)).ok();
                json!({ "message": message })
            }
            CardCall::Revise { id, choices } => {
                card_open_to_approver(self.state(), id)?;
                let choices = parse(choices)?;
                self.transact(|tx| files::revise(tx, id, choices))?;
                json!({})
            }
            CardCall::StartTouch { action } => {
                json!({ "ceremony": self.start_approver_touch(peer, &action)? })
            }
            CardCall::FinishTouch { ceremony, credential } => {
                let credential = parse(credential)?;
                let result = self.finish_touch_with(|tx| {
                    tx.checkpoint.finish_approver_touch(peer, ceremony, &credential, tx.now)
                })?;
                json!({ "message": result.message })
            }
            CardCall::Unknown => return Err(not_understood()),
        };
        Ok(Answer::Now(result))
    }

    fn start_approver_touch(&mut self, peer: PublicKey, json: &str) -> Result<CeremonyId, Problem> {
        if json.len() > MAX_ACTION_BYTES {
            return Err(Problem::TextTooLong);
        }
        let action = match serde_json::from_str(json) {
            Ok(Typed::Reply { id, text }) => {
                card_open_to_approver(self.state(), id)?;
                typed_reply::action_for(self.state(), id, Text::try_from(text)?)?
            }
            Err(_) => serde_json::from_str::<Action>(json).map_err(|_| not_understood())?,
        };
        approvals::check_takes_note(self.state(), &action)?;
        self.transact(|tx| tx.checkpoint.start_approver_touch(peer, json, action, tx.now))
    }

    fn read_for_approver(
        &mut self,
        from: PendingResult,
        id: RequestId,
        what: CardPart,
    ) -> Result<Answer, Problem> {
        let state = &*self.store;
        let read_patches =
            &mut self.other_computers.session_on(from.pipe, from.peer).as_owner.read_patches;
        let result = match what {
            CardPart::Card => self.card_with_settings(card_open_to_approver(self.state(), id)?),
            CardPart::Folders => {
                let projects = projects_for(state, card_open_to_approver(state, id)?);
                let ids = projects.map(|project| project.id).collect();
                return Ok(Answer::FromDisk(DiskRead::Folders(ids)));
            }
            CardPart::Patch => {
                task_of_patch(state, id)?;
                read_patches.retain(|earlier| *earlier != id);
                read_patches.truncate(MAX_LISTED_CARDS);
                read_patches.push_front(id);
                return Ok(Answer::FromDisk(DiskRead::Patch(id)));
            }
            CardPart::Task => {
                let task =
                    json!(self.for_person().history_detail(task_of_patch(self.state(), id)?)?);
                let remarks = task["thread"].as_array().into_iter().flatten();
                let summaries: Vec<_> =
                    remarks.filter(|remark| remark["kind"] == "summary").collect();
                json!({ "receipt": task["receipt"], "thread": summaries })
            }
            CardPart::Outcome if read_patches.contains(&id) => {
                let item = json!(self.for_person().history_detail(id)?);
                let patch = json!({ "apply_failure": item["patch"]["apply_failure"] });
                json!({ "state": item["state"], "message": item["message"], "patch": patch })
            }
            CardPart::Outcome => return Err(Problem::CardChanged),
        };
        Ok(Answer::Now(result))
    }

    /// Returns the card, with only those settings that are needed to explain what approving it
    /// does.
    fn card_with_settings(&self, card: &Card) -> Value {
        let checkpoint = &self.state().checkpoint;
        let peer = checkpoint.peer(card.peer);
        let peer =
            peer.map(|peer| json!({ "key": peer.key, "name": peer.name, "access": peer.access }));
        let wake = checkpoint
            .waking()
            .map(|wake| json!({ "wakes": wake.wakes, "agent": { "client": wake.agent.client } }));
        let projects: Vec<_> = projects_for(self.state(), card).collect();
        let card = self.for_person().card(card.id);
        json!({ "card": card, "peer": peer, "wake": wake, "projects": projects })
    }
}

fn card_list(state: &State) -> CardList {
    let mut waiting: Vec<_> = state.separate_cards().collect();
    waiting.sort_by_key(|card| card.created);
    let listed = |card: &&Card| ListedCard {
        id: card.id,
        digest: card.digest,
        kind: card.subject.kind(),
        peer: (card.peer != state.own_key).then(|| state.checkpoint.name_of(card.peer)),
    };
    let open = waiting.iter().filter(|card| card.subject.kind().is_open_to_approver());
    CardList {
        cards: open.take(MAX_LISTED_CARDS).map(listed).collect(),
        total: waiting.len(),
        settings_changed: state.checkpoint.last_change().map(|change| change.at),
    }
}

/// The card with this id, if an approver may decide it. An approver can name only a card, and never
/// a request that has none.
fn card_open_to_approver(state: &State, id: RequestId) -> Result<&Card, Problem> {
    let card = state.checkpoint.card(id).filter(|card| card.subject.kind().is_open_to_approver());
    card.ok_or(Problem::CardChanged)
}

fn task_of_patch(state: &State, id: RequestId) -> Result<RequestId, Problem> {
    match &card_open_to_approver(state, id)?.subject {
        Subject::Patch(patch) => Ok(patch.task),
        _ => Err(Problem::CardChanged),
    }
}

fn projects_for<'a>(state: &'a State, card: &Card) -> impl Iterator<Item = &'a Project> + use<'a> {
    let peer = card.peer;
    state.projects().iter().filter(move |project| project.is_readable_by(peer))
}

fn check_size(json: String) -> Result<String, Problem> {
    let cause = "That is too large to show here. Open that computer’s own page.";
    (json.len() <= MAX_RESULT_BYTES).then_some(json).ok_or(Problem::OtherComputer(cause.to_owned()))
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Problem> {
    serde_json::from_value(value).map_err(|_| not_understood())
}

fn not_understood() -> Problem {
    Problem::OtherComputer(
        "That was not understood. Update Drawbridge on both computers.".to_owned(),
    )
}
