//! The running node: the exchange on a thread of its own, and the tasks that feed it.

mod account;
mod agent_jobs;
mod attachments;
mod blocking;
mod call_back;
mod calls;
mod disk_writer;
mod engine;
mod fetch;
mod handover;
mod heartbeat;
mod holds;
mod known_secrets;
mod ledgers;
mod link;
mod locked;
mod mail;
pub mod notify;
mod other_computers;
mod passkey_sign_in;
mod patch_review;
mod patches;
mod pipes;
mod projects;
mod run_guard;
mod serve;
mod sign_in;
mod sources;
mod task_tests;
mod tour;
mod transfer_dialer;
mod transfer_jobs;
mod typed_paths;
mod updates;
mod waking;
mod woken_gate;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use blocking::blocking;
pub use calls::{Agent, EncodedResult, IncomingCall, RunAgent, ServeRun, Session};
use drawbridge_exchange::pairing::{self, NewInvite};
use drawbridge_exchange::views::{HistoryFilter, HistoryPage, PersonView};
use drawbridge_exchange::{Exchange, Setup, State, Transaction};
use drawbridge_model::team::TeamId;
use drawbridge_model::wire::BootId;
use drawbridge_model::{Identity, Problem, Timestamp};
use drawbridge_net::{Network, NetworkSetup};
use drawbridge_platform::Home;
use drawbridge_store::{AuditReport, Vault};
use engine::{Engine, EngineTask, Handles};
pub use handover::Handover;
pub use locked::{Lock, UnlockHandle};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

/// A handle with the person's authority. The control socket gets only an [`Agent`].
#[derive(Clone)]
pub struct Node(Arc<Shared>);

struct Shared {
    engine_tasks: std::sync::mpsc::Sender<EngineTask>,
    /// Changes whenever anything visible does.
    version: watch::Receiver<u64>,
    identity: Arc<Identity>,
    boot: BootId,
    network: Arc<Network>,
    /// Stops the network, and waits for it, the links and the runs.
    shutdown: (CancellationToken, TaskTracker),
    active_transfers: link::ActiveTransfers,
    waiters: call_back::CallBackWaiters,
    home: Home,
    /// The data folder, with symbolic links in its path resolved.
    real_home: Home,
    serve_run: ServeRun,
    /// The approval page's own address.
    page: Url,
    /// The page's address through a forwarded port, from `--page-origin`.
    tunnel: Option<Url>,
    sign_in: sign_in::SignIn,
    updates: updates::Updates,
    project_secrets: known_secrets::SharedProjectSecrets,
    tour_step: std::sync::Mutex<Option<drawbridge_api::page::TourStep>>,
}

const SHUTDOWN_TIME: Duration = Duration::from_secs(2);

impl Node {
    pub fn start(
        vault: Vault,
        setup: Setup,
        network: NetworkSetup,
        serve_run: ServeRun,
    ) -> anyhow::Result<Self> {
        let (identity, page, home) =
            (Arc::new(vault.identity()), setup.page.clone(), setup.home.clone());
        let real_home = home.resolved()?;
        agent_jobs::ConversationFolder::clean_up_all(&real_home);
        if home.guard().exists()
            && let Err(error) = drawbridge_guard::GuardFolder::of(&home).encrypt_plaintext_copies()
        {
            tracing::warn!("The guard's earlier snapshots could not be encrypted: {error}");
        }
        let sign_in = sign_in::SignIn::new(&home, &setup.limits);
        let (tunnel, updates) = (setup.tunnel.clone(), updates::Updates::new(network.scope));
        let mut exchange = Exchange::open(vault, setup, Timestamp::now())?;
        let (plan, plans) = watch::channel(exchange.network_plan());
        let network = Arc::new(Network::new(identity.clone(), network, plans)?);
        exchange.set_conditions(network.conditions().borrow().clone());
        let Handles { engine_tasks, version, dials, background_jobs } =
            Engine::spawn(exchange, plan)?;

        let (incoming_sender, incoming) = mpsc::channel(1);
        let (stop, tasks) = (CancellationToken::new(), TaskTracker::new());
        tasks.spawn(network.clone().run(incoming_sender, stop.clone()));
        let (boot, shutdown, (active_transfers, waiters)) =
            (BootId::random(), (stop, tasks), Default::default());
        let node = Self(Arc::new(Shared {
            engine_tasks,
            version,
            identity,
            boot,
            network,
            shutdown,
            active_transfers,
            waiters,
            home,
            real_home,
            serve_run,
            page,
            tunnel,
            sign_in,
            updates,
            project_secrets: Default::default(),
            tour_step: Default::default(),
        }));
        tokio::spawn(node.clone().run_pipes(dials, incoming));
        tokio::spawn(node.clone().run_background_jobs(background_jobs));
        tokio::spawn(node.clone().keep_refreshing_secrets());
        tokio::spawn(node.clone().report_conditions());
        tokio::spawn(node.clone().keep_checking_for_updates());
        Ok(node)
    }

