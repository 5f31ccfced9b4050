//! Runs a project's test command in the sandbox, with no agent, no key and no way to call the node.

mod diagnosis;

use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_clients::wake::{Host, PROXY_VARIABLES, RunScope, matches_any, words};
use drawbridge_model::{Internet, RunFailure, TestProblem};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

pub use self::diagnosis::what_is_missing;
use super::confinement::{Confinement, Layers};
use super::hosts::HostProxy;
use super::sandbox::{self, SandboxSpec};
use super::view::Permission;

pub struct TestCommand {
    /// The command, as a shell would read it.
    pub command: String,
    pub scope: RunScope,
    /// The person's extra readable paths. Secrets among them stay hidden.
    pub needs: Vec<String>,
    /// A scratch folder, which the caller removes.
    pub state: PathBuf,
    pub time_limit: Duration,
}

pub struct TestOutcome {
    pub exit_status: Result<i32, TestProblem>,
    /// The end of what the command printed, without terminal escapes.
    pub output: String,
    /// Why Drawbridge could not start the command, or stopped it. Only this computer's person may
    /// see this.
    pub failure: Option<RunFailure>,
}

const MAX_OUTPUT_BYTES: usize = 16 * 1024;
/// How much output is kept before its terminal escapes are removed.
const MAX_RAW_OUTPUT_BYTES: usize = 4 * MAX_OUTPUT_BYTES;

/// Runs the test command. By the time this returns, every process of the command is gone. `None` if
/// it was stopped.
pub async fn run_tests(test: TestCommand, stop: &CancellationToken) -> Option<TestOutcome> {
    let outcome = match Host::current() {
        Ok(host) => run_tests_on(host, test, stop).await,
        Err(failure) => TestOutcome::not_started(failure),
    };
    (!stop.is_cancelled()).then_some(outcome)
}

impl TestOutcome {
    pub fn not_started(failure: RunFailure) -> Self {
        Self {
            exit_status: Err(TestProblem::NotStarted),
            output: String::new(),
            failure: Some(failure),
        }
    }
}

pub(crate) async fn run_tests_on(
    host: Host,
    test: TestCommand,
    stop: &CancellationToken,
) -> TestOutcome {
    run(host, test, stop).await.unwrap_or_else(TestOutcome::not_started)
}

async fn run(
    host: Host,
    test: TestCommand,
    stop: &CancellationToken,
) -> Result<TestOutcome, RunFailure> {
    let TestCommand { command, scope, needs, state, time_limit } = test;
    let scope = RunScope { writes: true, commands: true, ..scope };
    let (mut confinement, mut layers) =
        Confinement::new(host, scope, &state, &needs)?.complete(Vec::new(), stop).await?;
    if confinement.scope.copy.is_none() {
        keep_folder_unchanged(&mut confinement, &mut layers);
    }
    let Confinement { view, scope, secrets, .. } = &mut confinement;
    secrets.hide_in(view);
    layers.show_in(view, scope);

    let (mut spec, _proxy) = sandbox_for_commands(&confinement, shell_command(&command))?;
    // Test runners then neither watch for changes nor ask questions.
    spec.variables.extend(
        [("CI", "true"), ("NO_COLOR", "1")].map(|(name, value)| (name.into(), value.into())),
    );

    let mut process = sandbox::start(spec).await?;
    let (_, stdout, _) = process.pipes();
    let mut printed = Vec::new();
    let read = async {
        let Some(mut stdout) = stdout else { return };
        printed.reserve(2 * MAX_RAW_OUTPUT_BYTES);
        while stdout.read_buf(&mut printed).await.is_ok_and(|length| length > 0) {
            printed.drain(..printed.len().saturating_sub(MAX_RAW_OUTPUT_BYTES));
        }
    };
    let wait = async {
        let ended =
            stop.run_until_cancelled(tokio::time::timeout(time_limit, process.wait())).await;
        process.end().await;
        ended.and_then(Result::ok)
    };
    // On macOS a detached process could keep the pipe open for ever.
    let (ended, _) =
        tokio::join!(wait, tokio::time::timeout(time_limit + Duration::from_secs(1), read));
    // A shell reports a killed program as 128 and the signal's number.
    const KILLED: i32 = 137;
    let (exit_status, failure) = match ended {
        Some(Ok(status)) => (Ok(status.code().unwrap_or(KILLED)), None),
        Some(Err(failure)) => (Ok(KILLED), Some(failure)),
        None => (Err(TestProblem::TimeLimit), None),
    };
    Ok(TestOutcome { exit_status, output: plain_text_tail(&printed), failure })
}

