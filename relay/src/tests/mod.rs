//! Real relays and clients on loopback, and the parsers on their own.

mod admission;
mod bounds;
mod files;
mod fuzz;
mod mail;
mod onward;
mod parsing;
mod pipes;
mod proxy;
mod sessions;
mod support;
