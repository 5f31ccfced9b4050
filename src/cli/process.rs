//! What this process asks of the system: protection for its memory, enough files, and word of when to stop.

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

/// Returns the limit that holds afterwards.
#[cfg(unix)]
pub(super) fn raise_descriptor_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS reports no maximum, and yet refuses more than the second of these.
    let mut wishes = [65_536, 10_240].into_iter().map(|wish| maximum.unwrap_or(wish).min(wish));
    let current = current.unwrap_or(u64::MAX);
    let raise = |wish| setrlimit(Resource::Nofile, Rlimit { current: Some(wish), maximum }).is_ok();
    wishes.find(|&wish| wish > current && raise(wish)).unwrap_or(current)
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
    // A closing terminal hangs up. Without one, as under `nohup`, that signal is left as it was.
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

    let (mut interrupt, mut close) = (ctrl_c()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = close.recv() => {}
        }
    })
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn other_processes_are_kept_out_of_memory() {
    use rustix::process::{DumpableBehavior, dumpable_behavior};

    protect_memory().unwrap();
    assert_eq!(dumpable_behavior(), Ok(DumpableBehavior::NotDumpable));
}
