//! The sentences that say where a request stands. They name a peer and never quote it.

use super::Exchange;
use super::obstacles::{Cause, Obstacle};
use super::request::Direction::{Incoming, Outgoing};
use super::request::{Ending, Kind, Request, Stage};

impl Exchange {
    /// Addressed to the person: the page shows it, and an agent passes it on.
    pub(super) fn sentence(&self, request: &Request) -> String {
        let is_held_up = request.unread
            || !matches!(request.stage, Stage::Held | Stage::AnswerHeld | Stage::Over(_));
        if self.checkpoint.is_paused()
            && is_held_up
            && (!request.is_local() || request.is_joining())
        {
            return "Drawbridge is paused, so this waits. Resume it on the approval page."
                .to_owned();
        }
        let about_files = || request.transfer.as_ref().and_then(|_| self.files_sentence(request));
        let particular = self.waking_sentence(request).or_else(|| self.task_sentence(request));
        let particular =
            request.denial_sentence().or(particular).or_else(|| self.brain_sentence(request));
        let sentence =
            particular.or_else(about_files).unwrap_or_else(|| self.stage_sentence(request));
        match (request.secrets_removed, request.direction) {
            (false, _) => sentence,
            _ if request.kind == Kind::Task => {
                format!("{sentence} You removed a secret from what was sent.")
            }
            (true, Outgoing) => format!("{sentence} You removed a secret from the question."),
            (true, Incoming) => format!("{sentence} You removed a secret from the answer."),
        }
    }

    fn stage_sentence(&self, request: &Request) -> String {
        let (peer, asked) = (&request.peer_name, request.opening_noun());
        match (request.kind, request.direction, request.stage) {
            (Kind::Relay, ..) => super::relay::sentence(request).to_owned(),
            (Kind::Unpairing, Outgoing, _) => format!("You unpaired {peer}."),
            (Kind::Unpairing, Incoming, _) => {
                format!("{peer} unpaired from this computer. Pairing again takes a new invite.")
            }
            (_, _, Stage::Over(ending)) => ending_sentence(request, ending),

            (Kind::Pairing, Outgoing, Stage::Held) => {
                "Click Join on the approval page. Nothing is contacted until you do.".to_owned()
            }
            (Kind::Pairing, Incoming, _) => {
                "A computer used your invite. Compare the safety number and click Pair on the \
                 approval page."
                    .to_owned()
            }
            (Kind::Pairing, Outgoing, Stage::Queued) => {
                let obstacle = self.obstacle(request.peer).filter(|it| !it.is(Cause::Searching));
                format!("Trying to reach {peer}.{}", explained(obstacle))
            }
            (Kind::Pairing, Outgoing, _) => format!(
                "Now waiting for the person on {peer} to compare the safety number with you and \
                 click Pair."
            ),

            (_, direction, Stage::Queued) => {
                let is_opening = direction == Outgoing && request.task.is_none();
                let what = if is_opening { asked } else { request.reply_noun() };
                match self.links.link_to(request.peer) {
                    None => format!(
                        "{peer} is offline. The {what} is queued, and goes when it is back.{}",
                        explained(self.obstacle(request.peer).filter(Obstacle::is_fault))
                    ),
                    Some((_, link)) if link.is_paused(direction == Outgoing, self.now) => {
                        format!(
                            "{peer} is busy. The {what} is queued, and goes as soon as there is room."
                        )
                    }
                    Some(_) => format!("The {what} is on its way to {peer}."),
                }
            }
            (_, Outgoing, Stage::Held) => {
                format!("The {asked} to {peer} is waiting for your approval on the approval page.")
            }
            (_, Incoming, Stage::Held) => {
                format!("A {asked} from {peer} is waiting for your approval on the approval page.")
            }
            (_, Outgoing, Stage::AnswerHeld) => {
                format!(
                    "{peer} has answered, but the answer was flagged. Review it on the approval page."
                )
            }
            (_, Incoming, Stage::AnswerHeld) => {
                format!("The answer to {peer} is waiting for your approval on the approval page.")
            }
            (_, _, Stage::WithTheirPerson) => {
                format!("The request is waiting for the person on {peer}.")
            }
            (_, _, Stage::WithTheirAgent) => {
                format!(
                    "The question is in the inbox of the agent on {peer}, which has yet to answer."
                )
            }
            (_, _, Stage::InInbox) => {
                format!("The question from {peer} is in your agent's inbox, and has no answer yet.")
            }
            _ => format!("The {asked} is under way."),
        }
    }
}

impl Request {
    fn is_joining(&self) -> bool {
        self.kind == Kind::Pairing && self.is_open()
    }

    fn denial_sentence(&self) -> Option<String> {
        let peer = &self.peer_name;
        self.denial_note.as_ref().map(|_| match (self.stage, self.direction, &self.for_agent) {
            (Stage::Over(Ending::DeniedThere), _, Some(_)) => {
                format!("{peer} declined, with a note.")
            }
            (Stage::Over(Ending::DeniedThere), _, None) if self.kind == Kind::Offer => {
                format!("{peer} declined, with a note. Only History shows it.")
            }
            (Stage::Over(Ending::DeniedThere), _, None) => {
                format!("{peer} declined, with a note that was flagged. Only History shows it.")
            }
            (_, Incoming, _) => format!("Denied, with a note for {peer}."),
            (_, Outgoing, _) => "Denied, with a note for your agent.".to_owned(),
        })
    }

