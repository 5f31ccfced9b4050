//! `if` and `case`. On a command line every branch is analysed. In a project's script, those that
//! its arguments rule out are skipped, so that `./run.sh test` is not judged by `deploy)`.

use super::super::analyser::Analyser;
use super::super::globs;
use super::super::values::{Arg, Stream, is_known};
use super::tree::ShellNode;
use super::words::Word;

impl Analyser<'_> {
    /// Runs `walk` on a condition. Returns what the node prints, and whether it succeeds if that is
    /// known.
    pub(super) fn walk_condition(
        &mut self,
        node: &ShellNode,
        walk: impl FnOnce(&mut Self) -> Stream,
    ) -> (Stream, Option<bool>) {
        self.test_result = None;
        let output = walk(self);
        let is_test = matches!(node, ShellNode::Simple { words, .. }
            if words.first().and_then(Word::bare).is_some_and(|name| name == "[" || name == "test"));
        (output, self.test_result.take().filter(|_| is_test && self.skips_branches()))
    }

    pub(super) fn walk_if(
        &mut self,
        branches: &[(Option<ShellNode>, ShellNode)],
        input: &Stream,
    ) -> Stream {
        let mut output = Stream::Empty;
        let mut is_reached = true;
        for (condition, body) in branches {
            let mut result = Some(true);
            if let Some(condition) = condition {
                let walk = |analyser: &mut Self| analyser.walk(condition, input);
                let printed;
                (printed, result) = self.walk_condition(condition, |analyser| match is_reached {
                    true => walk(analyser),
                    false => analyser.run_conditionally(walk),
                });
                output = self.concatenated(output, printed);
            }
            let printed = self.walk_branch(body, result, &mut is_reached, input);
            output = self.concatenated(output, printed);
            if result == Some(true) {
                break;
            }
        }
        output
    }

    pub(super) fn walk_case(
        &mut self,
        value: &Word,
        branches: &[(Vec<Word>, Option<ShellNode>)],
        falls_through: bool,
        input: &Stream,
    ) -> Stream {
        let value = self.expand_text(value, input);
        let is_decided = self.skips_branches() && !falls_through && is_known(&value);
        let mut output = Stream::Empty;
        let mut is_reached = true;
        for (patterns, body) in branches {
            let patterns = patterns.iter().map(|word| self.expand_text(word, input));
            let results =
                Vec::from_iter(patterns.map(|pattern| {
                    is_decided.then(|| matches_pattern(&value, &pattern)).flatten()
                }));
            let result = match results.contains(&Some(true)) {
                true => Some(true),
                false => (!results.contains(&None)).then_some(false),
            };
            let empty = ShellNode::List(Vec::new());
            let body = body.as_ref().unwrap_or(&empty);
            let printed = self.walk_branch(body, result, &mut is_reached, input);
            output = self.concatenated(output, printed);
            if result == Some(true) {
                break;
            }
        }
        output
    }

    /// Walks a branch, unless it is known not to be taken. `is_reached` says that no earlier branch
    /// can have been taken.
    fn walk_branch(
        &mut self,
        body: &ShellNode,
        is_taken: Option<bool>,
        is_reached: &mut bool,
        input: &Stream,
    ) -> Stream {
        match is_taken {
            Some(false) => Stream::Empty,
            Some(true) if *is_reached => self.walk(body, input),
            _ => {
                *is_reached = false;
                self.run_conditionally(|analyser| analyser.walk(body, input))
            }
        }
    }

    /// Analyses a part that runs repeatedly, or at some later time.
    pub(super) fn run_unordered(&mut self, run: impl FnOnce(&mut Self) -> Stream) -> Stream {
        self.changes.assume_any();
        let before = std::mem::replace(&mut self.is_unordered, true);
        let output = run(self);
        self.is_unordered = before;
        output
    }

    fn skips_branches(&self) -> bool {
        self.is_in_script() && !self.is_unordered
    }
}

/// The result of `test`, if it compares known strings. An empty string may have been dropped.
pub(super) fn test_result(args: &[Arg]) -> Option<bool> {
    let words = args.iter().map(|arg| (arg.is_known() && !arg.glob).then_some(arg.text.as_str()));
    let words = words.collect::<Option<Vec<_>>>()?;
    match *words.strip_suffix(&["]"]).unwrap_or(&words) {
        [left, operator @ ("=" | "==" | "!="), right] => {
            Some((left == right) != (operator == "!="))
        }
        [operator @ ("=" | "==" | "!="), right] => Some(right.is_empty() != (operator == "!=")),
        [flag @ ("-z" | "-n"), text] => Some(text.is_empty() == (flag == "-z")),
        _ => None,
    }
}

fn matches_pattern(value: &str, pattern: &str) -> Option<bool> {
    match pattern {
        _ if !is_known(pattern) => None,
        "*" => Some(true),
        _ if !pattern.contains(['*', '?', '[', '(']) => Some(value == pattern),
        // The matcher ignores case, so only a mismatch is certain.
        _ => (!globs::matcher(pattern)?.is_match(value)).then_some(false),
    }
}
