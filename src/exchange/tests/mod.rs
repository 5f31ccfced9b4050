//! Real exchanges on real vaults, with the network and the clock in the test's hands.

mod about_task;
mod account;
mod agent_jobs;
mod brain;
mod checkpoint;
mod computer;
mod delivery;
mod fewer_touches;
mod formats;
mod fuzz;
mod history;
mod holds;
mod notices;
mod pairing;
mod pause;
mod promise;
mod reconcile;
mod relay;
mod removal;
mod runs;
mod tasks;
mod uptime;
mod world;
