//! Nothing is approved without a touch, and nobody but the page is served.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::*;

/// A computer with two of a peer's questions waiting as cards.
fn with_two_cards() -> (Computer, [Value; 2]) {
    let mut bob = Computer::new("bob");
    let peer = ScriptedPeer::paired_with(&mut bob, false);
    let mut line = peer.link();
    for digit in ["1", "2"] {
        line.exchange(json!({ "kind": "question", "id": digit.repeat(20), "text": "Why?" }));
    }
    let cards = bob.page.cards().try_into().unwrap();
    (bob, cards)
}

#[track_caller]
fn assert_untouched(bob: &mut Computer) {
    assert_eq!((bob.page.cards().len(), bob.agent.items().len()), (2, 0));
    assert_eq!(bob.page.state()["peers"][0]["rules"]["questions"], "ask");
}

#[test]
fn neither_the_socket_nor_the_api_approves_without_a_touch() {
    let (mut bob, [card, _]) = with_two_cards();
    let approval = Page::approval_of(&card);

    // The node lists its calls when it meets an unknown one, so every call is tried.
    let call = |name: &str| {
        let mut socket =
            UnixStream::connect(bob.scratch.path(".drawbridge/private/control.sock")).unwrap();
        let arguments = json!({ "id": card["id"], "digest": card["digest"], "answer": "x", "action": approval });
        writeln!(socket, "{}", json!({ "call": name, "arguments": arguments })).unwrap();
        BufReader::new(socket).lines().next().unwrap().unwrap()
    };
    let refusal = call("approve");
    let calls: Vec<_> =
        refusal.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2).collect();
    assert!(calls.contains(&"pending") && calls.len() >= 13, "{refusal}");
    calls.into_iter().filter(|&name| name != "deny").for_each(|name| drop(call(name)));
    // One call needs no arguments to make a request of its own, which waits too.
    let own = bob.page.card("send_list_request");
    bob.page.post("deny", json!({ "id": own["id"] }));
    assert!(!bob.scratch.run(&["approve", card["id"].as_str().unwrap()]).ok);
    let not_a_tool =
        bob.agent.request("tools/call", json!({ "name": "deny", "arguments": approval }));
    assert!(not_a_tool["error"].is_object());

    for route in ["approve", "touch", "touch/finish", "passkey/finish"] {
        assert_ne!(bob.page.post(route, approval.clone()).status, 200, "{route}");
    }
    for part in ["signature", "authenticatorData"] {
        let mut finish = bob.page.sign(&bob.page.challenge(approval.clone()), bob.page.origin());
        let value = &mut finish["credential"]["response"][part];
        let mut bytes = value.as_str().unwrap().to_owned().into_bytes();
        bytes[20] = if bytes[20] == b'A' { b'B' } else { b'A' };
        *value = String::from_utf8(bytes).unwrap().into();
        assert_eq!(bob.page.post("touch/finish", finish).code(), "touch_rejected");
    }
    // The right key, but without a fingerprint or PIN.
    let mut challenge = bob.page.challenge(approval);
    challenge["options"]["publicKey"]["userVerification"] = "discouraged".into();
    let unverified = bob.page.sign(&challenge, bob.page.origin());
    assert_eq!(bob.page.post("touch/finish", unverified).code(), "touch_rejected");
    assert_untouched(&mut bob);
}

#[test]
fn a_touch_approves_its_own_action_once() {
    let (mut bob, cards) = with_two_cards();
    let [first, second] = cards.each_ref().map(Page::approval_of);
    let mut rules = bob.page.state()["peers"][0].take();
    rules["type"] = "set_rules".into();
    rules["rules"]["questions"] = "automatic".into();

    for other in [second.clone(), rules.clone()] {
        let mut finish = bob.page.sign(&bob.page.challenge(first.clone()), bob.page.origin());
        finish["ceremony"] = bob.page.challenge(other)["ceremony"].take();
        assert_eq!(bob.page.post("touch/finish", finish).code(), "touch_rejected");
    }
    let other_port = format!("http://localhost:{}", bob.page.port - 1).parse().unwrap();
    let elsewhere = bob.page.sign(&bob.page.challenge(first.clone()), other_port);
    assert_eq!(bob.page.post("touch/finish", elsewhere).code(), "touch_rejected");
    assert_untouched(&mut bob);

    let mut finish = bob.page.sign(&bob.page.challenge(first), bob.page.origin());
    finish["action"] = second;
    bob.page.post("touch/finish", finish).ok();
    assert_eq!(bob.page.cards(), cards[1..]);

    // Setting rules can be repeated, so only the used-up challenge prevents a replay.
    let loosen = bob.page.sign(&bob.page.challenge(rules.clone()), bob.page.origin());
    bob.page.post("touch/finish", loosen.clone()).ok();
    rules["rules"]["questions"] = "ask".into();
    bob.page.touch(rules);
    assert_eq!(bob.page.post("touch/finish", loosen).code(), "touch_spent");
    assert_eq!(bob.page.state()["peers"][0]["rules"]["questions"], "ask");
}

