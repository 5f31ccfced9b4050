//! Adding and removing passkeys, and recovery.

use drawbridge_checkpoint::Action;
use drawbridge_checkpoint::passkey::{EnrolmentChallenge, RecoveryCode};
use drawbridge_model::Problem;
use webauthn_authenticator_rs::WebauthnAuthenticator;
use webauthn_authenticator_rs::softpasskey::SoftPasskey;

use super::world::*;
use crate::account;
use crate::approvals::FollowUp;

impl Computer {
    fn follow_up_of(&mut self, action: Action) -> FollowUp {
        let challenge = self.start_touch(action).unwrap();
        let credential = self.passkey.do_authentication(origin(), challenge.options).unwrap();
        self.finish_touch(challenge.ceremony, &credential).unwrap().follow_up.unwrap()
    }

    pub(super) fn new_code(&mut self) -> RecoveryCode {
        let FollowUp::ShowRecoveryCode(code) = self.follow_up_of(Action::RenewRecoveryCode) else {
            panic!()
        };
        code
    }

    pub(super) fn start_adding_passkey(&mut self) -> EnrolmentChallenge {
        let name = "Phone".to_owned().try_into().unwrap();
        let FollowUp::EnrolPasskey(challenge) = self.follow_up_of(Action::AddPasskey { name })
        else {
            panic!()
        };
        *challenge
    }

    pub(super) fn start_recovery(
        &mut self,
        code: &RecoveryCode,
    ) -> Result<EnrolmentChallenge, Problem> {
        self.transact(|tx| account::start_recovery(tx, code))
    }

    /// The new passkey is the one that touches from then on.
    pub(super) fn enrol(&mut self, mut challenge: EnrolmentChallenge) -> Result<(), Problem> {
        // The software passkey takes no list of those to avoid.
        challenge.options.public_key.exclude_credentials = None;
        let mut passkey = SoftPasskey::new(true);
        let credential = passkey.do_registration(origin(), challenge.options).unwrap();
        self.transact(|tx| account::finish_enrolment(tx, challenge.ceremony, &credential))?;
        self.passkey = passkey;
        Ok(())
    }
}

#[test]
fn a_removed_passkey_finishes_nothing_that_it_began_and_the_last_stays() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let first = alice.store.checkpoint.passkeys()[0].id;
    assert_eq!(alice.touch(Action::RemovePasskey { id: first }), Err(Problem::LastPasskey));
    let (unused_challenge, challenge) =
        (alice.start_adding_passkey(), alice.start_adding_passkey());
    let begun = alice.begin_touch(Action::RenewRecoveryCode).unwrap();
    alice.enrol(challenge).unwrap();
    alice.touch(Action::RemovePasskey { id: first }).unwrap();
    assert!(begun(alice).is_err());
    assert_eq!(alice.enrol(unused_challenge), Err(Problem::TouchSpent));
    assert_eq!(alice.store.checkpoint.passkeys().len(), 1);
}

#[test]
fn a_recovery_code_works_once_and_revokes_every_passkey() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let (replaced, code, old) =
        (alice.new_code(), alice.new_code(), alice.store.checkpoint.passkeys()[0].id);
    assert_eq!(alice.start_recovery(&replaced).err(), Some(Problem::WrongRecoveryCode));
    assert_eq!(alice.transact(account::start_enrolment).err(), Some(Problem::PasskeyExists));
    let thiefs_challenge = alice.start_adding_passkey();
    let [one, other] = [(); 2].map(|()| alice.start_recovery(&code).unwrap());
    alice.enrol(one).unwrap();
    assert!(alice.enrol(other).is_err() && alice.enrol(thiefs_challenge).is_err());
    world.restart(ALICE, "");
    let alice = &mut world[ALICE];
    assert_eq!(alice.start_recovery(&code).err(), Some(Problem::WrongRecoveryCode));
    assert!(matches!(&alice.store.checkpoint.passkeys()[..], [only] if only.id != old));
}

#[test]
fn a_recovery_that_was_begun_fails_once_its_code_is_replaced() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let code = alice.new_code();
    let begun = alice.start_recovery(&code).unwrap();
    alice.new_code();
    assert_eq!(alice.enrol(begun), Err(Problem::WrongRecoveryCode));
}

#[test]
fn the_code_leaves_a_restored_node_paused() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let code = alice.new_code();
    alice.after_restore();
    let challenge = alice.start_recovery(&code).unwrap();
    alice.enrol(challenge).unwrap();
    assert!(alice.state().is_paused());
}

#[test]
fn a_passkey_cannot_confirm_its_own_removal() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let challenge = alice.start_adding_passkey();
    alice.enrol(challenge).unwrap();
    let id = alice.store.checkpoint.passkeys()[1].id;
    let mut challenge = alice.start_touch(Action::RemovePasskey { id }).unwrap();
    assert_eq!(challenge.options.public_key.allow_credentials.len(), 1);
    // A browser need not keep to that list.
    let any = alice.start_touch(Action::RenewRecoveryCode).unwrap().options.public_key;
    challenge.options.public_key.allow_credentials = any.allow_credentials;
    let credential = alice.passkey.do_authentication(origin(), challenge.options).unwrap();
    let finished = alice.finish_touch(challenge.ceremony, &credential);
    assert_eq!(finished.err(), Some(Problem::TouchRejected));
}

#[test]
fn the_page_cannot_name_the_actions_that_only_the_node_makes() {
    for kind in ["change_passphrase", "install_update"] {
        let error =
            serde_json::from_value::<Action>(serde_json::json!({ "type": kind })).unwrap_err();
        assert!(error.to_string().contains("unknown variant"), "{error}");
    }
}
