//! The verdict, the required proofs and the advice for each built-in class of risk.

use super::policy::{Risk, RiskClass, RiskTarget};
use super::proofs::ProofCheck;
use super::{Finding, ProofKind, ProofStatus, RequiredProof, Verdict};

const MAX_EXCERPT_BYTES: usize = 4 * 1024;
const MAX_NAMED_TARGETS: usize = 5;

/// The finding for a risk. It allows the action if the class accepts proofs and all are present.
pub(super) fn finding(risk: &Risk, excerpt: &str, proofs: &ProofCheck) -> Finding {
    let mut finding = finding_without_proofs(risk.class, risk.description.clone(), excerpt);
    finding.proofs =
        required_proofs(risk.class).iter().map(|kind| proofs.required_proof(*kind, risk)).collect();
    // A woken agent is not trusted, so its self-reported proofs cannot release a hold.
    let needed_status =
        if proofs.scope.is_some() { ProofStatus::Verified } else { ProofStatus::SelfReported };
    let missing: Vec<_> =
        finding.proofs.iter().filter(|proof| proof.standing < needed_status).collect();
    if missing.is_empty() && !finding.proofs.is_empty() {
        finding.verdict = Verdict::Allow;
        finding.advice = String::new();
    } else if let Some(steps) = steps(risk, &missing, proofs.scope.is_some()) {
        finding.advice = format!("{} Alternatively, first {steps}.", finding.advice);
    }
    finding
}

/// A finding for a risk that has no known target, so that no proof can release its hold.
pub(super) fn finding_without_proofs(
    class: RiskClass,
    description: String,
    excerpt: &str,
) -> Finding {
    let verdict = match class {
        RiskClass::Wipe => Verdict::Deny,
        RiskClass::SkippedTest => Verdict::Warn,
        _ => Verdict::Hold,
    };
    // A long excerpt is dropped, because one command line can have thousands of risks. Shortening
    // it instead could cut a secret in two, which the screens would then miss.
    let excerpt = if excerpt.len() <= MAX_EXCERPT_BYTES { excerpt } else { "" };
    let advice = advice(class).to_owned();
    let excerpt = excerpt.to_owned();
    Finding { advice, excerpt, ..Finding::new(class, verdict, description) }
}

pub(super) fn required_proofs(class: RiskClass) -> &'static [ProofKind] {
    use ProofKind::*;
    match class {
        RiskClass::BulkDelete => &[Backup, DryRun],
        RiskClass::GitDestructive => &[Backup],
        RiskClass::ApiWrite | RiskClass::DbWrite => &[Snapshot, RollbackPlan],
        RiskClass::InfraMutation => &[Snapshot, DryRun, RollbackPlan],
        _ => &[],
    }
}

fn advice(class: RiskClass) -> &'static str {
    match class {
        RiskClass::Wipe => "Name the files or the project folder that you mean.",
        RiskClass::ApplyFromArchive => "An old file may undo newer changes. Use the current one.",
        RiskClass::BulkDelete => "Delete only the files that you need to, by name.",
        RiskClass::GitDestructive => {
            "Use a step that loses nothing, such as a commit, a revert or a new branch."
        }
        RiskClass::ApiWrite => "Use a server on localhost, or leave the change to your person.",
        RiskClass::DbWrite => "Use a database on localhost, or leave the change to your person.",
        RiskClass::InfraMutation => {
            "Show the plan or the diff, and leave the change to your person."
        }
        RiskClass::GuardChange => {
            "The guard's rules, hooks and records are for your person to change."
        }
        RiskClass::CredentialsRead => "Let the program that needs a credential read it itself.",
        RiskClass::Unreadable => {
            "Write it as plain commands. To run a downloaded script, save it and read it first."
        }
        RiskClass::SkippedTest => {
            "Fix the test, or say in your answer that you skipped it and why."
        }
    }
}

/// Instructions for getting the missing proofs, or `None` if one of them cannot be obtained.
fn steps(risk: &Risk, missing: &[&RequiredProof], is_woken: bool) -> Option<String> {
    let target = risk.targets.first().filter(|_| risk.targets.len() <= MAX_NAMED_TARGETS)?;
    let names: Vec<_> = risk.targets.iter().map(RiskTarget::name).collect();
    let name = shlex::try_join(names.iter().map(String::as_str)).ok()?;
    let step = |needed: &&RequiredProof| {
        Some(match (needed.kind, target) {
            (ProofKind::Backup, RiskTarget::Named(_)) => return None,
            // A migration takes its database from the project's settings, so no dump can be shown
            // to be of the same database.
            (ProofKind::Snapshot, _) if name.contains("database:") => return None,
            (ProofKind::Backup, _) => {
                let place = if is_woken { "elsewhere in the working folder" } else { "elsewhere" };
                format!("copy {name} {place} with `cp -a` or `tar czf`")
            }
            (ProofKind::DryRun, _) => {
                risk.dry_run_key.as_ref()?;
                "run the same command as a dry run, by itself (for rm, `find` on the same paths)"
                    .to_owned()
            }
            (ProofKind::Snapshot, _) => {
                format!(
                    "save the current state of {name} to a file, with a dump or a read as a \
                     command of its own"
                )
            }
            (ProofKind::RollbackPlan, _) if is_woken => return None,
            (ProofKind::RollbackPlan, _) => format!(
                "write a plan that names the target and says how to undo this, and run `drawbridge \
                 guard proof rollback_plan --target {name} --at FILE`"
            ),
        })
    };
    let steps = missing.iter().map(step).collect::<Option<Vec<_>>>()?;
    (!steps.is_empty()).then(|| steps.join("; and "))
}
