//! The `doctor` checks of the code gate, for the person's own agent in the current folder.

use std::path::Path;

use drawbridge_exchange::Check;
use drawbridge_gate as gate;
use drawbridge_gate::{EngineFailure, EngineState};
use drawbridge_guard::GuardFolder;
use drawbridge_platform::Home;
use drawbridge_runner::linters::LinterSetup;

const NAME: &str = "code gate";

/// Tries each engine. One that is not installed does not count as a failure.
pub fn checks(home: &Home) -> Vec<Check> {
    let folder = GuardFolder::of(home);
    let judge = folder.suppressed().and(folder.engines()).map_err(anyhow::Error::msg);
    let judge = match judge.and_then(|_| folder.judge()) {
        Ok(judge) => judge,
        Err(cause) => return vec![Check::failed(NAME, "Its settings cannot be read.", cause)],
    };
    let cwd = drawbridge_platform::resolve(Path::new("."));
    let tried = LinterSetup::for_own_agent(&folder, &judge)
        .try_all(&gate::project_of(&cwd.join("file"), &cwd));
    let is_chosen = |name| folder.engines().is_ok_and(|engines| engines.chosen(name).is_some());
    let external = tried.into_iter().map(|(name, tried)| match tried {
        Ok(found) => Check::passed(name, format!("Live: {found}.")),
        Err(EngineFailure { state, detail }) => {
            let message = format!("It {}, and is skipped.", state.as_predicate());
            let fix = Some(detail).filter(|detail| !detail.is_empty());
            Check {
                ok: state < EngineState::Slow || !is_chosen(name),
                fix,
                ..Check::passed(name, message)
            }
        }
    });
    let built_in = Check::passed(NAME, "Live: secrets, syntax and rules, which are built in.");
    let critic = folder.critic().ok().flatten().map(|critic| match critic.checked() {
        Ok(_) => Check::passed("critic", "On. `drawbridge scan --only critic FILE` tries it."),
        Err(cause) => {
            Check::failed("critic", "Its settings are not valid, so it is skipped.", cause)
        }
    });
    [built_in].into_iter().chain(external).chain(critic).collect()
}
