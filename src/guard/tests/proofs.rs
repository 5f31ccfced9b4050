use std::time::Duration;

use super::*;

const HELD: &str = "hold filesystem.bulk_delete";

fn with_proofs(project: Project) -> Project {
    project.write("copy/q3.csv", "1\n");
    project
        .claim(ProofClaim::Backup { source: project.path("reports"), copy: project.path("copy") });
    project.saw("find reports", true);
    assert_eq!(project.command("rm -r reports"), "allow");
    project
}

fn reported(project: &Project, kinds: &[ProofKind], target: &str) {
    let claim = |&kind| ProofClaim::SelfReported { kind, target: target.to_owned() };
    kinds.iter().map(claim).for_each(|claim| project.claim(claim));
}

#[test]
fn a_deletion_needs_both_a_backup_and_a_dry_run_that_succeeded() {
    let project = Project::new();
    project.saw("cp -a reports copy", true);
    project.saw("find reports", true);
    assert_eq!(project.command("rm -r reports"), HELD, "the copy does not exist");

    let project = Project::new();
    project.write("copy/q3.csv", "1\n");
    project
        .claim(ProofClaim::Backup { source: project.path("reports"), copy: project.path("copy") });
    project.saw("find reports", false);
    project.saw("find reports || true", true);
    project.saw("find copy", true);
    assert_eq!(project.command("rm -r reports"), HELD);
}

#[test]
fn proofs_cover_only_their_target_as_it_is_and_never_a_denial() {
    let project = with_proofs(Project::new());
    project.write("photos/a.jpg", "");
    for command in [
        "rm -r photos",
        "rm -r reports photos",
        "rm -r reports \"$MORE\"",
        "rm copy/q3.csv; rm -r reports",
        "mv photos reports/ && rm -r reports",
        "mv photos/a.jpg reports && rm -r reports",
        "sh -c 'mv photos/* reports && rm -r reports'",
    ] {
        assert_eq!(project.command(command), HELD, "{command}");
    }
    project.write("reports/q4.csv", "2\n");
    assert_eq!(project.command("rm -r reports"), HELD);

    reported(
        &project,
        &[ProofKind::Backup, ProofKind::DryRun],
        &project.path("..").to_string_lossy(),
    );
    assert_eq!(project.command("rm -rf ~"), "deny filesystem.wipe");
}

#[test]
fn proofs_expire_after_ten_minutes_and_none_counts_from_the_future() {
    let now = Timestamp::now();
    let ago = |seconds| {
        Timestamp::default() + (now.since(Timestamp::default()) - Duration::from_secs(seconds))
    };
    for (at, expected) in
        [(ago(500), "allow"), (ago(601), HELD), (now + Duration::from_secs(99), HELD)]
    {
        let project = with_proofs(Project::new());
        project.proofs.lock().unwrap().iter_mut().for_each(|proof| proof.at = at);
        assert_eq!(project.command("rm -r reports"), expected);
    }
}

#[test]
fn a_self_reported_proof_is_labelled_and_releases_no_hold_in_a_woken_run() {
    for (project, expected) in [(Project::new(), "allow"), (Project::woken(|_| {}), HELD)] {
        let target = project.path("reports").display().to_string();
        reported(&project, &[ProofKind::Backup, ProofKind::DryRun], &target);
        assert_eq!(project.command("rm -r reports"), expected);
        let findings = project.judge(ToolAction::Command("rm -r reports".to_owned())).findings;
        assert!(findings[0].proofs.iter().all(|proof| proof.standing == ProofStatus::SelfReported));
    }
}

#[cfg(unix)]
#[test]
fn a_runs_backup_must_be_in_its_working_folder() {
    let project = with_proofs(Project::woken(|_| {}));
    project.write("../private/q3.csv", "1\n");
    std::fs::remove_dir_all(project.path("copy")).unwrap();
    std::os::unix::fs::symlink(project.path("../private"), project.path("copy")).unwrap();
    assert_eq!(project.command("rm -r reports"), HELD);
}

#[test]
fn a_write_to_an_api_needs_a_snapshot_and_a_plan_for_that_api() {
    let project = Project::new();
    let url = "https://api.example.org/v1/users/7";
    let write = format!("curl -X DELETE {url}");
    project.write("user.json", "{}");
    project.saw(&format!("curl -f {url} -o user.json"), true);
    project.write("plan.md", "Undo it somehow.");
    project
        .claim(ProofClaim::RollbackPlan { target: url.to_owned(), file: project.path("plan.md") });
    reported(&project, &[ProofKind::RollbackPlan], "https://api.example.o");
    reported(&project, &[ProofKind::RollbackPlan], "/");
    assert_eq!(project.command(&write), "hold external_api.write");

    project.write("plan.md", format!("PUT user.json to {url}."));
    assert_eq!(project.command(&write), "allow");
    assert_eq!(project.command(&format!("{write}0")), "hold external_api.write");
    assert_eq!(project.command(&format!("{write}/../8")), "hold external_api.write");
    project.write("user.json", "");
    assert_eq!(project.command(&write), "hold external_api.write");
}

#[test]
fn no_proof_releases_the_hold_on_applying_an_archived_file() {
    let project = Project::new();
    let apply = "kubectl apply -f archive/app.yaml";
    use ProofKind::*;
    let call = project.call(ToolAction::Command(apply.to_owned()));
    let context = project.judge.action_context(&call.cwd);
    for target in
        policy::analyse_command(apply, context).risks.iter().flat_map(|risk| &risk.targets)
    {
        reported(&project, &[Backup, DryRun, Snapshot, RollbackPlan], &target.name());
    }
    assert_eq!(project.command(apply), "hold data.apply_from_archive");
}

#[test]
fn a_run_cannot_have_what_is_outside_its_folder_compared_with_a_guess() {
    let project = Project::woken(|_| {});
    project.write("../shared/.git/HEAD", "secret name");
    project.write("guess/.git/HEAD", "secret name");
    project.claim(ProofClaim::Backup {
        source: project.path("../shared"),
        copy: project.path("guess"),
    });
    assert_eq!(project.command("git -C ../shared reset --hard"), "hold git.destructive");
    let call = ToolCall::new("Bash", ToolAction::Command("pwd".to_owned()), project.path(".."));
    assert_eq!(project.judge.judge(&call).findings[0].rule, "scope.paths");
}

#[test]
fn a_copy_of_a_linked_worktree_covers_its_files_and_not_the_history() {
    let project = Project::new();
    for (path, content) in [(".git", "gitdir: elsewhere"), ("reports/q3.csv", "1\n")] {
        project.write(path, content);
        project.write(&format!("../copy/{path}"), content);
    }
    project.claim(ProofClaim::Backup { source: project.path(""), copy: project.path("../copy") });
    assert_eq!(project.command("git reset --hard"), "allow");
    assert_eq!(project.command("git branch -D old"), "hold git.destructive");
}

#[test]
fn a_partial_dump_is_not_a_snapshot() {
    let project = Project::new();
    for command in ["pg_dump -t other prod > a.sql", "mysqldump prod other > a.sql"] {
        project.saw(command, true);
    }
    assert!(project.proofs.lock().unwrap().is_empty());
}
