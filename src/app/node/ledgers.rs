//! The page's Guard view: the ledgers of woken runs, which are in the vault, together with those of
//! the person's own agents, which are files.

use std::cmp::Reverse;

use drawbridge_api::page::{ConversationsReply, LedgerReply};
use drawbridge_exchange::runs::ledger;
use drawbridge_guard::{Conversation, GuardFolder, LedgerId};
use drawbridge_model::Problem;

use super::Node;
use super::blocking::blocking;

const CONVERSATIONS_PER_PAGE: usize = 30;
const ENTRIES_PER_PAGE: usize = 200;

enum ListedConversation {
    Woken(Conversation),
    /// The ledger's file is read only if the conversation is on the page that was asked for.
    Own(LedgerId),
}

impl Node {
    /// One page of the conversations that have a ledger, newest first.
    pub async fn conversations(&self, offset: usize) -> Result<ConversationsReply, Problem> {
        let woken = self.read(ledger::all_conversations).await?;
        let own_ledger = GuardFolder::of(&self.0.home).ledger();
        let merge = move || {
            let woken = woken.into_iter().map(|conversation| {
                (conversation.updated, ListedConversation::Woken(conversation))
            });
            let own = own_ledger
                .ids()
                .into_iter()
                .map(|(updated, id)| (updated, ListedConversation::Own(id)));
            let mut all: Vec<_> = woken.chain(own).collect();
            all.sort_by_key(|(updated, _)| Reverse(*updated));
            let end = offset.saturating_add(CONVERSATIONS_PER_PAGE);
            let next_offset = (all.len() > end).then_some(end);
            let items =
                all.into_iter().take(end).skip(offset).filter_map(
                    |(updated, listed)| match listed {
                        ListedConversation::Woken(conversation) => Some(conversation),
                        ListedConversation::Own(id) => own_ledger.conversation(id, updated),
                    },
                );
            ConversationsReply { items: items.collect(), next_offset }
        };
        Ok(blocking(merge).await)
    }

    /// One page of a conversation's ledger, newest entry first.
    pub async fn ledger(&self, id: String, offset: usize) -> Result<LedgerReply, Problem> {
        let limit = ENTRIES_PER_PAGE + 1;
        // A line that cannot be read is `None`, and still counts towards the offset.
        let mut entries = if let Ok(own) = id.parse() {
            let own_ledger = GuardFolder::of(&self.0.home).ledger();
            let read = blocking(move || own_ledger.newest(own, offset, limit)).await;
            read.map_err(|error| {
                Problem::BadArguments(format!("Cannot read the ledger: {error}."))
            })?
        } else {
            let entries =
                self.read(move |state| ledger::entries(state, &id, offset, limit)).await?;
            entries.into_iter().map(Some).collect()
        };
        let next_offset = (entries.len() > ENTRIES_PER_PAGE).then(|| offset + ENTRIES_PER_PAGE);
        entries.truncate(ENTRIES_PER_PAGE);
        Ok(LedgerReply { entries: entries.into_iter().flatten().collect(), next_offset })
    }
}
