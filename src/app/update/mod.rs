//! Signed releases: finding a newer one, and putting its binary in this one's place.

mod binary;
mod lasting;
mod manifest;
mod packaged;

use std::sync::OnceLock;

pub use binary::InstalledBinary;
pub use lasting::{copy_out_of_cache, lasting_path};
pub use manifest::UpdateChannel;
use packaged::is_packaged;

/// The values that are set when a release is built. `main` passes them in, so that changing them
/// recompiles nothing else.
#[derive(Clone, Copy, Default)]
pub struct Build {
    pub version: Option<&'static str>,
    /// A link to the exact code.
    pub code: Option<&'static str>,
    /// The address of the release manifest, and the minisign key that signs it.
    pub manifest: Option<&'static str>,
    pub key: Option<&'static str>,
}

static BUILD: OnceLock<Build> = OnceLock::new();

impl Build {
    pub fn register(self) {
        BUILD.get_or_init(|| self);
    }

    pub fn current() -> Self {
        BUILD.get().copied().unwrap_or_default()
    }
}

pub fn version() -> &'static str {
    Build::current().version.unwrap_or(env!("CARGO_PKG_VERSION"))
}