/// A sandbox with no key, and with the network that the project allows for as long as the proxy is kept.
pub(crate) fn sandbox_for_commands(
    confinement: &Confinement,
    command: Vec<String>,
) -> Result<(SandboxSpec, Option<HostProxy>), RunFailure> {
    let mut spec = confinement.sandbox_spec(command);
    spec.variables.extend(confinement.commands.variables.clone());
    spec.network = confinement.scope.commands && confinement.scope.internet == Internet::All;
    if !spec.network {
        // A proxy's address may contain a password.
        spec.variables.retain(|name, _| !matches_any(name, PROXY_VARIABLES));
    }
    let proxy = allow_hosts(confinement, &mut spec)?;
    Ok((spec, proxy))
}

/// Keeps the tests from changing the folder of a task that works in place, because the receipt
/// already lists its changes. They write to an overlay if there can be one, and otherwise cannot
/// write there.
fn keep_folder_unchanged(confinement: &mut Confinement, layers: &mut Layers) {
    let folder = &confinement.scope.work_folder;
    let hidden =
        confinement.view.permissions.iter().filter(|(_, right)| **right == Permission::Hidden);
    let hidden = hidden.map(|(path, _)| path).chain(&confinement.secrets.paths);
    layers.add(vec![(folder.clone(), hidden.cloned().collect())]);
    confinement.view.set(folder, Permission::Read);
}

/// Wraps the command in a shell, with standard error sent to standard output. Bash is preferred,
/// because people write commands for it, and with `pipefail` a failure is not lost in
/// `npm test | tail`.
fn shell_command(command: &str) -> Vec<String> {
    let script = format!("exec 2>&1\n{command}");
    match Path::new("/bin/bash").is_file() {
        true => words(["/bin/bash", "-o", "pipefail", "-c", &script]),
        false => words(["/bin/sh", "-c", &script]),
    }
}

/// Starts the proxy for the project's allowed hosts, and points the command at it. The sandbox has
/// a network of its own, in which socat passes connections to the proxy's socket.
#[cfg(target_os = "linux")]
fn allow_hosts(
    confinement: &Confinement,
    spec: &mut SandboxSpec,
) -> Result<Option<HostProxy>, RunFailure> {
    const BRIDGE: &str = r#"(cd "$1" && exec socat TCP-LISTEN:3128,bind=127.0.0.1,fork UNIX-CONNECT:proxy) >/dev/null 2>&1 &
socat -u /dev/null TCP:127.0.0.1:3128,retry=200,interval=0.05 2>&1 && shift && exec "$@""#;
    let folder = &confinement.state.folders.temporary;
    // A socket's path has a short limit, so the folder is named by a descriptor.
    let open = std::fs::File::open(folder)
        .map_err(|error| super::prepared_run::cannot_prepare(folder, error))?;
    let socket = format!("/proc/self/fd/{}/proxy", std::os::fd::AsRawFd::as_raw_fd(&open));
    // An earlier turn may have left a socket here.
    let _ = std::fs::remove_file(&socket);
    let Some(proxy) = HostProxy::on_socket(confinement, Path::new(&socket))? else {
        return Ok(None);
    };
    spec.command.splice(..0, words(["/bin/sh", "-c", BRIDGE, "sh", &super::text(folder)]));
    for name in PROXY_VARIABLES {
        let is_exception = name.eq_ignore_ascii_case("NO_PROXY");
        let value = if is_exception { "localhost,127.0.0.1,::1" } else { "http://127.0.0.1:3128" };
        spec.variables.insert((*name).to_owned(), value.to_owned());
    }
    Ok(Some(proxy))
}

/// On other systems, the tests run offline.
#[cfg(not(target_os = "linux"))]
fn allow_hosts(_: &Confinement, _: &mut SandboxSpec) -> Result<Option<HostProxy>, RunFailure> {
    Ok(None)
}

/// The end of the output, as plain text. It starts at a whole line, because no screen would
/// recognise the second half of a secret.
fn plain_text_tail(printed: &[u8]) -> String {
    let plain = anstream::adapter::strip_bytes(printed).into_vec();
    let text = String::from_utf8_lossy(&plain);
    // A progress bar redraws its line after a carriage return.
    let lines = text
        .lines()
        .map(|line| line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default());
    let lines = lines.skip(usize::from(printed.len() >= MAX_RAW_OUTPUT_BYTES));
    let mut room = MAX_OUTPUT_BYTES;
    let lines: Vec<_> = lines.collect();
    let fitting = lines
        .iter()
        .rev()
        .take_while(|line| room.checked_sub(line.len() + 1).inspect(|left| room = *left).is_some());
    let start = lines.len() - fitting.count();
    lines[start..].join("\n").trim_end().to_owned()
}
