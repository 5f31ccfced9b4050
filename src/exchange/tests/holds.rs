use std::time::Duration;

use drawbridge_guard::{HeldAction, HoldOutcome, Judgement, ToolAction, ToolCall};
use drawbridge_model::{Problem, RequestId};

use super::world::*;

fn held(command: &str, conversation: usize) -> HeldAction {
    let call = ToolCall::new("Bash", ToolAction::Command(command.to_owned()), "/project".into());
    Judgement::default().held_action(&call, "Codex".to_owned(), conversation.to_string())
}

fn holding() -> (World, RequestId) {
    let (mut world, id) = (World::new(&["alice"]), RequestId::random());
    assert!(world[ALICE].hold_action(id, held("git push -f", 0), None).unwrap());
    assert_eq!(world[ALICE].take_hold_outcome(id), None);
    (world, id)
}

#[test]
fn a_touch_releases_its_own_action_once() {
    let ((mut world, id), other) = (holding(), RequestId::random());
    world[ALICE].hold_action(other, held("git push -f", 0), None).unwrap();
    world[ALICE].approve(id);
    assert_eq!(world[ALICE].take_hold_outcome(other), None);
    assert_eq!(world[ALICE].take_hold_outcome(id), Some((HoldOutcome::Released, Vec::new())));
    assert_eq!(world[ALICE].take_hold_outcome(id), Some((HoldOutcome::Withdrawn, Vec::new())));
}

#[test]
fn a_touch_that_comes_too_late_releases_nothing() {
    type Ending = fn(&mut World, RequestId);
    let endings: [(Ending, _); 3] = [
        (|world, _| world.pass(Duration::from_secs(540)), HoldOutcome::Expired),
        (|world, id| drop(world[ALICE].deny(id).unwrap()), HoldOutcome::Refused),
        (|world, id| world[ALICE].abandon_hold(id), HoldOutcome::Withdrawn),
    ];
    for (end, outcome) in endings {
        let (mut world, id) = holding();
        let approval = world[ALICE].approval(id);
        let finish = world[ALICE].begin_touch(approval).unwrap();
        end(&mut world, id);
        assert!(matches!(
            finish(&mut world[ALICE]),
            Err(Problem::CardChanged | Problem::TouchSpent)
        ));
        assert_eq!(
            (
                world[ALICE].take_hold_outcome(id).map(|(outcome, _)| outcome),
                world[ALICE].cards().len()
            ),
            (Some(outcome), 0)
        );
    }
}

#[test]
fn agents_cannot_fill_the_page_with_held_actions() {
    let mut world = World::new(&["alice"]);
    let mut fits = |held| world[ALICE].hold_action(RequestId::random(), held, None).unwrap();
    assert!(!fits(held(&"x".repeat(300_000), 0)));
    assert_eq!((0..9).filter(|_| fits(held("x", 0))).count(), 4);
    assert_eq!((1..30).filter(|conversation| fits(held("x", *conversation))).count(), 16);
}
