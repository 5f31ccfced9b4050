//! Finds an installed linter's program, and runs it on the changed files as a code gate engine.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drawbridge_gate::{
    Engine, EngineFailure, EngineName, EngineState, Engines, Hit, Hits, SourceFile,
};
use drawbridge_model::{RunFailure, RunFault};

use super::kind::{LinterJob, failure_from_output};
use super::mapper::{DiagnosticMapper, unchecked};
use super::{LinterKind, LinterSetup, ProjectMirror, fingerprint};
use crate::{Tool, ToolSandbox, text};

pub struct Linter {
    pub kind: &'static dyn LinterKind,
    pub setup: Arc<LinterSetup>,
}

/// Where a project keeps its own programs.
const PROJECT_PROGRAMS: [&str; 5] =
    ["node_modules/.bin", ".venv/bin", "venv/bin", ".venv/Scripts", "venv/Scripts"];
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

impl Engine for Linter {
    fn name(&self) -> EngineName {
        self.kind.name()
    }

    fn takes(&self, source: &SourceFile) -> bool {
        source.is_exact && source.language.is_some_and(|language| self.kind.takes(language))
    }

    fn context(&self, sources: &[&SourceFile]) -> Option<String> {
        let first = sources.first()?;
        let engines = self.engines().ok()?;
        let sandbox = self.sandbox(&first.project).ok()?;
        let may_run_project_code = self.setup.runs_project_code;
        let program = self
            .program(&sandbox, &first.project, first.path.parent()?, may_run_project_code)
            .ok()?;
        let rules = engines.semgrep_rules.iter().map(Path::new).filter(|path| path.is_absolute());
        let files = fingerprint::of(sources, rules.chain([program.as_path()]))?;
        Some(format!("{engines:?} {may_run_project_code} {files}"))
    }

    fn examine(&self, sources: &[&SourceFile], deadline: Instant) -> Hits {
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        for source in sources {
            projects.entry(&source.project).or_default().push(*source);
        }
        let mut hits = HashMap::new();
        for (project, sources) in projects {
            hits.extend(self.examine_in(project, &sources, deadline)?);
        }
        Ok(sources
            .iter()
            .map(|source| hits.remove(source.path.as_path()).unwrap_or_default())
            .collect())
    }
}

impl Linter {
    pub fn version(&self, project: &Path) -> Result<String, EngineFailure> {
        let sandbox = self.sandbox(project)?;
        let deadline = Instant::now() + VERSION_TIMEOUT;
        let mirror = ProjectMirror::new(project, &[]).map_err(setup_failure)?;
        let (_, tool, output) = self.run(&sandbox, deadline, |may_run_project_code| {
            let mut tool =
                tool_in(&mirror, self.program(&sandbox, project, project, may_run_project_code)?);
            let job = self.job(&mirror, &mirror.top, &[], false)?;
            self.kind.prepare(&job, &mut tool).map_err(setup_failure)?;
            Ok((job, Tool { arguments: vec!["--version".to_owned()], ..tool }))
        })?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
        let is_version = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
        let version = words.into_iter().find(is_version).unwrap_or("An unknown version");
        let found = format!("{version} at {}", tool.program.display());
        output.status.success().then_some(found).ok_or_else(|| failure_from_output(&output))
    }

