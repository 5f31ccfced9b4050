//! The Linux sandbox: new namespaces, in which only the paths of the view are mounted.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, thread};

use drawbridge_clients::wake::text;
use drawbridge_model::{RunFailure, RunFault};
use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use rustix::process::{Pid, PidfdFlags, Signal, getegid, geteuid, pidfd_open, pidfd_send_signal};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use super::mount_check::MountIdentities;
use super::mounts::{Mount, MountLayout, TEMPORARY_FOLDER};
use super::start_barrier::{self, StartBarrier};
use super::{SandboxSpec, limits, overlay};
use crate::view::{FilesystemView, Permission, Source};

/// The sandbox's first process. It counts as ended only once the kernel has ended all the others.
pub struct ProcessTree {
    /// A pidfd. Like a pipe, it becomes readable when the process ends.
    first: pipe::Receiver,
    first_id: Pid,
    /// Keeps alive the thread that started the sandbox. See [`spawn`].
    _parent: mpsc::Sender<()>,
}

/// The system paths that every run can read: programs, and only those settings that programs need.
/// The rest of /etc may hold secrets.
pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/run/current-system/sw",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/gai.conf",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];
/// Where to look for bubblewrap. PATH is never used, because it may include folders that an agent
/// can write in.
const PROGRAM_PATHS: [&str; 4] =
    ["/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];
/// Root without capabilities cannot start a nested sandbox, so it gets this user id inside.
const UID_FOR_ROOT: u32 = 1000;
const MAX_ATTEMPTS: usize = 3;

pub async fn start(spec: SandboxSpec) -> Result<(Child, ProcessTree), RunFailure> {
    let mut attempts = 1;
    loop {
        let layout = MountLayout::of(&spec);
        match start_with(&spec, &layout).await {
            // A file that is mounted individually may have been replaced or removed at that moment.
            Err(_) if layout.has_rebuilt_folders && attempts < MAX_ATTEMPTS => attempts += 1,
            started => return started,
        }
    }
}

async fn start_with(
    spec: &SandboxSpec,
    layout: &MountLayout,
) -> Result<(Child, ProcessTree), RunFailure> {
    let bwrap = program().ok_or_else(|| {
        RunFault::NoSandbox.because(
            "The sandbox needs bubblewrap. Install it, for example with `sudo apt install \
             bubblewrap`.",
        )
    })?;
    let shown = layout.mounts.iter().filter(|(_, mount)| mount.is_shown());
    let identities = MountIdentities::record(shown.filter_map(|(path, _)| {
        match spec.view.sources.get(path) {
            None => Some((path, path)),
            Some(Source::Folder(source)) => Some((source, path)),
            // The script that mounts the overlay makes the same check.
            Some(Source::Overlay(_)) => None,
        }
    }))?;
    let mut command = super::command(bwrap, spec);
    command.args(overlay::arguments_before(bwrap, &spec.view));
    command.args(arguments(spec, layout)).args(start_barrier::COMMAND_PREFIX).args(&spec.command);
    let refused = |cause| {
        RunFault::NoSandbox.because(format!(
            "The sandbox could not start ({cause}). Bubblewrap must be allowed to make user \
             namespaces: see docs/sandbox.md."
        ))
    };
    let (child, tree, barrier) = enter(command).await.map_err(refused)?;
    identities.check_seen_by(tree.first_id)?;
    limits::restrict(tree.first_id);
    barrier.open().await.map_err(refused)?;
    Ok((child, tree))
}

/// The path at which a run sees its temporary folder.
pub fn temporary(_own: &Path) -> PathBuf {
    TEMPORARY_FOLDER.into()
}

/// A command that succeeds only if a second sandbox can start inside this one.
pub fn nested_probe() -> Option<Vec<String>> {
    let words = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"];
    Some([text(program()?)].into_iter().chain(words.map(String::from)).collect())
}

/// The command prefix that confines an MCP server. It is empty, because a client's servers are
/// inside the sandbox already.
pub fn server_prefix(_view: &FilesystemView) -> Vec<String> {
    Vec::new()
}

pub fn caveats() -> Vec<String> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let caveat = "This system cannot keep a run from the desktop's abstract sockets, such as \
        X11's. That needs Linux 6.12 with Landlock.";
    strict.scope(Scope::AbstractUnixSocket).err().map(|_| caveat.to_owned()).into_iter().collect()
}

impl ProcessTree {
    pub async fn end(&mut self) {
        self.kill();
        let _ = self.first.readable().await;
    }

