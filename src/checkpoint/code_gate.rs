//! What a touch changes about the code gate of woken runs.

use drawbridge_model::gate::{CriticSettings, Engines, FindingId, ProjectRule, Suppression};
use drawbridge_model::{Problem, Timestamp};
use drawbridge_store::AuditEvent;

use super::{Approved, Checkpoint};

const SAVED: Approved = Approved::Done("Saved. It counts from a woken agent's next change.");

impl Checkpoint {
    pub(super) fn set_engines(&mut self, engines: Engines, now: Timestamp) -> Approved {
        self.authority_mut().gate.engines = engines;
        let what = "Changed the code gate's engines".to_owned();
        self.record_change(AuditEvent::new("engines_changed"), what, now);
        SAVED
    }

    pub(super) fn set_critic(
        &mut self,
        critic: Option<CriticSettings>,
        now: Timestamp,
    ) -> Approved {
        let detail = critic.as_ref().map_or("off", |critic| critic.model.kind());
        self.authority_mut().gate.critic = critic;
        let what = "Changed the code gate's critic".to_owned();
        self.record_change(AuditEvent::new("critic_changed").detail(detail), what, now);
        SAVED
    }

    pub(super) fn lower_rule(
        &mut self,
        rule: &ProjectRule,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        self.authority_mut().gate.lowered = self.with_lowered(rule)?;
        let what = format!("Lowered the code gate's rule {} in {}", rule.rule, rule.project);
        self.record_change(AuditEvent::new("gate_rule_lowered"), what, now);
        Ok(SAVED)
    }

    pub(super) fn restore_rule(&mut self, rule: &ProjectRule, now: Timestamp) -> Approved {
        self.authority_mut().gate.lowered.retain(|other| other != rule);
        let what = format!("Restored the code gate's rule {} in {}", rule.rule, rule.project);
        self.record_change(AuditEvent::new("gate_rule_restored"), what, now);
        SAVED
    }

    /// The list of lowered rules with `rule` added. Nothing is stored.
    pub(super) fn with_lowered(&self, rule: &ProjectRule) -> Result<Vec<ProjectRule>, Problem> {
        rule.added_to(&self.gate().lowered, &self.gate().suppressed).map_err(Problem::BadGate)
    }

    pub(super) fn suppress(
        &mut self,
        id: FindingId,
        reason: &str,
        rule: Option<ProjectRule>,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        self.authority_mut().gate.suppressed = self.with_suppressed(id, reason, rule, now)?;
        let what = format!("Suppressed the finding {id}");
        self.record_change(AuditEvent::new("finding_suppressed").detail(id), what, now);
        Ok(SAVED)
    }

    pub(super) fn unsuppress(&mut self, id: FindingId, now: Timestamp) -> Approved {
        self.authority_mut().gate.suppressed.retain(|other| other.id != id);
        let what = format!("Stopped suppressing the finding {id}");
        self.record_change(AuditEvent::new("finding_unsuppressed").detail(id), what, now);
        SAVED
    }

    /// The list of suppressions with this one added. Nothing is stored.
    pub(super) fn with_suppressed(
        &self,
        id: FindingId,
        reason: &str,
        rule: Option<ProjectRule>,
        at: Timestamp,
    ) -> Result<Vec<Suppression>, Problem> {
        let suppression = Suppression { id, reason: reason.to_owned(), at, rule };
        suppression.added_to(&self.gate().suppressed).map_err(Problem::BadGate)
    }
}
