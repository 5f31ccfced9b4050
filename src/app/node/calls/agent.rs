//! All that the person's own agent can do. Nothing here approves, changes a rule or reads text that
//! has not been cleared.

use std::time::Duration;

use drawbridge_api::commands::{
    ApprovalPage, CheckAuditLog, Checkup, CreateTeam, Deny, FindPatch, Hold, ListInvites, Pending,
    Receipt, RemoveMember, UseRelay, WithdrawInvite,
};
use drawbridge_api::nudges::{AwaitNudge, DescribeSession, ReportTurnEvent};
use drawbridge_api::results::{
    BrainSearchResult, Confirmation, DecisionList, DecisionResult, InboxResult, JoinResult,
    NoteResult, PatchToApply, PendingCards, ProposedChange, ReceivedFileList, RequestList,
    RequestResult, Status,
};
use drawbridge_api::tools::{
    AskPeer, AskPeerBrain, CancelRequest, CheckInbox, CompleteTask, CreateInvite, GetFile,
    GetReply, GetTaskResult, JoinWithInvite, ListPeerFiles, ListReceivedFiles, ListRequests,
    OfferFile, RecordDecision, ReplyToPeer, ReplyToTask, RequestFile, RequestTask, SearchMyBrain,
    UpdateTask, Whoami,
};
use drawbridge_api::{Call, Wait, optional_id, optional_text, parse_id};
use drawbridge_exchange::requests::context::NewDetails;
use drawbridge_exchange::requests::files::{self, NewOffer};
use drawbridge_exchange::requests::question::{self, NewQuestion};
use drawbridge_exchange::requests::{self, Kind, SessionId, search, task};
use drawbridge_exchange::runs::Speaker;
use drawbridge_exchange::views::InboxCounts;
use drawbridge_exchange::{
    Check, Exchange, Transaction, brain, pairing, projects, relay_change, teams,
};
use drawbridge_files::list_received;
use drawbridge_model::guard::HeldAction;
use drawbridge_model::{Problem, RequestId, TaskReceipt, Text};

use super::{EncodedResult, IncomingCall};
use crate::node::Node;
use crate::node::blocking::blocking;

/// How long `doctor` waits for the DHT and the router.
const NETWORK_CHECK_TIME: Duration = Duration::from_secs(20);

/// How long `apply` waits for a patch. It arrives a moment after its task's result, and a script
/// may ask for it at once.
const PATCH_WAIT: Duration = Duration::from_secs(10);

/// Frequent calls that send nothing to a peer, and so need not wait for the projects' secrets to be read.
const CALLS_THAT_SEND_NOTHING: [&str; 7] = [
    Whoami::NAME,
    CheckInbox::NAME,
    GetReply::NAME,
    GetFile::NAME,
    DescribeSession::NAME,
    ReportTurnEvent::NAME,
    AwaitNudge::NAME,
];

/// Passes a call to the handler that is listed for its type. The error for an unknown call lists
/// the known ones.
macro_rules! route {
    ($call:ident, { $($type:ty => $handler:expr,)* }) => {
        match $call.name.as_str() {
            $(<$type>::NAME => $call.handle::<$type, _>($handler).await,)*
            _ => {
                let known = [$(<$type>::NAME),*].join("`, `");
                Err(IncomingCall::unreadable(format!("unknown call, expected one of `{known}`")))
            }
        }
    };
}

/// A handle to the node with an agent's authority.
#[derive(Clone)]
pub struct Agent {
    pub(super) node: Node,
    /// The MCP connection that makes the call.
    pub(super) session: SessionId,
    /// Whether open conversations are told what has arrived.
    pub(super) nudges: bool,
}

/// An MCP connection's session. Dropping it ends the session and its leases on inbox items.
pub struct Session {
    node: Node,
    id: SessionId,
}

impl Node {
    pub fn agent(&self) -> Agent {
        Agent { node: self.clone(), session: SessionId::random(), nudges: false }
    }
}

impl Agent {
    pub fn with_nudges(self, nudges: bool) -> Self {
        Self { nudges, ..self }
    }

