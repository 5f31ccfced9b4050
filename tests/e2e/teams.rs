//! A relay that admits by a team's roster. The browser tests cover the rest of teams.

use serde_json::{Value, json};

use crate::relay::{RELAY, Relay};
use crate::support::*;

fn change_team(computer: &mut Computer, change: Value) {
    computer.page.touch(json!({ "type": "change_team", "change": change }));
}

#[track_caller]
fn await_relay(computer: &mut Computer, state: &str) {
    eventually(state, || (computer.page.state()["relay"]["state"] == state).then_some(()));
}

#[test]
fn a_relay_admits_a_teams_members_until_they_are_removed_and_learns_no_name() {
    let ((mut alice, mut bob), home) = (paired(false), Scratch::new());
    let key = bob.page.state()["key"].take();
    assert!(home.run(&["relay", "allow", alice.scratch.run(&["id"]).stdout.trim()]).ok);
    let relay = Relay::start(&home, &RELAY);
    alice
        .page
        .post("relay/propose", json!({ "choice": { "address": relay.address, "fallback": true } }))
        .ok();
    alice.page.approve("relay");
    change_team(&mut alice, json!({ "kind": "create", "name": "payments" }));
    let team = alice.page.state()["teams"][0]["id"].take();
    change_team(&mut alice, json!({ "kind": "share_relay", "team": team, "is_shared": true }));
    change_team(&mut alice, json!({ "kind": "add", "team": team, "key": key }));
    bob.page.approve("introduction");
    bob.page.approve("relay");
    await_relay(&mut bob, "not_admitted");

    assert!(home.run(&["relay", "allow-team", team.as_str().unwrap()]).ok);
    await_relay(&mut bob, "listening");
    assert_says(home.run(&["relay", "list"]).stdout, "members: 2");
    for content in tree(home.path("")).into_values().flatten() {
        assert!(
            !["payments", "alice"]
                .iter()
                .any(|name| String::from_utf8_lossy(&content).contains(name))
        );
    }

    change_team(&mut alice, json!({ "kind": "remove", "team": team, "key": key }));
    await_relay(&mut bob, "not_admitted");
}
