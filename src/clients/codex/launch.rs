//! The options and settings that confine Codex during a run. It gets a `config.toml` of its own,
//! which takes only a few settings from the person's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use drawbridge_model::Internet;
use serde_json::{Map, Value, json};

use super::events::EventReader;
use super::login::{self, LOGIN_FILE};
use super::{CLIENT, CONFIG_FILE, Codex, FOLDER_VARIABLE};
use crate::mcp::SERVER_NAME;
use crate::str_or_empty;
use crate::wake::{
    CommandControl, HOOK_TIMEOUT_SECONDS, Host, Launch, LaunchContext, Login, PROXY_VARIABLES,
    Purpose, SERVERS_CAVEAT, Wakeable, is_reserved_variable, read_only_in_tasks, text, words,
};

const COMMANDS_CAVEAT: &str = "Codex reads files by running commands, so it runs them even with \
    that switch off. They then have no network, and read and write only where the run may.";
const PROVIDER_VARIABLES: &[&str] = &[
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_ORGANIZATION",
    "OPENAI_PROJECT",
    "CODEX_API_KEY",
];
/// The person's settings that choose a model and pay for it.
const COPIED_SETTINGS: [&str; 11] = [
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
pub const FEATURES_OFF: [&str; 13] = [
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
/// The event stream leaves out commands that Codex's sandbox blocked, and reports the others late.
/// So hooks log every command to this file as it begins and ends.
const COMMANDS_FILE: &str = "commands.jsonl";
const COMMANDS_HOOK: &str = r#"cat >> "$CODEX_HOME/commands.jsonl""#;
/// Codex sets its proxy's variables last, so only the shell can change them. Zsh requires this name.
const SHELL_SETUP_FILE: &str = ".zshenv";
/// Otherwise a test's call to its own server would go to the proxy, which refuses it.
const DIRECT_LOOPBACK: &str = "unset BASH_ENV ZDOTDIR
export NO_PROXY=localhost,127.0.0.1,::1 no_proxy=localhost,127.0.0.1,::1
";
/// Codex ends a command whose request its proxy refuses, though the program could go on offline.
const NO_PROXY_AT_ALL: &str =
    "unset $(env | sed -n 's/^\\([A-Za-z_]*[Pp][Rr][Oo][Xx][Yy]\\)=.*/\\1/p')\n";

impl Wakeable for Codex {
    fn launch(&self, context: &LaunchContext) -> io::Result<Launch> {
        launch(context)
    }

    fn oldest_version(&self) -> Option<&'static str> {
        Some("0.177.3")
    }

    fn command_control(&self) -> CommandControl {
        CommandControl::AlwaysConfined
    }

    fn caveats(&self) -> &'static [&'static str] {
        &[COMMANDS_CAVEAT, SERVERS_CAVEAT]
    }

    fn private_paths(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.client_folder(&CLIENT.files)]
    }

    fn managed_settings(&self) -> &'static [&'static str] {
        &["/etc/codex"]
    }

    fn installation_marker(&self) -> Option<&'static str> {
        Some("codex-package.json")
    }
}

