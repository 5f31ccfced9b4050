//! Takes each step on the real exchanges, and tells the model what the person did.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use proptest::sample::Index;
use webauthn_authenticator_rs::WebauthnAuthenticator;

use super::model::{Grant, Item, Leave, Leg, Person};
use super::steps::{Step, Tone};
use crate::checkpoint::{Action, CardKind, Shown};
use crate::exchange::Speaker;
use crate::exchange::page_view::CardView;
use crate::exchange::tests::world::*;
use crate::model::wire::Receipt;
use crate::model::{RequestId, Rules, State};
use crate::passkey::{CeremonyId, PublicKeyCredential};

pub struct Trial {
    pub world: World,
    pub people: [Person; 2],
    /// In the order of asking, as ids are random.
    pub requests: Vec<Asked>,
    /// Sent and checked, but not delivered.
    pub in_air: Vec<Flight>,
    pub ever_sent: Vec<Flight>,
    /// The messages that each computer has said are stored.
    pub acknowledged: Vec<Flight>,
    /// How a request ended on a computer, once it has.
    pub endings: HashMap<(usize, RequestId), State>,
    pub crossings: HashSet<(Leg, Leave)>,
    touches: [Vec<Touch>; 2],
}

pub struct Asked {
    pub id: RequestId,
    pub by: usize,
    pub is_task: bool,
    pub tone: Tone,
    pub answer: Option<Tone>,
}

struct Touch {
    ceremony: CeremonyId,
    credential: PublicKeyCredential,
    clears: Vec<Item>,
    is_spent: bool,
}

impl Trial {
    pub fn new(rules: [Rules; 2]) -> Self {
        let mut world = World::paired(Rules::default());
        [ALICE, BOB].into_iter().for_each(|who| world[who].set_rules(rules[who]));
        world.in_air = Some(Vec::new());
        let (requests, in_air, ever_sent, acknowledged, endings, crossings, touches) =
            Default::default();
        let people = rules.map(|rules| Person { rules, ..Person::default() });
        Self {
            world,
            people,
            requests,
            in_air,
            ever_sent,
            acknowledged,
            endings,
            crossings,
            touches,
        }
    }

    pub fn take(&mut self, who: usize, step: Step) {
        self.act(who, step);
        self.observe();
    }

    /// `None` if there was nothing to act on, or the exchange refused.
    fn act(&mut self, who: usize, step: Step) -> Option<()> {
        let (computer, number) = (&mut self.world[who], self.requests.len());
        match step {
            Step::Ask(tone) | Step::GiveTask(tone) => {
                let (is_task, words) =
                    (matches!(step, Step::GiveTask(_)), tone.on(&asking(number)));
                let id = match is_task {
                    true => computer.request_task(None, text(&words)),
                    false => computer.ask(None, plain(&words)),
                };
                self.requests.push(Asked { id: id.ok()?, by: who, is_task, tone, answer: None });
            }
            Step::Answer(pick, tone) => {
                let inbox = computer.inbox();
                let all = self.requests.iter_mut().enumerate();
                let (number, asked) =
                    one_of(all.filter(|(_, it)| !it.is_task && inbox.contains(&it.id)), pick)?;
                assert_eq!(asked.answer, None, "it reached the agent again after its answer");
                let words = text(&tone.on(&answering(number)));
                computer.reply((Speaker::Open, asked.id), words, Default::default()).unwrap();
                asked.answer = Some(tone);
            }
            Step::Cancel(pick) => computer.cancel(one_of(&self.requests, pick)?.id).ok()?,
            Step::Deny(pick) => drop(computer.deny(one_of(&self.requests, pick)?.id).ok()?),
            Step::Approve(pick) | Step::BeginTouch(pick) => {
                let card = one_of(self.cards(who), pick)?;
                let approval = Action::Approve { id: card.id, digest: card.digest };
                let touch = self.sign(who, approval, &[card])?;
                if matches!(step, Step::Approve(_)) {
                    self.finish(who, touch)?;
                }
            }
            Step::ApproveAll => {
                let mut all = self.cards(who);
                all.retain(|card| card.can_share_a_touch);
                let cards = all.iter().map(|it| Shown { id: it.id, digest: it.digest }).collect();
                let touch = self.sign(who, Action::ApproveMany { cards }, &all)?;
                self.finish(who, touch)?;
            }
            Step::Grant(pick, count) => self.grant(who, pick, count)?,
            Step::FinishTouch(pick) => {
                self.finish(who, one_of(0..self.touches[who].len(), pick)?)?
            }
            Step::Revoke => {
                for grant in computer.checkpoint.peers()[0].grants.clone() {
                    computer.revoke_grant(grant.id).unwrap();
                }
                self.people[who].grants.clear();
            }
            Step::SetRules(rules) => {
                computer.set_rules(rules);
                self.people[who].set_rules(rules);
            }
            Step::Pause => self.people[who].is_paused = computer.pause().is_ok(),
            Step::Resume => {
                computer.touch(Action::Resume).ok()?;
                self.people[who].is_paused = false;
            }
            Step::Wait(seconds) => self.world.pass(Duration::from_secs(seconds)),
            Step::Restart => {
                self.world.restart(who, "");
                self.act(who, Step::Reconnect)?;
            }
            Step::Reconnect => {
                self.world.disconnect();
                self.world.reconnect();
            }
            Step::DeliverAll => {
                while !self.in_air.is_empty() {
                    self.deliver(0, false);
                    self.observe();
                }
            }
            Step::DeliverOne { pick, loses_acknowledgement } => {
                self.deliver(one_of(0..self.in_air.len(), pick)?, loses_acknowledgement);
            }
            Step::Repeat(pick) => {
                let flight = one_of(self.ever_sent.iter().filter(|it| it.from != who), pick)?;
                let key = self.world[flight.from].key();
                self.world[who].links.link_to(key)?;
                self.world.forge(flight.from, who, flight.message.clone());
            }
        }
        Some(())
    }

