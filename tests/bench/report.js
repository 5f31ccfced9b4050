// The results as Markdown, in the form that docs/benchmarks.md holds them.

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {"ms" | "MiB"} unit
 * @property {number} drawbridge
 * @property {number} peer
 * @property {number} ratio Drawbridge's figure over the peer's.
 * @property {string} [target]
 * @property {boolean} [met]
 */

/**
 * @typedef {object} Results
 * @property {Row[]} rows
 * @property {string} machine
 * @property {{median: number, p95: number}} fdatasyncMs
 * @property {number} otherLoadPercent
 */

/** @param {Results} results */
export function markdown({ rows, machine, fdatasyncMs: { median, p95 }, otherLoadPercent }) {
  const cells = rows.map(({ name, unit, drawbridge, peer, ratio, target, met }) => [
    name,
    `${drawbridge.toFixed(1)} ${unit}`,
    `${peer.toFixed(1)} ${unit}`,
    ratio.toFixed(2),
    target ? verdict(target, met) : "",
  ]);
  return [
    ...table([["Measure", "Drawbridge", "Node peer", "Ratio", "Target"], ...cells]),
    "",
    `- Machine: ${machine}.`,
    `- Disk: an append and its \`fdatasync\` take ${median.toFixed(2)} ms at the median, ${p95.toFixed(2)} ms at p95.`,
    `- Other programs used ${otherLoadPercent.toFixed(0)}% of the cores during the timed parts.`,
  ].join("\n");
}

/**
 * @param {string} target
 * @param {boolean} isMet
 */
export function verdict(target, isMet) {
  return `${target}: ${isMet ? "met" : "MISSED"}`;
}

/**
 * Padded, so that it also reads well in a terminal.
 * @param {string[][]} rows
 */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const [head, ...body] = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column])));
  return [head, widths.map((width) => "-".repeat(width)), ...body].map((row) => `| ${row.join(" | ")} |`);
}