    /// The port on which the node accepts links. `None` while it hides behind a relay.
    pub fn link_port(&self) -> Option<u16> {
        self.0.network.port()
    }

    /// The address of the approval page.
    pub fn page(&self) -> &Url {
        &self.0.page
    }

    /// Runs one event on the exchange. The event is not cancelled if this future is dropped.
    pub async fn run<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Exchange) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.on_engine(|engine| event(&mut engine.exchange)).await?
    }

    /// Runs one event in a transaction.
    pub async fn transact<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Transaction) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.run(|exchange| exchange.transact(event)).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&State) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.run(|exchange| look(exchange.state())).await
    }

    /// Reads the person's view of the state. It includes text that has not been cleared, so it is
    /// only for the signed-in page.
    pub async fn read_as_person<T: Send + 'static>(
        &self,
        look: impl FnOnce(PersonView) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.run(|exchange| look(exchange.for_person())).await
    }

    /// Calls `look` after each change, until it finds something, or `wait` is over.
    pub async fn until<T: Send + 'static>(
        &self,
        wait: Duration,
        look: impl Fn(&mut Exchange) -> Result<Option<T>, Problem> + Clone + Send + 'static,
    ) -> Result<Option<T>, Problem> {
        let (deadline, mut version) = (Instant::now() + wait, self.0.version.clone());
        loop {
            version.mark_unchanged();
            let found = self.run(look.clone()).await?;
            if found.is_some() || timeout_at(deadline, version.changed()).await.is_err() {
                return Ok(found);
            }
        }
    }

    /// Waits until the state's version differs from `seen` or `wait` is over, and returns the
    /// version.
    pub async fn version_after(&self, seen: Option<u64>, wait: Duration) -> u64 {
        let mut version = self.0.version.clone();
        tokio::time::timeout(wait, version.wait_for(|&now| Some(now) != seen)).await.ok();
        *self.0.version.borrow()
    }

    pub async fn history(
        &self,
        offset: usize,
        filter: HistoryFilter,
    ) -> Result<HistoryPage, Problem> {
        let mut page = HistoryPage::at(offset);
        while !page.is_done() {
            let filter = filter.clone();
            page = self.read_as_person(move |view| view.fill_history(page, &filter)).await?;
        }
        Ok(page)
    }

    pub async fn check_audit(&self) -> Result<AuditReport, Problem> {
        let (check, log) = self.run(|exchange| exchange.begin_audit_check()).await?;
        let report = blocking::blocking(move || check.run(false)).await?;
        self.run(move |exchange| {
            exchange.finish_audit_check(&report, log);
            Ok(report)
        })
        .await
    }

    pub async fn create_invite(&self, team: Option<TeamId>) -> Result<NewInvite, Problem> {
        let addresses = self.0.network.addresses();
        self.transact(move |tx| pairing::create_invite(tx, addresses, team)).await
    }

    /// Returns once the exchange is gone and the vault is closed.
    pub async fn stopped(&self) {
        self.0.version.clone().wait_for(|_| false).await.ok();
    }

    pub async fn stop(&self) {
        self.on_engine(|engine| engine.exchange.begin_shutdown()).await.ok();
        let is_idle = |exchange: &mut Exchange| Ok((!exchange.has_agent_jobs()).then_some(()));
        self.until(SHUTDOWN_TIME, is_idle).await.ok();
        self.on_engine(Engine::stop).await.ok();
        let (stop, tasks) = &self.0.shutdown;
        stop.cancel();
        tasks.close();
        // Unless the links are closed, a peer takes 15 seconds to learn that this node is gone.
        let _ = tokio::join!(tokio::time::timeout(SHUTDOWN_TIME, tasks.wait()), self.stopped());
    }

    /// Passes each change in the network's conditions to the exchange.
    async fn report_conditions(self) {
        let mut conditions = self.0.network.conditions();
        conditions.mark_changed();
        while conditions.changed().await.is_ok() {
            let now = conditions.borrow_and_update().clone();
            if self.on_engine(|engine| engine.exchange.set_conditions(now)).await.is_err() {
                return;
            }
        }
    }

    /// Queues a job for the exchange's thread, and does not wait for it.
    fn send_to_engine(&self, job: impl FnOnce(&mut Engine) + Send + 'static) {
        self.0.engine_tasks.send(Box::new(job)).ok();
    }

    /// Runs a job on the exchange's thread, and returns its result.
    async fn on_engine<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, result) = oneshot::channel();
        let job = Box::new(|engine: &mut Engine| drop(reply.send(job(engine))));
        self.0.engine_tasks.send(job).map_err(|_| Problem::Stopped)?;
        result.await.map_err(|_| Problem::Stopped)
    }
}
