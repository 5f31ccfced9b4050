//! Takes each step on the real exchanges, and tells the model what the person did.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use drawbridge_checkpoint::{Action, Asker, CardKind, PairingSetup, ShownItem};
use drawbridge_model::wire::{AckStatus, Message, Progress};
use drawbridge_model::{DecisionId, Problem, RequestId, RequestState, RunId};
use proptest::sample::Index;

use super::calls::{Calls, Card, Signed};
use super::model::{Chooser, Decision, Files, Grant, Kind, Leg, Person, Sharing};
use super::steps::{CheckReply, NewFiles, Response, Step, Tone};
use super::words::{DECISION, REPLY, REQUEST, TOO_LATE};
use crate::tests::file_work::Job;
use crate::tests::mail::post::Post;
use crate::tests::pairing_setup::{sharing, wake_settings};
use crate::tests::world::*;

pub struct Trial {
    pub world: World,
    pub post: Post,
    pub people: [Person; 2],
    pub nodes: [Node; 2],
    /// In the order of asking, as ids are random. A request's place here is its number.
    pub requests: Vec<Request>,
    /// Likewise, with the computer that has each.
    pub decisions: Vec<(usize, DecisionId)>,
    /// Sent and checked, but not delivered.
    pub in_flight: Vec<Flight>,
    pub ever_sent: Vec<Flight>,
    /// The messages that each computer has said are stored.
    pub acknowledged: Vec<Flight>,
    /// The kinds of crossing that were seen.
    pub seen: HashSet<String>,
    pub steps_taken: usize,
    disk: tempfile::TempDir,
    files_made: usize,
}

/// What is going on at one computer.
#[derive(Default)]
pub struct Node {
    pub cards: Vec<Card>,
    /// By the request's number, as are the next two.
    pub inbox: Vec<usize>,
    pub received: HashSet<usize>,
    pub endings: HashMap<usize, RequestState>,
    pub jobs: Vec<Job>,
    pub checks: Vec<Agent>,
    pub runs: Vec<Agent>,
    touches: Vec<Touch>,
}

/// A run or a second check, from its start until the test ends it.
pub struct Agent {
    pub id: RunId,
    pub request: usize,
    pub folders: Vec<String>,
    pub is_stopped: bool,
}

pub struct Request {
    pub id: RequestId,
    pub by: usize,
    pub kind: Kind,
    pub tone: Tone,
    pub reply_tone: Tone,
    /// What is offered, or would answer it.
    pub files: Option<Files>,
    /// By an agent or a person.
    pub is_answered: bool,
}

struct Touch {
    signed: Signed,
    /// Each card, with the decisions that it showed.
    approves: Vec<(RequestId, Leg, Vec<DecisionId>)>,
    is_spent: bool,
}

impl Trial {
    /// Each person takes their first steps either on the pairing card, or one by one afterwards.
    pub fn new(mut set_ups: [Vec<Step>; 2], on_pairing_card: bool) -> Self {
        let mut trial = Self {
            world: World::new(&["alice", "bob"]),
            post: Post::default(),
            people: Default::default(),
            nodes: Default::default(),
            requests: Vec::new(),
            decisions: Vec::new(),
            in_flight: Vec::new(),
            ever_sent: Vec::new(),
            acknowledged: Vec::new(),
            seen: HashSet::new(),
            steps_taken: 0,
            disk: tempfile::tempdir().unwrap(),
            files_made: 0,
        };
        let code = trial.world[ALICE].invite();
        trial.world[BOB].join(&code).unwrap();
        for (who, kind) in [(BOB, CardKind::Join), (ALICE, CardKind::Pair)] {
            let steps = if on_pairing_card { std::mem::take(&mut set_ups[who]) } else { vec![] };
            let setup = trial.choose_on_pairing_card(who, steps);
            trial.world[who].accept_with(kind, setup).unwrap();
            trial.world.settle();
        }
        trial.world.give_alice_a_relay();
        trial.world.in_flight = Some(Vec::new());
        for (who, set_up) in set_ups.into_iter().enumerate() {
            set_up.into_iter().for_each(|step| trial.take(who, step));
        }
        trial
    }