    fn examine_in<'s>(
        &self,
        project: &Path,
        sources: &[&'s SourceFile],
        deadline: Instant,
    ) -> Result<HashMap<&'s Path, Vec<Hit>>, EngineFailure> {
        let sandbox = self.sandbox(project)?;
        let folder_of = |source: &'s SourceFile| source.path.parent().unwrap_or(&source.project);
        let find = |source, may_run_project_code| {
            self.program(&sandbox, project, folder_of(source), may_run_project_code)
        };
        // Usually the program is not installed, so check that before building the mirror.
        sources.first().map(|first| find(first, self.setup.runs_project_code)).transpose()?;
        let mirror = ProjectMirror::new(project, sources).map_err(setup_failure)?;
        let mut roots = BTreeMap::<_, Vec<_>>::new();
        for source in sources {
            let found = mirror.find(&mirror.path_of(folder_of(source)), self.kind.configurations());
            let root = found.as_deref().and_then(Path::parent).unwrap_or(&mirror.top).to_owned();
            roots.entry(root).or_default().push(*source);
        }
        let mut hits = HashMap::new();
        let mut failures = Vec::new();
        for (root, sources) in &roots {
            let ran = self.run(&sandbox, deadline, |may_run_project_code| {
                let mut tool = tool_in(&mirror, find(sources[0], may_run_project_code)?);
                // Start inside the project only if its code may run, because even a version
                // manager's shim obeys files in its working folder.
                if may_run_project_code {
                    tool.folder = root.clone();
                }
                let job = self.job(&mirror, root, sources, may_run_project_code)?;
                self.kind.prepare(&job, &mut tool).map(|()| (job, tool)).map_err(setup_failure)
            });
            let found = ran.and_then(|(job, tool, output)| {
                let mapper = DiagnosticMapper { mirror: &mirror, project, folder: &tool.folder };
                mapper.hits(self.kind.read(&job, &output), sources, deadline)
            });
            match found {
                Ok(found) => hits.extend(found),
                Err(failure) if failure.state == EngineState::Slow => return Err(failure),
                Err(failure) => failures.push((sources[0].path.as_path(), failure)),
            }
        }
        // Findings in one package of a repository are kept even if the engine failed in another.
        match failures.len() == roots.len() {
            true => failures.pop().map_or(Ok(hits), |(_, failure)| Err(failure)),
            false => {
                hits.extend(
                    failures.into_iter().map(|(path, failure)| (path, vec![unchecked(failure)])),
                );
                Ok(hits)
            }
        }
    }

    /// Runs the linter in the sandbox. If there is no sandbox, it runs unconfined, but only for the
    /// person's own agent and without the project's code. The argument of `prepare` says whether
    /// the project's code may run.
    fn run<'a>(
        &self,
        sandbox: &ToolSandbox,
        deadline: Instant,
        prepare: impl Fn(bool) -> Result<(LinterJob<'a>, Tool), EngineFailure>,
    ) -> Result<(LinterJob<'a>, Tool, Output), EngineFailure> {
        let run = async {
            let (job, tool) = prepare(self.setup.runs_project_code)?;
            let cause = match sandbox.run(&tool).await {
                Err(failure) if failure.fault == RunFault::NoSandbox => failure.detail,
                output => return Ok((job, tool, output.map_err(failed)?)),
            };
            let refused = EngineFailure::new(
                EngineState::Refused,
                format!("It runs only in the sandbox. {cause}"),
            );
            let (job, tool) =
                prepare(false).ok().filter(|_| self.setup.is_own_agent).ok_or(refused)?;
            let output = sandbox.run_without_sandbox(&tool).await.map_err(failed)?;
            Ok((job, tool, output))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let in_time = async { tokio::time::timeout_at(deadline.into(), run).await };
        runtime.map_err(setup_failure)?.block_on(in_time).map_err(|_| EngineFailure::slow())?
    }

    fn job<'a>(
        &'a self,
        mirror: &'a ProjectMirror,
        root: &Path,
        sources: &[&SourceFile],
        runs_project_code: bool,
    ) -> Result<LinterJob<'a>, EngineFailure> {
        let mut configurations = self.kind.configurations().iter().copied();
        Ok(LinterJob {
            mirror,
            root: root.to_owned(),
            configuration: configurations.find(|name| root.join(name).symlink_metadata().is_ok()),
            files: sources.iter().map(|source| text(mirror.path_of(&source.path))).collect(),
            runs_project_code,
            engines: self.engines()?,
        })
    }

    /// Finds the program: the one in the person's settings, or else the project's own, or else the
    /// one on PATH.
    fn program(
        &self,
        sandbox: &ToolSandbox,
        project: &Path,
        from: &Path,
        runs_project_code: bool,
    ) -> Result<PathBuf, EngineFailure> {
        let name = self.name().to_string();
        let engines = self.engines()?;
        let may_use_project_program = runs_project_code && !self.kind.needs_network(engines);
        let folders = from.ancestors().take_while(|folder| folder.starts_with(project));
        let places = folders.flat_map(|folder| PROJECT_PROGRAMS.map(|place| folder.join(place)));
        let mut own = places.filter_map(|place| which::which(place.join(&name)).ok());
        let program = match engines.chosen(self.name()) {
            Some(Engines::OFF) => return Err(EngineFailure::new(EngineState::Off, "")),
            Some(chosen) => which::which(chosen).map_err(|_| {
                EngineFailure::crashed(format!(
                    "There is no program at {chosen}. Correct the setting."
                ))
            })?,
            None if may_use_project_program => {
                own.next().or_else(|| sandbox.find(&name)).ok_or_else(missing)?
            }
            None => sandbox.find(&name).or_else(|| own.next()).ok_or_else(missing)?,
        };
        let refused =
            || EngineFailure::new(EngineState::Refused, "Its program is the project's own code.");
        (may_use_project_program || !sandbox.is_controlled_by_project(&program))
            .then_some(program)
            .ok_or_else(refused)
    }

    fn engines(&self) -> Result<&Engines, EngineFailure> {
        self.setup.engines.as_ref().map_err(EngineFailure::crashed)
    }

    fn sandbox(&self, project: &Path) -> Result<ToolSandbox, EngineFailure> {
        ToolSandbox::new(project, self.setup.is_own_agent, &self.setup.hidden).map_err(failed)
    }
}

fn tool_in(mirror: &ProjectMirror, program: PathBuf) -> Tool {
    let folder = mirror.outside.clone();
    let scratch = mirror.scratch.clone();
    Tool { program, readable: vec![folder.clone()], folder, scratch, ..Tool::default() }
}

fn missing() -> EngineFailure {
    EngineFailure::new(EngineState::Missing, "")
}

fn failed(failure: RunFailure) -> EngineFailure {
    EngineFailure::crashed(failure.detail)
}

fn setup_failure(cause: std::io::Error) -> EngineFailure {
    EngineFailure::crashed(format!("Its temporary files could not be created: {cause}."))
}
