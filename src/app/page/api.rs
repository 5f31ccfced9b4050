//! The page's API. Signing in is enough to view and deny. Allowing anything needs a touch.
//! Confirming a safety number needs none, because it applies only what the joiner's earlier touch
//! authorised.

use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::header;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use drawbridge_api::page::{
    BrainQuery, CardReply, ChoosePath, ClientsReply, ComparedNumbers, ConversationsReply,
    JoinReply, JoinWithCode, LedgerReply, OneGrant, OneItem, PageQuery, PatchReply, ReviseFolder,
    SearchFiles, SignInToken, StateQuery, StateReply,
};
use drawbridge_api::results::{Confirmation, Empty};
use drawbridge_exchange::brain::{self, DecisionView, DecisionsPage};
use drawbridge_exchange::requests::{self, files};
use drawbridge_exchange::views::{HistoryDetail, HistoryFilter, HistoryPage, PersonView};
use drawbridge_exchange::{approvals, pairing};
use drawbridge_model::limits::MAX_WAIT;
use drawbridge_model::{Listing, Problem, RequestId};
use drawbridge_store::AuditReport;

use super::json::{ApiError, Body, MAX_BODY_BYTES, Reply};
use crate::node::Node;

pub fn routes(node: Node) -> Router {
    Router::new()
        .route("/sign-out", post(sign_out))
        .route("/state", get(state))
        .route("/cards/{id}", get(card))
        .merge(super::touches::routes())
        .merge(super::projects::routes())
        .merge(super::teams::routes())
        .merge(super::relay::routes())
        .merge(super::other_computers::routes())
        .merge(super::formatting::routes())
        .route("/deny", post(deny))
        .route("/seen", post(mark_seen))
        .route("/pause", post(pause))
        .route("/grants/revoke", post(revoke_grant))
        .route("/brain", get(decisions))
        .route("/brain/unshare", post(unshare_decision))
        .route("/brain/delete", post(delete_decision))
        .route("/audit", post(check_audit))
        .route("/update/check", post(check_for_update))
        .route("/files/revise", post(revise_folder))
        .route("/files/pick", post(pick_file))
        .route("/files/search", post(search_files))
        .route("/wake", get(clients))
        .route("/wake/login", get(login_problem))
        .route("/patch/send", post(send_patch))
        .route("/patch/include", post(include_in_patch))
        .route("/patch/restore", post(restore_patch))
        .route("/patch/{id}", get(patch))
        .route("/join", post(join))
        .route("/join/compare", post(compare_numbers))
        .route("/history", get(history))
        .route("/history/{id}", get(history_detail))
        .route("/guard", get(conversations))
        .route("/guard/{id}", get(ledger))
        .route_layer(from_fn_with_state(node.clone(), require_sign_in))
        .merge(super::sign_in::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(node)
}

/// Refuses a request without a valid sign-in token. The token travels in a header, because a cookie
/// would reach every other port of localhost.
async fn require_sign_in(
    State(node): State<Node>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let authorization = request.headers().get(header::AUTHORIZATION);
    let token =
        authorization.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")?.parse().ok());
    let token: SignInToken =
        token.filter(|token| node.is_signed_in(token)).ok_or(Problem::SignedOut)?;
    request.extensions_mut().insert(token);
    Ok(next.run(request).await)
}

async fn sign_out(
    State(node): State<Node>,
    Extension(token): Extension<SignInToken>,
) -> Reply<Empty> {
    node.sign_out(&token);
    Ok(Json(Empty {}))
}

async fn state(
    State(node): State<Node>,
    Extension(token): Extension<SignInToken>,
    Query(query): Query<StateQuery>,
) -> Reply<StateReply> {
    let version = node.version_after(query.after, MAX_WAIT).await;
    if !node.is_signed_in(&token) {
        return Err(Problem::SignedOut.into());
    }
    let read = move |view: PersonView| {
        Ok(if query.brief { view.brief_page_state() } else { view.page_state() })
    };
    let state = node.read_as_person(read).await?;
    Ok(Json(StateReply { version, update: node.update_status(), demo: node.tour_step(), state }))
}

async fn card(State(node): State<Node>, Path(id): Path<RequestId>) -> Reply<CardReply> {
    Ok(Json(CardReply { card: node.read_as_person(move |view| Ok(view.card(id))).await? }))
}

async fn deny(State(node): State<Node>, Body(body): Body<OneItem>) -> Reply<Confirmation> {
    confirm(node.run(move |exchange| exchange.deny(body.id)).await)
}

async fn mark_seen(State(node): State<Node>, Body(body): Body<OneItem>) -> Reply<Empty> {
    node.transact(move |tx| {
        requests::mark_seen(tx, body.id);
        Ok(Json(Empty {}))
    })
    .await
    .map_err(ApiError::from)
}

async fn pause(State(node): State<Node>) -> Reply<Confirmation> {
    confirm(node.run(|exchange| Ok(exchange.pause())).await)
}

async fn revoke_grant(State(node): State<Node>, Body(body): Body<OneGrant>) -> Reply<Confirmation> {
    confirm(node.transact(move |tx| approvals::revoke_grant(tx, body.id)).await)
}

async fn decisions(
    State(node): State<Node>,
    Query(page): Query<PageQuery>,
    Query(query): Query<BrainQuery>,
) -> Reply<DecisionsPage<DecisionView>> {
    Ok(Json(node.read(move |state| brain::page_for_person(state, &query.q, page.offset)).await?))
}

async fn unshare_decision(
    State(node): State<Node>,
    Body(body): Body<OneItem>,
) -> Reply<Confirmation> {
    confirm(node.transact(move |tx| brain::unshare(tx, body.id)).await)
}

async fn delete_decision(
    State(node): State<Node>,
    Body(body): Body<OneItem>,
) -> Reply<Confirmation> {
    confirm(node.transact(move |tx| brain::delete(tx, body.id)).await)
}

async fn check_audit(State(node): State<Node>) -> Reply<AuditReport> {
    Ok(Json(node.check_audit().await?))
}

/// The result of the check arrives with the next state.
async fn check_for_update(State(node): State<Node>) -> Reply<Empty> {
    tokio::spawn(async move { node.check_for_update().await });
    Ok(Json(Empty {}))
}

async fn revise_folder(State(node): State<Node>, Body(body): Body<ReviseFolder>) -> Reply<Empty> {
    node.transact(move |tx| files::revise(tx, body.id, body.choices)).await?;
    Ok(Json(Empty {}))
}

async fn pick_file(State(node): State<Node>, Body(body): Body<ChoosePath>) -> Reply<Empty> {
    node.pick_file(body.id, body.path).await?;
    Ok(Json(Empty {}))
}

async fn search_files(State(node): State<Node>, Body(body): Body<SearchFiles>) -> Reply<Listing> {
    Ok(Json(node.search_files(body.id, body.pattern).await?))
}

async fn clients(State(node): State<Node>) -> Reply<ClientsReply> {
    Ok(Json(node.clients().await?))
}

async fn login_problem(State(node): State<Node>) -> Reply<Option<String>> {
    Ok(Json(node.login_problem().await?))
}

async fn patch(State(node): State<Node>, Path(id): Path<RequestId>) -> Reply<PatchReply> {
    Ok(Json(node.read_patch(id).await?))
}

async fn include_in_patch(State(node): State<Node>, Body(body): Body<ChoosePath>) -> Reply<Empty> {
    node.include_in_patch(body.id, body.path).await?;
    Ok(Json(Empty {}))
}

async fn restore_patch(State(node): State<Node>, Body(body): Body<OneItem>) -> Reply<Empty> {
    node.transact(move |tx| requests::patch::undo_discard(tx, body.id)).await?;
    Ok(Json(Empty {}))
}

async fn send_patch(State(node): State<Node>, Body(body): Body<OneItem>) -> Reply<Empty> {
    node.send_patch(body.id).await?;
    Ok(Json(Empty {}))
}

async fn join(State(node): State<Node>, Body(body): Body<JoinWithCode>) -> Reply<JoinReply> {
    let (id, _) = node.transact(move |tx| pairing::join(tx, &body.code)).await?;
    Ok(Json(JoinReply { id }))
}

async fn compare_numbers(
    State(node): State<Node>,
    Body(ComparedNumbers { key, matches }): Body<ComparedNumbers>,
) -> Reply<Confirmation> {
    let decide =
        if matches { pairing::confirm_safety_number } else { pairing::reject_safety_number };
    confirm(node.transact(move |tx| decide(tx, key)).await)
}

async fn history(
    State(node): State<Node>,
    Query(page): Query<PageQuery>,
    Query(filter): Query<HistoryFilter>,
) -> Reply<HistoryPage> {
    Ok(Json(node.history(page.offset, filter).await?))
}

async fn history_detail(
    State(node): State<Node>,
    Path(id): Path<RequestId>,
) -> Reply<HistoryDetail> {
    Ok(Json(node.read_as_person(move |view| view.history_detail(id)).await?))
}

async fn conversations(
    State(node): State<Node>,
    Query(page): Query<PageQuery>,
) -> Reply<ConversationsReply> {
    Ok(Json(node.conversations(page.offset).await?))
}

async fn ledger(
    State(node): State<Node>,
    Path(id): Path<String>,
    Query(page): Query<PageQuery>,
) -> Reply<LedgerReply> {
    Ok(Json(node.ledger(id, page.offset).await?))
}

fn confirm(message: Result<String, Problem>) -> Reply<Confirmation> {
    Ok(Json(Confirmation { message: message? }))
}
