//! `guard suppress`: marks a finding of the code gate as a false positive.

use anyhow::{anyhow, ensure};
use clap::Args;
use drawbridge_gate::{FindingId, Suppression};
use drawbridge_guard::GuardFolder;
use drawbridge_model::Timestamp;

use crate::cli::{printable, say};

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

pub fn run(folder: &GuardFolder, Options { id, reason, .. }: Options) -> anyhow::Result<()> {
    let mut suppressed = folder.suppressed().map_err(anyhow::Error::msg)?;
    let Some(id) = id else {
        for Suppression { id, reason, at } in &suppressed {
            say!("{id}  {at}  {}", printable(reason));
        }
        if suppressed.is_empty() {
            say!("No finding is suppressed.");
        }
        return Ok(());
    };
    let id: FindingId = (id.trim_matches(|c: char| !c.is_alphanumeric()).parse())
        .map_err(|_| anyhow!("A finding's id is 12 hex digits. Copy it from the finding."))?;
    match reason {
        Some(reason) => {
            let added = Suppression::added_to(&suppressed, id, &reason, Timestamp::now());
            folder.save_suppressed(added.map_err(anyhow::Error::msg)?)?;
            say!(
                "{id} is suppressed for your own agents and for `scan`. To reverse this, use \
                 --undo."
            );
        }
        None => {
            ensure!(
                suppressed.iter().any(|suppression| suppression.id == id),
                "{id} is not suppressed. See --list."
            );
            suppressed.retain(|suppression| suppression.id != id);
            folder.save_suppressed(suppressed)?;
            say!("{id} is no longer suppressed.");
        }
    }
    Ok(())
}
