//! Calls between an approver and another of the person's computers, whose cards it shows and
//! decides.

mod notify;

use drawbridge_api::results::Confirmation;
use drawbridge_checkpoint::other_computers::CardCall;
use drawbridge_checkpoint::passkey::{CeremonyId, TouchChallenge};
use drawbridge_exchange::PipeId;
use drawbridge_exchange::other_computers::DiskRead;
use drawbridge_model::wire::ApproverBody;
use drawbridge_model::{Name, Problem, PublicKey};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Node;
use super::blocking::blocking;

const MAX_MESSAGE_CHARS: usize = 1000;

/// These methods run on the approver, and are only for the signed-in page.
impl Node {
    /// Makes a call and returns the reply as JSON. Its shape is up to the other computer, so the
    /// page must not trust it.
    pub async fn read_other_computer(
        &self,
        key: PublicKey,
        call: CardCall,
    ) -> Result<String, Problem> {
        let (name, json) = self.call_other_computer(key, call).await?;
        blocking(move || parse::<IgnoredAny>(&name, &json).map(|_| json)).await
    }

    /// Makes a call that decides a card. Only the reply's message reaches the page, prefixed with
    /// the other computer's name.
    pub async fn decide_on_other_computer(
        &self,
        key: PublicKey,
        call: CardCall,
    ) -> Result<Confirmation, Problem> {
        #[derive(Deserialize)]
        struct Decided {
            message: String,
        }
        let (name, json) = self.call_other_computer(key, call).await?;
        let Decided { message } = parse(&name, &json)?;
        let message: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
        Ok(Confirmation { message: format!("On {name}: {message}") })
    }

    pub async fn start_touch_on_other_computer(
        &self,
        key: PublicKey,
        action: String,
    ) -> Result<TouchChallenge, Problem> {
        #[derive(Deserialize)]
        struct Started {
            ceremony: CeremonyId,
        }
        let call = CardCall::StartTouch { action: action.clone() };
        let (name, json) = self.call_other_computer(key, call).await?;
        let Started { ceremony } = parse(&name, &json)?;
        self.run(move |exchange| exchange.challenge_for_other_computer(key, &action, ceremony))
            .await
    }

    async fn call_other_computer(
        &self,
        key: PublicKey,
        call: CardCall,
    ) -> Result<(Name, String), Problem> {
        let (sender, result) = oneshot::channel();
        let on_result = Box::new(|result| drop(sender.send(result)));
        let name =
            self.run(move |exchange| exchange.call_other_computer(key, call, on_result)).await?;
        let json = result.await.map_err(|_| {
            Problem::OtherComputer(format!(
                "{name} did not answer, so it is not known what happened there. Look at the Inbox \
                 again once the Computers page shows that it is online."
            ))
        })??;
        Ok((name, json))
    }
}

/// These methods run on the computer that owns the cards.
impl Node {
    pub(super) async fn handle_approver_frame(
        &self,
        pipe: PipeId,
        body: ApproverBody,
    ) -> Result<(), Problem> {
        let read = self.run(move |exchange| exchange.handle_approver_frame(pipe, body)).await?;
        if let Some((pending, read)) = read {
            let node = self.clone();
            tokio::spawn(async move {
                let result = node.read_disk_for_approver(read).await;
                node.send_to_engine(move |engine| {
                    engine.exchange.finish_card_call(pending, result)
                });
            });
        }
        Ok(())
    }

    async fn read_disk_for_approver(&self, read: DiskRead) -> Result<String, Problem> {
        match read {
            DiskRead::Patch(id) => Ok(to_json(self.read_patch(id).await?).await),
            DiskRead::Folders(projects) => {
                let mut folders = self.project_folders().await?;
                folders.retain(|folder| projects.contains(&folder.project));
                Ok(to_json(folders).await)
            }
        }
    }
}

async fn to_json(reply: impl Serialize + Send + 'static) -> String {
    blocking(move || serde_json::to_string(&reply).expect("a reply serialises")).await
}

fn parse<T: DeserializeOwned>(name: &Name, json: &str) -> Result<T, Problem> {
    serde_json::from_str(json).map_err(|_| {
        Problem::OtherComputer(format!(
            "{name}’s answer cannot be read. Update Drawbridge on both computers."
        ))
    })
}
