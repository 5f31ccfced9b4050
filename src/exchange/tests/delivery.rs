//! Once and only once, within the limits.

use std::time::Duration;

use drawbridge_model::wire::{AckStatus, Frame, Message, Progress};
use drawbridge_model::{Problem, RequestId, RequestState, Rule, Rules};
use proptest::prelude::*;

use super::world::*;
use crate::requests::{SessionId, archive};

/// Alice's questions leave by themselves and wait for Bob.
fn asking() -> World {
    World::paired(Rules { sending: Rule::Automatic, ..Rules::default() })
}

fn frame(message: Message) -> Frame {
    Frame::Message { number: 1, message }
}

#[test]
fn a_question_that_is_sent_again_makes_no_second_card() {
    let mut world = asking();
    world.lose_acknowledgements = true;
    let id = world[ALICE].question("Why?");
    world.settle();
    world.restart(ALICE, "");
    world.restart(BOB, "");
    world.lose_acknowledgements = false;
    world.settle();
    assert!(world.sent.len() > 1);
    assert_eq!(world[BOB].cards().len(), 1);
    assert_eq!(world[ALICE].state_of(id), RequestState::WaitingForThem);

    world[BOB].deny(id).unwrap();
    world.settle();
    let again = frame(Message::question(id, text("Why?")));
    let denied = AckStatus::Stored { state: Some(Progress::Denied) };
    assert_eq!((world.inject(ALICE, BOB, again), world[BOB].cards().len()), (Some(denied), 0));
}

#[test]
fn the_same_question_is_a_new_request_once_its_outcome_was_read_or_is_old() {
    let mut world = trusting();
    let id = world[ALICE].question("Why?");
    world.settle();
    world[BOB].answer(id, "Because.");
    world.settle();
    assert_eq!(world[ALICE].question("Why?"), id);
    world[ALICE].for_agent().report(id, 0).unwrap();
    let second = world[ALICE].question("Why?");
    assert_ne!(second, id);
    world.settle();
    world[BOB].answer(second, "Because.");
    world.settle();
    world.pass(HOUR);
    assert_ne!(world[ALICE].question("Why?"), second);
}

#[test]
fn cancelling_removes_the_card_there_and_says_nothing_of_a_question_that_never_left() {
    let mut world = asking();
    let id = world[ALICE].question("Why?");
    world.settle();
    assert_eq!(world[BOB].cancel(id), Err(Problem::NotYourRequest));
    world[ALICE].cancel(id).unwrap();
    world.settle();
    assert_eq!((world[BOB].state_of(id), world[BOB].cards().len()), (RequestState::Cancelled, 0));

    world.sent.clear();
    world[ALICE].set_rules(Rules::default());
    let held = world[ALICE].question("How?");
    world[ALICE].cancel(held).unwrap();
    world.settle();
    assert_eq!(world.sent, []);
}

#[test]
fn a_card_waits_a_day_and_a_queued_question_a_week() {
    let mut world = asking();
    let waiting = world[ALICE].question("Why?");
    world.pass(Duration::ZERO);
    world.pass(23 * HOUR);
    assert_eq!(world[ALICE].state_of(waiting), RequestState::WaitingForThem);
    world.pass(HOUR);
    assert_eq!(
        (world[ALICE].state_of(waiting), world[BOB].cards().len()),
        (RequestState::Expired, 0)
    );

    world.disconnect();
    let queued = world[ALICE].question("How?");
    world.pass(7 * 24 * HOUR - HOUR);
    assert_eq!(world[ALICE].state_of(queued), RequestState::Queued);
    world.pass(HOUR);
    world.reconnect();
    assert_eq!(
        (world[ALICE].state_of(queued), world[BOB].cards().len()),
        (RequestState::Expired, 0)
    );
}

#[test]
fn twenty_requests_wait_at_once_and_the_rest_follow() {
    let mut world = asking();
    let ids: Vec<_> = (0..25).map(|n| world[ALICE].question(&format!("Why {n}?"))).collect();
    world.settle();
    assert_eq!(
        (world[BOB].cards().len(), world[ALICE].state_of(ids[20])),
        (20, RequestState::Queued)
    );
    world[BOB].deny(ids[0]).unwrap();
    world.settle();
    assert_eq!(
        (world[BOB].cards().len(), world[ALICE].state_of(ids[20])),
        (20, RequestState::WaitingForThem)
    );
}

