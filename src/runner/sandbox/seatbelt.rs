//! The macOS sandbox: a Seatbelt profile that denies everything outside the view.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use drawbridge_clients::wake::text;
use drawbridge_model::{RunFailure, RunFault};
use tokio::process::{Child, Command};

use super::SandboxSpec;
use super::start_barrier::{self, StartBarrier};
use crate::view::{FilesystemView, Permission};

/// A watchdog process that kills the run when its input closes. That also happens if the node is
/// killed.
pub struct ProcessTree(Child);

/// What a known agent client needs beyond its view.
struct Client<'a> {
    work_folder: &'a Path,
    socket: Option<&'a Path>,
}

pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/opt/homebrew/bin",
    "/opt/homebrew/Cellar",
    "/opt/homebrew/etc/ca-certificates",
    "/opt/homebrew/etc/openssl@3",
    "/opt/homebrew/lib",
    "/opt/homebrew/opt",
    "/nix/store",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl",
    "/var/db/timezone",
    "/var/select",
];
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-map-executable ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.logd"))
"#;
/// These rules come after the paths, or a rule that makes the whole computer read-only would
/// override them.
const DEVICES: &str = r#"(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;
const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))
"#;
/// The system's certificates. The person's own keychain, which holds their logins, stays closed.
const CERTIFICATES: &str = r#"(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd"))
(allow file-read* (subpath "/private/var/db/mds") (subpath "/Library/Keychains"))
"#;
/// A script that kills a process group and its descendants once its input closes. Each process is
/// stopped before its children are listed, so that it starts no more.
const WATCHDOG: &str = r#"read -r _
end() { kill -STOP "$1"; for child in $(pgrep -P "$1"); do end "$child"; done; kill -KILL "$1"; }
for member in $(pgrep -g "$1"); do end "$member"; done"#;

pub async fn start(spec: SandboxSpec) -> Result<(Child, ProcessTree), RunFailure> {
    if !Path::new(SANDBOX_EXEC).is_file() {
        return Err(
            RunFault::NoSandbox.because("This system has no sandbox that Drawbridge knows.")
        );
    }
    let mut words = match spec.has_own_sandbox {
        true => Vec::new(),
        false => {
            let client =
                Client { work_folder: &spec.work_folder, socket: spec.workspace_socket.as_deref() };
            prefix(&spec.view, spec.network, spec.confines_itself.then_some(client))
        }
    };
    words.extend(start_barrier::COMMAND_PREFIX.map(String::from));
    let mut command = super::command(&words[0], &spec);
    command.args(&words[1..]).args(&spec.command);
    enter(command).await.map_err(|cause| {
        RunFault::NoSandbox.because(format!(
            "The sandbox could not start ({cause}). Start Drawbridge from a terminal that is not \
             itself in a sandbox."
        ))
    })
}

pub fn temporary(own: &Path) -> PathBuf {
    own.to_owned()
}

pub fn nested_probe() -> Option<Vec<String>> {
    None
}

/// The command prefix that confines an MCP server, for a client that is not itself in the sandbox.
pub fn server_prefix(view: &FilesystemView) -> Vec<String> {
    prefix(view, true, None)
}

pub fn caveats() -> Vec<String> {
    let caveat = "The sandbox is untested on macOS, and a process that detaches itself can outlast \
                  its run, though still confined.";
    vec![caveat.to_owned()]
}

impl ProcessTree {
    /// Always `None`, because memory and processes are not limited on this system.
    pub fn exceeded_limit(&self) -> Option<RunFailure> {
        None
    }

    pub async fn end(&mut self) {
        // Waiting for the watchdog closes its input.
        let _ = self.0.wait().await;
    }
}

/// Starts the command, and lets it pass the start barrier once its watchdog is running.
async fn enter(mut command: Command) -> io::Result<(Child, ProcessTree)> {
    let mut barrier = StartBarrier::on(&mut command)?;
    let mut child = command.spawn()?;
    drop(command);
    barrier.reached(&mut child).await?;
    let group = child.id().ok_or_else(|| io::Error::other("it ended at once"))?;
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG, "sh", &group.to_string()]).process_group(0);
    watchdog.env_clear().env("PATH", "/usr/bin:/bin");
    let tree = ProcessTree(watchdog.stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    barrier.open().await?;
    Ok((child, tree))
}

