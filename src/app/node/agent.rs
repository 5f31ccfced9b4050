//! All that an agent can do. Nothing here approves, changes a rule or reads uncleared text.

use std::time::Duration;

use drawbridge_exchange::{
    Check, Completion, DecisionsPage, Exchange, Inbox, NewInvite, OwnDecision, PeerStatus,
    Question, RelayStatus, RequestView, SessionId, Speaker, WaitingCard,
};
use drawbridge_files::{ReceivedFile, list_received};
use drawbridge_guard::{HeldAction, HoldOutcome};
use drawbridge_model::{
    Decision, DecisionId, Name, Problem, PublicKey, RelayChoice, RequestId, RequestState, Sources,
    TaskReceipt, Text,
};
use drawbridge_store::AuditReport;
use serde::{Deserialize, Serialize};

use super::work::blocking;
use super::{Node, UpdateStatus};

#[derive(Clone)]
pub struct Agent(Node);

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub name: Name,
    pub key: PublicKey,
    pub peers: Vec<PeerStatus>,
    pub approval_page: String,
    pub has_passkey: bool,
    /// Cards that wait for the person.
    pub waiting: usize,
    pub update_available: bool,
    #[serde(default)]
    pub relay: Option<RelayStatus>,
    #[serde(default)]
    pub paused: bool,
    #[serde(default)]
    pub update: Option<UpdateStatus>,
}

/// Keeps an MCP connection's leases for as long as it lives.
pub struct Session {
    node: Node,
    id: SessionId,
}

/// How long a call lingers for an online peer's acknowledgement, so that it need not say "queued".
const ACKNOWLEDGEMENT_TIME: Duration = Duration::from_millis(750);
const EXAMINATION_TIME: Duration = Duration::from_secs(20);

impl Node {
    pub fn agent(&self) -> Agent {
        Agent(self.clone())
    }
}

impl Agent {
    /// Where the person's browser finds it.
    pub fn approval_page(&self) -> &str {
        self.0.0.tunnel.as_ref().unwrap_or(self.0.page()).as_str()
    }

    pub async fn status(&self) -> Result<Status, Problem> {
        let (key, approval_page) =
            (self.0.0.identity.public_key(), self.approval_page().to_owned());
        let update = self.0.update_status();
        let status = move |exchange: &mut Exchange| {
            Ok(Status {
                name: exchange.own_name().clone(),
                key,
                peers: exchange.peer_statuses(),
                approval_page,
                has_passkey: exchange.has_passkey(),
                waiting: exchange.waiting_cards().len(),
                update_available: update.available.is_some(),
                relay: exchange.relay_status(),
                paused: exchange.is_paused(),
                update: Some(update),
            })
        };
        self.0.run(status).await
    }

    pub async fn create_invite(&self) -> Result<NewInvite, Problem> {
        self.0.create_invite().await
    }

    /// Only raises a card.
    pub async fn propose_relay(&self, choice: Option<RelayChoice>) -> Result<RequestId, Problem> {
        self.0.run(|exchange| exchange.propose_relay(choice)).await
    }

    /// Only raises a card, and waits for what becomes of it.
    pub async fn hold(&self, held: HeldAction) -> Result<HoldOutcome, Problem> {
        self.0.hold(HeldAction { woken: false, ..held }, None).await
    }

    pub async fn checkup(&self) -> Result<Vec<Check>, Problem> {
        let network = &self.0.0.network;
        network.examine(EXAMINATION_TIME).await;
        let conditions = network.conditions().borrow().clone();
        let checkup = |exchange: &mut Exchange| {
            exchange.set_conditions(conditions);
            Ok(exchange.checkup())
        };
        let mut checks = self.0.run(checkup).await?;
        let (waking, engines) = tokio::try_join!(self.0.waking_check(), self.0.engines_check())?;
        checks.extend(waking.into_iter().chain(engines));
        Ok(checks)
    }

    /// Also returns the safety number.
    pub async fn join(&self, code: String) -> Result<(RequestView, String), Problem> {
        let (id, safety_number) = self.0.run(move |exchange| exchange.join(&code)).await?;
        Ok((self.report(id, 0).await?, safety_number))
    }

    pub async fn ask(
        &self,
        peer: Option<String>,
        question: Question,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        self.request(wait, move |exchange| exchange.ask(peer.as_deref(), question)).await
    }

