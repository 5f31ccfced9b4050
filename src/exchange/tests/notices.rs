use drawbridge_model::RequestId;
use drawbridge_model::wire::{Frame, Message};

use super::world::*;

#[test]
fn one_peer_cannot_push_anothers_notice_off_the_page() {
    let mut world = trusting();
    world.add("carol");
    world.pair(BOB, CAROL);
    let raises = [(CAROL, 1)].into_iter().chain((1..=30).map(|gigabytes| (ALICE, gigabytes)));
    for (from, gigabytes) in raises {
        let largest_file = gigabytes * 1_000_000_000;
        let message = Message::Limit { id: RequestId::random(), largest_file };
        world.inject(from, BOB, Frame::Message { number: 1, message });
    }
    let notices = world[BOB].page_state().notices;
    assert_eq!(notices.len(), 10);
    assert!(notices[0].text.starts_with("carol raised"), "{}", notices[0].text);
    assert!(notices[9].text.contains("30 GB"), "{}", notices[9].text);
}
