//! Measures mail with the binary that `DRAWBRIDGE_BIN` names, on loopback. `tests/bench/mail` runs this.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod collect;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod relay;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports)]
#[path = "../../e2e/support/mod.rs"]
mod support;

/// Only `cargo bench` passes `--bench`, so under `cargo test --all-targets` this does nothing.
fn main() {
    #[cfg(target_os = "linux")]
    if std::env::args().any(|argument| argument == "--bench") {
        for part in std::env::args() {
            match part.as_str() {
                "memory" => memory::measure(),
                "collect" => collect::measure(),
                _ => {}
            }
        }
    }
}
