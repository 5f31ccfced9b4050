//! The node's part in touches, passkey enrolment, recovery and changing the passphrase.

use drawbridge_api::page::{CeremonyReply, FinishCeremony, SignInToken};
use drawbridge_checkpoint::Action;
use drawbridge_checkpoint::passkey::{
    EnrolmentChallenge, PublicKeyCredential, RecoveryCode, RegisterPublicKeyCredential,
    TouchChallenge,
};
use drawbridge_exchange::account;
use drawbridge_exchange::approvals::FollowUp;
use drawbridge_model::Problem;
use drawbridge_store::{NewKey, Passphrase};

use super::Node;
use super::blocking::blocking;

impl Node {
    /// Verifies a touch and carries out its action. The work runs in its own tokio task, so that
    /// closing the page does not cut it short.
    pub async fn finish_touch(
        &self,
        token: SignInToken,
        signed: FinishCeremony<PublicKeyCredential>,
    ) -> Result<CeremonyReply, Problem> {
        let node = self.clone();
        super::blocking::joined(tokio::spawn(async move {
            let result = node
                .run(move |exchange| exchange.finish_touch(signed.ceremony, signed.response()))
                .await?;
            let mut reply = CeremonyReply { message: result.message, ..CeremonyReply::default() };
            match result.follow_up {
                Some(FollowUp::EnrolPasskey(challenge)) => reply.enrol = Some(challenge),
                Some(FollowUp::ShowRecoveryCode(code)) => reply.recovery_code = Some(code),
                Some(FollowUp::EndOtherSignIns) => node.sign_out_all_but(&token),
                Some(FollowUp::InstallUpdate(release)) => node.install(*release).await?,
                None => {}
            }
            Ok(reply)
        }))
        .await
    }

    pub async fn finish_enrolment(
        &self,
        token: SignInToken,
        signed: FinishCeremony<RegisterPublicKeyCredential>,
    ) -> Result<CeremonyReply, Problem> {
        let enrolled = self
            .transact(move |tx| account::finish_enrolment(tx, signed.ceremony, signed.response()))
            .await?;
        let mut message = "The passkey is set up.";
        if enrolled.recovered {
            self.sign_out_all_but(&token);
            message = "The new passkey is set up. The old ones and that code no longer work.";
        }
        Ok(CeremonyReply {
            message: message.to_owned(),
            enrol: None,
            recovery_code: enrolled.recovery_code,
        })
    }

    /// Starts enrolling a passkey with the recovery code. The passphrase is needed again, because a
    /// sign-in's token can be read from the browser's files.
    pub async fn start_recovery(
        &self,
        passphrase: Passphrase,
        code: RecoveryCode,
    ) -> Result<EnrolmentChallenge, Problem> {
        self.check_passphrase(passphrase).await?;
        self.transact(move |tx| account::start_recovery(tx, &code)).await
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
