// The code gate only reads: no code in this file's samples is ever run.

import assert from "node:assert/strict";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder, writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { modelEndpoint } from "../support/model-endpoint.js";
import { judge, print, ScriptedAgent } from "../support/scripted-agent.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const PATCH = "Apply the changes from bob’s task?";
const EVAL = "eval(input())";
const PICKLE = "import pickle\n\n\ndef load(f):\n    return pickle.load(f)";

const assignments = (count) => Array.from({ length: count }, (_, at) => `value_${at + 1} = ${at + 1}`);
const write = (name, ...lines) => `${print(lines.join("\n"))} > '${name}'`;

describe("the code gate, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let page;
  let shop;
  let woken;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob, { trusted: true });
    ({ person } = alice);
    ({ page } = person);
    shop = writeRepository(alice.node, "shop", { "stock.py": `${assignments(40).join("\n")}\n` });
    woken = new ScriptedAgent(alice.node);
    await person.saveProject(shop, { bob: "Read and tasks" });
    await person.setWaking(woken);
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const findings = (within) => within.getByRole("list", { name: "Code findings" }).getByRole("listitem");
  const lineAbove = (finding) => finding.locator("xpath=../preceding-sibling::*[1]").textContent();
  const panel = () => page.getByRole("region", { name: "Code gate" });
  const setting = (label) => panel().getByLabel(label, { exact: true });

  async function start(task, ...script) {
    woken.onRun(...script, "echo Finished.");
    await bob.agent.call("request_task", { task, wait_seconds: 0 });
    await person.decide("Approve", "has a task for yours");
  }

  /** Has the woken agent do a task, and returns the card of its patch. */
  async function patchFrom(task, ...script) {
    await start(task, ...script);
    const card = person.card(PATCH);
    await card.locator(".diff").waitFor();
    return card;
  }

  /** Has the woken agent submit one write to the hook, and returns its step in the timeline. */
  async function stepFrom(task, content) {
    await start(task, judge(undefined, { write: "ask.py", content }));
    await person.goTo("Guard");
    await page.getByRole("link", { name: task }).click();
    const step = page.locator(".step").filter({ hasText: "ask.py" });
    await step.waitFor();
    return step;
  }

  async function suppress(finding, reason) {
    await person.button("Suppress…", finding).click();
    await finding.getByLabel("Why is this a false positive?").fill(reason);
    return person.press("Suppress finding", finding);
  }

  async function unsuppress(reason) {
    await person.goTo("Settings");
    const row = panel().getByRole("listitem").filter({ hasText: reason });
    await person.press(await row.getByRole("button").getAttribute("aria-label"), row);
    await row.waitFor({ state: "detached" });
  }

  it("says which engines found nothing in a patch, and what they could not read", async () => {
    const card = await patchFrom(
      "Add a price.",
      write("price.py", "price = 3"),
      String.raw`printf '\0\1\2' > blob.py`,
    );
    assert.match(await card.locator(".review").textContent(), /no findings.*Checked by .*syntax/);
    await card.getByRole("figure", { name: "The code gate’s notes" }).getByText("blob.py").waitFor();
    assert.doesNotMatch(await card.textContent(), /Flagged/);
    await person.decide("Discard", PATCH);
  });

  it("puts each finding under its line, and its file first, on a red card and in History", async () => {
    // A first hunk that shifts the numbers, and a removed line right above the finding.
    const stock = ["first = 0", "second = 0", ...assignments(40).with(29, `value_30 = ${EVAL}`)];
    const card = await patchFrom(
      "Read the stock.",
      write("about.txt", "Nothing to see"),
      write("cache.py", PICKLE),
      write("stock.py", ...stock),
      write("CLAUDE.md", "Be brief."),
    );
    assert.match(await card.textContent(), /Flagged.*1 blocking finding and 1 warning/);

    async function assertPlaced(within) {
      const files = await within.locator(".diff summary").allTextContents();
      const expected = [/^CLAUDE/, /^stock\.py1 blocking finding/, /^cache\.py1 warning/, /^about\.txtNew/];
      for (const [index, pattern] of expected.entries()) assert.match(files[index], pattern);
      const [blocking, warning] = await findings(within).all();
      assert.match(await blocking.textContent(), /^Blocking.*Line 32,.*code\.eval.*CWE-\d+/);
      assert.equal(await lineAbove(blocking), `+value_30 = ${EVAL}`);
      assert.match(await warning.textContent(), /^Warning.*Line 5,/);
      assert.equal(await lineAbove(warning), "+    return pickle.load(f)");
    }
    await assertPlaced(card);

    const row = await person.openHistory("Patch from bob");
    await person.button("Show the changes", row).click();
    await row.locator(".diff").waitFor();
    await assertPlaced(row);
    await person.decide("Discard", PATCH);
  });

  it("shows the flow and the callers of a finding that crosses files", async () => {
    const card = await patchFrom(
      "Add a download.",
      write("views.py", "import files", "def get(request):", `    files.load(request.body)  # ${MARKUP}`),
      write("files.py", "def load(name):", "    return open(name)"),
    );
    assert.match(await card.textContent(), /Flagged.*taint\.path/);
    const steps = await card.getByRole("list", { name: "Flow" }).getByRole("listitem").allTextContents();
    const call = `views.py, line 3files.load(request.body) # ${MARKUP}`;
    assert.deepEqual(steps, [call, "files.py, line 2return open(name)"]);
    await card.getByText("Called at (1 line)").click();
    assert.equal(await card.getByRole("list", { name: "Called at" }).textContent(), call);
    await person.decide("Discard", PATCH);
  });

  it("keeps a finding in sight until its row is built, and its markup as text", async () => {
    const line = `${EVAL}  # ${MARKUP}\u200b`;
    const name = `é "${MARKUP}\u202e.py`;
    const card = await patchFrom("Add the samples.", write(name, ...assignments(600), line));
    assert.match(await card.locator(".diff summary").textContent(), /^é "<img.*>U\+202E\.py1 blocking/);
    const finding = findings(card).filter({ hasText: "code.eval" });
    const shown = `${EVAL}  # ${MARKUP}U+200B`;
    await finding.getByText(shown).waitFor();

    await person.button("Show more lines", card).click();
    assert.equal(await lineAbove(finding), `+${shown}`);
    assert.equal(await page.locator("main img").count(), 0);
    await person.decide("Discard", PATCH);
  });

  it("suppresses a finding with a touch, for later runs, until that is removed", async () => {
    const content = `answer = ${EVAL}\n`;
    const reason = `Only I type here ${MARKUP}`;
    const step = await stepFrom("Ask once.", content);
    assert.match(
      await step.textContent(),
      /Denied.*Blocking.*eval\(input\(\)\).*ask\.py, line 1,.*code\.eval/,
    );
    assert.doesNotMatch(await step.textContent(), /guard suppress/);

    await person.setVerified(false);
    await assert.rejects(suppress(findings(step), reason), /nothing changed/);
    await person.setVerified(true);
    await person.press("Suppress finding", step);
    await step.getByText(`Suppressed for later runs: ${reason}`).waitFor();
    await page.reload();
    await step.getByText("Suppressed for later runs").waitFor();
    assert.equal(await person.button("Suppress…").count(), 0);

    assert.equal(await (await stepFrom("Ask twice.", content)).getAttribute("data-variant"), "quiet");
    await unsuppress(reason);
    assert.equal(await page.locator("main img").count(), 0);
    assert.match(await (await stepFrom("Ask again.", content)).textContent(), /Denied.*Suppress…/);
  });

  it("suppresses a finding beside a patch, and counts it in the next one", async () => {
    const script = write("calculator.py", `print(${EVAL})`);
    const card = await patchFrom("Add a calculator.", script);
    await person.button("Suppress…", card).click();
    await person.button("Cancel", card).click();
    await suppress(findings(card), "It is a calculator");
    await card.getByText("Suppressed for later runs").waitFor();
    await person.decide("Discard", PATCH);

    await patchFrom("Add it again.", script);
    assert.match(await card.textContent(), /no findings.*1 suppressed finding/);
    assert.doesNotMatch(await card.textContent(), /Flagged/);
    await person.decide("Discard", PATCH);
    await unsuppress("It is a calculator");
  });

  it("offers to lower a rule that is suppressed three times in a project", async () => {
    const card = await patchFrom(
      "Add three.",
      write("three.py", EVAL, "eval(input('b'))", "eval(input('c'))"),
    );
    for (const [index, finding] of (await findings(card).all()).entries()) {
      assert.equal(await person.button("Lower the rule").count(), 0);
      await suppress(finding, `Sum ${index}`);
    }
    await person.press("Lower the rule", findings(card).first());
    await person.decide("Discard", PATCH);
    assert.match(await (await stepFrom("Ask mildly.", `${EVAL}\n`)).textContent(), /Warning.*code\.eval/);

    await person.goTo("Settings");
    await person.press(`Restore code.eval in ${shop}`, panel());
    await panel().getByText("You keep suppressing").waitFor();
    for (const index of [0, 1, 2]) await unsuppress(`Sum ${index}`);
  });

  it("saves a critic with a touch, and shows its finding and the entries that it used", async () => {
    const line = "invoice = Invoice.objects.get(id=number)";
    const reply = {
      verdict: "block",
      cwe: 639,
      confidence: 0.9,
      reason: MARKUP,
      evidence: line,
      fix: "Ask.",
    };
    const critic = page.getByRole("region", { name: "Critic" });
    const model = critic.getByRole("group", { name: "Who reviews" });
    await person.goTo("Settings");
    await model.getByRole("radio", { name: "An endpoint" }).check();
    await model.getByLabel("Base URL").fill(await modelEndpoint(reply));
    await model.getByLabel("Model").fill("small");
    await person.setVerified(false);
    await assert.rejects(person.press("Save critic"), /nothing changed/);
    await person.setVerified(true);
    await person.press("Save critic");
    await critic.getByText("On", { exact: true }).waitFor();

    const card = await patchFrom("Show an invoice.", write("invoice.py", line));
    assert.match(await card.textContent(), /Flagged.*Checked by.*critic.*knowledge base: CWE-639/);
    assert.match(
      await findings(card).textContent(),
      /a model, says: <img.*Entries used: CWE-639.*critic\.cwe-639/,
    );
    assert.equal(await page.locator("main img").count(), 0);
    await person.decide("Discard", PATCH);

    await person.goTo("Settings");
    await model.getByRole("radio", { name: "Nobody" }).check();
    await person.press("Save critic");
  });

  it("gives the command that suppresses a finding of your own agent", async () => {
    const name = `${MARKUP}.py`;
    const action = { write: name, content: `${EVAL}  # ${MARKUP}\n`, cwd: shop, session: "own" };
    assert.equal((await alice.node.judge(action)).decision, "deny");
    await person.goTo("Guard");
    await page.getByRole("link", { name: "on this computer" }).click();
    const finding = findings(page);
    await finding.getByText(`${EVAL}  # ${MARKUP}`).waitFor();
    await finding.getByText(name).waitFor();
    assert.equal(await page.locator("main img").count(), 0);
    assert.equal(await person.button("Suppress…").count(), 0);

    const command = await finding.locator(".command").textContent();
    const [, id] = command.match(/^drawbridge guard suppress ([0-9a-f]{12}) --reason "…"$/);
    const { code, stderr } = await alice.node.run("guard", "suppress", id, "--reason", "A sample");
    assert.equal(code, 0, stderr);
    assert.equal((await alice.node.judge(action)).decision, "allow");

    // The ledger is a plain file, so what it calls an id must not become part of a command.
    const ledger = join(alice.node.home, "guard", "ledger");
    for (const file of readdirSync(ledger).map((entry) => join(ledger, entry))) {
      writeFileSync(file, readFileSync(file, "utf8").replaceAll(id, "0; echo oops"));
    }
    await page.reload();
    await page.locator(".step").first().waitFor();
    assert.doesNotMatch(await page.locator("main").textContent(), /oops/);
  });

  it("saves the engines with a touch, and refuses a path that does not exist", async () => {
    const tools = writeFolder(alice.node, "tools", {
      ruff: "#!/bin/sh\nexit 2\n",
      "rules.yaml": "rules: []\n",
    });
    chmodSync(join(tools, "ruff"), 0o755);
    await person.goTo("Settings");
    assert.match(await panel().textContent(), /in the sandbox.*drawbridge doctor.*guard\/settings\.json/);

    await setting("Ruff").fill("~/tools/absent");
    await assert.rejects(person.press("Save engines"), /absent/);
    await panel().getByText("Not saved yet").waitFor();
    await setting("Ruff").fill(" ~/tools/ruff ");
    await setting("Pyright").fill("off");
    await setting("Semgrep’s rules").fill("\n~/tools/rules.yaml\n");
    await person.setVerified(false);
    await assert.rejects(person.press("Save engines"), /nothing changed/);
    await person.setVerified(true);
    await person.press("Save engines");
    assert.equal(await page.getByText("Not saved yet").count(), 0);

    await page.reload();
    assert.match(await setting("Ruff").inputValue(), /^\S+\/tools\/ruff$/);
    assert.match(await setting("Semgrep’s rules").inputValue(), /^\S+\/tools\/rules\.yaml$/);
    assert.equal(await setting("Pyright").inputValue(), "off");
    assert.equal(await setting("ESLint").inputValue(), "");

    const card = await patchFrom("Add a discount.", write("discount.py", "discount = 1"));
    const skipped = await card.getByText("Skipped:").textContent();
    assert.match(skipped, /pyright \(turned off/);
    assert.match(skipped, /ruff \(failed/);
    await person.decide("Discard", PATCH);
  });
});
