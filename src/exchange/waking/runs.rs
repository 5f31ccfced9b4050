//! One run of the agent: its turn in the queue, its start, what stops it, and its end.

use std::time::Duration;

use drawbridge_model::{
    ClientId, FileSource, LineKind, Name, Problem, RequestId, RunFailure, RunFault, RunId, Sources,
    TaskStatus, Text, Timestamp, Transcript,
};
use drawbridge_store::AuditEvent;
use serde::{Deserialize, Serialize};

use super::errands::Role;
use super::{Errand, ErrandOrder, Speaker, Terms};
use crate::Exchange;
use crate::request::{Direction, Ending, Kind, Request, Stage};

/// So that runs cannot fill the page, or the places that the open agent needs.
const MAX_OPEN_OFFERS: usize = 10;
/// After its reply, for the client to save its conversation and exit.
const PARTING_TIME: Duration = Duration::from_secs(30);

/// Stored before the agent starts, so that a run is never repeated unseen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub client: ClientId,
    pub started: Timestamp,
    /// When it gave its answer, result or question through a tool.
    pub replied: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub failure: Option<RunFailure>,
    /// It was stopped before it had replied, and a later run takes over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
}

pub struct Launch {
    pub request: RequestId,
    pub peer: Name,
    pub paired_at: Timestamp,
    pub terms: Terms,
    pub resume: Option<String>,
    pub prompt: String,
}

pub(super) struct Live {
    pub terms: Terms,
    pub transcript: Transcript,
    /// Counts the changes of the transcript.
    pub printed: u64,
    pub stored: Timestamp,
    cut_off: Option<RunFailure>,
}

impl Live {
    pub fn new(terms: Terms, now: Timestamp) -> Self {
        Self { terms, transcript: Transcript::default(), printed: 0, stored: now, cut_off: None }
    }

    /// `None` if it was suspended, or stopped because its request has moved on.
    pub fn result(
        self,
        words: Result<String, RunFailure>,
        stopped: bool,
    ) -> Option<Result<String, RunFailure>> {
        self.cut_off.map(Err).or((!stopped).then_some(words))
    }
}

impl Request {
    pub fn running(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.ended.is_none())
    }

    /// Such a request stays in memory, even when it is over.
    pub fn is_at_work(&self) -> bool {
        self.running().is_some() || self.needs_survey()
    }

    pub(super) fn awaits_run(&self, id: RunId) -> bool {
        self.stage == Stage::WithRun
            && self.running().is_some_and(|run| run.id == id && run.replied.is_none())
    }
}

impl Exchange {
    /// To the asker, whose name `peer` must be. For a file request, it is the answer.
    pub fn offer_in_run(
        &mut self,
        (speaker, id): (Speaker, RequestId),
        peer: Option<&str>,
        source: FileSource,
        note: Option<Text>,
    ) -> Result<RequestId, Problem> {
        let request = self.requests.get(id).filter(|request| self.is_with(request, speaker));
        let answers = (request.ok_or(Problem::RunOver)?.kind == Kind::File).then_some(id);
        let asker = self.recipient(peer, Some(id)).map_err(|_| Problem::OutsideRun)?;
        let is_open =
            |it: &&Request| it.is(Kind::Offer, Direction::Outgoing, asker) && it.is_open();
        if answers.is_none() && self.requests.iter().filter(is_open).count() >= MAX_OPEN_OFFERS {
            return Err(Problem::TooManyOffers);
        }
        self.offer(speaker, asker, source, note, answers)
    }

    pub(crate) fn note_reply(&mut self, id: RequestId) {
        let now = self.now;
        self.amend(id, |request| {
            request.for_agent = None;
            let running = request.runs.last_mut().filter(|run| run.ended.is_none());
            running.map(|run| run.replied.get_or_insert(now));
        });
    }

