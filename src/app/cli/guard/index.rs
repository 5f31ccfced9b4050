//! `guard index`: builds a project's index for the code gate. The hook starts it in the background.

use std::path::PathBuf;

use clap::Args;
use drawbridge_guard::GuardFolder;

use crate::cli::say;

#[derive(Args)]
pub struct Options {
    /// The project's top folder
    #[arg(value_name = "DIR")]
    project: PathBuf,
}

pub fn run(folder: &GuardFolder, Options { project }: Options) -> anyhow::Result<()> {
    anyhow::ensure!(project.is_dir(), "{} is not a folder.", project.display());
    match folder.projects().build_index(&drawbridge_platform::resolve(&project))? {
        Some(files) => say!("Files in the index: {files}."),
        None => say!("Another process is building this index."),
    }
    Ok(())
}
