//! Passkeys, sign-ins, the audit log, restores and a new identity.

use drawbridge_checkpoint::Enrolled;
use drawbridge_checkpoint::passkey::{
    CeremonyId, EnrolmentChallenge, PasskeyResponse, RecoveryCode, RegisterPublicKeyCredential,
    SignInAnswer,
};
use drawbridge_model::{Name, Problem};
use drawbridge_store::{AuditEvent, AuditReport, DataKey, PasskeySecret, WrappedKey};

use crate::brain::mirrors;
use crate::requests::stage::Ending;
use crate::requests::{Kind, lifecycle};
use crate::{Exchange, State, Transaction, mail, pairing, relay_change};

/// Tells one audit log from the next. It changes when the person starts a new log.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AuditLogId(u64);

/// What the last check of the audit log found.
pub(crate) struct AuditStatus {
    problem: Option<String>,
    log: AuditLogId,
}

impl AuditStatus {
    pub fn new(report: AuditReport) -> Self {
        Self { problem: (!report.intact).then_some(report.message), log: AuditLogId::default() }
    }

    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    pub fn current_log(&self) -> AuditLogId {
        self.log
    }

    pub fn note_new_log(&mut self) {
        self.log.0 += 1;
    }

    /// Stores the result of a check, unless the log that was checked has been replaced meanwhile.
    pub fn record(&mut self, report: &AuditReport, log: AuditLogId) {
        if log == self.log {
            self.problem = (!report.intact).then(|| report.message.clone());
        }
    }
}

pub fn start_enrolment(tx: &mut Transaction) -> Result<EnrolmentChallenge, Problem> {
    tx.checkpoint.start_enrolment(tx.now)
}

/// Begins enrolling a passkey with the recovery code. The caller has checked the passphrase.
pub fn start_recovery(
    tx: &mut Transaction,
    code: &RecoveryCode,
) -> Result<EnrolmentChallenge, Problem> {
    tx.checkpoint.start_recovery(code, tx.now)
}

pub fn finish_enrolment<'a>(
    tx: &mut Transaction,
    ceremony: CeremonyId,
    response: impl Into<PasskeyResponse<'a, RegisterPublicKeyCredential>>,
) -> Result<Enrolled, Problem> {
    tx.checkpoint.finish_enrolment(ceremony, response.into(), tx.now)
}

pub fn confirm_recovery_code(tx: &mut Transaction, code: &RecoveryCode) -> Result<(), Problem> {
    tx.checkpoint.confirm_recovery_code(code)
}

pub fn record_sign_in(tx: &mut Transaction, outcome: &'static str) -> Result<(), Problem> {
    tx.checkpoint.log(AuditEvent::new("sign_in").detail(outcome));
    Ok(())
}

pub fn sign_in_with_passkey(
    tx: &mut Transaction,
    answer: &SignInAnswer,
    secret: Option<&PasskeySecret>,
) -> Result<(), Problem> {
    tx.checkpoint.sign_in(answer, secret)
}

pub fn wrapped_key(state: &State) -> Result<WrappedKey, Problem> {
    Ok(state.vault.wrapped_key()?)
}

pub fn data_key(state: &State) -> DataKey {
    state.vault.data_key()
}

/// Ends everything that was under way, since it may have finished or been withdrawn after the backup
/// was made, and pauses the node.
pub fn after_restore(tx: &mut Transaction) -> Result<(), Problem> {
    end_everything_except(tx, None);
    for peer in tx.checkpoint.peers().iter().map(|peer| peer.key).collect::<Vec<_>>() {
        tx.copies.withdraw(peer);
        mirrors::start_over(tx, peer);
        tx.peer_limits.remove(peer.record_id());
        mail::wait_for_link(tx, peer);
    }
    tx.checkpoint.pause_after_restore(tx.now);
    Ok(())
}

/// Unpairs every peer and replaces the identity key. Returns the computers that must pair again.
/// The exchange still has the old key, so it is consumed.
pub fn rotate_identity(mut exchange: Exchange) -> Result<Vec<Name>, Problem> {
    exchange.transact(|tx| {
        let peers = tx.checkpoint.peers().to_vec();
        for peer in &peers {
            tx.checkpoint.remove_peer(peer.key, tx.now);
            pairing::after_unpairing(tx, peer, Ending::UnpairedHere);
        }
        end_everything_except(tx, Some(Kind::Patch));
        tx.checkpoint.rotate_identity(tx.now);
        Ok(peers.into_iter().map(|peer| peer.name).collect())
    })
}

fn end_everything_except(tx: &mut Transaction, kept: Option<Kind>) {
    for id in tx.requests.keys_where(|request| request.is_open() && Some(request.kind()) != kept) {
        lifecycle::end(tx, id, Ending::CancelledHere);
    }
    relay_change::withdraw_all(tx);
    for id in tx.requests.keys_where(|request| request.unread) {
        lifecycle::update(tx, id, |request| request.unread = false);
    }
    for id in tx.invites.keys_where(|_| true) {
        tx.invites.remove(id);
    }
    tx.outbox.remove_where(|_| true);
}
