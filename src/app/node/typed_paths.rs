//! Resolves the paths that the person types, which needs disk access.

use drawbridge_checkpoint::passkey::TouchChallenge;
use drawbridge_checkpoint::{Action, PairingSetup};
use drawbridge_exchange::projects;
use drawbridge_exchange::requests::files;
use drawbridge_files::{ListingQuery, SharedFolders};
use drawbridge_model::{Listing, Problem, RequestId};

use super::Node;
use super::blocking::blocking;
use super::projects::check_fit_for_tasks;

impl Node {
    /// Validates an action and returns the challenge for its touch. Folders and programs are
    /// resolved first, so that the touch is bound to their real paths.
    pub async fn start_touch(&self, mut action: Action) -> Result<TouchChallenge, Problem> {
        if let Action::SaveProject { project } = &mut action {
            **project = self.resolve_project((**project).clone()).await?;
        }
        if let Action::SetWake { wake: Some(wake) } = &mut action {
            *wake = self.resolve_waking(wake.clone()).await?;
        }
        if let Action::Pair { setup, .. } = &mut action {
            self.resolve_pairing(setup).await?;
        }
        if let Action::SetAuditor { auditor: Some(auditor) } = &mut action {
            *auditor = auditor.clone().checked().map_err(Problem::BadAuditor)?;
        }
        if let Action::SetCritic { critic: Some(critic) } = &mut action {
            *critic = critic.clone().checked().map_err(Problem::BadGate)?;
        }
        if let Action::SetEngines { engines } = &mut action {
            let (typed, home) = (engines.clone(), std::env::home_dir().unwrap_or_default());
            let checked = blocking(move || {
                drawbridge_gate::check_paths_exist(drawbridge_gate::with_full_paths(typed, &home)?)
            })
            .await;
            *engines = checked.map_err(Problem::BadGate)?;
        }
        self.run(|exchange| exchange.start_touch(action)).await
    }

    /// Answers a file request whose path matched nothing. The chosen file then gets a card of its
    /// own.
    pub async fn pick_file(&self, id: RequestId, path: String) -> Result<(), Problem> {
        let shares = self.folders_shared_with_asker(id).await?;
        let source = blocking(move || shares.locate_own(&path)).await?;
        self.transact(move |tx| files::pick(tx, id, source)).await
    }

    /// Finds the files that the person might pick.
    pub async fn search_files(&self, id: RequestId, pattern: String) -> Result<Listing, Problem> {
        let shares = self.folders_shared_with_asker(id).await?;
        let search = move || {
            let query = ListingQuery {
                pattern: Some(&pattern),
                include_ignored: true,
                ..ListingQuery::default()
            };
            drawbridge_files::list(&shares, &query).0
        };
        Ok(blocking(search).await)
    }

    async fn resolve_pairing(&self, setup: &mut PairingSetup) -> Result<(), Problem> {
        for project in &mut setup.new_projects {
            *project = self.resolve_project(project.clone()).await?;
            for share in setup.shares.iter_mut().filter(|share| share.id == project.id) {
                share.folder.clone_from(&project.folder);
            }
        }
        for share in setup.shares.iter().filter(|share| share.access.allows_tasks()) {
            check_fit_for_tasks(&share.folder, self.0.real_home.path())?;
        }
        if let Some(wake) = &mut setup.wake {
            *wake = self.resolve_waking(wake.clone()).await?;
        }
        Ok(())
    }

    async fn folders_shared_with_asker(&self, id: RequestId) -> Result<SharedFolders, Problem> {
        self.read(move |state| {
            Ok(projects::shared_folders(state, files::recipient(state, None, Some(id))?))
        })
        .await
    }
}
