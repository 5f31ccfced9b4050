//! The pause switch, and the pause after a restore.

use std::time::Duration;

use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_model::{Problem, RequestState, Rules};

use super::agent_jobs::*;
use super::fewer_touches::asking_bob;
use super::world::*;
use crate::requests::task::Completion;

#[test]
fn nothing_crosses_while_paused_and_all_goes_on_after_a_touch() {
    let mut world = trusting();
    let in_inbox = world.asked("One?");
    let answered = world[BOB].question("Mine?");
    world.settle();
    world[ALICE].answer(answered, "Yours.");
    world.settle();

    world[BOB].pause();
    world.restart(BOB, "");
    world.reconnect();
    let (outgoing, incoming) = (world[BOB].question("Later?"), world.asked("Two?"));
    world.record("Kafka", true);
    world[BOB].set_rules(Rules::trusted_teammate());
    world.pass(HOUR);
    assert!(world[BOB].inbox().is_empty() && world[ALICE].inbox().is_empty());
    assert!(!world[BOB].result(answered).to_string().contains("Yours."));
    assert_eq!((world[ALICE].state_of(incoming), world.copied()), (RequestState::Queued, None));
    assert!(world[ALICE].result(incoming).to_string().contains("bob is paused."));

    world[BOB].touch(Action::Resume).unwrap();
    world.pass(Duration::from_secs(6));
    assert!(!world[ALICE].page_state().peers[0].status.paused);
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
    world[ALICE].pause();
    world[BOB].pause();
    world[BOB].unshare_decision(decision).unwrap();
    world[ALICE].cancel(question).unwrap();
    world.settle();
    assert_eq!((world.copied(), world[BOB].state_of(question)), (Some(0), RequestState::Cancelled));
}

#[test]
fn pausing_suspends_a_task_and_resuming_goes_on_with_its_conversation() {
    let mut world = waking(|_| {});
    let id = world.task("Fix the build.");
    let (run, _) = world[BOB].run();
    world[BOB].pause();
    assert_eq!(world[BOB].agent_commands().1, [run]);
    world[BOB].end_run(run, Ok("Half way."));
    world.pass(HOUR);
    assert!(world[BOB].starts_nothing());
    assert_eq!(world[ALICE].state_of(id), RequestState::Working);

    world[BOB].touch(Action::Resume).unwrap();
    let (run, launch) = world[BOB].run();
    assert!(launch.resume.is_some() && launch.prompt.contains("You were interrupted"));
    world[BOB].complete_task(Some(run), id, Completion::Done, text("Fixed.")).unwrap();
    world[BOB].end_run(run, Ok(""));
    world[BOB].inspect_changes(Default::default());
    world.settle();
    assert_eq!(world[ALICE].state_of(id), RequestState::Done);
}

#[test]
fn a_suspended_task_does_not_go_on_once_its_reach_is_narrowed() {
    let mut world = waking(|_| {});
    world[BOB].share(&["/docs"]);
    let id = world.task("Fix the build.");
    let (run, _) = world[BOB].run();
    world[BOB].pause();
    world[BOB].agent_commands();
    world[BOB].end_run(run, Ok(""));
    world[BOB].share(&["/other"]);
    world[BOB].touch(Action::Resume).unwrap();
    assert!(world[BOB].starts_nothing());
    world[BOB].inspect_changes(Default::default());
    world.settle();
    assert_eq!(world[ALICE].state_of(id), RequestState::Failed);
}

