//! The routes that help to fill in a project. Saving one needs a touch.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use drawbridge_api::page::{FolderStatus, OneFolder, SubfoldersReply, SuggestionReply, TryProject};
use drawbridge_model::TestTrial;

use super::json::{Body, Reply};
use crate::node::Node;

pub fn routes() -> Router<Node> {
    Router::new()
        .route("/projects/folders", get(project_folders))
        .route("/projects/browse", post(subfolders))
        .route("/projects/suggest", post(suggest))
        .route("/projects/try", post(try_test_command))
}

async fn project_folders(State(node): State<Node>) -> Reply<Vec<FolderStatus>> {
    Ok(Json(node.project_folders().await?))
}

async fn subfolders(
    State(node): State<Node>,
    Body(body): Body<OneFolder>,
) -> Reply<SubfoldersReply> {
    Ok(Json(node.subfolders(body.folder).await?))
}

async fn suggest(State(node): State<Node>, Body(body): Body<OneFolder>) -> Reply<SuggestionReply> {
    Ok(Json(node.suggest_project(body.folder).await?))
}

async fn try_test_command(
    State(node): State<Node>,
    Body(body): Body<TryProject>,
) -> Reply<TestTrial> {
    Ok(Json(node.try_test_command(body.project).await?))
}
