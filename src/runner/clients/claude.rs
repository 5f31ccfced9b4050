//! Claude Code's options and settings.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drawbridge_model::Digest;
use serde_json::{Value, json};

use super::claude_events::Events;
use super::{Launch, Servers, denied_paths, string};
use crate::guarding::HOOK_SECONDS;
use crate::host::{Host, Variables, is_among, text, words};
use crate::job::{Job, Purpose};
use crate::login::{Loan, Login, Renewal, keychain};
use crate::protect::PROTECTED;
use crate::{RunScope, guarding, sandbox};

/// The version that the tests run.
pub const OLDEST: &str = "2.1.358";

const LOGIN_FILE: &str = ".credentials.json";
const PROVIDER_VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_REGION",
    "CLOUD_ML_REGION",
];
/// Each of these takes the place of a subscription's login.
const OTHER_LOGINS: &[&str] =
    &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"];
const SWITCHES: [&str; 5] = [
    // A second guard against `@path`, besides `client_composed`.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // What runs in the background is not all in the event stream.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
];
/// Where people's files are on macOS. Claude Code's sandbox reads whatever it is not denied.
const PERSONAL_PLACES: [&str; 4] = ["/Users", "/Volumes", "/private/tmp", "/private/var/folders"];

pub fn folder(host: &Host) -> PathBuf {
    host.variable("CLAUDE_CONFIG_DIR").map_or_else(|| host.home.join(".claude"), PathBuf::from)
}

pub fn config_file(host: &Host) -> PathBuf {
    host.variable("CLAUDE_CONFIG_DIR").map_or(&*host.home, Path::new).join(".claude.json")
}

pub fn launch(job: &Job, purpose: &Purpose) -> io::Result<Launch> {
    let Job { host, scope, state, .. } = job;
    let (config, persons) = (read(&config_file(host)), read(&folder(host).join("settings.json")));
    let servers = Servers::new(job, purpose, &config["mcpServers"], scope.commands);
    let mut variables = provider_variables(host, &config, &persons);
    let tools = match purpose {
        Purpose::Work { .. } => tools(scope),
        Purpose::Judge { .. } => Vec::new(),
    };
    let mut settings = json!({ "permissions": permissions(job, &tools, &servers) });
    if let Purpose::Work { socket, .. } = purpose {
        let hook = guarding::hook_command(host, "claude-code", socket);
        let hook = json!({ "type": "command", "command": hook, "timeout": HOOK_SECONDS });
        let mut gate = hook.clone();
        gate["onFailure"] = "block".into();
        settings["hooks"] = json!({
            "SessionStart": [{ "hooks": [hook] }],
            "PreToolUse": [{ "hooks": [gate] }],
            "PostToolUse": [{ "matcher": "Bash|Write|Edit|MultiEdit", "hooks": [hook] }],
        });
        settings["disableAllHooks"] = false.into();
        settings["showThinkingSummaries"] = true.into();
    }
    if scope.commands {
        settings["sandbox"] = command_sandbox(job, &variables);
    }
    for name in ["model", "apiKeyHelper"].into_iter().filter(|&name| persons[name].is_string()) {
        settings[name] = persons[name].clone();
    }
    let settings = state.give("run-settings.json", settings.to_string())?;
    let mcp =
        state.give("run-servers.json", json!({ "mcpServers": servers.entries }).to_string())?;

    let mut arguments = words(["-p", "--verbose", "--restricted", "--disable-slash-commands"]);
    arguments.extend(words(["--input-format", "stream-json", "--output-format", "stream-json"]));
    arguments.extend(words(["--permission-mode", "dontAsk", "--tools", &tools.join(",")]));
    arguments.extend(words(["--settings", &text(settings)]));
    arguments.extend(words(["--strict-mcp-config", "--mcp-config", &text(mcp)]));
    let prompt = match purpose {
        Purpose::Work { resume, prompt, .. } => {
            arguments.extend(folders(job).iter().flat_map(|it| words(["--add-dir", &text(it)])));
            arguments.extend(resume.iter().flat_map(|session| words(["--resume", session])));
            prompt
        }
        Purpose::Judge { instructions, schema, input } => {
            let instructions = text(state.give("instructions.txt", instructions)?);
            arguments.extend(words([
                "--no-session-persistence",
                "--system-prompt-file",
                &instructions,
            ]));
            arguments.extend(words(["--json-schema", &schema.to_string()]));
            input
        }
    };
    // Without `client_composed`, `@path` would inline a file and `/command` would run.
    let message = json!({ "role": "user", "content": prompt });
    let input = json!({ "type": "user", "message": message, "client_composed": true });

    variables.extend(SWITCHES.map(|name| (name.to_owned(), "1".to_owned())));
    variables.insert("CLAUDE_CONFIG_DIR".to_owned(), text(&state.client));
    variables.insert("CLAUDE_CODE_TMPDIR".to_owned(), text(sandbox::temporary(&state.temporary)));
    let pays_otherwise = persons["apiKeyHelper"].is_string()
        || variables.iter().any(|(name, value)| is_among(name, OTHER_LOGINS) && !value.is_empty());
    let renewal = (!pays_otherwise).then(|| renewal(job));
    let loan = Loan::new(login(host), renewal, state)?;
    Ok(Launch {
        arguments,
        variables,
        input: format!("{input}\n"),
        loan,
        needs: servers.needs,
        has_own_sandbox: scope.commands,
        reader: Box::<Events>::default(),
    })
}

