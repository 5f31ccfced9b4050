//! What the node needs to know to screen a project's files for secrets.

use drawbridge_screen::transfer::HarmlessFindings;

use crate::State;

/// The folders whose secret files hold values that must not leave unnoticed.
pub fn shared_project_folders(state: &State) -> Vec<String> {
    let shared = state.checkpoint.projects().iter().filter(|project| !project.peers.is_empty());
    shared.map(|project| project.folder.clone()).collect()
}

pub fn harmless_findings(state: &State) -> Vec<(String, HarmlessFindings)> {
    state.checkpoint.harmless_findings()
}
