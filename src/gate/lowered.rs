//! The rules that the person has lowered in a project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_model::gate::ProjectRule;
use drawbridge_screen as screen;

use super::{CodeFinding, Draft, EngineName, GateVerdict, Hit, Severity};

/// The rules whose findings count one level less in a project: a block warns, and a warning is only
/// listed.
#[derive(Clone, Default)]
pub struct LoweredRules {
    pub rules: Arc<[ProjectRule]>,
    /// The project's real folder, if the files are in a task's copy of it.
    pub project: Option<PathBuf>,
}

impl LoweredRules {
    /// Lowers a hit if its rule is lowered. A hit that would have blocked only warns, and one that
    /// would have warned is only listed.
    pub(crate) fn apply(&self, engine: EngineName, draft: &Draft, hit: Hit) -> Hit {
        let is_lowered = |ProjectRule { project, rule }: &ProjectRule| {
            *rule == hit.rule_id && Path::new(project) == self.project_of(draft)
        };
        if !engine.can_be_lowered() || !self.rules.iter().any(is_lowered) {
            return hit;
        }
        match hit.verdict(engine) {
            GateVerdict::Block => Hit { severity: Severity::Medium, ..hit },
            GateVerdict::Warn | GateVerdict::Allow => Hit { severity: Severity::Low, ..hit },
        }
    }

    /// Records the project in a finding whose rule can be lowered, so that a suppression of the
    /// finding can be counted for that project.
    pub(crate) fn with_project(&self, draft: &Draft, finding: CodeFinding) -> CodeFinding {
        let can_be_lowered =
            finding.engine.can_be_lowered() && finding.verdict > GateVerdict::Allow;
        let project = self.project_of(draft).to_str().filter(|_| can_be_lowered);
        CodeFinding { project: project.map(screen::without_secrets), ..finding }
    }

    fn project_of<'a>(&'a self, draft: &'a Draft) -> &'a Path {
        self.project.as_ref().unwrap_or(&draft.after.project)
    }
}
