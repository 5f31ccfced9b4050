//! Starts a node with its approval page and control socket, for `start` and `demo`.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use drawbridge_exchange::Setup;
use drawbridge_model::{Name, Problem, Settings};
use drawbridge_net::{DirectSockets, NetworkScope, NetworkSetup};
use drawbridge_platform::{Home, HomeLock, Profile};
use drawbridge_store::Vault;
use tokio::task::JoinHandle;
use url::Url;

use super::process::stop_signal;
use super::say;
use crate::node::{Handover, Lock, Node, UnlockHandle, notify};
use crate::{control, page};

/// Gives the page time to receive its answer before the process exits.
const SHUTDOWN_DELAY: Duration = Duration::from_millis(300);

/// The data folder's lock and the ports. They are acquired first, so that a problem is reported
/// before the person types the passphrase.
pub struct ReservedResources {
    page: page::Listeners,
    config: NodeConfig,
}

struct NodeConfig {
    home: Home,
    lock: HomeLock,
    settings: Settings,
    network: NetworkSetup,
    page_port: u16,
    /// The page's address through a forwarded port, from `--page-origin`.
    tunnel: Option<Url>,
}

pub struct RunningNode {
    pub node: Node,
    /// Whether the settings allow desktop notifications.
    pub notifies: bool,
    control: JoinHandle<()>,
    _lock: HomeLock,
}

impl ReservedResources {
    pub async fn new(
        home: &Home,
        port: u16,
        tunnel: Option<Url>,
        scope: NetworkScope,
    ) -> anyhow::Result<Self> {
        let profile = home.profile();
        let Some(lock) = home.lock()? else {
            let page =
                profile.map(|profile| format!(" Its page is {}", page::address(profile.page_port)));
            bail!(
                "Drawbridge is already running for {}. Use that one, or stop it first.{}",
                home.path().display(),
                page.unwrap_or_default()
            );
        };
        let settings = home.settings()?;
        let page = page::Listeners::bind(port).await?;
        let usual_port = profile.map_or(page.port(), |profile| profile.link_port);
        let dht_nodes = home.dht_nodes();
        let network = settings.network.clone();
        let network = NetworkSetup { scope, settings: network, usual_port, dht_nodes };
        // Bind these only as a test, and release them. The vault may say to hide behind a relay,
        // and a client that connected now would have to wait for the passphrase prompt.
        DirectSockets::check(&network)?;
        drop(control::bind(home)?);
        let config = NodeConfig {
            home: home.clone(),
            lock,
            settings,
            network,
            page_port: page.port(),
            tunnel,
        };
        Ok(Self { page, config })
    }

    /// Starts the node with an open vault. `handover` has the sign-ins of the process that this one
    /// replaces after an upgrade.
    pub async fn launch(
        self,
        vault: Vault,
        name: Option<Name>,
        handover: Option<Handover>,
    ) -> anyhow::Result<RunningNode> {
        let (_, unlock_handle) = self.config.new_lock();
        let tunnel = self.config.tunnel.clone();
        let running = self.config.start(vault, name).await?;
        handover.into_iter().for_each(|handover| running.node.take_over(handover));
        self.page.serve(tunnel.as_ref(), unlock_handle).open(running.node.clone());
        Ok(running)
    }

    /// Serves the page until someone signs in, and then starts the node. Returns `None` if the
    /// process is told to stop first.
    pub async fn launch_locked(
        self,
        name: Option<Name>,
        open_page: bool,
    ) -> anyhow::Result<Option<RunningNode>> {
        let Self { page, config } = self;
        let (lock, unlock_handle) = config.new_lock();
        let (page, own) =
            (page.serve(config.tunnel.as_ref(), unlock_handle), page::address(config.page_port));
        let address = config.tunnel.as_ref().unwrap_or(&own).to_string();
        let control = control::bind(&config.home)?;
        let stop = stop_signal()?;
        say!("Drawbridge is locked. Sign in on the page to unlock it.");
        show_page(&own, open_page);
        if config.settings.notify {
            let body = format!("Nothing comes in or goes out until you sign in at {address}");
            notify::show("Drawbridge is locked".to_owned(), body, own.clone());
        }
        let (vault, unlocker) = tokio::select! {
            opened = lock.opened() => opened?,
            () = control::serve_locked(control, address) => return Ok(None),
            () = stop => return Ok(None),
        };
        match config.start(vault, name).await {
            Ok(running) => {
                page.open(running.node.clone());
                unlocker.sign_in(&running.node).await;
                Ok(Some(running))
            }
            Err(error) => {
                unlocker.refuse(Problem::CannotStart(format!("{error:#}")));
                tokio::time::sleep(SHUTDOWN_DELAY).await;
                Err(error)
            }
        }
    }
}

impl NodeConfig {
    fn new_lock(&self) -> (Lock, UnlockHandle) {
        let origins = [page::address(self.page_port)].into_iter().chain(self.tunnel.clone());
        Lock::new(self.home.clone(), origins.collect(), &self.settings.limits)
    }

    async fn start(self, vault: Vault, name: Option<Name>) -> anyhow::Result<RunningNode> {
        let page_port = self.page_port;
        let usual_port = self.network.usual_port;
        let setup = Setup {
            home: self.home.clone(),
            limits: self.settings.limits,
            largest_file_cap: self.settings.max_file_bytes,
            page: page::address(page_port),
            tunnel: self.tunnel,
            name,
            fallback_name: login_name(),
        };
        let node = Node::start(vault, setup, self.network, control::serve_run)?;
        let link_port = node.link_port().unwrap_or(usual_port);
        let status = node.agent().status().await?;
        let profile = Profile { name: status.name, public_key: status.key, page_port, link_port };
        self.home.save_profile(&profile).context("Cannot write profile.json in the data folder")?;
        let agent = node.agent().with_nudges(self.settings.nudge_agents);
        let control = tokio::spawn(control::serve(control::bind(&self.home)?, agent));
        Ok(RunningNode { node, notifies: self.settings.notify, control, _lock: self.lock })
    }
}

impl RunningNode {
    /// Calls `ready`, then runs `alongside` and the node until told to stop. After an upgrade, it
    /// returns what the new version needs in order to take over.
    pub async fn until_stopped(
        self,
        ready: impl FnOnce(&Url),
        alongside: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<Option<Handover>> {
        let stop_signal = stop_signal()?;
        ready(self.node.page());
        let result = tokio::select! {
            () = stop_signal => Ok(None),
            Err(error) = alongside => Err(error),
            () = self.node.stopped() => Err(anyhow!("The node failed. Nothing stored is lost; start it again.")),
            () = self.node.replaced() => {
                tokio::time::sleep(SHUTDOWN_DELAY).await;
                self.node.handover().await.map(Some).map_err(Into::into)
            }
        };
        self.control.abort();
        self.control.await.ok();
        self.node.stop().await;
        result
    }
}

pub fn show_page(page: &Url, open: bool) {
    say!("Approval page: {page}");
    if open && open::that_detached(page.as_str()).is_err() {
        say!("No browser could be opened. Open that address yourself.");
    }
}

pub fn login_name() -> Name {
    let logins = ["USER", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
    let mut names = logins.chain(["computer".to_owned()]).filter_map(|name| name.parse().ok());
    names.next().expect("the last name is valid")
}
