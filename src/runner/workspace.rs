//! Runs the [workspace tools](drawbridge_clients::wake::workspace) in a sandbox of their own, and
//! connects the client to them.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_clients::wake::text;
use drawbridge_model::{RunFailure, RunFault};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use super::confinement::Confinement;
use super::hosts::HostProxy;
use super::prepared_run::cannot_prepare;
use super::sandbox::{self, Process};
use super::test_command::sandbox_for_commands;
use super::view::Permission;

pub struct WorkspaceServer {
    process: Process,
    listener: Listener,
    _proxy: Option<HostProxy>,
}

const SOCKET_NAME: &str = "workspace";
const MAX_STDERR_BYTES: u64 = 2048;

impl WorkspaceServer {
    /// The path of the socket through which the client reaches the tools. It is in the client's
    /// folder, which the tools cannot see.
    pub fn socket(confinement: &Confinement) -> PathBuf {
        confinement.state.folders.client.join(SOCKET_NAME)
    }

    pub async fn start(confinement: &Confinement) -> Result<Self, RunFailure> {
        let Confinement { host, scope, state, .. } = confinement;
        let options = [("--writes", scope.writes), ("--commands", scope.commands)];
        let options =
            options.into_iter().filter(|(_, is_on)| *is_on).map(|(option, _)| option.to_owned());
        let command = [text(&host.drawbridge), "workspace".to_owned()].into_iter().chain(options);
        let (mut spec, _proxy) = sandbox_for_commands(confinement, command.collect())?;
        spec.view.set(&state.folders.client, Permission::Hidden);
        // The client obeys files in this folder, so the tools may only read it.
        spec.view.set(&state.folders.home, Permission::Read);
        let process = sandbox::start(spec).await?;
        let listener = Listener::bind(&state.folders.client);
        let listener = listener.map_err(|error| cannot_prepare(&state.folders.client, error))?;
        Ok(Self { process, listener, _proxy })
    }

    /// Forwards the client's connection to the tools. Returns only if the tools have failed, or
    /// have used too much of this computer.
    pub async fn serve(&mut self) -> RunFailure {
        let (stdin, stdout, stderr) = self.process.pipes();
        let forward = async {
            if let (Some(stdin), Some(stdout)) = (stdin, stdout)
                && let Ok(mut client) = self.listener.accept().await
            {
                let mut tools = tokio::io::join(stdout, stdin);
                let _ = tokio::io::copy_bidirectional(&mut client, &mut tools).await;
            }
            std::future::pending().await
        };
        let status = tokio::select! {
            status = self.process.wait() => status,
            never = forward => never,
        };
        match status {
            Err(failure) => failure,
            // The client has hung up, as it does before it exits.
            Ok(status) if status.success() => std::future::pending().await,
            Ok(status) => {
                let mut stderr_text = Vec::new();
                if let Some(stderr) = stderr {
                    let _ = stderr.take(MAX_STDERR_BYTES).read_to_end(&mut stderr_text).await;
                }
                let stderr_text = String::from_utf8_lossy(&stderr_text);
                RunFault::Crashed
                    .because(format!("The run's tools ended ({status}). {}", stderr_text.trim()))
            }
        }
    }

    pub async fn end(&mut self) {
        self.process.end().await;
    }
}

#[cfg(unix)]
struct Listener(tokio::net::UnixListener);

#[cfg(unix)]
impl Listener {
    fn bind(folder: &Path) -> io::Result<Self> {
        // A socket's path has a short limit, so on Linux the folder is named by a descriptor.
        let open = std::fs::File::open(folder)?;
        let by_descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&open));
        let folder = if cfg!(target_os = "linux") { Path::new(&by_descriptor) } else { folder };
        // An earlier turn may have left a socket here.
        let _ = std::fs::remove_file(folder.join(SOCKET_NAME));
        tokio::net::UnixListener::bind(folder.join(SOCKET_NAME)).map(Self)
    }

    async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + use<>> {
        Ok(self.0.accept().await?.0)
    }
}

/// Windows has no sandbox for the tools, so they never start there.
#[cfg(not(unix))]
struct Listener;

#[cfg(not(unix))]
impl Listener {
    fn bind(_folder: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + use<>> {
        Ok(tokio::io::empty())
    }
}
