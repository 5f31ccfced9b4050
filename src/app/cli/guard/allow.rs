//! `guard allow`: adds an exception to a rule, for the person's own agent in one project.

use anyhow::{Context, ensure};
use clap::Args;
use drawbridge_guard::{Exception, GuardFolder, Judgement, SavedException};
use serde_json::json;

use crate::cli::{Format, printable, say};

#[derive(Args)]
pub struct Options {
    /// The rule, as a hold or `guard explain` names it, such as db.write
    #[arg(required_unless_present = "list")]
    rule: Option<String>,
    /// Only when this program triggers the rule
    #[arg(long, value_name = "NAME")]
    program: Option<String>,
    /// Take the exception away
    #[arg(long)]
    undo: bool,
    /// Show the exceptions of all projects
    #[arg(long, conflicts_with_all = ["rule", "program", "undo"])]
    list: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(folder: &GuardFolder, options: Options) -> anyhow::Result<()> {
    let Options { rule, program, undo, format, .. } = options;
    let mut message = None;
    if let Some(rule) = rule {
        let project = folder.judge()?.project_of(&std::env::current_dir()?);
        let project = project.context("An exception is for one project. Run this in its folder")?;
        let exception = Exception {
            project: project.to_str().context("The project's path is not valid UTF-8")?.to_owned(),
            rule: rule.trim().trim_matches(['[', ']']).to_owned(),
            // The guard knows a program by its name alone.
            program: program.map(|program| {
                let name = program.trim().rsplit(['/', '\\']).next().unwrap_or_default();
                name.to_lowercase().trim_end_matches(".exe").to_owned()
            }),
        };
        ensure!(exception.program.as_deref() != Some(""), "--program needs a program's name.");
        let what = describe(&exception);
        let was_there = folder.set_exception(exception, !undo)?;
        ensure!(was_there || !undo, "There is no exception for {what}. See --list.");
        message = Some(match undo {
            true => format!("The guard applies {what} again."),
            false => {
                format!("Your own agent is no longer held for {what}. To reverse this, add --undo.")
            }
        });
    }
    let exceptions = folder.exceptions().map_err(anyhow::Error::msg)?;
    match message {
        _ if format.json => say!("{}", json!({ "exceptions": exceptions })),
        Some(message) => say!("{message}"),
        None if exceptions.is_empty() => say!("There are no exceptions."),
        None => {
            for SavedException { exception, at } in &exceptions {
                say!("{at}  {}", describe(exception));
            }
        }
    }
    Ok(())
}

/// Tells the person how to stop being asked about such an action, if they can.
pub fn how_to_allow(judgement: &Judgement) -> Option<String> {
    let commands = judgement.offered_exceptions().into_iter().map(|exception| {
        let program = shell_escape::unix::escape(exception.program.unwrap_or_default().into());
        format!("`drawbridge guard allow {} --program {program}`", exception.rule)
    });
    let commands = Vec::from_iter(commands).join(" and ");
    (!commands.is_empty())
        .then(|| format!("To always allow this in this project, the person can run {commands}."))
}

fn describe(Exception { project, rule, program }: &Exception) -> String {
    let program = program.iter().map(|program| format!(" by {program}")).collect::<String>();
    printable(&format!("{rule}{program} in {project}")).to_string()
}
