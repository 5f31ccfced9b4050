use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use drawbridge_model::Timestamp;
use proptest::prelude::*;

use super::*;

const EVAL: &str = "eval(input())\n";

/// The token is joined from two parts, so that this file does not contain it.
fn token() -> String {
    ["ghp_", "R7kQ2mZx9VbT4nLp8WcY3hJd6FsG1aEu5XoK"].concat()
}

fn draft(name: &str, before: &str, after: &str) -> Draft {
    let [before, after] = [before, after].map(|text| as_text(text.as_bytes()));
    Draft::new(Path::new("/project"), &Path::new("/project").join(name), before, after)
}

fn review(name: &str, before: &str, after: &str) -> Review {
    Gate::built_in(None, &[]).review(vec![draft(name, before, after)])
}

/// Each finding as its line and rule, such as `2 code.eval`.
fn found(before: &str, after: &str) -> Vec<String> {
    let findings = review("a.py", before, after).findings;
    findings.iter().map(|finding| format!("{} {}", finding.line, finding.rule_id)).collect()
}

struct Scripted<F>(EngineName, F);

impl<F: Fn() -> Hits + Send + Sync> Engine for Scripted<F> {
    fn name(&self) -> EngineName {
        self.0
    }

    fn takes(&self, _: &SourceFile) -> bool {
        true
    }

    fn context(&self, _: &[&SourceFile]) -> Option<String> {
        Some(String::new())
    }

    fn examine(&self, _: &[&SourceFile], _: Instant) -> Hits {
        self.1()
    }
}

fn scripted(name: EngineName, run: impl Fn() -> Hits + Send + Sync + 'static) -> Arc<dyn Engine> {
    Arc::new(Scripted(name, run))
}

fn hit(severity: Severity, confidence: f64) -> Hit {
    let (rule_id, message, remediation) = Default::default();
    Hit {
        line: 1,
        column: 1,
        rule_id,
        cwe: None,
        severity,
        confidence,
        message,
        remediation,
        anchor: 0,
        flow: Vec::new(),
        callers: Vec::new(),
    }
}

#[test]
fn the_verdict_follows_from_severity_and_confidence() {
    use Severity::*;
    for (engine, severity, confidence, expected) in [
        (EngineName::Rules, High, 0.85, GateVerdict::Block),
        (EngineName::Rules, Critical, 0.85, GateVerdict::Block),
        (EngineName::Rules, Critical, 0.84, GateVerdict::Warn),
        (EngineName::Rules, Medium, 1.0, GateVerdict::Warn),
        (EngineName::Rules, High, 0.6, GateVerdict::Warn),
        (EngineName::Rules, Critical, 0.59, GateVerdict::Allow),
        (EngineName::Rules, Low, 1.0, GateVerdict::Allow),
        (EngineName::Secrets, Critical, 0.1, GateVerdict::Block),
        (EngineName::Secrets, High, 0.1, GateVerdict::Allow),
    ] {
        assert_eq!(hit(severity, confidence).verdict(engine), expected, "{severity} {confidence}");
    }
}

#[test]
fn only_what_the_change_introduced_counts() {
    let key = format!("KEY = '{}'\n", token());
    let (old, broken) = (format!("{EVAL}{key}"), "def f(:\n    pass\n");
    for (before, after, expected) in [
        (&*old, format!("x = 1\n{old}"), &[][..]),
        (&old, format!("{key}def f():\n    eval( input( ) )\n"), &[]),
        (&old, format!("{old}{EVAL}"), &["3 code.eval"]),
        (&old, format!("exec(input())\n{old}"), &["1 code.eval"]),
        (&old, old.replace("R7kQ", "W3nB"), &["2 secret.github"]),
        (broken, format!("x = 1\n{broken}"), &[]),
        (broken, format!("{key}{broken}"), &["1 secret.github"]),
        (&format!("x = (\n{EVAL}"), format!("x = ()\n{EVAL}"), &[]),
    ] {
        assert_eq!(found(before, &after), expected, "{after}");
    }
    assert_eq!(review("a.py", &old, &format!("{old}x = (\n")).verdict, GateVerdict::Block);
}

#[test]
fn an_old_fault_whose_code_is_touched_only_warns() {
    let call = "import subprocess\nsubprocess.run(f'ls {x}', shell=True)\n";
    for (before, after, expected) in [
        (call, call.replace("True)", "True, timeout=5)"), GateVerdict::Warn),
        (
            call,
            "import subprocess\nout = subprocess.run(f'rm {y}', shell=True).stdout".into(),
            GateVerdict::Block,
        ),
        (call, format!("{call}subprocess.run(f'ls {{y}}', shell=True)\n"), GateVerdict::Block),
        ("def f(:\n    pass\n", "def f():\n    return [1\n".into(), GateVerdict::Warn),
    ] {
        assert_eq!(review("a.py", before, &after).verdict, expected, "{after}");
    }
}

