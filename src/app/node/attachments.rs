//! Reads and screens the files that an agent attaches to a question or a task. This comes before the
//! request exists, so a file that cannot be sent is an error of the call, and makes no card.

use drawbridge_api::tools::Details;
use drawbridge_api::{optional_id, optional_text};
use drawbridge_exchange::requests::attachments::PreparedAttachment;
use drawbridge_exchange::requests::context::{self, NewDetails};
use drawbridge_exchange::requests::{Kind, files};
use drawbridge_exchange::{Transaction, projects};
use drawbridge_files::{FolderChoices, Preparation, Workspace, secret_paths};
use drawbridge_model::limits::MAX_ATTACHMENTS;
use drawbridge_model::{Problem, PublicKey, RequestId};

use super::Node;
use super::blocking::{blocking, joined};

impl Node {
    /// Reads the attachments, and then runs `send` with the details that the agent gave. `earlier`
    /// is the task that a question is about. Like a followed-up request, it determines the peer.
    pub(super) async fn send_with_details(
        &self,
        kind: Kind,
        peer: Option<String>,
        earlier: Option<RequestId>,
        typed: Details,
        send: impl FnOnce(&mut Transaction, Option<&str>, NewDetails) -> Result<RequestId, Problem>
        + Send
        + 'static,
    ) -> Result<RequestId, Problem> {
        let follow_up = optional_id(typed.follow_up)?;
        let details = NewDetails {
            project: optional_text(typed.project)?,
            follow_up,
            ..NewDetails::default()
        };
        let peer = match (peer.filter(|peer| !peer.trim().is_empty()), details.project.clone()) {
            (None, Some(project)) if earlier.or(follow_up).is_none() => {
                let owner = self.run(move |exchange| {
                    projects::whoever_offers(exchange, project.as_str(), kind)
                });
                owner.await?.map(|name| name.to_string())
            }
            (peer, _) => peer,
        };
        let paths: Vec<_> = typed
            .attachments
            .into_iter()
            .flatten()
            .filter(|path| !path.trim().is_empty())
            .collect();
        if paths.is_empty() {
            return self.transact(move |tx| send(tx, peer.as_deref(), details)).await;
        } else if paths.len() > MAX_ATTACHMENTS {
            return Err(Problem::BadAttachment(format!(
                "Attach at most {MAX_ATTACHMENTS} files, or a folder that has them."
            )));
        }
        let node = self.clone();
        // This runs in its own tokio task, so that a caller that hangs up leaves no workspace
        // behind.
        joined(tokio::spawn(async move {
            let ids: Vec<_> = paths.iter().map(|_| RequestId::random()).collect();
            let sending = async {
                let named = peer.clone();
                let key = node
                    .read(move |state| {
                        context::recipient(state, named.as_deref(), earlier.or(follow_up))
                    })
                    .await?;
                let mut attachments = Vec::new();
                for (&id, path) in ids.iter().zip(paths) {
                    attachments.push(node.prepare_attachment(key, id, path).await?);
                }
                node.transact(move |tx| {
                    send(tx, peer.as_deref(), NewDetails { attachments, ..details })
                })
                .await
            };
            let sent = sending.await;
            node.discard_unused(ids).await;
            sent
        }))
        .await
    }

    async fn prepare_attachment(
        &self,
        peer: PublicKey,
        id: RequestId,
        path: String,
    ) -> Result<PreparedAttachment, Problem> {
        let reach = self.read(move |state| {
            let limit = files::limit_for_sending(state, peer);
            Ok((projects::shared_folders(state, peer), limit, files::harmless_findings(state)))
        });
        let (shares, limit, harmless) = reach.await?;
        let home = self.0.home.clone();
        let refusal = |path: &str, cause: String| {
            Problem::BadAttachment(format!("Cannot attach {path:?}. {cause}"))
        };
        let typed = path.clone();
        let prepared = blocking(move || {
            let preparation = Preparation {
                source: shares.locate_own(&typed)?,
                choices: FolderChoices::default(),
                limit,
                secret_paths: &secret_paths(&home),
                harmless: &harmless,
                is_cancelled: &|| false,
            };
            Ok::<_, Problem>(preparation.run(&Workspace::of(&home, id)))
        });
        match prepared.await.map_err(|problem| refusal(&path, problem.to_string()))? {
            Ok(prepared) => Ok(PreparedAttachment { id, prepared }),
            Err(unsendable) => {
                let cause = self
                    .read(move |state| Ok(files::why_unsendable(state, peer, unsendable.fault)));
                Err(refusal(&path, cause.await?))
            }
        }
    }

    /// Deletes the workspaces of the attachments that no open request uses. The call may have
    /// failed, or repeated an earlier one that has attachments of its own.
    async fn discard_unused(&self, mut ids: Vec<RequestId>) {
        let unused = self.read(move |state| {
            ids.retain(|&id| !state.is_open(id));
            Ok(ids)
        });
        for id in unused.await.unwrap_or_default() {
            let workspace = self.workspace(id);
            blocking(move || workspace.discard()).await;
        }
    }
}
