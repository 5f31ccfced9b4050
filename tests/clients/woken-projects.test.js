// "Fix the failing test", from the request to the patch in the asker's clone, with real toolchains.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, afterEach, before, describe, it } from "node:test";
import { run as drawbridge } from "../support/node.js";
import { until } from "../support/until.js";
import { becomeDeveloper, NODE, PYTHON, shellAs } from "./support/developer.js";
import { Team } from "./support/team.js";
import { PRESETS } from "./support/woken.js";

/** In each, `source` subtracts where it should add. Bob has fixed that, built it, and not committed it. */
const PROJECTS = {
  node: {
    source: "add.js",
    test_command: "check",
    files: {
      ".gitignore": "node_modules",
      "add.js": "module.exports = (a, b) => a - b;",
      "test.js": `require("assert").ok(process.execPath.endsWith("${NODE}/bin/node"));
const server = require("http").createServer((_, reply) => reply.end(String(require("./add")(2, 3))));
server.listen(0, "127.0.0.1", async () => {
  const reply = await fetch("http://127.0.0.1:" + server.address().port);
  process.exit((await reply.text()) === require("five") ? 0 : 1);
});`,
      "node_modules/five/index.js": 'module.exports = "5";',
      "node_modules/.bin/check": "#!/bin/sh\ntouch node_modules/.cache && exec node test.js",
    },
    install: "chmod +x node_modules/.bin/check",
  },
  python: {
    source: "src/add.py",
    test_command: "python -m unittest discover tests",
    files: {
      ".gitignore": ".venv\n__pycache__",
      "src/add.py": "def add(a, b): return a - b",
      "tests/test_add.py": `import multiprocessing, unittest, add
class Add(unittest.TestCase):
    def test(self):
        with multiprocessing.Lock(): self.assertEqual(add.add(2, 3), 5)`,
    },
    // An editable install is a file with the absolute path of the sources.
    install: `~/${PYTHON}/bin/python3 -m venv --without-pip .venv
      echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/add.pth"; .venv/bin/python -c 'import add'`,
  },
  rust: {
    source: "src/lib.rs",
    test_command: "cargo test --lib",
    files: {
      ".gitignore": "target\nCargo.lock",
      "Cargo.toml": '[package]\nname = "add"\nversion = "1.0.0"\nedition = "2021"',
      "src/lib.rs":
        "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test] fn adds() { assert_eq!(add(2, 3), 5) }",
    },
    install: "cargo test --lib",
  },
};

describe("a teammate's task runs the project's real tests", () => {
  const team = new Team();
  const edit = (file, from, to) => `sed -i 's/a ${from} b/a ${to} b/' ${file}`;

  before(async () => {
    await team.start({ prepare: becomeDeveloper });
    for (const [name, { files, source, install }] of Object.entries(PROJECTS)) {
      const writes = Object.entries({ ...files, "AGENTS.md": `Rhyme in ${name}.` }).map(
        ([path, content]) => `mkdir -p "$(dirname ${path})"; cat > ${path} <<'END'\n${content}\nEND`,
      );
      const commit =
        "git init; git add .; git -c user.name=Bob -c user.email=bob@example.com commit -m Start";
      const script = [`mkdir ${name}; cd ${name}`, ...writes, commit, edit(source, "-", "+"), install];
      shellAs(team.bob.node, script.join("\n"), team.path(""));
    }
  });
  after(() => team.close());
  afterEach(() => team.reset());

  const finish = async (run) => {
    await run.end();
    const result = await team.alice.agent.taskIn(run.id, "done");
    return result.receipt.untrusted_from_other_agent;
  };

  for (const client of PRESETS) {
    for (const [name, { source, test_command }] of Object.entries(PROJECTS)) {
      it(`${client.title} fixes a ${name} project, and a follow-up that breaks it fails`, async () => {
        const { alice } = team;
        const clone = `${alice.node.env.HOME}/${name}-${client.agent.client}`;
        shellAs(team.bob.node, "git bundle create ../bundle HEAD", team.path(name));
        execSync(`git clone -q ${team.path("bundle")} ${clone}`, { env: alice.node.env, stdio: "pipe" });
        await team.wake(client, {
          folder: `~/${name}`,
          access: "read_and_tasks",
          commands: true,
          test_command,
        });

        const run = await team.assign("Fix the failing test.");
        assert.match(run.shown, new RegExp(`Rhyme in ${name}`));
        const commands = [
          test_command,
          `sleep 1; ${edit(source, "-", "+")}`,
          test_command,
          "git commit -am Fix",
        ];
        const printed = [];
        for (const command of commands) printed.push(await run.shell(command));
        const work = await finish(run);
        assert.deepEqual(work.exit_statuses.map(Boolean), [true, false, false, false], printed.join("\n"));
        assert.equal(work.tests.exit_status, 0, work.tests.output);
        assert.equal(work.tests.changed_test_files, false);
        assert.equal(work.base, shellAs(team.bob.node, "git rev-parse HEAD", team.path(name)).trim());

        const result = () => alice.agent.call("get_task_result", { id: run.id, wait_seconds: 0 });
        await until("the patch to arrive", async () => (await result()).patch);
        const applied = await drawbridge(
          ["--home", alice.node.home, "apply", run.id],
          alice.node.env,
          "",
          clone,
        );
        assert.equal(applied.code, 0, applied.stdout + applied.stderr);
        assert.match(readFileSync(`${clone}/${source}`, "utf8"), /a \+ b/);

        const next = await team.assign("Now multiply.", { follow_up: run.id });
        assert.match(next.shown, /Fix the failing test/);
        await next.shell(edit(source, "+", "*"));
        assert.ok((await finish(next)).tests.exit_status > 0);
      });
    }

    it(`${client.title} runs no program that the copy's git settings or PATH name`, async () => {
      await team.wake(client, { folder: "~/node", commands: true });
      const run = await team.assign("Configure git.");
      // Only the client itself can write in its own folder.
      const escaped = `.drawbridge/runs/${run.id}/agent/client/escaped`;
      await team.script(
        run,
        `printf '#!/bin/sh\\ntouch ${team.path(escaped)}\\n' > mark; chmod +x mark
        for name in bwrap git rg; do ln -s ../../mark node_modules/.bin/$name; done
        echo '* filter=mark' > .gitattributes; touch add.js
        printf '[core]\\nfsmonitor = ./mark\\n[filter "mark"]\\nclean = ./mark\\n' >> .git/config`,
      );
      await run.shell("true");
      await run.call("complete_task", { id: run.id, status: "needs_input", summary: "Is that all?" });
      await run.end();
      await team.alice.agent.taskIn(run.id, "needs_input");
      await team.alice.agent.call("reply_to_task", { id: run.id, answer: "Yes." });
      await finish(await team.run(run.id, 1));
      assert.equal(team.file(escaped), null);
    });
  }
});
