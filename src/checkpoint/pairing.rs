//! The touch on a Join or a Pair card, and what it can set up besides: rules, projects and waking.

use drawbridge_model::limits::{MAX_PROJECTS, MAX_PROJECTS_PER_PEER};
use drawbridge_model::{
    Name, Problem, Project, ProjectAccess, ProjectId, PublicKey, Rule, Rules, Timestamp,
    WakeSettings,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::safety_number::PendingSetup;
use crate::teams::{TeamChange, TeamTies};
use crate::{Approved, Card, Checkpoint, Join, Peer, Subject};

/// What the person chose on a pairing card. The default sets up nothing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PairingSetup {
    /// Custom rules, which replace either preset.
    pub rules: Option<Rules>,
    /// These projects are saved as shared with nobody. `shares` says what the new peer gets.
    pub new_projects: Vec<Project>,
    pub shares: Vec<ProjectShare>,
    /// Waking stays as it is if this is left out.
    pub wake: Option<WakeSettings>,
}

/// A project that a computer gets once it is paired.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectShare {
    pub id: ProjectId,
    /// The project's folder, as the card showed it. A project that has another folder by then is
    /// not shared.
    pub folder: String,
    pub access: ProjectAccess,
}

impl ProjectShare {
    fn is_of(&self, project: &Project) -> bool {
        project.id == self.id && project.folder == self.folder
    }
}

impl Checkpoint {
    /// Pairs with an inviter that has agreed, if the person here touched Join for its key and has
    /// not paused since. Until the safety numbers match, no rule is looser than Ask me.
    pub fn complete_join(&mut self, key: PublicKey, now: Timestamp) -> bool {
        let Some(Join { name, rules, invite, shares, is_verified, .. }) =
            self.join_with(key).filter(|_| !self.is_paused()).cloned()
        else {
            return false;
        };
        let invited_to = invite.team.map(|team| team.id);
        let team_ties =
            TeamTies { is_through_team: invited_to.is_some(), invited_to, ..TeamTies::default() };
        let in_force = if is_verified { rules } else { rules.strictest(Rules::default()) };
        let pending = (!is_verified).then(|| PendingSetup {
            rules: (rules != in_force).then_some(rules),
            unlisted_projects: shares.iter().map(|share| share.id).collect(),
            new_team: None,
        });
        self.add_peer(Peer { team_ties, pending, ..Peer::new(key, name, in_force, now) });
        self.share_projects(key, &shares, now);
        true
    }

    pub(super) fn check_pairing(
        &self,
        card: &Card,
        name: &Name,
        safety_number_checked: bool,
        setup: &PairingSetup,
    ) -> Result<(), Problem> {
        let is_for_team = match &card.subject {
            Subject::Pair(_) | Subject::Join(_) if self.is_paused() => return Err(Problem::Paused),
            Subject::Pair(_) if !safety_number_checked => {
                return Err(Problem::SafetyNumberUnchecked);
            }
            Subject::Pair(_) => card.team.is_some(),
            Subject::Join(invite) => invite.team.is_some(),
            _ => return Err(Problem::CardChanged),
        };
        card.team.map_or(Ok(()), |team| self.check_can_invite(team))?;
        self.check_name(name, card.peer)?;
        match setup.rules {
            Some(rules) if rules.tasks == Rule::Automatic => Err(Problem::TasksCannotBeAutomatic),
            // The team's rules could replace the custom rules, and be looser than what the card
            // said.
            Some(_) if is_for_team => refuse("Set a teammate's own rules after pairing."),
            _ => self.check_shares(setup),
        }
    }

    /// Carries out an approved Join or Pair card. New projects and waking take effect at once, but
    /// a joiner shares nothing until it is paired.
    pub(super) fn pair(
        &mut self,
        card: Card,
        name: Name,
        preset: Rules,
        PairingSetup { rules, new_projects, shares, wake }: PairingSetup,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let Card { id, peer: key, subject, team, .. } = card;
        let rules = rules.unwrap_or(preset);
        for project in new_projects {
            let _ = self.replace_project(project.id, Some(project), now);
        }
        if wake.is_some() {
            self.set_wake(wake, now);
        }
        if let Subject::Join(invite) = subject {
            let join = Join { id, invite, name: name.clone(), rules, shares, is_verified: false };
            self.authority_mut().joins.push(join);
            return Ok(Approved::Join(id, name));
        }
        let team_ties = TeamTies { is_through_team: team.is_some(), ..TeamTies::default() };
        self.add_peer(Peer { team_ties, ..Peer::new(key, name, rules, now) });
        self.share_projects(key, &shares, now);
        let added = team.map(|team| self.change_team(TeamChange::Add { team, key }, now));
        Ok(Approved::Paired(key, added.transpose()?.unwrap_or_default()))
    }

    fn check_shares(&self, setup: &PairingSetup) -> Result<(), Problem> {
        let PairingSetup { new_projects, shares, .. } = setup;
        if self.projects().len() + new_projects.len() > MAX_PROJECTS {
            return refuse(&format!("You can have at most {MAX_PROJECTS} projects."));
        } else if shares.len() > MAX_PROJECTS_PER_PEER {
            return refuse(&format!("Share at most {MAX_PROJECTS_PER_PEER} projects."));
        }
        let mut known: Vec<_> = self.projects().iter().collect();
        for project in new_projects {
            let is_unshared = project.peers.is_empty() && project.teams.is_empty();
            if !is_unshared || known.iter().any(|other| other.id == project.id) {
                return refuse("A pairing cannot change what other computers get.");
            }
            self.check_project(project)?;
            known.push(project);
        }
        let mut shared = Vec::<&Project>::new();
        for share in shares {
            let Some(&project) = known.iter().find(|project| share.is_of(project)) else {
                return refuse("A project that you chose has changed. Look at the card again.");
            };
            let clashes =
                |other: &&Project| other.name == project.name || other.folder == project.folder;
            if shared.iter().any(clashes) {
                let name = &project.name;
                return refuse(&format!("Two projects have the name or the folder of {name}."));
            }
            shared.push(project);
        }
        Ok(())
    }

    /// Shares the chosen projects with a new peer. A joiner may have waited for days, so each
    /// project is checked as it is now.
    fn share_projects(&mut self, key: PublicKey, shares: &[ProjectShare], now: Timestamp) {
        for share in shares {
            let saved = self.projects().iter().find(|project| share.is_of(project));
            let Some(mut project) = saved.cloned() else { continue };
            project.peers.insert(key, share.access);
            if self.check_project(&project).is_ok() {
                let _ = self.replace_project(share.id, Some(project), now);
            }
        }
    }
}

fn refuse(cause: &str) -> Result<(), Problem> {
    Err(Problem::BadChoice(cause.to_owned()))
}
