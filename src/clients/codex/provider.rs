//! Which provider Codex uses, according to the person's environment and `config.toml`.

use drawbridge_model::{RunFailure, WakeAgent};
use serde_json::{Map, Value};

use super::{CLIENT, CONFIG_FILE, login};
use crate::str_or_empty;
use crate::wake::{Host, Provider, is_reserved_variable, read_settings, refusal};

/// Codex reads `OPENAI_API_KEY` only if a provider's `env_key` names it.
pub const VARIABLES: &[&str] = &[
    "OPENAI_BASE_URL",
    "OPENAI_ORGANIZATION",
    "OPENAI_PROJECT",
    "CODEX_API_KEY",
    "CODEX_ACCESS_TOKEN",
];
const BEDROCK: &str = "amazon-bedrock";

pub fn read(host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
    // Report only the error's message, because the full error quotes a line that may contain a key.
    let parse =
        |text: &str| toml_edit::de::from_str(text).map_err(|error| error.message().to_owned());
    let mut settings = read_settings(&host.client_folder(&CLIENT.files).join(CONFIG_FILE), parse)?;
    let profile = settings["profiles"][str_or_empty(&settings["profile"])].as_object().cloned();
    profile.into_iter().flatten().for_each(|(name, value)| settings[name] = value);

    let chosen = chosen(&settings);
    if let Some(name) = chosen["env_key"].as_str().filter(|name| host.variable(name).is_none()) {
        return Err(refusal(format!(
            "Codex takes its provider's key from {name}, but Drawbridge was started without that \
             variable. Start Drawbridge from a shell that has it."
        )));
    }
    let names: Vec<_> = variables_in(chosen).chain(VARIABLES.iter().copied()).collect();
    let mut provider = Provider::with(host.variables_named(&names));
    if settings["model_provider"] == BEDROCK {
        let profile = chosen["aws"]["profile"].as_str();
        provider.variables.extend(profile.map(|name| ("AWS_PROFILE".to_owned(), name.to_owned())));
        provider.add_aws_credentials(host, agent)?;
    }
    provider.settings = settings;
    if uses_login(&provider) && !login::store(host).file.is_file() {
        provider.missing_login = Some(refusal(
            "Codex has no login in auth.json, and a run cannot use the system's keyring. Set \
             cli_auth_credentials_store = \"file\" in its config.toml, and run `codex login`. \
             Or set CODEX_API_KEY.",
        ));
    }
    Ok(provider)
}

pub fn uses_login(provider: &Provider) -> bool {
    let settings = &provider.settings;
    let is_openai = matches!(str_or_empty(&settings["model_provider"]), "" | "openai");
    !provider.has_any(&["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"])
        && (is_openai || chosen(settings)["requires_openai_auth"] == true)
}

/// The variables that a provider's or an MCP server's table takes from the environment.
pub fn variables_in(table: &Value) -> impl Iterator<Item = &str> {
    let headers = table["env_http_headers"].as_object().into_iter().flat_map(Map::values);
    let listed = table["env_vars"].as_array().into_iter().flatten();
    let names = headers.chain(listed).chain([&table["env_key"], &table["bearer_token_env_var"]]);
    names
        .filter_map(Value::as_str)
        .filter(|name| !is_reserved_variable(name) && !name.contains('*'))
}

/// The table of the provider that the settings choose.
fn chosen(settings: &Value) -> &Value {
    &settings["model_providers"][str_or_empty(&settings["model_provider"])]
}
