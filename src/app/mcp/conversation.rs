//! Keeps the node informed about the conversation that this server serves, and starts turns in it if
//! the client has a command for that.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use drawbridge_api::nudges::{self, AwaitNudge, DescribeSession};
use drawbridge_clients::AgentClient;
use drawbridge_clients::nudge::TurnArguments;
use drawbridge_exchange::requests::SessionId;
use drawbridge_exchange::views::nudges::{ConversationInfo, WaiterCommand};
use drawbridge_model::{ProblemReport, RequestId, Timestamp};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::control::{Client, state_of};

const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);
const TURN_COMMAND_TIME: Duration = Duration::from_secs(60);
const MAX_REMEMBERED_REQUESTS: usize = 200;

pub struct Conversation {
    pub node: Client,
    /// The client that started this server, as the first MCP request names it. An inner `None`
    /// stands for a client that Drawbridge does not know.
    agent_client: OnceLock<Option<&'static AgentClient>>,
    description: Mutex<Description>,
}

#[derive(Default)]
struct Description {
    call: DescribeSession,
    /// The session to which the current description has been sent.
    sent_to: Option<SessionId>,
}

impl Conversation {
    pub fn new(node: Client) -> Arc<Self> {
        Arc::new(Self { node, agent_client: OnceLock::new(), description: Mutex::default() })
    }

    pub fn agent_client(&self) -> Option<&'static AgentClient> {
        *self.agent_client.get()?
    }

    /// Records what an MCP request says about the client and the conversation.
    pub async fn observe(self: &Arc<Self>, context: &RequestContext<RoleServer>) {
        if self.node.is_in_run() {
            return;
        }
        let mut description = self.description.lock().await;
        if self.agent_client.get().is_none() {
            let name = context.client_info().map(|info| info.name).unwrap_or_default();
            let client = drawbridge_clients::find_by_mcp_name(&name);
            self.agent_client.get_or_init(|| client);
            let folder = std::env::current_dir().unwrap_or_default();
            description.call.conversation = describe(client, &folder, parent_process());
            tokio::spawn(self.clone().stay_connected());
        }
        let nudging = self.agent_client().and_then(|client| client.nudging);
        if let Some(origin) = nudging.and_then(|nudging| nudging.origin_of_call(&context.meta)) {
            let known = &description.call.conversation;
            let names = vec![origin.conversation];
            let told = ConversationInfo { names, is_headless: origin.is_headless, ..known.clone() };
            if told != *known {
                description.call.conversation = told;
                description.sent_to = None;
            }
        }
    }

    /// Opens a session if there is none, and sends the description if that session lacks it.
    pub async fn connect(&self) -> Result<(), ProblemReport> {
        let session = self.node.session().await?;
        let mut description = self.description.lock().await;
        if description.sent_to != session {
            self.node.call_in_session(description.call.clone()).await?;
            description.sent_to = session;
        }
        Ok(())
    }

    /// Remembers an open request, to claim its outcome again after the node has restarted.
    pub async fn remember(&self, result: &Value) {
        let Ok(id) = RequestId::deserialize(&result["id"]) else { return };
        let asked = &mut self.description.lock().await.call.asked;
        asked.retain(|earlier| *earlier != id);
        if state_of(result).is_some_and(|state| !state.is_final()) {
            asked.insert(0, id);
            asked.truncate(MAX_REMEMBERED_REQUESTS);
        }
    }

    async fn stay_connected(self: Arc<Self>) {
        let turn_command = self.agent_client().and_then(|client| {
            let arguments = client.nudging?.turn_arguments()?;
            Some((which::which_global(client.program?).ok()?, arguments))
        });
        let call = AwaitNudge { hook: None, since: Timestamp::now() };
        loop {
            if let (Ok(()), Some((program, arguments))) = (self.connect().await, &turn_command) {
                match self.node.call_in_session(call.clone()).await {
                    Ok(WaiterCommand::StartTurn { conversation, nudge }) => {
                        let message = nudges::sentence(nudge, false);
                        start_turn(program, *arguments, &conversation, &message).await;
                        continue;
                    }
                    Ok(WaiterCommand::KeepWaiting) => continue,
                    _ => {}
                }
            }
            sleep(RECONNECT_INTERVAL).await;
        }
    }
}

/// A conversation, as far as the environment of its server or its hook shows it.
pub fn describe(
    client: Option<&AgentClient>,
    folder: &Path,
    process: Option<u32>,
) -> ConversationInfo {
    let nudging = client.and_then(|client| client.nudging);
    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let mut names = nudging.map(|nudging| nudging.names_in_environment()).unwrap_or_default();
    let process = process.filter(|_| nudging.is_some_and(|nudging| nudging.is_named_by_process()));
    names.extend(process.map(|process| format!("{process} {}", folder.display())));
    ConversationInfo {
        client: client.map(|client| client.id.to_owned()).unwrap_or_default(),
        names,
        // A path that is not Unicode cannot be sent as JSON.
        folder: folder.to_string_lossy().into_owned().into(),
        is_headless: false,
    }
}

fn parent_process() -> Option<u32> {
    #[cfg(unix)]
    return Some(std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    return None;
}

/// Runs the client's command that starts a turn with `message`. If this fails, the agent still gets
/// the nudge at the next prompt.
async fn start_turn(program: &Path, arguments: TurnArguments, conversation: &str, message: &str) {
    let mut command = Command::new(program);
    // Standard input and output carry the MCP connection.
    command.args(arguments(conversation, message)).stdin(Stdio::null()).stdout(Stdio::null());
    let status = timeout(TURN_COMMAND_TIME, command.kill_on_drop(true).status()).await;
    if !matches!(status, Ok(Ok(status)) if status.success()) {
        tracing::warn!("{} could not start a turn: {status:?}", program.display());
    }
}
