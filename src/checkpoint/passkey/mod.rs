//! Passkey enrolment, and one touch for one action.

mod approver;
mod keys;
mod recovery;

use std::collections::VecDeque;
use std::time::Duration;

use drawbridge_model::{Bytes, Digest, Name, Problem, Timestamp};
use serde::Serialize;
use webauthn_rs::prelude::{
    CreationChallengeResponse, PasskeyAuthentication, PasskeyRegistration,
    RequestChallengeResponse, Uuid, Webauthn, WebauthnBuilder, WebauthnError,
};
pub use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential, Url};

pub use self::approver::OfferedPasskey;
pub(crate) use self::approver::{ApproverCeremonies, ApproverKeys, TouchTerms};
pub use self::keys::{PasskeyId, PasskeyLabel, PasskeyName, Passkeys};
pub use self::recovery::RecoveryCode;

pub const CEREMONY_LIFETIME: Duration = Duration::from_secs(120);
const MAX_OPEN_CEREMONIES: usize = 32;

pub type CeremonyId = Bytes<16>;

/// What allows a passkey to be enrolled.
pub enum EnrolmentAuthority {
    /// There is none yet.
    First,
    /// A touch of an enrolled passkey allowed a new one with this name.
    Touch(PasskeyName),
    /// The recovery code with this hash. The new passkey replaces all others.
    Recovery(Digest),
}

/// Challenges that were handed out and not yet answered, each for the action `A` fixed with it.
pub struct Ceremonies<A> {
    webauthn: Webauthn,
    open: VecDeque<(CeremonyId, Timestamp, Ceremony<A>)>,
}

#[derive(Serialize)]
pub struct Challenge<Options> {
    pub ceremony: CeremonyId,
    pub options: Options,
}

pub type EnrolmentChallenge = Challenge<CreationChallengeResponse>;
pub type TouchChallenge = Challenge<RequestChallengeResponse>;

/// Proof that the person touched their passkey for exactly this action.
pub struct VerifiedTouch<A>(A);

enum Ceremony<A> {
    Enrolment(PasskeyRegistration, EnrolmentAuthority),
    Touch(PasskeyAuthentication, A),
}

impl<A> VerifiedTouch<A> {
    pub fn into_action(self) -> A {
        self.0
    }
}

impl<A> Ceremonies<A> {
    /// Accepts only what was signed for one of `origins`, port included.
    pub fn new(origins: &[&Url]) -> Self {
        let webauthn = relying_party(origins).expect("the page is served from localhost");
        Self { webauthn, open: VecDeque::new() }
    }

    pub fn start_enrolment(
        &mut self,
        passkeys: &Passkeys,
        computer: &Name,
        authority: EnrolmentAuthority,
        now: Timestamp,
    ) -> Result<EnrolmentChallenge, Problem> {
        passkeys.check_authority(&authority)?;
        // An authenticator that holds one of them would overwrite it.
        let kept = passkeys.keys.iter().map(|key| key.cred_id().clone());
        let excluded = matches!(authority, EnrolmentAuthority::Touch(_)).then(|| kept.collect());
        let (user, label) =
            (Uuid::from_bytes(passkeys.user_id.0), format!("Drawbridge ({computer})"));
        let (options, state) = self
            .webauthn
            .start_passkey_registration(user, &label, &label, excluded)
            .map_err(rejected)?;
        Ok(Challenge {
            ceremony: self.remember(Ceremony::Enrolment(state, authority), now),
            options,
        })
    }

    pub fn finish_enrolment(
        &mut self,
        passkeys: &mut Passkeys,
        id: CeremonyId,
        credential: &RegisterPublicKeyCredential,
        now: Timestamp,
    ) -> Result<EnrolmentAuthority, Problem> {
        let Some(Ceremony::Enrolment(state, authority)) = self.spend(id, now) else {
            return Err(Problem::TouchSpent);
        };
        // Checked again: another ceremony may have used the same authority meanwhile.
        passkeys.check_authority(&authority)?;
        let key =
            self.webauthn.finish_passkey_registration(credential, &state).map_err(rejected)?;
        passkeys.enrol(key, &authority, now);
        if matches!(authority, EnrolmentAuthority::Recovery(_)) {
            self.forget_all();
        }
        Ok(authority)
    }

    pub fn forget_all(&mut self) {
        self.open.clear();
    }

    pub fn start_touch(
        &mut self,
        passkeys: &Passkeys,
        action: A,
        now: Timestamp,
    ) -> Result<TouchChallenge, Problem> {
        if passkeys.is_empty() {
            return Err(Problem::NoPasskey);
        }
        let (options, state) =
            self.webauthn.start_passkey_authentication(&passkeys.keys).map_err(rejected)?;
        Ok(Challenge { ceremony: self.remember(Ceremony::Touch(state, action), now), options })
    }

    pub fn finish_touch(
        &mut self,
        passkeys: &mut Passkeys,
        id: CeremonyId,
        credential: &PublicKeyCredential,
        now: Timestamp,
    ) -> Result<VerifiedTouch<A>, Problem> {
        let Some(Ceremony::Touch(state, action)) = self.spend(id, now) else {
            return Err(Problem::TouchSpent);
        };
        let result =
            self.webauthn.finish_passkey_authentication(credential, &state).map_err(rejected)?;
        // Stores the signature counter, and refuses a key that is no longer enrolled.
        let enrolled = passkeys.keys.iter_mut().find_map(|key| key.update_credential(&result));
        enrolled.map(|_| VerifiedTouch(action)).ok_or(Problem::TouchRejected)
    }

    fn remember(&mut self, ceremony: Ceremony<A>, now: Timestamp) -> CeremonyId {
        if self.open.len() == MAX_OPEN_CEREMONIES {
            self.open.pop_front();
        }
        let id = CeremonyId::random();
        self.open.push_back((id, now, ceremony));
        id
    }

    /// Removes the ceremony whatever comes of it, because webauthn-rs would accept its state twice.
    fn spend(&mut self, id: CeremonyId, now: Timestamp) -> Option<Ceremony<A>> {
        let position = self.open.iter().position(|(open, ..)| *open == id)?;
        let (_, started, ceremony) = self.open.remove(position)?;
        now.is_within(CEREMONY_LIFETIME, started).then_some(ceremony)
    }
}

fn relying_party(origins: &[&Url]) -> Option<Webauthn> {
    let (own, others) = origins.split_first()?;
    let builder = WebauthnBuilder::new("localhost", own).ok()?;
    let builder =
        others.iter().fold(builder, |builder, other| builder.append_allowed_origin(other));
    builder.rp_name("Drawbridge").timeout(CEREMONY_LIFETIME).build().ok()
}

fn rejected(error: WebauthnError) -> Problem {
    tracing::info!("A passkey was refused: {error}");
    Problem::TouchRejected
}
