//! What waits across a stop, a restore or a change of passphrase.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[test]
fn a_card_does_not_expire_while_the_node_is_off() {
    let scratch = Scratch::new();
    scratch.write(".drawbridge/settings.json", r#"{"limits": {"waitingSeconds": 600}}"#);
    let mut bob = Computer::on(scratch, "bob");
    let invite = Computer::new("alice").invite();
    bob.agent.call("join_with_invite", json!({ "code": invite }));
    let before = bob.page.card("join")["expires"].as_u64().unwrap();
    bob.kill();
    std::thread::sleep(Duration::from_secs(1));
    bob.restart();
    assert!(bob.page.card("join")["expires"].as_u64().unwrap() >= before + 1000);
}

#[test]
fn a_request_that_a_restore_has_lost_fails_with_that_cause() {
    let (mut alice, mut bob) = paired(true);
    let backup = bob.scratch.run_with(&["backup", "bob.backup", "--passphrase-stdin"], PASSPHRASE);
    assert!(backup.ok);
    let id = alice.agent.ask("Why?")["id"].take();
    bob.agent.await_item(&id);
    bob.kill();
    std::fs::rename(bob.scratch.path(".drawbridge"), bob.scratch.path("lost")).unwrap();
    assert!(bob.scratch.run_with(&["restore", "bob.backup", "--passphrase-stdin"], PASSPHRASE).ok);
    bob.restart();
    assert_says(&alice.agent.await_state(&id, "failed")["message"], "restored from a backup");
    assert_ne!(alice.agent.ask("Why?")["id"], id);
}

#[test]
fn the_old_passphrase_and_header_open_nothing_after_a_change() {
    let mut bob = Computer::new("bob");
    let vault =
        rusqlite::Connection::open(bob.scratch.path(".drawbridge/private/vault.db")).unwrap();
    let old: String = vault.query_row("SELECT * FROM header", [], |row| row.get(0)).unwrap();
    let change = json!({ "current": PASSPHRASE, "new": "another passphrase" });
    let finish = bob.page.sign(&bob.page.post("passphrase/start", change).ok(), bob.page.origin());
    bob.page.post("touch/finish", finish).ok();
    bob.kill();
    let audit = |passphrase| bob.scratch.run_with(&["audit", "--passphrase-stdin"], passphrase).ok;
    assert!(audit("another passphrase"));
    vault.execute("UPDATE header SET wrapped_key = ?1", [old]).unwrap();
    assert!(!audit(PASSPHRASE));
}

#[test]
fn a_cancelled_join_takes_the_inviters_card_away() {
    let (mut alice, mut bob) = (Computer::new("alice"), Computer::new("bob"));
    let id = bob.join(&alice.invite(), false);
    bob.agent.await_state(&id, "waiting_for_them");
    alice.page.card("pair");
    bob.agent.call("cancel_request", json!({ "id": id }));
    eventually("the card to go", || alice.page.cards().is_empty().then_some(()));
}
