//! The rules that the person has turned off for their own agent in one project.

use std::path::Path;

use drawbridge_model::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::policy::{ActionContext, Risk, RiskClass, RiskTarget};
use super::{Exception, Finding, Judge, Judgement, Verdict};

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedException {
    #[serde(flatten)]
    pub exception: Exception,
    pub at: Timestamp,
}

/// Applies the stored exceptions to the findings of one action.
pub(super) struct Exceptions<'a> {
    judge: &'a Judge,
    context: ActionContext<'a>,
    /// Loaded when the first finding needs them.
    saved: Option<Vec<SavedException>>,
}

/// The classes for which a card never offers an exception. One click would allow too much, so only
/// `guard allow` can make an exception for them.
const NEVER_OFFERED: [RiskClass; 2] = [RiskClass::CredentialsRead, RiskClass::Unreadable];

/// Says why the rule cannot be excepted, if so.
pub fn check_rule(rule: &str) -> Result<(), String> {
    match rule.parse() {
        Ok(RiskClass::Wipe) => Err(format!("{rule} is always denied, and cannot be excepted.")),
        Ok(RiskClass::GuardChange) => Err(format!(
            "{rule} cannot be excepted, because an agent could then add exceptions itself."
        )),
        Ok(_) => Ok(()),
        Err(_) if is_exceptable(rule) => Ok(()),
        Err(_) => {
            let classes = RiskClass::iter().map(|class| class.to_string());
            let rules = Vec::from_iter(classes.filter(|class| is_exceptable(class))).join(", ");
            Err(format!(
                "That is not a rule that can be excepted. Choose one of {rules}, {} and \
                 sensor.NAME.",
                Finding::NO_SNAPSHOT
            ))
        }
    }
}

fn is_exceptable(rule: &str) -> bool {
    match rule.parse() {
        Ok(class) => !matches!(class, RiskClass::Wipe | RiskClass::GuardChange),
        Err(_) => {
            rule == Finding::NO_SNAPSHOT
                || rule.strip_prefix("sensor.").is_some_and(|name| !name.is_empty())
        }
    }
}

impl<'a> Exceptions<'a> {
    pub fn new(judge: &'a Judge, context: ActionContext<'a>) -> Self {
        Self { judge, context, saved: None }
    }

    /// Changes the finding's verdict to Allow if an exception covers it. Otherwise, records the
    /// exception that a card could offer for it.
    pub fn apply(&mut self, finding: &mut Finding, risk: Option<&Risk>, judgement: &mut Judgement) {
        // The file of exceptions has no passkey to protect it, so it does not apply to a woken run.
        if !matches!(finding.verdict, Verdict::Warn | Verdict::Hold)
            || self.context.scope.is_some()
            || !is_exceptable(&finding.rule)
        {
            return;
        }
        let program = risk.map(|risk| risk.program.clone()).filter(|program| !program.is_empty());
        let cwd = self.context.cwd;
        let is_within = |project: &Path| {
            cwd.starts_with(project) && risk.is_none_or(|risk| stays_in(risk, project))
        };
        let saved = self.saved.get_or_insert_with(|| (self.judge.exceptions)());
        let covering = saved.iter().find(|SavedException { exception, .. }| {
            exception.rule == finding.rule
                && (exception.program.is_none() || exception.program == program)
                && is_within(Path::new(&exception.project))
        });
        if let Some(covering) = covering {
            finding.verdict = Verdict::Allow;
            finding.reason += " An exception allows it in this project.";
            (finding.advice, finding.proofs) = Default::default();
            judgement.excepted.push(covering.clone());
        } else if let Some(project) = self.context.project().filter(|project| is_within(project))
            && let Some(project) = project.to_str()
            && risk.is_some_and(|risk| !NEVER_OFFERED.contains(&risk.class))
            && program.is_some()
        {
            let exception =
                Exception { project: project.into(), rule: finding.rule.clone(), program };
            judgement.offers.push((finding.clone(), exception));
        }
    }
}

/// Whether the risky command runs in the project and harms no files outside it. An exception covers
/// only such a command.
fn stays_in(risk: &Risk, project: &Path) -> bool {
    let is_inside = |target: &RiskTarget| match target {
        RiskTarget::Path(path) => path.starts_with(project),
        RiskTarget::Named(_) => true,
    };
    risk.folder.starts_with(project)
        && risk.targets.iter().all(is_inside)
        && !(risk.is_local && risk.targets.is_empty())
}

impl Judgement {
    /// The exceptions that would let this held action pass. Empty if any of its holds has none.
    pub fn offered_exceptions(&self) -> Vec<Exception> {
        let mut exceptions = Vec::new();
        for finding in self.findings.iter().filter(|finding| finding.verdict >= Verdict::Hold) {
            match self.offers.iter().find(|(offered, _)| offered == finding) {
                Some((_, exception)) if exceptions.contains(exception) => {}
                Some((_, exception)) => exceptions.push(exception.clone()),
                None => return Vec::new(),
            }
        }
        exceptions
    }
}
