//! Which provider Claude Code uses, according to the person's environment and settings.

use std::fs;
use std::path::{Path, PathBuf};

use drawbridge_model::{RunFailure, WakeAgent};
use serde_json::Value;

use super::{CLIENT, ClaudeCode, FOLDER_VARIABLE, login};
use crate::mcp::McpRegistration;
use crate::wake::{
    AWS_VARIABLES, Host, Provider, Wakeable, keychain, parse_json, read_settings, refusal,
};

/// `CLAUDE_CODE_USE_*` is a wildcard, so that it also covers providers that Claude Code adds later.
pub const VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_SKIP_*",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY*",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
    "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER",
    "CLAUDE_CODE_PROXY_RESOLVES_HOSTS",
    "CLOUD_ML_REGION",
    "VERTEX_REGION_*",
    "GCLOUD_PROJECT",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
];
/// The person's settings that choose a model and pay for it.
pub const SETTINGS: [&str; 5] =
    ["model", "modelOverrides", "apiKeyHelper", "awsCredentialExport", "proxyAuthHelper"];
/// These variables look like the switches that choose a provider, but they change what a run does.
const OTHER_SWITCHES: [&str; 4] = [
    "CLAUDE_CODE_USE_COWORK_PLUGINS",
    "CLAUDE_CODE_USE_NATIVE_FILE_SEARCH",
    "CLAUDE_CODE_USE_POWERSHELL_TOOL",
    "CLAUDE_CODE_SKIP_PROMPT_HISTORY",
];
/// Claude Code uses any of these instead of a subscription login.
const OTHER_LOGINS: &[&str] =
    &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"];

pub fn read(host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
    let file = host.client_folder(&CLIENT.files).join("settings.json");
    let mut provider = Provider::with(host.variables_named(VARIABLES));
    provider.settings = read_settings(&file, parse_json)?;
    for (name, value) in provider.settings["env"].as_object().into_iter().flatten() {
        if Provider::is_listed_or_for_network(name, &[VARIABLES, AWS_VARIABLES].concat())
            && !value.is_null()
        {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            provider.variables.insert(name.clone(), value);
        }
    }
    provider.variables.retain(|name, _| !OTHER_SWITCHES.contains(&name.as_str()));
    let stored = login::api_key_in_keychain(host);
    let stored = stored.as_ref().and_then(|key| str::from_utf8(key).ok());
    if let Some(key) = stored.or(read_config(host)["primaryApiKey"].as_str()) {
        provider.variables.entry("ANTHROPIC_API_KEY".to_owned()).or_insert(key.to_owned());
    }

    let signs_in_to = |services: &[&str]| {
        services.iter().any(|service| {
            provider.is_on(&format!("CLAUDE_CODE_USE_{service}"))
                && !provider.is_on(&format!("CLAUDE_CODE_SKIP_{service}_AUTH"))
        })
    };
    let needs_aws = signs_in_to(&["BEDROCK", "MANTLE", "ANTHROPIC_AWS"])
        && provider.variable("ANTHROPIC_AWS_API_KEY").is_none();
    let needs_google = signs_in_to(&["VERTEX", "ANTHROPIC_GOOGLE_CLOUD"]);
    if signs_in_to(&["FOUNDRY"])
        && !provider.has_any(&["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"])
        && !agent.variables.iter().any(|name| name.starts_with("AZURE_"))
        && !agent.needs.iter().any(|path| Path::new(path).ends_with(".azure"))
    {
        return Err(refusal(
            "Claude Code uses Microsoft Foundry, but a run cannot use your Azure login. Set \
             ANTHROPIC_FOUNDRY_API_KEY.",
        ));
    }
    if needs_aws && provider.settings["awsCredentialExport"].is_null() {
        provider.add_aws_credentials(host, agent)?;
    } else if provider.has_any(&["CLAUDE_CODE_USE_*"]) {
        for (name, value) in host.variables_named(&["AWS_REGION", "AWS_ENDPOINT_URL*"]) {
            provider.variables.entry(name).or_insert(value);
        }
    }
    if needs_google {
        provider.add_google_credentials(host)?;
    }
    for variable in ["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"] {
        if let Some(file) = provider.variable(variable).map(|file| host.expand(file)) {
            provider.lend_file(variable, &file)?;
        }
    }
    if uses_subscription(&provider) && !may_be_logged_in(host, &provider) {
        provider.missing_login = Some(refusal(
            "Claude Code is not logged in. Start it and type /login, or set your key under `env` in \
             its settings.json.",
        ));
    }
    Ok(provider)
}

pub fn uses_subscription(provider: &Provider) -> bool {
    !provider.settings["apiKeyHelper"].is_string() && !provider.has_any(OTHER_LOGINS)
}

pub fn config_file(host: &Host) -> PathBuf {
    ClaudeCode.config_file(&host.home, host.variable(FOLDER_VARIABLE).map(Path::new))
}

pub fn read_config(host: &Host) -> Value {
    serde_json::from_slice(&fs::read(config_file(host)).unwrap_or_default()).unwrap_or_default()
}

/// Whether there is a stored login, or a sign that none is needed: a gateway may need no key, and
/// an administrator's settings may supply one.
fn may_be_logged_in(host: &Host, provider: &Provider) -> bool {
    let store = login::store(host);
    store.file.is_file()
        || store.keychain_item.as_deref().and_then(keychain::read).is_some()
        || provider.variable("ANTHROPIC_BASE_URL").is_some()
        || ClaudeCode.managed_settings().iter().any(|folder| Path::new(folder).exists())
}
