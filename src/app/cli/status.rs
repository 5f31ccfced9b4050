//! `status`: whether the node runs, what waits, and the paired computers.

use drawbridge_api::results::Status;
use drawbridge_exchange::RelayStatus;
use drawbridge_exchange::views::{InboxCounts, PeerStatus};
use drawbridge_platform::Home;
use serde_json::{Value, json};

use super::inert::print_json;
use super::inspect::{locked_page, running_status, stopped_or_locked_message};
use super::{Format, printable, say};

pub async fn run(home: &Home, format: Format) -> anyhow::Result<()> {
    match (running_status(home).await?, format.json) {
        (Some(status), true) => {
            let mut fields = json!(status);
            fields["running"] = true.into();
            fields["locked"] = false.into();
            print_json(&fields);
        }
        (None, true) => print_json(&stopped_or_locked_fields(home).await),
        (None, false) => say!("{}", stopped_or_locked_message(home).await),
        (Some(status), false) => print_status(status),
    }
    Ok(())
}

async fn stopped_or_locked_fields(home: &Home) -> Value {
    let (name, key) = home.profile().map(|profile| (profile.name, profile.public_key)).unzip();
    let page = locked_page(home).await;
    let mut fields = json!({
        "running": page.is_some(),
        "locked": page.is_some(),
        "name": name,
        "key": key,
        "message": stopped_or_locked_message(home).await,
    });
    page.into_iter().for_each(|page| fields["approval_page"] = page.as_str().into());
    fields
}

fn print_status(status: Status) {
    say!("Drawbridge is running as {}.", status.name);
    say!("Approval page: {}", status.approval_page);
    say!("Waiting for you: {}", status.waiting);
    let InboxCounts { unanswered, unread, needs_input } = status.inbox;
    say!("Requests to answer: {unanswered}");
    say!("Unread results: {unread}");
    say!("Tasks that need a reply: {needs_input}");
    if status.paused {
        say!("It is paused, so nothing comes in or goes out. Resume it on the page.");
    }
    if let Some(newer) = status.update.available {
        say!("Version {} can be installed in Settings.", newer.version);
    }
    if !status.has_passkey {
        say!("There is no passkey yet. Set one up on the page.");
    }
    if let Some(RelayStatus { address, fallback, state, problem }) = status.relay {
        let role = if fallback { "as a fallback" } else { "hiding this computer" };
        say!("Relay: {address}, {role} ({})", state.to_string().replace('_', " "));
        problem.iter().for_each(|problem| say!("  {} {}", problem.cause, problem.fix));
    }
    if status.peers.is_empty() {
        say!("No computer is paired.");
    }
    status.peers.iter().for_each(print_peer);
}

fn print_peer(peer: &PeerStatus) {
    match peer.path {
        Some(path) if peer.paused => say!("  {:<20} online ({path}), paused", peer.name),
        Some(path) => say!("  {:<20} online ({path})", peer.name),
        None => say!("  {:<20} offline", peer.name),
    }
    peer.problem.iter().for_each(|problem| say!("    {}\n    {}", problem.cause, problem.fix));
    for project in &peer.projects {
        let access = if project.tasks { "read and tasks" } else { "read" };
        let line =
            format!("{} ({access})  {}", project.name.as_str(), project.description.as_str());
        say!("    project {}", printable(line.trim_end()));
    }
}
