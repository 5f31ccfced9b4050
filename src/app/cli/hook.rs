//! `hook`: the command that an agent client runs before and after each action. Any failure here
//! blocks the action.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use drawbridge_api::commands;
use drawbridge_clients::AgentClient;
use drawbridge_clients::hooks::HookOutput;
use drawbridge_guard::{
    Audit, Finding, GuardFolder, HoldOutcome, HookAnswer, HookEvent, HookPayload, Judgement,
    Ledger, LedgerEntry, LedgerLine, ProofKind, ToolAction, ToolCall, Verdict,
};
use drawbridge_model as model;
use drawbridge_platform::Home;
use drawbridge_runner as runner;
use drawbridge_runner::linters;

use super::client_config::client_parser;
use super::guard::how_to_allow;
use super::process::stop_signal;
use super::{block_on, say};
use crate::control::{Client, start_command};

#[derive(Args)]
pub struct Options {
    /// The agent client that calls the hook, in case the payload does not show which it is
    #[arg(long, ignore_case = true, value_parser = client_parser())]
    agent: Option<&'static AgentClient>,
    /// The socket of a woken agent's run; Drawbridge sets this when it starts the run
    #[arg(long, env = "DRAWBRIDGE_RUN", value_name = "SOCKET")]
    run: Option<PathBuf>,
    /// The working folder of a woken agent's tools, if that is not the client's own
    #[arg(long, hide = true, requires = "run")]
    folder: Option<PathBuf>,
}

/// Every client treats this exit status as a refusal, if there is a reason on standard error.
const EXIT_BLOCK: u8 = 2;
const MAX_PAYLOAD_BYTES: u64 = 64 * 1024 * 1024;
const AUDIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Parses the arguments that `guard init` writes into the data folder and the options, or returns
/// `None` to leave any other call to clap. This bypasses clap because building its description of
/// every command would take a sixth of the hook's time.
pub fn parse_installed_call(
    arguments: &[OsString],
    variable: impl Fn(&str) -> Option<OsString>,
) -> Option<(Option<PathBuf>, Options)> {
    let (home, rest) = match arguments {
        [flag, home, rest @ ..] if flag == "--home" => (Some(home.clone()), rest),
        _ => (variable("DRAWBRIDGE_HOME"), arguments),
    };
    let [command, flag, name] = rest else { return None };
    let is_usual = command == "hook"
        && flag == "--agent"
        && variable("DRAWBRIDGE_RUN").is_none()
        && home.as_ref().is_none_or(|home| !home.is_empty());
    let mut clients =
        drawbridge_clients::ALL.iter().filter(|client| client.hook_installer.is_some());
    let agent = clients.find(|client| is_usual && *name == *client.option_name())?;
    Some((home.map(PathBuf::from), Options { agent: Some(agent), run: None, folder: None }))
}

pub fn run(home: anyhow::Result<Home>, options: Options) -> ExitCode {
    let attempt = std::panic::AssertUnwindSafe(|| respond(home, options));
    let result = std::panic::catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow!("It crashed")));
    let HookOutput { json, refusal } = result.unwrap_or_else(|cause| {
        let refusal =
            format!("Drawbridge's guard could not judge this action, so it is blocked. {cause:#}");
        HookOutput { json: None, refusal: Some(refusal) }
    });
    json.iter().for_each(|json| say!("{json}"));
    refusal.map_or(ExitCode::SUCCESS, |refusal| {
        writeln!(std::io::stderr(), "{refusal}").ok();
        ExitCode::from(EXIT_BLOCK)
    })
}

