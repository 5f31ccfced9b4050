//! `start`: sets the node up the first time, and runs it.

use clap::Args;
use drawbridge_clients::mcp::McpServer;
use drawbridge_model::Name;
use drawbridge_net::NetworkScope;
use drawbridge_platform::Home;
use drawbridge_store::Vault;
use url::Url;

use super::inspect::locked_page;
use super::launch::{ReservedResources, RunningNode, show_page};
use super::process::protect_memory;
use super::vault::ensure_set_up;
use super::{DEFAULT_PORT, passphrase, register, restart, say};
use crate::node::Handover;
use crate::page;
use crate::update::InstalledBinary;

#[derive(Args)]
pub struct Options {
    /// The name that teammates see for this computer [default: as before, or your login name]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    listen: ListenOptions,
    /// Do not open the page in a browser
    #[arg(long)]
    no_open: bool,
    /// Do not add Drawbridge to your agent clients
    #[arg(long)]
    no_register: bool,
    /// Ask for the passphrase on the page, not here; the service starts this way
    #[arg(long, conflicts_with = "passphrase_stdin")]
    locked: bool,
    /// Standard input has the key and the sign-ins of the node that this one replaces
    #[arg(long, hide = true)]
    handover: bool,
    #[command(flatten)]
    passphrase: passphrase::PassphraseSource,
}

/// Where a node listens.
#[derive(Args)]
pub struct ListenOptions {
    #[arg(long, help = format!("The port of the approval page [default: {DEFAULT_PORT}]"))]
    pub port: Option<u16>,
    /// The page's address through an SSH tunnel from another port, such as http://localhost:47801
    #[arg(long, value_name = "URL", value_parser = page::forwarded_address)]
    pub page_origin: Option<Url>,
    /// Link only to nodes on this computer
    #[arg(long)]
    pub loopback: bool,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<()> {
    restart::leave_package_cache()?;
    protect_memory()?;
    // macOS allows a process only 256 open files at first, which a few links and a deep folder can
    // use up.
    if cfg!(target_os = "macos") {
        super::process::raise_descriptor_limit();
    }
    let program = InstalledBinary::running()?;
    let running = if options.handover {
        let handover = Handover::receive()?;
        match resume(&home, &options, handover.clone()).await {
            Ok(running) => Some(running),
            Err(error) => return restart::roll_back(&program, handover, error),
        }
    } else {
        start_fresh(&home, &options).await?
    };
    let Some(running) = running else { return Ok(()) };
    print_startup_notes(&home, &running, &options).await?;
    if running.notifies {
        tokio::spawn(running.node.clone().notify_person());
        tokio::spawn(running.node.clone().notify_of_other_computers());
    }
    let is_shown = options.locked || options.handover;
    let ready = |page: &Url| {
        if !is_shown {
            show_page(page, !options.no_open);
        }
    };
    match running.until_stopped(ready, async { Ok(()) }).await? {
        Some(handover) => restart::start_new_version(&program, handover),
        None => Ok(()),
    }
}

/// Starts a node without a handover. Returns `None` if a locked node is already running, or if this
/// one is stopped before it is unlocked.
async fn start_fresh(home: &Home, options: &Options) -> anyhow::Result<Option<RunningNode>> {
    let is_set_up = home.vault().try_exists()?;
    // If the node is already running, as under the service, still register any agent client that
    // was installed since.
    if is_set_up && home.lock()?.is_none() {
        options.register(home, &register::mcp_server(home)?)?;
    }
    if let Some(page) = locked_page(home).await {
        say!("Drawbridge is already running, and locked. Sign in on the page to unlock it.");
        show_page(&page, !options.no_open);
        return Ok(None);
    }
    if options.locked {
        ensure_set_up(home)?;
    }
    let reserved =
        options.listen.reserve(home, options.listen.port.unwrap_or(DEFAULT_PORT)).await?;
    let vault = match is_set_up {
        _ if options.locked => {
            return reserved.launch_locked(options.name.clone(), !options.no_open).await;
        }
        true => options.passphrase.open_vault(home)?,
        false => options.passphrase.create_vault(home)?,
    };
    reserved.launch(vault, options.name.clone(), None).await.map(Some)
}

/// Starts the node again after an upgrade, with the key that the old process handed over.
async fn resume(home: &Home, options: &Options, handover: Handover) -> anyhow::Result<RunningNode> {
    let reserved = options.listen.reserve(home, handover.page_port).await?;
    reserved.launch(Vault::open_with(home, handover.key.clone())?, None, Some(handover)).await
}

async fn print_startup_notes(
    home: &Home,
    running: &RunningNode,
    options: &Options,
) -> anyhow::Result<()> {
    let state = running.node.read_as_person(|view| Ok(view.page_state())).await?;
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
    options.register(home, &server)?;
    say!("For any other agent client, add an MCP server with {server}");
    if !state.has_passkey {
        say!("Next, sign in on the page and set up a passkey. Then follow its checklist.");
    }
    if let Some(tunnel) = &options.listen.page_origin {
        say!("Through your tunnel, the page is {tunnel}");
    }
    Ok(())
}

impl Options {
    fn register(&self, home: &Home, server: &McpServer) -> anyhow::Result<()> {
        if !self.no_register {
            let lines = register::add_to_installed_clients(server, home.settings()?.nudge_agents);
            lines.iter().for_each(|line| say!("{line}"));
        }
        Ok(())
    }
}

impl ListenOptions {
    async fn reserve(&self, home: &Home, port: u16) -> anyhow::Result<ReservedResources> {
        let scope = if self.loopback { NetworkScope::Loopback } else { NetworkScope::Network };
        ReservedResources::new(home, port, self.page_origin.clone(), scope).await
    }
}
