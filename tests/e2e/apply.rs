//! A task's patch, from a woken shell script to the asker's clone and the owner's branch.

use serde_json::{Value, json};

use crate::support::*;
use crate::waking::{approved_task, project_for_tasks, woken};

#[test]
fn a_patch_is_applied_in_the_askers_clone_once_that_has_its_base() {
    let (mut alice, mut bob) = woken("git log --format=%s > docs/log.txt; echo Done.");
    bob.scratch.write("project/docs/log.txt", "");
    ["add .", "commit --quiet -m First"].iter().for_each(|step| _ = bob.git("project", step));
    alice.git("", &format!("clone --quiet {} clone", bob.scratch.path("project").display()));
    bob.git("project", "commit --quiet --allow-empty -m Second");
    let base = bob.git("project", "rev-parse HEAD");
    let id = approved_task(&mut alice, &mut bob);
    alice.agent.await_state(&id, "done");

    let apply = |options: &[&str]| {
        let mut command = alice.scratch.command(&["apply", id.as_str().unwrap()]);
        command.args(options).current_dir(alice.scratch.path("clone/docs")).output().unwrap()
    };
    let as_json = || serde_json::from_slice::<Value>(&apply(&["--json"]).stdout).unwrap();
    eventually("the patch", || (as_json()["status"] == "missing_base").then_some(()));
    let refused = apply(&[]);
    assert!(!refused.status.success());
    assert_says(String::from_utf8_lossy(&refused.stderr), &format!("Fetch {}", base.trim()));

    alice.git("clone", "fetch --quiet");
    let applied = apply(&[]);
    assert!(applied.status.success());
    assert_says(String::from_utf8_lossy(&applied.stdout), "  modified: docs/log.txt\n");
    assert_eq!(alice.scratch.read("clone/docs/log.txt"), "Second\nFirst\n");
    assert_eq!(as_json()["status"], "already_applied");

    let card = bob.page.card("patch");
    let mut approval = Page::approval_of(&card);
    approval["type"] = "approve_with_choices".into();
    approval["choices"] = json!({ "branch": "fix" });
    bob.page.touch(approval);
    eventually("the branch", || bob.git("project", "branch").contains("fix").then_some(()));
    assert_eq!(bob.git("project", "show fix:docs/log.txt"), "Second\nFirst\n");
    assert_eq!(bob.git("project", "status --short"), "");
}

#[test]
fn the_asker_hears_what_a_patch_lacks_and_that_its_task_failed() {
    let (mut alice, mut bob) = woken("mkfifo pipe; echo Done.");
    bob.scratch.write("project/.gitignore", "lib\n__pycache__\n");
    alice.scratch.write("copy/a.txt", "old\n");
    let apply = |alice: &Computer, id: &Value| {
        let mut command = alice.scratch.command(&["apply", id.as_str().unwrap(), "--json"]);
        let output = command.current_dir(alice.scratch.path("copy")).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let id = approved_task(&mut alice, &mut bob);
    let no_patch = "1 file, which could not be put in a patch";
    assert_says(&alice.agent.await_state(&id, "done")["message"], no_patch);
    assert_says(&apply(&alice, &id)["message"], no_patch);

    let script = "echo new > a.txt; mkfifo pipe; mkdir lib __pycache__\n\
        touch lib/a lib/b __pycache__/a.pyc; exit 1";
    bob.scratch.write("agent/run.sh", script);
    let id = approved_task(&mut alice, &mut bob);
    let result = alice.agent.await_state(&id, "failed");
    let applied = apply(&alice, &id);
    assert_eq!(
        [&applied["status"], &applied["task_status"], &applied["patch"]["changes_left_out"]],
        [&json!("applied"), &json!("failed"), &json!(3)]
    );
    for message in [&result["message"], &applied["message"]] {
        assert_says(message, "The task FAILED");
        assert_says(message, "INCOMPLETE: it lacks 3 files");
    }
}

#[test]
fn a_build_in_the_original_does_not_pass_for_a_build_of_the_tasks_code() {
    let (mut alice, mut bob) = woken("echo broken > a.txt; echo Done.");
    // As Cargo and make do, this builds only if the output is older than its source.
    let command = "mkdir -p target; [ target/a -nt a.txt ] || cp a.txt target/a; grep old target/a";
    bob.page.touch(project_for_tasks(&bob, json!({ "test_command": command })));
    bob.scratch.write("project/.gitignore", "target\n");
    bob.scratch.write("project/target/a", "old\n");
    let after_the_copy = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
    let product = std::fs::File::open(bob.scratch.path("project/target/a")).unwrap();
    product.set_modified(after_the_copy).unwrap();
    let id = approved_task(&mut alice, &mut bob);
    assert_eq!(alice.agent.await_state(&id, "done")["tests"]["exit_status"], 1);
}