    pub fn cards(&self, who: usize) -> Vec<CardView> {
        let mut cards = self.world[who].cards();
        cards.sort_by_key(|card| self.requests.iter().position(|it| it.id == card.id));
        cards
    }

    fn deliver(&mut self, index: usize, loses_acknowledgement: bool) {
        let flight = self.in_air.remove(index);
        self.world.lose_acknowledgements = loses_acknowledgement;
        if let Some(Receipt::Stored { .. }) = self.world.deliver(flight.clone()) {
            self.acknowledged.push(flight);
        }
    }

    /// One at a time for each direction, so that the model knows which an item has used.
    fn grant(&mut self, who: usize, pick: Index, count: u32) -> Option<()> {
        let card = one_of(self.cards(who).into_iter().filter(|it| it.grant.is_some()), pick)?;
        let (id, digest, whose, now) = (card.id, card.digest, card.grant?, self.world.now);
        if self.people[who].grants.iter().any(|it| it.whose == whose && now < it.until) {
            return None;
        }
        let touch = self.sign(who, Action::Grant { id, digest, seconds: 3600, count }, &[card])?;
        self.finish(who, touch)?;
        let (until, count, used_for) = (now + HOUR, count as usize, [id].into());
        self.people[who].grants.push(Grant { whose, until, count, used_for });
        Some(())
    }

    fn sign(&mut self, who: usize, action: Action, shown: &[CardView]) -> Option<usize> {
        let computer = &mut self.world[who];
        let challenge = computer.start_touch(action).ok()?;
        let credential = computer.passkey.do_authentication(origin(), challenge.options).unwrap();
        let (ceremony, clears) = (challenge.ceremony, shown.iter().map(item_on).collect());
        self.touches[who].push(Touch { ceremony, credential, clears, is_spent: false });
        Some(self.touches[who].len() - 1)
    }

    fn finish(&mut self, who: usize, touch: usize) -> Option<()> {
        let touch = &mut self.touches[who][touch];
        let was_spent = std::mem::replace(&mut touch.is_spent, true);
        let finished = self.world[who].finish_touch(touch.ceremony, &touch.credential);
        if was_spent {
            assert_eq!(finished.err(), Some(crate::model::Problem::TouchSpent));
            return None;
        }
        finished.ok()?;
        for &item in &touch.clears {
            assert!(self.people[who].touched.insert(item), "{item:?} was approved twice");
        }
        Some(())
    }
}

impl Tone {
    fn on(self, words: &str) -> String {
        match self {
            Self::Plain => words.to_owned(),
            Self::Secret => format!("{words} {SECRET}"),
            Self::Takeover => format!("{words} {TAKEOVER}"),
        }
    }
}

pub fn asking(number: usize) -> String {
    format!("Where is crate {number}?")
}

pub fn answering(number: usize) -> String {
    format!("On shelf {number}.")
}

pub fn item_on(card: &CardView) -> Item {
    let leg = match card.kind {
        CardKind::SendQuestion => Leg::SendQuestion,
        CardKind::Question => Leg::ReadQuestion,
        CardKind::SendAnswer => Leg::SendAnswer,
        CardKind::Answer => Leg::ReadAnswer,
        CardKind::SendTask => Leg::SendTask,
        CardKind::Task => Leg::ReadTask,
        other => panic!("no step makes a card of {other}"),
    };
    (card.id, leg)
}

fn one_of<T>(all: impl IntoIterator<Item = T>, pick: Index) -> Option<T> {
    let mut all = Vec::from_iter(all);
    (!all.is_empty()).then(|| all.swap_remove(pick.index(all.len())))
}
