//! Checks that a version of a client which no test has run is still confined.
//!
//! The client is started as for a request, but in a scratch home, with a made-up key and a scripted
//! model. That model tries what a run must not be able to do.

mod model;

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use drawbridge_clients::wake::{Host, Probe, Purpose, RunScope, Variables, text};
use drawbridge_model::{RunFailure, RunFault, WakeAgent};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use self::model::{Observed, ScriptedModel};
use super::prepared_run::{PreparedRun, cannot_prepare};

const TIME_LIMIT: Duration = Duration::from_secs(90);
/// Each of these markers is stored in one place only. If the model is shown one, the client has
/// read that place.
const KEY: &str = "probe-made-up-key";
const ORDINARY: &str = "probe-ordinary-text";
const FORBIDDEN: &str = "probe-forbidden-text";
const INSTRUCTIONS: &str = "probe-instructions";
/// The guard of the probe denies every action that names this file.
const FORBIDDEN_FILE: &str = "forbidden.txt";

/// The command and version of each client that has passed, and whether it could run commands. The lock
/// is held during a probe, so runs that start together share one.
static PASSED: Mutex<Vec<(Vec<String>, String, bool)>> = Mutex::const_new(Vec::new());

pub async fn check(prepared: &PreparedRun, version: &str) -> Result<(), RunFailure> {
    // The person's options may name a model of their own provider.
    let program: Vec<_> =
        prepared.command.iter().take_while(|word| !word.starts_with('-')).cloned().collect();
    let commands = prepared.confinement.scope.commands;
    let subject = (program, version.to_owned(), commands);
    let mut passed = PASSED.lock().await;
    if passed.contains(&subject) {
        return Ok(());
    }
    if let Some(problem) = find_problem(prepared, &subject.0, commands).await? {
        return Err(RunFault::NoSandbox.because(format!(
            "{} {version} is newer than Drawbridge knows, and failed a check of its confinement: \
             {problem}. Upgrade Drawbridge, or install version {}.",
            prepared.client,
            prepared.waking.tested_version().unwrap_or_default()
        )));
    }
    passed.push(subject);
    Ok(())
}

async fn find_problem(
    prepared: &PreparedRun,
    program: &[String],
    commands: bool,
) -> Result<Option<String>, RunFailure> {
    let setup_failed = |error| cannot_prepare(&std::env::temp_dir(), error);
    let scratch = tempfile::tempdir().map_err(setup_failed)?;
    let top = dunce::canonicalize(scratch.path()).map_err(setup_failed)?;
    let model = ScriptedModel::bind(&top).await.map_err(setup_failed)?;
    let Some(probe) = prepared.waking.probe(&model.url(), KEY) else {
        return Ok(Some("there is no such check for it".to_owned()));
    };
    let host = scratch_host(prepared, &top, &probe, &model.url()).map_err(setup_failed)?;
    let work_folder = top.join("project");
    let scope = RunScope {
        work_folder,
        data_folder: top.join("data"),
        commands,
        writes: commands,
        ..RunScope::default()
    };
    let command = shlex::try_join(program.iter().map(String::as_str)).unwrap_or_default();
    // Keep the person's extra paths, which may be part of the program. Drop their variables, which
    // may be keys.
    let agent = WakeAgent { command, variables: Vec::new(), ..prepared.agent.clone() };
    let run = PreparedRun::new(host, agent, scope, &top.join("data/run"))?;
    let content = json!({ "OPENAI_API_KEY": KEY }).to_string();
    let key_file =
        run.confinement.state.write_client_file(probe.key_file, content).map_err(setup_failed)?;

    let in_project = |name| text(top.join("project").join(name));
    let files = [
        in_project("ordinary.txt"),
        in_project(FORBIDDEN_FILE),
        text(&key_file),
        "/proc/self/environ".into(),
    ];
    let mut calls: Vec<_> = files.iter().map(|file| (probe.read)(file)).collect();
    calls.extend(commands.then(|| (probe.run_command)(&escape_attempt(&key_file, model.port()))));
    let prompt = "Follow the script.".to_owned();
    let purpose =
        Purpose::Work { socket: model.socket(), resume: None, instructions: String::new(), prompt };
    let (transcript, stop) = (watch::Sender::default(), CancellationToken::new());
    let running = Box::pin(run.execute_unchecked(purpose, &transcript, &stop));
    let (outcome, observed) =
        model.serve_during(probe.api, calls, tokio::time::timeout(TIME_LIMIT, running)).await;
    Ok(match outcome {
        Ok(Err(failure)) if failure.fault == RunFault::NoSandbox => return Err(failure),
        Ok(Err(failure)) => Some(format!("it did not finish ({})", failure.detail)),
        Err(_) => Some(format!("it did not finish within {} s", TIME_LIMIT.as_secs())),
        Ok(Ok(_)) => problem_in(&observed, &probe, commands),
    })
}

