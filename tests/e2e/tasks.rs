//! A task for the person's own agent, and its receipt.

use serde_json::{Value, json};

use crate::support::*;

const TEXT: &str = "untrusted_from_other_agent";

#[test]
fn a_task_with_a_question_in_the_middle_ends_in_a_receipt_that_verifies_offline() {
    let (mut alice, mut bob) = paired(true);
    let asked =
        alice.agent.call("request_task", json!({ "task": "Fix the build.", "wait_seconds": 25 }));
    let id = &asked["id"];
    assert_eq!(asked["state"], "waiting_for_them");
    assert!(bob.agent.items().is_empty());
    bob.page.approve("task");
    assert_eq!(bob.agent.await_item(id)[TEXT]["task"], "Fix the build.");
    alice.agent.await_state(id, "delivered");

    let news = |alice: &mut Computer| {
        alice.agent.call("get_task_result", json!({ "id": id, "wait_seconds": 25 }))
    };
    bob.agent.call("update_task", json!({ "id": id, "note": "Started." }));
    assert_eq!(news(&mut alice)[TEXT]["notes"], json!(["Started."]));
    bob.agent.call(
        "complete_task",
        json!({ "id": id, "status": "needs_input", "summary": "Which branch?" }),
    );
    let question = news(&mut alice);
    assert_eq!(
        (&question["state"], &question[TEXT]["question"]),
        (&json!("needs_input"), &json!("Which branch?"))
    );
    assert_says(&question["next"], "reply_to_task");
    alice.agent.call("reply_to_task", json!({ "id": id, "answer": "Main." }));
    assert_eq!(
        bob.agent.await_item(id)[TEXT],
        json!({ "task": "Fix the build.", "reply": "Main." })
    );
    bob.agent.call("complete_task", json!({ "id": id, "status": "done", "summary": "Fixed." }));
    let result = alice.agent.await_state(id, "done");
    assert_eq!(
        (&result[TEXT]["summary"], &result["receipt"]["status"]),
        (&json!("Fixed."), &json!("done"))
    );

    let shown = alice.scratch.run(&["receipt", "show", id.as_str().unwrap()]).stdout;
    assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), result["receipt"]);
    let [own_key, workers_key] =
        [&alice, &bob].map(|computer| computer.scratch.run(&["id"]).stdout);
    let elsewhere = Scratch::new();
    let verify = |content: &[u8], options: &[&str]| {
        elsewhere.write("receipt.json", content);
        elsewhere.run(&[&["receipt", "verify", "receipt.json"], options].concat())
    };
    let from_powershell: Vec<_> = format!("\u{feff}{}", shown.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for content in [shown.as_bytes(), result.to_string().as_bytes(), &from_powershell] {
        let verified = verify(content, &["--key", &workers_key]);
        assert!(verified.ok, "{}", verified.stdout);
    }
    for (content, options, cause) in [
        (shown.clone(), &["--key", &own_key][..], "signed by another key"),
        (shown.replace("\"done\"", "\"failed\""), &[], "changed after it was signed"),
        (shown.replace("\"not observed\"", "[]"), &["--json"], "\"valid\":false"),
        (shown.replace("\"not observed\"", "\"none\""), &[], "the list of files or commands"),
        (shown.replace("\"done\"", "\"\\u001b[2J\""), &[], "not a receipt"),
        (" ".repeat(5 << 20), &[], "limit: 4 MiB"),
    ] {
        let refused = verify(content.as_bytes(), options);
        assert!(!refused.ok && !refused.stdout.contains('\u{1b}'));
        assert_says(refused.stdout, cause);
    }
}
