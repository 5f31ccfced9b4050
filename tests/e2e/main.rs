//! The real binary, driven through its commands, MCP, the page's API and the wire.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod apply;
mod commands;
mod compatibility;
mod crashes;
mod files;
mod formats;
mod guard;
mod hostile_files;
#[cfg(target_os = "linux")]
mod lab;
mod mail;
mod nudges;
mod page_api;
mod peers;
mod privacy;
mod projects;
mod questions;
mod receiving;
mod relay;
mod restarts;
mod screens;
mod scripts;
mod second_fetches;
mod sharing;
#[cfg(target_os = "linux")]
mod snapshots;
mod support;
mod tasks;
mod teams;
mod tools;
mod transfers;
mod use_relay;
#[cfg(target_os = "linux")]
mod waking;
