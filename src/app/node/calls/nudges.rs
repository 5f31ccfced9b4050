//! The calls of the hooks and servers that tell the person's own agent what has arrived.

use std::time::Duration;

use drawbridge_api::nudges::{AwaitNudge, DescribeSession, ReportTurnEvent};
use drawbridge_exchange::Exchange;
use drawbridge_exchange::views::nudges::{Nudge, WaiterCommand};
use drawbridge_model::Problem;
use drawbridge_model::limits::MAX_WAIT;
use tokio::time::{Instant, sleep};

use super::Agent;

/// How often to check for a nudge. One can become due with time alone, so waiting for a change of
/// state is not enough.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Agent {
    pub(super) async fn describe_session(&self, call: DescribeSession) -> Result<(), Problem> {
        let session = self.session;
        let describe = move |exchange: &mut Exchange| {
            exchange.for_agent().describe_session(session, call.conversation, &call.asked);
            Ok(())
        };
        self.node.run(describe).await
    }

    pub(super) async fn report_turn_event(
        &self,
        ReportTurnEvent { conversation, event }: ReportTurnEvent,
    ) -> Result<Option<Nudge>, Problem> {
        if !self.nudges {
            return Ok(None);
        }
        self.node
            .run(move |exchange| Ok(exchange.for_agent().report_turn_event(conversation, event)))
            .await
    }

    pub(super) async fn await_nudge(&self, call: AwaitNudge) -> Result<WaiterCommand, Problem> {
        if !self.nudges {
            return Ok(WaiterCommand::Stop);
        }
        let session = self.session;
        let poll = move |exchange: &mut Exchange| {
            Ok(exchange.for_agent().poll_waiter(session, call.hook.as_ref(), call.since))
        };
        let start = Instant::now();
        loop {
            match self.node.run(poll.clone()).await? {
                WaiterCommand::KeepWaiting if start.elapsed() < MAX_WAIT => {
                    sleep(POLL_INTERVAL).await
                }
                command => return Ok(command),
            }
        }
    }
}
