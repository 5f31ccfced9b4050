//! Signing in with a passkey. A locked node must hand out its challenge before it can read the
//! enrolled passkeys, so these challenges are kept separate from those of touches.

use std::collections::VecDeque;

use data_encoding::BASE64URL_NOPAD;
use drawbridge_model::{Digest, Problem, Timestamp};
use serde_json::{Value, json};

use super::{
    CEREMONY_LIFETIME, CeremonyId, Challenge, MAX_OPEN_CEREMONIES, PublicKeyCredential,
    RELYING_PARTY_ID,
};

/// The open sign-in challenges. Anyone on this computer can ask for one, so they have their own
/// queue and cannot crowd out the challenge of a touch.
#[derive(Default)]
pub struct SignInCeremonies(VecDeque<(CeremonyId, Timestamp, Digest)>);

pub type SignInChallenge = Challenge<Value>;

/// An answer to a challenge that this node handed out for signing in. It is not verified yet.
pub struct SignInAnswer {
    pub(crate) challenge: Digest,
    pub(crate) credential: PublicKeyCredential,
}

impl SignInCeremonies {
    pub fn start(
        &mut self,
        credential_ids: &[Vec<u8>],
        now: Timestamp,
    ) -> Result<SignInChallenge, Problem> {
        // With an empty list, the browser would offer every passkey that it has for localhost.
        if credential_ids.is_empty() {
            return Err(Problem::TouchRejected);
        }
        if self.0.len() == MAX_OPEN_CEREMONIES {
            self.0.pop_front();
        }
        let (ceremony, challenge) = (CeremonyId::random(), Digest::random());
        self.0.push_back((ceremony, now, challenge));
        let allowed = credential_ids
            .iter()
            .map(|id| json!({ "type": "public-key", "id": BASE64URL_NOPAD.encode(id) }));
        let options = json!({ "publicKey": {
            "challenge": BASE64URL_NOPAD.encode(&challenge.0),
            "timeout": CEREMONY_LIFETIME.as_secs() * 1000,
            "rpId": RELYING_PARTY_ID,
            "allowCredentials": Vec::from_iter(allowed),
            "userVerification": "required",
        }});
        Ok(Challenge { ceremony, options, wants_secret: true })
    }

    /// Pairs the credential with its challenge, to be verified later. The ceremony is used up
    /// either way.
    pub fn finish(
        &mut self,
        id: CeremonyId,
        credential: PublicKeyCredential,
        now: Timestamp,
    ) -> Result<SignInAnswer, Problem> {
        let position = self.0.iter().position(|(open, ..)| *open == id);
        let open = position.and_then(|position| self.0.remove(position));
        let open = open.filter(|&(_, started, _)| now.is_within(CEREMONY_LIFETIME, started));
        let (.., challenge) = open.ok_or(Problem::TouchSpent)?;
        Ok(SignInAnswer { challenge, credential })
    }
}
