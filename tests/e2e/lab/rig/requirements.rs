use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

use nix::sched::{CloneFlags, unshare};

use super::dht::DEBIAN_PYTHON;
use super::program::find;

const PROGRAMS: [&str; 5] = ["ip", "tc", "nft", "tcpdump", "miniupnpd"];

static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(|| {
    let obstacle = obstacle()?;
    if !is_required() {
        tell(&format!("The network lab is skipped: {obstacle}."));
    }
    Some(obstacle)
});

/// Says once why they are not, or fails if `DRAWBRIDGE_LAB` is `required`.
pub fn are_met() -> bool {
    let Some(obstacle) = &*OBSTACLE else { return true };
    assert!(!is_required(), "The network lab cannot run: {obstacle}.");
    false
}

/// Unlike `eprintln!`, this is not held back for a test that passes.
pub fn tell(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn is_required() -> bool {
    std::env::var_os("DRAWBRIDGE_LAB").is_some_and(|it| it == "required")
}

fn obstacle() -> Option<String> {
    if let Err(error) = std::thread::spawn(|| unshare(CloneFlags::CLONE_NEWNET)).join().unwrap() {
        return Some(format!("making a network namespace takes root's rights ({error})"));
    }
    let mut missing: Vec<_> = PROGRAMS.into_iter().filter(|it| find(it).is_none()).collect();
    let import = Command::new(DEBIAN_PYTHON).args(["-c", "import libtorrent"]).output();
    if !import.is_ok_and(|it| it.status.success()) {
        missing.push("python3-libtorrent");
    }
    let names = missing.join(", ");
    (!missing.is_empty()).then(|| format!("it needs {names}, which `tests/run lab` installs"))
}
