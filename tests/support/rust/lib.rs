//! What the unit tests of several crates share.

use std::path::{Path, PathBuf};

// `tests/fuzz/instrument` explains why `Corpus` is exported.
#[cfg(feature = "fuzz")]
pub use libfuzzer_sys::{self, Corpus};
use proptest::test_runner::{Config, RngSeed};

/// Makes a property test run the same cases every time.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A path below the repository's `tests` folder.
pub fn test_data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Runs a fuzz target on each of the cases that are saved for it.
pub fn replay_saved_cases(name: &str, target: fn(&[u8])) {
    let path = test_data(&format!("fuzz/{name}.cases"));
    let cases = std::fs::read_to_string(path).expect("every fuzz target has saved cases");
    assert!(!cases.is_empty());
    for case in cases.lines() {
        let input: Vec<u8> = percent_encoding::percent_decode_str(case).collect();
        assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{name}: {case}");
    }
}

/// Declares a crate's fuzz targets, which are functions that take `&[u8]`.
///
/// Normally this makes a test that replays their saved cases. Under `tests/fuzz/run` it makes
/// libFuzzer's entry point instead, which runs the target that `FUZZ_TARGET` names.
#[macro_export]
macro_rules! fuzz_targets {
    ($($target:ident),+) => {
        const TARGETS: &[(&str, fn(&[u8]))] = &[$((stringify!($target), $target)),+];

        #[cfg(not(fuzzing))]
        #[test]
        fn the_saved_cases_pass() {
            for (name, target) in TARGETS {
                $crate::replay_saved_cases(name, *target);
            }
        }

        #[cfg(fuzzing)]
        $crate::libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            static TARGET: std::sync::LazyLock<fn(&[u8])> = std::sync::LazyLock::new(|| {
                let wanted = std::env::var("FUZZ_TARGET").unwrap();
                TARGETS.iter().find(|(name, _)| *name == wanted).expect("no such target").1
            });
            TARGET(input);
        });
    };
}
