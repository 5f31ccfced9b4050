// The parts that set Drawbridge against a peer, and their targets.

import { verdict } from "../report.js";
import { carriersOf, peakMemory, seconds } from "./cells.js";
import { scanAlone, writeAndSync } from "./commands.js";
import { startHyperdht } from "./hyperdht.js";
import { logFile, randomFile, smallFiles } from "./inputs.js";
import { startNodes } from "./nodes.js";
import { median, takeTurns } from "./rounds.js";
import { startSsh } from "./ssh.js";

/** @import { Part } from "./main.js" */
/** @import { Transfer } from "./nodes.js" */
/** @import { Run } from "./rounds.js" */

const HEAD = ["Drawbridge", "Peer", "Ratio", "Target"];

/** @type {Part} */
export async function large(cleanup) {
  const input = await randomFile(1);
  const ssh = await startSsh(cleanup);
  const [usual, scp, scpWithAes, quic, hyperdht, disk, login] = await takeTurns(input, [
    (await startNodes(cleanup)).transfer,
    ssh.scp,
    ssh.scpWithAes,
    (await startNodes(cleanup, "quic")).transfer,
    await startHyperdht(cleanup),
    writeAndSync,
    ssh.login,
  ]);

  /**
   * @param {string} name
   * @param {Transfer[]} ours
   * @param {string} peer
   * @param {Run[]} theirs
   * @param {number} least
   */
  function throughputRow(name, ours, peer, theirs, least) {
    const [our, their] = [ours, theirs].map(
      (runs) => `${(input.bytes / 1e6 / median(runs)).toFixed(0)} MB/s (${seconds(median(runs))})`,
    );
    const ratio = median(theirs) / median(ours);
    const target = verdict(`≥ ${least} times`, ratio >= least);
    return [`${name} (${carriersOf(ours)})`, our, `${peer}: ${their}`, ratio.toFixed(2), target];
  }

  return {
    rows: [
      [input.label, ...HEAD],
      throughputRow("Default carrier", usual, "scp", scp, 1.5),
      throughputRow("Default carrier", usual, "scp with aes128-gcm", scpWithAes, 2),
      throughputRow("Forced carrier", quic, "hyperdht", hyperdht, 2),
      memoryRow("Peak, sender / receiver, default", usual),
      memoryRow("Peak, sender / receiver, forced", quic),
    ],
    notes: [
      ...overheads(disk, login),
      ranges({
        default: usual,
        scp,
        "scp with aes128-gcm": scpWithAes,
        forced: quic,
        hyperdht,
        "plain write": disk,
      }),
    ],
  };
}

/** @type {Part} */
export async function small(cleanup) {
  const input = await smallFiles(10_000);
  const ssh = await startSsh(cleanup);
  const { transfer } = await startNodes(cleanup);
  const [ours, rsync, disk, login] = await takeTurns(input, [transfer, ssh.rsync, writeAndSync, ssh.login]);
  return {
    rows: [
      [input.label, ...HEAD],
      timeRow(`Time (${carriersOf(ours)})`, ours, "rsync", rsync, 0.5),
      memoryRow("Peak, sender / receiver", ours),
    ],
    notes: [...overheads(disk, login), ranges({ Drawbridge: ours, rsync, "plain write": disk })],
  };
}

/** @type {Part} */
export async function prepare(cleanup) {
  const nodes = await startNodes(cleanup);
  const rows = [["Preparing the card", ...HEAD]];
  for (const input of [await logFile(1), await randomFile(1), await smallFiles(10_000)]) {
    const [ours, scan] = await takeTurns(input, [nodes.prepare, scanAlone]);
    rows.push(timeRow(input.label, ours, "scan alone", scan, 1.5));
  }
  return { rows, notes: [] };
}

/**
 * @param {string} name
 * @param {Run[]} ours
 * @param {string} peer
 * @param {Run[]} theirs
 * @param {number} most
 */
function timeRow(name, ours, peer, theirs, most) {
  const ratio = median(ours) / median(theirs);
  const target = verdict(`≤ ${most} times`, ratio <= most);
  return [name, seconds(median(ours)), `${peer}: ${seconds(median(theirs))}`, ratio.toFixed(2), target];
}

/**
 * @param {string} name
 * @param {Transfer[]} runs
 */
function memoryRow(name, runs) {
  const { figures, target } = peakMemory(runs);
  return [name, figures, "", "", target];
}

/**
 * What only one side of the comparison pays for.
 * @param {Run[]} disk
 * @param {Run[]} login
 */
function overheads(disk, login) {
  return [
    `A plain write and sync of the same data take ${seconds(median(disk))}. Only Drawbridge waits for the sync.`,
    `Logging in is ${seconds(median(login))} of the time over ssh.`,
  ];
}

/** @param {Record<string, Run[]>} contenders */
function ranges(contenders) {
  const parts = Object.entries(contenders).map(([name, runs]) => {
    const times = runs.map((run) => run.seconds);
    return `${name} ${Math.min(...times).toFixed(2)} to ${seconds(Math.max(...times))}`;
  });
  return `Fastest to slowest run: ${parts.join(", ")}.`;
}
