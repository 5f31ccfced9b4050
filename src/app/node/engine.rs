//! The thread that owns the exchange, so that syncing to disk never stalls a socket.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_exchange::mail::MailRound;
use drawbridge_exchange::requests::files::{
    TransferJob, TransferJobCommand, TransferJobId, TransferJobResult,
};
use drawbridge_exchange::runs::{AgentJob, AgentJobCommand, AgentJobResult};
use drawbridge_exchange::{Dial, Effect, Exchange, PipeId};
use drawbridge_model::network::NetworkPlan;
use drawbridge_model::{Bytes, PublicKey, RequestId, RunId, Timestamp};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub type EngineTask = Box<dyn FnOnce(&mut Engine) + Send>;
pub type Dials = UnboundedReceiver<(PipeEffects, Dial)>;
pub type BackgroundJobs = UnboundedReceiver<BackgroundJob>;

/// The channels through which the rest of the node talks to the engine.
pub struct Handles {
    pub engine_tasks: mpsc::Sender<EngineTask>,
    pub version: watch::Receiver<u64>,
    pub dials: Dials,
    pub background_jobs: BackgroundJobs,
}

pub enum BackgroundJob {
    TransferJob { id: TransferJobId, request: RequestId, job: TransferJob, stop: CancellationToken },
    DiscardWorkspace(RequestId),
    Mail(MailRound),
    AgentJob { id: RunId, conversation: RequestId, job: AgentJob, stop: CancellationToken },
}

/// Owns the exchange, and passes its effects and jobs to the tokio tasks that carry them out. It is
/// unrelated to the code gate's engines.
pub struct Engine {
    pub exchange: Exchange,
    pipes: HashMap<PipeId, (UnboundedSender<Effect>, DropGuard)>,
    dials: UnboundedSender<(PipeEffects, Dial)>,
    transfer_jobs: HashMap<TransferJobId, DropGuard>,
    agent_jobs: HashMap<RunId, DropGuard>,
    background_jobs: UnboundedSender<BackgroundJob>,
    plan: watch::Sender<NetworkPlan>,
    running: bool,
    // This field is dropped last, so that whoever watches it knows that the vault is closed.
    version: watch::Sender<u64>,
}

/// The effects that the exchange wants carried out on one pipe. The queue stays short, because the
/// exchange limits the messages in flight on each link.
pub struct PipeEffects {
    pub pipe: PipeId,
    pub effects: UnboundedReceiver<Effect>,
    /// This is cancelled together with the `Close` effect, which a pipe that is stuck in a write
    /// would never read.
    pub closing: CancellationToken,
}

const TICK: Duration = Duration::from_secs(1);
/// While the exchange is idle, and no event has come for `IDLE_AFTER`, the thread wakes only this
/// often. Anything that is due to expire still does so before the next event is handled.
const IDLE_TICK: Duration = Duration::from_secs(8);
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// A wait that overruns by this much means that the computer was asleep.
const SLEEP_THRESHOLD: Duration = Duration::from_secs(10);

impl Engine {
    pub fn spawn(exchange: Exchange, plan: watch::Sender<NetworkPlan>) -> io::Result<Handles> {
        let (engine_tasks, queue) = mpsc::channel();
        // The version starts at a random number, so that a page does not mistake a restarted node's
        // state for the state that it already has.
        let (version, versions) = watch::channel(u32::from_le_bytes(Bytes::random().0).into());
        let ((dials, dial_receiver), (background_jobs, job_receiver)) =
            (unbounded_channel(), unbounded_channel());
        let (pipes, transfer_jobs, agent_jobs) = Default::default();
        let engine = Self {
            exchange,
            pipes,
            dials,
            transfer_jobs,
            agent_jobs,
            background_jobs,
            plan,
            running: true,
            version,
        };
        std::thread::Builder::new()
            .name("exchange".to_owned())
            .spawn(move || engine.run(&queue))?;
        Ok(Handles {
            engine_tasks,
            version: versions,
            dials: dial_receiver,
            background_jobs: job_receiver,
        })
    }

    pub fn stop(&mut self) {
        self.exchange.finish_shutdown();
        self.running = false;
    }

    pub fn add_pipe(&mut self, pipe: PipeId) -> PipeEffects {
        let ((sender, effects), closing) = (unbounded_channel(), CancellationToken::new());
        self.pipes.insert(pipe, (sender, closing.clone().drop_guard()));
        PipeEffects { pipe, effects, closing }
    }

    pub fn remove_pipe(&mut self, pipe: PipeId) {
        self.pipes.remove(&pipe);
        self.exchange.handle_closed(pipe);
    }

