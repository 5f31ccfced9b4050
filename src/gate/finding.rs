//! What an engine found, and the one function that turns that into a verdict.

use std::borrow::Cow;
use std::collections::HashMap;

use drawbridge_model::Bytes;
use drawbridge_screen as screen;
use drawbridge_screen::{Confidence, Screen, ScreenFinding, ScreenRule, Secret, Unchecked};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CacheKey, EngineName, FindingId};

/// A finding never contains a recognised secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CodeFinding {
    pub id: FindingId,
    pub engine: EngineName,
    pub file: String,
    /// The member of an archive or document that the finding is in. `line` and `column` then refer
    /// to that member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inside: Option<String>,
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    pub rule_id: Cow<'static, str>,
    pub cwe: Option<String>,
    pub severity: Severity,
    pub message: Cow<'static, str>,
    pub evidence: Cow<'static, str>,
    pub confidence: f64,
    pub remediation: Cow<'static, str>,
    /// The verdict that this finding would cause by itself.
    pub verdict: GateVerdict,
    /// The titles of the knowledge base's entries that the critic was shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    /// The project's folder, if the rule can be lowered there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The path that untrusted input takes, from its source to the sink.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flow: Vec<CodeLocation>,
    /// Calls of the function that the finding is in or about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<CodeLocation>,
}

/// A line anywhere in the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CodeLocation {
    /// Relative to the project.
    pub file: String,
    pub line: usize,
    /// Empty outside a named function.
    pub function: String,
    /// The line's text, without secrets.
    pub code: String,
}

/// A problem as an engine reports it, before the gate gives it an id and a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub line: usize,
    pub column: usize,
    pub rule_id: Cow<'static, str>,
    pub cwe: Option<u16>,
    pub severity: Severity,
    pub confidence: f64,
    pub message: Cow<'static, str>,
    pub remediation: Cow<'static, str>,
    /// A hash of the faulty code, which identifies it in any version of the file.
    pub anchor: u64,
    pub flow: Vec<CodeLocation>,
    pub callers: Vec<CodeLocation>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GateVerdict {
    #[default]
    Allow,
    Warn,
    Block,
}

/// Assigns ids to one engine's hits in one file. Repeats of the same code are numbered from the
/// top, so that their ids differ.
pub struct FindingIds {
    of_file: CacheKey,
    seen: HashMap<FindingId, u64>,
}

/// The lowest confidence at which a hit blocks.
const BLOCK_CONFIDENCE: f64 = 0.85;
/// Above this confidence, a hit of the taint engine blocks, because its flow is evidence enough.
const FLOW_CONFIDENCE: f64 = 0.7;
/// The lowest confidence at which a hit warns.
const WARN_CONFIDENCE: f64 = 0.6;
/// The CWE number of a secret in code.
const HARD_CODED_CREDENTIAL: u16 = 798;
const SECRET_REMEDIATION: &str = "Take the value out, and read it at run time from an environment \
    variable or a secret store. In an example or a test, use a plain placeholder such as YOUR_API_KEY. \
    If a real value must be stored, ask your person to put it there.";
const UNCHECKED_RULE: &str = "secret.unchecked";
const UNCHECKED_REMEDIATION: &str = "Look through it yourself before you share it, or scan its \
    contents as plain files.";
const MAX_SHOWN_BYTES: usize = 600;
/// How far past the shown part of a text the search for secrets goes, so that a secret that is cut
/// in two is still recognised.
const LOOK_AHEAD_BYTES: usize = 4 * 1024;

impl Hit {
    pub fn verdict(&self, engine: EngineName) -> GateVerdict {
        match (self.severity, self.confidence) {
            (Severity::Critical, _) if engine == EngineName::Secrets => GateVerdict::Block,
            (Severity::High, confidence)
                if engine == EngineName::Taint && confidence > FLOW_CONFIDENCE =>
            {
                GateVerdict::Block
            }
            (Severity::High | Severity::Critical, BLOCK_CONFIDENCE..) => GateVerdict::Block,
            (Severity::Medium | Severity::High | Severity::Critical, WARN_CONFIDENCE..) => {
                GateVerdict::Warn
            }
            _ => GateVerdict::Allow,
        }
    }

    pub fn capped_at_warning(self) -> Self {
        Self { confidence: self.confidence.min(WARN_CONFIDENCE), ..self }
    }

    pub fn of_screen_finding(found: ScreenFinding) -> Self {
        match found {
            ScreenFinding::Secret(Secret { rule, line, column, confidence, tag, .. }) => {
                Self { line, column, anchor: tag.into(), ..Self::of_secret_rule(rule, confidence) }
            }
            ScreenFinding::Unchecked(cause) => Self::of_unchecked(cause),
        }
    }

