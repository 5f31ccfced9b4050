//! Drawbridge's parts. This library serves the binary and its tests, and is not a public API.
//!
//! Imports point one way: `cli`, `mcp`, `page`, `control` → `node`, `scan` → `exchange`, `linters` →
//! `net`, `wake`, `workplace` → `checkpoint` → `guard` → `gate`, `files`, `brain`, `update` → `passkey`, `screen`,
//! `vault`, `http` → `model`, `typed_path`.
#![cfg_attr(all(test, feature = "fuzz"), no_main)]

mod brain;
mod checkpoint;
pub mod cli;
mod control;
mod exchange;
mod files;
#[cfg(test)]
mod fuzz;
mod gate;
mod guard;
mod http;
mod linters;
mod mcp;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod net;
mod node;
mod page;
mod passkey;
mod scan;
mod screen;
mod typed_path;
mod update;
mod vault;
mod wake;
mod workplace;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
