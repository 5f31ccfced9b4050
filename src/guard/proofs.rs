//! Proofs: recent evidence about an action's target, such as a backup, which can release a hold.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_model::Timestamp;
use drawbridge_platform::read_regular;
use serde::{Deserialize, Serialize};

use super::policy::{Evidence, FileAccess, FileUse, Risk, RiskClass, RiskTarget};
use super::{ProofKind, ProofStatus, RequiredProof, Scope, backup};

pub const PROOF_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// The time limit for checking all the proofs of one action.
const MAX_CHECKING_TIME: Duration = Duration::from_secs(3);
const MAX_PLAN_BYTES: u64 = 1024 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub at: Timestamp,
    pub claim: ProofClaim,
}

/// What a proof says has been done. A claim that names a file is checked on disk each time that it
/// is used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofClaim {
    DryRun {
        of: String,
    },
    Snapshot {
        target: String,
        file: PathBuf,
    },
    Backup {
        source: PathBuf,
        copy: PathBuf,
    },
    RollbackPlan {
        target: String,
        file: PathBuf,
    },
    /// A statement that cannot be checked.
    SelfReported {
        kind: ProofKind,
        target: String,
    },
}

/// Checks the stored proofs against one action.
pub(super) struct ProofCheck<'a> {
    /// The claims of the proofs that have not expired, newest first.
    pub fresh: Vec<ProofClaim>,
    /// What the action itself writes or removes. That could destroy a proof before it is needed.
    pub changed: &'a [&'a FileUse],
    pub scope: Option<&'a Scope>,
    pub began: Instant,
}

impl Proof {
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        now.is_within(PROOF_LIFETIME, self.at)
    }
}

impl ProofClaim {
    /// The claim that a finished command supports, if any. A backup counts even if the command's
    /// success is unknown, because it is checked on disk.
    pub fn of(evidence: Evidence, succeeded: bool) -> Option<Self> {
        match evidence {
            Evidence::Backup { source, mut copy } => {
                // The command is analysed after it ran, so `cp -a a b` looks like a copy into the
                // folder `b` that it has just created.
                if copy.file_name() == source.file_name() && !copy.exists() {
                    copy.pop();
                }
                Some(Self::Backup { source, copy })
            }
            Evidence::DryRun { of } => succeeded.then_some(Self::DryRun { of }),
            Evidence::Snapshot { target, file } => {
                succeeded.then_some(Self::Snapshot { target, file })
            }
        }
    }

    pub fn kind(&self) -> ProofKind {
        match self {
            Self::DryRun { .. } => ProofKind::DryRun,
            Self::Snapshot { .. } => ProofKind::Snapshot,
            Self::Backup { .. } => ProofKind::Backup,
            Self::RollbackPlan { .. } => ProofKind::RollbackPlan,
            Self::SelfReported { kind, .. } => *kind,
        }
    }
}

