//! A home folder of each released format opens whole. These files are never made again.

use drawbridge_platform::Home;
use drawbridge_store::Vault;
use serde_json::{Value, json};

use crate::runs::ledger;
use crate::views::{HistoryFilter, HistoryPage};
use crate::{Exchange, Setup, brain};

#[test]
fn format_1_shows_all_that_it_showed_when_it_was_written() {
    let fixture = drawbridge_test_support::test_data("fixtures/format-1");
    let read = |name| serde_json::from_slice::<Value>(&std::fs::read(fixture.join(name)).unwrap());
    let (keys, copy) = (read("keys.json").unwrap(), tempfile::tempdir().unwrap());
    let home = Home::at(copy.path()).unwrap();
    home.lock().unwrap();
    for file in ["private/vault.db", "audit.jsonl"] {
        std::fs::copy(fixture.join("home").join(file), home.path().join(file)).unwrap();
    }
    let vault = Vault::open_with(&home, serde_json::from_value(keys["data_key"].clone()).unwrap());
    // At the time of its last stop, as its cards and its grant have long since expired.
    let then = serde_json::from_value(keys["stopped_at"].clone()).unwrap();
    let setup = Setup::unserved(home, "unused".parse().unwrap());
    let exchange = Exchange::open(vault.unwrap(), setup, then).unwrap();

    let history = json!(
        exchange.for_person().fill_history(HistoryPage::at(0), &HistoryFilter::default()).unwrap()
    );
    let ids = history["items"].as_array().unwrap().iter().map(|row| row["id"].clone());
    let details = ids.map(|id| {
        exchange.for_person().history_detail(serde_json::from_value(id).unwrap()).unwrap()
    });
    let copies = exchange.store.checkpoint.peers().iter();
    let shown = json!({
        "state": exchange.for_person().page_state(),
        "history": Vec::from_iter(details),
        "brain": brain::page_for_person(exchange.state(), "", 0).unwrap(),
        "copies": Vec::from_iter(copies.map(|it| exchange.store.copies.search(it.key, &super::world::text("queue")))),
        "outbox": Vec::from_iter(exchange.store.outbox.items.iter().map(|item| item.message())),
        "invites": exchange.store.invites.iter().count(),
        "timelines": ledger::all_conversations(exchange.state()).unwrap(),
    });
    let mut expected = read("shown.json").unwrap();
    assert_folders_became_a_project(&shown["state"], &mut expected["state"]);
    assert_holds(&shown, &expected, "");
}

/// The one shared folder was the wake folder too. This removes both from `expected`.
fn assert_folders_became_a_project(state: &Value, expected: &mut Value) {
    let take = |record: &mut Value, field| record.as_object_mut().unwrap().remove(field).unwrap();
    let [folder, own_copy, commands, _] = ["folder", "own_copy", "commands", "internet"]
        .map(|field| take(&mut expected["wake"], field));
    let shared = [0, 1].map(|index| take(&mut expected["peers"][index], "folders"));
    assert_eq!(shared, [json!([folder]), json!([])]);
    let [reader, other] = [0, 1].map(|index| expected["peers"][index]["key"].as_str().unwrap());
    let project = json!({
        "name": "shop", "folder": folder, "own_copy": own_copy, "commands": commands, "internet": "off",
        "peers": { reader: "read_and_tasks", other: "tasks_only" },
    });
    assert_holds(&state["projects"], &json!([project]), "projects");
}

/// A later version may show more.
fn assert_holds(shown: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, it)| assert_holds(&shown[key], it, &format!("{path}.{key}"))),
        Value::Array(items) => {
            assert_eq!(shown.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(at, item)| assert_holds(&shown[at], item, path));
        }
        _ => assert_eq!(shown, expected, "{path}"),
    }
}
