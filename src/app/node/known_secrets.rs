//! Keeps the screens up to date with the values in the shared projects' secret files.

use std::sync::Arc;
use std::time::Duration;

use drawbridge_exchange::requests::files::shared_project_folders;
use drawbridge_files::ProjectSecrets;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::Node;
use super::blocking::blocking;

pub type SharedProjectSecrets = Arc<Mutex<ProjectSecrets>>;

/// The longest and the shortest time between two checks in the background.
const IDLE_INTERVAL: Duration = Duration::from_secs(60);
const MIN_INTERVAL: Duration = Duration::from_secs(1);

impl Node {
    /// Call this before anything that may be sent is screened, so that a value which was written a
    /// moment ago is known.
    pub(super) async fn refresh_known_secrets(&self) {
        let mut secrets = self.0.project_secrets.clone().lock_owned().await;
        // This fails only if the node has stopped, and then nothing more is sent.
        let Ok(folders) = self.read(|state| Ok(shared_project_folders(state))).await else {
            return;
        };
        if !(folders.is_empty() && secrets.is_empty()) {
            blocking(move || secrets.refresh(folders).map(|changed| changed.install())).await;
        }
    }

    /// Repeats the slow, full search for secret files in the background, so that an agent's call
    /// seldom has to wait for it.
    pub(super) async fn keep_refreshing_secrets(self) {
        let mut changes = self.0.version.clone();
        loop {
            changes.mark_unchanged();
            self.0.project_secrets.lock().await.expire_search();
            self.refresh_known_secrets().await;
            sleep(MIN_INTERVAL).await;
            if let Ok(Err(_stopped)) = timeout(IDLE_INTERVAL, changes.changed()).await {
                return;
            }
        }
    }
}
