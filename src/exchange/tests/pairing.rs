//! Who gets in, and how links come and go.

use std::time::Duration;

use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_model::network::PipeRoute;
use drawbridge_model::wire::Intent;
use drawbridge_model::{Bytes, Problem, RequestState, Rules};
use serde_json::json;

use super::world::*;
use crate::Greeting;

fn strangers() -> World {
    World::new(&["alice", "bob", "carol"])
}

#[test]
fn nothing_is_dialled_before_join_and_nothing_is_paired_before_pair() {
    let mut world = strangers();
    let code = world[ALICE].invite();
    let (id, safety_number) = world[BOB].join(&code).unwrap();
    assert_eq!(world[BOB].join(&code).unwrap().0, id);
    world.pass(HOUR);
    assert_eq!((world.dials, world[BOB].cards().len()), (0, 1));

    world[BOB].accept(CardKind::Join);
    world.settle();
    assert_eq!(world[BOB].state_of(id), RequestState::WaitingForThem);
    assert_eq!(world[ALICE].cards()[0].details.safety_number, Some(safety_number));
    assert!(
        world[ALICE].for_agent().peers().is_empty() && world[BOB].for_agent().peers().is_empty()
    );
    assert!(world[ALICE].for_agent().waiting_cards()[0].peer.as_str().starts_with("unpaired-"));

    let unticked = world[ALICE].pairing(CardKind::Pair, None, false);
    assert_eq!(world[ALICE].touch(unticked), Err(Problem::SafetyNumberUnchecked));
    let plain_approval = world[ALICE].approval(world[ALICE].cards()[0].id);
    assert_eq!(world[ALICE].touch(plain_approval), Err(Problem::CardChanged));
    world[ALICE].accept(CardKind::Pair);
    world.settle();
    assert_eq!(world[BOB].state_of(id), RequestState::Done);
    assert_eq!(json!(world[ALICE].page_state().peers[0].rules), json!(Rules::default()));
}

#[test]
fn pairing_goes_on_after_both_sides_restart() {
    let mut world = strangers();
    let code = world[ALICE].invite();
    let id = world.join(BOB, &code);
    world.restart(ALICE, "");
    world.restart(BOB, "");
    world.settle();
    assert_eq!(world[ALICE].cards().len(), 1);
    world.disconnect();
    world[ALICE].accept(CardKind::Pair);
    world.reconnect();
    assert_eq!((world[BOB].state_of(id), world.pipe_count()), (RequestState::Done, 1));
}

#[test]
fn an_invite_works_once_and_for_a_day() {
    let mut world = strangers();
    let (first, second) = (world[ALICE].invite(), world[ALICE].invite());
    world.pass(23 * HOUR);
    let denied = world.join(BOB, &first);
    let card = world[ALICE].cards()[0].id;
    world[ALICE].deny(card).unwrap();
    world.settle();
    let (again, used) = (world.join(BOB, &first), world.join(CAROL, &first));
    world.pass(HOUR);
    let expired = world.join(CAROL, &second);
    assert_eq!([denied, again].map(|id| world[BOB].state_of(id)), [RequestState::Denied; 2]);
    assert_eq!(
        [used, expired].map(|id| world[CAROL].state_of(id)),
        [RequestState::Failed, RequestState::Expired]
    );
    assert_eq!((world[ALICE].cards().len(), world.pipe_count()), (0, 0));
}

#[test]
fn an_invite_does_not_let_an_unpaired_computer_back_in() {
    let mut world = strangers();
    let code = world[ALICE].invite();
    world.join(BOB, &code);
    world[ALICE].accept(CardKind::Pair);
    world.settle();
    assert!(matches!(world[BOB].join(&code), Err(Problem::AlreadyPaired(_))));
    let key = world[BOB].key();
    world[ALICE].touch(Action::Unpair { key }).unwrap();
    world.settle();
    let id = world.join(BOB, &code);
    assert_eq!((world[BOB].state_of(id), world[ALICE].cards().len()), (RequestState::Failed, 0));
}

