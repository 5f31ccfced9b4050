//! The stdio MCP server of a node. It only forwards to the control socket, so it starts without the node.

mod advisor;
mod code_gate;
mod conversation;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use drawbridge_api::Call;
use drawbridge_api::tools::{self, OfferFile, ToolSpec};
use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Problem, ProblemReport, RequestState};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

pub use self::code_gate::serve as serve_gate;
use self::conversation::Conversation;
pub use self::conversation::describe as describe_conversation;
pub use self::workspace::{Options as WorkspaceOptions, serve as serve_workspace};
use crate::control::{Client, WaitLimits, state_of};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

struct Server {
    conversation: Arc<Conversation>,
    tools: Vec<ToolSpec>,
}

pub async fn serve(client: Client) -> anyhow::Result<()> {
    let tools = if client.is_in_run() { tools::for_run() } else { tools::for_own_agent() };
    let server = Server { conversation: Conversation::new(client), tools };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl Server {
    async fn forward(
        &self,
        tool: &ToolSpec,
        request: CallToolRequestParams,
    ) -> Result<Value, ProblemReport> {
        let mut arguments = checked_arguments(tool, request.arguments.unwrap_or_default())?;
        resolve_paths(tool, &mut arguments);
        self.conversation.connect().await?;

        let client = self.conversation.agent_client().and_then(|client| client.mcp_client.as_ref());
        let longest = client.map_or(MAX_WAIT, |client| client.longest_wait);
        let asked = arguments["wait_seconds"].as_f64().unwrap_or(0.0);
        let total = Duration::from_secs_f64(asked.clamp(0.0, longest.as_secs_f64()));
        let node = &self.conversation.node;
        let mut result = if total > MAX_WAIT {
            let wait_limits = WaitLimits { total, interval: MAX_WAIT };
            node.call_and_wait(tool.name, arguments, wait_limits, is_news_for_person).await?
        } else {
            node.call_tool(tool.name, &arguments).await?
        };
        if asked > longest.as_secs_f64() {
            result["wait_seconds_cut_to"] = longest.as_secs().into();
        }
        self.conversation.remember(&result).await;
        Ok(result)
    }
}

fn checked_arguments(tool: &ToolSpec, mut arguments: JsonObject) -> Result<Value, Problem> {
    if let Some(wait) = arguments.remove("wait") {
        arguments.entry("wait_seconds").or_insert(wait);
    }
    check_names(tool.name, &tool.schema, &mut arguments)?;
    let arguments = Value::Object(arguments);
    (tool.check_arguments)(&arguments).map_err(|cause| {
        Problem::BadArguments(format!("{cause}. Correct it and call {} again.", tool.name))
    })?;
    Ok(arguments)
}

/// Makes the paths in the arguments absolute, because only this process knows the agent's working
/// folder.
fn resolve_paths(tool: &ToolSpec, arguments: &mut Value) {
    let name = if tool.name == OfferFile::NAME { "path" } else { "attachments" };
    let paths = match arguments.get_mut(name) {
        Some(Value::Array(paths)) => paths.as_mut_slice(),
        Some(path) => std::slice::from_mut(path),
        None => return,
    };
    for typed in paths {
        if let Some(Ok(path)) = typed.as_str().map(std::path::absolute)
            && path.exists()
        {
            *typed = path.to_string_lossy().into();
        }
    }
}

/// Whether a long wait should end early, because the person must now approve or the peer has turned
/// out to be offline.
fn is_news_for_person(result: &Value, has_changed: bool) -> bool {
    has_changed
        && matches!(state_of(result), Some(RequestState::WaitingForYou | RequestState::Queued))
}

/// Reports progress, because some clients give up on a call that stays silent. This never returns.
async fn report_progress(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let start = tokio::time::Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let seconds = start.elapsed().as_secs_f64().floor();
        let progress = ProgressNotificationParam::new(token.clone(), seconds);
        context.peer.notify_progress(progress.with_message("Waiting for the peer")).await.ok();
    }
}

fn describe(tool: &ToolSpec) -> Tool {
    let hints = ToolAnnotations::new();
    let hints = if tool.is_read_only { hints.read_only(true) } else { hints.destructive(false) };
    Tool::new(tool.name, tool.description, tool.schema.clone()).annotate(hints)
}

/// Refuses unknown arguments. A misspelt `peer` or `sources` would otherwise be ignored silently.
fn check_names(tool: &str, schema: &JsonObject, arguments: &mut JsonObject) -> Result<(), Problem> {
    // Gemini CLI adds this to every call.
    arguments.remove("wait_for_previous");
    let properties = schema.get("properties").and_then(Value::as_object);
    let known: Vec<_> =
        properties.into_iter().flat_map(JsonObject::keys).map(String::as_str).collect();
    match arguments.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Problem::BadArguments(format!(
            "{tool} has no argument {name:?}. Call it again with these only: {known:?}."
        ))),
        None => Ok(()),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("drawbridge", crate::update::version()))
            .with_instructions(match self.conversation.node.is_in_run() {
                true => tools::RUN_INSTRUCTIONS,
                false => tools::INSTRUCTIONS,
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.conversation.observe(&context).await;
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool =
            self.tools.iter().find(|tool| tool.name == request.name).ok_or_else(no_such_tool)?;
        self.conversation.observe(&context).await;
        // A wait that outlived its caller would mark as read an outcome that nobody sees.
        let reporting = context.ct.run_until_cancelled(report_progress(&context));
        tokio::select! {
            result = self.forward(tool, request) => Ok(response(result)),
            _ = reporting => Err(ErrorData::internal_error("The call was cancelled.", None)),
        }
    }
}

fn no_such_tool() -> ErrorData {
    ErrorData::invalid_params("No such tool. tools/list names them.", None)
}

fn response(result: Result<Value, ProblemReport>) -> CallToolResponse {
    match result {
        Ok(result) => CallToolResult::structured(result).into(),
        Err(report) => CallToolResult::structured_error(json!({ "error": report })).into(),
    }
}
