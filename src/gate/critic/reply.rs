//! The model's reply, and the check that its evidence is in the code.

use drawbridge_platform::chat;
use serde::{Deserialize, Serialize};
use similar::ChangeTag;

use super::diff::{Line, without_white_space};
use super::question::{Excerpt, Part};
use crate::{Hit, Severity};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reply {
    pub verdict: ReplyVerdict,
    pub cwe: u16,
    pub confidence: f64,
    reason: String,
    evidence: String,
    fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReplyVerdict {
    Pass,
    Warn,
    Block,
}

/// The line that a reply quotes.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub excerpt: &'a Excerpt<'a>,
    pub line: &'a Line,
}

/// The shortest quotation that counts, measured without white space. A shorter one occurs in almost
/// any code.
const MIN_EVIDENCE_BYTES: usize = 6;

impl Reply {
    /// Parses a reply leniently, because models that are not held to the schema often write
    /// `"CWE-89"`, or null for an empty field.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut fields: serde_json::Map<_, _> = chat::parse_reply(text)?;
        let number = |cwe: &str| cwe.trim().trim_start_matches("CWE-").parse::<u16>().ok();
        if let Some(cwe) = fields.get("cwe").and_then(|cwe| number(cwe.as_str()?)) {
            fields.insert("cwe".to_owned(), cwe.into());
        }
        let reply = match fields.get("verdict").is_some_and(|verdict| verdict == "pass") {
            true => Some(Self::pass()),
            false => serde_json::from_value::<Self>(fields.into()).ok(),
        };
        let reply = reply.filter(|reply| (0.0..=1.0).contains(&reply.confidence));
        reply.ok_or_else(|| chat::MALFORMED.to_owned())
    }

    fn pass() -> Self {
        let [reason, evidence, fix] = Default::default();
        Self { verdict: ReplyVerdict::Pass, cwe: 0, confidence: 0.0, reason, evidence, fix }
    }

    /// Finds the quotation in what the model was shown, preferably in an added line. It may span
    /// lines, differ in white space, and keep the diff's markers or the question's escapes.
    pub fn evidence_in<'a>(&self, part: &'a Part<'a>) -> Option<Evidence<'a>> {
        let unescaped = [("\\u003c", "<"), ("\\u0024", "$"), ("\\u0040", "@")]
            .iter()
            .fold(self.evidence.clone(), |text, (escape, character)| {
                text.replace(escape, character)
            });
        let unmarked = unescaped.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line));
        let quotes =
            [&self.evidence, &String::from_iter(unmarked)].map(|text| without_white_space(text));
        let quotes = quotes.iter().filter(|quote| quote.len() >= MIN_EVIDENCE_BYTES);
        let found = quotes.flat_map(|quote| {
            part.excerpts.iter().flat_map(move |excerpt| {
                let sides = [ChangeTag::Delete, ChangeTag::Insert].into_iter();
                let lines =
                    sides.flat_map(move |left_out| quoted_lines(excerpt.lines, left_out, quote));
                lines.map(move |line| Evidence { excerpt, line })
            })
        });
        found.min_by_key(|evidence| evidence.line.tag != ChangeTag::Insert)
    }

    /// Turns the reply into a hit. Only a fault in an added line can block, since one in any other
    /// line may be old, or the one that is being fixed.
    pub fn into_hit(self, Evidence { line, .. }: Evidence) -> Hit {
        let blocks = self.verdict == ReplyVerdict::Block && line.tag == ChangeTag::Insert;
        let cwe = Some(self.cwe).filter(|cwe| *cwe > 0);
        let indentation = line.text.chars().take_while(|character| character.is_whitespace());
        let hit = Hit {
            line: line.number,
            column: if line.tag == ChangeTag::Delete { 1 } else { indentation.count() + 1 },
            rule_id: cwe.map_or("critic.other".into(), |cwe| format!("critic.cwe-{cwe}").into()),
            cwe,
            severity: if blocks { Severity::High } else { Severity::Medium },
            confidence: self.confidence,
            message: format!("The critic, a model, says: {}", self.reason).into(),
            remediation: self.fix.into(),
            anchor: Hit::anchor_of(&line.text),
            flow: Vec::new(),
            callers: Vec::new(),
        };
        hit.made_safe("")
    }
}

/// The lines that each occurrence of `quote` covers, in the old or the new side of a hunk.
fn quoted_lines<'a>(lines: &'a [Line], left_out: ChangeTag, quote: &str) -> Vec<&'a Line> {
    let mut text = String::new();
    let mut ranges = Vec::new();
    for line in lines.iter().filter(|line| line.tag != left_out) {
        let start = text.len();
        text += &without_white_space(&line.text);
        ranges.extend((text.len() > start).then_some((start..text.len(), line)));
    }
    let covered = text.match_indices(quote).flat_map(|(at, _)| {
        let later = &ranges[ranges.partition_point(|(range, _)| range.end <= at)..];
        later.iter().take_while(move |(range, _)| range.start < at + quote.len())
    });
    covered.map(|(_, line)| *line).collect()
}