fn login(host: &Host) -> Login {
    let expiry = |login: &Value| {
        let tokens = &login["claudeAiOauth"];
        let can_renew = !string(&tokens["refreshToken"]).is_empty();
        tokens["expiresAt"].as_u64().filter(|_| can_renew).map(|millis| millis / 1000)
    };
    Login {
        file: folder(host).join(LOGIN_FILE),
        keychain_item: Some(keychain_item(host, "-credentials")),
        expiry,
        mark_as_lent: |_| {},
    }
}

/// The name depends on the person's own folder, if they have chosen one.
fn keychain_item(host: &Host, kind: &str) -> String {
    let hash = host.variable("CLAUDE_CONFIG_DIR").map(|folder| Digest::of(folder.as_bytes()));
    let suffix = hash.map(|hash| format!("-{}", &hash.to_string()[..8]));
    format!("Claude Code{kind}{}", suffix.unwrap_or_default())
}

/// A session with no tools, hooks or servers, which is never given a message.
fn renewal(job: &Job) -> Renewal {
    let mut arguments = words(["-p", "--verbose", "--restricted", "--tools", ""]);
    arguments.extend(words(["--strict-mcp-config", "--no-session-persistence"]));
    arguments.extend(words(["--input-format", "stream-json", "--output-format", "stream-json"]));
    let switches = SWITCHES.map(|name| (name.to_owned(), "1".to_owned()));
    Renewal::new(job, arguments, "").with_variables(switches)
}

fn read(file: &Path) -> Value {
    fs::read(file).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default()
}

fn provider_variables(host: &Host, config: &Value, settings: &Value) -> Variables {
    let mut variables = host.variables_named(PROVIDER_VARIABLES);
    let set = settings["env"].as_object().into_iter().flatten();
    let set = set.filter(|(name, _)| is_among(name, PROVIDER_VARIABLES));
    variables.extend(set.map(|(name, value)| (name.clone(), string(value).to_owned())));
    let stored = keychain::read(&keychain_item(host, ""));
    let stored = stored.as_ref().and_then(|key| str::from_utf8(key).ok());
    if let Some(key) = stored.or(config["primaryApiKey"].as_str()) {
        variables.entry("ANTHROPIC_API_KEY".to_owned()).or_insert(key.to_owned());
    }
    variables
}

/// Always by name: the default set can message the person's other sessions and schedule work.
fn tools(scope: &RunScope) -> Vec<&'static str> {
    let groups: [(bool, &[&str]); 5] = [
        (true, &["Read", "Grep", "Glob"]),
        (scope.writes, &["Edit", "Write", "NotebookEdit"]),
        (scope.commands, &["Bash"]),
        (scope.internet, &["WebFetch", "WebSearch"]),
        (scope.all_tools, &["Task"]),
    ];
    groups.into_iter().filter(|(is_on, _)| *is_on).flat_map(|(_, tools)| tools).copied().collect()
}

