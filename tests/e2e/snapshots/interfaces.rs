//! The help of every command, and the tools of every MCP server.

use serde_json::json;

use super::snapshot::Snapshot;
use crate::support::*;

#[test]
fn help() {
    let mut snapshot = Snapshot::new("help");
    record_help(&mut snapshot, &Scratch::new(), &[]);
    snapshot.check();
}

#[test]
fn tool_lists() {
    let (mut snapshot, scratch) = (Snapshot::new("tools"), Scratch::new());
    for arguments in [&["mcp"][..], &["mcp", "--run", "run.sock"], &["guard", "mcp"]] {
        snapshot.heading(&format!("drawbridge {}", arguments.join(" ")));
        let mut server = Agent::spawn(&mut scratch.command(arguments));
        let client = json!({ "name": "tests", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        snapshot.record("schemas", "initialize", &server.request("initialize", hello)["result"]);
        server.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        for tool in server.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
            snapshot.record("schemas", tool["name"].as_str().unwrap(), tool);
        }
    }
    snapshot.check();
}

fn record_help(snapshot: &mut Snapshot, scratch: &Scratch, command: &[&str]) {
    let help = scratch.run(&[command, &["--help"]].concat());
    assert!(help.ok, "{}", help.stderr);
    snapshot.heading(&[&["drawbridge"], command].concat().join(" "));
    snapshot.write_wording(help.stdout.trim_end());
    let entry = regex::Regex::new(r"^(Usage: .*)|^ {2,7}(\S+( \S+)*)").unwrap();
    let setting =
        regex::Regex::new(r"\[(default|env|possible values|alias(es)?): [^\]]*\]").unwrap();
    let (mut subcommands, mut section) = (Vec::new(), "");
    for line in help.stdout.lines() {
        if !line.is_empty() && !line.starts_with(' ') {
            section = line;
        }
        if let Some(found) = entry.find(line).map(|found| found.as_str()) {
            snapshot.write("usage", found);
            // The top level has a heading for each group of commands.
            let is_group = command.is_empty() && section.ends_with(':') && section != "Options:";
            subcommands.extend(Some(found.trim()).filter(|_| is_group || section == "Commands:"));
        }
        for found in setting.find_iter(line) {
            snapshot.write("usage", &format!("          {}", found.as_str()));
        }
    }
    for subcommand in subcommands.into_iter().filter(|name| *name != "help") {
        record_help(snapshot, scratch, &[command, &[subcommand]].concat());
    }
}
