//! Real exchanges on real vaults, with the network and the clock in the test's hands.

mod about_task;
mod checkpoint;
mod delivery;
mod errands;
mod holds;
mod pairing;
mod relay;
mod removal;
mod runs;
mod tasks;
mod world;
