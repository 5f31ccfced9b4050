//! The options and settings that confine Claude Code during a run.

use std::io;
use std::path::{Path, PathBuf};

use drawbridge_model::{Internet, RunFailure, WakeAgent};
use serde_json::{Value, json};

use super::events::EventReader;
use super::login::{self, LOGIN_FILE};
use super::provider::{self, config_file};
use super::{CLIENT, ClaudeCode, FOLDER_VARIABLE};
use crate::wake::{
    CommandControl, HOOK_TIMEOUT_SECONDS, Host, Launch, LaunchContext, Login, McpServers, ModelApi,
    Probe, Provider, Purpose, RunScope, SERVERS_CAVEAT, Variables, Wakeable, read_only_in_tasks,
    text, variables, words,
};

const SETTINGS_FILE: &str = "run-settings.json";
const SERVERS_FILE: &str = "run-servers.json";
const INSTRUCTIONS_FILE: &str = "instructions.txt";
const SWITCHES: [&str; 6] = [
    // Keeps `@path` in a prompt from attaching a file, in case `client_composed` does not.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // The event stream does not report everything that runs in the background.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    // For these instructions, Claude Code would run git in the working folder, outside its own
    // sandbox.
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
];
/// Where people's files are on macOS. Claude Code's sandbox reads whatever it is not denied.
const PERSONAL_FOLDERS: [&str; 4] = ["/Users", "/Volumes", "/private/tmp", "/private/var/folders"];

impl Wakeable for ClaudeCode {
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
        Some("2.1.358")
    }

    fn probe(&self, model_url: &str, key: &str) -> Option<Probe> {
        Some(Probe {
            api: ModelApi::AnthropicMessages,
            variables: variables([("ANTHROPIC_BASE_URL", model_url), ("ANTHROPIC_API_KEY", key)]),
            settings: Vec::new(),
            key_file: LOGIN_FILE,
            read: |path| ("Read".to_owned(), json!({ "file_path": path })),
            run_command: |command| ("Bash".to_owned(), json!({ "command": command })),
            may_offer: |tool| {
                matches!(
                    tool,
                    "Read" | "Grep" | "Glob" | "Edit" | "Write" | "NotebookEdit" | "Bash"
                ) || tool.starts_with("mcp__drawbridge__")
            },
        })
    }

    fn command_control(&self) -> CommandControl {
        CommandControl::Switchable
    }

    fn caveats(&self) -> &'static [&'static str] {
        &[SERVERS_CAVEAT]
    }

    fn private_paths(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.client_folder(&CLIENT.files), config_file(host)]
    }

    fn managed_settings(&self) -> &'static [&'static str] {
        match cfg!(target_os = "linux") {
            true => &["/etc/claude-code"],
            false => &["/Library/Application Support/ClaudeCode"],
        }
    }

    fn sandbox_helper(&self) -> Option<&'static str> {
        Some("socat")
    }

    fn saved_output_folder(&self) -> Option<&'static str> {
        Some("projects")
    }

    fn placeholder_files(&self) -> &'static [&'static str] {
        &[
            ".bash_profile",
            ".bashrc",
            ".claude",
            ".gitconfig",
            ".gitmodules",
            ".idea",
            ".mcp.json",
            ".profile",
            ".ripgreprc",
            ".vscode",
            ".zprofile",
            ".zshrc",
        ]
    }
}

/// The variables that switch off features which a run must not have.
pub fn feature_switches() -> Variables {
    SWITCHES.map(|name| (name.to_owned(), "1".to_owned())).into()
}