/// What the file tools may read besides the working folder.
fn folders(job: &Job) -> Vec<PathBuf> {
    let RunScope { commands, whole_computer, readable, .. } = &job.scope;
    // Its sandbox lets commands write in these, so without ours they are read by command instead.
    if *commands && !sandbox::surrounds(true) {
        return Vec::new();
    }
    let root = job.host.home.ancestors().last().filter(|_| *whole_computer);
    readable.iter().filter(|it| it.is_dir()).cloned().chain(root.map(Path::to_owned)).collect()
}

/// Leave is given in the same file as the sandbox, so if that file is ignored, so is the leave.
fn permissions(job: &Job, tools: &[&str], servers: &Servers) -> Value {
    let Job { scope, state, .. } = job;
    let mut allow: Vec<_> = servers.entries.keys().map(|name| server_rule(name)).collect();
    let unbounded = ["Bash", "WebFetch", "WebSearch", "Task"];
    allow.extend(tools.iter().filter(|tool| unbounded.contains(tool)).map(|&tool| tool.to_owned()));
    allow.extend(scope.writes.then(|| rule("Edit", &scope.work.join(""))));

    let keys =
        [LOGIN_FILE, "run-settings.json", "run-servers.json"].map(|it| state.client.join(it));
    let mut unreadable = Vec::from(keys);
    let denied = if sandbox::surrounds(scope.commands) { Vec::new() } else { denied_paths(job) };
    unreadable.extend(denied.iter().cloned());
    // Even inside our sandbox, or its own would fail to put placeholders in what is read-only.
    let unwritable = match (scope.writes, scope.is_copy) {
        (false, _) => vec![scope.work.clone()],
        (true, false) => PROTECTED.map(|name| scope.work.join(name)).into(),
        (true, true) => Vec::new(),
    };
    // The client's own environment, key included, is a file there.
    let mut deny = vec!["Read(//proc/**)".to_owned()];
    deny.extend(unreadable.iter().map(|path| rule("Read", path)));
    let denied_in_work = denied.iter().filter(|path| path.starts_with(&scope.work));
    deny.extend(unwritable.iter().chain(denied_in_work).map(|path| rule("Edit", path)));
    json!({ "allow": allow, "deny": deny })
}

fn command_sandbox(job: &Job, provider: &Variables) -> Value {
    let Job { scope, agent, host, state, .. } = job;
    let secrets = provider.keys().chain(&agent.variables);
    let secrets: Vec<_> = secrets.map(|name| json!({ "name": name, "mode": "deny" })).collect();
    let mut sandbox = json!({
        "enabled": true,
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
        // It then keeps the /proc of our sandbox, since the kernel may refuse it a new one.
        "enableWeakerNestedSandbox": cfg!(target_os = "linux"),
        "network": { "allowedDomains": if scope.internet { vec!["*"] } else { Vec::new() } },
        "credentials": { "envVars": secrets },
    });
    if !sandbox::surrounds(true) {
        let personal = PERSONAL_PLACES.iter().map(PathBuf::from).chain([host.home.clone()]);
        let denied = personal.filter(|_| !scope.whole_computer).chain([scope.hidden.clone()]);
        let allowed = [&scope.work, &state.temporary].into_iter().chain(&scope.readable);
        sandbox["filesystem"] = json!({
            "denyRead": denied.map(text).collect::<Vec<_>>(),
            "allowRead": allowed.chain(&job.parts).map(text).collect::<Vec<_>>(),
        });
    }
    sandbox
}

fn server_rule(name: &str) -> String {
    let is_odd = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    format!("mcp__{}", name.replace(is_odd, "_"))
}

/// Rules are gitignore patterns, in which a full path starts with `//`, and a drive is `//c`.
fn rule(tool: &str, path: &Path) -> String {
    let mut path = text(path);
    if cfg!(windows)
        && let Some((drive, rest)) = path.split_once(':')
    {
        path = format!("/{}{}", drive.to_lowercase(), rest.replace('\\', "/"));
    }
    let escaped = path.chars().flat_map(|character| {
        r"\*?[]()".contains(character).then_some('\\').into_iter().chain([character])
    });
    let below = if path.ends_with('/') { "**" } else { "" };
    format!("{tool}(/{}{below})", escaped.collect::<String>())
}
