use serde_json::Value;

use super::*;

const THEIRS: &str = r#"{
	"version": 1,
	"cost": 0.10000000000000000555,
	"hooks": {
		"PreToolUse": [
			{ "hooks": [{ "type": "command", "command": "other hook --agent codex" }] }
		],
		"Unused": []
	},
	"last": "é"
}
"#;

fn hooked_clients() -> impl Iterator<Item = &'static str> {
    let clients = drawbridge_clients::ALL.iter();
    let has_json = |installer: &dyn HookInstaller| installer.file_name().ends_with(".json");
    clients
        .filter(move |client| client.hook_installer.is_some_and(has_json))
        .map(|client| client.id)
}

fn entries(hooks: &Hooks) -> Vec<(&'static str, Value)> {
    hooks.installer.entries(&hooks.command)
}

fn hooks_at(id: &'static str, program: &str) -> Hooks {
    let client = drawbridge_clients::find(drawbridge_model::ClientId::new(id)).unwrap();
    let options = ["--home", "/it's here"].map(str::to_owned).to_vec();
    let command = HookCommand { client, program: program.to_owned(), options, subcommand: "hook" };
    Hooks { command, installer: client.hook_installer.unwrap() }
}

fn file_with(content: impl AsRef<[u8]>) -> (tempfile::TempDir, PathBuf) {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("settings.json");
    fs::write(&path, content).unwrap();
    (scratch, path)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn init_is_idempotent_after_a_move_and_remove_gives_back_every_byte() {
    for agent in hooked_clients() {
        for theirs in [THEIRS.to_owned(), THEIRS.replace('\n', "\r\n")] {
            let (_scratch, path) = file_with(&theirs);
            let moved = hooks_at(agent, "/new place/drawbridge");
            assert!(hooks_at(agent, "/old/drawbridge-0.1").add(&path).unwrap());
            assert!(moved.add(&path).unwrap());
            assert!(!moved.add(&path).unwrap());
            assert_eq!(read(&path).matches("--home").count(), entries(&moved).len());
            assert!(!read(&path).contains("/old/"));
            assert!(moved.remove(&path, false).unwrap());
            assert!(!moved.remove(&path, false).unwrap());
            assert_eq!(read(&path), theirs);
        }
    }
}

#[test]
fn a_file_with_only_the_guards_hooks_is_deleted_but_comments_stay() {
    for agent in hooked_clients() {
        let (scratch, _) = file_with("");
        let path = scratch.path().join("new/hooks.json");
        let hooks = hooks_at(agent, "/drawbridge");
        hooks.add(&path).unwrap();
        serde_json::from_str::<Value>(&read(&path)).unwrap();
        hooks.remove(&path, false).unwrap();
        assert!(!path.exists(), "{agent}");
    }
    let (_scratch, path) = file_with("// mine\n{}");
    let hooks = hooks_at("gemini", "/drawbridge");
    hooks.add(&path).unwrap();
    hooks.remove(&path, false).unwrap();
    assert!(read(&path).starts_with("// mine\n"));
}

#[cfg(unix)]
#[test]
fn a_link_into_dotfiles_stays_and_its_file_is_edited() {
    let (scratch, path) = file_with("{}");
    let hooks = hooks_at("codex", "/drawbridge");
    let link = scratch.path().join("link.json");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    hooks.add(&link).unwrap();
    assert!(read(&path).contains("hook --agent codex"));
    hooks.remove(&link, false).unwrap();
    assert!(link.is_symlink() && !read(&path).contains("hook"));
}

#[test]
fn a_plugin_is_replaced_after_a_move_and_another_one_is_left_alone() {
    let (_scratch, path) = file_with("");
    let moved = hooks_at("opencode", "/new place/drawbridge");
    assert!(hooks_at("opencode", "/old/drawbridge").add(&path).unwrap());
    assert!(moved.add(&path).unwrap() && !moved.add(&path).unwrap());
    assert!(read(&path).contains("new place") && !read(&path).contains("/old/"));
    assert!(moved.remove(&path, false).unwrap() && !path.exists());
    fs::write(&path, "// mine").unwrap();
    assert!(moved.add(&path).is_err() && !moved.remove(&path, false).unwrap());
    assert_eq!(read(&path), "// mine");
}

#[test]
fn a_hook_that_shares_our_entry_stays() {
    let (_scratch, path) = file_with(
        r#"{"hooks":{"Stop":[{"hooks":[{"command":"/drawbridge hook --agent codex"},{"command":"x"}]}]}}"#,
    );
    hooks_at("codex", "/drawbridge").remove(&path, false).unwrap();
    assert_eq!(read(&path), r#"{"hooks":{"Stop":[{"hooks":[{"command":"x"}]}]}}"#);
}

#[test]
fn a_file_that_the_agent_would_misread_is_left_alone() {
    let files: [&[u8]; 8] = [
        b"{ oops",
        b"[]",
        b"{\"a\": 1,}",
        b"// comment\n{}",
        b"{\"a\": \"\xe9\"}",
        b"{\"hooks\": 3}",
        b"{\"hooks\": {\"Stop\": {}}}",
        b"{\"hooks\": {}, \"hooks\": {}}",
    ];
    for file in files {
        let (_scratch, path) = file_with(file);
        assert!(hooks_at("claude_code", "/drawbridge").add(&path).is_err(), "{file:?}");
        assert_eq!(fs::read(&path).unwrap(), file);
    }
}

#[test]
fn a_byte_order_mark_and_utf16_are_read() {
    let text = format!("\u{feff}{THEIRS}");
    for file in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        let (_scratch, path) = file_with(file);
        let hooks = hooks_at("codex", "/drawbridge");
        hooks.add(&path).unwrap();
        hooks.remove(&path, false).unwrap();
        assert_eq!(read(&path), THEIRS);
    }
}

#[cfg(unix)]
#[test]
fn a_missing_program_blocks_tools_but_lets_the_agent_stop() {
    for agent in ["claude_code", "codex", "gemini"] {
        for (event, entry) in entries(&hooks_at(agent, "/no such/drawbridge")) {
            let handler = &entry["hooks"][0];
            let command = ["-c", handler["command"].as_str().unwrap()];
            let output = std::process::Command::new("sh").args(command).output().unwrap();
            let is_before = matches!(event, "PreToolUse" | "BeforeTool");
            assert_eq!(output.status.code(), Some(if is_before { 2 } else { 1 }), "{event}");
            assert_eq!(handler["onFailure"] == "block", event == "PreToolUse");
            let hour = if agent == "gemini" { 3_600_000 } else { 3600 };
            assert_eq!(handler["timeout"].as_u64().unwrap() > hour, is_before);
        }
    }
    for (event, entry) in entries(&hooks_at("cursor", "/drawbridge")) {
        assert_eq!(
            entry["failClosed"],
            !matches!(event, "afterShellExecution" | "postToolUse" | "stop")
        );
    }
}

#[test]
fn a_setting_that_switches_hooks_off_is_found() {
    for (agent, name, content) in [
        ("claude_code", "settings.local.json", r#"{"disableAllHooks": true}"#),
        ("codex", "config.toml", "[features]\nhooks = false"),
        ("gemini", "settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
    ] {
        let (scratch, _) = file_with("{}");
        let folders =
            SettingsFolders { user: scratch.path().join("none"), project: scratch.path().into() };
        let switch = hooks_at(agent, "/drawbridge").installer.off_switch().unwrap();
        assert!(folders.files_that_set(&switch).is_empty());
        fs::write(scratch.path().join(name), content).unwrap();
        assert_eq!(folders.files_that_set(&switch).len(), 1, "{agent}");
    }
}
