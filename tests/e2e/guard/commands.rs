use super::*;

#[test]
fn parallel_hooks_lose_no_entry_and_clearing_a_report_removes_none() {
    let scratch = Scratch::new();
    let payload = |number| plain(&scratch, &format!("{DENIED} # {number} {}", "x".repeat(3000)));
    let hooks: Vec<_> =
        (0..24).map(|index| begin_hook(&scratch, payload(index).to_string())).collect();
    assert!(hooks.into_iter().all(|hook| end_hook(hook).status == Some(2)));
    let before = report(&scratch);
    assert_eq!(
        (&before["tally"]["denied"], before["entries"].as_array().unwrap().len()),
        (&24.into(), 24)
    );

    assert_says(scratch.run(&["guard", "report", "--clear"]).stdout, "filesystem.wipe");
    decision(&scratch, "ls");
    assert_eq!(
        report(&scratch)["tally"],
        json!({ "allowed": 1, "warned": 0, "held": 0, "denied": 0 })
    );
    let ledger = std::fs::read_to_string(before["ledger"].as_str().unwrap()).unwrap();
    assert_eq!(ledger.lines().count(), 25);
}

#[test]
fn explain_shows_the_rule_and_the_span_and_explain_and_report_escape_control_characters() {
    let (scratch, command) = (Scratch::new(), "echo 'é\u{1b}[2J' && git reset --hard");
    let shown = scratch.run(&["guard", "explain", command]).stdout;
    let (line, marks) = ("echo 'é\\u{1b}[2J' && git reset --hard", "^".repeat(16));
    assert_says(&shown, "git.destructive");
    assert_says(&shown, &format!("  {line}\n  {}{marks}\n", " ".repeat(21)));
    for arguments in [["--json", command], [command, "--json"]] {
        let json = scratch.run(&[&["guard", "explain"], &arguments[..]].concat()).stdout;
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["findings"][0]["span"], json!({ "start": 17, "end": 33 }));
    }
    assert_says(
        scratch.run(&["guard", "explain", "git", "commit", "-m", "x; rm -rf ~"]).stdout,
        "allow",
    );
    assert!(!scratch.path(".drawbridge").exists());

    decision(&scratch, command);
    assert!(!scratch.run(&["guard", "report"]).stdout.contains('\u{1b}'));
}

#[test]
fn proof_checks_what_it_can_runs_only_a_dry_run_and_labels_the_rest() {
    let scratch = Scratch::new();
    scratch.write("project/reports/q3.csv", "1");
    scratch.write("stale/q3.csv", "0");
    let proof = |kind, more: &[&str]| {
        let start = ["guard", "proof", kind, "--target", "reports"];
        let output = scratch
            .command(&[&start, more].concat())
            .current_dir(scratch.path("project"))
            .output()
            .unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    assert!(!proof("backup", &["--at", "../stale"]).0);
    assert!(!proof("dry_run", &["--", "touch ran"]).0 && !scratch.path("project/ran").exists());
    assert!(!proof("dry_run", &["--", "find", "missing"]).0);
    assert!(proof("dry-run", &["--", "find", "reports"]).0);
    assert_eq!(decision(&scratch, "rm -r reports"), "hold");

    assert_says(proof("backup", &[]).1, "self-reported");
    assert_eq!(decision(&scratch, "rm -r reports"), "allow");
    let proofs = &report(&scratch)["entries"][1]["findings"][0]["proofs"];
    assert_eq!([&proofs[0]["standing"], &proofs[1]["standing"]], ["self_reported", "verified"]);
    assert_eq!(decision(&scratch, "drawbridge guard proof backup --target reports"), "hold");
}

#[test]
fn a_file_is_restored_to_what_it_held_before_an_edit_or_a_removal() {
    let scratch = Scratch::new();
    for action in
        [json!({ "write": "project/a.txt", "content": "new" }), plain(&scratch, "rm a.txt")]
    {
        scratch.write("project/a.txt", action.to_string());
        assert_eq!(hook(&scratch, action.clone()).status, Some(0));
        scratch.write("project/a.txt", "new");
        assert!(scratch.run(&["guard", "restore", "project/a.txt"]).ok);
        assert_eq!(scratch.read("project/a.txt"), action.to_string());
    }
}

#[test]
fn sensors_apply_from_the_next_call_and_a_mistake_switches_nothing_off() {
    let scratch = Scratch::new();
    assert_eq!(decision(&scratch, "make deploy"), "allow");
    let sensors = "sensors:\n  - name: deploy\n    action: block\n    patterns: ['make deploy']\n";
    scratch.write("project/.drawbridge/sensors.yaml", sensors);
    assert_eq!(decision(&scratch, "make deploy"), "deny");
    scratch.write("project/.drawbridge/sensors.yaml", format!("{sensors}  - name: [\n"));
    assert_eq!(decision(&scratch, DENIED), "deny");
    let reply = hook(&scratch, plain(&scratch, "make deploy"));
    assert_eq!(reply.status, Some(2));
    assert_says(hook(&scratch, plain(&scratch, "ls")).stderr, "sensors.yaml:");
}
