//! Introductions, what a team gives its members, and removal.

mod random_changes;

use drawbridge_checkpoint::teams::TeamChange;
use drawbridge_checkpoint::{Action, Asker, CardKind, PairingSetup};
use drawbridge_model::team::{Roster, RosterChange, TeamId};
use drawbridge_model::wire::{Frame, Message};
use drawbridge_model::{Problem, Project, ProjectAccess, RequestId, RequestState, Rule, Rules};
use serde_json::{Value, json};

use super::brain::decision;
use super::mail::post::Post;
use super::world::*;
use crate::requests::{Kind, search};
use crate::{pairing, projects, teams};

const DAVE: usize = 3;
const NAMES: [&str; 5] = ["alice", "bob", "carol", "dave", "erin"];

impl World {
    fn change_team(&mut self, who: usize, change: TeamChange) -> Result<String, Problem> {
        let result = self[who].touch(Action::ChangeTeam { change });
        self.settle();
        result
    }

    fn found_team(&mut self) -> TeamId {
        self.change_team(ALICE, TeamChange::Create { name: "core".parse().unwrap() }).unwrap();
        self[ALICE].store.checkpoint.teams()[0].id()
    }

    fn pair_into(&mut self, team: TeamId, admin: usize, joiner: usize) {
        let invite = self[admin].transact(|tx| pairing::create_invite(tx, Vec::new(), Some(team)));
        self.join(joiner, &invite.unwrap().code);
        self[admin].accept(CardKind::Pair);
        self.settle();
    }

    /// The joiner does not compare the safety number.
    fn pair_unverified(&mut self, team: TeamId, admin: usize, joiner: usize) {
        let invite = self[admin].transact(|tx| pairing::create_invite(tx, Vec::new(), Some(team)));
        self[joiner].join(&invite.unwrap().code).unwrap();
        self.touch_join(joiner, PairingSetup::default());
        self[admin].accept(CardKind::Pair);
        self.settle();
    }

    fn introduction(&self, who: usize) -> Option<RequestId> {
        let mut cards =
            self[who].cards().into_iter().filter(|card| card.kind == CardKind::Introduction);
        let card = cards.next();
        assert!(cards.next().is_none(), "one card has all the newcomers");
        card.map(|card| card.id)
    }

    fn approve_newcomers(&mut self, who: usize) {
        let id = self.introduction(who).unwrap();
        self[who].approve(id);
        self.settle();
    }

    fn online_peers(&mut self, who: usize) -> Vec<String> {
        let peers = self[who].for_agent().peers().into_iter().filter(|peer| peer.online);
        let mut names: Vec<_> = peers.map(|peer| peer.name.to_string()).collect();
        names.sort();
        names
    }

    fn knows(&self, who: usize, other: usize) -> bool {
        self[who].store.checkpoint.peer(self[other].key()).is_some()
    }

    fn roster(&self, who: usize) -> Roster {
        self[who].store.checkpoint.teams()[0].roster.clone()
    }

    fn send_roster(&mut self, from: usize, to: usize, roster: Roster) {
        let message = Message::Roster {
            id: RequestId::random(),
            roster,
            locations: Vec::new(),
            wants_reply: false,
        };
        self.inject(from, to, Frame::Message { number: 1 << 40, message });
        self.settle();
    }

    fn share_with_team(&mut self, who: usize, team: TeamId, access: ProjectAccess) -> Project {
        let project = Project {
            teams: [(team, access)].into(),
            ..Project::new("billing".into(), "/billing".into())
        };
        self[who].touch(Action::SaveProject { project: project.clone().into() }).unwrap();
        self.settle();
        project
    }

    fn offered(&mut self, by: usize, to: usize) -> usize {
        projects::offered_by(self[to].state(), self[by].key()).len()
    }

    /// Where a new question stands on the computer that is asked.
    fn question_between(&mut self, from: usize, to: usize) -> RequestState {
        let words = format!("Where is part {} of the config?", self.sent.len());
        let id = self[from].ask(Some(NAMES[to]), plain(&words)).unwrap();
        if self[from].store.checkpoint.card(id).is_some() {
            self[from].approve(id);
        }
        self.settle();
        self[to].state_of(id)
    }
}

fn full_team(size: usize) -> (World, TeamId) {
    let mut world = World::new(&NAMES[..size]);
    let team = world.found_team();
    (1..size).for_each(|joiner| world.pair_into(team, ALICE, joiner));
    (1..size).filter(|_| size > 2).for_each(|member| world.approve_newcomers(member));
    world.reconnect();
    (world, team)
}

