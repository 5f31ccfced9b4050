//! Turns what a program said of the shadow into hits in the project.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Instant;

use drawbridge_gate::{EngineFailure, EngineState, Hit, SourceFile};
use regex::{Captures, Regex};

use super::Shadow;
use super::kind::{BROKEN, DOUBTFUL, Diagnostic, UNTIDY};
use crate::text;

pub struct Reading<'a> {
    pub shadow: &'a Shadow,
    pub project: &'a Path,
    /// Where the program ran.
    pub folder: &'a Path,
}

const MAX_HITS_PER_FILE: usize = 1_000;
const REMEDIATION: &str = "Change the code so that this no longer holds. Do not silence the rule.";

impl Reading<'_> {
    pub fn hits<'s>(
        &self,
        said: Result<Vec<Diagnostic>, EngineFailure>,
        sources: &[&'s SourceFile],
        deadline: Instant,
    ) -> Result<HashMap<&'s Path, Vec<Hit>>, EngineFailure> {
        let (top, project) = (text(&self.shadow.top), text(self.project));
        let said =
            said.map_err(|it| EngineFailure::new(it.state, it.detail.replace(&top, &project)))?;
        let by_path: HashMap<_, _> =
            sources.iter().map(|it| (self.shadow.path_of(&it.path), *it)).collect();
        let mut hits = HashMap::<_, Vec<_>>::new();
        for mut diagnostic in said {
            let file = drawbridge_platform::links::tidied(&self.folder.join(&diagnostic.file));
            // A workspace's link leads back to the project, where the same type then seems another.
            let parts: Vec<_> = diagnostic.message.split(&top).collect();
            let is_of_both = parts.len() > 1 && parts.iter().any(|part| part.contains(&project));
            let Some(source) = by_path.get(&file).filter(|_| !is_of_both) else { continue };
            diagnostic.message = parts.join(&project);
            let found = hits.entry(source.path.as_path()).or_default();
            if found.len() < MAX_HITS_PER_FILE || diagnostic.weight == BROKEN {
                found.push(hit_of(diagnostic, source));
            }
            if Instant::now() > deadline {
                return Err(EngineFailure::slow());
            }
        }
        Ok(hits)
    }
}

/// For the first file of a package on which the engine did not run.
pub fn unchecked(EngineFailure { state, detail }: EngineFailure) -> Hit {
    let (severity, confidence) = if state == EngineState::Crashed { DOUBTFUL } else { UNTIDY };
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
    }
}

fn hit_of(diagnostic: Diagnostic, source: &SourceFile) -> Hit {
    let Diagnostic { line, column, rule, cwe, weight, message, remediation, .. } = diagnostic;
    let (code, message) = (source.line(line), without_values(&message));
    // A message may name a line, which moves.
    let lasting = message.replace(|character: char| character.is_ascii_digit(), "");
    let hit = Hit {
        line: line.max(1),
        column: column.in_characters(code),
        rule_id: rule.into(),
        cwe,
        severity: weight.0,
        confidence: weight.1,
        anchor: Hit::anchor_of(&lasting) ^ Hit::anchor_of(code).rotate_left(1),
        message: message.into(),
        remediation: remediation.map_or(REMEDIATION.into(), Into::into),
    };
    hit.made_safe(code)
}

/// A type checker quotes a constant's value as its type, without the name that marks it as a secret.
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
