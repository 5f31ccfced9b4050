//! One rule, and when it fires.

use std::path::{Component, Path, PathBuf};

use drawbridge_model::guard::{Finding, Verdict};
use drawbridge_platform::links::slashed;

use super::glob::Globs;
use super::pattern::{Pattern, Text, Undecided};
use super::{Tool, Tools};

#[derive(Default)]
pub struct Sensor {
    pub name: String,
    /// FILE:LINE
    pub place: String,
    /// The folder that holds the dot-folder, with links resolved.
    pub root: PathBuf,
    pub message: String,
    pub verdict: Verdict,
    pub tools: Tools,
    pub patterns: Vec<Pattern>,
    pub unless: Vec<Pattern>,
    pub on_file_change: Globs,
    pub block_if_contains: Vec<Pattern>,
    pub require_contains: Vec<Pattern>,
}

pub struct Change<'a> {
    pub tool: Tool,
    pub given: &'a Path,
    /// With the links in its folder resolved, and with the last one too.
    pub paths: Vec<PathBuf>,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Known(Text<'a>),
    Unknown,
    Gone,
}

enum Firing {
    /// With what there is to add to the message.
    Certain(String),
    /// With why it cannot be decided.
    Possible(String),
}

impl Sensor {
    pub fn has_exceptions(&self) -> bool {
        !self.unless.is_empty()
    }

    pub fn judge_command(&self, command: &Text) -> Option<Finding> {
        if !self.tools.cover_commands() {
            return None;
        }
        let texts = std::slice::from_ref(command);
        let (firing, excerpt) = match first_match(&self.patterns, texts).transpose()? {
            Ok(excerpt) => (Firing::Certain(String::new()), excerpt),
            Err(undecided) => (undecided.into(), ""),
        };
        self.finding(firing, texts, excerpt)
    }

    /// Each name of the file by itself, so that a link with an excused name excuses nothing.
    pub fn judge_change(&self, change: &Change) -> Option<Finding> {
        let is_plain = |path: &&Path| {
            path.starts_with(&self.root) && path.components().all(|it| it != Component::ParentDir)
        };
        let given = Some(change.given).filter(is_plain);
        let paths = change.paths.iter().map(PathBuf::as_path).filter(|path| Some(*path) != given);
        let findings = paths.chain(given).filter_map(|path| {
            let names = [path, path.strip_prefix(&self.root).unwrap_or(path)].map(slashed);
            let texts = names.each_ref().map(|name| Text::new(name));
            let firing = self.fires_on(change, path, &texts).unwrap_or_else(|why| Some(why.into()));
            self.finding(firing?, &texts, &names[0])
        });
        findings.max_by_key(|finding| finding.verdict)
    }

    pub fn checks_content(&self) -> bool {
        !self.block_if_contains.is_empty() || !self.require_contains.is_empty()
    }

    fn fires_on(
        &self,
        change: &Change,
        path: &Path,
        names: &[Text],
    ) -> Result<Option<Firing>, Undecided> {
        let plainly = Ok(Some(Firing::Certain(String::new())));
        if self.tools.cover_writes_by(change.tool) && first_match(&self.patterns, names)?.is_some()
        {
            return plainly;
        }
        // Whatever `tools` says: the file is the same whichever tool writes it.
        if !self.on_file_change.matches(&self.root, path) {
            return Ok(None);
        }
        if !self.checks_content() {
            return plainly;
        }
        match &change.content {
            Content::Known(text) => Ok(self.objection_to(text)?.map(Firing::Certain)),
            Content::Unknown => Ok(Some(Firing::Possible(
                "The file's new content cannot be checked beforehand: use the tool for editing \
                 files."
                    .to_owned(),
            ))),
            Content::Gone => Ok(None),
        }
    }

    /// Names the line and the pattern but not the match, which may be a secret.
    fn objection_to(&self, content: &Text) -> Result<Option<String>, Undecided> {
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

    fn finding(&self, firing: Firing, subject: &[Text], excerpt: &str) -> Option<Finding> {
        // An exception that cannot be decided excuses nothing.
        if let Ok(Some(_)) = first_match(&self.unless, subject) {
            return None;
        }
        let (verdict, detail) = match firing {
            Firing::Certain(detail) => (self.verdict, detail),
            Firing::Possible(why) => (self.verdict.min(Verdict::Hold), why),
        };
        Some(Finding {
            rule: format!("sensor.{}", self.name),
            verdict,
            reason: format!("{} {detail}", self.message).trim_end().to_owned(),
            advice: format!(
                "Keep to this rule of the project ({}), or ask the person.",
                self.place
            ),
            excerpt: excerpt.to_owned(),
            proofs: Vec::new(),
        })
    }
}

impl From<Undecided> for Firing {
    fn from(Undecided(why): Undecided) -> Self {
        Self::Possible(why)
    }
}

/// A match counts even if another pattern is undecided.
fn first_match<'a>(patterns: &[Pattern], texts: &[Text<'a>]) -> Result<Option<&'a str>, Undecided> {
    let mut otherwise = Ok(None);
    for pattern in patterns {
        for text in texts {
            match pattern.find(text) {
                Ok(Some(found)) => return Ok(Some(text.part(found))),
                Ok(None) => {}
                Err(undecided) => otherwise = Err(undecided),
            }
        }
    }
    otherwise
}
