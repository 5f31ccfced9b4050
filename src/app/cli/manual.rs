//! Shell completions and man pages, made from the arguments that this binary takes.

use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, say};

pub fn completions(shell: Shell) {
    // Write to a buffer, because the library panics if standard output is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "drawbridge", &mut script);
    say!("{}", String::from_utf8_lossy(&script).trim_end());
}

pub fn man_pages(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("Cannot write to {}. Choose another folder", folder.display()))
}
