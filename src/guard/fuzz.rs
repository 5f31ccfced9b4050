//! Fuzz targets for hook payloads, commands and edits. No command here is ever run, and no file is
//! written.

use std::path::Path;
use std::sync::Arc;

use drawbridge_clients::hooks::edits_in_command;

use super::policy::{ActionContext, analyse_command, analyse_powershell};
use super::{HookEvent, HookPayload, Judge, edited};

drawbridge_test_support::fuzz_targets!(hooks, commands, edits);

const HOME: &str = "/nonexistent/me";
const PROJECT: &str = "/nonexistent/me/project";
const DATA_FOLDER: &str = "/nonexistent/me/.drawbridge";

fn hooks(input: &[u8]) {
    let payload = HookPayload::parse(&String::from_utf8_lossy(input), None, Path::new(PROJECT));
    let Ok(HookPayload {
        event: HookEvent::Before(mut call) | HookEvent::After { mut call, .. },
        ..
    }) = payload
    else {
        return;
    };
    call.cwd = PROJECT.into();
    let judge = Judge {
        home: HOME.into(),
        data_folder: DATA_FOLDER.into(),
        scope: None,
        proofs: Arc::new(Vec::new),
        exceptions: Arc::new(Vec::new),
        environment: Arc::default(),
    };
    assert!(judge.judge(&call).findings.iter().all(|finding| finding.rule != "guard.failed"));
    judge.claims(&call, true);
    drop((call.action.text(), call.action.detail()));
}

fn commands(input: &[u8]) {
    let command = String::from_utf8_lossy(input);
    let [cwd, home, data_folder] = [PROJECT, HOME, DATA_FOLDER].map(Path::new);
    let context = ActionContext { cwd, home, data_folder, scope: None, environment: &[] };
    for risk in [analyse_command, analyse_powershell]
        .iter()
        .flat_map(|analyse| analyse(&command, context).risks)
    {
        assert!(command.get(risk.span).is_some());
    }
}

/// The input is a file's text, a NUL, and a patch to that file in Codex's format.
fn edits(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (before, patch) = text.split_once('\0').unwrap_or(("", &text));
    for edit in edits_in_command(&format!("apply_patch\n*** Begin Patch\n{patch}")) {
        edited::apply(&edit.change, before).map(|after| edited::undo(&edit.change, &after.text));
    }
}
