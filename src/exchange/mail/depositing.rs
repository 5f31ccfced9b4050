//! Bringing the outgoing mailbox into line with the outbox.

use std::collections::HashSet;

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::mail::{EnvelopeId, MAX_MAILED_BYTES, MAX_MAILED_ENTRIES, MailAck, ParcelId};
use drawbridge_model::wire::Message;
use drawbridge_model::{ManifestSummary, Problem, PublicKey, RelayAddress, RequestId};

use super::record::{forget_letters, set_mailed};
use super::{Correspondent, Mail, Mailed};
use crate::State;
use crate::delivery::OutboxItem;
use crate::requests::request::Request;
use crate::requests::{attachments, task};

/// What to do with the outgoing mailbox, in this order.
#[derive(Default)]
pub struct Deposit {
    pub withdraw: Vec<EnvelopeId>,
    /// The acknowledgements to deposit, with the sequence number of their letter.
    pub acks: Option<(u64, Vec<MailAck>)>,
    /// The messages to deposit, each with the sequence number of its letter.
    pub messages: Vec<(u64, Cleared<ToPeer>)>,
    /// Transfers whose files are to be deposited. Their messages follow in a later round.
    pub parcels: Vec<(RequestId, ManifestSummary)>,
}

impl Mail<'_> {
    /// Decides what to withdraw from the outgoing mailbox, and what to deposit in it.
    ///
    /// `listed` is what the mailbox at `relay` held before this round collected anything. A letter
    /// that had gone by then is mailed again if its acknowledgement is not among the peer's mail,
    /// which is known only if the round `has_collected_all`.
    pub fn plan_deposit(
        &mut self,
        relay: RelayAddress,
        listed: &[EnvelopeId],
        has_collected_all: bool,
    ) -> Result<Deposit, Problem> {
        let peer = self.peer;
        let may_deposit = !self.is_linked() && super::is_possible(&self.exchange.store, peer);
        self.exchange.store.transact(|tx| {
            let Some(mut record) = Correspondent::of(tx, peer).cloned() else {
                return Ok(Deposit::default());
            };
            let listed: HashSet<_> = listed.iter().copied().collect();
            let parcels: Vec<_> = parcels_for(tx, peer).collect();
            let is_complete = |id| listed.contains(&ParcelId::of(id).last_envelope());
            let mut deposit = Deposit::default();
            let mut kept = HashSet::new();
            if may_deposit {
                if !record.acks.is_empty() {
                    deposit.acks = Some((record.next_sequence(tx.now), record.acks.clone()));
                }
                deposit.parcels.extend(parcels.iter().filter(|(id, _)| !is_complete(*id)));
                let ready = ready_items(tx, &record, is_complete);
                for number in tx.outbox.items.keys_where(|item| item.peer() == peer) {
                    let Some(item) = tx.outbox.items.get(number) else { continue };
                    let letter = item.mailed.map(|mailed| EnvelopeId::Message(mailed.sequence));
                    let marked =
                        |is_stored| item.mailed.map(|mailed| Mailed { is_stored, ..mailed });
                    let mailed = if !ready.contains(&number) {
                        marked(false)
                    } else if letter.is_some_and(|letter| listed.contains(&letter)) {
                        kept.extend(letter);
                        marked(true)
                    } else if item.is_in_mailbox() && !has_collected_all {
                        item.mailed
                    } else if let Some(cleared) = tx.checkpoint.revalidate(&item.clearance) {
                        let sequence = record.next_sequence(tx.now);
                        deposit.messages.push((sequence, cleared));
                        Some(Mailed { sequence, is_stored: false })
                    } else {
                        marked(false)
                    };
                    set_mailed(tx, number, mailed);
                }
            }

            let parcels: HashSet<_> = parcels.iter().map(|(id, _)| ParcelId::of(*id)).collect();
            let is_wanted = |id: &EnvelopeId| {
                kept.contains(id) || id.parcel().is_some_and(|parcel| parcels.contains(&parcel))
            };
            let is_acks = |id: &EnvelopeId| matches!(id, EnvelopeId::Acks(_));
            deposit.withdraw.extend(listed.iter().filter(|id| !is_wanted(id) && !is_acks(id)));
            let adds = !deposit.messages.is_empty() || !deposit.parcels.is_empty();
            // The relay is remembered until a listing shows that the withdrawals were carried out.
            if adds || listed.iter().all(is_acks) {
                record.relays.retain(|(used, _)| *used != relay);
                record.relays.extend(adds.then_some((relay, tx.now)));
            }
            Correspondent::update(tx, peer, |stored| *stored = record);
            Ok(deposit)
        })
    }

    /// Records that the relay has stored these letters of the last [`Deposit`].
    pub fn confirm_deposit(&mut self, stored: &[EnvelopeId]) -> Result<(), Problem> {
        let peer = self.peer;
        self.exchange.store.change(|tx| {
            if stored.iter().any(|id| matches!(id, EnvelopeId::Acks(_))) {
                Correspondent::update(tx, peer, |record| record.acks.clear());
            }
            for number in tx.outbox.items.keys_where(|item| item.peer() == peer) {
                let Some(item) = tx.outbox.items.get(number) else { continue };
                let is_confirmed =
                    |mailed: &Mailed| stored.contains(&EnvelopeId::Message(mailed.sequence));
                if let Some(mailed) = item.mailed.filter(is_confirmed) {
                    set_mailed(tx, number, Some(Mailed { is_stored: true, ..mailed }));
                }
                // Waiting for the acknowledgement, as on a link, would delay a task's patch until both
                // computers had been on once more.
                let item = tx.outbox.items.get(number).filter(|item| item.is_in_mailbox());
                if let Some(&Message::TaskResult { id, .. }) = item.map(OutboxItem::message) {
                    task::offer_patch_if_approved(tx, id);
                }
            }
        })
    }

    /// Records that the outgoing mailbox at a relay that is no longer used is now empty, or gone.
    pub fn confirm_emptied(&mut self, relay: &RelayAddress) -> Result<(), Problem> {
        let peer = self.peer;
        self.exchange.store.change(|tx| {
            Correspondent::update(tx, peer, |record| {
                record.relays.retain(|(used, _)| used != relay)
            });
            if Correspondent::of(tx, peer).is_some_and(|record| record.relays.is_empty()) {
                forget_letters(tx, peer);
            }
        })
    }
}