fn launch(context: &LaunchContext) -> io::Result<Launch> {
    let LaunchContext { host, state, purpose, .. } = context;
    let user_settings = read_toml(&host.client_folder(&CLIENT.files).join(CONFIG_FILE))?;
    let has_shell = matches!(purpose, Purpose::Work { .. });
    let mut servers = context.mcp_servers(&user_settings["mcp_servers"], has_shell);
    for (name, server) in &mut servers.entries {
        // Nobody is there to approve a call.
        server["default_tools_approval_mode"] = "approve".into();
        server["required"] = (name == SERVER_NAME).into();
    }
    let mut config = confinement(context);
    configure_network(context, &mut config)?;
    for name in COPIED_SETTINGS.into_iter().filter(|&name| !user_settings[name].is_null()) {
        config[name] = user_settings[name].clone();
    }
    config["mcp_servers"] = servers.entries.into();

    let mut arguments = words(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
    let input = match purpose {
        Purpose::Work { resume, instructions, prompt, socket } => {
            if !instructions.is_empty() {
                config["developer_instructions"] = instructions.as_str().into();
            }
            arguments.extend(resume.iter().flat_map(|session| words(["resume", session])));
            let guard = context.hook_command(&CLIENT, socket);
            config["hooks"] = hooks(&state.client.join(CONFIG_FILE), &guard);
            prompt
        }
        Purpose::Query { instructions, schema, input } => {
            let schema = context.runner.write_client_file("schema.json", &schema.to_string())?;
            arguments.extend(words(["--ephemeral", "--output-schema", &text(schema)]));
            config["developer_instructions"] = instructions.as_str().into();
            config["features"]["shell_tool"] = false.into();
            config["features"]["view_image"] = false.into();
            input
        }
    };
    arguments.push("-".to_owned());
    context.runner.write_client_file(
        CONFIG_FILE,
        &toml_edit::ser::to_string(&config).map_err(io::Error::other)?,
    )?;

    let mut variables = host.variables_named(PROVIDER_VARIABLES);
    variables.extend(host.variables_named(&variables_named_in(&config)));
    variables.extend(context.variables_that_disable_git());
    variables.insert(FOLDER_VARIABLE.to_owned(), text(&state.client));
    let provider = &config["model_providers"][str_or_empty(&config["model_provider"])];
    let uses_login = host.variable("CODEX_API_KEY").is_none()
        && (provider.is_null() || provider["requires_openai_auth"] == true);
    let login = Login { store: login::store(host), renewal: uses_login.then(login::renewal) };
    Ok(Launch {
        arguments,
        variables,
        input: input.clone(),
        login: Some(login),
        extra_files: servers.files,
        has_own_sandbox: has_shell,
        reader: Box::new(EventReader::new(context.runner.write_client_file(COMMANDS_FILE, "")?)),
    })
}

/// An unreadable file is an error. Ignoring it would send the request to a provider that the person
/// did not choose.
fn read_toml(file: &Path) -> io::Result<Value> {
    let content = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        content => content?,
    };
    // Report only the error's message, because the full error quotes a line that may contain a key.
    toml_edit::de::from_str(&content).map_err(|error| {
        io::Error::other(format!("{} is not valid ({})", file.display(), error.message()))
    })
}

fn confinement(context: &LaunchContext) -> Value {
    let LaunchContext { scope, commands, .. } = context;
    let untrusted: Map<_, _> = [&scope.work_folder, scope.top_folder()]
        .into_iter()
        .map(|folder| (text(folder), json!({ "trust_level": "untrusted" })))
        .collect();
    let features: Map<_, _> =
        FEATURES_OFF.into_iter().map(|feature| (feature.into(), false.into())).collect();
    json!({
        "approval_policy": "never",
        "allow_login_shell": false,
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "agents": { "enabled": false },
        "features": features,
        "model_reasoning_summary": "auto",
        "web_search": if scope.internet == Internet::All { "live" } else { "disabled" },
        // Codex itself loads nothing from the folder, which a task can change.
        "project_doc_max_bytes": 0,
        "projects": untrusted,
        // Nothing stops `$name` from expanding a folder's skill, so the caller escapes it.
        "skills": { "include_instructions": false, "bundled": { "enabled": false } },
        // Otherwise commands would see the provider's key.
        "shell_environment_policy": { "inherit": "core", "set": commands.variables },
        "default_permissions": "wake",
        "permissions": {
            "wake": { "filesystem": filesystem(context), "network": { "enabled": false } },
        },
    })
}

/// With its network off, Codex forbids even a socket on loopback, which many tests need. With its
/// proxy on, each command on Linux has a private loopback, and reaches only the listed hosts.
fn configure_network(context: &LaunchContext, config: &mut Value) -> io::Result<()> {
    let LaunchContext { scope, host, state, .. } = context;
    let hosts = match &scope.internet {
        _ if !scope.commands => return Ok(()),
        Internet::Off if !cfg!(target_os = "linux") => return Ok(()),
        Internet::Off => &[][..],
        Internet::Hosts(hosts) => hosts,
        Internet::All => {
            config["permissions"]["wake"]["network"]["enabled"] = true.into();
            for (name, value) in host.variables_named(PROXY_VARIABLES) {
                config["shell_environment_policy"]["set"][name] = value.into();
            }
            return Ok(());
        }
    };
    let domains: Map<_, _> = hosts.iter().map(|host| (host.clone(), "allow".into())).collect();
    config["features"]["network_proxy"] = true.into();
    config["permissions"]["wake"]["network"] =
        json!({ "enabled": true, "domains": domains, "allow_local_binding": false });
    let script = [DIRECT_LOOPBACK, if hosts.is_empty() { NO_PROXY_AT_ALL } else { "" }].concat();
    let script = context.runner.write_client_file(SHELL_SETUP_FILE, &script)?;
    let variables = &mut config["shell_environment_policy"]["set"];
    variables["BASH_ENV"] = text(script).into();
    variables["ZDOTDIR"] = text(&state.client).into();
    Ok(())
}

