//! `guard init` and `guard remove`: the guard's hooks in the settings of a person's own agent.

mod agent;
mod hooks;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use clap::{Args, ValueEnum};

use crate::cli::register::{read_config, this_program, write_config};
use crate::cli::say;
use crate::vault::{Home, create_private_folder, replace_file};
pub use agent::Agent;
use hooks::Hooks;
use settings::Settings;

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
    anyhow::ensure!(
        cfg!(unix) || options.agent == Agent::ClaudeCode,
        "The hooks need a POSIX shell, which on Windows only Claude Code uses. Run {} in WSL 2.",
        options.agent.title()
    );
    let (agent, folders) = (options.agent, Folders::of(options.agent)?);
    let path = folders.file(&options);
    let (title, shown) = (agent.title(), path.display());
    let changed = add(&path, &hooks(home, agent)?).with_context(|| left_alone(&path))?;
    if !options.global {
        remember_project(home).context("Cannot note this project in the home folder")?;
    }
    match changed {
        true => say!("Added the guard to {title} ({shown}). Restart {title} to load it."),
        false => say!("{title} already has the guard ({shown})."),
    }
    if let Some(step) = agent.trust_step(options.global) {
        say!("{step}");
    }
    for (file, setting) in agent.switches_off(&folders) {
        say!("Warning: {} sets {setting}, so no hook runs. Remove that.", file.display());
    }
    if changed && !options.global {
        say!(
            "Do not commit these hooks: where Drawbridge has another path, they block every tool."
        );
    }
    say!("If you move Drawbridge, run this again. To undo it: {}", options.command("remove"));
    Ok(())
}

pub fn remove(home: &Home, options: Options) -> anyhow::Result<()> {
    let (agent, folders) = (options.agent, Folders::of(options.agent)?);
    let (path, hooks) = (folders.file(&options), hooks(home, agent)?);
    let (title, shown) = (agent.title(), path.display());
    if take_out(&path, &hooks).with_context(|| left_alone(&path))? {
        say!("Removed the guard from {title} ({shown}). Restart {title}.");
        if !options.global {
            // Only succeeds if nothing else is in it.
            fs::remove_dir(&folders.project).ok();
        }
    } else {
        say!("The guard is not in {shown}.");
    }
    let other = Options { agent, global: !options.global };
    let elsewhere = folders.file(&other);
    if Settings::read(&elsewhere, agent).is_ok_and(|settings| settings.remove(&hooks)) {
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
        for folder in user.into_iter().chain(projects.iter().map(|it| it.join(agent.folder_name())))
        {
            let path = folder.join(agent.file_name());
            let removed = hooks(home, agent).and_then(|hooks| take_out(&path, &hooks));
            let done = || format!("Removed the guard from {} ({}).", agent.title(), path.display());
            steps.extend(
                removed.map(|it| it.then(done)).with_context(|| left_alone(&path)).transpose(),
            );
        }
    }
    steps
}

fn projects(home: &Home) -> BTreeSet<PathBuf> {
    let list = fs::read(home.guard().join(PROJECTS)).unwrap_or_default();
    serde_json::from_slice(&list).unwrap_or_default()
}

fn remember_project(home: &Home) -> anyhow::Result<()> {
    let mut projects = projects(home);
    projects.insert(env::current_dir()?);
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

/// Says whether the hooks were there.
fn take_out(path: &Path, hooks: &Hooks) -> anyhow::Result<bool> {
    let settings = Settings::read(path, hooks.agent)?;
    if !settings.remove(hooks) {
        return Ok(false);
    }
    match settings.holds_nothing() && !path.is_symlink() {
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
}

impl Folders {
    fn of(agent: Agent) -> anyhow::Result<Self> {
        let home = env::home_dir().context("Your home directory is unknown. Set HOME.")?;
        let here = env::current_dir().context("Cannot tell which folder this is")?;
        Ok(Self { user: agent.user_folder(&home)?, project: here.join(agent.folder_name()) })
    }

    fn file(&self, options: &Options) -> PathBuf {
        if options.global { &self.user } else { &self.project }.join(options.agent.file_name())
    }
}
