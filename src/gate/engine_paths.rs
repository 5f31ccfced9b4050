//! The paths that a person types for the external engines and their rules.

use std::path::{Path, PathBuf};

use super::Engines;

/// Expands the typed paths. A relative path is refused, because it would name a file in whichever
/// project is being checked.
pub fn with_full_paths(mut engines: Engines, home: &Path) -> Result<Engines, String> {
    let full = |typed: &str| {
        let path = drawbridge_platform::typed_path::with_home(typed, home);
        match path.is_absolute() {
            true => Ok(PathBuf::from_iter(path.components()).display().to_string()),
            false => Err(format!(
                "{typed} is not a full path. Start it at the top of the disk, or with ~."
            )),
        }
    };
    let Engines { eslint, tsc, pyright, ruff, semgrep, semgrep_rules } = &mut engines;
    for program in [eslint, tsc, pyright, ruff, semgrep] {
        *program = match program.as_deref().map_or("", str::trim) {
            "" => None,
            typed if typed.eq_ignore_ascii_case(Engines::OFF) => Some(Engines::OFF.to_owned()),
            typed => Some(full(typed)?),
        };
    }
    let rules = semgrep_rules.iter().map(|rule| rule.trim()).filter(|rule| !rule.is_empty());
    let rules =
        rules.map(|rule| if Engines::is_remote(rule) { Ok(rule.to_owned()) } else { full(rule) });
    *semgrep_rules = rules.collect::<Result<_, _>>()?;
    Ok(engines)
}

/// Refuses a program or a rule file that does not exist.
pub fn check_paths_exist(engines: Engines) -> Result<Engines, String> {
    let programs =
        [&engines.eslint, &engines.tsc, &engines.pyright, &engines.ruff, &engines.semgrep];
    let paths = programs.into_iter().flatten().chain(&engines.semgrep_rules).map(Path::new);
    if let Some(path) = paths.filter(|path| path.is_absolute()).find(|path| !path.exists()) {
        return Err(format!("{} does not exist. Correct it.", path.display()));
    }
    Ok(engines)
}
