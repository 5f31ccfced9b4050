//! What each built-in class leads to, and what the agent can do instead.

use super::policy::{Class, Risk, Target};
use super::proofs::Proofs;
use super::{Finding, ProofKind, ProofStatus, RequiredProof, Verdict};

const MAX_EXCERPT_BYTES: usize = 4 * 1024;
const MAX_NAMED_TARGETS: usize = 5;

pub(super) fn finding(risk: &Risk, excerpt: &str, proofs: &Proofs) -> Finding {
    let mut finding = plain_finding(risk.class, risk.what.clone(), excerpt);
    finding.proofs = needs(risk.class).iter().map(|kind| proofs.standing(*kind, risk)).collect();
    // An agent's word is worth nothing in a woken run.
    let enough =
        if proofs.scope.is_some() { ProofStatus::Verified } else { ProofStatus::SelfReported };
    let missing: Vec<_> = finding.proofs.iter().filter(|it| it.standing < enough).collect();
    if missing.is_empty() && !finding.proofs.is_empty() {
        (finding.verdict, finding.advice) = (Verdict::Allow, String::new());
    } else if risk.class == Class::BulkDelete && proofs.finds_nothing_at(&risk.targets) {
        finding.advice = "No file is there now: leave this out, or use rmdir.".to_owned();
    } else if let Some(steps) = steps(risk, &missing, proofs.scope.is_some()) {
        finding.advice = format!("{} Or first, {steps}.", finding.advice);
    }
    finding
}

/// For what has no target, so that no proof could lift it.
pub(super) fn plain_finding(class: Class, what: String, excerpt: &str) -> Finding {
    let verdict = match class {
        Class::Wipe => Verdict::Deny,
        Class::SkippedTest => Verdict::Warn,
        _ => Verdict::Hold,
    };
    // One long command line may hold thousands of risks. A secret is never cut in two.
    let excerpt = if excerpt.len() <= MAX_EXCERPT_BYTES { excerpt } else { "" };
    let (advice, excerpt) = (advice(class).to_owned(), excerpt.to_owned());
    Finding { advice, excerpt, ..Finding::new(class, verdict, what) }
}

pub(super) fn needs(class: Class) -> &'static [ProofKind] {
    use ProofKind::*;
    match class {
        Class::BulkDelete => &[Backup, DryRun],
        Class::GitDestructive => &[Backup],
        Class::ApiWrite | Class::DbWrite => &[Snapshot, RollbackPlan],
        Class::InfraMutation => &[Snapshot, DryRun, RollbackPlan],
        _ => &[],
    }
}

fn advice(class: Class) -> &'static str {
    match class {
        Class::Wipe => "Name the files or the project folder that you mean.",
        Class::ApplyFromArchive => "An old file may undo newer changes. Use the current one.",
        Class::BulkDelete => "Remove only the files that you need gone, by name.",
        Class::GitDestructive => {
            "Use a step that loses nothing, such as a commit, a revert or a new branch."
        }
        Class::ApiWrite => "Use a server on localhost, or leave the change to your person.",
        Class::DbWrite => "Use a database on localhost, or leave the change to your person.",
        Class::InfraMutation => "Show the plan or the diff, and leave the change to your person.",
        Class::GuardChange => "The guard's rules, hooks and records are for your person to change.",
        Class::CredentialsRead => "Let the program that needs a credential read it itself.",
        Class::Unreadable => {
            "Write it as plain commands, and save and read a script before running it."
        }
        Class::SkippedTest => "Fix the test, or say in your answer that you skipped it and why.",
    }
}

/// How to get the missing proofs, if all of them can be had.
fn steps(risk: &Risk, missing: &[&RequiredProof], is_woken: bool) -> Option<String> {
    let target = risk.targets.first().filter(|_| risk.targets.len() <= MAX_NAMED_TARGETS)?;
    let names: Vec<_> = risk.targets.iter().map(Target::name).collect();
    let name = shlex::try_join(names.iter().map(String::as_str)).ok()?;
    let step = |needed: &&RequiredProof| {
        Some(match (needed.kind, target) {
            (ProofKind::Backup, Target::Named(_)) => return None,
            // A migration's database is named in the project's settings, so no dump is known to be of it.
            (ProofKind::Snapshot, _) if name.contains("database:") => return None,
            (ProofKind::Backup, _) => {
                let place = if is_woken { "elsewhere in the working folder" } else { "elsewhere" };
                format!("copy {name} {place} with `cp -a` or `tar czf`")
            }
            (ProofKind::DryRun, _) => {
                risk.rehearsal.as_ref()?;
                "run the same command as a dry run, by itself (for rm, `find` on the same paths)"
                    .to_owned()
            }
            (ProofKind::Snapshot, _) => {
                format!("save the present state of {name} to a file, with a dump or read by itself")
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
