//! Finding, reading and writing the configuration files of agent clients.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use drawbridge_clients::{AgentClient, XDG_CONFIG_HOME};
use drawbridge_platform::{Home, read_regular, resolve};

/// The limit is high because Claude Code keeps its history in its configuration file.
const MAX_CONFIG_BYTES: u64 = 256 * 1024 * 1024;

/// Parses the name of a client whose hooks can be installed, such as `claude-code`.
pub fn client_parser() -> impl TypedValueParser<Value = &'static AgentClient> {
    let clients =
        || drawbridge_clients::ALL.iter().copied().filter(|client| client.hook_installer.is_some());
    PossibleValuesParser::new(clients().map(AgentClient::option_name)).map(move |name| {
        let named = clients().find(|client| client.option_name().eq_ignore_ascii_case(&name));
        named.expect("the parser accepts only these names")
    })
}

/// Where the person has moved a client's settings folder, if they have.
pub fn custom_settings_folder(client: &AgentClient) -> anyhow::Result<Option<PathBuf>> {
    let Some((variable, name)) = client.files.moving_variable() else { return Ok(None) };
    let folder = match variable {
        // The XDG specification says to ignore any other path.
        XDG_CONFIG_HOME => {
            env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
        }
        _ => folder_in_variable(variable)?,
    };
    Ok(folder.map(|folder| name.map_or(folder.clone(), |name| folder.join(name))))
}

/// This program's full path, and the options that name the data folder. An environment variable
/// would not do, because some clients do not pass their environment on.
pub fn program_and_home_options(home: &Home) -> anyhow::Result<(String, Vec<String>)> {
    let text = |path: &Path| {
        let advice =
            "is not valid Unicode, so it cannot be written in an agent client's settings. Move it";
        path.to_str().map(str::to_owned).with_context(|| format!("{} {advice}", path.display()))
    };
    let mut options = Vec::new();
    if !home.is_standard() {
        options.extend(["--home".to_owned(), text(home.path())?]);
    }
    Ok((text(&crate::update::lasting_path()?)?, options))
}

/// The folder that an environment variable names.
pub fn folder_in_variable(variable: &str) -> anyhow::Result<Option<PathBuf>> {
    let value = env::var_os(variable).filter(|path| !path.is_empty());
    ensure!(
        !value.iter().any(|path| path.to_string_lossy().starts_with(['~', '"', '\'', ' '])),
        "{variable} starts with ~, a quote or a space, which programs read in different ways. Set \
         it to a plain, full path."
    );
    Ok(value.map(PathBuf::from))
}

/// Reads a configuration file as UTF-8. A missing file counts as empty.
pub fn read_config(path: &Path) -> anyhow::Result<String> {
    let bytes = match read_regular(path, MAX_CONFIG_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "it is not valid UTF-8");
    Ok(text.into_owned())
}

/// Replaces a configuration file atomically, and keeps its permissions.
pub fn write_config(path: &Path, text: &str) -> anyhow::Result<()> {
    // Write to the target of a link, so that a link into a dotfiles repository survives.
    let path = resolve(path);
    let folder = path.parent().context("it is not in a folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(metadata) = path.metadata() {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
