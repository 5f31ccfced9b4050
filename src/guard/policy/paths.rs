//! Resolves paths, and knows the files that are risky whatever touches them.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

pub(super) use drawbridge_platform::links::{followed, followed_from, is_stream, slashed, tidied};

use super::{Access, Class, Surroundings, among};

pub(super) const RULE_FOLDERS: &str = ".drawbridge .sensorium";
const CLIENT_FOLDERS: &str = ".claude .codex .gemini .cursor";
pub(super) const HOOK_FILES: &str = ".claude/settings.json .claude/settings.local.json \
    .codex/hooks.json .codex/config.toml .gemini/settings.json .cursor/hooks.json";
pub(super) const KEY_FOLDERS: &str = ".ssh .aws .gnupg .azure .password-store .oci";
/// Wherever they are, since other people's homes count too.
pub(super) const CREDENTIALS: &str = ".kube/config .config/gcloud .docker/config.json .netrc \
    _netrc .git-credentials .pgpass .my.cnf .vault-token .pypirc .config/gh/hosts.yml \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .config/doctl .config/op \
    .terraform.d/credentials.tfrc.json .config/rclone/rclone.conf .s3cfg .local/share/keyrings \
    library/keychains .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json \
    .config/cursor/auth.json .config/github-copilot appdata/roaming/gcloud \
    appdata/roaming/postgresql/pgpass.conf appdata/roaming/rclone/rclone.conf \
    appdata/roaming/microsoft/credentials appdata/local/microsoft/credentials";
/// A project's files of these names are ordinary.
pub(super) const HOME_CREDENTIALS: [&str; 2] = [".npmrc", ".claude.json"];
const DISKS: &str = "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ nbd rbd ada nvd da0 da1 \
    mtd zvol/ root vg";

static PROGRAM: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| Some(followed(&std::env::current_exe().ok()?)));

/// A full path, with `~`, `..` and links resolved as far as it exists.
pub fn resolve(path: &str, at: Surroundings) -> PathBuf {
    match path.strip_prefix('~') {
        Some("") => followed(at.home),
        Some(rest) if rest.starts_with(std::path::is_separator) => {
            followed(&at.home.join(rest.trim_start_matches(std::path::is_separator)))
        }
        _ => followed(&joined(at.cwd, path)),
    }
}

/// Agents on Windows use Git's shell, where `/c/x` is `C:\x` and `/dev` is on no drive.
pub(super) fn joined(folder: &Path, path: &str) -> PathBuf {
    match path.as_bytes() {
        _ if !cfg!(windows) => folder.join(path),
        [b'/', drive] | [b'/', drive, b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("{}:/{}", char::from(drive.to_ascii_uppercase()), &path[2..]).into()
        }
        _ if path.starts_with("/dev/") && !path.contains("..") => path.into(),
        _ => folder.join(path),
    }
}

/// What is wrong with using a resolved path in this way, if anything.
pub fn file_risk(path: &Path, access: Access, at: Surroundings) -> Option<(Class, String)> {
    Guarded::new(at).risk(path, access)
}

pub(super) fn is_disk(path: &str) -> bool {
    let named = |name: &str| DISKS.split_ascii_whitespace().any(|disk| name.starts_with(disk));
    path.strip_prefix("/dev/").is_some_and(named)
        || path.to_ascii_lowercase().replace('\\', "/").contains("//./physicaldrive")
}

/// In lower case, because macOS and Windows ignore case.
pub(super) fn names(path: &Path) -> Vec<String> {
    let name = |part| match part {
        Component::Normal(name) => Some(name.to_string_lossy().to_lowercase()),
        _ => None,
    };
    path.components().filter_map(name).collect()
}

/// Remembers what it has looked up, for a command that names many files.
pub(super) struct Guarded<'a> {
    at: Surroundings<'a>,
    drawbridge: OnceCell<Vec<String>>,
    linked_hooks: OnceCell<Vec<Link>>,
    linked_keys: OnceCell<Vec<Link>>,
}

/// A guarded name that is a link, as those kept in a dotfiles repository are.
struct Link {
    name: &'static str,
    target: PathBuf,
}

impl<'a> Guarded<'a> {
    pub fn new(at: Surroundings<'a>) -> Self {
        let (drawbridge, linked_hooks, linked_keys) = Default::default();
        Self { at, drawbridge, linked_hooks, linked_keys }
    }

