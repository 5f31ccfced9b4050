//! Frames from a paired peer, into a real exchange whose person is asked about everything.

use std::cell::RefCell;
use std::time::Duration;

use drawbridge_model::wire::{Admission, Frame, Hello};
use drawbridge_model::{RequestId, Rule, Rules};

use super::world::*;
use crate::Effect;
use crate::requests::SessionId;

drawbridge_test_support::fuzz_targets!(frames);

/// Making a world takes far longer than one input.
const INPUTS_PER_WORLD: usize = 100;

thread_local! {
    static WORLD: RefCell<Option<(World, usize)>> = const { RefCell::new(None) };
}

/// One frame a line. `$0` to `$4` stand for the ids of Bob's open requests, one of each kind.
fn frames(input: &[u8]) {
    let lines = String::from_utf8_lossy(input);
    serde_json::from_str::<Hello>(&lines).ok();
    serde_json::from_str::<Admission>(&lines).ok();
    if parsed(&lines, [RequestId::random(); 5]).is_empty() {
        return;
    }
    let kept = WORLD.take().filter(|(_, inputs)| *inputs < INPUTS_PER_WORLD);
    let (mut world, inputs) = kept.unwrap_or_else(|| {
        (World::paired(Rules { sending: Rule::Automatic, ..Rules::default() }), 0)
    });
    let (alice, now) = (world[ALICE].key(), world.now + inputs as u32 * Duration::from_secs(121));
    let bob = &mut world[BOB];
    bob.set_time(now);
    let ids = [
        bob.ask(None, plain("Why?")),
        bob.request_task(None, text("Tidy up.")),
        bob.ask_brain(None, text("queue")),
        bob.request_file(text("notes.txt"), None),
        bob.request_listing(None),
    ];
    // It is too busy after many answers that wait as cards.
    let [Ok(_), Ok(_), Ok(_), Ok(_), Ok(_)] = ids else { return };
    let ids = ids.map(Result::unwrap);
    for frame in parsed(&lines, ids) {
        for effect in bob.poll_effects() {
            if let Effect::Send(_, _, cleared) = effect {
                let message = cleared.into_item().into_message();
                assert!(message.is_opening() || message.texts().is_empty());
            }
        }
        let Some(pipe) = bob.links.pipe_to(alice) else { return };
        bob.handle_frame(pipe, frame).unwrap();
    }
    assert!(bob.for_agent().read_inbox(SessionId::random(), 0).items.is_empty());
    for id in ids.into_iter().chain(bob.cards().iter().map(|card| card.id)) {
        serde_json::to_string(&(
            bob.for_agent().report(id, 0).ok(),
            bob.for_person().history_detail(id).ok(),
        ))
        .unwrap();
        bob.deny(id).ok();
    }
    WORLD.set(Some((world, inputs + 1)));
}

fn parsed(lines: &str, ids: [RequestId; 5]) -> Vec<Frame> {
    let named = |lines: String, (index, id): (usize, RequestId)| {
        lines.replace(&format!("${index}"), &id.to_string())
    };
    let lines = ids.into_iter().enumerate().fold(lines.to_owned(), named);
    lines.lines().flat_map(serde_json::from_str).collect()
}
