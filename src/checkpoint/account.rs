//! What proves the person's identity: their passkeys, recovery code and passphrase.

use drawbridge_model::{Problem, Timestamp};
use drawbridge_store::{AuditEvent, NewKey, ONLY, PasskeySecret, Rekey, Vault};

use super::{Approved, Authority, Checkpoint};
use crate::passkey::{
    Ceremonies, CeremonyId, EnrolmentAuthority, EnrolmentChallenge, PasskeyId, PasskeyLabel,
    PasskeyName, PasskeyResponse, Passkeys, RecoveryCode, RegisterPublicKeyCredential,
    SignInAnswer, Url,
};

pub struct Enrolled {
    /// A new code, after the first passkey is enrolled or a recovery has used up the previous code.
    /// It is shown once.
    pub recovery_code: Option<RecoveryCode>,
    pub recovered: bool,
}

/// Verifies the passkey whose secret has just opened a locked node's vault. The secret is the same
/// at every touch, so only the signature shows that the person is there now. This changes nothing.
pub fn verify_unlock(
    vault: &Vault,
    origins: &[&Url],
    answer: &SignInAnswer,
) -> Result<(), Problem> {
    let authority = Authority::load(vault)?;
    let mut passkeys = authority.get(ONLY).ok_or(Problem::NoPasskey)?.passkeys.clone();
    Ceremonies::<()>::new(origins).verify_sign_in(&mut passkeys, answer).map(drop)
}

impl Checkpoint {
    pub fn passkeys(&self) -> Vec<PasskeyLabel> {
        self.authority().passkeys.labels()
    }

    /// The passkeys that can sign in and unlock the node.
    pub fn unlocking_passkeys(&self) -> Vec<PasskeyId> {
        self.authority().passkeys.unlocking().collect()
    }

    /// The passkey's signature is enough to sign in. Its PRF secret, which differs in each browser,
    /// is used to renew the passkey's key slot.
    pub fn sign_in(
        &mut self,
        answer: &SignInAnswer,
        secret: Option<&PasskeySecret>,
    ) -> Result<(), Problem> {
        let mut passkeys = self.authority().passkeys.clone();
        let signer = self.ceremonies.verify_sign_in(&mut passkeys, answer)?;
        secret.into_iter().for_each(|secret| passkeys.allow_unlocking(signer, secret));
        self.authority_mut().passkeys = passkeys;
        self.log(AuditEvent::new("sign_in").detail("passkey"));
        Ok(())
    }

    pub fn has_recovery_code(&self) -> bool {
        self.authority().passkeys.has_recovery_code()
    }

    pub fn is_recovery_code_unconfirmed(&self) -> bool {
        self.authority().passkeys.is_recovery_code_unconfirmed()
    }

    /// Records that the person has stored the recovery code. This only ends a reminder, so it needs
    /// no touch. Passing `code` proves that the person saw the current recovery code.
    pub fn confirm_recovery_code(&mut self, code: &RecoveryCode) -> Result<(), Problem> {
        self.authority_mut().passkeys.confirm_recovery_code(code)
    }

    pub fn start_enrolment(&mut self, now: Timestamp) -> Result<EnrolmentChallenge, Problem> {
        self.challenge_to_enrol(EnrolmentAuthority::First, now)
    }

    /// Starts enrolling a passkey that will replace all others. The caller has checked the
    /// passphrase.
    pub fn start_recovery(
        &mut self,
        code: &RecoveryCode,
        now: Timestamp,
    ) -> Result<EnrolmentChallenge, Problem> {
        self.challenge_to_enrol(EnrolmentAuthority::Recovery(code.digest()), now)
    }

    pub fn finish_enrolment(
        &mut self,
        ceremony: CeremonyId,
        response: PasskeyResponse<RegisterPublicKeyCredential>,
        now: Timestamp,
    ) -> Result<Enrolled, Problem> {
        let mut passkeys = self.authority().passkeys.clone();
        let authority = self.ceremonies.finish_enrolment(&mut passkeys, ceremony, response, now)?;
        let (is_added, recovered) = (
            matches!(authority, EnrolmentAuthority::Touch(_)),
            matches!(authority, EnrolmentAuthority::Recovery(_)),
        );
        let recovery_code = (!is_added).then(|| passkeys.renew_recovery_code());
        self.authority_mut().passkeys = passkeys;
        if recovered {
            self.remove_all_approvers(now);
        }
        let (event, what) = match recovered {
            true => ("recovered", "Replaced all passkeys, with the recovery code"),
            false => ("passkey_enrolled", "Set up a passkey"),
        };
        self.record_change(AuditEvent::new(event), what.to_owned(), now);
        Ok(Enrolled { recovery_code, recovered })
    }

    /// Gives the node a new identity key at the next commit. The caller has unpaired every peer.
    pub fn rotate_identity(&mut self, now: Timestamp) {
        self.rekey = Some(Rekey::Identity);
        self.forget_teams(now);
        self.record_change(AuditEvent::new("identity_rotated"), "Made a new key".to_owned(), now);
    }

    pub(super) fn challenge_to_enrol(
        &mut self,
        authority: EnrolmentAuthority,
        now: Timestamp,
    ) -> Result<EnrolmentChallenge, Problem> {
        let (passkeys, name) = (self.authority().passkeys.clone(), self.own_name().clone());
        self.ceremonies.start_enrolment(&passkeys, &name, authority, now)
    }

    pub(super) fn rename_passkey(
        &mut self,
        id: PasskeyId,
        name: PasskeyName,
        now: Timestamp,
    ) -> Approved {
        self.change_passkeys("passkey_renamed", "Renamed a passkey", now).rename(id, name);
        Approved::Done("Renamed the passkey.")
    }

    pub(super) fn remove_passkey(&mut self, id: PasskeyId, now: Timestamp) -> Approved {
        self.change_passkeys("passkey_removed", "Removed a passkey", now).remove(id);
        // Cancel open ceremonies, since the removed passkey may have approved adding another one.
        self.ceremonies.forget_all();
        Approved::Done("Removed the passkey. It approves nothing from now on.")
    }

    pub(super) fn renew_recovery_code(&mut self, now: Timestamp) -> Approved {
        let passkeys =
            self.change_passkeys("recovery_code_renewed", "Made a new recovery code", now);
        Approved::RecoveryCode(passkeys.renew_recovery_code())
    }

    pub(super) fn change_passphrase(&mut self, key: NewKey, now: Timestamp) -> Approved {
        self.rekey = Some(Rekey::DataKey(key));
        self.record_change(
            AuditEvent::new("passphrase_changed"),
            "Changed the passphrase".into(),
            now,
        );
        Approved::Passphrase
    }

    /// Records the change in the audit log, and returns the passkeys for the caller to make it.
    fn change_passkeys(
        &mut self,
        event: &'static str,
        what: &str,
        now: Timestamp,
    ) -> &mut Passkeys {
        self.record_change(AuditEvent::new(event), what.to_owned(), now);
        &mut self.authority_mut().passkeys
    }
}
