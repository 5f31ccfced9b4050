//! A joiner approves the Join card before the safety numbers can be compared, so the inviter may be
//! an attacker who replaced the invite. Anything that would be sent to the inviter without a card
//! therefore waits until the person confirms that the numbers match.

use drawbridge_model::team::TeamId;
use drawbridge_model::{Problem, ProjectId, PublicKey, Rules, Timestamp};
use serde::{Deserialize, Serialize};

use crate::teams::TeamEffects;
use crate::{Checkpoint, Peer};

/// The choices on the approved Join card that take effect only once the safety numbers match.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PendingSetup {
    /// The chosen rules, if any is Automatic and the person has not saved others since.
    pub rules: Option<Rules>,
    /// Shared projects whose names and descriptions the peer is not sent yet.
    pub unlisted_projects: Vec<ProjectId>,
    /// A team that this computer joined only through that invite.
    pub new_team: Option<TeamId>,
}

impl Peer {
    /// Whether this computer joined the peer, and its person has yet to compare the safety number.
    pub fn is_unverified(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether confirming the safety number would make a rule Automatic.
    pub fn has_pending_rules(&self) -> bool {
        self.pending_rules().is_some()
    }

    pub(crate) fn pending_rules(&self) -> Option<Rules> {
        self.pending.as_ref()?.rules
    }

    /// Sets the rules, and drops the grants that they make useless. Also drops any pending rules
    /// from the Join card, so that confirming the safety number later does not overwrite these.
    pub(crate) fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        self.grants.retain(|grant| grant.is_useful_under(rules));
        if let Some(pending) = &mut self.pending {
            pending.rules = None;
        }
    }

    /// Whether the peer may be sent this project's name and description yet.
    pub(crate) fn is_told_of(&self, project: ProjectId) -> bool {
        self.pending.as_ref().is_none_or(|pending| !pending.unlisted_projects.contains(&project))
    }
}

impl Checkpoint {
    /// Records that the safety numbers match, and applies the choices that waited for that. This
    /// works before or after the inviter agrees. It needs no touch, because it allows only what the
    /// Join touch authorised.
    pub fn confirm_safety_number(
        &mut self,
        key: PublicKey,
        now: Timestamp,
    ) -> Result<TeamEffects, Problem> {
        let joins = &mut self.authority_mut().joins;
        if let Some(join) = joins.iter_mut().find(|join| join.invite.key == key) {
            join.is_verified = true;
            return Ok(TeamEffects::default());
        }
        let peer = self.peer_mut(key).ok_or(Problem::CardChanged)?;
        let Some(pending) = peer.pending.take() else { return Ok(TeamEffects::default()) };
        let invited_to = peer.team_ties.invited_to;
        if let Some(rules) = pending.rules {
            peer.set_rules(rules);
            self.record_rules(key, now);
        }
        let mut effects = TeamEffects { affected: vec![key], ..TeamEffects::default() };
        if let Some(team) = invited_to
            && self.accept_invitation(team, key, now)
        {
            effects.team = Some(team);
            self.follow_roster(team, &mut effects, now);
        }
        Ok(effects)
    }

    /// Unpairs an inviter whose safety number differs, and forgets any team that was joined only
    /// through its invite. This only restricts access, so it needs no touch.
    pub fn reject_inviter(
        &mut self,
        key: PublicKey,
        now: Timestamp,
    ) -> Result<TeamEffects, Problem> {
        let pending = self.peer(key).and_then(|peer| peer.pending.as_ref());
        let new_team = pending.ok_or(Problem::CardChanged)?.new_team;
        let unpaired = self.remove_peer(key, now).into_iter().collect();
        self.authority_mut().teams.retain(|team| Some(team.id()) != new_team);
        let affected = self.apply_team_settings(now);
        Ok(TeamEffects { unpaired, affected, ..TeamEffects::default() })
    }
}
