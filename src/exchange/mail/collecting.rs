//! Taking in a peer's letters: each once, and in order.

use std::time::Duration;

use drawbridge_model::mail::{EnvelopeId, Letter, MailAck};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{PublicKey, RequestId};

use super::{Correspondent, Mail};
use crate::{Exchange, Transaction, brain, delivery};

/// The new letters that one round collects. Their acknowledgements are rewritten with each one.
const LETTERS_PER_ROUND: usize = 128;
/// Collecting stops while this many acknowledgements cannot be deposited.
const MAX_UNSENT_ACKS: usize = 1024;
/// The most letters that are remembered for a retry after they found this computer busy. It is more
/// requests than an honest peer can have open. A peer mails a request again if it is dropped.
const MAX_PUT_OFF: usize = 512;
const RETRY_WHILE_STOPPED: Duration = Duration::from_secs(60);

impl Mail<'_> {
    /// The letters to fetch from a mailbox with these envelopes, in order, and whether more follow.
    pub fn letters_to_collect(&self, listed: &[EnvelopeId]) -> (Vec<EnvelopeId>, bool) {
        let Some(record) = self.record() else { return (Vec::new(), false) };
        let is_awaited =
            |id: &EnvelopeId| id.sequence().is_some_and(|number| record.awaits(number));
        let mut awaited: Vec<_> = listed.iter().copied().filter(is_awaited).collect();
        awaited.sort_by_key(|id| id.sequence());
        let put_off = awaited.partition_point(|id| id.sequence() <= Some(record.seen));
        let has_more = awaited.len() > put_off + LETTERS_PER_ROUND;
        awaited.truncate(put_off + LETTERS_PER_ROUND);
        (awaited, has_more)
    }

    /// Takes in a letter that the peer has signed, unless it is a repeat or out of date. The error is
    /// how long to wait before trying it again, and no later letter may be taken in before then.
    pub fn receive(&mut self, sequence: u64, letter: Letter) -> Result<(), Duration> {
        let record = self.record().filter(|_| self.can_collect()).ok_or(RETRY_WHILE_STOPPED)?;
        if !record.awaits(sequence) {
            return Ok(());
        }
        let peer = self.peer;
        let Exchange { store, delivery, mirror_sync, .. } = self.exchange;
        let status = match letter {
            Letter::Message { message } => {
                let subject = Subject::of(&message);
                delivery.receive(store, peer, *message, |tx, status| {
                    record_message(tx, peer, sequence, subject, status);
                })
            }
            Letter::Acks { acks } => delivery.receive_acks(store, peer, |tx| {
                Correspondent::update(tx, peer, |record| record.seen = record.seen.max(sequence));
                for refusal in acknowledge(tx, peer, &acks) {
                    mirror_sync.handle_refusal(tx, peer, brain::BY_MAIL, refusal);
                }
            }),
        };
        match status {
            AckStatus::Later { seconds } => Err(Duration::from_secs(seconds.into())),
            _ => Ok(()),
        }
    }

    /// The letters that can be removed from the mailbox. None is removed before its acknowledgement
    /// has been deposited, because the peer would take it for lost and mail it again.
    pub fn spent_letters(&self, listed: &[EnvelopeId]) -> Vec<EnvelopeId> {
        let Some(record) = self.record().filter(|record| record.acks.is_empty()) else {
            return Vec::new();
        };
        let is_spent = |id: &EnvelopeId| id.sequence().is_some_and(|number| !record.awaits(number));
        listed.iter().copied().filter(is_spent).collect()
    }

    /// Whether letters may be taken in now. Mail is not used while there is a link, and a paused
    /// computer leaves its mail where it is.
    fn can_collect(&self) -> bool {
        let state = &self.exchange.store;
        super::is_possible(state, self.peer)
            && !self.is_linked()
            && !state.is_paused()
            && self.record().is_some_and(|record| record.acks.len() < MAX_UNSENT_ACKS)
    }
}

/// The request that a message is about, and whether the message takes the place of earlier ones.
#[derive(Clone, Copy)]
struct Subject {
    request: Option<RequestId>,
    outdates_earlier: bool,
}

impl Subject {
    fn of(message: &Message) -> Self {
        Self { request: message.request(), outdates_earlier: !message.is_note() }
    }
}

/// Marks a letter as taken in and queues its acknowledgement or, if this computer was busy, keeps
/// it for a retry. This is part of the transaction in which the message takes effect.
fn record_message(
    tx: &mut Transaction,
    peer: PublicKey,
    sequence: u64,
    subject: Subject,
    status: AckStatus,
) {
    Correspondent::update(tx, peer, |record| {
        record.seen = record.seen.max(sequence);
        record.put_off.retain(|&earlier, &mut request| {
            earlier != sequence && !(subject.outdates_earlier && subject.request == Some(request))
        });
        if status != AckStatus::Busy {
            record.acks.push(MailAck { sequence, receipt: status });
        } else if let Some(request) = subject.request {
            record.put_off.insert(sequence, request);
        }
        if record.put_off.len() > MAX_PUT_OFF {
            record.put_off.pop_first();
        }
    });
}

/// Applies the peer's acknowledgements to the outbox. Returns the status of each page of a brain's
/// copy that the peer refused.
fn acknowledge(tx: &mut Transaction, peer: PublicKey, acks: &[MailAck]) -> Vec<AckStatus> {
    let is_final =
        |ack: &&MailAck| !matches!(ack.receipt, AckStatus::Later { .. } | AckStatus::Busy);
    let mut refusals = Vec::new();
    for ack in acks.iter().take(MAX_UNSENT_ACKS).filter(is_final) {
        let carried = tx.outbox.items.keys_where(|item| {
            item.mailed.is_some_and(|mailed| mailed.sequence == ack.sequence) && item.peer() == peer
        });
        for number in carried {
            refusals.extend(delivery::acknowledge(tx, number, ack.receipt));
        }
    }
    refusals
}
