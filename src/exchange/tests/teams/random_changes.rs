//! The promise for teams, under random sequences of events: five real exchanges beside a simple model.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;

const SIZE: usize = NAMES.len();

#[derive(Clone, Copy, Debug)]
enum Step {
    Invite,
    Approve,
    Deny,
    Remove,
    MakeAdmin,
    ReplayOldRoster,
    Disconnect,
    Reconnect,
    Restart,
}

struct Trial {
    world: World,
    team: TeamId,
    /// Who has touched for whom.
    approved: BTreeSet<(usize, usize)>,
    invited: BTreeSet<usize>,
    /// Who has seen whom removed.
    heard: BTreeSet<(usize, usize)>,
    rosters: Vec<Roster>,
}

#[test]
fn nobody_is_paired_without_a_touch_or_after_hearing_of_a_removal() {
    use Step::*;
    let steps = [
        Invite,
        Invite,
        Invite,
        Approve,
        Approve,
        Approve,
        Deny,
        Remove,
        MakeAdmin,
        ReplayOldRoster,
        Disconnect,
        Reconnect,
        Reconnect,
        Restart,
    ];
    let step = (prop::sample::select(steps.to_vec()), 0..SIZE, 0..SIZE);
    let (introductions, removals) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let config =
        ProptestConfig { cases: 12, max_shrink_time: 30_000, ..drawbridge_test_support::seeded() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step, 40..120), |steps| {
        let mut trial = Trial::new();
        for (step, who, other) in steps {
            trial.take(step, who, other);
            trial.check();
        }
        trial.wind_up();
        introductions
            .set(introductions.get() + trial.approved.len() - 2 * (trial.invited.len() - 1));
        removals.set(removals.get() + trial.heard.len());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(introductions.get() > 10 && removals.get() > 10, "the sequences would prove little");
}

impl Trial {
    fn new() -> Self {
        let mut world = World::new(&NAMES);
        let team = world.found_team();
        Self {
            world,
            team,
            approved: BTreeSet::new(),
            invited: [ALICE].into(),
            heard: BTreeSet::new(),
            rosters: Vec::new(),
        }
    }

    fn take(&mut self, step: Step, who: usize, other: usize) {
        let key = self.world[other].key();
        let (world, team) = (&mut self.world, self.team);
        let is_admin = |&at: &usize| world[at].store.checkpoint.check_can_invite(team).is_ok();
        let admin = (who..SIZE).chain(0..who).find(is_admin).filter(|&admin| admin != other);
        match (step, admin) {
            (Step::Invite, Some(admin)) if world.online && self.invited.insert(other) => {
                world.pair_into(team, admin, other);
                self.approved.extend([(admin, other), (other, admin)]);
            }
            (Step::Approve, _) if world.introduction(who).is_some() => {
                let card = json!(
                    world[who].cards().iter().find(|card| card.kind == CardKind::Introduction)
                );
                let shown = card["team"]["introduction"]["newcomers"].as_array().unwrap();
                let is_shown = |&at: &usize| {
                    shown.iter().any(|newcomer| newcomer["key"] == json!(world[at].key()))
                };
                self.approved.extend((0..SIZE).filter(is_shown).map(|at| (who, at)));
                world.approve_newcomers(who);
            }
            (Step::Deny, _) => _ = world.introduction(who).map(|id| world[who].deny(id).unwrap()),
            (Step::Remove, Some(admin)) => {
                _ = world.change_team(admin, TeamChange::Remove { team, key })
            }
            (Step::MakeAdmin, Some(admin)) => {
                _ = world.change_team(admin, TeamChange::MakeAdmin { team, key })
            }
            (Step::ReplayOldRoster, _)
                if world[other].links.pipe_to(world[who].key()).is_some() =>
            {
                let old = self.rosters[self.rosters.len() * who / SIZE].clone();
                world.send_roster(who, other, old);
            }
            (Step::Disconnect, _) => world.disconnect(),
            (Step::Reconnect, _) => world.reconnect(),
            (Step::Restart, _) => {
                let was_online = world.online;
                world.disconnect();
                world.restart(who, "");
                world.online = was_online;
            }
            _ => {}
        }
        self.world.settle();
    }

    fn check(&mut self) {
        for who in 0..SIZE {
            let roster =
                self.world[who].store.checkpoint.team(self.team).map(|team| team.roster.clone());
            for other in (0..SIZE).filter(|&other| other != who) {
                let removal = json!({ "kind": "remove", "key": self.world[other].key() });
                let entries = json!(roster)["entries"].as_array().cloned().unwrap_or_default();
                self.heard.extend(
                    entries.iter().any(|entry| entry["change"] == removal).then_some((who, other)),
                );
                if self.world.knows(who, other) {
                    assert!(
                        self.approved.contains(&(who, other)),
                        "{who} is paired with {other} without a touch"
                    );
                    assert!(
                        !self.heard.contains(&(who, other)),
                        "{who} is still paired with {other}, who was removed"
                    );
                }
            }
            self.rosters.extend(roster.filter(|roster| !self.rosters.contains(roster)));
        }
    }

    /// With a sound network, linked members agree on who is a member.
    fn wind_up(&mut self) {
        (0..3).for_each(|_| self.world.reconnect());
        self.check();
        let members = |at: usize| {
            self.world[at].store.checkpoint.team(self.team).map(|team| team.roster.members())
        };
        for &(who, other) in &self.approved {
            if self.world.knows(who, other) && self.world.knows(other, who) {
                assert!(
                    members(who).is_some() && members(who) == members(other),
                    "{who} and {other} disagree"
                );
            }
        }
    }
}
