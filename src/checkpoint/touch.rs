//! Approving an action with a passkey touch. The action is fixed before the touch, checked again
//! after the touch, and only then carried out.

use std::collections::HashSet;
use std::time::Duration;

use drawbridge_model::limits::{LARGEST_FILE_RANGE, MAX_APPROVED_AT_ONCE, MAX_NOTE_BYTES};
use drawbridge_model::wire::{Message, Progress};
use drawbridge_model::{
    Auditor, Digest, Name, Problem, PublicKey, RelayChoice, RequestId, Rule, Rules, Size, Text,
    Timestamp, WakeSettings, is_revision_name,
};
use drawbridge_store::AuditEvent;

use super::{
    Action, Approved, Asker, Card, CardChoices, Checkpoint, Cleared, ShownItem, Subject, TaskPatch,
    ToPeer,
};
use crate::clearance::Basis;
use crate::item::CheckedItem;
use crate::passkey::{
    CeremonyId, EnrolmentAuthority, PasskeyResponse, PublicKeyCredential, TouchChallenge,
    VerifiedTouch,
};

impl Checkpoint {
    pub fn start_touch(
        &mut self,
        action: Action,
        now: Timestamp,
    ) -> Result<TouchChallenge, Problem> {
        self.check(&action)?;
        let mut passkeys = self.authority().passkeys.clone();
        // A different passkey must confirm the removal, which shows that the person is not locking
        // themselves out.
        if let Action::RemovePasskey { id } = action {
            passkeys.remove(id);
        }
        self.ceremonies.start_touch(&passkeys, action, now)
    }

    pub fn finish_touch(
        &mut self,
        ceremony: CeremonyId,
        response: PasskeyResponse<PublicKeyCredential>,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let mut passkeys = self.authority().passkeys.clone();
        let touch = self.ceremonies.finish_touch(&mut passkeys, ceremony, response, now)?;
        self.authority_mut().passkeys = passkeys;
        self.perform(touch, now)
    }

