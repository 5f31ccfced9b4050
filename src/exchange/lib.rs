//! The state machine between this computer and its peers: pairing, requests and their delivery.
//!
//! It does no networking and starts no process. The node feeds it events, and then polls it for what
//! to do next. [`Exchange`] routes each event to the part that handles it. Every change to stored
//! state happens in one [`Transaction`] for each event, and what the node is told to do follows only
//! from state that has been committed.
#![cfg_attr(all(test, fuzzing), no_main)]

pub mod account;
pub mod approvals;
pub mod brain;
mod delivery;
mod exchange;
mod holds;
mod links;
pub mod mail;
mod notices;
pub mod other_computers;
pub mod pairing;
pub mod projects;
mod rate_limit;
pub mod relay_change;
pub mod requests;
pub mod runs;
mod state;
pub mod teams;
#[cfg(test)]
mod tests;
mod uptime;
pub mod views;

pub use exchange::Exchange;
pub use links::{
    Check, ConnectionProblem, Dial, Effect, Greeting, PipeId, RelaySession, RelayStatus, Route,
};
pub use state::{Setup, State, Transaction};
