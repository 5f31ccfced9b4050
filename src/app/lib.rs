//! The command line, the agent tools and the approval page, and the node that does their I/O.

pub mod cli;
mod control;
mod mcp;
mod node;
mod page;
mod scan;
mod update;
