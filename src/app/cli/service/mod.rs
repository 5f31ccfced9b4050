//! `service`: starts the node at login, locked. What it writes holds no secret.

mod entry;

use std::path::PathBuf;
use std::process::{Command as Process, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::Subcommand;
use drawbridge_model::Digest;
use drawbridge_platform::Home;
use entry::Entry;

use super::client_config::{folder_in_variable, this_program, write_config};
use super::keys::ensure_set_up;
use super::process::start_unseen;
use super::start::Place;
use super::{DEFAULT_PORT, say};
use crate::page;

const RUN_KEY: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run";

#[derive(Subcommand)]
pub enum Command {
    /// Start Drawbridge at every login; you unlock it on the page
    Install(Place),
    /// Stop it, and no longer start it at login
    Remove,
}

/// The system's own way to run a person's program from login on, which needs no administrator.
struct Service {
    name: String,
    system: System,
}

enum System {
    Systemd(PathBuf),
    Launchd(PathBuf),
    /// A value under [`RUN_KEY`].
    Windows,
}

pub fn run(home: &Home, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Install(place) => install(home, place),
        Command::Remove => {
            say!("{}", remove(home)?.unwrap_or("There is no service to remove."));
            Ok(())
        }
    }
}

/// What was done, unless there was no service.
pub fn remove(home: &Home) -> anyhow::Result<Option<&'static str>> {
    let Service { name, system } = Service::of(home)?;
    match system {
        System::Systemd(file) | System::Launchd(file) if !file.exists() => return Ok(None),
        System::Systemd(file) => {
            call("systemctl", &["--user", "disable", "--now", &name])?;
            fs::remove_file(file)?;
            call("systemctl", &["--user", "daemon-reload"])?;
        }
        System::Launchd(file) => {
            // It fails if the service is not loaded.
            if call("launchctl", &["remove", &name]).is_ok() {
                await_stop(home);
            }
            fs::remove_file(file)?;
        }
        System::Windows => {
            let done = "Removed the service. A node that it started runs until you log out.";
            return Ok(call("reg", &["delete", RUN_KEY, "/v", &name, "/f"]).ok().map(|()| done));
        }
    }
    Ok(Some("Stopped and removed the service."))
}

fn install(home: &Home, place: Place) -> anyhow::Result<()> {
    ensure_set_up(home)?;
    let last_port = home.profile().map_or(DEFAULT_PORT, |profile| profile.page_port);
    let port = place.port.unwrap_or(last_port);
    let (program, options) = this_program(home)?;
    let mut words: Vec<_> = [program].into_iter().chain(options).collect();
    words.extend(["start", "--locked", "--no-open", "--no-register", "--port"].map(String::from));
    words.push(port.to_string());
    words.extend(
        place.page_origin.iter().flat_map(|it| ["--page-origin".to_owned(), it.to_string()]),
    );
    words.extend(place.loopback.then(|| "--loopback".to_owned()));
    let entry = Entry::new(words, env::var("PATH").unwrap_or_default())?;
    let is_free = home.lock()?.is_some();
    Service::of(home)?.install(&entry, is_free).with_context(|| {
        format!(
            "The service was not installed. You can have your desktop run this at login: {entry}"
        )
    })?;
    let page = match (place.page_origin, port) {
        (None, 0) => "the address that `drawbridge ui` prints".to_owned(),
        (origin, _) => origin.unwrap_or(page::address(port)).to_string(),
    };
    match is_free {
        true => say!("Drawbridge is starting, and will at every login. Unlock it at {page}"),
        false => say!(
            "Drawbridge is running already. From your next login on it starts by itself, locked, at {page}"
        ),
    }
    if cfg!(target_os = "linux") {
        say!(
            "To have it start at boot and outlast your login, as on a server: loginctl enable-linger"
        );
    }
    Ok(())
}

impl Service {
    fn of(home: &Home) -> anyhow::Result<Self> {
        let user = env::home_dir().context("Your home directory is unknown. Set HOME.")?;
        let hash = Digest::of(home.path().as_os_str().as_encoded_bytes()).to_string();
        let name = match home.is_standard() {
            true => "drawbridge".to_owned(),
            false => format!("drawbridge-{}", &hash[..8]),
        };
        let system = if cfg!(windows) {
            System::Windows
        } else if cfg!(target_os = "macos") {
            System::Launchd(user.join(format!("Library/LaunchAgents/{name}.plist")))
        } else {
            let config =
                folder_in_variable("XDG_CONFIG_HOME")?.unwrap_or_else(|| user.join(".config"));
            System::Systemd(config.join(format!("systemd/user/{name}.service")))
        };
        Ok(Self { name, system })
    }

    fn install(&self, entry: &Entry, start_now: bool) -> anyhow::Result<()> {
        let name = self.name.as_str();
        match &self.system {
            System::Systemd(file) => {
                write_config(file, &entry.systemd_unit())?;
                let enable = ["--user", "enable", name, "--now"];
                call("systemctl", &["--user", "daemon-reload"])
                    .and_then(|()| call("systemctl", &enable[..if start_now { 4 } else { 3 }]))
                    .inspect_err(|_| drop(fs::remove_file(file)))?;
            }
            System::Launchd(file) => {
                write_config(file, &entry.launchd_agent(name))?;
                if start_now {
                    call("launchctl", &["remove", name]).ok();
                    call("launchctl", &["load", "-w", &file.to_string_lossy()])?;
                }
            }
            System::Windows => {
                call("reg", &["add", RUN_KEY, "/v", name, "/d", &entry.windows_command()?, "/f"])?;
                if start_now {
                    start_unseen(entry.words())?;
                }
            }
        }
        Ok(())
    }
}

/// launchd does not wait for the node to stop.
fn await_stop(home: &Home) {
    for _ in (0..50).take_while(|_| matches!(home.lock(), Ok(None))) {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

fn call(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    let output = Process::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("{program} cannot be run"))?;
    let complaint = String::from_utf8_lossy(output.stderr.trim_ascii());
    ensure!(output.status.success(), "{program} {} failed: {complaint}", arguments.join(" "));
    Ok(())
}
