//! What a shared folder gives away, in real git repositories.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::screens::token;
use crate::support::*;

/// Bob's `work` is a repository with every kind of ignore rule, and his Files rule is Automatic.
fn repository() -> (Computer, Computer) {
    let (alice, mut bob) = sharing(true);
    bob.set_rule("files", "automatic");
    bob.git("work", "init --quiet");
    for (path, content) in [
        (".config/git/ignore", "*.private\n"),
        ("work/.git/info/exclude", "notes.txt\n"),
        ("work/.gitignore", "lib/\n*.log\nnode_modules/\nstorage/\n"),
        ("work/lib/tracked.js", ""),
        ("work/lib/built.js", ""),
        ("work/notes.txt", ""),
        ("work/src/plan.private", ""),
        ("work/src/new.ts", ""),
        ("work/node_modules/left-pad/index.ts", ""),
        ("work/storage/logs/app.log", "started"),
        ("work/storage/customers.txt", ""),
    ] {
        bob.scratch.write(path, content);
    }
    bob.git("work", "add --force .gitignore lib/tracked.js");
    (alice, bob)
}

fn listed(alice: &mut Computer, mut arguments: Value) -> (Vec<String>, Value) {
    arguments["wait"] = 25.into();
    let result = alice.agent.call("list_peer_files", arguments);
    (paths_in(&result), result)
}

fn paths_in(result: &Value) -> Vec<String> {
    let files = untrusted(result)["files"].as_array().unwrap_or_else(|| panic!("{result}"));
    files.iter().map(|file| file["path"].as_str().unwrap().to_owned()).collect()
}

fn fetched(alice: &mut Computer, path: &str) -> Value {
    alice.agent.call("request_file", json!({ "path": path, "wait": 25 }))
}

#[test]
fn a_folder_holds_exactly_what_git_lists() {
    let (mut alice, bob) = repository();
    // Listing the files must not start what the repository's configuration names.
    bob.git("work", "config core.fsmonitor >ran");
    let done = fetched(&mut alice, "work");
    assert!(!bob.scratch.path("work/ran").exists());
    assert_eq!(files_in(path_in(&done)), [".gitignore", "lib/tracked.js", "src/new.ts"]);
    assert_says(&done["message"], "1 of version history, 5 ignored by git");
    assert_eq!(files_in(path_in(&fetched(&mut alice, "lib"))), ["tracked.js"]);

    bob.scratch.write("work/src/inner/.gitignore", "dist\n");
    bob.scratch.write("work/src/inner/dist", "");
    bob.git("work/src/inner", "init --quiet");
    assert_eq!(files_in(path_in(&fetched(&mut alice, "src"))), ["inner/.gitignore", "new.ts"]);
    assert_eq!(fetched(&mut alice, "src/inner/.gitignore")["state"], "done");
    assert_eq!(fetched(&mut alice, "src/inner/dist")["state"], "waiting_for_them");
}

#[test]
fn ignored_files_other_than_logs_are_not_listed_and_leave_only_through_a_card() {
    let (mut alice, bob) = repository();
    let top = ["work", "work/.gitignore", "work/lib", "work/src", "work/storage"];
    assert_eq!(listed(&mut alice, json!({})).0, top);
    let found = listed(&mut alice, json!({ "pattern": "*.*" })).0;
    assert_eq!(found[1..], ["work/lib/tracked.js", "work/src/new.ts", "work/storage/logs/app.log"]);
    for path in ["notes.txt", "node_modules", "storage/customers.txt", "missing"] {
        let (paths, result) = listed(&mut alice, json!({ "path": path }));
        assert!(paths.is_empty() && result["message"] == "bob shares nothing at that path.");
    }

    for path in ["storage/logs/app.log", "storage/logs", "lib/tracked.js"] {
        assert_eq!(fetched(&mut alice, path)["state"], "done", "{path}");
    }
    for path in ["notes.txt", "src/plan.private", "lib/built.js", "storage", "node_modules"] {
        assert_eq!(bob.page.card_for(&alice.request_file(path))["files"]["holds_ignored"], true);
    }
}

