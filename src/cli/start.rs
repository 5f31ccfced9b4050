use clap::Args;

use super::launch::{Reserved, protect_memory};
use super::{DEFAULT_PORT, passphrase, register, say};
use crate::model::Name;
use crate::net::Scope;
use crate::vault::Home;

#[derive(Args)]
pub struct Options {
    /// What teammates will see this computer as [default: as before, or your login name]
    #[arg(long)]
    name: Option<Name>,
    /// The port of the approval page
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// Do not open the page in a browser
    #[arg(long)]
    no_open: bool,
    /// Leave the agents' configuration alone
    #[arg(long)]
    no_register: bool,
    /// Link only to nodes on this computer
    #[arg(long)]
    loopback: bool,
    #[command(flatten)]
    passphrase: passphrase::Source,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<()> {
    protect_memory()?;
    let scope = if options.loopback { Scope::Loopback } else { Scope::Network };
    let reserved = Reserved::new(&home, options.port, scope).await?;
    let vault = match home.vault().try_exists()? {
        true => options.passphrase.open_vault(&home)?,
        false => options.passphrase.create_vault(&home)?,
    };
    let running = reserved.launch(vault, options.name).await?;
    let state = running.node.run(|exchange| Ok(exchange.page_state())).await?;

    say!("Drawbridge is running as {}. Keep this window open; Ctrl-C stops it.", state.name);
    if let Some(problem) = state.audit_problem {
        say!("Warning: {problem}");
    }
    let server = register::Server::of(&home)?;
    if !options.no_register {
        register::with_installed_agents(&server).iter().for_each(|line| say!("{line}"));
    }
    say!("For any other agent, add an MCP server with {server}");
    if !state.has_passkey {
        say!(
            "Next, sign in on the page and set up a passkey. Then tell your agent: connect Drawbridge"
        );
    }
    running.until_stopped(!options.no_open, async { Ok(()) }).await
}