#[test]
fn an_id_lasts_while_lines_move_and_suppresses_that_finding_alone() {
    let id = review("a.py", "", EVAL).findings[0].id;
    assert_eq!(review("a.py", "", &format!("x = 1\n\n{EVAL}")).findings[0].id, id);
    let suppress = |reason: &str| {
        Suppression { id, reason: reason.into(), at: Timestamp::now(), rule: None }.added_to(&[])
    };
    let gate = Gate::built_in(None, &suppress("Mine").unwrap());
    let outcome = |name, text: &str| {
        let Review { findings, suppressed, .. } = gate.review(vec![draft(name, "", text)]);
        (findings.len(), suppressed)
    };
    assert_eq!(outcome("a.py", EVAL), (0, 1));
    assert_eq!(outcome("a.py", &EVAL.repeat(2)), (1, 1));
    assert_eq!(outcome("b.py", EVAL), (1, 0));
    assert!(suppress(" \n").is_err());
}

#[test]
fn line_ends_a_byte_order_mark_and_accents_change_no_finding() {
    let text = format!("cafe = eval(input()); k = '{}'  # deja\nnaive = 1; {EVAL}", token());
    let places = |text: &str| {
        let findings = review("a.py", "", text).findings.into_iter();
        findings
            .map(|finding| (finding.id, finding.line, finding.column, finding.verdict))
            .collect::<Vec<_>>()
    };
    let plain = places(&text);
    assert_eq!(
        Vec::from_iter(plain.iter().map(|place| (place.1, place.2))),
        [(1, 8), (1, 28), (2, 12)]
    );
    let accented = text.replace("cafe", "café").replace("naive", "naïve").replace("deja", "déjà");
    for saved in
        [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{feff}{text}"), accented]
    {
        assert_eq!(places(&saved), plain);
    }
}

/// Parsed as they stand, each of these would take minutes.
#[test]
fn a_long_run_of_comments_hides_no_fault_and_makes_none() {
    for (name, start, line, end) in [
        ("a.py", "x = 1\n", "# a comment\n", EVAL),
        ("a.py", "def f():\n    x = 1\n", "    # a \"\"\"comment\n\n", "    eval(input())\n"),
        ("a.py", "x = 1 + \\\n", "  \\\n", EVAL),
        ("a.py", "x = '''\n", "# a string\n", "# its end'''; eval(input())\n"),
        ("a.js", "a('src/*')\n", "// a comment\n", ".b(eval(location.hash)) /* c */\n"),
        ("a.js", "a = 1 ", "/* a\n comment */", " eval(location.hash)\n"),
        ("a.ts", "a\n", "/** a */ // b\n", ".b(eval(location.hash))\n"),
    ] {
        let before = [start, &line.repeat(60_000)].concat();
        let after = [&before, end].concat();
        let findings = review(name, "", &after).findings;
        let found = Vec::from_iter(findings.iter().map(|found| (found.line, &*found.rule_id)));
        assert_eq!(found, [(after.lines().count(), "code.eval")], "{line}");
    }
}

#[test]
fn a_binary_or_oversized_file_gets_a_note_and_the_secret_scan() {
    let large = "x = 1\n".repeat(MAX_CODE_BYTES / 6 + 1);
    for (filler, word) in [("\0\0\u{1}", "binary"), (&large, "2 MiB")] {
        let review = review("a.py", "", &format!("{filler}\n{EVAL}{}", token()));
        assert!(review.notes[0].note.contains(word));
        assert_eq!(
            Vec::from_iter(review.findings.iter().map(|finding| finding.engine)),
            [EngineName::Secrets]
        );
    }
}

#[test]
fn no_finding_repeats_a_secret() {
    let quoting = || {
        let message = format!("{} is not a number.", token()).into();
        Ok(vec![vec![Hit { message, ..hit(Severity::High, 1.0) }.made_safe("")]])
    };
    let failing = || Err(EngineFailure::crashed(token()));
    let gate = Gate::built_in(None, &[])
        .with([scripted(EngineName::Tsc, quoting), scripted(EngineName::Ruff, failing)]);
    // The evidence of some is cut in the middle of the token.
    for padding in (0..200).step_by(10) {
        let text = format!("k = '{}'{}; {EVAL}", token(), " ".repeat(padding));
        let review = gate.review(vec![draft(&format!("{}.py", token()), "", &text)]);
        let all = format!("{review} {}", serde_json::json!(review));
        assert!(
            review.findings.len() == 3 && !all.contains("R7kQ") && !all.contains("5XoK"),
            "{all}"
        );
    }
}

#[test]
fn an_engine_that_is_missing_crashes_or_hangs_is_reported_and_the_others_still_count() {
    let (release, stuck) = mpsc::channel::<()>();
    let stuck = Mutex::new(stuck);
    let gate = Gate { budget: Duration::from_secs(1), ..Gate::built_in(None, &[]) }.only(|_| false);
    let gate = gate.with([
        scripted(EngineName::Eslint, || Err(EngineFailure::new(EngineState::Missing, ""))),
        scripted(EngineName::Tsc, || panic!("a fault")),
        scripted(EngineName::Pyright, move || {
            Err(EngineFailure::crashed(stuck.lock().unwrap().recv().is_ok()))
        }),
        scripted(EngineName::Ruff, || Ok(vec![vec![hit(Severity::High, 0.9)]])),
    ]);
    let review = gate.review(vec![draft("a.py", "", "x\n")]);
    drop(release);
    let states = Vec::from_iter(review.engines.iter().map(|report| report.state));
    assert_eq!(
        states,
        [EngineState::Missing, EngineState::Crashed, EngineState::Slow, EngineState::Ran]
    );
    assert_eq!(review.verdict, GateVerdict::Block);
    assert!(review.to_string().contains("pyright was skipped: it was too slow."));
}

#[test]
fn an_engine_is_asked_once_for_the_same_content_and_a_failure_is_not_kept() {
    let folder = tempfile::tempdir().unwrap();
    for cache in [ResultCache::in_memory(), ResultCache::Folder(folder.path().join("cache"))] {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let engine =
            scripted(EngineName::Ruff, move || match counter.fetch_add(1, Ordering::SeqCst) {
                0 => Err(EngineFailure::slow()),
                _ => Ok(vec![vec![hit(Severity::High, 0.9)]]),
            });
        let gate = Gate::built_in(Some(cache), &[]).only(|_| false).with([engine]);
        let outcomes = ["x", "x", "x", "y"].map(|text| {
            (
                gate.review(vec![draft("a.py", "", text)]).findings.len(),
                asked.load(Ordering::SeqCst),
            )
        });
        assert_eq!(outcomes, [(0, 1), (1, 2), (1, 2), (1, 3)]);
    }
}

#[cfg(unix)]
#[test]
fn an_engines_path_is_taken_as_people_type_it_but_never_from_the_project() {
    let tidied = |ruff: &str| {
        let engines: Engines = serde_json::from_value(serde_json::json!({ "ruff": ruff })).unwrap();
        with_full_paths(engines, Path::new("/me"))
            .map(|engines| engines.chosen(EngineName::Ruff).map(str::to_owned))
    };
    for (typed, expected) in
        [(" ~/bin/ruff ", "/me/bin/ruff"), ("'/a b/ruff'", "/a b/ruff"), ("Off", "off")]
    {
        assert_eq!(tidied(typed), Ok(Some(expected.to_owned())));
    }
    assert_eq!(tidied(""), Ok(None));
    assert!(tidied("bin/ruff").unwrap_err().contains("full path"));
}

proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn a_tree_that_is_reused_gives_the_same_findings(
        (name, lines) in prop::sample::select(vec![
            ("a.py", vec!["if x:", "    y = input()", "y = 'é'", "eval(y)", "    eval(y)", "'''"]),
            ("a.ts", vec!["{", "}", "y = process.argv[2]", "y = 'é'", "eval(y)", "/*", "*/"]),
        ]),
        picks in prop::array::uniform2(prop::collection::vec(any::<prop::sample::Index>(), 1..7)),
    ) {
        let [before, after] = picks.map(|picks| {
            picks.iter().map(|pick| format!("{}\n", pick.get(&lines))).collect::<String>()
        });
        let found = |shares: bool| {
            let (mut draft, deadline) = (draft(name, &before, &after), Instant::now() + 100 * BUDGET);
            if shares {
                draft.share_tree();
            }
            draft.after.tree_hits(deadline).unwrap();
            let tree_hits = draft.before.as_ref().unwrap().tree_hits(deadline).unwrap();
            format!("{:?} {:?}", tree_hits.syntax_errors, tree_hits.faults)
        };
        prop_assert_eq!(found(true), found(false));
    }

    #[test]
    fn adding_valid_lines_to_any_file_never_blocks(
        lines in prop::collection::vec(
            prop::sample::select(vec!["eval(input())", "x = 1", "", "# é", "import os", "os.system('ls ' + input())"]),
            1..12,
        ),
        at: prop::sample::Index,
    ) {
        let mut after = lines.clone();
        after.insert(at.index(lines.len()), "sound = 2");
        prop_assert_eq!(found(&(lines.join("\n") + "\n"), &after.join("\n")), Vec::<String>::new());
    }
}
