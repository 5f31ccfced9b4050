//! Takes one connection from its handshake to its end, according to its first message.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};

use super::counters::count;
use super::quota::Share;
use super::splice::splice;
use super::{Relay, Source, Stranger, onward, session};
use crate::key::{Proof, TicketHash};
use crate::limits::MAX_ADDRESSES;
use crate::link::Link;
use crate::wire::{self, Dial, Message};
use crate::{Address, Error, Key};

/// How long a refusal may take to arrive.
const REFUSAL_TIME: Duration = Duration::from_secs(1);

/// What one pipe counts against, until it is dropped.
struct Allowance {
    _address: Share<Source>,
    _key: Share<Key>,
    _ticket: Share<(Key, TicketHash)>,
}

/// The rest of a pipe, beyond the connection that asked for it.
struct FarEnd {
    link: Link,
    _seat: OwnedSemaphorePermit,
}

impl Relay {
    pub(crate) async fn serve(
        &self,
        handshake: impl Future<Output = io::Result<Link>>,
        from: IpAddr,
        seat: OwnedSemaphorePermit,
        stranger: Stranger,
    ) {
        let greeting = async {
            let mut link = handshake.await?;
            let request = wire::receive(&mut link, wire::SHORT).await?;
            io::Result::Ok((link, request))
        };
        // Boxed, as are pipes below, so that an idle session does not keep their room.
        let greeting = Box::pin(timeout(self.limits.handshake_time, greeting));
        let Ok(Ok((link, request))) = greeting.await else {
            return count(&self.totals.failed_handshakes);
        };
        match request {
            Message::Listen(proof) => self.listen(link, &proof, stranger).await,
            Message::Dial(dial) => Box::pin(self.dial(link, from, dial, stranger)).await,
            Message::Onward(proof, dial, relay) => {
                Box::pin(self.dial_onward(link, from, &proof, dial, &relay, stranger)).await;
            }
            Message::Accept(id) => match self.board.pick_up(id) {
                Some(dialler) => drop(dialler.send(Ok((link, seat)))),
                None => self.refuse(link, Error::NotThere).await,
            },
            _ => {
                count(&self.totals.unsupported);
                part_with(link, Message::Unsupported).await;
            }
        }
    }

    async fn listen(&self, mut link: Link, proof: &Proof, stranger: Stranger) {
        if !self.admits(proof, &link) {
            return self.refuse(link, Error::NotAdmitted).await;
        }
        drop(stranger);
        tokio::select! {
            _ = session::attend(self, proof.key, &mut link) => {}
            () = self.until_removed(proof.key) => self.refuse(link, Error::NotAdmitted).await,
        }
    }

    async fn dial(&self, link: Link, from: IpAddr, dial: Dial, stranger: Stranger) {
        let (ticket, now) = (dial.ticket.hashed(), Instant::now());
        // Failures are counted only here, so those of others never keep a valid ticket out.
        if !self.board.expects(dial.listener, ticket) {
            let tolerated = self.failed_dials.spend(from.into(), now);
            return self.refuse(link, if tolerated { Error::NotThere } else { Error::Busy }).await;
        }
        let allowance = self.allowance(from, dial.listener, ticket);
        if allowance.is_none() || !self.ticket_dials.spend((dial.listener, ticket), now) {
            drop(allowance);
            return self.refuse(link, Error::Busy).await;
        }
        drop(stranger);
        let transport = link.transport();
        let far_end = async {
            let ringing = self.board.ring(dial, transport)?;
            let answer = timeout(self.limits.accept_time, ringing.answer()).await;
            let (mut link, seat) = answer.unwrap_or(Err(Error::NotThere))?;
            wire::send(&mut link, &Message::Ready).await.map_err(|_| Error::NotThere)?;
            Ok(FarEnd { link, _seat: seat })
        };
        self.carry(link, far_end, dial.listener).await;
    }

    async fn dial_onward(
        &self,
        link: Link,
        from: IpAddr,
        proof: &Proof,
        dial: Dial,
        relay: &Address,
        stranger: Stranger,
    ) {
        if !self.admits(proof, &link) {
            return self.refuse(link, Error::NotAdmitted).await;
        }
        let allowance = self.allowance(from, proof.key, dial.ticket.hashed());
        if allowance.is_none() || !self.onward_dials.spend(proof.key, Instant::now()) {
            drop(allowance);
            return self.refuse(link, Error::Busy).await;
        }
        drop(stranger);
        count(&self.totals.onward_dials);
        let transport = link.transport();
        let far_end = async {
            // Each address that is being tried may hold a descriptor.
            let seats = self.seats.clone().try_acquire_many_owned(MAX_ADDRESSES as u32);
            let mut seats = seats.map_err(|_| Error::Busy)?;
            let link = onward::dial(&self.connector, from, relay, dial, transport).await?;
            Ok(FarEnd { link, _seat: seats.split(1).ok_or(Error::Busy)? })
        };
        self.carry(link, far_end, proof.key).await;
    }

    /// The pipe lasts no longer than `sponsor` is admitted.
    async fn carry(
        &self,
        mut link: Link,
        far_end: impl Future<Output = Result<FarEnd, Error>>,
        sponsor: Key,
    ) {
        let far_end = match far_end.await {
            Ok(far_end) => far_end,
            Err(reason) => return self.refuse(link, reason).await,
        };
        count(&self.totals.pipes);
        let pipe = async {
            if wire::send(&mut link, &Message::Ready).await.is_ok() {
                splice(link, far_end.link, &self.totals.bytes).await;
            }
        };
        tokio::select! {
            () = pipe => {}
            () = self.until_removed(sponsor) => {}
        }
    }

    fn admits(&self, proof: &Proof, link: &Link) -> bool {
        // The signature first, or the time taken would tell a stranger who is on the list.
        link.binding().is_some_and(|binding| proof.holds(self.key, &binding))
            && self.admitted.borrow().contains(&proof.key)
    }

    async fn until_removed(&self, key: Key) {
        self.admitted.clone().wait_for(|keys| !keys.contains(&key)).await.ok();
    }

    fn allowance(&self, from: IpAddr, sponsor: Key, ticket: TicketHash) -> Option<Allowance> {
        Some(Allowance {
            _address: self.address_pipes.take(from.into(), self.limits.pipes_per_address)?,
            _key: self.key_pipes.take(sponsor, self.limits.pipes_per_key)?,
            _ticket: self.ticket_pipes.take((sponsor, ticket), self.limits.pipes_per_ticket)?,
        })
    }

    async fn refuse(&self, link: Link, reason: Error) {
        tracing::debug!("Refused a request: {reason:?}");
        count(self.totals.refusals(reason));
        part_with(link, Message::Refused(reason)).await;
    }
}

async fn part_with(mut link: Link, last: Message) {
    let parting = async move {
        wire::send(&mut link, &last).await.ok();
        link.close(REFUSAL_TIME).await;
    };
    Box::pin(timeout(REFUSAL_TIME, parting)).await.ok();
}
