//! The one card for each team that lists the members who are new to this computer.

use drawbridge_model::team::TeamId;
use drawbridge_model::{Name, Problem, PublicKey, RequestId, Rules, Timestamp};
use drawbridge_store::AuditEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Team, TeamEffects, TeamTies};
use crate::{Card, Checkpoint, Peer, Subject};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Introduction {
    pub team: TeamId,
    /// Approving also joins the team, which this computer was not invited to with a code.
    pub joins: bool,
    pub newcomers: Vec<Newcomer>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Newcomer {
    pub key: PublicKey,
    /// The name that the member gets here, which no other computer has.
    pub name: Name,
    /// The admin who added the member. `None` if the member founded the team.
    pub vouched_for_by: Option<Name>,
    /// The member is paired already, and only gets what is set for the team.
    pub is_paired: bool,
}

impl Checkpoint {
    /// Denies the card of an introduction, or lets it expire. This does nothing for any other card.
    pub fn pass_over_introduction(&mut self, card: RequestId) {
        let Some(Subject::Introduction(introduction)) =
            self.card(card).map(|card| card.subject.clone())
        else {
            return;
        };
        self.cards.remove(card);
        let own_key = self.own_key;
        if let Some(team) = self.team_mut(introduction.team) {
            let keys = introduction.newcomers.iter().map(|newcomer| newcomer.key);
            keys.chain(introduction.joins.then_some(own_key)).for_each(|key| team.pass_over(key));
        }
    }

    /// Raises the card again, for every member that is not approved. It only asks, so it needs no touch.
    pub fn introduce_again(&mut self, id: TeamId, now: Timestamp) -> Result<(), Problem> {
        self.team_mut(id).ok_or(Problem::UnknownTeam)?.passed_over.clear();
        self.refresh_introductions(now);
        Ok(())
    }

    pub(crate) fn check_introduction(&self, introduction: &Introduction) -> Result<(), Problem> {
        if self.is_paused() {
            return Err(Problem::Paused);
        }
        let current = self.team(introduction.team).and_then(|team| self.introduction_for(team));
        (current.as_ref() == Some(introduction)).then_some(()).ok_or(Problem::CardChanged)
    }

    pub(crate) fn approve_introduction(
        &mut self,
        introduction: Introduction,
        now: Timestamp,
    ) -> Result<TeamEffects, Problem> {
        self.check_introduction(&introduction)?;
        let id = introduction.team;
        let team = self.team_mut(id).ok_or(Problem::UnknownTeam)?;
        team.is_joined = true;
        let name = team.name().clone();
        let mut effects = TeamEffects { team: Some(id), ..TeamEffects::default() };
        for Newcomer { key, name, is_paired, .. } in introduction.newcomers {
            if !is_paired {
                let team_ties =
                    TeamTies { is_through_team: true, is_unconfirmed: true, ..TeamTies::default() };
                self.add_peer(Peer { team_ties, ..Peer::new(key, name, Rules::default(), now) });
                effects.paired.push(key);
            }
            self.approve_member(id, key, now);
        }
        effects.news.push(match effects.paired.len() {
            0 => format!("Approved. They now get what is set for the team {name}."),
            _ => "Paired. Each new teammate comes online once its person has approved this computer too.".to_owned(),
        });
        self.record_change(
            AuditEvent::new("members_approved").detail(id),
            format!("Approved members of the team {name}"),
            now,
        );
        self.follow_roster(id, &mut effects, now);
        Ok(effects)
    }

    /// Gives each team the card that it needs now. A changed card has a new digest, so a touch for the
    /// earlier one approves nobody.
    pub fn refresh_introductions(&mut self, now: Timestamp) {
        let mut wanted: Vec<_> =
            self.teams().iter().filter_map(|team| self.introduction_for(team)).collect();
        let shown = self.cards().filter_map(|card| match &card.subject {
            Subject::Introduction(shown) => Some((card.id, (**shown).clone())),
            _ => None,
        });
        let mut ids = Vec::new();
        for (id, shown) in shown.collect::<Vec<_>>() {
            if wanted.contains(&shown) {
                wanted.retain(|introduction| *introduction != shown);
            } else {
                self.cards.remove(id);
                ids.push((shown.team, id));
            }
        }
        for introduction in wanted {
            let earlier = ids.iter().find(|(team, _)| *team == introduction.team);
            let id = earlier.map_or_else(RequestId::random, |&(_, id)| id);
            self.raise(Card::new(
                id,
                self.own_key,
                Subject::Introduction(introduction.into()),
                Vec::new(),
                now,
            ));
        }
    }

    fn introduction_for(&self, team: &Team) -> Option<Introduction> {
        let members = team.roster.members();
        let is_passed_over = |key| {
            members.get(key).is_none_or(|member| team.passed_over.get(key) == Some(&member.since))
        };
        if !team.is_joined && is_passed_over(&self.own_key) {
            return None;
        }
        let mut new: Vec<_> = members
            .iter()
            .filter(|(key, _)| {
                **key != self.own_key && !team.approved.contains(key) && !is_passed_over(key)
            })
            .collect();
        new.sort_by_key(|(_, member)| member.since);
        let mut newcomers = Vec::<Newcomer>::new();
        for (&key, member) in new {
            let peer = self.peer(key);
            let is_free = |name: &Name| {
                let mut taken = newcomers.iter().map(|other| &other.name).chain([self.own_name()]);
                self.check_name(name, key).is_ok()
                    && !taken.any(|taken| taken.matches(name.as_str()))
            };
            let name = peer
                .map(|peer| peer.name.clone())
                .or_else(|| member.name.and_numbered().find(is_free))?;
            // The name must be one that this card or an earlier touch has tied to that key.
            let on_this_card = newcomers.iter().find(|other| other.key == member.added_by);
            let voucher = on_this_card
                .map_or_else(|| self.name_of(member.added_by), |other| other.name.clone());
            let vouched_for_by = (member.added_by != key).then_some(voucher);
            newcomers.push(Newcomer { key, name, vouched_for_by, is_paired: peer.is_some() });
        }
        (!newcomers.is_empty()).then(|| Introduction {
            team: team.id(),
            joins: !team.is_joined,
            newcomers,
        })
    }
}
