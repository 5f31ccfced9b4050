//! Where the message of a queued request stands with the mail.

use drawbridge_model::Size;
use drawbridge_model::mail::{MAX_MAILED_BYTES, MAX_MAILED_ENTRIES, MailError};

use super::depositing::is_too_large;
use crate::State;
use crate::links::Links;
use crate::requests::request::Request;
use crate::requests::stage::Stage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MailStatus {
    Depositing,
    InMailbox,
    TooLarge,
    Failed(MailError),
}

impl MailStatus {
    /// Where the request's queued message stands. `None` if mail plays no part in the request.
    pub fn of(state: &State, links: &Links, request: &Request) -> Option<Self> {
        let peer = request.peer;
        if request.stage != Stage::Queued || links.pipe_to(peer).is_some() {
            return None;
        }
        let item = state.outbox.items.iter().rfind(|item| item.is_about(request.id))?;
        if item.is_in_mailbox() {
            return Some(Self::InMailbox);
        }
        match links.mail.problem_with(peer) {
            _ if !super::is_possible(state, peer) => None,
            Some(MailError::NoMailbox) => None,
            _ if is_too_large(state, request) => Some(Self::TooLarge),
            Some(error) => Some(Self::Failed(error)),
            None => Some(Self::Depositing),
        }
    }

    /// What follows "NAME is offline." `None` while there is nothing to say about mail yet.
    pub fn sentence(self, noun: &str) -> Option<String> {
        Some(match self {
            Self::Depositing => return None,
            Self::InMailbox => format!(
                "The {noun} is in a mailbox at the relay, so it arrives even if this computer is off."
            ),
            Self::TooLarge => format!(
                "Mail takes at most {} and {MAX_MAILED_ENTRIES} files at a time, so the {noun} is \
                 queued until both computers are online.",
                Size(MAX_MAILED_BYTES)
            ),
            Self::Failed(error) => {
                format!("The {noun} is queued here, because it could not be mailed yet. {error}")
            }
        })
    }
}