impl ProofCheck<'_> {
    /// The status of one kind of proof for a risk. Every target needs a proof, so this is the
    /// status for the target with the weakest one.
    pub fn required_proof(&self, kind: ProofKind, risk: &Risk) -> RequiredProof {
        let best = |target| {
            let mut best = (ProofStatus::Missing, String::new());
            for claim in self.fresh.iter().filter(|claim| claim.kind() == kind) {
                best = self.check_claim(claim, target, risk).into_iter().fold(best, Ord::max);
                if best.0 == ProofStatus::Verified {
                    break;
                }
            }
            best
        };
        let unknown =
            || (ProofStatus::Missing, "Not everything that it affects is known.".to_owned());
        let (standing, detail) = risk.targets.iter().map(best).min().unwrap_or_else(unknown);
        RequiredProof { kind, standing, detail }
    }

    /// The claim's status for this target, with an explanation. `None` if the claim is about
    /// something else.
    fn check_claim(
        &self,
        claim: &ProofClaim,
        target: &RiskTarget,
        risk: &Risk,
    ) -> Option<(ProofStatus, String)> {
        if self.began.elapsed() > MAX_CHECKING_TIME {
            return Some((ProofStatus::Missing, "Checking the proofs takes too long.".to_owned()));
        }
        let checked = match (claim, target) {
            (ProofClaim::SelfReported { target: named, .. }, _) if covers(named, target) => {
                return Some((
                    ProofStatus::SelfReported,
                    format!("Self-reported for {named}, and not checked."),
                ));
            }
            (ProofClaim::DryRun { of }, _) if risk.dry_run_key.as_ref() == Some(of) => {
                Ok("A dry run of the same command succeeded.".to_owned())
            }
            (ProofClaim::Backup { source, copy }, RiskTarget::Path(path))
                if path.starts_with(source) =>
            {
                self.check_backup(source, copy, path, risk)
            }
            (ProofClaim::Snapshot { target: named, file }, _) if covers(named, target) => {
                self.check_survives(file, risk).and_then(|()| check_snapshot(file))
            }
            (ProofClaim::RollbackPlan { target: named, file }, _) if covers(named, target) => {
                self.check_survives(file, risk).and_then(|()| check_plan(file, named))
            }
            _ => return None,
        };
        Some(checked.map_or_else(
            |why| (ProofStatus::Missing, why),
            |detail| (ProofStatus::Verified, detail),
        ))
    }

    fn check_backup(
        &self,
        source: &Path,
        copy: &Path,
        path: &Path,
        risk: &Risk,
    ) -> Result<String, String> {
        self.check_survives(copy, risk)?;
        // A deletion appears among the uses of its own target, and does not count as another
        // change.
        let uses: Vec<_> = self.changed.iter().filter(|file| file.path.starts_with(path)).collect();
        let own_uses = usize::from(risk.class == RiskClass::BulkDelete);
        if uses.len() > own_uses && uses.iter().any(|file| file.access != FileAccess::Delete) {
            return Err("The same command changes what was backed up.".to_owned());
        }
        let compare =
            || backup::covers(source, copy, path).map(with_full_stop).map_err(with_full_stop);
        match self.scope {
            None => compare(),
            Some(scope) if !scope.is_writable_project_path(path) => {
                Err("The target is outside this run's working folder.".to_owned())
            }
            // The message names no file, because the run may have replaced a folder with a link to
            // somewhere private.
            Some(_) => {
                compare().map_err(|_| "The copy does not contain all of the target.".to_owned())
            }
        }
    }

    /// Checks that the proof's file exists, and that the action itself does not change it.
    fn check_survives(&self, file: &Path, risk: &Risk) -> Result<(), String> {
        let real = dunce::canonicalize(file).ok();
        let real =
            real.filter(|real| self.scope.is_none_or(|scope| scope.is_writable_project_path(real)));
        let real = real.ok_or_else(|| match self.scope {
            Some(_) => format!("{} is not in the working folder.", file.display()),
            None => format!("{} does not exist.", file.display()),
        })?;
        let harmed = risk.targets.iter().filter_map(|target| match target {
            RiskTarget::Path(path) => Some(path.as_path()),
            RiskTarget::Named(_) => None,
        });
        let mut changed = self.changed.iter().map(|file| file.path.as_path()).chain(harmed);
        match changed.any(|path| real.starts_with(path) || path.starts_with(&real)) {
            true => Err(format!("The same command changes {}.", file.display())),
            false => Ok(()),
        }
    }
}

impl RiskTarget {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Named(name) => name.clone(),
        }
    }
}

fn with_full_stop(words: String) -> String {
    words + "."
}

/// Checks that the file or folder is not empty. Both results are a sentence to show.
pub fn check_snapshot(file: &Path) -> Result<String, String> {
    let has_content = match file.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0),
    };
    match has_content {
        true => Ok(format!("Its state was saved in {}.", file.display())),
        false => Err(format!("{} is missing or empty.", file.display())),
    }
}

/// Checks that a rollback plan names the target and says more than that. Both results are a
/// sentence to show.
pub fn check_plan(file: &Path, target: &str) -> Result<String, String> {
    match read_regular(file, MAX_PLAN_BYTES).ok().map(|plan| drawbridge_gate::as_text(&plan)) {
        Some(plan) if plan.contains(target) && plan.trim() != target => {
            Ok(format!("A plan that names it is in {}.", file.display()))
        }
        Some(_) => Err(format!("{} contains no plan that names {target}.", file.display())),
        None => Err(format!("{} cannot be read.", file.display())),
    }
}

/// Whether a proof for `named` covers the target. A folder covers everything in it. A URL covers
/// the paths below it, with or without its scheme.
fn covers(named: &str, target: &RiskTarget) -> bool {
    let bare = |name: &str| {
        let name = name.strip_prefix("https://").or(name.strip_prefix("http://")).unwrap_or(name);
        PathBuf::from(name)
    };
    let named = bare(named);
    let name = bare(&target.name());
    let has_parent_segment = target.name().to_lowercase().replace("%2e", ".").contains("/..");
    named.file_name().is_some() && !has_parent_segment && name.starts_with(named)
}