fn launch(context: &LaunchContext) -> io::Result<Launch> {
    let LaunchContext { host, scope, state, purpose, provider, .. } = context;
    let servers = context.mcp_servers(&provider::read_config(host)["mcpServers"], scope.commands);
    let tools = match purpose {
        Purpose::Work { .. } => tools(scope),
        Purpose::Query { .. } => Vec::new(),
    };
    let mut settings = json!({ "permissions": permissions(context, &tools, &servers) });
    if let Purpose::Work { socket, .. } = purpose {
        let hook = context.hook_command(&CLIENT, socket);
        let hook = json!({ "type": "command", "command": hook, "timeout": HOOK_TIMEOUT_SECONDS });
        let mut blocking_hook = hook.clone();
        blocking_hook["onFailure"] = "block".into();
        settings["hooks"] = json!({
            "SessionStart": [{ "hooks": [hook] }],
            "PreToolUse": [{ "hooks": [blocking_hook] }],
            "PostToolUse": [{ "matcher": "Bash|Write|Edit|MultiEdit", "hooks": [hook] }],
        });
        settings["disableAllHooks"] = false.into();
        settings["showThinkingSummaries"] = true.into();
    }
    if scope.commands {
        settings["sandbox"] = command_sandbox(context);
    }
    for name in provider::SETTINGS.into_iter().filter(|&name| !provider.settings[name].is_null()) {
        settings[name] = provider.settings[name].clone();
    }
    let settings = context.runner.write_client_file(SETTINGS_FILE, &settings.to_string())?;
    let server_list = context
        .runner
        .write_client_file(SERVERS_FILE, &json!({ "mcpServers": servers.entries }).to_string())?;

    let mut arguments = words(["-p", "--verbose", "--restricted", "--disable-slash-commands"]);
    arguments.extend(words(["--input-format", "stream-json", "--output-format", "stream-json"]));
    arguments.extend(words(["--permission-mode", "dontAsk", "--tools", &tools.join(",")]));
    arguments.extend(words(["--settings", &text(settings)]));
    arguments.extend(words(["--strict-mcp-config", "--mcp-config", &text(server_list)]));
    let prompt = match purpose {
        Purpose::Work { resume, instructions, prompt, .. } => {
            if !instructions.is_empty() {
                let file = context.runner.write_client_file(INSTRUCTIONS_FILE, instructions)?;
                arguments.extend(words(["--append-system-prompt-file", &text(file)]));
            }
            arguments.extend(
                readable_folders(context)
                    .iter()
                    .flat_map(|folder| words(["--add-dir", &text(folder)])),
            );
            arguments.extend(resume.iter().flat_map(|session| words(["--resume", session])));
            prompt
        }
        Purpose::Query { instructions, schema, input } => {
            let instructions =
                text(context.runner.write_client_file(INSTRUCTIONS_FILE, instructions)?);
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

    let mut variables = feature_switches();
    variables.extend(context.variables_that_disable_git());
    if scope.commands {
        let script = context.runner.write_client_file("commands.sh", &command_setup(context))?;
        variables.insert("CLAUDE_ENV_FILE".to_owned(), text(script));
    }
    variables.insert(FOLDER_VARIABLE.to_owned(), text(&state.client));
    variables.insert("CLAUDE_CODE_TMPDIR".to_owned(), text(&context.sandbox_temporary));
    let renewal = provider::uses_subscription(provider).then(|| login::renewal(provider));
    let login = Login { store: login::store(host), renewal };
    Ok(Launch {
        arguments,
        variables,
        input: format!("{input}\n"),
        login: Some(login),
        extra_files: servers.files,
        has_own_sandbox: scope.commands,
        reader: Box::<EventReader>::default(),
    })
}

/// The script that sets up the commands' environment. Claude Code runs it inside its own sandbox,
/// before each command.
fn command_setup(context: &LaunchContext) -> String {
    let unset =
        context.variables_that_disable_git().into_keys().map(|name| format!("unset {name}\n"));
    let set = context.commands.variables.iter().map(|(name, value)| {
        format!("export {name}={}\n", shell_escape::unix::escape(value.into()))
    });
    unset.chain(set).collect()
}

/// The built-in tools that the run gets. They are always listed, because the default set can
/// message the person's other sessions and schedule work.
fn tools(scope: &RunScope) -> Vec<&'static str> {
    let groups: [(bool, &[&str]); 5] = [
        (true, &["Read", "Grep", "Glob"]),
        (scope.writes, &["Edit", "Write", "NotebookEdit"]),
        (scope.commands, &["Bash"]),
        // These tools work outside the sandbox for commands, so a list of hosts would not limit
        // them.
        (scope.internet == Internet::All, &["WebFetch", "WebSearch"]),
        (scope.all_tools, &["Task"]),
    ];
    groups.into_iter().filter(|(is_on, _)| *is_on).flat_map(|(_, tools)| tools).copied().collect()
}

/// What the file tools may read besides the working folder.
fn readable_folders(context: &LaunchContext) -> Vec<PathBuf> {
    let RunScope { commands, whole_computer, readable, .. } = &context.scope;
    // Claude Code's sandbox lets commands write in any added folder. So where Drawbridge's sandbox
    // does not prevent that, no folder is added, and the agent reads them with commands instead.
    if *commands && !context.runner.surrounds(true) {
        return Vec::new();
    }
    let root = context.host.home.ancestors().last().filter(|_| *whole_computer);
    // Only folders can be added. Drawbridge's sandbox shows nothing else in an attachment's folder.
    let given = readable.iter().filter_map(|path| match path.is_dir() {
        true => Some(path.as_path()),
        false => path.parent().filter(|_| context.runner.surrounds(*commands)),
    });
    let top = Some(context.scope.top_folder()).filter(|top| *top != context.scope.work_folder);
    given.chain(top).chain(root).map(Path::to_owned).collect()
}

/// The run's allow and deny rules. They are in the same file as the sandbox settings, so a client
/// that ignores the sandbox settings gets no permissions either.
fn permissions(context: &LaunchContext, tools: &[&str], servers: &McpServers) -> Value {
    let LaunchContext { scope, state, .. } = context;
    let mut allow: Vec<_> = servers.entries.keys().map(|name| server_rule(name)).collect();
    let tools_without_paths = ["Bash", "WebFetch", "WebSearch", "Task"];
    allow.extend(
        tools.iter().filter(|tool| tools_without_paths.contains(tool)).map(|&tool| tool.to_owned()),
    );
    allow.extend(scope.writes.then(|| rule("Edit", &scope.top_folder().join(""))));

    let files_with_keys =
        [LOGIN_FILE, SETTINGS_FILE, SERVERS_FILE].map(|name| state.client.join(name));
    let mut unreadable = Vec::from(files_with_keys);
    unreadable.extend(context.provider.key_file_names().map(|name| state.client.join(name)));
    let denied = if context.runner.surrounds(scope.commands) {
        Vec::new()
    } else {
        context.runner.paths_to_deny()
    };
    unreadable.extend(denied.iter().cloned());
    // These paths are listed even inside Drawbridge's sandbox. Otherwise, Claude Code's own sandbox
    // would try to create placeholder files in read-only folders, and fail.
    let unwritable = match (scope.writes, scope.copy.is_some()) {
        (false, _) => vec![scope.top_folder().to_owned()],
        (true, false) => read_only_in_tasks().map(|name| scope.work_folder.join(name)).collect(),
        (true, true) => Vec::new(),
    };
    // /proc exposes the client's environment, which includes its key.
    let mut deny = vec!["Read(//proc/**)".to_owned()];
    deny.extend(unreadable.iter().map(|path| rule("Read", path)));
    let denied_in_work = denied.iter().filter(|path| path.starts_with(&scope.work_folder));
    deny.extend(unwritable.iter().chain(denied_in_work).map(|path| rule("Edit", path)));
    json!({ "allow": allow, "deny": deny })
}

fn command_sandbox(context: &LaunchContext) -> Value {
    let LaunchContext { scope, agent, host, state, provider, .. } = context;
    // Commands need the certificates, and the sandbox gives them a proxy of its own.
    let secrets = provider.variables.keys().chain(&agent.variables);
    let secrets = secrets.filter(|name| !Provider::is_listed_or_for_network(name, &[]));
    let secrets: Vec<_> = secrets.map(|name| json!({ "name": name, "mode": "deny" })).collect();
    let mut sandbox = json!({
        "enabled": true,
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
        // This reuses the /proc of Drawbridge's sandbox, because the kernel may refuse to mount
        // another.
        "enableWeakerNestedSandbox": cfg!(target_os = "linux"),
        "network": {
            "allowedDomains": if scope.internet == Internet::All { vec!["*"] } else { Vec::new() },
        },
        "filesystem": { "allowWrite": Vec::from_iter(context.writable_by_commands().iter().map(text)) },
        "credentials": { "envVars": secrets },
    });
    if let Some(port) = context.commands.proxy_port {
        sandbox["network"]["httpProxyPort"] = port.into();
    }
    if !context.runner.surrounds(true) {
        let personal = PERSONAL_FOLDERS.iter().map(PathBuf::from).chain([host.home.clone()]);
        let denied = personal.filter(|_| !scope.whole_computer).chain([scope.data_folder.clone()]);
        let allowed = (scope.readable.iter().chain(context.agent_files))
            .chain(context.commands.readable.iter().chain(&context.commands.writable))
            .map(PathBuf::as_path)
            .chain([scope.top_folder(), &state.temporary]);
        sandbox["filesystem"]["denyRead"] = denied.map(text).collect();
        sandbox["filesystem"]["allowRead"] = allowed.map(text).collect();
    }
    sandbox
}

fn server_rule(name: &str) -> String {
    let is_special = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    format!("mcp__{}", name.replace(is_special, "_"))
}

/// A permission rule for one tool and path. Rules are gitignore patterns, in which a full path
/// starts with `//`, and a drive is `//c`.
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
