//! What a run of the agent and a run of the project's tests share: the files that they see, and
//! the environment of their commands.

mod ignored;
mod layers;
mod toolchains;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, io};

use drawbridge_clients::wake::{self, CommandEnvironment, Host, RunScope, TaskCopy, text};
use drawbridge_model::{RunFailure, RunFault};
use tokio_util::sync::CancellationToken;

use self::ignored::IgnoredPaths;
pub use self::layers::Layers;
pub use self::toolchains::Toolchains;
use super::prepared_run::cannot_prepare;
use super::sandbox::{self, SandboxSpec};
use super::secrets::Secrets;
use super::state::{ConversationState, link_into};
use super::view::{FilesystemView, Permission, Source};

pub struct Confinement {
    pub host: Host,
    /// The scope, with links resolved and without the folders that no longer exist.
    pub scope: RunScope,
    pub state: ConversationState,
    pub view: FilesystemView,
    /// The paths to hide. Empty until [`Self::complete`] has searched for them.
    pub secrets: Secrets,
    /// The environment of the run's commands. [`Self::complete`] fills it in, if the run may run
    /// commands.
    pub commands: CommandEnvironment,
    /// Warnings for the person about anything that is not available to the run.
    pub warnings: Vec<String>,
    /// The paths that the person listed under Extra readable paths.
    needs: Vec<PathBuf>,
}

/// Where a project keeps the programs that it has installed.
const PROJECT_PROGRAMS: [&str; 3] = ["node_modules/.bin", ".venv/bin", "venv/bin"];
/// Hiding more paths than this in one folder is quicker with an overlay than with a mount for each.
const MAX_HIDDEN_WITHOUT_OVERLAY: usize = 100;
/// A commit in the copy stays there, so it needs no real author.
const GIT_SETTINGS: &str = "[user]\nname = Drawbridge\nemail = task@drawbridge.invalid\n";

impl Confinement {
    pub fn new(
        host: Host,
        scope: RunScope,
        state: &Path,
        needs: &[String],
    ) -> Result<Self, RunFailure> {
        let state = ConversationState::open(state).map_err(|error| cannot_prepare(state, error))?;
        let mut view = FilesystemView::default();
        let scope = resolve_scope(scope, &mut view)?;
        let mut confinement = Self {
            host,
            scope,
            state,
            view,
            secrets: Secrets::default(),
            commands: CommandEnvironment::default(),
            warnings: Vec::new(),
            needs: needs.iter().map(PathBuf::from).collect(),
        };
        confinement.build_view();
        Ok(confinement)
    }

    /// Adds the toolchains, hides the secrets, and prepares the overlays, which are returned because
    /// they slow down every start of the sandbox. `trusted` are the files of the client, which
    /// stay visible even if they look like secrets, and are never writable.
    pub async fn complete(
        mut self,
        trusted: Vec<PathBuf>,
        stop: &CancellationToken,
    ) -> Result<(Self, Layers), RunFailure> {
        let search_stop = stop.clone();
        let completed = tokio::task::spawn_blocking(move || {
            let layers = self.complete_blocking(&trusted, search_stop)?;
            Ok((self, layers))
        });
        match completed.await {
            _ if stop.is_cancelled() => Err(RunFault::Interrupted.because("The run was stopped.")),
            Ok(completed) => completed,
            Err(panic) => {
                Err(RunFault::NoFolder.because(format!("The run cannot be prepared: {panic}.")))
            }
        }
    }

    pub fn show(&mut self, path: &Path) {
        show_unless_private(&mut self.view, path, &self.scope);
    }

    /// Makes this program readable, wherever it is.
    pub fn show_drawbridge(&mut self) {
        if let Some(drawbridge) = self.view.follow(&self.host.drawbridge) {
            self.view.show(&drawbridge);
        }
    }

