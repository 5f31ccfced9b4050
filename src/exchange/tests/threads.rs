//! Follow-ups to questions and tasks.

use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_model::limits::{DISCARDED_KEPT, TASK_KEPT};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{
    Bytes, EarlierTurn, Problem, RequestDetails, RequestId, RequestState, Rules,
};
use serde_json::{Value, json};

use super::agent_jobs::*;
use super::tasks::changes;
use super::world::*;
use crate::requests::context::NewDetails;
use crate::requests::question::NewQuestion;
use crate::requests::task::{self, Completion};
use crate::requests::{SessionId, patch};
use crate::runs::{AgentJob, AgentJobCommand, AgentJobResult};
use crate::views::{HistoryFilter, HistoryPage};

fn after(earlier: RequestId) -> NewDetails {
    NewDetails { follow_up: Some(earlier), ..NewDetails::default() }
}

fn ask_after(world: &mut World, earlier: RequestId, question: &str) -> Result<RequestId, Problem> {
    let id = world[ALICE].ask(None, NewQuestion { details: after(earlier), ..plain(question) })?;
    world.settle();
    Ok(id)
}

fn task_after(world: &mut World, earlier: RequestId) -> RequestId {
    let id = world[ALICE]
        .transact(|tx| task::request(tx, None, text("Add a test."), after(earlier)))
        .unwrap();
    world.settle();
    id
}

fn earlier_in_inbox(computer: &mut Computer) -> Value {
    json!(computer.for_agent().read_inbox(SessionId::random(), 0))["items"][0]["untrusted_from_other_agent"]["earlier"].take()
}

fn removed_folders(world: &mut World) -> Vec<RequestId> {
    let commands = world[BOB].poll_agent_jobs().into_iter().filter_map(|command| match command {
        AgentJobCommand::Start { conversation, job: AgentJob::RemoveFolder, .. } => {
            Some(conversation)
        }
        _ => None,
    });
    commands.collect()
}

#[test]
fn a_follow_up_brings_its_thread_to_either_agent_and_history_lists_it_once() {
    let mut world = trusting();
    let first = world.asked("Which queue?");
    assert!(matches!(ask_after(&mut world, first, "Why?"), Err(Problem::BadFollowUp(_))));
    world[BOB].answer(first, "Kafka.");
    world.settle();
    let second = ask_after(&mut world, first, "Why?").unwrap();
    assert_eq!(
        earlier_in_inbox(&mut world[BOB]),
        json!([{ "asked": "Which queue?", "replied": "Kafka." }])
    );
    world[BOB].answer(second, "For order.");
    world.settle();

    world[BOB].set_wake(|_| {});
    world[BOB].set_rules(Rules::default());
    let third = ask_after(&mut world, second, "Since when?").unwrap();
    assert!(world[BOB].starts_nothing() && world[BOB].cards()[0].details.earlier.len() == 2);
    world[BOB].approve(third);
    let prompt = world[BOB].run().1.prompt;
    assert!(prompt.contains("Kafka.") && prompt.contains("For order."), "{prompt}");

    let listed = |q: &str| {
        let filter = HistoryFilter { q: q.to_owned(), ..HistoryFilter::default() };
        let page =
            json!(world[BOB].for_person().fill_history(HistoryPage::at(0), &filter).unwrap());
        page["items"].as_array().unwrap().iter().any(|row| row["id"] == json!(first))
    };
    assert!(!listed("") && listed("kafka"));
    assert_eq!(
        json!(world[BOB].for_person().history_detail(third).unwrap())["earlier"][0]["id"],
        json!(first)
    );
}

#[test]
fn a_peer_can_neither_write_the_thread_nor_follow_what_it_was_not_sent() {
    let mut world = trusting();
    world.add("carol");
    world.pair(BOB, CAROL);
    let [answered, kept_back] =
        ["Which queue?", "Which key?"].map(|question| world.asked(question));
    world[BOB].answer(answered, "Kafka.");
    world[BOB].answer(kept_back, SECRET);
    world[BOB].deny(kept_back).unwrap();
    world.settle();
    let question = |id, details: RequestDetails| Message::Question {
        id,
        text: text("Why?"),
        about: None,
        forwards: None,
        details: details.into(),
    };
    for (from, earlier) in [(CAROL, answered), (ALICE, kept_back)] {
        let id = Bytes::random();
        world.forge(
            from,
            BOB,
            question(id, RequestDetails { follow_up: Some(earlier), ..RequestDetails::default() }),
        );
        if from == CAROL {
            world[BOB].approve(id);
        }
        assert_eq!(earlier_in_inbox(&mut world[BOB]), Value::Null);
        world[BOB].deny(id).unwrap();
    }
    let earlier = vec![EarlierTurn { asked: Some(text(TAKEOVER)), replied: None }];
    let forged = question(Bytes::random(), RequestDetails { earlier, ..RequestDetails::default() });
    assert_eq!(world.forge(ALICE, BOB, forged), AckStatus::Refused);
}

