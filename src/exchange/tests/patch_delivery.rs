//! What comes back from a task: the node's own test result, and the patch.

use drawbridge_checkpoint::{CardChoices, CardKind};
use drawbridge_files::SharedFolders;
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Bytes, Digest, FileSource, Problem, RequestId, Rule, Rules, TaskChanges, TestRun,
    patch_file_name,
};
use serde_json::{Value, json};

use super::agent_jobs::*;
use super::mail::post::Post;
use super::projects::approve_with;
use super::tasks::changes;
use super::world::*;
use crate::requests::task::{self, Completion};
use crate::runs::{AgentJob, AgentJobResult};

const DIFF: &str = "--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n-old\n+new\n";

/// Every rule is Ask me, so only the task's approval lets anything through.
fn asking() -> World {
    let mut world = waking(|wake| wake.project.test_command = Some("make test".into()));
    [ALICE, BOB].into_iter().for_each(|computer| world[computer].set_rules(Rules::default()));
    world
}

fn concluding(world: &mut World, choices: CardChoices) -> RequestId {
    let id = world[ALICE].request_task(None, text("Fix the build.")).unwrap();
    world[ALICE].approve(id);
    world.settle();
    approve_with(&mut world[BOB], id, choices).unwrap();
    finish_run(world, id);
    id
}

fn finish_run(world: &mut World, id: RequestId) {
    let (run, _) = world[BOB].run();
    world[BOB].complete_task(Some(run), id, Completion::Done, text("All tests pass.")).unwrap();
    world[BOB].end_run(run, Ok(""));
}

/// The receipt names `diff`, and the patch's file holds `on_disk`.
fn with_patch(world: &World, id: RequestId, diff: &str, on_disk: &str) -> TaskChanges {
    let file = world[BOB].home.conversation(id).join("changes.patch");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, on_disk).unwrap();
    let source = SharedFolders::default().locate_own(file.to_str().unwrap()).unwrap();
    let mut changes = changes(&[]);
    changes.patch.iter_mut().for_each(|patch| patch.sha256 = Digest::of(diff.as_bytes()));
    let patch_source = Some(FileSource { name: patch_file_name(id), ..source });
    TaskChanges { patch_source, base: Some("a".repeat(40)), ..changes }
}

fn card_kinds(computer: &Computer) -> Vec<CardKind> {
    computer.cards().iter().map(|card| card.kind).collect()
}

#[test]
fn the_tasks_card_clears_its_patch_and_the_result_says_what_the_node_saw() {
    let mut world = asking();
    world[ALICE].set_rules(Rules { files: Rule::Never, ..Rules::default() });
    let id = concluding(&mut world, CardChoices::default());
    let output = text(&format!("{}\n{SECRET}\n1 failed", "x ".repeat(4000)));
    let tests = TestRun {
        command: text("make test"),
        exit_status: Some(2),
        problem: None,
        output,
        changed_test_files: true,
    };
    let changes = TaskChanges { tests: Some(tests), ..with_patch(&world, id, DIFF, DIFF) };
    world[BOB].inspect_changes(changes);
    world.settle();
    assert!(world[ALICE].for_agent().peek(id).unwrap().is_about_to_advance);
    world.move_files();

    assert_eq!(
        [ALICE, BOB].map(|computer| card_kinds(&world[computer])),
        [vec![], vec![CardKind::Patch]]
    );
    assert_eq!(world[ALICE].page_state().counts.unread, 1);
    let result = world[ALICE].result(id);
    assert_eq!(std::fs::read_to_string(result["patch"]["path"].as_str().unwrap()).unwrap(), DIFF);
    assert_eq!(
        (&result["patch"]["sha256"], &result["patch"]["base"]),
        (&result["receipt"]["patch_sha256"], &json!("a".repeat(40)))
    );
    assert_eq!(
        result["tests"],
        json!({ "command": "make test", "exit_status": 2, "changed_test_files": true })
    );
    assert!(result["message"].to_string().contains("tests FAIL"));
    let notices = world[ALICE].page_state().notices;
    assert!(!notices.iter().find(|notice| notice.id == id).unwrap().good);
    let output =
        result["receipt"]["untrusted_from_other_agent"]["tests"]["output"].as_str().unwrap();
    assert!(output.ends_with("1 failed") && !output.contains("k9Lm2xQp"));
}