    fn choose_on_pairing_card(&mut self, who: usize, steps: Vec<Step>) -> PairingSetup {
        let person = &mut self.people[who];
        for step in steps {
            match step {
                Step::SetRules(rules) => person.set_rules(rules),
                Step::ShareFolders(folders) => person.shared_folders = folders,
                Step::SetWaking { wakes, checks } => {
                    (person.wakes, person.checks) = (wakes, checks)
                }
                other => panic!("a pairing card cannot do {other:?}"),
            }
        }
        let wake = person.wakes.then(|| wake_settings(true, person.checks));
        let (rules, folders) = (Some(person.rules), self.shared_paths(who));
        folders.iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        PairingSetup { rules, wake, ..sharing(&folders) }
    }

    pub fn on(&mut self, who: usize) -> Calls<'_> {
        Calls(&mut self.world[who])
    }

    pub fn take(&mut self, who: usize, step: Step) {
        if self.act(who, step).is_some() {
            self.observe();
        }
    }

    pub fn number_of(&self, id: RequestId) -> Option<usize> {
        self.requests.iter().position(|request| request.id == id)
    }

    pub fn shared_paths(&self, who: usize) -> Vec<String> {
        let folders = self.people[who].shared_folders.iter();
        folders.map(|folder| self.folder(who, folder).display().to_string()).collect()
    }

    /// `None` if there was nothing to act on.
    fn act(&mut self, who: usize, step: Step) -> Option<()> {
        let node = &mut self.nodes[who];
        match step {
            Step::Request(kind, tone, files) => self.request(who, kind, tone, files),
            Step::Respond(pick, response) => {
                let number = *one_of(&node.inbox, pick)?;
                self.respond(who, None, number, response);
            }
            Step::Cancel(pick) => {
                let id = one_of(&self.requests, pick)?.id;
                self.on(who).cancel(id);
            }

            Step::Approve(pick) | Step::BeginTouch(pick) => {
                let ShownItem { id, digest } = one_of(&node.cards, pick)?.shown;
                let touch = self.sign(who, Action::Approve { id, digest }, &[id])?;
                if matches!(step, Step::Approve(_)) {
                    self.finish_touch(who, touch);
                }
            }
            Step::TypeQuestion(tone) => self.type_question(who, tone)?,
            Step::ApproveWithAnswer(pick) => {
                let id = one_of(&node.cards, pick)?.shown.id;
                let touch = self.sign(who, self.world[who].approval_with_answer(id), &[id])?;
                if self.finish_touch(who, touch) {
                    let Request { by, kind, tone, .. } = self.requests[self.number_of(id)?];
                    assert!(by != who && kind == Kind::Question && tone != Tone::Takeover);
                    self.people[who].approved_with_answer.insert(id);
                }
            }
            Step::ApproveAll => {
                let cards = node.cards.iter().filter(|card| card.can_share_a_touch);
                let cards: Vec<_> = cards.map(|card| card.shown).collect();
                let ids: Vec<_> = cards.iter().map(|card| card.id).collect();
                let touch = self.sign(who, Action::ApproveMany { cards }, &ids)?;
                self.finish_touch(who, touch);
            }
            Step::Grant(pick, count, takes_in) => self.grant(who, pick, count, takes_in)?,
            Step::FinishTouch(pick) => {
                let touch = one_of(0..node.touches.len(), pick)?;
                self.finish_touch(who, touch);
            }
            Step::Deny(pick) => {
                let cards = node.cards.iter().map(|card| card.shown.id);
                let id = one_of(cards.chain(self.requests.iter().map(|asked| asked.id)), pick)?;
                self.on(who).deny(id);
                self.set_sharing(who, id, Sharing::Private);
            }
            Step::Revoke => {
                self.on(who).revoke_grants();
                self.people[who].grants.clear();
            }
            Step::SetRules(rules) => {
                self.people[who].set_rules(rules);
                self.save_rules(who);
            }
            Step::Pause => {
                self.on(who).pause();
                self.people[who].is_paused = true;
            }
            Step::Resume => {
                std::mem::take(&mut self.people[who].is_paused).then(|| self.on(who).resume())?;
            }

            Step::ShareFolders(folders) => {
                self.people[who].shared_folders = folders;
                self.save_rules(who);
            }
            Step::PickFiles(pick, files) => {
                let cards = node.cards.iter().filter(|card| card.can_pick);
                let items = node.inbox.iter().map(|&number| &self.requests[number]);
                let items = items.filter(|item| item.kind == Kind::File).map(|item| item.id);
                let id = one_of(cards.map(|card| card.shown.id).chain(items), pick)?;
                let number = self.number_of(id).unwrap();
                let path = self.make_files(who, number, files);
                self.on(who).pick_files(id, &path);
                self.note_reply(number, files.tone, Some((Chooser::Person, files)));
            }
            Step::FinishTransferJob(pick) => {
                let job = one_of(0..node.jobs.len(), pick)?;
                self.finish_job(who, job);
            }

            Step::RecordDecision(tone, shared) => {
                let title = DECISION.in_tone(self.decisions.len(), tone);
                let id = self.on(who).record_decision(&title, shared);
                let holds_secret = tone == Tone::Secret;
                let is_shared = shared && !holds_secret;
                let sharing = if is_shared { Sharing::ByAgent } else { Sharing::Private };
                self.people[who].decisions.insert(id, Decision { sharing, holds_secret });
                self.decisions.push((who, id));
            }
            Step::EditDecision(pick, tone) => {
                let (number, id) = self.own_decision(who, pick)?;
                self.on(who).edit_decision(id, &DECISION.in_tone(number, tone));
                self.people[who].decisions.get_mut(&id)?.holds_secret = tone == Tone::Secret;
            }
            Step::ShareDecision(pick) => {
                let (_, id) = self.own_decision(who, pick)?;
                if self.on(who).share_decision(id) {
                    self.set_sharing(who, id, Sharing::ByPerson);
                }
            }
            Step::UnshareDecision(pick) => {
                let (_, id) = self.own_decision(who, pick)?;
                self.on(who).unshare_decision(id);
                self.set_sharing(who, id, Sharing::Private);
            }
            Step::DeleteDecision(pick) => {
                let (_, id) = self.own_decision(who, pick)?;
                self.on(who).delete_decision(id);
                self.people[who].decisions.remove(&id);
            }

            Step::SetWaking { wakes, checks } => {
                self.on(who).set_waking(wakes, checks);
                let person = &mut self.people[who];
                (person.wakes, person.checks) = (wakes, checks);
                person.unchecked.retain(|_| checks);
            }
            Step::FinishCheck(pick, reply) => {
                let check = node.checks.remove(one_of(0..node.checks.len(), pick)?);
                self.on(who).finish_check(check.id, reply);
                if reply == CheckReply::Harmless && !check.is_stopped {
                    self.people[who].unchecked.remove(&self.requests[check.request].id);
                }
            }
            Step::RespondInRun(pick, response) => {
                let run = one_of(&node.runs, pick)?;
                let (id, number, is_stopped) = (run.id, run.request, run.is_stopped);
                match is_stopped || self.requests[number].is_answered {
                    true => self.respond_too_late(who, id, number, response),
                    false => self.respond(who, Some(id), number, response),
                }
            }
            Step::EndRun(pick, tone) => {
                let run = node.runs.remove(one_of(0..node.runs.len(), pick)?);
                let is_heard = !run.is_stopped && !self.requests[run.request].is_answered;
                let words = tone.map(|tone| match is_heard {
                    true => REPLY.in_tone(run.request, tone),
                    false => TOO_LATE.to_owned(),
                });
                self.on(who).end_run(run.id, words.as_deref());
                if let Some(tone) = tone.filter(|_| is_heard) {
                    self.note_reply(run.request, tone, None);
                }
            }

            Step::Wait(seconds) => self.world.pass(Duration::from_secs(seconds)),
            Step::Restart => {
                (node.jobs, node.checks, node.runs) = Default::default();
                self.world.restart(who, "");
                self.act(who, Step::Reconnect)?;
            }
            Step::Reconnect => {
                self.world.disconnect();
                self.world.reconnect();
            }
            Step::Settle => self.settle(),
            Step::DeliverOne { pick, loses_acknowledgement } => {
                let picked = one_of(&self.in_flight, pick)?;
                let is_due = |flight: &Flight| {
                    std::ptr::eq(flight, picked) || self.keep_order(flight, picked)
                };
                self.deliver(self.in_flight.iter().position(is_due)?, loses_acknowledgement);
            }
            Step::Repeat(pick) => {
                let repeatable = |flight: &&Flight| flight.from != who && !is_about_copy(flight);
                let flight = one_of(self.ever_sent.iter().filter(repeatable), pick)?.clone();
                (!self.recalls_files(&flight) && self.on(who).is_linked()).then_some(())?;
                self.world.forge(flight.from, who, flight.message);
            }

            Step::GoApart => self.world.go_apart(),
            Step::RestartApart => {
                (node.jobs, node.checks, node.runs) = Default::default();
                self.world.go_apart();
                self.world.restart(who, "");
            }
            Step::MailRound { loses_confirmation } => {
                self.post.loses_confirmation = loses_confirmation;
                self.mail_round(who);
            }
            Step::SettleMail => {
                for who in [who, 1 - who, who] {
                    self.post.announce(&mut self.world, who);
                    while self.mail_round(who) {
                        self.observe();
                    }
                }
            }
            Step::ReplayLetter(pick) => {
                let (sequence, letter) = one_of(&self.post.ever_deposited[1 - who], pick)?.clone();
                let peer = self.world[1 - who].key();
                self.world[who].mail(peer).receive(sequence, letter).ok();
            }
            Step::LoseLetter(pick) => {
                let id = *one_of(self.post.mailboxes[who].keys(), pick)?;
                self.post.mailboxes[who].remove(&id);
            }
        }
        Some(())
    }

    fn request(&mut self, who: usize, kind: Kind, tone: Tone, files: NewFiles) {
        let number = self.requests.len();
        if kind == Kind::Offer {
            return self.offer(who, None, None, files);
        }
        let is_about_files = matches!(kind, Kind::File | Kind::Listing);
        let path = is_about_files.then(|| self.make_files(1 - who, number, files));
        let path = path.map(|_| format!("{}/{}", files.folder, self.newest_files(number)));
        // A listing's request has no words, and a search should find every decision.
        let tone = if kind == Kind::Listing { Tone::Plain } else { tone };
        let words = format!("{} {}", DECISION.0, REQUEST.in_tone(number, tone));
        let Some(id) = self.on(who).request(kind, &words, &path.unwrap_or_default()) else {
            return;
        };
        let (reply_tone, is_answered) = (files.tone, false);
        let files = is_about_files.then(|| self.chosen(1 - who, Chooser::Peer, files));
        self.requests.push(Request { id, by: who, kind, tone, reply_tone, files, is_answered });
        let answerer = &mut self.people[1 - who];
        answerer.unchecked.extend(answerer.checks.then_some(id));
    }

    fn type_question(&mut self, who: usize, tone: Tone) -> Option<()> {
        let words = REQUEST.in_tone(self.requests.len(), tone);
        let (id, action) = self.on(who).type_question(&words)?;
        if let Some(action) = action {
            let touch = self.sign(who, action, &[])?;
            self.finish_touch(who, touch).then_some(())?;
            assert_ne!(tone, Tone::Secret, "a secret was typed and sent");
            self.people[who].touched.insert((id, Leg::SendRequest));
            self.seen.insert("typed question".to_owned());
        }
        let (kind, reply_tone, files, is_answered) = (Kind::Question, Tone::Plain, None, false);
        self.requests.push(Request { id, by: who, kind, tone, reply_tone, files, is_answered });
        let answerer = &mut self.people[1 - who];
        answerer.unchecked.extend(answerer.checks.then_some(id));
        Some(())
    }

    fn offer(&mut self, who: usize, run: Option<RunId>, during: Option<RequestId>, new: NewFiles) {
        let path = self.make_files(who, self.requests.len(), new);
        if let Some(id) = self.on(who).offer(run, during, &path) {
            let (kind, tone, files) = (Kind::Offer, new.tone, self.chosen(who, agent(run), new));
            let (reply_tone, files, is_answered) = (Tone::Plain, Some(files), false);
            self.requests.push(Request { id, by: who, kind, tone, reply_tone, files, is_answered });
        }
    }

    fn respond(&mut self, who: usize, run: Option<RunId>, number: usize, response: Response) {
        let Request { id, kind, is_answered, .. } = self.requests[number];
        assert!(!is_answered, "request {number} reached the agent again after its answer");
        match response {
            Response::Words(tone) => {
                assert!(self.on(who).reply(run, kind, id, &REPLY.in_tone(number, tone)));
                self.note_reply(number, tone, None);
            }
            Response::Files(files) if kind == Kind::File => {
                let path = self.make_files(who, number, files);
                assert_eq!(self.on(who).offer(run, Some(id), &path), Some(id));
                self.note_reply(number, files.tone, Some((agent(run), files)));
            }
            Response::Files(files) => self.offer(who, run, run.and(Some(id)), files),
        }
    }

    fn respond_too_late(&mut self, who: usize, run: RunId, number: usize, response: Response) {
        let Request { id, kind, .. } = self.requests[number];
        let is_heard = match response {
            Response::Words(_) => self.on(who).reply(Some(run), kind, id, TOO_LATE),
            Response::Files(files) => {
                let path = self.make_files(who, number, files);
                self.on(who).offer(Some(run), Some(id), &path).is_some()
            }
        };
        assert!(!is_heard, "a run spoke for request {number} after it had replied or was stopped");
    }

    fn note_reply(&mut self, number: usize, tone: Tone, files: Option<(Chooser, NewFiles)>) {
        let who = 1 - self.requests[number].by;
        let files = files.map(|(chooser, files)| self.chosen(who, chooser, files));
        let request = &mut self.requests[number];
        (request.reply_tone, request.files, request.is_answered) = (tone, files, true);
    }

    fn chosen(&self, who: usize, chooser: Chooser, NewFiles { folder, .. }: NewFiles) -> Files {
        Files { chooser, folder, was_shared: self.people[who].shared_folders.contains(&folder) }
    }

    /// A folder with the request's word as its name, and one file that has the reply's.
    fn make_files(&mut self, who: usize, number: usize, files: NewFiles) -> PathBuf {
        self.files_made += 1;
        let path = self.folder(who, files.folder).join(self.newest_files(number));
        let (name, content) = match files.tone {
            Tone::Secret => (REPLY.numbered(number), SECRET),
            tone => (REPLY.in_tone(number, tone), "Apples."),
        };
        std::fs::create_dir_all(&path).unwrap();
        std::fs::write(path.join(format!("{name}.txt")), content).unwrap();
        path
    }

    fn newest_files(&self, number: usize) -> String {
        format!("{}/{}", self.files_made, REQUEST.numbered(number))
    }

    fn folder(&self, who: usize, name: &str) -> PathBuf {
        dunce::canonicalize(self.disk.path()).unwrap().join(who.to_string()).join(name)
    }

    fn save_rules(&mut self, who: usize) {
        let (rules, folders) = (self.people[who].rules, self.shared_paths(who));
        folders.iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        self.on(who).set_rules(rules, folders);
    }

    fn own_decision(&self, who: usize, pick: Index) -> Option<(usize, DecisionId)> {
        let all = self.decisions.iter().map(|&(_, id)| id).enumerate();
        one_of(all.filter(|(_, id)| self.people[who].decisions.contains_key(id)), pick)
    }

    fn set_sharing(&mut self, who: usize, id: DecisionId, sharing: Sharing) {
        if let Some(decision) = self.people[who].decisions.get_mut(&id) {
            decision.sharing = sharing;
        }
    }

    /// A job that the sender does not serve comes back, so each gets a limited number of tries.
    fn settle(&mut self) {
        for _ in 0..3 {
            while !self.in_flight.is_empty() {
                self.deliver(0, false);
                self.observe();
            }
            for who in [ALICE, BOB] {
                for _ in 0..self.nodes[who].jobs.len() {
                    self.finish_job(who, 0);
                    self.observe();
                }
            }
        }
    }

    /// Depositing counts as leaving. Returns whether a round was due.
    fn mail_round(&mut self, who: usize) -> bool {
        let was_due = self.post.run_round(&mut self.world, who);
        for message in std::mem::take(&mut self.post.new_messages) {
            self.check_message(who, &message);
            self.seen.insert(format!("{:?} by mail", message.kind()));
        }
        for id in std::mem::take(&mut self.post.new_parcels) {
            self.check_served(who, id);
            self.seen.insert("files by mail".to_owned());
        }
        was_due
    }

    /// Whether two messages rely on the link to deliver them in order.
    fn keep_order(&self, one: &Flight, other: &Flight) -> bool {
        let is_one_transfer = one.message.request() == other.message.request()
            && (self.recalls_files(one) || self.recalls_files(other));
        one.from == other.from && (is_one_transfer || (is_about_copy(one) && is_about_copy(other)))
    }

    /// The receiver then waits until the files are offered again, so this must never come late.
    fn recalls_files(&self, flight: &Flight) -> bool {
        let Message::Progress { id, state: Progress::Waiting, .. } = flight.message else {
            return false;
        };
        let kind = self.number_of(id).map(|number| self.requests[number].kind);
        matches!(kind, Some(Kind::File | Kind::Offer))
    }

    fn deliver(&mut self, index: usize, loses_acknowledgement: bool) {
        let flight = self.in_flight.remove(index);
        self.world.lose_acknowledgements = loses_acknowledgement;
        if let Some(AckStatus::Stored { .. }) = self.world.deliver(flight.clone()) {
            self.acknowledged.push(flight);
        }
    }

    fn finish_job(&mut self, who: usize, index: usize) {
        let job = self.nodes[who].jobs.remove(index);
        let served = job.fetches().then(|| self.on(1 - who).0.serve(job.request)).flatten();
        if served.is_some() {
            self.check_served(1 - who, job.request);
        }
        self.on(who).0.finish_job(job, served);
    }

    /// One at a time for each direction, so that the model knows which an item has used.
    fn grant(&mut self, who: usize, pick: Index, count: u32, takes_in: bool) -> Option<()> {
        let card = one_of(self.nodes[who].cards.iter().filter(|card| card.grant.is_some()), pick)?;
        let (ShownItem { id, digest }, whose, now) = (card.shown, card.grant?, self.world.now);
        if self.people[who].grants.iter().any(|grant| grant.whose == whose && now < grant.until) {
            return None;
        }
        let others = self.nodes[who].cards.iter().filter(|card| takes_in && card.shown.id != id);
        let (questions, others): (Vec<_>, Vec<_>) =
            others.partition(|card| card.grant == Some(whose));
        let answers = others.into_iter().filter(|card| {
            whose == Asker::Theirs && card.leg == Leg::SendReply && card.can_share_a_touch
        });
        let used_for = questions.iter().map(|card| card.shown.id).chain([id]).collect();
        let waiting: Vec<_> = questions.into_iter().chain(answers).map(|card| card.shown).collect();
        let ids: Vec<_> = waiting.iter().map(|card| card.id).chain([id]).collect();
        let touch =
            self.sign(who, Action::Grant { id, digest, seconds: 3600, count, waiting }, &ids)?;
        if self.finish_touch(who, touch) {
            self.seen.extend((ids.len() > 1).then(|| "grant with waiting cards".to_owned()));
            let (until, count) = (now + HOUR, count as usize);
            self.people[who].grants.push(Grant { whose, until, count, used_for });
        }
        Some(())
    }

    fn sign(&mut self, who: usize, action: Action, ids: &[RequestId]) -> Option<usize> {
        let signed = self.on(who).sign(action)?;
        let Node { cards, touches, .. } = &mut self.nodes[who];
        let cards = cards.iter().filter(|card| ids.contains(&card.shown.id));
        let approves = cards.map(|card| (card.shown.id, card.leg, card.decisions.clone()));
        touches.push(Touch { signed, approves: approves.collect(), is_spent: false });
        Some(touches.len() - 1)
    }

    fn finish_touch(&mut self, who: usize, touch: usize) -> bool {
        let touch = &mut self.nodes[who].touches[touch];
        let finished = Calls(&mut self.world[who]).finish_touch(&touch.signed);
        if std::mem::replace(&mut touch.is_spent, true) {
            assert_eq!(finished, Err(Problem::TouchSpent));
        }
        let approved = if finished.is_ok() { touch.approves.clone() } else { Vec::new() };
        for (id, leg, decisions) in approved {
            let person = &mut self.people[who];
            assert!(person.touched.insert((id, leg)), "{leg:?} was approved twice");
            person.approved_results.extend(decisions.into_iter().map(|decision| (id, decision)));
            self.set_sharing(who, id, Sharing::ByPerson);
        }
        finished.is_ok()
    }
}

/// Each of these undoes earlier ones, so it must never come late.
fn is_about_copy(flight: &Flight) -> bool {
    matches!(flight.message, Message::BrainPage(_) | Message::BrainWithdrawn { .. })
}

fn agent(run: Option<RunId>) -> Chooser {
    run.map_or(Chooser::Agent, |_| Chooser::Run)
}

fn one_of<T>(all: impl IntoIterator<Item = T>, pick: Index) -> Option<T> {
    let mut all = Vec::from_iter(all);
    (!all.is_empty()).then(|| all.swap_remove(pick.index(all.len())))
}
