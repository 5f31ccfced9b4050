//! Repeats a call on the socket, in order to wait for longer than a single call can.

use std::time::Duration;

use drawbridge_api::Call;
use drawbridge_api::tools::{CheckInbox, GetReply};
use drawbridge_model::{ProblemReport, RequestState};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Client;

/// The shortest times between two calls. They keep a call that returns at once, or a node that is
/// restarting, from causing a busy loop.
const PAUSE: Duration = Duration::from_millis(100);
const RESTART_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct WaitLimits {
    pub total: Duration,
    /// The longest time between two results.
    pub interval: Duration,
}

impl Client {
    /// Calls a tool, and then waits until its request has ended or needs a reply. For `check_inbox`,
    /// it waits until there is something in the inbox.
    ///
    /// `should_stop_early` can end the wait sooner. It is given each earlier result, and whether that
    /// result came early because of a change.
    pub async fn call_and_wait(
        &self,
        mut tool: &str,
        mut arguments: Value,
        wait_limits: WaitLimits,
        mut should_stop_early: impl FnMut(&Value, bool) -> bool,
    ) -> Result<Value, ProblemReport> {
        let start = Instant::now();
        let mut latest = None;
        loop {
            let called = Instant::now();
            let wait = wait_limits.total.saturating_sub(start.elapsed()).min(wait_limits.interval);
            arguments["wait_seconds"] = wait.as_secs_f64().into();
            let (result, pause) = match (self.call_tool(tool, &arguments).await, latest) {
                (Ok(result), _) => (result, PAUSE),
                (Err(report), Some(latest)) if is_restarting(&report) => (latest, RESTART_PAUSE),
                (Err(report), _) => return Err(report),
            };
            let is_early = pause == PAUSE && called.elapsed() < wait;
            if is_wait_over(&result)
                || should_stop_early(&result, is_early)
                || start.elapsed() >= wait_limits.total
            {
                return Ok(result);
            }
            if ![CheckInbox::NAME, GetReply::NAME].contains(&tool) {
                (tool, arguments) = (GetReply::NAME, json!({ "id": result["id"] }));
            }
            latest = Some(result);
            sleep(pause.saturating_sub(called.elapsed())).await;
        }
    }
}

/// `None` for a result that is not about one request.
pub fn state_of(result: &Value) -> Option<RequestState> {
    RequestState::deserialize(&result["state"]).ok()
}

/// Whether the request has ended or needs a reply or, for `check_inbox`, the inbox has something.
fn is_wait_over(result: &Value) -> bool {
    match state_of(result) {
        Some(state) => state.is_final() || state == RequestState::NeedsInput,
        None => result["items"] != json!([]) || result["outcomes"] != json!([]),
    }
}

/// Whether the error may only mean that the node is restarting. A request outlives a restart, so
/// the wait does too.
fn is_restarting(report: &ProblemReport) -> bool {
    matches!(&*report.code, "not_running" | "stopped" | "locked")
}
