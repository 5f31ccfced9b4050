use clap::Args;
use drawbridge_clients::mcp::McpServer;
use drawbridge_model::Name;
use drawbridge_net::NetworkScope;
use drawbridge_platform::Home;
use drawbridge_store::Vault;
use url::Url;

use super::inspect::locked_page;
use super::keys::ensure_set_up;
use super::launch::{Reserved, Running, show_page};
use super::process::protect_memory;
use super::{DEFAULT_PORT, passphrase, register, restart, say};
use crate::node::Handover;
use crate::page;
use crate::update::InstalledBinary;

#[derive(Args)]
pub struct Options {
    /// What teammates will see this computer as [default: as before, or your login name]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    place: Place,
    /// Do not open the page in a browser
    #[arg(long)]
    no_open: bool,
    /// Leave the agents' configuration alone
    #[arg(long)]
    no_register: bool,
    /// Ask for the passphrase on the page, not here; the service starts this way
    #[arg(long, conflicts_with = "passphrase_stdin")]
    locked: bool,
    /// Standard input has the key and the sign-ins of the node that this one replaces
    #[arg(long, hide = true)]
    handover: bool,
    #[command(flatten)]
    passphrase: passphrase::Source,
}

/// Where a node listens.
#[derive(Args)]
pub struct Place {
    /// The port of the approval page [default: 47800]
    #[arg(long)]
    pub port: Option<u16>,
    /// The page's address through an SSH tunnel from another port, such as http://localhost:47801
    #[arg(long, value_name = "URL", value_parser = page::forwarded_address)]
    pub page_origin: Option<Url>,
    /// Link only to nodes on this computer
    #[arg(long)]
    pub loopback: bool,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<()> {
    protect_memory()?;
    // macOS starts a process with 256, which a few links and a deep folder use up.
    if cfg!(target_os = "macos") {
        super::process::raise_descriptor_limit();
    }
    let program = InstalledBinary::running()?;
    let running = if options.handover {
        let handover = Handover::receive()?;
        match resume(&home, &options, handover.clone()).await {
            Ok(running) => Some(running),
            Err(error) => return restart::as_old_version(&program, handover, error),
        }
    } else {
        begin(&home, &options).await?
    };
    let Some(running) = running else { return Ok(()) };
    greet(&home, &running, &options).await?;
    if running.notifies {
        tokio::spawn(running.node.clone().notify_person());
    }
    let is_shown = options.locked || options.handover;
    let ready = |page: &Url| {
        if !is_shown {
            show_page(page, !options.no_open);
        }
    };
    match running.until_stopped(ready, async { Ok(()) }).await? {
        Some(handover) => restart::as_new_version(&program, handover),
        None => Ok(()),
    }
}

/// `None` if this process has no node to run.
async fn begin(home: &Home, options: &Options) -> anyhow::Result<Option<Running>> {
    let is_set_up = home.vault().try_exists()?;
    // The service registers nothing, so this is how an agent that was installed later is added.
    if is_set_up && home.lock()?.is_none() {
        options.register(&register::mcp_server(home)?);
    }
    if let Some(page) = locked_page(home).await {
        say!("Drawbridge is already running, and locked. Sign in on the page to unlock it.");
        show_page(&page, !options.no_open);
        return Ok(None);
    }
    if options.locked {
        ensure_set_up(home)?;
    }
    let reserved = options.place.reserve(home, options.place.port.unwrap_or(DEFAULT_PORT)).await?;
    let vault = match is_set_up {
        _ if options.locked => {
            return reserved.launch_locked(options.name.clone(), !options.no_open).await;
        }
        true => options.passphrase.open_vault(home)?,
        false => options.passphrase.create_vault(home)?,
    };
    reserved.launch(vault, options.name.clone(), None).await.map(Some)
}

async fn resume(home: &Home, options: &Options, handover: Handover) -> anyhow::Result<Running> {
    let reserved = options.place.reserve(home, handover.page_port).await?;
    reserved.launch(Vault::open_with(home, handover.key.clone())?, None, Some(handover)).await
}

async fn greet(home: &Home, running: &Running, options: &Options) -> anyhow::Result<()> {
    let state = running.node.run(|exchange| Ok(exchange.page_state())).await?;
    if options.handover {
        say!("Drawbridge has restarted as version {}.", crate::update::version());
        return Ok(());
    }
    say!("Drawbridge is running as {}. Keep this window open; Ctrl-C stops it.", state.name);
    if let Some(problem) = state.audit_problem {
        say!("Warning: {problem}");
    }
    if state.paused.is_some() {
        say!("It is paused, so nothing comes in or goes out. Resume it on the page.");
    }
    let server = register::mcp_server(home)?;
    options.register(&server);
    say!("For any other agent, add an MCP server with {server}");
    if !state.has_passkey {
        say!(
            "Next, sign in on the page and set up a passkey. Then tell your agent: connect Drawbridge"
        );
    }
    if let Some(tunnel) = &options.place.page_origin {
        say!("Through your tunnel, the page is {tunnel}");
    }
    Ok(())
}

impl Options {
    fn register(&self, server: &McpServer) {
        if !self.no_register {
            register::add_to_installed_clients(server).iter().for_each(|line| say!("{line}"));
        }
    }
}

impl Place {
    async fn reserve(&self, home: &Home, port: u16) -> anyhow::Result<Reserved> {
        let scope = if self.loopback { NetworkScope::Loopback } else { NetworkScope::Network };
        Reserved::new(home, port, self.page_origin.clone(), scope).await
    }
}
