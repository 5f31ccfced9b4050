//! Which model audits an agent's actions, or reviews its code as the critic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Auditor {
    /// The person's agent, with no tools.
    Agent {},
    Endpoint(Endpoint),
}

/// An endpoint that implements OpenAI's chat completions API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub url: String,
    pub model: String,
    /// The environment variable that holds the key.
    pub key_variable: Option<String>,
}

const COMPLETIONS_PATH: &str = "/chat/completions";

impl Auditor {
    /// The name of this kind of model in the audit log.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Agent {} => "agent",
            Self::Endpoint(_) => "endpoint",
        }
    }

    /// Validates and normalises what was typed. An error never repeats the input, since it may
    /// contain a key.
    pub fn checked(self) -> Result<Self, String> {
        let Self::Endpoint(Endpoint { url, model, key_variable }) = self else { return Ok(self) };
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query(), url.fragment())
                    == ("", None, None, None)
        };
        let url = Url::parse(url.trim()).ok().filter(is_plain).ok_or(
            "Give the endpoint's address with no password or query, such as http://localhost:11434/v1.",
        )?;
        let url = url.as_str().trim_end_matches('/').trim_end_matches(COMPLETIONS_PATH).to_owned();
        let key_variable = key_variable.map(|name| name.trim().trim_start_matches('$').to_owned());
        let key_variable = key_variable.filter(|name| !name.is_empty());
        let is_name_character = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if key_variable.as_ref().is_some_and(|name| !name.chars().all(is_name_character)) {
            return Err("Give the name of the variable that holds the key, not the key.".to_owned());
        }
        match model.trim() {
            "" => Err("Name the model.".to_owned()),
            model => Ok(Self::Endpoint(Endpoint { url, model: model.to_owned(), key_variable })),
        }
    }
}

impl Endpoint {
    /// The URL that requests are posted to.
    pub fn completions(&self) -> String {
        format!("{}{COMPLETIONS_PATH}", self.url)
    }

    pub fn is_local(&self) -> bool {
        let url = Url::parse(&self.url).ok();
        matches!(url.as_ref().and_then(Url::host_str), Some("localhost" | "127.0.0.1" | "[::1]"))
    }
}
