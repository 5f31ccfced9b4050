//! A path to this program that keeps working after an upgrade, or after a package cache is cleared.
//! Hooks, the service and agent clients' settings all name it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::Context;
use semver::Version;

use super::InstalledBinary;

/// The folders in which npx, pnpm dlx, yarn dlx, bunx, uvx and pipx run unpack a package.
const CACHE_FOLDERS: [&str; 11] = [
    "/_npx/",
    "/dlx/",
    "/dlx-",
    "/bunx-",
    "/archive-v",
    "/builds-v",
    "/environments-v",
    "/.cache/pipx/",
    "/caches/pipx/",
    "/pipx/.cache/",
    "/pipx/cache/",
];
/// Where the program copies itself to from a package cache, relative to the home folder. It is not
/// on PATH, where it could hide another installation.
const COPY_PATH: &str = match cfg!(windows) {
    true => r"AppData\Local\Programs\Drawbridge\drawbridge.exe",
    false => ".local/share/drawbridge/bin/drawbridge",
};

pub fn lasting_path() -> anyhow::Result<PathBuf> {
    if let Some(copy) = copy_out_of_cache()? {
        return Ok(copy);
    }
    // A package manager keeps each version in a folder of its own, and a link to it on PATH.
    let program = InstalledBinary::running()?;
    let is_link =
        |link: &PathBuf| dunce::canonicalize(link).is_ok_and(|real| real == program.path());
    let link = which::which_global("drawbridge").ok().filter(is_link);
    link.filter(|_| program.is_packaged()).map_or_else(|| Ok(env::current_exe()?), Ok)
}

/// Copies this program out of a package cache, and returns the copy's path, or `None` if it is not
/// in a cache. A copy that is at least as new is kept, since it may have updated itself, and an
/// older version might not open its data.
pub fn copy_out_of_cache() -> anyhow::Result<Option<PathBuf>> {
    let program = InstalledBinary::running()?;
    if !is_in_cache(program.path()) {
        return Ok(None);
    }
    let copy = env::home_dir().context("Your home folder is unknown. Set HOME")?.join(COPY_PATH);
    // The home folder's own path may look like a cache.
    if dunce::canonicalize(&copy).is_ok_and(|real| real == program.path()) {
        return Ok(None);
    }
    if version_of(&copy) < Some(super::version().parse()?) {
        write_copy(program.path(), &copy).with_context(|| {
            format!(
                "Drawbridge runs from a package cache, and cannot copy itself to {}. Make that \
                 folder writable, or install the package",
                copy.display()
            )
        })?;
    }
    Ok(Some(copy))
}

fn is_in_cache(program: &Path) -> bool {
    let plain = program.to_string_lossy().to_lowercase().replace('\\', "/");
    CACHE_FOLDERS.iter().any(|folder| plain.contains(folder))
}

fn version_of(program: &Path) -> Option<Version> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    String::from_utf8(output.stdout).ok()?.split_whitespace().last()?.parse().ok()
}

fn write_copy(program: &Path, copy: &Path) -> std::io::Result<()> {
    let folder = copy.parent().expect("the copy is in a folder");
    fs::create_dir_all(folder)?;
    let temporary = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(program, &temporary)?;
    temporary.as_file().sync_all()?;
    // Windows can move a running program, but cannot replace it.
    if cfg!(windows) {
        fs::rename(copy, copy.with_added_extension("old")).ok();
    }
    Ok(temporary.into_temp_path().persist(copy)?)
}

#[cfg(test)]
#[test]
fn package_caches_are_told_from_installations() {
    for (program, expected) in [
        ("/home/me/.npm/_npx/1a/node_modules/drawbridge-cli-linux-x64/bin/drawbridge", true),
        (r"C:\Users\me\AppData\Local\npm-cache\_npx\1a\node_modules\p\bin\drawbridge.exe", true),
        ("/home/me/.cache/uv/archive-v0/Xy/bin/drawbridge", true),
        ("/Users/me/Library/Caches/pipx/1a/bin/drawbridge", true),
        ("/usr/lib/node_modules/drawbridge-cli-linux-x64/bin/drawbridge", false),
        ("/home/me/.local/share/uv/tools/drawbridge-cli/bin/drawbridge", false),
        ("/home/me/.local/share/drawbridge/bin/drawbridge", false),
    ] {
        assert_eq!(is_in_cache(Path::new(program)), expected, "{program}");
    }
}
