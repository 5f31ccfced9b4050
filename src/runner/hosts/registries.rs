//! Suggests the hosts of the package registries that a project uses. They are read from the project
//! and the person's settings and package managers, so that mirrors and a company's own registry are
//! found too.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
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
/// The files that show a package manager to be in use, and the command that prints its registries.
const QUERIES: [(&[&str], &[&str]); 3] = [
    (&["package.json"], &["npm", "config", "get", "registry", "--no-update-notifier"]),
    (
        &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"],
        &["python3", "-Ic", PIP_QUERY],
    ),
    (&["go.mod"], &["go", "env", "GOPROXY"]),
];
/// Prints the addresses of pip's default index and of its file host, which no pip command prints.
/// If this fails, the other sources of hosts are still used.
const PIP_QUERY: &str = "from pip._internal.models.index import PyPI as index; \
    print(index.url, 'https://' + index.file_storage_domain)";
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

/// Returns the hosts in sorted order. This blocks the thread.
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
    let queries =
        QUERIES.iter().filter(|(files, _)| files.iter().any(|name| folder.join(name).is_file()));
    let addresses = queries.filter_map(|(_, command)| output_of(host, command, folder));
    for addresses in addresses {
        let addresses = addresses.split([' ', ',', '|', '\n']).flat_map(url::Url::parse);
        hosts.extend(addresses.filter_map(|address| Some(address.host_str()?.to_owned())));
    }
    for text in contents.chain(variables) {
        hosts.extend(DOWNLOAD_HOST.captures_iter(&text).map(|found| found[1].to_ascii_lowercase()));
    }
    hosts.into_iter().take(MAX_ALLOWED_HOSTS).collect()
}

/// Runs a package manager, and returns what it printed. It runs in the home folder, so that nothing
/// in the project can choose what runs.
fn output_of(host: &Host, command: &[&str], project: &Path) -> Option<String> {
    let (name, arguments) = command.split_first()?;
    let program = host.find(Path::new(name)).filter(|program| !program.starts_with(project))?;
    let mut command = Command::new(&program);
    command.args(arguments).current_dir(&host.home).stdin(Stdio::null());
    command.env_clear().envs(&host.variables).env("PATH", host.path_outside_projects(&program));
    String::from_utf8(command.output().ok()?.stdout).ok()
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

    #[cfg(unix)]
    #[test]
    fn without_a_lock_file_the_package_manager_is_asked_unless_it_is_in_the_project() {
        use std::os::unix::fs::PermissionsExt;
        let home = tempfile::tempdir().unwrap();
        let (project, npm) = (home.path().join("shop"), home.path().join("npm"));
        std::fs::create_dir(&project).unwrap();
        std::fs::write(&npm, "#!/bin/sh\necho https://npm.example/\n").unwrap();
        std::fs::set_permissions(&npm, PermissionsExt::from_mode(0o755)).unwrap();
        let variables = [("PATH".to_owned(), home.path().display().to_string())].into();
        let host = Host { home: home.path().into(), variables, drawbridge: Default::default() };
        assert!(hosts_for(&host, &project).is_empty());
        for (folder, expected) in [(&*project, &["npm.example"][..]), (home.path(), &[])] {
            std::fs::write(folder.join("package.json"), "{}").unwrap();
            assert_eq!(hosts_for(&host, folder), expected);
        }
    }
}
