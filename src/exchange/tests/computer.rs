//! One computer: a real exchange on a real vault, with a software passkey.

use std::ops::{Deref, DerefMut};

use drawbridge_checkpoint::{Action, CardKind, GrantId, PairingSetup, ShownItem};
use drawbridge_files::{Preparation, Workspace};
use drawbridge_model::wire::{BootId, Presence, RelayUse, Revision};
use drawbridge_model::{
    Bytes, Decision, DecisionId, FileSource, Problem, PublicKey, RelayChoice, RequestId,
    RequestState, Rules, RunId, Settings, Sources, TaskReceipt, Text, Timestamp,
};
use drawbridge_platform::Home;
use drawbridge_store::{Passphrase, Vault};
use webauthn_authenticator_rs::WebauthnAuthenticator;
use webauthn_authenticator_rs::softpasskey::SoftPasskey;

use super::world::{origin, plain, text};
use crate::requests::files::{self, NewOffer, TransferJob};
use crate::requests::question::{self, Answer, NewQuestion};
use crate::requests::task::{self, Completion};
use crate::requests::{self, SessionId, search};
use crate::runs::Speaker;
use crate::tests::computer::files::{TransferJobCommand, TransferJobResult};
use crate::views::{CardView, PageState};
use crate::{Exchange, Setup, account, approvals, brain, pairing, relay_change};

/// In place of a run: the person's own agent makes the call.
pub const OWN_AGENT: Option<RunId> = None;

pub struct Computer {
    exchange: Exchange,
    pub passkey: SoftPasskey,
    pub boot: BootId,
    pub home: Home,
    /// It says that it knows only the first revision of the protocol.
    pub is_outdated: bool,
    _folder: tempfile::TempDir,
}

/// In memory where there is room, since syncing a disk would take most of these tests' time.
fn scratch_folder() -> tempfile::TempDir {
    const MEMORY: &str = "/dev/shm";
    let has_room = fs4::available_space(MEMORY).is_ok_and(|bytes| bytes > 4_000_000_000);
    let in_memory = has_room.then(|| tempfile::tempdir_in(MEMORY).ok()).flatten();
    in_memory.unwrap_or_else(|| tempfile::tempdir().unwrap())
}

fn open(vault: Vault, home: &Home, name: &str, limits: &str, now: Timestamp) -> Exchange {
    let limits = Settings::parse(format!("{{limits: {{{limits}}}}}").as_bytes()).unwrap().limits;
    let (home, fallback_name) = (home.clone(), name.parse().unwrap());
    let setup = Setup {
        home,
        limits,
        largest_file_cap: None,
        page: origin(),
        tunnel: None,
        name: None,
        fallback_name,
    };
    Exchange::open(vault, setup, now).unwrap()
}

/// Shared by all test vaults, because deriving a key from a passphrase is slow by design.
static KEY: std::sync::LazyLock<drawbridge_store::NewKey> =
    std::sync::LazyLock::new(|| drawbridge_store::NewKey::under(&Passphrase::new("x")));

impl Computer {
    pub fn new(name: &str, now: Timestamp) -> Self {
        let folder = scratch_folder();
        let home = Home::at(folder.path()).unwrap();
        home.lock().unwrap();
        let mut exchange = open(Vault::create(&home, KEY.clone()).unwrap(), &home, name, "", now);
        let (mut passkey, challenge) =
            (SoftPasskey::new(true), exchange.transact(account::start_enrolment).unwrap());
        let credential = passkey.do_registration(origin(), challenge.options).unwrap();
        exchange
            .transact(|tx| account::finish_enrolment(tx, challenge.ceremony, &credential))
            .unwrap();
        Self { exchange, passkey, boot: Bytes::random(), home, is_outdated: false, _folder: folder }
    }

    pub fn restart(&mut self, limits: &str, now: Timestamp) {
        let vault = Vault::open_with(&self.home, self.store.vault.data_key()).unwrap();
        self.exchange = open(vault, &self.home, "unused", limits, now);
        self.boot = Bytes::random();
    }

    pub fn key(&self) -> PublicKey {
        self.store.own_key
    }

    pub fn presence(&self) -> Presence {
        Presence {
            relaying: RelayUse::of(self.store.checkpoint.relay()),
            beats: true,
            revision: if self.is_outdated { Revision::default() } else { Revision::CURRENT },
            ..Presence::bare(self.boot)
        }
    }

