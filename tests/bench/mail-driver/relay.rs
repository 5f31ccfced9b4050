//! A `drawbridge relay` process, and clients for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::Duration;

use drawbridge_relay::{Address, Client, Mailbox, Options, Secret, Ticket};

use crate::support::{PATIENCE, Scratch};

pub struct Relay {
    pub process: Child,
    pub address: Address,
    pub home: Scratch,
}

pub fn client(secret: Secret) -> Client {
    let options =
        Options { may_dial: Arc::new(|_| true), beyond_loopback: false, bbr: true, proxy: None };
    Client::new(options, Arc::new(secret))
}

impl Relay {
    pub fn admitting(keys: &str) -> Self {
        let home = Scratch::new();
        home.write(".drawbridge/relay/allowed.txt", keys);
        let mut command = home.command(&["relay", "--listen", "127.0.0.1:0"]);
        let mut process = command.stderr(Stdio::inherit()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let address = lines.find(|line| line.contains("drawbridge use-relay ")).unwrap();
        Self { process, address: address.parse().unwrap(), home }
    }

    /// Waits until the mailbox has been registered.
    pub async fn open(&self, client: &Client, ticket: Ticket) -> Mailbox {
        let opening = async {
            loop {
                match client.open_mailbox(&self.address, None, ticket).await {
                    Ok(mailbox) => return mailbox,
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        };
        tokio::time::timeout(PATIENCE, opening).await.unwrap()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
