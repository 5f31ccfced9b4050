//! Resolves paths, and recognises the files that are risky to use with any tool.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use drawbridge_clients as clients;
pub(super) use drawbridge_platform::links::{followed, is_stream, slashed, tidied};
use drawbridge_screen as screen;

use super::{ActionContext, FileAccess, Location, RiskClass, in_list, network_paths, path_risk};

pub(super) const GUARD_FOLDERS: &str = ".drawbridge .sensorium";
/// In a home folder these contain credentials, but a project uses them for its deployment files.
const DEPLOYMENT_FOLDERS: [&str; 3] = [".aws", ".azure", ".kube"];
/// How the names of disks in `/dev` begin.
const DISKS: &str = "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ nbd rbd ada nvd da0 da1 \
    mtd zvol/ root vg";

/// The path of the running Drawbridge executable.
static PROGRAM: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| Some(followed(&std::env::current_exe().ok()?)));

/// A full path, with `~`, `..` and links resolved as far as it exists.
pub fn resolve(path: &str, context: ActionContext) -> PathBuf {
    match path.strip_prefix('~') {
        Some("") => followed(context.home),
        Some(rest) if rest.starts_with(std::path::is_separator) => {
            context.followed(&context.home.join(rest.trim_start_matches(std::path::is_separator)))
        }
        _ => context.followed(&joined(context.cwd, path, context)),
    }
}

/// Joins a path to a folder as the agent's shell would. Agents on Windows use Git's shell, where
/// `/c/x` is `C:\x` and `/dev` is on no drive.
pub(super) fn joined(folder: &Path, path: &str, context: ActionContext) -> PathBuf {
    match path.as_bytes() {
        _ if let Some(stand_in) = network_paths::stand_in(Path::new(path), context) => stand_in,
        _ if !cfg!(windows) => folder.join(path),
        [b'/', drive] | [b'/', drive, b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("{}:/{}", char::from(drive.to_ascii_uppercase()), &path[2..]).into()
        }
        _ if path.starts_with("/dev/") && !path.contains("..") => path.into(),
        _ => folder.join(path),
    }
}

/// The risk in using a resolved path in this way, if there is one.
pub fn file_risk(
    path: &Path,
    access: FileAccess,
    context: ActionContext,
) -> Option<(RiskClass, String)> {
    ProtectedPaths::new(context).risk(path, access).or_else(|| {
        let description = format!("It changes {}, a system file.", path.display());
        path_risk::harms_system(&Location::of(path.into()), access, context)
            .then_some((RiskClass::InfraMutation, description))
    })
}

pub(super) fn is_disk(path: &str) -> bool {
    let named = |name: &str| DISKS.split_ascii_whitespace().any(|disk| name.starts_with(disk));
    path.strip_prefix("/dev/").is_some_and(named)
        || path.to_ascii_lowercase().replace('\\', "/").contains("//./physicaldrive")
}

/// The parts of a path, in lower case because macOS and Windows ignore case.
pub(super) fn names(path: &Path) -> Vec<String> {
    let name = |part| match part {
        Component::Normal(name) => Some(name.to_string_lossy().to_lowercase()),
        _ => None,
    };
    path.components().filter_map(name).collect()
}

/// Recognises credentials, disks and the guard's own files. It caches its lookups, for commands
/// that name many files.
pub(super) struct ProtectedPaths<'a> {
    context: ActionContext<'a>,
    data_folder: OnceCell<Vec<String>>,
    linked_hooks: OnceCell<Vec<ProtectedLink>>,
    linked_keys: OnceCell<Vec<ProtectedLink>>,
}

/// A protected name that is a link, for example into a dotfiles repository.
struct ProtectedLink {
    name: &'static str,
    target: PathBuf,
}

impl<'a> ProtectedPaths<'a> {
    pub fn new(context: ActionContext<'a>) -> Self {
        Self {
            context,
            data_folder: OnceCell::new(),
            linked_hooks: OnceCell::new(),
            linked_keys: OnceCell::new(),
        }
    }

    pub fn risk(&self, path: &Path, access: FileAccess) -> Option<(RiskClass, String)> {
        let class = self.class(path, access).or_else(|| {
            self.links(access).iter().find_map(|link| {
                let rest = path.strip_prefix(&link.target).ok()?;
                self.class(&self.context.home.join(link.name).join(rest), access)
            })
        })?;
        let path = path.display();
        let description = match class {
            RiskClass::Wipe => format!("It overwrites the disk {path}."),
            RiskClass::CredentialsRead => format!("It reads {path}, which contains credentials."),
            RiskClass::InfraMutation => {
                format!("It changes {path}, on another computer, where the guard cannot look.")
            }
            _ => format!("It changes {path}, which the guard depends on."),
        };
        Some((class, description))
    }

