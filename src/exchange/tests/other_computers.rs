//! A laptop that decides a server's cards. Carol is an ordinary peer of both.

use std::sync::mpsc;

use drawbridge_checkpoint::other_computers::{ApproverMessage, ApproverStep, CardCall, CardList};
use drawbridge_checkpoint::passkey::{CeremonyId, TouchChallenge};
use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_model::wire::ApproverBody;
use drawbridge_model::{Bytes, Digest, Problem, RelayChoice, RequestId, Rules};
use serde_json::{Value, json};
use url::Url;
use webauthn_authenticator_rs::WebauthnAuthenticator;
use webauthn_authenticator_rs::softpasskey::SoftPasskey;

use super::world::*;
use crate::other_computers::{self, ApprovingState, OtherComputerView};
use crate::{Effect, account};

const LAPTOP: usize = ALICE;
const SERVER: usize = BOB;
const QUESTION: &str = "Which port does the walrus use?";

fn paired() -> World {
    let mut world = World::new(&["laptop", "server", "carol"]);
    for (inviter, joiner) in [(CAROL, SERVER), (LAPTOP, SERVER), (LAPTOP, CAROL)] {
        world.pair(inviter, joiner);
    }
    world
}

/// With one card on the server.
fn approving() -> (World, RequestId) {
    let mut world = paired();
    world.offer(LAPTOP, SERVER);
    world.consent(SERVER, LAPTOP);
    let id = world.new_card(QUESTION);
    (world, id)
}

impl World {
    fn offer(&mut self, approver: usize, owner: usize) {
        let step = ApproverStep::Offer { key: self[owner].key() };
        self[approver].touch(Action::SetUpApprover { step }).unwrap();
        self.settle();
    }

    fn consenting(&self, owner: usize, approver: usize) -> Action {
        let digest = self.view(owner, approver).unwrap().offer.unwrap().digest;
        Action::SetUpApprover { step: ApproverStep::Consent { key: self[approver].key(), digest } }
    }

    fn consent(&mut self, owner: usize, approver: usize) {
        let action = self.consenting(owner, approver);
        self[owner].touch(action).unwrap();
        self.settle();
    }

    fn stop_approving(&mut self, here: usize, there: usize) {
        let key = self[there].key();
        self[here].transact(|tx| other_computers::end(tx, key)).unwrap();
    }

    fn new_card(&mut self, question: &str) -> RequestId {
        let id = self[CAROL].ask(Some("server"), plain(question)).unwrap();
        self[CAROL].approve(id);
        self.settle();
        id
    }

    fn view(&self, here: usize, there: usize) -> Option<OtherComputerView> {
        let views = self[here].page_state().other_computers;
        views.into_iter().find(|view| view.key == self[there].key())
    }

    fn shown_on_laptop(&self) -> Vec<RequestId> {
        self[LAPTOP].cards_of_other_computers().iter().map(|(_, card)| card.id).collect()
    }

    fn waits(&self, id: RequestId) -> bool {
        self[SERVER].store.checkpoint.card(id).is_some()
    }

    /// As the laptop's page would make it. The error is its sentence.
    fn call(&mut self, call: Value) -> Result<Value, String> {
        let (sender, result) = mpsc::channel();
        let on_result = Box::new(move |result| sender.send(result).unwrap());
        let (key, call) = (self[SERVER].key(), serde_json::from_value(call).unwrap());
        self[LAPTOP]
            .call_other_computer(key, call, on_result)
            .map_err(|error| error.to_string())?;
        self.settle();
        let json = result.try_recv().unwrap().map_err(|error| error.to_string())?;
        Ok(serde_json::from_str(&json).unwrap())
    }

    fn start_remotely(&mut self, action: &Value) -> Result<CeremonyId, String> {
        let started = self.call(json!({ "name": "start_touch", "action": action.to_string() }))?;
        Ok(serde_json::from_value(started["ceremony"].clone()).unwrap())
    }

