//! Sends each peer the changes to its copy of this computer's brain, one page at a time.

use std::collections::HashMap;
use std::time::Duration;

use drawbridge_checkpoint::{Peer, ToPeer};
use drawbridge_model::limits::{BRAIN_PAGE_BYTES, MAX_REMOVED_PER_PAGE};
use drawbridge_model::wire::{AckStatus, BrainPage, Message};
use drawbridge_model::{Bytes, DecisionId, PublicKey, RequestId, Timestamp};
use drawbridge_store::AuditEvent;

use super::mirrors::{self, FirstPass, Mirror, belongs_in_copy, is_about_copy, mirror_of};
use crate::delivery::OutboxItem;
use crate::links::Links;
use crate::state::StateStore;
use crate::{PipeId, State, Transaction, delivery, mail};

/// How often a linked peer hears that its copy is still up to date.
const CONFIRM_EVERY: Duration = Duration::from_secs(15 * 60);
/// Stands in for the link while pages go by mail.
pub(crate) const BY_MAIL: PipeId = Bytes([0; 8]);

#[derive(Default)]
pub(crate) struct MirrorSync {
    /// When each peer was last sent a page, and on which link.
    last_sent: HashMap<PublicKey, (PipeId, Timestamp)>,
    refusals: HashMap<PublicKey, Refusal>,
}

/// The last time that a peer refused a page.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Refusal {
    link: PipeId,
    /// No more pages are sent on that link.
    is_final: bool,
}

enum SyncStep {
    Withdraw,
    StartOver,
    /// Takes the page with this number out of the outbox.
    TakeBack(u64),
    QueuePage(PipeId),
}

impl MirrorSync {
    /// Queues the next page for each peer that is due one. What is due follows from stored state,
    /// so a step that cannot be stored is simply taken later.
    pub fn queue_pages(&mut self, store: &mut StateStore, links: &Links) {
        for peer in store.mirrors.iter().map(|mirror| mirror.peer).collect::<Vec<_>>() {
            let link =
                links.pipe_to(peer).or_else(|| mail::is_possible(store, peer).then_some(BY_MAIL));
            while let Some(step) = self.next_step(store, peer, link) {
                let is_last = matches!(step, SyncStep::QueuePage(_));
                if store.change(|tx| self.take_step(tx, peer, step)).is_err() || is_last {
                    break;
                }
            }
        }
    }

    /// Restarts the copy after a refusal, which repairs a copy that the peer has lost. This is
    /// tried only once on a link, or the peer could keep this computer's disk busy.
    pub fn handle_refusal(
        &mut self,
        tx: &mut Transaction,
        peer: PublicKey,
        link: PipeId,
        status: AckStatus,
    ) {
        let is_repeated = self.refusals.get(&peer).is_some_and(|refusal| refusal.link == link);
        self.refusals
            .insert(peer, Refusal { link, is_final: is_repeated || status != AckStatus::Refused });
        restart_copy(tx, peer);
    }

    fn next_step(&self, state: &State, peer: PublicKey, link: Option<PipeId>) -> Option<SyncStep> {
        let mirror = mirror_of(state, peer)?;
        match state.checkpoint.peer(peer).and_then(Peer::rule_for_copy) {
            None => return Some(SyncStep::Withdraw),
            Some(sending) if sending != mirror.sending => return Some(SyncStep::StartOver),
            Some(_) => {}
        }
        let has_removal = || mirror.due.iter().any(|&id| !belongs_in_copy(state, id, peer));
        if let Some(item) = state.outbox.items.iter().find(|item| is_about_copy(item, peer)) {
            // A paused peer takes no decisions, and a removal must not wait behind them.
            let blocks_removal = !item.message().passes_while_paused() && has_removal();
            // An acknowledgement by mail can take days, so new changes join the page that waits.
            let is_outdated = link == Some(BY_MAIL)
                && !mirror.due.is_empty()
                && matches!(item.message(), Message::BrainPage(page) if page.complete && page.removed.is_empty());
            return (blocks_removal
                || is_outdated
                || !state.checkpoint.can_revalidate(&item.clearance))
            .then_some(SyncStep::TakeBack(item.number));
        }
        let link = link?;
        let is_due = if state.is_paused() {
            mirror.first_pass == FirstPass::NotBegun || has_removal()
        } else {
            let was_confirmed_recently = self.last_sent.get(&peer).is_some_and(|&(sent_on, at)| {
                sent_on == link && state.now.is_within(CONFIRM_EVERY, at)
            });
            mirror.first_pass != FirstPass::Done
                || !mirror.due.is_empty()
                || (!was_confirmed_recently && link != BY_MAIL)
        };
        let is_refused = self.refusals.get(&peer) == Some(&Refusal { link, is_final: true });
        (is_due && !is_refused).then_some(SyncStep::QueuePage(link))
    }

