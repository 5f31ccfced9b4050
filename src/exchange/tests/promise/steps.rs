//! What can happen next. A `pick` chooses among whatever exists by then, so every step is valid.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::model::Rule::{self, Ask, Automatic, Never};
use crate::model::Rules;

/// Which screen a text trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Secret,
    Takeover,
}

/// Done on one of the two computers.
#[derive(Clone, Debug)]
pub enum Step {
    Ask(Tone),
    GiveTask(Tone),
    Answer(Index, Tone),
    Cancel(Index),
    Approve(Index),
    ApproveAll,
    Grant(Index, u32),
    /// Signs for a card, and leaves the rest of the touch for later.
    BeginTouch(Index),
    /// Finishes any touch that was ever signed for, spent or not.
    FinishTouch(Index),
    Deny(Index),
    Revoke,
    SetRules(Rules),
    Pause,
    Resume,
    Wait(u64),
    Restart,
    Reconnect,
    /// In order, until nothing is on its way.
    DeliverAll,
    DeliverOne {
        pick: Index,
        loses_acknowledgement: bool,
    },
    /// Any message that the other computer ever sent comes again.
    Repeat(Index),
}

pub fn step() -> impl Strategy<Value = Step> {
    use Step::*;
    let pick = any::<Index>;
    prop_oneof![
        12 => tone().prop_map(Ask),
        2 => tone().prop_map(GiveTask),
        10 => (pick(), tone()).prop_map(|(pick, tone)| Answer(pick, tone)),
        1 => pick().prop_map(Cancel),
        8 => pick().prop_map(Approve),
        1 => Just(ApproveAll),
        6 => (pick(), 1..5_u32).prop_map(|(pick, count)| Grant(pick, count)),
        2 => pick().prop_map(BeginTouch),
        3 => pick().prop_map(FinishTouch),
        1 => pick().prop_map(Deny),
        1 => Just(Revoke),
        3 => rules().prop_map(SetRules),
        1 => Just(Pause),
        4 => Just(Resume),
        2 => select(&[6, 6, 6, 1800, 1800, 3600, 25 * 3600, 8 * 24 * 3600][..]).prop_map(Wait),
        1 => Just(Restart),
        1 => Just(Reconnect),
        10 => Just(DeliverAll),
        6 => (pick(), prop::bool::weighted(0.2))
            .prop_map(|(pick, loses_acknowledgement)| DeliverOne { pick, loses_acknowledgement }),
        3 => pick().prop_map(Repeat),
    ]
}

pub fn rules() -> impl Strategy<Value = Rules> {
    (rule(), rule(), rule()).prop_map(|(questions, sending, tasks)| Rules {
        questions,
        sending,
        tasks: tasks.max(Ask),
        ..Rules::default()
    })
}

fn rule() -> impl Strategy<Value = Rule> {
    prop_oneof![4 => Just(Automatic), 5 => Just(Ask), 1 => Just(Never)]
}

fn tone() -> impl Strategy<Value = Tone> {
    prop_oneof![6 => Just(Tone::Plain), 1 => Just(Tone::Secret), 1 => Just(Tone::Takeover)]
}
