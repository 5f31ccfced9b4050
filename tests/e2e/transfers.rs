//! Transfers that are interrupted. The two nodes run in turns, so a test can stop at any byte.

use std::time::Duration;

use drawbridge_model::Digest;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::{Value, json};

use crate::support::*;

const TOTAL: u64 = 32 * 1024 * 1024;
/// How far the sender may be ahead of the receiver.
const WINDOW: u64 = TOTAL / 84;

/// Between turns, both nodes are paused.
struct Transfer {
    receiver: Computer,
    sender: Computer,
    id: Value,
}

fn pause(computer: &Computer) {
    kill_process(pid(computer), Signal::STOP).unwrap();
    waitpid(Some(pid(computer)), WaitOptions::UNTRACED).unwrap();
}

fn resume(computer: &Computer) {
    kill_process(pid(computer), Signal::CONT).unwrap();
}

fn give_turn(computer: &Computer, milliseconds: u64) {
    resume(computer);
    std::thread::sleep(Duration::from_millis(milliseconds));
    pause(computer);
}

fn pid(computer: &Computer) -> Pid {
    Pid::from_raw(computer.node.as_ref().unwrap().pid() as i32).unwrap()
}

impl Transfer {
    fn approved(bulk: &str) -> Self {
        let (mut receiver, mut sender) = sharing(true);
        if bulk != "auto" {
            let settings = json!({ "network": { "bulk": bulk } });
            receiver.scratch.write(".drawbridge/settings.json", settings.to_string());
            receiver.restart();
        }
        sender.scratch.write("work/data.bin", noise(TOTAL as usize));
        let id = receiver.request_file("data.bin");
        sender.page.card_for(&id);
        pause(&receiver);
        sender.page.approve_card(&id);
        pause(&sender);
        Self { receiver, sender, id }
    }

    fn written(&self) -> u64 {
        self.receiver
            .workspace(&self.id)
            .join("partial")
            .metadata()
            .map_or(0, |metadata| metadata.len())
    }

    /// To within half a window, which is 0.8%.
    fn run_to(&self, percent: u64) {
        let deadline = std::time::Instant::now() + 4 * PATIENCE;
        while self.written() < TOTAL * percent / 100 - WINDOW / 2 {
            assert!(std::time::Instant::now() < deadline, "stuck at {}", self.written());
            give_turn(&self.sender, 3);
            give_turn(&self.receiver, 3);
        }
        assert!(self.written() < TOTAL);
        assert!(tree(self.receiver.scratch.path(".drawbridge/received")).is_empty());
    }

    fn release(&self) {
        resume(&self.sender);
        resume(&self.receiver);
    }

    /// The byte from which each pipe was opened, and its carrier.
    fn pipes(&self) -> Vec<(u64, String)> {
        let log = self.receiver.scratch.read("log.txt");
        let pipes =
            log.lines().filter_map(|line| line.split_once(" from byte ")?.1.split_once(" over "));
        pipes.map(|(from, carrier)| (from.parse().unwrap(), carrier.to_owned())).collect()
    }

    fn await_arrival(&mut self) {
        let done = self.receiver.agent.await_state(&self.id, "done");
        let expected = Digest::of(&noise(TOTAL as usize));
        assert_eq!(Digest::of(&std::fs::read(path_in(&done)).unwrap()), expected);
        assert_eq!(done["sha256"], json!(expected));
        assert_eq!(tree(path_in(&done).parent().unwrap()).len(), 1);
        self.sender.agent.await_state(&self.id, "done");
        [&self.sender, &self.receiver].into_iter().for_each(Computer::await_no_workspace);
    }
}

fn survives_kills(victim: fn(&mut Transfer) -> &mut Computer, bulk: &str, carrier: &str) {
    let mut transfer = Transfer::approved(bulk);
    let mut kept = Vec::new();
    for percent in [10, 70, 99] {
        transfer.run_to(percent);
        kept.push((transfer.written(), transfer.pipes().len()));
        victim(&mut transfer).restart();
        pause(victim(&mut transfer));
    }
    transfer.release();
    transfer.await_arrival();
    let pipes = transfer.pipes();
    assert_eq!(pipes[0], (0, carrier.to_owned()));
    for (written, earlier) in kept {
        assert!(pipes[earlier..].iter().all(|&(from, _)| from >= written), "{written}: {pipes:?}");
    }
}

