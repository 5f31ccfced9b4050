//! What can be broken beyond doubt, and the words for it.

use std::ops::Range;

use crate::Severity;
use crate::tree::Mark;

pub type Checked<T = ()> = Result<T, Breakage>;

pub struct Breakage {
    pub problem: Problem,
    pub at: usize,
}

/// Each `usize` is the offset of another place that the message names.
#[derive(Clone, Copy)]
pub enum Problem {
    /// `closer` came where this bracket's own was due.
    UnclosedBracket {
        closer: Option<usize>,
    },
    StrayCloser {
        misplaced: Option<usize>,
    },
    UnclosedString,
    UnclosedTemplate,
    UnclosedComment,
    UnclosedTag {
        closer: Option<usize>,
    },
    ConflictMarker,
    Fence,
    CutShort,
    MissingOperand,
    MissingOperator,
    StrayCharacter,
    MissingBody,
    MissingColon,
    MissingHandler,
    LoneDecorator,
    LoneClause,
    UnexpectedIndent,
    UnknownDedent,
    MixedTabs,
    Python2Statement,
}

const CONFIDENCE: f64 = 0.95;
/// How far a mark reaches along its line, either way.
const REACH_BYTES: usize = 120;

const CLOSE: &str = "Close it where its content ends. If the text was cut short, write the whole \
    file again, to its end.";
const REMOVE_CLOSER: &str = "Remove the extra bracket, or put back the line that opened it.";
const RESOLVE: &str = "Keep the right side of the conflict, and delete the other side and the \
    <<<<<<<, ======= and >>>>>>> lines.";
const UNFENCE: &str = "Write only the code: delete the ``` lines and any prose around them.";
const FINISH: &str = "Finish the statement. If the text was cut short, write the whole file again.";
const FINISH_PYTHON: &str = "Add the missing part. A body is indented further than its header, \
    and an empty one is `pass`. If the text was cut short, write the whole file again.";
const SEPARATE: &str = "Add the missing comma or operator. Make prose a comment.";
const RETYPE: &str = "Delete the character, or use the ASCII quote or operator that was meant.";
const REINDENT: &str = "Indent the line exactly as the other lines of its block, with the same \
    kind of white space.";
const CALL: &str = "Call it as a function, with parentheses: print(value).";

impl Problem {
    pub fn at<T>(self, at: usize) -> Checked<T> {
        Err(Breakage { problem: self, at })
    }

    fn rule(self) -> (&'static str, &'static str) {
        match self {
            Self::UnclosedBracket { .. } => ("syntax.bracket", CLOSE),
            Self::StrayCloser { .. } => ("syntax.bracket", REMOVE_CLOSER),
            Self::UnclosedString | Self::UnclosedTemplate => ("syntax.string", CLOSE),
            Self::UnclosedComment => ("syntax.comment", CLOSE),
            Self::UnclosedTag { .. } => ("syntax.tag", CLOSE),
            Self::ConflictMarker => ("syntax.conflict", RESOLVE),
            Self::Fence => ("syntax.fence", UNFENCE),
            Self::CutShort | Self::MissingOperand => ("syntax.incomplete", FINISH),
            Self::MissingBody | Self::MissingColon | Self::MissingHandler | Self::LoneDecorator => {
                ("syntax.incomplete", FINISH_PYTHON)
            }
            Self::MissingOperator => ("syntax.token", SEPARATE),
            Self::StrayCharacter => ("syntax.token", RETYPE),
            Self::LoneClause | Self::UnexpectedIndent | Self::UnknownDedent | Self::MixedTabs => {
                ("syntax.indentation", REINDENT)
            }
            Self::Python2Statement => ("syntax.python2", CALL),
        }
    }
}

impl Breakage {
    pub fn mark(&self, text: &str) -> Mark {
        let (rule_id, remediation) = self.problem.rule();
        Mark {
            rule_id,
            cwe: None,
            severity: Severity::High,
            confidence: CONFIDENCE,
            range: line_around(text, self.at),
            message: self.message(text),
            remediation,
        }
    }

    fn message(&self, text: &str) -> String {
        let here = place(text, self.at);
        let bracket = |at: usize| text.get(at..=at).unwrap_or_default();
        let this = bracket(self.at);
        match self.problem {
            Problem::UnclosedBracket { closer: None } => {
                format!("The `{this}` opened at {here} is never closed.")
            }
            Problem::UnclosedBracket { closer: Some(closer) } => format!(
                "The `{this}` opened at {here} is still open at the `{}` at {}.",
                bracket(closer),
                place(text, closer)
            ),
            Problem::StrayCloser { misplaced: None } => {
                format!("The `{this}` at {here} closes nothing.")
            }
            Problem::StrayCloser { misplaced: Some(extra) } => format!(
                "The `{this}` at {here} closes nothing. By its indentation, the extra bracket is at {}.",
                place(text, extra)
            ),
            Problem::UnclosedString => format!("The string opened at {here} is never closed."),
            Problem::UnclosedTemplate => {
                format!("The template string opened at {here} is never closed.")
            }
            Problem::UnclosedComment => format!("The `/*` at {here} has no `*/`."),
            Problem::UnclosedTag { closer: None } => {
                format!("The JSX tag opened at {here} is never closed.")
            }
            Problem::UnclosedTag { closer: Some(closer) } => format!(
                "The JSX tag opened at {here} is still open at another tag's end, at {}.",
                place(text, closer)
            ),
            Problem::ConflictMarker => "A merge-conflict marker is left in the code.".into(),
            Problem::Fence => "A Markdown code fence is left in the code.".into(),
            Problem::CutShort => "The file ends in the middle of a statement.".into(),
            Problem::MissingOperand => format!("Something must follow the token at {here}."),
            Problem::MissingOperator => {
                format!("The value at {here} follows another, with no comma or operator between.")
            }
            Problem::StrayCharacter => {
                format!("The character at {here} cannot stand outside a string or a comment.")
            }
            Problem::MissingBody => "No indented body follows this line's `:`.".into(),
            Problem::MissingColon => "This header does not end in `:`.".into(),
            Problem::MissingHandler => "This `try` has no `except` or `finally`.".into(),
            Problem::LoneDecorator => "No `def` or `class` follows this decorator.".into(),
            Problem::LoneClause => {
                "This clause lines up with no `if`, loop or `try` that it could continue.".into()
            }
            Problem::UnexpectedIndent => "This line is indented, but no block opens here.".into(),
            Problem::UnknownDedent => "This line's indentation matches no enclosing block.".into(),
            Problem::MixedTabs => "This line mixes tabs and spaces unlike its block.".into(),
            Problem::Python2Statement => {
                "Python 3 has no `print` or `exec` statement; both are functions.".into()
            }
        }
    }
}

/// A bracket alone would look the same as any other, so a mark takes in its line.
pub fn line_around(text: &str, at: usize) -> Range<usize> {
    let at = text.floor_char_boundary(at);
    let before = &text[text.ceil_char_boundary(at.saturating_sub(REACH_BYTES))..at];
    let after = &text[at..text.floor_char_boundary(at + REACH_BYTES)];
    let before = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let after = after.split('\n').next().unwrap_or_default();
    at - before.len()..at + after.len()
}

pub fn place(text: &str, at: usize) -> String {
    let before = &text[..text.floor_char_boundary(at)];
    let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1;
    let column = before.chars().rev().take_while(|&it| it != '\n').count() + 1;
    format!("line {line}, column {column}")
}
