//! Keeps each team's roster the same among its members, and carries out what follows from a change.
//!
//! An admin sends each change to all its members. Whoever learns of a removal passes the roster on as
//! well. For any other change, and on each new link, members only compare digests.

mod view;

use drawbridge_checkpoint::teams::{Team, TeamChange, TeamEffects};
use drawbridge_checkpoint::{Cleared, Subject, ToPeer};
use drawbridge_model::team::{MemberLocation, Roster, TeamId};
use drawbridge_model::wire::{AckStatus, Message};
use drawbridge_model::{Digest, Name, Problem, PublicKey, RelayChoice, RequestId};
pub use view::{TeamCardView, TeamSummary, TeamView, summaries};
pub(crate) use view::{card_view, views};

use crate::brain::mirrors;
use crate::notices::Notice;
use crate::requests::clearing;
use crate::requests::stage::Ending;
use crate::{State, Transaction, delivery, links, mail, pairing, projects, relay_change};

/// Raises a card for creating a team, and returns its id.
pub fn propose_creating(tx: &mut Transaction, name: Name) -> Result<RequestId, Problem> {
    tx.checkpoint.propose_team_change(TeamChange::Create { name }, tx.now)
}

/// Raises a card for removing a member, and returns its id. With this computer's own name, the card
/// is for leaving the team.
pub fn propose_removing(
    tx: &mut Transaction,
    team: &str,
    member: &str,
) -> Result<RequestId, Problem> {
    let team = tx.checkpoint.team_named(team)?;
    let key =
        team.roster.members().into_keys().find(|&key| tx.checkpoint.name_of(key).matches(member));
    let cause = "That team has no member of that name. `drawbridge team list` shows them.";
    let key = key.ok_or_else(|| Problem::BadTeam(cause.to_owned()))?;
    tx.checkpoint.propose_team_change(TeamChange::Remove { team: team.id(), key }, tx.now)
}

pub fn id_of(state: &State, name: &str) -> Result<TeamId, Problem> {
    state.checkpoint.team_named(name).map(Team::id)
}

pub fn introduce_again(tx: &mut Transaction, team: TeamId) -> Result<(), Problem> {
    tx.checkpoint.introduce_again(team, tx.now)
}

/// Revokes a team's grant for every member. Revoking only restricts access, so it needs no touch.
pub fn revoke_grant(tx: &mut Transaction, team: TeamId) -> Result<String, Problem> {
    for peer in tx.checkpoint.revoke_team_grant(team, tx.now)? {
        clearing::enforce_rules(tx, peer);
    }
    Ok("Revoked for every member. What only that grant had cleared is a card again.".to_owned())
}

/// Denies an introduction or a change to a team, and returns what to tell the person. `None` if
/// `id` is not such a card.
pub(crate) fn deny(tx: &mut Transaction, id: RequestId) -> Option<String> {
    let message = match tx.checkpoint.card(id)?.subject {
        Subject::Introduction(_) => {
            "Denied. Nobody was paired. The Computers page can ask you again."
        }
        Subject::TeamChange(_) => "Denied. No team was changed.",
        _ => return None,
    };
    tx.checkpoint.pass_over_introduction(id);
    tx.checkpoint.withdraw(id);
    Some(message.to_owned())
}

/// Applies a change of a team to pairings, rules and the outbox, and tells the other members.
/// `source` is the peer that sent the change, if it is not the person's own.
pub(crate) fn carry_out(tx: &mut Transaction, effects: TeamEffects, source: Option<PublicKey>) {
    let TeamEffects { team, is_urgent, paired, unpaired, mut affected, farewells, .. } = effects;
    for peer in &unpaired {
        pairing::after_unpairing(tx, peer, Ending::UnpairedHere);
    }
    for key in paired {
        pairing::after_pairing(tx, key);
        mail::begin_without_link(tx, key);
    }
    affected.sort();
    affected.dedup();
    for &key in &affected {
        if tx.checkpoint.peer(key).is_some() {
            clearing::enforce_rules(tx, key);
            mirrors::offer_copy(tx, key);
            projects::announce(tx, key);
        }
    }
    for farewell in farewells.into_iter().filter(|farewell| Some(farewell.item().peer()) != source)
    {
        queue_roster(tx, farewell);
    }
    let Some(team) = team.and_then(|id| tx.checkpoint.team(id)) else { return };
    let id = team.id();
    for key in team.approved.clone().into_iter().filter(|&key| Some(key) != source) {
        if is_urgent { send_roster(tx, id, key, false) } else { send_digest(tx, id, key) }
    }
    if let Some(address) = tx.checkpoint.take_relay_to_offer(id)
        && tx.checkpoint.relay().is_none()
        && tx.relay_changes.iter().next().is_none()
    {
        relay_change::propose(tx, Some(RelayChoice { address, fallback: true })).ok();
    }
}

