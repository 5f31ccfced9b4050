//! What the person can do to a team with a touch.

use std::time::Duration;

use drawbridge_model::limits::{MAX_GRANT_COUNT, MAX_GRANT_TIME, MAX_TEAM_MEMBERS, MAX_TEAMS};
use drawbridge_model::team::{Roster, RosterChange, TeamId};
use drawbridge_model::{Name, Problem, PublicKey, RequestId, Rule, Rules, Timestamp};
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Team, TeamEffects, TeamGrant};
use crate::{Asker, Card, Checkpoint, Subject};

/// An agent can propose any number of changes, so only this many wait as cards.
const MAX_CHANGE_CARDS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TeamChange {
    Create {
        name: Name,
    },
    /// Adds a computer that is already paired. Any other computer joins with an invite.
    Add {
        team: TeamId,
        key: PublicKey,
    },
    /// Removes a member. If the key is this computer's own, this computer leaves the team.
    Remove {
        team: TeamId,
        key: PublicKey,
    },
    MakeAdmin {
        team: TeamId,
        key: PublicKey,
    },
    /// Makes this computer's relay the team's, or leaves the team with none.
    ShareRelay {
        team: TeamId,
        is_shared: bool,
    },
    /// This change and the next affect only this computer, so they do not need an admin.
    SetRules {
        team: TeamId,
        rules: Rules,
    },
    /// Each member gets a grant of this many questions.
    Grant {
        team: TeamId,
        whose: Asker,
        seconds: u64,
        count: u32,
    },
}

impl Checkpoint {
    /// Raises a card for a change that a program on this computer proposes. A repeat gives the same card.
    pub fn propose_team_change(
        &mut self,
        change: TeamChange,
        now: Timestamp,
    ) -> Result<RequestId, Problem> {
        self.check_team_change(&change)?;
        let waiting = self.cards().filter_map(|card| match &card.subject {
            Subject::TeamChange(waiting) => Some((card.id, waiting)),
            _ => None,
        });
        let waiting: Vec<_> = waiting.collect();
        if let Some(&(id, _)) = waiting.iter().find(|(_, waiting)| **waiting == change) {
            return Ok(id);
        } else if waiting.len() >= MAX_CHANGE_CARDS {
            return Err(refusal(
                "Too many changes to teams are waiting. Decide some on the approval page first.",
            ));
        }
        let id = RequestId::random();
        self.raise(Card::new(id, self.own_key, Subject::TeamChange(change), Vec::new(), now));
        Ok(id)
    }

    pub(crate) fn check_team_change(&self, change: &TeamChange) -> Result<(), Problem> {
        let joined = || self.teams().iter().filter(|team| team.is_joined);
        let find = |id| joined().find(|team| team.id() == id).ok_or(Problem::UnknownTeam);
        match *change {
            TeamChange::Create { ref name }
                if joined().any(|team| team.name().matches(name.as_str())) =>
            {
                Err(refusal("This computer is already in a team of that name. Choose another."))
            }
            TeamChange::Create { .. } if joined().count() >= MAX_TEAMS => Err(refusal(&format!(
                "This computer is in {MAX_TEAMS} teams already. Leave one first."
            ))),
            TeamChange::Create { .. } => Ok(()),
            TeamChange::SetRules { rules, .. } if rules.tasks == Rule::Automatic => {
                Err(Problem::TasksCannotBeAutomatic)
            }
            TeamChange::SetRules { team, .. } => find(team).map(drop),
            TeamChange::Grant { team, seconds, count, .. } => {
                let fits = (1..=MAX_GRANT_TIME.as_secs()).contains(&seconds)
                    && (1..=MAX_GRANT_COUNT).contains(&count);
                let days = MAX_GRANT_TIME.as_secs() / 86_400;
                let cause = format!(
                    "Choose from 1 to {MAX_GRANT_COUNT} questions, and a time of up to {days} days."
                );
                find(team).and(fits.then_some(()).ok_or(Problem::BadGrant(cause)))
            }
            TeamChange::Add { team, .. }
            | TeamChange::Remove { team, .. }
            | TeamChange::MakeAdmin { team, .. }
            | TeamChange::ShareRelay { team, .. } => {
                self.roster_after(find(team)?, change).map(drop)
            }
        }
    }

