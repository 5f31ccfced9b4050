//! Nodes behind nftables routers, in network namespaces that have no link to this computer's own.

mod diagnosis;
mod discovery;
mod disks;
mod fallback;
mod hiding;
mod pairing;
mod recovery;
mod rig;
mod roaming;
mod routers;
mod traversal;
