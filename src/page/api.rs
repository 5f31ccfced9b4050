//! The page's API. A sign-in lets it look and deny; all else that matters takes a touch.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::checkpoint::Action;
use crate::exchange::{Exchange, PageState};
use crate::files::Choices;
use crate::model::limits::MAX_WAIT;
use crate::model::{Problem, ProblemReport, RequestId};
use crate::node::{Node, Token};
use crate::passkey::{CeremonyId, PublicKeyCredential, RegisterPublicKeyCredential};
use crate::vault::Passphrase;

const MAX_BODY_BYTES: usize = 64 * 1024;

type Reply<T = Value> = Result<Json<T>, Problem>;

pub fn routes(node: Node) -> Router {
    Router::new()
        .route("/sign-out", post(sign_out))
        .route("/state", get(state))
        .route("/passkey/start", post(start_enrolment))
        .route("/passkey/finish", post(finish_enrolment))
        .route("/touch/start", post(start_touch))
        .route("/touch/finish", post(finish_touch))
        .route("/deny", post(deny))
        .route("/files/revise", post(revise))
        .route("/files/pick", post(pick))
        .route("/files/search", post(search))
        .route("/wake", get(clients))
        .route("/patch/send", post(send_patch))
        .route("/patch/{id}", get(diff))
        .route("/invites", post(create_invite))
        .route("/join", post(join))
        .route("/history", get(history))
        .route("/history/{id}", get(history_detail))
        .route("/guard", get(timelines))
        .route("/guard/{id}", get(timeline))
        .route_layer(from_fn_with_state(node.clone(), require_sign_in))
        .route("/sign-in", post(sign_in))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(node)
}

/// The token travels in a header, because a cookie would reach every other localhost port.
async fn require_sign_in(
    State(node): State<Node>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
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
}

#[derive(Serialize)]
struct Versioned {
    version: u64,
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
        return Err(Problem::SignedOut);
    }
    node.run(move |exchange| Ok(Json(Versioned { version, state: exchange.page_state() }))).await
}

#[derive(Deserialize)]
struct Finish<Credential> {
    ceremony: CeremonyId,
    credential: Credential,
}

async fn start_enrolment(State(node): State<Node>) -> Reply<impl Serialize> {
    node.run(Exchange::start_enrolment).await.map(Json)
}

async fn finish_enrolment(
    State(node): State<Node>,
    Body(body): Body<Finish<RegisterPublicKeyCredential>>,
) -> Reply {
    node.run(move |exchange| exchange.finish_enrolment(body.ceremony, &body.credential)).await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
struct StartTouch {
    action: Action,
}

async fn start_touch(
    State(node): State<Node>,
    Body(body): Body<StartTouch>,
) -> Reply<impl Serialize> {
    node.start_touch(body.action).await.map(Json)
}

async fn finish_touch(
    State(node): State<Node>,
    Body(body): Body<Finish<PublicKeyCredential>>,
) -> Reply {
    let message = node.run(move |exchange| exchange.finish_touch(body.ceremony, &body.credential));
    Ok(Json(json!({ "message": message.await? })))
}

#[derive(Deserialize)]
struct One {
    id: RequestId,
}

async fn deny(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    Ok(Json(json!({ "message": node.run(move |exchange| exchange.deny(body.id)).await? })))
}

#[derive(Deserialize)]
struct Revise {
    id: RequestId,
    #[serde(flatten)]
    choices: Choices,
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
    node.search(body.id, body.pattern).await.map(Json)
}

async fn clients(State(node): State<Node>) -> Reply<impl Serialize> {
    node.clients().await.map(Json)
}

async fn diff(State(node): State<Node>, Path(task): Path<RequestId>) -> Reply {
    let (diff, review) = node.diff(task).await?;
    Ok(Json(json!({ "diff": diff, "review": review })))
}

async fn send_patch(State(node): State<Node>, Body(body): Body<One>) -> Reply {
    node.send_patch(body.id).await?;
    Ok(Json(json!({})))
}

async fn create_invite(State(node): State<Node>) -> Reply<impl Serialize> {
    node.create_invite().await.map(Json)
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

async fn history(State(node): State<Node>, Query(paging): Query<Paging>) -> Reply<impl Serialize> {
    node.run(move |exchange| exchange.history(paging.offset)).await.map(Json)
}

async fn history_detail(
    State(node): State<Node>,
    Path(id): Path<RequestId>,
) -> Reply<impl Serialize> {
    node.run(move |exchange| exchange.history_detail(id)).await.map(Json)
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
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state).await.map_err(|_| {
            Problem::BadArguments("That is over 64 KiB. Paste less, and try again.".to_owned())
        })?;
        let parsed = serde_json::from_slice::<Value>(&bytes).and_then(serde_json::from_value);
        parsed.map(Self).map_err(|error| Problem::BadArguments(error.to_string()))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self {
            Self::SignedOut => StatusCode::UNAUTHORIZED,
            Self::WrongPassphrase
            | Self::PasskeyExists
            | Self::TouchSpent
            | Self::TouchRejected => StatusCode::FORBIDDEN,
            Self::LockedOut(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::UnknownRequest => StatusCode::NOT_FOUND,
            Self::Storage(_) | Self::Stopped => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "error": ProblemReport::from(self) }))).into_response()
    }
}
