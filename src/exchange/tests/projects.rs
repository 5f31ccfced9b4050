//! What a peer learns of the projects, and which one its request gets.

use drawbridge_checkpoint::{Action, CardChoices};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Bytes, Internet, OfferedProject, Problem, Project, ProjectAccess, ProjectId, RequestDetails,
    RequestId, RequestState,
};
use serde_json::{Value, json};

use super::agent_jobs::*;
use super::world::*;
use crate::requests::context::NewDetails;
use crate::requests::question::NewQuestion;
use crate::requests::task;

fn for_alice(world: &World, name: &str, access: ProjectAccess) -> Project {
    Project {
        peers: [(world[ALICE].key(), access)].into(),
        ..Project::new(name.into(), format!("/{name}"))
    }
}

fn save(world: &mut World, project: Project) -> Result<ProjectId, Problem> {
    let id = project.id;
    world[BOB].touch(Action::SaveProject { project: project.into() })?;
    world.settle();
    Ok(id)
}

fn add(world: &mut World, name: &str, access: ProjectAccess) -> ProjectId {
    save(world, for_alice(world, name, access)).unwrap()
}

fn offered(world: &mut World, to: usize) -> Value {
    json!(world[to].for_agent().peers()[0].projects)
}

fn task_in(world: &mut World, project: Option<&str>) -> Result<RequestId, Problem> {
    let details = NewDetails { project: project.map(text), ..NewDetails::default() };
    let words = text(&format!("Fix it in {project:?}."));
    let id = world[ALICE].transact(|tx| task::request(tx, None, words, details))?;
    world.settle();
    Ok(id)
}

pub fn approve_with(
    computer: &mut Computer,
    id: RequestId,
    choices: CardChoices,
) -> Result<String, Problem> {
    computer.touch(Action::ApproveWithChoices { id, digest: computer.shown(id).digest, choices })
}

#[test]
fn a_peer_sees_only_what_it_can_read_and_forgets_it_when_that_is_taken_back() {
    let mut world = trusting();
    world.add("carol");
    world.pair(BOB, CAROL);
    let shop = Project {
        description: "Orders.".into(),
        ..for_alice(&world, "shop", ProjectAccess::ReadAndTasks)
    };
    let shop = save(&mut world, shop).unwrap();
    add(&mut world, "hidden", ProjectAccess::TasksOnly);
    world.restart(ALICE, "");
    assert_eq!(
        offered(&mut world, ALICE),
        json!([{ "name": "shop", "description": "Orders.", "tasks": true }])
    );
    assert_eq!(offered(&mut world, CAROL), json!([]));

    world.disconnect();
    world[BOB].touch(Action::RemoveProject { id: shop }).unwrap();
    world.reconnect();
    assert_eq!(offered(&mut world, ALICE), json!([]));

    let key = world[ALICE].key();
    world[BOB].touch(Action::Unpair { key }).unwrap();
    assert!(world[BOB].state().projects()[0].peers.is_empty());
}

#[test]
fn a_flagged_description_or_name_never_reaches_the_agent() {
    let mut world = trusting();
    let list = |name, description| Message::Projects {
        id: Bytes::random(),
        projects: vec![OfferedProject {
            name: text(name),
            description: text(description),
            tasks: false,
        }],
    };
    world.forge(BOB, ALICE, list("shop", TAKEOVER));
    assert_eq!(
        offered(&mut world, ALICE),
        json!([{ "name": "shop", "description": "", "tasks": false }])
    );
    world.forge(BOB, ALICE, list(TAKEOVER, "Orders."));
    assert_eq!(offered(&mut world, ALICE), json!([]));
    assert!(world[ALICE].cards().is_empty() && !world[ALICE].page_state().notices.is_empty());
}

