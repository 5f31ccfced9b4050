//! The code gate's external engines. `docs/code-gate.md` says what each may see.
//!
//! A [`Linter`] is an engine of the gate. It writes the sources into a [`ProjectMirror`], and its
//! [`LinterKind`] says how to call the program there and how to read its output.

mod eslint;
mod fingerprint;
mod kind;
mod linter;
mod mapper;
mod mirror;
mod pyright;
mod ruff;
mod semgrep;
mod tsc;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drawbridge_gate::{Engine, EngineFailure, EngineName, Engines};
use drawbridge_guard::{GuardFolder, Judge};

use self::kind::LinterKind;
use self::linter::Linter;
use self::mirror::ProjectMirror;

pub struct LinterSetup {
    /// An error says why the person's settings cannot be read. Then no engine runs.
    engines: Result<Engines, String>,
    /// Whether the linters run for the person's own agent. If so, they see the person's toolchains,
    /// and when there is no sandbox they still do whatever is safe without one.
    is_own_agent: bool,
    /// Whether the project's programs and executable configuration files may run in the sandbox.
    runs_project_code: bool,
    hidden: Vec<PathBuf>,
}

const KINDS: [&dyn LinterKind; 5] =
    [&eslint::Eslint, &tsc::Tsc, &pyright::Pyright, &ruff::Ruff, &semgrep::Semgrep];

impl LinterSetup {
    pub fn for_own_agent(folder: &GuardFolder, judge: &Judge) -> Arc<Self> {
        let engines = folder.engines();
        let hidden = judge.private_places();
        Arc::new(Self { engines, is_own_agent: true, runs_project_code: true, hidden })
    }

    /// The setup for a woken agent. Project code may run only if `commands` is true, or else the
    /// agent could get commands run by writing a linter's configuration.
    pub fn for_run(engines: Engines, commands: bool, drawbridge: &Path) -> Arc<Self> {
        let engines = Ok(engines);
        let hidden = vec![drawbridge.to_owned()];
        Arc::new(Self { engines, is_own_agent: false, runs_project_code: commands, hidden })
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
