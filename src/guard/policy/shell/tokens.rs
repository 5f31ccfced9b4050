//! Splits a script into tokens for brush-parser's grammar, in one pass.
//!
//! Its own tokenizer is not safe on hostile input: it never returns from `cat <<'' `, and what it
//! passes on lets a long number panic and `( (rm x) )` pass for arithmetic. So the grammar sees
//! only keywords, operators and numbered stand-ins for words, at a depth that is checked here.

use std::ops::Range;

use brush_parser::{SourceSpan, Token};

use super::super::among;
use super::super::limits::{MAX_CASE_NESTING, MAX_NESTING, MAX_TOKENS};
use super::tree::{self, Node};
use super::words::{Piece, Word};

/// Longest first.
const OPERATORS: [&str; 22] = [
    "<<<", "<<-", "&>>", ";;&", "&&", "||", ";;", ";&", "|&", "&>", "<<", ">>", "<&", ">&", "<>",
    ">|", "<", ">", "|", "&", ";", "\n",
];

/// Finishes the sentence "It cannot be read, because …".
pub type Fault = &'static str;
pub const SYNTAX: Fault = "it is not valid shell";
const TOO_DEEP: Fault = "it is nested too deeply";

pub struct Lexer<'t> {
    pub text: &'t str,
    pub at: usize,
    depth: usize,
    /// The span of everything, if the text is not the command line itself.
    within: Option<Range<usize>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    /// Only here is a keyword a keyword.
    #[default]
    Command,
    Argument,
    FunctionName,
    Subject,
    In,
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Subshell,
    Block,
    Patterns,
    CaseBody,
}

#[derive(Default)]
struct Tokens {
    list: Vec<Token>,
    words: Vec<Word>,
    expect: Expect,
    open: Vec<Open>,
    heredocs: Vec<Heredoc>,
    nowhere: SourceSpan,
}

struct Heredoc {
    word: usize,
    strip_tabs: bool,
}

pub fn parse(text: &str, within: Option<Range<usize>>) -> Result<Node, Fault> {
    Lexer { text, at: 0, depth: 0, within }.script(false)
}

impl<'t> Lexer<'t> {
    pub fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    pub fn eat(&mut self, start: &str) -> bool {
        let found = self.rest().starts_with(start);
        self.at += if found { start.len() } else { 0 };
        found
    }

    pub fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    pub fn span(&self, start: usize) -> Range<usize> {
        self.within.clone().unwrap_or(start..self.at)
    }

