//! Tells the page which agent clients this version knows, so that the page needs no list of its own.

use drawbridge_clients::wake::CommandControl;
use serde::Serialize;

#[derive(Serialize)]
pub struct KnownClient {
    id: &'static str,
    name: &'static str,
    /// How the client's commands are controlled in a run. `None` if the client cannot be woken.
    commands: Option<CommandControl>,
    /// What `guard init` calls it. `None` if the guard's hooks cannot be installed for it.
    guard_name: Option<String>,
}

pub fn known_clients() -> Vec<KnownClient> {
    let clients = drawbridge_clients::ALL.iter().map(|client| KnownClient {
        id: client.id,
        name: client.name,
        commands: client.waking.map(|waking| waking.command_control()),
        guard_name: client.hook_installer.map(|_| client.option_name()),
    });
    clients.collect()
}
