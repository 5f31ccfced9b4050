//! Mail, which carries the outbox through a relay while there is no link.
//!
//! A mailbox mirrors the outbox. An item stays in the outbox until the peer acknowledges it, by mail
//! or on a link, and whatever leaves the outbox is withdrawn from the mailbox. The node does this in
//! rounds, one at a time for each peer: it lists its outgoing mailbox, collects, deposits, and then
//! removes what it has collected. `docs/mail.md` describes the protocol.
//!
//! A *letter* is a numbered envelope with one message or with acknowledgements. A *parcel* is the
//! envelopes that carry the files of one transfer.

mod collecting;
mod depositing;
mod record;
mod schedule;
pub(crate) mod wording;

pub use depositing::Deposit;
use drawbridge_model::{PublicKey, RelayAddress};
pub(crate) use record::{
    Correspondent, Mailed, begin_link, begin_without_link, expire, last_revision, receive_position,
    wait_for_link,
};
pub(crate) use schedule::MailSchedule;
pub use schedule::{MailRound, RoundOutcome};

use crate::{Exchange, State};

/// The steps of a round of mail with one peer.
pub struct Mail<'a> {
    exchange: &'a mut Exchange,
    peer: PublicKey,
}

impl Exchange {
    /// The rounds to start now. However one ends, the node then calls [`Mail::finish_round`].
    pub fn poll_mail(&mut self) -> Vec<MailRound> {
        let mut schedule = std::mem::take(&mut self.links.mail);
        let rounds = schedule.poll(&self.store, &self.links);
        self.links.mail = schedule;
        rounds
    }

    pub fn mail(&mut self, peer: PublicKey) -> Mail<'_> {
        Mail { exchange: self, peer }
    }
}

impl Mail<'_> {
    /// Where the peer may have left mail.
    pub fn relays(&self) -> Vec<RelayAddress> {
        schedule::relays_for(&self.exchange.store, self.peer)
    }

    pub fn finish_round(&mut self, outcome: RoundOutcome) {
        let Exchange { store, links, .. } = self.exchange;
        if links.mail.finish(store, self.peer, outcome) {
            store.note_change();
        }
    }

    fn is_linked(&self) -> bool {
        self.exchange.links.pipe_to(self.peer).is_some()
    }

    fn record(&self) -> Option<&Correspondent> {
        Correspondent::of(&self.exchange.store, self.peer)
    }
}

/// Whether what is queued for the peer would go by mail if there were no link.
pub(crate) fn is_possible(state: &State, peer: PublicKey) -> bool {
    !schedule::relays_for(state, peer).is_empty()
}
