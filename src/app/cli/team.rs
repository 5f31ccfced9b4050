//! `team`: lists teams and proposes changes to them. The command has only an agent's authority, so
//! a change only raises a card.

use clap::Subcommand;
use drawbridge_api::commands::{CreateTeam, RemoveMember};
use drawbridge_api::tools::Whoami;
use drawbridge_model::Name;
use drawbridge_platform::Home;
use serde_json::json;

use super::inert::print_json;
use super::{Format, say};
use crate::control::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Propose a new team, with this computer as its admin; you approve it on the page
    Create { name: Name },
    /// List this computer's teams, and the members that you have approved
    List(Format),
    /// Propose to remove a member, or to leave if you name this computer; you approve it on the page
    Remove { name: String, peer: String },
}

pub async fn run(home: Home, command: Command) -> anyhow::Result<()> {
    let node = Client::new(home);
    match command {
        Command::Create { name } => say!("{}", node.call(CreateTeam { name }).await?.message),
        Command::Remove { name, peer } => {
            say!("{}", node.call(RemoveMember { team: name, member: peer }).await?.message)
        }
        Command::List(format) => list(&node, format).await?,
    }
    Ok(())
}

async fn list(node: &Client, format: Format) -> anyhow::Result<()> {
    let teams = node.call(Whoami {}).await?.status.teams;
    if format.json {
        print_json(&json!({ "teams": teams }));
    } else if teams.is_empty() {
        say!("This computer is in no team. `drawbridge team create NAME` starts one.");
    }
    for team in teams.iter().filter(|_| !format.json) {
        say!("{} (id {})", team.name, team.id);
        for member in &team.members {
            say!("  {member}{}", if team.admins.contains(member) { " (admin)" } else { "" });
        }
    }
    Ok(())
}
