//! What the touch on a pairing card sets up besides the pairing.

use drawbridge_checkpoint::{Action, CardKind, PairingSetup, ProjectShare};
use drawbridge_model::{
    ClientId, Problem, Project, ProjectAccess, RequestState, Rule, Rules, WakeAgent, WakeSettings,
};

use super::world::*;
use crate::pairing::{self, InviteState};

/// Shares each folder as a new project, for reading.
pub fn sharing(folders: &[impl AsRef<str>]) -> PairingSetup {
    let project = |folder: &str| {
        Project::new(folder.rsplit(['/', '\\']).next().unwrap().into(), folder.into())
    };
    let new_projects: Vec<_> = folders.iter().map(|folder| project(folder.as_ref())).collect();
    let shares = new_projects.iter().map(share_of).collect();
    PairingSetup { new_projects, shares, ..PairingSetup::default() }
}

pub fn wake_settings(wakes: bool, checks: bool) -> WakeSettings {
    let agent = WakeAgent::without_command(ClientId::new("codex"));
    WakeSettings { agent: WakeAgent { command: "/codex".into(), ..agent }, wakes, checks }
}

fn share_of(project: &Project) -> ProjectShare {
    ProjectShare { id: project.id, folder: project.folder.clone(), access: ProjectAccess::Read }
}

impl Computer {
    /// A joiner also confirms the safety number.
    pub fn accept_with(&mut self, kind: CardKind, setup: PairingSetup) -> Result<String, Problem> {
        let message = self.touch(self.pairing_with(kind, setup))?;
        if kind == CardKind::Join {
            let key = self.store.checkpoint.joins().last().unwrap().invite.key;
            self.transact(|tx| pairing::confirm_safety_number(tx, key))?;
        }
        Ok(message)
    }

    pub fn offered_to_it(&mut self) -> Vec<String> {
        let projects = self.for_agent().peers().into_iter().flat_map(|peer| peer.projects);
        projects.map(|project| project.name.as_str().to_owned()).collect()
    }
}

/// Bob has a Join card for Alice.
pub fn invited() -> World {
    let mut world = World::new(&["alice", "bob"]);
    let code = world[ALICE].invite();
    world[BOB].join(&code).unwrap();
    world
}

#[test]
fn one_touch_on_each_side_sets_the_rules_shares_projects_and_turns_waking_on() {
    let mut world = invited();
    let rules = Rules { questions: Rule::Automatic, sending: Rule::Automatic, ..Rules::default() };
    let setup = |folder| PairingSetup {
        rules: Some(rules),
        wake: Some(wake_settings(true, false)),
        ..sharing(&[folder])
    };
    world[BOB].accept_with(CardKind::Join, setup("/billing")).unwrap();
    world.restart(BOB, "");
    world.settle();
    assert!(world[BOB].state().projects()[0].peers.is_empty());
    world[ALICE].accept_with(CardKind::Pair, setup("/shop")).unwrap();
    world.settle();

    for (asker, answerer, project) in [(ALICE, BOB, "billing"), (BOB, ALICE, "shop")] {
        assert_eq!(world[asker].offered_to_it(), [project]);
        let id = world[asker].question("What is it for?");
        world.settle();
        let (run, _) = world[answerer].run();
        world[answerer].end_run(run, Ok("For money."));
        world.settle();
        assert_eq!(world[asker].state_of(id), RequestState::Done);
    }
}

#[test]
fn a_joiner_shares_no_project_that_was_moved_or_removed_while_it_waited() {
    let mut world = invited();
    let setup = sharing(&["/kept", "/moved", "/removed"]);
    let [_, moved, removed] = <[_; 3]>::try_from(setup.new_projects.clone()).unwrap();
    world[BOB].accept_with(CardKind::Join, setup).unwrap();
    let project = Project { folder: "/private".into(), ..moved }.into();
    world[BOB].touch(Action::SaveProject { project }).unwrap();
    world[BOB].touch(Action::RemoveProject { id: removed.id }).unwrap();
    world.settle();
    world[ALICE].accept(CardKind::Pair);
    world.settle();
    assert_eq!(world[ALICE].offered_to_it(), ["kept"]);
}

#[test]
fn a_pairing_sets_up_nothing_that_a_touch_of_its_own_would_refuse_or_the_card_did_not_show() {
    let mut world = invited();
    world.add("carol");
    let code = world[BOB].invite();
    world.join(CAROL, &code);
    world[BOB].accept(CardKind::Pair);
    let (carol, bob) = (world[CAROL].key(), &mut world[BOB]);
    let saved = Project::new("shop".into(), "/shop".into());
    bob.touch(Action::SaveProject { project: saved.clone().into() }).unwrap();

    let with_new = |project| PairingSetup { new_projects: vec![project], ..Default::default() };
    let other = Project::new("other".into(), "/other".into());
    let elsewhere = ProjectShare { folder: "/elsewhere".into(), ..share_of(&saved) };
    let tasks = Rules { tasks: Rule::Automatic, ..Rules::default() };
    for setup in [
        PairingSetup { rules: Some(tasks), ..PairingSetup::default() },
        PairingSetup { shares: vec![elsewhere], ..PairingSetup::default() },
        sharing(&["/a/same", "/b/same"]),
        with_new(Project { id: saved.id, ..other.clone() }),
        with_new(Project { peers: [(carol, ProjectAccess::Read)].into(), ..other.clone() }),
        with_new(Project { description: SECRET.into(), ..other }),
    ] {
        let setup = PairingSetup { wake: Some(wake_settings(true, true)), ..setup };
        assert!(bob.accept_with(CardKind::Join, setup).is_err());
    }
    assert_eq!((bob.state().projects(), bob.state().wake_settings()), (&[saved][..], None));
}

#[test]
fn an_invite_says_whether_it_was_used_or_has_expired() {
    let mut world = World::new(&["alice", "bob"]);
    let codes = [world[ALICE].invite(), world[ALICE].invite()];
    let states = |world: &World| {
        codes.each_ref().map(|code| pairing::invite_state(world[ALICE].state(), code).unwrap())
    };
    world.join(BOB, &codes[0]);
    assert_eq!(states(&world), [InviteState::Used, InviteState::Open]);
    world.pass(25 * HOUR);
    assert_eq!(states(&world), [InviteState::Used, InviteState::Ended]);
}
