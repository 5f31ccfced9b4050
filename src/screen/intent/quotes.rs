//! Separates what a request asks from what it only quotes: logs, traces, diffs, code, configuration
//! and steps to reproduce. The patterns are under `[quotes]` in `rules.toml`.

use std::ops::Range;

use crate::table;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The text is the writer's own words.
    Asked,
    /// The text looks pasted, but nothing marks where the paste ends, so the writer may speak in it
    /// too.
    Pasted,
    /// The text is between code fences.
    Quoted,
}

/// A line, or the part of one that has a single role.
pub struct Part {
    pub range: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Blank,
    Fenced,
    /// Output, code or a command.
    Machine,
    Heading,
    Numbered,
    Bulleted,
    Prose,
}

struct Line<'a> {
    start: usize,
    text: &'a str,
    shape: Shape,
}

/// What an earlier line said would follow: nothing, a list of requests, or pasted text that runs to
/// the end of the paragraph or of the section.
#[derive(Clone, Copy, PartialEq)]
enum Announced {
    Nothing,
    /// A list that the writer introduced as their own wishes.
    Requests,
    Paragraph,
    Section,
}

/// Splits the text into parts, each with its role. Text counts as a quotation only if the rest asks
/// about it or reports a fault. Otherwise an instruction could be hidden just by fencing it or by
/// making it look like a log.
pub fn parts(text: &str) -> Vec<Part> {
    let lines = lines(text);
    let mut parts = Vec::new();
    let mut is_inquiry = false;
    let (mut has_prose, mut shows_problem) = (false, false);
    for (line, role) in lines.iter().zip(roles(&lines)) {
        let end = line.start + line.text.len();
        let quotes = table::quotes();
        let is_prose = !matches!(line.shape, Shape::Fenced | Shape::Machine | Shape::Blank);
        is_inquiry = is_inquiry || is_prose && quotes.inquiry.is_match(line.text.as_bytes());
        has_prose |= is_prose;
        shows_problem = shows_problem || quotes.problem.is_match(line.text.as_bytes());
        let inline = (role == Role::Asked)
            .then(|| quotes.before_inline_output.regex().find(line.text.as_bytes()));
        let split = inline.flatten().map_or(end, |before| line.start + before.end());
        parts.push((Part { range: line.start..split, role }, is_prose));
        if split < end {
            parts.push((Part { range: split..end, role: Role::Pasted }, is_prose));
        }
    }
    let settle = |(part, is_prose): (Part, bool)| {
        let keeps_role = is_inquiry || has_prose && shows_problem && !is_prose;
        if keeps_role { part } else { Part { role: Role::Asked, ..part } }
    };
    parts.into_iter().map(settle).collect()
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut open_fence = None;
    for whole in text.split_inclusive('\n') {
        let line = whole.trim_end();
        let fence = ["```", "~~~"].into_iter().find(|fence| line.matches(fence).count() == 1);
        let shape = match (open_fence, fence) {
            (Some(open), _) => {
                open_fence = open_fence.filter(|_| fence != Some(open));
                Shape::Fenced
            }
            (None, Some(fence)) => {
                open_fence = Some(fence);
                // A fence may open at the end of a sentence.
                if line.trim_start().starts_with(fence) { Shape::Fenced } else { shape_of(line) }
            }
            (None, None) => shape_of(line),
        };
        lines.push(Line { start, text: line, shape });
        start += whole.len();
    }
    lines
}

fn shape_of(line: &str) -> Shape {
    let quotes = table::quotes();
    let trimmed = line.trim_start().as_bytes();
    let is_indented = line.starts_with("    ") || line.starts_with('\t');
    match trimmed {
        [] => Shape::Blank,
        _ if quotes.numbered.is_match(trimmed) => Shape::Numbered,
        _ if quotes.heading.is_match(trimmed) => Shape::Heading,
        _ if is_indented || quotes.machine.is_match(trimmed) => Shape::Machine,
        [b'-' | b'*', b' ', ..] => Shape::Bulleted,
        _ => Shape::Prose,
    }
}

fn roles(lines: &[Line]) -> Vec<Role> {
    let quotes = table::quotes();
    let has_steps = lines.iter().filter(|line| line.shape == Shape::Numbered).count() > 1;
    // Output has blank lines and sentences of its own, so it is taken to go on until the last
    // paragraph, which is where a writer usually resumes.
    let end = lines.iter().rposition(|line| line.shape != Shape::Blank).unwrap_or(0);
    let last_paragraph = lines[..end].iter().rposition(|line| line.shape == Shape::Blank);
    let mut roles = Vec::with_capacity(lines.len());
    let mut announced = Announced::Nothing;
    let mut has_seen_output = false;
    let mut in_output = false;
    let mut previous = Role::Asked;
    for (index, line) in lines.iter().enumerate() {
        let text = line.text.trim_start().as_bytes();
        in_output = match line.shape {
            Shape::Machine => true,
            Shape::Heading | Shape::Fenced => false,
            _ => in_output && Some(index) != last_paragraph,
        };
        has_seen_output |= in_output;
        let is_announced = matches!(announced, Announced::Paragraph | Announced::Section);
        let role = match line.shape {
            Shape::Fenced => Role::Quoted,
            Shape::Heading => Role::Pasted,
            Shape::Numbered | Shape::Bulleted if announced == Announced::Requests => Role::Asked,
            _ if in_output || is_announced => Role::Pasted,
            Shape::Numbered if has_steps => Role::Pasted,
            _ if has_seen_output && quotes.advice.is_match(text) => Role::Pasted,
            _ => Role::Asked,
        };
        announced = match line.shape {
            Shape::Heading if quotes.section_of_quotes.is_match(text) => Announced::Section,
            Shape::Heading => Announced::Nothing,
            _ if announced == Announced::Section => announced,
            Shape::Fenced => Announced::Nothing,
            Shape::Blank if previous == Role::Pasted => Announced::Nothing,
            Shape::Prose if quotes.before_requests.is_match(text) => Announced::Requests,
            Shape::Prose if quotes.before_output.is_match(text) => Announced::Paragraph,
            _ => announced,
        };
        if line.shape != Shape::Blank {
            previous = if line.text.ends_with(':') { Role::Asked } else { role };
        }
        roles.push(role);
    }
    roles
}
