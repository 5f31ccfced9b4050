//! Carries out the exchange's rounds of mail. In a round, this node collects what one peer has left
//! at a relay, and deposits what is queued for that peer. A letter carries a message or
//! acknowledgements, and a parcel carries a transfer's files.

mod parcels;

use std::time::Duration;

use drawbridge_exchange::mail::{Deposit, Mail, MailRound, RoundOutcome};
use drawbridge_model::mail::{EnvelopeId, MailError};
use drawbridge_model::network::RelayError;
use drawbridge_model::{Problem, PublicKey, RelayAddress};
use drawbridge_net::{MailDirection, Mailbox, MailboxContents, SealedLetter};

use super::Node;

/// How many letters the exchange takes in before it turns to other events.
const LETTERS_PER_EVENT: usize = 8;

/// One round of mail with one peer.
struct Round {
    node: Node,
    peer: PublicKey,
    outcome: RoundOutcome,
}

/// A mailbox, and what it held when it was opened.
struct OpenMailbox {
    relay: RelayAddress,
    mailbox: Mailbox,
    contents: MailboxContents,
}

/// Why a step of a round failed.
enum RoundError {
    Mail(MailError),
    /// The vault cannot be written, or the node is stopping.
    Local,
}

impl Node {
    /// Connects to the relay in use, and returns a sentence about the result.
    pub async fn test_relay(&self) -> String {
        let works = "The relay answers and admits this computer";
        match self.0.network.test_relay().await {
            None => "This computer uses no relay.".to_owned(),
            Some(Ok(true)) => format!("{works}. It keeps mail for computers that are away."),
            Some(Ok(false)) => format!("{works}, but it keeps no mail."),
            Some(Err(error)) => error.to_string(),
        }
    }

    pub(super) async fn run_mail_round(self, plan: MailRound) {
        let peer = plan.peer;
        let mut round = Round { node: self.clone(), peer, outcome: RoundOutcome::default() };
        if self.0.network.relay_epoch().unless_over(round.run(plan)).await.is_none() {
            round.outcome.has_failed = true;
        }
        self.send_to_engine(move |engine| engine.exchange.mail(peer).finish_round(round.outcome));
    }
}

impl Round {
    async fn run(&mut self, MailRound { collect_at, deposit_at, used_before, .. }: MailRound) {
        let outgoing = self.open_outgoing(&deposit_at).await;
        let in_use = match &outgoing {
            Ok(outgoing) => std::slice::from_ref(&outgoing.relay),
            Err(MailError::NoMailbox) => &[],
            Err(_) => &deposit_at[..],
        };
        let unused: Vec<_> =
            used_before.into_iter().filter(|relay| !in_use.contains(relay)).collect();

        let mut collected = Vec::new();
        for relay in &collect_at {
            match self.collect(relay).await {
                Ok(incoming) => collected.push(incoming),
                Err(RoundError::Mail(MailError::NoMailbox)) => {}
                Err(_) => self.outcome.has_failed = true,
            }
        }
        let has_collected_all = !collect_at.is_empty()
            && !self.outcome.has_failed
            && self.outcome.continues_after.is_none();

        let mut parcels = None;
        let deposited = async {
            let mut outgoing = outgoing?;
            let (relay, ids) = (outgoing.relay.clone(), outgoing.contents.ids.clone());
            let plan = move |mail: &mut Mail| mail.plan_deposit(relay, &ids, has_collected_all);
            let mut deposit = self.on_mail(plan).await?;
            let files = std::mem::take(&mut deposit.parcels);
            let deposited = self.deposit(&mut outgoing.mailbox, deposit).await;
            parcels = deposited.is_ok().then_some((outgoing, files));
            deposited
        };
        let deposited = deposited.await;
        self.note_deposit(deposited);

        for incoming in collected {
            self.outcome.has_failed |= self.remove_spent(incoming).await.is_err();
        }
        for relay in unused {
            self.outcome.has_failed |= self.empty(relay).await.is_err();
        }
        // Parcels come last, because they can take so long that the other mailboxes would time out.
        if let Some((outgoing, files)) = parcels {
            let deposited = self.deposit_parcels(outgoing, files).await;
            self.note_deposit(deposited);
        }
    }

    async fn open(
        &self,
        relay: &RelayAddress,
        direction: MailDirection,
    ) -> Result<OpenMailbox, MailError> {
        let mut mailbox = self.node.0.network.open_mailbox(self.peer, relay, direction).await?;
        Ok(OpenMailbox { relay: relay.clone(), contents: mailbox.list().await?, mailbox })
    }

    async fn open_outgoing(&self, relays: &[RelayAddress]) -> Result<OpenMailbox, MailError> {
        for relay in relays {
            match self.open(relay, MailDirection::Outgoing).await {
                Err(MailError::NoMailbox) => {}
                opened => return opened,
            }
        }
        Err(MailError::NoMailbox)
    }

