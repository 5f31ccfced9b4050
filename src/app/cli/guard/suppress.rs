//! `guard suppress`: marks a finding of the code gate as a false positive.

use anyhow::{anyhow, ensure};
use clap::Args;
use drawbridge_gate::{BUDGET, CodeFinding, EngineName, FindingId, Suppression};
use drawbridge_guard::GuardFolder;
use drawbridge_model::Timestamp;
use drawbridge_model::gate::ProjectRule;
use drawbridge_platform::Home;
use strum::VariantNames;

use crate::cli::{printable, say};
use crate::scan::{self, ScanOptions};

#[derive(Args)]
pub struct Options {
    /// The finding's id
    #[arg(required_unless_present = "list")]
    id: Option<String>,
    /// Why the finding is a false positive
    #[arg(long, required_unless_present_any = ["list", "undo"], allow_hyphen_values = true)]
    reason: Option<String>,
    /// Stop suppressing the finding
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
    /// Show what is suppressed
    #[arg(long, conflicts_with_all = ["id", "reason", "undo"])]
    list: bool,
}

pub fn run(home: &Home, Options { id, reason, .. }: Options) -> anyhow::Result<()> {
    let folder = GuardFolder::of(home);
    let mut saved = folder.suppressed().map_err(anyhow::Error::msg)?;
    let Some(id) = id else {
        for Suppression { id, reason, at, .. } in &saved.suppressed {
            say!("{id}  {at}  {}", printable(reason));
        }
        if saved.suppressed.is_empty() {
            say!("No finding is suppressed.");
        }
        return Ok(());
    };
    let id: FindingId = (id.trim_matches(|c: char| !c.is_alphanumeric()).parse())
        .map_err(|_| anyhow!("A finding's id is 12 hex digits. Copy it from the finding."))?;
    match reason {
        Some(reason) => {
            let earlier = saved.suppressed.iter().find(|suppression| suppression.id == id);
            let rule =
                earlier.and_then(|earlier| earlier.rule.clone()).or_else(|| rule_of(home, id));
            let suppression = Suppression { id, reason, at: Timestamp::now(), rule: rule.clone() };
            saved.suppressed =
                suppression.added_to(&saved.suppressed).map_err(anyhow::Error::msg)?;
            folder.save_suppressed(&saved)?;
            say!(
                "{id} is suppressed for your own agents and for `scan`. To reverse this, use \
                 --undo."
            );
            let offered = ProjectRule::offered(&saved.suppressed, &saved.lowered);
            if let Some(rule) = rule.filter(|rule| offered.contains(rule)) {
                say!("{}", super::lower::offer(&rule));
            }
        }
        None => {
            ensure!(
                saved.suppressed.iter().any(|suppression| suppression.id == id),
                "{id} is not suppressed. See --list."
            );
            saved.suppressed.retain(|suppression| suppression.id != id);
            folder.save_suppressed(&saved)?;
            say!("{id} is no longer suppressed.");
        }
    }
    Ok(())
}

/// Finds the rule and project of a finding, which its id does not reveal. They come from the
/// ledger, or else from a scan of the current project.
fn rule_of(home: &Home, id: FindingId) -> Option<ProjectRule> {
    let folder = GuardFolder::of(home);
    let scanned = || {
        let project = folder.judge().ok()?.project_of(&std::env::current_dir().ok()?)?;
        let engines = EngineName::VARIANTS.iter().flat_map(|name| name.parse::<EngineName>());
        let only =
            engines.filter(|engine| engine.is_built_in() && engine.can_be_lowered()).collect();
        let options = ScanOptions { only, reads_ignored: false, budget: BUDGET };
        let report = scan::run(&[project], &options, home).ok()?;
        report.review.findings.into_iter().find(|finding| finding.id == id)
    };
    let CodeFinding { project, rule_id, .. } = folder.recorded_finding(id).or_else(scanned)?;
    Some(ProjectRule { project: project?, rule: rule_id.into_owned() })
}