#[test]
fn five_computers_link_through_four_pairings_and_one_more_touch_each() {
    let (mut world, _) = full_team(5);
    for (who, name) in NAMES.iter().enumerate() {
        let others: Vec<_> = NAMES.iter().filter(|other| *other != name).copied().collect();
        assert_eq!(world.online_peers(who), others);
        assert!(world[who].cards().is_empty());
    }
}

#[test]
fn an_inviter_gets_what_is_set_for_a_team_only_once_the_numbers_match() {
    let (mut world, team) = full_team(2);
    let rules = Rules::trusted_teammate();
    world.change_team(BOB, TeamChange::SetRules { team, rules }).unwrap();
    world.share_with_team(BOB, team, ProjectAccess::Read);
    world.add("carol");
    world.pair_into(team, ALICE, CAROL);
    let key = world[CAROL].key();
    world.change_team(ALICE, TeamChange::MakeAdmin { team, key }).unwrap();

    world.pair_unverified(team, CAROL, BOB);
    world.reconnect();
    assert_eq!(world.rules_for(BOB, CAROL), json!(Rules::default()));
    assert_eq!(world.offered(BOB, CAROL), 0);
    assert!(world.compare_numbers(BOB, CAROL, true));
    assert_eq!((world.rules_for(BOB, CAROL), world.offered(BOB, CAROL)), (json!(rules), 1));
}

#[test]
fn numbers_that_differ_also_remove_the_team_that_the_invite_brought() {
    let (mut world, team) = full_team(2);
    world.add("carol");
    world.pair_unverified(team, ALICE, CAROL);
    assert!(world[CAROL].store.checkpoint.teams()[0].is_joined);
    assert!(world.introduction(CAROL).is_some());
    assert!(world.compare_numbers(CAROL, ALICE, false));
    assert!(world[CAROL].store.checkpoint.teams().is_empty() && world[CAROL].cards().is_empty());
}

#[test]
fn a_newcomer_gets_nothing_until_the_person_has_approved_it() {
    let (mut world, team) = full_team(2);
    world
        .change_team(BOB, TeamChange::SetRules { team, rules: Rules::trusted_teammate() })
        .unwrap();
    world.share_with_team(BOB, team, ProjectAccess::Read);
    world.add("carol");
    world.pair_into(team, ALICE, CAROL);
    world.approve_newcomers(CAROL);
    world.reconnect();
    assert!(world.knows(CAROL, BOB) && !world.knows(BOB, CAROL));
    assert_eq!(world.offered(BOB, CAROL), 0);
    let waiting = world[CAROL].for_agent().peers().pop().unwrap();
    assert_eq!(waiting.problem.unwrap().code, "not_approved_there");

    let card = json!(world[BOB].cards()[0]);
    let newcomer = &card["team"]["introduction"]["newcomers"][0];
    assert_eq!(
        (&newcomer["name"], &newcomer["vouched_for_by"]),
        (&json!("carol"), &json!("alice"))
    );
    assert_eq!(card["team"]["settings"]["projects"][0]["name"], "billing");

    // A touch for the card as it was approves nobody who has been added since.
    let earlier = world[BOB].approval(world.introduction(BOB).unwrap());
    let finish = world[BOB].begin_touch(earlier).unwrap();
    world.add("dave");
    world.pair_into(team, ALICE, DAVE);
    assert_eq!(finish(&mut world[BOB]), Err(Problem::CardChanged));

    let id = world.introduction(BOB).unwrap();
    world[BOB].deny(id).unwrap();
    world.restart(BOB, "");
    world.reconnect();
    assert!(world.introduction(BOB).is_none() && !world.knows(BOB, CAROL));
    world[BOB].transact(|tx| teams::introduce_again(tx, team)).unwrap();
    world.approve_newcomers(BOB);
    world.reconnect();
    assert_eq!(world.offered(BOB, CAROL), 1);
    assert_eq!(world.question_between(CAROL, BOB), RequestState::Delivered);
}

#[test]
fn what_is_set_for_one_computer_overrides_what_is_set_for_its_team() {
    let (mut world, team) = full_team(3);
    let carol = world[CAROL].key();
    let own = Rules { files: Rule::Never, ..Rules::default() };
    world[ALICE].touch(Action::SetRules { key: carol, rules: own, access: None }).unwrap();
    world
        .change_team(ALICE, TeamChange::SetRules { team, rules: Rules::trusted_teammate() })
        .unwrap();
    let mut project = world.share_with_team(ALICE, team, ProjectAccess::Read);
    project.peers.insert(carol, ProjectAccess::NotShared);
    world[ALICE].touch(Action::SaveProject { project: project.into() }).unwrap();
    world.settle();
    assert_eq!([BOB, CAROL].map(|to| world.offered(ALICE, to)), [1, 0]);
    assert_eq!(
        [BOB, CAROL].map(|from| world.question_between(from, ALICE)),
        [RequestState::Delivered, RequestState::WaitingForYou]
    );

    let automatic = Rules { tasks: Rule::Automatic, ..Rules::default() };
    let refused = world.change_team(ALICE, TeamChange::SetRules { team, rules: automatic });
    assert_eq!(refused, Err(Problem::TasksCannotBeAutomatic));
}

