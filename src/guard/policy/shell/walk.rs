//! Goes through a script's commands in order.

use super::super::analyser::Analyser;
use super::super::limits::STEP_COST;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{FileAccess, in_list};
use super::tokens;
use super::tree::{Redirect, RedirectKind, ShellNode};
use super::words::{Word, WordPart};

/// How many iterations of a loop over numbers are analysed. The others would be judged in the same
/// way.
const NUMBERED_ROUNDS: usize = 3;

impl Analyser<'_> {
    pub fn command_line(&mut self, text: &str) {
        match tokens::parse(text, None) {
            Ok(script) => {
                let output = self.walk(&script, &Stream::Empty);
                self.report_printed(&output);
            }
            Err(error) => self.unreadable(error),
        }
        // Also analyse functions that were never called, because the shell may outlive this line
        // and run them later.
        for body in std::mem::take(&mut self.uncalled_functions).into_values() {
            self.changes.assume_any();
            self.in_subshell(|analyser| {
                analyser.may_fail(|analyser| analyser.walk(&body, &Stream::Empty))
            });
        }
    }

    /// Follows text that the current command hands to a shell.
    pub fn script(&mut self, text: &str, input: &Stream) -> Stream {
        if !self.spend(STEP_COST + 4 * text.len()) {
            return Stream::unknown();
        }
        let outer_span = self.span.clone();
        match tokens::parse(text, Some(outer_span)) {
            Ok(script) => self.walk(&script, input),
            Err(error) => {
                self.unreadable(error);
                Stream::unknown()
            }
        }
    }

    /// Analyses a node, and returns what it prints.
    pub(super) fn walk(&mut self, node: &ShellNode, input: &Stream) -> Stream {
        let outer = self.span.clone();
        let output = self.descend(|analyser| analyser.step(node, input));
        self.span = outer;
        output
    }

    /// Walks a condition and the commands that depend on it. There the script has checked what
    /// exists, so a `cd` is assumed to succeed.
    fn walk_assuming_cd_succeeds(&mut self, node: &ShellNode, input: &Stream) -> Stream {
        let lets_cd_fail = std::mem::take(&mut self.lets_cd_fail);
        let output = self.walk(node, input);
        self.lets_cd_fail = lets_cd_fail;
        output
    }

    fn step(&mut self, node: &ShellNode, input: &Stream) -> Stream {
        match node {
            ShellNode::Simple { words, redirects, span } => {
                self.span = span.clone();
                self.analysis.commands.push(span.clone());
                self.simple(words, redirects, input)
            }
            ShellNode::Redirected(node, redirects) => {
                self.span =
                    redirects.first().map_or(self.span.clone(), |first| first.word.span.clone());
                self.redirected(redirects, input, |analyser, input, _| analyser.walk(node, input))
            }
            ShellNode::Pipeline(parts) => {
                parts.iter().enumerate().fold(input.clone(), |stream, (index, part)| {
                    let last = index + 1 == parts.len();
                    let output = self.in_subshell(|analyser| {
                        analyser.must_succeed_if(last, |analyser| analyser.walk(part, &stream))
                    });
                    if !last && matches!(output, Stream::Empty) { Stream::text("") } else { output }
                })
            }
            ShellNode::Chain(parts) => self.chain(parts, input),
            ShellNode::List(items) => {
                items.iter().enumerate().fold(Stream::Empty, |before, (index, item)| {
                    let output = self.must_succeed_if(index + 1 == items.len(), |analyser| {
                        analyser.walk(item, input)
                    });
                    if let Some(folder) = self.shell.cwd_after_failed_cd.take() {
                        self.shell.cwd = folder;
                    }
                    self.concatenated(before, output)
                })
            }
            ShellNode::Subshell(node) => self.in_subshell(|analyser| analyser.walk(node, input)),
            ShellNode::MayFail(node) => {
                self.may_fail(|analyser| analyser.walk_assuming_cd_succeeds(node, input))
            }
            ShellNode::Maybe(node) => {
                self.run_conditionally(|analyser| analyser.walk_assuming_cd_succeeds(node, input))
            }
            ShellNode::Unordered(node) => self.run_unordered(|analyser| analyser.walk(node, input)),
            ShellNode::If(branches) => self.walk_if(branches, input),
            ShellNode::Case { value, branches, falls_through } => {
                self.walk_case(value, branches, *falls_through, input)
            }
            ShellNode::For { name, values, body } => {
                let mut values = match values {
                    Some(words) => self.expand_all(words, input),
                    None => self.variable("@").map_or(vec![Arg::many()], |all| all.to_vec()),
                };
                if values.iter().all(|value| value.parse::<i64>().is_ok()) {
                    values.truncate(NUMBERED_ROUNDS);
                }
                values.into_iter().fold(Stream::Empty, |before, value| {
                    // One iteration stands for many here, so an earlier iteration may already have
                    // changed anything.
                    if value.is_many() {
                        self.changes.assume_any();
                    }
                    self.set(name, vec![value]);
                    let output = self.walk(body, input);
                    self.concatenated(before, output)
                })
            }
            ShellNode::Function { name, body } => {
                self.define(name, body);
                Stream::Empty
            }
        }
    }

    fn chain(&mut self, parts: &[(bool, ShellNode)], input: &Stream) -> Stream {
        let last_or = parts.iter().rposition(|(follows_or, _)| *follows_or);
        // An ordinary command is assumed to succeed, but a test may well fail.
        let mut tested = false;
        let mut before_test = None;
        let mut output = Stream::Empty;
        let mut result = None;
        for (index, (follows_or, part)) in parts.iter().enumerate() {
            if result == Some(*follows_or) {
                continue;
            }
            if (tested || *follows_or) && before_test.is_none() {
                before_test = Some(self.shell.clone());
            }
            let must_succeed = last_or.is_none_or(|last| index > last);
            let walk =
                if tested || !must_succeed { Self::walk_assuming_cd_succeeds } else { Self::walk };
            let run = |analyser: &mut Self| {
                analyser.must_succeed_if(must_succeed, |analyser| walk(analyser, part, input))
            };
            let (printed, own_result) = self.walk_condition(part, |analyser| {
                if *follows_or { analyser.run_conditionally(run) } else { run(analyser) }
            });
            result = own_result.filter(|_| index == 0 || result.is_some());
            output = self.concatenated(output, printed);
            tested |= is_test(part);
        }
        if let Some(before) = before_test.filter(|_| tested) {
            self.forget_changes(&before);
        }
        output
    }

    fn simple(&mut self, words: &[Word], redirects: &[Redirect], input: &Stream) -> Stream {
        let count = words.iter().take_while(|word| word.assigns().is_some()).count();
        let (assignments, words) = words.split_at(count);
        let program = words.first().and_then(Word::bare).unwrap_or_default();
        let declares = in_list(program, "export local declare typeset readonly");
        let mut args = Vec::new();
        for word in words {
            match word.assigns() {
                Some(name) if declares => {
                    self.assign(word, input);
                    // With no argument, `export` would list the environment.
                    args.push(Arg::new(name));
                }
                _ => args.extend(self.expand(word, input)),
            }
        }
        let run = |analyser: &mut Self| {
            assignments.iter().for_each(|word| analyser.assign(word, input));
            analyser.redirected(redirects, input, |analyser, input, stdout_file| {
                analyser.call(&args, input, stdout_file)
            })
        };
        if assignments.is_empty() || args.is_empty() {
            return run(self);
        }
        let before = self.shell.variables.clone();
        let output = run(self);
        self.restore(assignments.iter().filter_map(Word::assigns), &before);
        output
    }

    fn assign(&mut self, word: &Word, input: &Stream) {
        let name = word.assigns().unwrap_or_default();
        let value = self.assigned(word, input);
        let replaces = match word.parts.first() {
            Some(WordPart::Bare(text)) => text[name.len()..].starts_with('='),
            _ => false,
        };
        self.set(name, if replaces { value } else { vec![Arg::new(UNKNOWN)] });
    }

    /// Analyses a command with its redirections. `run` gets the command's input, and the file in
    /// which its output is saved.
    fn redirected(
        &mut self,
        redirects: &[Redirect],
        input: &Stream,
        run: impl FnOnce(&mut Self, &Stream, Option<&Arg>) -> Stream,
    ) -> Stream {
        let mut input = input.clone();
        let mut outputs = Vec::new();
        for Redirect { kind, standard, word } in redirects {
            if *kind == RedirectKind::Text {
                let text = Stream::text(self.expand_text(word, &input));
                input = if *standard { text } else { input };
                continue;
            }
            // A `>(…)` is analysed before the command, so its input is unknown.
            for file in self.expand(word, &Stream::unknown()) {
                match kind {
                    RedirectKind::Read => {
                        self.use_file(&file, FileAccess::Read);
                        if *standard {
                            input = self.content(&file, &input);
                            let secret = self.secret_in_files(&input.sources());
                            input = secret.map_or(input, Stream::Secret);
                        }
                    }
                    RedirectKind::Copy if file.text == "-" || file.parse::<u32>().is_ok() => {}
                    RedirectKind::Append => outputs.push((file, FileAccess::Append, *standard)),
                    _ => outputs.push((file, FileAccess::Write, *standard)),
                }
            }
        }
        let last = outputs.iter().rfind(|(_, _, standard)| *standard);
        let stdout_file =
            last.filter(|(_, access, _)| *access == FileAccess::Write).map(|(file, ..)| file);
        let output = run(self, &input, stdout_file);
        for (file, access, standard) in &outputs {
            self.write(file, *access, &if *standard { output.clone() } else { Stream::unknown() });
        }
        if last.is_some() { Stream::Empty } else { output }
    }

    fn expand_all(&mut self, words: &[Word], input: &Stream) -> Vec<Arg> {
        words.iter().flat_map(|word| self.expand(word, input)).collect()
    }

    /// What two commands print, one after the other.
    pub fn concatenated(&mut self, first: Stream, second: Stream) -> Stream {
        match (first, second) {
            (Stream::Empty, only) | (only, Stream::Empty) => only,
            (first, second) if !self.spend((first.size() + second.size()) / 16) => {
                Stream::unknown()
            }
            (Stream::Text(first), Stream::Text(second)) => Stream::text(format!("{first}{second}")),
            (first, second) if let Some(secret) = self.secret_in_either(&first, &second) => {
                Stream::Secret(secret)
            }
            (first, second) => {
                let sources = [first.sources(), second.sources()].concat();
                self.spend(values::size(&sources));
                Stream::Unknown(sources.into())
            }
        }
    }
}

fn is_test(node: &ShellNode) -> bool {
    let ShellNode::Simple { words, .. } = node else {
        return matches!(node, ShellNode::MayFail(_));
    };
    words.first().is_some_and(|word| {
        word.assigns() == Some("_")
            || word.bare().is_some_and(|name| in_list(name, "[ test false grep"))
    })
}
