//! Answers that the person types on the page.

use drawbridge_checkpoint::Action;
use drawbridge_model::{Problem, RequestId, Rule, Rules};

use super::world::*;
use crate::requests::context::NewDetails;
use crate::requests::question::{self, NewQuestion};
use crate::requests::task::Completion;
use crate::requests::{SessionId, typed_reply};

fn typed(computer: &Computer, id: RequestId, words: &str) -> Action {
    typed_reply::action_for(computer.state(), id, text(words)).unwrap()
}

#[test]
fn one_touch_answers_a_card_and_its_text_never_reaches_the_agent() {
    let mut world = trusting();
    let id = world.asked(TAKEOVER);
    assert!(world[BOB].cards()[0].can_reply);
    let with_secret = typed(&world[BOB], id, SECRET);
    assert!(matches!(world[BOB].touch(with_secret), Err(Problem::BadTypedReply(_))));
    let answer = typed(&world[BOB], id, "No.");
    world[BOB].touch(answer).unwrap();
    world.settle();
    assert_eq!(world[ALICE].page_state().counts.unread, 1);
    assert_eq!(world[ALICE].result(id)["untrusted_from_other_agent"]["answer"], "No.");
    assert!(world[BOB].cards().is_empty());

    let details = NewDetails { follow_up: Some(id), ..NewDetails::default() };
    world[ALICE].ask(None, NewQuestion { details, ..plain("Why not?") }).unwrap();
    world.settle();
    let inbox =
        serde_json::json!(world[BOB].for_agent().read_inbox(SessionId::random(), 0)).to_string();
    assert!(inbox.contains("No.") && !inbox.contains(TAKEOVER), "{inbox}");
}

#[test]
fn a_typed_answer_yields_to_never_and_to_an_agent_that_was_quicker() {
    let mut world = trusting();
    let id = world.asked("Why?");
    assert_eq!(world[BOB].page_state().counts.unanswered, 1);
    let answer = typed(&world[BOB], id, "Mine.");
    let finish = world[BOB].begin_touch(answer).unwrap();
    world[BOB].answer(id, "The agent's.");
    assert!(matches!(finish(&mut world[BOB]), Err(Problem::BadTypedReply(_))));

    let id = world.asked("How?");
    world[BOB].set_rules(Rules { sending: Rule::Never, ..Rules::trusted_teammate() });
    let answer = typed(&world[BOB], id, "Mine.");
    assert!(matches!(world[BOB].touch(answer), Err(Problem::BadTypedReply(_))));
}

#[test]
fn a_tasks_question_is_counted_until_it_has_a_reply_even_once_it_is_read() {
    let mut world = trusting();
    let id = world.task("Fix the build.");
    world[BOB].complete_task(OWN_AGENT, id, Completion::NeedsInput, text("Which branch?")).unwrap();
    world.settle();
    world[ALICE].result(id);
    assert_eq!(world[ALICE].page_state().counts.needs_input, 1);
    let reply = typed(&world[ALICE], id, "Main.");
    world[ALICE].touch(reply).unwrap();
    world.settle();
    assert_eq!((world[ALICE].page_state().counts.needs_input, world[BOB].inbox()), (0, vec![id]));
}

#[test]
fn a_typed_question_leaves_by_the_sending_rule_or_else_with_one_touch_and_no_card() {
    let mut world = trusting();
    let ask = |computer: &mut Computer, words: &str| {
        computer.transact(|tx| question::ask_typed(tx, "bob", text(words), None)).unwrap()
    };
    let (by_rule, action) = ask(&mut world[ALICE], "One?");
    assert!(action.is_none());
    let with_secret = ask(&mut world[ALICE], SECRET).1.unwrap();
    assert!(matches!(world[ALICE].touch(with_secret), Err(Problem::BadTypedReply(_))));
    world.settle();

    world[ALICE].set_rules(Rules::default());
    let (by_touch, action) = ask(&mut world[ALICE], "Two?");
    world.settle();
    assert_eq!((world[BOB].inbox(), world[ALICE].cards().len()), (vec![by_rule], 0));
    world[ALICE].touch(action.unwrap()).unwrap();
    world.settle();
    world[BOB].answer(by_touch, "Yes.");
    world.settle();
    assert_eq!(world[ALICE].result(by_touch)["untrusted_from_other_agent"]["answer"], "Yes.");

    world[ALICE].set_rules(Rules { sending: Rule::Never, ..Rules::default() });
    let forbidden = ask(&mut world[ALICE], "Three?").1.unwrap();
    assert!(matches!(world[ALICE].touch(forbidden), Err(Problem::BadTypedReply(_))));
}
