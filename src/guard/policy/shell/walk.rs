//! Goes through a script's commands in order.

use super::super::limits::STEP;
use super::super::reader::Reader;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::super::{Access, among};
use super::tokens;
use super::tree::{Direction, Node, Redirect};
use super::words::{Piece, Word};

/// Rounds of a loop over numbers that are followed. The rest are more of the same.
const NUMBERED_ROUNDS: usize = 3;

impl Reader<'_> {
    pub fn command_line(&mut self, text: &str) {
        match tokens::parse(text, None) {
            Ok(script) => drop(self.walk(&script, &Stream::Empty)),
            Err(fault) => self.unreadable(fault),
        }
        // The shell may outlive this line, and run them later.
        for body in std::mem::take(&mut self.uncalled).into_values() {
            self.apart(|reader| reader.unchecked(|reader| reader.walk(&body, &Stream::Empty)));
        }
    }

    /// Follows text that the current command hands to a shell.
    pub fn script(&mut self, text: &str, input: &Stream) -> Stream {
        if !self.spend(STEP + 4 * text.len()) {
            return Stream::unknown();
        }
        let pinned = self.span.clone();
        match tokens::parse(text, Some(pinned)) {
            Ok(script) => self.walk(&script, input),
            Err(fault) => {
                self.unreadable(fault);
                Stream::unknown()
            }
        }
    }

    /// Returns what the node prints.
    pub(super) fn walk(&mut self, node: &Node, input: &Stream) -> Stream {
        let outer = self.span.clone();
        let output = self.deeper(|reader| reader.step(node, input));
        self.span = outer;
        output
    }

    /// For a condition and what depends on one, where the script is taken to know what is there.
    fn walk_tested(&mut self, node: &Node, input: &Stream) -> Stream {
        let lets_cd_fail = std::mem::take(&mut self.lets_cd_fail);
        let output = self.walk(node, input);
        self.lets_cd_fail = lets_cd_fail;
        output
    }

    fn step(&mut self, node: &Node, input: &Stream) -> Stream {
        match node {
            Node::Simple { words, redirects, span } => {
                self.span = span.clone();
                self.reading.commands.push(span.clone());
                self.simple(words, redirects, input)
            }
            Node::Redirected(node, redirects) => {
                self.span =
                    redirects.first().map_or(self.span.clone(), |first| first.word.span.clone());
                self.redirected(redirects, input, |reader, input, _| reader.walk(node, input))
            }
            Node::Pipeline(parts) => {
                parts.iter().enumerate().fold(input.clone(), |stream, (index, part)| {
                    let last = index + 1 == parts.len();
                    let output = self.apart(|reader| {
                        reader.checked_if(last, |reader| reader.walk(part, &stream))
                    });
                    if !last && matches!(output, Stream::Empty) { Stream::text("") } else { output }
                })
            }
            Node::Chain(parts) => self.chain(parts, input),
            Node::List(items) => {
                items.iter().enumerate().fold(Stream::Empty, |before, (index, item)| {
                    let output = self
                        .checked_if(index + 1 == items.len(), |reader| reader.walk(item, input));
                    if let Some(folder) = self.scope.stays_in.take() {
                        self.scope.cwd = folder;
                    }
                    self.concatenated(before, output)
                })
            }
            Node::Subshell(node) => self.apart(|reader| reader.walk(node, input)),
            Node::Unchecked(node) => self.unchecked(|reader| reader.walk_tested(node, input)),
            Node::Maybe(node) => self.maybe(|reader| reader.walk_tested(node, input)),
            Node::Words(words) => {
                self.expand_all(words, input);
                Stream::Empty
            }
            Node::For { name, values, body } => {
                let mut values = match values {
                    Some(words) => self.expand_all(words, input),
                    None => self.variable("@").map_or(vec![Arg::many()], |all| all.to_vec()),
                };
                if values.iter().all(|value| value.parse::<i64>().is_ok()) {
                    values.truncate(NUMBERED_ROUNDS);
                }
                values.into_iter().fold(Stream::Empty, |before, value| {
                    self.set(name, vec![value]);
                    let output = self.walk(body, input);
                    self.concatenated(before, output)
                })
            }
            Node::Function { name, body } => {
                self.define(name, body);
                Stream::Empty
            }
        }
    }

    fn chain(&mut self, parts: &[(bool, Node)], input: &Stream) -> Stream {
        let last_or = parts.iter().rposition(|(follows_or, _)| *follows_or);
        // A step that does something is taken to succeed. A test may well not.
        let mut tested = false;
        let mut before_test = None;
        let mut output = Stream::Empty;
        for (index, (follows_or, part)) in parts.iter().enumerate() {
            if (tested || *follows_or) && before_test.is_none() {
                before_test = Some(self.scope.clone());
            }
            let checked = last_or.is_none_or(|last| index > last);
            let walk = if tested || !checked { Self::walk_tested } else { Self::walk };
            let run =
                |reader: &mut Self| reader.checked_if(checked, |reader| walk(reader, part, input));
            let printed = if *follows_or { self.maybe(run) } else { run(self) };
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
        let declares = among(program, "export local declare typeset readonly");
        let mut args = Vec::new();
        for word in words {
            match word.assigns() {
                Some(_) if declares => self.assign(word, input),
                _ => args.extend(self.expand(word, input)),
            }
        }
        let run = |reader: &mut Self| {
            assignments.iter().for_each(|word| reader.assign(word, input));
            reader.redirected(redirects, input, |reader, input, saved| {
                reader.call(&args, input, saved)
            })
        };
        if assignments.is_empty() || args.is_empty() {
            return run(self);
        }
        let before = self.scope.variables.clone();
        let output = run(self);
        self.restore(assignments.iter().filter_map(Word::assigns), &before);
        output
    }

    fn assign(&mut self, word: &Word, input: &Stream) {
        let name = word.assigns().unwrap_or_default();
        let value = self.assigned(word, input);
        let replaces = match word.pieces.first() {
            Some(Piece::Bare(text)) => text[name.len()..].starts_with('='),
            _ => false,
        };
        self.set(name, if replaces { value } else { vec![Arg::new(UNKNOWN)] });
    }

    /// `run` gets its input, and the file in which its output is saved.
    fn redirected(
        &mut self,
        redirects: &[Redirect],
        input: &Stream,
        run: impl FnOnce(&mut Self, &Stream, Option<&Arg>) -> Stream,
    ) -> Stream {
        let mut input = input.clone();
        let mut outputs = Vec::new();
        for Redirect { kind, standard, word } in redirects {
            if *kind == Direction::Text {
                let text = Stream::text(self.expand_text(word, &input));
                input = if *standard { text } else { input };
                continue;
            }
            // What a command prints is not known to a `>(…)` that is read before it.
            for file in self.expand(word, &Stream::unknown()) {
                match kind {
                    Direction::Read => {
                        self.touch(&file, Access::Read);
                        if *standard {
                            input = self.content(&file, &input);
                        }
                    }
                    Direction::Copy if file.text == "-" || file.parse::<u32>().is_ok() => {}
                    Direction::Append => outputs.push((file, Access::Append, *standard)),
                    _ => outputs.push((file, Access::Write, *standard)),
                }
            }
        }
        let last = outputs.iter().rfind(|(_, _, standard)| *standard);
        let saved = last.filter(|(_, access, _)| *access == Access::Write).map(|(file, ..)| file);
        let output = run(self, &input, saved);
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
            (first, second) => {
                let sources = [first.sources(), second.sources()].concat();
                self.spend(values::size(&sources));
                Stream::Unknown(sources.into())
            }
        }
    }
}

fn is_test(node: &Node) -> bool {
    let Node::Simple { words, .. } = node else { return matches!(node, Node::Unchecked(_)) };
    words.first().is_some_and(|word| {
        word.assigns() == Some("_")
            || word.bare().is_some_and(|name| among(name, "[ test false grep"))
    })
}
