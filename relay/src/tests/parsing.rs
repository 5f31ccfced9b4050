//! Addresses as people paste them, and messages as anyone may send them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::support::*;
use crate::key::Proof;
use crate::wire::{self, Dial, Message};

const KEY: Key = Key([0xab; 32]);

fn parse(text: &str) -> Result<String, AddressError> {
    let text = text.replace("KEY", &KEY.to_string()).replace("UPPER", &"AB".repeat(32));
    Ok(text.parse::<Address>()?.to_string().replace(&KEY.to_string(), "KEY"))
}

fn one_of_each() -> Vec<Message> {
    let proof = Proof { key: KEY, signature: [2; 64] };
    let dial = Dial { listener: KEY, ticket: TICKET };
    let longest = Address::new(KEY, &("a.".repeat(99) + "zz"), 443).unwrap();
    let refusals = [Error::NotAdmitted, Error::NotThere, Error::Busy, Error::OnwardUnreachable];
    let mut messages = vec![
        Message::Listen(proof.clone()),
        Message::Dial(dial),
        Message::Onward(proof.clone(), dial, longest),
        Message::Test(proof.clone()),
        Message::Mailboxes(vec![[TICKET.hashed(); 2]; 3]),
        Message::MailWaiting(TICKET.hashed()),
        Message::Onward(proof, dial, Address::new(KEY, "2001:db8::1", 1).unwrap()),
        Message::Accept([3; 16]),
        Message::Ready,
        Message::Unsupported,
        Message::Tickets(vec![]),
        Message::Tickets(vec![TICKET.hashed(); 3]),
        Message::Decline([3; 16], Error::Busy),
        Message::Ping,
    ];
    messages.extend(TRANSPORTS.map(|transport| Message::Incoming([3; 16], TICKET, transport)));
    messages.extend(refusals.map(Message::Refused));
    messages
}

#[test]
fn an_address_is_read_as_people_paste_it() {
    for pasted in [
        "KEY@relay.example:47801",
        "  KEY@relay.example:47801\r\n",
        "UPPER@Relay.Example",
        "`drawbridge use-relay KEY@relay.example:47801`.",
        "$ drawbridge  use-relay 'KEY@relay.example.:47801'",
        "\u{feff}“KEY@relay.example”\u{a0}",
        "<KEY@relay.example:47801>,",
    ] {
        assert_eq!(parse(pasted).unwrap(), "KEY@relay.example:47801", "{pasted}");
    }
    assert_eq!(parse("KEY@[2001:DB8:0::1]").unwrap(), "KEY@[2001:db8::1]:47801");
    assert_eq!(parse("KEY@[::ffff:192.0.2.1]:443").unwrap(), "KEY@192.0.2.1:443");
    assert_eq!(Address::new(KEY, "[::1]", 1).unwrap().host(), "::1");
}

#[test]
fn a_bad_address_is_refused_with_its_cause() {
    use AddressError::*;
    let too_long = format!("KEY@{}zzz", "a.".repeat(99));
    for (cause, texts) in [
        (Form, &["", "relay.example:47801", "KEY", "KEY@a.example KEY@b.example"][..]),
        (Key, &["@relay.example", "abab@relay.example", "KEY00@relay.example"]),
        (Host, &["KEY@", "KEY@:1", "KEY@bücher.example", "KEY@a..b", "KEY@a\x1b[2J", &too_long]),
        (Host, &["KEY@2001:db8::1:443", "KEY@[192.0.2.1]", "KEY@https://relay.example"]),
        (Host, &["KEY@10.1", "KEY@0x7f000001", "KEY@192.0.2.256", "KEY@[fe80::1%eth0]:1"]),
        (NoSingleHost, &["KEY@0.0.0.0:47801", "KEY@[::]", "KEY@224.0.0.1"]),
        (Port, &["KEY@relay.example:0", "KEY@relay.example:65536", "KEY@relay.example:"]),
    ] {
        for text in texts {
            assert_eq!(parse(text), Err(cause), "{text}");
        }
    }
}

#[test]
fn a_ticket_is_never_printed() {
    assert!(!format!("{:?}", Message::Incoming([0; 16], TICKET, Transport::Tcp)).contains('7'));
}

#[tokio::test]
async fn every_message_survives_the_wire_and_nothing_beyond_it_is_read() {
    let mut bytes = Vec::new();
    for message in one_of_each() {
        wire::send(&mut bytes, &message).await.unwrap();
    }
    let mut unread = bytes.as_slice();
    for message in one_of_each() {
        assert_eq!(wire::receive(&mut unread, wire::MAX_MESSAGE_BYTES).await.unwrap(), message);
    }
}

#[test]
fn the_bytes_are_those_of_the_manual() {
    let dial = Message::Dial(Dial { listener: KEY, ticket: TICKET });
    assert_eq!(dial.encode(), [&[1, 2][..], &KEY.0, &TICKET.0].concat());
    assert_eq!(Message::decode(&[1, 6, 2]), Message::Refused(Error::NotThere));
    for unknown in [&[][..], &[1], &[2, 5], &[1, 99], &[1, 5, 0], &[1, 8, 0]] {
        assert_eq!(Message::decode(unknown), Message::Unknown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_message_is_unknown_or_another_message(
        original in prop::sample::select(one_of_each()),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        length in prop::option::of(0..600usize),
    ) {
        let mut bytes = original.encode();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.resize(length.unwrap_or(bytes.len()), b'a');
        let message = Message::decode(&bytes);
        prop_assert_eq!(Message::decode(&message.encode()), message);
    }

    #[test]
    fn a_valid_address_is_safe_to_print_and_reads_back(
        place in r"[a-cX0-2.:\[\]\-é\x1b\n @]{0,12}|\[[01f:]{2,8}\](:[0-9]{0,6})?|\PC{0,8}",
    ) {
        if let Ok(address) = format!("{KEY}@{place}").parse::<Address>() {
            let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b".-:".contains(&byte);
            prop_assert!(address.host().bytes().all(is_safe));
            let stored = serde_json::to_string(&address).unwrap();
            prop_assert_eq!(serde_json::from_str::<Address>(&stored).unwrap(), address);
        }
    }
}
