//! The sentences that say what follows from a touch.

use drawbridge_checkpoint::Approved;
use drawbridge_model::Size;
use drawbridge_model::wire::Message;

use super::Exchange;
use super::denial::Reader;
use super::request::Direction::Incoming;
use super::request::{Request, Stage};

impl Exchange {
    pub(super) fn what_happens_next(&self, approved: &Approved) -> String {
        let name = |key| self.checkpoint.name_of(key);
        match approved {
            Approved::ToAgent(..) | Approved::ToPeer(..) | Approved::ToPeerWithoutSecrets(..) | Approved::Many(_)
                if self.checkpoint.is_paused() =>
            {
                "Approved. Nothing moves until you resume.".to_owned()
            }
            Approved::Many(all) => match all.as_slice() {
                [only] => self.what_happens_next(only),
                _ => format!("Approved {} cards. History shows how each goes on.", all.len()),
            },
            Approved::Granted(first) => {
                format!("{} The Computers page shows the grant.", self.what_happens_next(first))
            }
            Approved::Denied(id, denial) => match self.reader_of_note(*id) {
                Some(Reader::Peer) => self.what_becomes_of_note(*id, denial.item()),
                _ => "Denied. Your agent gets your note.".to_owned(),
            },
            Approved::ToPeer(_, cleared) if cleared.item().message.is_notice() => {
                format!("Approved. {} is told why nothing can be sent.", name(cleared.item().peer))
            }
            Approved::ToPeer(_, cleared)
                if matches!(cleared.item().message, Message::BrainSearch { .. })
                    && self.copies.status(cleared.item().peer).is_some() =>
            {
                "Approved. The copy here was searched. Tell your agent to check Drawbridge.".to_owned()
            }
            Approved::ToAgent(id, cleared) => {
                let incoming = self.requests.get(*id).filter(|it| it.direction == Incoming);
                let wakes = incoming.is_some_and(|it| match cleared.item().message {
                    // This approval is what gives it its place.
                    Message::Task { .. } => self.place_for(it.peer).is_some(),
                    _ => self.stage_with_agent(it) == Stage::WithRun,
                });
                let then = match cleared.item().message {
                    Message::Files { .. } | Message::Offer { .. } => {
                        return "Approved. The transfer is starting.".to_owned();
                    }
                    Message::TaskNote { .. } => {
                        return "Approved. Your agent can read the note.".to_owned();
                    }
                    _ if wakes => {
                        return "Approved. Your agent is being woken; History shows it at work."
                            .to_owned();
                    }
                    Message::Answer { .. }
                    | Message::Listing { .. }
                    | Message::BrainResults { .. }
                    | Message::TaskResult { .. } => "read",
                    Message::Task { .. } | Message::TaskReply { .. } => "work on",
                    _ => "answer",
                };
                format!(
                    "Approved. Now tell your agent to check Drawbridge, so that it can {then} it."
                )
            }
            Approved::ToPeer(id, cleared) | Approved::ToPeerWithoutSecrets(id, cleared) => {
                let approved = match approved {
                    Approved::ToPeer(..) => "Approved",
                    _ => "Approved with the secret removed",
                };
                let key = cleared.item().peer;
                let going = match self.links.link_to(key) {
                    Some(_) => format!("is on its way to {}", name(key)),
                    None => format!("is queued, and goes when {} is back online", name(key)),
                };
                match self.requests.get(*id) {
                    _ if cleared.item().message.is_note() => {
                        format!("{approved}. The note {going}.")
                    }
                    Some(request)
                        if request.direction == Incoming
                            || request.sends_files()
                            || request.task.is_some() =>
                    {
                        format!("{approved}. The {} {going}.", request.reply_noun())
                    }
                    request => format!(
                        "{approved}. The {} {going}. Later, tell your agent to check Drawbridge \
                         for the answer.",
                        request.map_or("request", Request::opening_noun)
                    ),
                }
            }
            Approved::Join(_, name) => format!(
                "Contacting {name}. Compare the safety number with the person there, who then clicks \
                 Pair."
            ),
            Approved::Paired(key) => {
                format!("Paired with {0}. Try telling your agent to ask {0} something.", name(*key))
            }
            Approved::Rules(key) => format!("Saved the rules for {}.", name(*key)),
            Approved::Wake => match self.checkpoint.waking() {
                Some(waking) if waking.wakes => {
                    "Saved. Requests that are cleared now wake your agent."
                }
                Some(waking) if waking.checks => {
                    "Saved. Your agent gives the second check, and is not woken."
                }
                _ => "Saved. Your agent is not woken.",
            }
            .to_owned(),
            Approved::Auditor => match self.checkpoint.auditor() {
                Some(_) => "Saved. The auditor now sees each action of a woken agent.",
                None => "Saved. There is no auditor.",
            }
            .to_owned(),
            Approved::Action(..) => "Approved. The agent may take that action, once.".to_owned(),
            Approved::Patch(..) => "Approved. The changes are being applied.".to_owned(),
            Approved::LargestFile => format!(
                "Saved. The largest file is {}, unless the other computer's limit is smaller.",
                Size(self.checkpoint.largest_file())
            ),
            Approved::Relay(_) => self.relay_in_force().to_owned(),
            Approved::SharedDecision => {
                "Shared with each computer whose Brain rule allows it.".to_owned()
            }
            Approved::SavedDecision { holds_secret: false } => "Saved the decision.".to_owned(),
            Approved::SavedDecision { holds_secret: true } => {
                "Saved. It seems to hold a secret, so it never leaves this computer.".to_owned()
            }
            Approved::Enrol(_) => "Now set up the new passkey.".to_owned(),
            Approved::RecoveryCode(_) => "Made a new recovery code. Any earlier one no longer works.".to_owned(),
            Approved::Passphrase => {
                "Changed the passphrase, and signed out other browsers. Earlier backups keep the old one.".to_owned()
            }
            Approved::Update(release) => {
                format!("Installed version {}. Drawbridge is restarting.", release.item().version)
            }
            Approved::Said(sentence) => (*sentence).to_owned(),
            Approved::Unpaired(peer) => {
                format!("Unpaired {}. Its open requests are cancelled.", peer.name)
            }
        }
    }
}
