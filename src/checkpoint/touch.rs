//! What a passkey touch can do. The action is fixed before the touch and checked again after it.

use serde::Deserialize;

use super::crossing::Basis;
use super::{Card, Checkpoint, Cleared, Crossing, Join, Peer, Subject, TaskPatch, ToAgent, ToPeer};
use crate::gate::{Engines, FindingId};
use crate::guard::Held;
use crate::model::limits::LARGEST_FILE_RANGE;
use crate::model::{
    Access, Auditor, Digest, Name, Problem, PublicKey, RelayChoice, RequestId, Rule, Rules, Size,
    Timestamp, Waking,
};
use crate::passkey::{
    CeremonyId, EnrolmentChallenge, PublicKeyCredential, RegisterPublicKeyCredential,
    TouchChallenge, VerifiedTouch,
};
use crate::vault::Event;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    /// `digest` is that of the card as the page showed it.
    Approve {
        id: RequestId,
        digest: Digest,
    },
    /// Approves an outgoing card without the secrets that it marks.
    ApproveWithoutSecrets {
        id: RequestId,
        digest: Digest,
    },
    /// Approves a Join or a Pair card.
    Pair {
        id: RequestId,
        digest: Digest,
        name: Name,
        trusted: bool,
        safety_number_checked: bool,
    },
    SetRules {
        key: PublicKey,
        rules: Rules,
        /// The shared folders, which stay as they are if this is left out.
        folders: Option<Vec<String>>,
        /// Likewise.
        access: Option<Access>,
    },
    /// `None` turns waking and the second check off.
    SetWake {
        wake: Option<Waking>,
    },
    /// For woken runs.
    SetAuditor {
        auditor: Option<Auditor>,
    },
    /// For woken runs, as are the next two.
    SetEngines {
        engines: Engines,
    },
    Suppress {
        id: FindingId,
        reason: String,
    },
    Unsuppress {
        id: FindingId,
    },
    SetLargestFile {
        bytes: u64,
    },
    Unpair {
        key: PublicKey,
    },
    /// Accepts that the audit log is broken, so that its warning can mean something again.
    RestartAuditLog,
}

/// What a touch did, for the exchange to carry on from.
#[must_use]
pub enum Approved {
    ToPeer(RequestId, Cleared<ToPeer>),
    ToPeerWithoutSecrets(RequestId, Cleared<ToPeer>),
    ToAgent(RequestId, Cleared<ToAgent>),
    Join(RequestId, Name),
    Paired(PublicKey),
    Rules(PublicKey),
    Wake,
    Auditor,
    Gate,
    Action(RequestId, Cleared<Held>),
    Patch(RequestId, Cleared<TaskPatch>),
    LargestFile,
    Relay(RequestId),
    Unpaired(Peer),
    NewAuditLog,
}

impl Checkpoint {
    pub fn start_enrolment(&mut self, now: Timestamp) -> Result<EnrolmentChallenge, Problem> {
        let (passkeys, name) = (self.authority().passkeys.clone(), self.own_name().clone());
        self.ceremonies.start_enrolment(&passkeys, &name, now)
    }

    pub fn finish_enrolment(
        &mut self,
        ceremony: CeremonyId,
        credential: &RegisterPublicKeyCredential,
        now: Timestamp,
    ) -> Result<(), Problem> {
        let mut passkeys = self.authority().passkeys.clone();
        self.ceremonies.finish_enrolment(&mut passkeys, ceremony, credential, now)?;
        self.authority_mut().passkeys = passkeys;
        self.record_change(Event::new("passkey_enrolled"), "Set up a passkey".to_owned(), now);
        Ok(())
    }

    pub fn start_touch(
        &mut self,
        action: Action,
        now: Timestamp,
    ) -> Result<TouchChallenge, Problem> {
        self.check(&action)?;
        let passkeys = self.authority().passkeys.clone();
        self.ceremonies.start_touch(&passkeys, action, now)
    }

    pub fn finish_touch(
        &mut self,
        ceremony: CeremonyId,
        credential: &PublicKeyCredential,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let mut passkeys = self.authority().passkeys.clone();
        let touch = self.ceremonies.finish_touch(&mut passkeys, ceremony, credential, now)?;
        self.authority_mut().passkeys = passkeys;
        self.perform(touch, now)
    }

