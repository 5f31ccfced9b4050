//! Takes one connection from its handshake to its end, according to its first message.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};

use super::counters::count;
use super::quota::QuotaPermit;
use super::splice::splice;
use super::{AddressGroup, HandshakeSlot, Relay, onward, session};
use crate::key::{Proof, TicketHash};
use crate::limits::MAX_ADDRESSES;
use crate::link::Link;
use crate::wire::{self, Dial, Message};
use crate::{Address, Error, Key};

/// How long a refusal may take to arrive.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(1);

/// The quota permits that one pipe holds.
struct PipePermits {
    _address: QuotaPermit<AddressGroup>,
    _key: QuotaPermit<Key>,
    _ticket: QuotaPermit<(Key, TicketHash)>,
}

/// The other connection of a pipe: the one that did not ask for it.
struct FarEnd {
    link: Link,
    _permit: OwnedSemaphorePermit,
}

impl Relay {
    pub(crate) async fn serve(
        &self,
        handshake: impl Future<Output = io::Result<Link>>,
        from: IpAddr,
        permit: OwnedSemaphorePermit,
        handshake_slot: HandshakeSlot,
    ) {
        let greeting = async {
            let mut link = handshake.await?;
            let request = wire::receive(&mut link, wire::MAX_MESSAGE_BYTES).await?;
            io::Result::Ok((link, request))
        };
        // This future and the pipes below are boxed, so that an idle session's task does not
        // reserve memory for them.
        let greeting = Box::pin(timeout(self.limits.handshake_timeout, greeting));
        let Ok(Ok((link, request))) = greeting.await else {
            return count(&self.totals.failed_handshakes);
        };
        match request {
            Message::Listen(proof) => self.listen(link, &proof, handshake_slot).await,
            Message::Dial(dial) if dial.listener == self.key => {
                Box::pin(self.open_mailbox(link, from, dial.ticket.hashed(), handshake_slot)).await;
            }
            Message::Test(proof) if !self.admits(&proof, &link) => {
                self.refuse(link, Error::NotAdmitted).await;
            }
            Message::Test(_) if self.mail.is_some() => send_and_close(link, Message::Ready).await,
            Message::Test(_) => send_and_close(link, Message::Refused(Error::NotThere)).await,
            Message::Dial(dial) => Box::pin(self.dial(link, from, dial, handshake_slot)).await,
            Message::Onward(proof, dial, relay) => {
                Box::pin(self.dial_onward(link, from, &proof, dial, &relay, handshake_slot)).await;
            }
            Message::Accept(id) => match self.registry.take_pending_dial(id) {
                Some(dialer) => drop(dialer.send(Ok((link, permit)))),
                None => self.refuse(link, Error::NotThere).await,
            },
            _ => {
                count(&self.totals.unsupported);
                send_and_close(link, Message::Unsupported).await;
            }
        }
    }

    async fn listen(&self, mut link: Link, proof: &Proof, handshake_slot: HandshakeSlot) {
        if !self.admits(proof, &link) {
            return self.refuse(link, Error::NotAdmitted).await;
        }
        drop(handshake_slot);
        tokio::select! {
            _ = session::run_session(self, proof.key, &mut link) => {}
            () = self.until_removed(proof.key) => self.refuse(link, Error::NotAdmitted).await,
        }
    }

    async fn dial(&self, link: Link, from: IpAddr, dial: Dial, handshake_slot: HandshakeSlot) {
        let ticket = dial.ticket.hashed();
        if !self.registry.listens_for(dial.listener, ticket) {
            return self.refuse_unknown_ticket(link, from).await;
        }
        let Some(_permits) = self.permits_to_dial(from, dial.listener, ticket) else {
            return self.refuse(link, Error::Busy).await;
        };
        drop(handshake_slot);
        let transport = link.transport();
        let far_end = async {
            let pending = self.registry.announce_dial(dial, transport)?;
            let answer = timeout(self.limits.accept_timeout, pending.answer()).await;
            let (mut link, permit) = answer.unwrap_or(Err(Error::NotThere))?;
            wire::send(&mut link, &Message::Ready).await.map_err(|_| Error::NotThere)?;
            Ok(FarEnd { link, _permit: permit })
        };
        self.run_pipe(link, far_end, dial.listener).await;
    }

    async fn open_mailbox(
        &self,
        mut link: Link,
        from: IpAddr,
        ticket: TicketHash,
        handshake_slot: HandshakeSlot,
    ) {
        let Some((store, owners, admitted_key)) = self.find_mailbox(ticket).await else {
            return self.refuse_unknown_ticket(link, from).await;
        };
        let Some(_permits) = self.permits_to_dial(from, admitted_key, ticket) else {
            return self.refuse(link, Error::Busy).await;
        };
        drop(handshake_slot);
        link.lift_handshake_limit();
        if wire::send(&mut link, &Message::Ready).await.is_ok() {
            tokio::select! {
                _ = self.serve_mailbox(store, ticket, owners, &mut link) => {}
                () = self.until_removed(admitted_key) => {}
            }
        }
    }

