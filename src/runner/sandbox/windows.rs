//! Drawbridge has no sandbox on Windows, so only clients that confine themselves can run. A job
//! object groups their processes.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_clients::{either_of, wake};
use drawbridge_model::{RunFailure, RunFault};
use tokio::process::Child;
use win32job::{ExtendedLimitInfo, Job};

use super::SandboxSpec;
use crate::view::FilesystemView;

/// The job object with a run's processes. The system kills them when the job is closed, which also
/// happens if the node dies.
pub struct ProcessTree(Option<Job>);

pub const SYSTEM: &[&str] = &[];

pub async fn start(spec: SandboxSpec) -> Result<(Child, ProcessTree), RunFailure> {
    let Some((program, arguments)) = spec.command.split_first().filter(|_| spec.confines_itself)
    else {
        return Err(RunFault::NoSandbox.because(format!(
            "Windows has no sandbox for this agent. Choose {}, or run Drawbridge in WSL 2.",
            either_of(
                wake::presets()
                    .filter(|client| client.waking.is_some_and(|waking| !waking.uses_workspace()))
            )
        )));
    };
    let child = super::command(program, &spec).args(arguments).spawn();
    let child = child
        .map_err(|error| RunFault::NoClient.because(format!("Cannot start {program}: {error}.")))?;
    let job = add_to_new_job(&child).map_err(|error| {
        RunFault::NoSandbox
            .because(format!("Cannot put the agent's processes in a job object: {error}."))
    })?;
    Ok((child, ProcessTree(Some(job))))
}

pub fn temporary(own: &Path) -> PathBuf {
    own.to_owned()
}

pub fn nested_probe() -> Option<Vec<String>> {
    None
}

pub fn server_prefix(_view: &FilesystemView) -> Vec<String> {
    Vec::new()
}

pub fn caveats() -> Vec<String> {
    let caveat = "On Windows only the agent's own confinement applies, and it is untested there. \
                  With All its tools, your other MCP servers are not confined at all.";
    vec![caveat.to_owned()]
}

impl ProcessTree {
    /// Always `None`, because memory and processes are not limited on this system.
    pub fn exceeded_limit(&self) -> Option<RunFailure> {
        None
    }

    pub async fn end(&mut self) {
        drop(self.0.take());
    }
}

fn add_to_new_job(child: &Child) -> io::Result<Job> {
    let mut limits = ExtendedLimitInfo::new();
    limits.limit_kill_on_job_close();
    let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
    let handle = child.raw_handle().ok_or_else(|| io::Error::other("it ended at once"))?;
    job.assign_process(handle as isize).map_err(io::Error::other)?;
    Ok(job)
}