    /// Also says whether it is shared, and what to tell the person.
    pub async fn record_decision(
        &self,
        decision: Decision,
        shared: bool,
    ) -> Result<(DecisionId, (bool, String)), Problem> {
        let record = move |exchange: &mut Exchange| {
            let id = exchange.record_decision(decision, shared)?;
            Ok((id, exchange.report_decision(id)?))
        };
        self.0.run(record).await
    }

    pub async fn search_brain(
        &self,
        query: String,
        offset: usize,
    ) -> Result<DecisionsPage<OwnDecision>, Problem> {
        self.0.run(move |exchange| exchange.search_brain(&query, offset)).await
    }

    pub async fn ask_brain(
        &self,
        peer: Option<String>,
        query: Text,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        self.request(wait, move |exchange| exchange.ask_brain(peer.as_deref(), query)).await
    }

    pub async fn request_task(
        &self,
        peer: Option<String>,
        task: Text,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        self.request(wait, move |exchange| exchange.request_task(peer.as_deref(), task)).await
    }

    pub async fn reply_to_task(
        &self,
        id: RequestId,
        answer: Text,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        self.request(wait, move |exchange| exchange.reply_to_task(id, answer).map(|()| id)).await
    }

    /// Also says whether the note has become a card.
    pub async fn update_task(
        &self,
        id: RequestId,
        note: Text,
    ) -> Result<(RequestView, bool), Problem> {
        self.update_task_as((Speaker::Open, id), note).await
    }

    pub async fn complete_task(
        &self,
        id: RequestId,
        completion: Completion,
        summary: Text,
    ) -> Result<RequestView, Problem> {
        self.complete_task_as((Speaker::Open, id), completion, summary).await
    }

    pub async fn receipt(&self, id: RequestId) -> Result<TaskReceipt, Problem> {
        self.0.run(move |exchange| exchange.receipt(id)).await
    }

    pub async fn request_file(
        &self,
        peer: Option<String>,
        path: Text,
        reason: Option<Text>,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        self.request(wait, move |it| it.request_file(peer.as_deref(), path, reason)).await
    }

    pub async fn list_peer_files(
        &self,
        peer: Option<String>,
        path: Option<Text>,
        pattern: Option<Text>,
        offset: usize,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        let list = move |exchange: &mut Exchange| {
            exchange.request_listing(peer.as_deref(), path, pattern, offset)
        };
        self.request(wait, list).await
    }

    pub async fn offer_file(
        &self,
        peer: Option<String>,
        path: String,
        note: Option<Text>,
        answers: Option<RequestId>,
    ) -> Result<RequestView, Problem> {
        let (peer, shares) = (self.0)
            .run(move |exchange| {
                let peer = exchange.recipient(peer.as_deref(), answers)?;
                Ok((peer, exchange.shares(peer)))
            })
            .await?;
        let source = blocking(move || shares.locate_own(&path)).await?;
        let offer = move |exchange: &mut Exchange| {
            exchange.offer(Speaker::Open, peer, source, note, answers)
        };
        self.request(Duration::ZERO, offer).await
    }

    pub async fn received_files(&self) -> Vec<ReceivedFile> {
        let home = self.0.0.home.clone();
        blocking(move || list_received(&home)).await
    }

    /// That work has begun is no news, since the caller wants what comes of it.
    pub async fn get_reply(
        &self,
        id: RequestId,
        offset: usize,
        wait: Duration,
    ) -> Result<RequestView, Problem> {
        let before = self.0.run(move |exchange| exchange.peek(id)).await?.state;
        self.watch(id, wait, move |view| {
            let needs_the_caller = view.has_new_note || view.state == RequestState::NeedsInput;
            before.is_final()
                || needs_the_caller
                || ![before, RequestState::Working].contains(&view.state)
        })
        .await?;
        self.report(id, offset).await
    }

    pub async fn reply(
        &self,
        id: RequestId,
        answer: Text,
        sources: Sources,
    ) -> Result<RequestView, Problem> {
        self.reply_as((Speaker::Open, id), answer, sources).await
    }

    pub async fn cancel(&self, id: RequestId) -> Result<RequestView, Problem> {
        self.0.run(move |exchange| exchange.cancel(id)).await?;
        self.report(id, 0).await
    }

