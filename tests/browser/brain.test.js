import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { Harness } from "../support/harness.js";
import { until } from "../support/until.js";

const POSTGRES = {
  title: "Use Postgres for orders",
  decision: "Orders live in one Postgres database.",
  why: "We need transactions across the café tables.",
  alternatives: ["SQLite: one writer", "Dynamo: no joins,\nand no local copy"],
  sources: ["docs/adr-7.md", "https://example.org/bench"],
  tags: ["storage", "cost, mostly"],
};

describe("the Brain view", () => {
  const harness = new Harness();
  let node;
  let agent;
  let person;
  let page;

  before(async () => {
    ({ node, agent, person } = await harness.computer("alice"));
    ({ page } = person);
    await person.goTo("Brain");
  });
  afterEach(async () => {
    await search("");
    await harness.assertPagesClean();
  });
  after(() => harness.close());

  const record = (title, rest) =>
    agent.call("record_decision", { title, decision: "Settled.", why: "It is simpler.", ...rest });
  const search = (words) => page.getByRole("searchbox", { name: "Search decisions" }).fill(words);
  const stored = async (query) => (await agent.call("search_my_brain", { query })).decisions;
  const titles = () => person.card().getByRole("heading").allTextContents();

  async function assertFinds(words, expected) {
    await search(words);
    let shown;
    await until(
      () => `${expected} for "${words}", not ${shown}`,
      async () => {
        shown = await titles();
        return String(shown) === String(expected);
      },
    );
  }

  it("says how to record the first decision, and then shows it in full", async () => {
    await page.getByText(/tell your agent/).waitFor();
    const { shared } = await agent.call("record_decision", POSTGRES);
    assert.equal(shared, false);
    const shown = await person.card(POSTGRES.title).textContent();
    for (const text of Object.values(POSTGRES).flat()) assert.ok(shown.includes(text), text);
    assert.match(shown, /Private/);
    assert.ok(shown.includes(String(new Date().getFullYear())));
    assert.equal(await person.card().getByRole("link").count(), 0);
    assert.ok(await page.getByText(/tell your agent/).isHidden());
  });

  it("searches as the person types: ranked, by prefix, without accents, in Chinese and Hindi", async () => {
    await record("Back up nightly", { why: "Postgres has no replica yet." });
    await record("缓存方案", { decision: "我们选择使用内存数据库来保存会话。" });
    await record("भुगतान सेवा", { decision: "हम भुगतान के लिए नया डेटाबेस चुनते हैं।" });

    await assertFinds("postg", [POSTGRES.title, "Back up nightly"]);
    await assertFinds("CAFE", [POSTGRES.title]);
    await assertFinds("数据库", ["缓存方案"]);
    await assertFinds("डेटाबेस", ["भुगतान सेवा"]);
    await assertFinds("zeppelin & blimp #1", []);
    await page.getByText("No decision matches").waitFor();
    assert.equal((await stored("会话"))[0].title, "缓存方案");
  });

  it("gives the same decisions to `drawbridge brain WORDS`", async () => {
    const { code, stdout } = await node.run("brain", "orders", "transactions");
    assert.equal(code, 0);
    for (const text of [POSTGRES.title, POSTGRES.why, "docs/adr-7.md"])
      assert.ok(stdout.includes(text), text);
    assert.ok(!stdout.includes("nightly"));
    const { decisions } = JSON.parse((await node.run("brain", "--json", "भुगतान")).stdout);
    assert.deepEqual(
      decisions.map(({ title }) => title),
      ["भुगतान सेवा"],
    );
  });

  it("shows markup as text, and marks invisible characters", async () => {
    const markup = '<img src="/ui/icon.svg" onerror="alert(1)"><b>bold</b></textarea>';
    const lists = { alternatives: [markup], sources: [markup], tags: [markup] };
    await record(markup, { decision: markup, why: `${markup}\u202e`, ...lists });
    const card = person.card("<b>bold</b>");
    assert.equal((await card.textContent()).split(markup).length - 1, 6);
    assert.deepEqual(await card.locator("mark").allTextContents(), ["U+202E"]);
    await person.button("Edit", card).click();
    assert.equal(await card.getByLabel("Decision", { exact: true }).inputValue(), markup);
    assert.equal(await card.locator("img, b").count(), 0);
    await person.button("Cancel", card).click();
  });

  it("saves a new decision only on a touch, and keeps the text when that fails", async () => {
    await person.button("New decision").click();
    await page.getByLabel("Title").fill("Release on Tuesdays");
    await page.getByLabel("Decision", { exact: true }).fill("One release a week.");
    await page.getByLabel("Why").fill("Nobody is on call at weekends.");
    await page.getByLabel("Alternatives").fill("Daily\n\nMonthly");
    await page.getByLabel("Tags").fill("process, releases,");
    await person.setVerified(false);
    await assert.rejects(person.press("Save decision"), /nothing changed/);
    assert.deepEqual(await stored("Tuesdays"), []);

    await person.setVerified(true);
    await person.button("Save decision").click();
    await person.card("Release on Tuesdays").waitFor();
    const [{ alternatives, sources, tags, shared }] = await stored("Tuesdays");
    assert.deepEqual(
      { alternatives, sources, tags, shared },
      { alternatives: ["Daily", "Monthly"], sources: [], tags: ["process", "releases"], shared: false },
    );
  });

  it("keeps a half-typed edit through live changes, searches and a look at another view", async () => {
    const card = person.card(POSTGRES.title);
    await person.button("Edit", card).click();
    await card.getByLabel("Why").fill("Half");
    await record("Arrives meanwhile");
    await person.card("Arrives meanwhile").waitFor();
    await page.keyboard.type(" typed.");
    await search("meanwhile");
    await page.getByText("1 match").waitFor();
    await person.goTo("Inbox");
    await person.goTo("Brain");
    assert.equal(await card.getByLabel("Why").inputValue(), "Half typed.");

    await person.press("Save decision", card);
    await assertFinds("meanwhile", ["Arrives meanwhile"]);
    const [{ id, updated, shared, ...content }] = await stored("orders");
    assert.deepEqual(content, { ...POSTGRES, why: "Half typed." });
  });

  it("rescues the text of an edit whose decision another tab deleted", async () => {
    await record("Two tabs");
    const card = person.card("Two tabs");
    await person.button("Edit", card).click();
    await card.getByLabel("Why").fill("Written in the first tab.");

    const other = await page.context().newPage();
    await other.goto(`${node.url}#/brain`);
    const theirs = other.getByRole("article", { name: "Two tabs" });
    await person.button("Delete", theirs).click();
    await person.button("Delete permanently", theirs).click();
    await theirs.waitFor({ state: "detached" });
    await other.close();

    await assert.rejects(person.press("Save decision", card), /deleted elsewhere/);
    await person.button("Keep as a new decision", card).click();
    const { why } = await until("the new decision", async () => (await stored("tabs"))[0]);
    assert.equal(why, "Written in the first tab.");
  });

  it("deletes after a confirmation, with no touch", async () => {
    const touches = person.touches;
    const card = person.card("Back up nightly");
    await person.button("Delete", card).click();
    await person.button("Keep it", card).click();
    assert.equal((await stored("nightly")).length, 1);
    await person.button("Delete", card).click();
    await person.press("Delete permanently", card);
    await card.waitFor({ state: "detached" });
    assert.deepEqual(await stored("nightly"), []);
    assert.equal(person.touches, touches);
  });

  it("pages, and turns back when the last page empties", async () => {
    for (let count = 0; count < 31; count += 1) await record(`Filler ${count}`);
    await search("filler");
    await page.getByText("31 matches").waitFor();
    const first = await titles();
    assert.equal(first.length, 30);
    await person.button("Next").click();
    await page.getByText("Page 2").waitFor();
    assert.equal(new Set([...first, ...(await titles())]).size, 31);

    await person.button("Delete").click();
    await person.press("Delete permanently");
    await page.getByText("30 matches").waitFor();
    assert.equal(await person.card().count(), 30);
  });
});
