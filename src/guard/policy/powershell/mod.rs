//! Reads PowerShell by translating it into a POSIX shell script that uses the same commands, files and
//! values. [`statements`] and [`words`] follow about_Parsing and about_Quoting_Rules in PowerShell's
//! manual. The translation is only ever analysed, and never run.

mod statements;
mod words;

use super::analyser::Analyser;
use super::limits::MAX_NESTING;
use super::values::Stream;

/// An error finishes the sentence "The command cannot be analysed, because …".
type Translated<T> = Result<T, &'static str>;

const SYNTAX: &str = "it is not valid PowerShell";
/// The shell variable that stands for `$PSScriptRoot`.
pub const SCRIPT_FOLDER: &str = "ps_psscriptroot";

struct Translator<'t> {
    rest: &'t str,
    depth: usize,
}

/// Analyses a PowerShell script, and returns what it prints.
pub fn run(analyser: &mut Analyser, text: &str) -> Stream {
    // A cmdlet that fails need not make the script fail.
    analyser.may_fake_success = true;
    // PowerShell takes typographic quotes and dashes for plain ones.
    let text = text.replace(['‘', '’', '‚', '‛'], "'").replace(['“', '”', '„'], "\"");
    let text = text.replace(['–', '—', '―'], "-").replace("\r\n", "\n").replace('\r', "\n");
    match (Translator { rest: &text, depth: 0 }).statements(None) {
        Ok(script) => analyser.script(&script.into_script(), &Stream::Empty),
        Err(error) => {
            analyser.unreadable(error);
            Stream::unknown()
        }
    }
}

impl<'t> Translator<'t> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn next_character(&mut self) -> Translated<char> {
        let character = self.rest.chars().next().ok_or(SYNTAX)?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'t str {
        let end = self.rest.find(|character| !is_wanted(character)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    /// Returns the text before `end`, and moves past `end` too.
    fn take_until(&mut self, end: &str) -> Translated<&'t str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or(SYNTAX)?;
        Ok(taken)
    }

    /// What follows `[`, up to the `]` that closes it.
    fn take_bracketed(&mut self) -> Translated<&'t str> {
        let mut depth = 1;
        let end = self.rest.find(|character| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            depth == 0
        });
        let (taken, rest) = self.rest.split_at(end.ok_or(SYNTAX)?);
        self.rest = &rest[1..];
        Ok(taken)
    }

    /// Skips white space and comments within a line.
    fn skip_spaces(&mut self) -> Translated<()> {
        loop {
            self.take_while(|character| character.is_whitespace() && character != '\n');
            if self.eat("<#") {
                self.take_until("#>")?;
            } else if self.eat("#") {
                self.take_while(|character| character != '\n');
            } else if !self.eat("`\n") {
                return Ok(());
            }
        }
    }

    fn skip_lines(&mut self) -> Translated<()> {
        self.skip_spaces()?;
        while self.eat("\n") {
            self.skip_spaces()?;
        }
        Ok(())
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Translated<T>) -> Translated<T> {
        if self.depth >= MAX_NESTING {
            return Err("it is nested too deeply");
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
