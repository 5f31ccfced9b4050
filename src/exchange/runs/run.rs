//! One run of the agent: its record, what stops it, and its end.

use std::time::Duration;

use drawbridge_model::{
    ClientId, LineKind, RequestId, RunFailure, RunFault, RunId, TaskStatus, Text, Timestamp,
    Transcript,
};
use drawbridge_store::AuditEvent;
use serde::{Deserialize, Serialize};

use super::wording;
use crate::requests::question::Answer;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::task::Task;
use crate::requests::{Kind, clearing, lifecycle, question, task};
use crate::runs::{Launch, RunPermissions};
use crate::{State, Transaction, notices, projects};

/// How long a client may take after its reply, to save its conversation and exit.
const EXIT_TIME: Duration = Duration::from_secs(30);

/// The record of one run. It is stored before the agent starts, so that a crash cannot make a run
/// happen twice unnoticed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: RunId,
    pub client: ClientId,
    pub started: Timestamp,
    /// When the agent gave its answer, result or question through a tool.
    pub replied: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub failure: Option<RunFailure>,
    /// The run was stopped before it had replied, and a later run takes over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
}

/// Why a run is stopped.
pub(super) enum StopReason {
    /// The run's request has moved on, or a later run will take over.
    NotNeededNow,
    /// The run's request ends with this failure.
    Failure(RunFailure),
}

/// Records that the agent has replied, so that the peer's text no longer waits for it.
pub(crate) fn note_reply(tx: &mut Transaction, id: RequestId) {
    let now = tx.now;
    lifecycle::update(tx, id, |request| {
        request.for_agent = None;
        if let Some(run) = request.runs.last_mut().filter(|run| run.ended.is_none()) {
            run.replied.get_or_insert(now);
        }
    });
}

pub(super) fn awaits_reply_from(request: &Request, id: RunId) -> bool {
    request.stage == Stage::AssignedToRun
        && request.active_run().is_some_and(|run| run.id == id && run.replied.is_none())
}

pub(super) fn record_start(tx: &mut Transaction, id: RunId, launch: &Launch) {
    let run = Run {
        id,
        client: launch.permissions.agent.client,
        started: tx.now,
        replied: None,
        ended: None,
        failure: None,
        suspended: false,
    };
    lifecycle::update(tx, launch.request, |request| request.runs.push(run));
    tx.checkpoint.log(AuditEvent::new("run_started").peer(&launch.peer).id(launch.request));
}

/// What the request's next run may do, or `None` if it cannot have one.
///
/// A task's conversation holds whatever its earlier runs could read, so it must not continue once the
/// person has taken some of that away from the peer.
pub(super) fn permissions_to_start(state: &State, request: &Request) -> Option<RunPermissions> {
    let Some(task) = request.body_as::<Task>() else {
        let project_folder =
            projects::of_request(state, request).map(|project| project.folder.clone());
        let permissions = RunPermissions::for_peer(state, request.peer);
        let permissions = permissions.filter(|_| request.body().wakes_agent(request, state))?;
        return Some(RunPermissions { project_folder, ..permissions });
    };
    let permissions = RunPermissions::for_task(state, request.peer, task.location.as_ref()?);
    permissions.filter(|_| !task::was_access_narrowed(state, request))
}

/// Handles a request that can no longer have a run, because the settings changed while it waited
/// for its turn. It goes to the inbox if it can, and otherwise fails.
pub(super) fn handle_no_run(tx: &mut Transaction, request: &Request) {
    match clearing::stage_with_agent(tx, request) {
        Stage::AssignedToRun => {
            let detail = "Waking is off, or the client, the project or the peer's reach has \
                changed since the task was approved.";
            fail(tx, request, RunFault::SettingsChanged.because(detail));
        }
        stage => lifecycle::advance(tx, request.id, stage),
    }
}

