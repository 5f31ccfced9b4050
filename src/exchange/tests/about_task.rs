//! When a question may join a task's conversation, and read its folder.

use drawbridge_checkpoint::Action;
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Access, Bytes, Internet, Problem, Reach, RequestId, Rule, Rules, TaskChanges,
};

use super::agent_jobs::*;
use super::world::*;
use crate::requests::question::NewQuestion;
use crate::requests::task::Completion;
use crate::runs::Launch;

fn ask_about(world: &mut World, task: RequestId) {
    world[ALICE].ask(None, NewQuestion { about_task: Some(task), ..plain("Why so?") }).unwrap();
    world.settle();
}

fn is_on_its_own(launch: &Launch) -> bool {
    launch.resume.is_none()
        && launch.permissions.location.is_none()
        && !launch.prompt.contains("k9Lm2xQp")
}

fn set(world: &mut World, reach: Reach, folders: &[&str]) {
    let (key, rules) = (world[ALICE].key(), Rules::trusted_teammate());
    world[BOB].share(folders);
    let access = Some(Access { reach, ..Access::default() });
    world[BOB].touch(Action::SetRules { key, rules, access }).unwrap();
}

#[test]
fn a_question_about_a_task_resumes_it_read_only_under_the_rule_and_for_its_asker_alone() {
    let mut world = waking(|_| {});
    let task = world.finished_task(TaskChanges::default());
    world[BOB].set_rules(Rules::default());
    let id =
        world[ALICE].ask(None, NewQuestion { about_task: Some(task), ..plain("Why so?") }).unwrap();
    world.settle();
    assert!(world[BOB].starts_nothing());
    world[BOB].approve(id);
    let (run, launch) = world[BOB].run();
    let permissions = launch.permissions;
    assert!(launch.resume.is_some() && permissions.location.is_some());
    assert!(!permissions.writes && !permissions.commands && permissions.internet == Internet::Off);
    world[BOB].end_run(run, Ok("Because."));

    world.add("carol");
    world.pair(BOB, CAROL);
    world[BOB].set_wake(|_| {});
    let prying = NewQuestion { about_task: Some(task), ..plain("What did you do?") };
    assert_eq!(world[CAROL].ask(None, prying), Err(Problem::NotYourTask));
    let (id, about) = (Bytes::random(), Some(task));
    world.forge(
        CAROL,
        BOB,
        Message::Question {
            id,
            text: text("What?"),
            about,
            forwards: None,
            details: Box::default(),
        },
    );
    world[BOB].approve(id);
    let (_, launch) = world[BOB].run();
    assert!(
        launch.resume.is_none()
            && launch.permissions.location.is_none()
            && !launch.prompt.contains("Fix")
    );
}

#[test]
fn it_waits_for_the_tasks_run_and_then_for_its_result() {
    let mut world = waking(|_| {});
    let task = world.task("Fix the build.");
    let (run, _) = world[BOB].run();
    ask_about(&mut world, task);
    assert!(world[BOB].starts_nothing());
    world.pass(HOUR);
    world[BOB].end_run(run, Ok("Fixed."));
    world[BOB].inspect_changes(TaskChanges::default());
    assert!(world[BOB].run().1.resume.is_some());
}

#[test]
fn it_gets_neither_once_the_person_has_taken_something_back_or_a_week_is_over() {
    let changes: [fn(&mut World); 4] = [
        |world| set(world, Reach::SharedFolders, &["/docs"]),
        |world| set(world, Reach::WholeComputer, &["/other"]),
        |world| world[BOB].set_rules(Rules { tasks: Rule::Never, ..Rules::trusted_teammate() }),
        |world| world.pass(7 * 24 * HOUR),
    ];
    for change in changes {
        let mut world = waking(|_| {});
        set(&mut world, Reach::WholeComputer, &["/docs"]);
        let task = world.finished_task(TaskChanges::default());
        change(&mut world);
        ask_about(&mut world, task);
        assert!(is_on_its_own(&world[BOB].run().1));
    }
}

#[test]
fn it_gets_neither_from_a_task_that_was_stopped_or_not_yet_approved() {
    let mut world = waking(|_| {});
    let task = world.task("Fix the build.");
    let (run, _) = world[BOB].run();
    world[BOB].deny(task).unwrap();
    world[BOB].end_run(run, Ok(""));
    world[BOB].inspect_changes(TaskChanges::default());
    ask_about(&mut world, task);
    assert!(is_on_its_own(&world[BOB].run().1));

    let waiting = world[ALICE].request_task(None, text("Unapproved.")).unwrap();
    world.settle();
    ask_about(&mut world, waiting);
    let (_, launch) = world[BOB].run();
    assert!(is_on_its_own(&launch) && !launch.prompt.contains("Unapproved"));
    assert_eq!(world[BOB].for_agent().peek(launch.request).unwrap().about_task, None);
}

#[test]
fn it_cannot_have_repeated_what_the_person_kept_back() {
    for removes_the_secret in [false, true] {
        let mut world = waking(|_| {});
        let task = world.task("Fix the build.");
        let (run, _) = world[BOB].run();
        world[BOB].complete_task(Some(run), task, Completion::Done, text(SECRET)).unwrap();
        world[BOB].end_run(run, Ok(""));
        world[BOB].inspect_changes(TaskChanges::default());
        if removes_the_secret {
            let digest = world[BOB].cards()[0].digest;
            world[BOB].touch(Action::ApproveWithoutSecrets { id: task, digest }).unwrap();
        }
        ask_about(&mut world, task);
        assert!(is_on_its_own(&world[BOB].run().1));
    }
}