impl OutboxItem {
    pub(crate) fn is_in_mailbox(&self) -> bool {
        self.mailed.is_some_and(|mailed| mailed.is_stored)
    }
}

/// The transfers whose files the peer may fetch now, and that are small enough for mail.
pub(super) fn parcels_for(
    state: &State,
    peer: PublicKey,
) -> impl Iterator<Item = (RequestId, ManifestSummary)> {
    state.requests.iter().filter(move |request| request.peer == peer).filter_map(|request| {
        let clearance = request.body().clearance_to_send()?;
        let files = clearance.item().message().manifest().filter(fits_in_mail)?;
        state.checkpoint.can_revalidate(clearance).then_some((request.id, files))
    })
}

/// Whether the request's own files, or any of its attachments, must wait for a link.
pub(super) fn is_too_large(state: &State, request: &Request) -> bool {
    files_of(state, request).any(|(_, files)| !fits_in_mail(&files))
}

fn fits_in_mail(files: &ManifestSummary) -> bool {
    files.bytes <= MAX_MAILED_BYTES && files.entries <= MAX_MAILED_ENTRIES
}

/// The files that the peer has yet to fetch for a request: its own, and its attachments.
fn files_of(
    state: &State,
    request: &Request,
) -> impl Iterator<Item = (RequestId, ManifestSummary)> {
    [request.id].into_iter().chain(attachments::offers_of(request)).filter_map(|id| {
        let clearance = state.requests.get(id)?.body().clearance_to_send()?;
        Some((id, clearance.item().message().manifest()?))
    })
}

/// The items that may be in the mailbox now. A message goes only after the files that it brings, and
/// an attachment only with its request.
fn ready_items(
    state: &State,
    record: &Correspondent,
    has_parcel: impl Fn(RequestId) -> bool,
) -> HashSet<u64> {
    let mut held_back = HashSet::new();
    let mut ready = HashSet::new();
    for item in state.outbox.items.iter().filter(|item| item.peer() == record.key) {
        let message = item.message();
        let brings_files = message.manifest().is_some() || !message.attachments().is_empty();
        let request = message.request().and_then(|id| state.requests.get(id));
        let lacks_files = request
            .filter(|_| brings_files)
            .is_some_and(|request| files_of(state, request).any(|(id, _)| !has_parcel(id)));
        let follows_held_back =
            matches!(message, Message::Offer { part_of: Some(id), .. } if held_back.contains(id));
        if Some(message.revision()) <= record.revision
            && state.checkpoint.can_revalidate(&item.clearance)
            && !lacks_files
            && !follows_held_back
        {
            ready.insert(item.number);
        } else {
            held_back.extend(message.request());
        }
    }
    ready
}
