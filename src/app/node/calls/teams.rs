//! What the person's own agent can do about teams and invites. A change to a team only raises a
//! card.

use drawbridge_api::commands::{CreateTeam, RemoveMember, WithdrawInvite};
use drawbridge_api::results::{Confirmation, InviteList, InviteResult, ProposedChange};
use drawbridge_api::tools::CreateInvite;
use drawbridge_exchange::{pairing, teams};
use drawbridge_model::Problem;

use super::Agent;

impl Agent {
    pub(super) async fn create_invite(&self, call: CreateInvite) -> Result<InviteResult, Problem> {
        let name = call.team.filter(|name| !name.trim().is_empty());
        let team =
            self.node.read(|state| name.map(|name| teams::id_of(state, &name)).transpose()).await?;
        Ok(self.node.create_invite(team).await?.into())
    }

    pub(super) async fn list_invites(&self) -> Result<InviteList, Problem> {
        self.node.read(|state| Ok(InviteList { invites: pairing::open_invites(state) })).await
    }

    pub(super) async fn withdraw_invite(
        &self,
        call: WithdrawInvite,
    ) -> Result<Confirmation, Problem> {
        let message = self.node.transact(move |tx| pairing::withdraw_invite(tx, call.id)).await?;
        Ok(Confirmation { message })
    }

    pub(super) async fn create_team(&self, call: CreateTeam) -> Result<ProposedChange, Problem> {
        let id = self.node.transact(|tx| teams::propose_creating(tx, call.name)).await?;
        Ok(ProposedChange::new(id, self.approval_page()))
    }

    pub(super) async fn remove_member(
        &self,
        call: RemoveMember,
    ) -> Result<ProposedChange, Problem> {
        let id = self
            .node
            .transact(move |tx| teams::propose_removing(tx, &call.team, &call.member))
            .await?;
        Ok(ProposedChange::new(id, self.approval_page()))
    }
}
