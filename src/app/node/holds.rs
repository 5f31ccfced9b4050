//! Waits for the person's decision on a held action.

use std::time::Duration;

use drawbridge_exchange::Exchange;
use drawbridge_guard::{GuardFolder, HeldAction, HoldOutcome};
use drawbridge_model::limits::MAX_HOLD;
use drawbridge_model::{Problem, RequestId};

use super::Node;
use super::blocking::blocking;

/// Runs an event on the exchange when it is dropped, as when the caller hangs up.
pub(super) struct DropEvent<'a>(&'a Node, Option<Event>);

type Event = Box<dyn FnOnce(&mut Exchange) + Send + Sync>;

impl Node {
    /// Raises a card for the action, and waits for the decision. `request` is what the agent was
    /// woken for, if it was. Dropping the future withdraws the card.
    pub(super) async fn hold(
        &self,
        held: HeldAction,
        request: Option<RequestId>,
    ) -> Result<HoldOutcome, Problem> {
        let id = RequestId::random();
        let _withdrawal = self.on_drop(move |exchange| exchange.abandon_hold(id));
        if !self.run(move |exchange| exchange.hold_action(id, held, request)).await? {
            return Ok(HoldOutcome::NoCard);
        }
        // The card expires sooner, unless the clock is set back.
        let longest = MAX_HOLD + Duration::from_secs(5);
        let outcome =
            self.until(longest, move |exchange| Ok(exchange.take_hold_outcome(id))).await?;
        let (outcome, exceptions) = outcome.unwrap_or((HoldOutcome::Expired, Vec::new()));
        for exception in exceptions {
            let folder = GuardFolder::of(&self.0.home);
            if let Err(cause) = blocking(move || folder.set_exception(exception, true)).await {
                tracing::warn!("Cannot save the guard's exception: {cause:#}");
            }
        }
        Ok(outcome)
    }

    pub(super) fn on_drop(
        &self,
        event: impl FnOnce(&mut Exchange) + Send + Sync + 'static,
    ) -> DropEvent<'_> {
        DropEvent(self, Some(Box::new(event)))
    }
}

impl DropEvent<'_> {
    pub fn cancel(mut self) {
        self.1 = None;
    }
}

impl Drop for DropEvent<'_> {
    fn drop(&mut self) {
        if let Some(event) = self.1.take() {
            self.0.send_to_engine(|engine| event(&mut engine.exchange));
        }
    }
}
