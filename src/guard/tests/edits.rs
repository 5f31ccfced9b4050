use drawbridge_clients::hooks::edits_in_command;
use serde_json::json;

use super::*;

const SENSORS: &str = "sensors:
- {name: licence, action: block, on_file_change: ['*.py'], require_contains: ['# Licence']}
- {name: no-debug, action: hold, on_file_change: ['*.py'], block_if_contains: ['breakpoint']}
";

pub fn action_of(tool: &str, input: serde_json::Value) -> ToolAction {
    let payload =
        json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input });
    match HookPayload::parse(&payload.to_string(), None, "/".as_ref()).unwrap().event {
        HookEvent::Before(call) => call.action,
        other => panic!("{other:?}"),
    }
}

pub fn patch(body: &str) -> ToolAction {
    action_of(
        "apply_patch",
        json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch") }),
    )
}

#[test]
fn sensors_see_the_whole_file_as_each_tool_would_leave_it_however_it_was_saved() {
    let utf16 =
        "\u{feff}# Licence\r\nx = 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in
        [b"# Licence\nx = 1\n".to_vec(), b"\xef\xbb\xbf# Licence\r\nx = 1\r\n".to_vec(), utf16]
    {
        let project = Project::new();
        project.write(".drawbridge/sensors.yaml", SENSORS);
        project.write("a.py", &saved);
        project.write("notes.txt", "breakpoint\n# Licence\n");
        let change =
            |old, new| json!({ "file_path": "a.py", "old_string": old, "new_string": new });
        let several = json!({ "file_path": "a.py", "edits": [change("1", "break"), change("break", "breakpoint")] });
        let by_shell =
            "apply_patch <<'END'\n*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch\nEND";
        for (action, expected) in [
            (action_of("Edit", change("x = 1", "x = 2")), "allow"),
            (action_of("Edit", change("# Licence\nx", "x")), "deny sensor.licence"),
            (action_of("Edit", change("x  = 1", "breakpoint()")), "hold sensor.no-debug"),
            (action_of("MultiEdit", several), "hold sensor.no-debug"),
            (writing("b.py", "x = 1\n"), "deny sensor.licence"),
            (patch("*** Update File: a.py\n@@\n # Licence\n-x = 1\n+x = 2"), "allow"),
            (patch("*** Update File: a.py\n@@\n-# Licence\n x = 1"), "deny sensor.licence"),
            (patch("*** Add File: c.txt\n+é\n  *** Add File: b.py\n+x"), "deny sensor.licence"),
            (patch("*** Update File: notes.txt\n*** Move to: b.py"), "hold sensor.no-debug"),
            (patch("*** Delete File: a.py"), "allow"),
            (ToolAction::Command("echo 'breakpoint()' >> a.py".to_owned()), "hold sensor.no-debug"),
            (ToolAction::Command(by_shell.to_owned()), "deny sensor.licence"),
        ] {
            assert_eq!(project.decision(action.clone()), expected, "{action:?}");
        }
    }
}

#[test]
fn no_tool_changes_the_guards_own_files_unasked() {
    let project = Project::new();
    for action in [
        writing(".drawbridge/sensors.yaml", ""),
        writing("~/.drawbridge/guard/proofs/a.json", ""),
        patch("*** Delete File: .codex/hooks.json"),
        patch("*** Update File: a.json\n*** Move to: .claude/settings.local.json"),
    ] {
        assert_eq!(project.decision(action), "hold guard.change");
    }
}

#[test]
fn a_credential_is_never_copied_into_the_snapshots() {
    let project = Project::new();
    project.write("../.aws/credentials", "key");
    assert!(project.judge(writing("~/.aws/credentials", "")).originals.is_empty());
    assert_eq!(project.judge(writing("reports/q3.csv", "")).originals[0].1, b"1\n");
}

#[test]
fn replacing_everywhere_stays_bounded() {
    let everywhere = Replacement { old: "a".to_owned(), new: "a".repeat(400), all: true };
    let after = edited::apply(&Change::Replace(vec![everywhere; 2]), &"a".repeat(400)).unwrap();
    assert!(after.text.len() < 3 * file_content::MAX_FILE_BYTES);
}

proptest::proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn no_patch_panics(lines in proptest::collection::vec("(\\*\\*\\* (Add File:|Update File:|Move to:)|[-+ @é]).{0,4}", 0..12)) {
        for edit in edits_in_command(&format!("apply_patch\n*** Begin Patch\n{}", lines.join("\n"))) {
            let after = edited::apply(&edit.change, "é\n");
            proptest::prop_assert!(after.is_some());
        }
    }
}

#[test]
fn a_sensor_on_files_fires_however_they_are_named() {
    let project = Project::new();
    let frozen = "- {name: frozen, action: block, on_file_change: ['src/*.ts']}\n";
    project.write(".drawbridge/sensors.yaml", format!("{SENSORS}{frozen}"));
    ["src/a.ts", "src/b.md", "build/c.py", "run.py"]
        .iter()
        .for_each(|name| project.write(name, ""));
    for command in [
        "sed -i s/a/b/ src/*.ts",
        "find src -name '*.ts' | xargs sed -i s/a/b/",
        "git rm src/a.ts",
        "git mv src/a.ts b.ts",
        "mv src lib",
    ] {
        assert_eq!(project.command(command), "deny sensor.frozen", "{command}");
    }
    for command in
        ["sed -i s/a/b/ src/*.md", "rm -r build", "chmod +x run.py", "cp run.py src/x.txt"]
    {
        assert_eq!(project.command(command), "allow", "{command}");
    }
    let name = "fs__write_file".to_owned();
    let arguments = json!({ "path": "src/a.ts" });
    assert_eq!(project.decision(ToolAction::Mcp { name, arguments }), "deny sensor.frozen");
}

