//! Judges each action of an agent before it runs.

mod entry;
mod policy;
