//! `guard`: the guard on the person's own agent. None of this needs a node.

mod allow;
mod explain;
mod index;
mod install;
mod lower;
mod proof;
mod replay;
mod report;
mod restore;
mod suppress;

use std::io::Write;
use std::process::ExitCode;

use clap::Subcommand;
use drawbridge_guard::{GuardFolder, PROOF_LIFETIME, Sensors};
use drawbridge_platform::Home;

pub use self::allow::how_to_allow;
pub use self::install::{HookSettings, checks, remove_everywhere};
use super::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Install the guard's hooks for an agent client, in this project or everywhere
    Init(install::Options),
    /// Remove the guard's hooks from an agent client
    Remove(install::Options),
    /// Show how the guard would judge a command, without running it
    Explain(explain::Options),
    /// Show what the guard would have held in a saved conversation, without running anything
    Replay(replay::Options),
    /// Turn a rule off for your own agent in this project
    Allow(allow::Options),
    /// Summarise the guard's decisions in one conversation
    Report(report::Options),
    #[command(about = format!(
        "Record a proof, such as a backup, which can release a hold for {} minutes",
        PROOF_LIFETIME.as_secs() / 60
    ))]
    Proof(proof::Options),
    /// Restore a file to what it was before an agent's edit
    Restore(restore::Options),
    /// Mark a finding of the code gate as a false positive
    Suppress(suppress::Options),
    /// Make a rule of the code gate milder in this project
    Lower(lower::Options),
    /// Build the code gate's index of a project, which the hook does by itself
    #[command(hide = true)]
    Index(index::Options),
    /// Run an MCP server with the code gate's tools, over standard input and output
    Mcp,
}

pub async fn run(home: &Home, command: Command) -> anyhow::Result<ExitCode> {
    let folder = GuardFolder::of(home);
    if let (Command::Init(_) | Command::Explain(_), Ok(cwd)) = (&command, std::env::current_dir()) {
        for mistake in Sensors::load(&[&cwd]).mistakes() {
            writeln!(std::io::stderr(), "{}", printable(mistake)).ok();
        }
    }
    match command {
        Command::Init(options) => install::init(home, options)?,
        Command::Remove(options) => install::remove(home, options)?,
        Command::Explain(options) => explain::run(&folder, options)?,
        Command::Replay(options) => replay::run(&folder, options)?,
        Command::Allow(options) => allow::run(&folder, options)?,
        Command::Report(options) => report::run(&folder.ledger(), options)?,
        Command::Proof(options) => proof::run(&folder, options).await?,
        Command::Restore(options) => restore::run(&folder, options)?,
        Command::Suppress(options) => suppress::run(home, options)?,
        Command::Lower(options) => lower::run(&folder, options)?,
        Command::Index(options) => index::run(&folder, options)?,
        Command::Mcp => crate::mcp::serve_gate(folder).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A single word is taken as a whole command line. Several words are quoted and joined.
fn command_line(words: &[String]) -> String {
    match words {
        [line] => line.clone(),
        _ => {
            let quoted = words.iter().map(|word| shell_escape::unix::escape(word.into()));
            quoted.collect::<Vec<_>>().join(" ")
        }
    }
}