    pub async fn dispatch(mut self, call: IncomingCall) -> Result<EncodedResult, Problem> {
        self.session = call.session;
        let node = &self.node;
        if !CALLS_THAT_SEND_NOTHING.contains(&call.name.as_str()) {
            node.refresh_known_secrets().await;
        }
        route!(call, {
            Whoami => async |_| Ok(self.status().await?.into()),
            CreateInvite => |call| self.create_invite(call),
            ListInvites => |_| self.list_invites(),
            WithdrawInvite => |call| self.withdraw_invite(call),
            CreateTeam => |call| self.create_team(call),
            RemoveMember => |call| self.remove_member(call),
            JoinWithInvite => |call| self.join_with_invite(call),

            AskPeer => |call| self.ask_peer(call),
            GetReply => |call| self.get_reply(call),
            CheckInbox => |call| self.check_inbox(call),
            ReplyToPeer => |call| self.reply_to_peer(call),

            ListPeerFiles => |call| self.list_peer_files(call),
            RequestFile => |call| self.request_file(call),
            GetFile => |GetFile(call)| self.get_reply(call),
            OfferFile => |call| self.offer_file(call),
            ListReceivedFiles => |call| self.list_received_files(call),

            RequestTask => |call| self.request_task(call),
            GetTaskResult => |GetTaskResult(call)| self.get_reply(call),
            ReplyToTask => |call| self.reply_to_task(call),
            UpdateTask => |call| self.update_task(call),
            CompleteTask => |call| self.complete_task(call),
            Receipt => |call| self.receipt(call),
            FindPatch => |call| self.find_patch(call),

            RecordDecision => |call| self.record_decision(call),
            SearchMyBrain => |call| self.search_my_brain(call),
            AskPeerBrain => |call| self.ask_peer_brain(call),

            ListRequests => |call| self.list_requests(call),
            CancelRequest => |call| self.cancel_request(call),
            Pending => |_| self.pending(),
            Deny => |call| self.deny(call),

            DescribeSession => |call| self.describe_session(call),
            ReportTurnEvent => |call| self.report_turn_event(call),
            AwaitNudge => |call| self.await_nudge(call),

            ApprovalPage => async |_| Ok(self.approval_page().to_owned()),
            CheckAuditLog => |_| node.check_audit(),
            UseRelay => |call| self.use_relay(call),
            Checkup => |_| self.checkup(),
            // Only the node itself can say that an action comes from a woken agent.
            Hold => |Hold(action)| node.hold(HeldAction { woken: false, ..action }, None),
        })
    }

    pub async fn open_session(&self, id: SessionId) -> Result<Session, Problem> {
        // Create this first, so that the session is closed even if this future is dropped.
        let session = Session { node: self.node.clone(), id };
        self.node.on_engine(move |engine| engine.exchange.for_agent().open_session(id)).await?;
        Ok(session)
    }

    pub async fn join_with_invite(&self, call: JoinWithInvite) -> Result<JoinResult, Problem> {
        let (id, safety_number) =
            self.node.transact(move |tx| pairing::join(tx, &call.code)).await?;
        Ok(JoinResult { result: self.report(id, 0).await?, safety_number })
    }

    pub async fn ask_peer(&self, call: AskPeer) -> Result<RequestResult, Problem> {
        let session = self.session;
        let text = call.question.try_into()?;
        let about_task = optional_id(call.about_task)?;
        let ask = move |tx: &mut Transaction, peer: Option<&str>, details| {
            let question = NewQuestion { text, about_task, session: Some(session), details };
            question::ask(tx, peer, question).inspect(|&id| tx.keep_outcome_for(session, id))
        };
        let id = self
            .node
            .send_with_details(Kind::Question, call.peer, about_task, call.details, ask)
            .await?;
        self.report_after(call.wait, id).await
    }

    pub async fn get_reply(&self, call: GetReply) -> Result<RequestResult, Problem> {
        let id = parse_id(&call.id)?;
        self.node.wait_for_reply(id, call.wait.duration()).await?;
        self.report(id, call.offset.unwrap_or(0)).await
    }

    pub async fn check_inbox(&self, call: CheckInbox) -> Result<InboxResult, Problem> {
        let session = self.session;
        let offset = call.offset.unwrap_or(0);
        let inbox = if let Some(id) = &call.id {
            let id = parse_id(id)?;
            self.node
                .run(move |exchange| exchange.for_agent().read_item(session, id, offset as usize))
                .await?
        } else {
            let read_news = move |exchange: &mut Exchange| {
                let mut view = exchange.for_agent();
                Ok(view.inbox_has_news(session).then(|| view.read_inbox(session, offset)))
            };
            match self.node.until(call.wait.duration(), read_news).await? {
                Some(inbox) => inbox,
                None => {
                    self.node
                        .run(move |exchange| Ok(exchange.for_agent().read_inbox(session, offset)))
                        .await?
                }
            }
        };
        Ok(InboxResult::new(inbox, &self.status().await?))
    }

    pub async fn reply_to_peer(&self, call: ReplyToPeer) -> Result<RequestResult, Problem> {
        let id = parse_id(&call.id)?;
        let answer = self.node.checked_answer(id, call.answer, call.sources).await?;
        self.node.transact(move |tx| question::reply(tx, Speaker::OWN_AGENT, id, answer)).await?;
        self.report_after(Wait::default(), id).await
    }

