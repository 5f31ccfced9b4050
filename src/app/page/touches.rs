//! The routes for enrolling a passkey and for a touch. Each `start` gives a challenge, which the
//! browser signs and sends to the matching `finish`.

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json, Router};
use drawbridge_api::page::{
    CeremonyReply, ChangePassphrase, ConfirmRecoveryCode, FinishCeremony, QuestionReply,
    SignInToken, StartQuestion, StartRecovery, StartReply, StartTouch, StartUpdate,
};
use drawbridge_api::results::Empty;
use drawbridge_checkpoint::passkey::{
    EnrolmentChallenge, PublicKeyCredential, RegisterPublicKeyCredential, TouchChallenge,
};
use drawbridge_exchange::account;
use drawbridge_exchange::requests::{question, typed_reply};
use drawbridge_store::Passphrase;

use super::json::{Body, Reply};
use crate::node::Node;

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/passkey/start", post(start_enrolment))
        .route("/recovery/start", post(start_recovery))
        .route("/recovery/confirm", post(confirm_recovery_code))
        .route("/passkey/finish", post(finish_enrolment))
        .route("/touch/start", post(start_touch))
        .route("/passphrase/start", post(start_passphrase_change))
        .route("/reply/start", post(start_reply))
        .route("/question/start", post(start_question))
        .route("/update/start", post(start_update))
        .route("/touch/finish", post(finish_touch))
}

async fn start_enrolment(State(node): State<Node>) -> Reply<EnrolmentChallenge> {
    Ok(Json(node.transact(account::start_enrolment).await?))
}

async fn start_recovery(
    State(node): State<Node>,
    Body(body): Body<StartRecovery>,
) -> Reply<EnrolmentChallenge> {
    Ok(Json(node.start_recovery(Passphrase::new(&body.passphrase), body.code.parse()?).await?))
}

async fn confirm_recovery_code(
    State(node): State<Node>,
    Body(body): Body<ConfirmRecoveryCode>,
) -> Reply<Empty> {
    let code = body.code.parse()?;
    node.transact(move |tx| account::confirm_recovery_code(tx, &code)).await?;
    Ok(Json(Empty {}))
}

async fn finish_enrolment(
    State(node): State<Node>,
    Extension(token): Extension<SignInToken>,
    Body(body): Body<FinishCeremony<RegisterPublicKeyCredential>>,
) -> Reply<CeremonyReply> {
    Ok(Json(node.finish_enrolment(token, body).await?))
}

async fn start_touch(
    State(node): State<Node>,
    Body(body): Body<StartTouch>,
) -> Reply<TouchChallenge> {
    Ok(Json(node.start_touch(body.action).await?))
}

async fn start_passphrase_change(
    State(node): State<Node>,
    Body(body): Body<ChangePassphrase>,
) -> Reply<TouchChallenge> {
    let current = Passphrase::new(&body.current);
    let new = Passphrase::new(&body.new);
    Ok(Json(node.start_passphrase_change(current, new).await?))
}

async fn start_reply(
    State(node): State<Node>,
    Body(body): Body<StartReply>,
) -> Reply<TouchChallenge> {
    let text = body.text.try_into()?;
    let action = node.read(move |state| typed_reply::action_for(state, body.id, text)).await?;
    Ok(Json(node.start_touch(action).await?))
}

async fn start_question(
    State(node): State<Node>,
    Body(body): Body<StartQuestion>,
) -> Reply<QuestionReply> {
    let text = body.text.try_into()?;
    let project = body.project.map(TryInto::try_into).transpose()?;
    let (id, action) =
        node.transact(move |tx| question::ask_typed(tx, &body.peer, text, project)).await?;
    let challenge = match action {
        Some(action) => Some(node.start_touch(action).await?),
        None => None,
    };
    Ok(Json(QuestionReply { id, challenge }))
}

async fn start_update(
    State(node): State<Node>,
    Body(body): Body<StartUpdate>,
) -> Reply<TouchChallenge> {
    Ok(Json(node.start_update(&body.version).await?))
}

async fn finish_touch(
    State(node): State<Node>,
    Extension(token): Extension<SignInToken>,
    Body(body): Body<FinishCeremony<PublicKeyCredential>>,
) -> Reply<CeremonyReply> {
    Ok(Json(node.finish_touch(token, body).await?))
}
