//! One rule, and when it fires.

use std::path::{Component, Path, PathBuf};

use drawbridge_model::guard::{Finding, Verdict};
use drawbridge_platform::links::slashed;

use super::glob::Globs;
use super::pattern::{Pattern, SearchAbandoned, SearchText};
use super::{SensorTool, ToolFilter};

#[derive(Default)]
pub struct Sensor {
    pub name: String,
    /// Where the rule is written, as FILE:LINE.
    pub source: String,
    /// The folder that contains `.drawbridge` or `.sensorium`, with links resolved.
    pub root: PathBuf,
    pub message: String,
    pub verdict: Verdict,
    pub tools: ToolFilter,
    pub patterns: Vec<Pattern>,
    pub unless: Vec<Pattern>,
    pub on_file_change: Globs,
    pub block_if_contains: Vec<Pattern>,
    pub require_contains: Vec<Pattern>,
}

pub struct FileChange<'a> {
    pub tool: SensorTool,
    /// The path as the caller gave it.
    pub given: &'a Path,
    /// The path with the links in its folder resolved, and the path with all links resolved.
    pub paths: Vec<PathBuf>,
    pub content: NewContent<'a>,
}

pub enum NewContent<'a> {
    Known(SearchText<'a>),
    Unknown,
    Gone,
}

enum Trigger {
    /// The rule applies. The text is added to its message.
    Certain(String),
    /// The rule may apply. The text says why that cannot be decided.
    Possible(String),
}

impl Sensor {
    pub fn has_exceptions(&self) -> bool {
        !self.unless.is_empty()
    }

    pub fn judge_command(&self, command: &SearchText) -> Option<Finding> {
        if !self.tools.cover_commands() {
            return None;
        }
        let texts = std::slice::from_ref(command);
        let (trigger, excerpt) = match first_match(&self.patterns, texts).transpose()? {
            Ok(excerpt) => (Trigger::Certain(String::new()), excerpt),
            Err(abandoned) => (abandoned.into(), ""),
        };
        self.finding(trigger, texts, excerpt)
    }

    /// The finding for a change to a file, if the rule fires. Each of the file's names is judged
    /// separately, so a link whose name matches `unless` does not excuse its target.
    pub fn judge_change(&self, change: &FileChange) -> Option<Finding> {
        let is_plain = |path: &&Path| {
            path.starts_with(&self.root)
                && path.components().all(|part| part != Component::ParentDir)
        };
        let given = Some(change.given).filter(is_plain);
        let paths = change.paths.iter().map(PathBuf::as_path).filter(|path| Some(*path) != given);
        let findings = paths.chain(given).filter_map(|path| {
            let names = [path, path.strip_prefix(&self.root).unwrap_or(path)].map(slashed);
            let texts = names.each_ref().map(|name| SearchText::new(name));
            let trigger =
                self.fires_on(change, path, &texts).unwrap_or_else(|why| Some(why.into()));
            self.finding(trigger?, &texts, &names[0])
        });
        findings.max_by_key(|finding| finding.verdict)
    }

    pub fn checks_content(&self) -> bool {
        !self.block_if_contains.is_empty() || !self.require_contains.is_empty()
    }

    fn fires_on(
        &self,
        change: &FileChange,
        path: &Path,
        names: &[SearchText],
    ) -> Result<Option<Trigger>, SearchAbandoned> {
        let without_detail = Ok(Some(Trigger::Certain(String::new())));
        if self.tools.cover_writes_by(change.tool) && first_match(&self.patterns, names)?.is_some()
        {
            return without_detail;
        }
        // `tools` is ignored here, because the result is the same whichever tool writes the file.
        if !self.on_file_change.matches(&self.root, path) {
            return Ok(None);
        }
        if !self.checks_content() {
            return without_detail;
        }
        match &change.content {
            NewContent::Known(text) => Ok(self.violation_in(text)?.map(Trigger::Certain)),
            NewContent::Unknown => Ok(Some(Trigger::Possible(
                "The file's new content cannot be checked beforehand: use the tool for editing \
                 files."
                    .to_owned(),
            ))),
            NewContent::Gone => Ok(None),
        }
    }

    /// Says how the content breaks the rule, if it does. This names the line and the pattern but
    /// not the match, which may be a secret.
    fn violation_in(&self, content: &SearchText) -> Result<Option<String>, SearchAbandoned> {
        for pattern in &self.block_if_contains {
            if let Some(found) = pattern.find(content)? {
                let line = content.line_at(found.start);
                return Ok(Some(format!("Line {line} would match `{pattern}`.")));
            }
        }
        for pattern in &self.require_contains {
            if pattern.find(content)?.is_none() {
                return Ok(Some(format!("The file would lack `{pattern}`.")));
            }
        }
        Ok(None)
    }

    fn finding(&self, trigger: Trigger, subject: &[SearchText], excerpt: &str) -> Option<Finding> {
        // An `unless` whose search was abandoned does not excuse the action.
        if let Ok(Some(_)) = first_match(&self.unless, subject) {
            return None;
        }
        let (verdict, detail) = match trigger {
            Trigger::Certain(detail) => (self.verdict, detail),
            Trigger::Possible(why) => (self.verdict.min(Verdict::Hold), why),
        };
        Some(Finding {
            rule: format!("sensor.{}", self.name),
            verdict,
            reason: format!("{} {detail}", self.message).trim_end().to_owned(),
            advice: format!(
                "Follow this rule of the project ({}), or ask the person.",
                self.source
            ),
            excerpt: excerpt.to_owned(),
            proofs: Vec::new(),
        })
    }
}

impl From<SearchAbandoned> for Trigger {
    fn from(SearchAbandoned(why): SearchAbandoned) -> Self {
        Self::Possible(why)
    }
}

/// The text of the first match. A match counts even if the search for another pattern was
/// abandoned.
fn first_match<'a>(
    patterns: &[Pattern],
    texts: &[SearchText<'a>],
) -> Result<Option<&'a str>, SearchAbandoned> {
    let mut otherwise = Ok(None);
    for pattern in patterns {
        for text in texts {
            match pattern.find(text) {
                Ok(Some(found)) => return Ok(Some(text.part(found))),
                Ok(None) => {}
                Err(abandoned) => otherwise = Err(abandoned),
            }
        }
    }
    otherwise
}