    async fn list_peer_files(&self, call: ListPeerFiles) -> Result<RequestResult, Problem> {
        let path = optional_text(call.path)?;
        let pattern = optional_text(call.pattern)?;
        let offset = call.offset.unwrap_or(0);
        self.send(call.wait, move |tx| {
            files::request_listing(tx, call.peer.as_deref(), path, pattern, offset)
        })
        .await
    }

    async fn request_file(&self, call: RequestFile) -> Result<RequestResult, Problem> {
        let path = call.path.try_into()?;
        let reason = optional_text(call.reason)?;
        self.send(call.wait, move |tx| files::request_file(tx, call.peer.as_deref(), path, reason))
            .await
    }

    async fn offer_file(&self, call: OfferFile) -> Result<RequestResult, Problem> {
        let answers = optional_id(call.request_id)?;
        let note = optional_text(call.note)?;
        let recipient = self.node.read(move |state| {
            let peer = files::recipient(state, call.peer.as_deref(), answers)?;
            Ok((peer, projects::shared_folders(state, peer)))
        });
        let (peer, folders) = recipient.await?;
        let source = blocking(move || folders.locate_own(&call.path)).await?;
        let offer = NewOffer { source, note, answers };
        self.send(Wait::default(), move |tx| files::offer(tx, Speaker::OWN_AGENT, peer, offer))
            .await
    }

    async fn list_received_files(
        &self,
        call: ListReceivedFiles,
    ) -> Result<ReceivedFileList, Problem> {
        let home = self.node.0.home.clone();
        Ok(ReceivedFileList::new(
            blocking(move || list_received(&home)).await,
            call.offset.unwrap_or(0),
        ))
    }

    pub async fn request_task(&self, call: RequestTask) -> Result<RequestResult, Problem> {
        let text = call.task.try_into()?;
        let base = optional_text(call.base)?;
        let session = self.session;
        let request = move |tx: &mut Transaction, peer: Option<&str>, details| {
            task::request(tx, peer, text, NewDetails { base, ..details })
                .inspect(|&id| tx.keep_outcome_for(session, id))
        };
        let id =
            self.node.send_with_details(Kind::Task, call.peer, None, call.details, request).await?;
        self.report_after(call.wait, id).await
    }

    async fn reply_to_task(&self, call: ReplyToTask) -> Result<RequestResult, Problem> {
        let id = parse_id(&call.id)?;
        let answer = call.answer.try_into()?;
        self.send(call.wait, move |tx| task::reply(tx, id, answer).map(|()| id)).await
    }

    async fn update_task(&self, call: UpdateTask) -> Result<NoteResult, Problem> {
        self.node.add_task_note(None, parse_id(&call.id)?, call.note.try_into()?).await
    }

    pub async fn complete_task(&self, call: CompleteTask) -> Result<RequestResult, Problem> {
        let id = parse_id(&call.id)?;
        let summary = call.summary.try_into()?;
        self.send(Wait::default(), move |tx| {
            task::complete(tx, Speaker::OWN_AGENT, id, call.status, summary).map(|()| id)
        })
        .await
    }

    async fn receipt(&self, call: Receipt) -> Result<TaskReceipt, Problem> {
        let id = parse_id(&call.id)?;
        self.node.read(move |state| task::receipt(state, id)).await
    }

    async fn find_patch(&self, call: FindPatch) -> Result<PatchToApply, Problem> {
        let id = parse_id(&call.id)?;
        let has_arrived = move |exchange: &mut Exchange| {
            Ok((!task::is_patch_on_its_way(exchange.state(), id)?).then_some(()))
        };
        self.node.until(PATCH_WAIT, has_arrived).await?;
        let (patch, earlier) = self.node.read(move |state| task::received_patch(state, id)).await?;
        Ok(PatchToApply { patch, earlier })
    }

    async fn record_decision(&self, call: RecordDecision) -> Result<DecisionResult, Problem> {
        let share = call.shared.unwrap_or(false);
        Ok(self.node.transact(move |tx| brain::record(tx, call.into(), share)).await?.into())
    }

    async fn search_my_brain(&self, call: SearchMyBrain) -> Result<DecisionList, Problem> {
        let offset = call.offset.unwrap_or(0);
        Ok(self
            .node
            .read(move |state| brain::page_for_agent(state, &call.query, offset))
            .await?
            .into())
    }

