//! Parses tokens with brush-parser, and keeps what decides which commands run.

use std::ops::Range;
use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};
use brush_parser::{ParserOptions, Token};

use super::tokens::{SYNTAX, SyntaxError};
use super::words::Word;

pub enum ShellNode {
    Simple {
        words: Vec<Word>,
        redirects: Vec<Redirect>,
        span: Range<usize>,
    },
    Redirected(Box<ShellNode>, Vec<Redirect>),
    Pipeline(Vec<ShellNode>),
    /// Commands joined by `&&` and `||`, each with whether it follows `||`.
    Chain(Vec<(bool, ShellNode)>),
    List(Vec<ShellNode>),
    Subshell(Box<ShellNode>),
    /// A part that runs, but the line can succeed even if it fails.
    MayFail(Box<ShellNode>),
    /// A part that may or may not run.
    Maybe(Box<ShellNode>),
    /// A part that runs repeatedly or in the background, so later commands may come before it.
    Unordered(Box<ShellNode>),
    /// Each branch, with its condition unless it is the `else`.
    If(Vec<(Option<ShellNode>, ShellNode)>),
    Case {
        value: Word,
        /// The patterns and the commands of each branch.
        branches: Vec<(Vec<Word>, Option<ShellNode>)>,
        falls_through: bool,
    },
    For {
        name: String,
        values: Option<Vec<Word>>,
        body: Box<ShellNode>,
    },
    Function {
        name: String,
        body: Rc<ShellNode>,
    },
}

pub struct Redirect {
    pub kind: RedirectKind,
    /// Whether it is standard input or output.
    pub standard: bool,
    pub word: Word,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RedirectKind {
    Read,
    /// A here-document or a here-string.
    Text,
    Write,
    Append,
    /// `>&`, before a number or a file.
    Copy,
}

pub fn build(tokens: &[Token], words: Vec<Word>) -> Result<ShellNode, SyntaxError> {
    let program =
        brush_parser::parse_tokens(tokens, &ParserOptions::default()).map_err(|_| SYNTAX)?;
    let mut builder = Builder { words };
    Ok(ShellNode::List(program.complete_commands.iter().map(|list| builder.list(list)).collect()))
}

struct Builder {
    words: Vec<Word>,
}

impl Builder {
    /// Takes the word that a numbered placeholder such as `w3` stands for.
    fn word(&mut self, stand_in: &str) -> Word {
        let number = stand_in.strip_prefix('w').and_then(|number| number.parse::<usize>().ok());
        number.and_then(|number| self.words.get_mut(number)).map(std::mem::take).unwrap_or_default()
    }

    fn words(&mut self, words: &[ast::Word]) -> Vec<Word> {
        words.iter().map(|word| self.word(&word.value)).collect()
    }

