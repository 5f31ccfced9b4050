//! Frames from a paired peer.

use drawbridge_model::wire::{AckStatus, Frame, Message};
use drawbridge_model::{Problem, PublicKey};

use super::rates::Traffic;
use super::request::{Ending, Kind};
use super::{Exchange, PipeId};

const RETRY_AFTER_STORAGE_FAILURE: AckStatus = AckStatus::Later { seconds: 10 };
const RETRY_WHILE_PAUSED: AckStatus = AckStatus::Later { seconds: 5 };

impl Exchange {
    /// Returns the acknowledgement to send. By then, what it acknowledges is on disk.
    pub fn handle_frame(
        &mut self,
        pipe: PipeId,
        frame: Frame,
    ) -> Result<Option<(u64, AckStatus)>, Problem> {
        // A pipe that was replaced may still deliver frames; the sender repeats them on the new one.
        let Some(peer) =
            self.links.peer_on(pipe).filter(|&key| self.checkpoint.peer(key).is_some())
        else {
            return Ok(None);
        };
        match frame {
            Frame::Message { number, message } => {
                if !message.is_opening() {
                    self.links.resume_requests(pipe);
                }
                return Ok(Some((number, self.receive(peer, message))));
            }
            Frame::Ack { number, receipt } => {
                if !self.links.acknowledge(pipe, number, receipt, self.now) {
                    return Ok(None);
                }
                self.changed = true;
                if !matches!(receipt, AckStatus::Later { .. } | AckStatus::Busy) {
                    self.transact(|this| {
                        this.settle_item(number, receipt);
                        Ok(())
                    })?;
                }
            }
            Frame::Unpaired => self.unpaired_by(peer)?,
            Frame::Relaying(relaying) => self.transact(|this| {
                this.remember(peer, Vec::new(), relaying, true);
                Ok(())
            })?,
            Frame::StillOpen { ids } => self.say_what_is_lost(pipe, peer, ids),
            Frame::Lost { ids } => self.end_lost(peer, &ids)?,
            Frame::DuplicateKey => self.warn_of_duplicate(self.own_key, peer),
            Frame::Beat | Frame::Ping | Frame::CallBack { .. } | Frame::Unknown => {}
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

    fn receive(&mut self, peer: PublicKey, message: Message) -> AckStatus {
        if self.checkpoint.is_paused() && !message.gives_nothing() {
            return RETRY_WHILE_PAUSED;
        }
        let sent = match message {
            Message::BrainPage(_) => (peer, Traffic::BrainPage),
            _ if message.is_notice() => (peer, Traffic::Notice),
            _ => (peer, Traffic::Text),
        };
        if let Some(wait) = self.rates.wait(sent, &self.limits, self.now) {
            return AckStatus::Later { seconds: wait.as_secs() as u32 + 1 };
        }
        let stored = self.transact(|this| match message {
            _ if !message.is_within_limits() => Ok(AckStatus::Refused),
            Message::Question { id, .. } => {
                this.receive_opening((peer, id, Kind::Question), message)
            }
            Message::FileRequest { id, .. } => {
                this.receive_opening((peer, id, Kind::File), message)
            }
            Message::Offer { id, .. } => this.receive_opening((peer, id, Kind::Offer), message),
            Message::ListRequest { id, .. } => {
                this.receive_opening((peer, id, Kind::Listing), message)
            }
            Message::Files { id, .. } => this.receive_given((peer, id, Kind::File), message),
            Message::Listing { id, .. } => this.receive_given((peer, id, Kind::Listing), message),
            Message::Ended { id, outcome } => Ok(this.receive_ended(peer, id, outcome)),
            Message::Limit { largest_file, .. } => Ok(this.receive_limit(peer, largest_file)),
            Message::Answer { id, text, sources } => this.receive_answer(peer, id, text, sources),
            Message::Task { id, .. } => this.receive_opening((peer, id, Kind::Task), message),
            Message::TaskNote { id, note, text } => Ok(this.receive_note((peer, id), note, text)),
            Message::TaskQuestion { id, turn, text } => {
                Ok(this.receive_task_question((peer, id), turn, text))
            }
            Message::TaskReply { id, turn, text } => {
                Ok(this.receive_task_reply((peer, id), turn, text))
            }
            Message::TaskResult { id, summary, receipt } => {
                this.receive_task_result((peer, id), summary, receipt)
            }
            Message::BrainSearch { id, .. } => {
                this.receive_opening((peer, id, Kind::Brain), message)
            }
            Message::BrainResults { id, decisions } => this.receive_results((peer, id), decisions),
            Message::BrainPage(page) => Ok(this.receive_page(peer, page)),
            Message::BrainWithdrawn { .. } => {
                this.copies.withdraw(peer);
                Ok(AckStatus::STORED)
            }
            Message::Progress { id, state, fault, .. } => {
                let receipt = this.receive_progress(peer, id, (state, fault));
                this.receive_denial_note((peer, id), message);
                Ok(receipt)
            }
            Message::Cancel { id } => Ok(this.receive_cancel(peer, id)),
            Message::Unknown => Ok(AckStatus::Unsupported),
        });
        let receipt = stored.unwrap_or(RETRY_AFTER_STORAGE_FAILURE);
        // Or the repeats of requests that must wait would use up the allowance for answers.
        if receipt != AckStatus::Busy {
            self.rates.count(sent, self.now);
        }
        receipt
    }
}
