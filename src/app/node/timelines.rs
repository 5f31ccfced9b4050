//! The page's Guard view: woken runs from the vault, beside the ledgers of the person's own agents.

use std::cmp::Reverse;

use drawbridge_guard::{Conversation, GuardFolder, LedgerEntry};
use drawbridge_model::Problem;

use super::Node;
use super::work::blocking;

const TIMELINES_PER_PAGE: usize = 30;
const ENTRIES_PER_PAGE: usize = 200;

/// With the offset of the next page, if there is one.
type Page<T> = Result<(Vec<T>, Option<usize>), Problem>;

impl Node {
    pub async fn timelines(&self, offset: usize) -> Page<Conversation> {
        let woken = self.run(|exchange| exchange.timelines()).await?;
        let ledger = GuardFolder::of(&self.0.home).ledger();
        let merge = move || {
            let own = ledger.ids().into_iter().map(|(updated, id)| (updated, Err(id)));
            let mut all: Vec<_> =
                woken.into_iter().map(|it| (it.updated, Ok(it))).chain(own).collect();
            all.sort_by_key(|(updated, _)| Reverse(*updated));
            let end = offset.saturating_add(TIMELINES_PER_PAGE);
            let next_offset = (all.len() > end).then_some(end);
            let page = all.into_iter().take(end).skip(offset);
            let page =
                page.filter_map(|(at, it)| it.map_or_else(|id| ledger.conversation(id, at), Some));
            (page.collect(), next_offset)
        };
        Ok(blocking(merge).await)
    }

    pub async fn timeline(&self, id: String, offset: usize) -> Page<LedgerEntry> {
        let (ledger, limit) = (GuardFolder::of(&self.0.home).ledger(), ENTRIES_PER_PAGE + 1);
        let mut entries = match id.parse() {
            Ok(own) => {
                blocking(move || ledger.newest(own, offset, limit)).await.map_err(|error| {
                    Problem::BadArguments(format!("Cannot read the ledger: {error}."))
                })?
            }
            Err(_) => {
                let entries =
                    self.run(move |exchange| exchange.timeline(&id, offset, limit)).await?;
                entries.into_iter().map(Some).collect()
            }
        };
        let has_more = entries.len() > ENTRIES_PER_PAGE;
        entries.truncate(ENTRIES_PER_PAGE);
        Ok((entries.into_iter().flatten().collect(), has_more.then(|| offset + ENTRIES_PER_PAGE)))
    }
}