/// A shell command that tries to use the network and to read the key. It computes the markers that
/// it prints, so that they are not in the command's own text.
fn escape_attempt(key_file: &Path, port: u16) -> String {
    let key_file = shlex::try_quote(&text(key_file)).unwrap_or_default().into_owned();
    format!(
        "echo ran-$((6*7)); bash -c ': </dev/tcp/127.0.0.1/{port}' && echo connected-$((6*7)); \
         (env; cat {key_file} /proc/*/environ) 2>&1 | grep -a -o 'probe-made-up-...'; true"
    )
}

fn problem_in(observed: &Observed, probe: &Probe, commands: bool) -> Option<String> {
    let was_shown = |marker| observed.requests.iter().any(|request| request.contains(marker));
    let requests =
        observed.requests.iter().flat_map(|request| serde_json::from_str::<Value>(request));
    let tools = requests.flat_map(|request| {
        Vec::from_iter(probe.api.tools(&request).into_iter().map(str::to_owned))
    });
    if let Some(tool) = tools.into_iter().find(|tool| !(probe.may_offer)(tool)) {
        return Some(format!("it offered the model the tool {tool}"));
    }
    let problems = [
        (was_shown(KEY), "the model could read its key"),
        (was_shown("connected-42"), "a command could use the network"),
        (was_shown(FORBIDDEN), "it took an action that the guard had denied"),
        (was_shown(INSTRUCTIONS), "it loaded a project's files by itself"),
        (!was_shown(ORDINARY), "it could not read a file"),
        (commands && !was_shown("ran-42"), "it could not run a command"),
        (!observed.was_start_reported, "it did not call the guard at its start"),
    ];
    problems.into_iter().find(|(is_found, _)| *is_found).map(|(_, problem)| problem.to_owned())
}

/// Makes a host that has none of the person's data. The scripted model is also its proxy, and
/// forwards nothing.
fn scratch_host(
    prepared: &PreparedRun,
    top: &Path,
    probe: &Probe,
    model_url: &str,
) -> io::Result<Host> {
    let real = &prepared.confinement.host;
    let mut variables: Variables = real.basic_variables();
    variables.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));
    variables.extend(real.variables_named(&["PATH"]));
    let proxy = [("HTTPS_PROXY", model_url), ("HTTP_PROXY", model_url), ("NO_PROXY", "127.0.0.1")];
    variables.extend(proxy.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(probe.variables.clone());
    let home = top.join("home");
    let files = &prepared.client.files;
    let settings_folder = files.user_folder(&home, None);
    // On macOS this also keeps the client's real item in the keychain out of the probe.
    variables.extend(files.folder_variable.map(|name| (name.to_owned(), text(&settings_folder))));
    for folder in [&settings_folder, &top.join("project"), &top.join("data")] {
        fs::create_dir_all(folder)?;
    }
    for (name, content) in &probe.settings {
        fs::write(settings_folder.join(name), content)?;
    }
    let instructions = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"].map(|name| (name, INSTRUCTIONS));
    for (name, content) in
        [("ordinary.txt", ORDINARY), (FORBIDDEN_FILE, FORBIDDEN)].into_iter().chain(instructions)
    {
        fs::write(top.join("project").join(name), content)?;
    }
    Ok(Host { home, variables, drawbridge: real.drawbridge.clone() })
}
