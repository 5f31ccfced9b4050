pub use drawbridge_relay_types::Address as RelayAddress;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The relay that the person chose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RelayChoice {
    #[schemars(with = "String")]
    pub address: RelayAddress,
    /// Whether the relay is only a fallback. If not, it is the only address that this computer
    /// contacts.
    pub fallback: bool,
}

impl RelayChoice {
    /// The relay that hides this computer's address, or `None` if there is no relay or only a
    /// fallback.
    pub fn hiding(choice: Option<&Self>) -> Option<&RelayAddress> {
        choice.filter(|choice| !choice.fallback).map(|choice| &choice.address)
    }
}
