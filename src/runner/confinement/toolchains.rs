//! Finds the person's toolchains and package caches, even if the node was started with a bare PATH.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use drawbridge_clients::wake::{Host, RunScope, Variables, text};
use drawbridge_platform::{read_regular, read_without_link};
use regex::bytes::Regex;

#[derive(Default)]
pub struct Toolchains {
    pub readable: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
    /// Settings files that must be hidden wherever they would be visible.
    pub settings_with_tokens: Vec<PathBuf>,
    pub search_path: Vec<PathBuf>,
    pub variables: Variables,
}

/// A tool's folder. Only the listed parts are shown, because the rest may contain tokens.
struct ToolFolder {
    /// The variable with which the person may have moved the folder.
    variable: &'static str,
    /// The folder's usual locations, relative to the home folder. The lists here have spaces
    /// between their entries.
    places: &'static str,
    readable: &'static str,
    programs: &'static str,
    caches: &'static str,
    /// Settings files, which are shown unless they seem to contain a token.
    settings: &'static str,
}

const NOTHING: ToolFolder =
    ToolFolder { variable: "", places: "", readable: "", programs: "", caches: "", settings: "" };
/// Stands for the tool's whole folder.
const ALL: &str = ".";

#[rustfmt::skip]
const TOOL_FOLDERS: &[ToolFolder] = &[
    ToolFolder { variable: "RUSTUP_HOME", places: ".rustup", readable: ALL, ..NOTHING },
    ToolFolder { variable: "CARGO_HOME", places: ".cargo", programs: "bin", caches: "registry git", settings: "config.toml config", ..NOTHING },
    ToolFolder { variable: "NVM_DIR", places: ".nvm .config/nvm", readable: "versions alias nvm.sh nvm-exec", ..NOTHING },
    ToolFolder { variable: "FNM_DIR", places: ".local/share/fnm .fnm Library/Application\u{a0}Support/fnm", readable: "node-versions aliases", ..NOTHING },
    ToolFolder { variable: "VOLTA_HOME", places: ".volta", readable: ALL, programs: "bin", ..NOTHING },
    ToolFolder { variable: "NODENV_ROOT", places: ".nodenv", readable: ALL, programs: "shims bin", ..NOTHING },
    ToolFolder { variable: "PYENV_ROOT", places: ".pyenv", readable: ALL, programs: "shims bin", ..NOTHING },
    ToolFolder { variable: "RBENV_ROOT", places: ".rbenv", readable: ALL, programs: "shims bin", ..NOTHING },
    ToolFolder { variable: "ASDF_DATA_DIR", places: ".asdf", readable: ALL, programs: "shims bin", ..NOTHING },
    ToolFolder { variable: "MISE_DATA_DIR", places: ".local/share/mise", readable: ALL, programs: "shims", ..NOTHING },
    ToolFolder { variable: "UV_PYTHON_INSTALL_DIR", places: ".local/share/uv/python", readable: ALL, ..NOTHING },
    ToolFolder { variable: "UV_CACHE_DIR", places: ".cache/uv", caches: ALL, ..NOTHING },
    ToolFolder { variable: "PNPM_HOME", places: ".local/share/pnpm Library/pnpm", programs: ALL, caches: "store", ..NOTHING },
    ToolFolder { variable: "BUN_INSTALL", places: ".bun", programs: "bin", caches: "install/cache", ..NOTHING },
    ToolFolder { variable: "GOMODCACHE", places: "go/pkg/mod", caches: ALL, ..NOTHING },
    ToolFolder { variable: "SDKMAN_DIR", places: ".sdkman", readable: "candidates", programs: "candidates/java/current/bin candidates/maven/current/bin candidates/gradle/current/bin", ..NOTHING },
    ToolFolder { variable: "JAVA_HOME", places: ".sdkman/candidates/java/current", readable: ALL, programs: "bin", ..NOTHING },
    ToolFolder { variable: "HOMEBREW_PREFIX", places: "/home/linuxbrew/.linuxbrew .linuxbrew /opt/homebrew", readable: "Cellar opt lib libexec include share", programs: "bin sbin", ..NOTHING },
];

