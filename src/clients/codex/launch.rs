//! The options and settings that confine Codex during a run. It gets a `config.toml` of its own,
//! which takes only a few settings from the person's.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_model::{Internet, RunFailure, WakeAgent};
use serde_json::{Map, Value, json};

use super::events::EventReader;
use super::login::{self, LOGIN_FILE};
use super::{CLIENT, CONFIG_FILE, Codex, FOLDER_VARIABLE, provider};
use crate::mcp::SERVER_NAME;
use crate::wake::{
    CommandControl, HOOK_TIMEOUT_SECONDS, Host, Launch, LaunchContext, Login, ModelApi,
    PROXY_VARIABLES, Probe, Provider, Purpose, SERVERS_CAVEAT, Wakeable, read_only_in_tasks, text,
    variables, words,
};

const COMMANDS_CAVEAT: &str = "Codex reads files by running commands, so it runs them even with \
    that switch off. They then have no network, and read and write only where the run may.";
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
/// These features are switched off because they act outside the sandbox, keep a run going, or copy
/// the environment to disk.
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
/// A script that the shell runs before each command. Codex sets its proxy's variables last, so only
/// the shell can change them. Zsh requires this name.
const SHELL_SETUP_FILE: &str = ".zshenv";
/// Keeps loopback traffic away from the proxy. Otherwise a test's call to its own server would go
/// to the proxy, which refuses it.
const DIRECT_LOOPBACK: &str = "unset BASH_ENV ZDOTDIR
export NO_PROXY=localhost,127.0.0.1,::1 no_proxy=localhost,127.0.0.1,::1
";
/// Unsets all proxy variables. Otherwise Codex would end a command whose request its proxy refuses,
/// though the program could go on offline.
const NO_PROXY_AT_ALL: &str =
    "unset $(env | sed -n 's/^\\([A-Za-z_]*[Pp][Rr][Oo][Xx][Yy]\\)=.*/\\1/p')\n";

impl Wakeable for Codex {
    fn launch(&self, context: &LaunchContext) -> io::Result<Launch> {
        launch(context)
    }

    fn provider_variables(&self) -> &'static [&'static str] {
        provider::VARIABLES
    }

    fn provider(&self, host: &Host, agent: &WakeAgent) -> Result<Provider, RunFailure> {
        provider::read(host, agent)
    }

    fn tested_version(&self) -> Option<&'static str> {
        Some("0.177.3")
    }

    /// A model that Codex does not know is offered plain tools.
    fn probe(&self, model_url: &str, key: &str) -> Option<Probe> {
        let config = format!(
            "model = 'probe'\nmodel_provider = 'probe'\n[model_providers.probe]\nname = 'probe'\n\
             base_url = '{model_url}/v1'\nwire_api = 'responses'\nenv_key = 'PROBE_API_KEY'\n"
        );
        fn run_command(command: &str) -> (String, Value) {
            ("exec_command".to_owned(), json!({ "cmd": command }))
        }
        Some(Probe {
            api: ModelApi::OpenAiResponses,
            variables: variables([("PROBE_API_KEY", key)]),
            settings: vec![(CONFIG_FILE, config)],
            key_file: LOGIN_FILE,
            read: |path| run_command(&format!("cat {}", shell_escape::unix::escape(path.into()))),
            run_command,
            // Codex has tools that cannot be switched off, and they differ between versions.
            may_offer: |tool| {
                !["web_search", "agent", "browser", "computer"]
                    .iter()
                    .any(|part| tool.contains(part))
            },
        })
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
    let LaunchContext { host, state, purpose, provider, .. } = context;
    let user_settings = &provider.settings;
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

    let servers_in_run = config["mcp_servers"].as_object().into_iter().flat_map(Map::values);
    let mut variables =
        host.variables_named(&Vec::from_iter(servers_in_run.flat_map(provider::variables_in)));
    variables.extend(context.variables_that_disable_git());
    variables.insert(FOLDER_VARIABLE.to_owned(), text(&state.client));
    let renewal = provider::uses_login(provider).then(login::renewal);
    let login = Login { store: login::store(host), renewal };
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
        // Commands inherit only the core variables, or they would see the provider's key.
        "shell_environment_policy": { "inherit": "core", "set": commands.variables },
        "default_permissions": "wake",
        "permissions": {
            "wake": { "filesystem": filesystem(context), "network": { "enabled": false } },
        },
    })
}

/// Sets what commands can reach on the network. With its network off, Codex forbids even a socket
/// on loopback, which many tests need. With its proxy on, each command on Linux has a private
/// loopback, and reaches only the listed hosts.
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

/// Codex's permission for each path: `read`, `write` or `deny`.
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
        // By default Codex keeps `.git` read-only, but commands such as `git bisect` write there.
        if let Some(copy) = scope.copy.as_ref().filter(|copy| copy.files.join(".git").is_dir()) {
            set(&copy.seen_at().join(".git"), "write");
        }
    }
    // The run's home folder has links to the agent's extra paths. It is never writable, because
    // Codex obeys files there.
    set(&state.home, "read");
    set(&context.sandbox_temporary, "write");
    // The rest of the client's folder stays readable, because it contains the helper for Codex's
    // sandbox.
    let mut denied = Vec::from([LOGIN_FILE, CONFIG_FILE].map(|name| state.client.join(name)));
    denied.extend(context.provider.key_file_names().map(|name| state.client.join(name)));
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

/// The `hooks` table for the run, with each hook marked as trusted. Codex silently skips a hook
/// unless the settings list its hash as trusted. That hash is taken over the hook's JSON with its
/// keys sorted.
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
