//! The computer outside the sandbox: the person's home folder, their environment, and this program.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use drawbridge_model::{RunFailure, RunFault};

use crate::ClientFiles;

pub type Variables = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Host {
    pub home: PathBuf,
    pub variables: Variables,
    /// The path of this program.
    pub drawbridge: PathBuf,
}

/// What any program needs to run. A name that ends in `*` is a prefix.
const BASIC_VARIABLES: &[&str] = &["LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME"];
const WINDOWS_VARIABLES: &[&str] =
    &["SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAM*", "USERNAME"];
pub const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];
pub(crate) const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
];
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Where installers put programs in the home folder. These folders are not always on PATH.
pub const INSTALL_FOLDERS: [&str; 7] = [
    ".local/bin",
    ".npm-global/bin",
    ".bun/bin",
    ".volta/bin",
    ".opencode/bin",
    "bin",
    "AppData/Roaming/npm",
];
/// Where version managers and package managers install. Relative paths start at the home folder.
const TOOLCHAINS: &str = "/opt /snap /home/linuxbrew .asdf .bun .fnm .nodenv .nvm .pyenv .rye \
    .volta .tool-versions .cache/pyright-python .cache/uv .config/mise .config/ruff .local/lib \
    .local/pipx .local/share/fnm .local/share/mise .local/share/pipx .local/share/pnpm \
    .local/share/uv Library/pnpm";

impl Host {
    pub fn current() -> Result<Self, RunFailure> {
        let unknown =
            |problem| RunFault::NoClient.because(format!("{problem} Then start Drawbridge again."));
        let home =
            env::home_dir().ok_or_else(|| unknown("Your home folder is unknown. Set HOME."))?;
        let drawbridge = env::current_exe()
            .map_err(|_| unknown("Drawbridge cannot find its own program. Install it again."))?;
        // Linux adds this suffix to the path once an upgrade has replaced the program.
        let replaced = drawbridge.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        let drawbridge = replaced.map(PathBuf::from).unwrap_or(drawbridge);
        let variables = env::vars_os().filter_map(|(name, value)| {
            let name = name.into_string().ok()?;
            Some((
                if cfg!(windows) { name.to_uppercase() } else { name },
                value.into_string().ok()?,
            ))
        });
        Ok(Self { home, variables: variables.collect(), drawbridge })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The person's own settings folder for a client.
    pub(crate) fn client_folder(&self, files: &ClientFiles) -> PathBuf {
        let moved_to = files.moving_variable().and_then(|(variable, name)| {
            Some(PathBuf::from_iter([self.variable(variable)?].into_iter().chain(name)))
        });
        files.user_folder(&self.home, moved_to.as_deref())
    }

    /// The path that a variable names, or else the usual one in the home folder.
    pub(crate) fn path_in(&self, variable: &str, usual: &str) -> PathBuf {
        self.home.join(self.variable(variable).unwrap_or(usual))
    }

    pub fn variables_named(&self, names: &[impl AsRef<str>]) -> Variables {
        let named = self.variables.iter().filter(|(name, _)| matches_any(name, names));
        named.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub fn basic_variables(&self) -> Variables {
        let windows = if cfg!(windows) { WINDOWS_VARIABLES } else { &[] };
        self.variables_named(
            &[BASIC_VARIABLES, CERTIFICATE_VARIABLES, PROXY_VARIABLES, windows].concat(),
        )
    }

    pub fn certificates(&self) -> impl Iterator<Item = PathBuf> {
        self.variables_named(CERTIFICATE_VARIABLES).into_values().map(PathBuf::from)
    }

    /// The folders on PATH. Relative ones are left out, because they would point into the working
    /// folder.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        env::split_paths(self.variable("PATH").unwrap_or(DEFAULT_PATH))
            .filter(|folder| folder.is_absolute())
    }

    pub fn toolchains(&self) -> impl Iterator<Item = PathBuf> {
        TOOLCHAINS.split_ascii_whitespace().map(|folder| self.home.join(folder))
    }

    /// The PATH for a program that runs with no sandbox. It keeps only well-known folders, because
    /// any other could be inside a project, where a task could have put a program.
    pub fn path_outside_projects(&self, program: &Path) -> String {
        let system = ["/usr", "/bin", "/nix", "/run"].map(PathBuf::from);
        let windows = ["SYSTEMROOT", "PROGRAMFILES"].map(|name| self.variable(name));
        let trusted: Vec<_> = (self.toolchains().chain(system))
            .chain(INSTALL_FOLDERS.map(|folder| self.home.join(folder)))
            .chain(windows.into_iter().flatten().map(PathBuf::from))
            .collect();
        let is_trusted = |folder: &PathBuf| {
            dunce::canonicalize(folder)
                .is_ok_and(|real| trusted.iter().any(|folder| real.starts_with(folder)))
        };
        let beside_program = program.parent().map(Path::to_owned);
        let folders = self.search_path().filter(is_trusted).chain(beside_program);
        text(env::join_paths(folders).unwrap_or_default())
    }

    /// Finds a program, given its bare name or its full path.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        if !program.is_absolute() && program.components().count() != 1 {
            return None;
        }
        let usual = INSTALL_FOLDERS.map(|folder| self.home.join(folder));
        let folders = env::join_paths(self.search_path().chain(usual)).ok();
        which::which_in(program, folders, &self.home).ok()
    }

    /// Expands a leading `~`.
    pub fn expand(&self, path: &str) -> PathBuf {
        drawbridge_platform::typed_path::with_home(path, &self.home)
    }
}

/// Whether the name is in the list. A listed name that ends in `*` is a prefix.
pub fn matches_any(name: &str, names: &[impl AsRef<str>]) -> bool {
    names.iter().map(AsRef::as_ref).any(|wanted| match wanted.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == wanted,
    })
}

/// A path as a string, for arguments and settings files, which can hold only Unicode.
pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

pub(crate) fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}
