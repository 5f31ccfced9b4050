//! Brings a node up behind its two front doors, for `start` and `demo`.

use anyhow::{Context, anyhow, bail};

use super::say;
use crate::exchange::Setup;
use crate::model::{Name, Settings};
use crate::net::{Direct, NetworkSetup, Scope};
use crate::node::Node;
use crate::vault::{Home, HomeLock, Profile, Vault};
use crate::{control, page};

/// Everything that can be refused without the passphrase, so that it is refused before asking.
pub struct Reserved {
    home: Home,
    lock: HomeLock,
    settings: Settings,
    page: page::Listeners,
    network: NetworkSetup,
}

pub struct Running {
    pub node: Node,
    control: tokio::task::JoinHandle<()>,
    _lock: HomeLock,
}

impl Reserved {
    pub async fn new(home: &Home, port: u16, scope: Scope) -> anyhow::Result<Self> {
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
        Direct::check(&network)?;
        drop(control::bind(home)?);
        Ok(Self { home: home.clone(), lock, settings, page, network })
    }

    pub async fn launch(self, vault: Vault, name: Option<Name>) -> anyhow::Result<Running> {
        let (page_port, usual_port) = (self.page.port(), self.network.usual_port);
        let page = page::address(page_port);
        let setup = Setup {
            home: self.home.clone(),
            limits: self.settings.limits,
            largest_file_cap: self.settings.max_file_bytes,
            page,
            name,
            fallback_name: login_name(),
        };
        let node = Node::start(vault, setup, self.network, control::serve_run)?;
        let link_port = node.link_port().unwrap_or(usual_port);
        let status = node.agent().status().await?;
        let profile = Profile { name: status.name, public_key: status.key, page_port, link_port };
        self.home.save_profile(&profile).context("Cannot write profile.json in the home folder")?;
        let control = tokio::spawn(control::serve(control::bind(&self.home)?, node.agent()));
        self.page.serve(node.clone());
        Ok(Running { node, control, _lock: self.lock })
    }
}

impl Running {
    /// Says where the page is, then runs `alongside` and the node until told to stop.
    pub async fn until_stopped(
        self,
        open_page: bool,
        alongside: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let stop_signal = stop_signal()?;
        say!("Approval page: {}", self.node.page());
        if open_page && open::that_detached(self.node.page().as_str()).is_err() {
            say!("No browser could be opened. Open that address yourself.");
        }
        let result = tokio::select! {
            () = stop_signal => Ok(()),
            Err(error) = alongside => Err(error),
            () = self.node.stopped() => Err(anyhow!("The node failed. Nothing stored is lost; start it again.")),
        };
        self.control.abort();
        self.control.await.ok();
        self.node.stop().await;
        result
    }
}

/// Keeps the keys out of core dumps, and other processes of this user out of this one's memory.
pub fn protect_memory() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    #[cfg(unix)]
    rustix::process::setrlimit(
        rustix::process::Resource::Core,
        rustix::process::Rlimit { current: Some(0), maximum: Some(0) },
    )?;
    Ok(())
}

fn login_name() -> Name {
    let logins = ["USER", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
    let mut names = logins.chain(["computer".to_owned()]).filter_map(|name| name.parse().ok());
    names.next().expect("the last name is valid")
}

#[cfg(unix)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use std::io::IsTerminal;

    use tokio::signal::unix::{SignalKind, signal};

    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    // A closing terminal hangs up. Without one, as under `nohup`, that signal is left as it was.
    if std::io::stdin().is_terminal() {
        kinds.push(SignalKind::hangup());
    }
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|one| Box::pin(one.recv()))).await;
    })
}

#[cfg(windows)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_close};

    let (mut interrupt, mut close) = (ctrl_c()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn other_processes_are_kept_out_of_memory() {
    use rustix::process::{DumpableBehavior, dumpable_behavior};

    protect_memory().unwrap();
    assert_eq!(dumpable_behavior(), Ok(DumpableBehavior::NotDumpable));
}
