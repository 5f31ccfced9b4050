//! Suggests the hosts of the package registries that a project uses. They are read from the project
//! and the person's settings, so that mirrors and a company's own registry are found too.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use drawbridge_clients::wake::Host;
use drawbridge_model::limits::MAX_ALLOWED_HOSTS;
use drawbridge_platform::read_regular;
use regex::Regex;

const PROJECT_FILES: &str = "package-lock.json yarn.lock pnpm-lock.yaml .npmrc .yarnrc.yml uv.lock \
    poetry.lock Pipfile.lock pylock.toml requirements.txt Gemfile.lock .cargo/config.toml";
const HOME_FILES: &str = ".npmrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml \
    .cargo/config.toml .config/go/env";
const VARIABLES: [&str; 5] =
    ["npm_config_registry", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY"];
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;

/// The host of an address under a key that says where packages come from. A bare `url` counts only
/// in TOML, because npm's lock file uses that key for sponsors.
static DOWNLOAD_HOST: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"(?:resolved|registry|RegistryServer|tarball|index[-_]url|INDEX|GOPROXY|remote|"dl)"?\s*[:= ]|\burl ="#;
    let pattern = format!(
        r#"(?i-u)(?:{key})\s*["']?(?:sparse\+)?https://(?:[a-z0-9%:._~-]*@)?([a-z0-9.-]+\.[a-z]+)"#
    );
    Regex::new(&pattern).expect("the pattern is fixed, and tested")
});

/// Sorted. This blocks the thread.
pub fn registry_hosts(folder: &Path) -> Vec<String> {
    Host::current().map(|host| hosts_for(&host, folder)).unwrap_or_default()
}

fn hosts_for(host: &Host, folder: &Path) -> Vec<String> {
    let mut files = Vec::from_iter(PROJECT_FILES.split_whitespace().map(|name| folder.join(name)));
    files.extend(HOME_FILES.split_whitespace().map(|name| host.home.join(name)));
    let mut hosts = BTreeSet::new();
    if folder.join("Cargo.toml").is_file() {
        // Cargo names each index's folder `HOST-HASH`, and keeps its download address there.
        let cargo_home = host.variable("CARGO_HOME").map_or(host.home.join(".cargo"), Into::into);
        for index in
            std::fs::read_dir(cargo_home.join("registry/index")).into_iter().flatten().flatten()
        {
            let settings = index.path().join("config.json");
            let name = index.file_name().to_string_lossy().into_owned();
            hosts.extend(
                name.rsplit_once('-')
                    .filter(|_| settings.is_file())
                    .map(|(host, _)| host.to_owned()),
            );
            files.push(settings);
        }
    }
    let contents = files.iter().filter_map(|file| read_regular(file, MAX_FILE_BYTES).ok());
    let contents = contents.map(|content| String::from_utf8_lossy(&content).into_owned());
    let variables =
        host.variables_named(&VARIABLES).into_iter().map(|(name, value)| format!("{name}={value}"));
    for text in contents.chain(variables) {
        hosts.extend(DOWNLOAD_HOST.captures_iter(&text).map(|found| found[1].to_ascii_lowercase()));
    }
    hosts.into_iter().take(MAX_ALLOWED_HOSTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_are_read_from_lock_files_and_settings() {
        let home = tempfile::tempdir().unwrap();
        for (file, content) in [
            (
                "package-lock.json",
                r#"{"resolved": "https://npm.example/a.tgz", "url": "https://sponsor.example"}"#,
            ),
            (
                "uv.lock",
                r#"source = { registry = "https://index.example/simple" } sdist = { url = "https://files.example/a" }"#,
            ),
            (".npmrc", "@team:registry=https://me:token@Team.example/npm"),
        ] {
            std::fs::write(home.path().join(file), content).unwrap();
        }
        let host = Host {
            home: home.path().into(),
            variables: Default::default(),
            drawbridge: Default::default(),
        };
        assert_eq!(
            hosts_for(&host, home.path()),
            ["files.example", "index.example", "npm.example", "team.example"]
        );
    }
}
