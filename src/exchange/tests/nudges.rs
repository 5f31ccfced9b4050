//! Which of the person's conversations hears of what, and when.

use std::time::Duration;

use drawbridge_checkpoint::Action;
use drawbridge_model::{Project, ProjectAccess, RequestId, RequestState, Timestamp};

use super::world::*;
use crate::requests::SessionId;
use crate::requests::question::NewQuestion;
use crate::views::AttentionReason;
use crate::views::nudges::{ConversationInfo, Nudge, TurnEvent, WaiterCommand};

const MINUTE: Duration = Duration::from_secs(60);
const OUTCOME: Option<Nudge> = Some(Nudge { outcomes: 1, items: 0 });
const ITEM: Option<Nudge> = Some(Nudge { outcomes: 0, items: 1 });

struct Window {
    computer: usize,
    session: SessionId,
    info: ConversationInfo,
    opened: Timestamp,
}

impl Window {
    fn open(world: &mut World, computer: usize, folder: &str) -> Self {
        // The outcome of pairing is still unread.
        world[computer].inbox();
        let session = SessionId::random();
        let names = vec![session.to_string()];
        let info = ConversationInfo { names, folder: folder.into(), ..Default::default() };
        world[computer].for_agent().open_session(session);
        world[computer].for_agent().describe_session(session, info.clone(), &[]);
        let window = Self { computer, session, info, opened: Timestamp::now() };
        window.report(world, TurnEvent::End);
        window
    }

    fn report(&self, world: &mut World, event: TurnEvent) -> Option<Nudge> {
        world[self.computer].for_agent().report_turn_event(self.info.clone(), event)
    }

    fn starts_turn(&self, world: &mut World) -> Option<Nudge> {
        world.pass(Duration::from_secs(1));
        match world[self.computer].for_agent().poll_waiter(self.session, None, self.opened) {
            WaiterCommand::StartTurn { nudge, .. } => Some(nudge),
            _ => None,
        }
    }

    fn ask(&self, world: &mut World, question: &str) -> RequestId {
        let question = NewQuestion { session: Some(self.session), ..plain(question) };
        let id = world[self.computer].ask(None, question).unwrap();
        world[self.computer].store.change(|tx| tx.keep_outcome_for(self.session, id)).unwrap();
        world.settle();
        id
    }

    fn ask_and_get_answer(&self, world: &mut World, question: &str) -> RequestId {
        let id = self.ask(world, question);
        world[1 - self.computer].answer(id, "Because.");
        world.settle();
        id
    }

    /// How many outcomes and items `check_inbox` gives.
    fn reads(&self, world: &mut World) -> (usize, usize) {
        let inbox = world[self.computer].for_agent().read_inbox(self.session, 0);
        (inbox.outcomes.len(), inbox.items.len())
    }
}

fn allow_turns(world: &mut World) {
    world[BOB].touch(Action::SetRequestsStartTurns { allowed: true }).unwrap();
}

#[test]
fn an_outcome_is_kept_for_the_conversation_that_asked_while_that_is_open() {
    let mut world = trusting();
    let [asker, other] = ["/a", "/a"].map(|folder| Window::open(&mut world, ALICE, folder));
    let id = asker.ask_and_get_answer(&mut world, "Why?");
    world[ALICE].for_agent().report_to(other.session, id, 0).unwrap();
    assert_eq!(other.reads(&mut world), (0, 0));
    assert_eq!(other.report(&mut world, TurnEvent::Prompt), None);
    assert_eq!(asker.starts_turn(&mut world), OUTCOME);
    assert_eq!(asker.starts_turn(&mut world), None);

    world[ALICE].for_agent().close_session(asker.session);
    other.report(&mut world, TurnEvent::End);
    assert_eq!(other.starts_turn(&mut world), None);
    assert_eq!(other.report(&mut world, TurnEvent::Prompt), OUTCOME);
    assert_eq!(other.reads(&mut world), (1, 0));
}

