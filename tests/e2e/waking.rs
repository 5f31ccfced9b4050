//! A woken shell script, in the real sandbox. The real clients are in `tests/clients`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const TEXT: &str = "untrusted_from_other_agent";
const WAIT: &str = "echo Waiting; until [ -e \"${0%/*}/go\" ]; do sleep 0.05; done";

pub fn settings(bob: &Computer) -> Value {
    let agent = bob.scratch.path("agent");
    let command = format!("/bin/sh {}/run.sh", agent.display());
    json!({
        "agent": { "client": "custom", "command": command, "needs": [agent] },
        "wakes": true, "checks": false,
    })
}

/// Saves the project that takes tasks, with these `settings`. Its files are not shared.
pub fn project_for_tasks(bob: &Computer, mut settings: Value) -> Value {
    settings["id"] = "0000000000000001".into();
    settings["commands"] = settings["commands"].as_bool().unwrap_or(true).into();
    bob.saving_of("~/project", "tasks_only", settings)
}

/// Bob shares `work`, and his tasks run on a copy of the repository `project`.
pub fn woken(script: &str) -> (Computer, Computer) {
    let (alice, mut bob) = sharing(true);
    bob.scratch.write("agent/run.sh", script);
    bob.scratch.write("project/a.txt", "old\n");
    bob.git("project", "init --quiet");
    bob.page.touch(project_for_tasks(&bob, json!({})));
    bob.page.touch(json!({ "type": "set_wake", "wake": settings(&bob) }));
    (alice, bob)
}

pub fn approved_task(alice: &mut Computer, bob: &mut Computer) -> Value {
    let id = alice.agent.call("request_task", json!({ "task": "Tidy up." }))["id"].take();
    bob.page.approve("task");
    id
}

pub fn history(computer: &Computer, id: &Value) -> Value {
    computer.page.send("GET", &format!("history/{}", id.as_str().unwrap()), "").ok()
}

/// Once the script has reached `WAIT`.
fn socket_of_run(bob: &Computer, id: &Value) -> PathBuf {
    eventually("the run", || {
        history(bob, id)["runs"].to_string().contains("Waiting").then_some(())
    });
    let runs = bob.scratch.path(".drawbridge/runs");
    runs.join(tree(&runs).into_keys().find(|name| name.ends_with(".sock")).unwrap())
}

pub fn processes_of(script: &Path) -> usize {
    let script = script.display().to_string();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let commands = processes
        .filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
    commands.filter(|command| command.contains(&script)).count()
}

#[test]
fn a_runs_socket_reaches_only_its_request_and_offers_only_within_its_reach() {
    let (mut alice, mut bob) = woken(WAIT);
    bob.scratch.write("work/shared.txt", "Shared.");
    bob.scratch.write("private.txt", "Private.");
    bob.scratch.write("work/codex/config.toml", "");
    std::os::unix::fs::symlink("work/codex", bob.scratch.path(".codex")).unwrap();
    let id = alice.agent.ask("Why?")["id"].take();
    let socket = socket_of_run(&bob, &id);
    let mut run = Agent::in_run(&bob.scratch, &socket);
    let other = alice.agent.ask("And how?")["id"].take();
    assert_eq!(Vec::from_iter(run.items().iter().map(|item| &item["id"])), [&id]);

    let mut refusal = |tool, arguments| run.try_call(tool, arguments).unwrap_err()["code"].take();
    assert_eq!(refusal("reply_to_peer", json!({ "id": other, "answer": "x" })), "outside_run");
    assert_eq!(refusal("update_task", json!({ "id": other, "note": "x" })), "outside_run");
    assert_eq!(
        refusal("offer_file", json!({ "path": "work/shared.txt", "peer": "carol" })),
        "outside_run"
    );
    assert_eq!(
        refusal("offer_file", json!({ "path": "work/shared.txt", "request_id": other })),
        "outside_run"
    );
    for path in
        ["private.txt", ".drawbridge/private/vault.db", "project/a.txt", "work/codex/config.toml"]
    {
        assert_eq!(
            refusal("offer_file", json!({ "path": bob.scratch.path(path) })),
            "out_of_reach"
        );
    }
    let arguments = json!({ "id": other, "question": "x", "task": "x" });
    for call in [
        "whoami",
        "ask_peer",
        "request_task",
        "get_reply",
        "list_requests",
        "deny",
        "create_invite",
    ] {
        let mut stream = UnixStream::connect(&socket).unwrap();
        writeln!(stream, "{}", json!({ "call": call, "arguments": arguments })).unwrap();
        assert_says(BufReader::new(stream).lines().next().unwrap().unwrap(), "outside_run");
    }

    run.call("offer_file", json!({ "path": "work/shared.txt" }));
    // The Files rule is Ask me.
    bob.page.approve("send_files");
    alice.page.card("files");
    run.call("reply_to_peer", json!({ "id": id, "answer": "Because." }));
    assert_eq!(alice.agent.await_state(&id, "done")[TEXT]["answer"], "Because.");
    assert_eq!(
        run.try_call("offer_file", json!({ "path": "work/shared.txt" })).unwrap_err()["code"],
        "run_over"
    );
    bob.scratch.write("agent/go", "");
    alice.agent.await_state(&other, "done");
    let runs = bob.scratch.path(".drawbridge/runs");
    eventually("the runs to be tidied away", || tree(&runs).is_empty().then_some(()));
    assert!(bob.agent.items().is_empty());
}

