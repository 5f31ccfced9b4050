//! Finds an engine's program, and runs it over a change.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drawbridge_gate::{
    Engine, EngineFailure, EngineName, EngineState, Engines, Hit, Hits, SourceFile,
};
use drawbridge_model::{RunFailure, RunFault};

use super::kind::{Job, failure_in};
use super::reading::{Reading, unchecked};
use super::{Kind, LinterSetup, Shadow, fingerprint};
use crate::{Tool, ToolSandbox, text};

pub struct Linter {
    pub kind: &'static dyn Kind,
    pub setup: Arc<LinterSetup>,
}

/// Where a project keeps its own programs.
const PROJECT_PROGRAMS: [&str; 5] =
    ["node_modules/.bin", ".venv/bin", "venv/bin", ".venv/Scripts", "venv/Scripts"];
const VERSION_PATIENCE: Duration = Duration::from_secs(20);

impl Engine for Linter {
    fn name(&self) -> EngineName {
        self.kind.name()
    }

    fn takes(&self, source: &SourceFile) -> bool {
        source.is_exact && source.language.is_some_and(|language| self.kind.takes(language))
    }

    fn context(&self, sources: &[&SourceFile]) -> Option<String> {
        let (first, engines) = (sources.first()?, self.engines().ok()?);
        let (bench, may_run) = (self.bench(&first.project).ok()?, self.setup.runs_project_code);
        let program = self.program(&bench, &first.project, first.path.parent()?, may_run).ok()?;
        let rules = engines.semgrep_rules.iter().map(Path::new).filter(|it| it.is_absolute());
        let files = fingerprint::of(sources, rules.chain([program.as_path()]))?;
        Some(format!("{engines:?} {may_run} {files}"))
    }

    fn examine(&self, sources: &[&SourceFile], deadline: Instant) -> Hits {
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        sources.iter().for_each(|it| projects.entry(&it.project).or_default().push(*it));
        let mut hits = HashMap::new();
        for (project, sources) in projects {
            hits.extend(self.examine_in(project, &sources, deadline)?);
        }
        Ok(sources.iter().map(|it| hits.remove(it.path.as_path()).unwrap_or_default()).collect())
    }
}

impl Linter {
    pub fn version(&self, project: &Path) -> Result<String, EngineFailure> {
        let (bench, deadline) = (self.bench(project)?, Instant::now() + VERSION_PATIENCE);
        let shadow = Shadow::new(project, &[]).map_err(unready)?;
        let (_, tool, output) = self.run(&bench, deadline, |may_run| {
            let mut tool = tool_in(&shadow, self.program(&bench, project, project, may_run)?);
            let job = self.job(&shadow, &shadow.top, &[], false)?;
            self.kind.prepare(&job, &mut tool).map_err(unready)?;
            Ok((job, Tool { arguments: vec!["--version".to_owned()], ..tool }))
        })?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
        let is_version = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
        let version = words.into_iter().find(is_version).unwrap_or("An unknown version");
        let found = format!("{version} at {}", tool.program.display());
        output.status.success().then_some(found).ok_or_else(|| failure_in(&output))
    }