    /// Whether the action can be carried out now. This runs both before and after the touch.
    pub(super) fn check(&self, action: &Action) -> Result<(), Problem> {
        match *action {
            Action::Approve { id, digest } => match self.shown_card(id, digest)?.subject {
                Subject::ToPeer(_) | Subject::ToAgent(_) | Subject::FromDisk(..) => Ok(()),
                Subject::Relay(_) | Subject::Patch(_) | Subject::Action(_) => Ok(()),
                Subject::Decision(_) => Ok(()),
                Subject::Introduction(ref introduction) => self.check_introduction(introduction),
                Subject::TeamChange(ref change) => self.check_team_change(change),
                Subject::Join(_) | Subject::Pair(_) => Err(Problem::CardChanged),
            },
            Action::ApproveWithChoices { id, digest, ref choices } => {
                self.check_choices(self.shown_card(id, digest)?, choices)
            }
            Action::SendTyped { peer, ref message } => {
                let item = ToPeer::new(peer, (**message).clone());
                let cause = if self.refuses(&item) {
                    "Your Sending rule for that computer is Never."
                } else if item.is_flagged() {
                    "The text seems to contain a secret. Leave that out."
                } else {
                    return Ok(());
                };
                Err(Problem::BadTypedReply(cause.to_owned()))
            }
            Action::MarkHarmless { id, digest, ref findings } => {
                self.check_harmless(self.shown_card(id, digest)?, findings)
            }
            Action::SaveProject { ref project } => self.check_project(project),
            Action::ChangeTeam { ref change } => self.check_team_change(change),
            Action::RemoveProject { id } => self.project(id).map(drop).ok_or(Problem::ProjectGone),
            Action::ApproveMany { ref cards } => self.check_batch(cards),
            Action::Grant { id, digest, seconds, count, ref waiting } => {
                let cards = self.cards_for_grant(ShownItem { id, digest }, waiting)?;
                self.check_grant(&cards, seconds, count)
            }
            Action::DenyWithNote { id, digest, ref note } => {
                let denial = denial(self.shown_card(id, digest)?, note.clone());
                let fault = if !denial.message().is_within_limits() {
                    &format!(
                        "The note is too long (limit: {} KiB), or has control characters.",
                        MAX_NOTE_BYTES / 1024
                    )
                } else if !denial.flags().is_empty() {
                    "The note seems to contain a secret. Leave that out."
                } else {
                    return Ok(());
                };
                Err(Problem::BadDenialNote(fault.to_owned()))
            }
            Action::ApproveWithoutSecrets { id, digest } => {
                let card = self.shown_card(id, digest)?;
                card.can_remove_secrets.then_some(()).ok_or(Problem::CardChanged)
            }
            Action::Pair { id, digest, ref name, safety_number_checked, ref setup, .. } => {
                self.check_pairing(self.shown_card(id, digest)?, name, safety_number_checked, setup)
            }
            Action::SetRules { rules, .. } if rules.tasks == Rule::Automatic => {
                Err(Problem::TasksCannotBeAutomatic)
            }
            Action::SetRules { key, .. } | Action::Unpair { key } => {
                self.peer(key).map(|_| ()).ok_or(Problem::NotPaired)
            }
            Action::RenamePeer { key, ref name } => {
                self.peer(key).ok_or(Problem::NotPaired)?;
                self.check_name(name, key)
            }
            Action::SetLargestFile { bytes } => {
                LARGEST_FILE_RANGE.contains(&bytes).then_some(()).ok_or(Problem::BadLargestFile)
            }
            Action::Suppress { id, ref reason, .. } => {
                self.with_suppressed(id, reason, None, Timestamp::default()).map(drop)
            }
            Action::LowerRule { ref rule } => self.with_lowered(rule).map(drop),
            Action::SetUpApprover { step } => self.check_approver_step(step),
            Action::Resume => self.is_paused().then_some(()).ok_or(Problem::NotPaused),
            Action::ShareDecision { id, digest } => match self.shown_decision(id, digest)? {
                entry if entry.holds_secret => Err(Problem::DecisionHoldsSecret),
                _ => Ok(()),
            },
            Action::SaveDecision { replaces, ref decision } => {
                let replaced = replaces
                    .map(|shown| self.shown_decision(shown.id, shown.digest))
                    .transpose()?;
                self.check_room_for(&decision.clone().tidied()?, replaced)
            }
            Action::AddPasskey { .. } => self.authority().passkeys.check_room(),
            Action::RenamePasskey { id, .. } => self.authority().passkeys.check_known(id),
            Action::RemovePasskey { id } => self.authority().passkeys.check_removable(id),
            Action::RenewRecoveryCode
            | Action::ChangePassphrase(_)
            | Action::InstallUpdate(_)
            | Action::SetWake { .. }
            | Action::SetRequestsStartTurns { .. }
            | Action::SetAuditor { .. }
            | Action::SetEngines { .. }
            | Action::Unsuppress { .. }
            | Action::RestoreRule { .. }
            | Action::SetCritic { .. }
            | Action::RestartAuditLog => Ok(()),
        }
    }

    fn check_choices(&self, card: &Card, choices: &CardChoices) -> Result<(), Problem> {
        let project = choices.project.map(|id| self.project(id).ok_or(Problem::ProjectGone));
        let project = project.transpose()?;
        let cause = match &card.subject {
            // Approving an answer in advance is allowed only for a question that a grant could
            // cover.
            _ if choices.send_answer && card.grant_for() != Some(Asker::Theirs) => {
                "Only a question with no flag and no attachment can be approved with its answer."
            }
            Subject::ToAgent(Message::Question { .. })
                if project.is_some_and(|project| !project.is_readable_by(card.peer)) =>
            {
                "That project is not shared with that computer. Choose another."
            }
            Subject::ToAgent(Message::Task { .. })
                if project.is_some_and(|project| !project.takes_tasks_from(card.peer)) =>
            {
                "That project takes no tasks from that computer. Choose another."
            }
            Subject::Patch(_) if !choices.branch.as_deref().is_none_or(is_revision_name) => {
                "That is not a name for a branch. Use one such as fix/flaky-test."
            }
            Subject::ToAgent(Message::Question { .. } | Message::Task { .. })
            | Subject::Patch(_) => return Ok(()),
            Subject::Action(held) if !held.woken && !held.exceptions.is_empty() => return Ok(()),
            _ => return Err(Problem::CardChanged),
        };
        Err(Problem::BadChoice(cause.to_owned()))
    }

