//! The MCP server of the [workspace tools](drawbridge_clients::wake::workspace).
//!
//! The server checks no permissions itself. It runs in a sandbox that has only what the run may
//! use, and the guard has judged each call through the client's hook.

mod commands;
mod files;

use std::path::PathBuf;

use clap::Args;
use drawbridge_api::tools::plain_schema;
use drawbridge_clients::wake::workspace::{
    EDIT_FILE, LIST_FILES, READ_FILE, RUN_COMMAND, SEARCH_FILES, SERVER_NAME, WRITE_FILE,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::Mutex;

use super::code_gate::{parse, read_only_tool};
use super::{check_names, no_such_tool};

#[derive(Args)]
pub struct Options {
    /// Offer the tools that change files
    #[arg(long)]
    writes: bool,
    /// Offer the tool that runs commands
    #[arg(long)]
    commands: bool,
    /// Only pass standard input and output to the server at this socket
    #[arg(long, value_name = "SOCKET")]
    connect: Option<PathBuf>,
}

struct Server {
    tools: Vec<Tool>,
    /// Makes calls run one at a time. Clients send a model's calls at the same time, but the model
    /// means them to run in order.
    call_lock: Mutex<()>,
}

/// The size limits of a tool's result. Clients cut a longer one short, and save the rest where the
/// model cannot read it.
const MAX_RESULT_BYTES: usize = 30_000;
const MAX_RESULT_LINES: usize = 1500;

pub async fn serve(Options { writes, commands, connect }: Options) -> anyhow::Result<()> {
    if let Some(socket) = connect {
        return forward_to(socket).await;
    }
    let mut tools = vec![
        read_only_tool::<files::Read>(READ_FILE, "Reads a text file, with line numbers."),
        read_only_tool::<files::List>(
            LIST_FILES,
            "Lists a folder. With a glob, finds files at any depth, except those that git ignores.",
        ),
        read_only_tool::<files::Search>(
            SEARCH_FILES,
            "Finds the lines that match a regular expression, except in files that git ignores.",
        ),
    ];
    if writes {
        let write = "Creates or overwrites a file, and creates the folders above it.";
        let edit = "Replaces text in a file. The old text must match exactly, and only once.";
        tools.push(Tool::new(WRITE_FILE, write, plain_schema::<files::Write>()));
        tools.push(Tool::new(EDIT_FILE, edit, plain_schema::<files::Edit>()));
    }
    if commands {
        let run = "Runs a bash command, each time from the working folder and with no input. A program \
                   that it starts with & keeps running.";
        tools.push(Tool::new(RUN_COMMAND, run, plain_schema::<commands::Run>()));
    }
    Server { tools, call_lock: Mutex::default() }
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await?;
    Ok(())
}

#[cfg(unix)]
async fn forward_to(socket: PathBuf) -> anyhow::Result<()> {
    // A socket's path has a short limit, so the socket is opened by a path relative to its folder.
    socket.parent().map(std::env::set_current_dir).transpose()?;
    let mut server =
        tokio::net::UnixStream::connect(socket.file_name().unwrap_or_default()).await?;
    let (mut from_server, mut to_server) = server.split();
    let (mut stdin, mut stdout) = rmcp::transport::stdio();
    tokio::select! {
        ended = tokio::io::copy(&mut stdin, &mut to_server) => ended?,
        ended = tokio::io::copy(&mut from_server, &mut stdout) => ended?,
    };
    Ok(())
}

#[cfg(not(unix))]
async fn forward_to(_socket: PathBuf) -> anyhow::Result<()> {
    anyhow::bail!("This system has no sandbox for these tools.")
}

async fn call(tool: &Tool, request: CallToolRequestParams) -> anyhow::Result<String> {
    let mut arguments = request.arguments.unwrap_or_default();
    // This also makes sure that the guard has judged the arguments that are used.
    check_names(&tool.name, &tool.input_schema, &mut arguments)?;
    let arguments = arguments.into();
    match &*tool.name {
        READ_FILE => files::read(parse(arguments)?),
        LIST_FILES => files::list(parse(arguments)?),
        SEARCH_FILES => files::search(parse(arguments)?),
        WRITE_FILE => files::write(parse(arguments)?),
        EDIT_FILE => files::edit(parse(arguments)?),
        _ => commands::run(parse(arguments)?).await,
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER_NAME, crate::update::version()))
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
        let _one_at_a_time = self.call_lock.lock().await;
        Ok(match call(tool, request).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]).into()
            }
        })
    }
}
