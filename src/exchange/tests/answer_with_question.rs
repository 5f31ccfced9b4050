//! One touch that approves a question together with its answer.

use drawbridge_checkpoint::{Action, CardChoices, ShownItem, ToPeer};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, RequestId, RequestState, Rule, Rules};

use super::agent_jobs::waking;
use super::fewer_touches::asking_bob;
use super::world::*;

impl Computer {
    pub fn approval_with_answer(&self, id: RequestId) -> Action {
        let ShownItem { id, digest } = self.shown(id);
        let choices = CardChoices { send_answer: true, ..CardChoices::default() };
        Action::ApproveWithChoices { id, digest, choices }
    }

    fn approve_with_answer(&mut self, id: RequestId) -> Result<String, Problem> {
        self.touch(self.approval_with_answer(id))
    }
}

#[test]
fn it_covers_the_unflagged_answer_to_that_question_alone_and_outlasts_a_restart() {
    let mut world = asking_bob();
    let [covered, secret, other] = ["One?", "Two?", "Three?"].map(|question| world.asked(question));
    world[BOB].approve_with_answer(covered).unwrap();
    world[BOB].approve_with_answer(secret).unwrap();
    world[BOB].approve(other);
    world.restart(BOB, "");
    world.reconnect();
    for (id, answer) in [(covered, "A."), (secret, SECRET), (other, "C.")] {
        world[BOB].answer(id, answer);
    }
    world.settle();
    assert_eq!(world[ALICE].state_of(covered), RequestState::Done);
    assert_eq!([secret, other].map(|id| world[BOB].state_of(id)), [RequestState::WaitingForYou; 2]);
}

#[test]
fn it_covers_the_last_words_of_a_run() {
    let mut world = waking(|_| {});
    world[BOB].set_rules(Rules::default());
    let id = world.asked("Why?");
    world[BOB].approve_with_answer(id).unwrap();
    let (run, _) = world[BOB].run();
    world[BOB].end_run(run, Ok("Because."));
    world.settle();
    assert_eq!(world[ALICE].state_of(id), RequestState::Done);
}

#[test]
fn it_is_not_for_a_red_card_or_a_task_and_does_not_outrank_never() {
    let mut world = asking_bob();
    let task = world[ALICE].request_task(None, text("Tidy up.")).unwrap();
    let [flagged, plain] = [TAKEOVER, "Why?"].map(|question| world.asked(question));
    for id in [flagged, task] {
        assert!(matches!(world[BOB].approve_with_answer(id), Err(Problem::BadChoice(_))));
    }
    world[BOB].approve_with_answer(plain).unwrap();
    world[BOB].set_rules(Rules { sending: Rule::Never, ..Rules::default() });
    world[BOB].reply(OWN_AGENT, plain, text("Because."), Default::default()).ok();
    world.settle();
    assert!(!world.sent.iter().any(|message| matches!(message, Message::Answer { .. })));
}

#[test]
fn its_clearance_is_no_evidence_for_another_message_or_another_peer() {
    let mut world = asking_bob();
    world.add("carol");
    world.pair(BOB, CAROL);
    let id = world.asked("Why?");
    world[BOB].approve_with_answer(id).unwrap();
    let (alice, carol, state) = (world[ALICE].key(), world[CAROL].key(), world[BOB].state());
    let question = state.requests.get(id).unwrap().for_agent.as_ref();
    let passes = |peer, message| {
        state.checkpoint.is_automatic(&ToPeer::new(peer, message).as_answer_to(question), state.now)
    };
    let answer =
        |id| Message::Answer { id, text: text("A."), sources: Default::default(), checks: vec![] };
    assert!(passes(alice, answer(id)));
    assert!(!passes(carol, answer(id)));
    assert!(!passes(alice, answer(RequestId::random())));
    assert!(!passes(alice, Message::question(id, text("A."))));
}
