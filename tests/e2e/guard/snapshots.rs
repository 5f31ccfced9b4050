//! What the guard keeps of the files that an agent changes.

use super::code::write_event;
use super::*;
use crate::screens::token;

fn assert_none_kept(scratch: &Scratch, secret: &str) {
    for (name, content) in tree(scratch.path(".drawbridge")) {
        assert!(!String::from_utf8_lossy(&content.unwrap_or_default()).contains(secret), "{name}");
    }
}

#[test]
fn no_copy_of_a_file_is_kept_in_clear_and_each_can_be_restored() {
    let scratch = Scratch::new();
    let files = [
        ("project/.env", "DOOR=open-sesame\n".to_owned()),
        ("project/keys.py", format!("KEY = '{}'\n", token())),
        (".bash_history", "unlock open-sesame\n".to_owned()),
    ];
    for (name, content) in &files {
        scratch.write(name, content);
        let path = scratch.path(name).display().to_string();
        let reply = hook(&scratch, write_event(&scratch, "PreToolUse", &path, "x = 1\n"));
        assert_eq!((reply.status, reply.json), (Some(0), Value::Null));
        scratch.write(name, "x = 1\n");
    }
    assert_none_kept(&scratch, "open-sesame");
    assert_none_kept(&scratch, &token());
    for (name, content) in files {
        assert!(scratch.run(&["guard", "restore", name]).ok);
        assert_eq!(scratch.read(name), content);
    }
    assert_eq!(decision(&scratch, "cat ~/.drawbridge/private/guard.key"), "hold");
}

#[test]
fn snapshots_of_format_1_are_encrypted_at_the_first_call_and_none_is_lost() {
    let (scratch, content) = (Scratch::new(), "DOOR=open-sesame\n");
    let path = scratch.path("").canonicalize().unwrap().join("project/.env");
    let [hash, list] = [content.as_bytes(), path.as_os_str().as_encoded_bytes()].map(blake3::hash);
    let version = json!({ "at": 1, "bytes": content.len(), "hash": hash.to_string(), "mode": 384 });
    scratch.write(&format!(".drawbridge/guard/snapshots/1/{hash}"), content);
    scratch.write(&format!(".drawbridge/guard/snapshots/1/{list}.jsonl"), format!("\n{version}"));
    scratch.write(".drawbridge/guard/pending/00", content);
    assert_eq!(decision(&scratch, "ls"), "allow");
    assert_none_kept(&scratch, "open-sesame");
    assert!(scratch.run(&["guard", "restore", "project/.env"]).ok);
    assert_eq!(scratch.read("project/.env"), content);
}

#[test]
fn the_person_is_warned_when_a_file_is_changed_without_a_snapshot() {
    let scratch = Scratch::new();
    scratch.write(".aws/credentials", "key");
    scratch.write("project/survey.csv", vec![b'x'; 9 << 20]);
    let warning = |command| hook(&scratch, plain(&scratch, command)).json["warning"].take();
    assert_says(warning("sed -i 1d survey.csv"), "survey.csv was kept: it is over 8 MiB");
    let refusal = hook(&scratch, plain(&scratch, "echo > ~/.aws/credentials")).json;
    assert_says(&refusal["reason"], "does not copy credentials");
    for command in ["rm survey.csv", "date > survey.csv"] {
        assert_eq!(decision(&scratch, command), "hold", "{command}");
    }
    assert_eq!(warning("date >> survey.csv"), Value::Null);
}

#[test]
fn a_file_is_not_overwritten_when_its_snapshot_cannot_be_stored() {
    let scratch = Scratch::new();
    scratch.write("project/notes.txt", "A day's work\n");
    assert_eq!(decision(&scratch, "date > notes.txt"), "allow");
    let store = scratch.path(".drawbridge/guard/snapshots");
    std::fs::remove_dir_all(&store).unwrap();
    std::fs::write(store, "").unwrap();
    for command in ["rm notes.txt", "date > notes.txt"] {
        assert_eq!(decision(&scratch, command), "hold", "{command}");
    }
}

#[test]
fn the_ledger_keeps_no_password_that_a_command_is_given() {
    let scratch = Scratch::new();
    for command in ["echo hunter2 | sudo -S rm -rf /srv/app", "htpasswd -b .htpasswd ann hunter2"] {
        decision(&scratch, command);
    }
    assert_says(&report(&scratch)["entries"][0]["action"], "| sudo -S rm -rf /srv/app");
    assert_none_kept(&scratch, "hunter2");
}

#[test]
fn the_turns_summary_says_once_what_was_removed_and_how_to_undo_it() {
    let scratch = Scratch::new();
    ["project/notes.txt", "project/kept.txt"].iter().for_each(|name| scratch.write(name, "Mine"));
    assert_eq!(decision(&scratch, "rm notes.txt || rm kept.txt"), "allow");
    std::fs::remove_file(scratch.path("project/notes.txt")).unwrap();
    let stop = || hook(&scratch, json!({ "hook_event_name": "Stop", "session_id": "one" })).json;
    let summary = stop()["systemMessage"].as_str().unwrap().to_owned();
    assert!(!summary.contains("kept.txt"), "{summary}");
    assert_eq!(stop(), Value::Null);
    let (_, file) = summary.split_once("`drawbridge guard restore ").unwrap();
    assert!(scratch.run(&["guard", "restore", file.trim_matches(['`', '.', '\''])]).ok);
    assert_eq!(scratch.read("project/notes.txt"), "Mine");
}
