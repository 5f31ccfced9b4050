//! The server of `guard mcp`: the code gate, for an agent that asks. It needs no node, and no tool
//! writes a project's file.

use std::path::Path;

use drawbridge_api::tools::plain_schema;
use drawbridge_guard::GuardFolder;
use drawbridge_model::Problem;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::advisor::{Advisor, Change, Subject};
use super::{check_names, no_such_tool, response};

struct Server {
    advisor: Advisor,
    tools: Vec<Tool>,
}

const INSTRUCTIONS: &str = "Checks code for secrets, syntax errors, classic security faults and \
    what the installed linters find. Call validate_edit before you write a file, and fix what it \
    blocks. Only your person can suppress a finding.";

pub async fn serve(folder: GuardFolder) -> anyhow::Result<()> {
    let tools = vec![
        read_only_tool::<Change>(
            "precheck_change",
            "Quick advice on a file's new content, from the built-in engines. It never blocks: \
             would_block says whether writing it would be refused. It writes nothing.",
        ),
        read_only_tool::<Change>(
            "validate_edit",
            "Judges a file's new content with every engine, in up to 5 seconds, or longer if the \
             critic is on. Only what differs from the file on disk counts. With the verdict block, \
             follow each finding's remediation and call it again before you write. It writes \
             nothing.",
        ),
        read_only_tool::<Subject>(
            "explain_risk",
            "Explains one finding by its finding_id, or judges all of a file as it is on disk: \
             what is wrong, why it blocks or warns, and how to fix it.",
        ),
    ];
    let cwd = drawbridge_platform::resolve(Path::new("."));
    let server = Server { advisor: Advisor::new(folder, cwd), tools };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

pub(super) fn read_only_tool<Arguments: JsonSchema + 'static>(
    name: &'static str,
    description: &'static str,
) -> Tool {
    Tool::new(name, description, plain_schema::<Arguments>())
        .annotate(ToolAnnotations::new().read_only(true))
}

fn call(advisor: &Advisor, tool: &Tool, request: CallToolRequestParams) -> Result<Value, Problem> {
    let mut arguments = request.arguments.unwrap_or_default();
    check_names(&tool.name, &tool.input_schema, &mut arguments)?;
    let answer = match &*tool.name {
        "precheck_change" => advisor.precheck(parse(arguments.into())?),
        "validate_edit" => advisor.validate(parse(arguments.into())?),
        _ => advisor.explain(parse(arguments.into())?),
    };
    answer.map_err(|cause| Problem::BadArguments(format!("{cause:#}")))
}

pub(super) fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| Problem::BadArguments(format!("{error}. Correct it and call again.")))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("drawbridge-guard", crate::update::version()))
            .with_instructions(INSTRUCTIONS)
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
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool =
            self.tools.iter().find(|tool| tool.name == request.name).ok_or_else(no_such_tool)?;
        let (advisor, tool) = (self.advisor.clone(), tool.clone());
        let result = tokio::task::spawn_blocking(move || call(&advisor, &tool, request)).await;
        let result = result.map_err(|_| ErrorData::internal_error("The gate crashed.", None))?;
        Ok(response(result.map_err(Into::into)))
    }
}
