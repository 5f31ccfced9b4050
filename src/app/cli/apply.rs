//! `apply`: applies the patch of a task that this computer gave to the current repository.

use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use drawbridge_api::commands::FindPatch;
use drawbridge_platform::Home;
use drawbridge_runner::worktree;

use super::{Format, say};
use crate::control::Client;

#[derive(Args)]
pub struct Options {
    /// The task's id
    id: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<ExitCode> {
    let found = Client::new(home).call(FindPatch { id: options.id }).await?;
    worktree::apply(Path::new(&found.patch.path), &found.patch.sha256, &std::env::current_dir()?)?;
    if options.format.json {
        say!("{}", serde_json::json!({ "patch": found.patch }));
    } else {
        say!("Applied the patch.");
    }
    Ok(ExitCode::SUCCESS)
}
