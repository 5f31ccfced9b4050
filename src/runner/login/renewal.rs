//! Has the person's own client renew their login, outside any run.
//!
//! A client renews an expired token when it starts. So it is started with no prompt, and kept
//! running until the login has changed. A short command such as `claude auth status` would not do,
//! because it exits after a few seconds even if the old token is used up and the new one has not
//! arrived.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use drawbridge_clients::wake::{LoginStore, RenewalCommand, Variables};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{expires_soon, read_login_async};
use crate::prepared_run::PreparedRun;

#[derive(Clone)]
pub struct Renewal {
    command: Vec<String>,
    variables: Variables,
    /// The working folder. No run can write there, so it contains no project's settings.
    folder: PathBuf,
    input: &'static str,
}

/// How long to wait for a renewal. It is longer than the clients wait for their provider.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(35);
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The token expiry and the time of the latest attempt. The lock is held throughout an attempt,
/// because some clients let two of their processes use the same refresh token.
static LATEST_ATTEMPT: Mutex<Option<(Option<u64>, Instant)>> = Mutex::const_new(None);

impl Renewal {
    pub fn new(prepared: &PreparedRun, renewal: RenewalCommand) -> Self {
        let program = PathBuf::from(&prepared.command[0]);
        let mut variables = prepared.confinement.host.variables.clone();
        variables
            .insert("PATH".to_owned(), prepared.confinement.host.path_outside_projects(&program));
        variables.extend(renewal.variables);
        let command = [prepared.command.clone(), renewal.arguments].concat();
        // The conversation's own folder is not used, because it may be removed before the renewal
        // ends.
        let folder = prepared.confinement.scope.data_folder.clone();
        Self { command, variables, folder, input: renewal.input }
    }

    pub(super) async fn run(self, store: LoginStore) {
        let mut latest = LATEST_ATTEMPT.lock().await;
        let expiry = current_expiry(&store).await;
        let has_just_failed =
            latest.is_some_and(|(tried, at)| tried == expiry && at.elapsed() < RETRY_AFTER);
        if has_just_failed || !expires_soon(expiry) {
            return;
        }
        if let Err(error) = self.keep_client_open(&store, expiry).await {
            tracing::warn!("Cannot start your agent to renew its login: {error}");
        }
        *latest = Some((expiry, Instant::now()));
    }

    async fn keep_client_open(&self, store: &LoginStore, expiry: Option<u64>) -> io::Result<()> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env_clear().envs(&self.variables);
        command.current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Ctrl-C in the node's terminal must not end the client between spending a token and saving
        // one.
        #[cfg(unix)]
        command.process_group(0);
        let mut client = command.spawn()?;
        let mut stdin = client.stdin.take().expect("it was piped");
        let _ = stdin.write_all(self.input.as_bytes()).await;
        let changed = async {
            while matches!(client.try_wait(), Ok(None))
                && read_login_async(store).await.is_none_or(|now| (store.expiry)(&now) == expiry)
            {
                sleep(POLL_INTERVAL).await;
            }
        };
        let _ = timeout(RENEWAL_TIMEOUT, changed).await;
        drop(stdin);
        tokio::spawn(async move {
            if timeout(EXIT_TIMEOUT, client.wait()).await.is_err() {
                let _ = client.kill().await;
            }
        });
        Ok(())
    }
}

async fn current_expiry(store: &LoginStore) -> Option<u64> {
    (store.expiry)(&read_login_async(store).await?)
}
