//! Process-level settings: memory protection, the limit on open files, stop signals, and starting a
//! detached child.

use std::process::{Command, Stdio};

/// Keeps the keys out of core dumps, and other processes of this user out of this one's memory.
pub fn protect_memory() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    #[cfg(unix)]
    rustix::process::setrlimit(
        rustix::process::Resource::Core,
        rustix::process::Rlimit { current: Some(0), maximum: Some(0) },
    )?;
    Ok(())
}

/// Raises the limit on open files, and returns the limit that applies afterwards.
#[cfg(unix)]
pub(super) fn raise_descriptor_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS reports no maximum, but refuses more than 10,240.
    let mut limits = [65_536, 10_240].into_iter().map(|limit| maximum.unwrap_or(limit).min(limit));
    let current = current.unwrap_or(u64::MAX);
    let raise =
        |limit| setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok();
    limits.find(|&limit| limit > current && raise(limit)).unwrap_or(current)
}

#[cfg(not(unix))]
pub(super) fn raise_descriptor_limit() -> u64 {
    u64::MAX
}

#[cfg(unix)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use std::io::IsTerminal;

    use tokio::signal::unix::{SignalKind, signal};

    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    // A closing terminal sends SIGHUP. Without a terminal, as under `nohup`, that signal's handling
    // is left unchanged.
    if std::io::stdin().is_terminal() || std::io::stdout().is_terminal() {
        kinds.push(SignalKind::hangup());
    }
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|one| Box::pin(one.recv()))).await;
    })
}

#[cfg(windows)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_close};

    let mut interrupt = ctrl_c()?;
    let mut close = ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// On Windows the child gets a hidden console of its own, so that it outlives this process.
pub(super) fn start_detached(words: &[String]) -> std::io::Result<()> {
    let mut child = Command::new(&words[0]);
    child.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(&mut child, CREATE_NO_WINDOW);
        stop_output_inheritance();
    }
    child.spawn().map(drop)
}

/// Stops children from inheriting this process's standard output and error. Otherwise, whoever
/// reads this process's output would wait until the child ends.
#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library cannot yet start a child with no handles")]
fn stop_output_inheritance() {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    for handle in [std::io::stdout().as_raw_handle(), std::io::stderr().as_raw_handle()] {
        // SAFETY: it changes one flag of a handle, reads no memory, and fails if there is no
        // handle.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn other_processes_are_kept_out_of_memory() {
    use rustix::process::{DumpableBehavior, dumpable_behavior};

    protect_memory().unwrap();
    assert_eq!(dumpable_behavior(), Ok(DumpableBehavior::NotDumpable));
}
