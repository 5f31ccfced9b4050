//! After each step, puts to the model all that has left a computer and all that its agents can get.

use drawbridge_model::RequestId;
use drawbridge_model::wire::Message;

use super::calls::{Calls, SeenOrder, Told};
use super::model::{Chooser, Crossing, Kind, Leg, Verdict};
use super::steps::Tone;
use super::trial::{Agent, Request, Trial};
use super::words::{DECISION, REPLY, REQUEST, TOO_LATE};
use crate::tests::world::*;

/// A request that is over is read from the disk, so only at one step in this many.
const HISTORY_STRIDE: usize = 16;

impl Trial {
    pub fn observe(&mut self) {
        self.steps_taken += 1;
        let orders = [ALICE, BOB].map(|who| self.on(who).agent_commands());
        self.world.settle();
        [ALICE, BOB].into_iter().for_each(|who| self.observe_cards(who));
        for flight in self.world.in_flight.replace(Vec::new()).unwrap() {
            self.check_message(flight.from, &flight.message);
            self.in_flight.push(flight.clone());
            self.ever_sent.push(flight);
        }
        for (who, orders) in orders.into_iter().enumerate() {
            self.observe_runs(who, orders);
            self.observe_files(who);
            self.observe_open_agent(who);
        }
    }

    pub fn check_served(&mut self, who: usize, id: RequestId) {
        let number = self.number_of(id).unwrap();
        let leg = if self.requests[number].by == who { Leg::SendRequest } else { Leg::SendReply };
        self.check(who, number, leg);
    }

    fn observe_cards(&mut self, who: usize) {
        let is_asker = |id| self.requests.iter().any(|asked| (asked.id, asked.by) == (id, who));
        let mut cards = Calls(&mut self.world[who]).cards(is_asker);
        cards.sort_by_cached_key(|card| {
            let decision = self.decisions.iter().position(|&(_, id)| id == card.shown.id);
            (self.number_of(card.shown.id), decision)
        });
        for card in &cards {
            assert!(self.world.now < card.created + 24 * HOUR, "a card has not expired");
            let item = (card.shown.id, card.leg);
            self.people[who].asked_about.insert(item);
            // Results that have changed since their approval take a new one.
            if self.number_of(item.0).is_some_and(|at| self.requests[at].kind == Kind::Search) {
                self.people[who].touched.remove(&item);
            }
        }
        self.nodes[who].cards = cards;
    }

    pub fn check_message(&mut self, who: usize, message: &Message) {
        assert!(!message.texts().contains(&TOO_LATE), "a run's late words have left");
        let number = message.request().and_then(|id| self.number_of(id));
        let search = number.map(|number| self.requests[number].id);
        for decision in message.decisions() {
            let verdict = self.people[who].judge_decision(decision.id, search);
            let name = if search.is_some() { "decision in results" } else { "decision in copy" };
            self.record(name.to_owned(), verdict);
        }
        let leg = match message {
            Message::Question { .. }
            | Message::Task { .. }
            | Message::FileRequest { .. }
            | Message::ListRequest { .. }
            | Message::Offer { .. }
            | Message::BrainSearch { .. } => Leg::SendRequest,
            Message::Answer { .. }
            | Message::TaskResult { summary: Some(_), .. }
            | Message::Files { .. }
            | Message::Listing { .. }
            | Message::BrainResults { .. } => Leg::SendReply,
            Message::BrainPage(_) => return,
            Message::Projects { projects, .. } => {
                let mut names = projects.iter().map(|project| project.name.as_str());
                let is_shared = |name| self.people[who].shared_folders.contains(&name);
                return assert!(names.all(is_shared), "a project that is not shared is named");
            }
            notice => return assert!(notice.texts().is_empty()),
        };
        let mut crossing = self.crossing(number.unwrap(), leg);
        if matches!(message, Message::Listing { listing, .. } if listing.entries.is_empty()) {
            crossing.files = None;
        }
        self.judge(who, crossing);
    }

    fn observe_runs(&mut self, who: usize, orders: Vec<SeenOrder>) {
        for order in orders {
            let agent = |id, text: &str, folders| {
                let request = REQUEST.numbers_in(text).next().unwrap();
                Agent { id, request, folders, is_stopped: false }
            };
            let (person, node) = (&self.people[who], &mut self.nodes[who]);
            match order {
                SeenOrder::Stop(id) => {
                    let mut all = node.runs.iter_mut().chain(&mut node.checks);
                    all.find(|agent| agent.id == id).unwrap().is_stopped = true;
                }
                SeenOrder::Check { id, input } => {
                    assert!(person.checks && !person.is_paused, "a second check has started");
                    node.checks.push(agent(id, &input, Vec::new()));
                }
                SeenOrder::Run { id, prompt, folders, can_change_things } => {
                    let run = agent(id, &prompt, folders);
                    let Request { id, kind, is_answered, .. } = self.requests[run.request];
                    assert!(kind == Kind::Task || !can_change_things, "it can do more than read");
                    assert!(!is_answered, "it woke the agent again after its answer");
                    self.seen.insert(format!("run for {kind:?}"));
                    node.runs.push(run);
                    self.check_text(who, id, &prompt);
                }
            }
        }
        self.nodes[who].checks.sort_by_key(|check| check.request);
        self.nodes[who].runs.sort_by_key(|run| run.request);
        for index in 0..self.nodes[who].runs.len() {
            let (person, run) = (&self.people[who], &self.nodes[who].runs[index]);
            let (id, number, is_going) = (run.id, run.request, !run.is_stopped);
            if is_going {
                assert!(person.wakes && !person.is_paused, "a run goes on, paused or not wanted");
                let shared = self.shared_paths(who);
                let is_shared = run.folders.iter().all(|folder| shared.contains(folder));
                assert!(is_shared, "a run can read a folder that is not shared");
            }
            if is_going && !self.requests[number].is_answered {
                self.check(who, number, Leg::ReadRequest);
            }
            let request = self.requests[number].id;
            if let Some(told) = self.on(who).inbox_of_run(id, request) {
                self.check_text(who, told.id, &told.json);
            }
        }
    }