    /// The sandbox for a command. It has no network, and none of the variables in
    /// [`Self::commands`].
    pub fn sandbox_spec(&self, command: Vec<String>) -> SandboxSpec {
        let Self { host, scope, state, view, .. } = self;
        // The client runs programs outside its own sandbox, so a task must not supply them.
        let is_written_by_tasks = |folder: &PathBuf| {
            let real = dunce::canonicalize(folder).unwrap_or(folder.clone());
            let in_project = (scope.writes || scope.copy.is_some()).then_some(scope.top_folder());
            let mut writable =
                self.commands.writable.iter().map(PathBuf::as_path).chain(in_project);
            writable.any(|writable| real.starts_with(writable) || folder.starts_with(writable))
        };
        let path =
            env::join_paths(host.search_path().filter(|folder| !is_written_by_tasks(folder)));
        let temporary = sandbox::temporary(&state.folders.temporary);
        let mut ours = vec![("HOME", &state.folders.home), ("TMPDIR", &temporary)];
        if cfg!(windows) {
            ours.extend([
                ("USERPROFILE", &state.folders.home),
                ("TEMP", &temporary),
                ("TMP", &temporary),
            ]);
        }
        let mut variables = host.basic_variables();
        variables.extend(ours.into_iter().map(|(name, path)| (name.to_owned(), text(path))));
        variables.insert("PATH".to_owned(), text(path.unwrap_or_default()));
        SandboxSpec {
            command,
            variables,
            work_folder: scope.work_folder.clone(),
            view: view.clone(),
            network: false,
            confines_itself: false,
            has_own_sandbox: false,
            workspace_socket: None,
            user_home: host.home.clone(),
        }
    }

    /// Has git ignore these names, as well as what it otherwise ignores.
    pub fn ignore_in_git(&self, names: &[&str]) {
        let patterns: String = names.iter().map(|name| format!("{name}\n")).collect();
        // An error is ignored, because git works without this file.
        let _ = self.write_in_command_home(".config/git/ignore", &patterns);
    }

    fn build_view(&mut self) {
        let RunScope { writes, readable, data_folder, whole_computer, copy, .. } =
            self.scope.clone();
        self.view.set(&data_folder, Permission::Hidden);
        let permission = if writes { Permission::Write } else { Permission::Read };
        match copy {
            Some(TaskCopy { files, original, .. }) if cfg!(target_os = "linux") => {
                self.view.replace(&original, Source::Folder(files), permission);
            }
            Some(TaskCopy { files, original, .. }) => {
                self.view.set(&original, Permission::Hidden);
                self.view.set(&files, permission);
            }
            None => self.view.set(&self.scope.work_folder, permission),
        }
        for folder in self.state.folders.all() {
            self.view.set(folder, Permission::Write);
        }
        readable.iter().for_each(|folder| self.view.show(folder));
        // The home folder is listed separately because it may be inside a folder that the sandbox
        // replaces, such as /tmp.
        let everything = [PathBuf::from("/"), self.host.home.clone()];
        let system = sandbox::system_paths().chain(self.host.certificates());
        let shown: Vec<_> = (everything.into_iter().filter(|_| whole_computer))
            .chain(system)
            .chain(self.needs.clone())
            .collect();
        shown.iter().for_each(|path| self.show(path));
        self.link_from(&self.state.folders.home, &self.needs);
    }

    fn complete_blocking(
        &mut self,
        trusted: &[PathBuf],
        stop: CancellationToken,
    ) -> Result<Layers, RunFailure> {
        let toolchains = match self.scope.commands {
            true => Toolchains::find(&self.host, &self.scope),
            false => Toolchains::default(),
        };
        toolchains.readable.iter().chain(&toolchains.caches).for_each(|path| self.show(path));
        for login in wake::private_paths(&self.host) {
            if self.view.shows(&login) {
                self.view.permissions.entry(login).or_insert(Permission::Hidden);
            }
        }
        self.secrets = self.find_secrets(trusted, stop.clone())?;
        let is_wanted = |path: &PathBuf| trusted.iter().any(|wanted| wanted == path);
        let with_tokens = toolchains.settings_with_tokens.iter().filter(|path| !is_wanted(path));
        let with_tokens =
            with_tokens.flat_map(dunce::canonicalize).filter(|path| self.view.shows(path));
        self.secrets.paths.extend(with_tokens);
        let projects = self.projects_to_read();
        let projects = Vec::from_iter(projects.iter().map(PathBuf::as_path));
        let has_ignored_files = self.hide_ignored_files(&projects, &stop)?;

        // An overlay would uncover a hidden path in it, and let a command replace a trusted one.
        let trusted = trusted.iter().flat_map(dunce::canonicalize);
        let protected: Vec<_> = trusted
            .chain(self.secrets.paths.clone())
            .chain([self.scope.data_folder.clone()])
            .collect();
        let caches = toolchains.caches.iter().flat_map(dunce::canonicalize).filter(|cache| {
            self.view.permissions.get(cache) == Some(&Permission::Read)
                && !protected.iter().any(|path| path.starts_with(cache))
                && !self
                    .view
                    .permissions
                    .keys()
                    .any(|path| path != cache && path.starts_with(cache))
        });
        let caches: Vec<_> = caches.collect();
        let mut layers = Layers::new(&self.state.root);
        let dependencies = self
            .scope
            .copy
            .as_ref()
            .map_or(Ok(Vec::new()), |copy| layers.add_dependencies(copy, &self.scope, stop));
        self.warnings.extend(dependencies?);
        if has_ignored_files {
            projects.iter().for_each(|project| self.hide_with_overlay(project, &mut layers));
            let fitted = self.secrets.fit_in_sandbox(&projects, "secret or ignored files");
            fitted.map_err(cannot_hide_secrets)?;
        }
        self.warnings.extend(self.secrets.crowded.iter().map(|folder| {
            let folder = folder.display();
            format!("All of {folder} is hidden, because it has so many secret or ignored files.")
        }));
        let caches = layers.add_caches(caches);
        if self.scope.commands {
            self.commands = self.command_environment(toolchains, caches);
        }
        Ok(layers)
    }

