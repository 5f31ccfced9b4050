//! Looking for a newer release, and installing one that the person has approved.

use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use drawbridge_api::results::{AvailableUpdate, UpdateStatus};
use drawbridge_checkpoint::passkey::TouchChallenge;
use drawbridge_checkpoint::{Action, Cleared};
use drawbridge_exchange::account;
use drawbridge_model::{Problem, Release, Timestamp};
use drawbridge_net::NetworkScope;
use tokio::sync::Notify;

use super::blocking::blocking;
use super::{Handover, Node};
use crate::update;
use crate::update::{Build, InstalledBinary, UpdateChannel};

const USUAL_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
const MIN_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// How often to look at the clock for a due check. One long timer would stand still while a laptop
/// sleeps.
const TICK: Duration = Duration::from_secs(10 * 60);
const TRIAL_TIME: Duration = Duration::from_secs(60);

pub struct Updates {
    /// Where updates come from, or why they are off.
    channel: Result<UpdateChannel, &'static str>,
    program: Option<InstalledBinary>,
    last_check: Mutex<LastCheck>,
    /// An installation takes this permit, and keeps it for good if it succeeds.
    installing: tokio::sync::Semaphore,
    installed: Notify,
}

#[derive(Default)]
struct LastCheck {
    checked: Option<Timestamp>,
    available: Option<Release>,
    problem: Option<String>,
    /// Why the last upgrade was rolled back.
    failed_start: Option<String>,
}

impl Updates {
    pub fn new(scope: NetworkScope) -> Self {
        let program = InstalledBinary::running().ok();
        let channel = match UpdateChannel::of(Build::current()) {
            _ if program.as_ref().is_some_and(InstalledBinary::is_packaged) => {
                Err("Updates are left to the package manager that installed Drawbridge. Restart \
                 Drawbridge after one.")
            }
            None => Err("Updates are off: this build has no release address and key."),
            Some(channel) if scope == NetworkScope::Loopback && !channel.is_on_this_computer() => {
                Err("Updates are off, because Drawbridge was started with --loopback.")
            }
            Some(channel) => Ok(channel),
        };
        let (last_check, installed) = Default::default();
        Self { channel, program, last_check, installing: tokio::sync::Semaphore::new(1), installed }
    }

    fn last_check(&self) -> MutexGuard<'_, LastCheck> {
        self.last_check.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    pub fn update_status(&self) -> UpdateStatus {
        let (last_check, off) = (self.0.updates.last_check(), self.channel().err());
        let available = last_check.available.clone().filter(|_| off.is_none());
        UpdateStatus {
            version: update::version().to_owned(),
            code: Build::current().code.map(str::to_owned),
            off: off.map(str::to_owned),
            checked: last_check.checked,
            available: available.map(|Release { version, changes, code, .. }| AvailableUpdate {
                version: version.to_string(),
                changes,
                code: code.into(),
            }),
            problem: last_check.failed_start.clone().or(last_check.problem.clone()),
        }
    }

    /// Checks for a release, unless that was done within the last hour. The page calls this when it
    /// opens.
    pub async fn check_for_update(&self) {
        self.check_if_due(MIN_INTERVAL).await;
    }

    /// Starts the touch for installing `version`, which is the one that the page showed.
    pub async fn start_update(&self, version: &str) -> Result<TouchChallenge, Problem> {
        self.channel().map_err(|off| Problem::UpdateFailed(off.to_owned()))?;
        let release = self.0.updates.last_check().available.clone();
        let release = release.filter(|release| release.version.to_string() == version);
        let gone =
            || Problem::UpdateFailed("That version is not on offer. Check again.".to_owned());
        self.start_touch(Action::InstallUpdate(release.ok_or_else(gone)?.into())).await
    }

    /// Waits until an upgrade has replaced this program's binary.
    pub async fn replaced(&self) {
        self.0.updates.installed.notified().await;
    }

    /// Adopts the sign-ins of the process that this one replaces.
    pub fn take_over(&self, handover: Handover) {
        self.0.sign_in.restore_sessions(handover.sessions);
        self.0.updates.last_check().failed_start = handover.failure;
    }

    pub async fn handover(&self) -> Result<Handover, Problem> {
        let key = self.read(|state| Ok(account::data_key(state))).await?;
        let page_port = self.page().port_or_known_default().unwrap_or_default();
        Ok(Handover { key, sessions: self.0.sign_in.open_sessions(), page_port, failure: None })
    }