#[test]
fn names_are_unique_ignoring_case() {
    let mut world = strangers();
    world.pair(ALICE, BOB);
    let code = world[ALICE].invite();
    world.join(CAROL, &code);
    let as_bob = world[ALICE].pairing(CardKind::Pair, Some("BOB"), true);
    assert!(matches!(world[ALICE].touch(as_bob), Err(Problem::NameTaken(_))));
}

#[test]
fn crossed_dials_leave_one_pipe_whichever_key_is_lower() {
    for _ in 0..8 {
        let mut world = World::paired(Rules::trusted_teammate());
        world.disconnect();
        world.dials = 0;
        world.reconnect();
        assert_eq!((world.dials, world.pipe_count()), (2, 1));
        // A restarted node is believed at once, even while the other side's old pipe looks alive.
        for side in [ALICE, BOB] {
            world.restart(side, "");
            let id = world[side].question("Why?");
            world.settle();
            assert_eq!(
                (world[side].state_of(id), world.pipe_count()),
                (RequestState::Delivered, 1)
            );
        }
    }
}

#[test]
fn dials_back_off_until_there_is_something_to_send() {
    let mut world = World::paired(Rules::trusted_teammate());
    world.disconnect();
    world.dials = 0;
    (0..120).for_each(|_| world.pass(Duration::from_secs(1)));
    // On each side after 1, 1, 2, 4, 8, 16, 30 and 30 seconds.
    assert_eq!(world.dials, 2 * 8);
    world.online = true;
    let id = world[ALICE].question("Why?");
    world.settle();
    assert_eq!(world[ALICE].state_of(id), RequestState::Delivered);
}

#[test]
fn a_computer_that_was_offline_learns_that_it_was_unpaired() {
    let mut world = World::paired(Rules::trusted_teammate());
    world.disconnect();
    let (from_bob, from_alice) = (world[BOB].question("Why?"), world[ALICE].question("How?"));
    let key = world[BOB].key();
    world[ALICE].touch(Action::Unpair { key }).unwrap();
    world.reconnect();
    assert_eq!(
        [world[BOB].state_of(from_bob), world[ALICE].state_of(from_alice)],
        [RequestState::Cancelled; 2]
    );
    assert_eq!((world[BOB].for_agent().peers().len(), world.sent.len()), (0, 0));
}

#[test]
fn a_joiner_whose_card_nobody_saw_is_told_that_it_expired() {
    let mut world = strangers();
    let code = world[ALICE].invite();
    let id = world.join(BOB, &code);
    world.pass(24 * HOUR);
    assert_eq!(world[BOB].state_of(id), RequestState::Expired);
}

#[test]
fn a_peer_cannot_make_this_computer_store_new_addresses_without_end() {
    let mut world = World::paired(Rules::default());
    world.pass(HOUR);
    let key = world[ALICE].key();
    let mut stored = || {
        let rows = world[BOB].store.addresses.iter().map(|row| serde_json::to_string(row).unwrap());
        let before: Vec<_> = rows.collect();
        let remote = (std::net::Ipv6Addr::from(Bytes::random().0), 9).into();
        let greeting = Greeting {
            round_trip: Default::default(),
            key,
            route: PipeRoute::Direct(remote, drawbridge_model::network::PathKind::Lan),
            presence: world[ALICE].presence(),
        };
        world[BOB].handle_hello(Bytes::random(), greeting, Intent::Link, &Bytes::random()).unwrap();
        world[BOB].store.addresses.iter().map(|row| serde_json::to_string(row).unwrap()).ne(before)
    };
    assert_eq!((0..30).filter(|_| stored()).count(), 10);
}

#[test]
fn a_cancelled_join_takes_the_inviters_card_away_and_a_lost_connection_shows_on_it() {
    let mut world = World::new(&["alice", "bob"]);
    let code = world[ALICE].invite();
    let join = world.join(BOB, &code);
    world.disconnect();
    assert!(!world[ALICE].cards()[0].details.is_connected);
    world.reconnect();
    assert!(world[ALICE].cards()[0].details.is_connected);
    world[BOB].cancel(join).unwrap();
    world.settle();
    let state = world[ALICE].page_state();
    assert!(state.cards.is_empty() && state.notices[0].text.contains("has cancelled"));
}
