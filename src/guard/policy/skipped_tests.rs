//! Finds a test that an edit switches off.

use std::collections::HashMap;
use std::path::Path;

use drawbridge_platform::links::slashed;

/// File extensions, each with the markers that skip a test. A marker counts only at the start of a
/// word.
const MARKERS: &[(&str, &str)] = &[
    (
        "py",
        "pytest.mark.skip pytest.mark.xfail mark.skip pytest.skip( pytest.xfail( unittest.skip \
         unittest.expectedFailure @skip( @skipIf( @skipUnless( @expectedFailure self.skipTest( \
         SkipTest(",
    ),
    (
        "js jsx ts tsx mjs cjs mts cts vue svelte",
        "it.skip test.skip describe.skip context.skip suite.skip it.only test.only describe.only \
         context.only suite.only test.fixme test.concurrent.skip test.concurrent.only this.skip( \
         xit( xtest( xdescribe( xcontext( fit(' fit(\" fdescribe( Deno.test.ignore",
    ),
    ("rs", "#[ignore"),
    ("go", "t.Skip( t.Skipf( t.SkipNow( b.Skip( T().Skip( XIt( XDescribe( FIt( FDescribe("),
    ("java kt kts scala groovy", "@Disabled @Ignore @org.junit.Ignore @Test(enabled=false"),
    ("cs fs", "[Ignore [Fact(Skip [Theory(Skip Assert.Ignore("),
    ("php", "$this->markTestSkipped( $this->markTestIncomplete("),
    ("c cc cpp cxx", "GTEST_SKIP( DISABLED_"),
    ("swift", "XCTSkip"),
    ("ex exs", "@tag:skip @moduletag:skip"),
];
/// The words that skip a test in Ruby. Its calls need no brackets, so these count as a line's first
/// word.
const RUBY: &str = "xit xdescribe xcontext xspecify xscenario fit fdescribe fcontext skip pending";

/// The line of `after` that skips a test, or runs only one, and that `before` did not have.
pub fn skipped_test(path: &Path, before: &str, after: &str) -> Option<String> {
    let ending = path.extension()?.to_str()?;
    let markers = MARKERS.iter().find(|(endings, _)| super::in_list(ending, endings));
    let is_ruby_test = ending == "rb" && {
        let path = slashed(path);
        path.contains("spec") || path.contains("test")
    };
    if markers.is_none() && !is_ruby_test {
        return None;
    }
    // Most files contain no marker, and then no line needs to be checked.
    let all = packed(after);
    let present = |(_, markers): &(_, &'static str)| -> Vec<_> {
        markers.split_ascii_whitespace().filter(|marker| all.contains(marker)).collect()
    };
    let markers = markers.map(present);
    if markers.as_ref().is_some_and(Vec::is_empty) {
        return None;
    }
    let skips = |line: &&str| match &markers {
        Some(markers) => has_marker(line, markers),
        None => {
            line.split([' ', '(']).next().is_some_and(|word| super::in_list(word, RUBY))
                && !line.contains(" = ")
                || line.contains("skip: true")
        }
    };
    let mut old = HashMap::<&str, usize>::new();
    for line in before.lines().map(str::trim).filter(skips) {
        *old.entry(line).or_default() += 1;
    }
    let is_new = |line: &&str| match old.get_mut(*line) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    };
    after.lines().map(str::trim).filter(skips).find(is_new).map(str::to_owned)
}

/// Removes the spaces around `=` and before `:`, as in the spelling of [`MARKERS`].
fn packed(text: &str) -> String {
    text.replace(" = ", "=").replace(" :", ":")
}

fn has_marker(line: &str, markers: &[&str]) -> bool {
    let comment = ["//", "/*", "* "].iter().any(|start| line.starts_with(start))
        || line.starts_with('#') && !line.starts_with("#[");
    if comment {
        return false;
    }
    let packed = packed(line);
    let inside = |character: char| {
        character.is_alphanumeric() || matches!(character, '_' | '.' | '"' | '\'' | '`')
    };
    markers.iter().any(|marker| {
        packed.match_indices(marker).any(|(index, _)| !packed[..index].ends_with(inside))
    })
}
