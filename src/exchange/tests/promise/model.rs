//! What one person has allowed, kept apart from the code that enforces it.

use std::collections::HashSet;

use crate::checkpoint::Whose;
use crate::model::{RequestId, Rule, Rules, Timestamp};

/// One of the four crossings of a question and its answer, or the two of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leg {
    SendQuestion,
    ReadQuestion,
    SendAnswer,
    ReadAnswer,
    SendTask,
    ReadTask,
}

pub type Item = (RequestId, Leg);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leave {
    Touch,
    TouchOnRed,
    Rule,
    Grant,
}

#[derive(Default)]
pub struct Person {
    pub rules: Rules,
    pub is_paused: bool,
    pub grants: Vec<Grant>,
    pub touched: HashSet<Item>,
    /// What has been a card, which no rule or grant releases.
    pub asked_about: HashSet<Item>,
}

pub struct Grant {
    pub whose: Whose,
    pub until: Timestamp,
    pub count: usize,
    pub used_for: HashSet<RequestId>,
}

impl Person {
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        let asks = |grant: &Grant| grant.whose == Whose::Mine || rules.questions != Rule::Never;
        self.grants.retain(|grant| rules.sending != Rule::Never && asks(grant));
    }

    /// Why the item may cross now, or why not.
    pub fn leave_for(
        &mut self,
        item @ (id, leg): Item,
        is_flagged: bool,
        now: Timestamp,
    ) -> Result<Leave, &'static str> {
        let (rule, granted) = match leg {
            Leg::SendQuestion => (self.rules.sending, Some(Whose::Mine)),
            Leg::ReadQuestion => (self.rules.questions, Some(Whose::Theirs)),
            Leg::SendAnswer => (self.rules.sending, Some(Whose::Theirs)),
            Leg::ReadAnswer => (Rule::Automatic, None),
            Leg::SendTask => (self.rules.sending, None),
            Leg::ReadTask => (self.rules.tasks.max(Rule::Ask), None),
        };
        let mut grants = self.grants.iter_mut().filter(|it| Some(it.whose) == granted);
        match rule {
            _ if self.is_paused => Err("it is paused"),
            Rule::Never => Err("the rule is Never"),
            _ if self.touched.contains(&item) && is_flagged => Ok(Leave::TouchOnRed),
            _ if self.touched.contains(&item) => Ok(Leave::Touch),
            _ if is_flagged => Err("it is flagged, and had no touch"),
            _ if self.asked_about.contains(&item) => Err("its card had no touch"),
            Rule::Automatic => Ok(Leave::Rule),
            Rule::Ask => {
                let grant =
                    grants.find(|it| now < it.until).ok_or("no touch or grant covers it")?;
                grant.used_for.insert(id);
                let fits = grant.used_for.len() <= grant.count;
                fits.then_some(Leave::Grant).ok_or("its grant is used up")
            }
        }
    }
}
