use super::*;

fn held_on(computer: &Computer) -> (Child, Value) {
    let waiting = begin_hook(&computer.scratch, plain(&computer.scratch, HELD).to_string());
    (waiting, computer.page.card("action"))
}

#[test]
fn with_a_node_a_hold_is_a_card_that_only_a_touch_releases() {
    let mut maya = Computer::new("maya");
    let (mut waiting, card) = held_on(&maya);
    assert_eq!(
        (&card["action"]["action"], &card["action"]["woken"]),
        (&HELD.into(), &false.into())
    );
    assert!(!maya.scratch.run(&["pending", "--json"]).stdout.contains("git"));
    assert!(waiting.try_wait().unwrap().is_none());
    maya.page.approve("action");
    assert_eq!(end_hook(waiting).json, json!({ "decision": "allow" }));

    let (waiting, card) = held_on(&maya);
    assert!(maya.scratch.run(&["deny", card["id"].as_str().unwrap()]).ok);
    assert_says(end_hook(waiting).stderr, "Your person denied this");
    assert_eq!(decision(&maya.scratch, DENIED), "deny");
    let entries = report(&maya.scratch)["entries"].take();
    assert_eq!([&entries[0]["outcome"], &entries[1]["outcome"]], ["released", "refused"]);
}

#[test]
fn a_card_disappears_when_its_hook_or_the_node_ends_and_expiry_denies() {
    let mut maya = Computer::new("maya");
    let (mut waiting, _) = held_on(&maya);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    eventually("the card to go", || maya.page.cards().is_empty().then_some(()));

    let (waiting, _) = held_on(&maya);
    maya.scratch.write(".drawbridge/settings.json", "{limits: {holdSeconds: 1}}");
    maya.restart();
    assert_eq!((end_hook(waiting).status, maya.page.cards().len()), (Some(2), 0));
    let expired = hook(&maya.scratch, plain(&maya.scratch, HELD));
    assert_eq!(expired.json["decision"], "deny");
    assert_says(expired.stderr, "Nobody approved this in time");
}

#[test]
fn cursor_gets_a_card_since_it_may_skip_its_own_prompt() {
    let mut maya = Computer::new("maya");
    let payload = json!({ "hook_event_name": "beforeShellExecution", "command": HELD });
    let waiting = begin_hook(&maya.scratch, payload.to_string());
    assert_eq!(maya.page.card("action")["action"]["client"], "Cursor");
    maya.page.approve("action");
    assert_eq!(end_hook(waiting).json, json!({ "permission": "allow" }));
}

#[test]
fn only_always_allow_adds_the_exception_that_a_card_offers() {
    let mut maya = Computer::new("maya");
    maya.scratch.write("project/a.txt", "");
    let (waiting, card) = held_on(&maya);
    assert_eq!(card["action"]["exceptions"][0]["program"], "git");
    maya.page.approve("action");
    end_hook(waiting);

    let (waiting, card) = held_on(&maya);
    let choices = json!({ "always_allow": true });
    let (id, digest) = (&card["id"], &card["digest"]);
    maya.page.touch(
        json!({ "type": "approve_with_choices", "id": id, "digest": digest, "choices": choices }),
    );
    assert_eq!(end_hook(waiting).status, Some(0));
    assert_eq!(decision(&maya.scratch, HELD), "allow");
}
