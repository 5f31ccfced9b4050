//! `nudge`: the hook that tells the person's own agent what has arrived. It must never get in the way,
//! so on any failure it says nothing.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use drawbridge_api::nudges::{self, AwaitNudge, ReportTurnEvent};
use drawbridge_clients::AgentClient;
use drawbridge_clients::nudge::{EXIT_START_TURN, NudgePayload, Nudging};
use drawbridge_exchange::views::nudges::{ConversationInfo, TurnEvent, WaiterCommand};
use drawbridge_model::Timestamp;
use drawbridge_platform::Home;
use tokio::time::{Instant, sleep, timeout};

use super::client_config::client_parser;
use super::{block_on, say};
use crate::control::Client;
use crate::mcp::describe_conversation;

const MAX_PAYLOAD_BYTES: u64 = 64 * 1024 * 1024;
/// The time limit for reporting a turn event, since a suspended node accepts connections but never
/// answers.
const REPORT_TIME: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// How long `nudge --wait` goes on while it cannot reach the node. It must give up at some point,
/// because only the node can tell it that a newer hook process has replaced it.
const WAIT_FOR_NODE: Duration = Duration::from_secs(10 * 60);
/// How long `nudge --wait` goes on while no MCP server has told the node about its conversation.
const WAIT_FOR_SERVER: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Options {
    /// The agent client that calls the hook
    #[arg(long, value_parser = client_parser())]
    agent: &'static AgentClient,
    /// Wait until there is a reason to start a turn
    #[arg(long)]
    wait: bool,
    /// The id of the agent client's process
    #[arg(long, hide = true)]
    process: Option<u32>,
    /// The socket of a woken agent's run, which is never nudged
    #[arg(long, env = "DRAWBRIDGE_RUN", value_name = "SOCKET")]
    run: Option<PathBuf>,
}

pub fn run(home: anyhow::Result<Home>, options: Options) -> ExitCode {
    block_on(respond(home, options)).unwrap_or(ExitCode::SUCCESS)
}

async fn respond(home: anyhow::Result<Home>, options: Options) -> anyhow::Result<ExitCode> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes)?;
    let payload: NudgePayload = serde_json::from_slice(&bytes)?;
    let is_own_conversation = options.run.is_none() && payload.agent_id.is_none();
    let nudging = options.agent.nudging.filter(|nudging| nudging.is_attended());
    let Some(nudging) = nudging.filter(|_| is_own_conversation) else {
        return Ok(ExitCode::SUCCESS);
    };
    let node = Client::new(home?);
    let mut conversation =
        describe_conversation(Some(options.agent), Path::new(&payload.cwd), options.process);
    conversation.names.insert(0, payload.session_id.clone());
    if options.wait {
        return Ok(wait(&node, conversation).await);
    }
    let event = event_of(&payload, nudging);
    let report = node.call(ReportTurnEvent { conversation, event });
    if let Some(nudge) = timeout(REPORT_TIME, report).await?? {
        say!("{}", payload.with_context(&nudges::sentence(nudge, event == TurnEvent::Prompt)));
    }
    Ok(ExitCode::SUCCESS)
}

/// Classifies a hook's payload. Clients also report a prompt when a nudge starts a turn, but only
/// one that the person typed counts as a prompt here.
fn event_of(payload: &NudgePayload, nudging: &dyn Nudging) -> TurnEvent {
    let is_typed =
        |prompt: &str| !prompt.starts_with(nudges::OPENING) && !nudging.is_automatic_prompt(prompt);
    match payload.prompt.as_deref() {
        _ if payload.ends_turn() => TurnEvent::End,
        Some(prompt) if is_typed(prompt) => TurnEvent::Prompt,
        _ => TurnEvent::Step,
    }
}

async fn wait(node: &Client, conversation: ConversationInfo) -> ExitCode {
    let call = AwaitNudge { hook: Some(conversation), since: Timestamp::now() };
    let mut node_seen = Instant::now();
    let mut server_missing_since = None;
    loop {
        match node.call(call.clone()).await {
            Ok(WaiterCommand::StartTurn { nudge, .. }) => {
                writeln!(std::io::stderr(), "{}", nudges::sentence(nudge, false)).ok();
                return ExitCode::from(EXIT_START_TURN);
            }
            Ok(WaiterCommand::KeepWaiting) => {
                (node_seen, server_missing_since) = (Instant::now(), None);
            }
            Ok(WaiterCommand::NoConversation)
                if server_missing_since.get_or_insert_with(Instant::now).elapsed()
                    < WAIT_FOR_SERVER =>
            {
                // The hook usually starts a moment before the server does.
                sleep(RETRY_INTERVAL / 10).await;
            }
            Err(_) if node_seen.elapsed() < WAIT_FOR_NODE => sleep(RETRY_INTERVAL).await,
            _ => return ExitCode::SUCCESS,
        }
    }
}
