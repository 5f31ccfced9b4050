//! What a touch changes about the code gate of woken runs.

use drawbridge_model::gate::{Engines, FindingId, Suppression};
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

    pub(super) fn suppress(
        &mut self,
        id: FindingId,
        reason: &str,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        self.authority_mut().gate.suppressed = self.with_suppressed(id, reason, now)?;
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

    pub(super) fn with_suppressed(
        &self,
        id: FindingId,
        reason: &str,
        now: Timestamp,
    ) -> Result<Vec<Suppression>, Problem> {
        Suppression::added_to(&self.gate().suppressed, id, reason, now)
            .map_err(|cause| Problem::BadGate(cause.to_owned()))
    }
}
