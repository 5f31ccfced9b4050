//! A listener's session, from the moment that its key is admitted.

use std::pin::pin;

use futures_util::StreamExt;
use futures_util::stream::unfold;
use tokio::time::timeout;

use super::Relay;
use crate::Key;
use crate::link::Link;
use crate::wire::{self, Message};

/// Returns when the listener leaves, falls silent, or opens another session.
pub async fn run_session(relay: &Relay, key: Key, link: &mut Link) -> Option<()> {
    let idle_timeout = relay.limits.idle_timeout;
    let transport = link.transport();
    let (reader, mut writer) = tokio::io::split(link);
    let mut send =
        async |message| timeout(idle_timeout, wire::send(&mut writer, &message)).await.ok()?.ok();
    // `receive` is not cancel-safe. Wrapping it in a stream keeps a half-read message when an
    // announcement wins the `select!`.
    let mut incoming = pin!(unfold(reader, |mut reader| async move {
        let message =
            timeout(idle_timeout, wire::receive(&mut reader, wire::MAX_TICKET_LIST_BYTES)).await;
        Some((message.ok()?.ok()?, reader))
    }));

    send(Message::Ready).await?;
    // An earlier session stays registered until this one has its tickets, so that no dial is lost
    // in between.
    let Message::Tickets(tickets) = incoming.next().await? else { return None };
    let (registration, mut announcements) = relay.registry.register(key, transport, tickets);
    let mut reply = Message::Ready;
    loop {
        send(reply).await?;
        reply = tokio::select! {
            announcement = announcements.recv() => announcement?,
            mailbox = registration.next_mail() => Message::MailWaiting(mailbox),
            message = incoming.next() => match message? {
                Message::Mailboxes(pairs) => {
                    let Some(store) = &relay.mail else {
                        reply = Message::Unsupported;
                        continue;
                    };
                    let with_mail = store.register(key, pairs).await;
                    relay.registry.announce_mail(key, with_mail.into_iter().flatten());
                    Message::Ready
                }
                Message::Tickets(tickets) => {
                    registration.set_tickets(tickets);
                    Message::Ready
                }
                Message::Decline(id, reason) => {
                    registration.decline(id, reason);
                    Message::Ready
                }
                Message::Roster(part) => match relay.rosters.get() {
                    Some(rosters) => rosters.send(part).await.map_or(Message::Unsupported, |()| Message::Ready),
                    None => Message::Unsupported,
                },
                Message::Ping => Message::Ready,
                _ => Message::Unsupported,
            },
        };
    }
}
