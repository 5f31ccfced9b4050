//! The relay's memory while 1,000 mailboxes are filled with 100,000 envelopes and then read.

use std::sync::Arc;
use std::time::Instant;

use drawbridge_model::Bytes;
use drawbridge_relay::{Envelope, Key, MailboxPair, MailboxWatch, Secret, Signer, Ticket};
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use crate::relay::{Relay, client};
use crate::support::noise;

const OWNERS: usize = 100;
const PEERS_EACH: usize = 5;
const ENVELOPES_EACH: u128 = 100;
const ENVELOPE_BYTES: usize = 2000;
const AT_ONCE: usize = 8;

#[tokio::main]
pub async fn measure() {
    let owners: Vec<_> = (0..OWNERS).map(|_| Secret::random()).collect();
    let keys: Vec<_> = owners.iter().map(|owner| owner.key().to_string()).collect();
    let relay = &Relay::admitting(&keys.join("\n"));
    let mut tickets = Vec::new();
    let mut sessions = Vec::new();
    for owner in owners {
        let ticket = || Ticket(Bytes::random().0);
        let pair = |_| MailboxPair { peer: Key([0; 32]), incoming: ticket(), outgoing: ticket() };
        let pairs: Vec<_> = (0..PEERS_EACH).map(pair).collect();
        tickets.extend(pairs.iter().flat_map(|pair| [pair.incoming, pair.outgoing]));
        let (keeps_open, mailboxes) = watch::channel(pairs);
        let mail = MailboxWatch { mailboxes, on_mail: Arc::new(drop) };
        let no_tickets = watch::channel(Vec::new()).1;
        sessions.push((
            client(owner).listen_with_mail(relay.address.clone(), no_tickets, mail),
            keeps_open,
        ));
    }

    let guest = &client(Secret::random());
    let envelope =
        |number: u128| Envelope { id: number.to_be_bytes(), sealed: noise(ENVELOPE_BYTES) };
    let envelopes = &Vec::from_iter((0..ENVELOPES_EACH).map(envelope));
    let began = Instant::now();
    let fill =
        async |&ticket| relay.open(guest, ticket).await.put(envelopes.clone()).await.unwrap();
    stream::iter(&tickets).for_each_concurrent(AT_ONCE, fill).await;
    let filling = began.elapsed();
    let read = async |&ticket| {
        let mut mailbox = relay.open(guest, ticket).await;
        let ids = mailbox.list().await.unwrap().ids;
        assert!(mailbox.get(&ids).await.unwrap() == *envelopes);
    };
    stream::iter(&tickets).for_each_concurrent(AT_ONCE, read).await;
    let reading = began.elapsed() - filling;

    let status = std::fs::read_to_string(format!("/proc/{}/status", relay.process.id())).unwrap();
    let peak_kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let on_disk = relay.home.path(".drawbridge/relay/mail.sqlite").metadata().unwrap().len();
    println!(
        "{} mailboxes with {} envelopes: peak memory {} MiB (target: under 100), {} MB on disk, \
         filled in {filling:.1?}, read in {reading:.1?}",
        tickets.len(),
        tickets.len() as u128 * ENVELOPES_EACH,
        peak_kib.parse::<u64>().unwrap() / 1024,
        on_disk / 1_000_000,
    );
}
