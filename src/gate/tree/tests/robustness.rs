use proptest::prelude::*;

use super::Language::{Go, JavaScript, Python, Rust, Tsx, TypeScript};
use super::{Outcome, outcome, parsed};

const PIECES: &str = "(¦)¦[¦]¦{¦}¦<¦>¦</¦/¦/*¦*/¦'¦\"¦\"\"\"¦`¦${¦\\¦\n¦ ¦\t¦é¦“¦#¦:¦;¦,¦.¦=¦+¦%¦!¦a¦f\"¦r#\"¦\
    eval(¦os.system(¦.format(¦format!(¦.join(¦import ¦use ¦def ¦fn ¦if ¦let ¦=>¦'%(¦'{0";

/// The test thread's small stack would not hold a recursive walk.
#[test]
fn deep_and_long_expressions_are_followed() {
    const COUNT: usize = 20_000;
    let nested = format!("eval({}input(){})\n", "(".repeat(COUNT), ")".repeat(COUNT));
    let chained = format!("os.system('ls ' + a{})\n", " + 'b' + c.d".repeat(COUNT));
    let doubled = format!("a = input() + 'b'\n{}eval(a)\n", "a = a + a\n".repeat(COUNT));
    for text in [nested, chained, doubled] {
        let parsed = parsed(Python, &text);
        assert!(parsed.syntax_errors(&text).is_empty());
        assert_eq!(outcome(&parsed.faults(&text)), Outcome::Block);
    }
}

proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn findings_are_within_the_text_for_any_input(
        pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('¦'))), 0..30),
    ) {
        let text = pieces.concat();
        for language in [Python, JavaScript, TypeScript, Tsx, Rust, Go] {
            let parsed = parsed(language, &text);
            parsed.module(&text);
            for finding in [parsed.syntax_errors(&text), parsed.faults(&text)].concat() {
                prop_assert!(text.get(finding.range).is_some());
            }
        }
    }
}
