//! What a card lists for one flagged file. Each finding has a hash, by which the person can mark it
//! as harmless for a project.

use std::collections::BTreeSet;

use drawbridge_model::{Bytes, Digest};

use crate::contents::MemberPath;
use crate::files::CREDENTIAL_FILES;
use crate::{Flag, FlagKind, ScreenFinding, ScreenRule, Unchecked};

/// The most secret values listed for one file. Others appear as these are marked as harmless.
const MAX_FINDINGS_PER_FILE: usize = 20;
const UNCHECKED_RULE: &str = "files.unchecked";

pub type HarmlessFindings = BTreeSet<Digest>;

#[derive(Clone)]
pub struct Finding {
    /// The rule that found a secret, or why a part could not be checked.
    pub cause: Result<&'static ScreenRule, Unchecked>,
    /// A hash of the rule and the value or, if there is no value, of the whole file. `None` if the
    /// finding can never be harmless.
    pub id: Option<Digest>,
    pub line: Option<usize>,
    /// The line, with the value masked.
    pub text: Option<String>,
    /// The member of an archive that it is in. It is safe to show.
    pub member: Option<String>,
}

pub(super) struct FindingCollector<'a> {
    harmless: &'a HarmlessFindings,
    /// These findings have no id until the whole file has been hashed.
    by_name: Vec<Finding>,
    unchecked: Option<Finding>,
    values: Vec<Finding>,
}

impl Finding {
    /// A finding for a secret that is part of a file's name.
    pub fn in_name(rule: &'static ScreenRule) -> Self {
        Self::new(Ok(rule), None)
    }

    pub fn flag(&self) -> Flag {
        self.cause.map_or_else(
            |cause| {
                let reason = format!("A file could not be checked for secrets, because {cause}.");
                Flag::new(FlagKind::Caution, UNCHECKED_RULE, reason)
            },
            ScreenRule::flag,
        )
    }

    fn new(cause: Result<&'static ScreenRule, Unchecked>, member: Option<String>) -> Self {
        Self { cause, id: None, line: None, text: None, member }
    }
}

impl<'a> FindingCollector<'a> {
    pub fn new(harmless: &'a HarmlessFindings, by_path: Option<&'static ScreenRule>) -> Self {
        let by_name = Vec::from_iter(by_path.map(|rule| Finding::new(Ok(rule), None)));
        Self { harmless, by_name, unchecked: None, values: Vec::new() }
    }

    pub fn add(&mut self, found: ScreenFinding, member: MemberPath) {
        let secret = match found {
            ScreenFinding::Secret(secret) => secret,
            ScreenFinding::Unchecked(cause) => {
                self.unchecked.get_or_insert_with(|| Finding::new(Err(cause), member.shown()));
                return;
            }
        };
        let finding = || Finding::new(Ok(secret.rule), member.shown());
        let Some(value_hash) = secret.value_hash else {
            let has_rule =
                |known: &Finding| known.cause.is_ok_and(|rule| rule.id == secret.rule.id);
            if !self.by_name.iter().any(has_rule) {
                self.by_name.push(finding());
            }
            return;
        };
        let id = id_of(&secret.rule.id, value_hash.as_bytes());
        if self.values.len() < MAX_FINDINGS_PER_FILE
            && !self.harmless.contains(&id)
            && self.values.iter().all(|known| known.id != Some(id))
        {
            let text = secret.masked_line.map(|line| line.to_string());
            self.values.push(Finding { id: Some(id), line: Some(secret.line), text, ..finding() });
        }
    }

    pub fn finish(self, sha256: Digest) -> Vec<Finding> {
        let with_id = |finding: Finding| {
            // A project's own `.env` may be harmless. A place such as `~/.ssh` never is.
            let rule = finding.cause.map_or(UNCHECKED_RULE, |rule| &rule.id);
            let can_be_harmless = [UNCHECKED_RULE, CREDENTIAL_FILES].contains(&rule);
            Finding { id: can_be_harmless.then(|| id_of(rule, &sha256.0)), ..finding }
        };
        let all = self
            .by_name
            .into_iter()
            .map(with_id)
            .chain(self.values)
            .chain(self.unchecked.map(with_id));
        all.filter(|finding| finding.id.is_none_or(|id| !self.harmless.contains(&id))).collect()
    }
}

fn id_of(rule: &str, hash: &[u8; 32]) -> Digest {
    Bytes(blake3::keyed_hash(hash, rule.as_bytes()).into())
}
