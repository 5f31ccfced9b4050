//! The code gate's external engines. `docs/code-gate.md` says what each may see.
//!
//! A [`Linter`] is an engine of the gate. It lays the sources out in a [`Shadow`] of their project,
//! and its [`Kind`] says how the program is called there and what its output means.

mod eslint;
mod fingerprint;
mod kind;
mod linter;
mod pyright;
mod reading;
mod ruff;
mod semgrep;
mod shadow;
mod tsc;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_gate::{Engine, EngineFailure, EngineName, Engines};
use drawbridge_guard::{GuardFolder, Judge};

use self::kind::Kind;
use self::linter::Linter;
use self::shadow::Shadow;

pub struct LinterSetup {
    /// An error says why the person's settings cannot be read. Then no engine runs.
    engines: Result<Engines, String>,
    /// It sees the person's toolchains, and can do with no sandbox what is safe without one.
    is_own: bool,
    /// Whether a project's programs, and its configuration that is code, may run in the sandbox.
    runs_project_code: bool,
    hidden: Vec<PathBuf>,
}

const KINDS: [&dyn Kind; 5] =
    [&eslint::Eslint, &tsc::Tsc, &pyright::Pyright, &ruff::Ruff, &semgrep::Semgrep];

impl LinterSetup {
    pub fn for_own_agent(folder: &GuardFolder, judge: &Judge) -> Arc<Self> {
        let (engines, hidden) = (folder.engines(), judge.private_places());
        Arc::new(Self { engines, is_own: true, runs_project_code: true, hidden })
    }

    /// A run that may not run commands must not get them run by writing a linter's configuration.
    pub fn for_run(engines: Engines, commands: bool, drawbridge: &Path) -> Arc<Self> {
        let (engines, hidden) = (Ok(engines), vec![drawbridge.to_owned()]);
        Arc::new(Self { engines, is_own: false, runs_project_code: commands, hidden })
    }

    pub fn engines(self: Arc<Self>) -> Vec<Arc<dyn Engine>> {
        KINDS.map(|kind| Arc::new(Linter { kind, setup: self.clone() }) as _).into()
    }

    /// Starts each engine as it would be started for this project, and gives its version and path.
    pub fn try_all(
        self: Arc<Self>,
        project: &Path,
    ) -> Vec<(EngineName, Result<String, EngineFailure>)> {
        std::thread::scope(|scope| {
            let started = KINDS.map(|kind| {
                let linter = Linter { kind, setup: self.clone() };
                (kind.name(), scope.spawn(move || linter.version(project)))
            });
            let panicked = |_| Err(EngineFailure::crashed("It panicked."));
            started.map(|(name, thread)| (name, thread.join().unwrap_or_else(panicked))).into()
        })
    }
}
