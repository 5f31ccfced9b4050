//! Findings in a project's files that the person has marked as harmless, such as a test's key.

use std::path::Path;

use drawbridge_model::{Digest, Problem, Project, RequestId, Timestamp};
use drawbridge_screen::transfer::HarmlessFindings;
use drawbridge_store::AuditEvent;

use crate::{Approved, Card, Checkpoint, Subject};

const MAX_HARMLESS_PER_PROJECT: usize = 2000;

impl Checkpoint {
    /// For each project with findings marked as harmless: its folder, and those findings.
    pub fn harmless_findings(&self) -> Vec<(String, HarmlessFindings)> {
        let marks = self.authority().harmless.iter();
        marks
            .filter_map(|(&id, marks)| Some((self.project(id)?.folder.clone(), marks.clone())))
            .collect()
    }

    /// The innermost project that holds the files which the card would send.
    pub fn project_of_files(&self, card: &Card) -> Option<&Project> {
        let Subject::FromDisk(_, origin) = &card.subject else { return None };
        let [path] = origin.paths() else { return None };
        let around =
            self.projects().iter().filter(|project| Path::new(path).starts_with(&project.folder));
        around.max_by_key(|project| project.folder.len())
    }

    pub(super) fn check_harmless(&self, card: &Card, findings: &[Digest]) -> Result<(), Problem> {
        let project = self.project_of_files(card).ok_or(Problem::ProjectGone)?;
        let marked = self.authority().harmless.get(&project.id).map_or(0, HarmlessFindings::len);
        if marked + findings.len() > MAX_HARMLESS_PER_PROJECT {
            return Err(Problem::BadChoice(format!(
                "A project can have at most {MAX_HARMLESS_PER_PROJECT} harmless findings. Leave \
                 the flagged files out instead."
            )));
        }
        Ok(())
    }

    pub(super) fn mark_harmless(
        &mut self,
        id: RequestId,
        findings: Vec<Digest>,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let project = self.card(id).and_then(|card| self.project_of_files(card));
        let Project { id: project, name, .. } = project.ok_or(Problem::CardChanged)?.clone();
        let event = AuditEvent::new("findings_marked_harmless").id(id).detail(findings.len());
        self.authority_mut().harmless.entry(project).or_default().extend(findings);
        self.record_change(event, format!("Marked findings in {name} as harmless"), now);
        Ok(Approved::Harmless(id))
    }
}
