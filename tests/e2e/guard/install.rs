//! `guard init` in a real repository.

use std::process::Command;

use super::*;

const AGENTS: [&str; 5] = ["claude-code", "codex", "gemini", "opencode", "cursor"];
const TEAMS: &str = "{\n  \"permissions\": { \"allow\": [\"Read\"] }\n}\n";

fn git(scratch: &Scratch, folder: &str, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.env_clear().env("HOME", scratch.path("")).current_dir(scratch.path(folder));
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.org"]);
    let output = git.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, content)| scratch.write(&format!("shop/{name}"), content));
    for step in ["init -q", "add .", "commit -qm Start"] {
        git(&scratch, "shop", step);
    }
    scratch
}

/// What it printed, as `Ok` if it succeeded.
pub fn run_in(scratch: &Scratch, folder: &str, arguments: &[&str]) -> Result<String, String> {
    let output = scratch.command(arguments).current_dir(scratch.path(folder)).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(printed) } else { Err(printed) }
}

#[test]
fn the_hooks_stay_out_of_git_in_a_subfolder_and_a_worktree_and_leave_no_trace() {
    let scratch = repository(&[(".claude/settings.json", TEAMS), ("app [1]/a.txt", "")]);
    git(&scratch, "shop", "worktree add -q ../other");
    let exclusions = scratch.read("shop/.git/info/exclude");
    let changes = |folder| git(&scratch, folder, "status --porcelain");
    for folder in ["shop", "shop/app [1]", "other"] {
        for agent in AGENTS {
            run_in(&scratch, folder, &["guard", "init", agent]).unwrap();
        }
        assert_eq!(changes(folder), "");
    }
    assert_says(scratch.read("shop/.claude/settings.local.json"), "hook --agent claude-code");
    for agent in AGENTS {
        assert_says(run_in(&scratch, "shop", &["guard", "remove", agent]).unwrap(), "Removed");
    }
    assert_eq!(changes("other"), "");

    run_in(&scratch, "", &["uninstall"]).unwrap();
    assert_eq!(scratch.read("shop/.git/info/exclude"), exclusions);
    for folder in ["shop", "other"] {
        assert_eq!(git(&scratch, folder, "status --porcelain --ignored"), "");
    }
}

#[test]
fn hooks_in_the_teams_file_are_moved_or_removed_and_the_global_ones_stay() {
    let old = json!({ "command": "/home/ann/bin/drawbridge hook --agent claude-code" });
    let old = json!({ "model": "opus", "hooks": { "Stop": [{ "hooks": [old] }] } }).to_string();
    for arguments in ["guard init claude-code", "guard remove claude-code", "uninstall"] {
        let scratch = repository(&[(".claude/settings.json", &old)]);
        run_in(&scratch, "shop", &Vec::from_iter(arguments.split(' '))).unwrap();
        assert_eq!(scratch.read("shop/.claude/settings.json"), r#"{"model":"opus"}"#);
        let is_moved = scratch.path("shop/.claude/settings.local.json").exists();
        assert_eq!(is_moved, arguments.contains("init"));
    }
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", &old);
    run_in(&scratch, "", &["guard", "init", "claude-code"]).unwrap();
    assert_eq!(scratch.read(".claude/settings.json"), old);
}

#[test]
fn a_file_that_cannot_be_kept_out_of_git_is_refused_with_the_next_step() {
    let scratch = repository(&[
        (".gemini/settings.json", "{}"),
        (".gitignore", "!.codex/hooks.json\n"),
        ("dotfiles/cursor.json", "{}"),
    ]);
    std::fs::create_dir(scratch.path(".cursor")).unwrap();
    let link = scratch.path(".cursor/hooks.json");
    std::os::unix::fs::symlink(scratch.path("shop/dotfiles/cursor.json"), link).unwrap();
    for (options, cause, step) in [
        (&["gemini"][..], "git tracks it", "`drawbridge guard init gemini --global`"),
        (&["codex"], ".gitignore", "`drawbridge guard init codex --global`"),
        (&["cursor", "--global"], "git tracks it", "`drawbridge guard init cursor` in each"),
    ] {
        let said = run_in(&scratch, "shop", &[&["guard", "init"], options].concat()).unwrap_err();
        assert_says(&said, cause);
        assert_says(&said, step);
    }
    assert_eq!(git(&scratch, "shop", "status --porcelain --ignored"), "");
}

#[cfg(unix)]
#[test]
fn doctor_says_whether_the_hooks_are_installed_trusted_and_called() {
    let scratch = repository(&[("a.txt", "")]);
    let checks = || {
        let printed = run_in(&scratch, "shop", &["doctor", "--json"]).unwrap_err();
        let checks = serde_json::from_str::<Value>(&printed).unwrap()["checks"].take();
        let of_guard = checks.as_array().unwrap().iter().filter(|check| check["name"] == "guard");
        String::from_iter(of_guard.map(|check| format!("{} {}\n", check["ok"], check["message"])))
    };
    assert_says(checks(), "true \"No agent client");
    for agent in ["claude-code", "codex", "gemini"] {
        run_in(&scratch, "shop", &["guard", "init", agent]).unwrap();
    }
    for part in
        ["Claude Code has never called", "Codex does not trust", "Gemini CLI does not trust"]
    {
        assert_says(checks(), part);
    }
    let shop = scratch.path("shop").canonicalize().unwrap();
    scratch.write(
        ".gemini/trustedFolders.json",
        json!({ shop.to_str().unwrap(): "TRUST_FOLDER" }).to_string(),
    );
    assert_says(checks(), "Gemini CLI has never called");
    let input = json!({ "command": "ls" });
    hook(
        &scratch,
        json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": input, "cwd": shop }),
    );
    assert_says(checks(), "true \"Claude Code last called");
    scratch.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_says(checks(), "false \"Claude Code has all hooks switched off");
    let file = "shop/.claude/settings.local.json";
    scratch.write(file, scratch.read(file).replace("/drawbridge", "/moved/drawbridge"));
    assert_says(checks(), "call another program");
}
