//! The one record of the passkeys, peers, rules and settings. Only a touch makes it more permissive.

use std::collections::BTreeMap;

use drawbridge_model::limits::DEFAULT_LARGEST_FILE;
use drawbridge_model::{
    Access, Auditor, Invite, Name, Project, ProjectId, PublicKey, RelayChoice, RequestId, Rules,
    Timestamp, WakeSettings, gate,
};
use drawbridge_screen::transfer::HarmlessFindings;
use drawbridge_store::{AUTHORITY, AuditEvent, ONLY, Row, Table, Vault, VaultError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Grant, Pause, ProjectShare, migration};
use crate::other_computers::Roles;
use crate::passkey::Passkeys;
use crate::safety_number::PendingSetup;
use crate::teams::{Team, TeamTies};

/// The stored record. It and the types inside it refuse unknown fields, because one may be a
/// restriction that a newer version added.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Authority {
    pub name: Name,
    pub passkeys: Passkeys,
    pub peers: Vec<Peer>,
    pub joins: Vec<Join>,
    pub last_change: Option<LastChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<Project>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Team>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub harmless: BTreeMap<ProjectId, HarmlessFindings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_file: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relay: Option<RelayChoice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake: Option<WakeSettings>,
    /// The wake settings as they were when waking was turned off. They grant nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake_turned_off: Option<WakeSettings>,
    /// A peer's cleared request may start a turn of the person's own agent, which is not confined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requests_start_turns: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auditor: Option<Auditor>,
    #[serde(default, skip_serializing_if = "gate::GateSettings::is_default")]
    pub gate: gate::GateSettings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<Pause>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    pub key: PublicKey,
    pub name: Name,
    pub(crate) rules: Rules,
    pub paired_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) renamed_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Access::is_default")]
    pub access: Access,
    /// When the access of this peer's runs was last narrowed. Earlier conversations may contain
    /// something that the peer may no longer see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "TeamTies::is_none")]
    pub team_ties: TeamTies,
    #[serde(default, skip_serializing_if = "Roles::is_empty")]
    pub(crate) roles: Roles,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pending: Option<PendingSetup>,
}

/// The person's permission to dial an inviter, and to pair with it once its person agrees.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub id: RequestId,
    pub invite: Invite,
    pub name: Name,
    pub rules: Rules,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) shares: Vec<ProjectShare>,
    /// The person has said that the safety numbers match.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_verified: bool,
}

/// The page remembers the latest that it has seen, and so notices a data folder that was rolled back whole.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LastChange {
    pub at: Timestamp,
    pub what: String,
}

impl Authority {
    /// Loads the record, as a table of one row. The table is empty for a new vault. A migrated
    /// record is stored with the next commit.
    pub fn load(vault: &Vault) -> Result<Table<Self>, VaultError> {
        let Some(mut record) = vault.get::<serde_json::Value>(AUTHORITY, ONLY)? else {
            return Ok(Table::of_stored_rows(Vec::new()));
        };
        let unreadable = |_| VaultError::NewerFormat;
        let is_migrated = migration::folders_to_projects(&mut record).map_err(unreadable)?;
        let authority: Self = serde_json::from_value(record).map_err(unreadable)?;
        let mut table = Table::of_stored_rows(vec![authority.clone()]);
        if is_migrated {
            table.insert(authority);
        }
        Ok(table)
    }

    pub fn new(name: Name) -> Self {
        Self {
            name,
            passkeys: Passkeys::none(),
            peers: Vec::new(),
            joins: Vec::new(),
            last_change: None,
            projects: Vec::new(),
            teams: Vec::new(),
            harmless: BTreeMap::new(),
            largest_file: None,
            relay: None,
            wake: None,
            wake_turned_off: None,
            requests_start_turns: false,
            auditor: None,
            gate: gate::GateSettings::default(),
            paused: None,
        }
    }
}

impl Peer {
    pub(super) fn new(key: PublicKey, name: Name, rules: Rules, paired_at: Timestamp) -> Self {
        let access = Access::default();
        Self {
            key,
            name,
            rules,
            paired_at,
            renamed_at: None,
            access,
            narrowed_at: None,
            grants: Vec::new(),
            team_ties: TeamTies::default(),
            roles: Roles::default(),
            pending: None,
        }
    }
}

impl Row for Authority {
    type Key = &'static str;
    const TABLE: &str = AUTHORITY;

    fn key(&self) -> &'static str {
        ONLY
    }
}

