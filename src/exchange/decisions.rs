//! What the person decides, and what follows from it.

use drawbridge_checkpoint::passkey::{
    CeremonyId, EnrolmentChallenge, PublicKeyCredential, RecoveryCode, RegisterPublicKeyCredential,
    TouchChallenge,
};
use drawbridge_checkpoint::{Action, Approved, Cleared, Enrolled, GrantId};
use drawbridge_model::wire::Message;
use drawbridge_model::{Problem, Release};
use drawbridge_store::{AuditEvent, DataKey, WrappedKey};

use super::Exchange;
use super::request::{Ending, Stage};

/// What happens next, in words and for the node to see to.
pub struct Touched {
    pub message: String,
    pub sequel: Option<Sequel>,
}

pub enum Sequel {
    Enrol(Box<EnrolmentChallenge>),
    Show(RecoveryCode),
    EndOtherSignIns,
    Install(Box<Cleared<Release>>),
}

impl Exchange {
    pub fn start_enrolment(&mut self) -> Result<EnrolmentChallenge, Problem> {
        self.checkpoint.start_enrolment(self.now)
    }

    /// The caller has checked the passphrase.
    pub fn start_recovery(&mut self, code: &RecoveryCode) -> Result<EnrolmentChallenge, Problem> {
        self.checkpoint.start_recovery(code, self.now)
    }

    pub fn confirm_recovery_code(&mut self, code: &RecoveryCode) -> Result<(), Problem> {
        self.transact(|this| this.checkpoint.confirm_recovery_code(code))
    }

    pub fn finish_enrolment(
        &mut self,
        ceremony: CeremonyId,
        credential: &RegisterPublicKeyCredential,
    ) -> Result<Enrolled, Problem> {
        self.transact(|this| this.checkpoint.finish_enrolment(ceremony, credential, this.now))
    }

    pub fn start_touch(&mut self, action: Action) -> Result<TouchChallenge, Problem> {
        if matches!(action, Action::RestartAuditLog) && self.check_audit()?.intact {
            return Err(Problem::AuditLogIntact);
        }
        if matches!(action, Action::DenyWithNote { id, .. } if self.reader_of_note(id).is_none()) {
            return Err(Problem::BadDenialNote("That card takes no note. Deny it without one."));
        }
        self.checkpoint.start_touch(action, self.now)
    }

    /// Carries out the action that was fixed with the challenge, and says what happens next.
    pub fn finish_touch(
        &mut self,
        ceremony: CeremonyId,
        credential: &PublicKeyCredential,
    ) -> Result<Touched, Problem> {
        self.handle_timeout()?;
        let (touched, has_new_log) = self.transact(|this| {
            let approved = this.checkpoint.finish_touch(ceremony, credential, this.now)?;
            let message = this.what_happens_next(&approved);
            Ok((
                Touched { message, sequel: this.carry_on(approved) },
                this.checkpoint.restarts_log(),
            ))
        })?;
        if has_new_log {
            self.new_logs += 1;
            self.check_audit().ok();
        }
        Ok(touched)
    }

    /// It takes power away, so it needs no touch. Nor does the next.
    pub fn pause(&mut self) -> Result<String, Problem> {
        let stored = self.transact(|this| {
            this.checkpoint.start_pause(this.now);
            Ok("Paused. Nothing reaches your agent or leaves until you resume.".to_owned())
        });
        stored.or_else(|_| {
            self.pause_in_memory();
            Ok("Paused, but the disk cannot be written, so a restart would undo it. Free some space."
                .to_owned())
        })
    }

    pub(super) fn pause_in_memory(&mut self) {
        self.changed |= !self.checkpoint.is_paused();
        self.checkpoint.pause_in_memory(self.now);
    }

    pub fn revoke_grant(&mut self, id: GrantId) -> Result<String, Problem> {
        self.transact(|this| {
            let peer = this.checkpoint.revoke_grant(id)?;
            this.enforce_rules(peer);
            Ok("Revoked. What only that grant had cleared is a card again.".to_owned())
        })
    }

    pub fn wrapped_key(&self) -> Result<WrappedKey, Problem> {
        Ok(self.vault.wrapped_key()?)
    }

    pub fn data_key(&self) -> DataKey {
        self.vault.data_key()
    }

    pub fn record_sign_in(&mut self, outcome: &'static str) -> Result<(), Problem> {
        self.transact(|this| {
            this.checkpoint.log(AuditEvent::new("sign_in").detail(outcome));
            Ok(())
        })
    }

    fn carry_on(&mut self, approved: Approved) -> Option<Sequel> {
        if let Approved::ToPeer(id, cleared) | Approved::ToPeerWithoutSecrets(id, cleared) =
            &approved
            && matches!(cleared.item().message, Message::Task { .. })
        {
            self.amend_task(*id, |task| task.sent_by_touch = true);
        }
        match approved {
            Approved::ToPeer(id, cleared) => self.send(id, cleared),
            Approved::ToPeerWithoutSecrets(id, cleared) => self.send_without_secrets(id, cleared),
            Approved::ToAgent(id, cleared) => {
                self.amend(id, |request| request.forwards = 0);
                self.hand_to_agent(id, cleared);
            }
            Approved::Many(all) => all.into_iter().for_each(|one| drop(self.carry_on(one))),
            Approved::Granted(first) => return self.carry_on(*first),
            Approved::Denied(id, denial) => self.deny_with_note(id, denial),
            Approved::Patch(id, cleared) => self.begin_applying(id, cleared),
            Approved::Join(id, name) => {
                self.amend(id, |request| request.peer_name = name);
                self.advance(id, Stage::Queued);
            }
            Approved::Paired(key) => self.after_pairing(key),
            Approved::Rules(key) => {
                self.enforce_rules(key);
                self.offer_copy(key);
            }
            Approved::LargestFile => self.apply_largest_file(),
            Approved::Relay(id) => {
                self.note_who_is_told();
                self.end(id, Ending::Done);
            }
            Approved::Unpaired(peer) => self.after_unpairing(&peer, Ending::UnpairedHere),
            Approved::Action(id, cleared) => self.release_action(id, cleared),
            Approved::Enrol(challenge) => return Some(Sequel::Enrol(challenge)),
            Approved::RecoveryCode(code) => return Some(Sequel::Show(code)),
            Approved::Passphrase => return Some(Sequel::EndOtherSignIns),
            Approved::Update(release) => return Some(Sequel::Install(release.into())),
            Approved::Wake | Approved::Auditor | Approved::Said(_) => {}
            Approved::SharedDecision | Approved::SavedDecision { .. } => {}
        }
        None
    }
}
