//! What is set for a team is copied to each approved member, so that the rest of the checkpoint only
//! ever asks about one peer.

use std::collections::BTreeMap;

use drawbridge_model::limits::{MAX_GRANTS_PER_PEER, MAX_PROJECTS_PER_PEER};
use drawbridge_model::team::TeamId;
use drawbridge_model::{Problem, Project, ProjectAccess, PublicKey, Rules, Timestamp};
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Asker, Checkpoint, Grant};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamGrant {
    pub whose: Asker,
    pub until: Timestamp,
    /// For each member.
    pub count: u32,
}

impl Checkpoint {
    /// Ends the team's grant. This only restricts access, so it needs no touch. Returns the peers
    /// whose items must be checked again.
    pub fn revoke_team_grant(
        &mut self,
        id: TeamId,
        now: Timestamp,
    ) -> Result<Vec<PublicKey>, Problem> {
        self.team(id).and_then(|team| team.grant).ok_or(Problem::UnknownGrant)?;
        Ok(self.set_team_grant(id, None, now))
    }

    pub(super) fn set_team_grant(
        &mut self,
        id: TeamId,
        grant: Option<TeamGrant>,
        now: Timestamp,
    ) -> Vec<PublicKey> {
        let affected = self.end_grants("revoked", |grant| grant.team == Some(id));
        let Some(team) = self.team_mut(id) else { return affected };
        team.grant = grant;
        for key in team.approved.clone() {
            self.give_team_grant(id, key, now);
        }
        affected
    }

    /// Approves a member, and gives it the team's rules and grant. The caller has a touch for this.
    /// Rules that the person has chosen for the peer stay as an exception.
    pub(super) fn approve_member(&mut self, id: TeamId, key: PublicKey, now: Timestamp) {
        let Some(team) = self.team_mut(id) else { return };
        let team_rules = team.rules;
        team.passed_over.remove(&key);
        let is_new = team.approved.insert(key);
        let is_in_another =
            self.teams().iter().any(|team| team.id() != id && team.approved.contains(&key));
        if let Some(peer) = self.peer_mut(key) {
            peer.team_ties.invited_to.take_if(|team| *team == id);
            let chosen = peer.pending_rules().unwrap_or(peer.rules);
            peer.team_ties.follows_rules |=
                is_new && !is_in_another && [Rules::default(), team_rules].contains(&chosen);
        }
        if is_new {
            self.apply_team_rules(key);
            self.give_team_grant(id, key, now);
        }
    }

    /// The strictest rules of the teams in which the peer is approved.
    pub(crate) fn team_rules_for(&self, key: PublicKey) -> Option<Rules> {
        let teams = self.teams().iter().filter(|team| team.approved.contains(&key));
        teams.map(|team| team.rules).reduce(Rules::strictest)
    }

    /// Brings every peer's rules, grants and projects in line with its teams. Returns the peers
    /// that this has changed.
    pub(crate) fn apply_team_settings(&mut self, now: Timestamp) -> Vec<PublicKey> {
        let keys: Vec<_> = self.peers().iter().map(|peer| peer.key).collect();
        let mut changed: Vec<_> = keys
            .into_iter()
            .filter(|&key| self.apply_team_rules(key) | self.apply_team_projects(key, now))
            .collect();
        let approved: BTreeMap<_, _> =
            self.teams().iter().map(|team| (team.id(), team.approved.clone())).collect();
        let authority = self.authority_mut();
        for peer in &mut authority.peers {
            let before = peer.grants.len();
            let is_member =
                |team| approved.get(&team).is_some_and(|members| members.contains(&peer.key));
            peer.grants.retain(|grant| grant.team.is_none_or(is_member));
            changed.extend((peer.grants.len() < before).then_some(peer.key));
        }
        authority
            .projects
            .iter_mut()
            .for_each(|project| project.teams.retain(|team, _| approved.contains_key(team)));
        changed
    }

    fn apply_team_rules(&mut self, key: PublicKey) -> bool {
        let rules = self.team_rules_for(key).unwrap_or_default();
        let is_due =
            self.peer(key).is_some_and(|peer| peer.team_ties.follows_rules && peer.rules != rules);
        let Some(peer) = self.peer_mut(key).filter(|_| is_due) else { return false };
        peer.set_rules(rules);
        let event = AuditEvent::new("rules_changed").peer(&peer.name).detail(rules);
        self.log(event);
        true
    }

    /// Gives the peer its teams' projects, and returns whether anything changed. A project is left
    /// out if the peer already has one with the same name or folder.
    fn apply_team_projects(&mut self, key: PublicKey, now: Timestamp) -> bool {
        let teams = self.teams().iter().filter(|team| team.approved.contains(&key));
        let teams: Vec<_> = teams.map(|team| team.id()).collect();
        let is_own = |project: &&Project| {
            project.peers.get(&key).is_some_and(|&access| access != ProjectAccess::NotShared)
        };
        let mut shared: Vec<_> = self.projects().iter().filter(is_own).collect();
        let mut wanted = Vec::new();
        for project in self.projects() {
            let given = teams.iter().filter_map(|team| project.teams.get(team));
            let access = given.fold(ProjectAccess::NotShared, |all, &access| all.with(access));
            let clashes = shared
                .iter()
                .any(|other| other.name == project.name || other.folder == project.folder);
            let is_given = access != ProjectAccess::NotShared
                && !project.peers.contains_key(&key)
                && !clashes
                && shared.len() < MAX_PROJECTS_PER_PEER;
            shared.extend(is_given.then_some(project));
            wanted.push(is_given.then_some(access));
        }
        let mut has_changed = false;
        let mut is_narrowed = false;
        for (project, access) in self.authority_mut().projects.iter_mut().zip(wanted) {
            let could_read = project.is_readable_by(key);
            has_changed |= project.through_teams.remove(&key) != access;
            project.through_teams.extend(access.map(|access| (key, access)));
            is_narrowed |= could_read && !project.is_readable_by(key);
        }
        if let Some(peer) = self.peer_mut(key).filter(|_| is_narrowed) {
            peer.narrowed_at = Some(now);
        }
        has_changed
    }

    fn give_team_grant(&mut self, id: TeamId, key: PublicKey, now: Timestamp) {
        let Some(terms) =
            self.team(id).and_then(|team| team.grant).filter(|grant| now < grant.until)
        else {
            return;
        };
        let grant = Grant::for_member(id, terms, now);
        if let Some(peer) = self.peer_mut(key).filter(|peer| {
            grant.is_useful_under(peer.rules) && peer.grants.len() < MAX_GRANTS_PER_PEER
        }) {
            peer.grants.push(grant);
        }
    }
}
