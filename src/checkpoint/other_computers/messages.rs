//! What two of the person's computers say to each other. `docs/other-computers.md` describes it.

use drawbridge_model::limits::MAX_PASSKEYS;
use drawbridge_model::wire::ApproverBody;
use drawbridge_model::{Bytes, Digest, Name, PublicKey, RequestId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::CardKind;
use crate::passkey::{CeremonyId, OfferedPasskey, PasskeyId};

/// The most ports in an offer: the page's own, and perhaps a forwarded one.
const MAX_PORTS: usize = 2;

/// An offer's id. It is new for each offer, so that a consent to one that was withdrawn does not
/// carry over.
pub type OfferId = Bytes<16>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ApproverMessage {
    Status(Status),
    Cards(CardList),
    Call {
        number: u64,
        call: CardCall,
    },
    /// The next piece of a call's result, which is JSON.
    Part {
        number: u64,
        text: String,
        last: bool,
    },
    /// Asks for the next part.
    Next {
        number: u64,
    },
    Refusal {
        number: u64,
        message: String,
    },
}

/// All that the sender has agreed to with the receiver. Whatever it leaves out has ended.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub offer: Option<Offer>,
    pub consent: Option<Consent>,
    pub paused: bool,
}

/// The sender would decide the receiver's cards with these passkeys, on a page at these ports.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub id: OfferId,
    pub passkeys: Vec<OfferedPasskey>,
    pub ports: Vec<u16>,
}

/// How much of an offer the sender's person has accepted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    pub offer: OfferId,
    pub passkeys: Vec<PasskeyId>,
    pub ports: Vec<u16>,
}

/// The list of waiting cards. It has none of their text.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CardList {
    #[serde(deserialize_with = "known_cards")]
    pub cards: Vec<ListedCard>,
    /// All the cards that wait, including those that are not listed.
    pub total: usize,
    /// When the settings that a card describes were last changed.
    pub settings_changed: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedCard {
    pub id: RequestId,
    pub digest: Digest,
    pub kind: CardKind,
    /// `None` if the card comes from that computer itself.
    pub peer: Option<Name>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum CardCall {
    Read {
        id: RequestId,
        what: CardPart,
    },
    Deny {
        id: RequestId,
    },
    /// Changes what a folder's card would send.
    Revise {
        id: RequestId,
        choices: Value,
    },
    /// `action` is JSON. It stays text, because the challenge is derived from its exact bytes.
    StartTouch {
        action: String,
    },
    FinishTouch {
        ceremony: CeremonyId,
        credential: Value,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CardPart {
    /// The card, and the settings that say what approving it does.
    Card,
    /// Whether the folders of the projects that it could use exist.
    Folders,
    /// A patch's diff and review.
    Patch,
    /// The receipt and the summary of a patch's task.
    Task,
    /// Whether a patch that the approver approved has been applied.
    Outcome,
}

/// A message for one of the person's own computers. It is never stored, so no mailbox can get it.
pub struct ToOwnComputer {
    pub(super) peer: PublicKey,
    pub(super) body: ApproverBody,
}

impl ApproverMessage {
    /// `None` for one that is malformed, or that only a newer version knows.
    pub fn parse(body: ApproverBody) -> Option<Self> {
        serde_json::from_value(body.0).ok()
    }
}

impl Status {
    /// Drops an offer or a consent that is out of bounds.
    pub fn bounded(self) -> Self {
        let fits = |passkeys, ports| {
            (1..=MAX_PASSKEYS).contains(&passkeys) && (1..=MAX_PORTS).contains(&ports)
        };
        let is_valid = |offer: &Offer| {
            fits(offer.passkeys.len(), offer.ports.len())
                && offer.passkey_ids().len() == offer.passkeys.len()
        };
        Self {
            offer: self.offer.filter(is_valid),
            consent: self
                .consent
                .filter(|consent| fits(consent.passkeys.len(), consent.ports.len())),
            paused: self.paused,
        }
    }
}

impl Offer {
    /// A hash of the offer, so that a touch accepts the offer that the page showed and no other.
    pub fn digest(&self) -> Digest {
        Digest::of(&serde_json::to_vec(self).expect("an offer serialises"))
    }

    pub fn is_covered_by(&self, consent: &Consent) -> bool {
        self.id == consent.offer
            && self.passkey_ids().iter().all(|id| consent.passkeys.contains(id))
            && self.ports.iter().all(|port| consent.ports.contains(port))
    }

    pub(super) fn passkey_ids(&self) -> Vec<PasskeyId> {
        self.passkeys.iter().filter_map(OfferedPasskey::id).collect()
    }
}

impl ToOwnComputer {
    pub fn peer(&self) -> PublicKey {
        self.peer
    }

    pub fn into_body(self) -> ApproverBody {
        self.body
    }
}

/// Skips the cards that cannot be parsed. A newer version may list a kind that this one cannot
/// show.
fn known_cards<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<ListedCard>, D::Error> {
    let listed = Vec::<Value>::deserialize(from)?.into_iter();
    Ok(listed.filter_map(|card| serde_json::from_value(card).ok()).collect())
}
