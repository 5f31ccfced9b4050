//! The code gate of woken runs and their patches, as the person has set it with a touch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_exchange::State;
use drawbridge_gate::{AskModel, Critic, Gate, GateSettings, LoweredRules, ResultCache};
use drawbridge_model::WakeAgent;

#[derive(Default)]
pub struct WokenGate {
    pub settings: GateSettings,
    /// The critic's model, if the person chose the woken agent.
    pub agent: Option<WakeAgent>,
    pub is_paused: bool,
}

impl WokenGate {
    pub fn of(state: &State) -> Self {
        let agent = state.wake_settings().map(|waking| waking.agent);
        Self { settings: state.gate_settings(), agent, is_paused: state.is_paused() }
    }

    /// A gate with the built-in engines and the critic. `project` is the real folder, not a task's
    /// copy. `verdicts` is the critic's cache.
    pub fn gate(&self, project: PathBuf, data_folder: &Path, verdicts: ResultCache) -> Gate {
        let mut gate = Gate::built_in(None, &self.settings.suppressed);
        gate.lowered =
            LoweredRules { rules: self.settings.lowered[..].into(), project: Some(project) };
        gate.critic = self.settings.critic.clone().map(|settings| {
            let agent = self.agent.clone();
            let agent = move || agent.clone().ok_or_else(|| "Waking is off.".to_owned());
            let ask: Arc<AskModel> = match self.is_paused {
                true => Arc::new(|_, _, _| Err("The node is paused.".to_owned())),
                false => drawbridge_runner::model_asker(data_folder.to_owned(), agent),
            };
            Critic { settings, ask, cache: verdicts, reviews_all: false }
        });
        gate
    }
}
