//! Carries a peer's new name to the records that keep a copy of it. History is not rewritten: its
//! requests get the current name when they are read.

use drawbridge_model::{Name, PublicKey};

use crate::Transaction;
use crate::requests::lifecycle;
use crate::runs::ledger;

pub(crate) fn after_renaming(tx: &mut Transaction, key: PublicKey, former: &Name) {
    let name = tx.checkpoint.name_of(key);
    for id in tx.requests.keys_where(|request| request.peer == key) {
        lifecycle::update(tx, id, |request| request.peer_name = name.clone());
    }
    ledger::rename_peer(tx, key, former);
}