    pub(crate) fn change_team(
        &mut self,
        change: TeamChange,
        now: Timestamp,
    ) -> Result<TeamEffects, Problem> {
        self.check_team_change(&change)?;
        let mut effects = TeamEffects::default();
        let (id, event) = match change {
            TeamChange::Create { ref name } => {
                let team = Team::new(
                    Roster::found(&self.identity, name.clone(), self.own_name().clone()),
                    true,
                );
                let id = team.id();
                self.authority_mut().teams.push(team);
                effects.news.push(format!("Created the team {name}. Now invite its members."));
                (id, "team_created")
            }
            TeamChange::SetRules { team, rules } => {
                self.team_mut(team).ok_or(Problem::UnknownTeam)?.rules = rules;
                (team, "team_rules_changed")
            }
            TeamChange::Grant { team, whose, seconds, count } => {
                let until = now + Duration::from_secs(seconds);
                effects.affected =
                    self.set_team_grant(team, Some(TeamGrant { whose, until, count }), now);
                (team, "team_granted")
            }
            TeamChange::Add { team, .. }
            | TeamChange::Remove { team, .. }
            | TeamChange::MakeAdmin { team, .. }
            | TeamChange::ShareRelay { team, .. } => {
                let roster =
                    self.roster_after(self.team(team).ok_or(Problem::UnknownTeam)?, &change)?;
                self.team_mut(team).ok_or(Problem::UnknownTeam)?.roster = roster;
                effects = TeamEffects { team: Some(team), is_urgent: true, ..effects };
                (team, "roster_signed")
            }
        };
        if let TeamChange::Add { key, .. } = change {
            self.approve_member(id, key, now);
        }
        let name = self.team(id).ok_or(Problem::UnknownTeam)?.name();
        self.record_change(
            AuditEvent::new(event).detail(id),
            format!("Changed the team {name}"),
            now,
        );
        self.follow_roster(id, &mut effects, now);
        Ok(effects)
    }

    /// Whether an invite for this team could be honoured.
    pub fn check_can_invite(&self, id: TeamId) -> Result<(), Problem> {
        let team = self.team(id).filter(|team| team.is_joined).ok_or(Problem::UnknownTeam)?;
        if !team.has_admin(self.own_key) {
            Err(not_an_admin(team))
        } else if team.roster.members().len() >= MAX_TEAM_MEMBERS {
            Err(full())
        } else {
            Ok(())
        }
    }

    /// The team's roster with the change signed into it. Nothing is stored.
    fn roster_after(&self, team: &Team, change: &TeamChange) -> Result<Roster, Problem> {
        let members = team.roster.members();
        let is_leaving = matches!(*change, TeamChange::Remove { key, .. } if key == self.own_key);
        if !is_leaving && !team.has_admin(self.own_key) {
            return Err(not_an_admin(team));
        }
        let others =
            || members.iter().filter(|(key, _)| **key != self.own_key).map(|(_, member)| member);
        let (change, name) = match *change {
            TeamChange::Remove { key, .. } | TeamChange::MakeAdmin { key, .. }
                if !members.contains_key(&key) =>
            {
                return Err(refusal("That computer is not in the team."));
            }
            TeamChange::Remove { .. }
                if is_leaving
                    && others().count() > 0
                    && team.has_admin(self.own_key)
                    && !others().any(|member| member.is_admin) =>
            {
                return Err(refusal(
                    "This computer is the only admin. Make another member an admin first.",
                ));
            }
            TeamChange::Add { key, .. } => (
                RosterChange::Add { key },
                Some(self.peer(key).ok_or(Problem::NotPaired)?.name.clone()),
            ),
            TeamChange::Remove { key, .. } => (RosterChange::Remove { key }, None),
            TeamChange::MakeAdmin { key, .. } => (RosterChange::MakeAdmin { key }, None),
            TeamChange::ShareRelay { is_shared, .. } => {
                let relay = self.relay().filter(|_| is_shared).map(|choice| choice.address.clone());
                if is_shared && relay.is_none() {
                    return Err(refusal(
                        "This computer uses no relay. Choose one in Settings first.",
                    ));
                }
                (RosterChange::SetRelay { relay }, None)
            }
            TeamChange::Create { .. } | TeamChange::SetRules { .. } | TeamChange::Grant { .. } => {
                return Ok(team.roster.clone());
            }
        };
        let mut roster = team.roster.clone();
        roster.sign(&self.identity, change, name).then_some(roster).ok_or_else(full)
    }
}

fn not_an_admin(team: &Team) -> Problem {
    refusal(&format!("Only an admin of the team {} can do that. Ask one of them.", team.name()))
}

fn full() -> Problem {
    refusal(&format!(
        "The team has {MAX_TEAM_MEMBERS} members, or its roster has had too many changes. Remove a \
         member, or create a new team."
    ))
}

fn refusal(cause: &str) -> Problem {
    Problem::BadTeam(cause.to_owned())
}
