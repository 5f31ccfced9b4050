use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Host, Internet, Node, Program, within};
use crate::support::Scratch;

const PORT: u16 = 4443;

/// `drawbridge relay` on a public host.
pub struct Relay {
    pub host: Host,
    /// What it prints for `use-relay`.
    pub address: String,
    program: Option<Program>,
    scratch: Scratch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RelayUse {
    Hiding,
    Fallback,
}

impl Relay {
    pub fn start(internet: &Internet) -> Self {
        let (host, scratch) = (internet.server(), Scratch::new());
        let mut relay = Self { host, address: String::new(), program: None, scratch };
        relay.restart();
        relay
    }

    pub fn restart(&mut self) {
        self.kill();
        self.host.namespace.enter();
        let listen = self.host.at(PORT).to_string();
        let mut program =
            Program::start(&mut self.scratch.command(&["relay", "--listen", &listen]));
        let printed = program.await_output("drawbridge use-relay ");
        self.address = printed.split_whitespace().next().unwrap().to_owned();
        self.program = Some(program);
    }

    pub fn kill(&mut self) {
        self.program = None;
    }

    pub fn pid(&self) -> u32 {
        self.program.as_ref().unwrap().pid()
    }

    pub fn allow(&self, key: impl ToString) {
        self.host.namespace.enter();
        let allowed = self.scratch.run(&["relay", "allow", &key.to_string()]);
        assert!(allowed.ok, "{}", allowed.stderr);
    }

    /// Admits the node, has its person choose this relay, and waits until it listens there.
    pub fn serve(&self, node: &mut Node, usage: RelayUse) {
        self.allow(node.key());
        let mut arguments = vec!["use-relay", &self.address];
        arguments.extend((usage == RelayUse::Fallback).then_some("--fallback"));
        let raised = node.visit().scratch.run(&arguments);
        assert!(raised.ok, "{}", raised.stderr);
        node.visit().page.approve("relay");
        node.await_relay("listening");
    }

    /// All the writable memory of its process, which is where decrypted bytes would be.
    pub fn memory(&self) -> Vec<u8> {
        let process = format!("/proc/{}", self.pid());
        let maps = std::fs::read_to_string(format!("{process}/maps")).unwrap();
        let (memory, mut bytes) = (File::open(format!("{process}/mem")).unwrap(), Vec::new());
        for (range, _) in maps.lines().filter_map(|line| line.split_once(" rw")) {
            let (start, end) = range.split_once('-').unwrap();
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            let mut region = vec![0; (end - start) as usize];
            // A region may have gone since the map was read.
            let read = memory.read_at(&mut region, start).unwrap_or(0);
            bytes.extend_from_slice(&region[..read]);
        }
        bytes
    }
}

impl Node {
    #[track_caller]
    pub fn await_relay(&mut self, state: &str) {
        within(60, &format!("the relay to be {state}"), || {
            (self.report("status").0["relay"]["state"] == state).then_some(())
        });
    }
}
