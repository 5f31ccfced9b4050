//! What questions and tasks have in common besides their text: a project, attachments and a thread.

use drawbridge_checkpoint::{Cleared, ToAgent};
use drawbridge_model::wire::Message;
use drawbridge_model::{
    Problem, ProjectId, PublicKey, RequestDetails, RequestId, RunFault, Text, is_revision_name,
};
use serde::{Deserialize, Serialize};

use crate::requests::attachments::PreparedAttachment;
use crate::requests::request::Request;
use crate::requests::stage::{Ending, Stage};
use crate::requests::{
    Direction, Kind, archive, attachments, clearing, lifecycle, opening, task, thread,
};
use crate::views::content::AgentContent;
use crate::{State, Transaction, notices, projects, runs};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Context {
    /// The request's details, as they were sent or received.
    pub details: RequestDetails,
    /// The request that continues this one, under which History lists both.
    pub followed_by: Option<RequestId>,

    // This field and those after it are used on the computer that was asked.
    /// The project that the peer named, or that the person chose.
    pub project: Option<ProjectId>,
    /// Where the attachments that have arrived were saved.
    pub attached: Vec<String>,
}

/// What an agent gives besides the text of a question or a task.
#[derive(Default)]
pub struct NewDetails {
    pub project: Option<Text>,
    pub base: Option<Text>,
    pub follow_up: Option<RequestId>,
    pub attachments: Vec<PreparedAttachment>,
}

/// The peer that a question or a task goes to. If it continues an `earlier` one, that request
/// decides.
pub fn recipient(
    state: &State,
    typed: Option<&str>,
    earlier: Option<RequestId>,
) -> Result<PublicKey, Problem> {
    let Some(id) = earlier else { return opening::peer_named(state, typed) };
    let earlier = archive::require(state, id)?;
    if earlier.direction != Direction::Outgoing
        || opening::names_another_peer(state, typed, earlier.peer)?
    {
        let cause =
            "It is not a request that you made of that computer. list_requests shows the ids.";
        return Err(Problem::BadFollowUp(cause.to_owned()));
    }
    state.checkpoint.peer(earlier.peer).map(|peer| peer.key).ok_or(Problem::NotPaired)
}

