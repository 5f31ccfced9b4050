//! The code gate's built-in engines, through the hook, `scan` and `guard suppress`.

use super::*;
use crate::screens::token;

const EVAL: &str = "answer = eval(input())\n";

pub fn write_event(scratch: &Scratch, event: &str, name: &str, content: &str) -> Value {
    json!({
        "hook_event_name": event, "session_id": "one", "tool_use_id": "call", "tool_name": "Write",
        "cwd": scratch.path("project"), "tool_input": { "file_path": name, "content": content },
    })
}

fn refusal_of(scratch: &Scratch, name: &str, content: &str) -> Value {
    let mut reply = hook(scratch, write_event(scratch, "PreToolUse", name, content));
    reply.json["hookSpecificOutput"]["permissionDecisionReason"].take()
}

fn scan(scratch: &Scratch, arguments: &[&str]) -> (i32, Value) {
    let output = scratch.command(&[&["scan"], arguments].concat()).output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn a_block_says_where_what_and_how_and_is_recorded_without_the_secret() {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    let refusal = refusal_of(&scratch, "app/keys.py", &format!("import os\nKEY = '{}'\n", token()));
    for part in ["app/keys.py:2:8", "secret.github", "CWE-798", "environment variable", "try again"]
    {
        assert_says(&refusal, part);
    }
    assert_eq!(
        refusal_of(&scratch, "app/keys.py", "import os\nKEY = os.environ['K']\n"),
        Value::Null
    );
    let entry = &report(&scratch)["entries"][0];
    assert_eq!(
        (&entry["verdict"], &entry["code"]["findings"][0]["line"]),
        (&json!("deny"), &json!(2))
    );
    assert_says(scratch.run(&["guard", "report"]).stdout, "app/keys.py:2");
    let kept = tree(scratch.path(".drawbridge"));
    assert!(!format!("{refusal}").contains(&token()));
    assert!(kept.values().flatten().all(|file| !String::from_utf8_lossy(file).contains(&token())));
}

#[test]
fn thousands_of_comment_lines_hide_no_fault() {
    let content = ["x = 1\n", &"# a comment\n".repeat(20_000), EVAL].concat();
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    assert_says(refusal_of(&scratch, "a.py", &content), "code.eval");
}

#[test]
fn the_person_suppresses_a_finding_for_the_hook_and_for_scan_and_an_agent_cannot() {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    scratch.write("project/a.py", EVAL);
    let id = scan(&scratch, &["--json", "project"]).1["findings"][0]["id"].take();
    let id = id.as_str().unwrap();
    std::fs::remove_file(scratch.path("project/a.py")).unwrap();
    assert_says(refusal_of(&scratch, "a.py", EVAL), id);
    for command in [
        &format!("drawbridge guard suppress {id} --reason x"),
        "echo {} > ~/.drawbridge/guard/suppressed.json",
        "echo [] > ~/.drawbridge/guard/cache/00",
    ] {
        assert_eq!(decision(&scratch, command), "hold");
    }
    assert!(!scratch.run(&["guard", "suppress", id]).ok);
    assert_says(scratch.run(&["guard", "suppress", id, "--reason", " "]).stderr, "Give a reason");
    let as_pasted = format!(" {}]", id.to_uppercase());
    assert!(scratch.run(&["guard", "suppress", &as_pasted, "--reason", "A calculator"]).ok);
    assert_says(scratch.run(&["guard", "suppress", "--list"]).stdout, "A calculator");
    assert_eq!(refusal_of(&scratch, "a.py", EVAL), Value::Null);
    scratch.write("project/a.py", EVAL);
    assert_eq!(scan(&scratch, &["--json", "project/a.py"]).1["suppressed"], 1);

    assert!(scratch.run(&["guard", "suppress", id, "--undo"]).ok);
    assert_eq!(scan(&scratch, &["--json", "project/a.py"]).0, 2);
    scratch.write(".drawbridge/guard/suppressed.json", "{");
    assert_says(scratch.run(&["scan", "project"]).stderr, "suppressed.json is not valid");
    assert_eq!(hook(&scratch, write_event(&scratch, "PreToolUse", "b.py", "")).status, Some(2));
}

#[test]
fn scan_gives_the_same_findings_as_text_json_and_sarif() {
    let scratch = Scratch::new();
    scratch.write("app/é #1.py", format!("\u{feff}import os\r\n{EVAL}"));
    scratch.write("app/half.tsx", "export const A = () => {\n  return <p>Hello</p>;\n");
    scratch.write("app/sound.rs", "fn main() {}\n");
    scratch.write("app/blob.js", b"\0\0\x01");
    scratch.write("app/logo.png", b"\0\0\x01");
    scratch.write("app/large.py", "x = 1\n".repeat(400_000));
    scratch.write("app/node_modules/a/node_modules/b.py", EVAL);
    scratch.write("app/.git/HEAD", "");
    scratch.write("app/.gitignore", "built/\n");
    scratch.write("app/built/b.py", EVAL);

    let (code, report) = scan(&scratch, &["--json", "app"]);
    assert_eq!((code, &report["verdict"], &report["files"]), (2, &json!("block"), &json!(10)));
    let [half, eval] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&half["file"], &half["engine"]], ["app/half.tsx", "syntax"]);
    assert_eq!([&eval["cwe"], &eval["evidence"]], ["CWE-95", EVAL.trim()]);
    assert_eq!([&eval["line"], &eval["column"]], [2, 10]);
    let notes = report["notes"].as_array().unwrap();
    assert_eq!(notes.len(), 3);
    for (note, word) in notes.iter().zip(["only the secret scan: 2.", "binary", "over 2 MiB"]) {
        assert_says(note, word);
    }

    let (code, sarif) = scan(&scratch, &["--sarif", "app"]);
    let result = &sarif["runs"][0]["results"][1];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!((code, &result["level"], &result["ruleId"]), (2, &json!("error"), &eval["rule_id"]));
    assert_eq!(place["artifactLocation"]["uri"], "app/%C3%A9%20%231.py");
    assert_eq!(place["region"]["startColumn"], 10);
    let text = scratch.run(&["scan", "app"]).stdout;
    assert_says(&text, "app/é #1.py:2: ");
    assert_says(&text, eval["remediation"].as_str().unwrap());

    assert_eq!(scan(&scratch, &["--json", "--only", "secrets", "app"]).0, 0);
    for named in ["app/node_modules/a/node_modules", "app/built", "app/built/b.py"] {
        assert_eq!(scan(&scratch, &["--json", named]).0, 2, "{named}");
    }
    let (code, report) = scan(&scratch, &["--json", "app/sound.rs", "app/logo.png"]);
    assert_eq!((code, &report["notes"][0]["file"]), (0, &json!("app/logo.png")));
}

