//! Apart from the work on files, every call that the model test makes on an exchange.

use std::path::Path;

use drawbridge_checkpoint::passkey::{CeremonyId, PublicKeyCredential};
use drawbridge_checkpoint::{Action, Asker, CardKind, ShownItem};
use drawbridge_model::{
    Decision, DecisionId, FileSource, Internet, Problem, ProjectAccess, PublicKey, RequestId,
    RequestState, Rules, RunFault, RunId, Timestamp,
};
use serde_json::json;
use webauthn_authenticator_rs::WebauthnAuthenticator;

use super::model::{Kind, Leg};
use super::steps::CheckReply;
use crate::projects;
use crate::requests::task::Completion;
use crate::requests::{SessionId, files, question};
use crate::runs::{AgentJob, AgentJobResult};
use crate::tests::world::*;
use crate::views::RequestView;

/// What the person, the agents and the node can do on one computer.
pub struct Calls<'a>(pub &'a mut Computer);

pub struct Card {
    pub shown: ShownItem,
    pub leg: Leg,
    pub created: Timestamp,
    pub decisions: Vec<DecisionId>,
    pub can_share_a_touch: bool,
    pub can_pick: bool,
    pub grant: Option<Asker>,
}

pub struct Signed(CeremonyId, PublicKeyCredential);

/// What an agent is told about one request.
pub struct Told {
    pub id: RequestId,
    pub state: RequestState,
    pub json: String,
    pub is_from_copy: bool,
}

/// What the node is told to do about the person's agent.
pub enum SeenOrder {
    Check { id: RunId, input: String },
    Run { id: RunId, prompt: String, folders: Vec<String>, can_change_things: bool },
    Stop(RunId),
}