    /// Signs now, and gives back the second half of the touch to run later.
    pub fn begin_touch(
        &mut self,
        action: Action,
    ) -> Result<impl FnOnce(&mut Exchange) -> Result<String, Problem> + use<>, Problem> {
        let challenge = self.start_touch(action)?;
        let credential = self.passkey.do_authentication(origin(), challenge.options).unwrap();
        Ok(move |exchange: &mut Exchange| {
            exchange.finish_touch(challenge.ceremony, &credential).map(|result| result.message)
        })
    }

    pub fn touch(&mut self, action: Action) -> Result<String, Problem> {
        self.begin_touch(action)?(self)
    }

    pub fn cards(&self) -> Vec<CardView> {
        self.page_state().cards
    }

    pub fn shown(&self, id: RequestId) -> ShownItem {
        ShownItem { id, digest: self.store.checkpoint.card(id).unwrap().digest }
    }

    pub fn approval(&self, id: RequestId) -> Action {
        Action::Approve { id, digest: self.store.checkpoint.card(id).unwrap().digest }
    }

    pub fn approve(&mut self, id: RequestId) {
        self.touch(self.approval(id)).unwrap();
    }

    pub fn pairing(&self, kind: CardKind, name: Option<&str>, checked: bool) -> Action {
        let card = self.cards().into_iter().find(|card| card.kind == kind).unwrap();
        let name = name.map_or(card.peer, |name| name.parse().unwrap());
        let (id, digest) = (card.id, card.digest);
        Action::Pair {
            id,
            digest,
            name,
            trusted: false,
            safety_number_checked: checked,
            setup: Box::default(),
        }
    }

    pub fn pairing_with(&self, kind: CardKind, chosen: PairingSetup) -> Action {
        let mut action = self.pairing(kind, None, true);
        if let Action::Pair { setup, .. } = &mut action {
            **setup = chosen;
        }
        action
    }

    /// A joiner also confirms the safety number.
    pub fn accept(&mut self, kind: CardKind) {
        self.accept_with(kind, PairingSetup::default()).unwrap();
    }

    /// For the first peer.
    pub fn set_rules(&mut self, rules: Rules) {
        let key = self.store.checkpoint.peers()[0].key;
        self.touch(Action::SetRules { key, rules, access: None }).unwrap();
    }

    pub fn question(&mut self, question: &str) -> RequestId {
        self.ask(None, plain(question)).unwrap()
    }

    pub fn answer(&mut self, id: RequestId, answer: &str) {
        self.reply(OWN_AGENT, id, text(answer), Default::default()).unwrap();
    }

    pub fn state_of(&mut self, id: RequestId) -> RequestState {
        self.for_agent().peek(id).unwrap().state
    }

    pub fn inbox(&mut self) -> Vec<RequestId> {
        self.for_agent()
            .read_inbox(SessionId::random(), 0)
            .items
            .iter()
            .map(|item| item.id)
            .collect()
    }

    pub fn invite(&mut self) -> String {
        self.transact(|tx| pairing::create_invite(tx, Vec::new(), None)).unwrap().code
    }
}

/// Each of these is one event, as the node would run it.
impl Computer {
    pub fn ask(&mut self, peer: Option<&str>, question: NewQuestion) -> Result<RequestId, Problem> {
        self.transact(|tx| question::ask(tx, peer, question))
    }

    pub fn reply(
        &mut self,
        run: Option<RunId>,
        id: RequestId,
        answer: Text,
        sources: Sources,
    ) -> Result<(), Problem> {
        let speaker = self.speaker(run);
        self.transact(|tx| {
            question::reply(tx, speaker, id, Answer { text: answer, sources, checks: Vec::new() })
        })
    }

    pub fn request_task(&mut self, peer: Option<&str>, task: Text) -> Result<RequestId, Problem> {
        self.transact(|tx| task::request(tx, peer, task, Default::default()))
    }

    pub fn reply_to_task(&mut self, id: RequestId, reply: Text) -> Result<(), Problem> {
        self.transact(|tx| task::reply(tx, id, reply))
    }