#[test]
fn a_looser_setting_leaves_a_run_alone_and_turning_off_keeps_the_set_up() {
    let mut world = waking(|_| {});
    world.task("Fix the build.");
    let (run, _) = world[BOB].run();
    world[BOB].set_wake(|wake| wake.agent.needs.push("/opt/tools".to_owned()));
    assert!(world[BOB].agent_commands().1.is_empty());
    // Another model is neither looser nor tighter, so the task goes on with it.
    world[BOB].set_wake(|wake| wake.agent.command.push_str(" --model other"));
    assert_eq!(world[BOB].agent_commands().1, [run]);
    world[BOB].end_run(run, Ok(""));
    let (run, _) = world[BOB].run();
    let set_up = serde_json::json!(world[BOB].state().wake_settings());
    world[BOB].touch(Action::SetWake { wake: None }).unwrap();
    assert_eq!(world[BOB].agent_commands().1, [run]);
    let state = serde_json::json!(world[BOB].page_state());
    assert!(state["wake"].is_null() && state["wake_turned_off"] == set_up);
}

#[test]
fn no_pairing_completes_on_a_computer_that_is_paused() {
    let mut world = World::new(&["alice", "bob"]);
    let code = world[ALICE].invite();
    let join = world.join(BOB, &code);
    world[ALICE].pause();
    let pair = world[ALICE].pairing(CardKind::Pair, None, true);
    assert_eq!(world[ALICE].touch(pair.clone()), Err(Problem::Paused));

    world[BOB].pause();
    world[ALICE].touch(Action::Resume).unwrap();
    world[ALICE].touch(pair).unwrap();
    world.settle();
    world.pass(HOUR);
    assert!(world[BOB].store.checkpoint.peers().is_empty());
    world[BOB].touch(Action::Resume).unwrap();
    world.pass(HOUR);
    assert_eq!(
        (world[BOB].state_of(join), world[ALICE].store.checkpoint.peers().len()),
        (RequestState::Done, 1)
    );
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

    world[BOB].after_restore();
    world.restart(BOB, "");
    let bob = &mut world[BOB];
    assert!(bob.state().is_paused() && bob.cards().is_empty() && bob.grants() == 0);
    assert_eq!((bob.store.outbox.items.iter().count(), bob.store.invites.iter().count()), (0, 0));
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
    world[BOB].store.change(|tx| drop(tx.mirrors.remove(alice.record_id()))).unwrap();
    world[BOB].after_restore();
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
    assert!(world[BOB].pause().contains("a restart would undo it"));
    assert!(world[BOB].inbox().is_empty());

    make_room();
    world.pass(Duration::from_secs(1));
    world.restart(BOB, "");
    assert!(world[BOB].state().is_paused());
    world[BOB].touch(Action::Resume).unwrap();
    assert_eq!(world[BOB].inbox(), [id]);
}

#[test]
fn a_grant_whose_end_cannot_be_stored_clears_nothing_more() {
    let mut world = asking_bob();
    let id = world.asked("One?");
    let digest = world[BOB].shown(id).digest;
    world[BOB]
        .touch(Action::Grant { id, digest, seconds: 3600, count: 5, waiting: Vec::new() })
        .unwrap();
    world.settle();
    let _ = without_a_disk(&world[BOB]);
    let later = world.now + 2 * HOUR;
    world[BOB].set_time(later);
    assert!(world[BOB].handle_timeout().is_err());
    assert!(world[BOB].state().is_paused() && world[BOB].inbox().is_empty());
}

#[test]
fn an_orderly_stop_suspends_a_task_even_if_its_run_is_slow_to_end() {
    for ends_in_time in [true, false] {
        let mut world = waking(|_| {});
        let id = world.task("Fix the build.");
        let (run, _) = world[BOB].run();
        world[BOB].begin_shutdown();
        assert_eq!(world[BOB].agent_commands().1, [run]);
        if ends_in_time {
            world[BOB].end_run(run, Ok("Half way."));
            assert!(world[BOB].starts_nothing());
        }
        assert_eq!(world[BOB].has_agent_jobs(), !ends_in_time);
        world[BOB].finish_shutdown();
        world.restart(BOB, "");
        world.reconnect();
        assert_eq!(world[ALICE].state_of(id), RequestState::Working);
        assert!(world[BOB].run().1.prompt.contains("You were interrupted"));
    }
}
