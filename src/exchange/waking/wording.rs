//! The sentences about runs. What a client printed is for the page alone, so none is in them.

use drawbridge_model::RunFault;

use crate::Exchange;
use crate::request::{Direction, Ending, Request, Stage};

impl Exchange {
    /// `None` if waking has no part in where the request stands.
    pub(crate) fn waking_sentence(&self, request: &Request) -> Option<String> {
        let (peer, asked) = (&request.peer_name, request.opening_noun());
        Some(match request.stage {
            Stage::Checking => format!("Your agent is checking a {asked} from {peer}."),
            Stage::WithRun if request.running().is_some() => {
                format!("Your agent is working on the {asked} from {peer}.")
            }
            Stage::WithRun => format!("The {asked} from {peer} is waiting for its turn to run."),
            Stage::TheyWork => format!("The agent on {peer} is working on the {asked}."),
            Stage::Over(Ending::RunFailed(fault)) => fault_sentence(request, fault),
            _ => return None,
        })
    }
}

/// With the next step.
pub fn fault_sentence(request: &Request, fault: RunFault) -> String {
    let next = match (request.direction, fault) {
        (Direction::Incoming, _) => "History on the approval page has the details.",
        (_, RunFault::TimeLimit) => "Ask for less at a time.",
        (_, RunFault::Interrupted | RunFault::SettingsChanged | RunFault::NoAnswer) => {
            "Ask again if you still need it."
        }
        _ => "The person there can see how to put it right. Ask again after that.",
    };
    format!("{} {next}", what_failed(request, fault))
}

pub(super) fn what_failed(request: &Request, fault: RunFault) -> String {
    let cause = match fault {
        RunFault::NoSandbox => "was not started, because its sandbox could not start",
        RunFault::NoClient => "could not be started",
        RunFault::ClientTooOld => "was not started, because it is too old to be confined",
        RunFault::NoFolder => "was not started, because its folder could not be made ready",
        RunFault::Login => "is not logged in",
        RunFault::Quota => "has used up its quota",
        RunFault::Crashed => "failed",
        RunFault::NoAnswer if request.task.is_some() => {
            "stopped without reporting whether the task is done"
        }
        RunFault::NoAnswer => "gave no answer",
        RunFault::TimeLimit => "was stopped at its time limit",
        RunFault::Interrupted => "was interrupted when Drawbridge stopped",
        RunFault::SettingsChanged => "was stopped, because its settings were changed",
        RunFault::Unknown => "failed for a reason that this version does not know",
    };
    let (peer, asked) = (&request.peer_name, request.opening_noun());
    match request.direction {
        Direction::Incoming => format!("Your agent, woken for a {asked} from {peer}, {cause}."),
        Direction::Outgoing => format!("The agent on {peer} {cause}."),
    }
}
