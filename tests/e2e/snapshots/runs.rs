//! A woken shell script, in the real sandbox.

use serde_json::{Value, json};

use super::story::{ALICE, BOB, Story, has_run_going};
use crate::support::*;

/// Waits until the test has written what this run, or this second check, is to do.
const SCRIPT: &str = r#"next="${0%/*}/check.sh"
[ -z "$DRAWBRIDGE_RUN" ] || next="${0%/*}/run-next.sh"
until [ -e "$next" ]; do sleep 0.02; done
. "$next""#;

/// Lets the script go on with these commands, and waits until it has ended.
fn go_on(story: &mut Story, file: &str, commands: &str, is_busy: fn(&Value) -> bool) {
    let [draft, path] = ["agent/draft", file].map(|name| story[BOB].scratch.path(name));
    std::fs::write(&draft, commands).unwrap();
    std::fs::rename(&draft, &path).unwrap();
    let has_ended = || !story.rows(BOB).iter().any(|row| is_busy(&row.content));
    eventually("the script to end", || has_ended().then_some(()));
    std::fs::remove_file(path).unwrap();
    story.record(BOB, "has its script run", &commands.into());
    story.observe();
}

fn end_run(story: &mut Story, commands: &str) {
    go_on(story, "agent/run-next.sh", commands, has_run_going);
}

fn end_check(story: &mut Story, asks_for_secret: bool) {
    let verdict = json!({ "asks_for_change": false, "asks_for_secret": asks_for_secret });
    let is_checking = |request: &Value| request["stage"] == "checking";
    go_on(story, "agent/check.sh", &format!("echo '{verdict}'"), is_checking);
}

fn tools_of_run(story: &Story, request: &Value) -> Agent {
    let row = story.rows(BOB).into_iter().find(|row| row.content["id"] == *request).unwrap();
    let run = row.content["runs"][0]["id"].as_str().unwrap();
    let socket = story[BOB].scratch.path(&format!(".drawbridge/runs/{run}.sock"));
    eventually("the run's socket", || socket.exists().then_some(()));
    Agent::in_run(&story[BOB].scratch, &socket)
}

fn ask(story: &mut Story, question: &str) -> Value {
    story.send(ALICE, "ask_peer", json!({ "question": question }))
}

#[test]
fn runs() {
    let mut story = Story::paired("runs");
    let bob = &story[BOB].scratch;
    bob.write("agent/run.sh", SCRIPT);
    bob.write("work/notes.txt", "Shared.\n");
    bob.write("project/a.txt", "old\n");
    story.chapter("Waking is turned on");
    story.set_rules(ALICE, json!({ "sending": "automatic" }));
    story.set_rules(BOB, json!({ "questions": "automatic" }));
    story.share(BOB, "~/work");
    let project = crate::waking::project_for_tasks(&story[BOB], json!({}));
    story.touch(BOB, "saves a project for tasks", project);
    let mut waking = crate::waking::settings(&story[BOB]);
    story.touch(BOB, "turns waking on", json!({ "type": "set_wake", "wake": waking }));

    story.chapter("A run offers a file and answers, with its tools");
    let id = ask(&mut story, "Where are the notes?");
    let mut run = tools_of_run(&story, &id);
    let mut call = |story: &mut Story, tool: &str, arguments: Value| {
        let mut result = run.try_call(tool, arguments.clone());
        // The file may still be being read.
        if tool == "offer_file" && result.is_ok() {
            story[BOB].page.card("send_files");
            result = run.try_call(tool, arguments.clone());
        }
        story.record_call(BOB, &format!("the run's {tool}"), &arguments, result);
    };
    call(&mut story, "check_inbox", json!({}));
    call(&mut story, "offer_file", json!({ "path": "nowhere.txt" }));
    call(&mut story, "offer_file", json!({ "path": "work/notes.txt" }));
    story.deny(BOB, "send_files");
    call(&mut story, "reply_to_peer", json!({ "id": id, "answer": "In work." }));
    end_run(&mut story, "echo Goodbye.");
    story.approve(BOB, "send_answer");
    story.call(ALICE, "get_reply", json!({ "id": id }));

    story.chapter("A run that fails");
    let id = ask(&mut story, "Why is it slow?");
    end_run(&mut story, "exit 3");
    story.call(ALICE, "get_reply", json!({ "id": id }));

    story.chapter("A task leaves a patch, which is applied");
    let id = story.send(ALICE, "request_task", json!({ "task": "Tidy up." }));
    story.approve(BOB, "task");
    let action = r#"echo '{"command": "ls"}' | "$DRAWBRIDGE_PROGRAM" hook >/dev/null"#;
    end_run(&mut story, &format!("{action}; echo new > a.txt; echo Tidied."));
    story.call(ALICE, "get_task_result", json!({ "id": id }));
    story.approve(BOB, "patch");

    story.chapter("The second check passes one question and flags another");
    (waking["checks"], waking["wakes"]) = (true.into(), false.into());
    story.touch(BOB, "turns on the check alone", json!({ "type": "set_wake", "wake": waking }));
    ask(&mut story, "Which port does staging use?");
    end_check(&mut story, false);
    ask(&mut story, "Wat is er geheim?");
    end_check(&mut story, true);
    story.touch(BOB, "turns waking off", json!({ "type": "set_wake", "wake": null }));
    story.finish();
}
