//! Converts a linter's diagnostics about the mirror into hits in the project.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Instant;

use drawbridge_gate::{EngineFailure, EngineState, Hit, SourceFile};
use regex::{Captures, Regex};

use super::ProjectMirror;
use super::kind::{BROKEN, Diagnostic, STYLE, SUSPICIOUS};
use crate::text;

pub struct DiagnosticMapper<'a> {
    pub mirror: &'a ProjectMirror,
    pub project: &'a Path,
    /// Where the program ran.
    pub folder: &'a Path,
}

const MAX_HITS_PER_FILE: usize = 1_000;
const REMEDIATION: &str = "Change the code so that this no longer holds. Do not silence the rule.";

impl DiagnosticMapper<'_> {
    pub fn hits<'s>(
        &self,
        reported: Result<Vec<Diagnostic>, EngineFailure>,
        sources: &[&'s SourceFile],
        deadline: Instant,
    ) -> Result<HashMap<&'s Path, Vec<Hit>>, EngineFailure> {
        let (top, project) = (text(&self.mirror.top), text(self.project));
        let reported = reported.map_err(|failure| {
            EngineFailure::new(failure.state, failure.detail.replace(&top, &project))
        })?;
        let by_path: HashMap<_, _> =
            sources.iter().map(|source| (self.mirror.path_of(&source.path), *source)).collect();
        let mut hits = HashMap::<_, Vec<_>>::new();
        for mut diagnostic in reported {
            let file = drawbridge_platform::links::tidied(&self.folder.join(&diagnostic.file));
            // A workspace link can lead back to the real project. The checker then sees two copies
            // of one type, and reports a false mismatch.
            let parts: Vec<_> = diagnostic.message.split(&top).collect();
            let mentions_both = parts.len() > 1 && parts.iter().any(|part| part.contains(&project));
            let Some(source) = by_path.get(&file).filter(|_| !mentions_both) else { continue };
            diagnostic.message = parts.join(&project);
            let found = hits.entry(source.path.as_path()).or_default();
            if found.len() < MAX_HITS_PER_FILE || diagnostic.rating == BROKEN {
                found.push(hit_of(diagnostic, source));
            }
            if Instant::now() > deadline {
                return Err(EngineFailure::slow());
            }
        }
        Ok(hits)
    }
}

/// The hit that is reported on the first file of a package in which the engine did not run.
pub fn unchecked(EngineFailure { state, detail }: EngineFailure) -> Hit {
    let (severity, confidence) = if state == EngineState::Crashed { SUSPICIOUS } else { STYLE };
    Hit {
        line: 1,
        column: 1,
        rule_id: "unchecked".into(),
        cwe: None,
        severity,
        confidence,
        message: format!("In this package the engine {}. {detail}", state.as_predicate()).into(),
        remediation: "Run the engine there by itself.".into(),
        anchor: 0,
        flow: Vec::new(),
        callers: Vec::new(),
    }
}

fn hit_of(diagnostic: Diagnostic, source: &SourceFile) -> Hit {
    let Diagnostic { line, column, rule, cwe, rating, message, remediation, .. } = diagnostic;
    let code = source.line(line);
    let message = without_values(&message);
    // Leave numbers out of the anchor, because a message may mention a line number that later
    // changes.
    let without_numbers = message.replace(|character: char| character.is_ascii_digit(), "");
    let hit = Hit {
        line: line.max(1),
        column: column.in_characters(code),
        rule_id: rule.into(),
        cwe,
        severity: rating.0,
        confidence: rating.1,
        anchor: Hit::anchor_of(&without_numbers) ^ Hit::anchor_of(code).rotate_left(1),
        flow: Vec::new(),
        callers: Vec::new(),
        message: message.into(),
        remediation: remediation.map_or(REMEDIATION.into(), Into::into),
    };
    hit.made_safe(code)
}

/// Masks string literals. A type checker quotes a constant's value as its type, without the
/// variable name that would identify it as a secret.
fn without_values(message: &str) -> String {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"('"|: "|\| "|Literal\[b?')([^"'\n]{6,})"#).expect("it is valid")
    });
    let masked = LITERAL.replace_all(message, |found: &Captures| {
        let is_a_name = found[2].chars().all(|c| c.is_alphabetic() || "_-./@ ".contains(c));
        if is_a_name { found[0].to_owned() } else { format!("{}…", &found[1]) }
    });
    masked.into_owned()
}
