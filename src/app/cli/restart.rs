//! Replaces this process after an upgrade, and rolls back if the new version does not start.

use std::process::Command;

use drawbridge_platform::Home;
use drawbridge_store::Vault;

use super::process::protect_memory;
use super::say;
use crate::node::Handover;
use crate::update;
use crate::update::InstalledBinary;

const HANDOVER_FLAG: &str = "--handover";
/// The cause of a failure is cut to this length, because the handover has a small size limit.
const MAX_CAUSE_CHARS: usize = 120;

/// The test that a new version must pass before it is installed. It changes nothing.
pub fn try_handover(home: &Home) -> anyhow::Result<()> {
    protect_memory()?;
    home.settings()?;
    let vault = Vault::open_with(home, Handover::receive()?.key)?;
    drawbridge_exchange::Exchange::check_readable(vault, home.clone())?;
    say!("{}", update::version());
    Ok(())
}

/// If this program is in a package cache, restarts it from a copy elsewhere. A node starts its own
/// program for each run, so the program must outlast the cache. Windows needs no restart, because
/// it does not delete a running program.
pub fn leave_package_cache() -> anyhow::Result<()> {
    let Some(copy) = update::copy_out_of_cache()?.filter(|_| cfg!(unix)) else { return Ok(()) };
    let mut command = Command::new(copy);
    command.args(std::env::args_os().skip(1));
    Err(execute(command).into())
}

pub fn start_new_version(program: &InstalledBinary, handover: Handover) -> anyhow::Result<()> {
    let error = exec_program(program, &handover);
    roll_back(program, handover, error.into())
}

/// Restores the previous binary and starts it. This happens only once, or two versions that both
/// fail would start each other for ever.
pub fn roll_back(
    program: &InstalledBinary,
    handover: Handover,
    cause: anyhow::Error,
) -> anyhow::Result<()> {
    if handover.failure.is_some() || program.restore_previous().is_err() {
        return Err(cause);
    }
    let cause: String = format!("{cause:#}").chars().take(MAX_CAUSE_CHARS).collect();
    let failure = format!("The new version did not start, so the old one was put back: {cause}");
    say!("{failure}");
    Err(exec_program(program, &Handover { failure: Some(failure), ..handover }).into())
}

/// Replaces this process with the program. It returns only if that fails.
fn exec_program(program: &InstalledBinary, handover: &Handover) -> std::io::Error {
    let mut command = Command::new(program.path());
    command
        .args(std::env::args_os().skip(1).filter(|argument| argument != HANDOVER_FLAG))
        .arg(HANDOVER_FLAG);
    handover.give_to(&mut command).err().unwrap_or_else(|| execute(command))
}

/// Replaces this process. It keeps its id, so its terminal or service manager notices nothing.
#[cfg(unix)]
fn execute(mut command: Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

/// Windows has no `exec`. The child shares the console, and this process ends to free its ports.
#[cfg(windows)]
fn execute(mut command: Command) -> std::io::Error {
    command.spawn().err().unwrap_or_else(|| std::process::exit(0))
}
