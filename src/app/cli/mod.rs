//! The command line: its arguments, and what each command prints.

mod apply;
mod brain;
mod client_config;
mod demo;
mod engines;
mod guard;
mod help;
mod hook;
mod inert;
mod inspect;
mod launch;
mod make_executable;
mod manual;
mod network;
mod nudge;
mod passphrase;
mod process;
mod receipt;
mod register;
mod relay;
mod requests;
mod restart;
mod scan;
mod screen;
mod service;
mod start;
mod status;
mod team;
mod uninstall;
mod vault;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use drawbridge_platform::Home;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::control::Client;
pub use crate::update::Build;

/// Like `println!`, but does not panic if the output is closed, as after `| head`.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($line)*).ok();
    }};
}
use say;

const GUIDE: &str = include_str!("../../../AGENTS.md");
const DEFAULT_PORT: u16 = 47800;

/// Lets your AI agent ask an agent on another computer, while you approve with a passkey.
#[derive(Parser)]
#[command(name = "drawbridge", version = crate::update::version())]
struct Cli {
    /// The data folder [default: ~/.drawbridge]
    #[arg(long, global = true, env = "DRAWBRIDGE_HOME", value_name = "DIR")]
    home: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the node until Ctrl-C; the first start also sets it up
    Start(start::Options),
    /// Try it with a scripted teammate; needs no second computer and no agent
    Demo(demo::Options),
    /// Print the setup steps for an AI agent
    Guide,
    #[command(flatten)]
    Request(requests::Command),
    /// Create a team, list your teams, or remove a member
    #[command(subcommand)]
    Team(team::Command),
    /// Print the address of the approval page
    Ui,
    /// Print this computer's public key
    Id,
    /// Show whether the node is running, what waits, and the paired computers
    Status(Format),
    /// Check the node, the network, each peer and the code gate; exits 1 if something needs fixing
    Doctor(Format),
    /// Propose a relay, or `off`; you approve it on the page
    UseRelay(network::UseRelay),
    /// List the cards that are waiting for your approval, without their text
    Pending(Format),
    /// Deny a waiting request; you can approve one only on the page
    Deny {
        /// The request's id, as `pending` lists it
        id: String,
    },
    /// Check the audit log; exits 0 only if it is intact
    Audit {
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        passphrase: passphrase::PassphraseSource,
    },
    /// Search the decisions recorded on this computer, or list the newest
    Brain(brain::Options),
    /// Start Drawbridge at login, or stop doing so
    #[command(subcommand)]
    Service(service::Command),
    /// Write an encrypted backup of your keys, paired computers, rules, History and brain
    Backup(vault::BackupOptions),
    /// Set up this computer from a backup; it stays paused until you resume it
    Restore(vault::RestoreOptions),
    /// Make a new key for this computer; every peer must pair again
    RotateIdentity(passphrase::PassphraseSource),
    /// Remove the service, and Drawbridge's entries and hooks from your agents
    Uninstall(uninstall::Options),
    /// Check that this version can take over; the node runs this before it upgrades
    #[command(hide = true)]
    TryHandover,
    /// Say whether the screens would flag the request on standard input
    Screen(screen::Options),
    /// Look for secrets and faulty code in files and folders; exits 2 if a finding blocks
    Scan(scan::Options),
    /// Judge the action in a hook payload on standard input; agent clients call this
    Hook(hook::Options),
    /// Tell an agent what has arrived, for the hook payload on standard input; agent clients call this
    Nudge(nudge::Options),
    /// Set up the guard for your own agent, and see what it decided
    #[command(subcommand)]
    Guard(guard::Command),
    /// Apply the patch of a task that you gave to the current repository
    Apply(apply::Options),
    /// Make received files executable, if they were on the sender's computer
    MakeExecutable(make_executable::Options),
    /// Verify or print the signed receipt of a task
    #[command(subcommand)]
    Receipt(receipt::Command),
    /// Run the MCP server for an agent, over standard input and output
    Mcp {
        /// The socket of a woken agent's run; Drawbridge sets this when it starts the run
        #[arg(long, env = "DRAWBRIDGE_RUN", value_name = "SOCKET")]
        run: Option<PathBuf>,
    },
    #[command(hide = true)]
    Workspace(crate::mcp::WorkspaceOptions),
    /// Run a relay for computers that cannot reach each other, or say who may use it
    Relay(relay::Options),
    /// Print a shell's completions for these commands
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man {
        #[arg(value_parser = typed_path())]
        folder: PathBuf,
    },
}

