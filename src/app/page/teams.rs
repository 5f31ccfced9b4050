//! The page's calls for invites and teams. None allows anything, so none needs a touch.

use axum::extract::{Path, State};
use axum::routing::post;
use axum::{Json, Router};
use drawbridge_api::commands::WithdrawInvite;
use drawbridge_api::page::{InviteStateReply, JoinWithCode};
use drawbridge_api::results::{Confirmation, Empty};
use drawbridge_exchange::pairing::{self, NewInvite};
use drawbridge_exchange::teams;
use drawbridge_model::team::TeamId;

use super::json::{Body, Reply};
use crate::node::Node;

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/invites", post(create_invite))
        .route("/invites/state", post(invite_state))
        .route("/invites/withdraw", post(withdraw_invite))
        .route("/teams/{id}/invites", post(invite_to_team))
        .route("/teams/{id}/introduce", post(introduce_again))
        .route("/teams/{id}/revoke-grant", post(revoke_grant))
}

async fn create_invite(State(node): State<Node>) -> Reply<NewInvite> {
    Ok(Json(node.create_invite(None).await?))
}

async fn invite_to_team(State(node): State<Node>, Path(team): Path<TeamId>) -> Reply<NewInvite> {
    Ok(Json(node.create_invite(Some(team)).await?))
}

async fn invite_state(
    State(node): State<Node>,
    Body(body): Body<JoinWithCode>,
) -> Reply<InviteStateReply> {
    let state = node.read(move |state| pairing::invite_state(state, &body.code)).await?;
    Ok(Json(InviteStateReply { state }))
}

async fn withdraw_invite(
    State(node): State<Node>,
    Body(body): Body<WithdrawInvite>,
) -> Reply<Confirmation> {
    let message = node.transact(move |tx| pairing::withdraw_invite(tx, body.id)).await?;
    Ok(Json(Confirmation { message }))
}

async fn introduce_again(State(node): State<Node>, Path(team): Path<TeamId>) -> Reply<Empty> {
    node.transact(move |tx| teams::introduce_again(tx, team)).await?;
    Ok(Json(Empty {}))
}

async fn revoke_grant(State(node): State<Node>, Path(team): Path<TeamId>) -> Reply<Confirmation> {
    let message = node.transact(move |tx| teams::revoke_grant(tx, team)).await?;
    Ok(Json(Confirmation { message }))
}
