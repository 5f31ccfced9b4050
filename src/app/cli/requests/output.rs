//! Prints results for people. What a script would capture goes to standard output: an answer, a path, a
//! code, or the id of a request that is still open. The rest goes to standard error.

use std::io::Write;

use drawbridge_exchange::pairing::OpenInvite;
use drawbridge_model::{RequestState, SourceCheck};
use serde::Deserialize;
use serde_json::Value;

use crate::cli::inert::printable_lines;
use crate::cli::{printable, say};
use crate::control::state_of;

pub const FROM_PEER: &str = "untrusted_from_other_agent";

pub fn print_request(request: &Value) {
    let id = text(&request["id"]);
    let from_peer = &request[FROM_PEER];
    note(text(&request["message"]));
    print_safety_number(request);
    match state_of(request) {
        Some(RequestState::NeedsInput) if request["direction"] == "outgoing" => {
            say!("{}", printable_lines(text(&from_peer["question"])));
            note(&format!("To answer: drawbridge reply {id} TEXT"));
        }
        Some(state) if !state.is_final() => {
            say!("{id}");
            note(&format!("To wait for it: drawbridge wait {id}"));
        }
        _ => {
            if let Some(path) = request["path"].as_str() {
                say!("{}", printable(path));
            } else if let Some(reply) =
                from_peer["answer"].as_str().or(from_peer["summary"].as_str())
            {
                say!("{}", printable_lines(reply));
            }
            details(request).into_iter().for_each(|line| note(&line));
        }
    }
}

/// Each line of a peer's text is marked with `>`, so that it cannot pass for another entry.
pub fn print_inbox(inbox: &Value) {
    let requests = ["items", "outcomes"].into_iter().flat_map(|name| list(&inbox[name]));
    for request in requests {
        let direction = if request["direction"] == "incoming" { "from" } else { "to" };
        let [id, kind, peer] = ["id", "kind", "peer"].map(|name| text(&request[name]));
        say!("{id}  {kind} {direction} {peer}: {}", printable(text(&request["message"])));
        let fields = ["task", "question", "reply", "path", "reason", "answer", "summary"];
        for words in fields.iter().filter_map(|field| request[FROM_PEER][field].as_str()) {
            printable_lines(words).lines().for_each(|line| say!("  > {line}"));
        }
        let saved = request["path"].as_str().map(|path| format!("Saved at: {path}"));
        saved.into_iter().chain(details(request)).for_each(|line| say!("  {}", printable(&line)));
        say!();
    }
    note(text(&inbox["message"]));
}

pub fn print_invite(invite: &Value) {
    say!("{}", text(&invite["code"]));
    note(text(&invite["message"]));
}

pub fn print_invites(list: &Value) {
    let invites = Vec::<OpenInvite>::deserialize(&list["invites"]).unwrap_or_default();
    if invites.is_empty() {
        note("No invite is open.");
    }
    for OpenInvite { id, expires, team } in invites {
        say!(
            "{id}  expires {expires}{}",
            team.map(|team| format!("  team {team}")).unwrap_or_default()
        );
    }
}

pub fn print_message(result: &Value) {
    say!("{}", text(&result["message"]));
}

pub fn print_safety_number(request: &Value) {
    if let Some(number) = request["safety_number"].as_str() {
        note(&format!("Compare this safety number with your teammate: {number}"));
    }
}

/// Prints one line on standard error.
pub fn note(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}

/// One line for each thing that came with a request or its reply.
fn details(request: &Value) -> Vec<String> {
    let from_peer = &request[FROM_PEER];
    let mut lines = Vec::new();
    for (label, value) in [
        ("Project", &request["project"]["name"]),
        ("Follows", &request["follow_up"]),
        ("Base", &from_peer["base"]),
        ("Note", &from_peer["note"]),
        ("Your note", &request["note_from_your_person"]),
    ] {
        lines.extend(value.as_str().map(|value| format!("{label}: {value}")));
    }
    lines.extend(list(&request["attachments"]).map(|path| format!("Attachment: {}", text(path))));
    for source in list(&from_peer["sources"]) {
        let check = list(&from_peer["source_checks"]).find(|check| check["source"] == *source);
        let check = check.map(describe_check).unwrap_or_default();
        lines.push(format!("Source{check}: {}", text(source)));
    }
    if let Some(command) = request["tests"]["command"].as_str() {
        let status = &request["tests"]["exit_status"];
        let result = if *status == 0 { "passed" } else { "did not pass" };
        let has_changed = request["tests"]["changed_test_files"] == true;
        let caution = if has_changed { ", and the task changed test files" } else { "" };
        lines.push(format!("Tests {result}{caution}: {command}"));
    }
    if request["patch"].is_object() {
        lines.push(format!("To apply its patch: drawbridge apply {}", text(&request["id"])));
    }
    lines
}

fn describe_check(check: &Value) -> String {
    match SourceCheck::deserialize(check) {
        Ok(SourceCheck::Found { uncommitted: true, .. }) => " (found, not committed)".to_owned(),
        Ok(SourceCheck::Found { commit: Some(commit), .. }) => format!(" (found at {commit:.12})"),
        Ok(SourceCheck::Found { .. }) => " (found)".to_owned(),
        Ok(SourceCheck::NoSuchLine) => " (no such line)".to_owned(),
        Ok(SourceCheck::NotFound) => " (not found)".to_owned(),
        Ok(SourceCheck::NotChecked) | Err(_) => String::new(),
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
