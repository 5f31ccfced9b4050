//! How Gemini CLI signs in, according to the person's environment, `.env` file and settings.

use std::fs;

use drawbridge_model::RunFailure;

use super::{CLIENT, SETTINGS_FILE};
use crate::wake::{Host, Provider, parse_json, read_settings, refusal};

pub const VARIABLES: &[&str] = &[
    "GEMINI_API_KEY",
    "GEMINI_API_KEY_AUTH_MECHANISM",
    "GEMINI_MODEL",
    "GEMINI_CLI_CUSTOM_HEADERS",
    "GOOGLE_API_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT*",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_GENAI_*",
    "GOOGLE_VERTEX_BASE_URL",
    "CODE_ASSIST_ENDPOINT",
];
const GOOGLE_LOGIN: &str = "oauth-personal";
const API_KEY: &str = "gemini-api-key";
const VERTEX: &str = "vertex-ai";

pub fn read(host: &Host) -> Result<Provider, RunFailure> {
    let folder = host.client_folder(&CLIENT.files);
    let mut provider = Provider::with(host.variables_named(VARIABLES));
    provider.settings = read_settings(&folder.join(SETTINGS_FILE), parse_json)?;
    let files = [folder.join(".env"), folder.with_file_name(".env")];
    let dotenv = files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    for (name, value) in dotenv.lines().filter_map(assignment) {
        if Provider::is_listed_or_for_network(name, VARIABLES) && host.variable(name).is_none() {
            provider.variables.insert(name.to_owned(), value.to_owned());
        }
    }
    let has_login = login_file(&provider).is_some_and(|name| folder.join(name).is_file());
    let problem = match method(&provider) {
        Some(VERTEX) if provider.variable("GOOGLE_API_KEY").is_none() => {
            provider.add_google_credentials(host)?;
            let names = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"];
            names.iter().any(|name| provider.variable(name).is_none()).then_some(
                "Gemini CLI uses Vertex AI. Set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION in \
                 ~/.gemini/.env.",
            )
        }
        Some(API_KEY) if provider.variable("GEMINI_API_KEY").is_none() && !has_login => Some(
            "Gemini CLI has no key that a run could use, since a run cannot open the system's \
             keyring. Set GEMINI_API_KEY in ~/.gemini/.env.",
        ),
        None | Some(GOOGLE_LOGIN) if !has_login => {
            Some("Gemini CLI is not logged in. Start it, and choose how to sign in.")
        }
        _ => None,
    };
    problem.map_or(Ok(provider), |problem| Err(refusal(problem)))
}

/// The way of signing in that Gemini CLI would choose.
pub fn method(provider: &Provider) -> Option<&str> {
    let implied = [
        ("GOOGLE_GENAI_USE_GCA", GOOGLE_LOGIN),
        ("GOOGLE_GENAI_USE_VERTEXAI", VERTEX),
        ("GEMINI_API_KEY", API_KEY),
    ];
    let implied = implied.into_iter().find(|(variable, _)| provider.is_on(variable));
    let selected = provider.settings["security"]["auth"]["selectedType"].as_str();
    selected.or(implied.map(|(_, method)| method))
}

/// The file in Gemini CLI's settings folder that stores the login for the chosen [`method`].
pub fn login_file(provider: &Provider) -> Option<&'static str> {
    match method(provider)? {
        GOOGLE_LOGIN => Some("oauth_creds.json"),
        API_KEY if provider.variable("GEMINI_API_KEY").is_none() => Some("gemini-credentials.json"),
        _ => None,
    }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) =
        line.trim_start_matches('\u{feff}').trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim();
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next()?,
        _ => value.split('#').next()?.trim(),
    };
    Some((name.trim(), value))
}
