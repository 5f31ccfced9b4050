use semver::Version;
use url::Url;

use super::Digest;

/// A signed release that is newer than this build, with its binary for this system.
#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    /// What is new in this release.
    pub changes: String,
    /// A link to the source code.
    pub code: Url,
    pub binary: Url,
    pub size: u64,
    pub sha256: Digest,
}
