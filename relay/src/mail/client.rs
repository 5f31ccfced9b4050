//! The client's end of a pipe to a mailbox.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::wire::{self, FRAME_TIMEOUT, Frame, MAX_BATCH_BYTES, MAX_ENVELOPES};
use super::{Envelope, EnvelopeId, MailboxContents};
use crate::limits::DIAL_TIMEOUT;
use crate::wire::{MAX_MESSAGE_BYTES, Message};
use crate::{Address, Client, Error, Key, MailError, Stream, Ticket, Transport};

/// An open mailbox. After an error other than `Full`, open it again.
pub struct Mailbox(Stream);

/// The two mailboxes that a listener keeps for one peer. The relay is not told the peer's key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MailboxPair {
    pub peer: Key,
    pub incoming: Ticket,
    pub outgoing: Ticket,
}

/// The mailboxes that a listener registers. The relay deletes those that are no longer listed.
#[derive(Clone)]
pub struct MailboxWatch {
    pub mailboxes: watch::Receiver<Vec<MailboxPair>>,
    /// Called with a peer's key whenever the relay says that mail from that peer waits.
    pub on_mail: Arc<dyn Fn(Key) + Send + Sync>,
}

/// The error for a pipe that was cut, timed out, or gave an unexpected reply.
const PIPE_FAILED: MailError = MailError::Relay(Error::Unreachable);

impl Client {
    /// Opens a mailbox. `through` has the same meaning as for [`Client::dial`].
    pub async fn open_mailbox(
        &self,
        relay: &Address,
        through: Option<&Address>,
        ticket: Ticket,
    ) -> Result<Mailbox, MailError> {
        Ok(Mailbox(self.dial(relay, through, relay.key(), ticket, Transport::Quic).await?))
    }

    /// Checks that the relay answers and admits this computer, and returns whether it keeps mail.
    pub async fn test(&self, relay: &Address) -> Result<bool, Error> {
        let deadline = Instant::now() + DIAL_TIMEOUT;
        let (mut link, _) = self.connector.reach(relay, Transport::Quic, deadline).await?;
        let request = Message::Test(self.prove(relay, &link)?);
        let answer = async {
            crate::wire::send(&mut link, &request).await?;
            crate::wire::receive(&mut link, MAX_MESSAGE_BYTES).await
        };
        match timeout_at(deadline, answer).await {
            Ok(Ok(Message::Ready)) => Ok(true),
            Ok(Ok(Message::Refused(Error::NotThere) | Message::Unsupported)) => Ok(false),
            Ok(Ok(Message::Refused(reason))) => Err(reason),
            _ => Err(Error::Unreachable),
        }
    }
}

impl Mailbox {
    pub async fn list(&mut self) -> Result<MailboxContents, MailError> {
        let Frame::Contents(contents) = self.call(Frame::List).await? else {
            return Err(PIPE_FAILED);
        };
        Ok(contents)
    }

    /// Returns once all the envelopes are on the relay's disk. After an error, the first few may
    /// have been stored.
    pub async fn put(&mut self, envelopes: Vec<Envelope>) -> Result<(), MailError> {
        let mut envelopes = envelopes.into_iter().peekable();
        while let Some(first) = envelopes.next() {
            let mut bytes = first.framed_bytes();
            let more = std::iter::from_fn(|| {
                envelopes.next_if(|envelope| {
                    bytes += envelope.framed_bytes();
                    bytes <= MAX_BATCH_BYTES
                })
            });
            let batch = [first].into_iter().chain(more).take(MAX_ENVELOPES).collect();
            self.call_expecting_done(Frame::Put(batch)).await?;
        }
        Ok(())
    }

    /// Fetches the envelopes with these ids, in their order, and as many as fit in one frame. Ids
    /// that the mailbox lacks are skipped.
    pub async fn get(&mut self, ids: &[EnvelopeId]) -> Result<Vec<Envelope>, MailError> {
        let ids = ids.iter().copied().take(MAX_ENVELOPES).collect();
        let Frame::Envelopes(found) = self.call(Frame::Get(ids)).await? else {
            return Err(PIPE_FAILED);
        };
        Ok(found)
    }

    pub async fn remove(&mut self, ids: &[EnvelopeId]) -> Result<(), MailError> {
        for ids in ids.chunks(MAX_ENVELOPES) {
            self.call_expecting_done(Frame::Remove(ids.to_vec())).await?;
        }
        Ok(())
    }

    async fn call_expecting_done(&mut self, request: Frame) -> Result<(), MailError> {
        match self.call(request).await? {
            Frame::Done => Ok(()),
            Frame::Full => Err(MailError::Full),
            _ => Err(PIPE_FAILED),
        }
    }

    async fn call(&mut self, request: Frame) -> Result<Frame, MailError> {
        let Stream { reader, writer, .. } = &mut self.0;
        let call = async {
            wire::send(writer, request).await?;
            let length = wire::receive_length(reader).await?;
            wire::receive_rest(reader, length).await
        };
        timeout(FRAME_TIMEOUT, call).await.ok().and_then(Result::ok).ok_or(PIPE_FAILED)
    }
}
