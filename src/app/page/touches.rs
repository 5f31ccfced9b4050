//! The routes of the two passkey ceremonies. Each `start` gives a challenge for one of the `finish`es.

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json, Router};
use drawbridge_checkpoint::Action;
use drawbridge_checkpoint::passkey::{
    CeremonyId, PublicKeyCredential, RegisterPublicKeyCredential,
};
use drawbridge_exchange::Exchange;
use drawbridge_store::Passphrase;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::api::{Body, Reply};
use crate::node::{Node, Token};

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/passkey/start", post(start_enrolment))
        .route("/recovery/start", post(start_recovery))
        .route("/recovery/confirm", post(confirm_recovery_code))
        .route("/passkey/finish", post(finish_enrolment))
        .route("/touch/start", post(start_touch))
        .route("/passphrase/start", post(start_passphrase_change))
        .route("/update/start", post(start_update))
        .route("/touch/finish", post(finish_touch))
}

#[derive(Deserialize)]
struct Finish<Credential> {
    ceremony: CeremonyId,
    credential: Credential,
}

async fn start_enrolment(State(node): State<Node>) -> Reply<impl Serialize> {
    Ok(Json(node.run(Exchange::start_enrolment).await?))
}

#[derive(Deserialize)]
struct Recovery {
    passphrase: Zeroizing<String>,
    code: Zeroizing<String>,
}

async fn start_recovery(
    State(node): State<Node>,
    Body(body): Body<Recovery>,
) -> Reply<impl Serialize> {
    Ok(Json(node.start_recovery(Passphrase::new(&body.passphrase), body.code.parse()?).await?))
}

#[derive(Deserialize)]
struct StoredCode {
    code: Zeroizing<String>,
}

async fn confirm_recovery_code(State(node): State<Node>, Body(body): Body<StoredCode>) -> Reply {
    let code = body.code.parse()?;
    node.run(move |exchange| exchange.confirm_recovery_code(&code)).await?;
    Ok(Json(serde_json::json!({})))
}

async fn finish_enrolment(
    State(node): State<Node>,
    Extension(token): Extension<Token>,
    Body(body): Body<Finish<RegisterPublicKeyCredential>>,
) -> Reply<impl Serialize> {
    Ok(Json(node.finish_enrolment(token, body.ceremony, body.credential).await?))
}

#[derive(Deserialize)]
struct StartTouch {
    action: Action,
}

async fn start_touch(
    State(node): State<Node>,
    Body(body): Body<StartTouch>,
) -> Reply<impl Serialize> {
    Ok(Json(node.start_touch(body.action).await?))
}

#[derive(Deserialize)]
struct PassphraseChange {
    current: Zeroizing<String>,
    new: Zeroizing<String>,
}

async fn start_passphrase_change(
    State(node): State<Node>,
    Body(body): Body<PassphraseChange>,
) -> Reply<impl Serialize> {
    let (current, new) = (Passphrase::new(&body.current), Passphrase::new(&body.new));
    Ok(Json(node.start_passphrase_change(current, new).await?))
}

#[derive(Deserialize)]
struct Update {
    version: String,
}

async fn start_update(State(node): State<Node>, Body(body): Body<Update>) -> Reply<impl Serialize> {
    Ok(Json(node.start_update(&body.version).await?))
}

async fn finish_touch(
    State(node): State<Node>,
    Extension(token): Extension<Token>,
    Body(body): Body<Finish<PublicKeyCredential>>,
) -> Reply<impl Serialize> {
    Ok(Json(node.finish_touch(token, body.ceremony, body.credential).await?))
}
