//! What the scenarios and the network benchmarks are built from.
//!
//! A thread belongs to one network namespace, and so do the sockets, threads and programs that it
//! makes. Everything here moves the calling thread to the namespace that it needs and leaves it
//! there, which is why each trial has a thread of its own.

mod capture;
mod conversation;
mod dht;
mod host;
mod internet;
mod namespace;
mod node;
mod port_mapper;
mod program;
mod relay;
mod requirements;
mod router;
mod simulated_dht;
mod trials;
mod wait;

pub use capture::{Capture, Packet, holds};
pub use conversation::*;
pub use dht::Dht;
pub use host::Host;
pub use internet::Internet;
pub use namespace::{LongLine, Namespace};
pub use node::Node;
pub use port_mapper::{Mapping, PortMapper};
pub use program::Program;
pub use relay::{Relay, RelayUse};
pub use requirements::tell;
pub use router::*;
pub use trials::{Outcome, once, ten_trials};
pub use wait::{pause, within};