#[test]
fn sixty_messages_a_minute_are_taken_even_across_reconnects() {
    let mut world = trusting();
    let received = |world: &World| world[BOB].store.requests.keys_where(|r| r.is_open()).len();
    (0..70).for_each(|n| _ = world[ALICE].question(&format!("Why {n}?")));
    world.settle();
    assert_eq!(received(&world), 60);
    world.restart(ALICE, "");
    world.pass(Duration::from_secs(59));
    assert_eq!(received(&world), 60);
    world.pass(Duration::from_secs(61));
    assert_eq!(received(&world), 70);
}

#[test]
fn unanswered_questions_are_bounded_on_both_sides() {
    let mut world = trusting();
    world.restart(BOB, "messagesPerMinute: 6000");
    (0..100).for_each(|n| _ = world[ALICE].question(&format!("Why {n}?")));
    world.settle();
    assert!(matches!(world[ALICE].ask(None, plain("More?")), Err(Problem::TooManyRequests(_))));
    let more = frame(Message::question(RequestId::random(), text("More?")));
    assert_eq!(world.inject(ALICE, BOB, more), Some(AckStatus::Busy));
}

#[test]
fn history_keeps_the_newest_items_and_what_never_crossed_cannot_push_them_out() {
    let mut world = trusting();
    world.restart(ALICE, "messagesPerMinute: 6000");
    world.restart(BOB, "historyItems: 100, messagesPerMinute: 6000");
    let answered = Vec::from_iter((0..120).map(|n| {
        let id = world[ALICE].question(&format!("Why {n}?"));
        world.settle();
        world[BOB].answer(id, "Because.");
        world.settle();
        id
    }));
    world[BOB].set_rules(Rules { sending: Rule::Never, ..Rules::default() });
    let refused = Vec::from_iter((0..210).map(|n| {
        let id = world[BOB].question(&format!("How {n}?"));
        world[BOB].for_agent().report(id, 0).unwrap().id
    }));
    let (mut listed, mut offset) = (Vec::new(), Some(0));
    while let Some(from) = offset {
        let (page, next) = world[BOB].for_agent().list_requests(from).unwrap();
        listed.extend(page.iter().map(|view| view.id));
        offset = next;
    }
    // The first is the pairing, whose outcome is still unread.
    assert!(listed[1..].iter().eq(answered[20..].iter().chain(&refused[10..]).rev()));
}

#[test]
fn a_question_that_was_never_approved_leaves_only_its_start_on_disk() {
    let mut world = asking();
    let id = world[ALICE].question(&"\u{e9}".repeat(100_000));
    world.settle();
    world[ALICE].cancel(id).unwrap();
    world.settle();
    let stored = serde_json::json!(archive::require(world[BOB].state(), id).unwrap());
    assert!(stored["question"].as_str().unwrap().len() < 4200);
}

#[test]
fn a_cancellation_outlasts_any_absence_and_they_cannot_pile_up() {
    let mut world = trusting();
    let id = world[ALICE].question("Why?");
    world.settle();
    world.disconnect();
    world[ALICE].cancel(id).unwrap();
    let ask_and_cancel = |n| {
        let id = world[ALICE].ask(None, plain(&format!("How {n}?")))?;
        world[ALICE].cancel(id)
    };
    assert!(matches!((0..400).try_for_each(ask_and_cancel), Err(Problem::TooManyRequests(_))));
    world.pass(30 * 24 * HOUR);
    world.reconnect();
    assert_eq!(world[BOB].state_of(id), RequestState::Cancelled);
}

#[test]
fn two_busy_computers_leave_each_other_in_peace() {
    let mut world = asking();
    for n in 0..30 {
        _ = [ALICE, BOB].map(|side| world[side].question(&format!("Why {n}?")));
    }
    world.settle();
    world.sent.clear();
    world.pass(Duration::from_secs(5));
    assert_eq!(world.sent.len(), 2 * 8);
}