    fn examine_in<'s>(
        &self,
        project: &Path,
        sources: &[&'s SourceFile],
        deadline: Instant,
    ) -> Result<HashMap<&'s Path, Vec<Hit>>, EngineFailure> {
        let bench = self.bench(project)?;
        let folder_of = |source: &'s SourceFile| source.path.parent().unwrap_or(&source.project);
        let find = |source, may_run| self.program(&bench, project, folder_of(source), may_run);
        // Most often it is not installed, and then nothing is laid out.
        sources.first().map(|first| find(first, self.setup.runs_project_code)).transpose()?;
        let shadow = Shadow::new(project, sources).map_err(unready)?;
        let mut roots = BTreeMap::<_, Vec<_>>::new();
        for source in sources {
            let found = shadow.find(&shadow.path_of(folder_of(source)), self.kind.configurations());
            let root = found.as_deref().and_then(Path::parent).unwrap_or(&shadow.top).to_owned();
            roots.entry(root).or_default().push(*source);
        }
        let (mut hits, mut failures) = (HashMap::new(), Vec::new());
        for (root, sources) in &roots {
            let ran = self.run(&bench, deadline, |may_run| {
                let mut tool = tool_in(&shadow, find(sources[0], may_run)?);
                // Even a version manager's shim obeys files in the folder where it starts.
                if may_run {
                    tool.folder = root.clone();
                }
                let job = self.job(&shadow, root, sources, may_run)?;
                self.kind.prepare(&job, &mut tool).map(|()| (job, tool)).map_err(unready)
            });
            let found = ran.and_then(|(job, tool, output)| {
                let reading = Reading { shadow: &shadow, project, folder: &tool.folder };
                reading.hits(self.kind.read(&job, &output), sources, deadline)
            });
            match found {
                Ok(found) => hits.extend(found),
                Err(failure) if failure.state == EngineState::Slow => return Err(failure),
                Err(failure) => failures.push((sources[0].path.as_path(), failure)),
            }
        }
        // What it found in one package of a repository stands, whatever became of another.
        match failures.len() == roots.len() {
            true => failures.pop().map_or(Ok(hits), |(_, failure)| Err(failure)),
            false => {
                hits.extend(failures.into_iter().map(|(path, it)| (path, vec![unchecked(it)])));
                Ok(hits)
            }
        }
    }

    /// `prepare` is told whether code of the project may run.
    fn run<'a>(
        &self,
        bench: &ToolSandbox,
        deadline: Instant,
        prepare: impl Fn(bool) -> Result<(Job<'a>, Tool), EngineFailure>,
    ) -> Result<(Job<'a>, Tool, Output), EngineFailure> {
        let run = async {
            let (job, tool) = prepare(self.setup.runs_project_code)?;
            let cause = match bench.run(&tool).await {
                Err(failure) if failure.fault == RunFault::NoSandbox => failure.detail,
                output => return Ok((job, tool, output.map_err(failed)?)),
            };
            let refused = EngineFailure::new(
                EngineState::Refused,
                format!("It runs only in the sandbox. {cause}"),
            );
            let (job, tool) = prepare(false).ok().filter(|_| self.setup.is_own).ok_or(refused)?;
            let output = bench.run_without_sandbox(&tool).await.map_err(failed)?;
            Ok((job, tool, output))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let in_time = async { tokio::time::timeout_at(deadline.into(), run).await };
        runtime.map_err(unready)?.block_on(in_time).map_err(|_| EngineFailure::slow())?
    }

    fn job<'a>(
        &'a self,
        shadow: &'a Shadow,
        root: &Path,
        sources: &[&SourceFile],
        runs_project_code: bool,
    ) -> Result<Job<'a>, EngineFailure> {
        let mut configurations = self.kind.configurations().iter().copied();
        Ok(Job {
            shadow,
            root: root.to_owned(),
            configuration: configurations.find(|name| root.join(name).symlink_metadata().is_ok()),
            files: sources.iter().map(|source| text(shadow.path_of(&source.path))).collect(),
            runs_project_code,
            engines: self.engines()?,
        })
    }

    /// The one that the person chose, or else the project's own, or else the one on PATH.
    fn program(
        &self,
        bench: &ToolSandbox,
        project: &Path,
        from: &Path,
        runs_project_code: bool,
    ) -> Result<PathBuf, EngineFailure> {
        let (name, engines) = (self.name().to_string(), self.engines()?);
        let may_be_projects = runs_project_code && !self.kind.needs_network(engines);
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
            None if may_be_projects => {
                own.next().or_else(|| bench.find(&name)).ok_or_else(missing)?
            }
            None => bench.find(&name).or_else(|| own.next()).ok_or_else(missing)?,
        };
        let refused =
            || EngineFailure::new(EngineState::Refused, "Its program is the project's own code.");
        (may_be_projects || !bench.is_projects(&program)).then_some(program).ok_or_else(refused)
    }

    fn engines(&self) -> Result<&Engines, EngineFailure> {
        self.setup.engines.as_ref().map_err(EngineFailure::crashed)
    }

    fn bench(&self, project: &Path) -> Result<ToolSandbox, EngineFailure> {
        ToolSandbox::new(project, self.setup.is_own, &self.setup.hidden).map_err(failed)
    }
}

fn tool_in(shadow: &Shadow, program: PathBuf) -> Tool {
    let (folder, scratch) = (shadow.outside.clone(), shadow.scratch.clone());
    Tool { program, readable: vec![folder.clone()], folder, scratch, ..Tool::default() }
}

fn missing() -> EngineFailure {
    EngineFailure::new(EngineState::Missing, "")
}

fn failed(failure: RunFailure) -> EngineFailure {
    EngineFailure::crashed(failure.detail)
}

fn unready(cause: std::io::Error) -> EngineFailure {
    EngineFailure::crashed(format!("Its files could not be laid out: {cause}."))
}
