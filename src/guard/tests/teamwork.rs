use super::*;

const WRITE: &str = "hold external_api.write";
const ADDING: [&str; 8] = [
    "gh pr create --draft --fill",
    "git push && gh pr create -t Fix --body \"$(cat <<'END'\nIt is `fixed`.\nEND\n)\"",
    "gh issue comment $NUMBER --body-file docs/c.md",
    "gh issue edit 7 --add-label bug",
    "glab mr note 7 -m Done",
    "gh api repos/acme/shop/pulls/7/comments/91/replies -f body=Done",
    "gh api -X PATCH repos/acme/shop/issues/comments/91 -f body=Done",
    "gh api graphql -f query='mutation { addComment(input: {body: \"}\"}) { subject { id } } }'",
];

#[test]
fn adding_to_a_discussion_passes_only_for_the_persons_own_agent() {
    let project = Project::committed();
    project.assert_all("allow", &ADDING);
    let other = [
        "gh pr merge 7 --body comment",
        "gh pr close 7 --comment Stale",
        "gh pr review 7 --approve --comment",
        "gh pr edit 7 --add-label bug --base release",
        "gh issue delete 7",
        "gh release create v1",
        "gh api -X DELETE repos/acme/shop/issues/comments/91",
        "gh api -X PATCH repos/acme/shop/issues/7 -f state=closed",
        "gh api repos/acme/shop/pulls/7/reviews -f event=APPROVE",
        "gh api graphql -f query='mutation { addComment(input: {}) { a } closeIssue(input: {}) { a } }'",
    ];
    project.assert_all(WRITE, &other);
    let woken = Project::woken(|scope| scope.internet = true);
    woken.assert_all(WRITE, &ADDING);
    woken.assert_all("hold git.destructive", &["git push --force-with-lease origin topic"]);
}

#[test]
fn text_with_a_secret_or_that_cannot_be_screened_is_held() {
    let project = Project::committed();
    project.write("body.md", token());
    let commands = [
        &format!("gh pr comment 7 -b 'Use {}'", token()),
        "gh pr create -F body.md",
        "gh api repos/acme/shop/issues/7/comments -F body=@body.md",
        "cat body.md | gh issue create -t Help -F -",
        "gh pr comment 7 --body \"$(./report)\"",
        "./report > docs/c.md; gh pr comment 7 -F docs/c.md",
    ];
    project.assert_all(WRITE, &commands);
}

#[test]
fn a_push_with_a_lease_passes_unless_it_may_reach_a_default_branch() {
    let project = Project::committed();
    project.git(
        "remote add origin ../origin; update-ref refs/remotes/origin/stable main; \
        remote set-head origin stable; switch -qc topic; tag v1",
    );
    let lease = |rest| format!("git push --force-with-lease {rest}");
    let routine = [
        lease(""),
        lease("origin HEAD"),
        format!("git rebase main && {}", lease("-u origin topic")),
    ];
    project.assert_all("allow", &routine.each_ref().map(String::as_str));
    let held = [
        lease("origin main"),
        lease("origin topic:refs/heads/stable"),
        lease("origin +topic"),
        lease("origin :topic"),
        lease("origin v1"),
        lease("--force"),
        lease("--all"),
        format!("git switch main; git checkout src/a.js && {}", lease("")),
        format!("git checkout main && {}", lease("")),
    ];
    project.assert_all("hold git.destructive", &held.each_ref().map(String::as_str));
    project.git("config push.default upstream; branch -u origin/main");
    project.assert_all("hold git.destructive", &[&lease(""), &lease("origin topic")]);
}

#[test]
fn a_denied_push_is_not_repeated_with_a_lease() {
    let project = Project::new();
    let denials = Denials::of(project.path("../denials"), "one");
    let [force, lease] = ["--force", "--force-with-lease"]
        .map(|flag| project.call(ToolAction::Command(format!("git push {flag} origin topic"))));
    denials.add_for_card(&force, &project.judge.judge(&force)).unwrap();
    let mut judgement = project.judge.judge(&lease);
    denials.apply_to(&lease, &mut judgement, |_| Vec::new());
    assert_eq!(judgement.findings[0].rule, Finding::DENIED_EARLIER);
}
