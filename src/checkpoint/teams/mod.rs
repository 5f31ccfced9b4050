//! Teams. A roster only says who is in one. A member is paired, and gets the team's rules, grant and
//! projects, only once the person here has approved that member with a touch.

mod changes;
mod introductions;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

pub use changes::TeamChange;
use drawbridge_model::limits::{MAX_TEAMS, MAX_UNJOINED_TEAMS};
use drawbridge_model::team::{MemberLocation, Roster, TeamId};
use drawbridge_model::wire::Message;
use drawbridge_model::{Name, Problem, PublicKey, RelayAddress, RequestId, Rules, Timestamp};
use drawbridge_store::AuditEvent;
pub use introductions::{Introduction, Newcomer};
use serde::{Deserialize, Serialize};
pub use settings::TeamGrant;

use crate::clearance::Basis;
use crate::{Checkpoint, Cleared, Peer, RulesView, ToPeer};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Team {
    pub roster: Roster,
    /// False if an admin has listed this computer, and the person here has not agreed.
    pub is_joined: bool,
    rules: Rules,
    pub grant: Option<TeamGrant>,
    /// The members that the person has approved. Each is paired.
    pub approved: BTreeSet<PublicKey>,
    /// The members that are not introduced again, because their card was denied or expired, or they
    /// were unpaired. Each has the number of the roster entry that added it.
    passed_over: BTreeMap<PublicKey, u64>,
    /// The team's relay, once the person has been asked whether to use it.
    relay_offered: Option<RelayAddress>,
}

/// What a peer has to do with teams.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamTies {
    /// A team brought this pairing about, so it ends when the two share no team any more.
    pub is_through_team: bool,
    /// The peer's rules are those of its teams. If this is false, it has rules of its own.
    pub follows_rules: bool,
    /// The peer was introduced and has never linked, so its person may not have approved this
    /// computer yet.
    pub is_unconfirmed: bool,
    /// The person approved joining this team with that computer's invite.
    pub(crate) invited_to: Option<TeamId>,
}

/// The results of a change to a team, which tell the exchange what it still has to do.
#[derive(Default)]
#[must_use]
pub struct TeamEffects {
    /// The team whose roster has new entries, or has new members to be compared with.
    pub team: Option<TeamId>,
    /// The approved members must get the roster itself, and not only its digest.
    pub is_urgent: bool,
    pub paired: Vec<PublicKey>,
    pub unpaired: Vec<Peer>,
    /// The peers whose rules, grants or projects may have changed.
    pub affected: Vec<PublicKey>,
    /// The last roster for peers that no longer share the team with this computer.
    pub farewells: Vec<Cleared<ToPeer>>,
    /// What to tell the person.
    pub news: Vec<String>,
}

impl TeamTies {
    pub(crate) fn is_none(&self) -> bool {
        *self == Self::default()
    }
}

impl Team {
    fn new(roster: Roster, is_joined: bool) -> Self {
        Self {
            roster,
            is_joined,
            rules: Rules::default(),
            grant: None,
            approved: BTreeSet::new(),
            passed_over: BTreeMap::new(),
            relay_offered: None,
        }
    }

    pub fn id(&self) -> TeamId {
        self.roster.id
    }

    pub fn name(&self) -> &Name {
        self.roster.name().expect("a team is kept only with its first entry")
    }

    pub fn rules_view(&self) -> RulesView {
        RulesView::of(self.rules)
    }

    pub fn has_admin(&self, key: PublicKey) -> bool {
        self.roster.members().get(&key).is_some_and(|member| member.is_admin)
    }

    /// Withdraws the approval of a member that was unpaired. It is not introduced again unless the
    /// person asks for that.
    pub(crate) fn forget(&mut self, key: PublicKey) {
        if self.approved.remove(&key) {
            self.pass_over(key);
        }
    }

    fn pass_over(&mut self, key: PublicKey) {
        self.passed_over.extend(self.roster.members().get(&key).map(|member| (key, member.since)));
    }
}

impl Checkpoint {
    pub fn teams(&self) -> &[Team] {
        &self.authority().teams
    }

