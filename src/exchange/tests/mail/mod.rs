//! Mail between two computers that are never linked, or not for long.

pub mod post;

use std::time::Duration;

use drawbridge_checkpoint::Action;
use drawbridge_model::Rule::{Ask, Never};
use drawbridge_model::mail::MailError;
use drawbridge_model::wire::MessageKind;
use drawbridge_model::{RequestId, RequestState, Rules};
use post::Post;

use super::world::*;

fn apart() -> (World, Post) {
    let mut world = trusting();
    world.give_alice_a_relay();
    world.go_apart();
    (world, Post::default())
}

fn is_in_mailbox(computer: &mut Computer, id: RequestId) -> bool {
    computer.for_agent().peek(id).unwrap().in_mailbox
}

fn kinds_from(post: &Post, who: usize) -> Vec<MessageKind> {
    post.messages_from(who).iter().map(|message| message.kind()).collect()
}

#[test]
fn a_question_is_answered_across_restarts_and_leaves_no_letter_behind() {
    let (mut world, mut post) = apart();
    let id = world[BOB].question("Which port?");
    post.failure = Some(MailError::Full);
    post.visit(&mut world, BOB);
    assert!(
        world[BOB].for_agent().peek(id).unwrap().message.contains("mailbox at the relay is full")
    );
    assert!(!is_in_mailbox(&mut world[BOB], id));

    post.failure = None;
    post.visit(&mut world, BOB);
    world.restart(BOB, "");
    assert_eq!(world[BOB].state_of(id), RequestState::Queued);
    assert!(is_in_mailbox(&mut world[BOB], id));
    post.visit(&mut world, ALICE);
    world[ALICE].answer(id, "8080");
    for who in [ALICE, BOB, ALICE] {
        world.restart(who, "");
        post.visit(&mut world, who);
    }
    assert_eq!([ALICE, BOB].map(|who| world[who].state_of(id)), [RequestState::Done; 2]);
    assert!(post.mailboxes.iter().all(|mailbox| mailbox.is_empty()));
}

#[test]
fn what_leaves_the_outbox_is_withdrawn() {
    fn sending(rule: drawbridge_model::Rule) -> Rules {
        Rules { sending: rule, ..Rules::trusted_teammate() }
    }
    let takings_back: [fn(&mut Computer, RequestId); 5] = [
        |bob, id| bob.cancel(id).unwrap(),
        |bob, _| bob.set_rules(sending(Never)),
        |bob, _| bob.set_rules(sending(Ask)),
        |bob, _| drop(bob.pause()),
        |bob, _| {
            let key = bob.store.checkpoint.peers()[0].key;
            bob.touch(Action::Unpair { key }).unwrap();
        },
    ];
    for take_back in takings_back {
        let (mut world, mut post) = apart();
        let id = world[BOB].question("Which port?");
        post.visit(&mut world, BOB);
        assert!(kinds_from(&post, BOB).contains(&MessageKind::Question));
        take_back(&mut world[BOB], id);
        while post.run_round(&mut world, BOB) {}
        assert!(!kinds_from(&post, BOB).contains(&MessageKind::Question));
        assert!(!is_in_mailbox(&mut world[BOB], id));
    }
}

#[test]
fn a_letter_is_void_after_a_later_letter_a_link_or_a_restore() {
    let outdatings: [fn(&mut World, &mut Post); 3] = [
        |world, post| [BOB, ALICE].into_iter().for_each(|who| post.visit(world, who)),
        |world, _| {
            world.reconnect();
            world.go_apart();
        },
        |world, _| {
            world[ALICE].after_restore();
            world[ALICE].touch(Action::Resume).unwrap();
        },
    ];
    for outdate in outdatings {
        let (mut world, mut post) = apart();
        let id = world[BOB].question("Which port?");
        post.visit(&mut world, BOB);
        world[BOB].cancel(id).unwrap();
        outdate(&mut world, &mut post);
        world.restart(ALICE, "");
        let bob = world[BOB].key();
        for (sequence, letter) in post.ever_deposited[BOB].clone() {
            world[ALICE].mail(bob).receive(sequence, letter).ok();
        }
        assert!(world[ALICE].for_agent().peek(id).is_err());
    }
}

#[test]
fn requests_that_find_the_peer_busy_or_paused_wait_in_the_mailbox() {
    let (mut world, mut post) = apart();
    world[ALICE].set_rules(Rules { questions: Ask, ..Rules::trusted_teammate() });
    world.restart(ALICE, "waitingPerPeer: 1, messagesPerMinute: 2");
    let ids = ["One?", "Two?", "Three?"].map(|question| world[BOB].question(question));
    post.visit(&mut world, BOB);
    world[ALICE].pause();
    post.visit(&mut world, ALICE);
    assert!(world[ALICE].cards().is_empty());
    world[ALICE].touch(Action::Resume).unwrap();
    for id in ids {
        while post.run_round(&mut world, ALICE) {}
        assert_eq!(Vec::from_iter(world[ALICE].cards().iter().map(|card| card.id)), [id]);
        world[ALICE].approve(id);
        world.pass(Duration::from_secs(61));
    }
}

#[test]
fn a_letter_that_the_relay_loses_is_mailed_again() {
    let (mut world, mut post) = apart();
    let id = world[BOB].question("Which port?");
    post.visit(&mut world, BOB);
    post.mailboxes[BOB].clear();
    [BOB, ALICE].into_iter().for_each(|who| post.visit(&mut world, who));
    assert_eq!(world[ALICE].inbox(), [id]);
}

#[test]
fn decisions_reach_a_copy_without_waiting_for_each_other() {
    let (mut world, mut post) = apart();
    for title in ["Use Postgres", "Use Redis"] {
        world.record(title, true);
        post.visit(&mut world, BOB);
    }
    post.visit(&mut world, ALICE);
    assert_eq!(world[ALICE].page_state().peers[0].copy.as_ref().unwrap().decisions, 2);
}

#[test]
fn an_old_peer_is_not_mailed_and_an_idle_node_seldom_looks() {
    let (mut world, mut post) = apart();
    let mut rounds = [0; 2];
    for _ in 0..60 {
        world.pass(Duration::from_secs(60));
        for who in [ALICE, BOB] {
            rounds[who] += usize::from(post.run_round(&mut world, who));
        }
    }
    assert_eq!(rounds, [0, 4]);

    world[ALICE].is_outdated = true;
    world.reconnect();
    world.go_apart();
    world[BOB].question("Which port?");
    assert!(!post.run_round(&mut world, BOB));
}