    /// Returns whether the note became a card.
    pub fn update_task(
        &mut self,
        run: Option<RunId>,
        id: RequestId,
        note: Text,
    ) -> Result<bool, Problem> {
        let speaker = self.speaker(run);
        self.transact(|tx| task::add_note(tx, speaker, id, note))
    }

    pub fn complete_task(
        &mut self,
        run: Option<RunId>,
        id: RequestId,
        completion: Completion,
        summary: Text,
    ) -> Result<(), Problem> {
        let speaker = self.speaker(run);
        self.transact(|tx| task::complete(tx, speaker, id, completion, summary))
    }

    pub fn receipt(&self, id: RequestId) -> Result<TaskReceipt, Problem> {
        task::receipt(self.state(), id)
    }

    pub fn request_file(&mut self, path: Text, reason: Option<Text>) -> Result<RequestId, Problem> {
        self.transact(|tx| files::request_file(tx, None, path, reason))
    }

    pub fn request_listing(&mut self, path: Option<Text>) -> Result<RequestId, Problem> {
        self.transact(|tx| files::request_listing(tx, None, path, None, 0))
    }

    pub fn offer(
        &mut self,
        peer: PublicKey,
        source: FileSource,
        answers: Option<RequestId>,
    ) -> Result<RequestId, Problem> {
        let offer = NewOffer { source, note: None, answers };
        self.transact(|tx| files::offer(tx, Speaker::OWN_AGENT, peer, offer))
    }

    pub fn offer_in_run(
        &mut self,
        run: RunId,
        id: RequestId,
        source: FileSource,
        note: Option<Text>,
    ) -> Result<RequestId, Problem> {
        let speaker = self.speaker(Some(run));
        self.transact(|tx| files::offer_from_run(tx, speaker, id, None, source, note))
    }

    /// Plays the node's part, if it is told to prepare files.
    pub fn finish_preparing(&mut self, source: FileSource) {
        if let Some(TransferJobCommand::Start(
            job,
            request,
            TransferJob::Prepare { choices, limit, .. },
        )) = self.poll_transfer_jobs().pop()
        {
            let secret_paths = &drawbridge_files::secret_paths(&self.home);
            let preparation = Preparation {
                source,
                choices,
                limit,
                secret_paths,
                harmless: &[],
                is_cancelled: &|| false,
            };
            let prepared = preparation.run(&Workspace::of(&self.home, request)).unwrap();
            self.finish_transfer_job(job, TransferJobResult::Prepared(prepared));
        }
    }

    pub fn ask_brain(&mut self, peer: Option<&str>, query: Text) -> Result<RequestId, Problem> {
        self.transact(|tx| search::ask(tx, peer, query))
    }

    pub fn record_decision(
        &mut self,
        decision: Decision,
        share: bool,
    ) -> Result<DecisionId, Problem> {
        Ok(self.transact(|tx| brain::record(tx, decision, share))?.id)
    }

    pub fn unshare_decision(&mut self, id: DecisionId) -> Result<String, Problem> {
        self.transact(|tx| brain::unshare(tx, id))
    }

    pub fn delete_decision(&mut self, id: DecisionId) -> Result<String, Problem> {
        self.transact(|tx| brain::delete(tx, id))
    }

    pub fn cancel(&mut self, id: RequestId) -> Result<(), Problem> {
        self.transact(|tx| requests::cancel(tx, id))
    }

    /// Returns the request's id and the safety number.
    pub fn join(&mut self, code: &str) -> Result<(RequestId, String), Problem> {
        self.transact(|tx| pairing::join(tx, code))
    }

    pub fn propose_relay(&mut self, choice: Option<RelayChoice>) -> Result<RequestId, Problem> {
        self.transact(|tx| relay_change::propose(tx, choice))
    }

    pub fn revoke_grant(&mut self, id: GrantId) -> Result<String, Problem> {
        self.transact(|tx| approvals::revoke_grant(tx, id))
    }

    pub fn after_restore(&mut self) {
        self.transact(account::after_restore).unwrap();
    }

    pub fn page_state(&self) -> PageState {
        self.for_person().page_state()
    }
}

impl Deref for Computer {
    type Target = Exchange;

    fn deref(&self) -> &Exchange {
        &self.exchange
    }
}

impl DerefMut for Computer {
    fn deref_mut(&mut self) -> &mut Exchange {
        &mut self.exchange
    }
}
