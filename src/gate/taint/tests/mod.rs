//! `python.txt` and `script.txt` hold pairs of programs. A pair starts with `=== KIND: TITLE`, each
//! file with `--- NAME`, and `«a¦b»` is `a` in the faulty program and `b` in the fixed one.

mod changes;
mod index;

use std::fs;
use std::path::PathBuf;

use crate::{CodeFinding, Draft, EngineName, Gate, GateVerdict, Projects, Review};

struct Project(tempfile::TempDir);

impl Project {
    fn of(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn draft(&self, name: &str, before: &str, after: &str) -> Draft {
        Draft::new(self.0.path(), &self.path(name), before.into(), after.into())
    }

    /// Reviews a write before it is made.
    fn review(&self, name: &str, after: &str) -> Review {
        let before = fs::read_to_string(self.path(name)).unwrap_or_default();
        gate().review(vec![self.draft(name, &before, after)])
    }
}

fn gate() -> Gate {
    Gate { budget: crate::BUDGET * 20, ..Gate::built_in(None, &[]) }
}

/// Each finding as `FILE:LINE VERDICT RULE`.
fn found(review: &Review) -> Vec<String> {
    assert!(!review.is_unfinished(), "{review}");
    let describe = |CodeFinding { file, line, verdict, rule_id, .. }: &CodeFinding| {
        format!("{file}:{line} {verdict} {rule_id}")
    };
    review.findings.iter().map(describe).collect()
}

fn version(pair: &str, side: usize) -> String {
    let mut parts = pair.split(['«', '»']).enumerate();
    let chosen = parts.by_ref().map(|(at, part)| part.split('¦').nth(side * (at % 2)).unwrap());
    chosen.collect()
}

fn files_of(program: &str) -> Vec<(&str, &str)> {
    program.split("--- ").skip(1).map(|file| file.split_once('\n').unwrap()).collect()
}

fn flows(review: Review) -> Vec<String> {
    assert!(!review.is_unfinished(), "{review}");
    let findings = review.findings.into_iter();
    let blocking = findings.filter(|found| found.verdict == GateVerdict::Block);
    blocking
        .filter(|found| found.engine == EngineName::Taint)
        .map(|found| found.rule_id.into())
        .collect()
}

fn scan(files: &[(&str, &str)]) -> Vec<String> {
    let project = Project::of(files);
    let paths = files.iter().map(|(name, _)| project.path(name));
    let gate = gate()
        .in_projects(Projects::default().for_scan(paths.collect()))
        .only(|engine| engine == EngineName::Taint);
    files
        .iter()
        .flat_map(|(name, text)| flows(gate.review(vec![project.draft(name, "", text)])))
        .collect()
}

/// The faulty program is found once by a scan, and by the edit that makes it from the fixed one.
fn assert_pairs(table: &str) {
    let mut failures = Vec::new();
    for pair in table.split("\n=== ").map(|pair| pair.trim_start_matches("=== ")) {
        let title = pair.lines().next().unwrap();
        let rule = format!("taint.{}", title.split(':').next().unwrap());
        let [faulty, fixed] = [0, 1].map(|side| version(pair, side));
        let (faulty, fixed) = (files_of(&faulty), files_of(&fixed));
        let project = Project::of(&fixed);
        let changed = fixed.iter().zip(&faulty).filter(|(old, new)| old != new);
        let drafts = changed.map(|((name, old), (_, new))| project.draft(name, old, new));
        let results = [scan(&faulty), flows(gate().review(drafts.collect())), scan(&fixed)];
        if results != [vec![rule.clone()], vec![rule], vec![]] {
            failures.push(format!("{title}: {results:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn python() {
    assert_pairs(include_str!("python.txt"));
}

#[test]
fn script() {
    assert_pairs(include_str!("script.txt"));
}

#[test]
fn cycles_and_deep_nesting_end() {
    let deep = format!("{}request.GET['a']{}", "f(".repeat(5_000), ")".repeat(5_000));
    let fan_out =
        (0..40).map(|n| format!("def g{n}(a):\n    return g{0}(a) + g{0}(a) + g{0}(a)\n", n + 1));
    let text = format!(
        "from b import *\nclass A(A):\n    a = A().a\n{}def view(request):\n    {deep}\n    A().a\n    g0(request.GET['a'])\n    open(f(request.GET['a']))\n",
        String::from_iter(fan_out)
    );
    let other = "from a import *\nfrom b import c\ndef f(a):\n    return f(a) or c or a\n";
    assert_eq!(scan(&[("a.py", &text), ("b.py", other)]), ["taint.path"]);
}

#[test]
fn a_check_and_its_use_that_other_code_can_come_between_warn() {
    let locked = "class A:\n    def add(self):\n        with self.lock:\n            self.n += 1\n    def take(self):\n";
    let take = "async function take(id) {\n  if (seen.has(id)) return;\n";
    for (name, text, line) in [
        ("a.py", format!("{locked}        if self.n > 0:\n            self.n -= 1\n"), 6),
        (
            "a.py",
            format!(
                "{locked}        if self.n:\n            with self.lock:\n                self.n -= 1\n"
            ),
            6,
        ),
        (
            "a.py",
            format!(
                "{locked}        with self.lock:\n            if self.n:\n                self.n -= 1\n"
            ),
            0,
        ),
        ("a.py", format!("{locked}        if self.other:\n            self.other = 0\n"), 0),
        (
            "a.py",
            "n = 1\nasync def f():\n    global n\n    if n:\n        await g()\n        n -= 1\n"
                .into(),
            4,
        ),
        (
            "a.js",
            format!("const seen = new Set();\n{take}  await pay(id);\n  seen.add(id);\n}}\n"),
            3,
        ),
        (
            "a.js",
            format!("const seen = new Set();\n{take}  seen.add(id);\n  await pay(id);\n}}\n"),
            0,
        ),
        ("a.js", "async function f(a) {\n  if (!a) a = await g();\n}\n".into(), 0),
    ] {
        let expected = Vec::from_iter((line > 0).then(|| format!("{name}:{line} warn code.race")));
        assert_eq!(found(&Project::of(&[]).review(name, &text)), expected, "{text}");
    }
}
