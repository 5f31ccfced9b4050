//! Codex's options and settings. It gets a `config.toml` of its own, with little of the person's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use data_encoding::BASE64URL_NOPAD;
use drawbridge_model::Digest;
use serde_json::{Map, Value, json};

use super::codex_events::Events;
use super::{Launch, SERVER_NAME, Servers, denied_paths, string};
use crate::agent::is_reserved;
use crate::guarding::HOOK_SECONDS;
use crate::host::{Host, PROXY_VARIABLES, text, words};
use crate::job::{Job, Purpose};
use crate::login::{Loan, Login, Renewal};
use crate::protect::PROTECTED;
use crate::{guarding, sandbox};

/// The version that the tests run.
pub const OLDEST: &str = "0.177.3";
pub const CAVEAT: &str = "Codex reads files by running commands, so it runs them even with that \
                          switch off. They then have no network, and read and write only where the \
                          run may.";

const CONFIG_FILE: &str = "config.toml";
const LOGIN_FILE: &str = "auth.json";
const PROVIDER_VARIABLES: &[&str] = &[
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_ORGANIZATION",
    "OPENAI_PROJECT",
    "CODEX_API_KEY",
];
/// The person's settings that choose a model and pay for it.
const CARRIED: [&str; 11] = [
    "model",
    "model_provider",
    "model_providers",
    "model_context_window",
    "model_reasoning_effort",
    "model_verbosity",
    "service_tier",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];
/// These act outside the sandbox, keep a run going, or copy the environment to disk.
const FEATURES_OFF: [&str; 13] = [
    "apps",
    "browser_use",
    "computer_use",
    "daemon_auto_start",
    "goals",
    "image_generation",
    "in_app_browser",
    "memories",
    "plugins",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "tool_suggest",
    "unbounded_connection_retries",
];
/// The event stream leaves out a command that its sandbox hindered, and is late for any other, so
/// hooks list them all as they begin and end.
const COMMANDS_FILE: &str = "commands.jsonl";
const COMMANDS_HOOK: &str = r#"cat >> "$CODEX_HOME/commands.jsonl""#;
/// Asks Codex's app server who is logged in.
const READ_ACCOUNT: &str = r#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"drawbridge","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"account/read","params":{"refreshToken":false}}
"#;

pub fn folder(host: &Host) -> PathBuf {
    host.variable("CODEX_HOME").map_or_else(|| host.home.join(".codex"), PathBuf::from)
}

