//! All that a woken agent can do. Every call is about the one request that it was woken for.

use std::path::Path;
use std::sync::Arc;

use drawbridge_exchange::{Completion, Inbox, RequestView, Speaker};
use drawbridge_files::Reachable;
use drawbridge_model::{Problem, RequestId, RunId, Sources, Text};
use futures_util::future::BoxFuture;

use super::run_guard::RunGuard;
use super::work::blocking;
use super::{Agent, Node};

/// Listens at a run's socket, and serves it until dropped. The front door supplies this.
pub type ServeRun = fn(&Path, RunAgent) -> anyhow::Result<BoxFuture<'static, ()>>;

#[derive(Clone)]
pub struct RunAgent {
    node: Node,
    request: RequestId,
    run: RunId,
    reach: Arc<Reachable>,
    pub guard: Arc<RunGuard>,
}

impl RunAgent {
    pub(super) fn new(node: &Node, reach: Reachable, guard: Arc<RunGuard>) -> Self {
        let (request, run) = guard.run;
        Self { node: node.clone(), request, run, reach: reach.into(), guard }
    }

    pub async fn check_inbox(&self, offset: usize) -> Result<Inbox, Problem> {
        let (id, run) = (self.request, self.run);
        self.node.run(move |exchange| Ok(exchange.read_item_of_run(id, run, offset))).await
    }

    pub async fn reply(
        &self,
        id: RequestId,
        answer: Text,
        sources: Sources,
    ) -> Result<RequestView, Problem> {
        self.agent().reply_as(self.own(id)?, answer, sources).await
    }

    pub async fn update_task(
        &self,
        id: RequestId,
        note: Text,
    ) -> Result<(RequestView, bool), Problem> {
        self.agent().update_task_as(self.own(id)?, note).await
    }

    pub async fn complete_task(
        &self,
        id: RequestId,
        completion: Completion,
        summary: Text,
    ) -> Result<RequestView, Problem> {
        self.agent().complete_task_as(self.own(id)?, completion, summary).await
    }

    /// It goes to the request's asker. Any other name is refused, whether it is paired or not.
    pub async fn offer_file(
        &self,
        peer: Option<String>,
        path: String,
        note: Option<Text>,
        request: Option<RequestId>,
    ) -> Result<RequestView, Problem> {
        let (own, reach) = (self.own(request.unwrap_or(self.request))?, self.reach.clone());
        let source = blocking(move || reach.locate(&path)).await.ok_or(Problem::OutOfReach)?;
        let offer = self.node.run(move |it| it.offer_in_run(own, peer.as_deref(), source, note));
        self.agent().acknowledged(offer.await?).await
    }

    fn own(&self, id: RequestId) -> Result<(Speaker, RequestId), Problem> {
        (id == self.request).then_some((Speaker::Run(self.run), id)).ok_or(Problem::OutsideRun)
    }

    fn agent(&self) -> Agent {
        self.node.agent()
    }
}
