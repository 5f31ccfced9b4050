//! Whether a task changed the tests, or how they are run.

use std::sync::LazyLock;

use drawbridge_model::{RewrittenFile, TaskChanges};
use regex::Regex;

const PATTERN: &str = r#"(?x)
    # A folder or file with one of these words in its name.
    (?i: (^|[/._"\x20-]) (tests?|testing|testdata|testsuite|specs?|e2e|fixtures?|mocks?|snapshots?) ($|[/._"\x20-]) )
    | [a-z0-9] (Tests?|Spec|IT) [./] | (^|/) Test[A-Z] | \.(snap|golden|feature|bats|t)$
    # The configuration of test runners, and the build files that define the test command.
    | (?i: (^|/) (
        conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py | setup\.(cfg|py) | pyproject\.toml
        | (site|user)customize\.py | package\.json | deno\.jsonc? | bunfig\.toml | \.mocharc[^/]* | \.rspec
        | (jest|vitest|vite|karma|playwright|cypress|ava)\.[^/]* | setupTests\.[^/]* | phpunit\.xml[^/]*
        | Cargo\.toml | build\.rs | nextest\.toml | \.cargo/[^/]* | pom\.xml | (build|settings)\.gradle[^/]*
        | (GNU)?makefile | justfile | Rakefile | CMakeLists\.txt | Taskfile\.ya?ml
    )$ )
"#;

static TEST_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(PATTERN).expect("the pattern is fixed, and tested"));
/// Matches the start of Rust's unit tests, which are in the same file as the code that they test.
static INLINE_TESTS: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r"#\[(cfg\(test\)|(\w+::)?test\b)").expect("the pattern is fixed")
});

/// Whether the changes touch tests or their configuration. Also true if in doubt, as when the list
/// of changed files is incomplete.
pub fn changes_tests(changes: &TaskChanges) -> bool {
    let is_inline = |file: &RewrittenFile| {
        file.contents.as_ref().is_some_and(|both| changes_inline_tests(&file.name, both))
    };
    changes.rewritten.iter().any(is_inline)
        || changes.files_left_out > 0
        || changes.files.iter().any(|file| TEST_FILE.is_match(file.path.as_str()))
}

/// Whether a Rust file changed at or after its first test.
fn changes_inline_tests(name: &str, [before, after]: &[Vec<u8>; 2]) -> bool {
    let tests = |code: &[u8]| INLINE_TESTS.find(code).map(|found| code[found.start()..].to_vec());
    name.ends_with(".rs") && tests(before) != tests(after)
}

#[cfg(test)]
#[test]
fn tests_and_their_configuration_are_known_by_name() {
    let tests = "tests/a.py src/test_a.py a_test.go a.test.ts web/__tests__/a.js a_spec.rb \
        src/FooTest.java Foo.Tests/A.cs a/__snapshots__/b.snap conftest.py package.json \
        vitest.config.ts Makefile src/tests.rs pkg/testdata/in.txt";
    let others = "src/latest.py contest/a.js src/attest.rs README.md special.c src/Testimony.java";
    tests.split_whitespace().for_each(|path| assert!(TEST_FILE.is_match(path), "{path}"));
    others.split_whitespace().for_each(|path| assert!(!TEST_FILE.is_match(path), "{path}"));

    let file = |code: &str, test: &str| format!("{code}\n#[cfg(test)]\n{test}").into_bytes();
    assert!(!changes_inline_tests("a.rs", &[file("old", "same"), file("new", "same")]));
    assert!(changes_inline_tests("a.rs", &[file("same", "old"), file("same", "new")]));
}
