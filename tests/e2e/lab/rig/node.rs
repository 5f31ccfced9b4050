use std::path::Path;

use drawbridge_model::Bytes;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Host, Internet, program, within};
use crate::support::{Agent, Computer, Page, Running, Scratch};

/// Drawbridge on a host of the lab, with its agent and its signed-in person.
pub struct Node {
    pub name: &'static str,
    pub host: Host,
    /// For the next start.
    pub environment: Vec<(&'static str, String)>,
    computer: Computer,
    network: Value,
    log_name: String,
}

impl Node {
    pub fn start(internet: &Internet, host: Host, name: &'static str) -> Self {
        Self::start_with(internet, host, name, json!({}))
    }

    /// `changes` are keys of `network` in `settings.json`.
    pub fn start_with(internet: &Internet, host: Host, name: &'static str, changes: Value) -> Self {
        let mut network = json!({ "bootstrap": internet.dht.bootstrap(), "portMapping": false });
        merge(&mut network, changes);
        let scratch = Scratch::new();
        let node = launch(&host, &scratch, name, &network, &[]);
        let mut page = Page::signed_in(node.port);
        page.enrol();
        let computer = Computer { agent: Agent::new(&scratch), page, node: Some(node), scratch };
        let log_name = format!("{}-{name}.log", std::thread::current().name().unwrap_or("node"));
        Self { name, host, environment: Vec::new(), computer, network, log_name }
    }

    /// The page is on the host's own loopback, so this thread must go there to use it.
    pub fn visit(&mut self) -> &mut Computer {
        self.host.namespace.enter();
        &mut self.computer
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.computer.agent.call(tool, arguments)
    }

    /// What a command prints with `--json`, and whether it succeeded.
    pub fn report(&mut self, command: &str) -> (Value, bool) {
        let output = self.visit().scratch.run(&[command, "--json"]);
        (serde_json::from_str(&output.stdout).expect(&output.stderr), output.ok)
    }

    pub fn key(&mut self) -> Bytes<32> {
        self.visit().scratch.run(&["id"]).stdout.trim().parse().unwrap()
    }

    pub fn link_port(&self) -> u16 {
        let profile = self.computer.scratch.read(".drawbridge/profile.json");
        serde_json::from_str::<Value>(&profile).unwrap()["linkPort"].as_u64().unwrap() as u16
    }

    /// The first peer, as `whoami` gives it.
    pub fn peer(&mut self) -> Value {
        self.call("whoami", json!({}))["peers"][0].take()
    }

    #[track_caller]
    pub fn await_path(&mut self, seconds: u64, path: &str) {
        within(seconds, &format!("the path {path}"), || {
            (self.peer()["path"] == path).then_some(())
        });
    }

    pub fn kill(&mut self) {
        self.computer.kill();
    }

    pub fn signal(&self, signal: Signal) {
        program::signal(self.computer.node.as_ref().unwrap().pid(), signal);
    }

    /// For the next start.
    pub fn configure(&mut self, changes: Value) {
        merge(&mut self.network, changes);
    }

    /// Sets its clock by libfaketime, such as to `+1d`, from the next start.
    pub fn shift_clock(&mut self, offset: &str) {
        let mut command = self.host.namespace.command("faketime");
        let library =
            command.args(["-m", "-f", offset, "printenv", "LD_PRELOAD"]).output().unwrap();
        self.environment.extend([
            ("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim().to_owned()),
            ("FAKETIME", offset.to_owned()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".to_owned()),
        ]);
    }

    /// Nobody is signed in afterwards.
    pub fn restart(&mut self) {
        self.kill();
        self.computer.node = Some(launch(
            &self.host,
            &self.computer.scratch,
            self.name,
            &self.network,
            &self.environment,
        ));
    }

    pub fn sign_in(&mut self) {
        let computer = self.visit();
        computer.page.sign_in_at(computer.node.as_ref().unwrap().port);
    }
}

/// Trials run side by side and log a lot, so a log is kept as a file instead of being printed.
impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lab");
        let (log, kept) = (self.computer.scratch.path("log.txt"), folder.join(&self.log_name));
        std::fs::create_dir_all(folder).ok();
        std::fs::copy(&log, &kept).and_then(|_| std::fs::remove_file(log)).ok();
        if std::thread::panicking() {
            eprintln!("The log of {} is {}", self.name, kept.display());
        }
    }
}

/// The only place where a node starts without `--loopback`.
fn launch(
    host: &Host,
    scratch: &Scratch,
    name: &str,
    network: &Value,
    environment: &[(&str, String)],
) -> Running {
    scratch.write(".drawbridge/settings.json", json!({ "network": network }).to_string());
    let level = std::env::var("DRAWBRIDGE_LOG").unwrap_or("trace".to_owned());
    let mut start = scratch.command(&["start", "--no-open", "--no-register", "--passphrase-stdin"]);
    start.args(["--name", name, "--port", "0"]).env("DRAWBRIDGE_LOG", level);
    start.envs(environment.iter().cloned());
    host.namespace.enter();
    scratch.launch(&mut start)
}

fn merge(settings: &mut Value, changes: Value) {
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
}
