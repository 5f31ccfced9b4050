//! The short commands. They have an agent's authority, and most work while the node is stopped.

use std::process::ExitCode;

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::launch::protect_memory;
use super::{DEFAULT_PORT, Format, passphrase, say};
use crate::control::{Call, Client, NoArguments, OneRequest, start_command};
use crate::exchange::{RelayStatus, WaitingCard};
use crate::node::Status;
use crate::page;
use crate::vault::{AuditReport, Home};

pub async fn ui(home: &Home) -> anyhow::Result<()> {
    match running_status(home).await? {
        Some(status) => say!("{}", status.approval_page),
        None => {
            say!(
                "{}",
                page::address(home.profile().map_or(DEFAULT_PORT, |profile| profile.page_port))
            );
            eprintln!("{}", not_running(home));
        }
    }
    Ok(())
}

pub async fn id(home: &Home) -> anyhow::Result<()> {
    match running_status(home).await? {
        Some(status) => say!("{}", status.key),
        None => {
            say!("{}", home.profile().with_context(|| not_running(home))?.public_key);
            eprintln!("{}", not_running(home));
        }
    }
    Ok(())
}

pub async fn status(home: &Home, format: Format) -> anyhow::Result<()> {
    match (running_status(home).await?, format.json) {
        (Some(status), true) => {
            let mut fields = json!(status);
            fields["running"] = true.into();
            say!("{fields}");
        }
        (None, true) => {
            let (name, key) =
                home.profile().map(|profile| (profile.name, profile.public_key)).unzip();
            say!(
                "{}",
                json!({ "running": false, "name": name, "key": key, "message": not_running(home) })
            );
        }
        (None, false) => say!("{}", not_running(home)),
        (Some(status), false) => {
            say!("Drawbridge is running as {}.", status.name);
            say!("Approval page: {}", status.approval_page);
            say!("Waiting for you: {}", status.waiting);
            if !status.has_passkey {
                say!("There is no passkey yet. Set one up on the page.");
            }
            if let Some(RelayStatus { address, fallback, state, problem }) = status.relay {
                let role = if fallback { "as a fallback" } else { "hiding this computer" };
                say!("Relay: {address}, {role} ({})", state.to_string().replace('_', " "));
                problem.iter().for_each(|it| say!("  {} {}", it.cause, it.fix));
            }
            if status.peers.is_empty() {
                say!("No computer is paired.");
            }
            for peer in status.peers {
                match peer.path {
                    Some(path) => say!("  {:<20} online ({path})", peer.name),
                    None => say!("  {:<20} offline", peer.name),
                }
                peer.problem.iter().for_each(|it| say!("    {}\n    {}", it.cause, it.fix));
            }
        }
    }
    Ok(())
}

pub async fn pending(home: &Home, format: Format) -> anyhow::Result<()> {
    let mut result = Client::new(home.clone()).call(Call::Pending).await?;
    if format.json {
        say!("{result}");
        return Ok(());
    }
    let cards: Vec<WaitingCard> = serde_json::from_value(result["pending"].take())?;
    for WaitingCard { id, kind, peer, age_seconds } in &cards {
        let age = jiff::SignedDuration::from_secs(age_seconds.cast_signed());
        say!("{id}  {kind:<13}  {peer:<20}  {age:#}");
    }
    match cards.len() {
        0 => say!("Nothing is waiting for you."),
        _ => say!(
            "Read and approve these on the page (`drawbridge ui`), or run `drawbridge deny ID`."
        ),
    }
    Ok(())
}

pub async fn deny(home: &Home, id: String) -> anyhow::Result<()> {
    let result = Client::new(home.clone()).call(Call::Deny(OneRequest { id })).await?;
    say!("{}", result.get("message").and_then(Value::as_str).unwrap_or_default());
    Ok(())
}

/// A running node holds the log's key. Without one, it takes the passphrase to get at it.
pub async fn audit(
    home: &Home,
    format: Format,
    source: passphrase::Source,
) -> anyhow::Result<ExitCode> {
    let report: AuditReport = match if_running(home, Call::Audit).await? {
        Some(report) => report,
        None if !home.vault().try_exists()? => {
            bail!("There is no vault to check the log against. {}", not_running(home))
        }
        None => {
            protect_memory()?;
            let _lock = home.lock()?.context("Drawbridge is starting. Try again once it runs.")?;
            source.open_vault(home)?.check_audit(true)?
        }
    };
    match format.json {
        true => say!("{}", json!(report)),
        false => say!("{}", report.message),
    }
    Ok(if report.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn running_status(home: &Home) -> anyhow::Result<Option<Status>> {
    if_running(home, Call::Whoami(NoArguments {})).await
}

pub async fn if_running<T: DeserializeOwned>(home: &Home, call: Call) -> anyhow::Result<Option<T>> {
    match Client::new(home.clone()).call(call).await {
        Ok(result) => Ok(Some(serde_json::from_value(result)?)),
        Err(report) if report.code == "not_running" => Ok(None),
        Err(report) => Err(report.into()),
    }
}

fn not_running(home: &Home) -> String {
    let command = start_command(home);
    match home.vault().exists() {
        true => format!("Drawbridge is not running. Start it with: {command}"),
        false => {
            format!("Drawbridge is not running, and not set up yet. Run: {command} --name NAME")
        }
    }
}