    pub(super) fn start_run(&mut self, id: RequestId) -> Option<ErrandOrder> {
        let request = self.requests.get(id)?;
        let Some(terms) =
            self.terms_with(request.peer).filter(|terms| self.can_run(request, terms))
        else {
            self.store_or_pause(|this| this.do_without_run(id))?;
            return None;
        };
        if !self.has_room_for(request, &terms) {
            return None;
        }
        let (conversation, launch) = self.launch_for(request, terms)?;
        let (run, started, terms) = (self.errands.unused_id(), self.now, &launch.terms);
        self.store_or_pause(|this| {
            let (client, (replied, ended, failure)) = (terms.agent.client, Default::default());
            let record =
                Run { id: run, client, started, replied, ended, failure, suspended: false };
            this.amend(id, |request| request.runs.push(record));
            this.checkpoint.log(AuditEvent::new("run_started").peer(&launch.peer).id(id));
        })?;
        Some(self.errands.start(run, (id, conversation), Errand::Run(launch.into()), self.now))
    }

    /// Says why in `live`, if that fails the request.
    pub(super) fn must_stop(&self, request: &Request, live: &mut Live) -> bool {
        let Some(run) = request.running() else { return true };
        let limit = self.limits.run_seconds.duration();
        let is_wanted = match run.replied {
            None => request.stage == Stage::WithRun,
            Some(at) => self.now.is_within(PARTING_TIME, at) && !request.was_stopped(),
        };
        let terms = self.terms_with(request.peer).filter(|terms| terms.cover(&live.terms));
        let has_new_command = |terms: &Terms| terms.agent.command != live.terms.agent.command;
        live.cut_off = if !is_wanted {
            return true;
        } else if terms.is_none() {
            Some(RunFault::SettingsChanged.because("You changed what it may do."))
        } else if self.checkpoint.is_paused() || terms.as_ref().is_some_and(has_new_command) {
            // The request stays with the woken agent, so a new run goes on with it.
            return true;
        } else if self.now >= self.uptime.deadline(run.started, limit) {
            let advice = "You can raise limits.runSeconds in settings.json.";
            Some(
                RunFault::TimeLimit
                    .because(format!("The limit is {} s. {advice}", limit.as_secs())),
            )
        } else {
            None
        };
        live.cut_off.is_some()
    }

    /// An agent that used no tool has replied with its last words.
    pub(super) fn take_run(
        &mut self,
        (id, run): (RequestId, RunId),
        result: Option<Result<String, RunFailure>>,
        transcript: Transcript,
    ) {
        let Some(request) = self.requests.get(id).cloned() else { return };
        let silent = || RunFault::NoAnswer.because("It ended without saying anything.");
        let starts_afresh = request.has_lost_its_conversation(result.as_ref(), &transcript);
        let awaited = result.filter(|_| request.awaits_run(run) && !starts_afresh);
        let words = awaited.map(|words| Text::try_from(words?).map_err(|_| silent()));
        let (now, failure) = (self.now, words.clone().and_then(Result::err));
        let has_replied =
            words.is_some() || request.running().is_some_and(|run| run.replied.is_some());
        let suspended = !has_replied && request.stage == Stage::WithRun;
        let usual = if has_replied {
            "ok"
        } else if suspended {
            "suspended"
        } else {
            "stopped"
        };
        let detail = failure.as_ref().map_or(usual.to_owned(), |failure| failure.fault.to_string());
        self.checkpoint
            .log(AuditEvent::new("run_ended").peer(&request.peer_name).id(id).detail(detail));
        self.amend(id, |request| {
            if let Some(run) = request.runs.last_mut() {
                (run.ended, run.failure, run.suspended) = (Some(now), failure, suspended);
            }
            if let Some(task) = &mut request.task {
                task.session =
                    transcript.session.or(task.session.take()).filter(|_| !starts_afresh);
                if let Some(ran) = transcript.commands {
                    let all = task.commands.get_or_insert_default();
                    all.extend(ran.listed);
                    all.left_out += ran.left_out;
                }
            }
        });
        match (words, request.kind) {
            (None, _) => {}
            (Some(Err(failure)), _) => self.fail_run(&request, failure),
            (Some(Ok(text)), Kind::Task) => self.conclude_by_last_words(&request, text),
            (Some(Ok(text)), _) => self.submit_answer(&request, text, Sources::default()),
        }
    }

