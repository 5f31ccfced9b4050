//! The routes that format text which the page already has: Markdown, and the colours of code.

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::{Json, Router};
use drawbridge_api::page::{CodeFragments, HighlightReply, MarkdownReply, OneText};

use super::json::{Body, Reply};
use super::{highlight, markdown};
use crate::node::{Node, blocking};

/// The limit on a request's body. The page never reaches it, because it shows longer texts without
/// formatting.
const MAX_TEXT_BYTES: usize = 1024 * 1024;

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/markdown", post(outline))
        .route("/highlight", post(tokens))
        .layer(DefaultBodyLimit::max(MAX_TEXT_BYTES))
}

async fn outline(Body(body): Body<OneText>) -> Reply<MarkdownReply> {
    Ok(Json(MarkdownReply { parts: blocking(move || markdown::outline(&body.text)).await }))
}

async fn tokens(Body(body): Body<CodeFragments>) -> Reply<HighlightReply> {
    let tokens = blocking(move || highlight::tokens(&body.language, &body.fragments)).await;
    Ok(Json(HighlightReply { tokens }))
}
