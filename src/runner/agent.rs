//! Checks the agent command that the person typed, and finds the files that make up its program.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use drawbridge_clients::wake::{self, Host, Provider, is_reserved_variable, text};
use drawbridge_model::{ClientId, RunFailure, WakeAgent};

const MAX_FIRST_LINE_BYTES: u64 = 256;

pub fn resolve(host: &Host, agent: WakeAgent) -> anyhow::Result<WakeAgent> {
    let WakeAgent { client, command, needs, variables } = agent;
    let words = resolve_command(host, client, command.trim())?;
    let command = shlex::try_join(words.iter().map(String::as_str)).context(
        "The command contains a character that cannot be passed to a program. Remove it",
    )?;
    let non_empty = |lines: Vec<String>| {
        lines.into_iter().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty())
    };
    let needs =
        non_empty(needs).map(|path| resolve_extra_path(host, &path)).collect::<Result<_, _>>()?;
    let variables = non_empty(variables).map(check_variable).collect::<Result<_, _>>()?;
    Ok(WakeAgent { client, command, needs, variables })
}

/// Reads the provider that the person has chosen, and fails if a run could not use it.
pub fn provider(host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
    let provider = wake::find(agent.client)?.1.provider(host, agent)?;
    provider.check_unchanged(host, agent)?;
    Ok(provider)
}

/// Like [`provider`], but this also fails if there is no login at all.
pub fn check_login(host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
    let mut provider = provider(host, agent)?;
    provider.missing_login.take().map_or(Ok(provider), Err)
}

/// Adds the variables that choose the provider to those that the agent needs.
pub fn with_provider_variables(host: &Host, mut agent: WakeAgent) -> Result<WakeAgent, RunFailure> {
    if !agent.client.is_custom() {
        let mut names = check_login(host, &agent)?.choosing_variables(host);
        names.retain(|name| !agent.variables.contains(name));
        agent.variables.extend(names);
    }
    Ok(agent)
}

/// What must be readable for a program to start: itself, its interpreter, and their packages.
pub fn program_files(host: &Host, program: &Path) -> Vec<PathBuf> {
    let files = [Some(program.to_owned()), interpreter(host, program)].into_iter().flatten();
    files.flat_map(|file| [package(&file), Some(file)]).flatten().collect()
}

fn resolve_command(host: &Host, client: ClientId, command: &str) -> anyhow::Result<Vec<String>> {
    let (client, waking) = wake::find(client).map_err(|failure| anyhow::anyhow!(failure.detail))?;
    // A backslash would be read as an escape, and Windows takes either slash.
    let command = if cfg!(windows) { command.replace('\\', "/") } else { command.to_owned() };
    let words = match (client.program, command.as_str()) {
        (Some(program), "") => vec![program.to_owned()],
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
        format!(
            "There is no program called {program} that can be run. Install it, or type its \
            full path"
        )
    })?;
    let mut options = arguments.iter().filter(|word| word.starts_with('-'));
    if let Some(allowed) = waking.allowed_options()
        && let Some(option) =
            options.find(|option| !allowed.contains(&option.split('=').next().unwrap_or(option)))
    {
        bail!("Drawbridge sets {client}'s options, apart from --model. Remove {option}.");
    }
    let arguments = arguments.iter().map(|word| match word.starts_with("~/") {
        true => text(host.expand(word)),
        false => word.clone(),
    });
    Ok([text(found)].into_iter().chain(arguments).collect())
}

fn resolve_extra_path(host: &Host, typed: &str) -> anyhow::Result<String> {
    let path: PathBuf = host.expand(typed).components().collect();
    ensure!(path.is_absolute(), "{typed} is not a full path. Start it with / or ~.");
    ensure!(path.exists(), "{typed} does not exist. Correct it, or remove it.");
    Ok(text(path))
}

fn check_variable(name: String) -> anyhow::Result<String> {
    let is_name = !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    // The message does not quote the input, because that may contain the variable's value.
    ensure!(is_name, "Give only each variable's name: letters, digits and _, with no value.");
    ensure!(!is_reserved_variable(&name), "Drawbridge sets {name} for each run. Remove it.");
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

/// The npm installation, Python environment or client package that a file belongs to. It is never
/// simply the parent folder, because that may be the person's home folder.
fn package(file: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(file).ok()?;
    let marked = |file: &Path| {
        let root = file.parent()?.parent()?;
        let markers = wake::all().filter_map(|(_, waking)| waking.installation_marker());
        let mut markers = markers.chain(["pyvenv.cfg"]);
        markers.any(|marker| root.join(marker).is_file()).then(|| root.to_owned())
    };
    let modules = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    modules.map(Path::to_owned).or_else(|| marked(&real)).or_else(|| marked(file))
}
