//! What lifts a hold: evidence about the same target, no older than ten minutes.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_model::Timestamp;
use drawbridge_platform::read_regular;
use serde::{Deserialize, Serialize};

use super::policy::{Access, Class, Evidence, FileUse, Risk, Target};
use super::{ProofKind, ProofStatus, RequiredProof, Scope, backup};

pub const PROOF_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// For all the proofs of one action.
const MAX_CHECKING: Duration = Duration::from_secs(3);
const MAX_PLAN_BYTES: u64 = 1024 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub at: Timestamp,
    pub claim: ProofClaim,
}

/// Those that name a file are checked on disk each time that they are used.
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
    /// Somebody's word, with nothing to check.
    SelfReported {
        kind: ProofKind,
        target: String,
    },
}

/// The proofs at hand for one action.
pub(super) struct Proofs<'a> {
    pub fresh: Vec<ProofClaim>,
    /// What the action itself writes or removes, which may spoil a proof before it is needed.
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
    /// A backup needs no word on success, since it is checked on disk.
    pub fn of(evidence: Evidence, succeeded: bool) -> Option<Self> {
        match evidence {
            Evidence::Backup { source, mut copy } => {
                // Read after it ran, `cp -a a b` looks like a copy into the `b` that it made.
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

impl Proofs<'_> {
    /// Every target needs a proof, so the least proven one decides.
    pub fn standing(&self, kind: ProofKind, risk: &Risk) -> RequiredProof {
        let best = |target| {
            let mut best = (ProofStatus::Missing, String::new());
            for claim in self.fresh.iter().filter(|claim| claim.kind() == kind) {
                best = self.weigh(claim, target, risk).into_iter().fold(best, Ord::max);
                if best.0 == ProofStatus::Verified {
                    break;
                }
            }
            best
        };
        let unknown = || (ProofStatus::Missing, "What it affects is not known in full.".to_owned());
        let (standing, detail) = risk.targets.iter().map(best).min().unwrap_or_else(unknown);
        RequiredProof { kind, standing, detail }
    }

    pub fn finds_nothing_at(&self, targets: &[Target]) -> bool {
        let is_bare = |target: &Target| match target {
            Target::Path(path) if self.scope.is_none_or(|scope| scope.is_own(path)) => {
                path.read_dir().map_or(!path.exists(), |mut entries| entries.next().is_none())
            }
            _ => false,
        };
        !targets.is_empty() && targets.iter().all(is_bare)
    }

    /// `None` if the claim is about something else.
    fn weigh(
        &self,
        claim: &ProofClaim,
        target: &Target,
        risk: &Risk,
    ) -> Option<(ProofStatus, String)> {
        if self.began.elapsed() > MAX_CHECKING {
            return Some((ProofStatus::Missing, "Checking the proofs takes too long.".to_owned()));
        }
        let checked = match (claim, target) {
            (ProofClaim::SelfReported { target: named, .. }, _) if covers(named, target) => {
                return Some((
                    ProofStatus::SelfReported,
                    format!("Reported for {named}, unchecked."),
                ));
            }
            (ProofClaim::DryRun { of }, _) if risk.rehearsal.as_ref() == Some(of) => {
                Ok("A dry run of the same command succeeded.".to_owned())
            }
            (ProofClaim::Backup { source, copy }, Target::Path(path))
                if path.starts_with(source) =>
            {
                self.check_backup(source, copy, path, risk)
            }
            (ProofClaim::Snapshot { target: named, file }, _) if covers(named, target) => {
                self.lasting(file, risk).and_then(|()| check_snapshot(file))
            }
            (ProofClaim::RollbackPlan { target: named, file }, _) if covers(named, target) => {
                self.lasting(file, risk).and_then(|()| check_plan(file, named))
            }
            _ => return None,
        };
        Some(
            checked
                .map_or_else(|why| (ProofStatus::Missing, why), |it| (ProofStatus::Verified, it)),
        )
    }

    fn check_backup(
        &self,
        source: &Path,
        copy: &Path,
        path: &Path,
        risk: &Risk,
    ) -> Result<String, String> {
        self.lasting(copy, risk)?;
        // A deletion is itself one use of its target.
        let uses: Vec<_> = self.changed.iter().filter(|file| file.path.starts_with(path)).collect();
        let own_uses = usize::from(risk.class == Class::BulkDelete);
        if uses.len() > own_uses && uses.iter().any(|file| file.access != Access::Delete) {
            return Err("The same command changes what was backed up.".to_owned());
        }
        let compare = || backup::covers(source, copy, path).map(sentence).map_err(sentence);
        match self.scope {
            None => compare(),
            Some(scope) if !scope.is_own(path) => Err("The target is not this run's.".to_owned()),
            // It names no file, in case the run has swapped a folder for a link meanwhile.
            Some(_) => compare().map_err(|_| "The copy does not hold all of it.".to_owned()),
        }
    }

    fn lasting(&self, file: &Path, risk: &Risk) -> Result<(), String> {
        let real = dunce::canonicalize(file).ok();
        let real = real.filter(|real| self.scope.is_none_or(|scope| scope.is_own(real)));
        let real = real.ok_or_else(|| match self.scope {
            Some(_) => format!("{} is not in the working folder.", file.display()),
            None => format!("{} does not exist.", file.display()),
        })?;
        let harmed = risk.targets.iter().filter_map(|target| match target {
            Target::Path(path) => Some(path.as_path()),
            Target::Named(_) => None,
        });
        let mut changed = self.changed.iter().map(|file| file.path.as_path()).chain(harmed);
        match changed.any(|path| real.starts_with(path) || path.starts_with(&real)) {
            true => Err(format!("The same command changes {}.", file.display())),
            false => Ok(()),
        }
    }
}

impl Target {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Named(name) => name.clone(),
        }
    }
}

fn sentence(words: String) -> String {
    words + "."
}

pub fn check_snapshot(file: &Path) -> Result<String, String> {
    let has_content = match file.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => file.metadata().is_ok_and(|it| it.is_file() && it.len() > 0),
    };
    match has_content {
        true => Ok(format!("Its state was saved in {}.", file.display())),
        false => Err(format!("{} is missing or empty.", file.display())),
    }
}

pub fn check_plan(file: &Path, target: &str) -> Result<String, String> {
    match read_regular(file, MAX_PLAN_BYTES).ok().map(|plan| drawbridge_gate::as_text(&plan)) {
        Some(plan) if plan.contains(target) && plan.trim() != target => {
            Ok(format!("A plan that names it is in {}.", file.display()))
        }
        Some(_) => Err(format!("{} holds no plan that names {target}.", file.display())),
        None => Err(format!("{} cannot be read.", file.display())),
    }
}

/// A folder covers what is below it, and a URL, with or without its scheme, the paths below it.
fn covers(named: &str, target: &Target) -> bool {
    let bare = |name: &str| {
        let name = name.strip_prefix("https://").or(name.strip_prefix("http://")).unwrap_or(name);
        PathBuf::from(name)
    };
    let (named, name) = (bare(named), bare(&target.name()));
    let climbs = target.name().to_lowercase().replace("%2e", ".").contains("/..");
    named.file_name().is_some() && !climbs && name.starts_with(named)
}
