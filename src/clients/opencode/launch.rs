//! The settings that confine opencode during a run. It has no sandbox for its own tools, and it loads
//! the plugins of the folder in which it starts. So it works through the workspace tools.

use std::io;
use std::path::PathBuf;

use drawbridge_model::{Internet, RunFailure, WakeAgent};
use serde_json::{Map, Value, json};
use url::Url;

use super::events::EventReader;
use super::hooks::GUARD_PLUGIN;
use super::{CLIENT, Opencode, plugin, provider};
use crate::XDG_CONFIG_HOME;
use crate::wake::workspace::{self, CALL_TIMEOUT_MILLIS, RunLog};
use crate::wake::{
    CommandControl, Host, Launch, LaunchContext, ModelApi, Probe, Provider, Purpose,
    SERVERS_CAVEAT, Wakeable, text, variables, words, workspace_call,
};

const SWITCHES: [&str; 6] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
];
/// With these files, opencode does not download a package that only other plugins need.
const INSTALLED_PACKAGES: [(&str, &str); 2] = [
    ("config/opencode/node_modules/.keep", ""),
    (
        "config/opencode/package-lock.json",
        r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#,
    ),
];

impl Wakeable for Opencode {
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
        Some("1.19.5")
    }

    fn probe(&self, model_url: &str, key: &str) -> Option<Probe> {
        let anthropic = json!({ "options": { "baseURL": format!("{model_url}/v1") }, "models": { "probe": {} } });
        let config = json!({ "model": "anthropic/probe", "provider": { "anthropic": anthropic } });
        Some(Probe {
            api: ModelApi::AnthropicMessages,
            variables: variables([("ANTHROPIC_API_KEY", key)]),
            settings: vec![("opencode.json", config.to_string())],
            key_file: "data/opencode/auth.json",
            read: |path| workspace_call("", workspace::READ_FILE, json!({ "file_path": path })),
            run_command: |command| {
                workspace_call("", workspace::RUN_COMMAND, json!({ "command": command }))
            },
            may_offer: |tool| tool.starts_with("drawbridge"),
        })
    }

    fn uses_workspace(&self) -> bool {
        true
    }

    fn command_control(&self) -> CommandControl {
        CommandControl::Switchable
    }

    fn caveats(&self) -> &'static [&'static str] {
        &[SERVERS_CAVEAT]
    }

    fn private_paths(&self, host: &Host) -> Vec<PathBuf> {
        vec![
            host.client_folder(&CLIENT.files),
            provider::data_folder(host),
            provider::state_folder(host),
        ]
    }

    fn allowed_options(&self) -> Option<&'static [&'static str]> {
        Some(&["--model", "-m", "--variant"])
    }

    fn managed_settings(&self) -> &'static [&'static str] {
        match cfg!(target_os = "linux") {
            true => &["/etc/opencode"],
            false => &["/Library/Application Support/opencode"],
        }
    }
}

fn launch(context: &LaunchContext) -> io::Result<Launch> {
    let LaunchContext { host, scope, state, purpose, provider, runner, .. } = context;
    let mut servers = context.mcp_servers(&to_common_format(&provider.settings["mcp"]), false);
    let mut permission = json!({ "*": "deny" });
    for (name, server) in &mut servers.entries {
        let is_special = |character: char| !character.is_ascii_alphanumeric() && character != '-';
        permission[format!("{}_*", name.replace(is_special, "_"))] = "allow".into();
        *server = to_opencode_format(server.take());
    }
    if scope.internet == Internet::All {
        permission["webfetch"] = "allow".into();
    }
    let (system_prompt, input) = workspace::prompts(context);
    // The prompt goes in a file, because opencode would expand any `{file:PATH}` in a prompt that
    // is given inline.
    let system_prompt = runner.write_client_file("system.md", &system_prompt)?;
    let mut config = provider.settings.clone();
    config["mcp"] = servers.entries.into();
    config["permission"] = permission;
    config["agent"] = json!({ "build": { "prompt": format!("{{file:{}}}", text(system_prompt)) } });
    for feature in ["snapshot", "formatter", "lsp", "autoupdate"] {
        config[feature] = false.into();
    }
    // Without a title, opencode would ask the model for one.
    let mut arguments = words(["run", "--format", "json", "--thinking", "--title", "Drawbridge"]);
    if let Purpose::Work { socket, resume, .. } = purpose {
        let body = [GUARD_PLUGIN, include_str!("run.js")].join("\n");
        let file = runner.write_client_file(
            "guard.js",
            &plugin(&context.hook_command(&CLIENT, socket), &body),
        )?;
        let file = Url::from_file_path(file).map_err(|()| io::ErrorKind::InvalidFilename)?;
        config["plugin"] = json!([file.as_str()]);
        arguments.extend(resume.iter().flat_map(|session| words(["--session", session])));
    }
    runner.write_client_file("config/opencode/opencode.json", &config.to_string())?;
    for (name, content) in INSTALLED_PACKAGES {
        runner.write_client_file(name, content)?;
    }
    let in_client = |name: &str| text(state.client.join(name));
    let mut variables = variables([
        (XDG_CONFIG_HOME, &in_client("config")),
        ("XDG_DATA_HOME", &in_client("data")),
        ("XDG_STATE_HOME", &in_client("state")),
        ("XDG_CACHE_HOME", &in_client("cache")),
    ]);
    variables.extend(SWITCHES.map(|name| (name.to_owned(), "1".to_owned())));
    // The list that the person's opencode has downloaded knows newer models than the program does.
    let models = host.path_in("XDG_CACHE_HOME", ".cache").join("opencode/models.json");
    if models.is_file() {
        variables.insert("OPENCODE_MODELS_PATH".to_owned(), text(&models));
        servers.files.push(models);
    }
    Ok(Launch {
        arguments,
        variables,
        input: input.to_owned(),
        login: None,
        extra_files: servers.files,
        has_own_sandbox: false,
        reader: Box::new(EventReader::new(RunLog::new(purpose))),
    })
}

/// The person's enabled servers, with `command` and `args` apart as in other clients.
fn to_common_format(servers: &Value) -> Value {
    let enabled = servers.as_object().into_iter().flatten();
    let enabled =
        enabled.filter(|(_, server)| server["type"].is_string() && server["enabled"] != false);
    let converted = enabled.map(|(name, original)| {
        let mut server = original.clone();
        if let Some([program, arguments @ ..]) = original["command"].as_array().map(Vec::as_slice) {
            server["command"] = program.clone();
            server["args"] = arguments.into();
        }
        (name.clone(), server)
    });
    Map::from_iter(converted).into()
}

/// Converts a server back to opencode's format. It is left disabled until the run's plugin enables
/// it, so that a run whose plugin fails to load has no tools.
fn to_opencode_format(server: Value) -> Value {
    let Value::Object(mut fields) = server else { return server };
    if let Some(Value::Array(mut command)) = fields.remove("args") {
        command.splice(..0, fields.remove("command"));
        fields.insert("type".to_owned(), "local".into());
        fields.insert("command".to_owned(), command.into());
    }
    fields.remove("env");
    fields.entry("timeout").or_insert(CALL_TIMEOUT_MILLIS.into());
    fields.insert("enabled".to_owned(), false.into());
    fields.into()
}