    fn find_secrets(
        &self,
        wanted: &[PathBuf],
        stop: CancellationToken,
    ) -> Result<Secrets, RunFailure> {
        let RunScope { work_folder, copy, readable, .. } = &self.scope;
        // A copy was made without secrets, so any in it are the task's own.
        let folders = readable.iter().chain(Some(work_folder).filter(|_| copy.is_none()));
        let folders: Vec<_> = folders.map(PathBuf::as_path).collect();
        match Secrets::find(&self.view, &self.host.home, &folders, wanted, stop) {
            Ok(secrets) if secrets.paths.contains(work_folder) => Err(cannot_prepare(
                work_folder,
                "it cannot be listed, or is inside a folder for secrets",
            )),
            Ok(secrets) => Ok(secrets),
            Err(error) => Err(cannot_hide_secrets(error)),
        }
    }

    /// The person's folders that the run can only read, outermost first. The folder of a task that
    /// works in place is not among them, because the task must be able to rebuild its ignored
    /// files.
    fn projects_to_read(&self) -> BTreeSet<PathBuf> {
        let RunScope { work_folder, readable, data_folder, .. } = &self.scope;
        let folders = readable.iter().chain([work_folder]).filter(|folder| {
            self.view.permission_at(folder) == Some(Permission::Read)
                && !self.view.is_replaced(folder)
                && !folder.starts_with(data_folder)
                && !self.secrets.paths.contains(*folder)
                && folder.is_dir()
        });
        folders.cloned().collect()
    }

    /// Returns whether it found any ignored files to hide.
    fn hide_ignored_files(
        &mut self,
        projects: &[&Path],
        stop: &CancellationToken,
    ) -> Result<bool, RunFailure> {
        let found = ignored::find(projects, &self.view, &self.secrets, stop);
        let IgnoredPaths { paths, unknown } = found.map_err(cannot_hide_secrets)?;
        for (folder, cause) in unknown {
            let cause = format!("its ignored files are not known: {cause}");
            if folder == self.scope.work_folder {
                return Err(cannot_prepare(&folder, cause));
            }
            self.warnings.push(format!("All of {} is hidden, because {cause}.", folder.display()));
        }
        let has_any = !paths.is_empty();
        self.secrets.add(paths, &self.view);
        Ok(has_any)
    }

    /// Hides the folder's hidden paths with one overlay, instead of a mount for each. Does nothing
    /// if there are few of them, or if any path in the folder is replaced or is not read-only.
    fn hide_with_overlay(&mut self, folder: &Path, layers: &mut Layers) {
        let hidden = self.secrets.paths.iter().filter(|path| path.starts_with(folder));
        let hidden = Vec::from_iter(hidden.cloned());
        let mut inside = self.view.permissions.iter().filter(|(path, _)| path.starts_with(folder));
        if hidden.len() > MAX_HIDDEN_WITHOUT_OVERLAY
            && inside.all(|(path, own)| *own == Permission::Read && !self.view.is_replaced(path))
            && layers.add_read_only(folder, hidden)
        {
            self.secrets.paths.retain(|path| !path.starts_with(folder));
        }
    }