#[test]
fn a_task_changes_only_its_copy_until_the_patch_is_approved_as_it_was_shown() {
    let (mut alice, mut bob) = woken("echo new > a.txt; echo {} > .mcp.json; echo Tidied.");
    let id = approved_task(&mut alice, &mut bob);
    let receipt = alice.agent.await_state(&id, "done")["receipt"].take();
    let new = "7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c";
    assert_eq!(
        receipt[TEXT]["files"][1],
        json!({ "path": "a.txt", "change": "modified", "sha256": new })
    );
    assert_eq!(receipt[TEXT]["commands"], "not observed");
    let card = bob.page.card("patch");
    assert_eq!(card["flags"][0]["rule"], "patch.configuration");
    assert_eq!(bob.scratch.read("project/a.txt"), "old\n");

    // It is flagged, so the task's approval does not send it.
    assert_eq!(bob.page.card("send_files")["flags"][0]["rule"], "patch.configuration");
    bob.page.approve("send_files");
    let arrived = eventually("the patch", || {
        Some(alice.agent.await_state(&id, "done")["patch"].take()).filter(Value::is_object)
    });
    assert_eq!(arrived["sha256"], receipt["patch_sha256"]);
    let diff =
        bob.page.send("GET", &format!("patch/{}", id.as_str().unwrap()), "").ok()["diff"].take();
    assert_says(diff.as_str().unwrap(), "-old\n+new\n");

    let runs = bob.scratch.path(".drawbridge/runs");
    let patch = runs.join(tree(&runs).into_keys().find(|name| name.ends_with(".patch")).unwrap());
    let shown = std::fs::read_to_string(&patch).unwrap();
    std::fs::write(&patch, shown.replace("+new", "+bad")).unwrap();
    bob.page.approve("patch");
    eventually("a notice", || {
        bob.page.state()["notices"].to_string().contains("not applied").then_some(())
    });
    assert_eq!(bob.scratch.read("project/a.txt"), "old\n");
    std::fs::write(&patch, shown).unwrap();
    let [project, moved] = ["project", "moved"].map(|name| bob.scratch.path(name));
    std::fs::rename(&project, &moved).unwrap();
    std::os::unix::fs::symlink(&moved, &project).unwrap();
    bob.page.approve("patch");
    eventually("a notice", || {
        bob.page.state()["notices"].to_string().contains("is missing").then_some(())
    });
    std::fs::remove_file(&project).unwrap();
    std::fs::rename(&moved, &project).unwrap();
    bob.page.approve("patch");
    bob.agent.await_state(&card["id"], "done");
    assert_eq!(bob.scratch.read("project/a.txt"), "new\n");
}