    /// Starts a job that serves a transfer's files, if they are cleared for `peer`. The token is
    /// cancelled when the job must stop.
    pub fn begin_serving(
        &mut self,
        peer: PublicKey,
        id: RequestId,
    ) -> Option<(TransferJobId, Cleared<ToPeer>, CancellationToken)> {
        let (job, cleared) = self.exchange.begin_serving(peer, id)?;
        Some((job, cleared, self.add_transfer_job(job)))
    }

    pub fn finish_transfer_job(&mut self, job: TransferJobId, result: TransferJobResult) {
        self.transfer_jobs.remove(&job);
        self.exchange.finish_transfer_job(job, result);
    }

    pub fn finish_agent_job(&mut self, job: RunId, result: AgentJobResult) {
        self.agent_jobs.remove(&job);
        self.exchange.finish_agent_job(job, result);
    }

    fn add_transfer_job(&mut self, job: TransferJobId) -> CancellationToken {
        let stop = CancellationToken::new();
        self.transfer_jobs.insert(job, stop.clone().drop_guard());
        stop
    }

    fn run(mut self, queue: &mpsc::Receiver<EngineTask>) {
        let (mut now, mut next_tick) = (Timestamp::now(), Instant::now() + TICK);
        let (mut last_event, mut is_idle) = (Instant::now(), false);
        while self.running {
            // Agent jobs come first, because starting a run changes its request, and the peer is
            // told of that in an effect.
            self.exchange
                .poll_agent_jobs()
                .into_iter()
                .for_each(|command| self.carry_out_agent_command(command));
            // Publish the plan first, so that no dial uses a relay setting that has just been
            // replaced.
            let (effects, plan) = (self.exchange.poll_effects(), self.exchange.network_plan());
            self.plan.send_if_modified(|old| std::mem::replace(old, plan) != *old);
            effects.into_iter().for_each(|effect| self.dispatch(effect));
            self.exchange
                .poll_transfer_jobs()
                .into_iter()
                .for_each(|command| self.carry_out_transfer_command(command));
            for round in self.exchange.poll_mail() {
                self.background_jobs.send(BackgroundJob::Mail(round)).ok();
            }
            if self.exchange.take_changed() {
                self.version.send_modify(|version| *version += 1);
            }
            let until_tick = next_tick.saturating_duration_since(Instant::now());
            let wait = if is_idle { IDLE_TICK } else { until_tick };
            let job = queue.recv_timeout(wait);
            let before = std::mem::replace(&mut now, Timestamp::now());
            self.exchange.set_time(now);
            if now.since(before) >= wait + SLEEP_THRESHOLD {
                self.exchange.note_sleep(before);
            }
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                // A failure is logged where it happens, and the next tick tries again.
                self.exchange.handle_timeout().ok();
            }
            match job {
                Ok(job) => {
                    job(&mut self);
                    (last_event, is_idle) = (Instant::now(), false);
                }
                Err(RecvTimeoutError::Timeout) => {
                    is_idle = last_event.elapsed() >= IDLE_AFTER && self.exchange.is_idle();
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn carry_out_transfer_command(&mut self, command: TransferJobCommand) {
        let job = match command {
            TransferJobCommand::Start(id, request, job) => {
                BackgroundJob::TransferJob { id, request, job, stop: self.add_transfer_job(id) }
            }
            TransferJobCommand::DiscardWorkspace(request) => {
                BackgroundJob::DiscardWorkspace(request)
            }
            TransferJobCommand::Stop(id) => return drop(self.transfer_jobs.remove(&id)),
        };
        self.background_jobs.send(job).ok();
    }

    fn carry_out_agent_command(&mut self, command: AgentJobCommand) {
        match command {
            AgentJobCommand::Start { id, conversation, job } => {
                let stop = CancellationToken::new();
                self.agent_jobs.insert(id, stop.clone().drop_guard());
                self.background_jobs
                    .send(BackgroundJob::AgentJob { id, conversation, job, stop })
                    .ok();
            }
            AgentJobCommand::Stop(id) => drop(self.agent_jobs.remove(&id)),
        }
    }

    /// Passes an effect to its pipe's task. A failed send is ignored: it means that the task has
    /// ended, which the task reports itself.
    pub fn dispatch(&mut self, effect: Effect) {
        match effect {
            Effect::Dial(pipe, dial) => {
                let pipe_effects = self.add_pipe(pipe);
                self.dials.send((pipe_effects, dial)).ok();
            }
            Effect::Close { pipe, .. } => {
                self.pipes
                    .remove(&pipe)
                    .map(|(pipe_effects, _closing)| pipe_effects.send(effect).ok());
            }
            Effect::Tell(pipe, _)
            | Effect::Welcome(pipe)
            | Effect::Send(pipe, ..)
            | Effect::Approver(pipe, _)
            | Effect::Signal(pipe, _) => {
                self.pipes.get(&pipe).map(|(pipe_effects, _)| pipe_effects.send(effect).ok());
            }
        }
    }
}
