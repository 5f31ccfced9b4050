//! `guard init` and `guard remove`: add the guard's hooks to the settings of the person's own
//! agent, and remove them again.

mod checkup;
mod git;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
pub use checkup::checks;
use clap::Args;
use drawbridge_clients::hooks::{HookCommand, HookInstaller, OffSwitch};
use drawbridge_clients::{AgentClient, either_of};
use drawbridge_platform::{Home, create_private_folder, replace_file, resolve};
use git::RepositoryFile;
use serde_json::Value;
pub use settings::HookSettings;

use crate::cli::client_config::{
    client_parser, custom_settings_folder, program_and_home_options, read_config, write_config,
};
use crate::cli::say;

/// Lists the projects in which `guard init` has run, so that `uninstall` can find them.
const PROJECTS_FILE: &str = "projects.json";

#[derive(Args, Clone, Copy)]
pub struct Options {
    /// The agent client
    #[arg(value_parser = client_parser())]
    agent: &'static AgentClient,
    /// For every project, not only the one in this folder
    #[arg(long)]
    global: bool,
}

/// The guard's hooks for one client.
struct Hooks {
    command: HookCommand,
    installer: &'static dyn HookInstaller,
}

/// The client's two settings folders.
struct SettingsFolders {
    user: PathBuf,
    project: PathBuf,
}

pub fn init(home: &Home, options: Options) -> anyhow::Result<()> {
    let client = options.agent;
    let hooks = Hooks::new(home, client)?;
    // In another shell the hook's command would fail, and a client may then run the action
    // unchecked.
    ensure!(
        cfg!(unix) || hooks.installer.has_posix_shell_on_windows(),
        "The hooks need a POSIX shell, which on Windows only {} uses. Run {client} in WSL 2.",
        either_of(drawbridge_clients::ALL.iter().filter(|other| {
            other.hook_installer.is_some_and(|installer| installer.has_posix_shell_on_windows())
        }))
    );
    let folders = hooks.settings_folders()?;
    let path = hooks.file(&folders, options);
    let in_main_worktree = hooks.in_main_worktree(&path, options).with_context(|| {
        let global = Options { global: true, ..options }.command("init");
        format!("{client} reads a worktree's hooks from the main worktree. Run `{global}` instead")
    })?;
    let depth = Path::new(hooks.installer.file_name()).components().count() + 1;
    for path in in_main_worktree.iter().chain([&path]) {
        HookSettings::read(path, hooks.installer).with_context(|| left_unchanged(path))?;
        let exclude_file =
            keep_out_of_git(path).map_err(|cause| options.refusal(path, &hooks, &cause))?;
        let changed = hooks.add(path).with_context(|| left_unchanged(path))?;
        if let Some(project) = path.ancestors().nth(depth).filter(|_| !options.global) {
            remember_project(home, project)
                .context("Cannot record this project in the data folder")?;
        }
        let shown = path.display();
        match changed {
            true => say!("Added the guard to {client} ({shown}). Restart {client} to load it."),
            false => say!("{client} already has the guard ({shown})."),
        }
        if let Some(exclude_file) = exclude_file {
            say!("Listed it in {}, so that it is not committed.", exclude_file.display());
        }
    }
    for team_file in hooks.possible_files(&folders, options).iter().skip(1) {
        if hooks.uninstall(team_file)? {
            let shown = team_file.display();
            say!("Took the guard out of {shown}. If it was committed there, commit this change.");
        }
    }
    if let Some(instructions) = hooks.installer.trust_instructions(options.global) {
        say!("{instructions}");
    }
    if let Some(switch @ OffSwitch { key, value, .. }) = &hooks.installer.off_switch() {
        for file in folders.files_that_set(switch) {
            say!(
                "Warning: {} sets {key} to {value}, so no hook runs. Remove that.",
                file.display()
            );
        }
    }
    say!("If you move Drawbridge, run this again. To undo it: {}", options.command("remove"));
    Ok(())
}

pub fn remove(home: &Home, options: Options) -> anyhow::Result<()> {
    let client = options.agent;
    let hooks = Hooks::new(home, client)?;
    let folders = hooks.settings_folders()?;
    let mut was_there = false;
    for path in hooks.possible_files(&folders, options) {
        if hooks.uninstall(&path)? {
            say!("Removed the guard from {client} ({}). Restart {client}.", path.display());
            was_there = true;
        }
    }
    let path = hooks.file(&folders, options);
    if !was_there {
        say!("The guard is not in {}.", path.display());
    } else if !options.global {
        // This succeeds only for folders that are now empty.
        let above =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&folders.project));
        above.for_each(|folder| drop(fs::remove_dir(folder)));
    }
    let in_main_worktree = hooks.in_main_worktree(&path, options).ok().flatten();
    if let Some(main) = in_main_worktree.filter(|path| hooks.are_in(path)) {
        say!("It is still in {}. To remove it, run this in that worktree.", main.display());
    }
    let other = Options { global: !options.global, ..options };
    for elsewhere in hooks.possible_files(&folders, other).iter().filter(|path| hooks.are_in(path))
    {
        say!("It is still in {}. To remove it: {}", elsewhere.display(), other.command("remove"));
    }
    Ok(())
}

