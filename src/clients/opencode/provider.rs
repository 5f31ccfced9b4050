//! Which provider opencode uses. Left to itself, it turns to any other that it has a key for, or to
//! a free one. So a run is given one model, and only that model's provider.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use drawbridge_model::{RunFailure, Timestamp, WakeAgent};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{CLIENT, CONFIG_FILES};
use crate::str_or_empty;
use crate::wake::{Host, Provider, parse_json, read_settings, refusal};

pub const VARIABLES: &[&str] =
    &["OPENCODE_CONFIG", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];
/// The variables of the providers that do not just use `NAME_API_KEY` and `NAME_BASE_URL`.
const OTHER_VARIABLES: [(&str, &[&str]); 4] = [
    ("google", &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]),
    ("google-vertex", &["GOOGLE_CLOUD_*", "GOOGLE_VERTEX_*", "VERTEX_LOCATION"]),
    ("azure", &["AZURE_RESOURCE_NAME"]),
    ("huggingface", &["HF_TOKEN"]),
];
/// How long a token must still be valid to be given to a run, so that it outlasts an ordinary one.
const MIN_TOKEN_MILLIS: u64 = 10 * 60 * 1000;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{(env|file):([^}]+)\}").expect("the pattern is fixed, and tested")
});

pub fn read(host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
    let folder = host.client_folder(&CLIENT.files);
    let named = host.variable("OPENCODE_CONFIG").map(PathBuf::from);
    let mut config = json!({});
    for file in CONFIG_FILES.map(|name| folder.join(name)).into_iter().chain(named) {
        merge(&mut config, read_settings(&file, parse_json)?);
    }
    let expand = |value: &mut Value| expand_references(value, host, &folder);
    let check = |missing: Option<String>| match missing {
        None => Ok(()),
        Some(reference) => Err(refusal(format!(
            "opencode's settings use {reference}, which is empty for Drawbridge. Set it, and start \
             Drawbridge again."
        ))),
    };
    check(expand(&mut config["model"]))?;
    expand(&mut config["mcp"]);
    let model = model_in(&agent.command).or(config["model"].as_str().map(str::to_owned));
    let model = model.or_else(|| latest_model(host)).unwrap_or_default();
    let Some((id, _)) = model.split_once('/') else {
        return Err(refusal(
            "opencode has no model chosen, and would pick a provider by itself. Add `--model \
             PROVIDER/MODEL` to the command, or set \"model\" in its opencode.json.",
        ));
    };
    let mut chosen = config["provider"][id].clone();
    check(expand(&mut chosen))?;
    let prefix = id.to_uppercase().replace('-', "_");
    let mut names = vec![format!("{prefix}_API_KEY"), format!("{prefix}_BASE_URL")];
    let others = OTHER_VARIABLES.iter().filter(|(start, _)| id.starts_with(start));
    let listed = chosen["env"].as_array().into_iter().flatten().map(str_or_empty);
    names.extend(
        others.flat_map(|(_, names)| names.iter().copied()).chain(listed).map(str::to_owned),
    );
    let mut provider = Provider::with(host.variables_named(&names));

    let logins = read_settings(&data_folder(host).join("auth.json"), parse_json)?;
    if logins[id].is_object() {
        let lent = json!({ id: lent_login(id, logins[id].clone())? });
        provider.variables.insert("OPENCODE_AUTH_CONTENT".to_owned(), lent.to_string());
    } else if id == "amazon-bedrock" {
        let profile = chosen["options"]["profile"].as_str();
        provider.variables.extend(profile.map(|name| ("AWS_PROFILE".to_owned(), name.to_owned())));
        provider.add_aws_credentials(host, agent)?;
        // opencode offers Bedrock only if a variable says that there are credentials.
        if !provider.key_files.is_empty() {
            provider.variables.entry("AWS_PROFILE".to_owned()).or_insert("default".to_owned());
        }
    } else if id.starts_with("google-vertex") {
        provider.add_google_credentials(host)?;
    } else if id != "opencode"
        && chosen.is_null()
        && provider.variables.is_empty()
        && agent.variables.is_empty()
    {
        provider.missing_login =
            Some(refusal(format!("opencode has no login for {id}. Run `opencode auth login`.")));
    }
    provider.settings = json!({
        "model": model,
        "small_model": model,
        "enabled_providers": [id],
        "provider": if chosen.is_null() { json!({}) } else { json!({ id: chosen }) },
        "mcp": config["mcp"],
    });
    Ok(provider)
}

pub fn data_folder(host: &Host) -> PathBuf {
    host.path_in("XDG_DATA_HOME", ".local/share").join("opencode")
}

pub fn state_folder(host: &Host) -> PathBuf {
    host.path_in("XDG_STATE_HOME", ".local/state").join("opencode")
}

/// The login to give to a run, without its refresh token. Such a token may work only once, so a run
/// that used it could log the person out. GitHub's login is unchanged, because opencode keeps a
/// token that does not expire in that field.
fn lent_login(id: &str, mut login: Value) -> Result<Value, RunFailure> {
    if login["type"] != "oauth" || id.starts_with("github-copilot") {
        return Ok(login);
    }
    if login["expires"].as_u64() < Some(Timestamp::now().millis() + MIN_TOKEN_MILLIS) {
        return Err(refusal(format!(
            "opencode's login for {id} has expired, or is about to. Send one prompt in opencode \
             yourself, which renews it."
        )));
    }
    login["refresh"] = "".into();
    Ok(login)
}

fn model_in(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|word| matches!(*word, "--model" | "-m")).and(words.next()).map(str::to_owned)
}

/// The model that the person last picked in opencode.
fn latest_model(host: &Host) -> Option<String> {
    let state = read_settings(&state_folder(host).join("model.json"), parse_json).ok()?;
    let latest = &state["recent"][0];
    Some(format!("{}/{}", latest["providerID"].as_str()?, latest["modelID"].as_str()?))
}

/// Replaces each `{env:NAME}` and `{file:PATH}` with its value, because a run has neither those
/// variables nor those files. Returns a reference that has no value, if there is one.
fn expand_references(value: &mut Value, host: &Host, folder: &Path) -> Option<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        Value::String(text) => {
            let mut missing = None;
            let expand = |found: &Captures| {
                let content = match &found[1] {
                    "env" => host.variable(&found[2]).map(str::to_owned),
                    _ => fs::read_to_string(folder.join(host.expand(&found[2]))).ok(),
                };
                missing = missing.take().or(content.is_none().then(|| found[0].to_owned()));
                content.unwrap_or_default().trim().to_owned()
            };
            *text = REFERENCE.replace_all(text, expand).into_owned();
            return missing;
        }
        _ => return None,
    };
    children.into_iter().filter_map(|child| expand_references(child, host, folder)).max()
}

fn merge(into: &mut Value, from: Value) {
    match from {
        Value::Null => {}
        Value::Object(fields) if into.is_object() => {
            fields.into_iter().for_each(|(name, field)| merge(&mut into[name], field));
        }
        other => *into = other,
    }
}
