//! The thread that owns the exchange, so that syncing to disk never stalls a socket.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_exchange::{
    Dial, Effect, Errand, ErrandDone, ErrandOrder, Exchange, Finished, Order, PipeId, Work, WorkId,
};
use drawbridge_model::network::NetworkPlan;
use drawbridge_model::{Bytes, PublicKey, RequestId, RunId, Timestamp};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub type Job = Box<dyn FnOnce(&mut Engine) + Send>;
pub type Dials = UnboundedReceiver<(Orders, Dial)>;
pub type Chores = UnboundedReceiver<BackgroundJob>;

pub struct Handles {
    pub jobs: mpsc::Sender<Job>,
    pub version: watch::Receiver<u64>,
    pub dials: Dials,
    pub chores: Chores,
}

pub enum BackgroundJob {
    Work { id: WorkId, request: RequestId, work: Work, stop: CancellationToken },
    Discard(RequestId),
    Errand { id: RunId, conversation: RequestId, errand: Errand, stop: CancellationToken },
}

pub struct Engine {
    pub exchange: Exchange,
    pipes: HashMap<PipeId, (UnboundedSender<Effect>, DropGuard)>,
    dials: UnboundedSender<(Orders, Dial)>,
    works: HashMap<WorkId, DropGuard>,
    errands: HashMap<RunId, DropGuard>,
    chores: UnboundedSender<BackgroundJob>,
    plan: watch::Sender<NetworkPlan>,
    running: bool,
    // Dropped last: whoever watches it then knows that the vault is closed.
    version: watch::Sender<u64>,
}

/// The effects for one pipe. The exchange's window on each link keeps their queue short.
pub struct Orders {
    pub pipe: PipeId,
    pub effects: UnboundedReceiver<Effect>,
    /// Set with the order to close, which a pipe that is stuck in a write would never read.
    pub closing: CancellationToken,
}

const TICK: Duration = Duration::from_secs(1);
/// A wait for the next tick that takes this long means that the computer was asleep.
const SLEEP: Duration = Duration::from_secs(10);

impl Engine {
    pub fn spawn(exchange: Exchange, plan: watch::Sender<NetworkPlan>) -> io::Result<Handles> {
        let (jobs, queue) = mpsc::channel();
        // A random start keeps a page from taking a restarted node's state for the one that it has.
        let (version, versions) = watch::channel(u32::from_le_bytes(Bytes::random().0).into());
        let ((dials, to_dial), (chores, to_do)) = (unbounded_channel(), unbounded_channel());
        let (pipes, works, errands) = Default::default();
        let engine =
            Self { exchange, pipes, dials, works, errands, chores, plan, running: true, version };
        std::thread::Builder::new()
            .name("exchange".to_owned())
            .spawn(move || engine.run(&queue))?;
        Ok(Handles { jobs, version: versions, dials: to_dial, chores: to_do })
    }

    pub fn stop(&mut self) {
        self.running = false;
    }

    pub fn add_pipe(&mut self, pipe: PipeId) -> Orders {
        let ((sender, effects), closing) = (unbounded_channel(), CancellationToken::new());
        self.pipes.insert(pipe, (sender, closing.clone().drop_guard()));
        Orders { pipe, effects, closing }
    }

    pub fn remove_pipe(&mut self, pipe: PipeId) {
        self.pipes.remove(&pipe);
        self.exchange.handle_closed(pipe);
    }

    /// Also gives the signal to stop serving.
    pub fn begin_serving(
        &mut self,
        peer: PublicKey,
        id: RequestId,
    ) -> Option<(WorkId, Cleared<ToPeer>, CancellationToken)> {
        let (work, cleared) = self.exchange.begin_serving(peer, id)?;
        Some((work, cleared, self.add_work(work)))
    }

    pub fn finish_work(&mut self, work: WorkId, finished: Finished) {
        self.works.remove(&work);
        self.exchange.finish_work(work, finished);
    }

    pub fn finish_errand(&mut self, errand: RunId, done: ErrandDone) {
        self.errands.remove(&errand);
        self.exchange.finish_errand(errand, done);
    }

    fn add_work(&mut self, work: WorkId) -> CancellationToken {
        let stop = CancellationToken::new();
        self.works.insert(work, stop.clone().drop_guard());
        stop
    }

    fn run(mut self, queue: &mpsc::Receiver<Job>) {
        let (mut now, mut next_tick) = (Timestamp::now(), Instant::now() + TICK);
        while self.running {
            // Starting a run changes its request, which gives the peer news.
            self.exchange.poll_errands().into_iter().for_each(|order| self.send_on_errand(order));
            // The plan goes first, so that no dial is made under a relay that was just given up.
            let (effects, plan) = (self.exchange.poll_effects(), self.exchange.network_plan());
            self.plan.send_if_modified(|old| std::mem::replace(old, plan) != *old);
            effects.into_iter().for_each(|effect| self.dispatch(effect));
            self.exchange.poll_orders().into_iter().for_each(|order| self.delegate(order));
            if self.exchange.take_changed() {
                self.version.send_modify(|version| *version += 1);
            }
            let job = queue.recv_timeout(next_tick.saturating_duration_since(Instant::now()));
            let before = std::mem::replace(&mut now, Timestamp::now());
            self.exchange.set_time(now);
            if now.since(before) >= SLEEP {
                self.exchange.note_sleep(before);
            }
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                // A failure is logged where it happens, and the next tick tries again.
                self.exchange.handle_timeout().ok();
            }
            match job {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn delegate(&mut self, order: Order) {
        let chore = match order {
            Order::Start(id, request, work) => {
                BackgroundJob::Work { id, request, work, stop: self.add_work(id) }
            }
            Order::Discard(request) => BackgroundJob::Discard(request),
            Order::Stop(id) => return drop(self.works.remove(&id)),
        };
        self.chores.send(chore).ok();
    }

    fn send_on_errand(&mut self, order: ErrandOrder) {
        match order {
            ErrandOrder::Start(id, conversation, errand) => {
                let stop = CancellationToken::new();
                self.errands.insert(id, stop.clone().drop_guard());
                self.chores.send(BackgroundJob::Errand { id, conversation, errand, stop }).ok();
            }
            ErrandOrder::Stop(id) => drop(self.errands.remove(&id)),
        }
    }

    /// A send fails only when the pipe's task has ended, and the task then reports that itself.
    pub fn dispatch(&mut self, effect: Effect) {
        match effect {
            Effect::Dial(pipe, dial) => {
                let orders = self.add_pipe(pipe);
                self.dials.send((orders, dial)).ok();
            }
            Effect::Close { pipe, .. } => {
                self.pipes.remove(&pipe).map(|(orders, _closing)| orders.send(effect).ok());
            }
            Effect::Tell(pipe, _)
            | Effect::Welcome(pipe)
            | Effect::Send(pipe, ..)
            | Effect::Signal(pipe, _) => {
                self.pipes.get(&pipe).map(|(orders, _)| orders.send(effect).ok());
            }
        }
    }
}