/// Removes the hooks from the person's own settings, from this folder, and from each project in
/// which `guard init` has run. Returns one line about each file.
pub fn remove_everywhere(home: &Home) -> Vec<anyhow::Result<String>> {
    let projects: Vec<_> = projects(home).into_iter().chain(env::current_dir()).collect();
    let mut steps = Vec::new();
    for &client in drawbridge_clients::ALL.iter().filter(|client| client.hook_installer.is_some()) {
        let hooks = match Hooks::new(home, client) {
            Ok(hooks) => hooks,
            Err(error) => return vec![Err(error)],
        };
        let mut folders = Vec::new();
        match env::home_dir().map(|user_home| hooks.user_folder(&user_home)).transpose() {
            Ok(user_folder) => folders.extend(user_folder),
            Err(error) => steps.push(Err(error)),
        }
        folders.extend(projects.iter().map(|project| hooks.project_folder(project)));
        for folder in folders {
            let installer = hooks.installer;
            for name in installer.personal_file_name().into_iter().chain([installer.file_name()]) {
                let path = folder.join(name);
                let done = || format!("Removed the guard from {client} ({}).", path.display());
                steps.extend(
                    hooks.uninstall(&path).map(|was_there| was_there.then(done)).transpose(),
                );
            }
        }
    }
    steps
}

/// Makes git ignore the file, and fails if git tracks it. Returns the exclude file to which the
/// path was added, unless git ignored it already.
fn keep_out_of_git(path: &Path) -> anyhow::Result<Option<PathBuf>> {
    let Some(file) = RepositoryFile::find(path)? else { return Ok(None) };
    ensure!(!file.is_tracked()?, "git tracks it");
    file.exclude()
}

fn projects(home: &Home) -> BTreeSet<PathBuf> {
    let list = fs::read(home.guard().join(PROJECTS_FILE)).unwrap_or_default();
    serde_json::from_slice(&list).unwrap_or_default()
}

fn remember_project(home: &Home, project: &Path) -> anyhow::Result<()> {
    let mut projects = projects(home);
    projects.insert(project.to_owned());
    create_private_folder(&home.guard())?;
    Ok(replace_file(&home.guard().join(PROJECTS_FILE), &serde_json::to_vec(&projects)?)?)
}

/// Parses a JSON or TOML settings file. Returns null if it is missing or not valid.
fn read_settings(path: &Path) -> Value {
    let text = read_config(path).unwrap_or_default();
    match path.extension().is_some_and(|extension| extension == "toml") {
        true => toml_edit::de::from_str(&text).unwrap_or_default(),
        false => json5::from_str(&text).unwrap_or_default(),
    }
}

fn left_unchanged(path: &Path) -> String {
    format!("Left {} as it was. Correct it and try again", path.display())
}

impl Hooks {
    fn new(home: &Home, client: &'static AgentClient) -> anyhow::Result<Self> {
        let installer = client.hook_installer.with_context(|| format!("{client} has no hooks"))?;
        let (program, options) = program_and_home_options(home)?;
        Ok(Self {
            command: HookCommand { client, program, options, subcommand: "hook" },
            installer,
        })
    }

    fn settings_folders(&self) -> anyhow::Result<SettingsFolders> {
        let user_home = env::home_dir().context("Your home folder is unknown. Set HOME.")?;
        let here = env::current_dir().context("Cannot find the current folder")?;
        Ok(SettingsFolders {
            user: self.user_folder(&user_home)?,
            project: self.project_folder(&here),
        })
    }

    fn user_folder(&self, user_home: &Path) -> anyhow::Result<PathBuf> {
        let client = self.command.client;
        Ok(client.files.user_folder(user_home, custom_settings_folder(client)?.as_deref()))
    }

    fn project_folder(&self, project: &Path) -> PathBuf {
        project.join(self.command.client.files.folder.unwrap_or_default())
    }

    /// The file in which the hooks belong.
    fn file(&self, folders: &SettingsFolders, options: Options) -> PathBuf {
        let name = self.installer.file_name();
        match options.global {
            true => folders.user.join(name),
            false => folders.project.join(self.installer.personal_file_name().unwrap_or(name)),
        }
    }

