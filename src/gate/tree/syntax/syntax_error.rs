//! Syntax errors that are certain in every dialect, and their messages.

use std::ops::Range;

use crate::Severity;
use crate::tree::TreeFinding;

pub type ScanResult<T = ()> = Result<T, SyntaxError>;

pub struct SyntaxError {
    pub problem: SyntaxProblem,
    pub at: usize,
}

/// The kinds of syntax error. Each `usize` is the offset of a second position that the message
/// mentions.
#[derive(Clone, Copy)]
pub enum SyntaxProblem {
    /// `closer` is a different closing bracket, found where this one's was expected.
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
    Truncated,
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
/// How far a finding extends along its line in each direction.
const CONTEXT_BYTES: usize = 120;

const FIX_UNCLOSED: &str = "Close it where its content ends. If the text was cut short, write the whole \
    file again, to its end.";
const FIX_STRAY_CLOSER: &str = "Remove the extra bracket, or put back the line that opened it.";
const FIX_CONFLICT: &str = "Keep the correct side of the conflict, and delete the other side and the \
    <<<<<<<, ======= and >>>>>>> lines.";
const FIX_FENCE: &str = "Write only the code: delete the ``` lines and any prose around them.";
const FIX_INCOMPLETE: &str =
    "Finish the statement. If the text was cut short, write the whole file again.";
const FIX_INCOMPLETE_PYTHON: &str = "Add the missing part. A body is indented further than its header, \
    and an empty one is `pass`. If the text was cut short, write the whole file again.";
const FIX_MISSING_OPERATOR: &str = "Add the missing comma or operator. Make prose a comment.";
const FIX_STRAY_CHARACTER: &str =
    "Delete the character, or use the ASCII quote or operator that was meant.";
const FIX_INDENTATION: &str = "Indent the line exactly as the other lines of its block, with the same \
    kind of white space.";
const FIX_PYTHON_2: &str = "Call it as a function, with parentheses: print(value).";

impl SyntaxProblem {
    pub fn at<T>(self, at: usize) -> ScanResult<T> {
        Err(SyntaxError { problem: self, at })
    }

    fn rule(self) -> (&'static str, &'static str) {
        match self {
            Self::UnclosedBracket { .. } => ("syntax.bracket", FIX_UNCLOSED),
            Self::StrayCloser { .. } => ("syntax.bracket", FIX_STRAY_CLOSER),
            Self::UnclosedString | Self::UnclosedTemplate => ("syntax.string", FIX_UNCLOSED),
            Self::UnclosedComment => ("syntax.comment", FIX_UNCLOSED),
            Self::UnclosedTag { .. } => ("syntax.tag", FIX_UNCLOSED),
            Self::ConflictMarker => ("syntax.conflict", FIX_CONFLICT),
            Self::Fence => ("syntax.fence", FIX_FENCE),
            Self::Truncated | Self::MissingOperand => ("syntax.incomplete", FIX_INCOMPLETE),
            Self::MissingBody | Self::MissingColon | Self::MissingHandler | Self::LoneDecorator => {
                ("syntax.incomplete", FIX_INCOMPLETE_PYTHON)
            }
            Self::MissingOperator => ("syntax.token", FIX_MISSING_OPERATOR),
            Self::StrayCharacter => ("syntax.token", FIX_STRAY_CHARACTER),
            Self::LoneClause | Self::UnexpectedIndent | Self::UnknownDedent | Self::MixedTabs => {
                ("syntax.indentation", FIX_INDENTATION)
            }
            Self::Python2Statement => ("syntax.python2", FIX_PYTHON_2),
        }
    }
}

impl SyntaxError {
    pub fn finding(&self, text: &str) -> TreeFinding {
        let (rule_id, remediation) = self.problem.rule();
        TreeFinding {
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
        let here = describe_position(text, self.at);
        let bracket = |at: usize| text.get(at..=at).unwrap_or_default();
        let this = bracket(self.at);
        match self.problem {
            SyntaxProblem::UnclosedBracket { closer: None } => {
                format!("The `{this}` opened at {here} is never closed.")
            }
            SyntaxProblem::UnclosedBracket { closer: Some(closer) } => format!(
                "The `{this}` opened at {here} is still open at the `{}` at {}.",
                bracket(closer),
                describe_position(text, closer)
            ),
            SyntaxProblem::StrayCloser { misplaced: None } => {
                format!("The `{this}` at {here} closes nothing.")
            }
            SyntaxProblem::StrayCloser { misplaced: Some(extra) } => format!(
                "The `{this}` at {here} closes nothing. By its indentation, the extra bracket is at {}.",
                describe_position(text, extra)
            ),
            SyntaxProblem::UnclosedString => {
                format!("The string opened at {here} is never closed.")
            }
            SyntaxProblem::UnclosedTemplate => {
                format!("The template string opened at {here} is never closed.")
            }
            SyntaxProblem::UnclosedComment => format!("The `/*` at {here} has no `*/`."),
            SyntaxProblem::UnclosedTag { closer: None } => {
                format!("The JSX tag opened at {here} is never closed.")
            }
            SyntaxProblem::UnclosedTag { closer: Some(closer) } => format!(
                "The JSX tag opened at {here} is still open at another tag's end, at {}.",
                describe_position(text, closer)
            ),
            SyntaxProblem::ConflictMarker => "A merge-conflict marker is left in the code.".into(),
            SyntaxProblem::Fence => "A Markdown code fence is left in the code.".into(),
            SyntaxProblem::Truncated => "The file ends in the middle of a statement.".into(),
            SyntaxProblem::MissingOperand => format!("Something must follow the token at {here}."),
            SyntaxProblem::MissingOperator => {
                format!("The value at {here} follows another, with no comma or operator between.")
            }
            SyntaxProblem::StrayCharacter => {
                format!("The character at {here} cannot stand outside a string or a comment.")
            }
            SyntaxProblem::MissingBody => "No indented body follows this line's `:`.".into(),
            SyntaxProblem::MissingColon => "This header does not end in `:`.".into(),
            SyntaxProblem::MissingHandler => "This `try` has no `except` or `finally`.".into(),
            SyntaxProblem::LoneDecorator => "No `def` or `class` follows this decorator.".into(),
            SyntaxProblem::LoneClause => {
                "This clause lines up with no `if`, loop or `try` that it could continue.".into()
            }
            SyntaxProblem::UnexpectedIndent => {
                "This line is indented, but no block opens here.".into()
            }
            SyntaxProblem::UnknownDedent => {
                "This line's indentation matches no enclosing block.".into()
            }
            SyntaxProblem::MixedTabs => "This line mixes tabs and spaces unlike its block.".into(),
            SyntaxProblem::Python2Statement => {
                "Python 3 has no `print` or `exec` statement; both are functions.".into()
            }
        }
    }
}

/// The range of the line around an offset. A finding covers its line, because one bracket by itself
/// would look the same as any other.
pub fn line_around(text: &str, at: usize) -> Range<usize> {
    let at = text.floor_char_boundary(at);
    let before = &text[text.ceil_char_boundary(at.saturating_sub(CONTEXT_BYTES))..at];
    let after = &text[at..text.floor_char_boundary(at + CONTEXT_BYTES)];
    let before = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let after = after.split('\n').next().unwrap_or_default();
    at - before.len()..at + after.len()
}

pub fn describe_position(text: &str, at: usize) -> String {
    let before = &text[..text.floor_char_boundary(at)];
    let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1;
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    format!("line {line}, column {column}")
}
