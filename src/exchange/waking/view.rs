//! What the signed-in person sees of waking and of runs.

use drawbridge_model::{
    ClientId, Name, RequestId, RunFailure, Timestamp, TranscriptLine, WakeSettings,
};
use serde::Serialize;

use super::errands::Role;
use crate::request::{Kind, Request, Stage};
use crate::{Exchange, timeline_id};

#[derive(Serialize)]
pub struct WakingView {
    wake: Option<WakeSettings>,
    wake_turned_off: Option<WakeSettings>,
    run_limits: RunLimits,
    pub checking: Vec<Checking>,
    pub runs: Vec<ActiveRun>,
}

#[derive(Serialize)]
struct RunLimits {
    run_seconds: usize,
    check_seconds: usize,
    runs_at_once: usize,
    runs_per_peer_per_day: usize,
}

#[derive(Serialize)]
pub struct Checking {
    id: RequestId,
    peer: Name,
}

#[derive(Serialize)]
pub struct ActiveRun {
    id: RequestId,
    peer: Name,
    kind: Kind,
    /// `None` while it waits for its turn.
    started: Option<Timestamp>,
    printed: u64,
}

#[derive(Serialize)]
pub struct RunView {
    /// Its timeline in the Guard view.
    conversation: String,
    client: ClientId,
    started: Timestamp,
    ended: Option<Timestamp>,
    failure: Option<RunFailure>,
    suspended: bool,
    lines: Vec<TranscriptLine>,
    lines_left_out: usize,
}

impl Exchange {
    pub fn waking(&self) -> Option<WakeSettings> {
        self.checkpoint.waking().cloned()
    }

    pub(crate) fn waking_view(&self) -> WakingView {
        let mut requests: Vec<_> = self.requests.iter().collect();
        requests.sort_by_key(|request| request.created);
        let checking = requests.iter().filter(|request| request.stage == Stage::Checking);
        let runs = requests.iter().filter(|request| request.stage == Stage::WithRun);
        let limits = &self.limits;
        WakingView {
            wake: self.waking(),
            wake_turned_off: self.checkpoint.waking_turned_off().cloned(),
            run_limits: RunLimits {
                run_seconds: limits.run_seconds.count(),
                check_seconds: limits.check_seconds.count(),
                runs_at_once: limits.runs_at_once.count(),
                runs_per_peer_per_day: limits.runs_per_peer_per_day.count(),
            },
            checking: checking
                .map(|it| Checking { id: it.id, peer: it.peer_name.clone() })
                .collect(),
            runs: runs.map(|request| self.active_run(request)).collect(),
        }
    }

    pub(crate) fn run_views(&self, request: &Request) -> Vec<RunView> {
        let views = request.runs.iter().map(|run| {
            let transcript = self.transcript(request.id, run.id);
            RunView {
                conversation: timeline_id(request.id, run.id),
                client: run.client,
                started: run.started,
                ended: run.ended,
                failure: run.failure.clone(),
                suspended: run.suspended,
                lines: transcript.lines().cloned().collect(),
                lines_left_out: transcript.lines_left_out(),
            }
        });
        views.collect()
    }

    fn active_run(&self, request: &Request) -> ActiveRun {
        let run = request.running();
        let printed = match run.and_then(|run| self.errands.going.get(&run.id)).map(|it| &it.role) {
            Some(Role::Run(live)) => live.printed,
            _ => 0,
        };
        let (id, peer, kind) = (request.id, request.peer_name.clone(), request.kind);
        ActiveRun { id, peer, kind, started: run.map(|run| run.started), printed }
    }
}