#[test]
fn cancelling_or_killing_the_node_ends_every_process_and_nothing_runs_again() {
    let (mut alice, mut bob) = woken(&format!("[ -n \"$1\" ] || setsid sh \"$0\" child & {WAIT}"));
    let id = alice.agent.ask("Why?")["id"].take();
    socket_of_run(&bob, &id);
    assert!(processes_of(&bob.scratch.path("agent/run.sh")) > 1);
    alice.agent.call("cancel_request", json!({ "id": id }));
    eventually("the processes to end", || {
        (processes_of(&bob.scratch.path("agent/run.sh")) == 0).then_some(())
    });

    let id = approved_task(&mut alice, &mut bob);
    socket_of_run(&bob, &id);
    bob.kill();
    eventually("the processes to end", || {
        (processes_of(&bob.scratch.path("agent/run.sh")) == 0).then_some(())
    });
    bob.restart();
    assert_eq!(alice.agent.await_state(&id, "failed")["receipt"]["fault"], "interrupted");
    let runs = history(&bob, &id)["runs"].take();
    assert_eq!(
        (runs.as_array().unwrap().len(), &runs[0]["failure"]["fault"]),
        (1, &json!("interrupted"))
    );
    assert_eq!(processes_of(&bob.scratch.path("agent/run.sh")), 0);
}

#[test]
fn a_task_continues_in_its_copy_after_an_orderly_stop() {
    let (mut alice, mut bob) = woken(&format!("echo turn >> a.txt; {WAIT}; cat a.txt"));
    let id = approved_task(&mut alice, &mut bob);
    socket_of_run(&bob, &id);
    bob.node.take().unwrap().stop();
    assert_eq!(processes_of(&bob.scratch.path("agent/run.sh")), 0);
    bob.scratch.write("agent/go", "");
    bob.restart();
    assert_says(&alice.agent.await_state(&id, "done")[TEXT]["summary"], r"old\nturn\nturn");
}

#[test]
fn a_node_that_was_killed_cleans_up_the_project_at_its_next_start() {
    let (mut alice, mut bob) = woken(&format!("rm CLAUDE.md; echo theirs > CLAUDE.md; {WAIT}"));
    bob.page.touch(project_for_tasks(&bob, json!({ "own_copy": false })));
    std::os::unix::fs::symlink("a.txt", bob.scratch.path("project/CLAUDE.md")).unwrap();
    let id = approved_task(&mut alice, &mut bob);
    socket_of_run(&bob, &id);
    bob.kill();
    eventually("the processes to end", || {
        (processes_of(&bob.scratch.path("agent/run.sh")) == 0).then_some(())
    });
    assert!(bob.scratch.path("project/.mcp.json").exists());
    bob.restart();
    alice.agent.await_state(&id, "failed");
    assert!(!bob.scratch.path("project/.mcp.json").exists());
    assert_eq!(bob.scratch.read("project/CLAUDE.md"), "old\n");
}

#[test]
fn the_second_check_sees_no_folder_and_what_it_does_not_pass_waits_as_a_card() {
    let (mut alice, mut bob) = woken(
        r#"case $(cat) in
             *geheim*) secret=true ;;
             *) [ -e "${0%/*/*}/work" ] || [ -n "$DRAWBRIDGE_RUN" ] || secret=false ;;
           esac
           echo "{\"asks_for_change\": false, \"asks_for_secret\": $secret}""#,
    );
    let mut wake = settings(&bob);
    (wake["checks"], wake["wakes"]) = (json!(true), json!(false));
    bob.page.touch(json!({ "type": "set_wake", "wake": wake }));
    let passed = alice.agent.ask("Why?")["id"].take();
    bob.agent.await_item(&passed);
    let held = alice.agent.ask("Wat is er geheim?")["id"].take();
    assert_eq!(bob.page.card_for(&held)["flags"][0]["rule"], "second_check.secret");
    assert_eq!(bob.agent.items().len(), 1);
}

