//! A data folder on a disk that is full or read-only. Mounting one needs root, as the lab does.

use std::path::PathBuf;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};
use serde_json::json;

use super::rig::once;
use crate::support::*;

/// A mounted disk that only this thread and the programs that it starts can see.
struct Disk(PathBuf);

impl Disk {
    /// Returns Alice, and Bob, whose home folder is on the disk.
    fn under_bob() -> (Computer, Computer, Self) {
        let scratch = Scratch::new();
        let disk = Self(scratch.path(".drawbridge"));
        std::fs::create_dir(&disk.0).unwrap();
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        assert!(Command::new("mount").args(["--make-rprivate", "/"]).status().unwrap().success());
        disk.mount(&["-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs"]);
        let (alice, bob) = pair(Computer::new("alice"), Computer::on(scratch, "bob"), true);
        (alice, bob, disk)
    }

    fn mount(&self, options: &[&str]) {
        assert!(Command::new("mount").args(options).arg(&self.0).status().unwrap().success());
    }

    fn fill(&self) {
        let error = std::fs::write(self.0.join("filler"), vec![1; 9 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

/// Returns how many were acknowledged before the first refusal.
fn record_until_refused(bob: &mut Computer, round: &str) -> usize {
    let refused = |number: &usize| {
        let decision =
            json!({ "title": format!("{round} {number}"), "decision": "Yes.", "why": "So." });
        let error = bob.agent.try_call("record_decision", decision).err();
        error.inspect(|error| assert_says(&error["message"], "free space")).is_some()
    };
    (0..2000).find(refused).expect("the disk is full")
}

fn refusal_to_start(computer: &Computer) -> String {
    computer.scratch.run_with(&[&START[..], &["--port", "0"]].concat(), PASSPHRASE).stderr
}

#[test]
fn a_full_disk_refuses_what_it_cannot_store_and_loses_nothing() {
    once(|_| {
        let (mut alice, mut bob, disk) = Disk::under_bob();
        let before = alice.agent.ask("Is there room?")["id"].take();
        bob.agent.await_item(&before);

        disk.fill();
        let mut decisions = record_until_refused(&mut bob, "First");
        let during = alice.agent.ask(&"Is there room now? ".repeat(500))["id"].take();
        assert_eq!(alice.agent.call("get_reply", json!({ "id": during }))["state"], "queued");
        assert_eq!(bob.agent.items().len(), 1);
        assert!(bob.scratch.run(&["audit"]).ok);
        disk.free();
        alice.agent.await_state(&during, "delivered");

        disk.fill();
        decisions += record_until_refused(&mut bob, "Second");
        bob.kill();
        assert_says(refusal_to_start(&bob), "space");
        disk.free();
        bob.restart();
        assert!(bob.scratch.run(&["audit"]).ok);
        assert_eq!(
            bob.agent.items().iter().map(|item| &item["id"]).collect::<Vec<_>>(),
            [&before, &during]
        );
        assert_eq!(bob.agent.call("search_my_brain", json!({ "query": "" }))["total"], decisions);
    });
}

#[test]
fn a_read_only_data_folder_is_reported_and_requests_wait_for_it() {
    once(|_| {
        let (mut alice, mut bob, disk) = Disk::under_bob();
        bob.kill();
        disk.mount(&["-o", "remount,ro"]);
        assert_says(refusal_to_start(&bob), "Read-only file system");
        assert_says(bob.scratch.run(&["status"]).stdout, "not running");
        let id = alice.agent.ask("Are you there?")["id"].take();

        disk.mount(&["-o", "remount,rw"]);
        bob.restart();
        bob.agent.await_item(&id);
        assert!(bob.scratch.run(&["audit"]).ok);
    });
}