/// The paths that need no variable, because programs look for them in the home folder that they are
/// given.
const IN_HOME: ToolFolder = ToolFolder {
    readable: ".local/lib .local/pipx .local/share/pipx .local/share/uv/tools .local/share/pypoetry \
        .npm-global/lib .tool-versions .gradle/jdks .jdks sdk .cache/ms-playwright .cache/puppeteer \
        .cache/Cypress Library/Caches/ms-playwright /etc/maven/m2.conf /etc/maven/logging",
    programs: ".local/bin .npm-global/bin .deno/bin go/bin /usr/local/go/bin",
    caches: ".npm/_cacache .cache/node/corepack .cache/node-gyp .cache/yarn .yarn/berry/cache .cache/pnpm \
        .cache/deno .cache/pip .cache/pypoetry .local/share/virtualenvs .virtualenvs .cache/go-build \
        .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper Library/Caches/pypoetry",
    settings: ".config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/go/env .config/mise/config.toml",
    ..NOTHING
};

const SYSTEM_PROGRAMS: [&str; 4] = ["/usr", "/bin", "/sbin", "/run/current-system"];
/// An interpreter or compiler, and what marks the top of its installation.
const INSTALLATIONS: [(&str, &str); 5] = [
    ("node", "include/node"),
    ("python3", "lib/pkgconfig/python3.pc"),
    ("go", "pkg/tool"),
    ("java", "release"),
    ("ruby", "lib/ruby"),
];
/// The settings files at the top of an installation.
const INSTALLATION_SETTINGS: [&str; 3] = ["etc/npmrc", "pip.conf", ".condarc"];
const MAX_SETTINGS_BYTES: u64 = 64 * 1024;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?im)^[^#;\n]*(?:(?:token|passw|secret|key|_auth|credential)[\w-]*\W*[=:]|://[^/\s]*@|\.org/t/|\[env\b)";
    Regex::new(pattern).expect("the pattern is fixed, and tested")
});

impl Toolchains {
    pub fn find(host: &Host, scope: &RunScope) -> Self {
        let mut found = Self::default();
        let project = scope.copy.as_ref().map_or(&scope.work_folder, |copy| &copy.original);
        for tool in TOOL_FOLDERS {
            let moved =
                host.variable(tool.variable).map(PathBuf::from).filter(|path| path.is_absolute());
            let mut places = moved.into_iter().chain(paths_in(&host.home, tool.places));
            if let Some(folder) =
                places.find(|folder| folder.is_dir() && !host.home.starts_with(folder))
            {
                found.variables.insert(tool.variable.to_owned(), text(&folder));
                found.add(&folder, tool);
            }
        }
        found.add(&host.home, &IN_HOME);
        let java_settings =
            children(Path::new("/etc")).filter(|path| text(path).starts_with("/etc/java"));
        found.readable.extend(java_settings);

        // The project's own choice comes first, then the person's PATH, then what was found.
        let (pinned_node, default_node) = found.node_versions(project);
        let on_path =
            host.search_path().map(|folder| dunce::canonicalize(&folder).unwrap_or(folder));
        let (system, own): (Vec<_>, Vec<_>) =
            on_path.partition(|folder| SYSTEM_PROGRAMS.iter().any(|top| folder.starts_with(top)));
        let usual = std::mem::take(&mut found.search_path);
        for folder in
            pinned_node.into_iter().chain(own).chain(default_node).chain(usual).chain(system)
        {
            if !found.search_path.contains(&folder) && !folder.starts_with(project) {
                found.add_installations(host, &folder);
                found.search_path.push(folder);
            }
        }
        let dependencies =
            scope.copy.iter().flat_map(|copy| &copy.dependencies).map(PathBuf::as_path);
        for environment in dependencies.chain([".venv", "venv"].map(Path::new)) {
            found.add_installations(host, &project.join(environment).join("bin"));
        }
        found.readable.retain(|path| !host.home.starts_with(drawbridge_platform::resolve(path)));
        found
    }