#[derive(Args, Clone, Copy)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(build: Build) -> ExitCode {
    build.register();
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    if let Some((home, options)) =
        hook::parse_installed_call(&arguments, |name| std::env::var_os(name))
    {
        return hook::run(home_at(home.as_deref()), options);
    }
    let matches = help::with_grouped_commands(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Hooks run with every action of an agent, so they skip the logging.
    match cli.command {
        Command::Hook(options) => return hook::run(home_at(cli.home.as_deref()), options),
        Command::Nudge(options) => return nudge::run(home_at(cli.home.as_deref()), options),
        _ => {}
    }
    start_logging();
    block_on(run(cli)).unwrap_or_else(|error| {
        writeln!(std::io::stderr(), "drawbridge: {error:#}").ok();
        ExitCode::FAILURE
    })
}

fn block_on<T>(job: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(job);
    // A read of stdin cannot be interrupted, so do not wait for one.
    runtime.shutdown_background();
    result
}

fn typed_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(drawbridge_platform::typed_path::read)
}

/// Escapes control characters, so that untrusted text such as a file name cannot control the
/// terminal.
fn printable(text: &str) -> String {
    text.escape_debug().to_string().replace("\\\\", "\\").replace("\\'", "'").replace("\\\"", "\"")
}

fn home_at(named: Option<&Path>) -> anyhow::Result<Home> {
    named.map_or_else(Home::standard, Home::at)
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let home = || home_at(cli.home.as_deref());
    match cli.command {
        Command::Start(options) => start::run(home()?, options).await?,
        Command::Demo(options) => demo::run(options).await?,
        Command::Guide => say!("{}", GUIDE.trim_end()),
        Command::Request(command) => return requests::run(home()?, command).await,
        Command::Team(command) => team::run(home()?, command).await?,
        Command::Ui => inspect::ui(&home()?).await?,
        Command::Id => inspect::id(&home()?).await?,
        Command::Status(format) => status::run(&home()?, format).await?,
        Command::Doctor(format) => return network::doctor(&home()?, format).await,
        Command::UseRelay(options) => network::use_relay(&home()?, options).await?,
        Command::Pending(format) => inspect::pending(&home()?, format).await?,
        Command::Deny { id } => inspect::deny(&home()?, id).await?,
        Command::Audit { format, passphrase } => {
            return inspect::audit(&home()?, format, passphrase).await;
        }
        Command::Brain(options) => brain::run(&home()?, options).await?,
        Command::Service(command) => service::run(&home()?, command)?,
        Command::Backup(options) => vault::backup(&home()?, options)?,
        Command::Restore(options) => vault::restore(&home()?, options)?,
        Command::RotateIdentity(source) => vault::rotate_identity(&home()?, source)?,
        Command::Uninstall(options) => return uninstall::run(&home()?, options),
        Command::TryHandover => restart::try_handover(&home()?)?,
        Command::Screen(options) => screen::run(options)?,
        Command::Scan(options) => return scan::run(&home()?, options),
        Command::Hook(_) | Command::Nudge(_) => unreachable!("`main` has run it"),
        Command::Guard(command) => return guard::run(&home()?, command).await,
        Command::Apply(options) => return apply::run(home()?, options).await,
        Command::MakeExecutable(options) => make_executable::run(home()?, options).await?,
        Command::Receipt(command) => return receipt::run(home, command).await,
        Command::Mcp { run: Some(socket) } => crate::mcp::serve(Client::in_run(socket)).await?,
        Command::Mcp { run: None } => crate::mcp::serve(Client::new(home()?)).await?,
        Command::Workspace(options) => {
            // Commands run as the same user, and must not be able to answer in this process's place.
            process::protect_memory()?;
            crate::mcp::serve_workspace(options).await?;
        }
        Command::Relay(options) => return relay::run(&home()?, options).await,
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::man_pages(&folder)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Logs only Drawbridge's own messages, because some libraries log the data that they carry.
fn start_logging() {
    let level = std::env::var("DRAWBRIDGE_LOG").ok().and_then(|level| level.parse().ok());
    let filter = Targets::new().with_target("drawbridge", level.unwrap_or(LevelFilter::WARN));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
}
