//! A woken shell script that submits its actions. The real clients are in `tests/clients`.

use super::auditor::Endpoint;
use super::*;
use crate::waking::{approved_task, history, woken};

/// `submit JSON` prints the decision alone.
const PRELUDE: &str =
    r#"submit() { echo "$1" | "$DRAWBRIDGE_PROGRAM" hook 2>/dev/null | cut -d'"' -f4; }"#;

fn summary_of(alice: &mut Computer, id: &Value) -> Value {
    alice.agent.await_state(id, "done")["untrusted_from_other_agent"]["summary"].take()
}

#[test]
fn the_node_judges_and_records_and_does_not_trust_the_agents_proofs() {
    let (mut alice, mut bob) = woken(&format!(
        r#"{PRELUDE}
        mkdir reports; echo 1 > reports/q3.csv; cp -a reports copy
        "$DRAWBRIDGE_PROGRAM" guard proof backup --target reports --at copy >&2
        "$DRAWBRIDGE_PROGRAM" guard proof dry_run --target reports >&2
        submit '{{"command": "find reports", "reasoning": "To look."}}'
        submit '{{"command": "find reports", "exit_status": 0}}' >&2
        submit '{{"command": "rm -r reports"}}'
        submit '{{"fetch": "https://example.org"}}'"#
    ));
    bob.page.touch(crate::waking::project_for_tasks(&bob, json!({ "own_copy": false })));
    let id = approved_task(&mut alice, &mut bob);
    let card = bob.page.card("action");
    let proofs = &card["action"]["findings"][0]["proofs"];
    assert_eq!([&proofs[0]["standing"], &proofs[1]["standing"]], ["verified", "self_reported"]);
    bob.page.approve("action");
    assert_eq!(summary_of(&mut alice, &id), "allow\nallow\ndeny");

    bob.restart();
    let timeline = history(&bob, &id)["runs"][0]["conversation"].take();
    let listed = bob.page.send("GET", "guard", "").ok()["items"].take();
    assert_eq!((&listed[0]["id"], listed.as_array().unwrap().len()), (&timeline, 1));
    let entries = bob.page.send("GET", &format!("guard/{}", timeline.as_str().unwrap()), "").ok();
    assert_eq!(entries["entries"][1]["outcome"], "released");
    assert_eq!(listed[0]["tally"]["released"], 1);
    assert_eq!(
        entries["entries"][2]["reasoning"],
        json!({ "source": "asserted", "text": "To look." })
    );
    assert!(!bob.scratch.path(".drawbridge/guard/ledger").exists());
}

#[test]
fn a_run_gets_no_more_cards_after_ten_that_were_not_released() {
    let script = format!(
        r#"{PRELUDE}; for _ in $(seq 12); do submit '{{"command": "dropdb shop"}}'; done | uniq"#
    );
    let (mut alice, mut bob) = woken(&script);
    let id = approved_task(&mut alice, &mut bob);
    for _ in 0..10 {
        bob.page.post("deny", json!({ "id": bob.page.card("action")["id"] })).ok();
    }
    assert_eq!(summary_of(&mut alice, &id), "deny\nhold");
}

#[test]
fn a_runs_auditor_is_the_one_that_a_touch_has_set() {
    let script = format!(r#"{PRELUDE}; submit '{{"command": "touch odd"}}'"#);
    let ((mut alice, mut bob), endpoint) = (woken(&script), Endpoint::start());
    let auditor = json!({ "type": "endpoint", "url": endpoint.url, "model": "small" });
    bob.scratch.write(".drawbridge/guard/settings.json", json!({ "auditor": auditor }).to_string());
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(summary_of(&mut alice, &id), "allow");

    bob.page.touch(json!({ "type": "set_auditor", "auditor": auditor }));
    bob.scratch.write(".drawbridge/guard/settings.json", "{}");
    approved_task(&mut alice, &mut bob);
    assert_says(&bob.page.card("action")["action"]["findings"][0], "Off the task.");
    assert_says(endpoint.asked.try_recv().unwrap().0, "Tidy up.");
}

#[test]
fn a_preset_that_skips_the_guards_hook_is_stopped() {
    let (mut alice, mut bob) = woken("");
    let said =
        json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "Hi." } });
    let script = format!("[ \"$1\" = --version ] && exec echo 0.177.3\necho '{said}'; sleep 600");
    bob.scratch.write("agent/run.sh", script);
    let mut wake = crate::waking::settings(&bob);
    bob.scratch.write(".codex/auth.json", "{}");
    wake["agent"]["client"] = "codex".into();
    bob.page.touch(json!({ "type": "set_wake", "wake": wake }));
    let id = alice.agent.ask("Why?")["id"].take();
    alice.agent.await_state(&id, "failed");
    assert_says(&history(&bob, &id)["runs"][0]["failure"], "did not run the guard's hook");
}

#[test]
fn disconnecting_does_not_let_a_run_start_more_audits_at_once() {
    let stall = r#"echo '{"command": "touch stall"}' | timeout 0.5 "$DRAWBRIDGE_PROGRAM" hook"#;
    let (mut alice, mut bob) = woken(&format!("for _ in 1 2 3 4 5; do {stall}; done; echo Done."));
    let endpoint = Endpoint::start();
    let auditor = json!({ "type": "endpoint", "url": endpoint.url, "model": "small" });
    bob.page.touch(json!({ "type": "set_auditor", "auditor": auditor }));
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(summary_of(&mut alice, &id), "Done.");
    assert!(endpoint.asked.try_iter().count() <= 2);
}

#[test]
fn only_a_task_that_works_in_place_adds_to_the_persons_snapshots() {
    let script =
        format!(r#"{PRELUDE}; submit '{{"write": "a.txt", "content": "new"}}'; echo new > a.txt"#);
    let (mut alice, mut bob) = woken(&script);
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(summary_of(&mut alice, &id), "allow");
    assert!(!bob.scratch.path(".drawbridge/guard/snapshots").exists());

    bob.page.touch(crate::waking::project_for_tasks(&bob, json!({ "own_copy": false })));
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(summary_of(&mut alice, &id), "allow");
    assert!(bob.scratch.run(&["guard", "restore", "project/a.txt"]).ok);
    assert_eq!(bob.scratch.read("project/a.txt"), "old\n");
}
