//! Tests the guard on a scratch project. No command that it judges is ever run.

mod code;
mod copies;
mod denials;
mod edits;
mod exceptions;
mod network_paths;
mod powershell;
mod proofs;
mod records;
mod scope;
mod scripts;
mod secrets;
mod state;
mod teamwork;
#[cfg(windows)]
mod windows;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use drawbridge_model::Timestamp;

use super::*;

struct Project {
    judge: Judge,
    proofs: Arc<Mutex<Vec<Proof>>>,
    _scratch: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(scratch.path()).unwrap().join("me");
        let proofs = Arc::<Mutex<Vec<Proof>>>::default();
        let stored = proofs.clone();
        let judge = Judge {
            data_folder: home.join(".drawbridge"),
            home,
            scope: None,
            proofs: Arc::new(move || stored.lock().unwrap().clone()),
            exceptions: Arc::new(Vec::new),
            environment: Arc::default(),
        };
        let project = Self { judge, proofs, _scratch: scratch };
        project.write("reports/q3.csv", "1\n");
        project
    }

    /// A project that is a task's copy, for a run that may also read `~/shared`.
    fn woken(change: impl FnOnce(&mut Scope)) -> Self {
        let mut project = Self::new();
        let mut scope = Scope {
            work_folder: project.path(""),
            project: Some(project.path("../original")),
            writes: true,
            readable: vec![project.path("../shared")],
            hidden: vec![project.judge.data_folder.clone()],
            commands: true,
            ..Scope::default()
        };
        change(&mut scope);
        project.judge.scope = Some(scope.into());
        project
    }

    fn path(&self, relative: &str) -> PathBuf {
        drawbridge_platform::resolve(&self.judge.home.join("project").join(relative))
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    fn call(&self, action: ToolAction) -> ToolCall {
        ToolCall::new("Tool", action, self.path(""))
    }

    fn judge(&self, action: ToolAction) -> Judgement {
        self.judge.judge(&self.call(action))
    }

    /// Such as "hold db.write", or "allow".
    fn decision(&self, action: ToolAction) -> String {
        match self.judge(action).findings.first() {
            Some(finding) if finding.verdict > Verdict::Allow => {
                format!("{} {}", finding.verdict, finding.rule)
            }
            _ => "allow".to_owned(),
        }
    }

    fn command(&self, command: &str) -> String {
        self.decision(ToolAction::Command(command.to_owned()))
    }

    /// Checks that each command gets this decision.
    #[track_caller]
    fn assert_all(&self, expected: &str, commands: &[&str]) {
        let wrong = commands.iter().filter(|command| self.command(command) != expected);
        let wrong = Vec::from_iter(wrong.map(|command| (command, self.reason(command))));
        assert!(wrong.is_empty(), "not {expected}: {wrong:#?}");
    }

    fn reason(&self, command: &str) -> String {
        let findings = self.judge(ToolAction::Command(command.to_owned())).findings;
        findings.first().map(|finding| finding.reason.clone()).unwrap_or_default()
    }

    /// Really runs git, to prepare the project.
    fn git(&self, commands: &str) {
        for arguments in commands.split("; ") {
            let mut git = std::process::Command::new("git");
            git.current_dir(self.path("")).env("GIT_CONFIG_GLOBAL", self.path("../none"));
            git.env("GIT_TEMPLATE_DIR", "").args(["-c", "maintenance.auto=false"]);
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.org"]);
            let output = git.args(arguments.split(' ')).output().unwrap();
            assert!(output.status.success(), "{arguments}: {output:?}");
        }
    }

    /// A repository in which everything is committed, and on `origin/main` too.
    fn committed() -> Self {
        let project = Self::new();
        for name in ["src/a.js", "src/deep/b.js", "docs/c.md"] {
            project.write(name, "one\n");
        }
        project.write(".gitignore", ".env\nnode_modules\n/typings\n");
        project
            .git("init -q -b main; add .; commit -qm One; update-ref refs/remotes/origin/main @");
        project
    }

    fn claim(&self, claim: ProofClaim) {
        self.proofs.lock().unwrap().push(Proof { at: Timestamp::now(), claim });
    }

    /// Records proofs as the hook does after a command.
    fn saw(&self, command: &str, succeeded: bool) {
        let call = self.call(ToolAction::Command(command.to_owned()));
        self.judge.claims(&call, succeeded).into_iter().for_each(|claim| self.claim(claim));
    }
}

/// A made-up token, which is joined here so that this file does not contain it.
fn token() -> String {
    ["glpat-", "x7Kq2Vn9RtYw4LmZ8bHc"].concat()
}

fn writing(path: &str, content: &str) -> ToolAction {
    ToolAction::Edit(EditTool::Write, vec![Edit::new(path, Change::Write(content.to_owned()))])
}

fn reading(path: &str) -> ToolAction {
    ToolAction::Read(vec![path.to_owned()])
}

#[test]
fn a_crash_or_a_time_out_gives_no_verdict() {
    let (never, stuck) = std::sync::mpsc::channel::<()>();
    let brief = std::time::Duration::from_millis(1);
    assert_eq!(
        judge::run_with_deadline(brief, move || stuck.recv()).err(),
        Some("it ran out of time")
    );
    drop(never);

    let mut project = Project::new();
    project.judge.proofs = Arc::new(|| panic!("a fault"));
    assert_eq!(project.command("git reset --hard"), "hold guard.failed");
}

#[test]
fn what_follows_a_cd_that_would_fail_is_judged_where_it_would_run() {
    let project = Project::new();
    project.write("dist/a.js", "");
    for command in ["cd build; rm -rf *", "cd build && ls\nrm -rf ./*", "(cd build; rm -rf *)"] {
        assert_eq!(project.command(command), "hold filesystem.bulk_delete", "{command}");
    }
    for command in [
        "cd dist; rm -rf *",
        "cd build && rm -rf *",
        "cd build || exit; rm -rf *",
        "set -e; cd build; rm -rf *",
        "mkdir -p build; cd build; rm -rf *",
        "if [ -d build ]; then cd build; rm -rf *; fi",
    ] {
        assert_eq!(project.command(command), "allow", "{command}");
    }
}

#[test]
fn a_servers_tool_is_judged_by_its_command_sql_and_paths() {
    let project = Project::new();
    for (name, arguments, expected) in [
        ("shell__run", r#"{"command": "rm -rf ~"}"#, "deny filesystem.wipe"),
        ("postgres__query", r#"{"query": "DELETE FROM users"}"#, "hold db.write"),
        ("postgres__query", r#"{"query": "SELECT 1"}"#, "allow"),
        ("docs__search", r#"{"query": "delete from a list"}"#, "allow"),
        ("fs__read_file", r#"{"path": "~/.ssh/id_ed25519"}"#, "hold credentials.read"),
        ("fs__write_file", r#"{"path": ".claude/settings.json"}"#, "hold guard.change"),
    ] {
        let name = name.to_owned();
        let arguments = serde_json::from_str(arguments).unwrap();
        assert_eq!(project.decision(ToolAction::Mcp { name, arguments }), expected);
    }
}
