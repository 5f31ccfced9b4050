//! What becomes of open requests when a peer forgets them, or runs twice.

use drawbridge_checkpoint::Action;
use drawbridge_model::{Bytes, RequestState};

use super::world::*;

#[test]
fn requests_that_a_restored_peer_has_forgotten_fail_and_can_be_made_again() {
    let mut world = trusting();
    let (asked, task) = (world.asked("Why?"), world.task("Fix the build."));
    let theirs = world[BOB].question("How?");
    world.settle();
    world.disconnect();
    world[BOB].after_restore();
    world.restart(BOB, "");
    world.reconnect();
    for id in [asked, task, theirs] {
        let view = world[ALICE].for_agent().peek(id).unwrap();
        assert!(
            view.state == RequestState::Failed && view.message.contains("restored from a backup")
        );
    }
    world[BOB].touch(Action::Resume).unwrap();
    let again = world.asked("Why?");
    assert_ne!(again, asked);
    assert_eq!(world[BOB].inbox(), [again]);
}

#[test]
fn a_new_link_ends_nothing_that_the_peer_still_has_or_has_yet_to_answer_for() {
    let mut world = trusting();
    let [open, denied, flagged] = ["One?", "Two?", "Three?"].map(|text| world.asked(text));
    world[BOB].answer(flagged, TAKEOVER);
    world.settle();
    world.disconnect();
    world[BOB].deny(denied).unwrap();
    world.restart(BOB, "");
    world.reconnect();
    let states = [open, denied, flagged].map(|id| world[ALICE].state_of(id));
    assert_eq!(
        states,
        [RequestState::Delivered, RequestState::Denied, RequestState::WaitingForYou]
    );
}

#[test]
fn both_people_hear_of_two_nodes_with_one_key_but_not_of_a_restart() {
    let mut world = trusting();
    let (first, second) = (world[BOB].boot, Bytes::random());
    for (boot, is_duplicate) in [(first, false), (second, false), (second, false), (first, true)] {
        world.disconnect();
        world[BOB].boot = boot;
        world.reconnect();
        for person in [ALICE, BOB] {
            let state = world[person].page_state();
            let is_told = state.notices.iter().any(|notice| notice.text.contains("online with"));
            let fails =
                world[person].for_agent().checkup().iter().any(|check| check.name == "identity");
            assert_eq!((is_told, fails), (is_duplicate, is_duplicate));
        }
    }
}