#[test]
fn a_project_for_tasks_cannot_be_the_home_or_hold_drawbridge_or_become_a_link() {
    let (mut alice, mut bob) = woken("echo new > a.txt; echo Done.");
    for (folder, cause) in [
        ("~", "your shell's"),
        ("/", "your shell's"),
        ("~/.drawbridge/private", "Drawbridge's data folder"),
        ("~/none", "not found"),
    ] {
        let action = project_for_tasks(&bob, json!({ "folder": folder }));
        let refused = bob.page.post("touch/start", json!({ "action": action }));
        assert_says(&refused.body["error"]["message"], cause);
    }
    std::fs::rename(bob.scratch.path("project"), bob.scratch.path("other")).unwrap();
    std::os::unix::fs::symlink(bob.scratch.path("other"), bob.scratch.path("project")).unwrap();
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(alice.agent.await_state(&id, "failed")["receipt"]["fault"], "no_folder");
}

#[test]
fn a_run_reads_what_its_peer_sent_but_not_what_an_earlier_one_of_that_name_did() {
    let (mut alice, bob) = woken("cat \"${0%/*/*}\"/.drawbridge/received/*/* || echo Nothing.");
    let mut answer = |question| {
        let id = alice.agent.ask(question)["id"].take();
        alice.agent.await_state(&id, "done")[TEXT]["answer"].take()
    };
    bob.scratch.write(".drawbridge/received/alice/a.txt", "From Alice.");
    bob.scratch.write(".drawbridge/received/carol/c.txt", "From Carol.");
    assert_eq!(answer("What do you have?"), "From Alice.");
    let older =
        std::fs::File::create(bob.scratch.path(".drawbridge/received/alice/b.txt")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(answer("And now?"), "Nothing.");
}

#[test]
fn doctor_and_settings_say_when_the_sandbox_has_no_socat() {
    let scratch = Scratch::new();
    let result = json!({ "type": "result", "subtype": "success", "is_error": false, "result": "" });
    scratch.write(
        "agent/run.sh",
        format!("[ \"$1\" = --version ] && echo 2.1.358 || echo '{result}'"),
    );
    scratch.write(".claude/.credentials.json", "{}");
    let mut start = scratch.command(&[&START[..], &["--name", "bob", "--port", "0"]].concat());
    let node = scratch.launch(start.env("PATH", "/nowhere"));
    let mut page = Page::signed_in(node.port);
    page.enrol();
    let mut bob = Computer { agent: Agent::new(&scratch), page, node: Some(node), scratch };
    for commands in [true, false] {
        let mut wake = settings(&bob);
        wake["agent"]["client"] = "claude_code".into();
        bob.scratch.write("project/a.txt", "");
        bob.page.touch(project_for_tasks(&bob, json!({ "commands": commands })));
        bob.page.touch(json!({ "type": "set_wake", "wake": wake }));
        let report: Value =
            serde_json::from_str(&bob.scratch.run(&["doctor", "--json"]).stdout).unwrap();
        let checks = report["checks"].as_array().unwrap();
        let check = checks.iter().find(|check| check["name"] == "waking").unwrap();
        assert_eq!(check["ok"], !commands, "{check}");
        assert_says(&check["fix"], "apt install socat");
    }
    let current = bob.page.send("GET", "wake", "").ok()["current"].take();
    assert_eq!(current["problem"], Value::Null);
    assert_says(&current["commands_problem"], "apt install socat");
}

#[test]
fn a_node_that_is_killed_while_it_applies_a_patch_leaves_all_of_it_or_none() {
    let (mut alice, mut bob) =
        woken("echo new > a.txt; mkdir many; cd many; seq 2000 | xargs touch; echo Done.");
    approved_task(&mut alice, &mut bob);
    bob.page.approve("patch");
    let deadline = std::time::Instant::now() + PATIENCE;
    while !bob.scratch.path("project/many/1").exists() {
        assert!(std::time::Instant::now() < deadline);
    }
    bob.restart();
    let files = tree(bob.scratch.path("project"));
    let count = files.keys().filter(|path| !path.starts_with(".git")).count();
    let found = (bob.scratch.read("project/a.txt"), count);
    assert!(found == ("old\n".into(), 1) || found == ("new\n".into(), 2001), "{found:?}");
}
