//! Mailboxes, and the memory that connections share.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, watch};

use super::support::*;
use crate::limits::LARGE_BUFFER_BYTES;
use crate::mail::wire::Frame;

/// An admitted computer, with mailboxes for two peers.
struct Owner {
    computer: Computer,
    mailboxes: watch::Sender<Vec<MailboxPair>>,
    announced: mpsc::UnboundedReceiver<Key>,
    _listener: Listener,
}

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn pair(number: u8) -> MailboxPair {
    let (incoming, outgoing) = (Ticket([number; 32]), Ticket([100 + number; 32]));
    MailboxPair { peer: Key([number; 32]), incoming, outgoing }
}

fn envelope(number: u8, bytes: usize) -> Envelope {
    Envelope { id: [number; 16], sealed: vec![number; bytes] }
}

fn store_in(folder: &Path) -> MailStore {
    MailStore::open(&folder.join("mail.sqlite")).unwrap()
}

fn relay_with(store: &MailStore) -> Relay {
    Relay::start_with_mail(ANY_PORT, &Secret::random(), Limits::default(), Some(store.clone()))
        .unwrap()
}

async fn open(relay: &Relay, ticket: Ticket) -> Result<Mailbox, MailError> {
    Computer::new().client.open_mailbox(&relay.address, None, ticket).await
}

async fn open_once_registered(relay: &Relay, ticket: Ticket) -> Mailbox {
    within_timeout(async {
        loop {
            if let Ok(mailbox) = open(relay, ticket).await {
                return mailbox;
            }
        }
    })
    .await
}

impl Owner {
    fn new(relay: &Relay, computer: Computer, pairs: [u8; 2]) -> Self {
        relay.admit(&computer);
        let mailboxes = watch::Sender::new(pairs.map(pair).to_vec());
        let (announce, announced) = mpsc::unbounded_channel();
        let on_mail = Arc::new(move |peer| _ = announce.send(peer));
        let mail = MailboxWatch { mailboxes: mailboxes.subscribe(), on_mail };
        let tickets = computer.tickets.subscribe();
        let _listener = computer.client.listen_with_mail(relay.address.clone(), tickets, mail);
        Self { computer, mailboxes, announced, _listener }
    }
}

#[tokio::test]
async fn mail_is_announced_outlasts_a_restart_and_is_kept_for_two_weeks() {
    let folder = tempfile::tempdir().unwrap();
    let relay = relay_with(&store_in(folder.path()));
    let mut owner = Owner::new(&relay, Computer::new(), [1, 2]);
    let sent = vec![envelope(1, 2_000_000), envelope(2, 1_000_000), envelope(3, 10)];
    open_once_registered(&relay, pair(2).incoming).await.put(sent.clone()).await.unwrap();
    assert_eq!(within_timeout(owner.announced.recv()).await, Some(pair(2).peer));
    relay.stop().await;

    let store = store_in(folder.path());
    let relay = relay_with(&store);
    let mut owner = Owner::new(&relay, owner.computer, [1, 2]);
    assert_eq!(within_timeout(owner.announced.recv()).await, Some(pair(2).peer));
    let mut mailbox = open(&relay, pair(2).incoming).await.unwrap();
    let ids = mailbox.list().await.unwrap().ids;
    assert!(mailbox.get(&ids).await.unwrap() == sent[..1]);
    mailbox.remove(&ids[..1]).await.unwrap();
    assert!(mailbox.get(&ids).await.unwrap() == sent[1..]);
    assert_eq!(open(&relay, pair(2).outgoing).await.unwrap().get(&ids).await, Ok(Vec::new()));

    assert_eq!(store.expire(SystemTime::now() + 13 * DAY).await, Some((2, 1_000_522)));
    assert_eq!(store.expire(SystemTime::now() + 15 * DAY).await, Some((0, 0)));
}

