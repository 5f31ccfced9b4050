//! The commands with which a script, or a person with no agent, takes part.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const SCRIPT: &str = r#"
    id=$(echo 'Which file has the ports?' | drawbridge ask bob - --project work)
    [ $? = 3 ] || exit 9
    set -e
    name=$(drawbridge wait "$id" --wait 90)
    cat "$(drawbridge get bob "$name" --wait 90)"
"#;

fn json_of(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap()
}

fn first_item(computer: &Computer) -> Value {
    json_of(&computer.scratch.run(&["inbox", "--wait", "60", "--json"]))["items"][0].take()
}

#[test]
fn a_shell_script_asks_waits_and_fetches_a_file() {
    let (alice, mut bob) = paired(true);
    bob.scratch.write("work/ports.txt", "8443\n");
    bob.share(&["~/work"]);
    eventually("the project", || {
        alice.scratch.run(&["status"]).stdout.contains("project work (read)").then_some(())
    });
    let program = alice.scratch.command(&[]).get_program().to_owned();
    let script = Command::new("/bin/sh")
        .args(["-c", &format!("drawbridge() {{ \"$0\" \"$@\"; }}; {SCRIPT}")])
        .arg(program)
        .env_clear()
        .env("HOME", alice.scratch.path(""))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let id = first_item(&bob)["id"].take();
    assert_says(bob.scratch.run(&["status"]).stdout, "Requests to answer: 1");
    assert!(bob.scratch.run(&["reply", id.as_str().unwrap(), "ports.txt", "--wait", "60"]).ok);
    bob.page.approve_card(&eventually("the file's card", || bob.page.cards().pop())["id"]);
    let output = script.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.as_slice()), (Some(0), &b"8443\n"[..]));

    alice.scratch.write("notes.txt", "Notes.");
    let task = ["task", "bob", "Tidy up.", "--attach", "notes.txt", "--base", "main", "--json"];
    let refused = json_of(&alice.scratch.run(&[&task[..], &["--project", "work"]].concat()));
    assert_eq!(refused["error"]["code"], "unknown_project");
    let id = json_of(&alice.scratch.run(&task))["id"].take();
    assert!(alice.scratch.run(&["deny", id.as_str().unwrap()]).ok);
    let ended = alice.scratch.command(&["wait", id.as_str().unwrap()]).output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
}

#[test]
fn a_peers_text_is_printed_whole_and_cannot_control_the_terminal() {
    let (mut alice, mut bob) = paired(true);
    let text =
        "Why \u{1b}[2J\u{9b}1m\r\u{202e}?\n".to_owned() + &"And\twhy?\n".repeat(5000) + "End?";
    let is_inert = |printed: &str| !printed.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']);
    let approve_cards = |computers: [&mut Computer; 2]| {
        for computer in computers {
            computer.page.cards().iter().for_each(|card| computer.page.approve_card(&card["id"]));
        }
    };
    let id = json_of(&alice.scratch.run_with(&["ask", "bob", "-", "--json"], &text))["id"].take();
    let await_state = |alice: &mut Computer, bob: &mut Computer, state: &str| {
        eventually(state, || {
            approve_cards([alice, bob]);
            (alice.agent.call("get_reply", json!({ "id": id }))["state"] == state).then_some(())
        });
    };
    await_state(&mut alice, &mut bob, "delivered");
    assert!(first_item(&bob)["untrusted_from_other_agent"]["question"] == text);
    let inbox = eventually("the lease to end", || {
        Some(bob.scratch.run(&["inbox"]).stdout).filter(|inbox| !inbox.is_empty())
    });
    assert!(is_inert(&inbox) && inbox.contains("  > And\twhy?\n  > End?"), "{inbox:.200}");

    let typed_id = id.as_str().unwrap();
    bob.scratch.run_with(&["reply", typed_id, "-", "--source", "a\u{202e}b"], &text);
    await_state(&mut alice, &mut bob, "done");
    let answer = alice.scratch.run(&["wait", typed_id]);
    assert!(answer.ok && is_inert(&answer.stdout) && is_inert(&answer.stderr));
    assert_eq!(answer.stdout.lines().count(), 5002);
    let answer = alice.scratch.run(&["wait", typed_id, "--json"]);
    assert!(is_inert(&answer.stdout));
    assert!(json_of(&answer)["untrusted_from_other_agent"]["answer"] == text);
}

#[test]
fn two_computers_pair_from_the_command_line() {
    let (mut alice, mut bob) = (Computer::new("alice"), Computer::new("bob"));
    let joining = bob.scratch.run_with(&["join", "-"], &alice.scratch.run(&["invite"]).stdout);
    assert_says(&joining.stderr, "safety number");
    bob.page.pair("join", true);
    alice.page.pair("pair", true);
    assert!(bob.scratch.run(&["wait", joining.stdout.trim(), "--wait", "60"]).ok);
}
