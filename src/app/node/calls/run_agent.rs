//! All that a woken agent can do. Every call is about the one request that it was woken for.

use std::path::Path;
use std::sync::Arc;

use drawbridge_api::commands::{Guard, Proof};
use drawbridge_api::results::{DecisionList, NoteResult, RunResult};
use drawbridge_api::tools::{
    CheckInbox, CompleteTask, OfferFile, ReplyToPeer, RunTool, SearchMyBrain, UpdateTask,
};
use drawbridge_api::{Call, optional_id, optional_text, parse_id};
use drawbridge_exchange::requests::{files, question, task};
use drawbridge_exchange::runs::Speaker;
use drawbridge_exchange::views::Inbox;
use drawbridge_exchange::{Exchange, Transaction, brain};
use drawbridge_files::Reachable;
use drawbridge_model::{Problem, RequestId, RunId, Text};
use futures_util::future::BoxFuture;

use super::{EncodedResult, IncomingCall};
use crate::node::Node;
use crate::node::blocking::blocking;
use crate::node::run_guard::RunGuard;

/// Listens at a run's socket, and serves it until the future is dropped. The control module supplies it.
pub type ServeRun = fn(&Path, RunAgent) -> anyhow::Result<BoxFuture<'static, ()>>;

/// A handle to the node with the authority of one run.
#[derive(Clone)]
pub struct RunAgent {
    node: Node,
    request: RequestId,
    run: RunId,
    reachable: Arc<Reachable>,
    guard: Arc<RunGuard>,
}

impl RunAgent {
    pub(in crate::node) fn new(
        node: &Node,
        request: RequestId,
        run: RunId,
        reachable: Reachable,
        guard: Arc<RunGuard>,
    ) -> Self {
        Self { node: node.clone(), request, run, reachable: reachable.into(), guard }
    }

    pub async fn dispatch(&self, call: IncomingCall) -> Result<EncodedResult, Problem> {
        if call.name != Guard::NAME {
            self.node.refresh_known_secrets().await;
        }
        match call.name.as_str() {
            CheckInbox::NAME => call.handle_in_run(|call| self.check_inbox(call)).await,
            ReplyToPeer::NAME => call.handle_in_run(|call| self.reply_to_peer(call)).await,
            UpdateTask::NAME => call.handle_in_run(|call| self.update_task(call)).await,
            CompleteTask::NAME => call.handle_in_run(|call| self.complete_task(call)).await,
            OfferFile::NAME => call.handle_in_run(|call| self.offer_file(call)).await,
            SearchMyBrain::NAME => call.handle_in_run(|call| self.search_brain(call)).await,
            Guard::NAME => call.handle(|Guard(event)| self.guard.handle(event)).await,
            Proof::NAME => {
                let Proof(claim) = call.parse()?;
                self.guard.record_claim(claim);
                Ok(EncodedResult::of::<Proof>(&()))
            }
            _ => Err(Problem::OutsideRun),
        }
    }

    async fn check_inbox(&self, call: CheckInbox) -> Result<Inbox, Problem> {
        let Self { request, run, .. } = *self;
        let offset = call.offset.unwrap_or(0) as usize;
        self.node
            .run(move |exchange| Ok(exchange.for_agent().read_item_of_run(run, request, offset)))
            .await
    }

    async fn reply_to_peer(&self, call: ReplyToPeer) -> Result<RunResult, Problem> {
        let id = self.own_request(parse_id(&call.id)?)?;
        let answer = self.node.checked_answer(id, call.answer, call.sources).await?;
        self.transact(move |tx, speaker| question::reply(tx, speaker, id, answer)).await?;
        Ok(self.node.report_once_acknowledged(id).await?.into())
    }

    async fn update_task(&self, call: UpdateTask) -> Result<NoteResult, Problem> {
        let id = self.own_request(parse_id(&call.id)?)?;
        self.node.add_task_note(Some(self.run), id, call.note.try_into()?).await
    }

    async fn complete_task(&self, call: CompleteTask) -> Result<RunResult, Problem> {
        let summary = call.summary.try_into()?;
        let id = self.own_request(parse_id(&call.id)?)?;
        self.transact(move |tx, speaker| task::complete(tx, speaker, id, call.status, summary))
            .await?;
        // There is no acknowledgement to wait for, since the result leaves only once the run has ended.
        Ok(self.node.report(id, 0).await?.into())
    }

    /// The file goes to the request's asker. Any other name is refused, whether or not it is paired.
    async fn offer_file(&self, call: OfferFile) -> Result<RunResult, Problem> {
        let note = optional_text(call.note)?;
        let id = self.own_request(optional_id(call.request_id)?.unwrap_or(self.request))?;
        let reachable = self.reachable.clone();
        let source =
            blocking(move || reachable.locate(&call.path)).await.ok_or(Problem::OutOfReach)?;
        let offer = self.transact(move |tx, speaker| {
            files::offer_from_run(tx, speaker, id, call.peer.as_deref(), source, note)
        });
        Ok(self.node.report_once_acknowledged(offer.await?).await?.into())
    }

    async fn search_brain(&self, call: SearchMyBrain) -> Result<DecisionList, Problem> {
        let id = self.request;
        Ok(self
            .transact(move |tx, speaker| brain::page_for_run(tx, speaker, id, &call.query))
            .await?
            .into())
    }

    /// Refuses any id but that of the request that the agent was woken for.
    fn own_request(&self, id: RequestId) -> Result<RequestId, Problem> {
        (id == self.request).then_some(id).ok_or(Problem::OutsideRun)
    }

    async fn transact<T: Send + 'static>(
        &self,
        event: impl FnOnce(&mut Transaction, Speaker) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let run = self.run;
        let as_this_run = move |exchange: &mut Exchange| {
            let speaker = exchange.speaker(Some(run));
            exchange.transact(|tx| event(tx, speaker))
        };
        self.node.run(as_this_run).await
    }
}

impl Node {
    /// Adds a progress note to a task. `run` is `None` for the person's own agent.
    pub(super) async fn add_task_note(
        &self,
        run: Option<RunId>,
        id: RequestId,
        note: Text,
    ) -> Result<NoteResult, Problem> {
        let add = move |exchange: &mut Exchange| {
            let speaker = exchange.speaker(run);
            let is_card = exchange.transact(|tx| task::add_note(tx, speaker, id, note))?;
            Ok(NoteResult::new(&exchange.for_agent().peek(id)?, is_card))
        };
        self.run(add).await
    }
}

impl IncomingCall {
    async fn handle_in_run<C, F>(
        &self,
        handler: impl FnOnce(C) -> F,
    ) -> Result<EncodedResult, Problem>
    where
        C: RunTool,
        F: Future<Output = Result<C::RunOutput, Problem>>,
    {
        Ok(EncodedResult::encode(&handler(self.parse()?).await?))
    }
}