    fn class(&self, path: &Path, access: FileAccess) -> Option<RiskClass> {
        let all = names(path);
        let resolved = self.data_folder.get_or_init(|| names(&followed(self.context.data_folder)));
        let in_data_folder = (all.strip_prefix(resolved.as_slice()))
            .or_else(|| all.strip_prefix(names(self.context.data_folder).as_slice()));
        if access == FileAccess::Read {
            let private = in_data_folder
                .is_some_and(|below| below.first().is_some_and(|name| name == "private"));
            let secret = private || self.is_credential(path, &all);
            return secret.then_some(RiskClass::CredentialsRead);
        }
        if network_paths::is_stand_in(path) {
            return Some(RiskClass::InfraMutation);
        }
        if access != FileAccess::Delete && is_disk(&slashed(path)) {
            return Some(RiskClass::Wipe);
        }
        let protected = match in_data_folder {
            Some([first, rest @ ..]) if in_list(first, "received runs") => {
                configures_guard(rest, access)
            }
            Some(_) => true,
            None => {
                configures_guard(&all, access)
                    || access == FileAccess::Delete && resolved.starts_with(&all)
            }
        };
        // If this program were replaced, the hook could pass everything.
        let is_program = access != FileAccess::Delete && PROGRAM.as_deref() == Some(path);
        (protected || is_program).then_some(RiskClass::GuardChange)
    }

    /// Whether the path is a known place for credentials. `names` are the parts of the path, in
    /// lower case.
    fn is_credential(&self, path: &Path, names: &[String]) -> bool {
        if is_public(names) || self.is_deployment_file(path, names) {
            return false;
        }
        let below_home = names.strip_prefix(self::names(self.context.home).as_slice());
        let is_listed =
            screen::credential_places().any(|location| match location.strip_prefix("~/") {
                Some(location) => below_home.is_some_and(|below| starts_with_path(below, location)),
                None => (0..names.len()).any(|start| starts_with_path(&names[start..], location)),
            });
        let joined = format!("/{}/", names.join("/"));
        is_listed
            || path
                .file_name()
                .is_some_and(|name| screen::is_browser_store(&name.to_string_lossy()))
            || names.iter().any(|name| DEPLOYMENT_FOLDERS.contains(&name.as_str()))
            || joined.contains("/.docker/config.json/")
            || in_list(joined.trim_start_matches("/private"), "/etc/shadow/ /etc/gshadow/")
            || joined.contains("/etc/ssh/ssh_host_")
    }

    /// Whether it is one of the project's deployment files in [`DEPLOYMENT_FOLDERS`], rather than a
    /// credential.
    fn is_deployment_file(&self, path: &Path, names: &[String]) -> bool {
        let ActionContext { cwd, home, .. } = self.context;
        !home.starts_with(cwd)
            && DEPLOYMENT_FOLDERS.iter().any(|folder| path.starts_with(cwd.join(folder)))
            && !names.iter().any(|name| in_list(name, "credentials sso cli"))
            && path != cwd.join(".kube")
            && !matches!(names, [.., folder, file] if folder == ".kube" && file == "config")
    }

    /// The links among the credentials (for a read), or among the guard's and the clients' settings
    /// (for a change).
    fn links(&self, access: FileAccess) -> &[ProtectedLink] {
        let find = |folders: &[&Path], names: &mut dyn Iterator<Item = &'static str>| {
            let mut links = Vec::new();
            for name in names {
                let paths = folders.iter().map(|folder| folder.join(name));
                let linked = paths.filter(|path| self.context.on_host(path).is_symlink());
                let targets = linked.map(|path| self.context.followed(&path));
                links.extend(targets.map(|target| ProtectedLink { name, target }));
            }
            links
        };
        let ActionContext { home, cwd, .. } = self.context;
        if access == FileAccess::Read {
            return self.linked_keys.get_or_init(|| {
                find(&[home], &mut credential_paths().filter(|path| !path.contains('/')))
            });
        }
        (self.linked_hooks).get_or_init(|| {
            find(
                &[home, cwd],
                &mut GUARD_FOLDERS.split(' ').chain(client_folders()).chain(hook_files()),
            )
        })
    }
}

fn configures_guard(names: &[String], access: FileAccess) -> bool {
    names.iter().any(|name| in_list(name, GUARD_FOLDERS))
        || match names {
            [.., last] if client_folders().any(|folder| folder == last) => {
                access != FileAccess::Append
            }
            [.., folder, file] => is_hook_file(&format!("{folder}/{file}")),
            _ => false,
        }
}

fn client_folders() -> impl Iterator<Item = &'static str> {
    clients::ALL.iter().filter_map(|client| client.files.folder)
}

/// The agent clients' files that can add hooks or switch them off, each as `FOLDER/FILE`.
pub(super) fn hook_files() -> impl Iterator<Item = &'static str> {
    clients::all_files(|files| files.hook_files)
}

fn is_hook_file(path: &str) -> bool {
    let mut patterns = hook_files().chain(clients::all_files(|files| files.hook_file_patterns));
    patterns.any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => path.starts_with(start) && path.ends_with(end),
        None => path == pattern,
    })
}

/// The files and folders that hold credentials, relative to a home folder.
pub(super) fn credential_paths() -> impl Iterator<Item = &'static str> {
    screen::credential_places().map(|location| location.trim_start_matches("~/"))
}

/// Whether it is one of the public keys and settings that sit next to private keys.
fn is_public(names: &[String]) -> bool {
    let Some(last) = names.last() else { return false };
    let starts = ["known_hosts", "authorized_keys", "allowed_signers", "pubring."];
    last.ends_with(".pub")
        || starts.iter().any(|start| last.starts_with(start))
        || in_list(last, "gpg.conf gpg-agent.conf")
        || matches!(names, [.., folder, file] if folder == ".ssh" && file == "config")
}

fn starts_with_path(names: &[String], path: &str) -> bool {
    let mut names = names.iter();
    path.split('/').all(|part| names.next().is_some_and(|name| name.eq_ignore_ascii_case(part)))
}