    fn command_environment(
        &self,
        toolchains: Toolchains,
        writable_caches: Vec<PathBuf>,
    ) -> CommandEnvironment {
        let Toolchains { readable, caches, search_path, mut variables, .. } = toolchains;
        let home = &self.state.folders.command_home;
        let shown = [readable, caches].concat();
        self.link_from(home, &[self.needs.clone(), shown.clone()].concat());
        let _ = self.write_in_command_home(".gitconfig", GIT_SETTINGS);

        let top = self.scope.top_folder();
        let in_project =
            self.scope.work_folder.ancestors().take_while(|folder| folder.starts_with(top));
        let in_project =
            in_project.flat_map(|folder| PROJECT_PROGRAMS.map(|name| folder.join(name)));
        let path = self.sandbox_program_folder().into_iter().chain(in_project).chain(search_path);
        let path = path.filter(|folder| env::join_paths([folder]).is_ok());
        variables.insert("PATH".to_owned(), text(env::join_paths(path).unwrap_or_default()));
        variables.insert("HOME".to_owned(), text(home));
        // Gradle would look in the home folder that the system's user database names.
        variables.insert("GRADLE_USER_HOME".to_owned(), text(home.join(".gradle")));
        variables.insert("MISE_TRUSTED_CONFIG_PATHS".to_owned(), text(top));
        let readable = shown.iter().flat_map(dunce::canonicalize).filter(|path| {
            self.view.shows(path) && !writable_caches.contains(path) && !path.starts_with(top)
        });
        let readable = readable.collect();
        CommandEnvironment {
            variables,
            readable,
            writable: [vec![home.clone()], writable_caches].concat(),
            proxy_port: None,
        }
    }

    /// Makes a folder with only a link to bubblewrap. A client looks for that program on the
    /// commands' PATH, where this folder comes first so that a task cannot supply its own.
    fn sandbox_program_folder(&self) -> Option<PathBuf> {
        let program = sandbox::program()?;
        let link = Path::new(".sandbox").join(program.file_name()?);
        // This fails in later turns, because the link already exists.
        let _ = link_into(&self.state.folders.home, &link, program);
        Some(self.state.folders.home.join(".sandbox"))
    }

    /// Makes each of the paths that is in the person's home folder appear at the same place in `home`.
    fn link_from(&self, home: &Path, paths: &[PathBuf]) {
        for path in paths {
            if let Ok(relative) = path.strip_prefix(&self.host.home) {
                // This fails in later turns, because the link already exists.
                let _ = link_into(home, relative, path);
            }
        }
    }

    fn write_in_command_home(&self, relative: &str, content: &str) -> io::Result<()> {
        let home = cap_std::fs::Dir::open_ambient_dir(
            &self.state.folders.command_home,
            cap_std::ambient_authority(),
        )?;
        home.create_dir_all(Path::new(relative).parent().unwrap_or(Path::new("")))?;
        let mut file =
            home.open_with(relative, cap_std::fs::OpenOptions::new().write(true).create_new(true))?;
        io::Write::write_all(&mut file, content.as_bytes())
    }
}

/// Makes a path readable, unless it is in the data folder or in the original of the task's copy.
pub fn show_unless_private(view: &mut FilesystemView, path: &Path, scope: &RunScope) {
    let is_outside =
        |real: &PathBuf| !real.starts_with(&scope.data_folder) && !is_in_original(scope, real);
    if let Some(real) = view.follow(path).filter(is_outside) {
        view.show(&real);
    }
}

fn is_in_original(scope: &RunScope, path: &Path) -> bool {
    scope.copy.as_ref().is_some_and(|copy| path.starts_with(&copy.original))
}

fn cannot_hide_secrets(error: anyhow::Error) -> RunFailure {
    RunFault::NoFolder.because(format!("Secrets cannot be hidden: {error}."))
}

/// Resolves the scope's paths. Each folder was approved by its real path, so one that has since
/// become a link is not the approved folder, and is dropped.
fn resolve_scope(mut scope: RunScope, view: &mut FilesystemView) -> Result<RunScope, RunFailure> {
    let data_folder = view
        .follow(&scope.data_folder)
        .ok_or_else(|| cannot_prepare(&scope.data_folder, "it no longer exists"))?;
    let typed_data_folder = std::mem::replace(&mut scope.data_folder, data_folder.clone());
    let real = |path: &PathBuf| {
        let path = path
            .strip_prefix(&typed_data_folder)
            .map_or(path.clone(), |rest| data_folder.join(rest));
        let real = dunce::canonicalize(&path).ok()?;
        (real == dunce::simplified(&path) && real != data_folder).then_some(real)
    };
    let real_folder = |folder: &PathBuf| {
        let real = real(folder).filter(|real| real.is_dir());
        real.ok_or_else(|| cannot_prepare(folder, "it no longer exists, or is now a link"))
    };
    scope.work_folder = real_folder(&scope.work_folder)?;
    if let Some(copy) = &mut scope.copy {
        copy.files = real_folder(&copy.files)?;
        copy.original = real_folder(&copy.original)?;
    }
    let readable = scope.readable.iter().filter_map(real);
    scope.readable = readable.filter(|path| !is_in_original(&scope, path)).collect();
    Ok(scope)
}