fn respond(
    home: anyhow::Result<Home>,
    Options { agent, run, folder }: Options,
) -> anyhow::Result<HookOutput> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_PAYLOAD_BYTES,
        "The payload is too large (limit: {} MiB).",
        MAX_PAYLOAD_BYTES / (1024 * 1024)
    );
    let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let mut payload = HookPayload::parse(&encoding_rs::UTF_8.decode(&bytes).0, agent, &cwd)
        .map_err(|cause| anyhow!("The payload cannot be read: {cause}. See docs/guard.md."))?;
    drop(bytes);
    if let (Some(folder), HookEvent::Before(call) | HookEvent::After { call, .. }) =
        (folder, &mut payload.event)
    {
        call.cwd = folder;
    }
    if let Ok(home) = &home {
        look_up_success(home, &mut payload);
    }
    let protocol = payload.protocol;
    let is_before_action = matches!(payload.event, HookEvent::Before(_));
    let answer = match run {
        Some(socket) => forward(socket, payload.event),
        None => home.and_then(|home| answer(&home, payload)),
    };
    // After the action there is nothing to block, and a refusal would keep the agent from stopping.
    let answer = answer.or_else(|cause| match is_before_action {
        true => Err(cause),
        false => Ok(HookAnswer::Summary(format!("Drawbridge's guard failed: {cause:#}"))),
    });
    Ok(protocol.output(answer?, is_before_action))
}

/// Looks in the client's transcript for whether a command succeeded, since some clients record the
/// exit status only there. That means waiting, so it is done only if success would make the command
/// a proof.
fn look_up_success(home: &Home, payload: &mut HookPayload) {
    if let HookEvent::After { call, succeeded: succeeded @ false } = &mut payload.event
        && let (ToolAction::Command(_), Some(transcript)) = (&call.action, &payload.transcript)
        && let Ok(judge) = GuardFolder::of(home).judge()
        && judge.claims(call, true).iter().any(|claim| claim.kind() != ProofKind::Backup)
    {
        *succeeded = payload.protocol.transcript_shows_success(call, transcript);
    }
}

/// Sends a woken agent's event to the node, which judges it.
fn forward(socket: PathBuf, event: HookEvent) -> anyhow::Result<HookAnswer> {
    let call = commands::Guard(event);
    block_on(async { Ok(Client::in_run(socket).call(call).await?) })
}

/// Judges an action of the person's own agent. This blocks the thread while a card waits.
pub(super) fn answer(home: &Home, payload: HookPayload) -> anyhow::Result<HookAnswer> {
    let folder = GuardFolder::of(home);
    let id = Ledger::id_of(&payload.session);
    // If this fails, the next call tries again, and `guard restore` reports the cause.
    folder.encrypt_plaintext_copies().ok();
    let denials = folder.denials(&payload.session);
    payload.approved_call.into_iter().for_each(|id| denials.remove(id));
    let code_guard = || {
        let mut code = folder.code_guard()?;
        code.gate.critic = runner::own_critic(&folder, Some(payload.client));
        anyhow::Ok(code)
    };
    let mut call = match payload.event {
        HookEvent::Before(call) => call,
        HookEvent::After { call, succeeded } => {
            let claims = folder.judge()?.claims(&call, succeeded);
            claims.into_iter().try_for_each(|claim| folder.record(claim))?;
            let code = code_guard()?;
            let external = || linters::LinterSetup::for_own_agent(&folder, &code.judge).engines();
            let Some(judgement) = code.after(&payload.session, &call, external) else {
                return Ok(HookAnswer::Pass);
            };
            let entry = LedgerEntry::of_written(&call, &judgement);
            let answer = entry.answer("");
            // A failure to record this is ignored: the write itself is already in the ledger, and
            // the agent must get the answer anyway.
            folder.ledger().append(id, &LedgerLine { client: payload.client.id(), entry }).ok();
            return Ok(answer);
        }
        HookEvent::Stop => return Ok(folder.ledger().summarise_turn(id)?.answer()),
        HookEvent::SessionStart | HookEvent::Other => return Ok(HookAnswer::Pass),
    };
    let mut judgement = folder.judge()?.judge(&call);
    if judgement.writes() {
        code_guard()?.before(&payload.session, &call, &mut judgement);
    }
    denials.apply_to(&call, &mut judgement, |calls| {
        let refused = |file: &PathBuf| payload.protocol.refused_without_prompt(calls, file);
        payload.transcript.iter().flat_map(refused).collect()
    });
    match Audit::is_due(&call, &judgement).then(|| folder.auditor()) {
        None | Some(Ok(None)) => {}
        Some(Err(cause)) => judgement.add(Finding::failure(cause.trim_end_matches('.'))),
        Some(Ok(Some(auditor))) => {
            if let Some(transcript) = &payload.transcript {
                payload.protocol.add_context(&mut call, transcript);
            }
            let caller = Some(payload.client);
            let ask = runner::own_model_asker(home.path().to_owned(), caller);
            let reply =
                Audit::of(&call).and_then(|question| ask(&auditor, &question, AUDIT_TIMEOUT));
            Audit::finding(reply).into_iter().for_each(|finding| judgement.add(finding));
        }
    }
    folder.save_snapshots(&mut judgement);
    folder.remember_moves(&judgement);

    let mut entry = LedgerEntry::of(&call, &judgement);
    let mut no_card_reason = String::new();
    if entry.verdict == Verdict::Hold {
        let unwritable = || format!("Your person must make {} writable", home.guard().display());
        let outcome = if payload.protocol.can_ask() {
            denials.add_for_prompt(&call, &judgement).with_context(unwritable)?;
            Ok(HoldOutcome::Asked)
        } else {
            let denial = denials.add_for_card(&call, &judgement).with_context(unwritable)?;
            let outcome = ask_on_card(home, &call, &judgement, payload.client, id.to_string());
            if !outcome.as_ref().is_ok_and(|outcome| outcome.is_denial()) {
                denials.remove(denial);
            }
            outcome
        };
        entry.outcome =
            Some(outcome.map_err(|why| no_card_reason = why).unwrap_or(HoldOutcome::NoCard));
    }
    let mut answer = entry.answer(&no_card_reason);
    if let HookAnswer::Ask(text) = &mut answer {
        text.extend(how_to_allow(&judgement).map(|hint| format!("\n{hint}")));
    }
    let ledger = folder.ledger();
    let recorded = ledger.append(id, &LedgerLine { client: payload.client.id(), entry });
    if !matches!(answer, HookAnswer::Held(_) | HookAnswer::Deny(_)) {
        let file = ledger.file(id);
        recorded.with_context(|| format!("Your person must make {} writable", file.display()))?;
    }
    Ok(answer)
}

