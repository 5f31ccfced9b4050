use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::sched::{CloneFlags, setns, unshare};

use super::program::{DEBIAN_PYTHON, find};
use super::{Program, within};

/// A network namespace with no name. It ends with its last descriptor, thread and socket, so there
/// is nothing to clean up.
#[derive(Clone)]
pub struct Namespace(Arc<File>);

#[derive(Clone, Copy)]
pub struct LongLine {
    pub delay: Duration,
    pub loss: f64,
}

impl Namespace {
    pub fn new() -> Self {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let namespace = Self(Arc::new(File::open("/proc/thread-self/ns/net").unwrap()));
        // Otherwise an IPv6 address is unusable for its first second or two.
        namespace.set("ipv6/conf/all/accept_dad", "0");
        namespace.set("ipv6/conf/default/accept_dad", "0");
        namespace.ip("link set lo up");
        namespace
    }

    pub fn forwarding() -> Self {
        let namespace = Self::new();
        namespace.set("ipv4/ip_forward", "1");
        namespace.set("ipv6/conf/all/forwarding", "1");
        namespace
    }

    /// Moves the calling thread here.
    pub fn enter(&self) {
        setns(&*self.0, CloneFlags::CLONE_NEWNET).unwrap();
    }

    /// The path that `ip link … netns` takes.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }

    /// A setting below `/proc/sys/net`.
    pub fn set(&self, setting: &str, value: &str) {
        self.enter();
        std::fs::write(format!("/proc/sys/net/{setting}"), value).unwrap();
    }

    /// The command must be spawned before this thread enters another namespace.
    pub fn command(&self, program: &str) -> Command {
        self.enter();
        Command::new(find(program).unwrap_or_else(|| panic!("{program} is not installed")))
    }

    /// One command a line.
    #[track_caller]
    pub fn ip(&self, commands: &str) -> String {
        self.feed("ip", "-batch", commands)
    }

    #[track_caller]
    pub fn tc(&self, commands: &str) {
        self.feed("tc", "-batch", commands);
    }

    #[track_caller]
    pub fn nft(&self, rules: &str) -> String {
        self.feed("nft", "-f", rules)
    }

    /// A cable from the interface `near` here to `far` there.
    pub fn connect(&self, near: &str, other: &Self, far: &str) {
        let there = other.path();
        self.ip(&format!(
            "link add {near} type veth peer name {far} netns {there}
             link set {near} up"
        ));
        other.ip(&format!("link set {far} up"));
        self.await_carrier(near);
        other.await_carrier(far);
    }

    /// Like `connect`, but packets are delayed or lost in each direction. The line lasts as long as
    /// the returned program.
    pub fn connect_distant(&self, near: &str, other: &Self, far: &str, line: LongLine) -> Program {
        let mut command = self.command(DEBIAN_PYTHON);
        command.args(["-S", "-c", include_str!("delay_line.py"), near, far]);
        let mut program = Program::start(
            command.args([line.delay.as_millis().to_string(), line.loss.to_string()]),
        );
        program.await_output("ready");
        self.ip(&format!("link set {far} netns {}\nlink set {near} up", other.path()));
        other.ip(&format!("link set {far} up"));
        program
    }

    /// The kernel may take a second to notice a new link, and drops packets until then.
    pub fn await_carrier(&self, interface: &str) {
        let show = format!("link show {interface}");
        within(10, "a carrier", || self.ip(&show).contains("state UP").then_some(()));
    }

    #[track_caller]
    fn feed(&self, program: &str, option: &str, input: &str) -> String {
        let mut command = self.command(program);
        command.args([option, "-"]).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{input}").unwrap();
        let output = child.wait_with_output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} refused: {complaint}\n{input}");
        String::from_utf8(output.stdout).unwrap()
    }
}
