//! `service`: starts the node at login, locked. The files that it writes contain no secret.

mod command;

use std::path::PathBuf;
use std::process::{Command as Process, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::Subcommand;
use command::ServiceCommand;
use drawbridge_clients::either_of;
use drawbridge_clients::wake::{Host, variables_for_service};
use drawbridge_model::Digest;
use drawbridge_platform::Home;

use super::client_config::{folder_in_variable, program_and_home_options, write_config};
use super::process::start_detached;
use super::start::ListenOptions;
use super::vault::ensure_set_up;
use super::{DEFAULT_PORT, say};
use crate::page;

/// Advice on macOS's Local Network permission. A program that a terminal starts has the terminal's
/// permission, but a launch agent needs its own.
pub const LOCAL_NETWORK: &str = "From macOS 15, the service reaches computers on your own network only \
    if you allow drawbridge under System Settings → Privacy & Security → Local Network.";
const RUN_KEY: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run";

#[derive(Subcommand)]
pub enum Command {
    /// Start Drawbridge at every login; you unlock it on the page
    Install(ListenOptions),
    /// Stop Drawbridge, and no longer start it at login
    Remove,
}

/// A per-user service of the operating system, which needs no administrator rights.
struct Service {
    name: String,
    system: System,
}

enum System {
    Systemd(PathBuf),
    Launchd(PathBuf),
    /// On Windows, the service is a registry value under [`RUN_KEY`].
    Windows,
}

pub fn run(home: &Home, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Install(listen) => install(home, listen),
        Command::Remove => {
            say!("{}", remove(home)?.unwrap_or("There is no service to remove."));
            Ok(())
        }
    }
}

/// Always false on Windows, where the service is not a file.
pub fn is_installed(home: &Home) -> bool {
    Service::of(home).is_ok_and(|service| match service.system {
        System::Systemd(file) | System::Launchd(file) => file.exists(),
        System::Windows => false,
    })
}

/// Returns a message about what was done, or `None` if there was no service.
pub fn remove(home: &Home) -> anyhow::Result<Option<&'static str>> {
    let Service { name, system } = Service::of(home)?;
    match system {
        System::Systemd(file) | System::Launchd(file) if !file.exists() => return Ok(None),
        System::Systemd(file) => {
            run_program("systemctl", &["--user", "disable", "--now", &name])?;
            fs::remove_file(file)?;
            run_program("systemctl", &["--user", "daemon-reload"])?;
        }
        System::Launchd(file) => {
            // `launchctl remove` fails if the service is not loaded.
            if run_program("launchctl", &["remove", &name]).is_ok() {
                await_stop(home);
            }
            fs::remove_file(file)?;
        }
        System::Windows => {
            let done = "Removed the service. A node that it started runs until you log out.";
            return Ok(run_program("reg", &["delete", RUN_KEY, "/v", &name, "/f"])
                .ok()
                .map(|()| done));
        }
    }
    Ok(Some("Stopped and removed the service."))
}

fn install(home: &Home, listen: ListenOptions) -> anyhow::Result<()> {
    ensure_set_up(home)?;
    let last_port = home.profile().map_or(DEFAULT_PORT, |profile| profile.page_port);
    let port = listen.port.unwrap_or(last_port);
    let (program, options) = program_and_home_options(home)?;
    let mut words: Vec<_> = [program].into_iter().chain(options).collect();
    words.extend(["start", "--locked", "--no-open", "--no-register", "--port"].map(String::from));
    words.push(port.to_string());
    words.extend(
        listen
            .page_origin
            .iter()
            .flat_map(|origin| ["--page-origin".to_owned(), origin.to_string()]),
    );
    words.extend(listen.loopback.then(|| "--loopback".to_owned()));
    let host = Host::current().map_err(|failure| anyhow::anyhow!(failure.detail))?;
    let (mut variables, secret) = variables_for_service(&host);
    variables.insert("PATH".to_owned(), env::var("PATH").unwrap_or_default());
    let command = ServiceCommand::new(words, variables)?;
    let is_stopped = home.lock()?.is_some();
    Service::of(home)?.install(&command, is_stopped).with_context(|| {
        format!(
            "The service was not installed. You can have your desktop run this at login: {command}"
        )
    })?;
    let page = match (listen.page_origin, port) {
        (None, 0) => "the address that `drawbridge ui` prints".to_owned(),
        (origin, _) => origin.unwrap_or(page::address(port)).to_string(),
    };
    match is_stopped {
        true => say!("Drawbridge is starting, and will at every login. Unlock it at {page}"),
        false => say!(
            "Drawbridge is running already. From your next login on it starts by itself, locked, \
             at {page}"
        ),
    }
    if !secret.is_empty() && cfg!(unix) {
        say!(
            "The service does not get {}, since its file must contain no secret. If a woken agent needs \
             that, set it in the agent client's own settings.",
            either_of(secret)
        );
    }
    if cfg!(target_os = "macos") {
        say!("{LOCAL_NETWORK}");
    }
    if cfg!(target_os = "linux") {
        say!(
            "To have it start at boot and outlast your login, as on a server: loginctl \
             enable-linger"
        );
    }
    Ok(())
}

impl Service {
    fn of(home: &Home) -> anyhow::Result<Self> {
        let user = env::home_dir().context("Your home folder is unknown. Set HOME.")?;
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

    fn install(&self, command: &ServiceCommand, start_now: bool) -> anyhow::Result<()> {
        let name = self.name.as_str();
        match &self.system {
            System::Systemd(file) => {
                write_config(file, &command.systemd_unit())?;
                let enable = ["--user", "enable", name, "--now"];
                run_program("systemctl", &["--user", "daemon-reload"])
                    .and_then(|()| {
                        run_program("systemctl", &enable[..if start_now { 4 } else { 3 }])
                    })
                    .inspect_err(|_| drop(fs::remove_file(file)))?;
            }
            System::Launchd(file) => {
                write_config(file, &command.launchd_agent(name))?;
                if start_now {
                    run_program("launchctl", &["remove", name]).ok();
                    run_program("launchctl", &["load", "-w", &file.to_string_lossy()])?;
                }
            }
            System::Windows => {
                run_program(
                    "reg",
                    &["add", RUN_KEY, "/v", name, "/d", &command.windows_command()?, "/f"],
                )?;
                if start_now {
                    start_detached(command.words())?;
                }
            }
        }
        Ok(())
    }
}

/// Waits up to five seconds for the node to stop, which launchd does not wait for.
fn await_stop(home: &Home) {
    for _ in (0..50).take_while(|_| matches!(home.lock(), Ok(None))) {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

fn run_program(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    let output = Process::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("{program} cannot be run"))?;
    let stderr = String::from_utf8_lossy(output.stderr.trim_ascii());
    ensure!(output.status.success(), "{program} {} failed: {stderr}", arguments.join(" "));
    Ok(())
}
