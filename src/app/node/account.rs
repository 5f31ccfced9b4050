//! Touches and enrolments that the node has a part in: passkeys, recovery and the passphrase.

use drawbridge_checkpoint::Action;
use drawbridge_checkpoint::passkey::{
    CeremonyId, EnrolmentChallenge, PublicKeyCredential, RecoveryCode, RegisterPublicKeyCredential,
    TouchChallenge,
};
use drawbridge_exchange::Sequel;
use drawbridge_model::Problem;
use drawbridge_store::{NewKey, Passphrase};
use serde::Serialize;

use super::work::blocking;
use super::{Node, Token};

#[derive(Default, Serialize)]
pub struct Outcome {
    message: String,
    /// The touch has given leave to enrol a passkey with this.
    #[serde(skip_serializing_if = "Option::is_none")]
    enrol: Option<Box<EnrolmentChallenge>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recovery_code: Option<RecoveryCode>,
}

impl Node {
    /// A task of its own, so that closing the page does not cut short what the touch set off.
    pub async fn finish_touch(
        &self,
        by: Token,
        ceremony: CeremonyId,
        credential: PublicKeyCredential,
    ) -> Result<Outcome, Problem> {
        let node = self.clone();
        super::work::joined(tokio::spawn(async move {
            let touched = node.run(move |it| it.finish_touch(ceremony, &credential)).await?;
            let mut outcome = Outcome { message: touched.message, ..Outcome::default() };
            match touched.sequel {
                Some(Sequel::Enrol(challenge)) => outcome.enrol = Some(challenge),
                Some(Sequel::Show(code)) => outcome.recovery_code = Some(code),
                Some(Sequel::EndOtherSignIns) => node.sign_out_all_but(&by),
                Some(Sequel::Install(release)) => node.install(*release).await?,
                None => {}
            }
            Ok(outcome)
        }))
        .await
    }

    pub async fn finish_enrolment(
        &self,
        by: Token,
        ceremony: CeremonyId,
        credential: RegisterPublicKeyCredential,
    ) -> Result<Outcome, Problem> {
        let enrolled = self.run(move |it| it.finish_enrolment(ceremony, &credential)).await?;
        let mut message = "The passkey is set up.";
        if enrolled.recovered {
            self.sign_out_all_but(&by);
            message = "The new passkey is set up. The old ones and that code no longer work.";
        }
        Ok(Outcome {
            message: message.to_owned(),
            enrol: None,
            recovery_code: enrolled.recovery_code,
        })
    }

    /// A sign-in is not enough, since its token lies in the browser's files.
    pub async fn start_recovery(
        &self,
        passphrase: Passphrase,
        code: RecoveryCode,
    ) -> Result<EnrolmentChallenge, Problem> {
        self.check_passphrase(passphrase).await?;
        self.run(move |exchange| exchange.start_recovery(&code)).await
    }

    pub async fn start_passphrase_change(
        &self,
        current: Passphrase,
        new: Passphrase,
    ) -> Result<TouchChallenge, Problem> {
        new.check()?;
        self.check_passphrase(current).await?;
        let key = blocking(move || NewKey::under(&new)).await;
        self.start_touch(Action::ChangePassphrase(key)).await
    }
}
