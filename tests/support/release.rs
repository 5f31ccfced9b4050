//! The same program under another name, so that a test can make release builds beside the usual one.

include!("../../src/main.rs");
