//! The routes for the cards of the person's other computers. Each is passed on to that computer.

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use drawbridge_api::page::{FinishCeremony, OneItem};
use drawbridge_api::results::{Confirmation, Empty};
use drawbridge_checkpoint::other_computers::{CardCall, CardPart};
use drawbridge_checkpoint::passkey::TouchChallenge;
use drawbridge_exchange::other_computers;
use drawbridge_model::{PublicKey, RequestId};
use serde_json::Value;

use super::json::{ApiError, Body, Reply};
use crate::node::Node;

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/computers/{key}/cards/{id}/{part}", get(read))
        .route("/computers/{key}/revise/{id}", post(revise))
        .route("/computers/{key}/deny", post(deny))
        .route("/computers/{key}/touch/start", post(start_touch))
        .route("/computers/{key}/touch/finish", post(finish_touch))
        .route("/computers/{key}/stop-approving", post(stop_approving))
}

async fn read(
    State(node): State<Node>,
    Path((key, id, what)): Path<(PublicKey, RequestId, CardPart)>,
) -> Result<impl IntoResponse, ApiError> {
    let json = node.read_other_computer(key, CardCall::Read { id, what }).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json))
}

async fn revise(
    State(node): State<Node>,
    Path((key, id)): Path<(PublicKey, RequestId)>,
    Body(choices): Body<Value>,
) -> Reply<Empty> {
    node.read_other_computer(key, CardCall::Revise { id, choices }).await?;
    Ok(Json(Empty {}))
}

async fn deny(
    State(node): State<Node>,
    Path(key): Path<PublicKey>,
    Body(OneItem { id }): Body<OneItem>,
) -> Reply<Confirmation> {
    Ok(Json(node.decide_on_other_computer(key, CardCall::Deny { id }).await?))
}

async fn start_touch(
    State(node): State<Node>,
    Path(key): Path<PublicKey>,
    Body(action): Body<Value>,
) -> Reply<TouchChallenge> {
    Ok(Json(node.start_touch_on_other_computer(key, action.to_string()).await?))
}

async fn finish_touch(
    State(node): State<Node>,
    Path(key): Path<PublicKey>,
    Body(FinishCeremony { ceremony, credential, .. }): Body<FinishCeremony<Value>>,
) -> Reply<Confirmation> {
    let call = CardCall::FinishTouch { ceremony, credential };
    Ok(Json(node.decide_on_other_computer(key, call).await?))
}

async fn stop_approving(
    State(node): State<Node>,
    Path(key): Path<PublicKey>,
) -> Reply<Confirmation> {
    let message = node.transact(move |tx| other_computers::end(tx, key)).await?;
    Ok(Json(Confirmation { message }))
}
