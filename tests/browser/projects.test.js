import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder, writeRepository } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { ScriptedAgent } from "../support/scripted-agent.js";
import { until } from "../support/until.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const TEXT_FIELDS = ["Name", "Description", "Test command"];

describe("projects, from the page", () => {
  const harness = new Harness();
  let alice;
  let bob;
  let person;
  let page;
  let shop;
  let notes;

  before(async () => {
    alice = await harness.computer("alice");
    bob = await harness.computer("bob");
    await pair(alice, bob);
    await bob.person.setRules("alice", { Sending: "Automatic" });
    ({ person } = alice);
    ({ page } = person);
    shop = writeRepository(alice.node, "code/shop", {
      "package.json": JSON.stringify({ name: "tea-shop", scripts: { test: "node --test" } }),
      "README.md": "# Shop\n\nIt sells tea to the whole town. It is fast.\n",
      "package-lock.json": '{"packages": {"tea": {"resolved": "https://packages.example.org/tea.tgz"}}}',
      "till/go.mod": "module example.org/till\n",
    });
    notes = writeFolder(alice.node, "notes", { "rota.txt": "Maya is on call.\n" });
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  const control = (label) => page.getByLabel(label, { exact: true });
  const values = (labels) => Promise.all(labels.map((label) => control(label).inputValue()));
  const repositoryOption = () => control("Tasks read the rest of its repository");

  it("says why a folder cannot be a project, and keeps what was typed", async () => {
    const causes = {
      "~/nowhere": /Cannot use "~\/nowhere"/,
      shop: /not a full path/,
      "~/notes/rota.txt": /not a folder/,
    };
    for (const [folder, cause] of Object.entries(causes)) {
      await assert.rejects(person.saveProject(folder), cause);
      assert.equal(await control("Folder").inputValue(), folder);
    }
    await person.button("Cancel").click();
  });

  it("tells nobody about folders who is not signed in", async () => {
    for (const route of ["browse", "suggest", "try"]) {
      const response = await fetch(new URL(`/api/projects/${route}`, alice.node.url), {
        method: "POST",
        headers: { "content-type": "application/json", origin: new URL(alice.node.url).origin },
        body: JSON.stringify({ folder: "~" }),
      });
      assert.equal((await response.json()).error.code, "signed_out");
    }
  });

  it("browses to a folder, and suggests only what the person has not typed", async () => {
    await person.button("Add project").click();
    await control("Name").fill("shop");
    for (const step of ["Browse…", "code", "shop", "till"]) await person.button(step).click();
    await page.getByText("It has no subfolders.").waitFor();
    await person.button("Choose this one").click();
    await repositoryOption().check();
    assert.deepEqual(await values(["Folder", ...TEXT_FIELDS]), [
      join(shop, "till"),
      "shop",
      "",
      "go test ./...",
    ]);

    await control("Folder").fill(" ~/code/shop/ ");
    await until("the suggestion", async () => (await control("Test command").inputValue()) === "npm test");
    assert.deepEqual(await values(TEXT_FIELDS), ["shop", "It sells tea to the whole town.", "npm test"]);
    assert.equal(await repositoryOption().isVisible(), false);
    assert.deepEqual(await control("bob").locator("option").allTextContents(), [
      "Not shared",
      "Read",
      "Read and tasks",
    ]);
  });

  it("saves only on a touch, with the safe switches, and the peer sees the project as text", async () => {
    await person.fill(page, { bob: "Read and tasks", Description: `Sells ${MARKUP}` });
    await person.setVerified(false);
    await assert.rejects(person.press("Save project"), /nothing changed/);
    await person.setVerified(true);
    await person.press("Save project");
    await person.card("shop").getByText(shop, { exact: true }).waitFor();
    await person.setWaking(new ScriptedAgent(alice.node));
    await person.goTo("Projects");
    await person.card("shop").getByText("Work in a copy, no commands, no internet").waitFor();

    await bob.person.goTo("Computers");
    await bob.person.computer("alice").getByText(`Sells ${MARKUP}`).waitFor();
    assert.equal(await bob.person.page.locator("main img").count(), 0);
  });

  it("saves the task switches, and does not carry working in place over to another folder", async () => {
    const hosts = { Internet: "Only named hosts", Hosts: "https://Example.org/, a.example.org" };
    await person.saveProject(notes, { bob: "Read and tasks", "Tasks work in place": true, ...hosts });
    await person.card("notes").getByText("Work in place, no commands, internet to 2 hosts").waitFor();
    await person.openProject(notes);
    assert.equal(await control("Hosts").inputValue(), "a.example.org\nexample.org");
    await page.getByText("Tasks will change this folder directly").waitFor();
    await control("Folder").fill(shop);
    assert.equal(await control("Tasks work in place").isChecked(), false);
    await person.button("Cancel").click();
  });

  it("tries the test command in the sandbox, names what is missing, and offers the registries", async () => {
    await person.openProject(shop);
    const trial = page.locator(".test-trial");
    await control("Test command").fill("head -n 1 README.md");
    await person.button("Try the test command").click();
    await trial.getByText("Tests passed").waitFor();
    assert.match(await trial.textContent(), /# Shop/);
    await control("Test command").fill("no-such-runner");
    await person.button("Try the test command").click();
    await trial.getByText("Tests failed").waitFor();
    assert.match(await trial.locator(".caution").textContent(), /no-such-runner/);

    await person.fill(page, { Internet: "Only named hosts", Hosts: "example.org" });
    await person.button("Add package registries").click();
    // This computer's npm adds its own registry too.
    assert.match(await control("Hosts").inputValue(), /^example\.org\n(.+\n)*packages\.example\.org($|\n)/);
    await person.button("Cancel").click();
  });

  it("keeps Tasks only where an earlier version's wake folder has it", async () => {
    await page.evaluate(async () => {
      const [{ readState }, { touch }] = await Promise.all([
        import("/ui/shared/state.js"),
        import("/ui/shared/passkey.js"),
      ]);
      const { projects, peers } = await readState();
      await touch({
        type: "save_project",
        project: { ...projects[0], peers: { [peers[0].key]: "tasks_only" } },
      });
    });
    await person.card("bob (tasks only)").waitFor();
    await person.openProject(shop);
    assert.equal(await control("bob").inputValue(), "tasks_only");
    await person.saveProject(shop, { bob: "Read and tasks" });
  });

  it("runs a question in the project that the person chooses on its card", async () => {
    new ScriptedAgent(alice.node).onRun("ls");
    const question = { question: "What is there?", project: "shop", wait_seconds: 0 };
    await bob.agent.call("ask_peer", question);
    await person.goTo("Inbox");
    assert.equal(await control("Project").locator(":checked").textContent(), "shop");
    await person.fill(page, { Project: "notes" });
    await page.getByText("bob asked for the project “shop”.").waitFor();
    assert.equal(await person.button("Allow more like this…").isDisabled(), true);
    await person.decide("Approve", "What is there?");
    await person.card("wants to answer bob").getByText("rota.txt").waitFor();
    await person.decide("Deny");
  });

  it("says that a folder is missing, in the list and on a task's card, and removes the project", async () => {
    renameSync(notes, `${notes}-moved`);
    await bob.agent.call("request_task", { task: "Update the rota.", project: "notes", wait_seconds: 0 });
    await person.card(/Its folder is missing.*Directly/).waitFor();
    await person.decide("Deny");
    await person.goTo("Projects");
    await person.press("Remove", person.card("Its folder is missing"));
    await person.card("notes").waitFor({ state: "hidden" });
    assert.equal(await person.card("shop").count(), 1);
  });
});
