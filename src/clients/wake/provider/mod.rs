//! Which provider a run's model comes from, and what the client needs in order to reach it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drawbridge_model::{RunFailure, RunFault, WakeAgent};
use serde_json::Value;
use zeroize::Zeroizing;

use super::cloud::AWS_VARIABLES;
use super::host::CERTIFICATE_VARIABLES;
use super::{Host, PROXY_VARIABLES, Variables, matches_any};

#[derive(Default)]
pub struct Provider {
    pub variables: Variables,
    /// Files with keys, by the variable that names each. The run gets copies that the model cannot
    /// read.
    pub key_files: Vec<(&'static str, Zeroizing<Vec<u8>>)>,
    /// The person's settings for the client.
    pub(crate) settings: Value,
    /// Set if no login was found. That alone does not stop a run, which then has no provider at all.
    pub missing_login: Option<RunFailure>,
}

/// The suffixes of the variables that choose a provider or an account. Without such a variable, a
/// client would use a different one.
const PROVIDER_SUFFIXES: [&str; 8] = [
    "_BASE_URL",
    "_API_KEY",
    "_AUTH_TOKEN",
    "_OAUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
    "AWS_PROFILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
];
/// The suffixes of the variable names whose values are addresses, paths or names, and not secrets.
const NON_SECRET_SUFFIXES: &str = "_URL _REGION _MODEL _PROJECT _PROJECT_ID _LOCATION _PROFILE _RESOURCE \
    _WORKSPACE_ID _ORGANIZATION _PROXY _FILE _DIR _HOME _CERT _CERTS _CERTIFICATE _CERT_STORE _BUNDLE \
    _CLIENT_KEY _APPLICATION_CREDENTIALS";

impl Provider {
    pub(crate) fn with(variables: Variables) -> Self {
        Self { variables, ..Self::default() }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn has_any(&self, names: &[&str]) -> bool {
        self.variables.keys().any(|name| matches_any(name, names) && self.is_on(name))
    }

    /// Whether the variable is set to something other than nothing, `0` or `false`.
    pub(crate) fn is_on(&self, switch: &str) -> bool {
        self.variable(switch).is_some_and(|value| !matches!(value, "0" | "false"))
    }

    /// Whether a variable in a client's settings is one of `names`, or names a proxy or certificates.
    pub(crate) fn is_listed_or_for_network(name: &str, names: &[&str]) -> bool {
        [names, PROXY_VARIABLES, CERTIFICATE_VARIABLES].iter().any(|list| matches_any(name, list))
    }

    /// Replaces the file that a variable names with a copy in the run.
    pub(crate) fn lend_file(
        &mut self,
        variable: &'static str,
        file: &Path,
    ) -> Result<(), RunFailure> {
        let content = fs::read(file).map_err(|error| {
            refusal(format!("{variable} names {}, which cannot be read: {error}.", file.display()))
        })?;
        self.key_files.push((variable, Zeroizing::new(content)));
        Ok(())
    }

    /// The certificates that the client's settings name.
    pub fn certificates(&self) -> impl Iterator<Item = PathBuf> {
        CERTIFICATE_VARIABLES.iter().filter_map(|name| self.variable(name)).map(PathBuf::from)
    }

    /// The names of the key files in the client's folder.
    pub fn key_file_names(&self) -> impl Iterator<Item = String> {
        self.key_files.iter().map(|(variable, _)| variable.to_lowercase())
    }

    /// The variables that choose the provider, and that only this process's environment sets. They are
    /// saved with the agent, so that a node that is started without them refuses to run it.
    pub fn choosing_variables(&self, host: &Host) -> Vec<String> {
        let chosen = self.variables.keys().filter(|name| chooses_provider(name));
        let chosen =
            chosen.filter(|name| self.is_on(name) && host.variable(name) == self.variable(name));
        // The background service's file does not record a proxy whose address has a password.
        let proxies = host.variables_named(&["HTTPS_PROXY", "https_proxy"]).into_iter();
        let proxies =
            proxies.filter(|(name, value)| !is_non_secret(name, value)).map(|(name, _)| name);
        chosen.cloned().chain(proxies).collect()
    }

    /// Fails if one of [`Self::choosing_variables`] has gone since the person saved the agent.
    pub fn check_unchanged(&self, host: &Host, agent: &WakeAgent) -> Result<(), RunFailure> {
        let is_missing = |name: &&String| {
            (chooses_provider(name) || name.eq_ignore_ascii_case("HTTPS_PROXY"))
                && self.variable(name).or(host.variable(name)).is_none()
        };
        match agent.variables.iter().find(is_missing).filter(|_| !agent.client.is_custom()) {
            None => Ok(()),
            Some(name) => Err(refusal(format!(
                "The agent needs {name}, but Drawbridge was started without it, so it might use \
                 another provider or account. Set it in the agent client's own settings, or start \
                 Drawbridge from a shell that has it. If it is no longer needed, remove it from \
                 Environment variables in Settings."
            ))),
        }
    }
}

/// Returns the variables that runs need, in two groups: those that a service's file may record, and
/// the names of the secret ones.
pub fn variables_for_service(host: &Host) -> (Variables, Vec<String>) {
    let mut names = [PROXY_VARIABLES, CERTIFICATE_VARIABLES, AWS_VARIABLES].concat();
    for (client, waking) in super::all() {
        names.extend(waking.provider_variables());
        names.extend(client.files.moving_variable().map(|(variable, _)| variable));
    }
    let (plain, secret): (Variables, Variables) = host
        .variables_named(&names)
        .into_iter()
        .partition(|(name, value)| is_non_secret(name, value));
    (plain, secret.into_keys().collect())
}

pub(crate) fn refusal(cause: impl Into<String>) -> RunFailure {
    RunFault::Login.because(cause.into())
}

/// Reads a client's settings file. A missing file counts as empty. Any other error is a failure,
/// because ignoring the file would send the request to a provider that the person did not choose.
pub(crate) fn read_settings(
    file: &Path,
    parse: fn(&str) -> Result<Value, String>,
) -> Result<Value, RunFailure> {
    let parsed = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
        Err(error) => Err(error.to_string()),
        Ok(bytes) => match String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim() {
            "" => Ok(Value::Null),
            text => parse(text).and_then(|value| match value.is_object() {
                true => Ok(value),
                false => Err("it is not an object".to_owned()),
            }),
        },
    };
    parsed.map_err(|cause| {
        refusal(format!(
            "{} is not valid ({cause}), so the agent's provider is unknown. Correct it.",
            file.display()
        ))
    })
}

/// JSON, with or without comments.
pub(crate) fn parse_json(text: &str) -> Result<Value, String> {
    json5::from_str(text).map_err(|error| error.to_string())
}

fn chooses_provider(name: &str) -> bool {
    name.contains("_USE_") || PROVIDER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

fn is_non_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_switch = ["_USE_", "_SKIP_", "_REGION_"].iter().any(|part| name.contains(part));
    let may_have_password =
        value.contains(['@', '?']) && (name.contains("_URL") || name.ends_with("_PROXY"));
    (is_switch || NON_SECRET_SUFFIXES.split_ascii_whitespace().any(|suffix| name.ends_with(suffix)))
        && !may_have_password
}

#[cfg(test)]
mod tests;