fn filesystem(context: &LaunchContext) -> Map<String, Value> {
    let LaunchContext { scope, state, .. } = context;
    let mut rights = Map::new();
    rights.insert(if scope.whole_computer { ":root" } else { ":minimal" }.into(), "read".into());
    let mut set = |path: &Path, right: &str| rights.insert(text(path), right.into());
    let agent_files = context.agent_files.iter().flat_map(dunce::canonicalize);
    for path in agent_files
        .filter(|path| !path.starts_with(&scope.data_folder))
        .chain(scope.readable.clone())
        .chain(context.commands.readable.clone())
    {
        if !(scope.writes && path.starts_with(scope.top_folder())) {
            set(&path, "read");
        }
    }
    set(scope.top_folder(), if scope.writes { "write" } else { "read" });
    context.writable_by_commands().iter().for_each(|folder| _ = set(folder, "write"));
    if scope.commands {
        set(&state.client.join(SHELL_SETUP_FILE), "read");
        // Codex would keep it read-only, and commands such as `git bisect` write there.
        if let Some(copy) = scope.copy.as_ref().filter(|copy| copy.files.join(".git").is_dir()) {
            set(&copy.seen_at().join(".git"), "write");
        }
    }
    // It has links to the agent's extra paths. It is never writable, because Codex obeys files
    // there.
    set(&state.home, "read");
    set(&context.sandbox_temporary, "write");
    // The rest of that folder stays readable, because it contains the helper for Codex's sandbox.
    let mut denied = Vec::from([LOGIN_FILE, CONFIG_FILE].map(|name| state.client.join(name)));
    if !context.runner.surrounds(true) {
        denied.extend(context.runner.paths_to_deny());
        for name in read_only_in_tasks().filter(|_| scope.works_in_place()) {
            set(&scope.work_folder.join(name), "read");
        }
    }
    let is_in_reach = |path: &&PathBuf| {
        scope.whole_computer
            || scope
                .readable
                .iter()
                .chain(context.agent_files)
                .chain(&context.commands.readable)
                .chain([&scope.work_folder])
                .any(|folder| path.starts_with(folder))
    };
    denied.iter().filter(is_in_reach).for_each(|path| _ = set(path, "deny"));
    rights
}

/// Codex silently skips a hook unless the settings list its hash as trusted. That hash is taken
/// over the hook's JSON with its keys sorted.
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
    let mut hooks = Map::new();
    let mut state = Map::new();
    for (event, name, matcher, command) in groups {
        let mut hook = json!({
            "async": false,
            "command": command,
            "timeout": HOOK_TIMEOUT_SECONDS,
            "type": "command",
        });
        if (event, command) == ("PreToolUse", guard) {
            hook["onFailure"] = "block".into();
        }
        let mut group = json!({ "hooks": [hook] });
        matcher.iter().for_each(|&matcher| group["matcher"] = matcher.into());
        let hash = super::hooks::trust_hash(name, group.clone());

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
    let provider = &config["model_providers"][str_or_empty(&config["model_provider"])];
    let servers = config["mcp_servers"].as_object().into_iter().flat_map(Map::values);
    let names = servers.chain([provider]).flat_map(|table| {
        let headers = table["env_http_headers"].as_object().into_iter().flat_map(Map::values);
        let listed = table["env_vars"].as_array().into_iter().flatten();
        headers.chain(listed).chain([&table["env_key"], &table["bearer_token_env_var"]])
    });
    names
        .filter_map(Value::as_str)
        .filter(|name| !is_reserved_variable(name) && !name.contains('*'))
        .collect()
}
