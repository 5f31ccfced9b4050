use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use webauthn_authenticator_rs::WebauthnAuthenticator;
use webauthn_authenticator_rs::softpasskey::SoftPasskey;
use webauthn_rs::prelude::Url;

use super::{PASSPHRASE, eventually};

/// What the page's script does, with a software passkey.
pub struct Page {
    pub port: u16,
    pub token: String,
    pub passkey: SoftPasskey,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: Value,
}

/// A request with exactly these headers, which an HTTP library would correct.
pub fn http(port: u16, request_line: &str, headers: &[(&str, &str)], body: &str) -> Response {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    let head = format!(
        "{request_line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}"
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let body = serde_json::from_str(body).unwrap_or_else(|_| body.into());
    Response { status: head[9..12].parse().unwrap(), headers: head.to_lowercase(), body }
}

impl Response {
    pub fn code(&self) -> &str {
        self.body["error"]["code"].as_str().unwrap_or("none")
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }
}

impl Page {
    pub fn signed_out(port: u16) -> Self {
        Self { port, token: String::new(), passkey: SoftPasskey::new(true) }
    }

    pub fn signed_in(port: u16) -> Self {
        let mut page = Self::signed_out(port);
        page.sign_in_at(port);
        page
    }

    pub fn sign_in_at(&mut self, port: u16) {
        self.port = port;
        let signed_in = self.post("sign-in", json!({ "passphrase": PASSPHRASE })).ok();
        self.token = signed_in["token"].as_str().unwrap().to_owned();
    }

    pub fn origin(&self) -> Url {
        format!("http://localhost:{}", self.port).parse().unwrap()
    }

    pub fn send(&self, method: &str, route: &str, body: &str) -> Response {
        let host = format!("localhost:{}", self.port);
        let (origin, bearer) = (format!("http://{host}"), format!("Bearer {}", self.token));
        let headers = [("Host", &*host), ("Origin", &origin), ("Authorization", &bearer)];
        http(self.port, &format!("{method} /api/{route}"), &headers, body)
    }

    pub fn post(&self, route: &str, body: Value) -> Response {
        self.send("POST", route, &body.to_string())
    }

    pub fn state(&self) -> Value {
        self.send("GET", "state", "").ok()
    }

    pub fn cards(&self) -> Vec<Value> {
        self.state()["cards"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn card(&self, kind: &str) -> Value {
        eventually(kind, || self.cards().into_iter().find(|card| card["kind"] == kind))
    }

    #[track_caller]
    pub fn card_for(&self, id: &Value) -> Value {
        eventually("a card", || self.cards().into_iter().find(|card| card["id"] == *id))
    }

    #[track_caller]
    pub fn approve_card(&mut self, id: &Value) {
        self.touch(Self::approval_of(&self.card_for(id)));
    }

    /// The body for `passkey/finish`.
    pub fn register(&mut self, challenge: &Value) -> Value {
        let options = serde_json::from_value(challenge["options"].clone()).unwrap();
        let credential = self.passkey.do_registration(self.origin(), options).unwrap();
        json!({ "ceremony": challenge["ceremony"], "credential": credential })
    }

    pub fn enrol(&mut self) {
        let finish = self.register(&self.post("passkey/start", json!({})).ok());
        self.post("passkey/finish", finish).ok();
    }

    pub fn challenge(&self, action: Value) -> Value {
        self.post("touch/start", json!({ "action": action })).ok()
    }

    /// The body for `touch/finish`.
    pub fn sign(&mut self, challenge: &Value, origin: Url) -> Value {
        let options = serde_json::from_value(challenge["options"].clone()).unwrap();
        let credential = self.passkey.do_authentication(origin, options).unwrap();
        json!({ "ceremony": challenge["ceremony"], "credential": credential })
    }

    pub fn touch(&mut self, action: Value) -> Value {
        let finish = self.sign(&self.challenge(action), self.origin());
        self.post("touch/finish", finish).ok()["message"].take()
    }

    pub fn approval_of(card: &Value) -> Value {
        json!({ "type": "approve", "id": card["id"], "digest": card["digest"] })
    }

    #[track_caller]
    pub fn approve(&mut self, kind: &str) -> Value {
        self.touch(Self::approval_of(&self.card(kind)))
    }

    /// A joiner also confirms the safety number.
    #[track_caller]
    pub fn pair(&mut self, kind: &str, trusted: bool) {
        self.touch_pairing_card(kind, trusted);
        if kind == "join" {
            self.confirm_safety_numbers();
        }
    }

    /// There may be nothing to confirm: an older binary lacks this step, and a join with a bad
    /// invite can end at any moment.
    pub fn confirm_safety_numbers(&self) {
        for join in self.state()["joining"].as_array().unwrap() {
            if join["is_verified"] == false {
                self.post("join/compare", json!({ "key": join["key"], "matches": true }));
            }
        }
    }

    #[track_caller]
    pub fn touch_pairing_card(&mut self, kind: &str, trusted: bool) {
        let card = self.card(kind);
        self.touch(json!({
            "type": "pair", "id": card["id"], "digest": card["digest"], "name": card["peer"],
            "trusted": trusted, "safety_number_checked": true,
        }));
    }
}
