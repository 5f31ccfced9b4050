//! The computer whose files or listing would leave.

use drawbridge_checkpoint::{FromDisk, ToAgent, ToPeer};
use drawbridge_files::{FolderChoices, Prepared, SharedFolders, Unsendable};
use drawbridge_model::limits::MAX_NOTE_BYTES;
use drawbridge_model::wire::{Message, TransferOutcome};
use drawbridge_model::{FileSource, Listing, Problem, PublicKey, RequestId, Rule, Text};
use drawbridge_screen::Flag;

use super::{Picker, Selection};
use crate::request::{Direction, Ending, Kind, Request, Stage};
use crate::{Exchange, Speaker};

impl Exchange {
    /// Whom an offer would go to. A request that it answers settles that.
    pub fn recipient(
        &self,
        peer: Option<&str>,
        answers: Option<RequestId>,
    ) -> Result<PublicKey, Problem> {
        let Some(id) = answers else { return self.peer_named(peer) };
        let asker = self.find(id)?.ok_or(Problem::UnknownRequest)?.peer;
        match peer.filter(|typed| !typed.trim().is_empty()) {
            Some(_) if self.peer_named(peer)? != asker => Err(Problem::NotAwaitingFile),
            _ => Ok(asker),
        }
    }

    pub fn shares(&self, peer: PublicKey) -> SharedFolders {
        SharedFolders(
            self.checkpoint.peer(peer).map(|peer| peer.folders.clone()).unwrap_or_default(),
        )
    }

    /// The agent's offer. A call that is retried gives the same request.
    pub fn offer(
        &mut self,
        speaker: Speaker,
        peer: PublicKey,
        source: FileSource,
        note: Option<Text>,
        answers: Option<RequestId>,
    ) -> Result<RequestId, Problem> {
        let by = match speaker {
            Speaker::Open => Picker::Agent,
            Speaker::Run(_) => Picker::Run,
        };
        if note.as_ref().is_some_and(|note| !note.is_plain_within(MAX_NOTE_BYTES)) {
            return Err(Problem::BadFileText);
        }
        let is_same = |request: &Request| {
            request
                .selection()
                .is_some_and(|it| (it.by, &it.source, &it.note) == (by, &source, &note))
        };
        let same = match answers {
            Some(id) => self.find(id)?.filter(is_same).map(|request| request.id),
            None => self.open_like((Kind::Offer, peer), is_same),
        };
        if let Some(id) = same {
            return Ok(id);
        }
        let selection = Selection { source, by, note, choices: None };
        match answers {
            // While the request is a card, it is the person's alone.
            Some(id) if self.requests.get(id).is_some_and(|it| self.is_with(it, speaker)) => {
                self.answer_with(id, selection).map(|()| id)
            }
            Some(_) => Err(Problem::NotAwaitingFile),
            None => self.open_offer(peer, selection),
        }
    }

    /// The person's offer, which then takes a touch.
    pub fn offer_picked(
        &mut self,
        peer: PublicKey,
        source: FileSource,
        note: Text,
    ) -> Result<RequestId, Problem> {
        self.checkpoint.peer(peer).ok_or(Problem::NotPaired)?;
        let is_same = |request: &Request| request.selection().is_some_and(|it| it.source == source);
        match self.open_like((Kind::Offer, peer), is_same) {
            Some(id) => Ok(id),
            None => {
                let selection =
                    Selection { source, by: Picker::Person, note: Some(note), choices: None };
                self.open_offer(peer, selection)
            }
        }
    }

    /// The person's choice for a request that named nothing. It then takes a touch.
    pub fn pick(&mut self, id: RequestId, source: FileSource) -> Result<(), Problem> {
        self.answer_with(id, Selection { source, by: Picker::Person, note: None, choices: None })
    }

    /// Replaces a folder's card by one with more or less in it, which takes a touch.
    pub fn revise(&mut self, id: RequestId, choices: FolderChoices) -> Result<(), Problem> {
        let request = self.requests.get(id).filter(|request| request.can_revise());
        let selection = request.and_then(Request::selection).ok_or(Problem::CardChanged)?;
        let selection = Selection { choices: Some(choices), ..selection.clone() };
        self.transact(|this| {
            this.prepare(id, Some(selection));
            Ok(())
        })
    }

    /// With no selection, what the peer asked for is looked up.
    pub(crate) fn prepare(&mut self, id: RequestId, selection: Option<Selection>) {
        self.checkpoint.withdraw(id);
        self.amend(id, |request| (request.for_agent, request.flags) = (None, Vec::new()));
        let peer = self.requests.get(id).and_then(|request| self.checkpoint.peer(request.peer));
        let is_automatic = peer.is_some_and(|peer| peer.rules.files == Rule::Automatic);
        self.amend_transfer(id, |transfer| {
            let is_by_agent = selection.as_ref().is_some_and(|selection| selection.by.is_agent());
            transfer.awaits_touch = !is_automatic && !is_by_agent;
            (transfer.selection, transfer.given, transfer.overview) = (selection, None, None);
        });
        match self.is_forbidden(id) {
            true => self.end(id, Ending::Forbidden),
            false => self.advance(id, Stage::Preparing),
        }
    }

