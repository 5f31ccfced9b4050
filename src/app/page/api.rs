//! The page's API. A sign-in lets it look and deny; all else that matters takes a touch.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use drawbridge_checkpoint::GrantId;
use drawbridge_exchange::{Exchange, HistoryFilter, PageState};
use drawbridge_files::FolderChoices;
use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Problem, ProblemReport, RequestId};
use drawbridge_store::Passphrase;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::node::{Node, Token, UnlockHandle, UpdateStatus};

const MAX_BODY_BYTES: usize = 64 * 1024;

pub(super) type Reply<T = Value> = Result<Json<T>, ApiError>;

pub fn routes(node: Node) -> Router {
    Router::new()
        .route("/sign-out", post(sign_out))
        .route("/state", get(state))
        .route("/cards/{id}", get(card))
        .merge(super::touches::routes())
        .route("/deny", post(deny))
        .route("/pause", post(pause))
        .route("/grants/revoke", post(revoke_grant))
        .route("/brain", get(brain))
        .route("/brain/unshare", post(unshare))
        .route("/brain/delete", post(delete))
        .route("/audit", post(check_audit))
        .route("/update/check", post(check_for_update))
        .route("/files/revise", post(revise))
        .route("/files/pick", post(pick))
        .route("/files/search", post(search))
        .route("/wake", get(clients))
        .route("/patch/send", post(send_patch))
        .route("/patch/include", post(include_in_patch))
        .route("/patch/{id}", get(diff))
        .route("/invites", post(create_invite))
        .route("/join", post(join))
        .route("/history", get(history))
        .route("/history/{id}", get(history_detail))
        .route("/guard", get(timelines))
        .route("/guard/{id}", get(timeline))
        .route_layer(from_fn_with_state(node.clone(), require_sign_in))
        .route("/sign-in", post(sign_in))
        .route("/lock", get(async || Json(json!({ "locked": false }))))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(node)
}

