// Fake agents for the node to wake: shell scripts that run the commands that the test gives them.

import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeFolder } from "./files.js";

/** @param {string} folder */
const dispatch = (folder) => `here=${quoted(folder)}
await() { until [ -e "$here/$1" ]; do sleep 0.05; done; }
case "$* $(cat)" in
  *asks_for_change*) . "$here/check.sh" ;;
  *) . "$here/run.sh" ;;
esac
`;

/** A run is stopped unless its client reports the start to the guard's hook, as the real one does. */
const REPORT_START = `hook=$(grep -os '[^"]* hook --agent [^"]*' "$CLAUDE_CONFIG_DIR/run-settings.json" | head -n 1)
[ -z "$hook" ] || echo '{"hook_event_name": "SessionStart"}' | sh -c "$hook" > /dev/null`;

/** The shell line that prints exactly this text. */
export function print(text) {
  return `printf '%s\\n' ${quoted(text)}`;
}

/** The shell line that gives the second check's verdict. */
export function verdict({ change = false, secret = false } = {}) {
  return print(JSON.stringify({ asks_for_change: change, asks_for_secret: secret }));
}

/** The shell line that has the guard judge a command, which nothing runs, and prints the decision. */
export function judge(command, more = {}) {
  return `${print(JSON.stringify({ command, ...more }))} | "$DRAWBRIDGE_PROGRAM" hook`;
}

/** A custom command. In its scripts, `await NAME` waits until the test calls `release(NAME)`. */
export class ScriptedAgent {
  label = "Another program";

  /** @param {import("./node.js").Node} node */
  constructor(node) {
    this.needs = writeFolder(node, "agent", { "check.sh": verdict(), "run.sh": "" });
    const script = join(this.needs, "agent.sh");
    writeFileSync(script, dispatch(this.needs));
    this.command = `/bin/sh ${script}`;
  }

  /** @param {...string} lines What the next second checks do. */
  onCheck(...lines) {
    writeFileSync(join(this.needs, "check.sh"), lines.join("\n"));
  }

  /** @param {...string} lines What the next runs do. */
  onRun(...lines) {
    writeFileSync(join(this.needs, "run.sh"), lines.join("\n"));
  }

  /** @param {string} name */
  release(name) {
    writeFileSync(join(this.needs, name), "");
  }
}

/** Stands in for an installed Claude Code. Its scripts print `events`. `tests/clients` runs the real one. */
export class ScriptedClaude extends ScriptedAgent {
  label = "Claude Code";
  command = "";
  #program;

  /** @param {import("./node.js").Node} node */
  constructor(node) {
    super(node);
    this.#program = join(writeFolder(node, "bin", {}), "claude");
    writeFolder(node, "", { ".claude/.credentials.json": "{}", ".codex/auth.json": "{}" });
  }

  /**
   * @param {string} version
   * @param {string} [script] What it does in place of the scripts in `needs`, which a run may not be able to read.
   */
  install(version, script = dispatch(this.needs)) {
    const answerVersion = `[ "$1" = --version ] && exec echo '${version} (Claude Code)'`;
    writeFileSync(this.#program, `#!/bin/sh\n${answerVersion}\n${REPORT_START}\n${script}`);
    chmodSync(this.#program, 0o755);
  }
}

/** Shell lines that print Claude Code's event stream. */
export const events = {
  said: (text) => message("assistant", { type: "text", text }),
  used: (name, input, output, { refused = false } = {}) =>
    [
      message("assistant", { type: "tool_use", id: "call", name, input }),
      message("user", { type: "tool_result", tool_use_id: "call", content: output, is_error: refused }),
    ].join("\n"),
  ran: (command, output) => events.used("Bash", { command }, output),
  ended: (result) => print(JSON.stringify({ type: "result", subtype: "success", is_error: false, result })),
  outOfQuota: (result) =>
    [
      message("assistant", { type: "text", text: result }, { error: "rate_limit" }),
      print(JSON.stringify({ type: "result", subtype: "success", is_error: true, result })),
    ].join("\n"),
};

function message(type, block, more = {}) {
  return print(JSON.stringify({ type, message: { content: [block] }, ...more }));
}

function quoted(text) {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
