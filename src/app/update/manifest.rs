//! The release manifest. Nothing in it is read before its signature has been checked.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use drawbridge_model::{Digest, Release};
use drawbridge_platform::http;
use minisign_verify::{PublicKey, Signature};
use semver::Version;
use serde::Deserialize;
use url::Url;

use super::Build;

const MAX_MANIFEST_BYTES: u64 = 64 * 1024;
const MAX_BINARY_BYTES: u64 = 500_000_000;
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// Where this build's updates come from.
#[derive(Clone)]
pub struct UpdateChannel {
    manifest: Url,
    key: PublicKey,
    current: Version,
}

#[derive(Deserialize)]
struct ReleaseManifest {
    version: Version,
    changes: String,
    code: Url,
    files: BTreeMap<String, ReleaseFile>,
}

#[derive(Deserialize)]
struct ReleaseFile {
    /// Relative to the manifest's address.
    url: String,
    size: u64,
    sha256: Digest,
}

impl UpdateChannel {
    /// Returns `None` if the build has no valid manifest address and key.
    pub fn of(build: Build) -> Option<Self> {
        let manifest = build.manifest?.parse().ok()?;
        let key = PublicKey::from_base64(build.key?).ok()?;
        Some(Self { manifest, key, current: super::version().parse().ok()? })
    }

    pub fn is_on_this_computer(&self) -> bool {
        http::is_loopback(&self.manifest)
    }

    /// Fetches and verifies the manifest. Returns the newer release, or `None` if this one is the
    /// latest. This blocks.
    pub fn check(&self) -> anyhow::Result<Option<Release>> {
        let fetch = |url: &Url| {
            let mut text = String::new();
            let body =
                http::get(url, CHECK_TIMEOUT)?.take(MAX_MANIFEST_BYTES).read_to_string(&mut text);
            anyhow::Ok(body.map(|_| text)?)
        };
        let both = fetch(&self.manifest).and_then(|manifest_text| {
            Ok((manifest_text, fetch(&format!("{}.minisig", self.manifest).parse()?)?))
        });
        let (manifest, signature) = both.context("The release server gave no manifest")?;
        let verified = Signature::decode(&signature)
            .and_then(|signature| self.key.verify(manifest.as_bytes(), &signature, false));
        verified
            .map_err(|_| anyhow!("The manifest's signature does not verify, so it was refused"))?;
        self.release_in(serde_json::from_str(&manifest).context("The manifest cannot be read")?)
    }

    fn release_in(&self, manifest: ReleaseManifest) -> anyhow::Result<Option<Release>> {
        let ReleaseManifest { version, changes, code, mut files } = manifest;
        let order = version.cmp_precedence(&self.current);
        ensure!(order.is_ge(), "The server offers {version}, which is older, so it was refused");
        if order.is_eq() {
            return Ok(None);
        }
        ensure!(code.scheme() == "https", "The manifest's link to the code is not https");
        let system = format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH);
        let ReleaseFile { url, size, sha256 } = files
            .remove(&system)
            .with_context(|| format!("Version {version} has no binary for {system}"))?;
        ensure!(
            size <= MAX_BINARY_BYTES,
            "The binary of version {version} is over {} MB",
            MAX_BINARY_BYTES / 1_000_000
        );
        Ok(Some(Release {
            version,
            changes,
            code,
            binary: self.manifest.join(&url)?,
            size,
            sha256,
        }))
    }
}