    /// For text taken from `start` up to here.
    pub fn inner<'i>(&self, text: &'i str, start: usize) -> Lexer<'i> {
        Lexer { text, at: 0, depth: self.depth, within: Some(self.span(start)) }
    }

    pub fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.depth >= MAX_NESTING {
            return Err(TOO_DEEP);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest().starts_with('#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    /// Reads to the end of the text, or of the substitution that it is in.
    pub fn script(&mut self, substitution: bool) -> Result<Node, Fault> {
        let mut tokens = Tokens::default();
        loop {
            self.skip_blanks();
            if substitution && tokens.open.is_empty() && self.eat(")") {
                break;
            }
            if self.rest().is_empty() {
                if substitution {
                    return Err(SYNTAX);
                }
                break;
            }
            self.token(&mut tokens, substitution)?;
            let cases = tokens.open.iter().filter(|open| **open == Open::CaseBody).count();
            if tokens.open.len() + self.depth > MAX_NESTING || cases > MAX_CASE_NESTING {
                return Err(TOO_DEEP);
            }
            if tokens.list.len() > MAX_TOKENS {
                return Err("it has too many words");
            }
        }
        if substitution && !tokens.heredocs.is_empty() {
            return Err(SYNTAX);
        }
        tree::build(&tokens.list, tokens.words)
    }

    fn token(&mut self, tokens: &mut Tokens, substitution: bool) -> Result<(), Fault> {
        let rest = self.rest();
        if rest.starts_with(['(', ')']) {
            return self.bracket(tokens);
        }
        let digits = rest.bytes().take(4).take_while(u8::is_ascii_digit).count();
        let after = &rest[digits..];
        let operator = OPERATORS.iter().find(|operator| after.starts_with(**operator));
        let is_process = after.starts_with("<(") || after.starts_with(">(");
        let Some(&operator) = operator
            .filter(|operator| !is_process && (digits == 0 || operator.starts_with(['<', '>'])))
        else {
            return self.word_or_keyword(tokens);
        };
        self.at += digits + operator.len();
        if operator.contains(['<', '>']) {
            if digits > 0 {
                tokens.keyword(&rest[..digits]);
            }
            let is_heredoc = matches!(operator, "<<" | "<<-");
            if is_heredoc {
                let strip_tabs = operator == "<<-";
                tokens.heredocs.push(Heredoc { word: tokens.words.len(), strip_tabs });
            }
            tokens.operator(if is_heredoc { "<<<" } else { operator });
            self.skip_blanks();
            tokens.word(self.word()?);
            tokens.expect = Expect::Argument;
            return Ok(());
        }
        tokens.operator(operator);
        if operator == "\n" {
            for Heredoc { word, strip_tabs } in std::mem::take(&mut tokens.heredocs) {
                tokens.words[word] = self.heredoc(&tokens.words[word], strip_tabs, substitution)?;
            }
        }
        if let (";;" | ";&" | ";;&", Some(open @ Open::CaseBody)) =
            (operator, tokens.open.last_mut())
        {
            *open = Open::Patterns;
        }
        if operator != "\n" || tokens.expect != Expect::In {
            tokens.expect = Expect::Command;
        }
        Ok(())
    }

    fn bracket(&mut self, tokens: &mut Tokens) -> Result<(), Fault> {
        let start = self.at;
        let in_patterns = tokens.open.last() == Some(&Open::Patterns);
        if self.eat(")") {
            match tokens.open.pop() {
                Some(Open::Subshell) => {}
                Some(Open::Patterns) => tokens.open.push(Open::CaseBody),
                _ => return Err(SYNTAX),
            }
            tokens.operator(")");
        } else if in_patterns {
            self.at += 1;
        } else if let Some(sum) = self.arithmetic()? {
            tokens.test(sum, self.span(start));
        } else {
            self.at += 1;
            tokens.operator("(");
            self.skip_blanks();
            if self.eat(")") {
                tokens.operator(")");
            } else if tokens.expect == Expect::Command {
                // Keeps the grammar from taking two brackets for arithmetic.
                tokens.operator("\n");
                tokens.open.push(Open::Subshell);
            } else {
                return Err(SYNTAX);
            }
        }
        tokens.expect = Expect::Command;
        Ok(())
    }

    fn word_or_keyword(&mut self, tokens: &mut Tokens) -> Result<(), Fault> {
        let start = self.at;
        let word = self.word()?;
        let bare = word.bare().unwrap_or_default();
        let in_patterns = tokens.open.last() == Some(&Open::Patterns);
        let ahead = self.rest().trim_start_matches([' ', '\t']);
        let (keyword, expect) = match (tokens.expect, bare) {
            (Expect::Subject, _) => (None, Expect::In),
            (Expect::FunctionName, _) => (None, Expect::Command),
            (Expect::In, "in") if in_patterns => (Some(bare), Expect::Command),
            (Expect::In, "in") => (Some(bare), Expect::Argument),
            (Expect::In, "do") => (Some(bare), Expect::Command),
            (Expect::Command, "esac" | "}" | "fi" | "done") if !in_patterns || bare == "esac" => {
                match (tokens.open.pop(), bare == "esac") {
                    (Some(Open::Block), false) | (Some(Open::Patterns | Open::CaseBody), true) => {}
                    _ => return Err(SYNTAX),
                }
                (Some(bare), Expect::Command)
            }
            _ if in_patterns => (None, Expect::Argument),
            (Expect::Command, "{" | "if" | "while" | "until" | "for" | "select") => {
                tokens.open.push(Open::Block);
                match bare {
                    "for" if ahead.starts_with("((") => (Some("while"), Expect::Command),
                    "for" | "select" => (Some("for"), Expect::Subject),
                    _ => (Some(bare), Expect::Command),
                }
            }
            (Expect::Command, "case") => {
                tokens.open.push(Open::Patterns);
                (Some(bare), Expect::Subject)
            }
            (Expect::Command, "then" | "elif" | "else" | "do" | "!") => {
                (Some(bare), Expect::Command)
            }
            (Expect::Command, "function") => (Some(bare), Expect::FunctionName),
            (Expect::Command, "time" | "coproc")
                if !ahead.starts_with('-') && !ahead.is_empty() =>
            {
                return Ok(());
            }
            (Expect::Command, "[[") => {
                let test = self.double_brackets()?;
                tokens.test(test, self.span(start));
                return Ok(());
            }
            _ => (None, Expect::Argument),
        };
        match keyword {
            Some(keyword) => tokens.keyword(keyword),
            None => tokens.word(word),
        }
        tokens.expect = expect;
        Ok(())
    }

    /// Only the substitutions in a `[[ … ]]` matter.
    fn double_brackets(&mut self) -> Result<Piece, Fault> {
        let mut pieces = Vec::new();
        loop {
            self.skip_blanks();
            let rest = self.rest();
            let is_process = rest.get(..2).is_some_and(|start| among(start, "<( >("));
            if !is_process && rest.starts_with(['(', ')', '&', '|', '<', '>', '\n']) {
                self.at += 1;
                continue;
            }
            let word = self.word()?;
            if word.bare() == Some("]]") {
                return Ok(Piece::Computed(pieces));
            }
            pieces.extend(word.pieces);
        }
    }

    fn heredoc(&mut self, tag: &Word, strip_tabs: bool, substitution: bool) -> Result<Word, Fault> {
        let (start, expands) = (self.at, tag.bare().is_some());
        let end = tag.literal().ok_or(SYNTAX)?;
        let mut body = String::new();
        while !self.rest().is_empty() {
            if strip_tabs {
                while self.eat("\t") {}
            }
            let first = self.rest().split('\n').next().unwrap_or_default();
            // Bash lets the closing bracket stand on the last line.
            if substitution && first.strip_prefix(&end).is_some_and(|rest| rest.contains(')')) {
                self.at += end.len();
                break;
            }
            let mut line = String::new();
            while let Some(c) = self.next().filter(|c| *c != '\n') {
                if !(expands && c == '\\') {
                    line.push(c);
                } else if !self.eat("\n") {
                    line.push(c);
                    line.extend(self.next());
                }
            }
            if line == end {
                break;
            }
            body.extend([&line, "\n"]);
        }
        let pieces = match expands {
            true => self.inner(&body, start).nested(|inner| inner.quoted(None))?,
            false => vec![Piece::Quoted(body)],
        };
        Ok(Word { pieces, span: tag.span.start..self.span(start).end })
    }
}

impl Tokens {
    fn keyword(&mut self, text: &str) {
        self.list.push(Token::Word(text.into(), self.nowhere.clone()));
    }

    fn operator(&mut self, text: &str) {
        self.list.push(Token::Operator(text.into(), self.nowhere.clone()));
    }

    fn word(&mut self, word: Word) {
        self.keyword(&format!("w{}", self.words.len()));
        self.words.push(word);
    }

    /// A test or a sum stands as `{ _=…; }`, which runs its substitutions and nothing else.
    fn test(&mut self, test: Piece, span: Range<usize>) {
        self.keyword("{");
        self.word(Word { pieces: vec![Piece::Bare("_=".into()), test], span });
        self.operator(";");
        self.keyword("}");
    }
}
