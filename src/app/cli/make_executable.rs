//! `make-executable`: gives received files back the permission to run that they had on the sender.

use std::path::PathBuf;

use clap::Args;
use drawbridge_api::Call;
use drawbridge_api::tools::GetFile;
use drawbridge_files::restore_executables;
use drawbridge_platform::Home;
use serde::Deserialize;
use serde_json::json;

use super::{printable, say};
use crate::control::Client;

#[derive(Args)]
pub struct Options {
    /// The id of the file request or the offer
    id: String,
}

#[derive(Deserialize)]
struct Received {
    path: Option<PathBuf>,
    executables: Option<usize>,
    executables_file: Option<PathBuf>,
}

pub async fn run(home: Home, Options { id }: Options) -> anyhow::Result<()> {
    let arguments = json!({ "id": id, "wait_seconds": 0 });
    let result = Client::new(home).call_tool(GetFile::NAME, &arguments).await?;
    let Received { path, executables, executables_file } = serde_json::from_value(result)?;
    let Some(path) = path else {
        anyhow::bail!("No files have arrived for that request. `drawbridge wait` shows its state");
    };
    let count = match executables {
        Some(_) => restore_executables(&path, executables_file.as_deref())?,
        None => 0,
    };
    say!("Files made executable in {}: {count}.", printable(&path.to_string_lossy()));
    Ok(())
}
