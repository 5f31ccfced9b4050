//! The agent's command: checking what was typed, and finding the files that it is made of.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use drawbridge_model::{ClientKind, WakeAgent};

use super::host::{Host, is_among, text};

/// Any other option could undo a preset's confinement while the page still promised it.
const PRESET_OPTIONS: [&str; 4] = ["--model", "-m", "--fallback-model", "--effort"];
/// Drawbridge sets these for each run.
const RESERVED_VARIABLES: &[&str] =
    &["HOME", "PATH", "TMPDIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "DRAWBRIDGE_*"];
const MAX_FIRST_LINE_BYTES: u64 = 256;

pub fn resolve(host: &Host, agent: WakeAgent) -> anyhow::Result<WakeAgent> {
    let WakeAgent { client, command, needs, variables } = agent;
    let words = resolve_command(host, client, command.trim())?;
    let command = shlex::try_join(words.iter().map(String::as_str))
        .context("The command holds a character that no program can be given. Remove it")?;
    let filled = |lines: Vec<String>| {
        lines.into_iter().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty())
    };
    let needs = filled(needs).map(|path| resolve_need(host, &path)).collect::<Result<_, _>>()?;
    let variables = filled(variables).map(check_variable).collect::<Result<_, _>>()?;
    Ok(WakeAgent { client, command, needs, variables })
}

/// What must be readable for a program to start: itself, its interpreter, and their packages.
pub fn parts_of(host: &Host, program: &Path) -> Vec<PathBuf> {
    let files = [Some(program.to_owned()), interpreter(host, program)].into_iter().flatten();
    files.flat_map(|file| [package(&file), Some(file)]).flatten().collect()
}

pub fn is_reserved(variable: &str) -> bool {
    is_among(variable, RESERVED_VARIABLES)
}

fn resolve_command(host: &Host, client: ClientKind, command: &str) -> anyhow::Result<Vec<String>> {
    // A backslash would be read as an escape, and Windows takes either slash.
    let command = if cfg!(windows) { command.replace('\\', "/") } else { command.to_owned() };
    let words = match (client, command.as_str()) {
        (ClientKind::ClaudeCode, "") => vec!["claude".to_owned()],
        (ClientKind::Codex, "") => vec!["codex".to_owned()],
        (_, path) if host.expand(path).is_absolute() && host.expand(path).is_file() => {
            vec![command]
        }
        _ => shlex::split(&command)
            .context("The command has a quote that is not closed. Close it")?,
    };
    let Some((program, arguments)) = words.split_first() else {
        bail!("Type the command that starts your agent.");
    };
    let found = host.find(&host.expand(program)).with_context(|| {
        format!("There is no program {program} that can be run. Install it, or type its full path")
    })?;
    let is_other_option = |word: &&String| {
        word.starts_with('-') && !PRESET_OPTIONS.contains(&word.split('=').next().unwrap_or(word))
    };
    if client != ClientKind::Custom
        && let Some(option) = arguments.iter().find(is_other_option)
    {
        bail!("Drawbridge sets {client}'s options, apart from --model. Remove {option}.");
    }
    let arguments = arguments.iter().map(|word| match word.starts_with("~/") {
        true => text(host.expand(word)),
        false => word.clone(),
    });
    Ok([text(found)].into_iter().chain(arguments).collect())
}

fn resolve_need(host: &Host, typed: &str) -> anyhow::Result<String> {
    let path: PathBuf = host.expand(typed).components().collect();
    ensure!(
        path.is_absolute(),
        "{typed} is not a full path. Start it at the top of the disk, or with ~."
    );
    ensure!(path.exists(), "{typed} does not exist. Correct it, or remove it.");
    Ok(text(path))
}

fn check_variable(name: String) -> anyhow::Result<String> {
    let is_name = !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    // What was typed is not repeated, since it may hold the value.
    ensure!(is_name, "Give only each variable's name: letters, digits and _, with no value.");
    ensure!(!is_reserved(&name), "Drawbridge sets {name} for each run. Remove it.");
    Ok(name)
}

fn interpreter(host: &Host, script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    let file = script.is_file().then(|| File::open(script))?.ok()?;
    file.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = line.lines().next()?.split_whitespace();
    let name = words.find(|word| !word.ends_with("/env") && !word.starts_with('-'))?;
    host.find(Path::new(name))
}

/// An npm installation, a Codex package or a Python environment. Never merely the folder above,
/// which may be the person's home.
fn package(file: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(file).ok()?;
    let marked = |file: &Path| {
        let root = file.parent()?.parent()?;
        let has = |marker| root.join(marker).is_file();
        (has("codex-package.json") || has("pyvenv.cfg")).then(|| root.to_owned())
    };
    let modules = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    modules.map(Path::to_owned).or_else(|| marked(&real)).or_else(|| marked(file))
}