#[test]
fn scan_refuses_credentials_outside_the_project_also_through_a_link() {
    let scratch = Scratch::new();
    scratch.write(".config/gcloud/tool.py", format!("private = 1; {EVAL}"));
    scratch.write(".ssh/tool.py", format!("private = 1; {EVAL}"));
    scratch.write("app/a.py", "x = 1\n");
    std::os::unix::fs::symlink("../.config/gcloud/tool.py", scratch.path("app/b.py")).unwrap();
    for path in ["app", "app/b.py", ".config", ".ssh", ".ssh/tool.py", "."] {
        let (code, report) = scan(&scratch, &["--json", path]);
        assert_says(&report["unread"], "credentials are kept there");
        assert!(code != 0 && !report.to_string().contains("private = 1"), "{path}: {report}");
    }
}

const VIEW: &str =
    "from flask import request\nimport db\ndef index():\n    return db.find(request.args['q'])\n";
const QUERY: &str = "def find(name):\n    return run('SELECT * FROM t ORDER BY ' + name)\n\
    def run(sql):\n    return cursor.execute(sql)\n";

#[test]
fn a_flow_across_files_is_shown_by_the_hook_and_by_scan() {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    scratch.write("project/app.py", VIEW);
    let refusal = refusal_of(&scratch, "db.py", QUERY);
    for part in ["db.py:4:5: block", "taint.sql", "Flow 1: app.py:4: return", "Called at: db.py:2"]
    {
        assert_says(&refusal, part);
    }
    scratch.write("project/db.py", QUERY);
    for path in ["project", "project/app.py", "project/db.py"] {
        let (code, report) = scan(&scratch, &["--json", "--only", "taint", path]);
        let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!((code, &finding["flow"][2]["function"]), (2, &json!("run")));
    }
    let sarif = scan(&scratch, &["--sarif", "project"]).1;
    assert_says(&sarif["runs"][0]["results"][0]["codeFlows"], "cursor.execute(sql)");
    assert_eq!(scan(&scratch, &["--json", "--only", "rules", "project"]).0, 0);
}

#[test]
fn what_a_command_wrote_is_judged_after_it() {
    let scratch = Scratch::new();
    scratch.write("project/old.py", format!("{EVAL}x = 1\n"));
    scratch.write("project/.gitignore", "out/\n");
    scratch.write("project/fault.txt", EVAL);
    scratch.write(
        "project/make.sh",
        "mkdir out; cp fault.txt out/a.py; cp fault.txt made.py; echo >> old.py",
    );
    let run = |command: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", command]).current_dir(scratch.path("project"));
        assert!(shell.env("HOME", scratch.path("")).status().unwrap().success());
    };
    run("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a");
    for (command, expected) in [
        ("sed -i.bak 's/x = 1/x = 2/' old.py", None),
        ("sh make.sh", Some("made.py:1")),
        ("cp fault.txt copy.py", Some("copy.py:1")),
        ("sed -i.bak 's/x = 2/exec(input())/' old.py", Some("old.py:2")),
    ] {
        let event = |name: &str| {
            json!({
                "hook_event_name": name, "session_id": "one", "tool_use_id": "call", "tool_name": "Bash",
                "cwd": scratch.path("project"), "tool_input": { "command": command },
            })
        };
        hook(&scratch, event("PreToolUse"));
        run(command);
        // The hook needs git, to read the last commit.
        let mut after = scratch.command(&["hook"]);
        let mut after =
            after.env("PATH", which::which("git").unwrap().parent().unwrap()).spawn().unwrap();
        after.stdin.take().unwrap().write_all(event("PostToolUse").to_string().as_bytes()).unwrap();
        let told = end_hook(after).json.to_string();
        assert_eq!(
            told.matches(": block: ").count().min(1),
            usize::from(expected.is_some()),
            "{told}"
        );
        assert!(told.contains(expected.unwrap_or_default()), "{told}");
        assert!(!told.contains("old.py:1") && !told.contains("out/a.py"), "{told}");
    }
}