/// The `sandbox-exec` command line, with its profile, that goes before a program's own. A later
/// rule wins. Paths are parameters, so that no name can be read as a rule.
fn prefix(view: &FilesystemView, network: bool, client: Option<Client>) -> Vec<String> {
    let mut profile = [BASE, if network { NETWORK } else { "" }].concat();
    let mut words = vec![SANDBOX_EXEC.to_owned()];
    let mut define = |name: &str, path: &Path| words.push(format!("-D{name}={}", text(path)));
    for (number, (path, permission)) in view.permissions.iter().enumerate() {
        define(&format!("P{number}"), path);
        let place = format!(r#"(subpath (param "P{number}"))"#);
        profile += &match permission {
            Permission::Hidden => {
                format!("(deny file-read-data file-read-xattr file-write* {place})\n")
            }
            Permission::Read => format!(
                "(allow file-read-data file-read-xattr {place})\n(deny file-write* {place})\n"
            ),
            // Rules go by path, so moving the folder would uncover what is hidden in it.
            Permission::Write => format!(
                "(allow file-read-data file-read-xattr file-write* {place})\n\
                 (deny file-write-unlink (literal (param \"P{number}\")))\n"
            ),
        };
    }
    profile += DEVICES;
    let sockets =
        view.socket.as_deref().into_iter().chain(client.as_ref().and_then(|client| client.socket));
    for (number, socket) in sockets.enumerate() {
        define(&format!("S{number}"), socket);
        profile += &format!("(allow network-outbound (literal (param \"S{number}\")))\n");
    }
    if let Some(client) = client {
        // Clients that are built with Bun list every folder above their own at their start. This
        // shows the names in those folders, and no file's content.
        for (number, folder) in client.work_folder.ancestors().skip(1).enumerate() {
            define(&format!("A{number}"), folder);
            profile += &format!("(allow file-read-data (literal (param \"A{number}\")))\n");
        }
        profile += CERTIFICATES;
    }
    words.extend(["-p".to_owned(), profile]);
    words
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[test]
    fn the_innermost_path_wins_and_paths_are_passed_as_parameters() {
        let mut view = FilesystemView::default();
        view.set(Path::new(r#"/me/.drawbridge/runs/a"b"#), Permission::Write);
        view.set(Path::new("/me/.drawbridge"), Permission::Hidden);
        view.set(Path::new("/"), Permission::Read);
        let words = prefix(&view, false, None);
        assert_eq!(
            words[1..4],
            ["-DP0=/", "-DP1=/me/.drawbridge", r#"-DP2=/me/.drawbridge/runs/a"b"#]
        );
        let rules: Vec<_> = words[5].strip_prefix(BASE).unwrap().lines().collect();
        assert!(rules[2].starts_with("(deny file-read-data") && rules[2].contains("P1"));
        assert!(rules[3].starts_with("(allow") && rules[3].contains("P2"));
        assert!(
            rules[4].starts_with("(deny file-write-unlink (literal") && rules[4].contains("P2")
        );
        assert!(!words[5].contains("/me") && !words[5].contains("network"));
    }

    #[test]
    fn a_client_can_list_the_folders_above_its_own_and_read_nothing_in_them() {
        let client = Client { work_folder: Path::new("/me/shop"), socket: Some(Path::new("/s")) };
        let words = prefix(&FilesystemView::default(), false, Some(client));
        assert_eq!(words[1..4], ["-DS0=/s", "-DA0=/me", "-DA1=/"]);
        assert!(words[5].contains(r#"(allow file-read-data (literal (param "A0")))"#));
        assert!(!words[5].contains("subpath (param"));
    }

    #[tokio::test]
    async fn the_watchdog_kills_all_processes_when_it_is_dropped() {
        let mut command = Command::new(start_barrier::COMMAND_PREFIX[0]);
        // Job control gives the second process a group of its own, as an agent's shell does.
        let script = "(sleep 1000 &); set -m; sleep 1000 & printf x; wait";
        command.args(&start_barrier::COMMAND_PREFIX[1..]).args(["/bin/bash", "-c", script]);
        command.process_group(0).stdout(Stdio::piped());
        let (mut child, tree) = enter(command).await.unwrap();
        let mut stdout = child.stdout.take().unwrap();
        stdout.read_u8().await.unwrap();
        drop(tree);
        // The pipe ends only when all that hold it are gone.
        assert_eq!(stdout.read_to_end(&mut Vec::new()).await.unwrap(), 0);
    }
}
