//! The stdio MCP server of a node. It only forwards to the control socket, so it starts without the node.

mod advisor;
mod code_gate;

use drawbridge_api::Call;
use drawbridge_api::tools::{self, OfferFile, ToolSpec};
use drawbridge_model::{Problem, ProblemReport};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

pub use self::code_gate::serve as serve_gate;
use crate::control::Client;

struct Server {
    client: Client,
    tools: Vec<ToolSpec>,
}

pub async fn serve(client: Client) -> anyhow::Result<()> {
    let tools = if client.is_in_run() { tools::for_run() } else { tools::for_own_agent() };
    let server = Server { client, tools };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl Server {
    async fn forward(
        &self,
        tool: &ToolSpec,
        request: CallToolRequestParams,
    ) -> Result<Value, ProblemReport> {
        let arguments = request.arguments.unwrap_or_default();
        check_names(tool.name, &tool.schema, &arguments)?;
        let mut arguments = Value::Object(arguments);
        (tool.check_arguments)(&arguments).map_err(|cause| {
            Problem::BadArguments(format!("{cause}. Correct it and call {} again.", tool.name))
        })?;
        // Only this process knows the agent's working folder.
        if tool.name == OfferFile::NAME
            && let Some(Ok(path)) = arguments["path"].as_str().map(std::path::absolute)
            && path.exists()
        {
            arguments["path"] = path.to_string_lossy().into();
        }
        Ok(json!(self.client.forward(tool, arguments).await?))
    }
}

fn describe(tool: &ToolSpec) -> Tool {
    let hints = ToolAnnotations::new();
    let hints = if tool.is_read_only { hints.read_only(true) } else { hints.destructive(false) };
    Tool::new(tool.name, tool.description, tool.schema.clone()).annotate(hints)
}

/// A misspelt `peer` or `sources` would otherwise be ignored without a word.
fn check_names(tool: &str, schema: &JsonObject, arguments: &JsonObject) -> Result<(), Problem> {
    let properties = schema.get("properties").and_then(Value::as_object);
    let known: Vec<_> =
        properties.into_iter().flat_map(JsonObject::keys).map(String::as_str).collect();
    let mut given = arguments.keys().map(|name| if name == "wait" { "wait_seconds" } else { name });
    match given.find(|name| !known.contains(name)) {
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
            .with_instructions(match self.client.is_in_run() {
                true => tools::RUN_INSTRUCTIONS,
                false => tools::INSTRUCTIONS,
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool =
            self.tools.iter().find(|tool| tool.name == request.name).ok_or_else(no_such_tool)?;
        // A wait that outlived its caller would mark as read an outcome that nobody sees.
        let result = context.ct.run_until_cancelled(self.forward(tool, request)).await;
        result
            .map(response)
            .ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))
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
