//! Serves a pipe to a mailbox, and keeps the mailboxes tidy.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use tokio::time::{sleep, timeout};

use super::Relay;
use crate::Key;
use crate::key::TicketHash;
use crate::link::Link;
use crate::mail::wire::{self, FRAME_TIMEOUT, Frame, MAX_FRAME_BYTES};
use crate::mail::{MailStore, MailboxOwners};

const EXPIRE_EVERY: Duration = Duration::from_secs(10);

impl Relay {
    /// Returns the mailbox with this ticket and one of its owners, if the relay still admits any of
    /// them.
    pub(super) async fn find_mailbox(
        &self,
        ticket: TicketHash,
    ) -> Option<(&MailStore, MailboxOwners, Key)> {
        let store = self.mail.as_ref()?;
        let owners = store.owners(ticket).await?;
        let mut keys = owners.recipient.into_iter().chain(owners.sender);
        Some((store, owners, keys.find(|key| self.admitted.borrow().contains(key))?))
    }

    /// Answers requests until the client leaves, falls silent or sends anything else.
    pub(super) async fn serve_mailbox(
        &self,
        store: &MailStore,
        ticket: TicketHash,
        owners: MailboxOwners,
        link: &mut Link,
    ) -> Option<Infallible> {
        let _large_buffers =
            self.buffers.try_reserve_for_links(1).inspect(|_| link.enlarge_buffers());
        loop {
            let length =
                timeout(self.limits.idle_timeout, wire::receive_length(link)).await.ok()?.ok()?;
            let exchange = async {
                // A frame is in memory twice while it is decoded or encoded.
                let _memory = self.buffers.reserve(2 * MAX_FRAME_BYTES).await?;
                let request = wire::receive_rest(link, length).await.ok()?;
                let is_deposit = matches!(request, Frame::Put(_));
                let reply = store.answer(ticket, request).await?;
                if let Some(recipient) =
                    owners.recipient.filter(|_| is_deposit && reply == Frame::Done)
                {
                    self.registry.announce_mail(recipient, [ticket]);
                }
                wire::send(link, reply).await.ok()
            };
            timeout(FRAME_TIMEOUT, exchange).await.ok()??;
        }
    }

    /// Deletes expired mail at regular intervals, and brings the mail counters up to date.
    pub(super) async fn keep_expiring_mail(&self) -> Infallible {
        loop {
            if let Some(store) = &self.mail
                && let Some((envelopes, bytes)) = store.expire(SystemTime::now()).await
            {
                self.totals.envelopes.store(envelopes, Ordering::Relaxed);
                self.totals.mail_bytes.store(bytes, Ordering::Relaxed);
            }
            sleep(EXPIRE_EVERY).await;
        }
    }
}
