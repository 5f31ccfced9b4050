//! The calls that a node takes on its local sockets, and their results.
//!
//! Each call is a struct that names its result type. Those that agents use as MCP tools are in
//! [`tools`], and the rest in [`commands`]. The approval page's requests and replies are in [`page`].

mod advice;
mod arguments;
pub mod commands;
pub mod nudges;
pub mod page;
pub mod results;
pub mod tools;

use std::time::Duration;

pub use arguments::{Wait, optional_id, optional_text, parse_id};
use drawbridge_model::limits::MAX_WAIT;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A call on a local socket. The struct's fields are its arguments.
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &str;
    /// How long the caller waits. A node that is suspended, as by Ctrl-Z, still accepts connections
    /// but never answers.
    const TIMEOUT: Duration = MAX_WAIT.saturating_add(Duration::from_secs(20));

    type Output: Serialize;
}
