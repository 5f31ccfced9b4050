//! The stdio MCP server of a node. It only forwards to the control socket, so it starts without the node.

mod advisor;
mod code_gate;
mod tools;

use drawbridge_model::{Problem, ProblemReport};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

pub use self::code_gate::serve as serve_gate;
use crate::control::{Call, Client};

struct Server {
    client: Client,
    tools: Vec<Tool>,
}

pub async fn serve(client: Client) -> anyhow::Result<()> {
    let tools = if client.is_in_run() { tools::for_a_run() } else { tools::all() };
    let server = Server { client, tools };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl Server {
    async fn forward(
        &self,
        tool: &Tool,
        request: CallToolRequestParams,
    ) -> Result<Value, ProblemReport> {
        let arguments = request.arguments.unwrap_or_default();
        check_names(tool, &arguments)?;
        let call = json!({ "call": request.name, "arguments": arguments });
        let mut call: Call = serde_path_to_error::deserialize(call).map_err(|error| {
            Problem::BadArguments(format!("{error}. Correct it and call {} again.", request.name))
        })?;
        // Only this process knows the agent's working folder.
        if let Call::OfferFile(offer) = &mut call
            && let Ok(path) = std::path::absolute(&offer.path)
            && path.exists()
        {
            offer.path = path.to_string_lossy().into_owned();
        }
        self.client.call(call).await
    }
}

/// A misspelt `peer` or `sources` would otherwise be dropped in silence.
fn check_names(tool: &Tool, arguments: &JsonObject) -> Result<(), Problem> {
    let properties = tool.input_schema.get("properties").and_then(Value::as_object);
    let known: Vec<_> =
        properties.into_iter().flat_map(JsonObject::keys).map(String::as_str).collect();
    let mut given = arguments.keys().map(|name| if name == "wait" { "wait_seconds" } else { name });
    match given.find(|name| !known.contains(name)) {
        Some(name) => Err(Problem::BadArguments(format!(
            "{} has no argument {name:?}. Call it again with these only: {known:?}.",
            tool.name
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
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = named(&self.tools, &request)?;
        // A wait that outlived its caller would mark as read an outcome that nobody sees.
        let result = context.ct.run_until_cancelled(self.forward(tool, request)).await;
        result
            .map(response)
            .ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))
    }
}

fn named<'a>(tools: &'a [Tool], request: &CallToolRequestParams) -> Result<&'a Tool, ErrorData> {
    let tool = tools.iter().find(|tool| tool.name == request.name);
    tool.ok_or_else(|| ErrorData::invalid_params("No such tool. tools/list names them.", None))
}

fn response(result: Result<Value, ProblemReport>) -> CallToolResponse {
    match result {
        Ok(result) => CallToolResult::structured(result).into(),
        Err(report) => CallToolResult::structured_error(json!({ "error": report })).into(),
    }
}
