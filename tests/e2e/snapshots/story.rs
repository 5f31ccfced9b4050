//! Steps on real nodes. After each, the nodes come to rest, and all that has changed is recorded.
//!
//! A step should finish or read only one request on each node, since several would be stored in the
//! order of their random ids.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::snapshot::Snapshot;
use super::vault::{Row, Vault};
use crate::support::*;

pub const ALICE: usize = 0;
pub const BOB: usize = 1;
pub const SHARED_PROJECT: &str = "0000000000000002";

const REQUEST_TABLES: [&str; 3] = ["requests", "history", "uncrossed"];
/// The stages that a request leaves by itself, as long as the peer does its part.
const PASSING_STAGES: [&str; 6] =
    ["queued", "preparing", "naming", "moving", "concluding", "applying"];

pub struct Story {
    pub snapshot: Snapshot,
    nodes: Vec<Node>,
    is_recording: bool,
}

struct Node {
    name: &'static str,
    computer: Computer,
    vault: Vault,
    audit_lines: usize,
    /// Each request's stored row and its `history/ID`, which is asked for only when that changes.
    details: HashMap<String, (Value, Value)>,
}

impl Story {
    /// With computers that are not paired yet.
    pub fn new(name: &'static str, computers: &[&'static str]) -> Self {
        let mut snapshot = Snapshot::new(name);
        let nodes = computers.iter().map(|&name| {
            let scratch = Scratch::new();
            scratch.write(".drawbridge/settings.json", "{limits: {messagesPerMinute: 6000}}");
            let computer = Computer::on(scratch, name);
            let (home, key) = (computer.scratch.path(""), computer.page.state()["key"].take());
            let home = home.to_str().unwrap().trim_end_matches('/');
            snapshot.placeholders.name(home, &format!("{name}'s home"));
            snapshot.placeholders.name(key.as_str().unwrap(), &format!("{name}'s key"));
            let vault = Vault::open(&computer.scratch);
            Node { name, computer, vault, audit_lines: 0, details: HashMap::new() }
        });
        let nodes = nodes.collect();
        Self { snapshot, nodes, is_recording: true }
    }

    /// Alice and Bob, with Ask me for everything. Nothing up to here is recorded.
    pub fn paired(name: &'static str) -> Self {
        let mut story = Self::new(name, &["alice", "bob"]);
        story.is_recording = false;
        story.pair();
        story.is_recording = true;
        story
    }

    pub fn pair(&mut self) {
        let code = self.call(ALICE, "create_invite", json!({}))["code"].take();
        let join = self.call(BOB, "join_with_invite", json!({ "code": code }))["id"].take();
        for (who, kind) in [(BOB, "join"), (ALICE, "pair")] {
            let card = self[who].page.card(kind);
            let action = json!({
                "type": "pair", "id": card["id"], "digest": card["digest"], "name": card["peer"],
                "trusted": false, "safety_number_checked": true,
            });
            let message = self[who].page.touch(action);
            self.record(who, &format!("approves {kind}"), &json!({ "message": message }));
            match who {
                BOB => {
                    self[ALICE].page.card("pair");
                    self[BOB].page.confirm_safety_numbers();
                }
                _ => [ALICE, BOB].into_iter().for_each(|who| self[who].await_online(true)),
            }
            self.observe();
        }
        self.call(BOB, "get_reply", json!({ "id": join }));
    }

    pub fn chapter(&mut self, title: &str) {
        self.snapshot.heading(title);
    }

    /// For a tool whose result does not depend on how fast the peer is.
    pub fn call(&mut self, who: usize, tool: &str, arguments: Value) -> Value {
        let result = self[who].agent.try_call(tool, arguments.clone());
        self.record_call(who, tool, &arguments, result)
    }

    /// For a tool that sets something going. Its first result depends on timing, so the one that is
    /// recorded is that of a retry at rest, or of `get_reply` if a retry would start afresh.
    pub fn send(&mut self, who: usize, tool: &str, arguments: Value) -> Value {
        let id = self[who].agent.call(tool, arguments.clone())["id"].take();
        self.settle();
        let reply = self[who].agent.call("get_reply", json!({ "id": id }));
        let is_over = ["done", "denied", "failed"].map(Value::from).contains(&reply["state"]);
        let result = match is_over && arguments["id"].is_null() {
            true => Ok(reply),
            false => self[who].agent.try_call(tool, arguments.clone()),
        };
        self.record_call(who, tool, &arguments, result);
        id
    }

    pub fn record_call(
        &mut self,
        who: usize,
        tool: &str,
        arguments: &Value,
        result: Result<Value, Value>,
    ) -> Value {
        self.snapshot.note_input(arguments);
        let result = result.unwrap_or_else(|error| json!({ "error": error }));
        self.record(who, &format!("calls {tool} {arguments} ->"), &result);
        self.observe();
        result
    }

    pub fn touch(&mut self, who: usize, what: &str, action: Value) {
        self.snapshot.note_input(&action);
        let message = self[who].page.touch(action);
        self.record(who, what, &json!({ "message": message }));
        self.observe();
    }

    /// A touch on the only card of this kind, with further fields of the action.
    #[track_caller]
    pub fn decide(&mut self, who: usize, kind: &str, mut action: Value) {
        let card = self[who].page.card(kind);
        let what = format!("touches {kind} {action}");
        (action["id"], action["digest"]) = (card["id"].clone(), card["digest"].clone());
        self.touch(who, &what, action);
    }

    #[track_caller]
    pub fn approve(&mut self, who: usize, kind: &str) {
        self.decide(who, kind, json!({ "type": "approve" }));
    }

    #[track_caller]
    pub fn deny(&mut self, who: usize, kind: &str) {
        let id = self[who].page.card(kind)["id"].take();
        self.post(who, "deny", json!({ "id": id }));
    }

    #[track_caller]
    pub fn deny_with_note(&mut self, who: usize, kind: &str, note: &str) {
        self.decide(who, kind, json!({ "type": "deny_with_note", "note": note }));
    }

    pub fn post(&mut self, who: usize, route: &str, body: Value) {
        let response = self[who].page.post(route, body.clone()).ok();
        self.record(who, &format!("posts {route} {body} ->"), &response);
        self.observe();
    }

    /// Only the given rules change.
    pub fn set_rules(&mut self, who: usize, changes: Value) {
        let mut peer = self[who].page.state()["peers"][0].take();
        peer["rules"].as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let action = json!({ "type": "set_rules", "key": peer["key"], "rules": peer["rules"] });
        self.touch(who, &format!("sets rules {changes}"), action);
    }

    pub fn share(&mut self, who: usize, folder: &str) {
        let action = self[who].saving_of(folder, "read", json!({ "id": SHARED_PROJECT }));
        self.touch(who, &format!("shares {folder}"), action);
    }

    pub fn rows(&self, who: usize) -> Vec<Row> {
        self.nodes[who].vault.rows()
    }

    /// Adds the lists that are too long to record at each step, and compares.
    pub fn finish(mut self) {
        self.chapter("At the end");
        for who in 0..self.nodes.len() {
            self.call(who, "list_requests", json!({}));
            let history = self[who].page.send("GET", "history", "").ok();
            self.snapshot.record("page", &format!("{} history", self.nodes[who].name), &history);
        }
        self.snapshot.check();
    }

    pub fn observe(&mut self) {
        self.settle();
        if self.is_recording {
            (0..self.nodes.len()).for_each(|who| self.record_node(who));
        }
    }

    pub fn record_node(&mut self, who: usize) {
        let (Node { name, computer, vault, audit_lines, details }, snapshot) =
            (&mut self.nodes[who], &mut self.snapshot);
        let get = |route: &str| computer.page.send("GET", route, "").ok();
        let rows = vault.rows();
        snapshot.record_changes("vault", name, &rows.iter().map(labelled).collect::<Vec<_>>());

        let mut state = get("state");
        let mut shown = Vec::new();
        for (list, key) in [("cards", "id"), ("peers", "name"), ("notices", "id")] {
            let items = state.as_object_mut().unwrap().remove(list).unwrap();
            for (index, item) in items.as_array().unwrap().iter().enumerate() {
                let key = item[key].as_str().filter(|_| list != "notices");
                let key = key.map_or(index.to_string(), str::to_owned);
                shown.push((format!("state.{list} {key}"), item.clone()));
            }
        }
        shown.extend([("state".to_owned(), state), ("brain".to_owned(), get("brain"))]);
        for row in rows.iter().filter(|row| REQUEST_TABLES.contains(&row.table.as_str())) {
            let route = format!("history/{}", row.id);
            if details.get(&row.id).is_none_or(|(stored, _)| *stored != row.content) {
                details.insert(row.id.clone(), (row.content.clone(), get(&route)));
            }
            shown.push((route, details[&row.id].1.clone()));
        }
        snapshot.record_changes("page", name, &shown);

        let log = computer.scratch.read(".drawbridge/audit.jsonl");
        for line in log.lines().skip(*audit_lines) {
            *audit_lines += 1;
            let mut event: Value = serde_json::from_str(line).unwrap();
            let common = ["n", "commit", "at", "mac"];
            common
                .iter()
                .for_each(|field| drop(event.as_object_mut().unwrap().remove(*field).unwrap()));
            snapshot.record("audit", name, &event);
        }
    }

    /// Each file has the step too, so that it can be read alone.
    pub fn record(&mut self, who: usize, step: &str, result: &Value) {
        if self.is_recording {
            let step = format!("{} {step}", self.nodes[who].name);
            self.snapshot.record("steps", &step, result);
            let step = self.snapshot.placeholders.in_text(step.trim_end_matches(" ->"));
            for file in ["page", "vault", "audit"] {
                self.snapshot.write(file, &format!("# {step}"));
            }
        }
    }

    /// Two equal readings of all vaults show that there was a moment at which all were at rest.
    fn settle(&self) {
        let mut earlier = Vec::new();
        eventually("the nodes to come to rest", || {
            // A node answers only once it has acted on all that came before.
            self.nodes.iter().for_each(|node| drop(node.computer.page.state()));
            let rows: Vec<_> = self.nodes.iter().map(|node| node.vault.rows()).collect();
            let is_at_rest = rows == earlier && rows.iter().all(|rows| is_at_rest(rows));
            earlier = rows;
            is_at_rest.then_some(())
        });
    }
}

