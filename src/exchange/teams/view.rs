//! What the person and an agent see of teams.

use drawbridge_checkpoint::teams::{Introduction, Team, TeamChange, TeamGrant};
use drawbridge_checkpoint::{Card, RulesView, Subject};
use drawbridge_model::team::TeamId;
use drawbridge_model::{Invite, Name, ProjectAccess, PublicKey, RelayAddress};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::State;

/// A team as an agent sees it. The summary has only names that the person has confirmed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TeamSummary {
    pub id: TeamId,
    pub name: Name,
    /// This computer first, and then the approved members.
    pub members: Vec<Name>,
    pub admins: Vec<Name>,
}

#[derive(Serialize, JsonSchema)]
pub struct TeamView {
    id: TeamId,
    name: Name,
    is_joined: bool,
    is_admin: bool,
    members: Vec<MemberView>,
    #[schemars(with = "Option<String>")]
    relay: Option<RelayAddress>,
    #[serde(flatten)]
    settings: TeamSettings,
}

#[derive(Serialize, JsonSchema)]
struct MemberView {
    key: PublicKey,
    name: Name,
    is_admin: bool,
    status: MemberStatus,
    /// The member's rules differ from the team's, by the person's choice.
    has_own_rules: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MemberStatus {
    ThisComputer,
    Paired,
    /// The person here has approved the member, but it has never linked.
    Unconfirmed,
    NotApproved,
}

/// What an approved member gets.
#[derive(Clone, Serialize, JsonSchema)]
struct TeamSettings {
    rules: RulesView,
    grant: Option<TeamGrant>,
    projects: Vec<TeamProject>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct TeamProject {
    name: String,
    access: ProjectAccess,
}

/// The details of a card that is about a team, or that pairs a computer through one.
#[derive(Clone, Serialize, JsonSchema)]
pub struct TeamCardView {
    name: Name,
    /// What approving gives to the computers on the card.
    settings: Option<TeamSettings>,
    introduction: Option<Introduction>,
    /// The member that a proposed change removes. If there is none, the proposed change creates the
    /// team.
    removes: Option<Name>,
}

pub fn summaries(state: &State) -> Vec<TeamSummary> {
    let joined = state.checkpoint.teams().iter().filter(|team| team.is_joined);
    let summaries = joined.map(|team| {
        let members = team.roster.members();
        let keys = || [state.own_key].into_iter().chain(team.approved.iter().copied());
        let admins = keys().filter(|key| members.get(key).is_some_and(|member| member.is_admin));
        TeamSummary {
            id: team.id(),
            name: team.name().clone(),
            members: keys().map(|key| state.checkpoint.name_of(key)).collect(),
            admins: admins.map(|key| state.checkpoint.name_of(key)).collect(),
        }
    });
    summaries.collect()
}

pub(crate) fn views(state: &State) -> Vec<TeamView> {
    state.checkpoint.teams().iter().map(|team| TeamView::of(state, team)).collect()
}

pub(crate) fn card_view(state: &State, card: &Card) -> Option<TeamCardView> {
    let named = |name: &Name| TeamCardView {
        name: name.clone(),
        settings: None,
        introduction: None,
        removes: None,
    };
    let with_settings = |id| {
        let team = state.checkpoint.team(id)?;
        Some(TeamCardView { settings: Some(TeamSettings::of(state, team)), ..named(team.name()) })
    };
    match &card.subject {
        Subject::Join(Invite { team, .. }) => Some(named(&team.as_ref()?.name)),
        Subject::Pair(_) => with_settings(card.team?),
        Subject::Introduction(introduction) => Some(TeamCardView {
            introduction: Some((**introduction).clone()),
            ..with_settings(introduction.team)?
        }),
        Subject::TeamChange(TeamChange::Create { name }) => Some(named(name)),
        &Subject::TeamChange(TeamChange::Remove { team, key }) => {
            let removes = Some(state.checkpoint.name_of(key));
            Some(TeamCardView { removes, ..named(state.checkpoint.team(team)?.name()) })
        }
        _ => None,
    }
}

impl TeamView {
    fn of(state: &State, team: &Team) -> Self {
        let members = team.roster.members().into_iter().map(|(key, member)| {
            let peer = state.checkpoint.peer(key);
            let approved = peer.filter(|_| team.approved.contains(&key));
            let status = match approved {
                _ if key == state.own_key => MemberStatus::ThisComputer,
                Some(peer) if peer.team_ties.is_unconfirmed => MemberStatus::Unconfirmed,
                Some(_) => MemberStatus::Paired,
                None => MemberStatus::NotApproved,
            };
            let is_confirmed = peer.is_some() || key == state.own_key;
            MemberView {
                key,
                name: if is_confirmed { state.checkpoint.name_of(key) } else { member.name },
                is_admin: member.is_admin,
                status,
                has_own_rules: approved.is_some_and(|peer| !peer.team_ties.follows_rules),
            }
        });
        let mut members: Vec<_> = members.collect();
        members.sort_by(|one, other| one.name.cmp(&other.name));
        Self {
            id: team.id(),
            name: team.name().clone(),
            is_joined: team.is_joined,
            is_admin: team.has_admin(state.own_key),
            members,
            relay: team.roster.relay().cloned(),
            settings: TeamSettings::of(state, team),
        }
    }
}

impl TeamSettings {
    fn of(state: &State, team: &Team) -> Self {
        let projects = state.projects().iter().filter_map(|project| {
            let access = *project
                .teams
                .get(&team.id())
                .filter(|&&access| access != ProjectAccess::NotShared)?;
            Some(TeamProject { name: project.name.clone(), access })
        });
        Self {
            rules: team.rules_view(),
            grant: team.grant.filter(|grant| state.now < grant.until),
            projects: projects.collect(),
        }
    }
}
