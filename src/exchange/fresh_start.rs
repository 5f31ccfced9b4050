//! What a restore and a new identity leave behind. Both happen while no node runs.

use drawbridge_model::{Name, Problem};

use super::Exchange;
use super::request::{Ending, Request};

impl Exchange {
    /// What was under way may have been finished, or withdrawn, since the backup was made.
    pub fn after_restore(&mut self) -> Result<(), Problem> {
        self.transact(|this| {
            this.end_everything();
            for peer in this.checkpoint.peers() {
                this.copies.withdraw(peer.key);
                this.mirrors.start_over(peer);
                this.peer_limits.remove(peer.key.record_id());
            }
            this.checkpoint.pause_after_restore(this.now);
            Ok(())
        })
    }

    /// Gives the computers that must pair again. The exchange still has the old key, so it ends here.
    pub fn rotate_identity(mut self) -> Result<Vec<Name>, Problem> {
        self.transact(|this| {
            let peers = this.checkpoint.peers().to_vec();
            for peer in &peers {
                this.checkpoint.remove_peer(peer.key, this.now);
                this.after_unpairing(peer, Ending::UnpairedHere);
            }
            this.end_everything();
            this.checkpoint.rotate_identity(this.now);
            Ok(peers.into_iter().map(|peer| peer.name).collect())
        })
    }

    fn end_everything(&mut self) {
        for id in self.requests.keys_where(Request::is_open) {
            self.end(id, Ending::CancelledHere);
        }
        for id in self.requests.keys_where(|request| request.unread) {
            self.amend(id, |request| request.unread = false);
        }
        for id in self.invites.keys_where(|_| true) {
            self.invites.remove(id);
        }
        self.outbox.remove_where(|_| true);
    }
}
