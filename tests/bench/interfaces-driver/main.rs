//! Times the interfaces of the binary that `DRAWBRIDGE_BIN` names. `tests/bench/interfaces` runs this.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod inputs;
#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../network-driver/report.rs"]
mod report;
#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../load-driver/site.rs"]
mod site;
#[cfg(target_os = "linux")]
mod steps;
#[cfg(target_os = "linux")]
mod stopwatch;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/support/mod.rs"]
mod support;

/// Only `cargo bench` passes `--bench`, so under `cargo test --all-targets` this does nothing.
fn main() {
    #[cfg(target_os = "linux")]
    if std::env::args().any(|argument| argument == "--bench") {
        let (mut setups, peers): (Vec<_>, Vec<_>) =
            [1000, 10, 1].map(inputs::Setup::shrunk_by).into_iter().unzip();
        let _links = Vec::from_iter(peers.iter().map(|peers| site::linked(peers)));
        // The first round only fills the caches.
        for round in 0..=steps::ROUNDS {
            eprintln!("Round {round}.");
            setups.iter_mut().for_each(|setup| steps::run_all(setup, round));
        }
        stopwatch::print_table([0, 1, 2].map(|size| &setups[size].watch));
        let memory = setups.iter().map(|setup| format!("{:.0}", site::resident_mib(&setup.owner)));
        println!("\n- The nodes use {} MiB.", Vec::from_iter(memory).join(", "));
    }
}
