//! Measures the binary that `DRAWBRIDGE_BIN` names, under load. `tests/bench/load` runs this.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod nuisance;
#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../network-driver/report.rs"]
mod report;
#[cfg(target_os = "linux")]
mod site;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/support/mod.rs"]
mod support;

/// Only `cargo bench` passes `--bench`, so under `cargo test --all-targets` this does nothing.
fn main() {
    #[cfg(target_os = "linux")]
    if std::env::args().any(|argument| argument == "--bench") {
        let (mut computer, peers) = site::filled(100, report::shrunk(20_000));
        // The rate limit keeps its default, because the floods are meant to run into it.
        computer.scratch.write(site::SETTINGS, r#"{"limits": {"historyItems": 20000}}"#);
        site::restart(&mut computer);
        nuisance::measure(&mut computer, &peers);
    }
}
