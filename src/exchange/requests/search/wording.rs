//! The sentences about a search that has results.

use std::time::Duration;

use super::SearchResults;
use crate::requests::Direction;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};

pub(super) fn sentence(request: &Request, results: &SearchResults) -> Option<String> {
    let peer = &request.peer_name;
    let count = match results.decisions.len() {
        0 => "no decision".to_owned(),
        1 => "1 decision".to_owned(),
        many => format!("{many} decisions"),
    };
    Some(match (request.direction, request.stage, results.copy_confirmed) {
        (Direction::Outgoing, Stage::Ended(Ending::Done), None) => {
            format!("Found {count} in the brain of {peer}.")
        }
        (Direction::Outgoing, Stage::Ended(Ending::Done), Some(confirmed)) => format!(
            "Found {count} in the copy of the brain of {peer}, which was {} old.",
            age_in_words(request.updated.since(confirmed))
        ),
        (Direction::Outgoing, Stage::ReplyAwaitingApproval, _) => {
            format!("What the brain of {peer} gave was flagged. Review it on the approval page.")
        }
        (Direction::Incoming, Stage::ReplyAwaitingApproval, _) => {
            format!("A search of your brain by {peer} is waiting on the approval page.")
        }
        (Direction::Incoming, Stage::Ended(Ending::Done), _) => {
            format!("{peer} searched your brain, and got {count}.")
        }
        _ => return None,
    })
}

fn age_in_words(age: Duration) -> String {
    match age.as_secs() / 60 {
        0..2 => "under 2 minutes".to_owned(),
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
