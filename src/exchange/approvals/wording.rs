//! The sentences that tell the person what follows from a touch.

use drawbridge_checkpoint::{Approved, ToAgent, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{RequestId, Size, WakeSettings};

use super::{NoteReader, note_reader};
use crate::requests::Direction;
use crate::requests::request::Request;
use crate::requests::wording::{AGENT_IS_WOKEN, Situation, tell_your_agent};
use crate::{State, relay_change};

pub(super) fn what_happens_next(situation: Situation, approved: &Approved) -> String {
    let checkpoint = &situation.state.checkpoint;
    let name = |key| checkpoint.name_of(key);
    match approved {
        Approved::ToAgent(..)
        | Approved::ToPeer(..)
        | Approved::ToPeerWithoutSecrets(..)
        | Approved::Typed(..)
        | Approved::Many(_)
            if checkpoint.is_paused() =>
        {
            "Approved. Nothing moves until you resume.".to_owned()
        }
        Approved::Many(all) => match all.as_slice() {
            [only] => what_happens_next(situation, only),
            _ => format!("Approved {} cards. History shows how each goes on.", all.len()),
        },
        Approved::WithAttachments(request, _) => what_happens_next(situation, request),
        Approved::Typed(id, typed) => match situation.state.requests.get(*id) {
            Some(request) if typed.item().message().is_opening() => {
                format!("Your question {}.", situation.on_its_way(request))
            }
            Some(request) => format!("Your reply {}.", situation.on_its_way(request)),
            None => String::new(),
        },
        Approved::Harmless(_) => "Marked as harmless. Nothing has been sent yet.".to_owned(),
        Approved::Project { is_removed: false, .. } => "Saved the project.".to_owned(),
        Approved::Project { is_removed: true, .. } => {
            "Removed the project. Its folder is unchanged.".to_owned()
        }
        Approved::Granted(first) => {
            format!("{} The Computers page shows the grant.", what_happens_next(situation, first))
        }
        Approved::Denied(id, denial) => match note_reader(situation.state, *id) {
            Some(NoteReader::Peer) => after_note_for_peer(situation, *id, denial.item()),
            Some(NoteReader::Agent) | None => "Denied. Your agent gets your note.".to_owned(),
        },
        Approved::ToAgent(_, cleared) => {
            let item = cleared.item();
            let answer = if item.choices().send_answer {
                " The answer needs no further touch, unless it is flagged."
            } else {
                ""
            };
            format!("Approved. {}{answer}", after_handing_to_agent(situation, item.message()))
        }
        Approved::ToPeer(_, cleared) => {
            format!("Approved. {}", after_sending(situation, cleared.item()))
        }
        Approved::ToPeerWithoutSecrets(_, cleared) => {
            format!(
                "Approved with the secret removed. {}",
                after_sending(situation, cleared.item())
            )
        }
        Approved::Join(_, name) => format!(
            "Contacting {name}. Compare the safety number with the person there, who then clicks Pair."
        ),
        Approved::Paired(key, added) if added.team.is_some() => {
            format!(
                "Paired with {}, and added it to the team. Each member now gets a card for it.",
                name(*key)
            )
        }
        Approved::Team(effects) if effects.news.is_empty() => {
            "Saved the change to the team.".to_owned()
        }
        Approved::Team(effects) => effects.news.join(" "),
        Approved::Paired(key, _) => {
            format!("Paired with {0}. Try telling your agent to ask {0} something.", name(*key))
        }
        Approved::Unpaired(peer) => {
            format!("Unpaired {}. Its open requests are cancelled.", peer.name)
        }
        Approved::Renamed { key, former } => {
            format!("Renamed {former} to {}. Your agent must use the new name.", name(*key))
        }
        Approved::Rules(key) => format!("Saved the rules for {}.", name(*key)),
        Approved::LargestFile => format!(
            "Saved. The largest file is {}, unless the other computer's limit is smaller.",
            Size(checkpoint.largest_file())
        ),
        Approved::Update(release) => {
            format!("Installed version {}. Drawbridge is restarting.", release.item().version)
        }
        Approved::Wake => after_wake_settings(checkpoint.waking()).to_owned(),
        Approved::Auditor if checkpoint.auditor().is_some() => {
            "Saved. The auditor now sees each action of a woken agent.".to_owned()
        }
        Approved::Auditor => "Saved. There is no auditor.".to_owned(),
        Approved::Action(_, held) if !held.item().exceptions.is_empty() => {
            "Approved, with an exception for this project.".to_owned()
        }
        Approved::Action(..) => "Approved. The agent may take that action, once.".to_owned(),
        Approved::Patch(_, patch) if patch.item().branch.is_some() => {
            "Approved. The changes are being committed to a new branch.".to_owned()
        }
        Approved::Patch(..) => "Approved. The changes are being applied.".to_owned(),
        Approved::Relay(_) => relay_change::describe_approved(checkpoint.relay()).to_owned(),
        Approved::SharedDecision => {
            "Shared with each computer whose Brain rule allows it.".to_owned()
        }
        Approved::SavedDecision { holds_secret: false } => "Saved the decision.".to_owned(),
        Approved::SavedDecision { holds_secret: true } => {
            "Saved. It seems to hold a secret, so it never leaves this computer.".to_owned()
        }
        Approved::Enrol(_) => "Now set up the new passkey.".to_owned(),
        Approved::RecoveryCode(_) => {
            "Made a new recovery code. Any earlier one no longer works.".to_owned()
        }
        Approved::Passphrase => "Changed the passphrase, and signed out other browsers. Earlier \
            backups keep the old one."
            .to_owned(),
        Approved::Done(sentence) => (*sentence).to_owned(),
    }
}

fn after_handing_to_agent(situation: Situation, message: &Message) -> String {
    let Some(request) = request_of(situation.state, message) else { return String::new() };
    if let Some(sentence) = request.body().after_approval(request, situation, message) {
        return sentence;
    }
    match request.direction {
        Direction::Incoming if request.body().wakes_agent(request, situation.state) => {
            AGENT_IS_WOKEN.to_owned()
        }
        Direction::Incoming => tell_your_agent("answer"),
        Direction::Outgoing => tell_your_agent("read"),
    }
}

fn after_sending(situation: Situation, item: &ToPeer) -> String {
    let Some(request) = request_of(situation.state, item.message()) else { return String::new() };
    let body = request.body();
    let on_its_way = situation.on_its_way(request);
    body.after_approval_to_send(request, situation, item.message()).unwrap_or_else(|| match request
        .direction
    {
        Direction::Incoming => format!("The {} {on_its_way}.", body.reply_noun()),
        Direction::Outgoing => format!(
            "The {} {on_its_way}. Later, tell your agent to check Drawbridge for the answer.",
            body.noun()
        ),
    })
}

/// The sentence after a denial with a note for the peer. The peer's node screens the note just as
/// this one would, so the person can be told beforehand who will get to read it.
fn after_note_for_peer(situation: Situation, id: RequestId, denial: &ToPeer) -> String {
    let state = situation.state;
    let peer = state.checkpoint.name_of(denial.peer());
    let going = if state.is_paused() {
        format!("goes to {peer} once you resume")
    } else if situation.is_online(denial.peer()) {
        format!("is on its way to {peer}")
    } else {
        format!("goes to {peer} when it is back online")
    };
    let readers = if state.requests.get(id).is_some_and(|request| !request.body().expects_reply()) {
        " Only the person there can read it, not their agent."
    } else if ToAgent::new(state.own_key, denial.message().clone()).is_flagged() {
        " Its words look like a request for a secret or an order, so it will be kept from the agent \
         there. Only the person can read it."
    } else {
        ""
    };
    format!("Denied. Your note {going}.{readers}")
}

fn after_wake_settings(settings: Option<&WakeSettings>) -> &'static str {
    match settings {
        Some(settings) if settings.wakes => "Saved. Requests that are cleared now wake your agent.",
        Some(settings) if settings.checks => {
            "Saved. Your agent gives the second check, and is not woken."
        }
        _ => "Saved. Your agent is not woken.",
    }
}

fn request_of<'a>(state: &'a State, message: &Message) -> Option<&'a Request> {
    state.requests.get(message.request()?)
}