impl Checkpoint {
    pub fn own_name(&self) -> &Name {
        &self.authority().name
    }

    pub fn has_passkey(&self) -> bool {
        !self.authority().passkeys.is_empty()
    }

    pub fn last_change(&self) -> Option<&LastChange> {
        self.authority().last_change.as_ref()
    }

    pub fn largest_file(&self) -> u64 {
        self.authority().largest_file.unwrap_or(DEFAULT_LARGEST_FILE)
    }

    pub fn relay(&self) -> Option<&RelayChoice> {
        self.authority().relay.as_ref()
    }

    pub fn waking(&self) -> Option<&WakeSettings> {
        self.authority().wake.as_ref()
    }

    pub fn waking_turned_off(&self) -> Option<&WakeSettings> {
        self.authority().wake_turned_off.as_ref()
    }

    pub fn requests_start_turns(&self) -> bool {
        self.authority().requests_start_turns
    }

    pub fn auditor(&self) -> Option<&Auditor> {
        self.authority().auditor.as_ref()
    }

    pub fn gate(&self) -> &gate::GateSettings {
        &self.authority().gate
    }

    pub fn peers(&self) -> &[Peer] {
        &self.authority().peers
    }

    pub fn peer(&self, key: PublicKey) -> Option<&Peer> {
        self.peers().iter().find(|peer| peer.key == key)
    }

    pub fn joins(&self) -> &[Join] {
        &self.authority().joins
    }

    pub fn join_with(&self, key: PublicKey) -> Option<&Join> {
        self.joins().iter().find(|join| join.invite.key == key)
    }

    /// The computer's name as the person confirmed it, or else a placeholder. It is never a name
    /// that only the peer chose.
    pub fn name_of(&self, key: PublicKey) -> Name {
        let confirmed = self.peer(key).map(|peer| &peer.name);
        let confirmed = confirmed.or_else(|| self.join_with(key).map(|join| &join.name));
        let confirmed = confirmed.or((key == self.own_key).then(|| self.own_name()));
        confirmed.cloned().unwrap_or_else(|| Name::unconfirmed(&key))
    }

    /// Unpairs a peer. This only restricts access, so it needs no touch when it is the peer that
    /// has unpaired.
    pub fn remove_peer(&mut self, key: PublicKey, now: Timestamp) -> Option<Peer> {
        let peer = self.peer(key)?.clone();
        self.forget_peer(key);
        let event = AuditEvent::new("unpaired").peer(&peer.name);
        self.record_change(event, format!("Unpaired {}", peer.name), now);
        Some(peer)
    }

    pub(super) fn add_peer(&mut self, peer: Peer) {
        let event = AuditEvent::new("paired").peer(&peer.name).detail(peer.rules);
        self.record_change(event, format!("Paired with {}", peer.name), peer.paired_at);
        self.forget_peer(peer.key);
        let authority = self.authority_mut();
        authority.joins.retain(|join| join.invite.key != peer.key);
        authority.peers.push(peer);
    }

    /// Removes the peer, also from every team and project, so that it starts with no projects if it
    /// is paired again.
    pub(super) fn forget_peer(&mut self, key: PublicKey) {
        let authority = self.authority_mut();
        authority.peers.retain(|peer| peer.key != key);
        authority.teams.iter_mut().for_each(|team| team.forget(key));
        for project in &mut authority.projects {
            project.peers.remove(&key);
            project.through_teams.remove(&key);
        }
    }

    pub(super) fn peer_mut(&mut self, key: PublicKey) -> Option<&mut Peer> {
        self.authority_mut().peers.iter_mut().find(|peer| peer.key == key)
    }

    pub(super) fn record_rules(&mut self, key: PublicKey, now: Timestamp) {
        let Some(Peer { name, rules, .. }) = self.peer(key) else { return };
        let event = AuditEvent::new("rules_changed").peer(name).detail(rules);
        self.record_change(event, format!("Changed the rules for {name}"), now);
    }

    /// Logs the event, and stores `what` as the latest change for the page to show.
    pub(super) fn record_change(&mut self, event: AuditEvent, what: String, at: Timestamp) {
        self.authority_mut().last_change = Some(LastChange { at, what });
        self.log(event);
    }

    pub(super) fn authority(&self) -> &Authority {
        self.authority.get(ONLY).expect("`load` inserts the record")
    }

    pub(super) fn authority_mut(&mut self) -> &mut Authority {
        self.authority.get_mut(ONLY).expect("`load` inserts the record")
    }
}