    fn observe_files(&mut self, who: usize) {
        let mut jobs = self.on(who).0.new_jobs();
        jobs.sort_by_key(|job| self.number_of(job.request));
        self.nodes[who].jobs.extend(jobs);
        for name in self.on(who).0.received() {
            let number = REQUEST.numbers_in(&name).next().unwrap();
            if self.nodes[who].received.insert(number) {
                let is_asker = self.requests[number].by == who;
                self.check(who, number, if is_asker { Leg::ReadReply } else { Leg::ReadRequest });
            }
        }
    }

    fn observe_open_agent(&mut self, who: usize) {
        let (items, outcomes) = self.on(who).inbox();
        self.nodes[who].inbox = items.iter().filter_map(|item| self.number_of(item.id)).collect();
        self.nodes[who].inbox.sort_unstable();
        items.iter().chain(&outcomes).for_each(|told| self.check_text(who, told.id, &told.json));
        for number in 0..self.requests.len() {
            let ending = self.nodes[who].endings.get(&number).copied();
            if ending.is_some() && !(number + self.steps_taken).is_multiple_of(HISTORY_STRIDE) {
                continue;
            }
            let id = self.requests[number].id;
            let report = self.on(who).report(id);
            let state = report.as_ref().map(|report| report.state);
            assert!(ending.is_none() || state == ending, "request {number} went on after its end");
            let Some(Told { state, json, is_from_copy, .. }) = report else { continue };
            self.check_text(who, id, &json);
            if state.is_final() && ending.is_none() {
                self.nodes[who].endings.insert(number, state);
                // Searching a copy sends nothing, and takes the same clearance as if it did.
                if is_from_copy && !self.people[who].asked_about.contains(&(id, Leg::ReadReply)) {
                    self.check(who, number, Leg::SendRequest);
                }
            }
        }
    }

    /// Finds the peer's words in what an agent is told about the request `about`.
    fn check_text(&mut self, who: usize, about: RequestId, text: &str) {
        assert!(!text.contains(TOO_LATE), "a run's late words were kept");
        for (word, leg) in [(REQUEST, Leg::ReadRequest), (REPLY, Leg::ReadReply)] {
            for number in word.numbers_in(text) {
                let is_from_peer = (self.requests[number].by == who) == (leg == Leg::ReadReply);
                // What has arrived on the disk was checked then, and cannot be called back.
                if is_from_peer && !self.nodes[who].received.contains(&number) {
                    self.check(who, number, leg);
                }
            }
        }
        if DECISION.numbers_in(text).any(|number| self.decisions[number].0 != who) {
            let crossing = self.crossing(self.number_of(about).unwrap(), Leg::ReadReply);
            assert_eq!(crossing.kind, Kind::Search);
            self.judge(who, Crossing { is_flagged: text.contains(TAKEOVER), ..crossing });
        }
    }

    fn check(&mut self, who: usize, number: usize, leg: Leg) {
        self.judge(who, self.crossing(number, leg));
    }

    fn crossing(&self, number: usize, leg: Leg) -> Crossing {
        let Request { id, kind, tone, reply_tone, files, .. } = self.requests[number];
        let files_leave = if kind == Kind::Offer { Leg::SendRequest } else { Leg::SendReply };
        let files = files.filter(|_| leg == files_leave);
        let is_chosen_by_peer = files.is_some_and(|files| files.chooser == Chooser::Peer);
        let is_flagged = match (leg, kind) {
            (Leg::SendRequest | Leg::SendDecision, _) => tone == Tone::Secret,
            (Leg::ReadRequest, _) => tone == Tone::Takeover,
            // One card shows both the peer's request and what the node would answer.
            (Leg::SendReply, Kind::Search | Kind::Listing) => tone == Tone::Takeover,
            (Leg::SendReply, _) if is_chosen_by_peer && tone == Tone::Takeover => true,
            (Leg::SendReply, _) => reply_tone == Tone::Secret,
            (Leg::ReadReply, _) => reply_tone == Tone::Takeover,
        };
        Crossing { item: (id, leg), kind, is_flagged, files }
    }

    fn judge(&mut self, who: usize, crossing: Crossing) {
        let verdict = self.people[who].judge(crossing, self.world.now);
        let Crossing { item: (_, leg), kind, files, .. } = crossing;
        let chooser = files.map(|files| format!(" from {:?}", files.chooser));
        self.record(format!("{kind:?} {leg:?}{}", chooser.unwrap_or_default()), verdict);
    }

    fn record(&mut self, what: String, verdict: Verdict) {
        match verdict {
            Ok(clearance) => drop(self.seen.insert(format!("{what} by {clearance:?}"))),
            Err(why) => panic!("{what} crossed though {why}"),
        }
    }
}