    async fn ask_peer_brain(&self, call: AskPeerBrain) -> Result<BrainSearchResult, Problem> {
        let query: Text = call.query.try_into()?;
        let typed = query.clone();
        match self.send(call.wait, move |tx| search::ask(tx, call.peer.as_deref(), typed)).await {
            Err(Problem::PeerNeeded(_)) => {
                let search = move |exchange: &mut Exchange| {
                    let ids = exchange.transact(|tx| search::ask_every_copy(tx, &query))?;
                    exchange.for_agent().report_searches(&ids)
                };
                Ok(self.node.run(search).await?.into())
            }
            one => Ok(BrainSearchResult::OnePeer(one?.into())),
        }
    }

    async fn list_requests(&self, call: ListRequests) -> Result<RequestList, Problem> {
        let offset = call.offset.unwrap_or(0);
        let (requests, next_offset) =
            self.node.run(move |exchange| exchange.for_agent().list_requests(offset)).await?;
        Ok(RequestList { requests, next_offset })
    }

    async fn cancel_request(&self, call: CancelRequest) -> Result<RequestResult, Problem> {
        let id = parse_id(&call.id)?;
        self.node.transact(move |tx| requests::cancel(tx, id)).await?;
        self.report(id, 0).await
    }

    async fn pending(&self) -> Result<PendingCards, Problem> {
        self.node
            .run(|exchange| Ok(PendingCards { pending: exchange.for_agent().waiting_cards() }))
            .await
    }

    async fn deny(&self, call: Deny) -> Result<Confirmation, Problem> {
        let id = parse_id(&call.id)?;
        Ok(Confirmation { message: self.node.run(move |exchange| exchange.deny(id)).await? })
    }

    async fn use_relay(&self, call: UseRelay) -> Result<ProposedChange, Problem> {
        let id = self.node.transact(|tx| relay_change::propose(tx, call.choice)).await?;
        Ok(ProposedChange::new(id, self.approval_page()))
    }

    async fn checkup(&self) -> Result<Vec<Check>, Problem> {
        let network = &self.node.0.network;
        network.examine(NETWORK_CHECK_TIME).await;
        let conditions = network.conditions().borrow().clone();
        let checkup = |exchange: &mut Exchange| {
            exchange.set_conditions(conditions);
            Ok(exchange.for_agent().checkup())
        };
        let mut checks = self.node.run(checkup).await?;
        let (waking, engines) =
            tokio::try_join!(self.node.waking_checks(), self.node.engines_check())?;
        checks
            .extend(waking.into_iter().chain(engines).chain(self.node.notification_check().await));
        Ok(checks)
    }

    pub async fn status(&self) -> Result<Status, Problem> {
        let key = self.node.0.identity.public_key();
        let approval_page = self.approval_page().to_owned();
        let update = self.node.update_status();
        let status = move |exchange: &mut Exchange| {
            Ok(Status {
                name: exchange.state().own_name().clone(),
                key,
                peers: exchange.for_agent().peers(),
                teams: teams::summaries(exchange.state()),
                approval_page,
                has_passkey: exchange.state().has_passkey(),
                waiting: exchange.for_agent().waiting_cards().len(),
                inbox: InboxCounts::of(exchange.state()),
                update_available: update.available.is_some(),
                relay: exchange.for_agent().relay(),
                paused: exchange.state().is_paused(),
                update,
            })
        };
        self.node.run(status).await
    }

    /// The address at which the person's browser finds the page.
    pub(super) fn approval_page(&self) -> &str {
        self.node.0.tunnel.as_ref().unwrap_or(self.node.page()).as_str()
    }

    /// Sends a message of a request, and reports on the request once there is news or `wait` is over.
    async fn send(
        &self,
        wait: Wait,
        send: impl FnOnce(&mut Transaction) -> Result<RequestId, Problem> + Send + 'static,
    ) -> Result<RequestResult, Problem> {
        let session = self.session;
        let send =
            move |tx: &mut Transaction| send(tx).inspect(|&id| tx.keep_outcome_for(session, id));
        self.report_after(wait, self.node.transact(send).await?).await
    }

    async fn report_after(&self, wait: Wait, id: RequestId) -> Result<RequestResult, Problem> {
        self.node.wait_after_sending(id, wait.duration()).await?;
        self.report(id, 0).await
    }

    async fn report(&self, id: RequestId, offset: usize) -> Result<RequestResult, Problem> {
        let session = self.session;
        let report = move |exchange: &mut Exchange| {
            let mut view = exchange.for_agent();
            Ok((view.report_to(session, id, offset)?, view.can_start_turn(session)))
        };
        let (view, will_be_told) = self.node.run(report).await?;
        Ok(RequestResult::new(view, self.approval_page(), will_be_told))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let id = self.id;
        self.node.send_to_engine(move |engine| engine.exchange.for_agent().close_session(id));
    }
}
