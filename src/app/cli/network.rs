//! `use-relay` and `doctor`.

use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use clap::Args;
use drawbridge_api::commands;
use drawbridge_exchange::Check;
use drawbridge_model::RelayChoice;
use drawbridge_platform::Home;
use serde_json::json;

use super::inspect::{call_if_running, locked_page};
use super::{Format, say};
use crate::control::{Client, start_command};

#[derive(Args)]
pub struct UseRelay {
    /// KEY@HOST:PORT, as `drawbridge relay` prints it, or `off`
    relay: String,
    /// Try direct connections first. Without this, only the relay is ever contacted
    #[arg(long)]
    fallback: bool,
}

pub async fn use_relay(home: &Home, UseRelay { relay, fallback }: UseRelay) -> anyhow::Result<()> {
    let choice = if relay.trim().eq_ignore_ascii_case("off") {
        ensure!(!fallback, "`use-relay off` takes no --fallback. Give a relay, or leave it out.");
        None
    } else {
        Some(RelayChoice { address: relay.parse().map_err(|error| anyhow!("{error}"))?, fallback })
    };
    let result = Client::new(home.clone()).call(commands::UseRelay { choice }).await?;
    say!("{}", result.message);
    Ok(())
}

/// Runs every check and prints the results. The network is checked only if the node is running,
/// because a stopped node's relay setting is in the vault, and may forbid direct traffic.
pub async fn doctor(home: &Home, format: Format) -> anyhow::Result<ExitCode> {
    let guard_home = home.clone();
    let guard_checks = tokio::task::spawn_blocking(move || {
        [super::guard::checks(&guard_home), super::engines::checks(&guard_home)].concat()
    });
    let node_checks: Option<Vec<Check>> = call_if_running(home, commands::Checkup).await?;
    let (locked, start) = (locked_page(home).await, start_command(home));
    let running = node_checks.is_some() || locked.is_some();
    let node = match (locked, running, home.vault().exists()) {
        (Some(page), ..) => Check::failed(
            "node",
            "Drawbridge is locked, so the network was not checked.",
            format!("Sign in at {page}"),
        ),
        (_, true, _) => Check::passed("node", "Drawbridge is running."),
        (_, false, true) => Check::failed(
            "node",
            "Drawbridge is not running, so the network was not checked.",
            format!("Run `{start}`."),
        ),
        (_, false, false) => Check::failed(
            "node",
            "Drawbridge is not running, and not set up yet.",
            format!("Run `{start} --name NAME`."),
        ),
    };
    let settings = home.settings_file().exists().then(|| match home.settings() {
        Ok(_) => Check::passed("settings", "settings.json is valid."),
        Err(error) => Check::failed("settings", error.root_cause(), format!("{error}.")),
    });
    let permission =
        (cfg!(target_os = "macos") && super::service::is_installed(home)).then(|| Check {
            fix: Some(super::service::LOCAL_NETWORK.to_owned()),
            ..Check::passed(
                "service",
                "It is installed. Its Local Network permission cannot be read.",
            )
        });
    let checks = [node]
        .into_iter()
        .chain(settings)
        .chain(permission)
        .chain(node_checks.into_iter().flatten());
    let checks: Vec<_> = checks.chain(guard_checks.await?).collect();
    let ok = checks.iter().all(|check| check.ok);
    if format.json {
        say!("{}", json!({ "ok": ok, "running": running, "checks": checks }));
    } else {
        for Check { name, ok, message, fix } in checks {
            say!("{}  {name:<14}  {message}", if ok { "ok  " } else { "FAIL" });
            fix.iter().for_each(|fix| say!("{:22}{fix}", ""));
        }
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