/// Signing in unlocks the node, and no earlier sign-in counts.
pub fn locked_routes(keyhole: UnlockHandle) -> Router {
    let unlock = async move |Body(body): Body<SignIn>| -> Reply {
        Ok(Json(json!({ "token": keyhole.unlock(Passphrase::new(&body.passphrase)).await? })))
    };
    Router::new()
        .route("/sign-in", post(unlock))
        .route("/lock", get(async || Json(json!({ "locked": true }))))
        .fallback(async || ApiError(Problem::SignedOut))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// The token travels in a header, because a cookie would reach every other localhost port.
async fn require_sign_in(
    State(node): State<Node>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let authorization = request.headers().get(header::AUTHORIZATION);
    let token =
        authorization.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")?.parse().ok());
    let token: Token = token.filter(|token| node.is_signed_in(token)).ok_or(Problem::SignedOut)?;
    request.extensions_mut().insert(token);
    Ok(next.run(request).await)
}

#[derive(Deserialize)]
struct SignIn {
    passphrase: Zeroizing<String>,
}

async fn sign_in(State(node): State<Node>, Body(body): Body<SignIn>) -> Reply {
    Ok(Json(json!({ "token": node.sign_in(Passphrase::new(&body.passphrase)).await? })))
}

async fn sign_out(State(node): State<Node>, Extension(token): Extension<Token>) -> Reply {
    node.sign_out(&token);
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
struct Poll {
    after: Option<u64>,
    #[serde(default)]
    brief: bool,
}

#[derive(Serialize)]
struct Versioned {
    version: u64,
    update: UpdateStatus,
    #[serde(flatten)]
    state: PageState,
}

async fn state(
    State(node): State<Node>,
    Extension(token): Extension<Token>,
    Query(poll): Query<Poll>,
) -> Reply<Versioned> {
    let version = node.version_after(poll.after, MAX_WAIT).await;
    if !node.is_signed_in(&token) {
        return Err(Problem::SignedOut.into());
    }
    let view = if poll.brief { Exchange::brief_page_state } else { Exchange::page_state };
    let state = node.run(move |exchange| Ok(view(exchange))).await?;
    Ok(Json(Versioned { version, update: node.update_status(), state }))
}

async fn card(State(node): State<Node>, Path(id): Path<RequestId>) -> Reply {
    let card = node.run(move |exchange| Ok(exchange.whole_card(id))).await?;
    Ok(Json(json!({ "card": card })))
}

#[derive(Deserialize)]
struct One<Id = RequestId> {
    id: Id,
}

async fn deny(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    Ok(message(node.run(move |exchange| exchange.deny(body.id)).await?))
}

async fn pause(State(node): State<Node>) -> Reply {
    Ok(message(node.run(Exchange::pause).await?))
}

async fn revoke_grant(State(node): State<Node>, Body(body): Body<One<GrantId>>) -> Reply {
    Ok(message(node.run(move |exchange| exchange.revoke_grant(body.id)).await?))
}

#[derive(Deserialize)]
struct Words {
    #[serde(default)]
    q: String,
}

async fn brain(
    State(node): State<Node>,
    Query(paging): Query<Paging>,
    Query(words): Query<Words>,
) -> Reply<impl Serialize> {
    Ok(Json(node.run(move |exchange| exchange.brain_page(&words.q, paging.offset)).await?))
}

async fn unshare(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    Ok(message(node.run(move |exchange| exchange.unshare_decision(body.id)).await?))
}

async fn delete(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    Ok(message(node.run(move |exchange| exchange.delete_decision(body.id)).await?))
}

async fn check_audit(State(node): State<Node>) -> Reply<impl Serialize> {
    Ok(Json(node.check_audit().await?))
}

/// The state brings the result.
async fn check_for_update(State(node): State<Node>) -> Reply {
    tokio::spawn(async move { node.check_for_update().await });
    Ok(Json(json!({})))
}

fn message(message: String) -> Json<Value> {
    Json(json!({ "message": message }))
}

#[derive(Deserialize)]
struct Revise {
    id: RequestId,
    #[serde(flatten)]
    choices: FolderChoices,
}

async fn revise(State(node): State<Node>, Body(body): Body<Revise>) -> Reply {
    node.run(move |exchange| exchange.revise(body.id, body.choices)).await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
struct Pick {
    id: RequestId,
    path: String,
}

async fn pick(State(node): State<Node>, Body(body): Body<Pick>) -> Reply {
    node.pick(body.id, body.path).await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
struct Search {
    id: RequestId,
    pattern: String,
}

async fn search(State(node): State<Node>, Body(body): Body<Search>) -> Reply<impl Serialize> {
    Ok(Json(node.search(body.id, body.pattern).await?))
}

async fn clients(State(node): State<Node>) -> Reply<impl Serialize> {
    Ok(Json(node.clients().await?))
}

async fn diff(State(node): State<Node>, Path(task): Path<RequestId>) -> Reply {
    let (diff, review) = node.diff(task).await?;
    Ok(Json(json!({ "diff": diff, "review": review })))
}

#[derive(Deserialize)]
struct Include {
    id: RequestId,
    path: String,
}

async fn include_in_patch(State(node): State<Node>, Body(body): Body<Include>) -> Reply {
    node.include_in_patch(body.id, body.path).await?;
    Ok(Json(json!({})))
}

async fn send_patch(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    node.send_patch(body.id).await?;
    Ok(Json(json!({})))
}

async fn create_invite(State(node): State<Node>) -> Reply<impl Serialize> {
    Ok(Json(node.create_invite().await?))
}

#[derive(Deserialize)]
struct Join {
    code: String,
}

async fn join(State(node): State<Node>, Body(body): Body<Join>) -> Reply {
    let (id, _) = node.run(move |exchange| exchange.join(&body.code)).await?;
    Ok(Json(json!({ "id": id })))
}

#[derive(Deserialize)]
struct Paging {
    #[serde(default)]
    offset: usize,
}

async fn history(
    State(node): State<Node>,
    Query(paging): Query<Paging>,
    Query(filter): Query<HistoryFilter>,
) -> Reply<impl Serialize> {
    Ok(Json(node.history(paging.offset, filter).await?))
}

async fn history_detail(
    State(node): State<Node>,
    Path(id): Path<RequestId>,
) -> Reply<impl Serialize> {
    Ok(Json(node.run(move |exchange| exchange.history_detail(id)).await?))
}

async fn timelines(State(node): State<Node>, Query(paging): Query<Paging>) -> Reply {
    let (items, next_offset) = node.timelines(paging.offset).await?;
    Ok(Json(json!({ "items": items, "next_offset": next_offset })))
}

async fn timeline(
    State(node): State<Node>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Reply {
    let (entries, next_offset) = node.timeline(id, paging.offset).await?;
    Ok(Json(json!({ "entries": entries, "next_offset": next_offset })))
}

/// A JSON body whose faults are reported like any other problem.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state).await.map_err(|_| {
            Problem::BadArguments("That is over 64 KiB. Paste less, and try again.".to_owned())
        })?;
        let parsed = serde_json::from_slice::<Value>(&bytes).and_then(serde_json::from_value);
        parsed.map(Self).map_err(|error| Problem::BadArguments(error.to_string()).into())
    }
}

/// A problem, as an HTTP response.
pub(super) struct ApiError(Problem);

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Problem::SignedOut => StatusCode::UNAUTHORIZED,
            Problem::WrongPassphrase
            | Problem::PasskeyExists
            | Problem::WrongRecoveryCode
            | Problem::TouchSpent
            | Problem::TouchRejected => StatusCode::FORBIDDEN,
            Problem::LockedOut(_) => StatusCode::TOO_MANY_REQUESTS,
            Problem::UnknownRequest => StatusCode::NOT_FOUND,
            Problem::Storage(_) | Problem::Stopped => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "error": ProblemReport::from(self.0) }))).into_response()
    }
}