/// Creates a card and waits for the decision. An error says why there is no card, and what to do.
fn ask_on_card(
    home: &Home,
    call: &ToolCall,
    judgement: &Judgement,
    client: &AgentClient,
    conversation: String,
) -> Result<HoldOutcome, String> {
    let held = judgement.held_action(call, client.to_string(), conversation);
    let asked = block_on(async {
        let client = Client::new(home.clone());
        tokio::select! {
            () = stop_signal()? => Ok(HoldOutcome::Withdrawn),
            outcome = client.call(commands::Hold(held)) => {
                Ok(outcome?)
            }
        }
    });
    match asked {
        Ok(HoldOutcome::NoCard) => {
            Err("It is too large for a card, or too many are waiting.".to_owned())
        }
        Ok(outcome) => Ok(outcome),
        Err(error) => Err(match error.downcast_ref::<model::ProblemReport>() {
            Some(report) if report.code == "not_running" => format!(
                "Your person can approve it only while the node is running. Ask them to run `{}`, \
                 then try again.",
                start_command(home)
            ),
            _ => format!("No card could be created. {error}"),
        }),
    }
}

#[cfg(test)]
#[test]
fn the_usual_call_is_read_as_clap_reads_it_and_a_runs_call_is_left_to_clap() {
    use clap::Parser;
    let words = |line: &str| Vec::from_iter(line.split(' ').map(OsString::from));
    for line in ["hook --agent codex", "--home data hook --agent claude-code"] {
        let (home, options) =
            parse_installed_call(&words(line), |name| std::env::var_os(name)).unwrap();
        let parsed = super::Cli::parse_from(words(&format!("drawbridge {line}")));
        let super::Command::Hook(expected) = parsed.command else { panic!("{line}") };
        let id = |options: Options| options.agent.map(|client| client.id);
        assert_eq!((home, id(options)), (parsed.home, id(expected)));
        assert!(parse_installed_call(&words(line), |_| Some("set".into())).is_none());
    }
    for line in ["nudge --agent codex", "hook --agent other", "hook --agent codex --run socket"] {
        assert!(parse_installed_call(&words(line), |_| None).is_none(), "{line}");
    }
}
