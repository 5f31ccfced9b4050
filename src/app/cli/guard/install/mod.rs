//! `guard init` and `guard remove`: the guard's hooks in the settings of a person's own agent.

mod agent;
mod git;
mod hooks;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use agent::Agent;
use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueEnum};
use drawbridge_platform::{Home, create_private_folder, replace_file, resolve};
use git::InRepository;
use hooks::Hooks;
use settings::Settings;

use crate::cli::register::{read_config, this_program, write_config};
use crate::cli::say;

const PROJECTS: &str = "projects.json";

#[derive(Args)]
pub struct Options {
    agent: Agent,
    /// For every project, not only the one in this folder
    #[arg(long)]
    global: bool,
}

/// The agent's two folders of settings.
struct Folders {
    user: PathBuf,
    project: PathBuf,
}

pub fn init(home: &Home, options: Options) -> anyhow::Result<()> {
    // In another shell the hook's command would fail, and an agent may take that for leave.
    ensure!(
        cfg!(unix) || options.agent == Agent::ClaudeCode,
        "The hooks need a POSIX shell, which on Windows only Claude Code uses. Run {} in WSL 2.",
        options.agent.title()
    );
    let (agent, folders) = (options.agent, Folders::of(options.agent)?);
    let (path, hooks) = (folders.file(&options), hooks(home, agent)?);
    let title = agent.title();
    let main = options.in_main_worktree(&path).context(
        "Codex reads a worktree's hooks from the main worktree. Run `drawbridge guard init codex \
         --global` instead",
    )?;
    for path in main.iter().chain([&path]) {
        Settings::read(path, agent).with_context(|| left_alone(path))?;
        let list = keep_out_of_git(path).map_err(|cause| options.refusal(path, &hooks, &cause))?;
        let changed = add(path, &hooks).with_context(|| left_alone(path))?;
        if let Some(project) = path.ancestors().nth(2).filter(|_| !options.global) {
            remember_project(home, project)
                .context("Cannot note this project in the home folder")?;
        }
        let shown = path.display();
        match changed {
            true => say!("Added the guard to {title} ({shown}). Restart {title} to load it."),
            false => say!("{title} already has the guard ({shown})."),
        }
        if let Some(list) = list {
            say!("Listed it in {}, so that it is not committed.", list.display());
        }
    }
    for shared in folders.files(&options).iter().skip(1) {
        if withdraw(shared, &hooks)? {
            let shared = shared.display();
            say!("Took the guard out of {shared}. If it was committed there, commit this change.");
        }
    }
    if let Some(step) = agent.trust_step(options.global) {
        say!("{step}");
    }
    for (file, setting) in agent.switches_off(&folders) {
        say!("Warning: {} sets {setting}, so no hook runs. Remove that.", file.display());
    }
    say!("If you move Drawbridge, run this again. To undo it: {}", options.command("remove"));
    Ok(())
}

pub fn remove(home: &Home, options: Options) -> anyhow::Result<()> {
    let (agent, folders) = (options.agent, Folders::of(options.agent)?);
    let (hooks, title, mut was_there) = (hooks(home, agent)?, agent.title(), false);
    for path in folders.files(&options) {
        if withdraw(&path, &hooks)? {
            say!("Removed the guard from {title} ({}). Restart {title}.", path.display());
            was_there = true;
        }
    }
    if !was_there {
        say!("The guard is not in {}.", folders.file(&options).display());
    } else if !options.global {
        // Only succeeds if nothing else is in it.
        fs::remove_dir(&folders.project).ok();
    }
    let other = Options { agent, global: !options.global };
    let main = options.in_main_worktree(&folders.file(&options)).ok().flatten();
    if let Some(main) = main.filter(|path| has_hooks(path, &hooks)) {
        say!("It is still in {}. To remove it, run this in that worktree.", main.display());
    }
    for elsewhere in folders.files(&other).iter().filter(|path| has_hooks(path, &hooks)) {
        say!("It is still in {}. To remove it: {}", elsewhere.display(), other.command("remove"));
    }
    Ok(())
}

/// From the person's settings, this folder, and each project where `guard init` has run.
pub fn remove_everywhere(home: &Home) -> Vec<anyhow::Result<String>> {
    let projects: Vec<_> = projects(home).into_iter().chain(env::current_dir()).collect();
    let mut steps = Vec::new();
    for &agent in Agent::value_variants() {
        let user = env::home_dir().map(|user| agent.user_folder(&user));
        let user = user.and_then(|folder| folder.map_err(|error| steps.push(Err(error))).ok());
        let projects = projects.iter().map(|project| project.join(agent.folder_name()));
        for folder in user.into_iter().chain(projects) {
            for name in agent.personal_file_name().into_iter().chain([agent.file_name()]) {
                let (path, title) = (folder.join(name), agent.title());
                let removed = hooks(home, agent).and_then(|hooks| withdraw(&path, &hooks));
                let done = || format!("Removed the guard from {title} ({}).", path.display());
                steps.extend(removed.map(|was_there| was_there.then(done)).transpose());
            }
        }
    }
    steps
}

/// Gives the list of ignored files to which it was added, if that was needed.
fn keep_out_of_git(path: &Path) -> anyhow::Result<Option<PathBuf>> {
    let Some(file) = InRepository::find(path)? else { return Ok(None) };
    ensure!(!file.is_tracked()?, "git tracks it");
    file.exclude()
}

