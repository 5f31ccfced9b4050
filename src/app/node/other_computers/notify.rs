//! Desktop notifications for cards that wait on the person's other computers. A notification never
//! contains a card's text.

use std::time::Duration;

use drawbridge_checkpoint::other_computers::ListedCard;
use drawbridge_model::Name;
use indexmap::IndexSet;
use tokio::time::sleep;

use crate::node::{Node, notify};

/// Cards that arrive within this time share one notification. A card that is decided meanwhile gets none.
const GROUPING_TIME: Duration = Duration::from_secs(3);
/// Notified cards are remembered, because a link that reconnects lists them all again.
const MAX_REMEMBERED: usize = 2000;
const MAX_LINES: usize = 3;

impl Node {
    pub async fn notify_of_other_computers(self) -> Option<()> {
        let (mut notified, mut version) = (IndexSet::new(), self.0.version.clone());
        loop {
            sleep(GROUPING_TIME).await;
            version.mark_unchanged();
            let mut cards =
                self.run(|exchange| Ok(exchange.cards_of_other_computers())).await.ok()?;
            cards.retain(|(computer, card)| notified.insert((computer.to_string(), card.digest)));
            notified.drain(..notified.len().saturating_sub(MAX_REMEMBERED));
            if !cards.is_empty() {
                let lines: IndexSet<_> = cards.iter().map(line).collect();
                let more = (lines.len() > MAX_LINES).then(|| "And more.".to_owned());
                let lines: Vec<_> = lines.into_iter().take(MAX_LINES).chain(more).collect();
                notify::show(
                    "Drawbridge is waiting for you".to_owned(),
                    lines.join("\n"),
                    self.page_at("inbox"),
                );
            }
            version.changed().await.ok()?;
        }
    }
}

fn line((computer, card): &(Name, ListedCard)) -> String {
    let peer = card.peer.as_ref().map_or("its own agent", Name::as_str);
    format!("On {computer}: {}", card.kind.notification(peer))
}