    pub fn team(&self, id: TeamId) -> Option<&Team> {
        self.teams().iter().find(|team| team.id() == id)
    }

    /// Finds a team by name among those that the person has joined.
    pub fn team_named(&self, typed: &str) -> Result<&Team, Problem> {
        let mut named =
            self.teams().iter().filter(|team| team.is_joined && team.name().matches(typed));
        match (named.next(), named.next()) {
            (Some(team), None) => Ok(team),
            (None, _) => Err(Problem::UnknownTeam),
            (Some(_), Some(_)) => Err(Problem::BadTeam(
                "Two teams have that name. Use the Computers page instead.".to_owned(),
            )),
        }
    }

    /// Takes in a roster from a paired peer. This needs no touch, because it can only raise a card or
    /// take something away.
    pub fn merge_roster(
        &mut self,
        from: PublicKey,
        roster: &Roster,
        now: Timestamp,
    ) -> TeamEffects {
        let id = roster.id;
        let known = self.team(id).map(|team| team.roster.clone());
        let mut merged = known.clone().unwrap_or_else(|| Roster::empty(id));
        if !merged.merge(roster) {
            return TeamEffects::default();
        }
        if let Some(team) = self.team_mut(id) {
            team.roster = merged;
        } else if self.accepts_new_team(from, &merged) {
            self.keep_new_team(Team::new(merged, false));
        } else {
            return TeamEffects::default();
        }
        let mut effects = TeamEffects { team: Some(id), ..TeamEffects::default() };
        let members = self.team(id).map(|team| team.roster.members()).unwrap_or_default();
        self.accept_invitation(id, from, now);
        effects.is_urgent =
            known.is_some_and(|known| known.members().keys().any(|key| !members.contains_key(key)));
        self.follow_roster(id, &mut effects, now);
        effects
    }

    /// Joins the team that the peer's invite named, and approves that peer. Returns whether it did.
    pub(crate) fn accept_invitation(&mut self, id: TeamId, key: PublicKey, now: Timestamp) -> bool {
        let (Some(team), Some(peer)) = (self.team(id), self.peer(key)) else { return false };
        let members = team.roster.members();
        let is_invited = peer.team_ties.invited_to == Some(id)
            && members.contains_key(&key)
            && members.contains_key(&self.own_key);
        // An unverified peer must not get the rules, grant and projects of a team that this
        // computer is already in. A newly joined team has none of those yet.
        if !is_invited || (team.is_joined && peer.is_unverified()) {
            return false;
        }
        self.team_mut(id).into_iter().for_each(|team| team.is_joined = true);
        if let Some(pending) = self.peer_mut(key).and_then(|peer| peer.pending.as_mut()) {
            pending.new_team = Some(id);
        }
        self.approve_member(id, key, now);
        true
    }

    /// Clears the team's roster for a peer. `None` unless the person has approved that member.
    pub fn roster_for(
        &self,
        id: TeamId,
        peer: PublicKey,
        locations: Vec<MemberLocation>,
        wants_reply: bool,
    ) -> Option<Cleared<ToPeer>> {
        let roster = self.team(id).filter(|team| team.approved.contains(&peer))?.roster.clone();
        let message = Message::Roster { id: RequestId::random(), roster, locations, wants_reply };
        Some(Cleared::new(ToPeer::new(peer, message), Basis::Touch))
    }

    /// Records that an introduced peer has linked, which shows that its person has approved this
    /// computer too.
    pub fn confirm_introduction(&mut self, key: PublicKey) {
        if self.peer(key).is_some_and(|peer| peer.team_ties.is_unconfirmed) {
            self.peer_mut(key).into_iter().for_each(|peer| peer.team_ties.is_unconfirmed = false);
        }
    }

    /// Returns the team's relay if the person has not been offered it yet, and marks it as offered.
    pub fn take_relay_to_offer(&mut self, id: TeamId) -> Option<RelayAddress> {
        let team = self.team(id).filter(|team| team.is_joined)?;
        let relay = team
            .roster
            .relay()
            .filter(|&relay| Some(relay) != team.relay_offered.as_ref())?
            .clone();
        self.team_mut(id)?.relay_offered = Some(relay.clone());
        Some(relay)
    }

