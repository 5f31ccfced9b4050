//! Passkey enrolment, and one touch for one action.

mod approver;
mod keys;
mod recovery;
mod sign_in;

use std::collections::VecDeque;
use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use drawbridge_model::{Bytes, Digest, Name, Problem, Timestamp};
use drawbridge_store::PasskeySecret;
use serde::Serialize;
use webauthn_rs::prelude::{
    AuthenticationResult, CreationChallengeResponse, Passkey, PasskeyAuthentication,
    PasskeyRegistration, RequestChallengeResponse, Uuid, Webauthn, WebauthnBuilder, WebauthnError,
};
pub use webauthn_rs::prelude::{PublicKeyCredential, RegisterPublicKeyCredential, Url};
use webauthn_rs_proto::ResidentKeyRequirement;

pub use self::approver::OfferedPasskey;
pub(crate) use self::approver::{ApproverCeremonies, ApproverKeys, TouchTerms};
use self::keys::id_of;
pub use self::keys::{PasskeyId, PasskeyLabel, PasskeyName, Passkeys};
pub use self::recovery::RecoveryCode;
pub use self::sign_in::{SignInAnswer, SignInCeremonies, SignInChallenge};

pub const CEREMONY_LIFETIME: Duration = Duration::from_secs(120);
const MAX_OPEN_CEREMONIES: usize = 32;
const RELYING_PARTY_ID: &str = "localhost";

pub type CeremonyId = Bytes<16>;

/// What allows a passkey to be enrolled.
pub enum EnrolmentAuthority {
    /// No passkey is enrolled yet.
    First,
    /// A touch of an enrolled passkey allowed a new one with this name.
    Touch(PasskeyName),
    /// The recovery code with this hash. The new passkey replaces all others.
    Recovery(Digest),
}

/// The WebAuthn challenges that were handed out and not yet answered. A touch's challenge is stored
/// with the action `A` that it would approve.
pub struct Ceremonies<A> {
    webauthn: Webauthn,
    open: VecDeque<(CeremonyId, Timestamp, Ceremony<A>)>,
}

#[derive(Serialize)]
pub struct Challenge<Options> {
    pub ceremony: CeremonyId,
    pub options: Options,
    /// The page is to ask the passkey for its PRF secret too, with which it can open the vault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wants_secret: bool,
}

/// What the browser sends for a challenge.
pub struct PasskeyResponse<'a, Credential> {
    pub credential: &'a Credential,
    /// The secret is trusted only if the credential is verified.
    pub secret: Option<&'a PasskeySecret>,
}

pub type EnrolmentChallenge = Challenge<CreationChallengeResponse>;
pub type TouchChallenge = Challenge<RequestChallengeResponse>;

/// Proof that the person touched their passkey for exactly this action.
pub struct VerifiedTouch<A>(A);

enum Ceremony<A> {
    Enrolment(PasskeyRegistration, EnrolmentAuthority),
    Touch(PasskeyAuthentication, A),
}