    /// A hit for the file as a whole.
    pub fn of_secret_rule(rule: &'static ScreenRule, confidence: Confidence) -> Self {
        let (severity, confidence) = match confidence {
            Confidence::Certain => (Severity::Critical, 0.95),
            Confidence::Likely => (Severity::High, 0.85),
            Confidence::Possible => (Severity::Medium, 0.6),
        };
        Self {
            line: 1,
            column: 1,
            rule_id: rule.id.as_str().into(),
            cwe: Some(HARD_CODED_CREDENTIAL),
            severity,
            confidence,
            message: rule.reason.as_str().into(),
            remediation: SECRET_REMEDIATION.into(),
            anchor: 0,
            flow: Vec::new(),
            callers: Vec::new(),
        }
    }

    /// A warning about content that could not be scanned, and so is not known to be clean.
    fn of_unchecked(cause: Unchecked) -> Self {
        Self {
            line: 1,
            column: 1,
            rule_id: UNCHECKED_RULE.into(),
            cwe: None,
            severity: Severity::Medium,
            confidence: WARN_CONFIDENCE,
            message: format!("It could not be checked: {cause}.").into(),
            remediation: UNCHECKED_REMEDIATION.into(),
            anchor: 0,
            flow: Vec::new(),
            callers: Vec::new(),
        }
    }

    /// Hashes code for [`Self::anchor`]. It ignores white space and the kind of quotes, which a
    /// formatter may change.
    pub fn anchor_of(code: &str) -> u64 {
        let kept =
            code.bytes().filter(|byte| !byte.is_ascii_whitespace() && !b"'\"".contains(byte));
        u64::from_le_bytes(
            CacheKey::default().and(Vec::from_iter(kept.take(LOOK_AHEAD_BYTES))).start(),
        )
    }

    /// Removes secrets from a message that another program wrote, which may quote `code`.
    pub fn made_safe(self, code: &str) -> Self {
        let [rule_id, message, remediation] =
            [&self.rule_id, &self.message, &self.remediation].map(|text| shown(text, code).into());
        Self { rule_id, message, remediation, ..self }
    }
}

impl CodeFinding {
    /// The flow and the callers, one line for each. A flow on one line adds nothing to the
    /// evidence.
    pub fn related_lines(&self) -> impl Iterator<Item = String> {
        let flow =
            self.flow.iter().filter(|_| self.flow.len() > 1 || self.flow[0].code != self.evidence);
        let label = if self.rule_id == "context.removed" { "Used at" } else { "Called at" };
        (flow.enumerate().map(|(at, step)| format!("Flow {}: {step}", at + 1)))
            .chain(self.callers.iter().map(move |caller| format!("{label}: {caller}")))
    }

    /// `file` and `evidence` must not contain secrets.
    pub fn new(
        (engine, id): (EngineName, FindingId),
        file: String,
        evidence: Cow<'static, str>,
        hit: Hit,
    ) -> Self {
        let verdict = hit.verdict(engine);
        let cwe = hit.cwe.map(|number| format!("CWE-{number}"));
        let Hit { line, column, rule_id, severity, confidence, message, remediation, .. } = hit;
        Self {
            id,
            engine,
            file,
            inside: None,
            entries: Vec::new(),
            project: None,
            line,
            column,
            rule_id,
            cwe,
            severity,
            message,
            evidence,
            confidence,
            remediation,
            verdict,
            flow: hit.flow,
            callers: hit.callers,
        }
    }
}

impl std::fmt::Display for CodeLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let file = self.file.replace(char::is_control, "\u{fffd}");
        write!(f, "{file}:{}: {}", self.line, self.code)
    }
}

impl FindingIds {
    /// `file` is the file's name within its project.
    pub fn new(engine: EngineName, file: &str) -> Self {
        Self {
            of_file: CacheKey::default().and(engine.to_string()).and(file),
            seen: HashMap::new(),
        }
    }

    pub fn next(&mut self, hit: &Hit) -> FindingId {
        let key = self.of_file.clone().and(&*hit.rule_id).and(hit.anchor.to_le_bytes());
        let repeats = self.seen.entry(Bytes(key.start())).or_default();
        *repeats += 1;
        Bytes(key.and(repeats.to_le_bytes()).start())
    }
}

/// Shortens `text` to one line and removes secrets. This includes any password that is recognised
/// in `context` and appears in `text` without the words that identify it.
pub fn shown(text: &str, context: &str) -> String {
    let [text, context] = [text, context]
        .map(|text| &text[..text.floor_char_boundary(MAX_SHOWN_BYTES + LOOK_AHEAD_BYTES)]);
    let flags = screen::flags(&[Screen::HoldsSecret], &[text, context]);
    let safe = screen::without(&screen::spans_of(&flags), 0, text);
    let words = safe.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.len() > MAX_SHOWN_BYTES {
        true => format!("{}…", &line[..line.floor_char_boundary(MAX_SHOWN_BYTES)]),
        false => line,
    }
}