    /// Drops every team. This follows a change of identity key, since no roster lists the new key.
    pub(crate) fn forget_teams(&mut self, now: Timestamp) {
        self.authority_mut().teams.clear();
        self.apply_team_settings(now);
        self.refresh_introductions(now);
    }

    /// Whether to store the roster of an unknown team. It must list this computer and come from an
    /// admin.
    fn accepts_new_team(&self, from: PublicKey, roster: &Roster) -> bool {
        let members = roster.members();
        roster.name().is_some()
            && members.contains_key(&self.own_key)
            && members.get(&from).is_some_and(|sender| sender.is_admin)
            && self.teams().iter().filter(|team| team.is_joined).count() < MAX_TEAMS
    }

    fn keep_new_team(&mut self, team: Team) {
        let teams = &mut self.authority_mut().teams;
        if teams.iter().filter(|team| !team.is_joined).count() >= MAX_UNJOINED_TEAMS
            && let Some(oldest) = teams.iter().position(|team| !team.is_joined)
        {
            teams.remove(oldest);
        }
        teams.push(team);
    }

    /// Ends the access of whoever is no longer a member, and brings the settings and cards up to date.
    pub(crate) fn follow_roster(&mut self, id: TeamId, effects: &mut TeamEffects, now: Timestamp) {
        let Some(team) = self.team(id) else { return };
        let (name, was_joined) = (team.name().clone(), team.is_joined);
        let members = team.roster.members();
        let is_member = members.contains_key(&self.own_key);
        let gone: Vec<_> = team
            .approved
            .iter()
            .copied()
            .filter(|key| !is_member || !members.contains_key(key))
            .collect();
        effects.farewells =
            gone.iter().filter_map(|&key| self.roster_for(id, key, Vec::new(), false)).collect();
        effects.affected.extend(&gone);
        let teams = &mut self.authority_mut().teams;
        teams.retain(|team| is_member || team.id() != id);
        for team in teams.iter_mut().filter(|team| team.id() == id) {
            team.approved.retain(|key| members.contains_key(key));
            team.passed_over.retain(|key, _| members.contains_key(key));
        }
        if !is_member && was_joined {
            self.record_change(
                AuditEvent::new("team_left").detail(id),
                format!("Left the team {name}"),
                now,
            );
            effects.news.push(format!("This computer is no longer in the team {name}."));
        }
        for key in gone {
            self.end_membership(key, &name, is_member, members.contains_key(&key), effects, now);
        }
        effects.affected.extend(self.apply_team_settings(now));
        self.refresh_introductions(now);
    }

    /// Handles a peer that no longer shares the team with this computer, and unpairs it if only the
    /// team connected them. If this computer is the one that has left, it leaves the unpairing to
    /// the confirmed members, because it may still have to send them the roster.
    fn end_membership(
        &mut self,
        key: PublicKey,
        team: &Name,
        is_still_member: bool,
        peer_is_still_member: bool,
        effects: &mut TeamEffects,
        now: Timestamp,
    ) {
        let Some(Peer { name, team_ties, .. }) = self.peer(key).cloned() else { return };
        let shares_another = self.teams().iter().any(|team| team.approved.contains(&key));
        if team_ties.is_through_team
            && !shares_another
            && (!peer_is_still_member || team_ties.is_unconfirmed)
        {
            effects.unpaired.extend(self.remove_peer(key, now));
            effects.news.extend(
                is_still_member
                    .then(|| format!("{name} is no longer in the team {team}, and is unpaired.")),
            );
        } else if is_still_member {
            effects.news.push(format!(
                "{name} is no longer in the team {team}, and has lost what that gave it. It is still paired, \
                 because that team is not all that connects you."
            ));
        }
    }

    fn team_mut(&mut self, id: TeamId) -> Option<&mut Team> {
        self.team(id)?;
        self.authority_mut().teams.iter_mut().find(|team| team.id() == id)
    }
}
