//! The routes that need no token: signing in with the passphrase or a passkey, and the lock's state.

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use drawbridge_api::page::{FinishCeremony, LockReply, SignIn, SignInReply, SignInToken};
use drawbridge_checkpoint::passkey::{PublicKeyCredential, SignInChallenge};
use drawbridge_model::Problem;
use drawbridge_store::Passphrase;

use super::json::{ApiError, Body, MAX_BODY_BYTES, Reply};
use crate::node::{Node, UnlockHandle};

type Signed = Body<FinishCeremony<PublicKeyCredential>>;

pub fn routes() -> Router<Node> {
    let with_passphrase = async |State(node): State<Node>, Body(body): Body<SignIn>| {
        reply(node.sign_in(Passphrase::new(&body.passphrase)).await)
    };
    let start = async |State(node): State<Node>| -> Reply<SignInChallenge> {
        Ok(Json(node.passkey_sign_in().start().await?))
    };
    let finish = async |State(node): State<Node>, Body(signed): Signed| {
        reply(node.sign_in_with_passkey(signed).await)
    };
    let lock = async |State(node): State<Node>| {
        Json(LockReply { locked: false, takes_passkey: node.passkey_sign_in().is_possible().await })
    };
    Router::new()
        .route("/sign-in", post(with_passphrase))
        .route("/sign-in/start", post(start))
        .route("/sign-in/finish", post(finish))
        .route("/lock", get(lock))
}

/// Signing in unlocks the node. No sign-in from before the restart counts.
pub fn locked_routes(handle: UnlockHandle) -> Router {
    let with_passphrase = async |State(handle): State<UnlockHandle>, Body(body): Body<SignIn>| {
        reply(handle.unlock(Passphrase::new(&body.passphrase)).await)
    };
    let start = async |State(handle): State<UnlockHandle>| -> Reply<SignInChallenge> {
        Ok(Json(handle.passkeys.start().await?))
    };
    let finish = async |State(handle): State<UnlockHandle>, Body(signed): Signed| {
        reply(handle.unlock_with_passkey(signed).await)
    };
    let lock = async |State(handle): State<UnlockHandle>| {
        Json(LockReply { locked: true, takes_passkey: handle.passkeys.is_possible().await })
    };
    Router::new()
        .route("/sign-in", post(with_passphrase))
        .route("/sign-in/start", post(start))
        .route("/sign-in/finish", post(finish))
        .route("/lock", get(lock))
        .fallback(async || ApiError::from(Problem::SignedOut))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(handle)
}

fn reply(token: Result<SignInToken, Problem>) -> Reply<SignInReply> {
    Ok(Json(SignInReply { token: token? }))
}