impl Calls<'_> {
    pub fn peer(&self) -> PublicKey {
        self.0.store.checkpoint.peers()[0].key
    }

    pub fn is_linked(&self) -> bool {
        self.0.links.pipe_to(self.peer()).is_some()
    }

    // The agents.

    /// For files, `path` is what the peer knows them by.
    pub fn request(&mut self, kind: Kind, words: &str, path: &str) -> Option<RequestId> {
        let asked = match kind {
            Kind::Question => self.0.ask(None, plain(words)),
            Kind::Task => self.0.request_task(None, text(words)),
            Kind::File => self.0.request_file(text(path), Some(text(words))),
            Kind::Listing => self.0.request_listing(Some(text(path))),
            Kind::Search => self.0.ask_brain(None, text(words)),
            Kind::Offer => panic!("an offer is made with `offer`"),
        };
        asked.ok()
    }

    /// In answer to a file request, or else as a request of its own, whose id it gives.
    pub fn offer(
        &mut self,
        run: Option<RunId>,
        during: Option<RequestId>,
        path: &Path,
    ) -> Option<RequestId> {
        let (peer, source) = (self.peer(), self.locate(path));
        match run.zip(during) {
            Some((run, id)) => self.0.offer_in_run(run, id, source, None),
            None => self.0.offer(peer, source, during),
        }
        .ok()
    }

    pub fn reply(&mut self, run: Option<RunId>, kind: Kind, id: RequestId, words: &str) -> bool {
        match kind {
            Kind::Task => self.0.complete_task(run, id, Completion::Done, text(words)).is_ok(),
            _ => self.0.reply(run, id, text(words), Default::default()).is_ok(),
        }
    }

    pub fn cancel(&mut self, id: RequestId) {
        self.0.cancel(id).ok();
    }

    pub fn record_decision(&mut self, title: &str, shared: bool) -> DecisionId {
        self.0.record_decision(decision(title), shared).unwrap()
    }

    /// The items to work on, and the outcomes.
    pub fn inbox(&mut self) -> (Vec<Told>, Vec<Told>) {
        let inbox = self.0.for_agent().read_inbox(SessionId::random(), 0);
        (inbox.items.iter().map(told).collect(), inbox.outcomes.iter().map(told).collect())
    }

    pub fn inbox_of_run(&mut self, run: RunId, id: RequestId) -> Option<Told> {
        self.0.for_agent().read_item_of_run(run, id, 0).items.first().map(told)
    }

    pub fn report(&mut self, id: RequestId) -> Option<Told> {
        self.0.for_agent().report(id, 0).ok().as_ref().map(told)
    }

    // The person.

    /// `is_asker` says whether a request began on this computer.
    pub fn cards(&self, is_asker: impl Fn(RequestId) -> bool) -> Vec<Card> {
        use CardKind::*;
        let cards = self.0.cards().into_iter().map(|card| Card {
            shown: ShownItem { id: card.id, digest: card.digest },
            leg: match (card.kind, is_asker(card.id)) {
                (SendQuestion | SendTask | SendFileRequest | SendListRequest, true)
                | (SendFiles | SendBrainSearch, true) => Leg::SendRequest,
                (Question | Task | FileRequest | Files, false) => Leg::ReadRequest,
                (SendAnswer | SendTaskResult | SendFiles | SendListing | BrainSearch, false) => {
                    Leg::SendReply
                }
                (Answer | TaskResult | Files | Listing | BrainResults, true) => Leg::ReadReply,
                (ShareDecision, _) => Leg::SendDecision,
                other => panic!("no step makes a card of {other:?}"),
            },
            created: card.created,
            decisions: card.details.decisions.iter().flatten().map(|shown| shown.id).collect(),
            can_share_a_touch: card.can_share_a_touch,
            can_pick: card.details.can_pick,
            grant: card.grant,
        });
        cards.collect()
    }

    /// Gives the action if the question still needs a touch.
    pub fn type_question(&mut self, words: &str) -> Option<(RequestId, Option<Action>)> {
        self.0.transact(|tx| question::ask_typed(tx, "", text(words), None)).ok()
    }

    pub fn sign(&mut self, action: Action) -> Option<Signed> {
        let challenge = self.0.start_touch(action).ok()?;
        let credential = self.0.passkey.do_authentication(origin(), challenge.options).unwrap();
        Some(Signed(challenge.ceremony, credential))
    }

    pub fn finish_touch(&mut self, Signed(ceremony, credential): &Signed) -> Result<(), Problem> {
        self.0.finish_touch(*ceremony, credential).map(drop)
    }

    pub fn deny(&mut self, id: RequestId) {
        self.0.deny(id).ok();
    }

    pub fn revoke_grants(&mut self) {
        for grant in &self.0.page_state().peers[0].grants {
            self.0.revoke_grant(grant.id).unwrap();
        }
    }

    pub fn set_rules(&mut self, rules: Rules, folders: Vec<String>) {
        self.0.set_rules(rules);
        self.0.share(&folders);
    }

    pub fn set_waking(&mut self, wakes: bool, checks: bool) {
        self.0.set_wake(|waking| {
            (waking.wakes, waking.checks) = (wakes, checks);
            waking.access = Some(ProjectAccess::TasksOnly);
        });
    }

    pub fn pause(&mut self) {
        self.0.pause();
    }

    pub fn resume(&mut self) {
        self.0.touch(Action::Resume).ok();
    }

    pub fn pick_files(&mut self, id: RequestId, path: &Path) {
        let source = self.locate(path);
        self.0.transact(|tx| files::pick(tx, id, source)).unwrap();
    }

    pub fn share_decision(&mut self, id: DecisionId) -> bool {
        let ShownItem { id, digest } = self.shown_decision(id);
        self.0.touch(Action::ShareDecision { id, digest }).is_ok()
    }

    pub fn edit_decision(&mut self, id: DecisionId, title: &str) {
        let (replaces, decision) = (Some(self.shown_decision(id)), decision(title));
        self.0.touch(Action::SaveDecision { replaces, decision }).unwrap();
    }

    pub fn unshare_decision(&mut self, id: DecisionId) {
        self.0.unshare_decision(id).unwrap();
    }

    pub fn delete_decision(&mut self, id: DecisionId) {
        self.0.delete_decision(id).unwrap();
    }

    /// How many of the peer's decisions can be found here.
    pub fn copied_decisions(&self) -> usize {
        self.0.page_state().peers[0].copy.as_ref().map_or(0, |copy| copy.decisions)
    }

    /// It must verify.
    pub fn audit_log(&mut self) -> String {
        assert!(self.0.check_audit().unwrap().intact);
        std::fs::read_to_string(self.0.home.audit_log()).unwrap()
    }

    // The node.

    /// A task's folder is looked at without delay, and has no changes.
    pub fn agent_commands(&mut self) -> Vec<SeenOrder> {
        let (started, stopped) = self.0.agent_commands();
        let mut orders: Vec<_> = stopped.into_iter().map(SeenOrder::Stop).collect();
        for (id, job) in started {
            match job {
                AgentJob::SecondCheck(check) => {
                    orders.push(SeenOrder::Check { id, input: check.input })
                }
                AgentJob::Run(launch) => {
                    let (prompt, permissions) = (launch.prompt, launch.permissions);
                    let can_change_things = permissions.writes
                        || permissions.commands
                        || permissions.internet != Internet::Off;
                    let folders = permissions
                        .shared_folders
                        .0
                        .into_iter()
                        .map(|folder| folder.path)
                        .collect();
                    orders.push(SeenOrder::Run { id, prompt, folders, can_change_things });
                }
                AgentJob::InspectChanges(_) => {
                    self.0.finish_agent_job(id, AgentJobResult::Inspected(Ok(Default::default())));
                }
                AgentJob::ApplyPatch(_) | AgentJob::RemoveFolder => panic!("no step makes a patch"),
            }
        }
        orders
    }

    pub fn finish_check(&mut self, id: RunId, reply: CheckReply) {
        let asks_for_secret = match reply {
            CheckReply::Harmless => json!(false),
            CheckReply::AsksForSecret => json!(true),
            CheckReply::Malformed => json!("false"),
        };
        let reply = json!({ "asks_for_change": false, "asks_for_secret": asks_for_secret });
        self.0.finish_agent_job(id, AgentJobResult::Checked(Ok(reply.to_string())));
    }

    pub fn end_run(&mut self, id: RunId, last_words: Option<&str>) {
        self.0.end_run(id, last_words.ok_or(RunFault::Quota.because("No credit.")));
    }

    fn locate(&self, path: &Path) -> FileSource {
        projects::shared_folders(self.0.state(), self.peer())
            .locate_own(path.to_str().unwrap())
            .unwrap()
    }

    fn shown_decision(&self, id: DecisionId) -> ShownItem {
        ShownItem { id, digest: self.0.store.checkpoint.decision(id).unwrap().digest() }
    }
}

fn decision(title: &str) -> Decision {
    let decision = json!({ "title": title, "decision": "Chosen.", "why": "It fits." });
    serde_json::from_value(decision).unwrap()
}

fn told(view: &RequestView) -> Told {
    let (json, is_from_copy) = (serde_json::to_string(view), view.copy_age_seconds.is_some());
    Told { id: view.id, state: view.state, json: json.unwrap(), is_from_copy }
}
