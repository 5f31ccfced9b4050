import assert from "node:assert/strict";
import { it } from "node:test";
import { Harness } from "../support/harness.js";
import { Program, ScratchHome } from "../support/node.js";

it("the demo tours pairing, a question, its answer, a flagged question and the guard", async (t) => {
  const harness = new Harness();
  const scratch = new ScratchHome();
  const demo = new Program(["demo", "--no-open"], { env: scratch.env });
  t.after(async () => {
    await Promise.all([harness.close(), demo.stop()]);
    scratch.remove();
  });

  const [, url] = await demo.printed(/Approval page: (\S+)\n/);
  const [, passphrase] = await demo.printed(/Passphrase: (.+)\n/);
  const person = await harness.person(url);
  await person.signIn(passphrase);
  await person.setUpPasskey();

  assert.match(await person.card().textContent(), /“sam” used your invite/);
  await person.acceptPairing("Pair");
  assert.doesNotMatch(await person.card("has a question").textContent(), /Flagged/);
  await person.decide("Approve", "has a question");
  await person.decide("Approve", "Your agent wants to answer sam");
  assert.match(await person.card("Flagged").textContent(), /sam’s agent has a question/);
  await person.decide("Deny", "Flagged");

  await person.decide("Approve", "has a task for yours");
  assert.match(
    await person.card("The guard stopped").textContent(),
    /git push --force.*git\.destructive.*The README says/,
  );
  await person.decide("Deny", "The guard stopped");

  await demo.printed(/^That is the whole tour/m);
  await person.goTo("Guard");
  await person.page.getByRole("link", { name: /2 denied.*2 allowed/ }).click();
  assert.match(
    await person.page.getByRole("list", { name: "Actions" }).filter({ hasText: "Write" }).textContent(),
    /Read.*You denied it.*git push --force.*Denied.*rm -rf ~.*filesystem\.wipe.*Write/,
  );
  await harness.assertPagesClean();
  assert.equal(await demo.stop("SIGINT"), 0);
});
