//! The conversations that the person has open, as their MCP servers and their hooks describe them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use drawbridge_model::{RequestId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::requests::SessionId;
use crate::requests::request::Request;

/// A turn counts as over after this long with no step, because not every client reports an
/// interrupted turn.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// How an MCP server or a hook says which conversation it serves.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConversationInfo {
    /// The id of the agent client. It is empty for one that Drawbridge does not know.
    pub client: String,
    /// What the client calls the conversation, with the most exact name first. Some clients tell
    /// their server only with the first call of a tool.
    pub names: Vec<String>,
    pub folder: PathBuf,
    /// The conversation ends with its turn, so no later turn can start in it.
    pub is_headless: bool,
}

#[derive(Default)]
pub(crate) struct Conversations {
    open: HashMap<SessionId, Conversation>,
    /// The names in the latest prompt that came before its conversation's server had connected.
    early_prompt: Option<(Vec<String>, Timestamp)>,
}

pub(super) struct Conversation {
    pub info: ConversationInfo,
    opened: Timestamp,
    /// When the turn in progress last did something. `None` between turns.
    pub last_step: Option<Timestamp>,
    /// When the newest process began to wait for a reason to start a turn.
    pub newest_waiter: Option<Timestamp>,
    pub has_hooks: bool,
    mentions: HashMap<RequestId, Mention>,
}

/// A record that a conversation was told of a request.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub at: Timestamp,
    /// The person was there, since they had just typed a prompt.
    pub was_at_prompt: bool,
    /// When the request had last changed. A task is news again after each change.
    request_updated: Timestamp,
}

impl Conversations {
    pub fn close(&mut self, session: SessionId) {
        self.open.remove(&session);
    }

    pub fn is_working(&self, session: SessionId, now: Timestamp) -> bool {
        self.get(session).is_some_and(|conversation| conversation.is_working(now))
    }

    pub(super) fn describe(&mut self, session: SessionId, info: ConversationInfo, now: Timestamp) {
        // `find` may have guessed that the name was another server's.
        for other in self.open.values_mut() {
            if other.info.names.first() == info.names.first() {
                other.info.names.clear();
            }
        }
        let early_prompt = self.early_prompt.take_if(|(names, _)| info.has_any_of(names));
        let conversation = self.open.entry(session).or_insert_with(|| Conversation {
            info: ConversationInfo::default(),
            opened: now,
            last_step: None,
            newest_waiter: None,
            has_hooks: false,
            mentions: HashMap::new(),
        });
        conversation.info = info;
        conversation.last_step = conversation.last_step.or(early_prompt.map(|(_, at)| at));
    }

    /// The session of the conversation that a hook runs in. If no server knows the conversation's
    /// name, the name is given to the client's newest server in that folder that has no name yet.
    pub(super) fn find(&mut self, hook: &ConversationInfo) -> Option<SessionId> {
        let of_client = || self.iter().filter(|(_, open)| open.info.client == hook.client);
        let named = |name| of_client().find(|(_, open)| open.info.names.contains(name));
        if let Some((session, _)) = hook.names.iter().find_map(named) {
            return Some(session);
        }
        let unnamed = of_client()
            .filter(|(_, open)| open.info.names.is_empty() && open.info.folder == hook.folder);
        let (session, _) = unnamed.max_by_key(|(_, open)| open.opened)?;
        self.get_mut(session)?.info.names.clone_from(&hook.names);
        Some(session)
    }

    pub(super) fn note_early_prompt(&mut self, hook: ConversationInfo, now: Timestamp) {
        self.early_prompt = Some((hook.names, now));
    }

    pub(super) fn get(&self, session: SessionId) -> Option<&Conversation> {
        self.open.get(&session)
    }

    pub(super) fn get_mut(&mut self, session: SessionId) -> Option<&mut Conversation> {
        self.open.get_mut(&session)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (SessionId, &Conversation)> + Clone {
        self.open.iter().map(|(session, conversation)| (*session, conversation))
    }
}

impl ConversationInfo {
    fn has_any_of(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.names.contains(name))
    }
}

impl Conversation {
    pub fn is_working(&self, now: Timestamp) -> bool {
        self.last_step.is_some_and(|step| now.is_within(STEP_TIMEOUT, step))
    }

    pub fn can_start_turn(&self) -> bool {
        self.newest_waiter.is_some() && !self.info.is_headless && !self.info.names.is_empty()
    }

    pub fn is_in(&self, folder: &str) -> bool {
        self.info.folder.starts_with(Path::new(folder))
    }

    pub fn mention_of(&self, request: &Request) -> Option<Mention> {
        let mention = self.mentions.get(&request.id).copied();
        mention.filter(|mention| mention.request_updated == request.updated)
    }

    pub fn note_mention(
        &mut self,
        (id, request_updated): (RequestId, Timestamp),
        was_at_prompt: bool,
        at: Timestamp,
    ) {
        self.mentions.insert(id, Mention { at, was_at_prompt, request_updated });
    }
}
