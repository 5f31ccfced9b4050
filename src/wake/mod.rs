//! Starts one confined run of an agent client, and reads what it prints.

use std::path::{Path, PathBuf};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::model::{Client, RunFailure, RunFault, Transcript, WakeAgent};

/// What a run may see and do.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The working folder, which exists.
    pub work: PathBuf,
    /// Whether the run may write in `work`. It never writes anywhere else.
    pub writes: bool,
    pub is_copy: bool,
    /// May lie inside `hidden`, and may have vanished.
    pub readable: Vec<PathBuf>,
    pub whole_computer: bool,
    pub all_tools: bool,
    pub commands: bool,
    pub internet: bool,
    /// Drawbridge's home. Only what the run is given by name shows through.
    pub hidden: PathBuf,
}

pub struct Run {
    pub agent: WakeAgent,
    pub scope: Scope,
    /// The conversation's own folder, the same in every turn. It need not exist.
    pub state: PathBuf,
    /// The run's own socket, already listening.
    pub socket: PathBuf,
    /// The session of an earlier turn's transcript.
    pub resume: Option<String>,
    pub prompt: String,
}

/// A question for the agent alone, with no tools and no folders.
pub struct Judging {
    pub agent: WakeAgent,
    pub hidden: PathBuf,
    /// A scratch folder, which the caller removes.
    pub state: PathBuf,
    pub instructions: String,
    pub schema: serde_json::Value,
    pub input: String,
}

#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub version: Option<String>,
    /// Why no run would start.
    pub failure: Option<RunFailure>,
    /// What cannot be enforced for this client on this system, as sentences for the page.
    pub caveats: Vec<String>,
}

pub async fn run(
    _run: Run,
    _transcript: &watch::Sender<Transcript>,
    _stop: CancellationToken,
) -> Result<String, RunFailure> {
    Err(RunFault::NoSandbox.because("This build has no sandbox."))
}

pub async fn judge(_judging: Judging) -> Result<String, RunFailure> {
    Err(RunFault::NoSandbox.because("This build has no sandbox."))
}

pub async fn inspect(_agent: &WakeAgent, _hidden: &Path) -> Inspection {
    let failure = Some(RunFault::NoSandbox.because("This build has no sandbox."));
    Inspection { failure, ..Inspection::default() }
}

pub fn preset(_client: Client) -> Option<WakeAgent> {
    None
}

pub fn resolve(agent: WakeAgent) -> anyhow::Result<WakeAgent> {
    Ok(agent)
}
