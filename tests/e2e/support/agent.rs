use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{Scratch, eventually};

/// One `drawbridge mcp` process, spoken to line by line.
pub struct Agent {
    child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Agent {
    pub fn new(scratch: &Scratch) -> Self {
        Self::uninitialised(scratch).initialised()
    }

    /// What a woken agent has.
    #[cfg(target_os = "linux")]
    pub fn in_run(scratch: &Scratch, socket: &std::path::Path) -> Self {
        Self::spawn(scratch.command(&["mcp"]).env("DRAWBRIDGE_RUN", socket)).initialised()
    }

    pub fn initialised(mut self) -> Self {
        let client = json!({ "name": "tests", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        self.request("initialize", hello);
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        self
    }

    pub fn uninitialised(scratch: &Scratch) -> Self {
        Self::spawn(&mut scratch.command(&["mcp"]))
    }

    /// Any MCP server, not yet initialised.
    pub fn spawn(mcp: &mut Command) -> Self {
        let mut child = mcp.stderr(Stdio::inherit()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0 }
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Sends a request without waiting for its response, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
        self.last_id
    }

    pub fn finish(&mut self, id: u64) -> Value {
        let lines = (&mut self.output).lines();
        let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == id).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.finish(id)
    }

    /// The tool's result, or the error that it reported.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let response = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let text = response["result"]["content"][0]["text"].as_str().unwrap();
        assert!(response.to_string().len() < 40_000, "the result of {tool} is too long");
        let mut result: Value = serde_json::from_str(text).unwrap();
        if response["result"]["isError"] == true { Err(result["error"].take()) } else { Ok(result) }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).unwrap()
    }

    pub fn ask(&mut self, question: &str) -> Value {
        self.call("ask_peer", json!({ "question": question }))
    }

    pub fn items(&mut self) -> Vec<Value> {
        self.call("check_inbox", json!({}))["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn await_item(&mut self, id: &Value) -> Value {
        eventually("an inbox item", || self.items().into_iter().find(|item| item["id"] == *id))
    }

    #[track_caller]
    pub fn await_state(&mut self, id: &Value, state: &str) -> Value {
        eventually(state, || {
            Some(self.call("get_reply", json!({ "id": id })))
                .filter(|reply| reply["state"] == state)
        })
    }
}

/// Those of the arguments that a listed tool takes.
pub fn arguments_for(tool: &Value, mut arguments: Value) -> Value {
    let takes = |name: &String| tool["inputSchema"]["properties"].get(name).is_some();
    arguments.as_object_mut().unwrap().retain(|name, _| takes(name));
    arguments
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