impl Context {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl NewDetails {
    /// Checks the details, and returns them as the peer gets them.
    pub(crate) fn to_send(
        &self,
        state: &State,
        peer: PublicKey,
        kind: Kind,
    ) -> Result<RequestDetails, Problem> {
        let base = self.base.as_ref().map(|base| base.as_str().trim());
        if base.is_some_and(|base| !is_revision_name(base) || self.follow_up.is_some()) {
            return Err(Problem::BadBase);
        }
        let earlier =
            self.follow_up.map(|id| thread::require_answered(state, id, kind)).transpose()?;
        let project = match (earlier, &self.project) {
            (Some(earlier), None) => earlier.context.details.project,
            (_, typed) => projects::name_to_ask_for(state, peer, typed.clone(), kind)?,
        };
        let details = RequestDetails {
            project,
            base: base.map(|base| Text::from_unchecked(base.to_owned())),
            follow_up: self.follow_up,
            attachments: self.attachments.iter().map(PreparedAttachment::listed).collect(),
            earlier: Vec::new(),
        };
        let cause = "That is not the name of a project. whoami lists them.";
        details
            .is_within_limits()
            .then_some(details)
            .ok_or_else(|| Problem::UnknownProject(cause.to_owned()))
    }
}

/// Whether a new call asks for the same as `request` did. Its attachments have new ids.
pub(crate) fn is_same(request: &Request, new: &RequestDetails) -> bool {
    let old = &request.context.details;
    let digests = |details: &RequestDetails| {
        Vec::from_iter(details.attachments.iter().map(|file| file.digest))
    };
    (&old.project, &old.base, old.follow_up) == (&new.project, &new.base, new.follow_up)
        && digests(old) == digests(new)
}

/// Takes in the details of a peer's question or task, whose text is stored already, and submits it.
pub(crate) fn accept(
    tx: &mut Transaction,
    id: RequestId,
    mut details: RequestDetails,
) -> Result<(), Problem> {
    let request = archive::require(tx, id)?;
    let earlier = details.follow_up.map(|earlier| thread::answered_here(tx, earlier, &request));
    let earlier = earlier.transpose()?.flatten();
    let named = details
        .project
        .as_ref()
        .map(|name| projects::named(tx, request.peer, name, request.kind()));
    let named = named.map(|project| project.map(|project| project.id));
    let cannot_continue = request.kind() == Kind::Task
        && details.follow_up.is_some()
        && !earlier.as_ref().is_some_and(|earlier| task::continue_from(tx, id, earlier));
    details.follow_up = earlier.as_ref().map(|earlier| earlier.id);
    details.earlier =
        earlier.as_ref().map(|earlier| thread::turns_to_repeat(tx, earlier)).unwrap_or_default();
    let inherited = earlier.and_then(|earlier| earlier.context.project);
    // A task's thread stays in its project, whatever the person chose for it.
    let project = match request.kind() {
        Kind::Task => inherited.or(named.flatten()),
        _ => named.flatten().or(inherited),
    };
    let has_attachments = !details.attachments.is_empty();
    lifecycle::update(tx, id, |request| {
        request.context = Context { details, project, ..Context::default() }
    });
    if cannot_continue {
        refuse(tx, &request, RunFault::NothingToContinue);
    } else if named.is_some() && project.is_none() {
        refuse(tx, &request, RunFault::UnknownProject);
    } else if clearing::is_forbidden(tx, id) {
        lifecycle::end(tx, id, Ending::Forbidden);
    } else if has_attachments {
        lifecycle::advance(tx, id, Stage::AwaitingAttachmentNames);
    } else if let Some(item) = as_item(tx, id) {
        clearing::submit_to_agent(tx, id, item);
    }
    Ok(())
}

/// A peer's question or task, as the checkpoint takes it.
pub(crate) fn as_item(state: &State, id: RequestId) -> Option<ToAgent> {
    let request = state.requests.get(id)?;
    Some(ToAgent::new(request.peer, request.body().as_message(request)?))
}

/// Stores which project a peer's request uses, now that the request has been cleared.
pub(crate) fn record_project(tx: &mut Transaction, id: RequestId, cleared: &Cleared<ToAgent>) {
    if let Some(chosen) = cleared.item().choices().project {
        lifecycle::update(tx, id, |request| request.context.project = Some(chosen));
    }
    let project = tx.requests.get(id).and_then(|request| projects::of_request(tx, request));
    let project = project.map(|project| project.id);
    lifecycle::update(tx, id, |request| request.context.project = project);
}

/// Gives the agent what came with a peer's question or task, apart from its text.
pub(crate) fn show_agent(
    request: &Request,
    cleared: &Cleared<ToAgent>,
    content: &mut AgentContent,
) {
    let Some(details) = cleared.item().message().details() else { return };
    if details.base.is_some() {
        content.add_field("base", cleared, |message| message.details()?.base.clone());
    }
    if !details.earlier.is_empty() {
        content.add_field("earlier", cleared, |message| Some(message.details()?.earlier.clone()));
    }
    content.add_attachments(cleared, &request.context.attached);
}

/// Sends an agent's question or task, which has been recorded under its id.
pub(crate) fn submit(
    tx: &mut Transaction,
    peer: PublicKey,
    message: Message,
    new: NewDetails,
) -> Result<(), Problem> {
    let Some((id, details)) = message.request().zip(message.details().cloned()) else {
        return Ok(());
    };
    lifecycle::update(tx, id, |request| request.context.details = details);
    attachments::submit_with(tx, id, peer, message, new.attachments)
}

fn refuse(tx: &mut Transaction, request: &Request, fault: RunFault) {
    notices::warn_about(tx, request.id, runs::failure_sentence(request, fault));
    lifecycle::end(tx, request.id, Ending::RunFailed(fault));
}
