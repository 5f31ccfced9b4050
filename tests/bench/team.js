// Real nodes form a team on their pages, and then idle. docs/benchmarks.md describes the method.

import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Harness, pair } from "../support/harness.js";
import { approveNewcomers, createTeam, hasPeersOnline, teamPanel } from "../support/team.js";
import { Cleanup } from "./cleanup.js";
import { checkMachine, describeMachine } from "./machine.js";
import { memoryOf } from "./memory.js";
import { table } from "./report.js";
import { quantile } from "./samples.js";

const SIZES = (process.env.BENCH_TEAM_SIZES ?? "5,50").split(",").map(Number);
/** Longer than a spare thread of the node lives. */
const SETTLE_MS = 15_000;
const IDLE_SECONDS = 30;

checkMachine();
// Each node is ended when this process exits.
process.setMaxListeners(Math.max(...SIZES) + 10);
const rows = [];
for (const size of SIZES) {
  const cleanup = new Cleanup();
  try {
    rows.push(await measure(size, cleanup));
    console.error(`Measured a team of ${size}.`);
  } finally {
    await cleanup.run();
  }
}
console.log(describeMachine());
const heading = ["Members", "Private memory", "Wake-ups", "Sent", "A removal reaches all"];
console.log(table([heading, ...rows]).join("\n"));

/**
 * @param {number} size
 * @param {Cleanup} cleanup
 */
async function measure(size, cleanup) {
  const harness = new Harness();
  cleanup.add(() => harness.close());
  const all = [];
  for (let index = 0; index < size; index++) {
    const computer = await harness.computer(`m${index}`);
    all.push(computer);
    if (index === 0) {
      await createTeam(computer, "all");
      continue;
    }
    await pair(all[0], computer, { team: "all" });
    // An open page would redraw with every change, and take most of the processor.
    await computer.person.page.goto(new URL("/ui/icon.svg", computer.node.url).href);
  }
  await all[0].person.page.goto(new URL("/ui/icon.svg", all[0].node.url).href);
  for (const member of all.slice(1)) {
    await member.person.page.goto(member.node.url);
    await approveNewcomers(member, size - 2);
    await member.person.close();
  }
  for (const member of all) await hasPeersOnline(member, size - 1);

  await sleep(SETTLE_MS);
  const pids = all.map(({ node }) => node.program.pid);
  const [before, sleepsBefore] = [loopbackBytes(), pids.map(timesSlept)];
  await sleep(IDLE_SECONDS * 1000);
  const sent = (loopbackBytes() - before) / IDLE_SECONDS / size;
  const wakeUps = pids.map((pid, index) => (timesSlept(pid) - sleepsBefore[index]) / IDLE_SECONDS);
  const memory = pids.map((pid) => memoryOf(pid, "RssAnon"));

  const [admin, ...others] = all;
  const removed = others.pop();
  await admin.person.page.goto(admin.node.url);
  const row = (await teamPanel(admin, "all"))
    .getByRole("listitem")
    .filter({ has: admin.person.page.getByText(removed.name, { exact: true }) });
  const start = performance.now();
  await admin.person.press("Remove", row);
  await Promise.all(others.map((member) => hasPeersOnline(member, size - 2)));
  const seconds = (performance.now() - start) / 1000;
  return [
    String(size),
    `${quantile(memory, 0.5).toFixed(1)} MiB`,
    `${quantile(wakeUps, 0.5).toFixed(1)} a second`,
    `${sent.toFixed(0)} bytes a second`,
    `${seconds.toFixed(1)} s`,
  ];
}

/** With IP and UDP headers. */
function loopbackBytes() {
  return Number(readFileSync("/proc/self/net/dev", "utf8").match(/lo:\s*(\d+)/)[1]);
}

/** How often the threads of a process have waited for something, and so had to be woken. */
function timesSlept(pid) {
  const statuses = readdirSync(`/proc/${pid}/task`).map((id) =>
    readFileSync(`/proc/${pid}/task/${id}/status`, "utf8"),
  );
  return statuses.reduce(
    (sum, status) => sum + Number(status.match(/^voluntary_ctxt_switches:\s*(\d+)/m)[1]),
    0,
  );
}
