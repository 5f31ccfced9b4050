//! `drawbridge relay` and its subcommands, with the relay crate's client on the other side.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::sync::Arc;

use drawbridge_relay::{
    Address, Client, Error, Key, Listener, Options, Secret, Signer, State, Ticket, Transport,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::support::{PATIENCE, Scratch, assert_says, eventually, http};

pub const RELAY: [&str; 3] = ["relay", "--listen", "127.0.0.1:0"];
const TICKET: Ticket = Ticket([0x5a; 32]);

/// A `drawbridge relay` process, killed on drop.
pub struct Relay {
    child: Child,
    pub address: Address,
    greeting: String,
}

impl Relay {
    pub fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        Self::spawn(scratch, scratch.command(arguments))
    }

    fn spawn(scratch: &Scratch, mut command: Command) -> Self {
        let log = std::fs::File::create(scratch.path("log.txt")).unwrap();
        let mut child = command.env("DRAWBRIDGE_LOG", "trace").stderr(log).spawn().unwrap();
        let mut greeting = String::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if line.contains("drawbridge use-relay ") {
                return Self { child, address: line.parse().unwrap(), greeting };
            }
            greeting += &(line + "\n");
        }
        panic!("it did not start: {:?}", child.wait());
    }

    fn get(&self, path: &str) -> Value {
        let (_, rest) = self.greeting.split_once("http://127.0.0.1:").unwrap();
        let port = rest.split_once('/').unwrap().0.parse().unwrap();
        http(port, &format!("GET {path}"), &[("Host", "localhost")], "").ok()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn computer() -> (Key, Client) {
    let secret = Secret::random();
    let options =
        Options { may_dial: Arc::new(|_| true), beyond_loopback: false, bbr: true, proxy: None };
    (secret.key(), Client::new(options, Arc::new(secret)))
}

fn listen(client: &Client, relay: &Relay) -> Listener {
    client.listen(relay.address.clone(), watch::channel(vec![TICKET]).1)
}

async fn until(listener: &Listener, awaited: impl Fn(&State) -> bool) {
    timeout(PATIENCE, listener.state().wait_for(awaited)).await.unwrap().unwrap();
}

fn is_listening(state: &State) -> bool {
    matches!(state, State::Listening(_))
}

fn is_refused(state: &State) -> bool {
    *state == State::Failed(Error::NotAdmitted)
}

fn json_of(scratch: &Scratch, action: &str) -> Value {
    serde_json::from_str(&scratch.run(&["relay", action, "--json"]).stdout).unwrap()
}

#[tokio::test]
async fn allowing_and_removing_take_effect_on_a_running_relay_which_names_nobody() {
    let scratch = Scratch::new();
    let relay = Relay::start(&scratch, &RELAY);
    assert_says(&relay.greeting, "Nobody is admitted yet");
    let (key, bob) = computer();
    let mut listener = listen(&bob, &relay);
    until(&listener, is_refused).await;

    assert!(scratch.run(&["relay", "allow", &key.to_string(), "--label", "Bob's laptop"]).ok);
    let listed = json!([{ "key": key.to_string(), "label": "Bob's laptop" }]);
    assert_eq!(json_of(&scratch, "list")["admitted"], listed);
    until(&listener, is_listening).await;
    let (_, alice) = computer();
    let mut near = alice.dial(&relay.address, None, key, TICKET, Transport::Tcp).await.unwrap();
    let (mut far, _) = listener.accept().await;
    near.writer.write_all(b"hello").await.unwrap();
    near.writer.flush().await.unwrap();
    far.reader.read_exact(&mut [0; 5]).await.unwrap();

    let status = json_of(&scratch, "status");
    assert_eq!(status["address"], relay.address.to_string());
    assert_eq!([&status["counters"]["pipes"], &status["counters"]["bytes_total"]], [1, 5]);
    assert_eq!(relay.get("/health")["admitted"], 1);
    let metrics = relay.get("/metrics").as_str().unwrap().to_owned();
    assert_says(&metrics, "bytes_total counter\ndrawbridge_relay_bytes_total 5\n");

    assert!(scratch.run(&["relay", "remove", &key.to_string()]).ok);
    until(&listener, is_refused).await;
    timeout(PATIENCE, near.reader.read_u8()).await.unwrap().unwrap_err();
    let published = metrics + &scratch.read("log.txt");
    for private in [&key.to_string()[..16], "5a5a", "90, 90", "127.0.0.1", "laptop"] {
        assert!(!published.contains(private), "{private} is in: {published}");
    }
}

#[tokio::test]
async fn it_stops_on_a_signal_and_comes_back_with_its_key_and_its_listeners() {
    let scratch = Scratch::new();
    let (key, bob) = computer();
    assert!(scratch.run(&["relay", "allow", &key.to_string()]).ok);
    let mut relay = Relay::start(&scratch, &RELAY);
    assert!(!relay.greeting.contains("Nobody"));
    let (address, listener) = (relay.address.clone(), listen(&bob, &relay));
    let same_port = ["relay", "--listen", &format!("127.0.0.1:{}", address.port())];
    until(&listener, is_listening).await;
    for signal in [Signal::TERM, Signal::INT] {
        kill_process(Pid::from_child(&relay.child), signal).unwrap();
        until(&listener, |state| !is_listening(state)).await;
        assert!(eventually("the relay to stop", || relay.child.try_wait().unwrap()).success());
        assert!(!scratch.run(&["relay", "status"]).ok);
        relay = Relay::start(&scratch, &same_port);
        assert_eq!(relay.address, address);
        until(&listener, is_listening).await;
    }
}

#[test]
fn one_relay_runs_from_a_home_and_a_crash_frees_it() {
    let scratch = Scratch::new();
    assert_eq!(json_of(&scratch, "status")["running"], false);
    let relay = Relay::start(&scratch, &RELAY);
    assert_says(scratch.run(&RELAY).stderr, "already running");
    assert!(scratch.run(&["relay", "status"]).ok);
    let taken = format!("127.0.0.1:{}", relay.address.port());
    assert_says(scratch.run(&["relay", "--home", "other", "--listen", &taken]).stderr, "in use");
    drop(relay);
    let status = scratch.run(&["relay", "status"]);
    assert!(!status.ok);
    assert_says(status.stdout, "not running");
    Relay::start(&scratch, &RELAY);
}

#[test]
fn only_its_owner_can_read_the_key() {
    let scratch = Scratch::new();
    drop(Relay::start(&scratch, &RELAY));
    let key = scratch.path(".drawbridge/relay/key");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(key, PermissionsExt::from_mode(0o644)).unwrap();
    assert_says(scratch.run(&RELAY).stderr, "chmod 600");
}

#[test]
fn it_hands_out_the_address_that_it_is_given() {
    let scratch = Scratch::new();
    let with = |place| Relay::start(&scratch, &[&RELAY[..], &["--address", place]].concat());
    assert_says(&with("Relay.Example:443").address, "@relay.example:443");
    let relay = with("[2001:db8::1]");
    assert_says(&relay.greeting, &format!("listens on 127.0.0.1:{},", relay.address.port()));
}

#[test]
fn bad_arguments_get_a_message_that_names_the_mistake() {
    let scratch = Scratch::new();
    let key = "ab".repeat(32);
    for (arguments, cause) in [
        (&["relay", "allow", "laptop"][..], "64 hexadecimal digits"),
        (&["relay", "allow", &key, "--label", "a\nb"], "on one line"),
        (&["relay", "remove", &key], "does not admit that key"),
        (&["relay", "--listen", "somewhere"], "IP:PORT"),
        (&["relay", "--address", "0.0.0.0", "list"], "that others dial"),
        (&["relay", "--health", "0.0.0.0:47802", "list"], "loopback"),
        (&["relay", "--listen", "127.0.0.1:0", "list"], "for running the relay"),
    ] {
        let output = scratch.run(arguments);
        assert!(!output.ok, "{arguments:?}");
        assert_says(output.stderr, cause);
    }
    scratch.write(".drawbridge/relay/allowed.txt", format!("{key}\nlaptop\n"));
    assert_says(scratch.run(&["relay", "list"]).stderr, "allowed.txt: line 2 admits nobody");
    let _relay = Relay::start(&scratch, &RELAY);
    assert_says(scratch.read("log.txt"), "line 2 admits nobody");
}

#[test]
fn it_raises_its_limit_on_open_files_and_stays_within_it() {
    let scratch = Scratch::new();
    let mut shell = Command::new("/bin/sh");
    let script = "ulimit -Sn 100 && ulimit -Hn 500 && exec \"$@\"";
    shell.args(["-c", script, "sh", env!("CARGO_BIN_EXE_drawbridge")]).args(RELAY);
    shell.env_clear().env("HOME", scratch.path("")).stdout(std::process::Stdio::piped());
    assert_eq!(Relay::spawn(&scratch, shell).get("/health")["max_connections"], 436);
}
