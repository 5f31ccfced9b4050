// Formats counts, sizes and durations. Sizes use decimal units, as the node's limits do.

export const MEGABYTE = 1_000_000;

const UNITS = ["kB", "MB", "GB", "TB"];
const listFormat = new Intl.ListFormat("en-GB");
const sizeFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/**
 * @param {number} count
 * @param {string} noun
 * @param {string} [nouns]
 */
export function plural(count, noun, nouns = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;
}

/** @param {string[]} names */
export function formatList(names) {
  return listFormat.format(names);
}

/** @param {string} commit */
export function shortCommit(commit) {
  return commit.slice(0, 7);
}

/** @param {number} bytes */
export function describeSize(bytes) {
  let size = plural(Math.round(bytes), "byte");
  let amount = bytes;
  for (const unit of UNITS) {
    // 999.5 or more would be rounded to 1,000, so it needs the next unit.
    if (amount < 999.5) break;
    amount /= 1000;
    size = `${sizeFormat.format(amount)} ${unit}`;
  }
  return size;
}

/**
 * Formats a size limit without rounding, in the unit that Settings uses.
 * @param {number} bytes
 */
export function describeLimit(bytes) {
  return `${(bytes / MEGABYTE).toLocaleString("en", { maximumFractionDigits: 6 })} MB`;
}

/** @param {number} seconds */
export function describeDuration(seconds) {
  if (seconds < 90) return plural(Math.max(1, Math.round(seconds)), "second");
  if (seconds < 90 * 60) return plural(Math.round(seconds / 60), "minute");
  return plural(Math.round(seconds / 3600), "hour");
}
