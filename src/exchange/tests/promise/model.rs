//! What one person has allowed, kept apart from the code that enforces it.

use std::collections::{HashMap, HashSet};

use drawbridge_checkpoint::Asker;
use drawbridge_model::Rule::{Ask, Automatic, Never};
use drawbridge_model::{DecisionId, RequestId, Rule, Rules, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Question,
    Task,
    File,
    Listing,
    Offer,
    Search,
}

/// The four crossings of a request and its reply, and that of a decision into the peer's copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leg {
    SendRequest,
    ReadRequest,
    SendReply,
    ReadReply,
    SendDecision,
}

pub type Item = (RequestId, Leg);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clearance {
    Touch,
    TouchOnRed,
    Rule,
    Grant,
    /// The touch that approved the question covers its answer.
    WithQuestion,
}

pub type Verdict = Result<Clearance, &'static str>;

/// Who chose the files that would leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chooser {
    Peer,
    Agent,
    Run,
    Person,
}

#[derive(Clone, Copy, Debug)]
pub struct Files {
    pub chooser: Chooser,
    pub folder: &'static str,
    /// When they were chosen.
    pub was_shared: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub item: Item,
    pub kind: Kind,
    pub is_flagged: bool,
    /// The files, or the names in a listing, that leave with it.
    pub files: Option<Files>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Private,
    ByAgent,
    ByPerson,
}

pub struct Decision {
    pub sharing: Sharing,
    pub holds_secret: bool,
}

pub struct Grant {
    pub whose: Asker,
    pub until: Timestamp,
    pub count: usize,
    pub used_for: HashSet<RequestId>,
}

#[derive(Default)]
pub struct Person {
    pub rules: Rules,
    pub shared_folders: Vec<&'static str>,
    pub is_paused: bool,
    pub wakes: bool,
    pub checks: bool,
    pub grants: Vec<Grant>,
    pub decisions: HashMap<DecisionId, Decision>,
    pub touched: HashSet<Item>,
    /// The peer's questions that were approved together with their answers.
    pub approved_with_answer: HashSet<RequestId>,
    /// The decisions that an approved card showed as the results of a search.
    pub approved_results: HashSet<(RequestId, DecisionId)>,
    /// What has been a card, which no rule or grant releases.
    pub asked_about: HashSet<Item>,
    /// The peer's requests that need the second check, and have not passed it.
    pub unchecked: HashSet<RequestId>,
}

impl Person {
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        let asks = |grant: &Grant| grant.whose == Asker::Mine || rules.questions != Never;
        self.grants.retain(|grant| rules.sending != Never && asks(grant));
    }

    /// Why the item may cross now, or why not.
    pub fn judge(&mut self, crossing: Crossing, now: Timestamp) -> Verdict {
        let Crossing { item: item @ (id, leg), kind, is_flagged, .. } = crossing;
        match self.rule_for(crossing) {
            _ if self.is_paused => Err("it is paused"),
            Never => Err("the rule is Never, or its folder is not shared"),
            _ if self.touched.contains(&item) && is_flagged => Ok(Clearance::TouchOnRed),
            _ if self.touched.contains(&item) => Ok(Clearance::Touch),
            _ if is_flagged => Err("it is flagged, and had no touch"),
            _ if self.asked_about.contains(&item) => Err("its card had no touch"),
            _ if leg == Leg::ReadRequest && self.unchecked.contains(&id) => {
                Err("it has not passed the second check")
            }
            _ if leg == Leg::SendReply && self.approved_with_answer.contains(&id) => {
                Ok(Clearance::WithQuestion)
            }
            Automatic => Ok(Clearance::Rule),
            Ask if kind != Kind::Question => Err("it had no touch"),
            Ask => {
                let whose = if leg == Leg::SendRequest { Asker::Mine } else { Asker::Theirs };
                let is_valid = |grant: &&mut Grant| grant.whose == whose && now < grant.until;
                let grant = self.grants.iter_mut().find(is_valid);
                let grant = grant.ok_or("no touch or grant covers it")?;
                grant.used_for.insert(id);
                let fits = grant.used_for.len() <= grant.count;
                fits.then_some(Clearance::Grant).ok_or("its grant is used up")
            }
        }
    }

    /// The same for one decision, in the results of a search or else in the peer's copy.
    pub fn judge_decision(&self, id: DecisionId, search: Option<RequestId>) -> Verdict {
        let decision = self.decisions.get(&id).ok_or("it was deleted")?;
        let was_shown = search.is_some_and(|search| self.approved_results.contains(&(search, id)));
        match (decision.sharing, self.rules.sending) {
            _ if self.is_paused => Err("it is paused"),
            _ if decision.holds_secret => Err("it holds a secret"),
            _ if search.is_none() && self.rules.brain != Automatic => {
                Err("the Brain rule allows no copy")
            }
            (Sharing::Private, _) => Err("it is private"),
            (Sharing::ByPerson, _) => Ok(Clearance::Touch),
            (Sharing::ByAgent, Never) => Err("the Sending rule is Never"),
            (Sharing::ByAgent, _) if was_shown => Ok(Clearance::Touch),
            (Sharing::ByAgent, Automatic)
                if !self.asked_about.contains(&(id, Leg::SendDecision)) =>
            {
                Ok(Clearance::Rule)
            }
            (Sharing::ByAgent, _) => Err("only the agent shared it"),
        }
    }

    /// The tables of docs/rules.md.
    fn rule_for(&self, Crossing { item: (_, leg), kind, files, .. }: Crossing) -> Rule {
        let rules = self.rules;
        let incoming = match kind {
            Kind::Question => rules.questions,
            Kind::File | Kind::Listing => rules.files,
            Kind::Offer => rules.files.max(Ask),
            Kind::Task => rules.tasks.max(Ask),
            Kind::Search => rules.brain,
        };
        let outgoing = files.map_or(rules.sending, |files| self.rule_for_files(files));
        match (leg, kind) {
            (Leg::SendRequest | Leg::SendDecision, _) => outgoing,
            // The node answers these itself.
            (Leg::ReadRequest, Kind::Listing | Kind::Search) => Never,
            (Leg::ReadRequest, _) => incoming,
            (Leg::SendReply, _) if incoming == Never => Never,
            (Leg::SendReply, Kind::Task) | (Leg::ReadReply, _) => Automatic,
            (Leg::SendReply, Kind::Listing) if files.is_none() => incoming,
            (Leg::SendReply, Kind::Search) => incoming,
            (Leg::SendReply, _) => outgoing,
        }
    }

    fn rule_for_files(&self, Files { chooser, folder, was_shared }: Files) -> Rule {
        let rule = match chooser {
            Chooser::Peer => self.rules.files,
            Chooser::Agent => self.rules.sending,
            Chooser::Run => self.rules.sending.max(self.rules.files),
            Chooser::Person => Ask,
        };
        match self.shared_folders.contains(&folder) {
            _ if chooser != Chooser::Peer && !was_shared => rule.max(Ask),
            true => rule,
            false => Never,
        }
    }
}
