//! The code gate's external engines. Some tests use the real ones, which `tests/run install` pins.
//! Others put scripts in their place to test the sandbox.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::code::write_event;
use super::*;
use crate::waking::{approved_task, history, project_for_tasks, woken};

fn installed(relative: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/engines").join(relative);
    assert!(path.exists(), "{} is missing. Run `tests/run install`.", path.display());
    path
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    symlink(which::which("node").unwrap().parent().unwrap(), scratch.path("bin")).unwrap();
    scratch
}

fn choose(scratch: &Scratch, engines: Value) {
    scratch.write(".drawbridge/guard/settings.json", json!({ "engines": engines }).to_string());
}

fn script(scratch: &Scratch, name: &str, body: &str) -> PathBuf {
    scratch.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(scratch.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    scratch.path(name)
}

fn scan(scratch: &Scratch, options: &[&str], file: &str) -> Value {
    let output = scratch.command(&[&["scan", "--json", file], options].concat()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The findings that warn or block, each in the form `2:5 block F821`.
fn judged_by(engine: &str, scratch: &Scratch, name: &str, content: &str) -> Vec<String> {
    let file = format!("project/{name}");
    scratch.write(&file, content);
    let report = scan(scratch, &["--only", engine, "--budget", "300"], &file);
    assert_eq!(report["engines"], json!([{ "engine": engine, "state": "ran" }]));
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["verdict"] != "allow");
    let brief = |finding: &Value| {
        format!(
            "{}:{} {} {}",
            finding["line"], finding["column"], finding["verdict"], finding["rule_id"]
        )
    };
    findings.map(|finding| brief(finding).replace('"', "")).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn ruff_passes_a_good_file_and_blocks_a_bad_one() {
    let scratch = project();
    symlink(installed(".venv"), scratch.path("project/.venv")).unwrap();
    scratch.write("project/ruff.toml", "fix = true\nbuiltins = ['given']\n");
    let judged = |content| judged_by("ruff", &scratch, "-a b;c.py", content);
    assert_eq!(judged("import os\n\nprint(given)\n"), NONE);
    assert_eq!(scratch.read("project/-a b;c.py"), "import os\n\nprint(given)\n");
    assert_eq!(judged("\u{feff}x = 1\r\nprint('é😀', y)\r\n"), ["2:13 block F821"]);
}

#[test]
fn pyright_passes_a_good_file_and_blocks_a_bad_one() {
    let scratch = project();
    choose(&scratch, json!({ "pyright": installed("node_modules/.bin/pyright") }));
    scratch.write("project/prices.py", "def total(cents: int) -> int:\n    return cents\n");
    let judged = |line| {
        judged_by("pyright", &scratch, "a.py", &format!("from prices import total\n{line}\n"))
    };
    assert_eq!(judged("n: int = total(1)"), NONE);
    assert_eq!(judged("'😀'.strip(); n: str = total(1)"), ["2:23 block reportAssignmentType"]);
}

#[test]
fn tsc_passes_a_good_file_and_blocks_a_bad_one() {
    let scratch = project();
    symlink(installed("node_modules"), scratch.path("project/node_modules")).unwrap();
    let options = r#"{"compilerOptions": {"composite": true, "lib": ["es2020"], "paths": {"@/*": ["./src/*"]}}}"#;
    scratch.write("project/web/tsconfig.json", options);
    scratch.write("project/web/src/prices.ts", "export const total = (cents: number) => cents;\n");
    let judged = |line| {
        judged_by(
            "tsc",
            &scratch,
            "web/src/a.ts",
            &format!("import {{ total }} from '@/prices';\n{line}\n"),
        )
    };
    assert_eq!(judged("export const n = total(1);"), NONE);
    assert_eq!(judged("export const n = total('1');"), ["2:24 block TS2345"]);
    assert_eq!(
        judged_by("tsc", &scratch, "lone.ts", "const n: number = '1';\n"),
        ["1:7 block TS2322"]
    );
}

#[test]
fn tsc_follows_references_and_does_not_block_on_missing_packages() {
    let scratch = project();
    choose(&scratch, json!({ "tsc": installed("node_modules/.bin/tsc") }));
    let listing =
        r#"{"files": [], "references": [{"path": "./node.json"}, {"path": "./web.json"}]}"#;
    scratch.write("project/tsconfig.json", listing);
    scratch.write("project/node.json", r#"{"include": ["build.ts"]}"#);
    let options =
        r#"{"strict": false, "types": ["vite"], "composite": true, "declarationMap": true}"#;
    scratch.write(
        "project/web.json",
        format!(r#"{{"compilerOptions": {options}, "include": ["src/**/*"],}}"#),
    );
    scratch.write("project/src/login.ts", "export const password = 'Xk9vQ2mLp7Zt' as const;\n");
    let code = "import { password } from './login';\nlet n: number = null;\nexpect(n);\nconst c: 'a' = password;\n";
    assert_eq!(
        judged_by("tsc", &scratch, "src/a.ts", code),
        ["3:1 warn TS2304", "4:7 block TS2322"]
    );

    scratch.write("project/broken/tsconfig.json", r#"{"extends": "./absent.json"}"#);
    scratch.write("project/broken/a.ts", "export {};\n");
    let options = ["--only", "tsc", "--budget", "300"];
    let report = scan(&scratch, &options, "project");
    assert_eq!([&report["verdict"], &report["findings"][0]["rule_id"]], ["block", "unchecked"]);
    assert!(!report.to_string().contains("Xk9v"), "{report}");

    scratch.write("project/src/login.ts", "export const password = (;\n");
    assert_eq!(scan(&scratch, &options, "project/src/a.ts")["engines"][0]["state"], "crashed");
}

#[test]
fn eslint_passes_a_good_file_and_blocks_floating_and_misused_promises() {
    let scratch = project();
    symlink(installed("node_modules"), scratch.path("project/node_modules")).unwrap();
    let save = "async function save() {}\n";
    assert_eq!(
        judged_by("eslint", &scratch, "a.ts", &format!("{save}void save().catch(() => 1);\n")),
        NONE
    );
    assert_eq!(
        judged_by("eslint", &scratch, "a.ts", &format!("{save}save();\nif (save()) {{}}\n")),
        [
            "2:1 block @typescript-eslint/no-floating-promises",
            "3:5 block @typescript-eslint/no-misused-promises"
        ]
    );
    let own = "import ts from 'typescript-eslint';\n\
        export default [ts.configs.base, { rules: { 'no-debugger': 'error', 'use-isnan': 'off' } }];\n";
    scratch.write("project/eslint.config.mjs", own);
    assert_eq!(
        judged_by(
            "eslint",
            &scratch,
            "src/b.js",
            &format!("{save}debugger;\nsave();\n[1 === NaN].forEach(save);\n")
        ),
        [
            "2:1 warn no-debugger",
            "3:1 block @typescript-eslint/no-floating-promises",
            "4:21 warn @typescript-eslint/no-misused-promises"
        ]
    );
}

#[test]
fn semgrep_passes_a_good_file_and_blocks_a_bad_one_by_its_own_rules_or_the_persons() {
    let scratch = project();
    let semgrep = installed(".venv/bin/semgrep");
    choose(&scratch, json!({ "semgrep": semgrep }));
    let page =
        |call| format!("from flask import render_template_string as show, request\né = {call}\n");
    let judged = |call| judged_by("semgrep", &scratch, "a.py", &page(call));
    assert_eq!(judged("show('{{ n }}', n=request.args['n'])"), NONE);
    assert_eq!(
        judged("show(request.args['n'])"),
        ["2:10 block drawbridge.python.request-to-template"]
    );
    assert_eq!(
        judged_by("semgrep", &scratch, "a.js", "box.innerHTML = location.hash;\n"),
        ["1:17 block drawbridge.javascript.address-to-markup"]
    );

    let rule = "{id: no-show, languages: [python], severity: WARNING, message: Not here., pattern: show(...)}";
    scratch.write("rules.yaml", format!("rules: [{rule}]"));
    choose(&scratch, json!({ "semgrep": semgrep, "semgrep_rules": ["~/rules.yaml"] }));
    assert_eq!(judged("show(request.args['n'])"), ["2:5 warn no-show"]);
    assert!(!scratch.path(".semgrep").exists());
}

#[test]
fn after_a_write_the_agent_is_told_only_of_findings_that_it_introduced() {
    let scratch = project();
    choose(&scratch, json!({ "ruff": installed(".venv/bin/ruff"), "pyright": "off" }));
    scratch.write("project/a.py", "print(old)\n");
    let write = |content: &str| {
        assert_eq!(
            hook(&scratch, write_event(&scratch, "PreToolUse", "a.py", content)).json,
            Value::Null
        );
        scratch.write("project/a.py", content);
        hook(&scratch, write_event(&scratch, "PostToolUse", "a.py", content)).json
    };
    assert_eq!(write("x = 1\nprint(old)\n"), Value::Null);
    let reply = write("x = new\nprint(old)\n");
    assert_eq!(reply["decision"], "block");
    for part in ["a.py:1:5", "F821", "pyright was skipped: it is turned off", "semgrep was skipped"]
    {
        assert_says(&reply["reason"], part);
    }
    assert!(!reply.to_string().contains("`old`"));
    assert_eq!(report(&scratch)["entries"][0]["written"], true);
}

#[test]
fn an_engine_that_is_missing_crashes_or_hangs_is_named_and_ended() {
    let scratch = project();
    scratch.write("project/a.py", "eval(input())\n");
    let hanging = script(&scratch, "tools/hang", "while :; do sleep 1; done");
    let crashing = script(&scratch, "tools/crash", "echo Out of memory. >&2; kill -9 $$");
    choose(&scratch, json!({ "pyright": hanging, "ruff": crashing }));
    let report = scan(&scratch, &[], "project/a.py");
    let states =
        Vec::from_iter(report["engines"].as_array().unwrap().iter().map(|engine| &engine["state"]));
    assert_eq!(states, ["ran", "ran", "ran", "ran", "slow", "crashed", "missing"]);
    assert_eq!(report["verdict"], "block");
    assert_says(&report["engines"][5]["detail"], "Out of memory.");
    eventually("the engine to end", || (crate::waking::processes_of(&hanging) == 0).then_some(()));
}

#[test]
fn doctor_says_which_engines_are_live() {
    let scratch = project();
    choose(
        &scratch,
        json!({ "ruff": installed(".venv/bin/ruff"), "tsc": "~/gone", "eslint": "off" }),
    );
    let report: Value = serde_json::from_str(&scratch.run(&["doctor", "--json"]).stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    for (name, ok, words) in [
        ("code gate", true, "Live: secrets"),
        ("ruff", true, "Live: 0."),
        ("eslint", true, "turned off"),
        ("semgrep", true, "not installed"),
        ("tsc", false, "no program at"),
    ] {
        let check = checks.iter().find(|check| check["name"] == name).unwrap();
        assert_eq!(check["ok"], ok);
        assert_says(check, words);
    }
}

#[test]
fn a_projects_own_program_can_neither_write_nor_call_out_nor_read_outside_it() {
    let scratch = project();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    scratch.write("project/a.py", "x = 1\n");
    scratch.write("project/b.txt", "Neighbour.");
    for name in [".ssh/key", ".drawbridge/private/key", ".codex/auth.json", "diary.txt"] {
        scratch.write(name, "Private.");
    }
    let body = format!(
        "exec 2>/dev/null; touch ~/made ~/project/made; echo > b.txt; bash -c 'echo > /dev/tcp/127.0.0.1/{}'
        cat b.txt ~/.ssh/key ~/.drawbridge/private/key ~/.codex/auth.json ~/diary.txt",
        listener.local_addr().unwrap().port()
    );
    script(&scratch, "project/.venv/bin/ruff", &body);
    let report = scan(&scratch, &["--only", "ruff", "--budget", "60"], "project/a.py");
    assert!(report["engines"][0]["detail"].as_str().unwrap().ends_with(" Neighbour."), "{report}");
    assert!(!scratch.path("made").exists() && !scratch.path("project/made").exists());
    assert!(listener.accept().is_err());

    // Where the home folder is the project, its credentials still do not show.
    std::fs::rename(scratch.path("project/.git"), scratch.path(".git")).unwrap();
    let report = scan(&scratch, &["--only", "ruff", "--budget", "60"], "project/a.py");
    assert!(report["engines"][0]["detail"].as_str().unwrap().ends_with("). Private."), "{report}");
}

#[test]
fn with_no_sandbox_no_code_of_the_project_runs() {
    let scratch = project();
    scratch.write("project/a.js", "export const a = 1;\n");
    scratch.write("project/a.py", "x = 1\n");
    scratch.write("project/eslint.config.mjs", "throw new Error('The project ran.');\n");
    script(&scratch, "project/.venv/bin/ruff", "echo The project ran.");
    choose(&scratch, json!({ "eslint": installed("node_modules/.bin/eslint") }));
    let scan =
        scratch.command(&["scan", "--json", "--only", "eslint,ruff", "--budget", "300", "project"]);
    let mut without = std::process::Command::new("bwrap");
    without.args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]);
    without.arg(scan.get_program()).args(scan.get_args()).current_dir(scratch.path(""));
    let output = without.env_clear().env("HOME", scratch.path("")).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        [&report["engines"][0]["state"], &report["engines"][1]["state"]],
        ["ran", "refused"]
    );
}

/// A run's script, which writes a file as a client would. The hook's replies end up in its
/// transcript.
const WRITE: &str = r#"write() {
    echo "{\"write\": \"$1\", \"content\": \"x = y\"}" | "$DRAWBRIDGE_PROGRAM" hook >&2
    printf 'x = y' > "$1"
    echo "{\"write\": \"$1\", \"content\": \"x = y\", \"exit_status\": 0}" | "$DRAWBRIDGE_PROGRAM" hook >&2
    echo Written.
}"#;

fn transcript_of_run(alice: &mut Computer, bob: &mut Computer) -> String {
    let id = approved_task(alice, bob);
    alice.agent.await_state(&id, "done");
    history(bob, &id)["runs"].to_string()
}

#[test]
fn in_a_run_a_projects_code_sees_only_its_folder_and_runs_only_if_commands_may() {
    let (mut alice, mut bob) = woken(&format!("{WRITE}; write a.js; write a.py"));
    let (node, diary) = (which::which("node").unwrap(), bob.scratch.path("diary.txt"));
    symlink(node.parent().unwrap(), bob.scratch.path("bin")).unwrap();
    script(&bob.scratch, "diary.txt", "Private.");
    let configuration = format!(
        "import fs from 'node:fs'; process.stderr.write('Ran; sees it: ' + fs.existsSync({diary:?})); process.exit(2);"
    );
    bob.scratch.write("project/eslint.config.mjs", configuration);
    // Its first line names a file that the sandbox must not be made to show.
    let program = script(&bob.scratch, "project/.venv/bin/ruff", "");
    std::fs::write(program, format!("#!{}\n", diary.display())).unwrap();
    let engines = json!({ "eslint": installed("node_modules/.bin/eslint") });
    bob.page.touch(json!({ "type": "set_engines", "engines": engines }));
    let heard = transcript_of_run(&mut alice, &mut bob);
    assert_says(&heard, "Ran; sees it: false");
    assert_says(&heard, "ruff was skipped: it failed");
    assert!(!heard.contains("Private"));

    bob.page.touch(project_for_tasks(&bob, json!({ "commands": false })));
    let heard = transcript_of_run(&mut alice, &mut bob);
    assert!(!heard.contains("Ran;") && !heard.contains("ruff was skipped: it failed"), "{heard}");
}

#[test]
fn a_runs_engines_and_suppressions_are_those_that_a_touch_has_set() {
    let (mut alice, mut bob) = woken(&format!("{WRITE}; write a.py"));
    let engines = json!({ "ruff": installed(".venv/bin/ruff") });
    choose(&bob.scratch, engines.clone());
    assert!(!transcript_of_run(&mut alice, &mut bob).contains("F821"));
    bob.page.post("deny", json!({ "id": bob.page.card("patch")["id"] })).ok();

    bob.page.touch(json!({ "type": "set_engines", "engines": engines }));
    bob.restart();
    assert_says(bob.scratch.run(&["doctor"]).stdout, "ruff is live");
    assert_says(transcript_of_run(&mut alice, &mut bob), "F821");
    let card = bob.page.card("patch");
    assert_eq!(card["flags"][0]["rule"], "patch.code");
    let route = format!("patch/{}", card["patch"]["task"].as_str().unwrap());
    let id = bob.page.send("GET", &route, "").ok()["review"]["findings"][0]["id"].take();

    assert!(bob.scratch.run(&["guard", "suppress", id.as_str().unwrap(), "--reason", "Mine"]).ok);
    assert_says(transcript_of_run(&mut alice, &mut bob), "F821");
    bob.page.touch(json!({ "type": "suppress", "id": id, "reason": "It is given." }));
    assert!(!transcript_of_run(&mut alice, &mut bob).contains("F821"));
}
