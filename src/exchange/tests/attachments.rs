//! Files that travel with a question or a task.

use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_files::{Preparation, Workspace};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Bytes, Problem, RequestId, RequestState, Rule, Rules};

use super::agent_jobs::*;
use super::world::*;
use crate::projects;
use crate::requests::attachments::PreparedAttachment;
use crate::requests::context::NewDetails;
use crate::requests::question::NewQuestion;
use crate::requests::{SessionId, files};

/// Alice asks, with one file for each content. They are in a project that she shares if `is_shared`.
fn ask_with(
    world: &mut World,
    contents: &[&str],
    is_shared: bool,
) -> (RequestId, tempfile::TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = drawbridge_files::resolve_folder(scratch.path().to_str().unwrap()).unwrap();
    world[ALICE].share(&Vec::from_iter(is_shared.then_some(&folder)));
    let (alice, bob) = (&world[ALICE], world[BOB].key());
    let attachments = contents.iter().enumerate().map(|(index, content)| {
        let path = format!("{folder}/{index}.log");
        std::fs::write(&path, content).unwrap();
        let preparation = Preparation {
            source: projects::shared_folders(alice.state(), bob).locate_own(&path).unwrap(),
            choices: Default::default(),
            limit: files::limit_for_sending(alice.state(), bob),
            secret_paths: &drawbridge_files::secret_paths(&alice.home),
            harmless: &[],
            is_cancelled: &|| false,
        };
        let id = Bytes::random();
        PreparedAttachment {
            id,
            prepared: preparation.run(&Workspace::of(&alice.home, id)).unwrap(),
        }
    });
    let details = NewDetails { attachments: attachments.collect(), ..NewDetails::default() };
    let id = world[ALICE].ask(None, NewQuestion { details, ..plain("What went wrong?") }).unwrap();
    world.move_files();
    (id, scratch)
}

#[test]
fn one_card_a_side_covers_the_files_and_the_agent_gets_the_request_only_with_them() {
    let mut world = trusting();
    let (id, _folder) = ask_with(&mut world, &["One.", "Two."], false);
    for computer in [ALICE, BOB] {
        assert_eq!(world.sent.iter().any(|message| message.is_opening()), computer == BOB);
        let [card] = &world[computer].cards()[..] else { panic!("not one card") };
        assert_eq!((card.id, card.details.attachments.len()), (id, 2));
        assert!(!card.can_share_a_touch && card.grant.is_none());
        assert_eq!(world[computer].for_agent().waiting_cards().len(), 1);
        assert!(world[BOB].received().is_empty());
        world[computer].approve(id);
        assert!(world[BOB].inbox().is_empty());
        world.move_files();
    }
    let inbox = serde_json::json!(world[BOB].for_agent().read_inbox(SessionId::random(), 0));
    let paths = inbox["items"][0]["attachments"].as_array().unwrap().iter();
    let mut contents: Vec<_> =
        paths.map(|path| std::fs::read_to_string(path.as_str().unwrap()).unwrap()).collect();
    contents.sort();
    assert_eq!(contents, ["One.", "Two."]);
    assert_eq!(inbox["outcomes"], serde_json::json!([]));
}

#[test]
fn a_rule_sends_only_what_it_would_send_alone_and_a_secret_makes_the_request_red() {
    let mut world = trusting();
    let (id, _folder) = ask_with(&mut world, &["Plain.", SECRET], true);
    assert_eq!(world[ALICE].flagged().len(), 1);
    assert!(!world[ALICE].cards()[0].can_remove_secrets);
    world[ALICE].deny(id).unwrap();
    world.move_files();
    assert!(!world.sent.iter().any(Message::is_opening));
    assert_eq!(world[ALICE].store.checkpoint.cards().count(), 0);

    let (id, _folder) = ask_with(&mut world, &["Plain."], true);
    assert_eq!(world[ALICE].state_of(id), RequestState::WaitingForThem);
    assert_eq!(world[BOB].cards()[0].kind, CardKind::Question);
    let batch = Action::ApproveMany { cards: vec![world[BOB].shown(id)] };
    assert_eq!(world[BOB].touch(batch), Err(Problem::BadBatch));
    world[BOB].deny(id).unwrap();
    world.move_files();
    assert_eq!(world[ALICE].state_of(id), RequestState::Denied);
    assert!(world[BOB].received().is_empty() && world[BOB].store.checkpoint.cards().count() == 0);
    assert!(world[ALICE].page_state().transfers.is_empty());
}

#[test]
fn never_for_files_refuses_the_request_and_a_lost_file_ends_it() {
    let mut world = waking(|_| {});
    world[BOB].set_rules(Rules { files: Rule::Never, ..Rules::trusted_teammate() });
    let (id, _folder) = ask_with(&mut world, &["Plain."], true);
    assert_eq!(world[ALICE].state_of(id), RequestState::Denied);

    world[BOB].set_rules(Rules::trusted_teammate());
    let (id, _folder) = ask_with(&mut world, &["Other."], true);
    let offer = world[BOB].cards()[0].details.attachments[0].id;
    world[BOB].approve(id);
    world[ALICE].cancel(offer).unwrap();
    world.settle();
    assert!([ALICE, BOB].iter().all(|&computer| world[computer].state_of(id).is_final()));
    assert!(world[BOB].starts_nothing());
}

#[test]
fn the_touch_covers_no_offer_but_those_that_the_request_lists() {
    let mut world = trusting();
    world.in_flight = Some(Vec::new());
    let (id, _folder) = ask_with(&mut world, &["Plain."], true);
    let flights = world.in_flight.take().unwrap();
    let [question, offer] = [1, 2].map(|index| flights[index].message.clone());
    assert_eq!(world.forge(ALICE, BOB, offer.clone()), AckStatus::Busy);
    world.forge(ALICE, BOB, question);
    let changes: [fn(&mut RequestId, &mut _); 2] =
        [|id, _| *id = Bytes::random(), |_, digest| *digest = Bytes::random()];
    for change in changes {
        let mut other = offer.clone();
        let Message::Offer { id, summary, .. } = &mut other else { panic!("not an offer") };
        change(id, &mut summary.digest);
        assert_eq!(world.forge(ALICE, BOB, other), AckStatus::Refused);
    }
    assert!(world[BOB].cards().is_empty());
    world.pass(8 * 24 * HOUR);
    assert_eq!(world[BOB].state_of(id), RequestState::Failed);
}
