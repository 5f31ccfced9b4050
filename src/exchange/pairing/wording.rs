//! The sentences about pairing.

use drawbridge_model::Name;

use super::{INVITE_EXPIRED, INVITE_UNKNOWN, INVITE_USED};
use crate::requests::Direction;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::wording::Situation;

pub(super) fn sentence(request: &Request, situation: Situation) -> Option<String> {
    let peer = &request.peer_name;
    Some(match (request.stage, request.direction) {
        (Stage::Ended(ending), _) => return ending_sentence(peer, ending),
        (_, Direction::Incoming) => "A computer used your invite. Compare the safety number and \
            click Pair on the approval page."
            .to_owned(),
        (Stage::AwaitingApproval, _) => {
            "Click Join on the approval page. Nothing is contacted until you do.".to_owned()
        }
        (Stage::Queued, _) => {
            let problem = situation
                .connection_problem(request.peer)
                .filter(|problem| !problem.is_searching());
            let explanation = problem.map(|problem| problem.explanation()).unwrap_or_default();
            format!("Trying to reach {peer}.{explanation}")
        }
        _ => format!(
            "Now waiting for the person on {peer} to compare the safety number with you and click \
             Pair."
        ),
    })
}

fn ending_sentence(peer: &Name, ending: Ending) -> Option<String> {
    Some(match ending {
        Ending::Done => format!("Paired with {peer}."),
        Ending::DeniedHere => "Denied. The computers are not paired.".to_owned(),
        Ending::DeniedThere => {
            format!("The person on {peer} did not agree to pair. Trying again takes a new invite.")
        }
        Ending::CancelledThere => {
            "The computer that used your invite has cancelled. Pairing takes a new invite."
                .to_owned()
        }
        INVITE_EXPIRED => format!("This invite has expired. Ask {peer} for a new one."),
        INVITE_USED => format!(
            "This invite has already been used. Ask {peer} for a new one, and warn them if it was \
             not you who used it."
        ),
        INVITE_UNKNOWN => format!("{peer} does not know this invite. Ask for a new one."),
        _ => return None,
    })
}
