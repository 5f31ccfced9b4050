//! Who listens for which tickets, and the dials that wait to be accepted.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, OwnedSemaphorePermit, mpsc, oneshot};

use super::lock;
use crate::key::{TicketHash, random};
use crate::link::Link;
use crate::wire::{Dial, DialId, Message};
use crate::{Error, Key, Transport};

/// The limit on dials that a listener has not yet been told about.
const MAX_UNANNOUNCED: usize = 64;

#[derive(Default)]
pub struct ListenerRegistry {
    listeners: Mutex<HashMap<Key, Listening>>,
    waiting: Mutex<HashMap<DialId, Waiting>>,
}

/// A connection, with its permit under the relay's limit on connections.
pub type PermittedLink = (Link, OwnedSemaphorePermit);

/// A session's entry, which is removed on drop.
pub struct Registration<'a> {
    registry: &'a ListenerRegistry,
    key: Key,
    session: SessionId,
    mail: Arc<UnannouncedMail>,
}

/// The mailboxes with mail that a listener has yet to be told about.
#[derive(Default)]
struct UnannouncedMail {
    mailboxes: Mutex<HashSet<TicketHash>>,
    added: Notify,
}

/// A dial that has been announced. It can be accepted until this is dropped.
pub struct PendingDial<'a> {
    registry: &'a ListenerRegistry,
    id: DialId,
    answer: oneshot::Receiver<Result<PermittedLink, Error>>,
}

type SessionId = [u8; 16];

struct Listening {
    session: SessionId,
    transport: Transport,
    tickets: HashSet<TicketHash>,
    announce: mpsc::Sender<Message>,
    mail: Arc<UnannouncedMail>,
}

struct Waiting {
    listener: Key,
    answer: oneshot::Sender<Result<PermittedLink, Error>>,
}

impl ListenerRegistry {
    /// Replaces any other session of `key`, whose channel of announcements then closes.
    pub fn register(
        &self,
        key: Key,
        transport: Transport,
        tickets: Vec<TicketHash>,
    ) -> (Registration<'_>, mpsc::Receiver<Message>) {
        let (announce, announcements) = mpsc::channel(MAX_UNANNOUNCED);
        let session = random();
        let tickets = tickets.into_iter().collect();
        let mail = Arc::<UnannouncedMail>::default();
        let listening = Listening { session, transport, tickets, announce, mail: mail.clone() };
        lock(&self.listeners).insert(key, listening);
        (Registration { registry: self, key, session, mail }, announcements)
    }

    pub fn announce_mail(&self, recipient: Key, mailboxes: impl IntoIterator<Item = TicketHash>) {
        if let Some(Listening { mail, .. }) = lock(&self.listeners).get(&recipient) {
            lock(&mail.mailboxes).extend(mailboxes);
            mail.added.notify_one();
        }
    }

    pub fn listens_for(&self, listener: Key, ticket: TicketHash) -> bool {
        lock(&self.listeners).get(&listener).is_some_and(|entry| entry.tickets.contains(&ticket))
    }

    pub fn announce_dial(
        &self,
        dial: Dial,
        transport: Transport,
    ) -> Result<PendingDial<'_>, Error> {
        let id = random();
        let (sender, answer) = oneshot::channel();
        lock(&self.waiting).insert(id, Waiting { listener: dial.listener, answer: sender });
        let pending = PendingDial { registry: self, id, answer };
        let listeners = lock(&self.listeners);
        let announce = &listeners.get(&dial.listener).ok_or(Error::NotThere)?.announce;
        announce
            .try_send(Message::Incoming(id, dial.ticket, transport))
            .map_err(|_| Error::Busy)?;
        Ok(pending)
    }

    /// Returns where to send the connection that accepts dial `id`. Each id works only once.
    pub fn take_pending_dial(
        &self,
        id: DialId,
    ) -> Option<oneshot::Sender<Result<PermittedLink, Error>>> {
        Some(lock(&self.waiting).remove(&id)?.answer)
    }

    pub fn listeners(&self, transport: Transport) -> usize {
        lock(&self.listeners).values().filter(|entry| entry.transport == transport).count()
    }
}

impl Registration<'_> {
    /// The next mailbox to announce. This is cancel-safe.
    pub async fn next_mail(&self) -> TicketHash {
        loop {
            if let Some(mailbox) = lock(&self.mail.mailboxes).extract_if(|_| true).next() {
                return mailbox;
            }
            self.mail.added.notified().await;
        }
    }

    pub fn set_tickets(&self, tickets: Vec<TicketHash>) {
        let mut listeners = lock(&self.registry.listeners);
        if let Some(entry) =
            listeners.get_mut(&self.key).filter(|entry| entry.session == self.session)
        {
            entry.tickets = tickets.into_iter().collect();
        }
    }

    pub fn decline(&self, id: DialId, reason: Error) {
        let mut waiting = lock(&self.registry.waiting);
        if waiting.get(&id).is_some_and(|dial| dial.listener == self.key)
            && let Some(dial) = waiting.remove(&id)
        {
            // A listener must not be able to make the relay say that the dialer is not admitted.
            let reason = if reason == Error::Busy { reason } else { Error::NotThere };
            dial.answer.send(Err(reason)).ok();
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut listeners = lock(&self.registry.listeners);
        if listeners.get(&self.key).is_some_and(|entry| entry.session == self.session) {
            listeners.remove(&self.key);
        }
    }
}

impl PendingDial<'_> {
    pub async fn answer(mut self) -> Result<PermittedLink, Error> {
        (&mut self.answer).await.unwrap_or(Err(Error::NotThere))
    }
}

impl Drop for PendingDial<'_> {
    fn drop(&mut self) {
        lock(&self.registry.waiting).remove(&self.id);
    }
}
