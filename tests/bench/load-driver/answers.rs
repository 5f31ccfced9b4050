//! How long the page, the tools and a peer wait, on the full node and on the new one.

use serde_json::{Value, json};

use crate::report::{heading, verdict};
use crate::site::*;
use crate::support::*;

const ROUNDS: usize = 21;
const TARGET_MS: f64 = 100.0;

type Step = Box<dyn Fn(&mut Computer, &mut Line, usize) -> f64>;

pub fn measure(mut sites: [(&mut Computer, &[ScriptedPeer]); 2]) {
    let starts = sites.each_mut().map(|(computer, _)| restart(computer));
    let mut sites = sites.map(|(computer, peers)| (computer, linked(peers)));
    heading(&["Median, ms", "Full", "Worst", "New", "Ratio", "Target"]);
    for (name, step) in steps() {
        let mut samples = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            for ((computer, lines), samples) in sites.iter_mut().zip(&mut samples) {
                samples.push(step(computer, &mut lines[0], round));
            }
        }
        let [(full, worst), (new, _)] = samples.map(median_and_worst);
        let met = verdict("≤ 100", full <= TARGET_MS);
        println!("| {name} | {full:.1} | {worst:.1} | {new:.1} | {:.1} | {met} |", full / new);
    }
    let [full, new] = sites.each_ref().map(|(computer, _)| resident_mib(computer));
    let lines = sites[0].0.scratch.read(".drawbridge/audit.jsonl").lines().count();
    println!("\n- Starting takes {:.0} ms, against {:.0}.", starts[0], starts[1]);
    println!("- It holds {full:.0} MiB, against {new:.0}. Its audit log has {lines} lines.");
}

fn steps() -> Vec<(&'static str, Step)> {
    let page = |method: &'static str, route: &'static str| -> Step {
        Box::new(move |computer, _, _| timed(|| drop(computer.page.send(method, route, "").ok())))
    };
    let tool = |name: &'static str, arguments: fn(usize) -> Value| -> Step {
        Box::new(move |computer, _, round| {
            timed(|| drop(computer.agent.call(name, arguments(round))))
        })
    };
    let decision =
        |round| json!({ "title": format!("New {round}"), "decision": "Yes.", "why": "So." });
    vec![
        ("The page's state", page("GET", "state?brief=true")),
        ("History", page("GET", "history")),
        ("History, its last page", page("GET", "history?offset=19970")),
        ("History, one computer's", page("GET", "history?peer=peer-0")),
        ("History, a word that none holds", page("GET", "history?q=zeppelin")),
        ("Brain", page("GET", "brain")),
        ("Checking the audit log", page("POST", "audit")),
        ("`whoami`", tool("whoami", |_| json!({}))),
        ("`check_inbox`", tool("check_inbox", |_| json!({ "wait_seconds": 0 }))),
        ("`list_requests`", tool("list_requests", |_| json!({}))),
        ("`search_my_brain`", tool("search_my_brain", |round| json!({ "query": prose(round, 3) }))),
        ("`record_decision`", tool("record_decision", decision)),
        ("A peer's question, until it is acknowledged", Box::new(converse)),
    ]
}
