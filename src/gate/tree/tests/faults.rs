use super::Language::{Go, JavaScript, Python, Rust, Tsx, TypeScript};
use super::Outcome::{self, Block, Nothing, Warn};
use super::{Language, outcome, parsed};

/// A line of the table is a language, an outcome, and code in which `⏎` ends a line.
fn assert_table(rule_id: &str, cwe: u16, table: &str) {
    let mut failures = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty()) {
        let (languages, expected, text) = case(line);
        for &language in languages {
            let findings = parsed(language, &text).faults(&text);
            let is_of_rule = findings
                .iter()
                .all(|finding| (finding.rule_id, finding.cwe) == (rule_id, Some(cwe)));
            let has_remedy = findings.iter().all(|finding| !finding.remediation.is_empty());
            if outcome(&findings) != expected || findings.len() > 1 || !is_of_rule || !has_remedy {
                failures.push(format!("{language:?}: {line}: {:?}", outcome(&findings)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn case(line: &str) -> (&'static [Language], Outcome, String) {
    let (language, rest) = line.split_once(' ').unwrap();
    let (outcome, code) = rest.split_once(' ').unwrap();
    let code = code.trim_start().replace('⏎', "\n");
    let outcome = match outcome {
        "block" => Block,
        "warn" => Warn,
        "none" => Nothing,
        other => panic!("{other} is no outcome"),
    };
    match language {
        "py" => (&[Python], outcome, code + "\n"),
        "js" => (&[JavaScript, TypeScript, Tsx], outcome, code),
        "ts" => (&[TypeScript, Tsx], outcome, code),
        "rs" => (&[Rust], outcome, format!("fn f(name: &str, id: i64) {{ {code} }}")),
        "go" => {
            (&[Go], outcome, format!("package m\nfunc f(name string, id int64) {{ {code} }}\n"))
        }
        other => panic!("{other} is no language"),
    }
}

#[test]
fn eval() {
    assert_table("code.eval", 95, include_str!("cases/eval.txt"));
}

#[test]
fn shell() {
    assert_table("code.shell", 78, include_str!("cases/shell.txt"));
}

#[test]
fn sql() {
    assert_table("code.sql", 89, include_str!("cases/sql.txt"));
}

#[test]
fn deserialise() {
    assert_table("code.deserialise", 502, include_str!("cases/deserialise.txt"));
}

#[test]
fn tls() {
    assert_table("code.tls", 295, include_str!("cases/tls.txt"));
}

#[test]
fn ssh_xml_hash_and_debug() {
    assert_table("code.ssh", 295, include_str!("cases/ssh.txt"));
    assert_table("code.xml", 611, include_str!("cases/xml.txt"));
    assert_table("code.hash", 916, include_str!("cases/hash.txt"));
    assert_table("code.debug", 489, include_str!("cases/debug.txt"));
}

#[test]
fn a_finding_covers_the_call_and_quotes_none_of_it() {
    let text = "from os import system as hidden\nhidden('é hidden ' + word)\n";
    let findings = parsed(Python, text).faults(text);
    assert_eq!(&text[findings[0].range.clone()], "hidden('é hidden ' + word)");
    assert!(
        findings[0].message.starts_with("`os.system` ") && !findings[0].message.contains("hidden")
    );
}