#[test]
fn a_repository_that_git_cannot_read_sends_and_lists_nothing_without_a_card() {
    let (mut alice, bob) = repository();
    bob.scratch.write("work/.git/index", "damaged");
    let listing = alice.agent.call("list_peer_files", json!({}))["id"].take();
    for id in [alice.request_file("notes.txt"), alice.request_file("src"), listing] {
        assert_eq!(bob.page.card_for(&id)["flags"][0]["rule"], "files.ignore_rules_unread");
    }
}

#[test]
fn including_history_is_a_separate_choice_and_makes_the_card_red() {
    let (mut alice, mut bob) = repository();
    bob.scratch.write("work/config.js", format!("const token = '{}';", token()));
    bob.git("work", "add config.js");
    bob.git("work", "commit --quiet --message first");
    let id = alice.request_file("work");
    let card = bob.page.card_for(&id);
    let with_history = bob.revised(&card, &["leave_out_flagged", "include_history"]);
    assert_eq!(with_history["flags"][0]["rule"], "files.history");
    assert_eq!(with_history["files"]["skipped_why"]["flagged"], 1);
    assert_eq!(bob.revised(&card, &["leave_out_flagged", "include_ignored"])["flags"], json!([]));
    bob.page.approve_card(&id);
    let arrived = files_in(path_in(&alice.agent.await_state(&id, "done")));
    assert!(arrived.contains(&"notes.txt".to_owned()));
    assert!(!arrived.iter().any(|path| path.contains("objects") || path == "config.js"));
}

