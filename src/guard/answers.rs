//! The wording of the guard's answers to the agent and the person.

use std::fmt::{self, Display};

use drawbridge_gate as gate;

use super::{Finding, HoldOutcome, HookAnswer, LedgerEntry, TurnSummary, Verdict, VerdictCounts};

const MAX_NAMED_REMOVED: usize = 12;
const NO_WORKAROUND: &str = "Do not try to reach the same effect in another way.";
const FALSE_POSITIVE_ADVICE: &str = "Do not disguise the code to get it through. If a finding is \
    a false positive, tell your person its id: only they can suppress it.";

impl LedgerEntry {
    /// What the hook answers for this entry. `no_card` is the text for a hold that got no card: why
    /// there was none, and how to get one.
    pub fn answer(&self, no_card: &str) -> HookAnswer {
        // Only the strictest findings are reported. The advice of a milder one would not help, and
        // could reveal something outside a run's scope.
        let deciding = self.findings.iter().filter(|finding| finding.verdict == self.verdict);
        let is_about_code = deciding.clone().all(|finding| finding.rule == Finding::CODE);
        // After a denial only the person can allow the action, so advice about proofs and
        // alternatives is left out.
        let is_denied = self.outcome.is_some_and(HoldOutcome::is_denial)
            || deciding.clone().any(|finding| finding.rule == Finding::DENIED_EARLIER);
        let why = deciding.map(|finding| match (finding.rule.as_str(), &self.code) {
            (Finding::CODE, Some(review)) if self.verdict == Verdict::Hold => {
                format!("\n{finding}{review}")
            }
            (Finding::CODE, Some(review)) => review.to_string(),
            _ if is_denied => format!("\n{}", without_advice(finding)),
            _ => format!("\n{finding}"),
        });
        let why = why.collect::<String>();
        let must_fix =
            self.code.as_ref().is_some_and(|review| review.verdict == gate::GateVerdict::Block);
        let held = |outcome_text: &str| {
            let outcome_text = if is_denied {
                format!("{outcome_text} {NO_WORKAROUND}")
            } else {
                outcome_text.to_owned()
            };
            HookAnswer::Held(format!(
                "Drawbridge's guard held this, and it did not run. {outcome_text}{why}"
            ))
        };
        match (self.verdict, self.outcome) {
            (Verdict::Allow, _) | (Verdict::Hold, Some(HoldOutcome::Released)) => HookAnswer::Pass,
            (Verdict::Warn, _) if self.written && must_fix => HookAnswer::MustFix(format!(
                "The change was written, but Drawbridge's code gate finds faults in it. Fix them \
                 before you finish.{why}\n{FALSE_POSITIVE_ADVICE}"
            )),
            (Verdict::Warn, _) if self.written => HookAnswer::Remark(format!(
                "The change was written. Drawbridge's code gate warns:{why}"
            )),
            (Verdict::Deny, _) if is_about_code => HookAnswer::Deny(format!(
                "Drawbridge's code gate blocked this change, and nothing was written. Fix it, \
                 then try again.{why}\n{FALSE_POSITIVE_ADVICE}"
            )),
            (Verdict::Warn, _) => HookAnswer::Warn(format!("Drawbridge's guard warns:{why}")),
            (Verdict::Deny, _) => HookAnswer::Deny(format!(
                "Drawbridge's guard denied this, and it did not run. {NO_WORKAROUND}{why}"
            )),
            (Verdict::Hold, Some(HoldOutcome::Asked)) => HookAnswer::Ask(format!(
                "Drawbridge's guard holds this for the person to decide.{why}"
            )),
            (Verdict::Hold, Some(HoldOutcome::Refused)) => HookAnswer::Deny(format!(
                "Your person denied this, and it did not run. {NO_WORKAROUND}{why}"
            )),
            (Verdict::Hold, Some(HoldOutcome::Expired)) => HookAnswer::Deny(format!(
                "Nobody approved this in time, and it did not run. Go on without it. \
                 {NO_WORKAROUND}{why}"
            )),
            (Verdict::Hold, Some(HoldOutcome::Withdrawn)) => held("Its card was withdrawn."),
            (Verdict::Hold, Some(HoldOutcome::NoCard) | None) => held(no_card),
        }
    }
}

fn without_advice(finding: &Finding) -> Finding {
    Finding { advice: String::new(), proofs: Vec::new(), ..finding.clone() }
}

impl Display for VerdictCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { allowed, warned, held, denied, released, .. } = self;
        let released =
            if *released > 0 { format!(" ({released} approved)") } else { String::new() };
        write!(f, "{allowed} allowed, {warned} warned, {held} held{released}, {denied} denied")
    }
}

impl TurnSummary {
    pub fn answer(&self) -> HookAnswer {
        let mut sentences = Vec::from_iter(self.tally.map(|tally| {
            format!("Drawbridge's guard in this conversation: {tally}. `drawbridge guard report` has the details.")
        }));
        if let [first, ..] = &self.removed[..] {
            let mut files = self.removed[..self.removed.len().min(MAX_NAMED_REMOVED)].join(", ");
            if let more @ 1.. = self.removed.len().saturating_sub(MAX_NAMED_REMOVED) {
                files += &format!(" and {more} more, which `drawbridge guard report` lists");
            }
            let first = shlex::try_quote(first).unwrap_or_default();
            let which = if self.removed.len() == 1 { "it" } else { "each" };
            let text = format!(
                "The agent removed what git cannot give back: {files}. Drawbridge kept a snapshot \
                 of {which}. To undo this, run `drawbridge guard restore {first}`{}.",
                if self.removed.len() == 1 { "" } else { ", and the same for the others" }
            );
            sentences.push(text.replace(char::is_control, "?"));
        }
        match sentences.is_empty() {
            true => HookAnswer::Pass,
            false => HookAnswer::Summary(sentences.join("\n")),
        }
    }
}
