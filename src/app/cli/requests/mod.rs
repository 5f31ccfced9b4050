//! `ask`, `task`, `get`, `send`, `wait`, `inbox`, `reply`, `invite` and `join`. Each makes the same call
//! as the tool for that job, and has an agent's authority and no more.

mod arguments;
mod output;
mod pages;
mod progress;

use std::process::ExitCode;
use std::time::Duration;

pub use arguments::Command;
use arguments::{InviteOptions, RequestOptions, text_or_standard_input};
use drawbridge_api::commands::{ListInvites, WithdrawInvite};
use drawbridge_api::tools::{
    AskPeer, CheckInbox, CreateInvite, GetReply, JoinWithInvite, OfferFile, ReplyToPeer,
    ReplyToTask, RequestFile, RequestTask, Whoami,
};
use drawbridge_api::{Call, Wait};
use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Problem, ProblemReport, RequestState};
use drawbridge_platform::Home;
use progress::ProgressDisplay;
use serde_json::{Value, json};

use super::inert::{print_json, printable_lines};
use crate::control::{Client, WaitLimits, state_of};

/// The exit status for a request that has not ended yet.
const EXIT_OPEN: u8 = 3;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub async fn run(home: Home, command: Command) -> anyhow::Result<ExitCode> {
    let options = command.options();
    let caller = Caller { node: Client::new(home), options };
    caller.run(command).await.or_else(|error| {
        if !options.format.json {
            anyhow::bail!("{}", printable_lines(&format!("{error:#}")));
        }
        let as_report = |error| Problem::BadArguments(format!("{error:#}")).into();
        let report: ProblemReport = error.downcast().unwrap_or_else(as_report);
        print_json(&json!({ "error": report }));
        Ok(ExitCode::FAILURE)
    })
}

struct Caller {
    node: Client,
    options: RequestOptions,
}

impl Caller {
    async fn run(&self, command: Command) -> anyhow::Result<ExitCode> {
        let wait = Wait::default();
        match command {
            Command::Ask { peer, question, details, .. } => {
                let (peer, question) = (Some(peer), text_or_standard_input(question)?);
                let details = details.try_into()?;
                self.request(AskPeer { peer, question, details, ..AskPeer::default() }, MAX_WAIT)
                    .await
            }
            Command::Task { peer, text, base, details, .. } => {
                let (peer, task) = (Some(peer), text_or_standard_input(text)?);
                let details = details.try_into()?;
                self.request(RequestTask { peer, task, base, details, wait }, MAX_WAIT).await
            }
            Command::Get { peer, path, reason, .. } => {
                self.request(
                    RequestFile { peer: Some(peer), path, reason, wait },
                    PROGRESS_INTERVAL,
                )
                .await
            }
            Command::Send { peer, path, note, reply_to, .. } => {
                let (peer, path) = (Some(peer), arguments::full_path(&path)?);
                self.request(
                    OfferFile { peer, path, note, request_id: reply_to },
                    PROGRESS_INTERVAL,
                )
                .await
            }
            Command::Wait { id, .. } => {
                let is_transfer = progress::is_transfer(&self.look_up(&id).await?);
                let interval = if is_transfer { PROGRESS_INTERVAL } else { MAX_WAIT };
                self.request(GetReply { id, offset: None, wait }, interval).await
            }
            Command::Reply { id, text, source, .. } => {
                let answer = text_or_standard_input(text)?;
                let request = self.look_up(&id).await?;
                if request["kind"] == "task" && request["direction"] == "outgoing" {
                    return self.request(ReplyToTask { id, answer, wait }, MAX_WAIT).await;
                }
                self.request(ReplyToPeer { id, answer, sources: Some(source) }, MAX_WAIT).await
            }
            Command::Join { code, .. } => {
                self.request(JoinWithInvite { code: text_or_standard_input(code)? }, MAX_WAIT).await
            }
            Command::Inbox { .. } => self.inbox().await,
            Command::Invite { invite, .. } => self.invite(invite).await,
        }
    }

    /// Makes a call about one request, waits for that request, and prints its state.
    async fn request<C: Call>(&self, call: C, interval: Duration) -> anyhow::Result<ExitCode> {
        let mut display = ProgressDisplay::default();
        let wait_limits = WaitLimits { total: self.options.wait, interval };
        let waiting = self.node.call_and_wait(C::NAME, json!(call), wait_limits, |result, _| {
            if !self.options.wait.is_zero() {
                display.show(result);
            }
            false
        });
        let mut result = waiting.await?;
        drop(display);
        pages::complete(&self.node, GetReply::NAME, &mut result).await?;
        self.print(&result, output::print_request);
        Ok(match state_of(&result) {
            Some(RequestState::Done) if !self.is_withheld(&result).await? => ExitCode::SUCCESS,
            Some(state) if state.is_final() && state != RequestState::Done => ExitCode::FAILURE,
            _ => ExitCode::from(EXIT_OPEN),
        })
    }

    async fn invite(
        &self,
        InviteOptions { team, list, withdraw }: InviteOptions,
    ) -> anyhow::Result<ExitCode> {
        match withdraw {
            Some(id) => self
                .print(&json!(self.node.call(WithdrawInvite { id }).await?), output::print_message),
            None if list => {
                self.print(&json!(self.node.call(ListInvites).await?), output::print_invites)
            }
            None => self.print(
                &self.node.call_tool(CreateInvite::NAME, &json!(CreateInvite { team })).await?,
                output::print_invite,
            ),
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn inbox(&self) -> anyhow::Result<ExitCode> {
        let wait_limits = WaitLimits { total: self.options.wait, interval: MAX_WAIT };
        let waiting =
            self.node.call_and_wait(CheckInbox::NAME, json!({}), wait_limits, |_, _| false);
        let inbox = pages::whole_inbox(&self.node, waiting.await?).await?;
        self.print(&inbox, output::print_inbox);
        Ok(ExitCode::SUCCESS)
    }

    async fn look_up(&self, id: &str) -> Result<Value, ProblemReport> {
        self.node.call_tool(GetReply::NAME, &json!({ "id": id })).await
    }

    /// Whether a finished request lacks its result because the node is paused.
    async fn is_withheld(&self, result: &Value) -> Result<bool, ProblemReport> {
        let lacks_reply = result["direction"] == "outgoing"
            && result["kind"] != "offer"
            && result[output::FROM_PEER].is_null()
            && result["path"].is_null();
        Ok(lacks_reply && self.node.call(Whoami {}).await?.status.paused)
    }

    fn print(&self, result: &Value, for_people: fn(&Value)) {
        if self.options.format.json { print_json(result) } else { for_people(result) }
    }
}
