//! Splits a script into tokens for brush-parser's grammar, in one pass.
//!
//! brush-parser's own tokenizer is not safe on hostile input. It never returns from `cat <<'' `,
//! its tokens let a long number cause a panic, and `( (rm x) )` passes for arithmetic. So the
//! grammar sees only keywords, operators and numbered placeholders for words, and the nesting depth
//! is checked here.

use std::ops::Range;

use brush_parser::{SourceSpan, Token};

use super::super::in_list;
use super::super::limits::{MAX_CASE_NESTING, MAX_NESTING, MAX_TOKENS};
use super::tree::{self, ShellNode};
use super::words::{Word, WordPart};

/// The shell's operators, longest first.
const OPERATORS: [&str; 22] = [
    "<<<", "<<-", "&>>", ";;&", "&&", "||", ";;", ";&", "|&", "&>", "<<", ">>", "<&", ">&", "<>",
    ">|", "<", ">", "|", "&", ";", "\n",
];

/// Finishes the sentence "The command cannot be analysed, because …".
pub type SyntaxError = &'static str;
pub const SYNTAX: SyntaxError = "it is not valid shell";
const TOO_DEEP: SyntaxError = "it is nested too deeply";

pub struct Lexer<'t> {
    pub text: &'t str,
    pub position: usize,
    depth: usize,
    /// For nested text, such as a here-document, the position in the command line that all its
    /// tokens get.
    within: Option<Range<usize>>,
}

/// What the next word can be.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    /// Keywords are recognised only in this position.
    #[default]
    Command,
    Argument,
    FunctionName,
    /// The word after `for`, `select` or `case`.
    Subject,
    /// The `in` or `do` after the subject.
    In,
}

#[derive(Clone, Copy, PartialEq)]
enum OpenBlock {
    Subshell,
    Block,
    /// A `case`, where a branch's patterns come next.
    Patterns,
    CaseBody,
}

#[derive(Default)]
struct Tokens {
    list: Vec<Token>,
    words: Vec<Word>,
    expect: Expect,
    open: Vec<OpenBlock>,
    heredocs: Vec<Heredoc>,
    dummy_span: SourceSpan,
}

struct Heredoc {
    word: usize,
    strip_tabs: bool,
}

pub fn parse(text: &str, within: Option<Range<usize>>) -> Result<ShellNode, SyntaxError> {
    Lexer { text, position: 0, depth: 0, within }.script(false)
}

