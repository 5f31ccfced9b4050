//! Measures the binary that `DRAWBRIDGE_BIN` names, in the network lab. `tests/bench/network` runs this.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod idle;
#[cfg(target_os = "linux")]
mod long_link;
#[cfg(target_os = "linux")]
mod lossy;
#[cfg(target_os = "linux")]
mod relayed;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/lab/rig/mod.rs"]
mod rig;
#[cfg(target_os = "linux")]
mod slow;
#[cfg(target_os = "linux")]
mod ssh;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod transfer;
#[cfg(target_os = "linux")]
mod workloads;

/// Only `cargo bench` passes `--bench`, so under `cargo test --all-targets` this does nothing.
fn main() {
    #[cfg(target_os = "linux")]
    for part in std::env::args().skip(1) {
        let measure = match part.as_str() {
            "relay" => relayed::measure,
            "idle" => idle::measure,
            "lossy" => lossy::measure,
            "slow" => slow::measure,
            _ => continue,
        };
        if std::env::args().any(|argument| argument == "--bench") {
            rig::once(|internet| measure(internet));
        }
    }
}
