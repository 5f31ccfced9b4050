//! `guard lower`: makes a rule of the code gate milder, for the person's own agents in one project.

use std::path::Path;

use anyhow::ensure;
use clap::Args;
use drawbridge_guard::GuardFolder;
use drawbridge_model::gate::ProjectRule;

use crate::cli::{printable, say};

#[derive(Args)]
pub struct Options {
    /// The rule, as a finding names it, such as code.sql
    #[arg(required_unless_present = "list")]
    rule: Option<String>,
    /// Restore the rule
    #[arg(long)]
    undo: bool,
    /// Show the lowered rules of all projects, and those that you keep suppressing
    #[arg(long, conflicts_with_all = ["rule", "undo"])]
    list: bool,
}

pub fn run(folder: &GuardFolder, Options { rule, undo, .. }: Options) -> anyhow::Result<()> {
    let mut saved = folder.suppressed().map_err(anyhow::Error::msg)?;
    let Some(rule) = rule else {
        saved.lowered.iter().for_each(|rule| say!("{}", describe(rule)));
        if saved.lowered.is_empty() {
            say!("No rule is lowered.");
        }
        let offered = ProjectRule::offered(&saved.suppressed, &saved.lowered);
        offered.iter().for_each(|rule| say!("{}", offer(rule)));
        return Ok(());
    };
    let cwd = drawbridge_platform::resolve(Path::new("."));
    let project = drawbridge_gate::project_of(&cwd.join("file"), &cwd).display().to_string();
    let rule = ProjectRule { project, rule: rule.trim().to_owned() };
    let what = describe(&rule);
    if undo {
        ensure!(saved.lowered.contains(&rule), "{what} is not lowered. See --list.");
        saved.lowered.retain(|other| *other != rule);
    } else {
        saved.lowered =
            rule.added_to(&saved.lowered, &saved.suppressed).map_err(anyhow::Error::msg)?;
    }
    folder.save_suppressed(&saved)?;
    match undo {
        true => say!("{what} is restored."),
        false => say!(
            "{what} is lowered for your own agents and for `scan`. To reverse this, use --undo."
        ),
    }
    Ok(())
}

/// The message that suggests lowering a rule that the person keeps suppressing.
pub(super) fn offer(rule: &ProjectRule) -> String {
    let name = shell_escape::unix::escape(rule.rule.as_str().into());
    format!(
        "You keep suppressing {}. To make it warn instead of block there, and stay quiet instead of \
         warn, run `drawbridge guard lower {}` in that folder.",
        describe(rule),
        printable(&name)
    )
}

fn describe(ProjectRule { project, rule }: &ProjectRule) -> String {
    printable(&format!("{rule} in {project}")).to_string()
}
