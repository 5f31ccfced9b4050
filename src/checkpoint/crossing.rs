//! What clears what, and the proof that something was cleared.

use serde::{Deserialize, Serialize};

use super::Subject;
use crate::model::wire::Message;
use crate::model::{PublicKey, Topic};
use crate::screen::Screen;

/// Leave to cross. Sending to a peer and handing to an agent each take one, and only the
/// checkpoint can make one: it has no `Clone`, `Default` or `Deserialize`.
pub struct Cleared<T> {
    item: T,
    basis: Basis,
}

/// A cleared item at rest in the vault. It crosses only after [`super::Checkpoint::revive`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamped<T> {
    item: T,
    basis: Basis,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Rule,
    Touch,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToPeer {
    pub peer: PublicKey,
    pub message: Message,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToAgent {
    pub peer: PublicKey,
    pub message: Message,
}

pub trait Crossing: Clone {
    fn peer(&self) -> PublicKey;
    fn message(&self) -> &Message;
    /// Has no catch-all arm, so that a new kind of message does not compile until it is decided.
    fn policy(&self) -> Policy;
    fn into_subject(self) -> Subject;
}

pub struct Policy {
    /// `None` when only a flag stops the item.
    pub rule: Option<Topic>,
    pub screens: &'static [Screen],
}

impl Crossing for ToPeer {
    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn policy(&self) -> Policy {
        match self.message {
            // Closed enums with no free text.
            Message::Progress { .. } | Message::Cancel { .. } => {
                Policy { rule: None, screens: &[] }
            }
            Message::Question { .. } | Message::Answer { .. } | Message::Unknown => {
                Policy { rule: Some(Topic::Sending), screens: &[Screen::HoldsSecret] }
            }
        }
    }

    fn into_subject(self) -> Subject {
        Subject::ToPeer(self.message)
    }
}

impl Crossing for ToAgent {
    fn peer(&self) -> PublicKey {
        self.peer
    }

    fn message(&self) -> &Message {
        &self.message
    }

    fn policy(&self) -> Policy {
        match self.message {
            // The question's own clearance covers its answer.
            Message::Answer { .. } => Policy { rule: None, screens: &[Screen::Takeover] },
            Message::Question { .. }
            | Message::Progress { .. }
            | Message::Cancel { .. }
            | Message::Unknown => Policy {
                rule: Some(Topic::Questions),
                screens: &[Screen::AsksForSecret, Screen::AsksForChange, Screen::Takeover],
            },
        }
    }

    fn into_subject(self) -> Subject {
        Subject::ToAgent(self.message)
    }
}

impl<T> Cleared<T> {
    pub(super) fn new(item: T, basis: Basis) -> Self {
        Self { item, basis }
    }

    pub fn item(&self) -> &T {
        &self.item
    }

    pub fn into_item(self) -> T {
        self.item
    }

    pub fn stamp(self) -> Stamped<T> {
        Stamped { item: self.item, basis: self.basis }
    }
}

impl<T> Stamped<T> {
    /// For bookkeeping and for submitting again. This is no leave to cross.
    pub fn item(&self) -> &T {
        &self.item
    }

    pub(super) fn basis(&self) -> Basis {
        self.basis
    }
}
