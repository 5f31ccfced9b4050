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
    ("secret.file_place", "/home/me/.npmrc"),
    ("secret.file_place", "/home/me/.azure/msal_token_cache.json"),
    ("secret.file_place", "/backup/.config/gh/hosts.yml"),
    ("secret.file_place", "/home/me/.codex/auth.json"),
    ("secret.browser_profile", "/home/me/.config/google-chrome/Default/Cookies"),
    ("secret.browser_profile", "/home/me/snap/firefox/common/a"),
    ("secret.browser_profile", "/home/me/.var/app/com.brave.Browser/config/a"),
    ("secret.browser_profile", "/Users/me/Library/Application Support/Firefox/Profiles/a"),
    ("secret.browser_profile", r"C:\Users\me\AppData\Local\Microsoft\Edge\User Data\Local State"),
    ("secret.browser_profile", "/src/app/profile/Default/Login Data"),
    ("secret.history", "/home/me/.zsh_history"),
    ("secret.history", "/backup/.psql_history"),
    ("secret.history", "/home/me/.local/share/fish/fish_history"),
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
        "/home/me/app/.npmrc",
        "/home/me/app/.azure/pipelines.yml",
        "/home/me/app/src/history.ts",
        "/home/me/app/.history/main_2026.ts",
        "/home/me/.config/gh/config.yml",
        "/home/me/.cargo/config.toml",
        "/dotfiles/kubernetes/notes",
        "/data/drawbridge/private-notes",
        "/data/drawbridge/settings.json",
    ] {
        assert_eq!(rule_for(path), None, "{path}");
    }
}

#[test]
fn every_place_that_is_listed_is_flagged_and_none_lies_within_another() {
    let places = secret_places("/home/me".as_ref());
    assert!(places.contains(&Path::new("/home/me").join(".ssh")));
    for place in &places {
        assert!(rule_for(place.to_str().unwrap()).is_some(), "{place:?}");
        assert_eq!(places.iter().filter(|other| place.starts_with(other)).count(), 1, "{place:?}");
    }
}

#[test]
fn a_name_is_judged_without_a_home_folder() {
    for path in [".env", "app/id_rsa", "/src/.netrc", "deploy/.kube/config", ".bash_history"] {
        assert!(is_secret_by_name(path.as_ref()), "{path}");
    }
    for path in [".env.example", ".npmrc", "src/history.ts", ".env/bin/python", ""] {
        assert!(!is_secret_by_name(path.as_ref()), "{path}");
    }
}
