use drawbridge_gate as gate;
use drawbridge_gate::{EngineName, Gate, ResultCache};
use serde_json::json;

use super::edits::{action_of, patch};
use super::*;

const FILE: &str = "def a():\n    return 1\n\n\ndef b():\n    return 1\n";

impl Project {
    fn code_guard(&self) -> CodeGuard {
        let judge = self.judge.clone();
        let gate = Gate::built_in(None, &[]);
        CodeGuard { judge, gate, pending: ResultCache::in_memory(), cipher: None }
    }

    fn before(&self, code: &CodeGuard, action: &ToolAction) -> Judgement {
        let mut judgement = self.judge(action.clone());
        code.before("", &self.call(action.clone()), &mut judgement);
        judgement
    }
}

/// The blocking findings, each in the form `a.py:2 rules`.
fn blocking(judgement: &Judgement) -> String {
    let findings = judgement.code.iter().flat_map(|review| &review.findings);
    let findings = findings.filter(|finding| finding.verdict == gate::GateVerdict::Block);
    Vec::from_iter(
        findings.map(|finding| format!("{}:{} {}", finding.file, finding.line, finding.engine)),
    )
    .join(", ")
}

fn edit(path: &str, old: &str, new: &str) -> ToolAction {
    action_of("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

#[test]
fn each_tool_is_judged_by_the_file_that_it_would_leave() {
    let project = Project::new();
    project.write("a.py", format!("\u{feff}{}", FILE.replace('\n', "\r\n")));
    project.write("old.py", "eval(input())\n");
    project.write("notes.txt", "eval(input())\n");
    let step = |old, new| json!({ "old_string": old, "new_string": new });
    let several = |steps| action_of("MultiEdit", json!({ "file_path": "a.py", "edits": steps }));
    let by_server = |name: &str| ToolAction::Mcp {
        name: name.to_owned(),
        arguments: json!({ "path": "b.py", "content": "eval(input())" }),
    };
    let shell = |command: &str| ToolAction::Command(command.to_owned());
    let hunk = "-    return 1\n+    return eval(input())";
    for (action, expected) in [
        (writing("b.py", "x = [1,\n"), "b.py:1 syntax"),
        (writing("b.txt", "x = [1,\n"), ""),
        (edit("a.py", "b():\n    return 1", "b():\n    return eval(input())"), "a.py:6 rules"),
        (edit("a.py", "a():\n    return 1", "a():\n    return (1"), "a.py:2 syntax"),
        (edit("b.py", "", "x = [1,\n"), "b.py:1 syntax"),
        (edit("old.py", "eval", "x = 1\neval"), ""),
        // These do not match the file, but the client may still apply them, so the resulting syntax
        // is unknown.
        (edit("a.py", "return  “1”", "else:"), ""),
        (edit("a.py", "return  “1”", "eval(input())"), "a.py:7 rules"),
        (several(json!([step("a():", "a(x"), step("a(x", "a(x):")])), ""),
        (patch(&format!("*** Update File: a.py\n@@\n{hunk}")), "a.py:2 rules"),
        (patch(&format!("*** Update File: a.py\n@@ def b():\n{hunk}")), "a.py:6 rules"),
        (patch(&format!("*** Update File: a.py\n@@\n{hunk}\n*** End of File")), "a.py:6 rules"),
        (
            patch(&format!("*** Update File: a.py\n@@\n def a():  \n     return 1\n\n@@\n{hunk}")),
            "a.py:6 rules",
        ),
        (patch("*** Add File: c.py\n+x = 1\n*** Add File: d.py\n+x = ("), "d.py:1 syntax"),
        (patch("*** Update File: old.py\n*** Move to: new.py"), ""),
        (patch("*** Update File: notes.txt\n*** Move to: new.py"), "new.py:1 rules"),
        (shell("cat > b.py <<'END'\neval(input())\nEND"), "b.py:1 rules"),
        (shell("echo 'x = [' >> a.py"), ""),
        (shell("echo 'x = [' > b.py; python3 rows.py >> b.py"), ""),
        (shell("cat > b.py <<END\nhost = '$HOSTNAME'\neval(input())\nEND"), "b.py:2 rules"),
        (
            shell(
                "apply_patch <<'END'\n*** Begin Patch\n*** Update File: a.py\n@@\n-def b():\n+def b(:\n*** End Patch\nEND\n\n",
            ),
            "a.py:5 syntax",
        ),
        (by_server("files__write_file"), "b.py:1 rules"),
        (by_server("drawbridge-guard__validate_edit"), ""),
    ] {
        let judgement = project.before(&project.code_guard(), &action);
        assert_eq!(blocking(&judgement), expected, "{action:?}");
        assert_eq!(judgement.verdict() == Verdict::Deny, !expected.is_empty(), "{action:?}");
    }
}

#[test]
fn a_write_is_held_if_a_built_in_engine_crashes_or_runs_out_of_time() {
    use EngineName::{Ruff, Rules, Secrets, Syntax, Taint};
    for failure in [gate::EngineFailure::slow(), gate::EngineFailure::crashed("It panicked.")] {
        for engine in [Secrets, Syntax, Rules, Taint, Ruff] {
            let mut review = gate::Review::default();
            let mut judgement = Judgement::default();
            review.add_engine(gate::EngineReport::of(engine, Some(&failure)));
            assert_eq!(review.verdict == gate::GateVerdict::Allow, engine == Ruff);
            judgement.add_review(review, Verdict::Deny);
            let expected = if engine == Ruff { Verdict::Warn } else { Verdict::Hold };
            assert_eq!(judgement.verdict(), expected, "{engine}");
        }
    }
}

#[test]
fn after_a_write_the_file_is_judged_again_if_it_came_out_otherwise() {
    let project = Project::new();
    let old = format!("{FILE}exec(input())\n");
    let code = project.code_guard();
    let action = edit("a.py", "return  “1”", "return (1");
    let after = || code.after("", &project.call(action.clone()), Vec::new);
    project.write("a.py", &old);
    assert_eq!(project.before(&code, &action).verdict(), Verdict::Allow);
    project.write("a.py", old.replacen("return 1", "return (1", 1));
    let judgement = after().unwrap();
    assert_eq!(
        (blocking(&judgement), judgement.verdict()),
        ("a.py:2 syntax".to_owned(), Verdict::Warn)
    );
}

#[cfg(unix)]
#[test]
fn credential_and_system_folders_outside_the_project_are_not_read() {
    let project = Project::new();
    let is_refused = |path: &str, cwd: &str| {
        project.judge.off_limits(&project.path(path), &project.path(cwd)).is_some()
    };
    for path in [
        "../.ssh/a.py",
        "../.aws/credentials",
        "../.drawbridge/private/a",
        "/etc/a/b.py",
        "/proc/1",
    ] {
        for cwd in ["", "..", "/", "../.ssh", "/etc", "/etc/a"] {
            assert!(is_refused(path, cwd), "{path} from {cwd}");
        }
    }
    for path in ["fixtures/.netrc", "etc/a.py", "/usr/lib/a.py", "../other/a.py"] {
        assert!(!is_refused(path, ""), "{path}");
    }

    project.write("../.aws/tool.py", "private = 1; x = 2\n");
    let code = project.code_guard();
    let action = edit("~/.aws/tool.py", "x = 2", "eval(input())");
    assert!(!format!("{:?}", project.before(&code, &action).code).contains("private"));
    project.write("../.aws/tool.py", "private = 1; eval(input())\n");
    assert!(code.after("", &project.call(action), Vec::new).is_none());
}

#[cfg(unix)]
#[test]
fn after_a_runs_write_no_link_leads_the_gate_out_of_its_folder() {
    let project = Project::woken(|_| {});
    let code = project.code_guard();
    let action = writing("a.py", "x = 1\n");
    project.before(&code, &action);
    project.write("../outside.py", "eval(input())\n");
    std::os::unix::fs::symlink(project.path("../outside.py"), project.path("a.py")).unwrap();
    assert!(code.after("", &project.call(action), Vec::new).is_none());
}

#[test]
fn a_token_is_held_in_a_test_and_denied_anywhere_else() {
    let project = Project::new();
    let code = format!("KEY = '{}'\n", token());
    for (path, more, expected) in [
        ("tests/login.py", "", Verdict::Hold),
        ("src/login_test.py", "", Verdict::Hold),
        ("src/latest.py", "", Verdict::Deny),
        ("tests/login.py", "x = [", Verdict::Deny),
    ] {
        let judgement =
            project.before(&project.code_guard(), &writing(path, &(code.clone() + more)));
        assert_eq!(judgement.verdict(), expected, "{path} {more}");
    }
}
