//! Desktop notifications. They name the peer and the kind of request, but never show its text.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use drawbridge_exchange::requests::Kind;
use drawbridge_exchange::views::{Attention, AttentionReason};
use drawbridge_exchange::{Check, RelaySession};
use indexmap::IndexSet;
use notify_rust::NotificationResponse;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::Node;

/// Items that arrive within this time of the first one share one notification.
const GROUPING_TIME: Duration = Duration::from_secs(3);
/// The shortest time between checks. It keeps a busy node from checking again for every message.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
/// The longest time between checks. It is needed because a session's lease on an inbox item can
/// expire with no other change.
const MAX_INTERVAL: Duration = Duration::from_secs(30);
/// A relay that cannot be reached for less than this is taken for a change of network.
const RELAY_OUTAGE_TIME: Duration = Duration::from_secs(30);
const MAX_LINES: usize = 3;
/// How long `doctor` waits for the desktop to take a notification.
const TEST_TIME: Duration = Duration::from_secs(5);
/// Where Homebrew installs terminal-notifier.
const TERMINAL_NOTIFIER: [&str; 2] =
    ["/opt/homebrew/bin/terminal-notifier", "/usr/local/bin/terminal-notifier"];
/// The AppleScript that shows a notification. The title and the body are passed as arguments, so
/// that neither can be read as part of the script.
const NOTIFICATION_SCRIPT: &str =
    "on run texts\ndisplay notification (item 2 of texts) with title (item 1 of texts)\nend run";

/// Limits the notifications that can still be clicked, because each takes a thread.
static CLICKABLE_SLOTS: Semaphore = Semaphore::const_new(64);

impl Node {
    pub async fn notify_person(self) {
        tokio::join!(self.notify_of_requests(), self.notify_of_relay());
    }

    /// Notifies the person of new items, except those that were dealt with during the grouping
    /// time.
    async fn notify_of_requests(&self) -> Option<()> {
        let (mut notified, mut version) = (Vec::new(), self.0.version.clone());
        let fetch =
            async || self.run(|exchange| Ok(exchange.for_agent().needing_attention())).await.ok();
        loop {
            version.mark_unchanged();
            let mut waiting = fetch().await?;
            if !new_items(&waiting, &notified).is_empty() {
                sleep(GROUPING_TIME).await;
                waiting = fetch().await?;
                let new_items = new_items(&waiting, &notified);
                if let Some(first) = new_items.first() {
                    let (title, body) = title_and_body(&new_items);
                    show(title, body, self.page_at(&format!("inbox/{}", first.id)));
                }
            }
            notified = waiting;
            timeout(MAX_INTERVAL, version.changed()).await.ok();
            sleep(MIN_INTERVAL).await;
        }
    }

    /// Notifies the person once each time that the relay cuts this computer off, however often the
    /// connection is retried meanwhile.
    async fn notify_of_relay(&self) -> Option<()> {
        let mut failing_since = None;
        let (mut has_notified, mut version) = (false, self.0.version.clone());
        loop {
            sleep(GROUPING_TIME).await;
            version.mark_unchanged();
            let relay = self.run(|exchange| Ok(exchange.for_agent().relay())).await.ok()?;
            let Some(relay) = relay.filter(|relay| relay.state != RelaySession::Listening) else {
                (failing_since, has_notified) = (None, false);
                version.changed().await.ok()?;
                continue;
            };
            let outage = failing_since.get_or_insert_with(Instant::now).elapsed();
            // With a fallback relay, the direct paths still work.
            let is_cut_off = relay.state == RelaySession::NotAdmitted
                || (!relay.fallback && outage >= RELAY_OUTAGE_TIME);
            if let Some(problem) = relay.problem.filter(|_| is_cut_off && !has_notified) {
                has_notified = true;
                let title = "Drawbridge cannot use its relay".to_owned();
                show(title, problem.cause, self.page_at("settings/relay"));
            }
        }
    }

    /// Shows a test notification for `doctor`. Returns `None` if notifications are switched off.
    pub(super) async fn notification_check(&self) -> Option<Check> {
        const NAME: &str = "notifications";
        self.0.home.settings().ok().filter(|settings| settings.notify)?;
        if !has_desktop() {
            let fix = "If this computer has a desktop, start Drawbridge from it.".to_owned();
            let message = "None is shown, since Drawbridge was started outside a desktop session.";
            return Some(Check { fix: Some(fix), ..Check::passed(NAME, message) });
        }
        let (report, outcome) = oneshot::channel();
        let (title, body) =
            ("Drawbridge".to_owned(), "This is a test from `drawbridge doctor`.".to_owned());
        show_and_report(title, body, self.page().clone(), |outcome| drop(report.send(outcome)));
        let outcome = timeout(TEST_TIME, outcome).await.ok().and_then(Result::ok);
        let fix = if cfg!(target_os = "macos") {
            "allow Script Editor, or terminal-notifier if you have it, under System Settings → Notifications"
        } else if cfg!(windows) {
            "allow Windows PowerShell under Settings → System → Notifications"
        } else {
            "check that a notification service runs, such as your desktop's or dunst, and that Do Not Disturb is off"
        };
        Some(match outcome.unwrap_or_else(|| Err("the desktop did not answer".to_owned())) {
            Ok(()) => Check {
                fix: Some(format!("If you did not see it, {fix}.")),
                ..Check::passed(NAME, "A test notification was sent.")
            },
            Err(cause) => Check::failed(
                NAME,
                format!("A test notification failed: {cause}."),
                format!("Set \"notify\": false in settings.json, or {fix}."),
            ),
        })
    }

