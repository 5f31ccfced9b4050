//! Brings a node up behind its two front doors, for `start` and `demo`.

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
use crate::node::{Handover, Lock, Node, notify};
use crate::{control, page};

/// For the page to get its answer before the process goes.
const PARTING_TIME: Duration = Duration::from_millis(300);

/// Everything that can be refused without the passphrase, so that it is refused before asking.
pub struct Reserved {
    page: page::Listeners,
    site: Site,
}

struct Site {
    home: Home,
    lock: HomeLock,
    settings: Settings,
    network: NetworkSetup,
    page_port: u16,
    tunnel: Option<Url>,
}

pub struct Running {
    pub node: Node,
    /// Whether the settings allow desktop notifications.
    pub notifies: bool,
    control: JoinHandle<()>,
    _lock: HomeLock,
}

impl Reserved {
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
        let (dht_nodes, network) = (home.dht_nodes(), settings.network.clone());
        let network = NetworkSetup { scope, settings: network, usual_port, dht_nodes };
        // Tried and let go: the vault may say to hide, and a client that connected now would wait
        // as long as the prompt does.
        DirectSockets::check(&network)?;
        drop(control::bind(home)?);
        let site =
            Site { home: home.clone(), lock, settings, network, page_port: page.port(), tunnel };
        Ok(Self { page, site })
    }

    /// With the sign-ins of the process that this one replaces, if any.
    pub async fn launch(
        self,
        vault: Vault,
        name: Option<Name>,
        handover: Option<Handover>,
    ) -> anyhow::Result<Running> {
        let (_, keyhole) = Lock::new(self.site.home.clone(), &self.site.settings.limits);
        let tunnel = self.site.tunnel.clone();
        let running = self.site.start(vault, name).await?;
        handover.into_iter().for_each(|handover| running.node.take_over(handover));
        self.page.serve(tunnel.as_ref(), keyhole).open(running.node.clone());
        Ok(running)
    }

    /// Serves the page until someone signs in with the passphrase. `None` if it is stopped first.
    pub async fn launch_locked(
        self,
        name: Option<Name>,
        open_page: bool,
    ) -> anyhow::Result<Option<Running>> {
        let Self { page, site } = self;
        let (lock, keyhole) = Lock::new(site.home.clone(), &site.settings.limits);
        let (page, own) =
            (page.serve(site.tunnel.as_ref(), keyhole), page::address(site.page_port));
        let address = site.tunnel.as_ref().unwrap_or(&own).to_string();
        let (control, stop) = (control::bind(&site.home)?, stop_signal()?);
        say!("Drawbridge is locked. Sign in on the page to unlock it.");
        show_page(&own, open_page);
        if site.settings.notify {
            let body = format!("Nothing comes in or goes out until you sign in at {address}");
            notify::show("Drawbridge is locked".to_owned(), body);
        }
        let (vault, unlocker) = tokio::select! {
            opened = lock.opened() => opened?,
            () = control::serve_locked(control, address) => return Ok(None),
            () = stop => return Ok(None),
        };
        match site.start(vault, name).await {
            Ok(running) => {
                page.open(running.node.clone());
                unlocker.sign_in(&running.node).await;
                Ok(Some(running))
            }
            Err(error) => {
                unlocker.refuse(Problem::CannotStart(format!("{error:#}")));
                tokio::time::sleep(PARTING_TIME).await;
                Err(error)
            }
        }
    }
}

impl Site {
    async fn start(self, vault: Vault, name: Option<Name>) -> anyhow::Result<Running> {
        let (page_port, usual_port) = (self.page_port, self.network.usual_port);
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
        self.home.save_profile(&profile).context("Cannot write profile.json in the home folder")?;
        let control = tokio::spawn(control::serve(control::bind(&self.home)?, node.agent()));
        Ok(Running { node, notifies: self.settings.notify, control, _lock: self.lock })
    }
}

impl Running {
    /// Calls `ready`, then runs `alongside` and the node until told to stop. After an update it
    /// gives what the new binary needs.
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
                tokio::time::sleep(PARTING_TIME).await;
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