    pub(super) fn submit_listing(
        &mut self,
        request: &Request,
        listing: Listing,
        flags: Vec<Flag>,
        from: SharedFolders,
    ) {
        let message = Message::Listing { id: request.id, listing };
        let from_disk = FromDisk {
            asked: request.asked().cloned(),
            reach: from.0,
            was_shared: true,
            needs_touch: false,
            by_run: false,
            files: None,
        };
        self.amend_transfer(request.id, |transfer| transfer.given = Some(message.clone()));
        self.submit_from_disk(request, message, from_disk, flags);
    }

    /// Nothing shared has that name, so it is for the person or their agent to say what was meant.
    pub(super) fn submit_unresolved(&mut self, request: &Request) {
        self.amend_transfer(request.id, |transfer| transfer.selection = None);
        if let Some(message) = request.asked().cloned() {
            self.submit_to_agent(request.id, ToAgent { peer: request.peer, message }, Vec::new());
        }
    }

    pub(super) fn submit_prepared(&mut self, request: &Request, prepared: Prepared) {
        let Prepared { source, plan, screened, overview, paths } = prepared;
        let (summary, flags) = (screened.summary(), screened.flags().to_vec());
        // The limit may have been lowered meanwhile.
        if self.limit_for(request).check(summary.largest).is_err() {
            return self.prepare(request.id, request.selection().cloned());
        }
        let selection = request.selection().cloned().unwrap_or_else(|| Selection::asked(&source));
        let (id, note) = (request.id, selection.note.clone());
        let (left_out, left_out_why) = (overview.skipped_count, overview.skipped_why.clone());
        let message = match request.kind {
            Kind::Offer => Message::Offer { id, summary, note, left_out, left_out_why },
            _ => Message::Files { id, summary, note, left_out, left_out_why },
        };
        let mut from_disk = selection.origin(request, overview.holds_ignored);
        from_disk.files = Some((source, plan));
        self.store_file_names(id, &overview, &paths);
        self.amend_transfer(id, |transfer| {
            transfer.selection = Some(selection);
            (transfer.given, transfer.overview) = (Some(message.clone()), Some(overview));
        });
        self.submit_from_disk(request, message, from_disk, flags);
    }

    /// A choice on the page that cannot be sent costs only that choice, not the request.
    pub(super) fn give_up_preparing(&mut self, request: &Request, unsendable: Unsendable) {
        let Unsendable { source, fault, is_sensitive: needs_touch } = unsendable;
        let (id, cause) = (request.id, self.fault_sentence(request, fault));
        let selection = request.selection().cloned().unwrap_or_else(|| Selection::asked(&source));
        match (selection.choices, selection.by) {
            (Some(choices), _) if choices.include_ignored || choices.include_history => {
                let name = &source.name;
                self.warn_about(id, format!("That much of {name} cannot be included. {cause}"));
                let choices =
                    FolderChoices { include_ignored: false, include_history: false, ..choices };
                self.prepare(id, Some(Selection { choices: Some(choices), ..selection }));
            }
            (_, Picker::Person) if request.asked().is_some() => {
                self.warn_about(id, format!("What you picked cannot be sent. {cause}"));
                self.submit_unresolved(request);
            }
            (_, Picker::Peer) => {
                let message = Message::Ended { id, outcome: TransferOutcome::Failed { fault } };
                let from_disk = selection.origin(request, needs_touch);
                self.amend_transfer(id, |transfer| transfer.selection = Some(selection));
                self.submit_from_disk(request, message, from_disk, Vec::new());
            }
            (_, Picker::Agent | Picker::Run | Picker::Person) => {
                self.end(id, Ending::Failed(fault))
            }
        }
    }

    fn submit_from_disk(
        &mut self,
        request: &Request,
        message: Message,
        from_disk: FromDisk,
        flags: Vec<Flag>,
    ) {
        let item =
            ToPeer { from_disk: Some(from_disk.into()), ..ToPeer::new(request.peer, message) };
        self.submit_to_peer(request.id, item, flags);
    }

    fn open_offer(&mut self, peer: PublicKey, selection: Selection) -> Result<RequestId, Problem> {
        self.check_room_to_ask(peer)?;
        let id = RequestId::random();
        self.transact(|this| {
            this.open_request(id, (Kind::Offer, Direction::Outgoing), peer, None);
            this.prepare(id, Some(selection));
            Ok(id)
        })
    }

    fn answer_with(&mut self, id: RequestId, selection: Selection) -> Result<(), Problem> {
        if !self.requests.get(id).is_some_and(Request::awaits_pick) {
            return Err(Problem::NotAwaitingFile);
        }
        self.transact(|this| {
            if selection.by.is_agent() {
                this.note_reply(id);
            }
            this.prepare(id, Some(selection));
            Ok(())
        })
    }
}

impl Selection {
    fn asked(source: &FileSource) -> Self {
        Self { source: source.clone(), by: Picker::Peer, note: None, choices: None }
    }

    fn origin(&self, request: &Request, needs_touch: bool) -> FromDisk {
        FromDisk {
            asked: request.asked().filter(|_| !self.by.is_agent()).cloned(),
            reach: vec![self.source.path().to_string_lossy().into_owned()],
            was_shared: self.source.shared,
            needs_touch: needs_touch || self.by == Picker::Person || self.choices.is_some(),
            by_run: self.by == Picker::Run,
            files: None,
        }
    }
}

impl Request {
    /// Not once the peer has been told what to expect.
    pub fn can_revise(&self) -> bool {
        self.sends_files()
            && !self.offered
            && matches!(self.stage, Stage::Held | Stage::AnswerHeld)
            && self.overview().is_some_and(|overview| overview.is_folder)
    }
}
