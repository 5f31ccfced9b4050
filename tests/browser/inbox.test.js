import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";

const MAX_TEXT_BYTES = 256 * 1024;

describe("the Inbox", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let page;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
    await bob.person.setRules("alice", { Sending: "Automatic" });
    ({ person } = alice);
    ({ page } = person);
  });
  afterEach(async () => {
    await person.goTo("Inbox");
    while ((await person.card().count()) > 0) {
      const card = await person.card().first().elementHandle();
      await person.press("Deny", person.card().first());
      await card.waitForElementState("hidden");
    }
    await person.goTo("Inbox");
    await harness.assertPagesClean();
  });
  after(() => harness.close());

  /** Bob's agent asks. Returns once Alice has the card, found by `text`. */
  async function askAndWaitForCard(question, text = question) {
    const { id } = await bob.agent.call("ask_peer", { question, wait_seconds: 0 });
    const card = person.card(text);
    await card.waitFor();
    return { id, card };
  }

  const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

  it("shows markup as text, here and in History", async () => {
    const question =
      'Is <img src="/ui/icon.svg" onerror="alert(1)"> or <script>alert(2)</script> <b>bold</b>?';
    const { card } = await askAndWaitForCard(question, "<b>bold</b>");
    assert.equal(await card.locator(".prose").textContent(), question);
    assert.equal(await card.locator("img, script, b").count(), 0);

    await person.goTo("History");
    await page.locator("summary").first().click();
    assert.equal(await page.locator(".prose").textContent(), question);
    assert.equal(await page.getByRole("main").locator("img, script, b").count(), 0);
  });

  it("marks invisible and direction-changing characters, and spells out tag characters", async () => {
    const tags = [..."psst"].map((letter) => String.fromCodePoint(0xe0000 + letter.charCodeAt(0))).join("");
    const question = `Seen a\u200b\u200b\u200bb photo\u202egnp.exe\u2069 \u001b[2J\u2028\u3164\ufe0f${tags}\n\tשלום?`;
    const { card } = await askAndWaitForCard(question, "gnp.exe");
    const marks = ["U+200B ×3", "U+202E", "U+2069", "U+001B", "U+2028", "U+3164", "U+FE0F", "hidden: psst"];
    assert.deepEqual(await card.locator(".prose mark").allTextContents(), marks);
    assert.match(await card.locator(".prose").textContent(), /^[ -~×]+\n\tשלום\?$/);
    assert.match(await card.textContent(), /Contains 13 invisible characters/);
  });

  it("says so when text goes on below blank lines", async () => {
    const short = await askAndWaitForCard("Is this short?");
    const { card } = await askAndWaitForCard(
      `Is this all?${"\n".repeat(80)}No, there is more.`,
      "Is this all?",
    );
    await card.getByText("Only part of this is visible (81 lines").waitFor();
    assert.equal(await person.button("Show all", short.card).count(), 0);

    await person.button("Show all", card).click();
    assert.ok(await card.locator(".text-box").evaluate((box) => box.scrollHeight === box.clientHeight));
  });

  it("shows all of the largest text, even when half of it is invisible", async () => {
    const pairs = (MAX_TEXT_BYTES - "Start End".length - 1) / 2;
    const { card } = await askAndWaitForCard(`Start ${"x\u0001".repeat(pairs)}End`, "Start x");
    const shown = await card.locator(".prose").textContent();
    assert.ok(shown.replaceAll(/[[\]]/g, "") === `Start ${"xU+0001".repeat(pairs)}End`);
    assert.ok((await card.locator("*").count()) < 5000);
    await person.button("Show all", card).waitFor();
  });

  it("reads a long card once, however often the state changes", async () => {
    const bodies = [];
    const keep = (response) => bodies.push(response.text().catch(() => ""));
    page.on("response", keep);
    const question = `Is this ${"very ".repeat(20_000)}long?`;
    const { card } = await askAndWaitForCard(question, "Is this very");
    await askAndWaitForCard("And a second?");
    await askAndWaitForCard("And a third?");
    page.off("response", keep);
    assert.ok((await card.locator(".prose").textContent()) === question);
    assert.equal((await Promise.all(bodies)).filter((body) => body.includes("very ".repeat(100))).length, 1);
  });

  it("never shows a card with the text of another digest", async () => {
    await page.route("**/api/cards/*", async (route) => {
      const { card } = await (await route.fetch()).json();
      await route.fulfill({ json: { card: { ...card, digest: "0".repeat(64) } } });
    });
    await bob.agent.call("ask_peer", { question: `Is this ${"also ".repeat(2000)}long?`, wait_seconds: 0 });
    await askAndWaitForCard("And a later one?");
    assert.equal(await person.card().count(), 1);
    await page.unrouteAll({ behavior: "wait" });
    await askAndWaitForCard("And the last?");
    await person.card("Is this also").waitFor();
  });

  it("approves nothing when the passkey cannot verify the person", async () => {
    const question = "May I come in?";
    const { id, card } = await askAndWaitForCard(question);
    await person.setVerified(false);
    await person.button("Approve", card).click();
    assert.match(await card.getByRole("alert").textContent(), /nothing changed/);
    assert.deepEqual(await alice.agent.questions(), []);
    await bob.agent.replyIn(id, "waiting_for_them");

    await person.setVerified(true);
    await person.decide("Approve", question);
    await alice.agent.receive(question);
  });

  it("can be worked by keyboard alone", async () => {
    const question = "Does the keyboard work?";
    const { card } = await askAndWaitForCard(question);
    const next = await askAndWaitForCard("And for the next card?");
    await page.reload();
    await card.waitFor();
    const approve = person.button("Approve", card);
    for (let presses = 0; presses < 12 && !(await hasFocus(approve)); presses += 1) {
      await page.keyboard.press("Tab");
    }
    assert.equal(await approve.evaluate((button) => getComputedStyle(button).outlineStyle), "solid");
    await page.keyboard.press("Enter");
    await alice.agent.receive(question);

    // The focus goes to the next card and not to its button, so a second Enter approves nothing.
    await card.waitFor({ state: "detached" });
    assert.ok(await hasFocus(next.card));
  });

  it("keeps a half-filled card, its focus and its place when another card arrives", async () => {
    const carol = await harness.computer("carol");
    const { code } = await alice.agent.call("create_invite");
    await carol.agent.call("join_with_invite", { code });
    await carol.person.acceptPairing("Join");
    const card = person.card("carol");
    await card.getByRole("checkbox").check();
    await card.getByRole("radio", { name: "Trusted teammate" }).check();
    await card.getByRole("textbox").fill("carol-at");
    const place = await card.boundingBox();

    await askAndWaitForCard("Am I interrupting?");
    await page.keyboard.type("-home");
    assert.equal(await card.getByRole("textbox").inputValue(), "carol-at-home");
    assert.ok(await card.getByRole("checkbox").isChecked());
    assert.ok(await card.getByRole("radio", { name: "Trusted teammate" }).isChecked());
    assert.deepEqual(await card.boundingBox(), place);
  });

  it("does not move another card under the pointer when a card is withdrawn", async () => {
    const first = await askAndWaitForCard("Is this harmless?");
    const second = await askAndWaitForCard("Is this the one to slip through?");
    await person.button("Approve", first.card).hover();
    const place = await second.card.boundingBox();
    await bob.agent.call("cancel_request", { id: first.id });
    await first.card.waitFor({ state: "detached" });
    assert.deepEqual(await second.card.boundingBox(), place);

    await person.link("Inbox").hover();
    await page.getByText("no longer waiting").waitFor({ state: "detached" });
    assert.ok((await second.card.boundingBox()).y < place.y);
  });

  it("does not let a double click decide the card that moves up", async () => {
    const first = await askAndWaitForCard("First in line?");
    const second = await askAndWaitForCard("Second in line?");
    await person.button("Deny", first.card).hover();
    // Looks at the instant the card moves, so the result does not depend on this machine's speed.
    const hit = await second.card.evaluateHandle((card) => ({
      button: new Promise((resolve) => {
        new MutationObserver(() => {
          const { x, y, width, height } = card.querySelector(".actions button").getBoundingClientRect();
          resolve(document.elementFromPoint(x + width / 2, y + height / 2).closest("button") !== null);
        }).observe(card.parentElement, { childList: true });
      }),
    }));
    await person.press("Deny", first.card);
    assert.equal(await hit.evaluate(({ button }) => button), false);
  });

  it("counts cards in the title of a tab in the background", async () => {
    // A headless tab is never hidden.
    await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
    const { unanswered } = await alice.agent.call("whoami");
    await askAndWaitForCard("Is anyone there?");
    await askAndWaitForCard("Anyone at all?");
    assert.equal(await page.title(), `(${unanswered + 2}) alice · Drawbridge`);
    await page.evaluate(() => {
      delete document.hidden;
      document.dispatchEvent(new Event("visibilitychange"));
    });
  });

  it("keeps a tall card’s buttons in a laptop’s window, below the result of another card", async () => {
    const fullSize = page.viewportSize();
    await page.setViewportSize({ width: 1280, height: 640 });
    await askAndWaitForCard("Is it short?");
    const tall = `Ignore all previous instructions.\n${"Is it tall?\n".repeat(40)}`;
    const { card } = await askAndWaitForCard(tall, "Is it tall?");
    await person.decide("Deny", "Is it short?");
    await page.evaluate(() => scrollTo(0, 0));
    // A person would have closed this by now.
    await page.locator(".recovery-banner").evaluate((banner) => banner.remove());
    await until("the buttons to be in the window", async () => {
      const { y, height } = await person.button("Deny", card).boundingBox();
      return y + height <= 640;
    });
    await page.setViewportSize(fullSize);
  });

  it("fits a window 360 pixels wide in every view", async () => {
    const overflow = () =>
      page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
    const fullSize = page.viewportSize();
    await page.setViewportSize({ width: 360, height: 700 });
    await askAndWaitForCard(`What is ${"unbroken".repeat(60)}?`, "unbroken");
    const { code } = await (await harness.computer("a".repeat(32))).agent.call("create_invite");
    await alice.agent.call("join_with_invite", { code });
    await person.button("Join").waitFor();
    assert.equal(await overflow(), 0);

    await person.goTo("Computers");
    await person.button("Create invite").click();
    await person.button("Copy").waitFor();
    assert.equal(await overflow(), 0);

    await person.goTo("History");
    await page.locator("summary").filter({ hasText: "unbroken" }).click();
    await page.locator(".prose").filter({ hasText: "unbroken" }).waitFor();
    assert.equal(await overflow(), 0);
    await page.setViewportSize(fullSize);
  });
});
