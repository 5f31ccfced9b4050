//! The relay's mailboxes and the node's rounds of mail, played by the test.

use std::collections::BTreeMap;
use std::time::Duration;

use drawbridge_model::mail::{EnvelopeId, Letter, MailError, ParcelId};
use drawbridge_model::network::NetworkConditions;
use drawbridge_model::wire::Message;
use drawbridge_model::{Bytes, Identity, RelayChoice, RequestId};

use crate::mail::{MailRound, RoundOutcome};
use crate::tests::world::*;

/// The two mailboxes of Alice and Bob, at Alice's relay.
#[derive(Default)]
pub struct Post {
    /// By sender. A parcel is one envelope with no letter.
    pub mailboxes: [BTreeMap<EnvelopeId, Option<Letter>>; 2],
    /// All that each has ever deposited, for a relay that replays it.
    pub ever_deposited: [Vec<(u64, Letter)>; 2],
    /// What has left since the test last looked.
    pub new_messages: Vec<Message>,
    pub new_parcels: Vec<RequestId>,
    pub failure: Option<MailError>,
    /// The next round stops between its deposit and the relay's confirmation.
    pub loses_confirmation: bool,
    pub rounds: usize,
}

impl World {
    /// Alice gets a relay, and Bob hears of it.
    pub fn give_alice_a_relay(&mut self) {
        let key = Identity::from_seed(&Bytes([9; 32])).public_key();
        let address = format!("{key}@192.0.2.9:1").parse().unwrap();
        let id = self[ALICE].propose_relay(Some(RelayChoice { address, fallback: true })).unwrap();
        self[ALICE].approve(id);
        self.settle();
    }

    /// Ends the link, and waits until mail takes over.
    pub fn go_apart(&mut self) {
        self.skip_rounds();
        self.disconnect();
        self.skip_rounds();
        self.pass(Duration::from_secs(3));
    }

    /// Lets each computer notice whether it has a link.
    fn skip_rounds(&mut self) {
        for who in [ALICE, BOB] {
            for round in self[who].poll_mail() {
                self[who].mail(round.peer).finish_round(RoundOutcome::default());
            }
        }
    }
}

impl Post {
    /// The computer is switched on, and stays on until it has nothing more to do.
    pub fn visit(&mut self, world: &mut World, who: usize) {
        self.announce(world, who);
        while self.run_round(world, who) {}
    }

    pub fn announce(&self, world: &mut World, who: usize) {
        let peer = world[1 - who].key();
        let mut announced = NetworkConditions::default();
        announced.mail_announcements.insert(peer, self.rounds as u64);
        world[who].set_conditions(announced);
    }

    /// Returns whether a round was due.
    pub fn run_round(&mut self, world: &mut World, who: usize) -> bool {
        world.settle();
        let peer = world[1 - who].key();
        let Some(round) = world[who].poll_mail().into_iter().find(|round| round.peer == peer)
        else {
            return false;
        };
        self.rounds += 1;
        let outcome = match self.failure {
            Some(error) => RoundOutcome { deposit_error: Some(error), ..RoundOutcome::default() },
            None => self.carry_out(&mut world[who], who, round),
        };
        world[who].mail(peer).finish_round(outcome);
        true
    }

    pub fn messages_from(&self, who: usize) -> Vec<&Message> {
        let letters = self.mailboxes[who].values().flatten();
        let messages = letters.filter_map(|letter| match letter {
            Letter::Message { message } => Some(&**message),
            Letter::Acks { .. } => None,
        });
        messages.collect()
    }

    fn carry_out(&mut self, computer: &mut Computer, who: usize, round: MailRound) -> RoundOutcome {
        let mut mail = computer.mail(round.peer);
        let mut outcome = RoundOutcome::default();
        let outgoing: Vec<_> = self.mailboxes[who].keys().copied().collect();
        let mut incoming = Vec::new();
        if !round.collect_at.is_empty() {
            incoming.extend(self.mailboxes[1 - who].keys().copied());
            let (wanted, has_more) = mail.letters_to_collect(&incoming);
            let received = wanted.iter().try_for_each(|id| {
                mail.receive(id.sequence().unwrap(), self.mailboxes[1 - who][id].clone().unwrap())
            });
            outcome.continues_after = received.err().or(has_more.then_some(Duration::ZERO));
        }
        let Some(relay) = round.deposit_at.first() else {
            for relay in &round.used_before {
                self.mailboxes[who].clear();
                mail.confirm_emptied(relay).unwrap();
            }
            return outcome;
        };
        let has_collected_all = !round.collect_at.is_empty() && outcome.continues_after.is_none();
        let deposit = mail.plan_deposit(relay.clone(), &outgoing, has_collected_all).unwrap();
        self.mailboxes[who].retain(|id, _| !deposit.withdraw.contains(id));
        let acks = deposit
            .acks
            .map(|(sequence, acks)| (EnvelopeId::Acks(sequence), Letter::Acks { acks }));
        let messages = deposit.messages.into_iter().map(|(sequence, cleared)| {
            let message = cleared.into_item().into_message();
            self.new_messages.push(message.clone());
            (EnvelopeId::Message(sequence), Letter::Message { message: message.into() })
        });
        let mut stored = Vec::new();
        for (id, letter) in acks.into_iter().chain(messages) {
            stored.push(id);
            self.ever_deposited[who].push((id.sequence().unwrap(), letter.clone()));
            self.mailboxes[who].insert(id, Some(letter));
        }
        if std::mem::take(&mut self.loses_confirmation) {
            return RoundOutcome { has_failed: true, ..outcome };
        }
        mail.confirm_deposit(&stored).unwrap();
        let spent = mail.spent_letters(&incoming);
        self.mailboxes[1 - who].retain(|id, _| !spent.contains(id));
        for (transfer, _) in deposit.parcels {
            self.new_parcels.push(transfer);
            self.mailboxes[who].insert(ParcelId::of(transfer).last_envelope(), None);
            outcome.continues_after = Some(Duration::ZERO);
        }
        outcome
    }
}
