import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { connectAgent } from "../support/agent.js";
import { Harness, pair } from "../support/harness.js";
import { Program, ScratchHome } from "../support/node.js";
import { codeOf, Releases } from "../support/releases.js";
import { installSystemctl, serviceOf } from "../support/service.js";

const VERSION = "1.1.0";
const RELEASE = join(import.meta.dirname, "../../.ci/release");

const harness = new Harness();
const releases = new Releases();
const scratch = new ScratchHome();
const at = (path) => join(scratch.folder, path);
/** The machine's own environment, in which the release scripts find and fetch their tools. */
const tools = process.env;
let archive;
let deb;
let wheel;
let npmPackages;

async function run(program, args, more) {
  const env = { ...scratch.env, PATH: "/usr/bin:/bin", ...more };
  return (await promisify(execFile)(program, args, { env, cwd: scratch.folder })).stdout;
}

const install = (more) =>
  run("bash", ["-o", "pipefail", "-c", `curl -fsSL ${releases.address}/install.sh | sh`], more);

before(async () => {
  await releases.start();
  const binary = releases.binary(VERSION);
  copyFileSync(releases.build(VERSION), binary);
  // It needs cargo and the downloaded crates, to collect their licences.
  const packaged = await run(join(RELEASE, "package"), [binary, "Tests <tests@example.org>"], tools);
  [archive, deb] = packaged.trim().split("\n");
  const written = async (script, args) => (await run(join(RELEASE, script), args, tools)).trim().split("\n");
  const forRegistries = await written("registries", [archive]);
  const installers = await written("installers", [releases.served(""), VERSION, releases.address]);
  wheel = forRegistries[1];
  npmPackages = [installers.at(-1), forRegistries[0]];
  releases.publish(VERSION, readFileSync(binary));
});
after(async () => {
  await harness.close();
  releases.close();
  scratch.remove();
});

/** Runs `demo` and `start` from an installed program, and returns what its page says of updates. */
async function updatesOf(binary) {
  const demo = new Program(["demo", "--no-open"], { env: scratch.env, binary });
  await demo.printed(/Approval page: /);
  assert.equal(await demo.stop(), 0);

  const node = harness.node("installed");
  node.binary = binary;
  await node.start();
  const person = await harness.person(node.url);
  await person.signIn(node.passphrase);
  await person.setUpPasskey();
  await person.goTo("Settings");
  await harness.assertPagesClean();
  return person.page.getByRole("region", { name: "Updates" });
}

async function assertHasManual(prefix) {
  const page = await run("man", ["drawbridge-start"], { MANPATH: join(prefix, "share/man") });
  assert.match(page, /--passphrase-stdin/);
  const complete = `source "$0"; COMP_WORDS=(drawbridge doc) COMP_CWORD=1; _drawbridge drawbridge doc; echo $COMPREPLY`;
  const completions = join(prefix, "share/bash-completion/completions/drawbridge");
  assert.equal(await run("bash", ["-c", complete, completions]), "doctor\n");
}

function assertHasLicences(prefix) {
  const read = (name) => readFileSync(join(prefix, "share/doc/drawbridge", name), "utf8");
  assert.match(read("LICENSE-MIT"), /The Drawbridge contributors/);
  assert.match(read("LICENSE-APACHE"), /Apache License\s+Version 2\.0/);
  const notices = read("THIRD-PARTY-NOTICES");
  for (const expected of [
    /^webauthn-rs \S+\n {2}Licence: MPL-2\.0\n {2}Source: https:/m,
    /Mozilla Public License Version 2\.0/,
    /Copyright .* Tokio Contributors/,
    // From files that the collecting tool overlooks.
    /Copyright © WHATWG/,
    /^ring \S+: LICENSE-other-bits$/m,
  ]) {
    assert.ok(expected.test(notices), `The notices lack ${expected}`);
  }
  assert.ok(!notices.includes("NOT FOUND"));
}

test("the one-line installer puts a program that runs and updates itself under ~/.local", async () => {
  assert.match(await install(), /Installed Drawbridge 1\.1\.0.*\n.*not on your PATH/);
  await assertHasManual(at(".local"));
  assertHasLicences(at(".local"));
  const updates = await updatesOf(at(".local/bin/drawbridge"));
  await updates.getByText("No newer version was found").waitFor();
  assert.equal(await updates.getByRole("link").getAttribute("href"), codeOf(VERSION));

  // Over the one that is running.
  assert.doesNotMatch(await install({ PATH: `${at(".local/bin")}:/usr/bin:/bin` }), /PATH/);
  assert.deepEqual(readdirSync(at(".local/bin")), ["drawbridge"]);
});