#[test]
fn answering_between_pages_of_the_inbox_skips_nothing() {
    let mut world = trusting();
    let mut asked = [0, 1, 2, 3, 4].map(|n| world[ALICE].question(&format!("{n} ").repeat(3500)));
    world.settle();
    let (mut answered, mut offset, mut pages) = (Vec::new(), Some(0), 0);
    while let Some(from) = offset {
        let page = world[BOB].for_agent().read_inbox(SessionId::random(), from);
        page.items.iter().for_each(|item| world[BOB].answer(item.id, "Because."));
        answered.extend(page.items.iter().map(|item| item.id));
        (offset, pages) = (page.next_offset, pages + 1);
    }
    asked.sort();
    answered.sort();
    assert_eq!((answered, pages), (asked.to_vec(), 3));
}

#[test]
fn a_peer_cannot_touch_a_request_that_is_not_with_it() {
    let mut world = trusting();
    world.add("carol");
    world.pair(ALICE, CAROL);
    let to_bob = world[ALICE].ask(Some("BOB"), plain("Why?")).unwrap();
    let held_for_carol = world[ALICE].ask(Some("carol"), plain("Why?")).unwrap();
    let from_bob = world[BOB].question("How?");
    world.settle();
    let ids = [to_bob, held_for_carol, from_bob];
    let before = ids.map(|id| world[ALICE].state_of(id));
    for id in ids {
        for message in [
            Message::question(id, text("Mine now.")),
            Message::Answer {
                id,
                text: text("Forged."),
                sources: Default::default(),
                checks: Vec::new(),
            },
            Message::Progress { id, state: Progress::Denied, fault: None, note: None },
            Message::Cancel { id },
        ] {
            world.inject(CAROL, ALICE, frame(message));
        }
    }
    assert_eq!(ids.map(|id| world[ALICE].state_of(id)), before);

    world.lose_acknowledgements = true;
    let queued = world[ALICE].ask(Some("bob"), plain("When?")).unwrap();
    world.settle();
    for number in 0..10 {
        world.inject(CAROL, ALICE, Frame::Ack { number, receipt: AckStatus::Refused });
    }
    assert_eq!(world[ALICE].state_of(queued), RequestState::Queued);
}

#[test]
fn what_cannot_be_stored_is_not_acknowledged_and_leaves_no_trace() {
    let mut world = trusting();
    let vault = rusqlite::Connection::open(world[BOB].home.vault()).unwrap();
    let fill = "CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'full'); END";
    vault.execute_batch(fill).unwrap();
    let id = world[ALICE].question("Why?");
    assert!(matches!(world[BOB].ask(None, plain("How?")), Err(Problem::Storage(_))));
    world.settle();
    assert_eq!((world[ALICE].state_of(id), world[BOB].inbox()), (RequestState::Queued, vec![]));

    vault.execute_batch("DROP TRIGGER full").unwrap();
    world.pass(Duration::from_secs(10));
    assert_eq!((world[BOB].inbox(), world[ALICE].inbox()), (vec![id], vec![]));
    assert!(world[BOB].check_audit().unwrap().intact);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..drawbridge_test_support::seeded() })]

    #[test]
    fn every_question_is_answered_once_whatever_is_lost(steps in prop::collection::vec(0..8u8, 1..30)) {
        let mut world = trusting();
        let (mut asked, mut answered) = (Vec::new(), Vec::new());
        let mut answer_all = |world: &mut World| {
            for id in world[BOB].inbox() {
                world[BOB].answer(id, "Because.");
                answered.push(id);
            }
        };
        for (n, step) in steps.into_iter().enumerate() {
            match step {
                0 | 1 => asked.push(world[ALICE].question(&format!("Why {n}?"))),
                2 => answer_all(&mut world),
                3 => world.lose_acknowledgements ^= true,
                4 => world.disconnect(),
                5 => world.reconnect(),
                _ => world.restart(usize::from(step - 6), ""),
            }
            world.settle();
        }
        world.lose_acknowledgements = false;
        world.restart(ALICE, "");
        world.restart(BOB, "");
        world.reconnect();
        answer_all(&mut world);
        world.settle();
        for &id in &asked {
            prop_assert_eq!([ALICE, BOB].map(|side| world[side].state_of(id)), [RequestState::Done; 2]);
        }
        asked.sort();
        answered.sort();
        prop_assert_eq!(asked, answered);
    }
}
