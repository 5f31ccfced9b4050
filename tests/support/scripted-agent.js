// A custom command to wake: a shell script that does what the test has put beside it.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeFolder } from "./files.js";

const DISPATCH = `here=\${0%/*}
await() { until [ -e "$here/$1" ]; do sleep 0.05; done; }
case $(cat) in
  *asks_for_change*) . "$here/check.sh" ;;
  *) . "$here/run.sh" ;;
esac
`;

/** The shell line that gives the second check's verdict. */
export function verdict({ change = false, secret = false } = {}) {
  return `echo '${JSON.stringify({ asks_for_change: change, asks_for_secret: secret })}'`;
}

/** In its scripts, `await NAME` waits until the test calls `release(NAME)`. */
export class ScriptedAgent {
  /** @param {import("./node.js").Node} node */
  constructor(node) {
    this.needs = writeFolder(node, "agent", { "agent.sh": DISPATCH, "check.sh": verdict(), "run.sh": "" });
    this.command = `/bin/sh ${join(this.needs, "agent.sh")}`;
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
