use crate::wire::Message;

drawbridge_test_support::fuzz_targets!(relay);

fn relay(input: &[u8]) {
    let message = Message::decode(input);
    assert_eq!(Message::decode(&message.encode()), message);
}
