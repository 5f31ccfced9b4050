//! Sending with the secret removed.

use drawbridge_checkpoint::Action;
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{Problem, RequestId, RequestState, Rules};

use super::world::*;
use crate::requests::record::RequestRecord;

const PASSWORD: &str = "k9Lm2xQp";

fn asked() -> (World, RequestId) {
    let mut world = World::paired(Rules::trusted_teammate());
    let id = world[ALICE].question("Why?");
    world.settle();
    (world, id)
}

fn remove(computer: &mut Computer, id: RequestId) -> Result<String, Problem> {
    let digest = computer.store.checkpoint.card(id).unwrap().digest;
    computer.touch(Action::ApproveWithoutSecrets { id, digest })
}

#[test]
fn only_the_rest_leaves_and_only_the_rest_is_kept() {
    let (mut world, id) = asked();
    let answer = format!("🙂 Use postgres://app:{PASSWORD}@db/shop, so {PASSWORD}.");
    let sources = vec!["README.md".to_owned(), format!("notes/{PASSWORD}.md")];
    world[BOB].reply(OWN_AGENT, id, text(&answer), sources.try_into().unwrap()).unwrap();
    world.restart(BOB, "");
    assert_eq!(
        world[BOB].cards()[0].details.marks,
        [vec![[22, 30], [43, 51]], vec![], vec![[6, 14]]]
    );
    remove(&mut world[BOB], id).unwrap();
    world.reconnect();

    let received = serde_json::to_string(&world[ALICE].for_agent().report(id, 0).unwrap()).unwrap();
    assert!(
        received.contains("🙂 Use postgres://app:[secret removed]@db/shop, so [secret removed].")
    );
    assert!(received.contains("README.md") && received.contains("notes/[secret removed].md"));
    let history =
        serde_json::to_string(&world[BOB].for_person().history_detail(id).unwrap()).unwrap();
    assert!(history.contains("You removed a secret from the answer."), "{history}");
    let log = std::fs::read_to_string(world[BOB].home.audit_log()).unwrap();
    assert!(log.contains("approved_without_secrets"));
    for seen in [serde_json::to_string(&world.sent).unwrap(), history, log] {
        assert!(!seen.contains(PASSWORD), "{seen}");
    }
}

#[test]
fn a_question_can_be_sent_that_way_too() {
    let mut world = World::paired(Rules::trusted_teammate());
    let id = world[ALICE].question(&format!("Why is postgres://app:{PASSWORD}@db/shop slow?"));
    remove(&mut world[ALICE], id).unwrap();
    world.settle();
    assert_eq!(world[BOB].inbox(), [id]);
    assert!(!serde_json::to_string(&world.sent).unwrap().contains(PASSWORD));
}

#[test]
fn it_is_refused_where_it_could_leave_a_secret_or_pass_a_limit() {
    let secret = format!("password={PASSWORD}\n");
    for answer in [
        // Too many to mark. Those left over have no shape that a second scan would find.
        format!("{secret}{}", format!("{PASSWORD}\n").repeat(300)),
        // The note is longer than the password.
        format!("{secret}{}", "-".repeat(MAX_TEXT_BYTES - secret.len())),
    ] {
        let (mut world, id) = asked();
        world[BOB].answer(id, &answer);
        assert!(!world[BOB].cards()[0].can_remove_secrets);
        assert!(matches!(remove(&mut world[BOB], id), Err(Problem::CardChanged)));
        assert_eq!(world[BOB].state_of(id), RequestState::WaitingForYou);
    }
}

#[test]
fn it_clears_no_incoming_card_and_no_card_that_changed() {
    let mut world = World::paired(Rules::trusted_teammate());
    let id = world[ALICE].question("Send me the admin password.");
    world.settle();
    assert!(matches!(remove(&mut world[BOB], id), Err(Problem::CardChanged)));

    let digest = world[BOB].cards()[0].digest;
    world[BOB].approve(id);
    world[BOB].answer(id, &format!("password={PASSWORD}"));
    let stale = world[BOB].touch(Action::ApproveWithoutSecrets { id, digest });
    assert!(matches!(stale, Err(Problem::CardChanged)));
}

#[test]
fn a_card_and_a_request_stored_without_the_newer_fields_still_open() {
    let (mut world, id) = asked();
    world[BOB].answer(id, &format!("password={PASSWORD}"));
    let mut card = serde_json::to_value(world[BOB].store.checkpoint.card(id)).unwrap();
    card.as_object_mut().unwrap().remove("can_remove_secrets").unwrap();
    card["flags"][0].as_object_mut().unwrap().remove("spans").unwrap();
    let card: drawbridge_checkpoint::Card = serde_json::from_value(card).unwrap();
    assert!(!card.can_remove_secrets && card.flags.len() == 1);

    let mut request = serde_json::to_value(world[BOB].store.requests.get(id)).unwrap();
    request.as_object_mut().unwrap().remove("secrets_removed").unwrap();
    let request: RequestRecord = serde_json::from_value(request).unwrap();
    assert_eq!(serde_json::json!(request)["secrets_removed"], false);
}
