//! The promise, under random sequences of events: two real exchanges run beside a simple model.

mod calls;
mod model;
mod observe;
mod steps;
mod trial;
mod words;

use std::cell::RefCell;
use std::collections::BTreeMap;

use drawbridge_model::RequestState;
use drawbridge_model::wire::Message;
use model::Kind;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use steps::{CheckReply, Response, Step, Tone};
use trial::Trial;
use words::REPLY;

use super::world::*;

const DEFAULT_CASES: u32 = 16;
const STEPS: std::ops::Range<usize> = 0..400;

#[test]
fn questions_and_tasks_cross_only_when_cleared() {
    let seen = run_trials(steps::with_questions(), false);
    for leg in ["SendRequest", "ReadRequest", "SendReply"] {
        let clearances = ["Touch", "TouchOnRed", "Rule", "Grant"];
        assert_seen(&seen, &clearances.map(|by| format!("Question {leg} by {by}")));
    }
    assert_seen(&seen, &["Question ReadReply by TouchOnRed", "Task ReadRequest by Touch"]);
    assert_seen(
        &seen,
        &["Question SendReply by WithQuestion", "typed question", "grant with waiting cards"],
    );
}

#[test]
fn files_cross_only_when_cleared() {
    let seen = run_trials(steps::with_files(), false);
    assert_seen(
        &seen,
        &[
            "File SendReply from Peer by Rule",
            "File SendReply from Peer by TouchOnRed",
            "File SendReply from Agent by Touch",
            "File SendReply from Person by Touch",
            "File ReadRequest by Rule",
            "File ReadReply by TouchOnRed",
            "Listing SendReply from Peer by Rule",
            "Listing SendReply from Peer by Touch",
            "Offer SendRequest from Agent by Rule",
            "Offer ReadRequest by Touch",
        ],
    );
}

#[test]
fn decisions_cross_only_when_cleared() {
    let seen = run_trials(steps::with_the_brain(), false);
    assert_seen(
        &seen,
        &[
            "decision in copy by Rule",
            "decision in copy by Touch",
            "decision in results by Touch",
            "Search SendReply by Rule",
            "Search SendReply by TouchOnRed",
            "Search ReadReply by TouchOnRed",
        ],
    );
}

#[test]
fn runs_read_and_send_only_what_is_cleared() {
    let seen = run_trials(steps::with_runs(), true);
    assert_seen(
        &seen,
        &[
            "run for Question",
            "run for File",
            "run for Task",
            "Question SendReply by Rule",
            "Task SendReply by Rule",
            "File SendReply from Run by Touch",
            "Offer SendRequest from Run by Rule",
            "Offer SendRequest from Run by Touch",
        ],
    );
}

#[test]
fn mail_carries_only_what_is_cleared_and_takes_effect_once() {
    let seen = run_trials(steps::with_mail(), false);
    let kinds = ["Question", "Answer", "Progress", "Offer", "files", "BrainPage"];
    assert_seen(&seen, &kinds.map(|kind| format!("{kind} by mail")));
}

/// Gives the kinds of crossing that were seen, and in how many cases.
fn run_trials(step: impl Strategy<Value = Step>, waking: bool) -> BTreeMap<String, usize> {
    let seen = RefCell::new(BTreeMap::new());
    let cases = std::env::var("PROPTEST_CASES").map_or(DEFAULT_CASES, |text| text.parse().unwrap());
    let config =
        ProptestConfig { cases, max_shrink_time: 30_000, ..drawbridge_test_support::seeded() };
    let set_ups = [steps::set_up(waking), steps::set_up(waking)];
    let steps = prop::collection::vec((0..2_usize, step), STEPS);
    let outcome = TestRunner::new(config).run(&(set_ups, steps), |(set_ups, steps)| {
        let mut trial = Trial::new(set_ups, steps.len().is_multiple_of(2));
        steps.into_iter().for_each(|(who, step)| trial.take(who, step));
        trial.wind_up();
        trial.check_records();
        trial.seen.into_iter().for_each(|kind| *seen.borrow_mut().entry(kind).or_default() += 1);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let seen = seen.into_inner();
    println!("{seen:#?}");
    seen
}

/// Or the sequences would prove little.
fn assert_seen(seen: &BTreeMap<String, usize>, crossings: &[impl AsRef<str>]) {
    for crossing in crossings.iter().map(AsRef::as_ref) {
        assert!(seen.contains_key(crossing), "no case had {crossing}");
    }
}

impl Trial {
    /// With a sound network, two willing people and their agents, no request is left hanging.
    fn wind_up(&mut self) {
        let pick = any::<Index>().new_tree(&mut TestRunner::deterministic()).unwrap().current();
        self.take_on_both(&[Step::Resume, Step::Reconnect, Step::Settle]);
        let words = Response::Words(Tone::Plain);
        for round in 0.. {
            let mut requests = self.requests.iter().enumerate();
            let hanging =
                requests.find(|(at, asked)| !self.nodes[asked.by].endings.contains_key(at));
            let Some((number, request)) = hanging else { break };
            assert!(round < 4 * self.requests.len() + 8, "{:?} {number} never ends", request.kind);
            self.take_on_both(&[
                Step::ApproveAll,
                Step::Approve(pick),
                Step::Respond(pick, words),
                Step::FinishCheck(pick, CheckReply::Harmless),
                Step::EndRun(pick, Some(Tone::Plain)),
                Step::Settle,
                Step::Wait(6),
            ]);
        }
        self.take_on_both(&[Step::Wait(61), Step::Settle]);
    }

    fn take_on_both(&mut self, steps: &[Step]) {
        for step in steps {
            [ALICE, BOB].into_iter().for_each(|who| self.take(who, step.clone()));
        }
    }

    /// Nothing that was acknowledged is lost, nothing has ended twice, and no copy holds too much.
    fn check_records(&mut self) {
        for flight in std::mem::take(&mut self.acknowledged) {
            let Some(number) = self.number_of(flight.message.request().unwrap()) else { continue };
            let request = self.requests[number].id;
            let report = self.on(1 - flight.from).report(request);
            match (&flight.message, report) {
                (Message::Answer { .. }, Some(report)) if report.state == RequestState::Done => {
                    assert!(report.json.contains(&REPLY.numbered(number)), "an answer is lost");
                }
                (message, report) => assert!(report.is_some() || message.is_notice(), "it is lost"),
            }
        }
        for who in [ALICE, BOB] {
            let log = self.on(who).audit_log();
            let ends: Vec<_> = log.lines().filter(|line| line.contains(r#":"ended""#)).collect();
            for (number, request) in self.requests.iter().enumerate() {
                let id = request.id.to_string();
                let has_ended = self.nodes[who].endings.contains_key(&number);
                let count = ends.iter().filter(|line| line.contains(&id)).count();
                assert_eq!(count, usize::from(has_ended), "the ends of request {number}");
                let has_files = matches!(request.kind, Kind::File | Kind::Offer)
                    && (request.kind == Kind::File) == (request.by == who)
                    && self.nodes[who].endings.get(&number) == Some(&RequestState::Done);
                assert_eq!(self.nodes[who].received.contains(&number), has_files);
            }
            assert_eq!(self.on(who).0.received().len(), self.nodes[who].received.len());

            let owner = &self.people[1 - who];
            let ids = owner.decisions.keys();
            let allowed = ids.filter(|&&id| owner.judge_decision(id, None).is_ok()).count();
            assert!(self.on(who).copied_decisions() <= allowed, "a copy keeps what was withdrawn");
        }
    }
}
