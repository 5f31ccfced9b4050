// Taking samples fairly, and summing them up.

/**
 * The subjects take turns, and swap places every round, so that drift and order favour neither.
 * @template Subject, T
 * @param {Subject[]} subjects
 * @param {number} rounds
 * @param {(subject: Subject, round: number) => Promise<T>} measure
 * @returns {Promise<T[][]>} Each subject's samples.
 */
export async function interleave(subjects, rounds, measure) {
  const samples = new Map(subjects.map((subject) => [subject, []]));
  for (let round = 0; round < rounds; round++) {
    for (const subject of round % 2 ? subjects.toReversed() : subjects) {
      samples.get(subject).push(await measure(subject, round));
    }
  }
  return [...samples.values()];
}

/**
 * By nearest rank.
 * @param {number[]} samples
 * @param {number} share
 */
export function quantile(samples, share) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1];
}
