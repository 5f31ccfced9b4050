//! No input may crash the reader or keep it busy.

use proptest::prelude::*;

use super::super::limits::MAX_BYTES;
use super::*;

/// The judge has a 16 MiB stack. The deepest case here needs less than 8 MiB in a debug build.
const STACK: usize = 12 * 1024 * 1024;

/// Pieces of shell syntax, separated by `_`.
const FRAGMENTS: &str = " _ _ _\n_;_&&_||_|_&_(_)_((_))_{ _ }_$(_${_}_`_'_\"_\\_$'_<<_<<E\n_\nE\n_\
    <(_>_2>&_[[ _ ]]_if _then _fi_case _ in _;;_esac_for _do _done_f()_f_a=_$a_{a,b}_*_~_/_.._é_\
    #_-_--_-rf _-c _rm _sh _eval _find _-exec _xargs _git _cd _printf _%s";

fn fragments() -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(FRAGMENTS.split('_').collect::<Vec<_>>()), 0..24)
}

/// Returns the classes of risk that each command gets.
fn read_all(commands: Vec<String>) -> Vec<Vec<RiskClass>> {
    let read = move || commands.iter().map(|command| classes(command)).collect();
    std::thread::Builder::new().stack_size(STACK).spawn(read).unwrap().join().unwrap()
}

fn check_spans(command: &str) {
    let Analysis { risks, files, contacts, .. } = read(command);
    let spans =
        risks.into_iter().map(|found| found.span).chain(files.into_iter().map(|found| found.span));
    for span in spans.chain(contacts.into_iter().map(|found| found.span)) {
        assert!(command.get(span).is_some());
    }
}

#[test]
fn a_command_over_a_limit_is_unreadable() {
    let nested = |open: &str, close: &str| open.repeat(5000) + "a" + &close.repeat(5000);
    let commands = vec![
        nested("( ", " )"),
        nested("$(", ")"),
        nested("\"$(", ""),
        nested("${a:-", "}"),
        nested("{ ", "; }"),
        nested("a=(", ")"),
        nested("if a; then ", "; fi"),
        nested("case a in a) ", ""),
        nested("cat <(", ")"),
        nested("sudo ", ""),
        nested("eval ", ""),
        "{a,b}".repeat(40),
        format!("a=a; {} echo $a", "a=$a$a; ".repeat(60)),
        format!("{} a {}", "for a in a b c d; do ".repeat(20), "; done".repeat(20)),
        "f() { f; f; }; f".into(),
        format!("f() {{ echo {}$(f){}; }}; f", "${a:-".repeat(29), "}".repeat(29)),
        "a".repeat(MAX_BYTES + 1),
        "a\0b".into(),
    ];
    for (found, command) in read_all(commands.clone()).iter().zip(commands) {
        assert!(found.contains(&RiskClass::Unreadable), "{}", &command[..command.len().min(40)]);
    }
}

#[test]
fn a_long_heredoc_is_ordinary() {
    let body = "if (a[b(\"c\")]) { it's `d` }\n".repeat(MAX_BYTES / 32);
    let commands = vec![format!("cat > a.js <<'EOF'\n{body}EOF"), "cat <<'' ".into()];
    assert_eq!(read_all(commands), [[], []]);
}

proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn no_shell_syntax_panics(parts in fragments()) {
        check_spans(&parts.concat());
    }

    #[test]
    fn no_powershell_panics_and_its_quoted_text_is_data(parts in fragments()) {
        let text = parts.concat().replace("then ", "@").replace("if ", "[").replace("esac", "]::a");
        analyse_powershell(&text, context());
        let quoted = format!("git commit -m '{}'", text.replace('\'', "''"));
        prop_assert_eq!(analyse_powershell(&quoted, context()).risks, []);
    }

    #[test]
    fn no_text_panics(text in "\\PC{0,40}") {
        check_spans(&text);
        is_write_statement(&text);
        resolve(&text, context());
    }

    #[test]
    fn quoted_text_is_data(parts in fragments()) {
        let quoted = format!("'{}'", parts.concat().replace('\'', r"'\''"));
        prop_assert_eq!(classes(&format!("git commit -m {quoted} && echo {quoted}")), []);
    }

    #[test]
    fn no_wrapping_hides_a_command(shapes in prop::collection::vec(0..8_usize, 0..5)) {
        let command = shapes.iter().fold("git reset --hard".to_owned(), |inner, shape| {
            let quoted = format!("'{}'", inner.replace('\'', r"'\''"));
            match shape {
                0 => format!("sudo bash -c {quoted}"),
                1 => format!("eval {quoted}"),
                2 => format!("echo \"$( {inner} )\""),
                3 => format!("echo {quoted} | sh"),
                4 => format!("if a; then {inner}; fi"),
                5 => format!("( {inner} ) | cat"),
                6 => format!("ssh web {quoted}"),
                _ => format!("a --dry-run && {inner}"),
            }
        });
        prop_assert!(classes(&command).contains(&RiskClass::GitDestructive), "{}", command);
    }
}

#[test]
fn a_flag_is_seen_after_any_number_of_others() {
    let padded = format!("git push -{}f", "v".repeat(1000));
    assert!(!classes(&padded).is_empty());
    assert_eq!(classes(&padded), classes("git push -f"));
}
