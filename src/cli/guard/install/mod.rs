//! `guard init` and `guard remove`: the guard's hooks in the settings of a person's own agent.

mod agent;
mod hooks;
mod settings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use clap::Args;

use crate::cli::register::{read_config, this_program, write_config};
use crate::cli::say;
use crate::vault::Home;
use agent::Agent;
use hooks::Hooks;
use settings::Settings;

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
    let (agent, folders) = (options.agent, Folders::of(options.agent)?);
    let path = folders.file(&options);
    let (title, shown) = (agent.title(), path.display());
    let changed = add(&path, &hooks(home, agent)?).with_context(|| left_alone(&path))?;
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
        Ok(Self { user: agent.user_folder(&home), project: here.join(agent.folder_name()) })
    }

    fn file(&self, options: &Options) -> PathBuf {
        if options.global { &self.user } else { &self.project }.join(options.agent.file_name())
    }
}
