//! `ui`, `id`, `pending`, `deny` and `audit`. They can do no more than an agent can, and
//! most work while the node is stopped.

use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use drawbridge_api::Call;
use drawbridge_api::commands::{ApprovalPage, CheckAuditLog, Deny, Pending};
use drawbridge_api::results::Status;
use drawbridge_api::tools::Whoami;
use drawbridge_exchange::views::WaitingCard;
use drawbridge_platform::Home;
use drawbridge_store::AuditReport;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::process::protect_memory;
use super::{DEFAULT_PORT, Format, passphrase, say};
use crate::control::{Client, start_command};
use crate::page;

pub async fn ui(home: &Home) -> anyhow::Result<()> {
    match running_status(home).await? {
        Some(status) => say!("{}", status.approval_page),
        None => {
            let last =
                || page::address(home.profile().map_or(DEFAULT_PORT, |profile| profile.page_port));
            say!("{}", locked_page(home).await.unwrap_or_else(last));
            eprintln!("{}", stopped_or_locked_message(home).await);
        }
    }
    Ok(())
}

pub async fn id(home: &Home) -> anyhow::Result<()> {
    match running_status(home).await? {
        Some(status) => say!("{}", status.key),
        None => {
            let stopped_or_locked_message = stopped_or_locked_message(home).await;
            say!("{}", home.profile().context(stopped_or_locked_message.clone())?.public_key);
            eprintln!("{stopped_or_locked_message}");
        }
    }
    Ok(())
}

pub async fn pending(home: &Home, format: Format) -> anyhow::Result<()> {
    let result = Client::new(home.clone()).call(Pending).await?;
    if format.json {
        say!("{}", json!(result));
        return Ok(());
    }
    let cards = result.pending;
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
    let result = Client::new(home.clone()).call(Deny { id }).await?;
    say!("{}", result.message);
    Ok(())
}

/// Checks the audit log. A running node has the log's key. Otherwise, the passphrase is needed to
/// read the key from the vault.
pub async fn audit(
    home: &Home,
    format: Format,
    source: passphrase::PassphraseSource,
) -> anyhow::Result<ExitCode> {
    let report: AuditReport = match call_if_running(home, CheckAuditLog).await? {
        Some(report) => report,
        None if !home.vault().try_exists()? => {
            bail!("There is no vault to check the log against. {}", not_running(home))
        }
        None => {
            protect_memory()?;
            let lock = home.lock()?;
            let is_stopped_or_locked = lock.is_some() || locked_page(home).await.is_some();
            ensure!(is_stopped_or_locked, "Drawbridge is starting. Try again once it runs.");
            source.open_vault(home)?.audit_check()?.run(true)?
        }
    };
    match format.json {
        true => say!("{}", json!(report)),
        false => say!("{}", report.message),
    }
    Ok(if report.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub async fn running_status(home: &Home) -> anyhow::Result<Option<Status>> {
    Ok(call_if_running(home, Whoami {}).await?.map(|result| result.status))
}

/// Makes the call, or returns `None` if the node is stopped or locked.
pub async fn call_if_running<C: Call<Output: DeserializeOwned>>(
    home: &Home,
    call: C,
) -> anyhow::Result<Option<C::Output>> {
    match Client::new(home.clone()).call(call).await {
        Ok(result) => Ok(Some(result)),
        Err(report) if matches!(&*report.code, "not_running" | "locked") => Ok(None),
        Err(report) => Err(report.into()),
    }
}

/// The page of a node that is running and locked.
pub async fn locked_page(home: &Home) -> Option<Url> {
    let client = Client::new(home.clone());
    client.call(Pending).await.err().filter(|report| report.code == "locked")?;
    // Check the address, because it comes from whatever listens on the socket and will be opened in
    // a browser.
    page::forwarded_address(&client.call(ApprovalPage).await.ok()?).ok()
}

/// The message that a command prints if the node is stopped or locked.
pub async fn stopped_or_locked_message(home: &Home) -> String {
    match locked_page(home).await {
        Some(page) => format!("Drawbridge is locked. To unlock it, sign in at {page}"),
        None => not_running(home),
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
