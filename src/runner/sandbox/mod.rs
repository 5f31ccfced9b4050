//! The system's sandbox. A custom command is never started without one.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod disk_reserve;
pub mod fix;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod mount_check;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
pub mod overlay;
#[cfg(all(unix, any(test, not(target_os = "linux"))))]
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod seatbelt;
#[cfg(unix)]
mod start_barrier;
#[cfg(windows)]
mod windows;

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use drawbridge_clients::wake::{self, Variables};
use drawbridge_model::{RunFailure, RunFault};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

#[cfg(target_os = "linux")]
use self::bubblewrap as system;
use self::disk_reserve::DiskReserve;
#[cfg(all(unix, not(target_os = "linux")))]
use self::seatbelt as system;
pub use self::system::{caveats, nested_probe, server_prefix, temporary};
#[cfg(windows)]
use self::windows as system;
use super::view::FilesystemView;

// Each system reads only the fields that it can act on.
#[allow(dead_code)]
pub struct SandboxSpec {
    pub command: Vec<String>,
    /// The whole environment.
    pub variables: Variables,
    pub work_folder: PathBuf,
    pub view: FilesystemView,
    pub network: bool,
    /// The client has settings of its own that confine the model. Only such a client is started on
    /// a system where Drawbridge has no sandbox.
    pub confines_itself: bool,
    /// The client puts the model's commands in a sandbox of its own.
    pub has_own_sandbox: bool,
    /// A second socket that the program may call, inside one of its own folders.
    pub workspace_socket: Option<PathBuf>,
    pub user_home: PathBuf,
}

/// A program running in the sandbox. Dropping this kills the program and all that it started.
pub struct Process {
    tree: system::ProcessTree,
    child: Child,
    disk: DiskReserve,
}

const CHECK_LIMITS_EVERY: Duration = Duration::from_millis(250);

pub async fn start(spec: SandboxSpec) -> Result<Process, RunFailure> {
    let disk = DiskReserve::of(&spec.view);
    let (child, tree) = system::start(spec).await?;
    Ok(Process { tree, child, disk })
}

/// What every confined program can read: the system's programs, and the settings that they must
/// obey.
pub fn system_paths() -> impl Iterator<Item = PathBuf> {
    let managed = wake::all().flat_map(|(_, waking)| waking.managed_settings());
    system::SYSTEM.iter().chain(managed.filter(|_| cfg!(unix))).map(PathBuf::from)
}

/// Whether the system's sandbox surrounds the client. On macOS one sandbox cannot start another.
pub fn surrounds(has_own_sandbox: bool) -> bool {
    cfg!(target_os = "linux") || (cfg!(unix) && !has_own_sandbox)
}

impl Process {
    pub fn pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    /// Waits for the program, then ends whatever it left behind. A run that uses too much of this
    /// computer is ended early, and fails.
    pub async fn wait(&mut self) -> Result<ExitStatus, RunFailure> {
        let status = loop {
            if let Ok(status) = tokio::time::timeout(CHECK_LIMITS_EVERY, self.child.wait()).await {
                break status.map_err(|error| {
                    RunFault::Crashed
                        .because(format!("Cannot wait for the agent's process: {error}."))
                });
            }
            if let Some(failure) = self.disk.exceeded_limit().or_else(|| self.tree.exceeded_limit())
            {
                break Err(failure);
            }
        };
        self.tree.end().await;
        status
    }

    pub async fn end(&mut self) {
        self.tree.end().await;
        let _ = self.child.kill().await;
    }
}

fn command(program: impl AsRef<std::ffi::OsStr>, spec: &SandboxSpec) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(&spec.variables).current_dir(&spec.work_folder).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C in the node's terminal is for the node, which then stops its runs.
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// The path of bubblewrap, on Linux. A client's own sandbox starts this program by its name alone.
pub fn program() -> Option<&'static std::path::Path> {
    #[cfg(target_os = "linux")]
    return bubblewrap::program();
    #[cfg(not(target_os = "linux"))]
    return None;
}
