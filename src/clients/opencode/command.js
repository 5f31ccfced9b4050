// Drawbridge writes this file, and replaces any change to it.

import { spawn } from "node:child_process";

const COMMAND = "";

/** Runs Drawbridge's command with the payload as its input. It never throws. */
function drawbridge(payload, options = "") {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", `exec ${COMMAND} ${options}`], { cwd: payload.cwd });
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        printed[stream] += text;
      });
    }
    child.on("error", (error) => resolve({ status: null, stdout: "", stderr: error.message }));
    child.on("close", (status) => resolve({ status, ...printed }));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/** Adds a sentence to a tool's result. Only an MCP tool's result has `content`. */
function addToResult(result, text) {
  if (Array.isArray(result.content)) result.content.push({ type: "text", text });
  else result.output += `\n\n${text}`;
}