#[test]
fn a_task_is_followed_up_in_its_folder_and_conversation_after_a_new_touch() {
    let mut world = waking(|_| {});
    let first = world.finished_task(changes(&[]));
    world.pass(6 * 24 * HOUR);
    let second = task_after(&mut world, first);
    assert!(world[BOB].starts_nothing() && world[BOB].cards()[1].details.continues_copy);
    world[BOB].approve(second);
    let Some(AgentJobCommand::Start { id: run, conversation, job: AgentJob::Run(launch) }) =
        world[BOB].poll_agent_jobs().pop()
    else {
        panic!("not a run")
    };
    assert!(conversation == first && launch.resume.is_some() && launch.permissions.writes);
    world[BOB].complete_task(Some(run), second, Completion::Done, text("Added.")).unwrap();
    world[BOB].end_run(run, Ok(""));
    world[BOB].inspect_changes(changes(&[]));
    world.settle();
    world.pass(2 * 24 * HOUR);
    let [card] = &world[BOB].cards()[..] else { panic!("the first patch still waits") };
    assert_eq!((card.kind, card.details.patch.as_ref().unwrap().task), (CardKind::Patch, second));
    world[BOB].approve(card.id);
    let (job, _) = world[BOB].agent_job();
    world[BOB].finish_agent_job(job, crate::runs::AgentJobResult::Applied(Ok(())));
    world.pass(HOUR);
    assert_eq!(removed_folders(&mut world), []);
    world.pass(5 * 24 * HOUR);
    assert_eq!(removed_folders(&mut world), [first]);
}

#[test]
fn discarding_frees_the_folder_and_a_follow_up_then_hears_why_it_cannot_go_on() {
    let ends: [fn(&mut World, RequestId); 3] = [
        |world, first| {
            let patch = world[BOB].cards()[0].id;
            world[BOB].deny(patch).unwrap();
            assert_eq!(removed_folders(world), []);
            let undo = |world: &mut World| world[BOB].transact(|tx| patch::undo_discard(tx, patch));
            assert_eq!((undo(world), undo(world)), (Ok(()), Err(Problem::NotRestored)));
            let restored = world[BOB].cards().remove(0);
            assert_eq!(restored.kind, CardKind::Patch);

            world[BOB].deny(restored.id).unwrap();
            world.pass(DISCARDED_KEPT);
            assert_eq!(undo(world), Err(Problem::NotRestored));
            assert_eq!(removed_folders(world), [first]);
        },
        |world, _| world[BOB].share(&["/other"]),
        |world, _| {
            let key = world[ALICE].key();
            world[BOB].touch(Action::Unpair { key }).unwrap();
            world.pass(HOUR);
            world.pair(ALICE, BOB);
            world[ALICE].set_rules(Rules::trusted_teammate());
            world[BOB].set_wake(|_| {});
            world.settle();
        },
    ];
    for end in ends {
        let mut world = waking(|_| {});
        world[BOB].share(&["/docs"]);
        let first = world.finished_task(changes(&[]));
        end(&mut world, first);
        let second = task_after(&mut world, first);
        let view = world[ALICE].for_agent().peek(second).unwrap();
        assert!(
            view.state == RequestState::Failed && view.message.contains("without follow_up"),
            "{view:?}"
        );
    }
}

#[test]
fn unpairing_leaves_the_worker_its_patch_and_sends_nothing() {
    for (unpairs, is_finished) in [(ALICE, true), (BOB, true), (ALICE, false)] {
        let mut world = waking(|_| {});
        let id = if is_finished { world.finished_task(changes(&[])) } else { world.task("Fix.") };
        let run = (!is_finished).then(|| world[BOB].run().0);
        let key = world[ALICE + BOB - unpairs].key();
        world[unpairs].touch(Action::Unpair { key }).unwrap();
        world.settle();
        if let Some(run) = run {
            world[BOB].agent_commands();
            world[BOB].end_run(run, Ok(""));
            world[BOB].inspect_changes(changes(&[]));
        }
        world.sent.clear();
        world.pass(HOUR);
        assert_eq!(removed_folders(&mut world), []);

        let card = world[BOB].cards().remove(0);
        assert_eq!((card.kind, card.peer.to_string()), (CardKind::Patch, "alice".to_owned()));
        world[BOB].approve(card.id);
        let (job, AgentJob::ApplyPatch(_)) = world[BOB].agent_job() else { panic!("not a patch") };
        world[BOB].finish_agent_job(job, AgentJobResult::Applied(Ok(())));
        world.settle();
        assert_eq!(world[BOB].state_of(card.id), RequestState::Done);
        assert!(world.sent.is_empty() && world[BOB].state().outbox.items.iter().next().is_none());
        world.pass(TASK_KEPT);
        assert_eq!(removed_folders(&mut world), [id]);
    }
}