/// The rosters to show to this computer's relay: those of the teams whose admin has chosen that
/// relay.
pub(crate) fn rosters_for_own_relay(state: &State) -> Vec<Roster> {
    let Some(own) = state.checkpoint.relay() else { return Vec::new() };
    let teams = state
        .checkpoint
        .teams()
        .iter()
        .filter(|team| team.is_joined && team.roster.relay() == Some(&own.address));
    teams.map(|team| team.roster.clone()).collect()
}

/// Whether the peer is an approved member of any team here, so that [`handle_link`] has work to do.
pub(crate) fn is_teammate(state: &State, peer: PublicKey) -> bool {
    state.checkpoint.teams().iter().any(|team| team.approved.contains(&peer))
}

/// Confirms the introduction of a teammate that has just linked, and sends it the digest of each
/// shared roster.
pub(crate) fn handle_link(tx: &mut Transaction, peer: PublicKey) {
    tx.checkpoint.confirm_introduction(peer);
    let shared = tx.checkpoint.teams().iter().filter(|team| team.approved.contains(&peer));
    for id in shared.map(Team::id).collect::<Vec<_>>() {
        send_digest(tx, id, peer);
    }
}

/// The computers that are in a roster here, and whose addresses are therefore worth keeping.
pub(crate) fn listed_computers(state: &State) -> Vec<PublicKey> {
    state.checkpoint.teams().iter().flat_map(|team| team.roster.members().into_keys()).collect()
}

pub(crate) fn receive_roster(
    tx: &mut Transaction,
    peer: PublicKey,
    roster: &Roster,
    locations: Vec<MemberLocation>,
    wants_reply: bool,
) -> AckStatus {
    let mut effects = tx.checkpoint.merge_roster(peer, roster, tx.now);
    let members =
        tx.checkpoint.team(roster.id).map(|team| team.roster.members()).unwrap_or_default();
    for location in locations
        .into_iter()
        .filter(|location| members.contains_key(&peer) && members.contains_key(&location.key))
    {
        // A computer that has linked says for itself where it is.
        let has_linked =
            tx.checkpoint.peer(location.key).is_some_and(|known| !known.team_ties.is_unconfirmed);
        if !has_linked && location.key != tx.own_key {
            links::note_location(tx, location);
        }
    }
    for text in std::mem::take(&mut effects.news) {
        tx.notices.push(Notice::warning(peer, text, tx.now));
    }
    carry_out(tx, effects, Some(peer));
    if wants_reply
        && tx.checkpoint.team(roster.id).is_some_and(|team| team.roster.digest() != roster.digest())
    {
        send_roster(tx, roster.id, peer, false);
    }
    AckStatus::STORED
}

/// Sends the roster if the peer's digest differs from it. A digest does not say which side is
/// behind, so that message also asks for the peer's roster.
pub(crate) fn receive_digest(
    tx: &mut Transaction,
    peer: PublicKey,
    id: TeamId,
    digest: Option<Digest>,
) -> AckStatus {
    match tx.checkpoint.team(id) {
        Some(team) if Some(team.roster.digest()) != digest => send_roster(tx, id, peer, true),
        None if digest.is_some() => queue_digest(tx, id, peer, None),
        Some(_) | None => {}
    }
    AckStatus::STORED
}

fn send_roster(tx: &mut Transaction, id: TeamId, peer: PublicKey, wants_reply: bool) {
    let members =
        tx.checkpoint.team(id).into_iter().flat_map(|team| team.roster.members().into_keys());
    let locations =
        members.filter(|&key| key != peer).filter_map(|key| links::location_of(tx, key));
    if let Some(roster) = tx.checkpoint.roster_for(id, peer, locations.collect(), wants_reply) {
        queue_roster(tx, roster);
    }
}

fn queue_roster(tx: &mut Transaction, cleared: Cleared<ToPeer>) {
    let peer = cleared.item().peer();
    let Message::Roster { roster, .. } = cleared.item().message() else { return };
    if tx.checkpoint.peer(peer).is_some() {
        tx.outbox.remove_where(|item| item.peer() == peer && matches!(item.message(), Message::Roster { roster: older, .. } if older.id == roster.id));
        tx.outbox.push_urgent(cleared, tx.now);
    } else {
        tx.farewells.push(cleared);
    }
}

fn send_digest(tx: &mut Transaction, id: TeamId, peer: PublicKey) {
    let digest = tx.checkpoint.team(id).map(|team| team.roster.digest());
    queue_digest(tx, id, peer, digest);
}

/// Queues a digest in place of any earlier one for that team. `None` says that the team is unknown
/// here. Only one such message waits for each peer, so that a peer cannot fill the outbox.
fn queue_digest(tx: &mut Transaction, team: TeamId, peer: PublicKey, digest: Option<Digest>) {
    tx.outbox.remove_where(|item| {
        item.peer() == peer
            && matches!(*item.message(), Message::RosterDigest { team: older, digest: known, .. } if older == team || (known, digest) == (None, None))
    });
    delivery::send_notice(
        tx,
        peer,
        Message::RosterDigest { id: RequestId::random(), team, digest },
    );
}