#[tokio::test]
async fn a_mailbox_opens_only_while_an_admitted_computer_lists_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = store_in(folder.path());
    let (relay, without_mail) = (relay_with(&store), Relay::new());
    let owner = Owner::new(&relay, Computer::new(), [1, 2]);
    open_once_registered(&relay, pair(1).outgoing).await.put(vec![envelope(1, 10)]).await.unwrap();
    assert_eq!(open(&relay, pair(3).incoming).await.err(), Some(MailError::NoMailbox));
    assert_eq!(open(&without_mail, pair(1).incoming).await.err(), Some(MailError::NoMailbox));

    // A computer that hides sends nothing to any relay but its own, which need not keep mail.
    let own_relay = without_mail.socket;
    let hidden = Computer::with(Secret::random(), move |address| address == own_relay);
    without_mail.admit(&hidden);
    let through = Some(&without_mail.address);
    let opened = hidden.client.open_mailbox(&relay.address, through, pair(1).outgoing).await;
    assert_eq!(opened.unwrap().list().await.unwrap().ids, [[1; 16]]);
    assert_eq!(hidden.client.test(&without_mail.address).await, Ok(false));
    assert_eq!(owner.computer.client.test(&relay.address).await, Ok(true));

    owner.mailboxes.send_replace(vec![pair(3)]);
    open_once_registered(&relay, pair(3).incoming).await;
    assert_eq!(open(&relay, pair(1).outgoing).await.err(), Some(MailError::NoMailbox));
    assert_eq!(store.expire(SystemTime::now()).await, Some((0, 0)));
    relay.remove(&owner.computer);
    assert_eq!(open(&relay, pair(3).incoming).await.err(), Some(MailError::NoMailbox));
    assert_eq!(owner.computer.client.test(&relay.address).await, Err(Error::NotAdmitted));
}

#[tokio::test]
async fn mail_is_bounded_for_each_mailbox_recipient_and_sender_and_in_all() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = store_in(folder.path());
    // With its overhead, each small envelope below counts as 10,000 bytes.
    (store.limits.per_mailbox, store.limits.per_computer) = (40_000, 60_000);
    store.limits.total = 130_000;
    let relay = relay_with(&store);
    let _owners = [[1, 2], [3, 4]].map(|pairs| Owner::new(&relay, Computer::new(), pairs));
    let mut first = open_once_registered(&relay, pair(1).incoming).await;
    assert_eq!(first.put(vec![envelope(0, 35_000)]).await, Err(MailError::Full));

    let mut taken = Vec::new();
    for ticket in
        [pair(1).incoming, pair(2).incoming, pair(1).outgoing, pair(2).outgoing, pair(3).incoming]
    {
        let mut mailbox = open_once_registered(&relay, ticket).await;
        for number in 0..5 {
            assert_ne!(
                mailbox.put(vec![envelope(number, 9_744)]).await.err(),
                Some(MailError::NoMailbox)
            );
        }
        taken.push(mailbox.list().await.unwrap().ids.len());
    }
    assert_eq!(taken, [4, 2, 4, 2, 1]);
    first.remove(&[[0; 16]]).await.unwrap();
    assert_eq!(first.put(vec![envelope(9, 9_744)]).await, Ok(()));
}

#[tokio::test]
async fn only_busy_pipes_get_large_buffers_and_the_rest_still_work_at_the_ceiling() {
    let one_pipe = 2 * LARGE_BUFFER_BYTES as u64;
    let relay = Relay::with(Limits { shared_buffer_bytes: 2 * one_pipe, ..Limits::default() });
    let (computer, mut listener) = relay.new_listener().await;
    let mut pipes = Vec::new();
    for transport in [Transport::Quic, Transport::Quic, Transport::Tcp] {
        let mut near = relay.dial(computer.key, TICKET, transport).await.unwrap();
        let (mut far, _) = listener.accept().await;
        assert_connected(&mut near, &mut far).await;
        assert_eq!(
            relay.monitor.counters().shared_buffer_bytes,
            one_pipe * pipes.len().min(1) as u64
        );
        let (sent, mut received) = (vec![7; 1_000_000], vec![0; 1_000_000]);
        let sending = async { near.writer.write_all(&sent).await.and(near.writer.flush().await) };
        within_timeout(async { tokio::try_join!(sending, far.reader.read_exact(&mut received)) })
            .await
            .unwrap();
        assert_eq!(relay.monitor.counters().shared_buffer_bytes, one_pipe);
        pipes.push((near, far));
    }
    drop(pipes);
    relay.until(|counters| counters.shared_buffer_bytes == 0).await;
}

proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn any_frame_is_refused_or_read_exactly(kind in 0..10_u8, fields in prop::collection::vec(0..2_u8, 0..64)) {
        let bytes = [vec![kind], fields].concat();
        if let Some(frame) = Frame::decode(&bytes) {
            let mut encoded = Vec::new();
            frame.encode(&mut encoded);
            prop_assert_eq!(encoded, bytes);
        }
    }
}
