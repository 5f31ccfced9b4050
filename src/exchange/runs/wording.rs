//! The sentences about a failed run. They do not quote the agent client's output, which is shown
//! only on the page.

use drawbridge_model::RunFault;

use crate::requests::request::Request;
use crate::requests::{Direction, Kind};

/// What went wrong, and what to do next.
pub(crate) fn failure_sentence(request: &Request, fault: RunFault) -> String {
    let next = match (request.direction, fault) {
        (Direction::Incoming, RunFault::UnknownProject) => "You can share it on the Projects page.",
        (Direction::Incoming, RunFault::NothingToContinue) => "It was told to give a new task.",
        (Direction::Incoming, _) => "History on the approval page has the details.",
        (_, RunFault::UnknownProject) => "whoami lists the projects that it offers.",
        (_, RunFault::UnknownBase) => "Ask the person there to fetch it, or name another base.",
        (_, RunFault::NothingToContinue) => "Give a new task, without follow_up.",
        (_, RunFault::TimeLimit) => "Ask for less at a time.",
        (_, RunFault::Interrupted | RunFault::SettingsChanged | RunFault::NoAnswer) => {
            "Ask again if you still need it."
        }
        _ => "The person there can see how to fix it. Ask again after that.",
    };
    format!("{} {next}", what_failed(request, fault))
}

pub(super) fn what_failed(request: &Request, fault: RunFault) -> String {
    let cause = match fault {
        RunFault::NoSandbox => "was not started, because its sandbox could not start",
        RunFault::NoClient => "could not be started",
        RunFault::ClientTooOld => "was not started, because it is too old to be confined",
        RunFault::NoFolder => {
            "was not started, because the project's folder is missing or could not be made ready"
        }
        RunFault::UnknownProject => {
            "was not started, because the project that was named is not shared for that"
        }
        RunFault::UnknownBase => {
            "was not started, because the project does not have the base that was named"
        }
        RunFault::DiskFull => "could not work, because the disk is full",
        RunFault::NothingToContinue => {
            "was not started, because the earlier task's work is gone, is in use or may no longer be continued"
        }
        RunFault::Login => "is not logged in",
        RunFault::Quota => "has used up its quota",
        RunFault::Crashed => "failed",
        RunFault::NoAnswer if request.kind() == Kind::Task => {
            "stopped without reporting whether the task is done"
        }
        RunFault::NoAnswer => "gave no answer",
        RunFault::TimeLimit => "was stopped at its time limit",
        RunFault::Interrupted => "was interrupted when Drawbridge stopped",
        RunFault::SettingsChanged => "was stopped, because its settings were changed",
        RunFault::Unknown => "failed for a reason that this version does not know",
    };
    let peer = &request.peer_name;
    let noun = request.body().noun();
    match request.direction {
        Direction::Incoming => format!("Your agent, woken for a {noun} from {peer}, {cause}."),
        Direction::Outgoing => format!("The agent on {peer} {cause}."),
    }
}
