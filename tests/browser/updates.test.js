import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

// The node replaces its own program, so it runs a copy. The support code reads this when it loads.
const folder = mkdtempSync(join(tmpdir(), "db-bin-"));
const installed = join(folder, "drawbridge");
process.env.DRAWBRIDGE_BIN = installed;
const { Harness } = await import("../support/harness.js");
const { codeOf, Releases } = await import("../support/releases.js");
const { until } = await import("../support/until.js");

const harness = new Harness();
const releases = new Releases();
let alice;
let oldBinary;
let newBinary;

const hash = (content) => createHash("sha256").update(content).digest("hex");
const panel = () => alice.person.page.getByRole("region", { name: "Updates" });

before(async () => {
  await releases.start();
  oldBinary = releases.build("1.1.0");
  newBinary = readFileSync(releases.build("1.2.0"));
  copyFileSync(oldBinary, installed);
  releases.publish("1.1.0", "the same");
  alice = await harness.computer("alice");
});
afterEach(() => harness.assertPagesClean());
after(async () => {
  await harness.close();
  releases.close();
  rmSync(folder, { recursive: true });
});

/** A node checks when it starts, and then not for an hour. */
async function restartAndLook() {
  await alice.node.stop();
  await alice.node.start();
  await alice.person.page.reload();
  await alice.person.signIn(alice.node.passphrase);
  await alice.person.goTo("Settings");
}

async function assertUnchanged() {
  assert.equal(hash(readFileSync(installed)), hash(readFileSync(oldBinary)));
  assert.deepEqual(readdirSync(folder), ["drawbridge"]);
  assert.equal((await alice.agent.call("whoami")).version, "1.1.0");
}

test("the page shows the version and its code, and opening it again does not check a second time", async () => {
  await alice.person.page.reload();
  await alice.person.goTo("Settings");
  await panel().getByText("No newer version was found").waitFor();
  assert.equal(await panel().getByRole("link").getAttribute("href"), codeOf("1.1.0"));
  assert.deepEqual(releases.requests, ["release.json", "release.json.minisig"]);
});

test("a changed manifest, a stranger's signature and a downgrade are refused", async () => {
  const edit = () => {
    const manifest = releases.served("release.json");
    writeFileSync(manifest, readFileSync(manifest, "utf8").replace("Small", "Large"));
  };
  for (const [publish, cause] of [
    [() => releases.publish("1.2.0", "any") && edit(), /signature does not verify/],
    [() => releases.publish("1.2.0", "any", { signer: "stranger" }), /signature does not verify/],
    [() => releases.publish("1.0.9", "any"), /older, so it was refused/],
  ]) {
    publish();
    await restartAndLook();
    await panel().getByText(cause).waitFor();
    assert.equal(await alice.person.button("Install update").count(), 0);
    assert.equal((await alice.agent.call("whoami")).update_available, false);
  }
});

test("a tampered binary is refused without being run", async () => {
  const evidence = join(alice.node.env.HOME, "ran");
  const script = (line) => `#!/bin/sh\n${line}\necho 1.2.0\n`;
  const served = releases.publish("1.2.0", script(`#     ${evidence}`));
  writeFileSync(served, script(`touch ${evidence}`));
  await restartAndLook();
  await assert.rejects(alice.person.press("Install update"), /not the binary that was signed/);
  assert.ok(!readdirSync(alice.node.env.HOME).includes("ran"));
  await assertUnchanged();
});

test("a signed binary that does not run, or is another version, leaves the old one", async () => {
  for (const [binary, cause] of [
    ["#!/no/such/interpreter\n", /does not run here/],
    [readFileSync(oldBinary), /failed its trial/],
  ]) {
    releases.publish("1.2.0", binary);
    await restartAndLook();
    await assert.rejects(alice.person.press("Install update"), cause);
    await assertUnchanged();
  }
});

test("a new version that passes its trial and then does not start is replaced by the old one", async () => {
  releases.publish("1.2.0", '#!/bin/sh\nchmod a-x "$0"\necho 1.2.0\n');
  await restartAndLook();
  await alice.person.button("Install update").click();
  await panel().getByText("the old one was put back").waitFor();
  await assertUnchanged();
});

test("an update installs only with a passkey, and restarts in place with the person signed in", async () => {
  releases.publish("1.2.0", newBinary, { changes: "<b>Faster</b> searches." });
  await restartAndLook();
  await panel().getByText("<b>Faster</b> searches.").waitFor();
  const link = panel().getByRole("link", { name: "See the exact code" });
  assert.equal(await link.getAttribute("href"), codeOf("1.2.0"));
  const { update_available, update } = await alice.agent.call("whoami");
  assert.ok(update_available);
  assert.deepEqual(update.available, {
    version: "1.2.0",
    changes: "<b>Faster</b> searches.",
    code: codeOf("1.2.0"),
  });

  releases.requests.length = 0;
  await alice.person.setVerified(false);
  await assert.rejects(alice.person.press("Install update"), /did not confirm/);
  await alice.person.setVerified(true);
  assert.deepEqual(releases.requests, []);
  await assertUnchanged();

  await alice.person.button("Install update").click();
  await alice.node.program.printed(/restarted as version 1\.2\.0/);
  await panel().getByText("This is version 1.2.0").waitFor();
  assert.equal(hash(readFileSync(installed)), hash(newBinary));
  assert.equal(hash(readFileSync(`${installed}.old`)), hash(readFileSync(oldBinary)));
  await until("the tools", () =>
    alice.agent.call("whoami").then(
      ({ version }) => version === "1.2.0",
      () => false,
    ),
  );
  assert.match(await alice.person.setLargestFile(5), /Saved/);
  assert.equal(await alice.node.stop(), 0, "it is still the process that was started");
});
