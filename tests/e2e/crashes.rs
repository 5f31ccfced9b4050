//! `kill -9` at random moments, while questions, files and decisions flow both ways.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const KILLS: usize = 200;
const AT_ONCE: usize = 4;
const FILES: usize = 400;
const SETTINGS: &str = r#"{"limits": {"messagesPerMinute": 6000, "historyItems": 50000}}"#;
const THEIRS: &str = "untrusted_from_other_agent";

/// One computer's agents. A call that a kill interrupts is never repeated, so no text is sent
/// twice.
struct Traffic<'a> {
    scratch: &'a Scratch,
    asker: Agent,
    /// A separate connection, since otherwise each question would count as forwarding another.
    answerer: Agent,
    attempts: usize,
    /// What the node has acknowledged, by id: a question's text or a file's name.
    open: HashMap<String, String>,
    done: HashMap<String, String>,
    decisions: Vec<String>,
    read: HashMap<String, Value>,
    answered: HashSet<String>,
}

#[test]
fn nothing_acknowledged_is_lost_or_duplicated_in_two_hundred_kills() {
    let (alice, bob) = paired(true);
    let (scratches, mut nodes): (Vec<_>, Vec<_>) = [alice, bob].map(prepared).into_iter().unzip();
    let is_over = AtomicBool::new(false);
    let mut traffic: Vec<_> = scratches.iter().map(Traffic::new).collect();
    std::thread::scope(|scope| {
        for one in &mut traffic {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    one.ask();
                    one.answer();
                    one.collect();
                    std::thread::sleep(Duration::from_millis(15));
                }
            });
        }
        let killer = scope.spawn(|| {
            for random in noise(2 * KILLS).chunks(2) {
                std::thread::sleep(Duration::from_millis(random[0].into()));
                let victim = usize::from(random[1] % 2);
                drop(nodes.remove(victim));
                nodes.insert(victim, start(&scratches[victim]));
            }
        });
        let killed = killer.join();
        is_over.store(true, Relaxed);
        killed.unwrap();
    });
    eventually("every request to be answered", || {
        traffic.iter_mut().for_each(Traffic::answer);
        traffic.iter_mut().for_each(Traffic::collect);
        traffic.iter().all(|one| one.open.is_empty()).then_some(())
    });
    let [one, other] = &mut traffic[..] else { unreachable!() };
    one.check(other);
    other.check(one);
}

fn prepared(mut computer: Computer) -> (Scratch, Running) {
    for number in 0..FILES {
        computer.scratch.write(&format!("work/{number}.bin"), content_of(&format!("{number}.bin")));
    }
    computer.share(&["~/work"]);
    computer.set_rule("files", "automatic");
    computer.scratch.write(".drawbridge/settings.json", SETTINGS);
    computer.kill();
    let node = start(&computer.scratch);
    (computer.scratch, node)
}

fn start(scratch: &Scratch) -> Running {
    let node = scratch.launch(scratch.command(&START).args(["--port", "0", "--no-register"]));
    assert!(!node.greeting.contains("Warning"), "{}", node.greeting);
    node
}

fn content_of(name: &str) -> Vec<u8> {
    [name.as_bytes(), &noise(50_000)].concat()
}

impl<'a> Traffic<'a> {
    fn new(scratch: &'a Scratch) -> Self {
        let (asker, answerer) = (Agent::new(scratch), Agent::new(scratch));
        Self {
            scratch,
            asker,
            answerer,
            attempts: 0,
            open: HashMap::new(),
            done: HashMap::new(),
            decisions: Vec::new(),
            read: HashMap::new(),
            answered: HashSet::new(),
        }
    }

    fn ask(&mut self) {
        if self.open.len() >= AT_ONCE || self.asker.try_call("whoami", json!({})).is_err() {
            return;
        }
        self.attempts += 1;
        let (tool, field, text) = match self.attempts {
            number if number % 5 == 0 && number / 5 < FILES => {
                ("request_file", "path", format!("{}.bin", number / 5))
            }
            number if number % 5 == 1 => {
                let title = format!("n{number}x");
                let all =
                    json!({ "title": title, "decision": "Yes.", "why": "So.", "shared": true });
                self.decisions.extend(self.asker.try_call("record_decision", all).map(|_| title));
                return;
            }
            number => ("ask_peer", "question", format!("Where is crate {number}?")),
        };
        if let Ok(asked) = self.asker.try_call(tool, json!({ field: text, "wait_seconds": 0 })) {
            self.open.insert(asked["id"].as_str().unwrap().to_owned(), text);
        }
    }

    fn answer(&mut self) {
        let Ok(inbox) = self.answerer.try_call("check_inbox", json!({})) else { return };
        for item in inbox["items"].as_array().unwrap() {
            let question = item[THEIRS]["question"].as_str().unwrap().to_owned();
            assert!(!self.answered.contains(&question), "{question} came again after its answer");
            assert_eq!(
                *self.read.entry(question.clone()).or_insert(item["id"].clone()),
                item["id"]
            );
            let reply = json!({ "id": item["id"], "answer": format!("Not here: {question}") });
            self.answered.extend(self.answerer.try_call("reply_to_peer", reply).map(|_| question));
        }
    }

    fn collect(&mut self) {
        for (id, text) in self.open.clone() {
            let reply = match self.asker.try_call("get_reply", json!({ "id": id })) {
                Ok(reply) => reply,
                Err(error) => {
                    return assert_ne!(error["code"], "unknown_request", "{text} is lost");
                }
            };
            match (reply["state"].as_str().unwrap(), text.ends_with(".bin")) {
                ("queued" | "delivered" | "working", _) => continue,
                ("done", true) => assert!(path_in(&reply).ends_with(&text), "{reply}"),
                ("done", false) => assert_eq!(reply[THEIRS]["answer"], format!("Not here: {text}")),
                _ => panic!("{text} went wrong: {reply}"),
            }
            self.done.extend(self.open.remove_entry(&id));
        }
    }

    fn check(&mut self, peer: &mut Self) {
        let files = self.done.values().filter(|text| text.ends_with(".bin")).count();
        println!(
            "{} requests, {files} of files; {} decisions",
            self.done.len(),
            self.decisions.len()
        );
        assert!(files > 0 && self.done.len() > files && !self.decisions.is_empty());
        for (path, content) in tree(self.scratch.path(".drawbridge/received")) {
            // A second copy would have a number in its name.
            let name = path.rsplit('/').next().unwrap();
            assert!(content.is_none_or(|content| content == content_of(name)), "{path}");
        }
        for scratch in [self.scratch, peer.scratch] {
            assert!(scratch.run(&["audit"]).ok);
            let log = scratch.read(".drawbridge/audit.jsonl");
            let ends = Vec::from_iter(log.lines().filter(|line| line.contains(r#""ended""#)));
            let twice = |id: &&String| ends.iter().filter(|line| line.contains(*id)).count() > 1;
            assert_eq!(self.done.keys().find(twice), None);
        }
        for title in &self.decisions {
            let own = self.asker.call("search_my_brain", json!({ "query": title }));
            assert_eq!(own["total"], 1, "{title}");
        }
        let own = self.asker.call("search_my_brain", json!({ "query": "" }))["total"].take();
        eventually("the copy to be whole", || {
            let query = json!({ "query": self.decisions.last() });
            let found = peer.asker.call("ask_peer_brain", query);
            found[THEIRS]["decisions"].get(0).map(drop)
        });
        assert!(own.as_u64().unwrap() <= self.attempts.div_ceil(5) as u64);
    }
}