#[test]
fn the_passphrase_alone_enrols_no_second_passkey() {
    let scratch = Scratch::new();
    let node = scratch.start(&["--port", "0"]);
    let (mut person, mut thief) = (Page::signed_in(node.port), Page::signed_in(node.port));
    let begun_early = thief.register(&thief.post("passkey/start", json!({})).ok());
    person.enrol();
    assert_eq!(thief.post("passkey/finish", begun_early).code(), "passkey_exists");
    assert_eq!(thief.post("passkey/start", json!({})).code(), "passkey_exists");

    drop(node);
    let node = scratch.start(&["--port", "0"]);
    assert_eq!(
        Page::signed_in(node.port).post("passkey/start", json!({})).code(),
        "passkey_exists"
    );
}

#[test]
fn a_foreign_host_or_origin_is_not_served() {
    let bob = Computer::new("bob");
    let port = bob.page.port;
    let (host, bearer) = (format!("localhost:{port}"), format!("Bearer {}", bob.page.token));
    let origin = format!("http://{host}");
    let status = |request: &str, headers: &[(&str, &str)]| {
        http(port, request, &[headers, &[("Authorization", &bearer)]].concat(), "{}").status
    };
    for request in ["GET /ui", "GET /api/state", "POST /api/invites"] {
        assert_eq!(status(request, &[("Host", &host), ("Origin", &origin)]), 200);
        for foreign in [
            format!("evil.test:{port}"),
            format!("localhost.evil.test:{port}"),
            "localhost".into(),
            "localhost:1".into(),
        ] {
            assert_eq!(status(request, &[("Host", &foreign)]), 403, "{foreign}");
            assert_eq!(status(request, &[("Host", &foreign), ("Origin", &origin)]), 403);
            assert_eq!(
                status(request, &[("Host", &host), ("Origin", &format!("http://{foreign}"))]),
                403
            );
        }
        for foreign in ["null".to_owned(), format!("{origin}0"), format!("http://127.0.0.1:{port}")]
        {
            assert_eq!(status(request, &[("Host", &host), ("Origin", &foreign)]), 403, "{foreign}");
        }
    }
    assert_eq!(status("POST /api/invites", &[("Host", &host)]), 403);

    let by_address = http(port, "GET /ui", &[("Host", &format!("127.0.0.1:{port}"))], "");
    assert_says(by_address.headers, &format!("location: {origin}/ui"));
    let page = http(port, "GET /ui", &[("Host", &host)], "");
    assert_says(&page.headers, "frame-ancestors 'none'");
    assert!(!page.headers.contains("unsafe-") && !page.headers.contains("access-control"));
    assert!(std::net::TcpListener::bind(("::1", port)).is_err());
}

#[test]
fn the_api_needs_a_sign_in_and_five_wrong_passphrases_lock_it() {
    let bob = Computer::new("bob");
    let mut stranger = Page::signed_out(bob.page.port);
    stranger.token = "0".repeat(64);
    let id = "0".repeat(20);
    for route in ["state", "history", &format!("history/{id}"), &format!("cards/{id}")] {
        assert_eq!(stranger.send("GET", route, "").status, 401, "{route}");
    }
    for route in [
        "passkey/start",
        "passkey/finish",
        "touch/start",
        "touch/finish",
        "deny",
        "invites",
        "join",
        "join/compare",
    ] {
        assert_eq!(stranger.post(route, json!({})).status, 401, "{route}");
    }

    let guess = |passphrase| stranger.post("sign-in", json!({ "passphrase": passphrase })).status;
    let mut statuses = std::thread::scope(|scope| {
        [(); 7].map(|()| scope.spawn(|| guess("wrong"))).map(|guess| guess.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [403, 403, 403, 403, 403, 429, 429]);
    assert_eq!(guess(PASSPHRASE), 429);

    bob.page.post("sign-out", json!({})).ok();
    assert_eq!(bob.page.send("GET", "state", "").status, 401);
}
