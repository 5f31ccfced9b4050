import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { it } from "node:test";
import { assertAccessible } from "../support/accessibility.js";
import { Harness } from "../support/harness.js";
import { Program, ScratchHome } from "../support/node.js";

it("the demo guides on the page, from pairing to a tested patch, and leaves nothing behind", async (t) => {
  const harness = new Harness();
  const scratch = new ScratchHome();
  const env = { ...scratch.env, PATH: "/usr/bin:/bin" };
  const demo = new Program(["demo", "--no-open"], { env });
  t.after(async () => {
    await Promise.all([harness.close(), demo.stop()]);
    scratch.remove();
  });

  const [, url] = await demo.printed(/Approval page: (\S+)\n/);
  const person = await harness.person(url);
  const guide = person.page.getByRole("region", { name: "Demo" });
  const step = (text) => guide.filter({ hasText: text }).waitFor();
  await person.setUpPasskey();

  await step("Pair with a teammate");
  assert.equal(
    await person.page
      .getByText(/recovery code/)
      .filter({ visible: true })
      .count(),
    0,
  );
  assert.equal(
    await guide.locator("code").textContent(),
    await person.card().locator(".safety-number").textContent(),
  );
  assert.equal(await person.acceptPairing("Pair"), "Paired with sam.");
  assert.doesNotMatch(await person.decide("Approve", "has a question"), /tell your agent/i);
  await person.decide("Approve", "Your agent wants to answer sam");
  await step("A flagged question");
  await person.decide("Deny", "Flagged");

  await person.button("Share the project").click();
  await step("AssertionError: 5490 != 5000");
  await assertAccessible(person.page);
  await person.button("Turn on waking").click();
  await person.decide("Approve", "has a task for yours");
  await step("The guard holds");
  await person.decide("Deny", /The guard stopped.*crontab -r/);

  const patch = person.card("Apply the changes");
  await patch.locator(".diff-row.added").filter({ hasText: ">= FREE_SHIPPING_FROM" }).waitFor();
  assert.match(await patch.textContent(), /Tests passed.*Tests before: .?FAILED.*Tests after: .?OK/s);
  await person.decide("Apply", "Apply the changes");
  await step("That is the whole tour");

  await person.goTo("Guard");
  await person.page.getByRole("link", { name: /2 denied/ }).click();
  assert.match(
    await person.page.getByRole("list", { name: "Actions" }).filter({ hasText: "rm -rf" }).textContent(),
    /You denied it.*crontab -r.*Denied.*rm -rf ~/,
  );
  await harness.assertPagesClean();
  assert.equal(await demo.stop("SIGINT"), 0);
  await person.page.getByRole("heading", { name: "The demo has ended" }).waitFor();
  assert.deepEqual(
    readdirSync(scratch.folder).filter((name) => name.startsWith("drawbridge-")),
    [],
  );
});
