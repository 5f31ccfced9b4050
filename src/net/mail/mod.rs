//! The mailboxes that two computers have at a relay. Only sealed envelopes go in, and text or files
//! are sealed only with a clearance.

mod envelope;
mod parcel;

use std::sync::Arc;

use drawbridge_checkpoint::{Cleared, ToPeer};
use drawbridge_model::mail::{EnvelopeId, Letter, MailAck, MailError};
use drawbridge_model::network::RelayError;
use drawbridge_model::{
    Identity, PublicKey, RelayAddress, RelayChoice, RendezvousContext, RendezvousSide,
};
use drawbridge_relay::{Envelope, Key, MailboxPair, Ticket};
/// For tests that play a peer.
#[cfg(feature = "scripted-peer")]
pub use envelope::seal as seal_any_envelope;
pub use parcel::{Parcel, ParcelError};

use super::Network;

/// An open mailbox, for one direction between this computer and a peer.
pub struct Mailbox {
    pipe: drawbridge_relay::Mailbox,
    identity: Arc<Identity>,
    peer: PublicKey,
}

#[derive(Clone, Copy)]
pub enum MailDirection {
    Incoming,
    Outgoing,
}

pub struct MailboxContents {
    pub ids: Vec<EnvelopeId>,
    /// How many more bytes of files the mailbox would take.
    pub room: u64,
}

/// A letter that only its recipient can read.
#[derive(Clone)]
pub struct SealedLetter {
    id: EnvelopeId,
    envelope: Envelope,
}

impl Network {
    /// Opens a mailbox at `relay`. A computer that hides reaches another relay only through its
    /// own, as when it dials.
    pub async fn open_mailbox(
        &self,
        peer: PublicKey,
        relay: &RelayAddress,
        direction: MailDirection,
    ) -> Result<Mailbox, MailError> {
        let pair = mailbox_pair(&self.identity, peer, relay).ok_or(MailError::NoMailbox)?;
        let ticket = match direction {
            MailDirection::Incoming => pair.incoming,
            MailDirection::Outgoing => pair.outgoing,
        };
        let choice = self.relay_choice();
        let through = RelayChoice::hiding(choice.as_ref());
        let pipe = self.relays.open_mailbox(relay, through, ticket).await?;
        Ok(Mailbox { pipe, identity: self.identity.clone(), peer })
    }

    /// Checks the relay that this computer uses, if any, and returns whether it keeps mail.
    pub async fn test_relay(&self) -> Option<Result<bool, RelayError>> {
        Some(self.relays.test(&self.relay_choice()?.address).await)
    }
}

/// The tickets of the two mailboxes for `peer`. They depend on the relay, so that its operator
/// cannot use them at any other.
pub(super) fn mailbox_pair(
    identity: &Identity,
    peer: PublicKey,
    relay: &RelayAddress,
) -> Option<MailboxPair> {
    let sides = RendezvousContext::Pair(peer).sides(identity)?;
    let ticket = |recipient: &RendezvousSide| Ticket(recipient.derive("mailbox", &relay.key().0).0);
    Some(MailboxPair {
        peer: Key(peer.0.0),
        incoming: ticket(&sides.ours),
        outgoing: ticket(&sides.theirs),
    })
}

impl SealedLetter {
    pub fn id(&self) -> EnvelopeId {
        self.id
    }
}

impl Mailbox {
    pub async fn list(&mut self) -> Result<MailboxContents, MailError> {
        let contents = self.pipe.list().await?;
        let ids = contents.ids.into_iter().filter_map(EnvelopeId::from_bytes).collect();
        Ok(MailboxContents { ids, room: contents.room })
    }

    pub async fn remove(&mut self, ids: &[EnvelopeId]) -> Result<(), MailError> {
        self.pipe.remove(&Vec::from_iter(ids.iter().map(|id| id.to_bytes()))).await
    }

    /// Seals a cleared message. `None` if it was cleared for another peer.
    pub fn seal_message(&self, sequence: u64, cleared: Cleared<ToPeer>) -> Option<SealedLetter> {
        let item = Some(cleared.into_item()).filter(|item| item.peer() == self.peer)?;
        let letter = Letter::Message { message: item.into_message().into() };
        self.seal_letter(EnvelopeId::Message(sequence), &letter)
    }

    pub fn seal_acks(&self, sequence: u64, acks: Vec<MailAck>) -> Option<SealedLetter> {
        self.seal_letter(EnvelopeId::Acks(sequence), &Letter::Acks { acks })
    }

    /// Returns once all the letters are on the relay's disk. After an error, some of them may have
    /// been stored.
    pub async fn deposit(&mut self, letters: &[SealedLetter]) -> Result<(), MailError> {
        self.pipe.put(letters.iter().map(|letter| letter.envelope.clone()).collect()).await
    }

    /// Fetches as many of these as the relay sends at once, in their order. A letter that the peer
    /// did not seal, or that cannot be read, is `None`.
    pub async fn collect(
        &mut self,
        ids: &[EnvelopeId],
    ) -> Result<Vec<(EnvelopeId, Option<Letter>)>, MailError> {
        let bodies = self.fetch(ids).await?.into_iter();
        let read = |body: Vec<u8>| serde_json::from_slice(&body).ok();
        Ok(bodies.map(|(id, body)| (id, body.and_then(read))).collect())
    }

    async fn fetch(
        &mut self,
        ids: &[EnvelopeId],
    ) -> Result<Vec<(EnvelopeId, Option<Vec<u8>>)>, MailError> {
        let found = self.pipe.get(&Vec::from_iter(ids.iter().map(|id| id.to_bytes()))).await?;
        let mut wanted = ids.iter();
        let opened = found.iter().map_while(|Envelope { id, sealed }| {
            let &id = wanted.find(|wanted| wanted.to_bytes() == *id)?;
            Some((id, envelope::open(&self.identity, self.peer, id, sealed)))
        });
        Ok(opened.collect())
    }

    fn seal_letter(&self, id: EnvelopeId, letter: &Letter) -> Option<SealedLetter> {
        Some(SealedLetter { id, envelope: self.seal(id, &serde_json::to_vec(letter).ok()?)? })
    }

    fn seal(&self, id: EnvelopeId, body: &[u8]) -> Option<Envelope> {
        let sealed = envelope::seal(&self.identity, self.peer, id, body)?;
        Some(Envelope { id: id.to_bytes(), sealed })
    }
}