#[test]
fn the_data_folder_is_private_and_never_shared() {
    let scratch = Scratch::new();
    scratch.write(".drawbridge/received/carol/report.txt", "");
    scratch.write(".ssh/config", "");
    scratch.write("open.txt", "");
    let home = scratch.path(".drawbridge");
    fs::set_permissions(&home, fs::Permissions::from_mode(0o755)).unwrap();
    let (mut alice, mut bob) = pair(Computer::new("alice"), Computer::on(scratch, "bob"), true);
    assert_eq!(home.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    for folder in ["~/.drawbridge", "~/.drawbridge/received"] {
        let action = bob.saving_of(folder, "read", json!({}));
        assert_eq!(bob.page.post("touch/start", json!({ "action": action })).code(), "bad_folder");
    }
    bob.share(&["~"]);
    bob.set_rule("files", "automatic");
    let all = listed(&mut alice, json!({ "pattern": "*" })).0.concat();
    assert!(all.contains("open.txt") && !all.contains(".drawbridge") && !all.contains(".ssh"));
    for path in [".drawbridge/audit.jsonl", ".drawbridge/received/carol/report.txt"] {
        let id = alice.request_file(path);
        alice.agent.await_state(&id, "delivered");
    }
    let whole = bob.page.card_for(&alice.request_file("."));
    assert_eq!(
        whole["files"]["skipped"],
        json!([{ "path": ".drawbridge", "why": "drawbridge_home" }])
    );
    let refused = bob.agent.try_call("offer_file", json!({ "path": "~/.drawbridge/audit.jsonl" }));
    assert_eq!(refused.unwrap_err()["code"], "in_drawbridge_home");
    let passed_on = json!({ "path": "~/.drawbridge/received/carol/report.txt" });
    assert_eq!(bob.agent.call("offer_file", passed_on)["state"], "waiting_for_you");
}

#[test]
fn before_a_touch_a_peer_gets_the_same_reply_to_every_file_request() {
    let mut bob = Computer::new("bob");
    let mallory = ScriptedPeer::paired_with(&mut bob, true);
    bob.scratch.write("work/small.txt", "small");
    bob.scratch.write("work/large.txt", vec![b'x'; 1_000_001]);
    bob.share(&["~/work"]);
    let mut link = mallory.link();
    link.exchange(json!({ "kind": "limit", "id": "00".repeat(10), "largest_file": 1_000_000 }));
    let mut cards = Vec::new();
    for (number, path) in ["missing.txt", "small.txt", "large.txt"].into_iter().enumerate() {
        let id = json!(format!("{:020}", number + 1));
        let request = json!({ "kind": "file_request", "id": id, "path": path });
        let waiting = json!({ "kind": "stored", "state": "waiting" });
        assert_eq!(link.exchange(request.clone()), waiting);
        cards.push(bob.page.card_for(&id));
        // Any other frame would come before this acknowledgement.
        assert_eq!(link.exchange(request), waiting);
    }
    assert_says(&cards[2]["unsendable"], "large.txt");
    bob.page.touch(Page::approval_of(&cards[2]));
    assert_eq!(link.await_message("ended")["outcome"]["fault"]["kind"], "too_large");
}

#[test]
fn a_file_over_the_limit_is_named_and_left_out_and_history_finds_any_name_in_a_folder() {
    let (mut alice, mut bob) = sharing(true);
    (0..250).for_each(|number| bob.scratch.write(&format!("work/part-{number}.txt"), ""));
    bob.scratch.write("work/deep/er/Zürich.txt", "");
    fs::File::create(bob.scratch.path("work/dump.bin")).unwrap().set_len(200_000_001).unwrap();
    let id = alice.request_file("work");
    let skipped = bob.page.card_for(&id)["files"]["skipped"].take();
    assert_eq!(skipped, json!([{ "path": "dump.bin", "why": "too_large" }]));
    bob.page.approve_card(&id);
    let message = alice.agent.await_state(&id, "done")["message"].take();
    assert_says(message, "Left out there: 1 over the size limit.");
    bob.agent.await_state(&id, "done");
    for computer in [&alice, &bob] {
        let found = |words| computer.page.send("GET", &format!("history?q={words}"), "").ok();
        assert_eq!(found("er/zurich")["items"][0]["id"], id);
        assert_eq!(found("geneva")["items"], json!([]));
    }
}

#[test]
fn a_long_listing_is_sorted_before_it_is_cut_and_comes_in_pages() {
    let (mut alice, mut bob) = sharing(true);
    bob.set_rule("files", "automatic");
    let own: Vec<_> = (0..730).map(|day| format!("work/src/deep/{day:03}.ts")).collect();
    own.iter().for_each(|path| bob.scratch.write(path, ""));
    bob.scratch.write("work/node_modules/a.ts", "");
    let (mut all, mut result) = listed(&mut alice, json!({ "pattern": "*.ts" }));
    while let Some(offset) = result["next_offset"].as_u64() {
        result = match result["next"].as_str().unwrap().contains("list_peer_files") {
            true => listed(&mut alice, json!({ "pattern": "*.ts", "offset": offset })).1,
            false => alice.agent.call("get_reply", json!({ "id": result["id"], "offset": offset })),
        };
        all.extend(paths_in(&result));
    }
    assert_eq!(all.pop().unwrap(), "work/node_modules/a.ts");
    assert_eq!(all, own);
}

#[test]
fn a_secret_in_an_archive_and_a_file_that_cannot_be_checked_are_cards_on_automatic() {
    use std::io::Write;

    let (mut alice, mut bob) = sharing(true);
    bob.set_rule("files", "automatic");
    let gzipped = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    bob.scratch.write("work/clean.log.gz", gzipped("started"));
    bob.scratch.write("work/app.log.gz", gzipped(&format!("token: {}", token())));
    bob.scratch.write("work/shop.db", "SQLite format 3\0");
    assert_eq!(fetched(&mut alice, "clean.log.gz")["state"], "done");
    assert_eq!(bob.page.card_for(&alice.request_file("app.log.gz"))["flags"][0]["kind"], "secret");
    assert!(bob.scratch.run_with(&["backup", "work/saved", "--passphrase-stdin"], PASSPHRASE).ok);
    for path in ["shop.db", "saved"] {
        let card = bob.page.card_for(&alice.request_file(path));
        assert_says(&card["flags"][0]["reason"], "could not be checked");
    }
}