    pub async fn check_inbox(
        &self,
        session: SessionId,
        offset: u64,
        wait: Duration,
    ) -> Result<Inbox, Problem> {
        let news = move |exchange: &mut Exchange| {
            Ok(exchange.inbox_has_news().then(|| exchange.read_inbox(session, offset)))
        };
        match self.0.until(wait, news).await? {
            Some(inbox) => Ok(inbox),
            None => self.0.run(move |exchange| Ok(exchange.read_inbox(session, offset))).await,
        }
    }

    pub async fn read_item(
        &self,
        session: SessionId,
        id: RequestId,
        offset: usize,
    ) -> Result<Inbox, Problem> {
        self.0.run(move |exchange| exchange.read_item(session, id, offset)).await
    }

    pub async fn list_requests(
        &self,
        offset: usize,
    ) -> Result<(Vec<RequestView>, Option<usize>), Problem> {
        self.0.run(move |exchange| exchange.list_requests(offset)).await
    }

    pub async fn pending(&self) -> Result<Vec<WaitingCard>, Problem> {
        self.0.run(|exchange| Ok(exchange.waiting_cards())).await
    }

    pub async fn deny(&self, id: RequestId) -> Result<String, Problem> {
        self.0.run(move |exchange| exchange.deny(id)).await
    }

    pub async fn check_audit(&self) -> Result<AuditReport, Problem> {
        self.0.check_audit().await
    }

    pub async fn open_session(&self, id: SessionId) -> Result<Session, Problem> {
        let session = Session { node: self.0.clone(), id };
        self.0.on_engine(move |engine| engine.exchange.open_session(id)).await?;
        Ok(session)
    }

    pub(super) async fn reply_as(
        &self,
        own: (Speaker, RequestId),
        answer: Text,
        sources: Sources,
    ) -> Result<RequestView, Problem> {
        self.0.run(move |exchange| exchange.reply(own, answer, sources)).await?;
        self.acknowledged(own.1).await
    }

    pub(super) async fn update_task_as(
        &self,
        own: (Speaker, RequestId),
        note: Text,
    ) -> Result<(RequestView, bool), Problem> {
        let update = move |exchange: &mut Exchange| {
            let is_held = exchange.update_task(own, note)?;
            Ok((exchange.peek(own.1)?, is_held))
        };
        self.0.run(update).await
    }

    pub(super) async fn complete_task_as(
        &self,
        own: (Speaker, RequestId),
        completion: Completion,
        summary: Text,
    ) -> Result<RequestView, Problem> {
        self.0.run(move |exchange| exchange.complete_task(own, completion, summary)).await?;
        match own {
            (Speaker::Open, id) => self.acknowledged(id).await,
            // Its result leaves only once the run has ended.
            (Speaker::Run(_), id) => self.report(id, 0).await,
        }
    }

    /// Waits only while the request is with the other agent, or at work: any other state is news.
    async fn request(
        &self,
        wait: Duration,
        open: impl FnOnce(&mut Exchange) -> Result<RequestId, Problem> + Send + 'static,
    ) -> Result<RequestView, Problem> {
        let id = self.0.run(open).await?;
        let is_at_work = |view: &RequestView| {
            matches!(view.state, RequestState::Delivered | RequestState::Working)
        };
        self.watch(id, wait, move |view| view.has_new_note || !is_at_work(view)).await?;
        self.acknowledged(id).await
    }

    pub(super) async fn acknowledged(&self, id: RequestId) -> Result<RequestView, Problem> {
        self.watch(id, ACKNOWLEDGEMENT_TIME, |_| true).await?;
        self.report(id, 0).await
    }

    async fn report(&self, id: RequestId, offset: usize) -> Result<RequestView, Problem> {
        self.0.run(move |exchange| exchange.report(id, offset)).await
    }

    /// Waits until the request has come to rest in a state that is news.
    async fn watch(
        &self,
        id: RequestId,
        wait: Duration,
        is_news: impl Fn(&RequestView) -> bool + Clone + Send + 'static,
    ) -> Result<(), Problem> {
        let look = move |exchange: &mut Exchange| {
            let view = exchange.peek(id)?;
            Ok((!view.in_transit && is_news(&view)).then_some(()))
        };
        self.0.until(wait, look).await.map(drop)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let id = self.id;
        self.node.tell_engine(move |engine| engine.exchange.close_session(id));
    }
}
