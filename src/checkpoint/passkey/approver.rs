//! The passkeys of another of the person's computers, and their touches for this computer's cards.

use std::collections::VecDeque;

use data_encoding::HEXLOWER;
use drawbridge_model::{Digest, Problem, PublicKey, Timestamp};
use serde::{Deserialize, Serialize};
use webauthn_rs::prelude::{AttestationFormat, COSEKey, COSEKeyType, Credential, Passkey};

use super::keys::id_of;
use super::{
    CEREMONY_LIFETIME, CeremonyId, Challenge, MAX_OPEN_CEREMONIES, PasskeyId, PasskeyName,
    Passkeys, PublicKeyCredential, TouchChallenge, Url, VerifiedTouch, rejected, relying_party,
    verify_challenge,
};

/// WebAuthn's own limit.
const MAX_CREDENTIAL_ID_BYTES: usize = 1023;

/// The public half of a passkey, as one computer offers it to another.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OfferedPasskey {
    pub name: PasskeyName,
    /// The credential's id, in hexadecimal.
    credential_id: String,
    key: COSEKey,
    backup_eligible: bool,
}

/// The passkeys that may decide this computer's cards, and the ports of the page where they do it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApproverKeys {
    keys: Vec<Passkey>,
    ports: Vec<u16>,
}

/// What a signature is for. Both computers derive the challenge from this. If the approver signed a
/// challenge as it came, a compromised computer could pass on one from a third computer, or from
/// the approver itself.
pub struct TouchTerms<'a> {
    /// The computer whose card it is.
    pub owner: PublicKey,
    pub approver: PublicKey,
    /// The action, as JSON.
    pub action: &'a str,
}

/// The challenges that one approver has yet to answer. They are kept separate from this computer's
/// own, so that neither page can finish or crowd out the other's.
pub struct ApproverCeremonies<A>(VecDeque<OpenCeremony<A>>);

struct OpenCeremony<A> {
    id: CeremonyId,
    started: Timestamp,
    challenge: Digest,
    action: A,
}

impl OfferedPasskey {
    pub fn id(&self) -> Option<PasskeyId> {
        self.to_passkey().as_ref().map(id_of)
    }

    /// `None` unless it is a kind of key that enrolment accepts.
    fn to_passkey(&self) -> Option<Passkey> {
        let cred_id = HEXLOWER.decode(self.credential_id.as_bytes()).ok()?;
        let is_usual = match &self.key.key {
            COSEKeyType::EC_EC2(key) => key.x.len() == 32 && key.y.len() == 32,
            COSEKeyType::RSA(key) => (256..=512).contains(&key.n.len()),
            COSEKeyType::EC_OKP(_) => false,
        };
        (is_usual && cred_id.len() <= MAX_CREDENTIAL_ID_BYTES).then(|| {
            Passkey::from(Credential {
                cred_id,
                cred: self.key.clone(),
                counter: 0,
                transports: None,
                user_verified: true,
                backup_eligible: self.backup_eligible,
                backup_state: false,
                registration_policy: Default::default(),
                extensions: Default::default(),
                attestation: Default::default(),
                attestation_format: AttestationFormat::None,
            })
        })
    }
}

impl Passkeys {
    pub(crate) fn to_offer(&self) -> Vec<OfferedPasskey> {
        let offered = |key: &Passkey| {
            let credential = Credential::from(key.clone());
            OfferedPasskey {
                name: self.label(id_of(key)).name,
                credential_id: HEXLOWER.encode(&credential.cred_id),
                key: credential.cred,
                backup_eligible: credential.backup_eligible,
            }
        };
        self.keys.iter().map(offered).collect()
    }

    /// Asks the browser for one of the `accepted` passkeys. Only `ceremony` comes from the other
    /// computer, so it cannot choose the site, the passkeys or the extensions.
    pub(crate) fn challenge_for_other_computer(
        &self,
        accepted: &[PasskeyId],
        ports: &[u16],
        ceremony: CeremonyId,
        terms: &TouchTerms,
    ) -> Result<TouchChallenge, Problem> {
        let keys: Vec<_> =
            self.keys.iter().filter(|key| accepted.contains(&id_of(key))).cloned().collect();
        if keys.is_empty() {
            return Err(Problem::TouchRejected);
        }
        let (mut options, _) =
            verifier_for(ports)?.start_passkey_authentication(&keys).map_err(rejected)?;
        options.public_key.challenge = terms.challenge(ceremony).0.to_vec();
        Ok(Challenge { ceremony, options, wants_secret: false })
    }
}

impl ApproverKeys {
    pub fn new(passkeys: &[OfferedPasskey], ports: &[u16]) -> Self {
        let keys = passkeys.iter().filter_map(OfferedPasskey::to_passkey).collect();
        Self { keys, ports: ports.to_vec() }
    }

    pub fn ids(&self) -> Vec<PasskeyId> {
        self.keys.iter().map(id_of).collect()
    }

    pub fn ports(&self) -> &[u16] {
        &self.ports
    }

    pub fn keep_only(&mut self, ids: &[PasskeyId]) {
        self.keys.retain(|key| ids.contains(&id_of(key)));
    }

    fn verify(
        &mut self,
        challenge: Digest,
        credential: &PublicKeyCredential,
    ) -> Result<(), Problem> {
        verify_challenge(&verifier_for(&self.ports)?, &mut self.keys, challenge, credential)
            .map(drop)
    }
}

impl TouchTerms<'_> {
    fn challenge(&self, ceremony: CeremonyId) -> Digest {
        let parts: [&[u8]; 4] =
            [b"drawbridge approver", &self.owner.0.0, &self.approver.0.0, self.action.as_bytes()];
        Digest::keyed(&ceremony.0, &parts)
    }
}

impl<A> ApproverCeremonies<A> {
    pub fn start(&mut self, terms: &TouchTerms, action: A, now: Timestamp) -> CeremonyId {
        if self.0.len() == MAX_OPEN_CEREMONIES {
            self.0.pop_front();
        }
        let id = CeremonyId::random();
        self.0.push_back(OpenCeremony { id, started: now, challenge: terms.challenge(id), action });
        id
    }

    /// Verifies the touch. The ceremony is used up even if that fails.
    pub fn finish(
        &mut self,
        keys: &mut ApproverKeys,
        id: CeremonyId,
        credential: &PublicKeyCredential,
        now: Timestamp,
    ) -> Result<VerifiedTouch<A>, Problem> {
        let position = self.0.iter().position(|open| open.id == id);
        let open = position.and_then(|position| self.0.remove(position));
        let open = open.filter(|open| now.is_within(CEREMONY_LIFETIME, open.started));
        let OpenCeremony { challenge, action, .. } = open.ok_or(Problem::TouchSpent)?;
        keys.verify(challenge, credential).map(|()| VerifiedTouch(action))
    }
}

impl<A> Default for ApproverCeremonies<A> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

fn verifier_for(ports: &[u16]) -> Result<webauthn_rs::Webauthn, Problem> {
    let origins = ports.iter().map(|port| Url::parse(&format!("http://localhost:{port}")));
    let origins: Vec<_> = origins.flatten().collect();
    relying_party(&origins.iter().collect::<Vec<_>>()).ok_or(Problem::TouchRejected)
}
