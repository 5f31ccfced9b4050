//! The routes that need no token: signing in with the passphrase or a passkey, and the lock's state.

use axum::extract::{DefaultBodyLimit, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use drawbridge_api::page::{FinishCeremony, SignIn, SignInQuery, SignInReply, SignInToken};
use drawbridge_checkpoint::passkey::{PublicKeyCredential, SignInChallenge};
use drawbridge_model::Problem;
use drawbridge_store::Passphrase;

use super::json::{ApiError, Body, MAX_BODY_BYTES, Reply};
use crate::node::{Node, UnlockHandle};

type Signed = Body<FinishCeremony<PublicKeyCredential>>;
type Browser = Query<SignInQuery>;

pub fn routes() -> Router<Node> {
    let with_passphrase = async |State(node): State<Node>, Body(body): Body<SignIn>| {
        reply(node.sign_in(Passphrase::new(&body.passphrase)).await)
    };
    let start =
        async |State(node): State<Node>, Query(browser): Browser| -> Reply<SignInChallenge> {
            Ok(Json(node.passkey_sign_in().start(false, browser).await?))
        };
    let finish = async |State(node): State<Node>, Body(signed): Signed| {
        reply(node.sign_in_with_passkey(signed).await)
    };
    let lock = async |State(node): State<Node>, Query(browser): Browser| {
        Json(node.passkey_sign_in().lock_state(false, browser).await)
    };
    Router::new()
        .route("/sign-in", post(with_passphrase))
        .route("/sign-in/start", post(start))
        .route("/sign-in/finish", post(finish))
        .route("/lock", get(lock))
}

/// The routes of a locked node, where signing in unlocks it. No sign-in from before the restart
/// counts.
pub fn locked_routes(handle: UnlockHandle) -> Router {
    let with_passphrase = async |State(handle): State<UnlockHandle>, Body(body): Body<SignIn>| {
        reply(handle.unlock(Passphrase::new(&body.passphrase)).await)
    };
    let start = async |State(handle): State<UnlockHandle>,
                       Query(browser): Browser|
           -> Reply<SignInChallenge> {
        Ok(Json(handle.passkeys.start(true, browser).await?))
    };
    let finish = async |State(handle): State<UnlockHandle>, Body(signed): Signed| {
        reply(handle.unlock_with_passkey(signed).await)
    };
    let lock = async |State(handle): State<UnlockHandle>, Query(browser): Browser| {
        Json(handle.passkeys.lock_state(true, browser).await)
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
