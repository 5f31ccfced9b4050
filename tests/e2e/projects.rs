//! Asking about a project: attachments, follow-ups and the check of an answer's sources.

use serde_json::json;

use crate::support::*;

#[test]
fn a_question_brings_its_files_and_its_answer_says_which_sources_exist() {
    let (mut alice, mut bob) = sharing(true);
    for (path, content) in
        [(".gitignore", "ignored.txt\n"), ("same.rs", "1\n2\n"), ("edited.rs", "1\n")]
    {
        bob.scratch.write(&format!("work/{path}"), content);
    }
    ["init --quiet", "add .", "commit --quiet -m first"]
        .iter()
        .for_each(|command| _ = bob.git("work", command));
    ["work/edited.rs", "work/ignored.txt", "work/.env", "private.txt"]
        .iter()
        .for_each(|path| bob.scratch.write(path, "new\n"));
    alice.scratch.write("ci.log", "It failed.");
    alice.scratch.write("shots/a.txt", "A.");
    let offered = eventually("the project", || {
        alice.agent.call("whoami", json!({}))["peers"][0]["projects"].get(0).cloned()
    });
    assert_eq!(offered, json!({ "name": "work", "description": "", "tasks": false }));

    let asking =
        |paths| json!({ "question": "Why did it fail?", "project": "work", "attachments": paths });
    let refusal =
        alice.agent.try_call("ask_peer", asking(json!(["~/ci.log", "~/gone.log"]))).unwrap_err();
    assert_says(&refusal["message"], "gone.log");
    alice.await_no_workspace();
    let [id, retried] = [0, 1]
        .map(|_| alice.agent.call("ask_peer", asking(json!(["~/ci.log", "~/shots"])))["id"].take());
    assert_eq!(id, retried);
    alice.page.approve_card(&id);
    bob.page.approve_card(&id);
    let item = bob.agent.await_item(&id);
    assert_eq!(
        (item["attachments"].as_array().unwrap().len(), &item["project"]["name"]),
        (2, &json!("work"))
    );
    assert_eq!(files_in(bob.scratch.path(".drawbridge/received/alice")), ["ci.log", "shots/a.txt"]);

    let sources = [
        "same.rs:2",
        "work/edited.rs:1",
        "same.rs:3",
        "gone.rs:1",
        "ignored.txt:1",
        ".env:1",
        ".git/HEAD:1",
        "../private.txt:1",
        "~/private.txt:1",
        "https://example.org",
    ];
    bob.agent.call("reply_to_peer", json!({ "id": id, "answer": "A typo.", "sources": sources }));
    let reply = alice.agent.await_state(&id, "done");
    let commit = bob.git("work", "rev-parse HEAD");
    let found = |index: usize, uncommitted| json!({ "source": sources[index], "status": "found", "commit": commit.trim(), "uncommitted": uncommitted });
    let mut expected = vec![
        found(0, false),
        found(1, true),
        json!({ "source": sources[2], "status": "no_such_line" }),
    ];
    expected.extend(
        sources[3..9].iter().map(|source| json!({ "source": source, "status": "not_found" })),
    );
    assert_eq!(untrusted(&reply)["source_checks"], json!(expected));
    alice.await_no_workspace();

    let next =
        alice.agent.call("ask_peer", json!({ "question": "Where?", "follow_up": id }))["id"].take();
    assert_eq!(untrusted(&bob.agent.await_item(&next))["earlier"][0]["replied"], "A typo.");
}

#[test]
fn a_source_check_reveals_no_secret_place_when_the_home_folder_is_a_link() {
    let (mut alice, mut bob) = paired(true);
    std::os::unix::fs::symlink(".", bob.scratch.path("link")).unwrap();
    bob.kill();
    let mut start = bob.scratch.command(&[&START[..], &["--port", "0"]].concat());
    let node = bob.scratch.launch(start.env("HOME", bob.scratch.path("link")));
    bob.page.sign_in_at(node.port);
    bob.scratch.write(".dbt/profiles.yml", "user: bob\n");
    bob.scratch.write(".dbt/notes.txt", "Notes\n");
    bob.share(&["~/.dbt"]);
    let id = alice.agent.ask("Where is the profile?")["id"].take();
    bob.agent.await_item(&id);
    let sources = ["notes.txt:1", "profiles.yml:1"];
    bob.agent.call("reply_to_peer", json!({ "id": id, "answer": "Here.", "sources": sources }));
    let checks = untrusted(&alice.agent.await_state(&id, "done"))["source_checks"].clone();
    assert_eq!([&checks[0]["status"], &checks[1]["status"]], ["found", "not_found"]);
}
