// The fields that say how long a grant lasts, and for how many questions.

import { el, field } from "./dom.js";

const HOUR = 3600;
const TIMES = {
  "15 minutes": HOUR / 4,
  "1 hour": HOUR,
  "4 hours": 4 * HOUR,
  "8 hours": 8 * HOUR,
  "1 day": 24 * HOUR,
  "3 days": 3 * 24 * HOUR,
  "7 days": 7 * 24 * HOUR,
};

export function grantTerms() {
  const times = Object.entries(TIMES).map(([label, seconds]) =>
    el("option", { value: String(seconds), selected: seconds === HOUR }, label),
  );
  const time = el("select", {}, ...times);
  const count = el("input", { type: "number", value: "20", min: "1", max: "500", required: true });
  return {
    fields: [field("For how long", time), field("How many at most", count)],
    readForm: () => ({ seconds: Number(time.value), count: count.valueAsNumber }),
  };
}
