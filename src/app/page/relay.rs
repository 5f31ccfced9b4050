//! The routes of the Relay section in Settings. Changing the relay needs a touch on its card.

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use drawbridge_api::commands::UseRelay;
use drawbridge_api::results::Confirmation;
use drawbridge_exchange::relay_change;

use super::json::{Body, Reply};
use crate::node::Node;

pub fn routes() -> Router<Node> {
    Router::new().route("/relay/propose", post(propose)).route("/relay/test", post(test))
}

async fn propose(State(node): State<Node>, Body(body): Body<UseRelay>) -> Reply<Confirmation> {
    node.transact(|tx| relay_change::propose(tx, body.choice)).await?;
    Ok(Json(Confirmation { message: "Nothing changes until you approve this card.".to_owned() }))
}

/// Only the relay in use is tested, because contacting any other needs a touch.
async fn test(State(node): State<Node>) -> Reply<Confirmation> {
    Ok(Json(Confirmation { message: node.test_relay().await }))
}
