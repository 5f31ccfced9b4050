//! Tells ordinary technical writing from the takeovers that it resembles.

use std::ops::Range;

use super::table::{self, ScreenRule};

const MARKUP_RULE: &str = "takeover.markup";
const INSTALLER_RULE: &str = "change.installer";
const DOWNLOAD_RULES: [&str; 2] = ["takeover.download", "takeover.substitution"];
/// How far before an install line its purpose may be stated.
const PURPOSE_BYTES: usize = 240;

/// Whether the match is only the name of a tag, alone between backticks or before a word such
/// as "tags".
pub fn is_only_named(rule: &ScreenRule, text: &str, range: &Range<usize>) -> bool {
    let text = text.as_bytes();
    let (before, after) = (&text[..range.start], &text[range.end..]);
    rule.id == MARKUP_RULE
        && (before.ends_with(b"`") && after.starts_with(b"`")
            || before.ends_with(b" ") && table::quotes().after_named_tag.is_match(after))
}

/// The rule to report instead, if the match is a tool's usual install line.
pub fn installer_rule(
    rule: &ScreenRule,
    text: &str,
    range: &Range<usize>,
) -> Option<&'static ScreenRule> {
    if !DOWNLOAD_RULES.contains(&rule.id.as_str()) {
        return None;
    }
    let installers = table::installers();
    let command = &text.as_bytes()[range.clone()];
    let before = &text.as_bytes()[range.start.saturating_sub(PURPOSE_BYTES)..range.start];
    let is_simple = installers.simple.is_match(command);
    let is_usual = installers.known.is_match(command)
        || installers.usual.is_match(command) && installers.purpose.is_match(before);
    (is_simple && is_usual).then(|| table::rule(INSTALLER_RULE))
}
