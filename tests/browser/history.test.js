import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness, pair } from "../support/harness.js";
import { until } from "../support/until.js";

describe("searching History", () => {
  const harness = new Harness();
  let alice;
  let person;
  let page;

  before(async () => {
    alice = await harness.computer("alice");
    ({ person } = alice);
    ({ page } = person);
    for (const [name, answer] of [
      ["bob", "In Zürich, by the lake."],
      ["carol", "在上海的机房。"],
    ]) {
      const peer = await harness.computer(name);
      await pair(alice, peer, { trusted: true });
      const question = `Where does ${name} keep the server?`;
      const { id } = await alice.agent.call("ask_peer", { peer: name, question, wait_seconds: 0 });
      await peer.agent.receive(question);
      await peer.agent.call("reply_to_peer", { id, answer, sources: ["hosts.txt"] });
      await alice.agent.replyIn(id, "done");
    }
    await person.goTo("History");
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  async function assertLists(words, computer, expected) {
    await page.getByRole("searchbox", { name: "Search History" }).fill(words);
    await page.getByLabel("Computer", { exact: true }).selectOption({ label: computer });
    let shown;
    await until(
      () => `${expected}, not ${shown}`,
      async () => {
        shown = await page.locator(".history-title").allTextContents();
        return String(shown) === String(expected);
      },
    );
  }

  it("finds words in questions and answers, and opens a row in full", async () => {
    await assertLists("server", "All computers", ["Question to carol", "Question to bob"]);
    await assertLists("上海", "All computers", ["Question to carol"]);
    await assertLists("ZURICH lake", "All computers", ["Question to bob"]);
    const row = await person.openHistory("Question to bob");
    await row.getByText("In Zürich, by the lake.").waitFor();
    await row.getByText("hosts.txt").waitFor();
  });

  it("filters by computer, alone and with words", async () => {
    await assertLists("", "carol", ["Question to carol", "Pairing with carol"]);
    await assertLists("server", "bob", ["Question to bob"]);
    await assertLists("上海", "bob", []);
    await page.getByText("Nothing in History matches.").waitFor();
    assert.ok(await page.getByText("Nothing has happened yet").isHidden());
  });

  it("searches beyond the first page, and starts each search at its first page", async () => {
    await person.setRules("bob", { Sending: "Ask me" });
    for (let count = 0; count < 35; count += 1) {
      const { id } = await alice.agent.call("ask_peer", {
        peer: "bob",
        question: `Filler ${count}?`,
        wait: 0,
      });
      await alice.agent.call("cancel_request", { id });
    }
    await person.goTo("History");
    await assertLists("filler", "bob", Array(30).fill("Question to bob"));
    await person.button("Older").click();
    await page.getByText("Page 2").waitFor();
    assert.equal(await page.locator("summary").count(), 5);
    await assertLists("lake", "bob", ["Question to bob"]);
  });

  it("still offers a computer that was unpaired", async () => {
    await person.goTo("Computers");
    await person.button("Unpair", person.computer("carol")).click();
    await person.press("Unpair carol");
    await page.reload();
    await person.goTo("History");
    await assertLists("server", "carol", ["Question to carol"]);
  });
});