impl<'a, Credential> From<&'a Credential> for PasskeyResponse<'a, Credential> {
    fn from(credential: &'a Credential) -> Self {
        Self { credential, secret: None }
    }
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
        // An authenticator that holds one of these passkeys would overwrite it.
        let kept = passkeys.keys.iter().map(|key| key.cred_id().clone());
        let excluded = matches!(authority, EnrolmentAuthority::Touch(_)).then(|| kept.collect());
        let (user, label) =
            (Uuid::from_bytes(passkeys.user_id.0), format!("Drawbridge ({computer})"));
        let (mut options, state) = self
            .webauthn
            .start_passkey_registration(user, &label, &label, excluded)
            .map_err(rejected)?;
        // With the library's "discouraged", Android offers no password manager to store the passkey
        // in.
        if let Some(selection) = &mut options.public_key.authenticator_selection {
            selection.resident_key = Some(ResidentKeyRequirement::Preferred);
        }
        Ok(Challenge {
            ceremony: self.remember(Ceremony::Enrolment(state, authority), now),
            options,
            wants_secret: true,
        })
    }

    pub fn finish_enrolment(
        &mut self,
        passkeys: &mut Passkeys,
        id: CeremonyId,
        PasskeyResponse { credential, secret }: PasskeyResponse<RegisterPublicKeyCredential>,
        now: Timestamp,
    ) -> Result<EnrolmentAuthority, Problem> {
        let Some(Ceremony::Enrolment(state, authority)) = self.spend(id, now) else {
            return Err(Problem::TouchSpent);
        };
        // Checked again: another ceremony may have used the same authority meanwhile.
        passkeys.check_authority(&authority)?;
        let key =
            self.webauthn.finish_passkey_registration(credential, &state).map_err(rejected)?;
        let enrolled = id_of(&key);
        passkeys.enrol(key, &authority, now);
        secret.into_iter().for_each(|secret| passkeys.allow_unlocking(enrolled, secret));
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
        let ceremony = self.remember(Ceremony::Touch(state, action), now);
        // Every touch asks for the PRF secret, because a security key gives none when it is
        // enrolled, and because the secret differs in each browser.
        Ok(Challenge { ceremony, options, wants_secret: true })
    }

    pub fn finish_touch(
        &mut self,
        passkeys: &mut Passkeys,
        id: CeremonyId,
        PasskeyResponse { credential, secret }: PasskeyResponse<PublicKeyCredential>,
        now: Timestamp,
    ) -> Result<VerifiedTouch<A>, Problem> {
        let Some(Ceremony::Touch(state, action)) = self.spend(id, now) else {
            return Err(Problem::TouchSpent);
        };
        let result =
            self.webauthn.finish_passkey_authentication(credential, &state).map_err(rejected)?;
        let signer = record_use(&mut passkeys.keys, &result)?;
        secret.into_iter().for_each(|secret| passkeys.allow_unlocking(signer, secret));
        Ok(VerifiedTouch(action))
    }

    /// Verifies a sign-in, and returns the passkey that made it. Only a passkey that has a key slot
    /// in the vault can sign in. A running node needs no secret from it.
    pub(crate) fn verify_sign_in(
        &self,
        passkeys: &mut Passkeys,
        SignInAnswer { challenge, credential }: &SignInAnswer,
    ) -> Result<PasskeyId, Problem> {
        let signer = verify_challenge(&self.webauthn, &mut passkeys.keys, *challenge, credential)?;
        passkeys.unlocking().find(|&id| id == signer).ok_or(Problem::TouchRejected)
    }

    fn remember(&mut self, ceremony: Ceremony<A>, now: Timestamp) -> CeremonyId {
        if self.open.len() == MAX_OPEN_CEREMONIES {
            self.open.pop_front();
        }
        let id = CeremonyId::random();
        self.open.push_back((id, now, ceremony));
        id
    }

    /// Takes the ceremony out, and returns it unless it has expired. It is removed even if
    /// verifying it then fails, because webauthn-rs would accept its state twice.
    fn spend(&mut self, id: CeremonyId, now: Timestamp) -> Option<Ceremony<A>> {
        let position = self.open.iter().position(|(open, ..)| *open == id)?;
        let (_, started, ceremony) = self.open.remove(position)?;
        now.is_within(CEREMONY_LIFETIME, started).then_some(ceremony)
    }
}

/// Verifies a signature over a challenge that webauthn-rs did not generate, and returns the signer.
fn verify_challenge(
    verifier: &Webauthn,
    keys: &mut [Passkey],
    challenge: Digest,
    credential: &PublicKeyCredential,
) -> Result<PasskeyId, Problem> {
    let (_, state) = verifier.start_passkey_authentication(keys).map_err(rejected)?;
    let state = with_challenge(&state, challenge).ok_or(Problem::TouchRejected)?;
    record_use(keys, &verifier.finish_passkey_authentication(credential, &state).map_err(rejected)?)
}

/// Replaces the challenge in the state. webauthn-rs has no setter, so this edits its serialised
/// form.
fn with_challenge(
    state: &PasskeyAuthentication,
    challenge: Digest,
) -> Option<PasskeyAuthentication> {
    let mut stored = serde_json::to_value(state).ok()?;
    *stored.pointer_mut("/ast/challenge")? = BASE64URL_NOPAD.encode(&challenge.0).into();
    serde_json::from_value(stored).ok()
}

/// Stores the signature counter, and refuses a key that is no longer enrolled.
fn record_use(keys: &mut [Passkey], result: &AuthenticationResult) -> Result<PasskeyId, Problem> {
    let signer = keys.iter_mut().find_map(|key| key.update_credential(result).map(|_| id_of(key)));
    signer.ok_or(Problem::TouchRejected)
}

fn relying_party(origins: &[&Url]) -> Option<Webauthn> {
    let (own, others) = origins.split_first()?;
    let builder = WebauthnBuilder::new(RELYING_PARTY_ID, own).ok()?;
    let builder =
        others.iter().fold(builder, |builder, other| builder.append_allowed_origin(other));
    builder.rp_name("Drawbridge").timeout(CEREMONY_LIFETIME).build().ok()
}

fn rejected(error: WebauthnError) -> Problem {
    tracing::info!("A passkey was refused: {error}");
    Problem::TouchRejected
}
