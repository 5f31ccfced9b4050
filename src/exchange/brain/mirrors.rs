//! Keeps each peer's copy of this computer's brain up to date, one page at a time.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use drawbridge_checkpoint::{DecisionRevision, Peer, ToPeer};
use drawbridge_model::limits::{BRAIN_PAGE_BYTES, MAX_REMOVED_PER_PAGE};
use drawbridge_model::wire::{AckStatus, BrainPage, Message};
use drawbridge_model::{DecisionId, Digest, PublicKey, RequestId, Rule, Timestamp};
use drawbridge_store::{AuditEvent, Row, Table, Vault, VaultError};
use serde::{Deserialize, Serialize};

use crate::outbox::Item;
use crate::{Exchange, PipeId};

/// How often a linked peer hears that its copy is still up to date.
const CONFIRMATION_TIME: Duration = Duration::from_secs(15 * 60);

pub struct Mirrors {
    pub rows: Table<Mirror>,
    /// When each peer was last sent a page, and on which link.
    sent: HashMap<PublicKey, (PipeId, Timestamp)>,
    /// The link on which a peer last refused a page, and whether that ends the copy for this link.
    refused: HashMap<PublicKey, (PipeId, bool)>,
}

/// How far a peer's copy is, counting the page that is in the outbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mirror {
    peer: PublicKey,
    copy: RequestId,
    /// The rule under which it was filled. Another makes it start over.
    sending: Rule,
    walk: Walk,
    /// Behind the walk, and changed since.
    due: BTreeSet<DecisionId>,
}

/// The first pass over all decisions, in the order of their ids.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Walk {
    NotBegun,
    After(Option<DecisionId>),
    Done,
}

enum Step {
    Withdraw,
    StartOver,
    TakeBack(u64),
    Send(PipeId),
}

impl Row for Mirror {
    type Key = Digest;
    const TABLE: &str = "mirrors";

    fn key(&self) -> Digest {
        self.peer.record_id()
    }
}

impl Mirrors {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        Ok(Self { rows: Table::load(vault)?, sent: HashMap::new(), refused: HashMap::new() })
    }

    /// Its first page replaces whatever the peer has.
    pub fn start_over(&mut self, peer: &Peer) {
        let (copy, sending) = (RequestId::random(), peer.rules.sending);
        let (walk, due) = (Walk::NotBegun, BTreeSet::new());
        self.rows.insert(Mirror { peer: peer.key, copy, sending, walk, due });
    }
}

impl Walk {
    fn has_passed(self, id: DecisionId) -> bool {
        match self {
            Self::NotBegun => false,
            Self::After(last) => Some(id) <= last,
            Self::Done => true,
        }
    }
}

impl Exchange {
    /// Whether the peer has yet to confirm a change to this decision in its copy.
    pub(super) fn is_change_unconfirmed(&self, id: DecisionId, peer: PublicKey) -> bool {
        let mirror = self.mirrors.rows.get(peer.record_id());
        let names_it = |page: &BrainPage| {
            page.removed.contains(&id) || page.decisions.iter().any(|one| one.id == id)
        };
        mirror.is_some_and(|mirror| mirror.due.contains(&id))
            || self
                .unconfirmed_about_copy(peer)
                .any(|message| matches!(message, Message::BrainPage(page) if names_it(page)))
    }

    /// Whether the peer may still have an earlier copy, which is being replaced or withdrawn.
    pub(super) fn may_have_old_copy(&self, peer: PublicKey) -> bool {
        self.mirrors.rows.get(peer.record_id()).is_some_and(|mirror| mirror.walk == Walk::NotBegun)
            || self
                .unconfirmed_about_copy(peer)
                .any(|message| !matches!(message, Message::BrainPage(page) if !page.first))
    }

    /// Whether the peer has confirmed that its copy holds the decision as it is now.
    pub(super) fn has_confirmed(&self, id: DecisionId, peer: PublicKey) -> bool {
        self.is_copied(id, peer)
            && self
                .mirrors
                .rows
                .get(peer.record_id())
                .is_some_and(|mirror| mirror.walk.has_passed(id))
            && !self.is_change_unconfirmed(id, peer)
            && !self.may_have_old_copy(peer)
    }

