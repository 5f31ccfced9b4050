//! How long a call about a request waits before it returns.

use std::time::Duration;

use drawbridge_exchange::Exchange;
use drawbridge_exchange::views::RequestView;
use drawbridge_model::{Problem, RequestId, RequestState};

use crate::node::Node;

/// How long a call waits for an online peer's acknowledgement, so that it need not say "queued".
const ACKNOWLEDGEMENT_TIME: Duration = Duration::from_millis(750);

impl Node {
    /// Waits while the request is in the other agent's inbox or being worked on. Any other state is
    /// news for the caller.
    pub(super) async fn wait_after_sending(
        &self,
        id: RequestId,
        wait: Duration,
    ) -> Result<(), Problem> {
        self.wait_for_news(id, wait, |view| {
            view.has_new_note
                || !matches!(view.state, RequestState::Delivered | RequestState::Working)
        })
        .await?;
        self.wait_for_acknowledgement(id).await
    }

    /// Waits for a new note, a question or a change of state. A change to `Working` does not end
    /// the wait, since the caller wants the result.
    pub(super) async fn wait_for_reply(
        &self,
        id: RequestId,
        wait: Duration,
    ) -> Result<(), Problem> {
        let before = self.run(move |exchange| exchange.for_agent().peek(id)).await?.state;
        self.wait_for_news(id, wait, move |view| {
            let needs_the_caller = view.has_new_note || view.state == RequestState::NeedsInput;
            let has_moved_on = view.state != before && view.state != RequestState::Working;
            before.is_final() || needs_the_caller || has_moved_on
        })
        .await
    }

    pub(super) async fn report_once_acknowledged(
        &self,
        id: RequestId,
    ) -> Result<RequestView, Problem> {
        self.wait_for_acknowledgement(id).await?;
        self.report(id, 0).await
    }

    pub(super) async fn report(
        &self,
        id: RequestId,
        offset: usize,
    ) -> Result<RequestView, Problem> {
        self.run(move |exchange| exchange.for_agent().report(id, offset)).await
    }

    async fn wait_for_acknowledgement(&self, id: RequestId) -> Result<(), Problem> {
        self.wait_for_news(id, ACKNOWLEDGEMENT_TIME, |_| true).await
    }

    /// Waits until `is_news` is true of the request, or `wait` is over. A state that the request is
    /// about to leave by itself never counts.
    async fn wait_for_news(
        &self,
        id: RequestId,
        wait: Duration,
        is_news: impl Fn(&RequestView) -> bool + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        let look = move |exchange: &mut Exchange| {
            let view = exchange.for_agent().peek(id)?;
            Ok((!view.is_about_to_advance && is_news(&view)).then_some(()))
        };
        self.until(wait, look).await.map(drop)
    }
}