/// Why the request's run must be stopped now, if it must. `granted` is what the run was started
/// with.
pub(super) fn reason_to_stop(
    state: &State,
    id: RequestId,
    granted: &RunPermissions,
) -> Option<StopReason> {
    let active = state.requests.get(id).and_then(|request| Some((request, request.active_run()?)));
    let Some((request, run)) = active else { return Some(StopReason::NotNeededNow) };
    let is_needed = match run.replied {
        None => request.stage == Stage::AssignedToRun,
        Some(at) => state.now.is_within(EXIT_TIME, at) && !request.was_stopped(),
    };
    if !is_needed {
        return Some(StopReason::NotNeededNow);
    }
    let Some(allowed) = granted.as_allowed_now(state, request.peer) else {
        return Some(StopReason::Failure(
            RunFault::SettingsChanged.because("You changed what it may do."),
        ));
    };
    if state.is_paused() || allowed.agent.command != granted.agent.command {
        // The request stays assigned to a run, so a new one continues with it.
        return Some(StopReason::NotNeededNow);
    }
    let limit = state.limits.run_seconds.duration();
    (state.now >= state.uptime.deadline(run.started, limit)).then(|| {
        let detail = format!(
            "The limit is {} s. You can raise limits.runSeconds in settings.json.",
            limit.as_secs()
        );
        StopReason::Failure(RunFault::TimeLimit.because(detail))
    })
}

/// Records the end of a run, and acts on its result. `result` holds the agent's last words, which
/// are its reply if it used no tool to give one. It is `None` if the run was stopped without a
/// failure.
pub(super) fn finish(
    tx: &mut Transaction,
    id: RequestId,
    run: RunId,
    result: Option<Result<String, RunFailure>>,
    transcript: Transcript,
) {
    let Some(request) = tx.requests.get(id).cloned() else { return };
    let starts_afresh = has_lost_its_conversation(&request, result.as_ref(), &transcript);
    let silence = || RunFault::NoAnswer.because("It ended without saying anything.");
    let reply = result
        .filter(|_| awaits_reply_from(&request, run) && !starts_afresh)
        .map(|words| Text::try_from(words?).map_err(|_| silence()));
    let failure = reply.clone().and_then(Result::err);
    let has_replied =
        reply.is_some() || request.active_run().is_some_and(|run| run.replied.is_some());
    let is_suspended = !has_replied && request.stage == Stage::AssignedToRun;

    let detail = match &failure {
        Some(failure) => failure.fault.to_string(),
        None if has_replied => "ok".to_owned(),
        None if is_suspended => "suspended".to_owned(),
        None => "stopped".to_owned(),
    };
    tx.checkpoint.log(AuditEvent::new("run_ended").peer(&request.peer_name).id(id).detail(detail));
    let now = tx.now;
    lifecycle::update(tx, id, |request| {
        if let Some(run) = request.runs.last_mut() {
            run.ended = Some(now);
            run.failure = failure;
            run.suspended = is_suspended;
        }
    });
    task::update_task(tx, id, |task| {
        task.session = transcript.session.or(task.session.take()).filter(|_| !starts_afresh);
        if let Some(mut ran) = transcript.commands {
            let all = task.commands.get_or_insert_default();
            all.extend(ran.take());
            all.left_out += ran.left_out;
        }
    });
    match reply {
        None => {}
        Some(Err(failure)) => fail(tx, &request, failure),
        Some(Ok(text)) if request.kind() == Kind::Task => {
            task::conclude_with_final_message(tx, &request, text)
        }
        Some(Ok(text)) => question::submit_answer(tx, &request, Answer::without_sources(text)),
    }
}

fn fail(tx: &mut Transaction, request: &Request, RunFailure { fault, detail }: RunFailure) {
    notices::warn_about(
        tx,
        request.id,
        format!("{} {detail}", wording::what_failed(request, fault)),
    );
    if request.kind() == Kind::Task {
        task::conclude(tx, request.id, TaskStatus::Failed, Some(fault), None);
    } else {
        lifecycle::end(tx, request.id, Ending::RunFailed(fault));
    }
}

/// Whether the run failed because it had no conversation to resume. A client that is suspended just
/// after it starts has not yet saved its conversation, and fails at once when told to resume it.
fn has_lost_its_conversation(
    request: &Request,
    result: Option<&Result<String, RunFailure>>,
    transcript: &Transcript,
) -> bool {
    matches!(result, Some(Err(RunFailure { fault: RunFault::Crashed, .. })))
        && request.runs.iter().rev().nth(1).is_some_and(|previous| previous.suspended)
        && request.body_as::<Task>().is_some_and(|task| task.session.is_some())
        && transcript.lines().all(|line| line.kind == LineKind::Warning)
}