    /// Why the run must be stopped, if it uses too much.
    pub fn exceeded_limit(&self) -> Option<RunFailure> {
        limits::exceeded_limit(self.first_id)
    }

    fn kill(&self) {
        let _ = pidfd_send_signal(&self.first, Signal::KILL);
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn program() -> Option<&'static Path> {
    PROGRAM_PATHS.into_iter().map(Path::new).find(|path| path.is_file())
}

/// Starts the sandbox, and waits until its program has reached the start barrier.
async fn enter(mut command: Command) -> io::Result<(Child, ProcessTree, StartBarrier)> {
    let mut barrier = StartBarrier::on(&mut command)?;
    let (mut child, parent) = spawn(command).await?;
    let report: serde_json::Value = serde_json::from_slice(&barrier.reached(&mut child).await?)?;
    let first = report["child-pid"].as_i64().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
    let first_id = first.ok_or_else(|| io::Error::other("it named no process"))?;
    let first = pidfd_open(first_id, PidfdFlags::empty())?;
    let first = pipe::Receiver::from_owned_fd_unchecked(first)?;
    Ok((child, ProcessTree { first, first_id, _parent: parent }, barrier))
}

/// Spawns from a thread of its own, because Landlock restricts the calling thread permanently, and
/// the sandbox dies with the thread that started it. That thread lasts until the sender is dropped.
async fn spawn(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    let (spawned, child) = oneshot::channel();
    let (parent, released) = mpsc::channel();
    let runtime = tokio::runtime::Handle::current();
    thread::Builder::new().name("sandbox".to_owned()).spawn(move || {
        let _runtime = runtime.enter();
        let child =
            close_abstract_sockets().map_err(io::Error::other).and_then(|()| command.spawn());
        drop(command);
        let _ = spawned.send(child);
        let _ = released.recv();
    })?;
    Ok((child.await.map_err(io::Error::other)??, parent))
}

/// Keeps this thread and its children from connecting to outside abstract sockets. Those belong to
/// the network namespace, which the run shares with this computer. On an older kernel this does
/// nothing, and the page shows a caveat.
fn close_abstract_sockets() -> Result<(), landlock::RulesetError> {
    Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self().map(drop)
}

fn arguments(spec: &SandboxSpec, layout: &MountLayout) -> Vec<OsString> {
    let mut arguments = Vec::new();
    let mut add = |words: &[&str], paths: &[&Path]| {
        arguments.extend(words.iter().map(OsString::from).chain(paths.iter().map(OsString::from)));
    };
    add(&["--unshare-all", "--unshare-user", "--cap-drop", "ALL"], &[]);
    add(&["--die-with-parent", "--new-session"], &[]);
    add(&["--info-fd", &start_barrier::REPORT_DESCRIPTOR.to_string()], &[]);
    if spec.network {
        add(&["--share-net"], &[]);
    }
    let [user, group] = match geteuid().is_root() {
        true => [UID_FOR_ROOT; 2],
        false => [geteuid().as_raw(), getegid().as_raw()],
    };
    add(&["--uid", &user.to_string(), "--gid", &group.to_string()], &[]);
    let mut emptied = Vec::new();
    for (path, mount) in &layout.mounts {
        let source = match spec.view.sources.get(path) {
            None => path.clone(),
            Some(Source::Folder(folder)) => folder.clone(),
            Some(Source::Overlay(layer)) => layer.join(overlay::MERGED),
        };
        match mount {
            Mount::Host(Permission::Read) => add(&["--ro-bind"], &[&source, path]),
            Mount::Host(Permission::Write) => add(&["--bind"], &[&source, path]),
            Mount::Host(Permission::Hidden) if path.is_dir() => {
                add(&["--tmpfs"], &[path]);
                emptied.push(path);
            }
            Mount::Host(Permission::Hidden) => add(&["--ro-bind", "/dev/null"], &[path]),
            Mount::Scratch => add(&["--tmpfs"], &[path]),
            Mount::Processes => add(&["--proc"], &[path]),
            Mount::Devices => add(&["--dev"], &[path]),
        }
    }
    layout.links.iter().for_each(|(link, target)| add(&["--symlink"], &[target, link]));
    emptied.into_iter().for_each(|path| add(&["--remount-ro"], &[path]));
    add(&["--remount-ro", "/", "--chdir"], &[&spec.work_folder]);
    add(&["--"], &[]);
    arguments
}