    async fn dial_onward(
        &self,
        link: Link,
        from: IpAddr,
        proof: &Proof,
        dial: Dial,
        relay: &Address,
        handshake_slot: HandshakeSlot,
    ) {
        if !self.admits(proof, &link) {
            return self.refuse(link, Error::NotAdmitted).await;
        }
        let pipe_permits = self.pipe_permits(from, proof.key, dial.ticket.hashed());
        if pipe_permits.is_none() || !self.onward_dials.try_acquire(proof.key, Instant::now()) {
            drop(pipe_permits);
            return self.refuse(link, Error::Busy).await;
        }
        drop(handshake_slot);
        count(&self.totals.onward_dials);
        let transport = link.transport();
        let far_end = async {
            // Each address that is being tried may use a file descriptor.
            let connection_slots =
                self.connection_slots.clone().try_acquire_many_owned(MAX_ADDRESSES as u32);
            let mut connection_slots = connection_slots.map_err(|_| Error::Busy)?;
            let link = onward::dial(&self.connector, from, relay, dial, transport).await?;
            Ok(FarEnd { link, _permit: connection_slots.split(1).ok_or(Error::Busy)? })
        };
        self.run_pipe(link, far_end, proof.key).await;
    }

    /// Connects the two ends of a pipe. The pipe is closed if `admitted_key` is removed from the
    /// allow list.
    async fn run_pipe(
        &self,
        mut link: Link,
        far_end: impl Future<Output = Result<FarEnd, Error>>,
        admitted_key: Key,
    ) {
        let far_end = match far_end.await {
            Ok(far_end) => far_end,
            Err(reason) => return self.refuse(link, reason).await,
        };
        count(&self.totals.pipes);
        let pipe = async {
            if wire::send(&mut link, &Message::Ready).await.is_ok() {
                splice(link, far_end.link, &self.totals.bytes, &self.buffers).await;
            }
        };
        tokio::select! {
            () = pipe => {}
            () = self.until_removed(admitted_key) => {}
        }
    }

    fn admits(&self, proof: &Proof, link: &Link) -> bool {
        // Check the signature first. Otherwise, the time taken would reveal which keys are on the
        // list.
        link.channel_binding()
            .is_some_and(|channel_binding| proof.is_valid(self.key, &channel_binding))
            && self.admitted.borrow().contains(&proof.key)
    }

    /// Resolves when `key` is no longer on the allow list.
    async fn until_removed(&self, key: Key) {
        self.admitted.clone().wait_for(|keys| !keys.contains(&key)).await.ok();
    }

    /// Like [`Self::pipe_permits`], and also counts a dial against the ticket's rate limit.
    fn permits_to_dial(
        &self,
        from: IpAddr,
        admitted_key: Key,
        ticket: TicketHash,
    ) -> Option<PipePermits> {
        let permits = self.pipe_permits(from, admitted_key, ticket)?;
        self.ticket_dials.try_acquire((admitted_key, ticket), Instant::now()).then_some(permits)
    }

    fn pipe_permits(
        &self,
        from: IpAddr,
        admitted_key: Key,
        ticket: TicketHash,
    ) -> Option<PipePermits> {
        Some(PipePermits {
            _address: self.address_pipes.take(from.into(), self.limits.pipes_per_address)?,
            _key: self.key_pipes.take(admitted_key, self.limits.pipes_per_key)?,
            _ticket: self
                .ticket_pipes
                .take((admitted_key, ticket), self.limits.pipes_per_ticket)?,
        })
    }

    /// The limit on failed dials applies only to unknown tickets, so other people's failures never
    /// lock out a valid ticket.
    async fn refuse_unknown_ticket(&self, link: Link, from: IpAddr) {
        let tolerated = self.failed_dials.try_acquire(from.into(), Instant::now());
        self.refuse(link, if tolerated { Error::NotThere } else { Error::Busy }).await;
    }

    async fn refuse(&self, link: Link, reason: Error) {
        tracing::debug!("Refused a request: {reason:?}");
        count(self.totals.refusals(reason));
        send_and_close(link, Message::Refused(reason)).await;
    }
}

async fn send_and_close(mut link: Link, last: Message) {
    let send = async move {
        wire::send(&mut link, &last).await.ok();
        link.close(REFUSAL_TIMEOUT).await;
    };
    Box::pin(timeout(REFUSAL_TIMEOUT, send)).await.ok();
}
