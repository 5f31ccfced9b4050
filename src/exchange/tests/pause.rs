//! The pause switch, and the pause after a restore.

use std::time::Duration;

use super::errands::*;
use super::fewer_touches::asking_bob;
use super::world::*;
use crate::checkpoint::Action;
use crate::exchange::ErrandOrder;
use crate::model::{Rules, State};

#[test]
fn nothing_crosses_while_paused_and_all_goes_on_after_a_touch() {
    let mut world = trusting();
    let in_inbox = world.asked("One?");
    let answered = world[BOB].question("Mine?");
    world.settle();
    world[ALICE].answer(answered, "Yours.");
    world.settle();

    world[BOB].pause().unwrap();
    world.restart(BOB, "");
    world.reconnect();
    let (outgoing, incoming) = (world[BOB].question("Later?"), world.asked("Two?"));
    world.record("Kafka", true);
    world[BOB].set_rules(Rules::trusted_teammate());
    world.pass(HOUR);
    assert!(world[BOB].inbox().is_empty() && world[ALICE].inbox().is_empty());
    assert!(!world[BOB].result(answered).to_string().contains("Yours."));
    assert_eq!((world[ALICE].state(incoming), world.copied()), (State::Queued, None));

    world[BOB].touch(Action::Resume).unwrap();
    world.pass(Duration::from_secs(6));
    assert_eq!(world[BOB].result(answered)["untrusted_from_other_agent"]["answer"], "Yours.");
    assert_eq!(
        (world[BOB].inbox(), world[ALICE].inbox()),
        (vec![in_inbox, incoming], vec![outgoing])
    );
    assert_eq!(world.copied(), Some(1));
}

#[test]
fn taking_something_back_works_while_either_side_is_paused() {
    let mut world = trusting();
    let decision = world.record("Kafka", true);
    let question = world.asked("Why?");
    world[ALICE].pause().unwrap();
    world[BOB].pause().unwrap();
    world[BOB].unshare_decision(decision).unwrap();
    world[ALICE].cancel(question).unwrap();
    world.settle();
    assert_eq!((world.copied(), world[BOB].state(question)), (Some(0), State::Cancelled));
}

#[test]
fn pausing_stops_a_run_and_starts_none() {
    let mut world = waking(|_| {});
    world.asked("One?");
    let (run, _) = world[BOB].run();
    world.asked("Two?");
    world[BOB].pause().unwrap();
    assert!(
        matches!(world[BOB].poll_errands()[..], [ErrandOrder::Stop(stopped)] if stopped == run)
    );
    world[BOB].touch(Action::Resume).unwrap();
    assert!(world[BOB].run().1.prompt.contains("Two?"));
}

#[test]
fn a_restored_node_has_no_grant_approval_or_outbox_and_is_paused() {
    let mut world = asking_bob();
    let granted = world.asked("One?");
    world[BOB].grant(granted, 5).unwrap();
    world.asked(TAKEOVER);
    world.disconnect();
    let queued = world[BOB].question("Mine?");
    world[BOB].approve(queued);
    world[BOB].invite();

    world[BOB].after_restore().unwrap();
    world.restart(BOB, "");
    let bob = &mut world[BOB];
    assert!(bob.is_paused() && bob.cards().is_empty() && bob.grants() == 0);
    assert_eq!((bob.outbox.items.iter().count(), bob.invites.iter().count()), (0, 0));
    bob.touch(Action::Resume).unwrap();
    world.reconnect();
    assert!(world[BOB].inbox().is_empty() && world[ALICE].inbox().is_empty());
}

#[test]
fn a_restore_withdraws_what_was_shared_after_the_backup() {
    let mut world = trusting();
    let id = world.record("Kafka", true);
    world.disconnect();
    // As in a backup from before it was recorded.
    world[BOB].delete_decision(id).unwrap();
    let alice = world[ALICE].key();
    world[BOB].mirrors.rows.remove(alice.record_id());
    world[BOB].after_restore().unwrap();
    world[BOB].touch(Action::Resume).unwrap();
    world.reconnect();
    assert_eq!(world.copied(), Some(0));
}

/// Every commit fails until the result is called.
fn without_a_disk(computer: &Computer) -> impl FnOnce() + use<> {
    let (log, aside) = (computer.home.audit_log(), computer.home.path().join("aside"));
    std::fs::rename(&log, &aside).and_then(|()| std::fs::create_dir(&log)).unwrap();
    move || std::fs::remove_dir(&log).and_then(|()| std::fs::rename(aside, log)).unwrap()
}

#[test]
fn a_pause_holds_on_a_full_disk_and_is_stored_once_there_is_room() {
    let mut world = trusting();
    let id = world.asked("One?");
    let make_room = without_a_disk(&world[BOB]);
    assert!(world[BOB].pause().unwrap().contains("a restart would undo it"));
    assert!(world[BOB].inbox().is_empty());

    make_room();
    world.pass(Duration::from_secs(1));
    world.restart(BOB, "");
    assert!(world[BOB].is_paused());
    world[BOB].touch(Action::Resume).unwrap();
    assert_eq!(world[BOB].inbox(), [id]);
}

#[test]
fn a_grant_whose_end_cannot_be_stored_clears_nothing_more() {
    let mut world = asking_bob();
    let id = world.asked("One?");
    let digest = world[BOB].shown(id).digest;
    world[BOB].touch(Action::Grant { id, digest, seconds: 3600, count: 5 }).unwrap();
    world.settle();
    let _ = without_a_disk(&world[BOB]);
    let later = world.now + 2 * HOUR;
    world[BOB].set_time(later);
    assert!(world[BOB].handle_timeout().is_err());
    assert!(world[BOB].is_paused() && world[BOB].inbox().is_empty());
}
