//! Desktop notifications. They say who and what kind, and never the text.

use std::time::Duration;

use drawbridge_exchange::views::Attention;
use indexmap::IndexSet;
use tokio::time::sleep;

use super::Node;

/// What comes within this time of the first makes one notification.
const GROUPING_TIME: Duration = Duration::from_secs(3);
/// So that a busy node does not check again for every message.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const MAX_LINES: usize = 3;

impl Node {
    /// What was dealt with in the grouping time needs no notification.
    pub async fn notify_person(self) -> Option<()> {
        let (mut notified, mut version) = (Vec::new(), self.0.version.clone());
        let fetch =
            async || self.run(|exchange| Ok(exchange.for_agent().needing_attention())).await.ok();
        loop {
            version.mark_unchanged();
            let mut waiting = fetch().await?;
            if !new_items(&waiting, &notified).is_empty() {
                sleep(GROUPING_TIME).await;
                waiting = fetch().await?;
                if let Some((title, body)) = wording(&new_items(&waiting, &notified)) {
                    show(title, body);
                }
            }
            notified = waiting;
            version.changed().await.ok()?;
            sleep(MIN_INTERVAL).await;
        }
    }
}

/// Returns at once, since a desktop can be slow to answer or have no notifications at all.
pub fn show(title: String, body: String) {
    let is_set = |name| std::env::var_os(name).is_some();
    // Without either, the library would guess the bus of another session.
    if cfg!(target_os = "linux")
        && !is_set("DBUS_SESSION_BUS_ADDRESS")
        && !is_set("XDG_RUNTIME_DIR")
    {
        return;
    }
    std::thread::spawn(move || {
        // Only an app can notify. Left to choose, the library would have macOS ask the person for one.
        #[cfg(target_os = "macos")]
        notify_rust::set_application("com.apple.Terminal").ok();
        let mut notification = notify_rust::Notification::new();
        if let Err(error) = notification.appname("Drawbridge").summary(&title).body(&body).show() {
            tracing::info!("No notification could be shown: {error}");
        }
    });
}

/// The person knows of an inbox item that they have just approved.
fn new_items<'a>(waiting: &'a [Attention], notified: &[Attention]) -> Vec<&'a Attention> {
    let is_known = |item: &Attention| {
        notified
            .iter()
            .any(|old| old.id == item.id && (item.card.is_none() || old.card == item.card))
    };
    waiting.iter().filter(|item| !is_known(item)).collect()
}

fn wording(new_items: &[&Attention]) -> Option<(String, String)> {
    let title = match new_items.len() {
        0 => return None,
        1 => "Drawbridge is waiting for you".to_owned(),
        many => format!("Drawbridge has {many} things waiting for you"),
    };
    let lines: IndexSet<_> = new_items.iter().map(|item| line(item)).collect();
    let more = (lines.len() > MAX_LINES).then(|| "And more.".to_owned());
    Some((title, lines.into_iter().take(MAX_LINES).chain(more).collect::<Vec<_>>().join("\n")))
}

fn line(Attention { peer, card, .. }: &Attention) -> String {
    let peer = peer.as_ref().map_or("your own agent", |name| name.as_str());
    match card {
        Some(card) => card.notification(peer),
        None => {
            format!("A request from {peer} is in the inbox. Tell your agent to check Drawbridge.")
        }
    }
}
