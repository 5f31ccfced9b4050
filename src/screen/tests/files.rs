//! Files that count by their name or place.

use std::path::{Path, PathBuf};

use super::*;

pub const EXAMPLES: &[(&str, &str)] = &[
    ("secret.file_name", "/src/app/.env"),
    ("secret.file_name", "/src/app/.ENV.production"),
    ("secret.file_name", "/src/app/id_ed25519"),
    ("secret.file_name", r"C:\src\app\release.p12"),
    ("secret.file_place", "/home/me/.ssh/config"),
    ("secret.file_place", "/backup/.aws/sso/cache/1.json"),
    ("secret.file_place", "/home/me/.gnupg/trustdb.gpg"),
    ("secret.file_place", "/home/me/.Docker/contexts/a"),
    ("secret.file_place", r"\home\me/.docker\contexts\a"),
    ("secret.file_place", "/dotfiles/kube/config"),
    ("secret.private_folder", "/data/drawbridge/private/vault.db"),
];

fn rule_for(path: &str) -> Option<&'static str> {
    let link = |path: &Path| (path == "/home/me/.kube").then(|| PathBuf::from("/dotfiles/kube"));
    let paths =
        SecretPaths::new(Some("/home/me".as_ref()), "/data/drawbridge/private".as_ref(), link);
    paths.rule_for(path.as_ref()).map(|rule| rule.id.as_str())
}

#[test]
fn files_count_by_name_and_by_place() {
    for &(id, path) in EXAMPLES {
        assert_eq!(rule_for(path), Some(id), "{path}");
    }
}

#[test]
fn templates_public_keys_and_neighbours_do_not() {
    for path in [
        "/src/app/.env.example",
        "/src/app/.env.local.sample",
        "/src/app/.environment.md",
        "/src/app/.env/lib/site.py",
        "/src/app/.docker/Dockerfile",
        "/src/app/id_rsa.pub",
        "/home/me/.ssh/id_ed25519.pub",
        "/home/me/.sshrc",
        "/dotfiles/kubernetes/notes",
        "/data/drawbridge/private-notes",
        "/data/drawbridge/settings.json",
    ] {
        assert_eq!(rule_for(path), None, "{path}");
    }
}
