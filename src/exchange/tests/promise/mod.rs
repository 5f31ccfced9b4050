//! The promise, under random sequences of events: two real exchanges run beside a simple model.

mod model;
mod steps;
mod trial;

use std::cell::RefCell;
use std::collections::HashSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::world::*;
use crate::exchange::SessionId;
use crate::model::wire::Message;
use model::{Item, Leave, Leg};
use steps::{Step, Tone, rules, step};
use trial::{Trial, answering, asking, item_on};

const STEPS: usize = 150;

#[test]
fn nothing_crosses_without_leave_and_everything_takes_effect_once() {
    let crossings = RefCell::new(HashSet::new());
    let cases = std::env::var("PROPTEST_CASES").map_or(25, |cases| cases.parse().unwrap());
    let mut runner =
        TestRunner::new(ProptestConfig { cases, max_shrink_time: 30_000, ..crate::seeded() });
    let steps = prop::collection::vec((0..2_usize, step()), 0..2 * STEPS);
    let outcome = runner.run(&([rules(), rules()], steps), |(rules, steps)| {
        let mut trial = Trial::new(rules);
        steps.into_iter().for_each(|(who, step)| trial.take(who, step));
        trial.wind_up();
        crossings.borrow_mut().extend(trial.crossings);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));

    // Or the sequences would prove little.
    for leg in [Leg::SendQuestion, Leg::ReadQuestion, Leg::SendAnswer] {
        for leave in [Leave::Touch, Leave::TouchOnRed, Leave::Rule, Leave::Grant] {
            assert!(crossings.borrow().contains(&(leg, leave)), "no {leg:?} by {leave:?}");
        }
    }
    for crossing in [(Leg::ReadAnswer, Leave::TouchOnRed), (Leg::ReadTask, Leave::Touch)] {
        assert!(crossings.borrow().contains(&crossing), "no {crossing:?}");
    }
}

impl Trial {
    /// Checks all that has left a computer since the last step, and all that its agent can get now.
    fn observe(&mut self) {
        self.world.settle();
        for who in [ALICE, BOB] {
            let cards = self.cards(who);
            assert!(cards.iter().all(|card| self.world.now < card.created + 24 * HOUR));
            self.people[who].asked_about.extend(cards.iter().map(item_on));
        }
        for flight in self.world.in_air.replace(Vec::new()).unwrap() {
            match flight.message {
                Message::Question { id, .. } => self.check(flight.from, (id, Leg::SendQuestion)),
                Message::Answer { id, .. } => self.check(flight.from, (id, Leg::SendAnswer)),
                Message::Task { id, .. } => self.check(flight.from, (id, Leg::SendTask)),
                ref notice => assert!(notice.texts().is_empty()),
            }
            self.in_air.push(flight.clone());
            self.ever_sent.push(flight);
        }
        [ALICE, BOB].into_iter().for_each(|who| self.observe_agent(who));
    }

    fn observe_agent(&mut self, who: usize) {
        let computer = &mut self.world[who];
        let mut seen = serde_json::to_string(&computer.read_inbox(SessionId::random(), 0)).unwrap();
        let mut read = Vec::new();
        for (number, asked) in self.requests.iter().enumerate() {
            let report = computer.report(asked.id, 0).ok();
            seen += &serde_json::to_string(&report).unwrap();
            let (words, leg) = match asked.is_task {
                _ if asked.by == who => (answering(number), Leg::ReadAnswer),
                true => (asking(number), Leg::ReadTask),
                false => (asking(number), Leg::ReadQuestion),
            };
            read.extend(seen.contains(&words).then_some((asked.id, leg)));
            let state = report.map(|report| report.state);
            if let Some(ending) = self.endings.get(&(who, asked.id)) {
                assert_eq!(state, Some(*ending), "request {number} went on after its end");
            }
            self.endings.extend(state.filter(|it| it.is_final()).map(|it| ((who, asked.id), it)));
        }
        read.into_iter().for_each(|item| self.check(who, item));
    }

    fn check(&mut self, who: usize, item @ (id, leg): Item) {
        let asked = self.requests.iter().find(|it| it.id == id).unwrap();
        let is_flagged = match leg {
            Leg::SendQuestion | Leg::SendTask => asked.tone == Tone::Secret,
            Leg::ReadQuestion | Leg::ReadTask => asked.tone == Tone::Takeover,
            Leg::SendAnswer => asked.answer == Some(Tone::Secret),
            Leg::ReadAnswer => asked.answer == Some(Tone::Takeover),
        };
        match self.people[who].leave_for(item, is_flagged, self.world.now) {
            Ok(leave) => drop(self.crossings.insert((leg, leave))),
            Err(why) => panic!("{leg:?} crossed though {why}"),
        }
    }

    /// With a sound network and two willing people, no question is left hanging, lost or doubled.
    fn wind_up(&mut self) {
        let first = any::<prop::sample::Index>();
        let pick = first.new_tree(&mut TestRunner::deterministic()).unwrap().current();
        [Step::Resume, Step::Reconnect].into_iter().for_each(|step| {
            [ALICE, BOB].into_iter().for_each(|who| self.take(who, step.clone()));
        });
        let is_hanging = |this: &Self| {
            let mut questions = this.requests.iter().filter(|it| !it.is_task);
            questions.any(|it| !this.endings.contains_key(&(it.by, it.id)))
        };
        for round in 0.. {
            if !is_hanging(self) {
                break;
            }
            assert!(round < 4 * self.requests.len() + 4, "a question never ends");
            let answer = Step::Answer(pick, Tone::Plain);
            for step in [Step::Approve(pick), answer, Step::DeliverAll, Step::Wait(31)] {
                [ALICE, BOB].into_iter().for_each(|who| self.take(who, step.clone()));
            }
        }
        for flight in &self.acknowledged {
            let stored = self.world[1 - flight.from].find(flight.message.request().unwrap());
            match (&flight.message, stored.unwrap()) {
                (Message::Answer { text, .. }, Some(it)) => {
                    assert!(it.answer.unwrap().text == *text)
                }
                (message, stored) => assert!(stored.is_some() || message.is_notice(), "it is lost"),
            }
        }
        for who in [ALICE, BOB] {
            assert!(self.world[who].check_audit().unwrap().intact);
            let log = std::fs::read_to_string(self.world[who].home.audit_log()).unwrap();
            for asked in &self.requests {
                let about = log.lines().filter(|line| line.contains(&asked.id.to_string()));
                let ends = about.filter(|line| line.contains(r#""event":"ended""#)).count();
                assert_eq!(ends, usize::from(self.endings.contains_key(&(who, asked.id))));
            }
        }
    }
}