    fn unconfirmed_about_copy(&self, peer: PublicKey) -> impl Iterator<Item = &Message> {
        self.outbox.items.iter().filter(move |item| is_about_copy(item, peer)).map(Item::message)
    }

    /// For a new peer or new rules. A peer with nothing to get hears nothing.
    pub(crate) fn offer_copy(&mut self, key: PublicKey) {
        if let Some(peer) = self.checkpoint.peer(key)
            && self.mirrors.rows.get(key.record_id()).is_none()
            && self.checkpoint.decisions().any(|entry| entry.is_in_copy_of(peer))
        {
            self.mirrors.start_over(peer);
        }
    }

    pub(super) fn mirror_revision(&mut self, DecisionRevision { id, before }: &DecisionRevision) {
        let versions = || before.iter().chain(self.checkpoint.decision(*id));
        for peer in self.checkpoint.peers() {
            match self.mirrors.rows.get(peer.key.record_id()) {
                _ if !versions().any(|entry| entry.is_in_copy_of(peer)) => {}
                Some(mirror) if !mirror.walk.has_passed(*id) => {}
                // The list is written whole at each change, so a long one is not worth keeping.
                Some(mirror) if mirror.due.len() < MAX_REMOVED_PER_PAGE => {
                    self.mirrors.rows.get_mut(peer.key.record_id()).map(|it| it.due.insert(*id));
                }
                _ => self.mirrors.start_over(peer),
            }
        }
    }

    /// What is due follows from stored state, so a step that cannot be stored is simply taken later.
    pub(crate) fn tend_mirrors(&mut self) {
        for key in self.mirrors.rows.iter().map(|mirror| mirror.peer).collect::<Vec<_>>() {
            while let Some(step) = self.next_step(key) {
                let sends = matches!(step, Step::Send(_));
                let taken = self.transact(|this| {
                    this.take_step(key, step);
                    Ok(())
                });
                if sends || taken.is_err() {
                    break;
                }
            }
        }
    }

    pub(crate) fn settle_page(&mut self, key: PublicKey, receipt: AckStatus) {
        if matches!(receipt, AckStatus::Stored { .. }) {
            return;
        }
        if let Some((pipe, _)) = self.links.link_to(key) {
            // One new start mends a lost copy. More would let a peer keep this disk busy.
            let again = self.mirrors.refused.get(&key).is_some_and(|&(on, _)| on == pipe);
            self.mirrors.refused.insert(key, (pipe, again || receipt != AckStatus::Refused));
        }
        self.take_step(key, Step::StartOver);
    }

    fn next_step(&self, key: PublicKey) -> Option<Step> {
        let mirror = self.mirrors.rows.get(key.record_id())?;
        match self.checkpoint.peer(key).filter(|peer| peer.rules.brain == Rule::Automatic) {
            None => return Some(Step::Withdraw),
            Some(peer) if peer.rules.sending != mirror.sending => return Some(Step::StartOver),
            Some(_) => {}
        }
        let has_removal = || mirror.due.iter().any(|&id| !self.is_copied(id, key));
        if let Some(item) = self.outbox.items.iter().find(|item| is_about_copy(item, key)) {
            // A paused peer takes no decisions, and a removal must not wait behind them.
            let is_in_the_way = !item.message().gives_nothing() && has_removal();
            return (is_in_the_way || !self.checkpoint.can_revalidate(&item.clearance))
                .then_some(Step::TakeBack(item.number));
        }
        let (pipe, _) = self.links.link_to(key)?;
        let is_due = if self.checkpoint.is_paused() {
            mirror.walk == Walk::NotBegun || has_removal()
        } else {
            let is_recent = |&(on, at): &_| on == pipe && self.now.is_within(CONFIRMATION_TIME, at);
            mirror.walk != Walk::Done
                || !mirror.due.is_empty()
                || !self.mirrors.sent.get(&key).is_some_and(is_recent)
        };
        (is_due && self.mirrors.refused.get(&key) != Some(&(pipe, true)))
            .then_some(Step::Send(pipe))
    }