    fn challenge(&self, owner: usize, action: &Value, ceremony: CeremonyId) -> TouchChallenge {
        let key = self[owner].key();
        self[LAPTOP].challenge_for_other_computer(key, &action.to_string(), ceremony).unwrap()
    }

    /// Signs now, and returns the call that finishes the touch.
    fn sign(&mut self, action: &Value) -> Result<Value, String> {
        let ceremony = self.start_remotely(action)?;
        let challenge = self.challenge(SERVER, action, ceremony);
        Ok(finishing(&mut self[LAPTOP].passkey, origin(), challenge))
    }

    fn touch_remotely(&mut self, action: &Value) -> Result<Value, String> {
        let finish = self.sign(action)?;
        self.call(finish)
    }

    fn approving_card(&self, id: RequestId) -> Value {
        json!({ "type": "approve", "id": id, "digest": self[SERVER].shown(id).digest })
    }

    /// Hands `to` a frame that no honest node need have sent.
    fn forge_frame(&mut self, from: usize, to: usize, body: Value) {
        let pipe = self[to].links.pipe_to(self[from].key()).unwrap();
        self[to].handle_approver_frame(pipe, ApproverBody(body)).unwrap();
    }

    /// What the server sends in return, besides its status.
    fn forge_call(&mut self, from: usize, call: Value) -> Vec<Value> {
        self.forge_frame(from, SERVER, json!({ "kind": "call", "number": 99, "call": call }));
        let sent = frames(self[SERVER].poll_effects());
        sent.into_iter().filter(|frame| frame["kind"] != "status").collect()
    }
}

fn finishing(passkey: &mut SoftPasskey, origin: Url, challenge: TouchChallenge) -> Value {
    let credential = passkey.do_authentication(origin, challenge.options).unwrap();
    json!({ "name": "finish_touch", "ceremony": challenge.ceremony, "credential": credential })
}

fn reading(id: RequestId, what: &str) -> Value {
    json!({ "name": "read", "id": id, "what": what })
}

fn frames(effects: Vec<Effect>) -> Vec<Value> {
    let body = |effect| match effect {
        Effect::Approver(_, frame) => Some(frame.cleared.into_item().into_body().0),
        _ => None,
    };
    effects.into_iter().filter_map(body).collect()
}