/// Takes out the hooks, and what kept them out of git. Says whether they were there.
fn withdraw(path: &Path, hooks: &Hooks) -> anyhow::Result<bool> {
    // A file that cannot be parsed is no obstacle unless the hooks may be in it.
    if read_config(path).is_ok_and(|text| !text.contains("--agent")) {
        return Ok(false);
    }
    // Removing the hooks must not depend on git.
    let file = InRepository::find(path).ok().flatten();
    let is_tracked = file.as_ref().is_some_and(|file| file.is_tracked().unwrap_or(true));
    let was_there = take_out(path, hooks, is_tracked).with_context(|| left_alone(path))?;
    let is_personal = hooks.agent.personal_file_name().is_some_and(|name| path.ends_with(name));
    let must_stay_out = |path: &Path| has_hooks(path, hooks) || is_personal && path.exists();
    if let Some(file) = file {
        file.include_unless(must_stay_out).ok();
    }
    Ok(was_there)
}

fn has_hooks(path: &Path, hooks: &Hooks) -> bool {
    Settings::read(path, hooks.agent).is_ok_and(|settings| settings.remove(hooks))
}

fn projects(home: &Home) -> BTreeSet<PathBuf> {
    let list = fs::read(home.guard().join(PROJECTS)).unwrap_or_default();
    serde_json::from_slice(&list).unwrap_or_default()
}

fn remember_project(home: &Home, project: &Path) -> anyhow::Result<()> {
    let mut projects = projects(home);
    projects.insert(project.to_owned());
    create_private_folder(&home.guard())?;
    Ok(replace_file(&home.guard().join(PROJECTS), &serde_json::to_vec(&projects)?)?)
}

/// Says whether the file had to change.
fn add(path: &Path, hooks: &Hooks) -> anyhow::Result<bool> {
    let settings = Settings::read(path, hooks.agent)?;
    settings.add(hooks)?;
    let text = settings.to_string();
    let changed = text != read_config(path)?;
    if changed {
        write_config(path, &text)?;
    }
    Ok(changed)
}

/// Says whether the hooks were there. A file that they leave empty goes, unless git tracks it.
fn take_out(path: &Path, hooks: &Hooks, is_tracked: bool) -> anyhow::Result<bool> {
    let settings = Settings::read(path, hooks.agent)?;
    if !settings.remove(hooks) {
        return Ok(false);
    }
    match settings.holds_nothing() && !path.is_symlink() && !is_tracked {
        true => fs::remove_file(path)?,
        false => write_config(path, &settings.to_string())?,
    }
    Ok(true)
}

fn hooks(home: &Home, agent: Agent) -> anyhow::Result<Hooks> {
    let (program, options) = this_program(home)?;
    Ok(Hooks { agent, program, options })
}

fn left_alone(path: &Path) -> String {
    format!("Left {} as it was. Correct it and try again", path.display())
}

impl Options {
    fn command(&self, verb: &str) -> String {
        let scope = if self.global { " --global" } else { "" };
        format!("drawbridge guard {verb} {}{scope}", self.agent)
    }

    /// In a linked worktree that has a `.codex` folder, Codex reads the main worktree's hooks.
    fn in_main_worktree(&self, path: &Path) -> anyhow::Result<Option<PathBuf>> {
        if self.global || self.agent != Agent::Codex {
            return Ok(None);
        }
        InRepository::find(path)?.map_or(Ok(None), |file| file.in_main_worktree())
    }

    fn refusal(&self, path: &Path, hooks: &Hooks, cause: &anyhow::Error) -> anyhow::Error {
        let other = Self { global: !self.global, ..*self }.command("init");
        let place = if self.global { " in each project" } else { "" };
        let removal = match has_hooks(path, hooks) {
            true => format!(" Then take the old hooks out of it: `{}`.", self.command("remove")),
            false => String::new(),
        };
        anyhow!(
            "Left {} as it was, because it cannot be kept out of git: {cause:#}. The hooks name a \
             path on this computer, and would block every action on any other. Run `{other}`{place} \
             instead.{removal}",
            path.display()
        )
    }
}

impl Folders {
    fn of(agent: Agent) -> anyhow::Result<Self> {
        let home = env::home_dir().context("Your home directory is unknown. Set HOME.")?;
        let here = env::current_dir().context("Cannot tell which folder this is")?;
        Ok(Self { user: agent.user_folder(&home)?, project: here.join(agent.folder_name()) })
    }

    /// Where the hooks go.
    fn file(&self, options: &Options) -> PathBuf {
        let Options { agent, global } = *options;
        match global {
            true => self.user.join(agent.file_name()),
            false => self.project.join(agent.personal_file_name().unwrap_or(agent.file_name())),
        }
    }

    /// That file, and then the team's, where the hooks may be but do not belong.
    fn files(&self, options: &Options) -> Vec<PathBuf> {
        let (own, name) = (self.file(options), options.agent.file_name());
        let shared = self.project.join(name);
        // In the home folder, the project's file is the global one.
        let is_apart =
            ![&own, &self.user.join(name)].map(|file| resolve(file)).contains(&resolve(&shared));
        [own].into_iter().chain((is_apart && !options.global).then_some(shared)).collect()
    }
}
