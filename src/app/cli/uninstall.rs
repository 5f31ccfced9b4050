//! `uninstall`: removes everything that Drawbridge has put outside its data folder.

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use drawbridge_platform::Home;

use super::{guard, passphrase, register, say, service, vault};

#[derive(Args)]
pub struct Options {
    /// Also delete the keys, History, the brain and received files; asks for the passphrase
    #[arg(long)]
    delete_data: bool,
    #[command(flatten)]
    passphrase: passphrase::PassphraseSource,
}

/// If one file cannot be changed, the others are still cleaned up.
pub fn run(home: &Home, options: Options) -> anyhow::Result<ExitCode> {
    if options.delete_data {
        // Without this check, a mistyped --home could delete unrelated folders that have the same
        // names as Drawbridge's.
        vault::ensure_set_up(home)?;
        super::process::protect_memory()?;
        options.passphrase.open_vault(home)?;
    }
    let service = service::remove(home).map(|done| done.map(str::to_owned)).transpose();
    let registrations = register::remove_from_clients(&register::mcp_server(home)?);
    let mut code = ExitCode::SUCCESS;
    for step in service.into_iter().chain(registrations).chain(guard::remove_everywhere(home)) {
        say!(
            "{}",
            step.unwrap_or_else(|error| {
                code = ExitCode::FAILURE;
                format!("{error:#}")
            })
        );
    }
    let shown = home.path().display();
    if options.delete_data {
        drop(vault::lock_stopped_home(home)?);
        home.delete().with_context(|| format!("Not all of {shown} could be deleted"))?;
        say!("Deleted your data from {shown}. Ask your teammates to unpair this computer.");
    } else if home.path().exists() {
        say!("Your data stays in {shown}. To delete it too, add --delete-data.");
    }
    say!(
        "Restart your agents. Then you can delete the program: {}",
        crate::update::lasting_path()?.display()
    );
    Ok(code)
}