    fn take_step(&mut self, tx: &mut Transaction, peer: PublicKey, step: SyncStep) {
        match step {
            SyncStep::Withdraw => {
                tx.mirrors.remove(peer.record_id());
                tx.outbox.remove_where(|item| is_about_copy(item, peer));
                delivery::send_notice(
                    tx,
                    peer,
                    Message::BrainWithdrawn { id: RequestId::random() },
                );
            }
            SyncStep::StartOver => restart_copy(tx, peer),
            SyncStep::TakeBack(number) => take_back(tx, peer, number),
            SyncStep::QueuePage(link) => {
                if queue_page(tx, peer, link).is_some() {
                    self.last_sent.insert(peer, (link, tx.now));
                }
            }
        }
    }
}

fn restart_copy(tx: &mut Transaction, peer: PublicKey) {
    tx.outbox.remove_where(|item| item.peer() == peer && item.is_brain_page());
    mirrors::start_over(tx, peer);
}

/// Removes a page from the outbox. The peer may already have the page, so every decision that it
/// names is due again.
fn take_back(tx: &mut Transaction, peer: PublicKey, number: u64) {
    let item = tx.outbox.items.remove(number);
    let Some(Message::BrainPage(page)) = item.as_ref().map(OutboxItem::message) else { return };
    match tx.mirrors.get_mut(peer.record_id()) {
        Some(mirror) if mirror.copy == page.id && !page.first => {
            mirror
                .due
                .extend(page.decisions.iter().map(|decision| &decision.id).chain(&page.removed));
        }
        _ => restart_copy(tx, peer),
    }
}

/// Puts the peer's next page in the outbox. `None` if the checkpoint does not clear the page.
fn queue_page(tx: &mut Transaction, peer: PublicKey, link: PipeId) -> Option<()> {
    let mut mirror = mirror_of(tx, peer)?.clone();
    let page = next_page(tx, &mut mirror, link);
    let count = page.decisions.len();
    let cleared = tx.checkpoint.clear_by_rule(ToPeer::new(peer, Message::BrainPage(page))).ok()?;
    if count > 0 {
        let name = tx.checkpoint.name_of(peer);
        tx.checkpoint.log(AuditEvent::new("decisions_copied").peer(&name).detail(count));
    }
    tx.mirrors.insert(mirror);
    tx.outbox.push(cleared, tx.now);
    Some(())
}

/// Builds the peer's next page, and updates `mirror` as if the page had been delivered.
fn next_page(tx: &mut Transaction, mirror: &mut Mirror, link: PipeId) -> BrainPage {
    let peer = mirror.peer;
    let gone = mirror.due.extract_if(.., |&id| !belongs_in_copy(tx, id, peer));
    let removed = gone.take(MAX_REMOVED_PER_PAGE).collect();
    let first = mirror.first_pass == FirstPass::NotBegun;
    if first {
        mirror.first_pass = FirstPass::After(None);
    }
    let mut page =
        BrainPage { id: mirror.copy, first, removed, decisions: Vec::new(), complete: false };
    if tx.is_paused() {
        return page;
    }
    // A page that takes something back holds nothing else, so that a paused peer accepts it. By
    // mail, an empty first page would delay the copy until both computers had been on once more.
    if (!first || link == BY_MAIL) && page.removed.is_empty() {
        for id in next_decisions(tx, mirror) {
            if belongs_in_copy(tx, id, peer) && tx.checkpoint.is_still_free_of_secrets(id) {
                page.decisions
                    .extend(tx.checkpoint.decision(id).map(|stored| stored.recorded.clone()));
            } else {
                mirror.due.insert(id);
            }
        }
    }
    page.complete = mirror.first_pass == FirstPass::Done && mirror.due.is_empty();
    page
}

/// Returns enough decisions to fill a page: first those that have changed, and then the next ones
/// that the first pass has not sent yet.
fn next_decisions(state: &State, mirror: &mut Mirror) -> Vec<DecisionId> {
    let size =
        |id| state.checkpoint.decision(id).map_or(0, |stored| stored.recorded.content.bytes());
    let mut ids = Vec::new();
    let mut bytes = 0;
    while bytes < BRAIN_PAGE_BYTES
        && let Some(id) = mirror.due.pop_first()
    {
        bytes += size(id);
        ids.push(id);
    }
    let Mirror { first_pass, peer, .. } = *mirror;
    if first_pass == FirstPass::Done {
        return ids;
    }
    let all = state.checkpoint.decisions().map(|stored| stored.recorded.id);
    for id in all.filter(|&id| !first_pass.has_passed(id) && belongs_in_copy(state, id, peer)) {
        if bytes >= BRAIN_PAGE_BYTES {
            return ids;
        }
        bytes += size(id);
        ids.push(id);
        mirror.first_pass = FirstPass::After(Some(id));
    }
    mirror.first_pass = FirstPass::Done;
    ids
}
