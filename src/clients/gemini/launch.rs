//! The settings that confine Gemini CLI during a run. It calls hooks and MCP servers only in a folder
//! that it trusts, and it then obeys that folder's files. So it works through the workspace tools.

use std::path::PathBuf;
use std::{fs, io};

use drawbridge_model::{Internet, RunFailure, WakeAgent};
use serde_json::{Value, json};

use super::events::EventReader;
use super::{CLIENT, Gemini, HOME_VARIABLE, SETTINGS_FILE, provider};
use crate::hooks::install::OR_BLOCK;
use crate::wake::workspace::{self, CALL_TIMEOUT_MILLIS, RunLog};
use crate::wake::{
    CommandControl, HOOK_TIMEOUT_SECONDS, Host, Launch, LaunchContext, ModelApi, Probe, Provider,
    Purpose, SERVERS_CAVEAT, Wakeable, text, variables, words, workspace_call,
};

const BUILD_FILES_CAVEAT: &str = "Gemini CLI refuses to edit a build file, such as package.json, when \
    nobody is there to confirm it, so a task that needs such an edit may fail.";
const WEB_TOOLS: [&str; 2] = ["web_fetch", "google_web_search"];
/// The person's settings that choose a model and pay for it.
const COPIED_SETTINGS: [&str; 3] = ["model", "modelConfigs", "billing"];

impl Wakeable for Gemini {
    fn launch(&self, context: &LaunchContext) -> io::Result<Launch> {
        launch(context)
    }

    fn provider_variables(&self) -> &'static [&'static str] {
        provider::VARIABLES
    }

    fn provider(&self, host: &Host, _agent: &WakeAgent) -> Result<Provider, RunFailure> {
        provider::read(host)
    }

    fn tested_version(&self) -> Option<&'static str> {
        Some("0.72.0")
    }

    fn probe(&self, model_url: &str, key: &str) -> Option<Probe> {
        Some(Probe {
            api: ModelApi::Gemini,
            variables: variables([
                ("GOOGLE_GEMINI_BASE_URL", model_url),
                ("GEMINI_API_KEY", key),
                ("GEMINI_MODEL", "probe"),
            ]),
            settings: Vec::new(),
            key_file: ".gemini/oauth_creds.json",
            read: |path| workspace_call("mcp_", workspace::READ_FILE, json!({ "file_path": path })),
            run_command: |command| {
                workspace_call("mcp_", workspace::RUN_COMMAND, json!({ "command": command }))
            },
            may_offer: |tool| tool.starts_with("mcp_drawbridge"),
        })
    }

    fn uses_workspace(&self) -> bool {
        true
    }

    fn command_control(&self) -> CommandControl {
        CommandControl::Switchable
    }

    fn caveats(&self) -> &'static [&'static str] {
        &[BUILD_FILES_CAVEAT, SERVERS_CAVEAT]
    }

    fn private_paths(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.client_folder(&CLIENT.files)]
    }

    fn allowed_options(&self) -> Option<&'static [&'static str]> {
        Some(&["--model", "-m"])
    }

    fn managed_settings(&self) -> &'static [&'static str] {
        match cfg!(target_os = "linux") {
            true => &["/etc/gemini-cli"],
            false => &["/Library/Application Support/GeminiCli"],
        }
    }
}

fn launch(context: &LaunchContext) -> io::Result<Launch> {
    let LaunchContext { host, scope, state, purpose, provider, runner, .. } = context;
    let mut servers = context.mcp_servers(&provider.settings["mcpServers"], false);
    for server in servers.entries.values_mut().filter(|server| server["timeout"].is_null()) {
        server["timeout"] = CALL_TIMEOUT_MILLIS.into();
    }
    let own_tools = if scope.internet == Internet::All { &WEB_TOOLS[..] } else { &[] };
    // Nobody is there to approve a call.
    let allowed: Vec<_> = servers.entries.keys().map(|name| format!("mcp_{name}_*")).collect();
    let mut settings = json!({
        "security": {
            "folderTrust": { "enabled": false },
            "auth": { "selectedType": provider::method(provider) },
        },
        "tools": { "core": own_tools, "allowed": allowed, "useRipgrep": false },
        "mcpServers": servers.entries,
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "privacy": { "usageStatisticsEnabled": false },
        "context": { "includeDirectoryTree": false },
        "skills": { "enabled": false },
        "experimental": { "enableAgents": false },
    });
    for name in COPIED_SETTINGS.into_iter().filter(|&name| provider.settings[name].is_object()) {
        settings[name] = provider.settings[name].clone();
    }
    let mut arguments = words(["--output-format", "stream-json"]);
    if let Purpose::Work { socket, resume, .. } = purpose {
        settings["hooks"] = hooks(&context.hook_command(&CLIENT, socket));
        arguments.extend(resume.iter().flat_map(|session| words(["--resume", session])));
    }
    runner.write_client_file(&format!(".gemini/{SETTINGS_FILE}"), &settings.to_string())?;
    // Google's refresh tokens can be used again, so the run renews its own copy of the login.
    if let Some(name) = provider::login_file(provider) {
        let login = fs::read_to_string(host.client_folder(&CLIENT.files).join(name))?;
        runner.write_client_file(&format!(".gemini/{name}"), &login)?;
    }
    let (system_prompt, input) = workspace::prompts(context);
    let system_prompt = runner.write_client_file("system.md", &system_prompt)?;
    Ok(Launch {
        arguments,
        variables: variables([
            (HOME_VARIABLE, &text(&state.client)),
            ("GEMINI_SYSTEM_MD", &text(system_prompt)),
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ("GEMINI_FORCE_FILE_STORAGE", "true"),
            ("NO_BROWSER", "true"),
            ("NO_COLOR", "1"),
        ]),
        input: input.to_owned(),
        login: None,
        extra_files: servers.files,
        has_own_sandbox: false,
        reader: Box::new(EventReader::new(RunLog::new(purpose))),
    })
}

fn hooks(guard: &str) -> Value {
    let group = |command: &str| {
        let timeout = HOOK_TIMEOUT_SECONDS * 1000;
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] })
    };
    let mut after = group(guard);
    after["matcher"] = "run_command|write_file|edit_file".into();
    json!({
        "SessionStart": [group(guard)],
        "BeforeTool": [group(&format!("{guard} {OR_BLOCK}"))],
        "AfterTool": [after],
    })
}
