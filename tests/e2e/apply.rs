//! A task's patch, from a woken shell script to the asker's clone and the owner's branch.

use serde_json::{Value, json};

use crate::support::*;
use crate::waking::{approved_task, woken};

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
