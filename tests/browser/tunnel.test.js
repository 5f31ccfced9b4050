import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { connectAgent } from "../support/agent.js";
import { forwardTo } from "../support/forwarder.js";
import { Harness } from "../support/harness.js";

describe("a server's page through a forwarded port, from a laptop with its own node", () => {
  const harness = new Harness();
  let laptop;
  let server;
  let serverAgent;
  let tunnel;
  let person;

  before(async () => {
    laptop = await harness.computer("laptop");
    ({ person } = laptop);
    server = harness.node("server");
    tunnel = harness.closeLater(await forwardTo(server));
    await server.start({ more: ["--page-origin", tunnel.origin] });
    serverAgent = harness.closeLater(await connectAgent(server));
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  // One tab, so one browser profile and one authenticator serve both nodes.
  const atServer = () => person.page.goto(`${tunnel.origin}/ui`);
  const atLaptop = () => person.page.goto(laptop.node.url);

  it("signs in and sets up a passkey, apart from the laptop's", async () => {
    assert.ok(server.program.output.includes(`Through your tunnel, the page is ${tunnel.origin}/ui`));
    await atServer();
    await person.signIn(server.passphrase);
    await person.setUpPasskey();
    assert.equal(await person.page.title(), "server · Drawbridge");
    await atLaptop();
    await person.link("Inbox").waitFor();
    assert.equal(await person.page.title(), "laptop · Drawbridge");
  });

  it("approves on both", async () => {
    const { code } = await serverAgent.call("create_invite");
    await laptop.agent.call("join_with_invite", { code });
    await person.acceptPairing("Join");
    await atServer();
    await person.acceptPairing("Pair");

    const question = "Which port does staging use?";
    await atLaptop();
    await person.goTo("Computers");
    await person.computer("server").waitFor();
    await laptop.agent.call("ask_peer", { question, wait_seconds: 0 });
    await person.decide("Approve", question);
    await atServer();
    await person.decide("Approve", question);
    assert.equal((await serverAgent.receive(question)).peer, "laptop");
  });

  it("refuses a forwarded port that was not named, and says how to name it", async () => {
    const unnamed = harness.closeLater(await forwardTo(server));
    for (const path of ["/ui", "/api/lock"]) {
      const response = await fetch(`${unnamed.origin}${path}`);
      assert.equal(response.status, 403);
      assert.match(await response.text(), /forwarded port.*--page-origin/);
    }
  });

  it("gives the tunnel's address when locked, and is unlocked through it", async () => {
    await server.stop();
    await server.start({ locked: true, more: ["--page-origin", tunnel.origin] });
    assert.ok((await server.run("status")).stdout.includes(`sign in at ${tunnel.origin}/ui`));
    await person.page.getByText("Drawbridge is locked").waitFor();
    await person.signIn(server.passphrase);
    assert.match(await person.setLargestFile(20), /20 MB/);
  });
});