    pub(super) fn interrupt_lost_runs(&mut self) {
        let running = self.requests.iter().filter_map(|it| Some((it.id, it.running()?.id)));
        let lost: Vec<_> =
            running.filter(|(_, run)| !self.errands.going.contains_key(run)).collect();
        for (id, run) in lost {
            self.amend(id, |it| it.task.iter_mut().for_each(|task| task.lost_a_run = true));
            let failure = RunFault::Interrupted.because("It was not started again.");
            self.take_run((id, run), Some(Err(failure)), self.transcript(id, run));
        }
    }

    /// Tasks can take hours, so they leave the last place to questions.
    fn has_room_for(&self, request: &Request, terms: &Terms) -> bool {
        let runs = || {
            self.errands.going.values().filter_map(|going| match &going.role {
                Role::Run(live) => Some(&live.terms),
                _ => None,
            })
        };
        let (most, tasks) = (self.limits.runs_at_once.count(), || runs().filter(|run| run.writes));
        let in_place = |terms: &Terms| terms.place.as_ref().is_some_and(|place| !place.own_copy);
        let task_fits =
            || tasks().count() < (most - 1).max(1) && !(in_place(terms) && tasks().any(in_place));
        runs().count() < most
            && !request.about.is_some_and(|task| self.errands.is_busy_with(task))
            && (request.kind != Kind::Task || task_fits())
    }

    /// A task's conversation holds whatever its earlier runs could read, so it must not go on
    /// once some of that has been taken out of the peer's reach.
    fn can_run(&self, request: &Request, terms: &Terms) -> bool {
        let narrowed_at = self.checkpoint.peer(request.peer).and_then(|peer| peer.narrowed_at);
        let has_read_more =
            request.runs.first().is_some_and(|run| narrowed_at >= Some(run.started));
        request.task.as_ref().is_none_or(|task| task.place == terms.place && !has_read_more)
    }

    /// Waking was changed while it waited for its turn.
    fn do_without_run(&mut self, id: RequestId) {
        let Some(request) = self.requests.get(id).cloned() else { return };
        match self.stage_with_agent(&request) {
            Stage::WithRun => {
                let detail = "Waking is off, or has another client, another folder or less \
                    reach than when the task was approved.";
                self.fail_run(&request, RunFault::SettingsChanged.because(detail));
            }
            stage => self.advance(id, stage),
        }
    }

    fn fail_run(&mut self, request: &Request, RunFailure { fault, detail }: RunFailure) {
        let what = super::wording::what_failed(request, fault);
        self.warn_about(request.id, format!("{what} {detail}"));
        match request.kind {
            Kind::Task => self.conclude(request.id, (TaskStatus::Failed, Some(fault)), None),
            _ => self.end(request.id, Ending::RunFailed(fault)),
        }
    }

    fn store_or_pause(&mut self, change: impl FnOnce(&mut Self)) -> Option<()> {
        let stored = self.transact(|this| {
            change(this);
            Ok(())
        });
        self.errands.setback = stored.is_err().then_some(self.now);
        stored.ok()
    }
}

impl Request {
    /// A client that is suspended just after its start has not yet saved the conversation, and
    /// then fails at once when it is told to resume it.
    fn has_lost_its_conversation(
        &self,
        result: Option<&Result<String, RunFailure>>,
        transcript: &Transcript,
    ) -> bool {
        matches!(result, Some(Err(RunFailure { fault: RunFault::Crashed, .. })))
            && self.runs.iter().rev().nth(1).is_some_and(|before| before.suspended)
            && self.task.as_ref().is_some_and(|task| task.session.is_some())
            && transcript.lines().all(|line| line.kind == LineKind::Warning)
    }

    pub(super) fn was_stopped(&self) -> bool {
        use Ending::{Done, NoFile, TaskFailed};
        !self.is_open() && !matches!(self.stage, Stage::Over(Done | NoFile | TaskFailed))
    }
}