    async fn collect(&mut self, relay: &RelayAddress) -> Result<OpenMailbox, RoundError> {
        let mut incoming = self.open(relay, MailDirection::Incoming).await?;
        let listed = incoming.contents.ids.clone();
        let (mut wanted, has_more) =
            self.on_mail(move |mail| Ok(mail.letters_to_collect(&listed))).await?;
        while !wanted.is_empty() {
            let fetched = incoming.mailbox.collect(&wanted).await?;
            // If nothing was fetched, the remaining letters have been withdrawn, or the relay lists
            // letters that it does not hand out.
            let Some(&(last, _)) = fetched.last() else {
                return Err(MailError::Relay(RelayError::Busy).into());
            };
            wanted.retain(|id| id.sequence() > last.sequence());
            let unreadable = fetched.iter().filter(|(_, letter)| letter.is_none());
            let unreadable: Vec<_> = unreadable.map(|&(id, _)| id).collect();
            incoming.mailbox.remove(&unreadable).await?;
            self.outcome.has_failed |= !unreadable.is_empty();

            let mut letters =
                fetched.into_iter().filter_map(|(id, letter)| id.sequence().zip(letter)).peekable();
            while letters.peek().is_some() {
                let batch: Vec<_> = letters.by_ref().take(LETTERS_PER_EVENT).collect();
                let receive = move |mail: &mut Mail| {
                    Ok(batch
                        .into_iter()
                        .try_for_each(|(sequence, letter)| mail.receive(sequence, letter)))
                };
                if let Err(wait) = self.on_mail(receive).await? {
                    self.outcome.continues_after.get_or_insert(wait);
                    return Ok(incoming);
                }
            }
        }
        if has_more && !self.outcome.has_failed {
            self.outcome.continues_after = Some(Duration::ZERO);
        }
        Ok(incoming)
    }

    async fn deposit(&self, mailbox: &mut Mailbox, deposit: Deposit) -> Result<(), RoundError> {
        mailbox.remove(&deposit.withdraw).await?;
        let acks = deposit.acks.and_then(|(sequence, acks)| mailbox.seal_acks(sequence, acks));
        let messages = deposit.messages.into_iter();
        let messages =
            messages.filter_map(|(sequence, cleared)| mailbox.seal_message(sequence, cleared));
        let letters: Vec<_> = acks.into_iter().chain(messages).collect();

        let deposited = mailbox.deposit(&letters).await;
        let stored = match deposited {
            Ok(()) => letters.iter().map(SealedLetter::id).collect(),
            Err(MailError::Full) => deposit_those_that_fit(mailbox, &letters).await,
            Err(_) => Vec::new(),
        };
        self.on_mail(move |mail| mail.confirm_deposit(&stored)).await?;
        Ok(deposited?)
    }

    /// Removes the incoming letters that have been received and acknowledged.
    async fn remove_spent(
        &self,
        OpenMailbox { mut mailbox, contents, .. }: OpenMailbox,
    ) -> Result<(), RoundError> {
        let spent = self.on_mail(move |mail| Ok(mail.spent_letters(&contents.ids))).await?;
        Ok(mailbox.remove(&spent).await?)
    }

    /// Removes this node's mail from a relay that it no longer deposits at.
    async fn empty(&self, relay: RelayAddress) -> Result<(), RoundError> {
        match self.open(&relay, MailDirection::Outgoing).await {
            Ok(OpenMailbox { mut mailbox, contents, .. }) => mailbox.remove(&contents.ids).await?,
            Err(MailError::NoMailbox) => {}
            Err(error) => return Err(error.into()),
        }
        self.on_mail(move |mail| mail.confirm_emptied(&relay)).await
    }

    fn note_deposit(&mut self, result: Result<(), RoundError>) {
        match result {
            Ok(()) => {}
            Err(RoundError::Mail(error)) => self.outcome.deposit_error = Some(error),
            Err(RoundError::Local) => self.outcome.has_failed = true,
        }
    }

    async fn on_mail<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Mail) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, RoundError> {
        let peer = self.peer;
        Ok(self.node.run(move |exchange| step(&mut exchange.mail(peer))).await?)
    }
}

/// Deposits the letters one by one, and returns the ids of those stored. A large letter for which
/// there is no room must not keep out a small one, such as a cancellation.
async fn deposit_those_that_fit(
    mailbox: &mut Mailbox,
    letters: &[SealedLetter],
) -> Vec<EnvelopeId> {
    let mut stored = Vec::new();
    for letter in letters {
        match mailbox.deposit(std::slice::from_ref(letter)).await {
            Ok(()) => stored.push(letter.id()),
            Err(MailError::Full) => {}
            Err(_) => break,
        }
    }
    stored
}

impl From<MailError> for RoundError {
    fn from(error: MailError) -> Self {
        Self::Mail(error)
    }
}

impl From<Problem> for RoundError {
    fn from(_: Problem) -> Self {
        Self::Local
    }
}