    /// The file in which the hooks belong, and then the project's shared settings file (the "team's
    /// file"), into which they may have been copied.
    fn possible_files(&self, folders: &SettingsFolders, options: Options) -> Vec<PathBuf> {
        let own = self.file(folders, options);
        let name = self.installer.file_name();
        let team = folders.project.join(name);
        // If the project is the home folder, the team's file is the same as the global one.
        let is_separate =
            ![&own, &folders.user.join(name)].map(|file| resolve(file)).contains(&resolve(&team));
        [own].into_iter().chain((is_separate && !options.global).then_some(team)).collect()
    }

    /// The same file in the main git worktree, if the client would read that one instead.
    fn in_main_worktree(&self, path: &Path, options: Options) -> anyhow::Result<Option<PathBuf>> {
        if options.global || !self.installer.reads_main_worktree() {
            return Ok(None);
        }
        RepositoryFile::find(path)?.map_or(Ok(None), |file| file.in_main_worktree())
    }

    fn are_in(&self, path: &Path) -> bool {
        HookSettings::read(path, self.installer)
            .is_ok_and(|settings| settings.remove(&self.command))
    }

    /// Adds the hooks to a settings file, and returns whether the file had to change.
    fn add(&self, path: &Path) -> anyhow::Result<bool> {
        let settings = HookSettings::read(path, self.installer)?;
        settings.add(&self.command)?;
        let text = settings.to_string();
        let changed = text != read_config(path)?;
        if changed {
            write_config(path, &text)?;
        }
        Ok(changed)
    }

    /// Removes the hooks from a settings file, and returns whether they were there. A file that is
    /// left empty is deleted, unless git tracks it.
    fn remove(&self, path: &Path, is_tracked: bool) -> anyhow::Result<bool> {
        let settings = HookSettings::read(path, self.installer)?;
        if !settings.remove(&self.command) {
            return Ok(false);
        }
        match settings.is_empty() && !path.is_symlink() && !is_tracked {
            true => fs::remove_file(path)?,
            false => write_config(path, &settings.to_string())?,
        }
        Ok(true)
    }

    /// Removes the hooks, and the line that kept their file out of git. Returns whether they were
    /// there.
    fn uninstall(&self, path: &Path) -> anyhow::Result<bool> {
        // A file that cannot be parsed is an error only if the hooks may be in it.
        if read_config(path).is_ok_and(|text| !text.contains("--agent")) {
            return Ok(false);
        }
        // Removing the hooks must work even if git does not.
        let file = RepositoryFile::find(path).ok().flatten();
        let is_tracked = file.as_ref().is_some_and(|file| file.is_tracked().unwrap_or(true));
        let was_there = self.remove(path, is_tracked).with_context(|| left_unchanged(path))?;
        let is_personal =
            self.installer.personal_file_name().is_some_and(|name| path.ends_with(name));
        let must_stay_excluded = |path: &Path| self.are_in(path) || is_personal && path.exists();
        if let Some(file) = file {
            file.include_unless(must_stay_excluded).ok();
        }
        Ok(was_there)
    }
}

impl Options {
    fn command(self, verb: &str) -> String {
        let scope = if self.global { " --global" } else { "" };
        format!("drawbridge guard {verb} {}{scope}", self.agent.option_name())
    }

    /// The error for a settings file that cannot be kept out of git.
    fn refusal(self, path: &Path, hooks: &Hooks, cause: &anyhow::Error) -> anyhow::Error {
        let other = Self { global: !self.global, ..self }.command("init");
        let where_to_run = if self.global { " in each project" } else { "" };
        let removal = match hooks.are_in(path) {
            true => format!(" Then take the old hooks out of it: `{}`.", self.command("remove")),
            false => String::new(),
        };
        anyhow!(
            "Left {} as it was, because it cannot be kept out of git: {cause:#}. The hooks name a \
             path on this computer, and would block every action on any other. Run \
             `{other}`{where_to_run} instead.{removal}",
            path.display()
        )
    }
}

impl SettingsFolders {
    fn files_that_set(&self, switch: &OffSwitch) -> Vec<PathBuf> {
        let sets_it = |path: &PathBuf| {
            *switch.key.split('.').fold(&read_settings(path), |value, key| &value[key])
                == switch.value
        };
        let mut folders = vec![&self.user, &self.project];
        folders.dedup();
        let files = (folders.iter())
            .flat_map(|folder| switch.file_names.iter().map(|name| folder.join(name)));
        files.filter(sets_it).collect()
    }
}