impl<'t> Lexer<'t> {
    pub fn rest(&self) -> &'t str {
        &self.text[self.position..]
    }

    pub fn eat(&mut self, start: &str) -> bool {
        let found = self.rest().starts_with(start);
        self.position += if found { start.len() } else { 0 };
        found
    }

    pub fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|character| self.position += character.len_utf8())
    }

    pub fn span(&self, start: usize) -> Range<usize> {
        self.within.clone().unwrap_or(start..self.position)
    }

    /// A lexer for nested text that was taken from between `start` and the current position.
    pub fn inner<'i>(&self, text: &'i str, start: usize) -> Lexer<'i> {
        Lexer { text, position: 0, depth: self.depth, within: Some(self.span(start)) }
    }

    pub fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<T, SyntaxError> {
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
            self.position += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    /// Reads to the end of the text, or of the substitution that it is in.
    pub fn script(&mut self, substitution: bool) -> Result<ShellNode, SyntaxError> {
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
            let cases = tokens.open.iter().filter(|open| **open == OpenBlock::CaseBody).count();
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

    fn token(&mut self, tokens: &mut Tokens, substitution: bool) -> Result<(), SyntaxError> {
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
        self.position += digits + operator.len();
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
        if let (";;" | ";&" | ";;&", Some(open @ OpenBlock::CaseBody)) =
            (operator, tokens.open.last_mut())
        {
            *open = OpenBlock::Patterns;
        }
        if operator != "\n" || tokens.expect != Expect::In {
            tokens.expect = Expect::Command;
        }
        Ok(())
    }

    fn bracket(&mut self, tokens: &mut Tokens) -> Result<(), SyntaxError> {
        let start = self.position;
        let in_patterns = tokens.open.last() == Some(&OpenBlock::Patterns);
        if self.eat(")") {
            match tokens.open.pop() {
                Some(OpenBlock::Subshell) => {}
                Some(OpenBlock::Patterns) => tokens.open.push(OpenBlock::CaseBody),
                _ => return Err(SYNTAX),
            }
            tokens.operator(")");
        } else if in_patterns {
            self.position += 1;
        } else if let Some(expression) = self.arithmetic()? {
            tokens.test(expression, self.span(start));
        } else {
            self.position += 1;
            tokens.operator("(");
            self.skip_blanks();
            if self.eat(")") {
                tokens.operator(")");
            } else if tokens.expect == Expect::Command {
                // Keeps the grammar from taking two brackets for arithmetic.
                tokens.operator("\n");
                tokens.open.push(OpenBlock::Subshell);
            } else {
                return Err(SYNTAX);
            }
        }
        tokens.expect = Expect::Command;
        Ok(())
    }

    fn word_or_keyword(&mut self, tokens: &mut Tokens) -> Result<(), SyntaxError> {
        let start = self.position;
        let word = self.word()?;
        let bare = word.bare().unwrap_or_default();
        let in_patterns = tokens.open.last() == Some(&OpenBlock::Patterns);
        let ahead = self.rest().trim_start_matches([' ', '\t']);
        let (keyword, expect) = match (tokens.expect, bare) {
            (Expect::Subject, _) => (None, Expect::In),
            (Expect::FunctionName, _) => (None, Expect::Command),
            (Expect::In, "in") if in_patterns => (Some(bare), Expect::Command),
            (Expect::In, "in") => (Some(bare), Expect::Argument),
            (Expect::In, "do") => (Some(bare), Expect::Command),
            (Expect::Command, "esac" | "}" | "fi" | "done") if !in_patterns || bare == "esac" => {
                match (tokens.open.pop(), bare == "esac") {
                    (Some(OpenBlock::Block), false)
                    | (Some(OpenBlock::Patterns | OpenBlock::CaseBody), true) => {}
                    _ => return Err(SYNTAX),
                }
                (Some(bare), Expect::Command)
            }
            _ if in_patterns => (None, Expect::Argument),
            (Expect::Command, "{" | "if" | "while" | "until" | "for" | "select") => {
                tokens.open.push(OpenBlock::Block);
                match bare {
                    "for" if ahead.starts_with("((") => (Some("while"), Expect::Command),
                    "for" | "select" => (Some("for"), Expect::Subject),
                    _ => (Some(bare), Expect::Command),
                }
            }
            (Expect::Command, "case") => {
                tokens.open.push(OpenBlock::Patterns);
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
                let (words, is_simple) = self.double_brackets()?;
                match is_simple {
                    true => tokens.simple_test(words, self.span(start)),
                    false => {
                        let parts = words.into_iter().flat_map(|word| word.parts);
                        tokens.test(WordPart::Computed(parts.collect()), self.span(start));
                    }
                }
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

    /// The words of a `[[ … ]]`, and whether they are one comparison, as `test` could make it.
    fn double_brackets(&mut self) -> Result<(Vec<Word>, bool), SyntaxError> {
        let mut words = Vec::new();
        let mut has_operators = false;
        loop {
            self.skip_blanks();
            let rest = self.rest();
            let is_process = rest.get(..2).is_some_and(|start| in_list(start, "<( >("));
            if !is_process && rest.starts_with(['(', ')', '&', '|', '<', '>', '\n']) {
                self.position += 1;
                has_operators = true;
                continue;
            }
            let word = self.word()?;
            if word.bare() == Some("]]") {
                let is_simple = !has_operators && words.len() <= 3;
                return Ok((words, is_simple));
            }
            words.push(word);
        }
    }

    fn heredoc(
        &mut self,
        tag: &Word,
        strip_tabs: bool,
        substitution: bool,
    ) -> Result<Word, SyntaxError> {
        let start = self.position;
        let expands = tag.bare().is_some();
        let end = tag.literal().ok_or(SYNTAX)?;
        let mut body = String::new();
        while !self.rest().is_empty() {
            if strip_tabs {
                while self.eat("\t") {}
            }
            let first = self.rest().split('\n').next().unwrap_or_default();
            // Bash lets the closing bracket stand on the last line.
            if substitution && first.strip_prefix(&end).is_some_and(|rest| rest.contains(')')) {
                self.position += end.len();
                break;
            }
            let mut line = String::new();
            while let Some(character) = self.next().filter(|character| *character != '\n') {
                if !(expands && character == '\\') {
                    line.push(character);
                } else if !self.eat("\n") {
                    line.push(character);
                    line.extend(self.next());
                }
            }
            if line == end {
                break;
            }
            body.extend([&line, "\n"]);
        }
        let parts = match expands {
            true => self.inner(&body, start).nested(|inner| inner.quoted(None))?,
            false => vec![WordPart::Quoted(body)],
        };
        Ok(Word { parts, span: tag.span.start..self.span(start).end })
    }
}

impl Tokens {
    fn keyword(&mut self, text: &str) {
        self.list.push(Token::Word(text.into(), self.dummy_span.clone()));
    }

    fn operator(&mut self, text: &str) {
        self.list.push(Token::Operator(text.into(), self.dummy_span.clone()));
    }

    fn word(&mut self, word: Word) {
        self.keyword(&format!("w{}", self.words.len()));
        self.words.push(word);
    }

    /// Adds a `[[ … ]]` with one comparison, as `{ test …; }`.
    fn simple_test(&mut self, words: Vec<Word>, span: Range<usize>) {
        self.keyword("{");
        self.word(Word { parts: vec![WordPart::Bare("test".into())], span });
        words.into_iter().for_each(|word| self.word(word));
        self.operator(";");
        self.keyword("}");
    }

    /// Adds any other test, or an arithmetic expression, as `{ _=…; }`, which runs its
    /// substitutions and nothing else.
    fn test(&mut self, test: WordPart, span: Range<usize>) {
        self.keyword("{");
        self.word(Word { parts: vec![WordPart::Bare("_=".into()), test], span });
        self.operator(";");
        self.keyword("}");
    }
}