    fn list(&mut self, list: &ast::CompoundList) -> ShellNode {
        let items = list.0.iter().map(|ast::CompoundListItem(chain, separator)| {
            let mut parts = vec![(false, self.pipeline(&chain.first))];
            parts.extend(chain.additional.iter().map(|part| match part {
                ast::AndOr::And(pipeline) => (false, self.pipeline(pipeline)),
                ast::AndOr::Or(pipeline) => (true, self.pipeline(pipeline)),
            }));
            let chain = if parts.len() == 1 { parts.remove(0).1 } else { ShellNode::Chain(parts) };
            match separator {
                ast::SeparatorOperator::Sequence => chain,
                ast::SeparatorOperator::Async => {
                    let job = ShellNode::Subshell(ShellNode::Unordered(chain.into()).into());
                    ShellNode::MayFail(job.into())
                }
            }
        });
        let mut items: Vec<_> = items.collect();
        if items.len() == 1 { items.remove(0) } else { ShellNode::List(items) }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> ShellNode {
        let mut parts: Vec<_> = pipeline.seq.iter().map(|command| self.command(command)).collect();
        let node = if parts.len() == 1 { parts.remove(0) } else { ShellNode::Pipeline(parts) };
        if pipeline.bang { ShellNode::MayFail(node.into()) } else { node }
    }

    fn command(&mut self, command: &ast::Command) -> ShellNode {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => self.redirected(compound, redirects),
            ast::Command::Function(function) => ShellNode::Function {
                name: self.word(&function.fname.value).literal().unwrap_or_default(),
                body: self.redirected(&function.body.0, &function.body.1).into(),
            },
            // The lexer never emits `[[`.
            ast::Command::ExtendedTest(..) => ShellNode::List(Vec::new()),
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> ShellNode {
        let mut words = self.words(simple.word_or_name.as_slice());
        let mut redirects = Vec::new();
        let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
        for item in prefix.chain(simple.suffix.iter().flat_map(|suffix| &suffix.0)) {
            match item {
                Item::IoRedirect(redirect) => redirects.extend(self.redirect(redirect)),
                Item::Word(word) => words.push(self.word(&word.value)),
                // The lexer emits assignments and process substitutions as ordinary words.
                Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => {}
            }
        }
        let all = words.iter().chain(redirects.iter().map(|redirect| &redirect.word));
        let spans = all.map(|word| word.span.clone()).filter(|span| !span.is_empty());
        let span = spans
            .reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
            .unwrap_or_default();
        ShellNode::Simple { words, redirects, span }
    }

    fn redirected(
        &mut self,
        compound: &Compound,
        redirects: &Option<ast::RedirectList>,
    ) -> ShellNode {
        let node = self.compound(compound);
        let Some(redirects) = redirects else { return node };
        let redirects = redirects.0.iter().filter_map(|redirect| self.redirect(redirect));
        ShellNode::Redirected(node.into(), redirects.collect())
    }

    fn compound(&mut self, compound: &Compound) -> ShellNode {
        let node = match compound {
            Compound::BraceGroup(group) => return self.list(&group.list),
            Compound::Subshell(subshell) => {
                return ShellNode::Subshell(self.list(&subshell.list).into());
            }
            Compound::ForClause(clause) => ShellNode::For {
                name: self.word(&clause.variable_name).literal().unwrap_or_default(),
                values: clause.values.as_ref().map(|values| self.words(values)),
                body: self.list(&clause.body.list).into(),
            },
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                let condition = self.list(&clause.0);
                let body = ShellNode::Maybe(self.list(&clause.1.list).into());
                ShellNode::Unordered(ShellNode::List(vec![condition, body]).into())
            }
            Compound::IfClause(clause) => {
                let first = (Some(self.list(&clause.condition)), self.list(&clause.then));
                let others = clause.elses.iter().flatten().map(|other| {
                    let condition = other.condition.as_ref().map(|list| self.list(list));
                    (condition, self.list(&other.body))
                });
                ShellNode::If([first].into_iter().chain(others).collect())
            }
            Compound::CaseClause(clause) => ShellNode::Case {
                value: self.word(&clause.value.value),
                branches: Vec::from_iter(clause.cases.iter().map(|case| {
                    (self.words(&case.patterns), case.cmd.as_ref().map(|list| self.list(list)))
                })),
                falls_through: (clause.cases.iter())
                    .any(|case| !matches!(case.post_action, ast::CaseItemPostAction::ExitCase)),
            },
            // The lexer never emits these.
            Compound::Arithmetic(_) | Compound::ArithmeticForClause(_) | Compound::Coprocess(_) => {
                ShellNode::List(Vec::new())
            }
        };
        ShellNode::MayFail(node.into())
    }

    fn redirect(&mut self, redirect: &ast::IoRedirect) -> Option<Redirect> {
        use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as To, IoRedirect};
        let (number, kind, word) = match redirect {
            IoRedirect::File(number, kind, To::Filename(word) | To::Duplicate(word)) => {
                let kind = match kind {
                    Kind::Read => RedirectKind::Read,
                    Kind::Write | Kind::Clobber | Kind::ReadAndWrite => RedirectKind::Write,
                    Kind::Append => RedirectKind::Append,
                    Kind::DuplicateInput | Kind::DuplicateOutput => RedirectKind::Copy,
                };
                (*number, kind, word)
            }
            IoRedirect::HereString(number, word) => (*number, RedirectKind::Text, word),
            IoRedirect::OutputAndError(word, true) => (None, RedirectKind::Append, word),
            IoRedirect::OutputAndError(word, false) => (None, RedirectKind::Write, word),
            IoRedirect::File(..) | IoRedirect::HereDocument(..) => return None,
        };
        let usual = i32::from(!matches!(kind, RedirectKind::Read | RedirectKind::Text));
        let standard = number.is_none_or(|number| number == usual);
        Some(Redirect { kind, standard, word: self.word(&word.value) })
    }
}
