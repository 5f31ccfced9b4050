//! Opens the data folder and the backup of each released format with the real binary.

use serde_json::{Value, json};

use crate::support::*;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
const VAULT: &str = ".drawbridge/private/vault.db";

fn with_the_home() -> Scratch {
    let scratch = Scratch::new();
    for (path, content) in tree(format!("{FORMAT_1}/home")) {
        content.inspect(|content| scratch.write(&format!(".drawbridge/{path}"), content));
    }
    scratch
}

#[test]
fn the_home_and_the_backup_of_format_1_open_with_their_passphrase_and_recovery_code() {
    let (restored, backup) = (Scratch::new(), format!("{FORMAT_1}/alice.backup"));
    assert!(restored.run_with(&["restore", &backup, "--passphrase-stdin"], PASSPHRASE).ok);
    let keys = std::fs::read(format!("{FORMAT_1}/keys.json")).unwrap();
    let keys: Value = serde_json::from_slice(&keys).unwrap();
    for scratch in [with_the_home(), restored] {
        // Without this, the node would take the same UDP port as the node of another test.
        std::fs::remove_file(scratch.path(".drawbridge/profile.json")).unwrap();
        let node = scratch.start(&["--port", "0"]);
        assert!(!node.greeting.contains("Warning") && scratch.run(&["audit"]).ok);
        assert_says(scratch.run(&["brain", "postgres"]).stdout, "Settled: 消息 café.");
        let mut page = Page::signed_in(node.port);
        let found = page.send("GET", "history?q=zurich", "").ok();
        assert_eq!(found["items"][0]["preview"], "Which port does staging use?");

        let proof = json!({ "passphrase": PASSPHRASE, "code": keys["recovery_code"] });
        let finish = page.register(&page.post("recovery/start", proof).ok());
        page.post("passkey/finish", finish).ok();
        page.touch(json!({ "type": "unpair", "key": page.state()["peers"][1]["key"] }));
        assert_eq!(page.state()["peers"][0]["name"], "bob");
    }
}

#[test]
fn the_plain_files_of_format_1_are_read() {
    let scratch = with_the_home();
    assert_says(scratch.run(&["status"]).stdout, "not running");
    assert_says(scratch.run(&["guard", "report"]).stdout, "rm -rf ~");
    assert_eq!(scratch.run(&["id"]).stdout.trim().len(), 64);
}

#[test]
fn a_newer_or_damaged_vault_is_named_and_left_as_it_is() {
    const USER_VERSION: usize = 63;
    const THIRD_PAGE: usize = 2 * 4096;
    for (at, named) in [(USER_VERSION, "newer Drawbridge"), (THIRD_PAGE, "The vault is damaged")] {
        let scratch = with_the_home();
        let mut vault = std::fs::read(scratch.path(VAULT)).unwrap();
        vault[at] += 100;
        scratch.write(VAULT, &vault);
        let refused = scratch.run_with(&[&START[..], &["--port", "0"]].concat(), PASSPHRASE);
        assert_says(refused.stderr, named);
        assert!(std::fs::read(scratch.path(VAULT)).unwrap() == vault);
    }
}
