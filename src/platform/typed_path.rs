//! A path as people type or paste it: with `~`, in quotes, between spaces, or with a shell's `\ `.

use std::path::{Path, PathBuf};

use anyhow::ensure;

pub fn read(typed: impl AsRef<Path>) -> anyhow::Result<PathBuf> {
    let path = with_home(typed, &std::env::home_dir().unwrap_or("~".into()));
    ensure!(!path.starts_with("~"), "Your home directory is unknown. Write ~ out in full.");
    Ok(path)
}

/// Interprets a typed path, with `home` for `~`. A file name can really contain quotes or spaces,
/// so the most literal reading that exists on disk wins.
pub fn with_home(typed: impl AsRef<Path>, home: &Path) -> PathBuf {
    let expand =
        |path: &Path| path.strip_prefix("~").map_or(path.to_owned(), |rest| home.join(rest));
    let as_typed = expand(typed.as_ref());
    let Some(text) = typed.as_ref().to_str().map(unquoted).filter(|text| !text.is_empty()) else {
        return as_typed;
    };
    let (bare, unescaped) = (expand(text.as_ref()), expand(text.replace("\\ ", " ").as_ref()));
    let all = [as_typed, bare.clone(), unescaped];
    let to_be_made = || all[1..].iter().find(|path| path.parent().is_some_and(Path::exists));
    all.iter().find(|path| path.exists()).or_else(to_be_made).cloned().unwrap_or(bare)
}

pub fn unquoted(typed: &str) -> &str {
    let typed = typed.trim();
    let inside = |quote| typed.strip_prefix(quote)?.strip_suffix(quote);
    ['"', '\'', '`'].into_iter().find_map(inside).unwrap_or(typed)
}

#[cfg(all(test, unix))]
#[test]
fn every_spelling_gives_the_same_path_unless_it_names_a_file_itself() {
    let home = tempfile::tempdir().unwrap();
    for folder in ["my work", "odd "] {
        std::fs::create_dir(home.path().join(folder)).unwrap();
    }
    for typed in ["~/my work", " ~/my work/ ", "'~/my work'", "\"~/my work\"\r\n", r"~/my\ work"] {
        assert_eq!(with_home(typed, home.path()), home.path().join("my work"), "{typed}");
    }
    assert_eq!(with_home(" '~/new' ", home.path()), home.path().join("new"));
    assert_eq!(with_home(r"~/my\ work/new", home.path()), home.path().join("my work/new"));
    assert_eq!(with_home("~/odd ", home.path()), home.path().join("odd "));
    assert_eq!(with_home("~sam/x", home.path()), Path::new("~sam/x"));
}