    fn take_step(&mut self, key: PublicKey, step: Step) {
        match step {
            Step::Withdraw => {
                self.mirrors.rows.remove(key.record_id());
                self.outbox.remove_where(|item| is_about_copy(item, key));
                self.send_notice(key, Message::BrainWithdrawn { id: RequestId::random() });
            }
            Step::StartOver => {
                self.outbox.remove_where(|item| item.peer() == key && item.is_brain_page());
                self.checkpoint.peer(key).into_iter().for_each(|it| self.mirrors.start_over(it));
            }
            Step::TakeBack(number) => self.take_back(key, number),
            Step::Send(pipe) => self.queue_page(key, pipe),
        }
    }

    /// The peer may have had the page, so all that it names is due again.
    fn take_back(&mut self, key: PublicKey, number: u64) {
        let item = self.outbox.items.remove(number);
        let Some(Message::BrainPage(page)) = item.as_ref().map(Item::message) else { return };
        match self.mirrors.rows.get_mut(key.record_id()) {
            Some(mirror) if mirror.copy == page.id && !page.first => {
                mirror.due.extend(page.decisions.iter().map(|one| &one.id).chain(&page.removed));
            }
            _ => self.take_step(key, Step::StartOver),
        }
    }

    fn queue_page(&mut self, key: PublicKey, pipe: PipeId) {
        let Some(mut mirror) = self.mirrors.rows.get(key.record_id()).cloned() else { return };
        let gone = mirror.due.extract_if(.., |&id| !self.is_copied(id, key));
        let removed: Vec<_> = gone.take(MAX_REMOVED_PER_PAGE).collect();
        let (id, first) = (mirror.copy, mirror.walk == Walk::NotBegun);
        if first {
            mirror.walk = Walk::After(None);
        }
        let mut page = BrainPage { id, first, removed, decisions: Vec::new(), complete: false };
        if !self.checkpoint.is_paused() {
            // What takes something back goes alone, since a paused peer takes nothing else.
            let takes_back = first || !page.removed.is_empty();
            for id in if takes_back { Vec::new() } else { self.next_decisions(&mut mirror) } {
                if self.is_copied(id, key) && self.checkpoint.is_still_free_of_secrets(id) {
                    page.decisions
                        .extend(self.checkpoint.decision(id).map(|it| it.recorded.clone()));
                } else {
                    mirror.due.insert(id);
                }
            }
            page.complete = mirror.walk == Walk::Done && mirror.due.is_empty();
        }
        let (count, message) = (page.decisions.len(), Message::BrainPage(page));
        let Ok(cleared) = self.checkpoint.clear_by_rule(ToPeer::new(key, message)) else { return };
        if count > 0 {
            let event = AuditEvent::new("decisions_copied").peer(&self.checkpoint.name_of(key));
            self.checkpoint.log(event.detail(count));
        }
        self.mirrors.rows.insert(mirror);
        self.mirrors.sent.insert(key, (pipe, self.now));
        self.outbox.push(cleared, self.now);
    }

    /// As many as fill a page, which the mirror then counts as sent.
    fn next_decisions(&self, mirror: &mut Mirror) -> Vec<DecisionId> {
        let (mut ids, mut bytes) = (Vec::new(), 0);
        let size = |id| self.checkpoint.decision(id).map_or(0, |it| it.recorded.content.bytes());
        while bytes < BRAIN_PAGE_BYTES
            && let Some(id) = mirror.due.pop_first()
        {
            bytes += size(id);
            ids.push(id);
        }
        let (walk, peer) = (mirror.walk, mirror.peer);
        let ahead = self.checkpoint.decisions().map(|entry| entry.recorded.id);
        let ahead = ahead.take_while(|_| walk != Walk::Done).filter(|&id| !walk.has_passed(id));
        for id in ahead.filter(|&id| self.is_copied(id, peer)) {
            if bytes >= BRAIN_PAGE_BYTES {
                return ids;
            }
            bytes += size(id);
            ids.push(id);
            mirror.walk = Walk::After(Some(id));
        }
        mirror.walk = Walk::Done;
        ids
    }

    fn is_copied(&self, id: DecisionId, peer: PublicKey) -> bool {
        let both = self.checkpoint.decision(id).zip(self.checkpoint.peer(peer));
        both.is_some_and(|(entry, peer)| entry.is_in_copy_of(peer))
    }
}

fn is_about_copy(item: &Item, peer: PublicKey) -> bool {
    item.peer() == peer
        && matches!(item.message(), Message::BrainPage(_) | Message::BrainWithdrawn { .. })
}