    pub(super) fn page_at(&self, fragment: &str) -> Url {
        let mut address = self.page().clone();
        address.set_fragment(Some(fragment));
        address
    }
}

/// Shows a notification, a click on which opens `link`. This returns at once, since a desktop can
/// be slow to answer or have no notifications at all.
pub fn show(title: String, body: String, link: Url) {
    show_and_report(title, body, link, |outcome| {
        if let Err(cause) = outcome {
            tracing::info!("No notification could be shown: {cause}");
        }
    });
}

/// Whether there is a desktop session. On Linux, if neither variable is set, the library would
/// guess the bus of another session.
fn has_desktop() -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    !cfg!(target_os = "linux") || is_set("DBUS_SESSION_BUS_ADDRESS") || is_set("XDG_RUNTIME_DIR")
}

fn show_and_report(
    title: String,
    body: String,
    link: Url,
    report: impl FnOnce(Result<(), String>) + Send + 'static,
) {
    if !has_desktop() {
        return;
    }
    std::thread::spawn(move || {
        if cfg!(target_os = "macos") {
            return report(show_on_macos(&title, &body, &link));
        }
        let slot = CLICKABLE_SLOTS.try_acquire().ok();
        let mut notification = notify_rust::Notification::new();
        notification.appname("Drawbridge").summary(&title).body(&body);
        if slot.is_some() {
            notification.action("default", "Open");
        }
        let shown = notification.show();
        report(shown.as_ref().map(drop).map_err(ToString::to_string));
        if let (Ok(shown), Some(_slot)) = (shown, slot) {
            let open_page = |response: &NotificationResponse| {
                if !matches!(response, NotificationResponse::Closed(_)) {
                    open::that_detached(link.as_str()).ok();
                }
            };
            shown.wait_for_response(open_page).ok();
        }
    });
}

/// On macOS only an app can show a notification, so this runs terminal-notifier or osascript. A
/// click opens the link only with terminal-notifier.
fn show_on_macos(title: &str, body: &str, link: &Url) -> Result<(), String> {
    let notifier = TERMINAL_NOTIFIER.into_iter().find(|program| Path::new(program).is_file());
    let mut command = Command::new(notifier.unwrap_or("/usr/bin/osascript"));
    match notifier {
        // Without the backslash, terminal-notifier would misread a text that starts with a bracket
        // or a dash.
        Some(_) => command.args([
            "-title",
            title,
            "-message",
            &format!("\\{body}"),
            "-open",
            link.as_str(),
        ]),
        None => command.args(["-e", NOTIFICATION_SCRIPT, title, body]),
    };
    let output = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    match output.status.success() {
        true => Ok(()),
        false => Err(String::from_utf8_lossy(output.stderr.trim_ascii()).into_owned()),
    }
}

/// The items that the person has not been notified of. The outcome of a card that they have just
/// approved is left out, since they already know it.
fn new_items<'a>(waiting: &'a [Attention], notified: &[Attention]) -> Vec<&'a Attention> {
    let is_card = |item: &Attention| matches!(item.reason, AttentionReason::Card(_));
    let is_known = |item: &Attention| {
        let mut earlier = notified.iter().filter(|old| old.id == item.id);
        earlier.any(|old| old.reason == item.reason || (is_card(old) && !is_card(item)))
    };
    waiting.iter().filter(|item| !is_known(item)).collect()
}

fn title_and_body(new_items: &[&Attention]) -> (String, String) {
    let title = match new_items.len() {
        1 => "Drawbridge is waiting for you".to_owned(),
        many => format!("Drawbridge has {many} things waiting for you"),
    };
    let lines: IndexSet<_> = new_items.iter().map(|item| line(item)).collect();
    let more = (lines.len() > MAX_LINES).then(|| "And more.".to_owned());
    (title, lines.into_iter().take(MAX_LINES).chain(more).collect::<Vec<_>>().join("\n"))
}

fn line(Attention { peer, reason, .. }: &Attention) -> String {
    let peer = peer.as_ref().map_or("your own agent", |name| name.as_str());
    match reason {
        AttentionReason::Card(card) => card.notification(peer),
        AttentionReason::Unanswered => {
            format!("A request from {peer} is in the inbox. Tell your agent to check Drawbridge.")
        }
        AttentionReason::NeedsInput => format!("Your task for {peer} needs a reply."),
        AttentionReason::Unread(Kind::Question) => format!("Your question to {peer} has a result."),
        AttentionReason::Unread(Kind::Task) => format!("Your task for {peer} has ended."),
        AttentionReason::Unread(Kind::Offer) => format!("A transfer with {peer} has ended."),
        AttentionReason::Unread(_) => format!("Your request to {peer} has a result."),
    }
}