test("the install prefix can have ~", async () => {
  await install({ DRAWBRIDGE_PREFIX: "~/Sam's tools/" });
  assert.match(await run(at("Sam's tools/bin/drawbridge"), ["--version"]), /1\.1\.0/);
});

test("the .deb contains the same files, and leaves updates to the package manager", async () => {
  assert.match(await run("dpkg-deb", ["--field", deb, "Depends"]), /libc6/);
  await run("dpkg-deb", ["--extract", deb, "root"]);
  await assertHasManual(at("root/usr"));
  assertHasLicences(at("root/usr"));
  assert.match(readFileSync(at("root/usr/share/doc/drawbridge/copyright"), "utf8"), /MIT OR Apache-2\.0/);
  releases.requests.length = 0;
  const updates = await updatesOf(at("root/usr/bin/drawbridge"));
  await updates.getByText("left to the package manager").waitFor();
  assert.deepEqual(releases.requests, []);
});

/**
 * Starts a computer with a command such as npx, and then deletes that command's cache. Its agent runs what
 * `start` registered.
 */
async function computerFromCache(name, program, options, cache) {
  const node = harness.node(name);
  const inHome = (path) => join(node.env.HOME, path);
  mkdirSync(inHome(".claude"));
  node.env.PATH += `:${dirname(process.execPath)}`;
  node.binary = program;
  const start = ["start", "--name", name, "--port", "0", "--loopback", "--no-open", "--passphrase-stdin"];
  await node.startAs([...options, "--home", node.home, ...start], {
    env: node.env,
    input: `${node.passphrase}\n`,
  });
  const inCache = (args) => run(program, [...options, "--home", node.home, ...args], node.env);
  await inCache(["guard", "init", "claude-code", "--global"]);
  installSystemctl(node);
  await inCache(["service", "install", "--loopback"]);
  rmSync(inHome(cache), { recursive: true });

  const copy = inHome(".local/share/drawbridge/bin/drawbridge");
  assert.equal(JSON.parse(readFileSync(inHome(".claude.json"))).mcpServers.drawbridge.command, copy);
  assert.equal(serviceOf(node).command[0], copy);
  const hooks = Object.values(JSON.parse(readFileSync(inHome(".claude/settings.json"))).hooks).flat();
  assert.ok(hooks.length > 0 && hooks.every((hook) => JSON.stringify(hook).includes(copy)));
  const [pid] = (await run("pgrep", ["--full", `^${copy} .* start`])).split("\n");
  // Some launchers do not pass a signal on.
  harness.closeLater({ close: () => process.kill(Number(pid), "SIGKILL") });
  const agent = harness.closeLater(await connectAgent(node, { binary: copy }));
  const person = await harness.person(node.url);
  await person.signIn(node.passphrase);
  await person.setUpPasskey();
  return { name, node, agent, person };
}

test("nodes from npx and uvx pair and answer a question after their caches are cleared", async () => {
  const uv = (await run(join(RELEASE, "../pypi"), ["uv", "0.13.8"], tools)).trim();
  const packages = npmPackages.map((path) => `--package=${path}`);
  const npx = ["--offline", "--yes", "--no-update-notifier", ...packages, "drawbridge"];
  const alice = await computerFromCache("alice", join(dirname(process.execPath), "npx"), npx, ".npm");
  const uvx = ["--offline", "--from", wheel, "drawbridge"];
  const bob = await computerFromCache("bob", join(uv, "bin/uvx"), uvx, ".cache/uv");
  await pair(alice, bob, { trusted: true });
  const { id } = await alice.agent.call("ask_peer", { question: "Which port?" });
  await bob.agent.receive("Which port?");
  await bob.agent.call("reply_to_peer", { id, answer: "8081" });
  assert.equal((await alice.agent.replyIn(id, "done")).untrusted_from_other_agent.answer, "8081");
});

test("the formula names the archive and its hash", async () => {
  const [sum] = (await run("sha256sum", [archive])).split(" ");
  const url = `${releases.address}/${basename(archive)}`;
  assert.ok(
    readFileSync(releases.served("drawbridge.rb"), "utf8").includes(`url "${url}"\n      sha256 "${sum}"`),
  );
});

test("an archive that was changed is refused, and nothing is left", async () => {
  appendFileSync(archive, "\0");
  await assert.rejects(install({ DRAWBRIDGE_PREFIX: "other" }), /not the archive that was released/);
  assert.deepEqual(readdirSync(at("other/bin")), []);
  assert.ok(!existsSync(at("other/share")));
});
