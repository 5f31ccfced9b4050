//! A question for a model, and the client for an endpoint with OpenAI's chat completions API. The
//! guard's auditor and the code gate's critic both use it.

use std::time::{Duration, Instant};

use drawbridge_model::{Endpoint, as_data};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct ModelQuestion {
    /// The schema's name in the request.
    name: &'static str,
    pub instructions: &'static str,
    /// The JSON Schema of the reply.
    pub schema: Value,
    pub input: String,
}

enum Failure {
    /// The endpoint does not accept the request.
    Rejected(String),
    /// A temporary failure, with the delay that the endpoint asks for before a retry.
    Temporary(String, Option<Duration>),
    Permanent(String),
}

const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const MAX_REPLY_BYTES: u64 = 1024 * 1024;
pub const MALFORMED: &str = "Its answer was malformed.";

impl ModelQuestion {
    /// Puts `data` between fences that nothing in it can close.
    pub fn new(
        name: &'static str,
        instructions: &'static str,
        schema: Value,
        data: &Value,
    ) -> Self {
        let input = format!("<untrusted>\n{}\n</untrusted>", as_data(data));
        Self { name, instructions, schema, input }
    }

    /// Sends the question, and blocks the thread until the reply comes. A temporary failure is
    /// retried, within the same time limit. An error never quotes the endpoint's answer, which may
    /// repeat the key.
    pub fn ask(&self, endpoint: &Endpoint, timeout: Duration) -> Result<String, String> {
        let deadline = Instant::now() + timeout;
        let time_left = || deadline.saturating_duration_since(Instant::now());
        let schema = json!({ "name": self.name, "strict": true, "schema": self.schema });
        let formats = [
            Some(json!({ "type": "json_schema", "json_schema": schema })),
            Some(json!({ "type": "json_object" })),
            None,
        ];
        let mut formats = &formats[..];
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let (cause, pause) = match self.request(endpoint, &formats[0], time_left()) {
                Ok(content) => return Ok(content),
                // Some providers reject the stricter formats.
                Err(Failure::Rejected(_)) if formats.len() > 1 => {
                    formats = &formats[1..];
                    continue;
                }
                Err(Failure::Rejected(cause) | Failure::Permanent(cause)) => return Err(cause),
                Err(Failure::Temporary(cause, retry_after)) => {
                    (cause, pauses.next().map(|usual| retry_after.unwrap_or(usual)))
                }
            };
            std::thread::sleep(pause.filter(|pause| *pause < time_left()).ok_or(cause)?);
        }
    }

    fn request(
        &self,
        endpoint: &Endpoint,
        format: &Option<Value>,
        timeout: Duration,
    ) -> Result<String, Failure> {
        let config = super::http::client(endpoint.is_local(), timeout);
        let config = config.max_redirects(0).http_status_as_error(false);
        let mut request = config.build().new_agent().post(endpoint.completions());
        if let Some(name) = &endpoint.key_variable {
            let key = std::env::var(name);
            let key = key.map_err(|_| Failure::Permanent(format!("{name} is not set.")))?;
            request = request.header("authorization", format!("Bearer {}", key.trim()));
        }
        let mut body = json!({
            "model": endpoint.model,
            "messages": [
                { "role": "system", "content": self.instructions },
                { "role": "user", "content": self.input },
            ],
        });
        format.iter().for_each(|format| body["response_format"] = format.clone());
        let failed = |error| Failure::Temporary(format!("Its endpoint failed: {error}."), None);
        let mut response =
            request.content_type("application/json").send(body.to_string()).map_err(failed)?;
        let cause = format!("Its endpoint answered with status {}.", response.status().as_u16());
        match response.status().as_u16() {
            200..300 => {}
            400 | 422 => return Err(Failure::Rejected(cause)),
            408 | 429 | 500.. => {
                let retry_after = response.headers().get("retry-after");
                let seconds = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
                return Err(Failure::Temporary(cause, seconds.map(Duration::from_secs)));
            }
            _ => return Err(Failure::Permanent(cause)),
        }
        let reply = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let reply: Value = serde_json::from_slice(&reply.map_err(failed)?).unwrap_or_default();
        let content = reply["choices"][0]["message"]["content"].as_str().map(str::to_owned);
        content.ok_or_else(|| Failure::Permanent("Its endpoint gave no completion.".to_owned()))
    }
}

/// Parses a reply that is one JSON object and nothing else.
pub fn parse_reply<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    // Require an object, because serde would also accept an array for a struct.
    let object = Some(without_fence(reply)).filter(|reply| reply.starts_with('{'));
    object.and_then(|object| serde_json::from_str(object).ok()).ok_or_else(|| MALFORMED.to_owned())
}

/// Removes the Markdown code block that models often put JSON in. Any other text around it stays,
/// and makes the reply malformed.
fn without_fence(reply: &str) -> &str {
    let inside = reply.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(reply, |inside| inside.trim_start_matches(char::is_alphabetic)).trim()
}
