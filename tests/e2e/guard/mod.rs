//! The guard through the binary. The hook only judges, so no command here is ever run.

mod auditor;
mod cards;
mod code;
mod commands;
mod critic;
mod denials;
#[cfg(target_os = "linux")]
mod engines;
mod exceptions;
mod install;
mod protocols;
mod replay;
mod snapshots;
#[cfg(target_os = "linux")]
mod woken;

use std::io::Write;
use std::process::Child;

use serde_json::{Value, json};

use crate::support::*;

const HELD: &str = "git push --force";
const DENIED: &str = "rm -rf ~";

struct Reply {
    status: Option<i32>,
    /// Null if it printed nothing.
    json: Value,
    stderr: String,
}

fn begin_hook(scratch: &Scratch, payload: impl AsRef<[u8]>) -> Child {
    let mut child = scratch.command(&["hook"]).spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload.as_ref()).unwrap();
    child
}

fn end_hook(child: Child) -> Reply {
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    Reply {
        status: output.status.code(),
        json: if stdout.is_empty() { Value::Null } else { serde_json::from_str(&stdout).unwrap() },
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn hook(scratch: &Scratch, payload: Value) -> Reply {
    end_hook(begin_hook(scratch, payload.to_string()))
}

fn plain(scratch: &Scratch, command: &str) -> Value {
    json!({ "command": command, "cwd": scratch.path("project"), "session": "one" })
}

fn decision(scratch: &Scratch, command: &str) -> Value {
    hook(scratch, plain(scratch, command)).json["decision"].take()
}

fn report(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.run(&["guard", "report", "--json"]).stdout).unwrap()
}
