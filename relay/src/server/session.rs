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
pub async fn attend(relay: &Relay, key: Key, link: &mut Link) -> Option<()> {
    let (silence, transport) = (relay.limits.silence, link.transport());
    let (reader, mut writer) = tokio::io::split(link);
    let mut say =
        async |message| timeout(silence, wire::send(&mut writer, &message)).await.ok()?.ok();
    // As a stream, a half-read message survives an announcement.
    let mut heard = pin!(unfold(reader, |mut reader| async move {
        let message = timeout(silence, wire::receive(&mut reader, wire::LONG)).await;
        Some((message.ok()?.ok()?, reader))
    }));

    say(Message::Ready).await?;
    // An earlier session serves until this one can, so that no dial falls between the two.
    let Message::Tickets(tickets) = heard.next().await? else { return None };
    let (registration, mut announcements) = relay.board.register(key, transport, tickets);
    let mut reply = Message::Ready;
    loop {
        say(reply).await?;
        reply = tokio::select! {
            announcement = announcements.recv() => announcement?,
            message = heard.next() => match message? {
                Message::Tickets(tickets) => {
                    registration.set_tickets(tickets);
                    Message::Ready
                }
                Message::Decline(id, reason) => {
                    registration.decline(id, reason);
                    Message::Ready
                }
                Message::Ping => Message::Ready,
                _ => Message::Unsupported,
            },
        };
    }
}
