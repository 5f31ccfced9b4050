use std::time::{Duration, Instant};

use super::Language::{Go, JavaScript, Python, Rust, Tsx, TypeScript};
use super::SyntaxTree;

drawbridge_test_support::fuzz_targets!(code);

/// The first byte chooses the language.
fn code(input: &[u8]) {
    let Some((&choice, code)) = input.split_first() else { return };
    let language = [Python, JavaScript, TypeScript, Tsx, Rust, Go][usize::from(choice) % 6];
    let text = String::from_utf8_lossy(code);
    for parsed in SyntaxTree::new(language, &text, Instant::now() + Duration::from_secs(5)).iter() {
        parsed.module(&text);
        for finding in [parsed.syntax_errors(&text), parsed.faults(&text)].concat() {
            assert!(text.get(finding.range).is_some());
        }
    }
}