    fn check(&self, action: &Action) -> Result<(), Problem> {
        match *action {
            Action::Approve { id, digest } => match self.shown_card(id, digest)?.subject {
                Subject::ToPeer(_) | Subject::ToAgent(_) | Subject::FromDisk(..) => Ok(()),
                Subject::Relay(_) | Subject::Patch(_) | Subject::Action(_) => Ok(()),
                Subject::Join(_) | Subject::Pair(_) => Err(Problem::CardChanged),
            },
            Action::ApproveWithoutSecrets { id, digest } => {
                let card = self.shown_card(id, digest)?;
                card.can_remove_secrets.then_some(()).ok_or(Problem::CardChanged)
            }
            Action::Pair { id, digest, ref name, safety_number_checked, .. } => {
                let card = self.shown_card(id, digest)?;
                match card.subject {
                    Subject::Pair(_) if !safety_number_checked => {
                        Err(Problem::SafetyNumberUnchecked)
                    }
                    Subject::Pair(_) | Subject::Join(_) => self.check_name(name, card.peer),
                    _ => Err(Problem::CardChanged),
                }
            }
            Action::SetRules { rules, .. } if rules.tasks == Rule::Automatic => {
                Err(Problem::TasksCannotBeAutomatic)
            }
            Action::SetRules { key, .. } | Action::Unpair { key } => {
                self.peer(key).map(|_| ()).ok_or(Problem::NotPaired)
            }
            Action::SetLargestFile { bytes } => {
                LARGEST_FILE_RANGE.contains(&bytes).then_some(()).ok_or(Problem::BadLargestFile)
            }
            Action::Suppress { id, ref reason } => {
                self.with_suppressed(id, reason, Timestamp::default()).map(drop)
            }
            Action::SetWake { .. }
            | Action::SetAuditor { .. }
            | Action::SetEngines { .. }
            | Action::Unsuppress { .. }
            | Action::RestartAuditLog => Ok(()),
        }
    }

    fn shown_card(&self, id: RequestId, digest: Digest) -> Result<&Card, Problem> {
        self.card(id).filter(|card| card.digest == digest).ok_or(Problem::CardChanged)
    }

    fn check_name(&self, name: &Name, key: PublicKey) -> Result<(), Problem> {
        let peers = self.peers().iter().map(|peer| (peer.key, &peer.name));
        let joins = self.joins().iter().map(|join| (join.invite.key, &join.name));
        match peers
            .chain(joins)
            .find(|(other, taken)| *other != key && taken.matches(name.as_str()))
        {
            Some((_, taken)) => Err(Problem::NameTaken(taken.clone())),
            None => Ok(()),
        }
    }

