//! Frames from a paired peer, and the limits on how fast they may come.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::request::Ending;
use super::{Exchange, PipeId};
use crate::model::wire::{Frame, Message, Receipt};
use crate::model::{Problem, PublicKey, Timestamp};

/// When each peer's messages of the last minute were stored. It outlasts the peer's pipes.
#[derive(Default)]
pub struct Rates(HashMap<(PublicKey, Weight), VecDeque<Timestamp>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Weight {
    Text,
    /// Each question brings a few states, so these have an allowance of their own.
    Notice,
}

const MINUTE: Duration = Duration::from_secs(60);
const NOTICES_PER_MESSAGE: usize = 5;
const RETRY_AFTER_STORAGE_FAILURE: Receipt = Receipt::Later { seconds: 10 };

impl Exchange {
    /// Returns the acknowledgement to send. By then, what it acknowledges is on disk.
    pub fn handle_frame(
        &mut self,
        pipe: PipeId,
        frame: Frame,
    ) -> Result<Option<(u64, Receipt)>, Problem> {
        // A pipe that was replaced may still deliver frames; the sender repeats them on the new one.
        let Some(peer) =
            self.links.peer_on(pipe).filter(|&key| self.checkpoint.peer(key).is_some())
        else {
            return Ok(None);
        };
        match frame {
            Frame::Message { number, message } => {
                self.links.note_activity(pipe);
                return Ok(Some((number, self.receive(peer, message))));
            }
            Frame::Ack { number, receipt } => {
                if self.links.acknowledge(pipe, number, receipt, self.now) {
                    self.transact(|this| {
                        this.settle_item(number, receipt);
                        Ok(())
                    })?;
                }
                self.changed = true;
            }
            Frame::Unpaired => self.unpaired_by(peer)?,
            Frame::Unknown => {}
        }
        Ok(None)
    }

    pub(super) fn unpaired_by(&mut self, key: PublicKey) -> Result<(), Problem> {
        self.transact(|this| {
            if let Some(peer) = this.checkpoint.remove_peer(key, this.now) {
                this.after_unpairing(&peer, Ending::UnpairedThere);
            }
            Ok(())
        })
    }

    fn receive(&mut self, peer: PublicKey, message: Message) -> Receipt {
        let per_minute = self.limits.messages_per_minute.count();
        let (weight, allowed) = match message.texts().is_empty() {
            true => (Weight::Notice, per_minute * NOTICES_PER_MESSAGE),
            false => (Weight::Text, per_minute),
        };
        let (now, recent) = (self.now, self.rates.0.entry((peer, weight)).or_default());
        recent.retain(|&then| now.is_within(MINUTE, then));
        if let Some(&oldest) = recent.front().filter(|_| recent.len() >= allowed) {
            return Receipt::Later { seconds: (oldest + MINUTE).since(now).as_secs() as u32 + 1 };
        }
        let stored = self.transact(|this| match message {
            Message::Question { id, text } => this.receive_question(peer, id, text),
            Message::Answer { id, text, sources } => this.receive_answer(peer, id, text, sources),
            Message::Progress { id, state } => Ok(this.receive_progress(peer, id, state)),
            Message::Cancel { id } => Ok(this.receive_cancel(peer, id)),
            Message::Unknown => Ok(Receipt::Unsupported),
        });
        let receipt = stored.unwrap_or(RETRY_AFTER_STORAGE_FAILURE);
        // Or the repeats of questions that must wait would use up the allowance for answers.
        if receipt != Receipt::Busy {
            self.rates.0.entry((peer, weight)).or_default().push_back(now);
        }
        receipt
    }
}