    fn check_batch(&self, cards: &[ShownItem]) -> Result<(), Problem> {
        if !(1..=MAX_APPROVED_AT_ONCE).contains(&cards.len()) {
            return Err(Problem::BadBatch);
        }
        let mut seen = HashSet::new();
        cards.iter().try_for_each(|&ShownItem { id, digest }| {
            let fits = self.shown_card(id, digest)?.can_share_a_touch() && seen.insert(id);
            fits.then_some(()).ok_or(Problem::BadBatch)
        })
    }

    /// The card, if it is still as the page showed it.
    pub(super) fn shown_card(&self, id: RequestId, digest: Digest) -> Result<&Card, Problem> {
        self.card(id).filter(|card| card.digest == digest).ok_or(Problem::CardChanged)
    }

    pub(crate) fn check_name(&self, name: &Name, key: PublicKey) -> Result<(), Problem> {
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

    pub(super) fn perform(
        &mut self,
        touch: VerifiedTouch<Action>,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let action = touch.into_action();
        self.check(&action)?;
        match action {
            Action::Approve { id, .. } => self.approve(id, now),
            Action::ApproveWithChoices { id, choices, .. } => {
                self.with_attachments(id, now, |this| this.approve_one(id, choices, now))
            }
            Action::SendTyped { peer, message } => {
                let id = message.request().ok_or(Problem::UnknownRequest)?;
                let event = if message.is_opening() { "question_typed" } else { "reply_typed" };
                self.log(AuditEvent::new(event).peer(&self.name_of(peer)).id(id));
                Ok(Approved::Typed(id, self.clear(ToPeer::new(peer, *message))?))
            }
            Action::MarkHarmless { id, findings, .. } => self.mark_harmless(id, findings, now),
            Action::SaveProject { project } => {
                Ok(self.replace_project(project.id, Some(*project), now))
            }
            Action::ChangeTeam { change } => self.change_team(change, now).map(Approved::Team),
            Action::RemoveProject { id } => Ok(self.replace_project(id, None, now)),
            Action::ApproveMany { cards } => {
                let approved = cards.iter().map(|card| self.approve(card.id, now));
                approved.collect::<Result<_, _>>().map(Approved::Many)
            }
            Action::Grant { id, digest, seconds, count, waiting } => {
                let cards = self.cards_for_grant(ShownItem { id, digest }, &waiting)?;
                let ids: Vec<_> = cards.iter().map(|card| card.id).collect();
                self.add_grant(&ids, Duration::from_secs(seconds), count, now);
                let approved = ids.into_iter().map(|id| self.approve(id, now));
                Ok(Approved::Granted(Approved::Many(approved.collect::<Result<_, _>>()?).into()))
            }
            Action::DenyWithNote { id, note, .. } => {
                let card = self.take_card(id, "denied_with_note")?;
                Ok(Approved::Denied(id, self.clear(denial(&card, note))?))
            }
            Action::ApproveWithoutSecrets { id, .. } => self.with_attachments(id, now, |this| {
                let card = this.take_card(id, "approved_without_secrets")?;
                let message = card.without_secrets().ok_or(Problem::CardChanged)?;
                let cleared = this.clear(ToPeer::new(card.peer, message))?;
                Ok(Approved::ToPeerWithoutSecrets(id, cleared))
            }),
            Action::Pair { id, name, trusted, setup, .. } => {
                let preset = if trusted { Rules::trusted_teammate() } else { Rules::default() };
                let card = self.take_card(id, "approved")?;
                self.pair(card, name, preset, *setup, now)
            }
            Action::SetRules { key, rules, access } => {
                let follows_rules = self.team_rules_for(key) == Some(rules);
                let peer = self.peer_mut(key).ok_or(Problem::NotPaired)?;
                peer.team_ties.follows_rules = follows_rules;
                peer.set_rules(rules);
                if access.is_some_and(|new| !new.covers(peer.access)) {
                    peer.narrowed_at = Some(now);
                }
                let access =
                    access.filter(|&access| access != std::mem::replace(&mut peer.access, access));
                let name = peer.name.clone();
                if let Some(access) = access {
                    self.log(AuditEvent::new("access_changed").peer(&name).detail(access));
                }
                self.record_rules(key, now);
                Ok(Approved::Rules(key))
            }
            Action::SetWake { wake } => {
                self.set_wake(wake, now);
                Ok(Approved::Wake)
            }
            Action::SetRequestsStartTurns { allowed } => {
                self.authority_mut().requests_start_turns = allowed;
                let event = AuditEvent::new("requests_start_turns_changed").detail(allowed);
                self.record_change(
                    event,
                    "Changed how your own agent hears of requests".to_owned(),
                    now,
                );
                Ok(Approved::Done(if allowed {
                    "Saved. A cleared request can now start a turn of your own agent."
                } else {
                    "Saved. Your own agent hears of a request at your next prompt."
                }))
            }
            Action::SetAuditor { auditor } => {
                let detail = auditor.as_ref().map_or("off", Auditor::kind);
                self.authority_mut().auditor = auditor;
                let what = "Changed the auditor".to_owned();
                self.record_change(AuditEvent::new("auditor_changed").detail(detail), what, now);
                Ok(Approved::Auditor)
            }
            Action::SetEngines { engines } => Ok(self.set_engines(engines, now)),
            Action::SetCritic { critic } => Ok(self.set_critic(critic, now)),
            Action::LowerRule { rule } => self.lower_rule(&rule, now),
            Action::RestoreRule { rule } => Ok(self.restore_rule(&rule, now)),
            Action::Suppress { id, reason, rule } => self.suppress(id, &reason, rule, now),
            Action::Unsuppress { id } => Ok(self.unsuppress(id, now)),
            Action::SetLargestFile { bytes } => {
                self.authority_mut().largest_file = Some(bytes);
                let what = format!("Set the largest file to {}", Size(bytes));
                self.record_change(
                    AuditEvent::new("largest_file_changed").detail(bytes),
                    what,
                    now,
                );
                Ok(Approved::LargestFile)
            }
            Action::RenamePeer { key, name } => self.rename_peer(key, name, now),
            Action::Unpair { key } => {
                self.remove_peer(key, now).map(Approved::Unpaired).ok_or(Problem::NotPaired)
            }
            Action::RestartAuditLog => {
                self.restarts_log = true;
                let what = "Started a new audit log".to_owned();
                self.record_change(AuditEvent::new("broken_log_set_aside"), what, now);
                Ok(Approved::Done(
                    "Started a new audit log. The broken one stays in the data folder.",
                ))
            }
            Action::SetUpApprover { step } => self.take_approver_step(step, now),
            Action::Resume => {
                self.resume(now);
                Ok(Approved::Done("Resumed. What was waiting goes on under your rules."))
            }
            Action::ShareDecision { id, .. } => self.share_decision(id),
            Action::SaveDecision { replaces, decision } => {
                Ok(self.save_decision(replaces.map(|shown| shown.id), decision.tidied()?, now))
            }
            Action::AddPasskey { name } => Ok(Approved::Enrol(
                self.challenge_to_enrol(EnrolmentAuthority::Touch(name), now)?.into(),
            )),
            Action::RenamePasskey { id, name } => Ok(self.rename_passkey(id, name, now)),
            Action::RemovePasskey { id } => Ok(self.remove_passkey(id, now)),
            Action::RenewRecoveryCode => Ok(self.renew_recovery_code(now)),
            Action::ChangePassphrase(key) => Ok(self.change_passphrase(key, now)),
            Action::InstallUpdate(release) => {
                self.log(AuditEvent::new("update_approved").detail(&release.version));
                Ok(Approved::Update(Cleared::new(*release, Basis::Touch)))
            }
        }
    }

    fn approve(&mut self, id: RequestId, now: Timestamp) -> Result<Approved, Problem> {
        self.with_attachments(id, now, |this| this.approve_one(id, CardChoices::default(), now))
    }

    /// Approves the card `id` in the given way, and then the attachments that were shown on it.
    fn with_attachments(
        &mut self,
        id: RequestId,
        now: Timestamp,
        approve: impl FnOnce(&mut Self) -> Result<Approved, Problem>,
    ) -> Result<Approved, Problem> {
        let card = self.card(id).ok_or(Problem::CardChanged)?;
        let attached: Vec<_> = self.attachment_cards(card).map(|card| card.id).collect();
        let approved = approve(self)?;
        if attached.is_empty() {
            return Ok(approved);
        }
        let others =
            attached.into_iter().map(|id| self.approve_one(id, CardChoices::default(), now));
        Ok(Approved::WithAttachments(approved.into(), others.collect::<Result<_, _>>()?))
    }

    fn approve_one(
        &mut self,
        id: RequestId,
        choices: CardChoices,
        now: Timestamp,
    ) -> Result<Approved, Problem> {
        let card = self.take_card(id, "approved")?;
        if let Some(item) = card.item_to_peer() {
            return Ok(Approved::ToPeer(id, self.clear(item)?));
        } else if let Some(item) = card.item_to_agent() {
            return Ok(Approved::ToAgent(id, self.clear(item.with_choices(choices))?));
        }
        match card.subject {
            Subject::Relay(choice) => {
                self.set_relay(choice, now);
                Ok(Approved::Relay(id))
            }
            Subject::Patch(patch) => {
                let patch = TaskPatch { branch: choices.branch, ..*patch };
                Ok(Approved::Patch(id, Cleared::new(patch, Basis::Touch)))
            }
            Subject::Action(mut held) => {
                held.exceptions.retain(|_| choices.always_allow);
                Ok(Approved::Action(id, Cleared::new(*held, Basis::Touch)))
            }
            Subject::Decision(decision) => self.share_decision(decision.id),
            Subject::Introduction(introduction) => {
                self.approve_introduction(*introduction, now).map(Approved::Team)
            }
            Subject::TeamChange(change) => self.change_team(change, now).map(Approved::Team),
            // Pairing has an action of its own, and the three kinds of message are handled above.
            Subject::Join(_)
            | Subject::Pair(_)
            | Subject::ToPeer(_)
            | Subject::ToAgent(_)
            | Subject::FromDisk(..) => Err(Problem::CardChanged),
        }
    }

    pub(super) fn set_wake(&mut self, wake: Option<WakeSettings>, now: Timestamp) {
        let detail = wake.as_ref().map_or("off".to_owned(), WakeSettings::to_string);
        let authority = self.authority_mut();
        let before = std::mem::replace(&mut authority.wake, wake);
        let kept = before.or(authority.wake_turned_off.take());
        authority.wake_turned_off = kept.filter(|_| authority.wake.is_none());
        let what = "Changed how your agent is woken".to_owned();
        self.record_change(AuditEvent::new("waking_changed").detail(detail), what, now);
    }

    fn set_relay(&mut self, choice: Option<RelayChoice>, now: Timestamp) {
        let (detail, what) = match &choice {
            None => ("off", "Turned the relay off"),
            Some(choice) if choice.fallback => ("fallback", "Chose a relay to fall back on"),
            Some(_) => ("hiding", "Chose a relay to hide behind"),
        };
        self.authority_mut().relay = choice;
        self.record_change(AuditEvent::new("relay_changed").detail(detail), what.to_owned(), now);
    }

    fn take_card(&mut self, id: RequestId, event: &'static str) -> Result<Card, Problem> {
        let card = self.cards.remove(id).ok_or(Problem::CardChanged)?;
        self.log_card(event, id, card.peer, &card.subject);
        Ok(card)
    }

    /// Clears an item that a touch has approved. A Never rule still refuses it.
    fn clear<T: CheckedItem>(&self, item: T) -> Result<Cleared<T>, Problem> {
        match self.rule_for(&item) {
            Some(Rule::Automatic | Rule::Ask) => Ok(Cleared::new(item, Basis::Touch)),
            Some(Rule::Never) | None => Err(Problem::CardChanged),
        }
    }
}

fn denial(card: &Card, note: Text) -> ToPeer {
    let (id, state) = (card.id, Progress::Denied);
    ToPeer::new(card.peer, Message::Progress { id, state, fault: None, note: Some(note) })
}
