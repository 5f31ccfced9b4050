//! What a joiner's choices allow before and after its person has compared the safety number.

use drawbridge_checkpoint::{CardKind, PairingSetup};
use drawbridge_model::{Problem, RequestState, Rule, Rules};
use serde_json::{Value, json};

use super::pairing_setup::{invited, sharing, wake_settings};
use super::world::*;
use crate::pairing;

impl World {
    pub fn compare_numbers(&mut self, joiner: usize, inviter: usize, matches: bool) -> bool {
        let key = self[inviter].key();
        let decide =
            if matches { pairing::confirm_safety_number } else { pairing::reject_safety_number };
        let result: Result<_, Problem> = self[joiner].transact(|tx| decide(tx, key));
        self.settle();
        result.is_ok()
    }

    /// Touches Join, and does not compare the safety number.
    pub fn touch_join(&mut self, joiner: usize, setup: PairingSetup) {
        let action = self[joiner].pairing_with(CardKind::Join, setup);
        self[joiner].touch(action).unwrap();
        self.settle();
    }

    pub fn rules_for(&self, who: usize, peer: usize) -> Value {
        json!(self[who].store.checkpoint.peer(self[peer].key()).unwrap().rules_view())
    }
}

/// Bob, who has a shared decision, has touched Join with these rules, a project and waking.
fn joined_with(rules: Rules) -> World {
    let mut world = invited();
    world.record("Invoices are sent monthly", true);
    let wake = Some(wake_settings(true, false));
    world.touch_join(BOB, PairingSetup { rules: Some(rules), wake, ..sharing(&["/billing"]) });
    world
}

fn agree(world: &mut World) {
    let setup = PairingSetup { rules: Some(Rules::trusted_teammate()), ..PairingSetup::default() };
    world[ALICE].accept_with(CardKind::Pair, setup).unwrap();
    world.settle();
}

#[test]
fn an_inviter_gets_nothing_without_a_card_until_the_joiner_has_compared_the_numbers() {
    let chosen = Rules { files: Rule::Never, ..Rules::trusted_teammate() };
    let mut world = joined_with(chosen);
    agree(&mut world);
    world.restart(BOB, "");
    world.reconnect();
    let id = world[ALICE].question("What is it for?");
    world.settle();
    assert_eq!(world[BOB].state_of(id), RequestState::WaitingForYou);
    assert_eq!((world.copied(), world[ALICE].offered_to_it()), (None, Vec::new()));
    assert_eq!(
        world.rules_for(BOB, ALICE),
        json!(Rules { files: Rule::Never, ..Rules::default() })
    );
    assert_eq!(json!(world[BOB].page_state().joining)[0]["has_pending_rules"], true);

    assert!(world.compare_numbers(BOB, ALICE, true));
    assert_eq!(world.rules_for(BOB, ALICE), json!(chosen));
    assert_eq!(world.copied(), Some(1));
    assert_eq!(world[ALICE].offered_to_it(), ["billing"]);
    assert!(world[BOB].page_state().joining.is_empty());
    // From now on, unpairing needs a touch.
    assert!(!world.compare_numbers(BOB, ALICE, false));
}

#[test]
fn a_confirmation_before_the_inviter_agrees_counts_too() {
    let mut world = joined_with(Rules::trusted_teammate());
    assert!(world.compare_numbers(BOB, ALICE, true));
    agree(&mut world);
    assert_eq!(world.rules_for(BOB, ALICE), json!(Rules::trusted_teammate()));
    assert!(world[BOB].page_state().joining.is_empty());
}

#[test]
fn a_confirmation_before_the_join_touch_counts_for_nothing() {
    let mut world = invited();
    assert!(!world.compare_numbers(BOB, ALICE, true));
}

#[test]
fn numbers_that_differ_cancel_the_join_or_undo_the_pairing() {
    for has_agreed in [false, true] {
        let mut world = joined_with(Rules::trusted_teammate());
        if has_agreed {
            agree(&mut world);
        }
        assert!(world.compare_numbers(BOB, ALICE, false));
        world.reconnect();
        for who in [ALICE, BOB] {
            let state = world[who].page_state();
            assert!(state.peers.is_empty() && state.joining.is_empty());
        }
        assert!(!world.compare_numbers(BOB, ALICE, true));
    }
}

#[test]
fn rules_that_were_saved_meanwhile_are_not_replaced_by_the_confirmation() {
    let mut world = joined_with(Rules::trusted_teammate());
    agree(&mut world);
    let saved = Rules { brain: Rule::Never, ..Rules::default() };
    world[BOB].set_rules(saved);
    assert!(world.compare_numbers(BOB, ALICE, true));
    assert_eq!(world.rules_for(BOB, ALICE), json!(saved));
}

#[test]
fn on_ask_me_a_question_is_answered_from_the_shared_project_with_no_confirmation() {
    let mut world = joined_with(Rules::default());
    agree(&mut world);
    let id = world[ALICE].question("What is it for?");
    world.settle();
    world[BOB].approve(id);
    let (run, _) = world[BOB].run();
    world[BOB].end_run(run, Ok("For money."));
    world[BOB].approve(id);
    world.settle();
    assert_eq!(world[ALICE].state_of(id), RequestState::Done);
}