    fn add(&mut self, folder: &Path, tool: &ToolFolder) {
        self.readable
            .extend(paths_in(folder, tool.readable).chain(paths_in(folder, tool.programs)));
        self.search_path.extend(paths_in(folder, tool.programs));
        self.caches.extend(paths_in(folder, tool.caches));
        for file in paths_in(folder, tool.settings) {
            let list =
                if has_token(&file) { &mut self.settings_with_tokens } else { &mut self.readable };
            list.push(file);
        }
    }

    /// Adds what the programs in a folder belong to, such as a virtual environment's interpreter.
    fn add_installations(&mut self, host: &Host, programs: &Path) {
        for (program, marker) in INSTALLATIONS {
            let Ok(real) = dunce::canonicalize(programs.join(program)) else { continue };
            let Some(top) = real.ancestors().nth(2) else { continue };
            // Much else is kept in `~/.local`, which an installer may use as its prefix.
            if top.join(marker).exists()
                && top != host.home.join(".local")
                && !top.starts_with("/usr")
            {
                self.readable.push(top.to_owned());
                let settings = INSTALLATION_SETTINGS.map(|name| top.join(name));
                self.settings_with_tokens
                    .extend(settings.into_iter().filter(|file| has_token(file)));
            }
        }
    }

    /// The program folders of the Node.js version that the project pins, and of the default
    /// version. They must be looked up, because nvm and fnm have no shims.
    fn node_versions(&self, project: &Path) -> (Option<PathBuf>, Option<PathBuf>) {
        let folder = |variable: &str, name: &str| {
            self.variables.get(variable).map(|top| Path::new(top).join(name))
        };
        let nvm = folder("NVM_DIR", "versions/node").into_iter().flat_map(|top| children(&top));
        let nvm = nvm.map(|version| (version_of(&version), version.join("bin")));
        let fnm = folder("FNM_DIR", "node-versions").into_iter().flat_map(|top| children(&top));
        let fnm = fnm.map(|version| (version_of(&version), version.join("installation/bin")));
        let mut installed: Vec<_> = nvm.chain(fnm).collect();
        installed.sort_by_key(|(version, _)| Reverse(version.clone()));

        let first_line = |file: PathBuf| {
            let content = String::from_utf8(read_without_link(&file, 256).ok()?).ok()?;
            Some(content.trim_start_matches('\u{feff}').lines().next()?.trim().to_owned())
        };
        let matching = |name: String| {
            // An alias may name another: `default`, then `lts/*`, then `lts/iron`, then a version.
            let aliases = std::iter::successors(Some(name), |name| {
                first_line(folder("NVM_DIR", "alias")?.join(name))
            });
            let wanted = version_of(Path::new(&aliases.take(5).last()?));
            let is_wanted = |version: &Vec<u32>| !wanted.is_empty() && version.starts_with(&wanted);
            installed
                .iter()
                .find(|(version, _)| is_wanted(version))
                .map(|(_, programs)| programs.clone())
        };
        let files = project
            .ancestors()
            .flat_map(|folder| [".nvmrc", ".node-version"].map(|name| folder.join(name)));
        let pinned = files.into_iter().find_map(first_line).and_then(matching);
        let default = matching("default".to_owned())
            .or_else(|| dunce::canonicalize(folder("FNM_DIR", "aliases/default/bin")?).ok())
            .or_else(|| installed.first().map(|(_, programs)| programs.clone()));
        (pinned, default)
    }
}

/// Returns the listed paths that exist. A no-break space in the list stands for a space in a name.
fn paths_in(folder: &Path, list: &str) -> impl Iterator<Item = PathBuf> {
    let paths = list.split_ascii_whitespace().map(|name| folder.join(name.replace('\u{a0}', " ")));
    paths.map(|path| path.components().collect::<PathBuf>()).filter(|path| path.exists())
}

/// Whether a settings file seems to contain a token or password. A file that exists but cannot be
/// read counts too.
pub fn has_token(file: &Path) -> bool {
    read_regular(file, MAX_SETTINGS_BYTES).map_or(file.exists(), |content| TOKEN.is_match(&content))
}

/// `v20.11` is `[20, 11]`.
fn version_of(path: &Path) -> Vec<u32> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.trim_start_matches('v').split('.').map_while(|number| number.parse().ok()).collect()
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