    pub fn risk(&self, path: &Path, access: Access) -> Option<(Class, String)> {
        let class = self.class(path, access).or_else(|| {
            self.links(access).iter().find_map(|link| {
                let rest = path.strip_prefix(&link.target).ok()?;
                self.class(&self.at.home.join(link.name).join(rest), access)
            })
        })?;
        let path = path.display();
        let what = match class {
            Class::Wipe => format!("It overwrites the disk {path}."),
            Class::CredentialsRead => format!("It reads {path}, which holds credentials."),
            _ => format!("It changes {path}, which the guard depends on."),
        };
        Some((class, what))
    }

    fn class(&self, path: &Path, access: Access) -> Option<Class> {
        let all = names(path);
        let resolved = self.drawbridge.get_or_init(|| names(&followed(self.at.drawbridge)));
        let own = (all.strip_prefix(resolved.as_slice()))
            .or_else(|| all.strip_prefix(names(self.at.drawbridge).as_slice()));
        if access == Access::Read {
            let private = own.is_some_and(|own| own.first().is_some_and(|name| name == "private"));
            let in_home = HOME_CREDENTIALS.map(|name| self.at.home.join(name));
            // Projects keep their pipelines in folders of these names.
            let is_projects = !self.at.home.starts_with(self.at.cwd)
                && [".aws", ".azure"].iter().any(|name| path.starts_with(self.at.cwd.join(name)))
                && !all.iter().any(|name| among(name, "credentials sso cli"));
            let secret =
                private || is_credential(&all) && !is_projects || in_home.contains(&path.into());
            return secret.then_some(Class::CredentialsRead);
        }
        if access != Access::Delete && is_disk(&slashed(path)) {
            return Some(Class::Wipe);
        }
        let guarded = match own {
            Some([first, rest @ ..]) if among(first, "received runs") => is_rule(rest, access),
            Some(_) => true,
            None => is_rule(&all, access) || access == Access::Delete && resolved.starts_with(&all),
        };
        // With its program replaced, the hook would pass everything.
        let is_program = access != Access::Delete && PROGRAM.as_deref() == Some(path);
        (guarded || is_program).then_some(Class::GuardChange)
    }

    fn links(&self, access: Access) -> &[Link] {
        let find = |folders: &[&Path], lists: &[&'static str]| {
            let mut links = Vec::new();
            for name in lists.iter().flat_map(|list| list.split_ascii_whitespace()) {
                let paths = folders.iter().map(|folder| folder.join(name));
                let linked = paths.filter(|path| path.is_symlink());
                links.extend(linked.map(|path| Link { name, target: followed(&path) }));
            }
            links
        };
        let Surroundings { home, cwd, .. } = self.at;
        if access == Access::Read {
            return self.linked_keys.get_or_init(|| find(&[home], &[KEY_FOLDERS, ".kube"]));
        }
        (self.linked_hooks)
            .get_or_init(|| find(&[home, cwd], &[RULE_FOLDERS, CLIENT_FOLDERS, HOOK_FILES]))
    }
}

fn is_rule(names: &[String], access: Access) -> bool {
    names.iter().any(|name| among(name, RULE_FOLDERS))
        || match names {
            [.., last] if among(last, CLIENT_FOLDERS) => access != Access::Append,
            [.., folder, file] if among(folder, "claude-code claudecode") => {
                file == "managed-settings.json"
            }
            [.., folder, file] if folder == ".claude" => {
                file.starts_with("settings") && file.ends_with(".json")
            }
            [.., folder, file] => among(&format!("{folder}/{file}"), HOOK_FILES),
            _ => false,
        }
}

fn is_credential(names: &[String]) -> bool {
    let Some(last) = names.last() else { return false };
    let public = last.ends_with(".pub")
        || ["known_hosts", "authorized_keys", "allowed_signers", "pubring."]
            .iter()
            .any(|start| last.starts_with(start))
        || among(last, "gpg.conf gpg-agent.conf");
    let path = format!("/{}/", names.join("/"));
    if public || path.ends_with("/.ssh/config/") {
        return false;
    }
    let holds = |name: &str| {
        path.match_indices(name)
            .any(|(at, _)| path[..at].ends_with('/') && path[at + name.len()..].starts_with('/'))
    };
    names.iter().any(|name| among(name, KEY_FOLDERS))
        || among(last, ".kube")
        || among(path.trim_start_matches("/private"), "/etc/shadow/ /etc/gshadow/")
        || path.contains("/etc/ssh/ssh_host_")
        || CREDENTIALS.split_ascii_whitespace().any(holds)
}