#[test]
fn the_sender_is_killed_at_10_70_and_99_percent() {
    survives_kills(|transfer| &mut transfer.sender, "auto", "tcp");
}

#[test]
fn the_receiver_is_killed_at_10_70_and_99_percent() {
    survives_kills(|transfer| &mut transfer.receiver, "auto", "tcp");
}

#[test]
fn the_sender_is_killed_on_quic() {
    survives_kills(|transfer| &mut transfer.sender, "quic", "quic");
}

#[test]
fn the_receiver_is_killed_on_quic() {
    survives_kills(|transfer| &mut transfer.receiver, "quic", "quic");
}

#[test]
fn under_two_percent_is_ever_in_flight_and_progress_shows_meanwhile() {
    let mut transfer = Transfer::approved("auto");
    transfer.run_to(50);
    let before = transfer.written();
    give_turn(&transfer.sender, 500);
    resume(&transfer.receiver);
    let (receiver, id) = (&mut transfer.receiver, &transfer.id);
    let progress = eventually("progress", || {
        let progress = receiver.agent.call("get_file", json!({ "id": id }))["progress"].take();
        (progress["bytes"].as_u64() > Some(before)).then_some(progress)
    });
    assert!(progress["seconds_left"].is_u64() && progress["total"] == TOTAL, "{progress}");
    assert!((transfer.written() - before) * 50 < TOTAL);
    transfer.release();
    transfer.await_arrival();
}

#[test]
fn after_a_restart_progress_is_what_has_arrived_or_else_not_shown() {
    let mut transfer = Transfer::approved("auto");
    transfer.run_to(10);
    let (written, query) = (transfer.written(), json!({ "id": transfer.id }));
    transfer.receiver.kill();
    transfer.sender.restart();
    assert!(transfer.sender.agent.call("get_file", query.clone())["progress"].is_null());
    transfer.sender.kill();
    transfer.receiver.restart();
    let shown = eventually("progress", || {
        transfer.receiver.agent.call("get_file", query.clone())["progress"]["bytes"].as_u64()
    });
    assert!(shown >= written);
}

#[test]
fn either_end_can_stop_it_and_nothing_is_left() {
    type Stop = fn(&mut Computer, &Value);
    let cancel: Stop =
        |computer, id| drop(computer.agent.call("cancel_request", json!({ "id": id })));
    let cases: [(bool, Stop, &str); 3] = [
        (true, cancel, "cancelled"),
        (false, cancel, "cancelled"),
        (true, |sender, _| sender.set_rule("files", "never"), "denied"),
    ];
    for (by_sender, stop, state) in cases {
        let transfer = Transfer::approved("auto");
        transfer.run_to(10);
        let Transfer { mut receiver, mut sender, id } = transfer;
        let (near, far) =
            if by_sender { (&mut sender, &mut receiver) } else { (&mut receiver, &mut sender) };
        resume(near);
        stop(near, &id);
        resume(far);
        far.agent.await_state(&id, state);
        receiver.assert_nothing_arrived();
        sender.await_no_workspace();
    }
}

#[test]
fn a_transfer_that_a_tighter_rule_recalls_waits_for_its_card_and_then_goes_on() {
    let (mut receiver, mut sender) = sharing(true);
    sender.set_rule("files", "automatic");
    sender.scratch.write("work/data.bin", noise(TOTAL as usize));
    pause(&sender);
    let id = receiver.request_file("data.bin");
    pause(&receiver);
    let mut transfer = Transfer { receiver, sender, id: id.clone() };
    transfer.run_to(10);
    resume(&transfer.sender);
    transfer.sender.set_rule("files", "ask");
    resume(&transfer.receiver);
    transfer.receiver.agent.await_state(&id, "waiting_for_them");
    let kept = transfer.written();
    assert!(kept < TOTAL / 5);
    transfer.sender.page.approve_card(&id);
    transfer.await_arrival();
    assert!(transfer.pipes().last().unwrap().0 >= kept);
}