#[track_caller]
fn assert_refused(result: Result<impl std::fmt::Debug, String>, cause: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn cards_appear_after_both_touches_and_are_decided_from_the_laptop() {
    let mut world = paired();
    let id = world.new_card(QUESTION);
    world.offer(LAPTOP, SERVER);
    let state = world.view(LAPTOP, SERVER).unwrap().approving;
    assert_eq!((state, world.shown_on_laptop()), (Some(ApprovingState::AwaitingConsent), vec![]));
    assert!(world.forge_call(LAPTOP, reading(id, "card")).is_empty());
    world.consent(SERVER, LAPTOP);
    world.restart(SERVER, "");
    world.disconnect();
    world.reconnect();
    assert_eq!(world.shown_on_laptop(), [id]);
    assert_eq!(world.call(reading(id, "card")).unwrap()["card"]["text"], QUESTION);

    let laptop = &mut world[LAPTOP];
    let seen = json!([laptop.page_state(), laptop.for_agent().list_requests(0).unwrap().0]);
    assert!(!seen.to_string().contains("walrus") && laptop.for_agent().peek(id).is_err());

    world.touch_remotely(&world.approving_card(id)).unwrap();
    assert_eq!((world[SERVER].inbox(), world.shown_on_laptop()), (vec![id], vec![]));
    // It is still an open request, but no longer a card.
    assert_refused(world.call(json!({ "name": "deny", "id": id })), "changed or is gone");
    let reply = |id| json!({ "type": "reply", "id": id, "text": "Port 80." });
    assert_refused(world.touch_remotely(&reply(id)), "changed or is gone");
    for what in ["card", "folders", "patch", "task", "outcome"] {
        assert_refused(world.call(reading(id, what)), "changed or is gone");
    }

    let [denied, answered] = ["Which host?", "Which port?"].map(|text| world.new_card(text));
    world.call(json!({ "name": "deny", "id": denied })).unwrap();
    world.touch_remotely(&reply(answered)).unwrap();
    assert!(world[SERVER].cards().is_empty());
    assert!(
        json!(world[CAROL].for_agent().report(answered, 0).unwrap())
            .to_string()
            .contains("Port 80.")
    );
}

#[test]
fn a_signature_counts_once_for_one_card_one_computer_and_one_page() {
    let (mut world, id) = approving();
    let other = world.new_card("And the seal?");
    world.offer(LAPTOP, CAROL);
    world.consent(CAROL, LAPTOP);
    let action = world.approving_card(id);
    let elsewhere: Url = "http://localhost:2".parse().unwrap();
    for (owner, signed, page) in [
        (SERVER, &world.approving_card(other), origin()),
        (CAROL, &action, origin()),
        (SERVER, &action, elsewhere),
    ] {
        let ceremony = world.start_remotely(&action).unwrap();
        let challenge = world.challenge(owner, signed, ceremony);
        let finish = finishing(&mut world[LAPTOP].passkey, page, challenge);
        assert_refused(world.call(finish), "passkey was not accepted");
    }
    // The laptop's node has no passkey to sign with.
    let mut unsigned = world.sign(&action).unwrap();
    unsigned["credential"]["response"]["signature"] =
        world.sign(&action).unwrap()["credential"]["response"]["signature"].clone();
    assert_refused(world.call(unsigned), "passkey was not accepted");

    let late = world.sign(&action).unwrap();
    world.pass(std::time::Duration::from_secs(121));
    assert_refused(world.call(late), "expired");
    // Neither page finishes a ceremony of the other.
    let on_server = world[SERVER].approval(id);
    let challenge = world[SERVER].start_touch(on_server).unwrap();
    let finish = finishing(&mut world[SERVER].passkey, origin(), challenge);
    assert_refused(world.call(finish), "expired");
    let stale = json!({ "type": "approve", "id": id, "digest": world[SERVER].shown(other).digest });
    assert_refused(world.sign(&stale), "changed or is gone");
    assert!(world.waits(id) && world.waits(other));

    let finish = world.sign(&action).unwrap();
    world.call(finish.clone()).unwrap();
    assert_refused(world.call(finish), "already used");
}

#[test]
fn the_laptop_decides_cards_and_nothing_else() {
    let (mut world, id) = approving();
    let address = format!("{}@192.0.2.9:1", world[CAROL].key()).parse().unwrap();
    world[SERVER].propose_relay(Some(RelayChoice { address, fallback: true })).unwrap();
    world.add("dave");
    let code = world[SERVER].invite();
    world.join(3, &code);
    let list = world.view(LAPTOP, SERVER).unwrap().list;
    assert_eq!((list.cards.len(), list.total), (1, 3));

    let (key, digest) = (world[CAROL].key(), world[SERVER].shown(id).digest);
    let mut actions = vec![
        json!({ "type": "set_rules", "key": key, "rules": Rules::trusted_teammate() }),
        json!({ "type": "grant", "id": id, "digest": digest, "seconds": 3600, "count": 5 }),
        json!({ "type": "approve_with_choices", "id": id, "digest": digest, "choices": { "always_allow": true } }),
        json!({ "type": "add_passkey", "name": "Mine" }),
        json!({ "type": "set_up_approver", "step": { "kind": "offer", "key": key } }),
        json!({ "type": "unpair", "key": key }),
    ];
    for card in world[SERVER].cards().iter().filter(|card| card.kind != CardKind::Question) {
        actions.push(world.approving_card(card.id));
        assert_refused(world.call(reading(card.id, "card")), "changed or is gone");
        assert_refused(world.call(json!({ "name": "deny", "id": card.id })), "changed or is gone");
    }
    for action in &actions {
        assert_refused(world.start_remotely(action), "only on that computer’s own page");
    }
}

#[test]
fn another_peer_neither_shows_nor_reads_nor_denies_a_card() {
    let (mut world, id) = approving();
    let finish = world.sign(&world.approving_card(id)).unwrap();
    let mut status = json!(world[LAPTOP].store.checkpoint.status_for(world[SERVER].key()));
    status["consent"] =
        json!(world[SERVER].store.checkpoint.status_for(world[LAPTOP].key()).consent);
    status["kind"] = json!("status");
    let card =
        json!({ "id": RequestId::random(), "digest": Bytes::<32>::random(), "kind": "task" });
    for to in [LAPTOP, SERVER] {
        world.forge_frame(CAROL, to, status.clone());
        world.forge_frame(CAROL, to, json!({ "kind": "cards", "cards": [card], "total": 1 }));
    }
    assert_eq!(world.shown_on_laptop(), [id]);
    for call in [reading(id, "card"), json!({ "name": "deny", "id": id }), finish] {
        assert!(world.forge_call(CAROL, call).is_empty());
    }
    assert!(world.waits(id));

    // The checkpoint refuses too, whatever the exchange asks of it.
    let call = ApproverMessage::Call { number: 1, call: CardCall::Deny { id } };
    for message in [ApproverMessage::Cards(CardList::default()), call] {
        let checkpoint = &world[SERVER].store.checkpoint;
        assert!(checkpoint.clear_for_own_computer(world[CAROL].key(), &message).is_none());
    }
}

#[test]
fn a_new_passkey_needs_consent_and_a_removed_one_stops_working() {
    let (mut world, id) = approving();
    let action = world.approving_card(id);
    let by_first = world.sign(&action).unwrap();
    let first = world[LAPTOP].store.checkpoint.passkeys()[0].id;
    let challenge = world[LAPTOP].start_adding_passkey();
    world[LAPTOP].enrol(challenge).unwrap();
    world.settle();
    assert!(world.view(LAPTOP, SERVER).unwrap().has_unaccepted_changes);
    // A laptop that asks the browser for the new one anyway.
    let ceremony = world.start_remotely(&action).unwrap();
    let mut challenge = world.challenge(SERVER, &action, ceremony);
    let any = world[LAPTOP].start_touch(Action::RenewRecoveryCode).unwrap().options.public_key;
    challenge.options.public_key.allow_credentials = any.allow_credentials;
    let finish = finishing(&mut world[LAPTOP].passkey, origin(), challenge);
    assert_refused(world.call(finish), "passkey was not accepted");

    let stale = world.consenting(SERVER, LAPTOP);
    let name = "Old".to_owned().try_into().unwrap();
    world[LAPTOP].touch(Action::RenamePasskey { id: first, name }).unwrap();
    world.settle();
    assert!(matches!(world[SERVER].touch(stale), Err(Problem::OtherComputer(_))));
    world.consent(SERVER, LAPTOP);

    world.disconnect();
    world[LAPTOP].touch(Action::RemovePasskey { id: first }).unwrap();
    // Until the laptop has said which passkeys it has, the server neither lists nor answers.
    world[LAPTOP].is_outdated = true;
    world[SERVER].is_outdated = true;
    world.reconnect();
    assert!(world.forge_call(LAPTOP, by_first.clone()).is_empty());
    [LAPTOP, SERVER].into_iter().for_each(|computer| world[computer].is_outdated = false);
    world.disconnect();
    world.reconnect();
    assert_refused(world.call(by_first), "passkey was not accepted");
    world.touch_remotely(&action).unwrap();
}

#[test]
fn it_ends_from_either_side_while_the_other_is_away() {
    fn recover(computer: &mut Computer) {
        let code = computer.new_code();
        let challenge = computer.transact(|tx| account::start_recovery(tx, &code)).unwrap();
        computer.enrol(challenge).unwrap();
    }
    let ways: [fn(&mut World); 7] = [
        |world| world.stop_approving(LAPTOP, SERVER),
        |world| world.stop_approving(SERVER, LAPTOP),
        |world| {
            world.stop_approving(LAPTOP, SERVER);
            world.offer(LAPTOP, SERVER);
        },
        |world| recover(&mut world[LAPTOP]),
        |world| recover(&mut world[SERVER]),
        |world| {
            world[SERVER].after_restore();
            world[SERVER].touch(Action::Resume).unwrap();
        },
        |world| {
            let key = world[LAPTOP].key();
            world[SERVER].touch(Action::Unpair { key }).unwrap();
            world.reconnect();
            world.pair(LAPTOP, SERVER);
        },
    ];
    for (way, end) in ways.into_iter().enumerate() {
        let (mut world, id) = approving();
        let finish = world.sign(&world.approving_card(id)).unwrap();
        world.disconnect();
        world.settle();
        assert!(world.shown_on_laptop().is_empty());
        end(&mut world);
        world.reconnect();
        assert!(!world[SERVER].store.checkpoint.is_approver(world[LAPTOP].key()), "{way}");
        assert_eq!(world.view(LAPTOP, SERVER).is_some(), way == 2, "{way}");
        assert!(world.shown_on_laptop().is_empty() && world.forge_call(LAPTOP, finish).is_empty());
    }
}

#[test]
fn a_pause_on_either_side_stops_it_until_that_side_resumes() {
    use ApprovingState::{PausedHere, PausedThere};
    for (paused, state) in [(LAPTOP, PausedHere), (SERVER, PausedThere)] {
        let (mut world, id) = approving();
        let finish = world.sign(&world.approving_card(id)).unwrap();
        world[paused].pause();
        world.settle();
        assert_eq!(world.view(LAPTOP, SERVER).unwrap().approving, Some(state));
        assert!(world.shown_on_laptop().is_empty());
        assert_refused(world.call(reading(id, "card")), "cannot be decided here now");
        for call in [reading(id, "card"), json!({ "name": "deny", "id": id }), finish] {
            assert!(world.forge_call(LAPTOP, call).is_empty());
        }
        let (checkpoint, other) = (&world[paused].store.checkpoint, world[1 - paused].key());
        for message in
            [ApproverMessage::Cards(CardList::default()), ApproverMessage::Next { number: 1 }]
        {
            assert!(checkpoint.clear_for_own_computer(other, &message).is_none());
        }
        world[paused].touch(Action::Resume).unwrap();
        world.settle();
        assert_eq!(world.shown_on_laptop(), [id]);
    }
}

#[test]
fn an_old_peer_is_told_nothing_and_the_person_is_told_why() {
    let mut world = paired();
    world[SERVER].is_outdated = true;
    world.disconnect();
    world.reconnect();
    let step = ApproverStep::Offer { key: world[SERVER].key() };
    world[LAPTOP].touch(Action::SetUpApprover { step }).unwrap();
    assert!(frames(world[LAPTOP].poll_effects()).is_empty());
    assert_eq!(world.view(LAPTOP, SERVER).unwrap().approving, Some(ApprovingState::Outdated));
}

#[test]
fn what_a_computer_sends_is_bounded() {
    let (mut world, id) = approving();
    // Its JSON takes two parts, and the first ends inside a character for one of the two lengths.
    for start in ["", "a"] {
        let long = format!("{start}{}{}", "\u{1}".repeat(80_000), "é".repeat(80_000));
        let card = world.new_card(&long);
        assert_eq!(world.call(reading(card, "card")).unwrap()["card"]["text"], long);
    }

    let card = |kind| json!({ "id": id, "digest": Bytes::<32>::random(), "kind": kind });
    let cards = [vec![card("pair"), card("from_the_future")], vec![card("task"); 1000]].concat();
    world.forge_frame(SERVER, LAPTOP, json!({ "kind": "cards", "cards": cards, "total": 1 }));
    let shown = world[LAPTOP].cards_of_other_computers();
    assert!(shown.len() == 200 && shown.iter().all(|(_, card)| card.kind == CardKind::Task));

    // A result that never ends.
    let (sender, result) = mpsc::channel();
    let (key, on_result) = (world[SERVER].key(), Box::new(move |result| drop(sender.send(result))));
    world[LAPTOP].call_other_computer(key, CardCall::Unknown, on_result).unwrap();
    let number = frames(world[LAPTOP].poll_effects())[0]["number"].clone();
    for _ in 0..41 {
        let text = "x".repeat(1_000_000);
        world.forge_frame(
            SERVER,
            LAPTOP,
            json!({ "kind": "part", "number": number, "text": text, "last": false }),
        );
    }
    assert_eq!(result.try_recv().err(), Some(mpsc::TryRecvError::Disconnected));

    // A laptop that calls and never reads.
    let mut unwritten = Vec::new();
    for number in 0..100 {
        world.forge_frame(
            LAPTOP,
            SERVER,
            json!({ "kind": "call", "number": number, "call": reading(id, "card") }),
        );
        unwritten.extend(world[SERVER].poll_effects());
    }
    assert_eq!(frames(unwritten).len(), 32);
    // One that never lets a call finish.
    for _ in 0..16 {
        let number = u64::from_le_bytes(Bytes::random().0);
        world.forge_frame(
            LAPTOP,
            SERVER,
            json!({ "kind": "call", "number": number, "call": reading(id, "folders") }),
        );
    }
    assert_eq!(world.forge_call(LAPTOP, reading(id, "card"))[0]["kind"], "refusal");
}

#[test]
fn a_faulty_offer_is_no_offer_and_a_faulty_key_signs_nothing() {
    let (mut world, id) = approving();
    let offer = json!(world[LAPTOP].store.checkpoint.status_for(world[SERVER].key()).offer);
    let mut offer_with = |pointer: &str, value: Value| {
        let mut offer = offer.clone();
        *offer.pointer_mut(pointer).unwrap() = value;
        world.forge_frame(CAROL, SERVER, json!({ "kind": "status", "offer": offer }));
        world.view(SERVER, CAROL).is_some()
    };
    let rsa = |n| json!({ "type_": "RS256", "key": { "RSA": { "n": n, "e": [0, 0, 0] } } });
    for (pointer, value) in [
        ("/ports", json!([])),
        ("/ports", json!([1, 2, 3])),
        ("/passkeys", json!(vec![&offer["passkeys"][0]; 11])),
        ("/passkeys/0/name", json!("a\u{1b}[2J")),
        ("/passkeys/0/credential_id", json!("00".repeat(1024))),
        ("/passkeys/0/key/key/EC_EC2/x", json!("")),
        ("/passkeys/0/key", rsa(String::new())),
    ] {
        assert!(!offer_with(pointer, value), "{pointer}");
    }
    assert!(offer_with("/passkeys/0/key", rsa("A".repeat(344))));
    let consent = world.consenting(SERVER, CAROL);
    world[SERVER].touch(consent).unwrap();
    frames(world[SERVER].poll_effects());
    // Carol's challenge is signed, so that the check gets as far as the key.
    let action = world.approving_card(id).to_string();
    let started = world.forge_call(CAROL, json!({ "name": "start_touch", "action": action }));
    let started: Value = serde_json::from_str(started[0]["text"].as_str().unwrap()).unwrap();
    let ceremony: CeremonyId = serde_json::from_value(started["ceremony"].clone()).unwrap();
    let (server, carol) = (world[SERVER].key().0, world[CAROL].key().0);
    let documented: [&[u8]; 4] = [b"drawbridge approver", &server.0, &carol.0, action.as_bytes()];
    let mut challenge = world.challenge(SERVER, &Value::Null, ceremony);
    challenge.options.public_key.challenge = Digest::keyed(&ceremony.0, &documented).0.to_vec();
    let finish = finishing(&mut world[LAPTOP].passkey, origin(), challenge);
    assert_eq!(world.forge_call(CAROL, finish)[0]["kind"], "refusal");
}