    pub(super) fn opening_noun(&self) -> &'static str {
        match self.kind {
            Kind::Question => "question",
            Kind::Offer => "offer",
            Kind::Task => "task",
            Kind::Brain => "search",
            _ => "request",
        }
    }

    pub(super) fn reply_noun(&self) -> &'static str {
        match &self.task {
            Some(task) => task.remark_noun(),
            None if self.given().is_some() => self.noun(),
            None => "answer",
        }
    }
}

fn explained(obstacle: Option<Obstacle>) -> String {
    obstacle.map(|Obstacle { cause, fix, .. }| format!(" {cause} {fix}")).unwrap_or_default()
}

fn ending_sentence(request: &Request, ending: Ending) -> String {
    let (peer, asked, reply) = (&request.peer_name, request.opening_noun(), request.reply_noun());
    let pairing = request.kind == Kind::Pairing;
    match (ending, request.direction) {
        (Ending::Done, _) if pairing => format!("Paired with {peer}."),
        (Ending::Done, Outgoing) => format!("{peer} has answered."),
        (Ending::Done, Incoming) => format!("The answer reached {peer}."),
        (Ending::DeniedHere, _) if pairing => "Denied. The computers are not paired.".to_owned(),
        (Ending::DeniedHere, Incoming) if request.offered => {
            format!("Denied. The {reply} is withdrawn, but it may already have reached {peer}.")
        }
        (Ending::DeniedHere, Incoming) => {
            format!("Denied. {peer} is told only that it was declined.")
        }
        (Ending::DeniedHere, Outgoing) if request.has_reply() && !request.sends_files() => {
            format!("Denied. The {reply} from {peer} was kept from your agent.")
        }
        (Ending::DeniedHere, Outgoing) if request.offered => {
            format!("Denied. The {asked} is withdrawn, but it may already have reached {peer}.")
        }
        (Ending::DeniedHere, Outgoing) => format!("Denied. Nothing was sent to {peer}."),
        (Ending::DeniedThere, _) if pairing => {
            format!("The person on {peer} did not agree to pair. Trying again takes a new invite.")
        }
        (Ending::DeniedThere, _) => format!(
            "{peer} declined the {}.",
            if request.sends_files() { reply } else { "request" }
        ),
        (Ending::Forbidden, _) => {
            format!("Your rule for {peer} is Never. You can change it on the Computers page.")
        }
        (Ending::Unshared, _) => {
            format!("It was stopped, because its folder is no longer shared with {peer}.")
        }
        (Ending::NoFile, Outgoing) => format!("{peer} answered in words, and sent no file."),
        (Ending::NoFile, Incoming) => format!("The answer reached {peer}, with no file."),
        (
            Ending::Failed(_) | Ending::FailedThere(_) | Ending::RunFailed(_) | Ending::TaskFailed,
            _,
        ) => "It failed. Try again.".to_owned(),
        (Ending::BadReceipt, _) => format!(
            "The receipt from {peer} does not verify, so its result was dropped. Ask the person there what was done."
        ),
        (Ending::NoReply, _) => "It expired, because its question had no reply in time.".to_owned(),
        (Ending::ExpiredHere, _) => {
            "It expired, because nobody here approved it in time.".to_owned()
        }
        (Ending::ExpiredThere, _) => format!("It expired on {peer} before an answer could come."),
        (Ending::Undelivered, _) => format!("It expired, because {peer} did not take it in time."),
        (Ending::CancelledHere, _) => "The request was cancelled.".to_owned(),
        (Ending::CancelledThere, _) if pairing => {
            "The computer that used your invite has cancelled. Pairing takes a new invite."
                .to_owned()
        }
        (Ending::LostThere, direction) => format!(
            "{peer} no longer has this {asked}, most likely because it was restored from a backup.{}",
            if direction == Outgoing { " Ask again." } else { "" }
        ),
        (Ending::CancelledThere, _) => format!("{peer} withdrew the {asked}."),
        (Ending::UnpairedHere, _) => format!("It was cancelled when you unpaired {peer}."),
        (Ending::UnpairedThere, _) => format!("It was cancelled when {peer} unpaired."),
        (Ending::RefusedThere, Outgoing) => {
            format!("{peer} could not take the request. Ask again.")
        }
        (Ending::RefusedThere, Incoming) => {
            format!("{peer} was no longer waiting for the {reply}.")
        }
        (Ending::Unsupported, _) => {
            format!("Drawbridge on {peer} does not support this. Update it on both computers.")
        }
        (Ending::InviteExpired, _) => format!("This invite has expired. Ask {peer} for a new one."),
        (Ending::InviteUsed, _) => format!(
            "This invite has already been used. Ask {peer} for a new one, and warn them if it was \
             not you who used it."
        ),
        (Ending::InviteUnknown, _) => {
            format!("{peer} does not know this invite. Ask for a new one.")
        }
    }
}
