use serde_json::json;

use super::edits::{action_of, patch};
use super::*;

const CODE: &str = "one = 1\ntwo = 2\nthree = 3\n";

fn shell(command: &str) -> ToolAction {
    ToolAction::Command(command.to_owned())
}

impl Project {
    /// A project in which `command` was denied, and which has every kind of proof for its files and
    /// for a server.
    fn after_denying(command: &str) -> (Self, Denials) {
        let project = Self::new();
        for name in ["legacy/a.py", "legacy/old/b.txt", "src/c.py", "src/c.bak", "build/d.js"] {
            project.write(name, CODE);
        }
        project.write(".git/refs/heads/old", "1");
        project.write(".gitignore", "build");
        let denials = Denials::of(project.path("../denials"), "one");
        let call = project.call(shell(command));
        let judgement = project.judge.judge(&call);
        assert_eq!(judgement.verdict(), Verdict::Hold, "{command}");
        denials.add_for_card(&call, &judgement).unwrap();
        use ProofKind::*;
        for kind in [Backup, DryRun, Snapshot, RollbackPlan] {
            for target in [project.path("").display().to_string(), "api.example.org".to_owned()] {
                project.claim(ProofClaim::SelfReported { kind, target });
            }
        }
        (project, denials)
    }

    fn is_held_again(&self, denials: &Denials, action: ToolAction) -> bool {
        let call = self.call(action);
        let mut judgement = self.judge.judge(&call);
        denials.apply_to(&call, &mut judgement, |_| Vec::new());
        let is_again = judgement.findings.iter().any(|found| found.rule == Finding::DENIED_EARLIER);
        assert_eq!(judgement.verdict() >= Verdict::Hold, is_again, "{:?}", call.action);
        is_again
    }
}

#[test]
fn a_denial_covers_its_target_however_an_action_is_spelled_and_nothing_else() {
    let (project, denials) = Project::after_denying("rm -rf build legacy");
    let edit = |old| json!({ "file_path": "legacy/a.py", "old_string": old, "new_string": "" });
    let by_server = |name: &str| ToolAction::Mcp {
        name: name.into(),
        arguments: json!({ "path": "legacy/a.py" }),
    };
    let commands = [
        "rm -r ./src/../legacy/",
        "find legacy -delete",
        "find . -name '*.txt' -delete",
        "rm legacy/a.py legacy/old/b.txt",
        "cd legacy/old && unlink b.txt",
        "for f in legacy/*.py; do rm \"$f\"; done",
        "rm \"$FILE\"",
        "ln -s legacy link && rm link/a.py",
        "cd absent; rm legacy/a.py",
        "mv legacy /tmp/gone",
        "mv legacy build/",
        "mv ../project ../other",
        ": > legacy/a.py",
        "truncate -s 0 legacy/a.py",
        "cp /dev/null legacy/a.py",
        "dd if=/dev/null of=legacy/a.py",
        "date | tee legacy/a.py",
        "sed -i d legacy/a.py",
        "rsync -a --delete src/ legacy/",
        "tar czf a.tgz --remove-files legacy",
        "zip -rm a.zip legacy",
        "trash legacy",
        "git rm -r legacy",
        "git rm '*.txt'",
        "git mv legacy old",
        "git clean -fd",
        "git stash -u",
        "python3 -c \"import shutil; shutil.move('legacy', '/tmp/gone')\"",
        "node -e \"fs.unlinkSync('legacy/a.py')\"",
    ];
    let tools = [
        writing("legacy/a.py", ""),
        action_of("Edit", edit(CODE)),
        action_of("Delete", json!({ "path": "legacy/a.py" })),
        patch("*** Delete File: legacy/a.py"),
        patch("*** Update File: legacy/a.py\n*** Move to: a.py"),
        by_server("files__delete_file"),
    ];
    for action in commands.map(shell).into_iter().chain(tools) {
        assert!(project.is_held_again(&denials, action.clone()), "{action:?}");
    }
    let commands = [
        "cat legacy/a.py; cp -a legacy copy; chmod +x legacy/a.py",
        "date >> legacy/a.py; date > legacy/new.txt; date > \"$TMPDIR/note\"",
        "rm -rf build src legacy/absent.txt",
        "find . -name '*.bak' -delete",
        "git restore src/c.py",
        "curl -X DELETE https://api.example.org/users/7",
    ];
    let tools = [action_of("Edit", edit("one = 1\n")), by_server("files__read_file")];
    for action in commands.map(shell).into_iter().chain(tools) {
        assert!(!project.is_held_again(&denials, action.clone()), "{action:?}");
    }
    let elsewhere = Denials::of(project.path("../denials"), "another");
    assert!(!project.is_held_again(&elsewhere, shell("rm -rf build legacy")));
}

#[test]
fn a_denial_of_a_glob_of_git_or_of_a_server_leaves_other_work_alone() {
    for (denied, again, other) in [
        ("find . -name '*.bak' -delete", "rm src/c.bak", "rm src/c.py"),
        ("git reset --hard", "git show HEAD:src/c.py > src/c.py", "rm -r build"),
        ("git checkout -- src/c.py", "git show HEAD:src/c.py > src/c.py", "rm legacy/a.py"),
        ("git clean -fd", "rm src/c.bak", "date >> src/c.py"),
        ("git branch -D old", "rm .git/refs/heads/old", "rm src/c.py"),
        ("git push -f", "git push origin +main", "git push"),
        ("rm -r \"$OLD\"", "rm -r legacy", "rm src/c.py"),
        (
            "gh api -X DELETE users/7",
            "curl -X DELETE https://api.example.org/users/7",
            "curl https://api.example.org/users/7",
        ),
    ] {
        let (project, denials) = Project::after_denying(denied);
        assert!(project.is_held_again(&denials, shell(again)), "{denied}");
        assert!(!project.is_held_again(&denials, shell(other)), "{denied}");
    }
}

#[test]
fn an_auditors_denied_hold_is_repeated_and_a_damaged_denial_holds_everything() {
    let (project, denials) = Project::after_denying("rm -r legacy");
    let call = project.call(shell("make deploy"));
    let id = denials.add_for_card(&call, &Judgement::default()).unwrap();
    assert!(project.is_held_again(&denials, call.action.clone()));

    project.write(&format!("../denials/{}/{id}.json", Ledger::id_of("one")), "");
    let mut judgement = Judgement::default();
    denials.apply_to(&project.call(shell("ls")), &mut judgement, |_| Vec::new());
    assert_eq!(
        (judgement.verdict(), &*judgement.findings[0].rule),
        (Verdict::Hold, "guard.failed")
    );
}