pub fn launch(job: &Job, purpose: &Purpose) -> io::Result<Launch> {
    let Job { host, state, .. } = job;
    let persons = read(&folder(host).join(CONFIG_FILE))?;
    let has_shell = matches!(purpose, Purpose::Work { .. });
    let mut servers = Servers::new(job, purpose, &persons["mcp_servers"], has_shell);
    for (name, server) in &mut servers.entries {
        // Nobody is there to approve a call.
        server["default_tools_approval_mode"] = "approve".into();
        server["required"] = (name == SERVER_NAME).into();
    }
    let mut config = confinement(job);
    for name in CARRIED.into_iter().filter(|&name| !persons[name].is_null()) {
        config[name] = persons[name].clone();
    }
    config["mcp_servers"] = servers.entries.into();

    let mut arguments = words(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
    let input = match purpose {
        Purpose::Work { resume, prompt, socket } => {
            arguments.extend(resume.iter().flat_map(|session| words(["resume", session])));
            let guard = guarding::hook_command(host, "codex", socket);
            config["hooks"] = hooks(&state.client.join(CONFIG_FILE), &guard);
            prompt
        }
        Purpose::Judge { instructions, schema, input } => {
            let schema = state.give("schema.json", schema.to_string())?;
            arguments.extend(words(["--ephemeral", "--output-schema", &text(schema)]));
            config["developer_instructions"] = instructions.as_str().into();
            config["features"]["shell_tool"] = false.into();
            config["features"]["view_image"] = false.into();
            input
        }
    };
    arguments.push("-".to_owned());
    state.give(CONFIG_FILE, toml_edit::ser::to_string(&config).map_err(io::Error::other)?)?;

    let mut variables = host.variables_named(PROVIDER_VARIABLES);
    variables.extend(host.variables_named(&variables_named_in(&config)));
    variables.insert("CODEX_HOME".to_owned(), text(&state.client));
    let provider = &config["model_providers"][string(&config["model_provider"])];
    let uses_login = host.variable("CODEX_API_KEY").is_none()
        && (provider.is_null() || provider["requires_openai_auth"] == true);
    let renewal = uses_login.then(|| renewal(job));
    let file = folder(host).join(LOGIN_FILE);
    let login = Login { file, keychain_item: None, expiry, mark_as_lent };
    Ok(Launch {
        arguments,
        variables,
        input: input.clone(),
        loan: Loan::new(login, renewal, state)?,
        needs: servers.needs,
        has_own_sandbox: has_shell,
        reader: Box::new(Events::new(state.give(COMMANDS_FILE, "")?)),
    })
}

fn renewal(job: &Job) -> Renewal {
    let features = FEATURES_OFF.into_iter().flat_map(|feature| words(["--disable", feature]));
    Renewal::new(job, words(["app-server"]).into_iter().chain(features).collect(), READ_ACCOUNT)
}

fn is_subscription(login: &Value) -> bool {
    let is_implied = login["auth_mode"].is_null() && login["OPENAI_API_KEY"].is_null();
    login["tokens"].is_object() && (is_implied || login["auth_mode"] == "chatgpt")
}

/// The access token is a JSON Web Token.
fn expiry(login: &Value) -> Option<u64> {
    let claims = string(&login["tokens"]["access_token"]).split('.').nth(1)?;
    let claims = BASE64URL_NOPAD.decode(claims.as_bytes()).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["exp"].as_u64().filter(|_| is_subscription(login))
}

/// In this mode Codex never calls the token endpoint, and reads the file again after a refusal.
fn mark_as_lent(login: &mut Value) {
    if is_subscription(login) {
        login["auth_mode"] = "chatgptAuthTokens".into();
    }
}

/// A file that cannot be read is an error, or the request would go to a provider not of their choice.
fn read(file: &Path) -> io::Result<Value> {
    let content = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        content => content?,
    };
    // Only the message: the whole error quotes a line of the file, which may hold a key.
    toml_edit::de::from_str(&content).map_err(|error| {
        io::Error::other(format!("{} needs correcting ({})", file.display(), error.message()))
    })
}

fn confinement(job: &Job) -> Value {
    let Job { scope, host, .. } = job;
    let has_network = scope.commands && scope.internet;
    let proxies = host.variables_named(if has_network { PROXY_VARIABLES } else { &[] });
    let features: Map<_, _> =
        FEATURES_OFF.into_iter().map(|it| (it.into(), false.into())).collect();
    json!({
        "approval_policy": "never",
        "allow_login_shell": false,
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "agents": { "enabled": false },
        "features": features,
        "model_reasoning_summary": "auto",
        "web_search": if scope.internet { "live" } else { "disabled" },
        // The folder's own settings, hooks and instructions are not loaded.
        "project_doc_max_bytes": 0,
        "projects": { text(&scope.work): { "trust_level": "untrusted" } },
        // Nothing stops `$name` from expanding a folder's skill, so the caller escapes it.
        "skills": { "include_instructions": false, "bundled": { "enabled": false } },
        // Otherwise commands would see the provider's key.
        "shell_environment_policy": { "inherit": "core", "set": proxies },
        "default_permissions": "wake",
        "permissions": {
            "wake": { "filesystem": filesystem(job), "network": { "enabled": has_network } },
        },
    })
}