fn is_at_rest(rows: &[Row]) -> bool {
    let is_paused =
        rows.iter().any(|row| row.table == "authority" && !row.content["paused"].is_null());
    // A timer writes this row once something waits.
    let has_uptime = rows.iter().any(|row| row.table == "uptime");
    let is_busy = |Row { table, content, .. }: &Row| match table.as_str() {
        "outbox" => true,
        "cards" => !has_uptime,
        "mirrors" => content["walk"] != "done" || content["due"] != json!([]),
        "requests" if content["stage"] == "with_run" => !has_run_going(content),
        "requests" => PASSING_STAGES.map(Value::from).contains(&content["stage"]),
        _ => false,
    };
    is_paused || !rows.iter().any(is_busy)
}

pub fn has_run_going(request: &Value) -> bool {
    request["runs"].as_array().into_iter().flatten().any(|run| run["ended"].is_null())
}

/// An id that is a count or a hash says nothing, so such a row goes by what it is about.
fn labelled(Row { table, id, content }: &Row) -> (String, Value) {
    let mut content = content.clone();
    let about = match table.as_str() {
        "outbox" => content["stamped"]["item"]["message"]["kind"].as_str(),
        "copied_decisions" => content["recorded"]["id"].as_str(),
        _ => None,
    };
    let id = about.unwrap_or(id).to_owned();
    if table == "head" {
        content["chain"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|field| field.is_number())
            .for_each(|count| *count = "<count>".into());
    }
    (format!("{table}/{id}"), content)
}

impl std::ops::Index<usize> for Story {
    type Output = Computer;

    fn index(&self, who: usize) -> &Computer {
        &self.nodes[who].computer
    }
}

impl std::ops::IndexMut<usize> for Story {
    fn index_mut(&mut self, who: usize) -> &mut Computer {
        &mut self.nodes[who].computer
    }
}