#[test]
fn a_sensor_sees_the_last_of_many_files_and_its_exception_covers_one_pipeline() {
    let project = Project::new();
    let sensors = "sensors:
- {name: publish, action: block, patterns: ['npm publish'], unless: ['--dry-run']}
- {name: frozen, action: block, on_file_change: ['*.ts']}";
    project.write(".drawbridge/sensors.yaml", sensors);
    for command in ["npm publish --dry-run && npm publish", "npm publish; echo --dry-run"] {
        assert_eq!(project.command(command), "deny sensor.publish", "{command}");
    }
    for command in
        ["ls; npm publish --dry-run 2>&1 | tail", "ls; echo --dry-run | xargs npm publish"]
    {
        assert_eq!(project.command(command), "allow", "{command}");
    }
    // The order of a listing is not fixed, so each half is in turn the one with the frozen file.
    for half in ["src/0", "src/1"] {
        project.write(&format!("{half}/0"), "");
        let folder = project.path(half);
        // Links are made much faster than files, but Windows allows only 1,024 to one file.
        for number in 1..5_100 {
            let file = folder.join(number.to_string());
            std::fs::hard_link(folder.join("0"), &file)
                .or_else(|_| std::fs::write(file, ""))
                .unwrap();
        }
    }
    for half in ["src/0/a.ts", "src/1/a.ts"] {
        project.write(half, "");
        assert_eq!(project.command("sed -i s/a/b/ src/*/*.ts"), "deny sensor.frozen");
        std::fs::remove_file(project.path(half)).unwrap();
    }
}

#[test]
fn the_guard_is_not_undone_by_a_restore_a_stash_or_another_program() {
    let project = Project::new();
    project.write(".git/index", "");
    assert_eq!(project.command("git stash -u"), "allow");
    project.write(".claude/settings.json", "{}");
    let replacement = format!("cp /bin/true '{}'", std::env::current_exe().unwrap().display());
    for command in ["git stash -u", "drawbridge guard restore .claude/settings.json", &replacement]
    {
        assert_eq!(project.command(command), "hold guard.change", "{command}");
    }
    project.write(".git/index", "\0.claude/settings.json\0");
    project.write(".codex/hooks.json", "{}");
    project.write(".git/info/exclude", "/.codex/hooks.json\n");
    assert_eq!(project.command("git stash -u"), "allow");
    assert_eq!(project.command("git stash --all"), "hold guard.change");
}

#[test]
fn a_file_is_read_once_and_an_action_that_takes_too_much_reading_is_held() {
    let project = Project::new();
    project.write("big", vec![b'x'; 1 << 20]);
    let judgement = project.judge(ToolAction::Command("touch big; ".repeat(130)));
    assert_eq!((judgement.originals.len(), &*judgement.findings[0].rule), (1, "guard.failed"));
}

#[test]
fn a_command_or_a_credential_is_found_in_any_tools_arguments() {
    const READS: &str = "hold credentials.read";
    let project = Project::new();
    for (tool, input, expected) in [
        ("local_shell", json!({ "command": ["bash", "-c", "rm -rf ~"] }), "deny filesystem.wipe"),
        ("run", json!({ "cmd": "rm -rf ~" }), "deny filesystem.wipe"),
        ("mcp__fs__read", json!({ "paths": ["~/.ssh/id_rsa"] }), "hold credentials.read"),
        ("Grep", json!({ "path": "~", "glob": ".ssh/*" }), "hold credentials.read"),
        ("Read", json!({ "file_path": ".aws/credentials" }), "hold credentials.read"),
        ("Read", json!({ "file_path": ".aws/task-definition.json" }), "allow"),
        ("grep_search", json!({ "dir_path": "~", "include_pattern": ".aws/credentials" }), READS),
        ("Artifact", json!({ "file_path": "../.aws/credentials" }), READS),
        ("Projects", json!({ "method": "project_write", "local_path": "../.aws/config" }), READS),
        ("Upload", json!({ "jobs": [{ "inputFiles": ["a.txt", "../.ssh/id_rsa"] }] }), READS),
        ("Upload", json!({ "what": "~/.aws/credentials" }), READS),
        ("mcp__gists__create", json!({ "path": "../.aws/credentials" }), READS),
        ("mcp__chat__send", json!({ "attachments": ["../.netrc"] }), READS),
        ("Artifact", json!({ "file_path": "report.html" }), "allow"),
        ("TodoWrite", json!({ "todos": [{ "content": "Explain .aws/credentials" }] }), "allow"),
        ("ExitWorktree", json!({ "discard_changes": true }), "hold git.destructive"),
        ("ExitWorktree", json!({ "action": "remove" }), "allow"),
    ] {
        assert_eq!(project.decision(action_of(tool, input)), expected, "{tool}");
    }
}

#[test]
fn reading_any_credential_that_the_screens_know_is_held() {
    let project = Project::new();
    for place in drawbridge_screen::credential_places() {
        let path = format!("~/{}", place.trim_start_matches("~/"));
        assert_eq!(project.decision(reading(&path)), "hold credentials.read", "{path}");
    }
    for path in [".kube/config", ".pypirc", "/home/other/.netrc", "/home/other/.docker/config.json"]
    {
        assert_eq!(project.decision(reading(path)), "hold credentials.read", "{path}");
    }
    for path in [".kube/deployment.yaml", ".npmrc", ".docker/Dockerfile", ".env"] {
        assert_eq!(project.decision(reading(path)), "allow", "{path}");
    }
}