#[test]
fn a_project_is_refused_with_the_cause() {
    let mut world = trusting();
    add(&mut world, "shop", ProjectAccess::Read);
    let changes: [(fn(&mut Project), _); 6] = [
        (|project| project.name = "shop".into(), "of that name"),
        (|project| project.folder = "/shop".into(), "that folder as shop"),
        (|project| project.name = "a/b".into(), "no slash"),
        (|project| project.description = SECRET.into(), "a secret"),
        (|project| project.test_command = Some(SECRET.into()), "a secret"),
        (
            |project| project.internet = Internet::Hosts(vec!["192.168.1.1".into()]),
            "not a host name",
        ),
    ];
    for (change, cause) in changes {
        let mut project = for_alice(&world, "docs", ProjectAccess::Read);
        change(&mut project);
        let refusal = save(&mut world, project).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_task_gets_the_project_that_was_named_or_the_one_that_the_person_chose() {
    let mut world = waking(|_| {});
    let api = add(&mut world, "api", ProjectAccess::ReadAndTasks);
    let docs = add(&mut world, "docs", ProjectAccess::Read);
    assert!(matches!(task_in(&mut world, None), Err(Problem::ProjectNeeded(_))));
    assert!(matches!(task_in(&mut world, Some("docs")), Err(Problem::UnknownProject(_))));

    let id = task_in(&mut world, Some("API")).unwrap();
    assert_eq!(world[BOB].cards()[0].details.project, Some(api));
    let choose = |project| CardChoices {
        project: Some(project),
        include_uncommitted: true,
        ..CardChoices::default()
    };
    assert!(matches!(approve_with(&mut world[BOB], id, choose(docs)), Err(Problem::BadChoice(_))));
    approve_with(&mut world[BOB], id, choose(PROJECT)).unwrap();
    let location = world[BOB].run().1.permissions.location.unwrap();
    assert_eq!((&*location.folder, location.include_uncommitted), (FOLDER, true));

    let id = task_in(&mut world, Some("api")).unwrap();
    world[BOB].approve(id);
    let permissions = world[BOB].run().1.permissions;
    let location = permissions.location.unwrap();
    assert_eq!(
        (&*location.folder, location.include_uncommitted, permissions.commands),
        ("/api", false, false)
    );
}

#[test]
fn a_project_that_is_not_offered_cannot_be_named_and_both_sides_hear_why() {
    let mut world = waking(|wake| wake.access = Some(ProjectAccess::TasksOnly));
    let id = Bytes::random();
    let details = RequestDetails { project: Some(text("project")), ..RequestDetails::default() };
    world.forge(ALICE, BOB, Message::task(id, text("Fix it."), details));
    assert_eq!(world[BOB].state_of(id), RequestState::Failed);

    let docs = add(&mut world, "docs", ProjectAccess::Read);
    world.disconnect();
    let details = NewDetails { project: Some(text("docs")), ..NewDetails::default() };
    let id = world[ALICE].ask(None, NewQuestion { details, ..plain("Why?") }).unwrap();
    world[BOB].touch(Action::RemoveProject { id: docs }).unwrap();
    world.reconnect();
    assert!(world[ALICE].result(id)["message"].to_string().contains("project that was named"));
    assert!(world[BOB].page_state().notices[1].text.contains("Projects page"));
    assert!(world[BOB].starts_nothing());
}

#[test]
fn a_question_with_no_project_shared_gets_a_hint_and_spends_no_run() {
    let mut world = waking(|wake| wake.access = None);
    world.restart(BOB, "runsPerPeerPerDay: 1");
    world.reconnect();
    let id = world.asked("Why?");
    assert!(world[BOB].starts_nothing() && world[BOB].inbox() == [id]);
    assert!(world[ALICE].result(id)["message"].to_string().contains("shares no project"));

    world[BOB].share(&["/docs"]);
    world.asked("And now?");
    assert_eq!(world[BOB].run().1.permissions.project_folder.as_deref(), Some("/docs"));
}

#[test]
fn what_an_older_node_would_misread_is_not_sent_to_it() {
    let mut world = trusting();
    world.disconnect();
    world[BOB].is_outdated = true;
    world[ALICE].share(&["/docs"]);
    let id = task_in(&mut world, Some("shop")).unwrap();
    let plain = world[ALICE].question("Why?");
    world.reconnect();
    assert!(world[ALICE].result(id)["message"].to_string().contains("bob is too old"));
    assert_eq!(world[ALICE].state_of(plain), RequestState::Delivered);
    task_in(&mut world, Some("docs")).unwrap();
    world.reconnect();
    let told = world[BOB].page_state();
    let told = serde_json::to_string(&(told.cards, told.for_agent)).unwrap();
    assert_eq!(told.matches("Your person should update it").count(), 1, "{told}");
    assert!(world.sent.iter().all(|message| message.revision() == Default::default()));
    assert!(world[ALICE].for_agent().peers()[0].outdated);
}