#[test]
fn a_teams_grant_is_counted_for_each_member_and_revoked_for_all() {
    let (mut world, team) = full_team(3);
    world
        .change_team(
            ALICE,
            TeamChange::Grant { team, whose: Asker::Theirs, seconds: 3600, count: 1 },
        )
        .unwrap();
    let states = [BOB, BOB, CAROL].map(|from| world.question_between(from, ALICE));
    assert_eq!(
        states,
        [RequestState::Delivered, RequestState::WaitingForYou, RequestState::Delivered]
    );
    world[ALICE].transact(|tx| teams::revoke_grant(tx, team)).unwrap();
    assert!(world[ALICE].store.checkpoint.peers().iter().all(|peer| peer.grants.is_empty()));
}

#[test]
fn a_removed_member_is_refused_by_all_and_no_old_or_forged_roster_brings_it_back() {
    let (mut world, team) = full_team(4);
    let (old, dave) = (world.roster(DAVE), world[DAVE].key());
    let refused = world.change_team(BOB, TeamChange::Remove { team, key: dave });
    assert!(refused.unwrap_err().to_string().starts_with("Only an admin"));
    world.change_team(ALICE, TeamChange::Remove { team, key: dave }).unwrap();
    world.reconnect();
    assert!(
        [ALICE, BOB, CAROL].iter().all(|&who| !world.knows(who, DAVE) && !world.knows(DAVE, who))
    );
    assert!(world[DAVE].store.checkpoint.teams().is_empty());

    // Bob is no admin, so his entry is put together from one that he may sign.
    let mut forged = world.roster(BOB);
    forged.sign(
        &world[BOB].store.vault.identity(),
        RosterChange::Remove { key: world[BOB].key() },
        None,
    );
    let mut forged = json!(forged);
    let last = forged["entries"].as_array_mut().unwrap().last_mut().unwrap();
    last["change"] = json!({ "kind": "add", "key": dave });
    last["by"] = json!(world[ALICE].key());
    let current = world.roster(CAROL);
    for roster in [old, serde_json::from_value(forged).unwrap()] {
        world.send_roster(BOB, CAROL, roster);
        assert!(world.roster(CAROL) == current && world[CAROL].cards().is_empty());
    }
}

#[test]
fn a_computer_that_was_paired_before_stays_paired_and_loses_only_what_the_team_gave_it() {
    let mut world = World::paired(Rules::default());
    let (team, key) = (world.found_team(), world[BOB].key());
    world
        .change_team(ALICE, TeamChange::SetRules { team, rules: Rules::trusted_teammate() })
        .unwrap();
    world.share_with_team(ALICE, team, ProjectAccess::Read);
    world.change_team(ALICE, TeamChange::Add { team, key }).unwrap();
    assert!(
        teams::summaries(world[BOB].state()).is_empty(),
        "Bob has not agreed, so his agent sees no team"
    );
    world.approve_newcomers(BOB);
    assert_eq!(json!(teams::summaries(world[BOB].state()))[0]["members"], json!(["bob", "alice"]));
    assert_eq!(
        (world.offered(ALICE, BOB), world.question_between(BOB, ALICE)),
        (1, RequestState::Delivered)
    );

    world.change_team(ALICE, TeamChange::Remove { team, key }).unwrap();
    assert_eq!(
        (world.offered(ALICE, BOB), world.question_between(BOB, ALICE)),
        (0, RequestState::WaitingForYou)
    );
    assert!(world[BOB].store.checkpoint.teams().is_empty());
}

#[test]
fn a_removal_reaches_a_member_by_mail() {
    let (mut world, team) = full_team(3);
    world.give_alice_a_relay();
    world.go_apart();
    let key = world[CAROL].key();
    world.change_team(ALICE, TeamChange::Remove { team, key }).unwrap();
    assert!(world.knows(BOB, CAROL));
    let mut post = Post::default();
    [ALICE, BOB].into_iter().for_each(|who| post.visit(&mut world, who));
    assert!(!world.knows(BOB, CAROL));
}

