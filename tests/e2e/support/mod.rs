//! Nodes in scratch folders, on loopback, with an emptied environment.

mod agent;
mod files;
mod page;
mod scripted_peer;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use agent::{Agent, arguments_for};
pub use files::*;
pub use page::{Page, http};
pub use scripted_peer::{Line, ScriptedPeer};
use serde_json::{Value, json};

pub const PASSPHRASE: &str = "correct horse battery";
pub const START: [&str; 4] = ["start", "--loopback", "--no-open", "--passphrase-stdin"];
/// Generous, because it only decides how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A stand-in for the user's home directory, with Drawbridge's folder in its usual place.
pub struct Scratch {
    folder: tempfile::TempDir,
    program: PathBuf,
}

/// A `drawbridge start` process, killed on drop.
pub struct Running {
    child: Child,
    pub port: u16,
    /// What it printed before it was ready.
    pub greeting: String,
}

/// A running node with its agent and its signed-in person.
pub struct Computer {
    pub agent: Agent,
    pub page: Page,
    pub node: Option<Running>,
    pub scratch: Scratch,
}

pub struct Output {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        let program = std::env::var_os("DRAWBRIDGE_BIN");
        Self::with_program(program.unwrap_or(env!("CARGO_BIN_EXE_drawbridge").into()).into())
    }

    pub fn with_program(program: PathBuf) -> Self {
        Self { folder: tempfile::Builder::new().prefix("db-").tempdir().unwrap(), program }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let (mut command, home) = (Command::new(&self.program), self.folder.path());
        command.args(arguments).env_clear().env("HOME", home).current_dir(home);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.run_with(arguments, "")
    }

    pub fn run_with(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        // A command that fails before it reads closes the pipe.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            ok: output.status.success(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Its log, at the most talkative level, goes to `log.txt`.
    pub fn start(&self, arguments: &[&str]) -> Running {
        self.launch(self.command(&[&START, arguments].concat()).env("DRAWBRIDGE_LOG", "trace"))
    }

    /// Gives a `start` command its passphrase, and waits until the node is ready.
    pub fn launch(&self, start: &mut Command) -> Running {
        let log = std::fs::File::options().create(true).append(true).open(self.path("log.txt"));
        let child = start.stderr(log.unwrap()).spawn().unwrap();
        let mut node = Running { child, port: 0, greeting: String::new() };
        writeln!(node.child.stdin.take().unwrap(), "{PASSPHRASE}").unwrap();
        for line in BufReader::new(node.child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if let Some(rest) = line.strip_prefix("Approval page: http://localhost:") {
                node.port = rest.strip_suffix("/ui").unwrap().parse().unwrap();
                return node;
            }
            node.greeting += &(line + "\n");
        }
        panic!("it did not start: {}", self.read("log.txt"));
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Stops the node as a service manager does, and waits until it has ended.
    #[cfg(target_os = "linux")]
    pub fn stop(mut self) {
        assert!(Command::new("kill").arg(self.pid().to_string()).status().unwrap().success());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(self.path("log.txt")).unwrap_or_default());
        }
    }
}

impl Computer {
    pub fn new(name: &str) -> Self {
        Self::on(Scratch::new(), name)
    }

    pub fn on(scratch: Scratch, name: &str) -> Self {
        let node = scratch.start(&["--name", name, "--port", "0"]);
        let mut page = Page::signed_in(node.port);
        page.enrol();
        Self { agent: Agent::new(&scratch), page, node: Some(node), scratch }
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.node = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let node = self.node.insert(self.scratch.start(&["--port", "0"]));
        self.page.sign_in_at(node.port);
    }

    pub fn invite(&mut self) -> String {
        self.agent.call("create_invite", json!({}))["code"].as_str().unwrap().to_owned()
    }

    /// Joins, touches Join, and returns the request's id.
    pub fn join(&mut self, code: &str, trusted: bool) -> Value {
        let id = self.agent.call("join_with_invite", json!({ "code": code }))["id"].take();
        self.page.pair("join", trusted);
        id
    }

    pub fn await_online(&mut self, online: bool) {
        eventually("the peer's state to change", || {
            (self.agent.call("whoami", json!({}))["peers"][0]["online"] == online).then_some(())
        });
    }
}

/// Alice and Bob, paired and online.
pub fn paired(trusted: bool) -> (Computer, Computer) {
    pair(Computer::new("alice"), Computer::new("bob"), trusted)
}

pub fn pair(mut alice: Computer, mut bob: Computer, trusted: bool) -> (Computer, Computer) {
    let join = bob.join(&alice.invite(), trusted);
    alice.page.pair("pair", trusted);
    bob.agent.await_state(&join, "done");
    alice.await_online(true);
    (alice, bob)
}

#[track_caller]
pub fn eventually<T>(awaited: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {awaited}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
