//! The fuzz target `relay`. `tests/fuzz/run` drives it, and the test replays the saved cases.

use crate::wire::Message;

fn relay(input: &[u8]) {
    let message = Message::decode(input);
    assert_eq!(Message::decode(&message.encode()), message);
}

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| relay(input));

#[cfg(not(feature = "fuzz"))]
#[test]
fn the_saved_cases_pass() {
    for case in include_str!("../../../tests/fuzz/relay.cases").lines() {
        relay(&Vec::from_iter(percent_encoding::percent_decode_str(case)));
    }
}