#[test]
fn two_members_that_have_never_linked_exchange_mail() {
    let mut world = World::new(&NAMES[..3]);
    world.change_team(CAROL, TeamChange::Create { name: "core".parse().unwrap() }).unwrap();
    let team = world.roster(CAROL).id;
    world.give_alice_a_relay();
    [ALICE, BOB].into_iter().for_each(|joiner| world.pair_into(team, CAROL, joiner));
    world.disconnect();
    [ALICE, BOB].into_iter().for_each(|member| world.approve_newcomers(member));
    world.go_apart();
    let id = world[BOB].ask(Some("alice"), plain("Which port?")).unwrap();
    world[BOB].approve(id);
    let mut post = Post::default();
    [BOB, ALICE].into_iter().for_each(|who| post.visit(&mut world, who));
    assert_eq!(world[ALICE].state_of(id), RequestState::WaitingForYou);
}

#[test]
fn an_agent_can_only_propose_a_team_or_a_removal() {
    let (mut world, _) = full_team(2);
    let id = world[ALICE].transact(|tx| teams::propose_removing(tx, "core", "bob")).unwrap();
    world[ALICE].transact(|tx| teams::propose_creating(tx, "ops".parse().unwrap())).unwrap();
    world.settle();
    assert!(world.knows(ALICE, BOB) && world[ALICE].store.checkpoint.teams().len() == 1);
    world[ALICE].approve(id);
    assert!(!world.knows(ALICE, BOB));
}

#[test]
fn a_withdrawn_invite_pairs_nobody() {
    let mut world = World::new(&NAMES[..2]);
    let code = world[ALICE].invite();
    let id = pairing::open_invites(world[ALICE].state())[0].id;
    world[ALICE].transact(|tx| pairing::withdraw_invite(tx, id)).unwrap();
    let join = world.join(BOB, &code);
    assert!(
        world[ALICE].cards().is_empty() && pairing::open_invites(world[ALICE].state()).is_empty()
    );
    assert_eq!(world[BOB].state_of(join), RequestState::Expired);
}

#[test]
fn a_project_goes_to_whoever_offers_it_and_is_online() {
    let (mut world, team) = full_team(4);
    world.share_with_team(BOB, team, ProjectAccess::ReadAndTasks);
    world.share_with_team(CAROL, team, ProjectAccess::Read);
    let chosen = |world: &World, name, kind| {
        projects::whoever_offers(&world[ALICE], name, kind).map(|peer| peer.unwrap().to_string())
    };
    assert_eq!(chosen(&world, "Billing", Kind::Question).unwrap(), "bob");
    let pipe = world[ALICE].links.pipe_to(world[BOB].key()).unwrap();
    world[ALICE].handle_closed(pipe);
    assert_eq!(
        [Kind::Question, Kind::Task].map(|kind| chosen(&world, "billing", kind).unwrap()),
        ["carol", "bob"]
    );
    assert!(matches!(chosen(&world, "search", Kind::Question), Err(Problem::UnknownProject(_))));
}

#[test]
fn one_search_reads_every_copy_that_the_rules_allow_and_names_each_decisions_owner() {
    let (mut world, team) = full_team(5);
    for who in [ALICE, BOB, CAROL, DAVE] {
        world
            .change_team(who, TeamChange::SetRules { team, rules: Rules::trusted_teammate() })
            .unwrap();
        world[who]
            .record_decision(decision(&format!("Retry policy of {}", NAMES[who]), "It fits."), true)
            .unwrap();
    }
    let ask_me = Rules { sending: Rule::Ask, ..Rules::trusted_teammate() };
    let key = world[DAVE].key();
    world[ALICE].touch(Action::SetRules { key, rules: ask_me, access: None }).unwrap();
    world.pass(HOUR);
    let mut search = |query| {
        let ids = world[ALICE].transact(|tx| search::ask_every_copy(tx, &text(query))).unwrap();
        json!(world[ALICE].for_agent().report_searches(&ids).unwrap())
    };
    let result = search("retry");
    let found = result["untrusted_from_other_agent"]["decisions"].as_array().unwrap();
    let found: Value = found.iter().map(|found| json!([found["peer"], found["title"]])).collect();
    assert_eq!(found, json!([["bob", "Retry policy of bob"], ["carol", "Retry policy of carol"]]));
    assert_eq!(result["not_searched"], json!(["erin"]));
    // Whether Dave's copy has a match is not the agent's to know before the touch.
    for result in [result, search("zebra")] {
        let waiting = &result["unfinished"][0];
        assert_eq!(
            (&waiting["peer"], &waiting["state"]),
            (&json!("dave"), &json!("waiting_for_you"))
        );
    }
}
