//! Checks that a client is new enough to be confined.

use drawbridge_clients::AgentClient;
use drawbridge_model::{RunFailure, RunFault};

/// Finds the version in what `--version` printed.
pub fn find_in(printed: &str) -> Option<String> {
    printed.split_whitespace().find(|word| numbers(word).is_some()).map(str::to_owned)
}

pub fn check(client: &AgentClient, version: Option<&str>) -> Result<(), RunFailure> {
    let Some(oldest) = client.waking.and_then(|waking| waking.tested_version()) else {
        return Ok(());
    };
    match version {
        Some(version) if numbers(version) >= numbers(oldest) => Ok(()),
        Some(version) => Err(RunFault::ClientTooOld.because(format!(
            "{client} {version} is too old to be confined. Upgrade it to {oldest} or later."
        ))),
        None => Err(RunFault::NoClient.because(format!(
            "The program did not print its version, so it may not be {client}. Check the command."
        ))),
    }
}

/// Whether this version differs from the one that Drawbridge's tests run.
pub fn is_untested(client: &AgentClient, version: &str) -> bool {
    client.waking.and_then(|waking| waking.tested_version()).is_some_and(|tested| tested != version)
}

fn numbers(version: &str) -> Option<[u32; 3]> {
    let release = version.split(['-', '+']).next()?;
    let numbers: Option<Vec<_>> = release.split('.').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}