fn filesystem(job: &Job) -> Map<String, Value> {
    let Job { scope, state, .. } = job;
    let mut rights = Map::new();
    rights.insert(if scope.whole_computer { ":root" } else { ":minimal" }.into(), "read".into());
    let mut set = |path: &Path, right: &str| rights.insert(text(path), right.into());
    let parts = job.parts.iter().filter_map(|part| dunce::canonicalize(part).ok());
    for path in parts.filter(|it| !it.starts_with(&scope.hidden)).chain(scope.readable.clone()) {
        if !(scope.writes && path.starts_with(&scope.work)) {
            set(&path, "read");
        }
    }
    set(&scope.work, if scope.writes { "write" } else { "read" });
    // For the links to what else the agent needs. Never writable: the client obeys files there.
    set(&state.home, "read");
    set(&sandbox::temporary(&state.temporary), "write");
    // Not the whole folder, since the sandbox's own helper is in it.
    let mut denied = Vec::from([LOGIN_FILE, CONFIG_FILE].map(|name| state.client.join(name)));
    if !sandbox::surrounds(true) {
        denied.extend(denied_paths(job));
        for name in PROTECTED.iter().filter(|_| scope.writes && !scope.is_copy) {
            set(&scope.work.join(name), "read");
        }
    }
    let is_in_reach = |path: &&PathBuf| {
        scope.whole_computer
            || scope
                .readable
                .iter()
                .chain(&job.parts)
                .chain([&scope.work])
                .any(|it| path.starts_with(it))
    };
    denied.iter().filter(is_in_reach).for_each(|path| _ = set(path, "deny"));
    rights
}

/// Codex silently skips a hook unless its hash is trusted: that of this JSON, with its keys in order.
fn hooks(config: &Path, guard: &str) -> Value {
    let mut groups = vec![
        ("SessionStart", "session_start", None, guard),
        ("PreToolUse", "pre_tool_use", None, guard),
        ("PostToolUse", "post_tool_use", Some("Bash|apply_patch"), guard),
    ];
    if cfg!(unix) {
        groups.push(("PreToolUse", "pre_tool_use", Some("Bash"), COMMANDS_HOOK));
        groups.push(("PostToolUse", "post_tool_use", Some("Bash"), COMMANDS_HOOK));
    }
    let (mut hooks, mut state) = (Map::new(), Map::new());
    for (event, name, matcher, command) in groups {
        let mut hook = json!({ "async": false, "command": command, "timeout": HOOK_SECONDS, "type": "command" });
        if (event, command) == ("PreToolUse", guard) {
            hook["onFailure"] = "block".into();
        }
        let mut group = json!({ "hooks": [hook] });
        matcher.iter().for_each(|&matcher| group["matcher"] = matcher.into());
        let mut identity = group.clone();
        identity["event_name"] = name.into();
        identity.sort_all_objects();
        let hash = format!("sha256:{}", Digest::of(identity.to_string().as_bytes()));

        let earlier = hooks.entry(event).or_insert(json!([])).as_array_mut().expect("it is a list");
        let key = format!("{}:{name}:{}:0", text(config), earlier.len());
        state.insert(key, json!({ "trusted_hash": hash }));
        earlier.push(group);
    }
    hooks.insert("state".to_owned(), state.into());
    hooks.into()
}

/// The keys that the chosen provider and the servers take from the environment.
fn variables_named_in(config: &Value) -> Vec<&str> {
    let provider = &config["model_providers"][string(&config["model_provider"])];
    let servers = config["mcp_servers"].as_object().into_iter().flat_map(Map::values);
    let names = servers.chain([provider]).flat_map(|user| {
        let headers = user["env_http_headers"].as_object().into_iter().flat_map(Map::values);
        let listed = user["env_vars"].as_array().into_iter().flatten();
        headers.chain(listed).chain([&user["env_key"], &user["bearer_token_env_var"]])
    });
    names
        .filter_map(Value::as_str)
        .filter(|name| !is_reserved(name) && !name.contains('*'))
        .collect()
}
