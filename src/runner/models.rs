//! Asks the model that the person chose as the auditor or the critic: an endpoint, or their agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drawbridge_clients::wake::Host;
use drawbridge_clients::{AgentClient, either_of, wake};
use drawbridge_gate::{AskModel, Critic};
use drawbridge_guard::GuardFolder;
use drawbridge_model::{Auditor, WakeAgent};
use drawbridge_platform::chat::ModelQuestion;
use serde_json::{Value, json};

use super::ModelQuery;

/// The critic for the person's own agent, if they have chosen one. If the settings cannot be read,
/// there is no critic, and the guard holds edits until the settings are fixed.
pub fn own_critic(folder: &GuardFolder, caller: Option<&'static AgentClient>) -> Option<Critic> {
    let settings = folder.critic().ok()??;
    let ask = own_model_asker(folder.data_folder().to_owned(), caller);
    Some(Critic { settings, ask, cache: folder.critic_cache(), reviews_all: false })
}

/// Returns a function that asks the model. The function blocks, so do not call it on an async
/// runtime's thread. `agent` is called only if the model is the person's agent.
pub fn model_asker(
    data_folder: PathBuf,
    agent: impl Fn() -> Result<WakeAgent, String> + Send + Sync + 'static,
) -> Arc<AskModel> {
    asker(data_folder, agent, true)
}

/// Like [`model_asker`], for the person's own agent. The person runs that client with no sandbox at
/// all. A probe would protect nothing, and each hook would have to repeat it.
pub fn own_model_asker(
    data_folder: PathBuf,
    caller: Option<&'static AgentClient>,
) -> Arc<AskModel> {
    asker(data_folder, move || installed_agent(caller), false)
}

fn asker(
    data_folder: PathBuf,
    agent: impl Fn() -> Result<WakeAgent, String> + Send + Sync + 'static,
    needs_probe: bool,
) -> Arc<AskModel> {
    Arc::new(move |model, question, timeout| {
        if let Auditor::Endpoint(endpoint) = model {
            return question.ask(endpoint, timeout);
        }
        let agent = agent()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("It could not be started: {error}."))?;
        let ModelQuestion { instructions, schema, input, .. } = question.clone();
        let asking = ask(agent, &data_folder, (instructions, schema, input), timeout, needs_probe);
        let reply = runtime.block_on(asking);
        runtime.shutdown_background();
        reply
    })
}

/// Finds an installed agent client. The calling client is tried first, because the person is
/// certainly logged in to that one.
fn installed_agent(caller: Option<&AgentClient>) -> Result<WakeAgent, String> {
    let mut clients: Vec<_> = wake::presets().collect();
    clients.sort_by_key(|client| caller.is_none_or(|caller| client.id != caller.id));
    let agent = clients.into_iter().find_map(|client| super::preset(client.id()));
    agent.ok_or_else(|| format!("It needs {} to be installed.", either_of(wake::presets())))
}

/// Asks the agent, with no tools and no folders.
pub async fn ask_agent(
    agent: WakeAgent,
    data_folder: &Path,
    ModelQuestion { instructions, schema, input, .. }: ModelQuestion,
    timeout: Duration,
) -> Result<String, String> {
    ask(agent, data_folder, (instructions, schema, input), timeout, true).await
}

/// Asks the agent's model one short question, which tests the login and the way to the provider.
pub async fn try_model(
    agent: WakeAgent,
    data_folder: &Path,
    timeout: Duration,
) -> Result<(), String> {
    let schema = json!({
        "type": "object",
        "properties": { "ok": { "type": "boolean" } },
        "required": ["ok"],
        "additionalProperties": false,
    });
    let question = ("This is a connection test.", schema, "Set ok to true.".to_owned());
    ask(agent, data_folder, question, timeout, true).await.map(drop)
}

async fn ask(
    agent: WakeAgent,
    data_folder: &Path,
    (instructions, schema, input): (&str, Value, String),
    timeout: Duration,
    needs_probe: bool,
) -> Result<String, String> {
    let host = Host::current().map_err(|failure| failure.detail)?;
    let runs = data_folder.join("runs");
    let state = drawbridge_platform::create_private_folder(&runs)
        .and_then(|()| tempfile::TempDir::with_prefix_in("audit-", runs))
        .map_err(|error| format!("It has no folder to work in: {error}."))?;
    let query = ModelQuery {
        agent,
        data_folder: data_folder.to_owned(),
        // This is where the node, when it next starts, looks for a login left behind by a killed
        // audit.
        state: state.path().join("agent"),
        instructions: instructions.to_owned(),
        schema,
        input,
    };
    let timed_out = |_| format!("It did not answer in {} s.", timeout.as_secs());
    let reply = tokio::time::timeout(timeout, super::query_model_on(host, query, needs_probe))
        .await
        .map_err(timed_out)?;
    reply.map_err(|failure| failure.detail)
}