    pub(super) async fn keep_checking_for_updates(self) {
        while self.0.updates.channel.is_ok() {
            self.check_if_due(USUAL_INTERVAL).await;
            tokio::time::sleep(TICK).await;
        }
    }

    pub(super) async fn install(&self, release: Cleared<Release>) -> Result<(), Problem> {
        let busy = |_| Problem::UpdateFailed("Another installation is under way.".to_owned());
        let permit = self.0.updates.installing.try_acquire().map_err(busy)?;
        let installed = self.test_and_replace_binary(release.into_item()).await;
        installed.map_err(|error| Problem::UpdateFailed(format!("{error:#}.")))?;
        permit.forget();
        self.0.updates.installed.notify_one();
        Ok(())
    }

    /// Downloads the release and replaces this program's binary with it. The new binary must first
    /// show that it runs here and can open the vault, while the current one keeps running.
    async fn test_and_replace_binary(&self, release: Release) -> anyhow::Result<()> {
        self.channel().map_err(anyhow::Error::msg)?;
        let program = self.0.updates.program.clone().context("This program's file is gone")?;
        let (target, version) = (program.clone(), release.version.to_string());
        let download = blocking(move || target.download(&release)).await?;
        let mut trial = Command::new(download.path());
        trial.arg("--home").arg(self.0.home.path()).arg("try-handover");
        self.handover().await?.give_to(trial.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let mut trial = tokio::process::Command::from(trial);
        let output = tokio::time::timeout(TRIAL_TIME, trial.kill_on_drop(true).output()).await;
        let output = output.map_err(anyhow::Error::from).and_then(|output| Ok(output?));
        let output = output.context("The new version does not run here")?;
        ensure!(
            output.status.success() && output.stdout.trim_ascii() == version.as_bytes(),
            "The new version failed its trial ({}) {}",
            output.status,
            String::from_utf8_lossy(output.stderr.trim_ascii()).trim_end_matches('.')
        );
        program.replace_with(download).context("The program could not be replaced")
    }

    async fn check_if_due(&self, interval: Duration) {
        let (Ok(channel), now) = (self.channel(), Timestamp::now()) else { return };
        if !self.0.updates.last_check().begin_check(interval, now) {
            return;
        }
        let found = blocking(move || channel.check()).await;
        self.0.updates.last_check().end_check(found);
        self.send_to_engine(|engine| engine.exchange.note_change());
    }

    fn channel(&self) -> Result<UpdateChannel, &'static str> {
        let channel = self.0.updates.channel.clone()?;
        match self.0.network.relay_epoch().hides() {
            true => Err(
                "Updates are off while you hide behind a relay, as a check would show your address.",
            ),
            false => Ok(channel),
        }
    }
}

impl LastCheck {
    /// Returns whether a check is due, and if so records that one has begun.
    fn begin_check(&mut self, interval: Duration, now: Timestamp) -> bool {
        let interval = if self.problem.is_some() { MIN_INTERVAL } else { interval };
        let is_due = !self.checked.is_some_and(|last| now.is_within(interval, last));
        if is_due {
            self.checked = Some(now);
        }
        is_due
    }

    /// A check that fails, as when a laptop wakes before its Wi-Fi, leaves a known release on offer.
    fn end_check(&mut self, found: anyhow::Result<Option<Release>>) {
        match found {
            Ok(release) => (self.available, self.problem) = (release, None),
            Err(error) => self.problem = Some(format!("{error:#}.")),
        }
    }
}

#[cfg(test)]
#[test]
fn the_page_brings_a_check_at_most_hourly_and_the_clock_every_six_hours() {
    let (mut last_check, at) =
        (LastCheck::default(), |minutes| Timestamp::default() + Duration::from_mins(minutes));
    let checks = [
        (USUAL_INTERVAL, 0),
        (MIN_INTERVAL, 59),
        (MIN_INTERVAL, 60),
        (USUAL_INTERVAL, 419),
        (USUAL_INTERVAL, 420),
    ];
    assert_eq!(
        checks.map(|(interval, minutes)| last_check.begin_check(interval, at(minutes))),
        [true, false, true, false, true]
    );
    last_check.end_check(Err(anyhow::anyhow!("No network")));
    assert_eq!(
        [479, 480].map(|minutes| last_check.begin_check(USUAL_INTERVAL, at(minutes))),
        [false, true]
    );
}