    fn perform(
        &mut self,
        touch: VerifiedTouch<Action>,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let action = touch.into_action();
        self.check(&action)?;
        match action {
            Action::Approve { id, .. } => {
                let card = self.take_card(id, "approved")?;
                match (card.crossing(), card.subject) {
                    ((Some(to_peer), _), _) => Ok(Approved::ToPeer(id, self.clear(to_peer)?)),
                    ((_, Some(to_agent)), _) => Ok(Approved::ToAgent(id, self.clear(to_agent)?)),
                    (_, Subject::Relay(choice)) => {
                        self.set_relay(choice, now);
                        Ok(Approved::Relay(id))
                    }
                    (_, Subject::Patch(patch)) => {
                        Ok(Approved::Patch(id, Cleared::new(*patch, Basis::Touch)))
                    }
                    (_, Subject::Action(held)) => {
                        Ok(Approved::Action(id, Cleared::new(*held, Basis::Touch)))
                    }
                    _ => Err(Problem::CardChanged),
                }
            }
            Action::ApproveWithoutSecrets { id, .. } => {
                let card = self.take_card(id, "approved_without_secrets")?;
                let message = card.without_secrets().ok_or(Problem::CardChanged)?;
                let cleared = self.clear(ToPeer::new(card.peer, message))?;
                Ok(Approved::ToPeerWithoutSecrets(id, cleared))
            }
            Action::Pair { id, name, trusted, .. } => {
                let rules = if trusted { Rules::trusted_teammate() } else { Rules::default() };
                let Card { peer: key, subject, .. } = self.take_card(id, "approved")?;
                if let Subject::Join(invite) = subject {
                    self.authority_mut().joins.push(Join { id, invite, name: name.clone(), rules });
                    return Ok(Approved::Join(id, name));
                }
                self.add_peer(Peer::new(key, name, rules, now));
                Ok(Approved::Paired(key))
            }
            Action::SetRules { key, rules, folders, access } => {
                let mut peers = self.authority_mut().peers.iter_mut();
                let peer = peers.find(|peer| peer.key == key).ok_or(Problem::NotPaired)?;
                peer.rules = rules;
                let drops_one = |new: &Vec<_>| peer.folders.iter().any(|old| !new.contains(old));
                if folders.as_ref().is_some_and(drops_one)
                    || access.is_some_and(|new| !new.covers(peer.access))
                {
                    peer.narrowed_at = Some(now);
                }
                let access =
                    access.filter(|&access| access != std::mem::replace(&mut peer.access, access));
                let changed = folders.filter(|folders| *folders != peer.folders);
                let (name, count) = (peer.name.clone(), changed.as_ref().map(Vec::len));
                if let Some(folders) = changed {
                    peer.folders = folders;
                }
                if let Some(count) = count {
                    self.log(Event::new("shared_folders_changed").peer(&name).detail(count));
                }
                if let Some(access) = access {
                    self.log(Event::new("access_changed").peer(&name).detail(access));
                }
                let event = Event::new("rules_changed").peer(&name).detail(rules);
                self.record_change(event, format!("Changed the rules for {name}"), now);
                Ok(Approved::Rules(key))
            }
            Action::SetWake { wake } => {
                let detail = wake.as_ref().map_or("off".to_owned(), Waking::to_string);
                self.authority_mut().wake = wake;
                let what = "Changed how your agent is woken".to_owned();
                self.record_change(Event::new("waking_changed").detail(detail), what, now);
                Ok(Approved::Wake)
            }
            Action::SetAuditor { auditor } => {
                let detail = match auditor {
                    None => "off",
                    Some(Auditor::Agent {}) => "agent",
                    Some(Auditor::Endpoint(_)) => "endpoint",
                };
                self.authority_mut().auditor = auditor;
                let what = "Changed the auditor".to_owned();
                self.record_change(Event::new("auditor_changed").detail(detail), what, now);
                Ok(Approved::Auditor)
            }
            Action::SetEngines { engines } => Ok(self.set_engines(engines, now)),
            Action::Suppress { id, reason } => self.suppress(id, &reason, now),
            Action::Unsuppress { id } => Ok(self.unsuppress(id, now)),
            Action::SetLargestFile { bytes } => {
                self.authority_mut().largest_file = Some(bytes);
                let what = format!("Set the largest file to {}", Size(bytes));
                self.record_change(Event::new("largest_file_changed").detail(bytes), what, now);
                Ok(Approved::LargestFile)
            }
            Action::Unpair { key } => {
                self.remove_peer(key, now).map(Approved::Unpaired).ok_or(Problem::NotPaired)
            }
            Action::RestartAuditLog => {
                self.restarts_log = true;
                let what = "Started a new audit log".to_owned();
                self.record_change(Event::new("broken_log_set_aside"), what, now);
                Ok(Approved::NewAuditLog)
            }
        }
    }

    fn set_relay(&mut self, choice: Option<RelayChoice>, now: Timestamp) {
        let (detail, what) = match &choice {
            None => ("off", "Turned the relay off"),
            Some(choice) if choice.fallback => ("fallback", "Chose a relay to fall back on"),
            Some(_) => ("hiding", "Chose a relay to hide behind"),
        };
        self.authority_mut().relay = choice;
        self.record_change(Event::new("relay_changed").detail(detail), what.to_owned(), now);
    }

    fn take_card(&mut self, id: RequestId, event: &'static str) -> Result<Card, Problem> {
        let card = self.cards.remove(id).ok_or(Problem::CardChanged)?;
        self.log_card(event, id, card.peer, &card.subject);
        Ok(card)
    }

    /// A touch does not outrank Never.
    fn clear<T: Crossing>(&self, item: T) -> Result<Cleared<T>, Problem> {
        match self.rule_for(&item) {
            Some(Rule::Automatic | Rule::Ask) => Ok(Cleared::new(item, Basis::Touch)),
            Some(Rule::Never) | None => Err(Problem::CardChanged),
        }
    }
}
