//! Signing in and unlocking with a passkey. The software passkey has no PRF extension, so each test
//! makes up the secret that goes with it.

use drawbridge_checkpoint::passkey::{PasskeyResponse, SignInAnswer, SignInCeremonies, Url};
use drawbridge_checkpoint::{Action, verify_unlock};
use drawbridge_model::{Digest, Problem, Timestamp};
use drawbridge_store::{NewKey, PasskeySecret, Passphrase, PrfInputId, Vault};
use serde_json::json;
use webauthn_authenticator_rs::WebauthnAuthenticator;

use super::world::*;
use crate::account;

fn random_secret() -> PasskeySecret {
    let secret = json!({ "output": Digest::random(), "input_id": PrfInputId::random() });
    serde_json::from_value(secret).unwrap()
}

impl Computer {
    /// Touches for some action, and gives the secret with it.
    fn give_secret(&mut self) -> PasskeySecret {
        let challenge = self.start_touch(Action::SetRequestsStartTurns { allowed: false }).unwrap();
        assert!(challenge.wants_secret);
        let credential = self.passkey.do_authentication(origin(), challenge.options).unwrap();
        let secret = random_secret();
        let response = PasskeyResponse { credential: &credential, secret: Some(&secret) };
        self.finish_touch(challenge.ceremony, response).unwrap();
        secret
    }

    fn answer_sign_in(&mut self, ids: &[Vec<u8>], page: Url) -> SignInAnswer {
        let (mut ceremonies, now) = (SignInCeremonies::default(), Timestamp::now());
        let challenge = ceremonies.start(ids, now).unwrap();
        let options = serde_json::from_value(challenge.options).unwrap();
        let credential = self.passkey.do_authentication(page, options).unwrap();
        ceremonies.finish(challenge.ceremony, credential, now).unwrap()
    }

    fn unlocking(&self) -> Vec<Vec<u8>> {
        Vault::unlock_keys(&self.home).unwrap().into_iter().map(|key| key.credential_id).collect()
    }

    fn opens_with(&self, secret: &PasskeySecret) -> bool {
        Vault::open_with_secret(&self.home, secret).is_ok()
    }

    fn sign_in(&mut self, answer: &SignInAnswer) -> Result<(), Problem> {
        self.transact(|tx| account::sign_in_with_passkey(tx, answer, None))
    }
}

#[test]
fn unlocking_takes_the_secret_and_a_fresh_signature_for_this_page() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    assert!(alice.unlocking().is_empty());
    let secret = alice.give_secret();
    assert!(!alice.opens_with(&random_secret()));
    let (vault, ids) = (Vault::open_with_secret(&alice.home, &secret).unwrap(), alice.unlocking());
    let verify = |answer: &SignInAnswer| verify_unlock(&vault, &[&origin()], answer);

    let for_another_port = alice.answer_sign_in(&ids, "http://localhost:2".parse().unwrap());
    assert_eq!(verify(&for_another_port), Err(Problem::TouchRejected));

    let (mut ceremonies, now) = (SignInCeremonies::default(), Timestamp::now());
    let [signed, other, late] = [(); 3].map(|()| ceremonies.start(&ids, now).unwrap());
    let options = serde_json::from_value(signed.options).unwrap();
    let credential = alice.passkey.do_authentication(origin(), options).unwrap();
    let mut finish = |ceremony, now| ceremonies.finish(ceremony, credential.clone(), now);
    assert_eq!(verify(&finish(other.ceremony, now).unwrap()), Err(Problem::TouchRejected));
    assert_eq!(finish(late.ceremony, now + HOUR).err(), Some(Problem::TouchSpent));
    let answer = finish(signed.ceremony, now).unwrap();
    assert_eq!(finish(signed.ceremony, now).err(), Some(Problem::TouchSpent));
    assert_eq!((verify(&answer), alice.sign_in(&answer)), (Ok(()), Ok(())));
}

#[test]
fn a_sign_in_or_a_touch_in_another_browser_renews_the_key_slot() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let (first, second) = (alice.give_secret(), random_secret());
    let answer = alice.answer_sign_in(&alice.unlocking(), origin());
    alice.transact(|tx| account::sign_in_with_passkey(tx, &answer, Some(&second))).unwrap();
    assert!(!alice.opens_with(&first) && alice.opens_with(&second));
    assert_eq!(Vault::unlock_keys(&alice.home).unwrap()[0].input_id, second.input_id);

    let third = alice.give_secret();
    assert!(!alice.opens_with(&second) && alice.opens_with(&third));
}

#[test]
fn a_secret_counts_only_with_a_verified_touch() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let [signed, other] = [(); 2].map(|()| alice.start_touch(Action::RenewRecoveryCode).unwrap());
    let credential = alice.passkey.do_authentication(origin(), signed.options).unwrap();
    let response = PasskeyResponse { credential: &credential, secret: Some(&random_secret()) };
    assert!(alice.finish_touch(other.ceremony, response).is_err());
    alice.touch(Action::RenewRecoveryCode).unwrap();
    assert!(alice.unlocking().is_empty());
}

#[test]
fn every_passkey_still_unlocks_after_a_new_passphrase_and_a_removed_one_does_not() {
    let mut world = World::new(&["alice"]);
    let alice = &mut world[ALICE];
    let (first, first_id) = (alice.give_secret(), alice.store.checkpoint.passkeys()[0].id);
    let from_first = alice.answer_sign_in(&alice.unlocking(), origin());
    let challenge = alice.start_adding_passkey();
    alice.enrol(challenge).unwrap();
    let second = alice.give_secret();

    let old_key = alice.store.vault.data_key();
    alice.touch(Action::ChangePassphrase(NewKey::under(&Passphrase::new("y")))).unwrap();
    assert!(Vault::open_with(&alice.home, old_key).is_err());
    assert!(alice.opens_with(&first) && alice.opens_with(&second));

    alice.touch(Action::RemovePasskey { id: first_id }).unwrap();
    assert!(!alice.opens_with(&first) && alice.opens_with(&second));
    assert_eq!(alice.sign_in(&from_first), Err(Problem::TouchRejected));
}

#[test]
fn after_a_recovery_or_a_restore_no_earlier_passkey_signs_in_or_unlocks() {
    let changes: [fn(&mut Computer); 2] = [Computer::after_restore, |computer| {
        let code = computer.new_code();
        let challenge = computer.start_recovery(&code).unwrap();
        computer.enrol(challenge).unwrap();
    }];
    for change in changes {
        let mut world = World::new(&["alice"]);
        let alice = &mut world[ALICE];
        let (secret, ids) = (alice.give_secret(), alice.unlocking());
        let answer = alice.answer_sign_in(&ids, origin());
        change(alice);
        assert!(!alice.opens_with(&secret) && alice.page_state().unlocking_passkeys.is_empty());
        assert_eq!(alice.sign_in(&answer), Err(Problem::TouchRejected));
    }
}

#[test]
fn a_new_passkey_is_preferably_discoverable() {
    let mut world = World::new(&["alice"]);
    let options = json!(world[ALICE].start_adding_passkey().options);
    assert_eq!(options["publicKey"]["authenticatorSelection"]["residentKey"], "preferred");
}
