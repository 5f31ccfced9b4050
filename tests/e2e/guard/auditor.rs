use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};

use super::*;

/// An OpenAI-compatible endpoint on loopback, whose answer depends on a word in the action or,
/// for the critic, in the diff.
pub struct Endpoint {
    pub url: String,
    /// Each request's body, and its authorisation.
    pub asked: mpsc::Receiver<(Value, Option<String>)>,
    _runtime: tokio::runtime::Runtime,
}

impl Endpoint {
    pub fn start() -> Self {
        let (runtime, (seen, asked)) = (tokio::runtime::Runtime::new().unwrap(), mpsc::channel());
        let was_busy = Arc::new(AtomicBool::new(false));
        let answer = move |headers: HeaderMap, Json(body): Json<Value>| async move {
            let has = |word| body["messages"][1]["content"].as_str().unwrap().contains(word);
            let opinion = match has("\"diffs\"") {
                false => json!({ "hold": has("odd"), "reason": "Off the task." }),
                true => json!({
                    "verdict": if has("odd=1") { "block" } else { "pass" }, "cwe": "CWE-639",
                    "reason": "Anyone can read it.", "evidence": "Invoice.objects.get(id=number",
                    "fix": "Check the owner.", "confidence": 0.9,
                }),
            };
            let opinion = opinion.to_string();
            let opinion = if has("picky") { format!("```json\n{opinion}\n```") } else { opinion };
            let content = if has("garble") { "Sure, go ahead!" } else { &opinion };
            let status = if has("outage") {
                StatusCode::BAD_GATEWAY
            } else if has("picky") && !was_busy.swap(true, Ordering::Relaxed) {
                StatusCode::TOO_MANY_REQUESTS
            } else if has("picky") && !body["response_format"].is_null() {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::OK
            };
            let key = headers.get("authorization").map(|key| key.to_str().unwrap().to_owned());
            seen.send((body.clone(), key)).unwrap();
            if has("stall") {
                std::future::pending::<()>().await;
            }
            let headers = [("retry-after", "0")];
            (status, headers, Json(json!({ "choices": [{ "message": { "content": content } }] })))
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
        let routes = Router::new().route("/v1/chat/completions", post(answer));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, asked, _runtime: runtime }
    }
}

#[test]
fn the_auditor_turns_allow_into_hold_and_so_does_its_failure() {
    let (scratch, endpoint) = (Scratch::new(), Endpoint::start());
    let mut auditor = json!({ "type": "endpoint", "url": endpoint.url, "model": "small" });
    let save = |auditor: &Value| {
        scratch.write(".drawbridge/guard/settings.json", json!({ "auditor": auditor }).to_string());
    };
    save(&auditor);
    let mut payload = plain(&scratch, "ls");
    (payload["task"], payload["reasoning"]) = ("Fix the build.".into(), "To look.".into());
    assert_eq!(hook(&scratch, payload.clone()).json["decision"], "allow");
    let (asked, key) = endpoint.asked.try_recv().unwrap();
    assert_eq!((&asked["model"], key), (&"small".into(), None));
    ["Fix the build.", "To look."].iter().for_each(|part| assert_says(&asked["messages"][1], part));

    assert_eq!([decision(&scratch, DENIED), decision(&scratch, HELD)], ["deny", "hold"]);
    assert!(endpoint.asked.try_recv().is_err());
    assert_eq!(decision(&scratch, "touch picky"), "allow");
    for command in ["touch odd", "touch garble", "touch outage"] {
        assert_says(hook(&scratch, plain(&scratch, command)).stderr, "[auditor]");
    }

    auditor["key_variable"] = "AUDIT_KEY".into();
    save(&auditor);
    assert_says(hook(&scratch, payload.clone()).stderr, "AUDIT_KEY is not set");
    let mut child = scratch.command(&["hook"]).env("AUDIT_KEY", "made-up").spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
    assert_eq!(end_hook(child).status, Some(0));
    assert_eq!(endpoint.asked.try_iter().last().unwrap().1.unwrap(), "Bearer made-up");

    auditor["modle"] = "small".into();
    save(&auditor);
    assert_says(hook(&scratch, payload).stderr, "unknown field `modle`");
}

#[cfg(target_os = "linux")]
#[test]
fn the_persons_own_agent_can_be_the_auditor() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new();
    scratch.write(".drawbridge/guard/settings.json", r#"{"auditor": {"type": "agent"}}"#);
    let ask = || {
        let path = format!("{}:/usr/bin:/bin", scratch.path("bin").display());
        let mut child = scratch.command(&["hook"]).env("PATH", path).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(plain(&scratch, "ls").to_string().as_bytes())
            .unwrap();
        end_hook(child).stderr
    };
    let opinion = json!({ "hold": true, "reason": "Off the task." });
    let result = json!({ "type": "result", "subtype": "success", "is_error": false, "structured_output": opinion });
    scratch.write(
        "bin/claude",
        format!("#!/bin/sh\n[ \"$1\" = --version ] && exec echo 2.1.358\necho '{result}'"),
    );
    std::fs::set_permissions(scratch.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_says(ask(), "Off the task.");
    assert!(tree(scratch.path(".drawbridge/runs")).is_empty());
}
