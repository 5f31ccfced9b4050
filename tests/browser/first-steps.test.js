import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { connectAgent } from "../support/agent.js";
import { readFolder, writeRepository } from "../support/files.js";
import { Harness } from "../support/harness.js";
import { events, ScriptedClaude } from "../support/scripted-agent.js";

/** It passes every second check, and answers with the first line of the project's README. */
const ANSWER_FROM_README = `case "$* $(cat)" in
  *asks_for_change*) ${events.ended('{"asks_for_change": false, "asks_for_secret": false}')} ;;
  *) printf '{"type":"result","subtype":"success","is_error":false,"result":"%s"}\\n' "$(head -n 1 README)" ;;
esac`;

describe("from two fresh homes to the first answer", () => {
  const harness = new Harness();
  let maya;
  let sam;

  async function newcomer(name, project, readme) {
    const node = harness.node(name);
    new ScriptedClaude(node).install("2.1.358", ANSWER_FROM_README);
    writeRepository(node, project, { README: `${readme}\n` });
    await node.start();
    const person = await harness.person(node.url, { hasPrf: true, viewport: { width: 1280, height: 720 } });
    const { page } = person;
    const checklist = page.getByRole("region", { name: "First steps" });
    return { node, person, page, checklist, project, readme };
  }

  before(async () => {
    maya = await newcomer("maya", "shop", "The shop sells tea.");
    sam = await newcomer("sam", "billing", "Billing sends the invoices.");
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const passkeyUses = () => [maya, sam].map(({ person }) => person.enrolments + person.touches);
  const stepStates = ({ checklist }) => checklist.locator(".step-title .tag").allTextContents();
  const status = ({ page }, path, init) =>
    page.evaluate(async ([path, init]) => (await fetch(path, init)).status, [path, init]);

  async function fillPairingCard({ person, project }) {
    const card = person.card("Safety number");
    assert.ok(await card.getByRole("radio", { name: "Ask me each time" }).isChecked());
    await card.getByText("Each request, in or out, waits for your approval.").waitFor();
    await card.getByRole("radio", { name: "Trusted teammate" }).check();
    await person.button("Share a folder…", card).click();
    await person.fill(card, { Folder: `~/${project}`, "Wake an agent to answer": "Claude Code" });
    await card
      .getByText(`can then ask about and fetch from ${project}, and Claude Code is woken to answer.`)
      .waitFor();
    const hiddenHeight = (body) => body.scrollHeight - body.clientHeight;
    assert.equal(await card.locator(".card-body").evaluate(hiddenHeight), 0);
    return card;
  }

  it("takes two touches a person, and no command but start", async () => {
    for (const each of [maya, sam]) {
      await each.person.signIn(each.node.passphrase);
      await each.person.setUpPasskey();
      await each.checklist.getByText("Found Claude Code 2.1.358.").waitFor();
      assert.deepEqual(await stepStates(each), ["Done", "To do", "To do", "To do", "To do"]);
    }
    await maya.person.button("Create invite").click();
    await sam.person.fill(sam.checklist, {
      "Paste an invite": await maya.checklist.getByText(/^drb1-/).textContent(),
    });
    await sam.person.button("Use invite").click();
    await sam.person.press("Join", await fillPairingCard(sam));
    const pairCard = await fillPairingCard(maya);
    await pairCard.getByRole("checkbox").check();
    await maya.person.press("Pair", pairCard);
    await sam.page.getByText("your Automatic rules are Ask me").waitFor();
    await sam.person.press("The numbers match");

    await maya.person.fill(maya.checklist, { "Who to ask": "sam, about billing" });
    assert.deepEqual(await stepStates(maya), ["Done", "Done", "Done", "Done", "To do"]);
    await maya.person.button("Send the test question").click();
    await maya.checklist.getByText(sam.readme).waitFor();
    assert.deepEqual(passkeyUses(), [2, 2]);

    await maya.person.button("Finish").click();
    await maya.page.reload();
    await maya.page.getByText("Nothing is waiting for you").waitFor();
    for (const { checklist } of [maya, sam]) await checklist.waitFor({ state: "hidden" });
  });

  it("takes one touch a side for a later question on Ask me", async () => {
    const askMe = { Questions: "Ask me", Sending: "Ask me" };
    await maya.person.setRules("sam", askMe);
    await sam.person.setRules("maya", askMe);
    sam.agent = harness.closeLater(await connectAgent(sam.node));
    const before = passkeyUses();

    const { id } = await sam.agent.call("ask_peer", { question: "What is sold?", wait_seconds: 0 });
    await sam.person.decide("Approve", "What is sold?");
    await maya.person.goTo("Inbox");
    await maya.person.fill(maya.person.card("What is sold?"), { "Send the answer too": true });
    await maya.person.decide("Approve", "What is sold?");
    assert.equal((await sam.agent.replyIn(id, "done")).untrusted_from_other_agent.answer, maya.readme);
    assert.deepEqual(passkeyUses(), [before[0] + 1, before[1] + 1]);
  });

  it("lets a grant take in the waiting cards that it lists, and no later one", async () => {
    const ask = (question) => sam.agent.call("ask_peer", { question, wait_seconds: 0 });
    for (const question of ["Which tea is green?", "Which tea is black?"]) await ask(question);
    const card = sam.person.card("Which tea is green?");
    await sam.person.card("Which tea is black?").waitFor();
    await sam.person.button("Allow more like this…", card).click();
    await sam.person.fill(card, { "Also approve the waiting card below": true });
    await card.getByText("Which tea is black?").waitFor();
    await ask("Which tea is white?");
    await sam.person.card("Which tea is white?").waitFor();
    await sam.person.decide("Allow", "Which tea is green?");
    await maya.person.card("Which tea is black?").waitFor();
    assert.match(await sam.person.card().textContent(), /Which tea is white/);
  });

  it("says that an invite has been used, and that a sign-in has expired", async () => {
    const carol = await harness.computer("carol");
    await maya.person.goTo("Computers");
    await maya.person.button("Create invite").click();
    const code = await maya.page.getByText(/^drb1-/).textContent();
    await carol.agent.call("join_with_invite", { code });
    await carol.person.acceptPairing("Join");
    await maya.page.getByText("That invite has been used").waitFor();

    await carol.node.stop();
    await carol.node.start();
    await carol.person.page.getByText("Your sign-in has expired").waitFor();
    // Her passkey has no PRF extension.
    assert.equal(await carol.person.button("Use your passkey").count(), 0);
  });

  it("signs in and unlocks with one touch, but not with the secret alone", async () => {
    const { node, person, page } = sam;
    await person.button("Sign out").click();
    const [request] = await Promise.all([
      page.waitForRequest("**/api/sign-in/finish"),
      person.button("Use your passkey").click(),
    ]);
    await person.link("Inbox").waitFor();
    const recorded = request.postDataJSON();
    const stored = [
      ...Object.values(readFolder(node.home)),
      readFileSync(join(node.home, "private/vault.db"), "hex"),
      await page.evaluate(() => JSON.stringify([localStorage, sessionStorage])),
    ];
    const { output } = recorded.secret;
    assert.ok(output.length === 64 && stored.every((text) => !text.includes(output)));

    await node.stop();
    await node.start({ locked: true });
    await page.getByText("Drawbridge is locked").waitFor();
    const { ceremony } = await page.evaluate(
      async (id) => (await fetch(`/api/sign-in/start?input_id=${id}`, { method: "POST" })).json(),
      recorded.secret.input_id,
    );
    const replay = { method: "POST", body: JSON.stringify({ ...recorded, ceremony }) };
    assert.equal(await status(sam, "/api/sign-in/finish", replay), 403);
    assert.match(await page.evaluate(async () => (await fetch("/api/lock")).text()), /"locked":true/);

    const touches = person.touches;
    await person.button("Use your passkey").click();
    await person.link("Inbox").waitFor();
    assert.equal(person.touches, touches + 1);

    await node.stop();
    await node.start({ locked: true });
    await person.signIn(node.passphrase);
    await person.link("Inbox").waitFor();
  });

  it("gets the secret only with this page's storage, and renews the key slot without it", async () => {
    const { node, person, page } = sam;
    async function signInWithPasskey() {
      const [request] = await Promise.all([
        page.waitForRequest("**/api/sign-in/finish"),
        person.button("Use your passkey").click(),
      ]);
      await person.link("Inbox").waitFor();
      return request.postDataJSON().secret.output;
    }
    async function clearStorage() {
      await page.evaluate(() => localStorage.clear());
      await page.reload();
    }
    async function restartLocked() {
      await node.stop();
      await node.start({ locked: true });
      await page.getByText("Drawbridge is locked").waitFor();
    }

    await person.button("Sign out").click();
    const first = await signInWithPasskey();
    // A page on another port has the same passkey and the same scripts, but not this storage.
    await clearStorage();
    const second = await signInWithPasskey();
    assert.notEqual(second, first);
    await restartLocked();
    assert.equal(await signInWithPasskey(), second);

    await restartLocked();
    await clearStorage();
    await page.getByText("Use the passphrase this time").waitFor();
    assert.equal(await person.button("Use your passkey").count(), 0);
    await person.signIn(node.passphrase);
    await person.setRules("maya", { Brain: "Never" });
    await restartLocked();
    await signInWithPasskey();
  });
});
