use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

use nix::sched::{CloneFlags, unshare};

use super::program::{DEBIAN_PYTHON, find};

const PROGRAMS: [&str; 7] = ["ip", "tc", "nft", "tcpdump", "miniupnpd", "tinyproxy", "faketime"];

static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(|| {
    let missing_requirement = missing_requirement()?;
    if !is_required() {
        tell(&format!("The network lab is skipped: {missing_requirement}."));
    }
    Some(missing_requirement)
});

/// If the requirements are not met, says why once, or fails if `DRAWBRIDGE_LAB` is `required`.
pub fn are_met() -> bool {
    let Some(missing_requirement) = &*OBSTACLE else { return true };
    assert!(!is_required(), "The network lab cannot run: {missing_requirement}.");
    false
}

/// Unlike `eprintln!`, this is not held back for a test that passes.
pub fn tell(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn is_required() -> bool {
    std::env::var_os("DRAWBRIDGE_LAB").is_some_and(|value| value == "required")
}

fn missing_requirement() -> Option<String> {
    if let Err(error) = std::thread::spawn(|| unshare(CloneFlags::CLONE_NEWNET)).join().unwrap() {
        return Some(format!("making a network namespace takes root's rights ({error})"));
    }
    let mut missing: Vec<_> =
        PROGRAMS.into_iter().filter(|program| find(program).is_none()).collect();
    let import = Command::new(DEBIAN_PYTHON).args(["-c", "import libtorrent"]).output();
    if !import.is_ok_and(|output| output.status.success()) {
        missing.push("python3-libtorrent");
    }
    let names = missing.join(", ");
    (!missing.is_empty()).then(|| format!("it needs {names}, which `tests/run lab` installs"))
}