#[test]
fn a_patch_that_is_flagged_kept_or_not_the_receipts_does_not_leave_without_a_touch() {
    let secret = &format!("{DIFF}+{SECRET}\n");
    let keep = CardChoices { keep_patch: true, ..CardChoices::default() };
    for (choices, diff, on_disk, is_blocked) in [
        (keep, DIFF, DIFF, false),
        (CardChoices::default(), secret, secret, false),
        (CardChoices::default(), DIFF, DIFF, true),
        (CardChoices::default(), DIFF, "Something else.", false),
    ] {
        let mut world = asking();
        let offers = usize::from(!choices.keep_patch);
        let id = concluding(&mut world, choices);
        world.restart(BOB, "");
        world.reconnect();
        let mut changes = with_patch(&world, id, diff, on_disk);
        changes.patch.iter_mut().for_each(|patch| patch.blocked = is_blocked);
        world[BOB].inspect_changes(changes);
        world.move_files();
        assert!(!world.sent.iter().any(|message| message.manifest().is_some()), "{on_disk}");
        assert_eq!(world[ALICE].result(id)["patch"], Value::Null);
        assert!(matches!(
            task::received_patch(world[ALICE].state(), id),
            Err(Problem::PatchNotHere(_))
        ));
        let cards = world[BOB].cards().into_iter().filter(|card| card.kind == CardKind::SendFiles);
        let cards: Vec<_> = cards.map(|card| card.id).collect();
        assert_eq!(cards.len(), offers, "{on_disk}");

        // The asker takes the receipt's patch with no touch, and anything else only with one.
        cards.iter().for_each(|&card| world[BOB].approve(card));
        world.move_files();
        assert_eq!(world[ALICE].received().len(), offers * usize::from(diff == on_disk));
        assert_eq!(card_kinds(&world[ALICE]).len(), usize::from(diff != on_disk));
    }
}

#[test]
fn a_patch_does_not_get_past_a_result_that_waits_as_a_card() {
    let mut world = asking();
    let id = concluding(&mut world, CardChoices::default());
    let mut changes = with_patch(&world, id, DIFF, DIFF);
    changes.files[0].path = text(TAKEOVER);
    world[BOB].inspect_changes(changes);
    world.move_files();
    assert_eq!(world[ALICE].cards().len(), 2);
    assert!(world[ALICE].received().is_empty());
}

#[test]
fn an_older_asker_gets_a_receipt_that_it_can_read_and_both_hear_who_must_update() {
    let mut world = asking();
    let id = Bytes::random();
    let task = json!({ "kind": "task", "id": id, "text": "Fix the build." });
    world.forge(ALICE, BOB, serde_json::from_value(task).unwrap());
    assert!(world[BOB].cards()[0].details.asker_is_outdated);
    world[BOB].approve(id);
    finish_run(&mut world, id);
    let changes = with_patch(&world, id, DIFF, DIFF);
    world[BOB].inspect_changes(changes);
    world.move_files();
    let result = world.sent.iter().find(|message| matches!(message, Message::TaskResult { .. }));
    let result = json!(result);
    assert!(result["summary"].to_string().contains("too old") && result["patch_follows"].is_null());
    let work = result["receipt"]["untrusted_from_other_agent"].as_object().unwrap();
    assert_eq!((&result["receipt"]["format"], work.len()), (&json!(1), 4));
}

#[test]
fn tests_stop_with_a_pause_and_do_not_run_once_the_task_is_withdrawn() {
    let mut world = asking();
    let id = concluding(&mut world, CardChoices::default());
    type Step = fn(&mut World, RequestId);
    let stop_and_resume: [[Step; 2]; 2] = [
        [
            |world, _| drop(world[BOB].pause()),
            |world, _| {
                assert!(world[BOB].starts_nothing());
                world[BOB].touch(drawbridge_checkpoint::Action::Resume).unwrap();
            },
        ],
        [|world, id| world[ALICE].cancel(id).unwrap(), |_, _| {}],
    ];
    for [stop, resume] in stop_and_resume {
        let (job, AgentJob::InspectChanges(inspection)) = world[BOB].agent_job() else {
            panic!("not an inspection")
        };
        assert_eq!(inspection.tests.unwrap().command, "make test");
        stop(&mut world, id);
        world.settle();
        assert_eq!(world[BOB].agent_commands().1, [job]);
        world[BOB].finish_agent_job(job, AgentJobResult::Inspected(Ok(changes(&[]))));
        assert_eq!(world[BOB].receipt(id), Err(Problem::NoReceipt));
        resume(&mut world, id);
    }
    let (_, AgentJob::InspectChanges(inspection)) = world[BOB].agent_job() else {
        panic!("not an inspection")
    };
    assert!(inspection.tests.is_none());
}

#[test]
fn a_patch_is_mailed_once_with_its_result_and_withdrawn_with_it() {
    for is_withdrawn in [false, true] {
        let (mut world, mut post) = (asking(), Post::default());
        world.give_alice_a_relay();
        let id = concluding(&mut world, CardChoices::default());
        world.settle();
        world.go_apart();
        let changes = with_patch(&world, id, DIFF, DIFF);
        world[BOB].inspect_changes(changes);
        post.visit(&mut world, BOB);
        world.move_files();
        post.visit(&mut world, BOB);
        if is_withdrawn {
            world[BOB].deny(id).unwrap();
            post.visit(&mut world, BOB);
        }
        post.visit(&mut world, ALICE);
        world.move_files();
        assert_eq!(world[ALICE].result(id)["patch"].is_null(), is_withdrawn);
        post.visit(&mut world, BOB);
        world.move_files();
        post.visit(&mut world, BOB);
        assert_eq!(post.new_parcels.len(), 1);
    }
}
