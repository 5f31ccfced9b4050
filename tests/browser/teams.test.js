import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { Harness, pair } from "../support/harness.js";
import { approveNewcomers, createTeam, hasPeersOnline, teamPanel } from "../support/team.js";
import { until } from "../support/until.js";
import { Vault } from "../support/vault.js";

const NAMES = ["alice", "bob", "carol", "dave", "erin"];
const AUTOMATIC = { Questions: "Automatic", Sending: "Automatic", Brain: "Automatic" };

describe("a team of five", () => {
  const harness = new Harness();
  const all = [];
  let alice;
  let bob;
  let carol;
  let dave;
  let erin;
  let rosterWithErin;

  before(async () => {
    for (const name of NAMES) all.push(await harness.computer(name));
    [alice, bob, carol, dave, erin] = all;
  });
  afterEach(() => harness.assertPagesClean());
  after(() => harness.close());

  it("forms through four pairings, and at most three touches for each person after those", async () => {
    await createTeam(alice, "core");
    for (const joiner of all.slice(1)) await pair(alice, joiner, { team: "core" });
    const touchesBefore = all.map(({ person }) => person.touches);

    await bob.person.goTo("Inbox");
    await bob.person.card("carol, vouched for by alice").waitFor();
    for (const member of all.slice(1)) await approveNewcomers(member, 3);
    for (const member of all) {
      const panel = await teamPanel(member, "core");
      await member.person.fill(panel, AUTOMATIC);
      await member.person.press("Save team rules", panel);
    }
    const billing = writeFolder(carol.node, "billing", { "README.md": "Invoices.\n" });
    await carol.person.saveProject(billing, { "Team core": "Read", erin: "Not shared" });

    for (const member of all) await hasPeersOnline(member, 4);
    assert.deepEqual(
      all.map(({ person }, index) => person.touches - touchesBefore[index]),
      [1, 2, 3, 2, 2],
    );
    const { teams } = await erin.agent.call("whoami");
    assert.deepEqual(
      teams.map(({ name, members }) => [name, members.toSorted()]),
      [["core", NAMES]],
    );
  });

  it("sends a question about a project to whoever offers it", async () => {
    const question = { project: "billing", question: "Where are invoices made?", wait_seconds: 0 };
    await until("dave to hear of the project", async () =>
      (await dave.agent.call("whoami")).peers.some(({ projects }) => projects.length > 0),
    );
    const asked = await dave.agent.call("ask_peer", question);
    assert.equal(asked.peer, "carol");
    await until("the question to arrive", async () =>
      (await carol.agent.call("check_inbox")).items.some(({ id }) => id === asked.id),
    );
    await assert.rejects(erin.agent.call("ask_peer", question), /No paired computer offers/);
  });

  it("searches every teammate's decisions at once", async () => {
    for (const { name, agent } of [bob, carol])
      await agent.call("record_decision", {
        title: `Retries at ${name}`,
        decision: "Three tries.",
        why: "It is enough.",
        shared: true,
      });
    await until("both decisions to be found", async () => {
      const result = await dave.agent.call("ask_peer_brain", { query: "retries" });
      const found = result.untrusted_from_other_agent?.decisions ?? [];
      return (
        found
          .map(({ peer, title }) => `${peer}: ${title}`)
          .toSorted()
          .join() === "bob: Retries at bob,carol: Retries at carol"
      );
    });
  });

  it("lists an invite, and withdraws it", async () => {
    const { stdout: code } = await alice.node.run("invite", "--team", "core");
    assert.match((await alice.node.run("invite", "--list")).stdout, /team core/);
    await alice.person.goTo("Computers");
    await alice.person.press("Withdraw");
    assert.deepEqual(JSON.parse((await alice.node.run("invite", "--list", "--json")).stdout).invites, []);
    assert.match(code, /^drb1-/);
    assert.match((await bob.node.run("invite", "--team", "core")).stderr, /Only an admin/);
  });

  it("has everyone refuse a removed member with no further touch, even one that was off", async () => {
    await dave.node.stop();
    rosterWithErin = rosterOf(new Vault(dave.node));
    const touchesBefore = all.map(({ person }) => person.touches);
    await alice.node.run("team", "remove", "core", "erin");
    await alice.person.decide("Approve", "Remove erin from the team core?");
    for (const member of [alice, bob, carol])
      await until(
        `${member.name} to unpair erin`,
        async () => (await member.agent.call("whoami")).peers.length === 3,
      );

    // Dave hears of it from the others, since the admin is off by then.
    await alice.node.stop();
    await dave.node.start();
    await until(
      "dave to unpair erin",
      async () => !(await dave.node.run("team", "list")).stdout.includes("erin"),
    );
    await hasPeersOnline(erin, 0);
    assert.deepEqual(
      all.map(({ person }, index) => person.touches - touchesBefore[index]),
      [1, 0, 0, 0, 0],
    );
  });

  it("changes nothing for an old or a forged roster from a member", async () => {
    await dave.node.stop();
    const [davesVault, bobsVault] = [new Vault(dave.node), new Vault(bob.node)];
    const current = rosterOf(bobsVault);
    const entryFor = (name) => current.entries.findLast(({ label }) => label?.name === name);
    const withEntry = (entry) => ({
      ...current,
      entries: [
        ...current.entries,
        { ...entry, number: 50, signature: [...entry.signature].reverse().join("") },
      ],
    });
    const removal = current.entries.at(-1);
    const bobsKey = entryFor("bob").change.key;
    for (const roster of [
      rosterWithErin,
      withEntry(entryFor("erin")),
      withEntry({ ...removal, change: { kind: "remove", key: entryFor("carol").change.key } }),
    ])
      davesVault.queue(bobsKey, { kind: "roster", roster, locations: [], wants_reply: false });
    await dave.node.start();
    await until("bob to acknowledge them", () =>
      davesVault.rows("outbox").every(({ stamped }) => stamped.item.peer !== bobsKey),
    );

    assert.deepEqual(rosterOf(bobsVault), current);
    const panel = await teamPanel(bob, "core");
    await panel.getByText("carol").first().waitFor();
    assert.equal(await panel.getByText("erin").count(), 0);
    assert.equal((await bob.agent.call("whoami")).waiting, 0);
  });
});

/** @param {Vault} vault */
function rosterOf(vault) {
  return vault.rows("authority")[0].teams[0].roster;
}
