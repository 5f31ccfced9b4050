//! What the signed-in person sees of waking and of runs.

use drawbridge_model::{
    ClientId, Name, RequestId, RunFailure, Timestamp, TranscriptLine, WakeSettings,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::State;
use crate::requests::Kind;
use crate::requests::request::Request;
use crate::requests::stage::Stage;
use crate::runs::{AgentJobs, Run, ledger};

#[derive(Serialize, JsonSchema)]
pub struct WakingView {
    wake: Option<WakeSettings>,
    wake_turned_off: Option<WakeSettings>,
    run_limits: RunLimits,
    pub checking: Vec<SecondCheckView>,
    pub runs: Vec<ActiveRunView>,
}

#[derive(Serialize, JsonSchema)]
struct RunLimits {
    run_seconds: usize,
    test_seconds: usize,
    check_seconds: usize,
    runs_at_once: usize,
    runs_per_peer_per_day: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct SecondCheckView {
    id: RequestId,
    peer: Name,
}

#[derive(Serialize, JsonSchema)]
pub struct ActiveRunView {
    id: RequestId,
    peer: Name,
    kind: Kind,
    /// `None` while the run waits for its turn.
    started: Option<Timestamp>,
    /// Changes whenever the run has printed more.
    printed: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct RunView {
    /// The id of its ledger in the Guard view.
    conversation: String,
    client: ClientId,
    started: Timestamp,
    ended: Option<Timestamp>,
    failure: Option<RunFailure>,
    suspended: bool,
    lines: Vec<TranscriptLine>,
    lines_left_out: usize,
}

impl WakingView {
    pub(crate) fn of(state: &State, jobs: &AgentJobs) -> Self {
        let mut requests: Vec<_> = state.requests.iter().collect();
        requests.sort_by_key(|request| request.created);
        let at = |stage| requests.iter().filter(move |request| request.stage == stage);
        let limits = &state.limits;
        Self {
            wake: state.wake_settings(),
            wake_turned_off: state.checkpoint.waking_turned_off().cloned(),
            run_limits: RunLimits {
                run_seconds: limits.run_seconds.count(),
                test_seconds: limits.test_seconds.count(),
                check_seconds: limits.check_seconds.count(),
                runs_at_once: limits.runs_at_once.count(),
                runs_per_peer_per_day: limits.runs_per_peer_per_day.count(),
            },
            checking: at(Stage::InSecondCheck)
                .map(|request| SecondCheckView { id: request.id, peer: request.peer_name.clone() })
                .collect(),
            runs: at(Stage::AssignedToRun)
                .map(|request| ActiveRunView::of(jobs, request))
                .collect(),
        }
    }
}

impl ActiveRunView {
    fn of(jobs: &AgentJobs, request: &Request) -> Self {
        let run = request.active_run();
        Self {
            id: request.id,
            peer: request.peer_name.clone(),
            kind: request.kind(),
            started: run.map(|run| run.started),
            printed: run
                .and_then(|run| jobs.live_run(request.id, run.id))
                .map_or(0, |live| live.updates),
        }
    }
}

impl RunView {
    pub(crate) fn of(state: &State, jobs: &AgentJobs, request: RequestId, run: &Run) -> Self {
        let transcript = jobs.transcript(state, request, run.id);
        Self {
            conversation: ledger::conversation_id(state, request, run.id),
            client: run.client,
            started: run.started,
            ended: run.ended,
            failure: run.failure.clone(),
            suspended: run.suspended,
            lines: transcript.lines().cloned().collect(),
            lines_left_out: transcript.lines_left_out(),
        }
    }
}