#[test]
fn a_busy_conversation_hears_of_its_answer_at_its_next_step_and_a_paused_node_says_nothing() {
    let mut world = trusting();
    let asker = Window::open(&mut world, ALICE, "/a");
    asker.report(&mut world, TurnEvent::Prompt);
    asker.ask_and_get_answer(&mut world, "Why?");
    assert_eq!(asker.starts_turn(&mut world), None);
    assert_eq!(asker.report(&mut world, TurnEvent::Step), OUTCOME);

    asker.ask_and_get_answer(&mut world, "How?");
    world[ALICE].pause();
    assert_eq!(asker.report(&mut world, TurnEvent::Prompt), None);
    asker.report(&mut world, TurnEvent::End);
    assert_eq!(asker.starts_turn(&mut world), None);
}

#[test]
fn without_a_touch_a_request_waits_for_a_prompt_and_does_not_come_along_with_an_answer() {
    let mut world = trusting();
    let window = Window::open(&mut world, BOB, "/b");
    world.asked("Why?");
    assert_eq!(window.starts_turn(&mut world), None);
    window.ask_and_get_answer(&mut world, "How?");
    assert_eq!(window.starts_turn(&mut world), OUTCOME);
    assert_eq!(window.reads(&mut world), (1, 0));
    assert_eq!(window.report(&mut world, TurnEvent::Prompt), ITEM);
    assert_eq!(window.reads(&mut world), (0, 1));
}

#[test]
fn a_request_goes_to_one_conversation_in_its_project_between_turns_and_then_moves_on() {
    let mut world = trusting();
    allow_turns(&mut world);
    let peers = [(world[ALICE].key(), ProjectAccess::Read)].into();
    let project = Project { peers, ..Project::new("shop".into(), "/shop".into()) };
    world[BOB].touch(Action::SaveProject { project: project.into() }).unwrap();
    let [outside, inside] = ["/shopping", "/shop/src"].map(|at| Window::open(&mut world, BOB, at));
    inside.report(&mut world, TurnEvent::Prompt);
    world.asked("Why?");
    assert_eq!(inside.report(&mut world, TurnEvent::Step), None);
    world.pass(MINUTE);
    assert_eq!([outside.starts_turn(&mut world), inside.starts_turn(&mut world)], [None, None]);
    inside.report(&mut world, TurnEvent::End);
    assert_eq!(inside.starts_turn(&mut world), ITEM);
    world.pass(MINUTE);
    assert_eq!(outside.starts_turn(&mut world), None);

    assert_eq!(inside.reads(&mut world), (0, 1));
    world.pass(4 * MINUTE);
    assert_eq!(outside.reads(&mut world), (0, 0));
    world.pass(MINUTE);
    assert_eq!(outside.starts_turn(&mut world), ITEM);
    assert_eq!([outside.reads(&mut world), inside.reads(&mut world)], [(0, 1), (0, 0)]);
}

#[test]
fn past_the_daily_budget_a_request_starts_no_turn() {
    let mut world = trusting();
    allow_turns(&mut world);
    world.restart(BOB, "runsPerPeerPerDay: 1");
    world.reconnect();
    let window = Window::open(&mut world, BOB, "/b");
    world.asked("One?");
    assert_eq!(window.starts_turn(&mut world), ITEM);
    world.asked("Two?");
    assert_eq!(window.starts_turn(&mut world), None);
}

#[test]
fn questions_in_turns_that_answers_started_count_as_forwards_until_a_prompt() {
    let mut world = trusting();
    let asker = Window::open(&mut world, ALICE, "/a");
    for turn in 0..5 {
        asker.ask_and_get_answer(&mut world, &format!("Why {turn}?"));
        assert_eq!(asker.starts_turn(&mut world), OUTCOME);
    }
    asker.ask(&mut world, "And why?");
    assert_eq!(world[BOB].flagged(), ["limit.forwards"]);
    asker.report(&mut world, TurnEvent::Prompt);
    let id = asker.ask(&mut world, "But why?");
    assert_eq!(world[ALICE].state_of(id), RequestState::Delivered);
}

#[test]
fn the_person_is_notified_of_an_answer_but_not_of_what_they_stopped() {
    let mut world = trusting();
    let [answered, stopped] = ["Why?", "How?"].map(|question| world.asked(question));
    world[BOB].answer(answered, "Because.");
    world[ALICE].deny(stopped).unwrap();
    world.settle();
    let attention = world[ALICE].for_agent().needing_attention();
    assert!(matches!(
        attention.as_slice(),
        [only] if only.id == answered && matches!(only.reason, AttentionReason::Unread(_))
    ));
}
